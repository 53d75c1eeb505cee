//! What `lint` and `diff` have found, and one file for each form in which it is printed.

pub mod changes;
mod github;
mod json;
mod markdown;
mod sarif;

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use self::changes::PoolChange;
use super::json::pretty;
use super::terminal;
use crate::core::lint::{Finding, Severity};
use crate::core::source::Source;
use crate::core::words::{count, list};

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
    pub spot: Spot,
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
    Changes(Vec<PoolChange<'a>>),
}

pub struct Report<'a> {
    pub subject: Subject<'a>,
    /// For a change, only the new ones.
    pub findings: Vec<Located>,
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

    pub fn changes(&self) -> impl Iterator<Item = &PoolChange<'_>> {
        let all = if let Subject::Changes(all) = &self.subject { &all[..] } else { &[] };
        all.iter().filter(|one| one.is_news())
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
            Subject::Changes(all) => changes::summary(all, &totals, is_all),
            Subject::Pools { whole: 0, parts: 0 } if totals.is_empty() => "No budgets were checked.".into(),
            &Subject::Pools { whole, parts } => {
                let pools = (whole > 0 || parts == 0).then(|| count(whole, "NodePool"));
                let parts = (parts > 0).then(|| {
                    format!("{} of a NodePool, such as a patch or a chart's values", count(parts, "part"))
                });
                let checked = list(pools.into_iter().chain(parts));
                match (totals.is_empty(), is_all) {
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
        [Some(main), files(&self.unchecked, "checked"), files(&self.errors, "read")]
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
        let changes = self.changes().map(|one| {
            let (rule, severity) = if one.diff.may_loosen() {
                ("loosened", Severity::Warning)
            } else {
                ("changed", Severity::Note)
            };
            let message = format!("{}.\n{}", one.headline(), one.sentences().join("\n"));
            at(&one.spot, rule, severity, one.headline(), message)
        });
        let findings = self.findings.iter().map(|Located { finding, nodepool, spot }| {
            let pool = nodepool.as_ref().map(|name| format!(", in NodePool {name}")).unwrap_or_default();
            at(
                spot,
                finding.rule.into(),
                finding.severity,
                format!("{}{pool}", finding.title),
                finding.message(),
            )
        });
        let remarks =
            [(&self.unchecked, "unchecked", Severity::Note), (&self.errors, "unreadable", Severity::Error)];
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
        changes.chain(findings).chain(remarks).collect()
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
