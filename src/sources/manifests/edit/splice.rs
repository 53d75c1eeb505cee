//! Edits that only put bytes in or only take them out, so that each can be undone exactly.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::Value;

use super::flow::Style;
use super::lines::{block_end, indent, is_content, is_item, line_at, unquoted};
use super::text::{Change, Editor, indented};
use super::{Refusal, list};
use crate::sources::manifests::tree::Entry;

static NOTHING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([ \t]*(null|Null|NULL|~|\{\s*\}))?").expect("a valid pattern"));

/// What goes into a list, or with a key into a map.
pub struct Item<'a> {
    pub key: Option<&'a str>,
    pub value: Value,
    /// The same as lines of YAML.
    pub lines: Vec<String>,
}

impl Editor<'_> {
    fn holder(&self, path: &[&str]) -> Result<&Entry, Refusal> {
        let entry = self.written(path).ok_or(Refusal::Shape)?;
        if self.after_key(entry).trim_start().starts_with('*') { Err(Refusal::Anchored) } else { Ok(entry) }
    }

    fn inline(&self, holder: &Entry) -> Style<'_> {
        Style { is_json: self.text[holder.key_span.clone()].starts_with('"'), spread: None }
    }

    /// Puts an item at the end of the list or the map at this path.
    pub fn append(&self, path: &[&str], Item { key, value, lines }: Item) -> Result<Change, Refusal> {
        let holder = self.holder(path)?;
        let Some(brackets) = self.brackets(holder).transpose()? else {
            let (first, end) = (
                self.line_items(holder).into_iter().next().ok_or(Refusal::Shape)?,
                block_end(self.text, holder.key_span.start),
            );
            let margin = " ".repeat(indent(&self.text[first]));
            return Ok(self.with_line_ends((end..end, indented(lines, &margin).join("\n") + "\n")));
        };
        let (style, items) = (self.inline(holder), inline_items(self.text, brackets.clone()));
        let text = key.map_or_else(|| style.value(&value), |key| style.entry(key, &value));
        let Some(last) = items.last() else { return Ok((brackets.start + 1..brackets.start + 1, text)) };
        let space = &self.text[self.text[..last.start].trim_end().len()..last.start];
        Ok((last.end..last.end, format!(",{}{text}", if space.contains('\n') { space } else { " " })))
    }

    /// Takes the item with this index out of the list or the map at this path, with the comment that we gave it.
    pub fn remove(&self, path: &[&str], index: usize) -> Result<Change, Refusal> {
        let holder = self.holder(path)?;
        let range = match self.brackets(holder).transpose()? {
            Some(brackets) => {
                let items = inline_items(self.text, brackets);
                let own = items.get(index).ok_or(Refusal::Shape)?;
                match index.checked_sub(1) {
                    Some(before) => items[before].end..own.end,
                    None => own.start..items.get(1).map_or(own.end, |next| next.start),
                }
            }
            None => {
                let own = self.line_items(holder).into_iter().nth(index).ok_or(Refusal::Shape)?;
                let mut above = self.text[..own.start]
                    .split_inclusive('\n')
                    .rev()
                    .take_while(|line| !is_content(line))
                    .collect_vec();
                above.reverse();
                let start = own.start - above[list::without_own_comment(&above).len()..].concat().len();
                let is_unended = own.end == self.text.len() && !self.text.ends_with('\n');
                let before = &self.text[..start];
                let line_end =
                    before.strip_suffix("\r\n").or(before.strip_suffix('\n')).filter(|_| is_unended);
                line_end.map_or(start, str::len)..own.end
            }
        };
        Ok((range, String::new()))
    }

    /// Gives a value to a key that has none. It also returns how that was spelt.
    pub fn fill(&self, path: &[&str], value: &Value) -> Result<(Change, String), Refusal> {
        let holder = self.holder(path)?;
        let rest = self.after_key(holder);
        let (start, spelt) =
            (self.text.len() - rest.len(), NOTHING.find(rest).map_or("", |found| found.as_str()));
        Ok(((start..start + spelt.len(), format!(" {}", self.inline(holder).value(value))), spelt.into()))
    }

    /// Undoes [`Self::fill`]. `None` if the value is no longer in brackets, or `spelt` is anything but empty.
    pub fn empty(&self, path: &[&str], spelt: &str) -> Option<Change> {
        let holder = self
            .holder(path)
            .ok()
            .filter(|_| NOTHING.find(spelt).is_some_and(|found| found.len() == spelt.len()))?;
        Some((self.text.len() - self.after_key(holder).len()..self.brackets(holder)?.ok()?.end, spelt.into()))
    }

    /// Changes the text at this path, of which one only has more than the other, inside whatever quotes it has.
    pub fn respell(&self, path: &[&str], old: &str, new: &str) -> Result<Change, Refusal> {
        let (entry, (old, new)) = (self.holder(path)?, (old.trim_end(), new.trim_end()));
        let start = entry.key_span.end;
        let raw =
            &self.text[start..entry.value.span.end.max(line_at(self.text, start).end).min(self.text.len())];
        match (raw.find(old).filter(|_| !old.is_empty()), new.strip_prefix(old), cut_from(old, new)) {
            (Some(at), ..) => Some((start + at..start + at + old.len(), new.into())),
            // It is folded over several lines.
            (None, Some(more), _) => old.split_whitespace().next_back().and_then(|word| {
                let end = start + raw.rfind(word)? + word.len();
                Some((end..end, more.into()))
            }),
            (None, _, Some(cut)) => {
                raw.rfind(cut).map(|at| (start + at..start + at + cut.len(), String::new()))
            }
            (None, None, None) => None,
        }
        .ok_or(Refusal::Shape)
    }

    /// The lines of each item of a list or a map that has no brackets.
    fn line_items(&self, holder: &Entry) -> Vec<Range<usize>> {
        let key = holder.key_span.start;
        let (mut at, end) = (line_at(self.text, key).end, block_end(self.text, key));
        let lines = self.text[at..end.max(at)].split_inclusive('\n').map(|line| {
            at += line.len();
            (at - line.len()..at, line)
        });
        let (mut items, mut first) = (Vec::<Range<usize>>::new(), None);
        for (range, line) in lines.filter(|(_, line)| is_content(line)) {
            let shape = (indent(line), is_item(line));
            match items.last_mut() {
                Some(last) if first != Some(shape) => last.end = range.end,
                _ => items.push(range),
            }
            first.get_or_insert(shape);
        }
        items
    }
}

/// The part of `old`, from a semicolon on, without which it is `new`.
fn cut_from<'a>(old: &'a str, new: &str) -> Option<&'a str> {
    let rests =
        old.match_indices(';').filter_map(|(at, _)| Some((&old[at..], new.strip_prefix(&old[..at])?)));
    rests.rev().find_map(|(rest, kept)| rest.strip_suffix(kept))
}

/// What stands between the commas inside these brackets.
fn inline_items(text: &str, brackets: Range<usize>) -> Vec<Range<usize>> {
    let mut depth = 0;
    let marks = unquoted(&text[brackets.clone()]).filter(|(_, mark)| {
        depth += i32::from("[{".contains(*mark)) - i32::from("]}".contains(*mark));
        depth == 0 || depth == 1 && "[{,".contains(*mark)
    });
    let items = marks.map(|(at, _)| brackets.start + at).tuple_windows().map(|(before, after)| {
        let item = &text[before + 1..after];
        after - item.trim_start().len()..before + 1 + item.trim_end().len()
    });
    items.filter(|item| !item.is_empty()).collect()
}
