//! A budget that we write, for `plan` and for lint's fixes.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Budget, Budgets, Limit, Reason, Unjudgeable};
use crate::core::basics::text::{printable, printable_json};

const WIDEST_COMMENT: usize = 74;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Draft {
    pub nodes: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// The fields of a later Karpenter, which a budget that is only kept must not lose.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
    #[serde(skip)]
    pub comment: Option<String>,
}

impl Draft {
    pub fn standing(nodes: &str, reasons: &[Reason]) -> Self {
        let named = reasons.iter().sorted().dedup().map(ToString::to_string).collect_vec();
        Self {
            nodes: nodes.into(),
            reasons: (named.len() < Reason::ALL.len()).then_some(named),
            ..Self::default()
        }
    }

    /// `None` for what the API server would refuse.
    pub fn written(budget: &Value) -> Option<Self> {
        let mut unknown = budget.as_object()?.clone();
        let [nodes, reasons, schedule, duration] =
            Budget::FIELDS.map(|field| unknown.shift_remove(field).unwrap_or_default());
        Some(Self {
            nodes: match nodes {
                Value::Null => "10%".into(),
                Value::Number(number) => number.to_string(),
                text => text.as_str()?.into(),
            },
            reasons: serde_json::from_value(reasons).ok()?,
            schedule: serde_json::from_value(schedule).ok()?,
            duration: serde_json::from_value(duration).ok()?,
            unknown,
            comment: None,
        })
    }

    pub fn is_frozen(&self) -> bool {
        Limit::parse(&self.nodes).is_some_and(Limit::is_frozen)
    }

    /// Whether they are written alike, but for their comments.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.nodes, &self.reasons, &self.schedule, &self.duration)
            == (&other.nodes, &other.reasons, &other.schedule, &other.duration)
    }

    pub fn commented(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }

    /// The same budget for its other reasons, if it has any. One that names none stands for `all`.
    pub fn without(self, reasons: &[Reason], all: &[Reason]) -> Option<Self> {
        let mut named = self.reasons.unwrap_or_else(|| all.iter().map(ToString::to_string).collect());
        named.retain(|name| !reasons.iter().any(|reason| reason.name() == name));
        (!named.is_empty()).then_some(Self { reasons: Some(named), ..self })
    }

    /// As Karpenter would read them.
    pub fn read_back(drafts: &[Self]) -> Result<Budgets, Unjudgeable> {
        Budgets::read(&serde_json::json!(drafts))
    }

    /// A YAML list. A JSON string is also a YAML one, whatever it holds.
    pub fn yaml(drafts: &[Self]) -> Vec<String> {
        Self::yaml_within(drafts, WIDEST_COMMENT)
    }

    /// The same, with its comments wrapped to at most this width.
    pub fn yaml_within(drafts: &[Self], width: usize) -> Vec<String> {
        let room = width.min(WIDEST_COMMENT).saturating_sub("# ".len());
        let quoted = |text: &String| printable_json(Value::from(text.as_str()).to_string());
        let name = |text: &String| if text.parse::<Reason>().is_ok() { text.clone() } else { quoted(text) };
        let mut lines = Vec::new();
        for draft in drafts {
            let comment = draft.comment.as_deref().map(printable).unwrap_or_default();
            lines.extend(
                textwrap::wrap(&comment, room)
                    .iter()
                    .filter(|line| !line.is_empty())
                    .map(|line| format!("# {line}")),
            );
            lines.push(format!("- nodes: {}", quoted(&draft.nodes)));
            lines.extend(
                draft
                    .reasons
                    .iter()
                    .map(|reasons| format!("  reasons: [{}]", reasons.iter().map(name).join(", "))),
            );
            lines.extend(draft.schedule.iter().map(|schedule| format!("  schedule: {}", quoted(schedule))));
            let plain = |text: &String| {
                if crate::core::basics::duration::parse(text).is_ok() { text.clone() } else { quoted(text) }
            };
            lines.extend(draft.duration.iter().map(|duration| format!("  duration: {}", plain(duration))));
            lines.extend(
                draft
                    .unknown
                    .iter()
                    .map(|(key, value)| format!("  {}: {}", quoted(key), printable_json(value.to_string()))),
            );
        }
        lines
    }
}

impl From<&Budget> for Draft {
    fn from(budget: &Budget) -> Self {
        let Budget { nodes, reasons, schedule, duration, .. } = budget.clone();
        Self { nodes, reasons, schedule, duration, ..Self::default() }
    }
}
