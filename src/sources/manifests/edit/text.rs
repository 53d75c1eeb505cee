//! Works out which bytes of a file an edit replaces, and with what.

use std::ops::Range;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::flow::Style;
use super::lines::{block_end, bracketed, column, indent, is_content, line_at, split_comment, unquoted};
use super::{Edit, Refusal, list, normal};
use crate::core::karpenter::budget::Draft;
use crate::core::karpenter::pool::Extent;
use crate::sources::manifests::search::BUDGETS;
use crate::sources::manifests::tree::{Entry, Tree};

pub type Change = (Range<usize>, String);

/// Each path that the edit sets, with its value; null removes it.
pub fn settings<'a>(edit: &'a Edit) -> Vec<(Vec<&'a str>, Value)> {
    let pool = &edit.manifest.pool;
    let annotations = edit
        .annotations
        .iter()
        .map(|(key, value)| (vec!["metadata", "annotations", key.as_str()], json!(value)));
    // Some releases default this only while there is no `disruption` at all.
    let wait = (pool.disruption().is_null() && !pool.is_v1beta1())
        .then(|| (vec!["spec", "disruption", "consolidateAfter"], json!("0s")));
    wait.into_iter().chain([(BUDGETS.to_vec(), json!(edit.budgets))]).chain(annotations).collect()
}

pub fn changes(text: &str, edit: &Edit) -> Result<Vec<Change>, Refusal> {
    let (manifest, pool) = (edit.manifest, &edit.manifest.pool);
    match () {
        () if !manifest.is_checked => return Err(Refusal::Templated),
        () if pool.extent != Extent::Whole && !pool.states_budgets() => {
            return Err(Refusal::BudgetsElsewhere);
        }
        () => {}
    }
    let editor =
        Editor { text, root: &manifest.tree, is_hcl: manifest.file.as_deref().is_some_and(super::is_hcl) };
    let mut changes = Vec::from_iter(editor.budgets(edit)?);
    let is_news = |(key, value): &&(String, Option<String>)| pool.annotation(key) != value.as_deref();
    let annotations = edit.annotations.iter().filter(is_news).map(|(key, value)| (key.clone(), json!(value)));
    changes.extend(editor.annotations(annotations.collect())?);
    Ok(changes.into_iter().map(|change| editor.with_line_ends(change)).collect())
}

pub struct Editor<'a> {
    pub text: &'a str,
    pub root: &'a Tree,
    pub is_hcl: bool,
}

impl Editor<'_> {
    /// The entry at this path, if its key is really written in the file and is followed by a colon.
    pub fn written(&self, path: &[&str]) -> Option<&Entry> {
        let (key, holder) = path.split_last()?;
        let entry = self.root.at(holder)?.entry(key)?;
        let spelt = self.text.get(entry.key_span.clone())?.trim_matches(['"', '\'']).to_lowercase();
        let is_its_own = spelt.ends_with(&key.to_lowercase())
            || spelt == "value" && path.len() > 1 && BUDGETS.starts_with(path);
        // HCL takes a colon too, but only a heredoc has bare lists.
        let is_yaml = !self.is_hcl || !self.after_key(entry).trim_start().starts_with(['[', '{']);
        (is_its_own && self.text[entry.key_span.end..].trim_start().starts_with(':') && is_yaml)
            .then_some(entry)
    }

    pub fn after_key(&self, entry: &Entry) -> &str {
        let rest = self.text[entry.key_span.end..].trim_start();
        rest.strip_prefix(':').unwrap_or(rest)
    }

    /// The brackets of a value that has them.
    pub fn brackets(&self, entry: &Entry) -> Option<Result<Range<usize>, Refusal>> {
        let value = Some(self.after_key(entry).trim_start()).filter(|value| value.starts_with(['[', '{']))?;
        Some(bracketed(self.text, self.text.len() - value.len()).ok_or(Refusal::CommentInside))
    }

    fn margin(&self, at: usize) -> &str {
        let line = &self.text[line_at(self.text, at)];
        &line[..indent(line)]
    }

    /// `inside` is the text in the brackets that follow this entry's key.
    fn style<'a>(&'a self, entry: &Entry, inside: &'a str) -> Style<'a> {
        let margin = self.margin(entry.key_span.start);
        let step = inside
            .lines()
            .nth(1)
            .and_then(|line| line[..indent(line)].strip_prefix(margin))
            .filter(|step| !step.is_empty());
        Style {
            is_json: self.text[entry.key_span.clone()].starts_with('"'),
            spread: inside.contains('\n').then(|| (margin, step.unwrap_or("  "))),
        }
    }

    fn is_in_brackets(&self, entry: &Entry) -> bool {
        self.text[..entry.key_span.start].trim_end().ends_with(['{', ','])
            && self.text[..entry.key_span.start]
                .lines()
                .rev()
                .find(|line| !line.trim().is_empty())
                .is_some_and(|line| split_comment(line).1.is_empty())
    }

    fn budgets(&self, edit: &Edit) -> Result<Option<Change>, Refusal> {
        let old = self.root.at(&BUDGETS).map(Tree::to_json).unwrap_or_default();
        let alone = |budgets: &Value| normal(json!({"spec": {"disruption": {"budgets": budgets}}}));
        if alone(&old) == alone(&json!(edit.budgets)) {
            return Ok(None);
        }
        let block = || [vec!["budgets:".into()], indented(Draft::yaml(edit.budgets), "  ")].concat();
        if self.root.at(&BUDGETS[..2]).is_none() {
            let settings = settings(edit).into_iter().filter(|(path, _)| path[0] == "spec");
            let fields = Map::from_iter(settings.map(|(path, value)| (path[2].into(), value)));
            let wait = fields.contains_key("consolidateAfter").then(|| "consolidateAfter: 0s".into());
            let lines =
                [vec!["disruption:".into()], indented(wait.into_iter().chain(block()).collect(), "  ")]
                    .concat();
            return self.add(&BUDGETS[..1], "disruption", &fields.into(), lines).map(Some);
        }
        if self.root.at(&BUDGETS).is_none() {
            return self.add(&BUDGETS[..2], "budgets", &json!(edit.budgets), block()).map(Some);
        }

        let entry = self.written(&BUDGETS).ok_or(Refusal::Shape)?;
        let (key, line) = (entry.key_span.start, line_at(self.text, entry.key_span.start));
        let value = self.brackets(entry).transpose()?;
        let is_block =
            old.as_array().is_none_or(Vec::is_empty) && !self.is_in_brackets(entry) || value.is_none();
        let range = value.filter(|_| !is_block).unwrap_or(line.end..block_end(self.text, key));
        let is_anchored = |line: &str| {
            let content = split_comment(line).0;
            unquoted(content)
                .any(|(at, mark)| "&*".contains(mark) && content[at + 1..].starts_with(char::is_alphabetic))
        };
        if self.text[key..range.end.max(key)].lines().any(is_anchored) {
            return Err(Refusal::Anchored);
        }
        Ok(Some(match old.as_array().filter(|items| !items.is_empty()) {
            _ if !is_block => {
                (range.clone(), self.style(entry, &self.text[range]).value(&json!(edit.budgets)))
            }
            Some(old) => {
                let old = old.iter().map(|budget| normal(budget.clone())).collect_vec();
                let lines =
                    list::rewrite(&self.text[range.clone()].lines().collect_vec(), &old, edit.budgets)?;
                (range, lines.join("\n") + "\n")
            }
            None => self.replace_entry(entry, block()),
        }))
    }

    fn annotations(&self, wanted: Map<String, Value>) -> Result<Vec<Change>, Refusal> {
        const PATH: [&str; 2] = ["metadata", "annotations"];
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        self.written(&PATH[..1]).ok_or(Refusal::NoPlaceForAnnotations)?;
        let line = |(key, value): (&String, &Value)| format!("{key}: {value}");
        let mut all = self
            .root
            .at(&PATH)
            .map(Tree::to_json)
            .and_then(|old| old.as_object().cloned())
            .unwrap_or_default();
        all.extend(wanted.clone());
        all.retain(|key, value| !value.is_null() || !wanted.contains_key(key));
        let block = [vec!["annotations:".into()], indented(all.iter().map(line).collect(), "  ")].concat();

        let Some(holder) = self.written(&PATH) else {
            return Ok(vec![self.add(&PATH[..1], PATH[1], &all.into(), block)?]);
        };
        let is_empty = holder.value.entries().is_empty();
        match self.brackets(holder).transpose()? {
            Some(range) if !is_empty || self.is_in_brackets(holder) => {
                return Ok(vec![(range.clone(), self.style(holder, &self.text[range]).value(&all.into()))]);
            }
            _ if all.is_empty() => return Ok(vec![self.replace_entry(holder, Vec::new())]),
            _ if is_empty => return Ok(vec![self.replace_entry(holder, block)]),
            _ => {}
        }
        let change = |(key, value): (&String, &Value)| match holder.value.entry(key) {
            Some(entry) => {
                Ok(self.replace_entry(entry, Vec::from_iter((!value.is_null()).then(|| line((key, value))))))
            }
            None => self.add(&PATH, key, value, vec![line((key, value))]),
        };
        wanted.iter().map(change).collect()
    }

    /// Puts these lines in the place of an entry's. Its comments stay.
    fn replace_entry(&self, entry: &Entry, mut lines: Vec<String>) -> Change {
        let key = entry.key_span.start;
        let range = line_at(self.text, key).start..block_end(self.text, key);
        let margin = " ".repeat(column(self.text, key));
        let mut comments = self.text[range.clone()].lines().map(|line| split_comment(line).1).collect_vec();
        if let Some(first) = lines.first_mut() {
            *first += comments.remove(0);
        }
        let comments =
            comments.into_iter().filter(|comment| !comment.is_empty()).map(|comment| comment.trim().into());
        let mut text =
            indented(comments.chain(lines).collect(), &margin).into_iter().map(|line| line + "\n").join("");
        // The key may follow the dash of a list.
        if !text.is_empty() && is_content(&text) {
            text.replace_range(..margin.len(), &self.text[range.start..key]);
        }
        (range, text)
    }

    /// Gives the map at `holder` one more entry: as `lines` at its end, or inside its brackets.
    fn add(&self, holder: &[&str], key: &str, value: &Value, lines: Vec<String>) -> Result<Change, Refusal> {
        let holder = self.written(holder).ok_or(Refusal::Shape)?;
        let first = holder.value.entries().first().map(|first| first.key_span.start);
        match self.brackets(holder).transpose()? {
            Some(range) => {
                let style = self.style(holder, &self.text[range.clone()]);
                let (margin, at) = (
                    first.map_or("", |first| self.margin(first)),
                    range.start + self.text[range.start..range.end - 1].trim_end().len(),
                );
                let comma = if self.text[..at].ends_with(['{', ',']) { "" } else { "," };
                let space = style.spread.map_or(" ".into(), |_| format!("\n{margin}"));
                let inner = Style { spread: style.spread.map(|(_, step)| (margin, step)), ..style };
                Ok((at..at, format!("{comma}{space}{}", inner.entry(key, value))))
            }
            None => {
                let (key, end) = (holder.key_span.start, block_end(self.text, holder.key_span.start));
                let margin =
                    " ".repeat(first.map_or(column(self.text, key) + 2, |first| column(self.text, first)));
                Ok((end..end, indented(lines, &margin).join("\n") + "\n"))
            }
        }
    }

    /// New lines end as those around them do, and the file as it did.
    pub fn with_line_ends(&self, (range, mut text): Change) -> Change {
        if range.end == self.text.len() && !self.text.ends_with('\n') && text.ends_with('\n') {
            text.pop();
            text.insert_str(0, if range.is_empty() { "\n" } else { "" });
        }
        let before = self.text[..range.start].rfind('\n').or(self.text.find('\n'));
        let is_crlf = before.is_some_and(|at| self.text[..at].ends_with('\r'));
        (range, if is_crlf { text.replace('\n', "\r\n") } else { text })
    }
}

pub fn indented(lines: Vec<String>, margin: &str) -> Vec<String> {
    lines.into_iter().map(|line| format!("{margin}{line}")).collect()
}
