//! Parses a file by its format, and whatever is embedded in it.

pub mod documents;
mod excerpt;
pub mod hcl;
mod mistakes;
mod template;

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_saphyr::DuplicateKeyPolicy;

use self::documents::{MAX_ALIASED, MAX_DEPTH, MAX_VALUES};
use self::excerpt::Excerpt;
pub use self::mistakes::template_in as first_template_mark;
use self::template::Template;
use super::mentions;
use super::search::{Found, Search, TEMPLATED};
use super::tree::Tree;
use crate::core::karpenter::budget::Budgets;
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::Extent;

/// A patch in the values of a chart in a heredoc is three deep.
const MAX_EMBEDDING: u8 = 6;
const BY_A_PROGRAM: &str = "its budgets are made by a program";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Also JSON, and templates of either.
    Yaml,
    Hcl,
    Markdown,
    /// A program, which may hold YAML as text.
    Script,
    /// A program whose budgets can only be named.
    Code,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "yaml" | "yml" | "json" | "tpl" | "tftpl" | "tmpl" | "gotmpl" | "template" | "j2" | "jinja"
            | "jinja2" | "envsubst" => Self::Yaml,
            "tf" | "tfvars" | "tofu" | "hcl" => Self::Hcl,
            "md" | "mdx" | "markdown" => Self::Markdown,
            "sh" | "bash" | "py" => Self::Script,
            "jsonnet" | "libsonnet" | "cue" | "k" | "pkl" | "nix" | "dhall" | "ts" | "js" | "go" | "java"
            | "cs" | "rs" | "rb" => Self::Code,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Someone has named this text, so a bare fragment in it stands for a whole pool.
    pub is_pasted: bool,
    /// It is a failure if it does not parse, whatever it is about.
    pub must_parse: bool,
    /// A kustomization lists it as a patch.
    pub is_patch: bool,
    /// It is a file of its own, whose name says that it is YAML or JSON.
    pub is_manifest: bool,
    /// A renderer printed it, so each NodePool in it is whole.
    pub is_rendered: bool,
    /// Something fills it in before it is applied, so a word such as `TENANT_ID` is a placeholder.
    pub is_pattern: bool,
    pub depth: u8,
    /// How many values aliases have added to the file before this text.
    pub aliased: usize,
}

impl Mode {
    pub const FOUND: Self = Self {
        is_pasted: false,
        must_parse: false,
        is_patch: false,
        is_manifest: false,
        is_rendered: false,
        is_pattern: false,
        depth: 0,
        aliased: 0,
    };
    pub const NAMED: Self = Self { is_pasted: true, must_parse: true, ..Self::FOUND };
    pub const RENDERED: Self = Self { is_rendered: true, ..Self::FOUND };

    fn parse(self, text: &str) -> Result<Vec<Tree>, documents::Failure> {
        // Charts often repeat a label, and Helm takes the last.
        documents::parse(
            text,
            if self.is_rendered { DuplicateKeyPolicy::LastWins } else { DuplicateKeyPolicy::Error },
        )
    }
}

/// Budgets that cannot be checked.
#[derive(Debug)]
pub struct Gap {
    pub at: usize,
    pub why: Cow<'static, str>,
}

impl Gap {
    pub fn new(at: usize, why: impl Into<Cow<'static, str>>) -> Self {
        Self { at, why: why.into() }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub at: usize,
    pub message: String,
}

/// What a text holds. Every place is a byte of that text.
#[derive(Debug, Default)]
pub struct Reading {
    pub pools: Vec<Found>,
    pub classes: Vec<NodeClass>,
    pub gaps: Vec<Gap>,
    pub failures: Vec<Failure>,
    /// What it holds is not applied as it stands, but through a template.
    pub is_indirect: bool,
    /// How many values aliases have added to it.
    pub aliased: usize,
}

impl Reading {
    fn of(trees: &[Tree], text: &str, mode: Mode) -> Self {
        let mut reading = Self::default();
        trees.iter().for_each(|tree| Search { text, mode, reading: &mut reading }.document(tree));
        reading
    }

    pub fn append(&mut self, other: Self) {
        self.pools.extend(other.pools);
        self.classes.extend(other.classes);
        self.gaps.extend(other.gaps);
        self.is_indirect |= other.is_indirect;
        self.aliased += other.aliased;
        self.failures.extend(other.failures);
    }

    pub fn moved(mut self, to: impl Fn(usize) -> usize) -> Self {
        self.pools.iter_mut().for_each(|found| found.tree.move_spans(&to));
        let places = self
            .gaps
            .iter_mut()
            .map(|gap| &mut gap.at)
            .chain(self.failures.iter_mut().map(|failure| &mut failure.at));
        places.for_each(|at| *at = to(*at));
        self
    }
}

pub fn read(path: &Path, text: &str, mode: Mode) -> Reading {
    let mut reading = match Format::of(path).unwrap_or(Format::Yaml) {
        Format::Yaml => yaml(text, mode),
        Format::Hcl => hcl(text, mode),
        Format::Markdown => markdown(text, mode),
        Format::Script | Format::Code if !text.to_lowercase().contains("karpenter") => Reading::default(),
        Format::Script => program(text, blocks(text, Reading::default(), mode, BY_A_PROGRAM)),
        Format::Code => program(text, Reading::default()),
    };
    // Values with no budgets have nothing to check, and those behind an anchor count where they are used.
    let places = |found: &Found| found.budgets().map(|entry| entry.value.span.start);
    let mut taken = HashSet::<_>::from_iter(
        reading.pools.iter().filter(|found| found.extent != Extent::Values).map(places),
    );
    let has_anchors = text.contains('&');
    reading.pools.retain(|found| {
        let has_budgets = found.budgets().is_some_and(|entry| !entry.value.is_null());
        found.extent != Extent::Values || has_budgets && (taken.insert(places(found)) || !has_anchors)
    });
    reading
}

/// A program that defines a pool is named, whether or not that has budgets.
fn program(text: &str, mut reading: Reading) -> Reading {
    let pool = text.find("NodePool").filter(|_| mentions::has_pool(text));
    if reading.pools.is_empty() && reading.gaps.is_empty() {
        reading.gaps.extend(mentions::budget_keys(text).next().or(pool).map(|at| Gap::new(at, BY_A_PROGRAM)));
    }
    Reading { is_indirect: true, ..reading }
}

pub fn yaml(text: &str, mode: Mode) -> Reading {
    let (mut reading, mut values) = (Reading::default(), 0);
    for range in documents::split(text) {
        let (offset, document) = (range.start, &text[range]);
        if !mode.must_parse && !mentions::may_concern_karpenter(document) {
            continue;
        }
        let over = documents::Failure::OverLimit { offset: 0 };
        let is_over =
            |values, reading: &Reading| values > MAX_VALUES || mode.aliased + reading.aliased > MAX_ALIASED;
        let parsed = if is_over(values, &reading) { Err(over.clone()) } else { mode.parse(document) };
        let size = parsed.as_ref().map_or(0, |trees| trees.iter().map(Tree::size).sum());
        values += size;
        // Without aliases, each value takes a byte at least.
        reading.aliased += size.saturating_sub(document.len());
        let own = match if is_over(values, &reading) { Err(over) } else { parsed } {
            Ok(trees) => {
                Reading::of(&trees, document, Mode { aliased: mode.aliased + reading.aliased, ..mode })
            }
            Err(failure @ documents::Failure::OverLimit { .. }) => {
                let rest = Reading { aliased: MAX_ALIASED + 1, ..unparsed(&text[offset..], failure, mode) };
                reading.append(rest.moved(|at| offset + at));
                break;
            }
            Err(failure) => unparsed(document, failure, mode),
        };
        reading.append(own.moved(|at| offset + at));
    }
    reading
}

fn unparsed(text: &str, failure: documents::Failure, mode: Mode) -> Reading {
    let concerns_karpenter = mentions::concerns_karpenter(text);
    let (at, message) = match failure {
        documents::Failure::OverLimit { offset } => (
            offset,
            format!(
                "it is over a limit: {MAX_DEPTH} levels of nesting, {MAX_VALUES} values, or {MAX_ALIASED} values through aliases"
            ),
        ),
        _ if let Some(template) = Template::of(text) => return templated(text, &template, mode),
        // Charts often repeat a label in kinds that are no concern of ours.
        documents::Failure::DuplicateKey { .. } if !concerns_karpenter => return Reading::default(),
        documents::Failure::Syntax { offset, message }
        | documents::Failure::DuplicateKey { offset, message } => {
            (offset, format!("not valid YAML: {message}{}", mistakes::hint(text, offset)))
        }
    };
    // Only a pool, or a file that was asked for, has to be YAML. A template of another kind may look like anything.
    if mode.must_parse
        || mode.is_manifest && (mode.is_pasted || concerns_karpenter && mentions::has_pool(text))
    {
        return Reading { failures: vec![Failure { at, message }], ..Reading::default() };
    }
    blocks(text, Reading::default(), mode, "it does not parse as YAML, so its budgets could not be read")
}

/// Reads each way through a template's conditions, and keeps what is literal.
fn templated(text: &str, template: &Template, mode: Mode) -> Reading {
    let mut reading = Reading { is_indirect: true, ..Reading::default() };
    if !mentions::concerns_karpenter(text) && !mode.is_pasted {
        return reading;
    }
    let (mut has_parsed, mut known) = (false, HashSet::new());
    for rendering in template.renderings() {
        let Ok(trees) = mode.parse(&rendering.text) else { continue };
        reading.aliased += trees.iter().map(Tree::size).sum::<usize>().saturating_sub(text.len());
        let mut own = Reading::of(&trees, &rendering.text, mode);
        own.pools.iter_mut().for_each(|found| rendering.settle(found, text));
        let identity = |found: &Found| {
            (
                found.budgets().map(|entry| (entry.key_span.start, entry.value.to_json().to_string())),
                found.budgets().is_none().then_some(found.tree.span.start),
            )
        };
        own.pools.retain(|found| known.insert(identity(found)));
        reading.append(own);
        has_parsed = true;
    }
    let mut reading = blocks(text, reading, mode, TEMPLATED);
    if !has_parsed && reading.pools.is_empty() && reading.gaps.is_empty() && mentions::has_pool(text) {
        reading.gaps.push(Gap::new(first_template_mark(text).unwrap_or(0), TEMPLATED));
    }
    reading
}

/// The last resort, so that no budgets are passed over in silence: each `budgets` that `reading` does
/// not account for is cut out by its indentation, and is a gap unless that alone makes sense.
fn blocks(text: &str, mut reading: Reading, mode: Mode, why: &'static str) -> Reading {
    if !mentions::concerns_karpenter(text) {
        return reading;
    }
    let known = reading.pools.iter().filter_map(|found| Some(found.budgets()?.key_span.start));
    let known = known.chain(reading.gaps.iter().map(|gap| gap.at)).collect::<HashSet<_>>();
    for at in
        mentions::budget_keys(text).filter(|at| !known.contains(at) && !known.contains(&at.wrapping_sub(1)))
    {
        let block = excerpt::block_around(text, at);
        let cut = (block.len() < text.trim_end().len()).then(|| {
            embedded(
                &text[block.clone()],
                text,
                block.start,
                Mode { aliased: mode.aliased + reading.aliased, ..mode },
            )
        });
        let is_sound = |found: &Found| {
            found.budgets().is_some_and(|entry| Budgets::read(&entry.value.to_json()).is_ok())
        };
        match cut.filter(|cut| cut.gaps.is_empty() && !cut.pools.is_empty() && cut.pools.iter().all(is_sound))
        {
            Some(cut) => reading.append(Reading { is_indirect: true, ..cut }),
            None => reading.gaps.push(Gap::new(at, why)),
        }
    }
    reading
}

/// `inner` stands in `outer` from `from` on, perhaps indented or escaped.
pub fn embedded(inner: &str, outer: &str, from: usize, mode: Mode) -> Reading {
    if mode.depth >= MAX_EMBEDDING {
        return Reading {
            gaps: vec![Gap::new(from, "its budgets are embedded too deeply")],
            ..Reading::default()
        };
    }
    let (excerpt, mode) = (
        Excerpt::of(inner, outer, from),
        Mode {
            is_pasted: false,
            must_parse: false,
            is_manifest: false,
            is_rendered: false,
            depth: mode.depth + 1,
            ..mode
        },
    );
    yaml(&excerpt.text, mode).moved(|at| excerpt.outer_offset(at))
}

fn hcl(text: &str, mode: Mode) -> Reading {
    match hcl::parse(text) {
        Ok(tree) => Reading::of(&[tree], text, Mode { is_pasted: false, ..mode }),
        Err(failure) if mode.must_parse => Reading { failures: vec![failure], ..Reading::default() },
        Err(_) => blocks(
            text,
            Reading::default(),
            mode,
            "it does not parse as HCL, so its budgets could not be read",
        ),
    }
}

fn markdown(text: &str, mode: Mode) -> Reading {
    let (mut reading, mut events) = (Reading::default(), Parser::new(text).into_offset_iter());
    while let Some((event, _)) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else { continue };
        let lines = events.by_ref().map_while(|(event, range)| {
            if let Event::Text(line) = event { Some((line, range.start)) } else { None }
        });
        let lines = lines.collect_vec();
        let (code, from) =
            (lines.iter().map(|(line, _)| &**line).join(""), lines.first().map_or(0, |(_, at)| *at));
        let language = if let CodeBlockKind::Fenced(info) = &kind {
            info.split(|one: char| !one.is_alphanumeric()).next()
        } else {
            None
        };
        let language = match language.unwrap_or_default() {
            "terraform" => "tf",
            "shell" | "console" => "sh",
            other => other,
        };
        let excerpt = Excerpt::of(&code, text, from);
        // A page shows fragments, and abbreviates.
        let mode = Mode { must_parse: false, is_manifest: false, ..mode };
        reading.append(
            read(Path::new(&format!("code.{language}")), &excerpt.text, mode)
                .moved(|at| excerpt.outer_offset(at)),
        );
    }
    reading
}
