//! Turns the lines of a YAML list of budgets into those of another, touching as few as it can.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::lines::{indent, is_content, is_item, split_comment};
use super::{Refusal, flow};
use crate::core::karpenter::budget::Draft;

/// The comments that `plan` and the fixes write. They go with their budget; all others stay.
static OWN_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let frozen = r"Frozen for (\d+[hm].* UTC .*|(\d{4}-\d\d-\d\d|[a-z]{3} \d+)[.T ].*)";
    let others =
        r"At most \S+ at a time for .*|Never any disruption for .*|As before: .*|For node repair, from .*";
    Regex::new(&format!(r"^({frozen}|{others})\.$")).expect("a valid pattern")
});

/// One budget's lines, with the comments and empty lines above it.
struct Item<'a> {
    above: &'a [&'a str],
    lines: &'a [&'a str],
}

/// `lines` are those of the list, without their ends, and `old` is what they say.
pub fn rewrite(lines: &[&str], old: &[Value], new: &[Draft]) -> Result<Vec<String>, Refusal> {
    let depth = lines.iter().find(|line| is_content(line)).map_or(0, |line| indent(line));
    let items = split(lines, depth);
    if items.len() != old.len()
        || lines.iter().any(|line| line.trim_start().starts_with("{{") || line.trim_start().starts_with("%{"))
    {
        return Err(Refusal::Shape);
    }
    let margin = " ".repeat(depth);
    let fresh = |draft: &Draft| {
        Draft::yaml(std::slice::from_ref(draft))
            .into_iter()
            .map(|line| format!("{margin}{line}"))
            .collect_vec()
    };
    let partners = pair(old, new);
    let mut out = Vec::new();
    for ((item, old), partner) in items.iter().zip(old).zip(&partners) {
        let draft = partner.map(|index| &new[index]);
        let keeps_meaning = draft.is_some_and(|draft| {
            ["nodes", "schedule", "duration"].iter().all(|key| json!(draft)[key] == old[key])
        });
        let above = if keeps_meaning { item.above } else { without_own_comment(item.above) };
        out.extend(above.iter().map(ToString::to_string));
        match draft {
            Some(draft) if json!(draft) == *old => out.extend(item.lines.iter().map(ToString::to_string)),
            Some(draft) => out.extend(changed(item.lines, old, draft).unwrap_or_else(|| {
                [comments_of(item.lines, &margin), fresh(&Draft { comment: None, ..draft.clone() })].concat()
            })),
            None => out.extend(comments_of(item.lines, &margin)),
        }
    }
    let added = new.iter().enumerate().filter(|(index, _)| !partners.contains(&Some(*index)));
    out.extend(added.flat_map(|(_, draft)| fresh(draft)));
    Ok(out)
}

fn split<'a>(lines: &'a [&'a str], depth: usize) -> Vec<Item<'a>> {
    let starts = lines.iter().positions(|line| is_item(line) && indent(line) == depth).chain([lines.len()]);
    let mut from = 0;
    let item = |(start, next): (usize, usize)| {
        let end = start + lines[start..next].iter().rposition(|line| is_content(line)).unwrap_or(0) + 1;
        Item { above: &lines[std::mem::replace(&mut from, end)..start], lines: &lines[start..end] }
    };
    starts.tuple_windows().map(item).collect()
}

/// For each old budget, the new one that is the same or most like it.
fn pair(old: &[Value], new: &[Draft]) -> Vec<Option<usize>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let likeness = |old: &Value, new: &Value| {
        let alike =
            ["nodes", "schedule", "duration"].iter().filter(|key| text(&old[key]) == text(&new[key])).count();
        let is_same_kind = (text(&old["nodes"]) == "0") == (new["nodes"] == "0");
        if old == new {
            4
        } else if is_same_kind {
            alike
        } else {
            0
        }
    };
    let (new, mut partners) = (new.iter().map(|draft| json!(draft)).collect_vec(), vec![None; old.len()]);
    for least in [4, 3, 2] {
        for (index, one) in old.iter().enumerate() {
            let mut free = (0..new.len()).filter(|other| !partners.contains(&Some(*other)));
            partners[index] = partners[index].or(free.find(|other| likeness(one, &new[*other]) >= least));
        }
    }
    partners
}

pub fn without_own_comment<'a>(above: &'a [&'a str]) -> &'a [&'a str] {
    let is_own = |start: &usize| {
        OWN_COMMENT
            .is_match(&above[*start..].iter().map(|line| line.trim().trim_start_matches("# ")).join(" "))
    };
    &above[..(0..above.len()).rfind(is_own).unwrap_or(above.len())]
}

/// Each on a line of its own.
fn comments_of(lines: &[&str], margin: &str) -> Vec<String> {
    let comments =
        lines.iter().map(|line| split_comment(line).1.trim()).filter(|comment| !comment.is_empty());
    comments.map(|comment| format!("{margin}{comment}")).collect()
}

/// The lines of one budget with only the fields rewritten that differ; `None` if they are laid out oddly.
fn changed(lines: &[&str], old: &Value, draft: &Draft) -> Option<Vec<String>> {
    let (content, comment) = split_comment(lines[0]);
    let depth = content.len() - content.trim_start().strip_prefix('-')?.trim_start().len();
    let (dash, margin) = (&content[..depth], " ".repeat(depth));
    if content[depth..].starts_with('{') {
        return (lines.len() == 1).then(|| vec![format!("{dash}{}{comment}", flow::yaml(&json!(draft)))]);
    }
    let written = Draft::yaml(&[Draft { comment: None, ..draft.clone() }]);
    let mut wanted =
        written.iter().filter_map(|line| Some((line[2..].split_once(':')?.0, &line[2..]))).collect_vec();

    let first = format!("{margin}{}", &lines[0][depth..]);
    let lines = [&*first].into_iter().chain(lines[1..].iter().copied()).collect_vec();
    let starts = lines
        .iter()
        .positions(|line| is_content(line) && indent(line) == depth && !is_item(line))
        .chain([lines.len()]);
    let mut out = Vec::new();
    for (start, end) in starts.tuple_windows() {
        let (key, field) = (lines[start].trim().split_once(':')?.0, &lines[start..end]);
        old.get(key)?;
        let own = wanted.iter().position(|(name, _)| *name == key).map(|index| wanted.remove(index).1);
        match own {
            Some(_) if old[key] == json!(draft)[key] => out.extend(field.iter().map(ToString::to_string)),
            Some(own) => {
                out.push(format!("{margin}{own}{}", split_comment(field[0]).1));
                out.extend(comments_of(&field[1..], &margin));
            }
            None => out.extend(comments_of(field, &margin)),
        }
    }
    out.extend(wanted.into_iter().map(|(_, own)| format!("{margin}{own}")));
    out.iter_mut().find(|line| is_content(line))?.replace_range(..depth, dash);
    (!content[depth..].is_empty()).then_some(out)
}
