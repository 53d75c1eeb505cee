//! NodePools from files, folders and standard input.

mod documents;
mod mistakes;
mod pools;
mod tree;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use self::documents::{Failure, MAX_ALIASED, MAX_DEPTH, MAX_VALUES};
use self::mistakes::{hint, template_in};
use self::tree::Tree;
use crate::core::lint::Place;
use crate::core::pool::{NodePool, Origin};
use crate::core::source::Source;

const MAX_FILE_MIB: u64 = 32;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Debug)]
pub struct Manifest {
    pub pool: NodePool,
    pub source: Rc<Source>,
    /// Where its document starts in the source; the tree's spans count from there.
    offset: usize,
    tree: Tree,
}

impl Manifest {
    /// The bytes of the source that stand for this place in the pool.
    pub fn locate(&self, place: &Place) -> Range<usize> {
        let span = self.tree.locate(&place.path, place.on_key);
        let within = |offset| self.source.text.floor_char_boundary(self.offset + offset);
        within(span.start)..within(span.end)
    }
}

/// Something that could not be read.
#[derive(Debug, serde::Serialize)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub manifests: Vec<Manifest>,
    /// For each file that a template keeps from parsing, the first mark of it.
    pub templates: Vec<(Rc<Source>, Range<usize>)>,
    pub problems: Vec<Problem>,
}

impl Loaded {
    pub fn from_paths(paths: &[PathBuf]) -> Self {
        let mut loaded = Self::default();
        for path in paths {
            if path == Path::new("-") {
                loaded.add_file("(stdin)".into(), Ok(io::stdin()));
            } else if path.is_dir() {
                loaded.add_folder(path);
            } else {
                loaded.add_file(path.display().to_string(), File::open(path));
            }
        }
        loaded
    }

    fn add_folder(&mut self, folder: &Path) {
        let visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_manifest = |path: &Path| {
            path.is_file()
                && path
                    .extension()
                    .is_some_and(|found| EXTENSIONS.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
        };
        for entry in
            WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            match entry {
                Ok(entry) if is_manifest(entry.path()) => {
                    self.add_file(entry.path().display().to_string(), File::open(entry.path()))
                }
                Err(error) if error.loop_ancestor().is_none() => {
                    self.fail(&folder.display().to_string(), None, error.to_string())
                }
                _ => {}
            }
        }
    }

    fn add_file(&mut self, name: String, file: io::Result<impl Read>) {
        let mut bytes = Vec::new();
        let limit = MAX_FILE_MIB << 20;
        match file.and_then(|file| {
            DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(file)
                .take(limit + 1)
                .read_to_end(&mut bytes)
        }) {
            Err(error) => self.fail(&name, None, error.to_string()),
            Ok(size) if size as u64 > limit => {
                self.fail(&name, None, format!("it is larger than the limit of {MAX_FILE_MIB} MiB"))
            }
            Ok(_) if bytes.contains(&0) => self.fail(&name, None, "it is not text; save it as UTF-8".into()),
            // Every field that we read is ASCII, so a stray byte in a comment changes nothing.
            Ok(_) => self
                .add_text(&Source::new(name, String::from_utf8_lossy(&bytes).into_owned()), Origin::Manifest),
        }
    }

    pub fn add_text(&mut self, source: &Rc<Source>, origin: Origin) {
        let mut values = 0;
        for range in documents::split(&source.text) {
            let (offset, text) = (range.start, &source.text[range]);
            let parsed = documents::parse(text).and_then(|trees| {
                values += trees.iter().map(Tree::size).sum::<usize>();
                if values > MAX_VALUES { Err(Failure::OverLimit { offset: 0 }) } else { Ok(trees) }
            });
            let line = |within: usize| Some(source.line_at(offset + within).0);
            match (parsed, template_in(text)) {
                (Ok(trees), _) => {
                    self.manifests.extend(trees.into_iter().flat_map(pools::find).map(|tree| Manifest {
                        pool: NodePool::read(tree.to_json(), origin),
                        source: source.clone(),
                        offset,
                        tree,
                    }))
                }
                (Err(Failure::OverLimit { offset }), _) => {
                    let message = format!(
                        "it is over a limit: {MAX_DEPTH} levels of nesting, {MAX_VALUES} values, or {MAX_ALIASED} values through aliases"
                    );
                    return self.fail(&source.name, line(offset), message);
                }
                // Charts often repeat a label in kinds that are no concern of ours.
                (Err(Failure::DuplicateKey { .. }), _)
                    if !["NodePool", "budgets", "nodes:"].iter().any(|word| text.contains(word)) => {}
                (Err(_), Some(mark)) => {
                    if !self.templates.last().is_some_and(|(known, _)| Rc::ptr_eq(known, source)) {
                        self.templates.push((source.clone(), offset + mark..offset + mark + 2));
                    }
                }
                (
                    Err(
                        Failure::Syntax { offset: within, message }
                        | Failure::DuplicateKey { offset: within, message },
                    ),
                    None,
                ) => {
                    // The parser may stumble some lines after the cause.
                    let lines =
                        [&source.text[source.line_at(offset + within).1]].into_iter().chain(text.lines());
                    let hint = lines.map(hint).find(|hint| !hint.is_empty()).unwrap_or_default();
                    self.fail(&source.name, line(within), format!("not valid YAML: {message}{hint}"));
                }
            }
        }
    }

    fn fail(&mut self, file: &str, line: Option<usize>, message: String) {
        self.problems.push(Problem { file: file.into(), line, message });
    }
}
