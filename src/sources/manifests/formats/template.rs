//! Reads what is literal in a Go, Terraform, Jinja or shell template, without running it.
//!
//! Each action is overwritten with as many bytes, so every place stays that of the real file. What an
//! action fills in, or a condition may leave out, is then taken out of the pools that are found.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem;
use regex_lite::Regex;

use crate::core::karpenter::pool::{Extent, is_templated};
use crate::sources::manifests::edit::lines::{block_end, column, indent, line_at};
use crate::sources::manifests::search::{BUDGETS, Found};
use crate::sources::manifests::tree::{Shape, Tree};

/// Stands for an action inside a line, and is a plain YAML string anywhere.
const HOLE: &str = "<?>";
/// The branches of an `if` past this many are left to the last resort.
const MOST_BRANCHES: usize = 4;

/// A template with more is left to the last resort, since each key is held to each of them.
const MOST_CONDITIONS: usize = 1_000;
/// Without a limit, each opening mark that is never closed would cost a search of the whole text.
const LONGEST_ACTION: usize = 8_192;

static INDENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"indent[ (]+(\d+)").expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Open,
    Else,
    End,
    /// A comment or an assignment.
    Silent,
    Output,
}

struct Action {
    span: Range<usize>,
    kind: Kind,
    /// No text of the document shares its line.
    is_alone: bool,
}

pub struct Template<'a> {
    text: &'a str,
    actions: Vec<Action>,
}

/// One way through the conditions.
pub struct Rendering {
    pub text: String,
    /// The branches and loops that it goes through.
    branches: Vec<Range<usize>>,
    /// Where whole lines are put in, and how deep if the action says so.
    insertions: Vec<(usize, Option<usize>)>,
}

fn kind_of(action: &str) -> Kind {
    let inner = action.trim_start_matches(['{', '%', '<', '-', '~', '+', ' ', '\t', '\n']);
    let word = inner.split(|character: char| !character.is_alphanumeric()).next().unwrap_or_default();
    match word {
        _ if action.starts_with('$') => Kind::Output,
        "if" | "range" | "with" | "for" | "define" | "block" => Kind::Open,
        "else" | "elif" => Kind::Else,
        "end" | "endif" | "endfor" => Kind::End,
        "set" | "fail" => Kind::Silent,
        _ if inner.starts_with("/*")
            || inner.starts_with('$')
                && inner.split_whitespace().nth(1).is_some_and(|next| [":=", "="].contains(&next)) =>
        {
            Kind::Silent
        }
        _ => Kind::Output,
    }
}

fn blank(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
}

/// The length of the action that this text starts with, if it does.
fn action_length(text: &[u8]) -> Option<usize> {
    let text = &text[..text.len().min(LONGEST_ACTION)];
    let line = || &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
    let past = |text: &[u8], from: usize, end: &str| {
        Some(from + memmem::find(text.get(from..)?, end.as_bytes())? + end.len())
    };
    match text {
        [b'{', b'{', rest @ ..] => {
            let is_comment = rest.strip_prefix(b"-").unwrap_or(rest).trim_ascii_start().starts_with(b"/*");
            past(text, is_comment.then(|| past(text, 2, "*/")).flatten().unwrap_or(2), "}}")
        }
        [b'{', b'%', ..] => past(line(), 2, "%}"),
        [b'<', b'%', ..] => past(line(), 2, "%>"),
        [b'$' | b'%', b'{', next, ..] if *next != b'}' => {
            let (line, mut depth) = (line(), 0);
            let mut braces = memchr::memchr2_iter(b'{', b'}', line).take(8);
            let end = braces.find(|at| {
                depth += if line[*at] == b'{' { 1 } else { -1 };
                depth == 0
            });
            Some(end? + 1)
        }
        _ => None,
    }
}

fn action_spans(text: &[u8]) -> Vec<Range<usize>> {
    let (mut spans, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let length = action_length(&text[at..]);
        spans.extend(length.map(|length| at..at + length));
        at += length.unwrap_or(1);
    }
    spans
}

/// What stands on a line before some place, its actions aside.
#[derive(Default)]
struct LineSoFar {
    /// The bytes that are not blank.
    length: usize,
    quotes: usize,
    has_comment: bool,
}

impl LineSoFar {
    fn pass(&mut self, bare: &[u8], range: Range<usize>) {
        for at in range {
            match bare[at] {
                b'\n' => *self = Self::default(),
                byte if byte.is_ascii_whitespace() => {}
                byte => {
                    self.has_comment |= byte == b'#' && (self.length == 0 || bare[at - 1] == b' ');
                    self.quotes += usize::from(b"\"'".contains(&byte));
                    self.length += 1;
                }
            }
        }
    }
}

impl<'a> Template<'a> {
    /// `None` unless an action stands where it could be what keeps the text from parsing.
    pub fn of(text: &'a str) -> Option<Self> {
        let spans = action_spans(text.as_bytes());
        let mut bare = text.as_bytes().to_vec();
        spans.iter().for_each(|span| blank(&mut bare[span.clone()]));
        let (mut actions, mut are_all_quoted) = (Vec::new(), true);
        let (mut line, mut passed, mut next) = (LineSoFar::default(), 0, 0);
        for span in spans {
            line.pass(&bare, std::mem::replace(&mut passed, span.start)..span.start);
            next = next.max(span.end);
            next += bare[next..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
            let kind = kind_of(&text[span.clone()]);
            // Some keep their conditions in comments, so that editors still see YAML.
            let is_first = line.length == usize::from(line.has_comment);
            let is_alone = is_first && bare.get(next).is_none_or(|byte| b"\n#".contains(byte));
            if !line.has_comment || is_alone && kind != Kind::Output {
                are_all_quoted &= !line.quotes.is_multiple_of(2) && !text[span.clone()].contains(['"', '\'']);
                actions.push(Action { span, kind, is_alone });
            }
        }
        (!are_all_quoted).then_some(Self { text, actions })
    }

    pub fn renderings(&self) -> impl Iterator<Item = Rendering> {
        let count =
            |kind| self.actions.iter().filter(|action| action.kind == kind && action.is_alone).count();
        let is_too_much = count(Kind::Open) + count(Kind::Else) > MOST_CONDITIONS;
        let choices = if is_too_much { 0 } else { (count(Kind::Else) + 1).min(MOST_BRANCHES) };
        (0..choices).map(|choice| self.rendering(choice))
    }

    /// Each `if` takes its branch of this number, or its last.
    fn rendering(&self, choice: usize) -> Rendering {
        let (mut open, mut blocks) = (Vec::<Vec<usize>>::new(), Vec::new());
        for action in self.actions.iter().filter(|action| action.is_alone) {
            match (action.kind, open.last_mut()) {
                (Kind::Open, _) => open.push(vec![action.span.start]),
                (Kind::Else | Kind::End, Some(edges)) => edges.push(action.span.start),
                // It began in an earlier document.
                (Kind::Else, None) => open.push(vec![0, action.span.start]),
                _ => continue,
            }
            blocks.extend(open.pop_if(|_| action.kind == Kind::End));
        }
        blocks.extend(open.into_iter().map(|edges| [edges, vec![self.text.len()]].concat()));

        let mut bytes = self.text.as_bytes().to_vec();
        for action in &self.actions {
            let span = &mut bytes[action.span.clone()];
            blank(span);
            if !action.is_alone && action.kind != Kind::Silent {
                let width = self.text[action.span.clone()].lines().next().map_or(0, str::len);
                span[..width]
                    .iter_mut()
                    .zip(HOLE.bytes().chain(std::iter::repeat(b'_')))
                    .for_each(|(byte, mark)| *byte = mark);
            }
        }
        let (mut branches, mut skipped) = (Vec::new(), Vec::new());
        for edges in blocks {
            for (index, (start, end)) in edges.iter().copied().tuple_windows().enumerate() {
                if index == choice.min(edges.len() - 2) { &mut branches } else { &mut skipped }
                    .push(start..end);
            }
        }
        skipped.iter().for_each(|branch| blank(&mut bytes[branch.clone()]));
        let inserts = |action: &&Action| {
            action.is_alone
                && action.kind == Kind::Output
                && !skipped.iter().any(|branch| branch.contains(&action.span.start))
        };
        let depth = |action: &Action| INDENT.captures(&self.text[action.span.clone()])?[1].parse().ok();
        let insertions =
            self.actions.iter().filter(inserts).map(|action| (action.span.start, depth(action))).collect();
        Rendering { text: String::from_utf8_lossy(&bytes).into_owned(), branches, insertions }
    }
}

impl Rendering {
    /// Leaves in a pool only what is there whenever its budgets are. `source` is the template.
    pub fn settle(&self, found: &mut Found, source: &str) {
        let budgets = found
            .budgets()
            .map(|entry| (entry.key_span.start, entry.value.items().first().map(|item| item.span.start)));
        let kind = found.tree.entry("kind").map_or(found.tree.span.start, |entry| entry.key_span.start);
        let anchor = budgets.map_or(kind, |(key, first)| first.unwrap_or(key));
        let is_certain =
            |at: usize| self.branches.iter().all(|branch| !branch.contains(&at) || branch.contains(&anchor));
        let depth = BUDGETS
            .len()
            .min((1..=BUDGETS.len()).take_while(|depth| found.tree.at(&BUDGETS[..*depth]).is_some()).count());
        let is_open = match found.budgets() {
            Some(entry) => {
                self.may_grow(entry.key_span.start, &entry.value) || !self.is_of_one_piece(&entry.value)
            }
            None => self.may_gain_budgets(&found.tree, depth),
        };
        let had_version = found.tree.get("apiVersion").is_some();
        let is_complete = prune(&mut found.tree, source, &is_certain);
        if is_open {
            let unknown =
                |span: &Range<usize>| Tree { span: span.clone(), shape: Shape::Unknown(Vec::new()) };
            match found.tree.at_mut(&BUDGETS) {
                Some(Tree { shape: Shape::List(items), span }) => items.push(unknown(span)),
                Some(other) => *other = unknown(&other.span),
                None => found.tree.insert(&BUDGETS, unknown(&found.tree.span)),
            }
        }
        if had_version && found.tree.text("apiVersion").is_none_or(is_templated) {
            // Nothing can be said of the fields of an unknown API version.
            found
                .tree
                .at_mut(&BUDGETS[..2])
                .into_iter()
                .for_each(|settings| settings.retain(|key| key == "budgets"));
            found.extent = Extent::Values;
        } else if found.extent == Extent::Whole && !(is_complete && self.insertions.is_empty()) {
            found.extent = Extent::Part;
        }
    }

    /// Whether lines may be put into the value of the key at this place.
    fn may_grow(&self, key: usize, value: &Tree) -> bool {
        let least = value
            .items()
            .first()
            .map_or(column(&self.text, key), |item| indent(&self.text[line_at(&self.text, item.span.start)]));
        let end = block_end(&self.text, key);
        let next = end
            + self.text[end..]
                .split_inclusive('\n')
                .take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'))
                .map(str::len)
                .sum::<usize>();
        self.insertions
            .iter()
            .any(|(at, depth)| (key..next).contains(at) && depth.is_none_or(|depth| depth >= least))
    }

    fn is_of_one_piece(&self, list: &Tree) -> bool {
        let branches =
            |at: usize| self.branches.iter().positions(|branch| branch.contains(&at)).collect_vec();
        list.starts().into_iter().skip(1).map(branches).all_equal()
    }

    /// For a pool that has the first `depth` keys on the way to its budgets.
    fn may_gain_budgets(&self, pool: &Tree, depth: usize) -> bool {
        let holder = pool.at(&BUDGETS[..depth]).and_then(|holder| holder.entries().first());
        let key = pool
            .at(&BUDGETS[..depth.saturating_sub(1)])
            .and_then(|parent| parent.entry(BUDGETS[depth.saturating_sub(1)]));
        let from = key.map_or(0, |key| key.key_span.start);
        let fields = holder.map(|first| column(&self.text, first.key_span.start));
        let is_inside = |at: usize| {
            at > from
                && (key.is_none() || self.text[block_end(&self.text, from).min(at)..at].trim().is_empty())
        };
        self.insertions.iter().any(|(at, depth)| {
            is_inside(*at) && depth.zip(fields).is_none_or(|(depth, fields)| depth <= fields)
        })
    }
}

/// Takes out the entries and items that may not be there, and gives each hole its text back. Returns
/// whether nothing was taken out.
fn prune(tree: &mut Tree, source: &str, is_certain: &impl Fn(usize) -> bool) -> bool {
    let mut is_complete = true;
    match &mut tree.shape {
        Shape::Scalar(value) if value.as_str().is_some_and(|text| text.contains(HOLE)) => {
            let written = source.get(tree.span.clone()).unwrap_or_default().trim_matches(['"', '\'']);
            **value = if is_templated(written) { written } else { "${…}" }.into();
        }
        Shape::List(items) => items.retain_mut(|item| {
            let stays = is_certain(item.span.start);
            is_complete &= prune(item, source, is_certain) && stays;
            stays
        }),
        Shape::Map(entries) => entries.retain_mut(|entry| {
            let stays = is_certain(entry.key_span.start) && !entry.key.contains(HOLE);
            is_complete &= prune(&mut entry.value, source, is_certain) && stays;
            stays
        }),
        _ => {}
    }
    is_complete
}
