//! NodePools from files, folders, Git revisions and standard input.
//!
//! `files` and `git` say which files there are, `formats` parses each, and `search` finds the pools in
//! what was parsed. `edit` writes changed budgets back.

pub mod edit;
mod files;
mod formats;
mod git;
mod kustomize;
mod mentions;
mod render;
mod search;
mod tree;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use serde::Serialize;

pub use self::files::Named;
use self::files::{File, Files};
use self::formats::{Failure, Mode, Reading};
pub use self::git::Revision;
use self::kustomize::Kustomizations;
use self::tree::Tree;
use crate::core::lint::{IGNORE_ANNOTATION, Place};
use crate::core::pool::{Extent, NodePool, Origin, slot};
use crate::core::source::Source;

#[derive(Debug)]
pub struct Manifest {
    pub pool: NodePool,
    pub source: Rc<Source>,
    /// False if a template decides what its budgets are.
    pub is_checked: bool,
    /// `None` for a pool from the cluster.
    file: Option<Rc<File>>,
    /// Its place among the pools of its file.
    index: usize,
    tree: Tree,
}

impl Manifest {
    /// The bytes of the source that stand for this place in the pool.
    pub fn locate(&self, place: &Place) -> Range<usize> {
        let span = self.tree.locate(&place.path, place.on_key);
        let within = |offset| self.source.text.floor_char_boundary(offset);
        within(span.start)..within(span.end.max(span.start))
    }

    pub fn line(&self) -> usize {
        self.source.line_at(self.locate(&Place::default()).start).0
    }

    /// Whether its file was named, and parses as it is, whatever is still to be filled in.
    pub fn is_named_plain_yaml(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_named)
            && formats::first_template_mark(&self.source.text).is_none()
    }

    /// Its file's path below the folder that was given.
    pub fn relative_path(&self) -> &str {
        self.file.as_ref().map_or("", |file| &file.relative)
    }
}

/// Something that could not be read.
#[derive(Debug, Serialize)]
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

/// A file that holds or changes budgets which cannot be checked as they stand.
#[derive(Debug)]
pub struct Unchecked {
    pub problem: Problem,
    /// What would check them. The message ends with it too.
    pub command: String,
    pub relative_path: String,
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub manifests: Vec<Manifest>,
    /// For each file that was named and whose budgets a template decides, the first mark of it.
    pub templates: Vec<(Rc<Source>, Range<usize>)>,
    pub unchecked: Vec<Unchecked>,
    pub problems: Vec<Problem>,
    /// Every file that concerns Karpenter, by its relative path.
    pub sources: BTreeMap<String, Rc<Source>>,
}

impl Loaded {
    pub fn from_paths(paths: &[PathBuf], named: Named) -> Self {
        Self::from_files(Files::from_paths(paths, named))
    }

    pub fn from_revision(revision: &Revision) -> anyhow::Result<Self> {
        Ok(Self::from_files(revision.files()?))
    }

    fn from_files(Files { files, roots, problems, too_large }: Files) -> Self {
        let mut loaded = Self { problems, ..Self::default() };
        let kustomizations = Kustomizations::among(&files, roots.is_some());
        for mut file in files {
            file.mode.is_patch = kustomizations.has_patch(&file.path);
            loaded.sources.insert(file.relative.clone(), file.source.clone());
            loaded.add_file(Rc::new(file));
        }
        for (file, why) in kustomizations.unchecked(&loaded.manifests, roots.as_deref()) {
            loaded.leave_unchecked(&file, None, why);
        }
        for file in too_large {
            loaded.leave_unchecked(&file, None, &files::too_large());
        }
        loaded
    }

    /// A pool as the API server has it.
    pub fn add_stored(&mut self, source: &Rc<Source>) {
        let Reading { pools, failures, .. } = formats::yaml(&source.text, Mode::NAMED);
        let problems = failures.into_iter().map(|failure| Problem {
            file: source.name.clone(),
            line: None,
            message: failure.message,
        });
        self.problems.extend(problems);
        for found in pools {
            let pool = NodePool::read(found.tree.to_json(), Origin::Stored);
            self.manifests.push(Manifest {
                pool,
                source: source.clone(),
                is_checked: true,
                file: None,
                index: 0,
                tree: found.tree,
            });
        }
    }

    fn add_file(&mut self, file: Rc<File>) {
        let source = &file.source;
        let Reading { pools, mut gaps, failures } = formats::read(&file.path, &source.text, file.mode);
        let waived = mentions::waivers(&source.text);
        for (index, found) in pools.into_iter().enumerate() {
            let gap = found.gap();
            let mut document = found.tree.to_json();
            if found.extent != Extent::Whole && !waived.is_empty() {
                let annotation = slot(&mut document, &["metadata", "annotations", IGNORE_ANNOTATION]);
                *annotation = format!("{} {waived}", annotation.as_str().unwrap_or_default()).into();
            }
            self.manifests.push(Manifest {
                pool: NodePool { extent: found.extent, ..NodePool::read(document, Origin::Manifest) },
                source: source.clone(),
                is_checked: gap.is_none(),
                file: Some(file.clone()),
                index,
                tree: found.tree,
            });
            gaps.extend(gap);
        }
        let line = |at| Some(source.line_at(source.text.floor_char_boundary(at)).0);
        if let Some(gap) = gaps.iter().min_by_key(|gap| gap.at) {
            self.leave_unchecked(&file, line(gap.at), gap.why);
        }
        if let Some(gap) = gaps.iter().find(|gap| gap.why == search::TEMPLATED).filter(|_| file.is_named) {
            let at =
                formats::first_template_mark(&source.text).unwrap_or(source.text.floor_char_boundary(gap.at));
            self.templates.push((source.clone(), at..source.text.ceil_char_boundary(at + 2)));
        }
        for Failure { at, message } in failures {
            self.problems.push(Problem { file: source.name.clone(), line: line(at), message });
        }
    }

    fn leave_unchecked(&mut self, file: &File, line: Option<usize>, why: &str) {
        if self.unchecked.iter().all(|known| known.problem.file != file.source.name) {
            let command = render::command(&file.path, &file.source.text);
            self.unchecked.push(Unchecked {
                problem: Problem {
                    file: file.source.name.clone(),
                    line,
                    message: format!("{why}. To check them: `{command}`"),
                },
                command,
                relative_path: file.relative.clone(),
            });
        }
    }
}
