//! What `lint` and `diff` have found, and one file for each form in which it is printed.

pub mod changes;
mod github;
mod json;
mod markdown;
mod sarif;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use self::changes::{Alike, Changes, ClassChange};
use super::json::pretty;
use super::terminal;
use crate::core::basics::source::Source;
use crate::core::basics::text::{count, list, list_some};
use crate::core::review::lint::{Finding, Severity};

/// The comment above the budgets of a fix.
pub const WHERE_THE_FIX_GOES: &str = "Replace the NodePool's whole list of budgets with this one.";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    #[value(alias = "table")]
    Text,
    Json,
    /// For a pull request's comment or a job's summary
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub Actions' annotations
    Github,
}

/// Some bytes of a user's file.
#[derive(Clone)]
pub struct Spot {
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Spot {
    pub fn line(&self) -> usize {
        self.source.line_at(self.span.start).0
    }

    /// In characters, from 1.
    pub fn column(&self) -> usize {
        self.source.text[self.source.line_at(self.span.start).1.start..self.span.start].chars().count() + 1
    }
}

pub struct Located {
    pub finding: Finding,
    /// `None` for a finding about a whole file.
    pub nodepool: Option<String>,
    /// The targets that render the pool so. Empty if it is written so.
    pub targets: Vec<String>,
    pub spot: Spot,
}

impl Located {
    /// `NodePool web, as rendered for prod`, with the names in this form.
    pub fn subject(&self, name: impl Fn(&str) -> String) -> Option<String> {
        let targets = list_some(self.targets.iter().take(3).map(|target| name(target)), self.targets.len());
        let rendered = if targets.is_empty() { targets } else { format!(", as rendered for {targets}") };
        Some(format!("NodePool {}{rendered}", name(self.nodepool.as_ref()?)))
    }

    /// Those that differ only in their targets become one.
    pub fn merged(all: Vec<Self>) -> Vec<Self> {
        let (mut merged, mut places) = (Vec::<Self>::new(), HashMap::new());
        for one in all {
            let key = (
                one.finding.message(),
                one.nodepool.clone(),
                one.spot.source.name.clone(),
                one.spot.span.start,
            );
            match places.get(&key).and_then(|place| merged.get_mut::<usize>(*place)) {
                Some(known) if !one.targets.is_empty() => known.targets.extend(one.targets),
                _ => {
                    places.insert(key, merged.len());
                    merged.push(one);
                }
            }
        }
        merged
    }
}

/// A file that could not be read, or whose budgets could not be checked.
pub struct Remark {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
    /// What would check it.
    pub command: Option<String>,
}

pub enum Subject<'a> {
    /// How many were checked: whole NodePools, and parts of one.
    Pools {
        whole: usize,
        parts: usize,
    },
    Changes(Changes<'a>),
}

pub struct Report<'a> {
    pub subject: Subject<'a>,
    /// For a change, only the new ones.
    pub findings: Vec<Located>,
    /// How many more were below the severity that was asked for.
    pub hidden: usize,
    pub unchecked: Vec<Remark>,
    pub errors: Vec<Remark>,
}

/// One thing to show at one line, for the forms that know nothing else.
struct Note {
    rule: String,
    severity: Severity,
    title: String,
    message: String,
    file: String,
    line: Option<usize>,
    column: Option<usize>,
}

impl Report<'_> {
    pub fn render(&self, form: Form) -> String {
        match form {
            Form::Text => terminal::report::render(self),
            Form::Json => pretty(&json::render(self)) + "\n",
            Form::Markdown => markdown::render(self),
            Form::Sarif => pretty(&sarif::render(self)) + "\n",
            Form::Github => github::render(self),
        }
    }

    fn changes(&self) -> Option<&Changes<'_>> {
        if let Subject::Changes(changes) = &self.subject { Some(changes) } else { None }
    }

    pub fn overview(&self) -> Vec<String> {
        self.changes().map(Changes::overview).unwrap_or_default()
    }

    pub fn changed_pools(&self) -> Vec<Alike<'_>> {
        self.changes().map(Changes::alike).unwrap_or_default()
    }

    /// One for each way in which a class changes.
    pub fn changed_classes(&self) -> Vec<&ClassChange<'_>> {
        self.changes().iter().flat_map(|changes| &changes.classes).unique_by(|one| one.sentences()).collect()
    }

    /// Leaves out the findings below this severity.
    pub fn showing(mut self, least: Severity) -> Self {
        self.hidden += self.findings.extract_if(.., |one| one.finding.severity < least).count();
        self
    }

    /// It never speaks for more than was checked.
    pub fn summary(&self) -> String {
        let counts = self.findings.iter().counts_by(|located| located.finding.severity as u8);
        let severities = [Severity::Error, Severity::Warning, Severity::Note];
        let totals = list(
            severities
                .iter()
                .filter_map(|severity| Some(count(counts.get(&(*severity as u8))?, severity.into()))),
        );
        let is_all = self.unchecked.is_empty() && self.errors.is_empty();
        let main = match &self.subject {
            Subject::Changes(all) => all.summary(&totals, is_all),
            Subject::Pools { whole: 0, parts: 0 } if totals.is_empty() => "No budgets were checked.".into(),
            &Subject::Pools { whole, parts } => {
                let pools = (whole > 0 || parts == 0).then(|| count(whole, "NodePool"));
                let parts = (parts > 0).then(|| {
                    format!("{} of a NodePool, such as a patch or a chart's values", count(parts, "part"))
                });
                let checked = list(pools.into_iter().chain(parts));
                match (totals.is_empty(), is_all) {
                    (true, true) if self.hidden > 0 => {
                        format!("Nothing of that severity was found in {checked}.")
                    }
                    (true, true) => format!("No findings in {checked}."),
                    (true, false) => format!("No problem was found in what could be checked: {checked}."),
                    (false, _) => format!("{totals} in {checked}."),
                }
            }
        };
        let files = |remarks: &[Remark], what| {
            let files = remarks.iter().unique_by(|remark| &remark.file).count();
            (files > 0).then(|| format!("{} could not be {what}.", count(files, "file")))
        };
        let hidden =
            (self.hidden > 0).then(|| format!("--min-severity hides {}.", count(self.hidden, "finding")));
        [Some(main), hidden, files(&self.unchecked, "checked"), files(&self.errors, "read")]
            .into_iter()
            .flatten()
            .join(" ")
    }

    fn notes(&self) -> Vec<Note> {
        let at = |spot: &Spot, rule: &str, severity, title, message| Note {
            rule: rule.into(),
            severity,
            title,
            message,
            file: spot.source.name.clone(),
            line: Some(spot.line()),
            column: Some(spot.column()),
        };
        let changes = self.changed_pools().into_iter().map(|one| {
            let rule = if one.first.diff.may_loosen() { "loosened" } else { "changed" };
            let severity = if one.first.needs_review() { Severity::Warning } else { Severity::Note };
            let message = format!("{}.\n{}", one.headline(), one.sentences().join("\n"));
            at(&one.first.spot, rule, severity, one.headline(), message)
        });
        let classes = self.changed_classes().into_iter().map(|one| Note {
            rule: "changed".into(),
            severity: Severity::Note,
            title: one.headline(),
            message: format!("{}.\n{}", one.headline(), one.sentences().join("\n")),
            file: one.file.into(),
            line: None,
            column: None,
        });
        let findings = self.findings.iter().map(|one @ Located { finding, spot, .. }| {
            let pool =
                one.subject(str::to_owned).map(|subject| format!(", in {subject}")).unwrap_or_default();
            at(
                spot,
                finding.rule.into(),
                finding.severity,
                format!("{}{pool}", finding.title),
                finding.message(),
            )
        });
        // What is unchecked fails a comparison, but not `lint`.
        let doubt = if self.changes().is_some() { Severity::Warning } else { Severity::Note };
        let remarks = [(&self.unchecked, "unchecked", doubt), (&self.errors, "unreadable", Severity::Error)];
        let remarks = remarks.into_iter().flat_map(|(remarks, rule, severity)| {
            let verb = if severity == Severity::Error { "read" } else { "checked" };
            remarks.iter().map(move |Remark { file, line, message, .. }| Note {
                rule: rule.into(),
                severity,
                title: format!("this file could not be {verb}"),
                message: message.clone(),
                file: file.clone(),
                line: *line,
                column: None,
            })
        });
        match self.changes() {
            Some(_) => changes.chain(remarks).chain(classes).chain(findings).collect(),
            None => findings.chain(remarks).collect(),
        }
    }
}

impl Note {
    /// As a code host knows the file: from the repository's root if that is the working directory, and
    /// without the revision that it was read from.
    fn path(&self) -> &str {
        let path = self
            .file
            .strip_prefix("git:")
            .and_then(|rest| Some(rest.split_once(':')?.1))
            .unwrap_or(&self.file);
        path.trim_start_matches("./")
    }
}
