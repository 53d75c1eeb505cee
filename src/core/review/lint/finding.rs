//! A finding as data. The outputs decide how it looks.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::core::karpenter::budget::Draft;
use crate::core::review::plan::Annotation;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    OpenOutsideWindow,
    InvalidSchedule,
    RejectedByApi,
    ExpiryIgnoresBudgets,
    ReasonUnbounded,
    NeverOpens,
    UnknownField,
    ShadowedBudget,
    WindowStretched,
    NotARateLimit,
    UnrenderedTemplate,
    ScheduleNeverFires,
    EmptyReasons,
    DayFieldsOr,
    WindowNotEnforced,
    InvalidAnnotation,
    InstantConsolidation,
    AlwaysClosed,
    OldApiVersion,
    FreezeStopsRepair,
    NeedsNewerKarpenter,
    FreezeOver,
    DoNotDisrupt,
    DrainOutlastsWindow,
    StaticPoolAtLimit,
    NeverActive,
    FloatingImage,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// Where in the NodePool's document the caret goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// Keys and indices from the root. If the end is missing, the caret goes as deep as there is.
    pub path: Vec<String>,
    /// On the last key, not on its value.
    pub on_key: bool,
}

impl Place {
    pub fn at(path: &[&str]) -> Self {
        Self { path: path.iter().map(ToString::to_string).collect(), on_key: false }
    }

    pub fn disruption(field: &str) -> Self {
        Self::at(&["spec", "disruption", field])
    }

    pub(super) fn budget(index: usize, field: &str) -> Self {
        Self::at(&["spec", "disruption", "budgets", &index.to_string(), field])
    }

    pub(super) fn annotation(key: &str) -> Self {
        Self::at(&["metadata", "annotations", key])
    }

    pub fn is_in_budgets(&self) -> bool {
        self.path.starts_with(&Self::disruption("budgets").path)
    }

    pub(super) fn key(self) -> Self {
        Self { on_key: true, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub place: Place,
    /// What is wrong, in one line with no full stop.
    pub title: String,
    /// What Karpenter will really do.
    pub effect: String,
    pub advice: String,
    /// The pool's whole list of budgets, corrected.
    pub fix: Option<Vec<Draft>>,
    /// The annotations that change with the fix.
    pub annotations: Vec<Annotation>,
    /// A sentence for each way in which the fix allows more.
    pub loosens: Vec<String>,
}

impl Rule {
    pub(super) fn finding(self, severity: Severity, place: Place, title: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity,
            place,
            title: title.into(),
            effect: String::new(),
            advice: String::new(),
            fix: None,
            annotations: Vec::new(),
            loosens: Vec::new(),
        }
    }
}

impl Finding {
    pub(super) fn effect(self, effect: impl Into<String>) -> Self {
        Self { effect: effect.into(), ..self }
    }

    pub(super) fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    pub(super) fn fix(self, fix: impl Into<Option<Vec<Draft>>>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn message(&self) -> String {
        format!("{}. {} {}", self.title, self.effect, self.whole_advice())
    }

    /// With what the fix loosens.
    pub fn whole_advice(&self) -> String {
        match self.loosens.join(" ") {
            loosens if loosens.is_empty() => self.advice.clone(),
            loosens => format!("{} This fix allows more disruption than before. {loosens}", self.advice),
        }
    }
}
