//! NodePools as they are written in files, folders and standard input. No other program is run.
//!
//! `files` says which files there are, `formats` parses each, and `search` finds the pools in what was parsed.
//! `Loaded` has every part of a pool, and `Contents` only what is applied as it stands. `edit` writes
//! changed budgets back.

mod contents;
pub mod edit;
pub(super) mod files;
pub(super) mod formats;
pub(super) mod kustomize;
pub(super) mod mentions;
pub(super) mod plan;
pub(super) mod render;
mod search;
pub(super) mod tree;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

pub use self::contents::Contents;
use self::files::Files;
pub use self::files::{File, Named, Selection};
use self::formats::{Failure, Mode, Reading};
use self::kustomize::Kustomizations;
use self::search::Found;
use self::tree::Tree;
use crate::core::basics::source::Source;
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::{Extent, NodePool, Origin, slot};
use crate::core::review::lint::{IGNORE_ANNOTATION, Place};

#[derive(Clone, Debug)]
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
    fn new(found: Found, file: &Rc<File>, index: usize, waived: &str) -> Self {
        let mut document = found.tree.to_json();
        if found.extent != Extent::Whole && !waived.is_empty() {
            let annotation = slot(&mut document, &["metadata", "annotations", IGNORE_ANNOTATION]);
            *annotation = format!("{} {waived}", annotation.as_str().unwrap_or_default()).into();
        }
        Self {
            pool: NodePool { extent: found.extent, ..NodePool::read(document, Origin::Manifest) },
            source: file.source.clone(),
            is_checked: found.gap().is_none(),
            file: Some(file.clone()),
            index,
            tree: found.tree,
        }
    }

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

    /// `None` for a pool from the cluster.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| &*file.path)
    }
}

/// Something that could not be read.
#[derive(Clone, Debug, Serialize)]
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
}

impl Unchecked {
    pub fn new(file: String, line: Option<usize>, why: &str, command: String) -> Self {
        Self {
            problem: Problem { file, line, message: format!("{why}. To check them: `{command}`") },
            command,
        }
    }
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub manifests: Vec<Manifest>,
    /// For each file that was named and whose budgets a template decides, the first mark of it.
    pub templates: Vec<(Rc<Source>, Range<usize>)>,
    pub unchecked: Vec<Unchecked>,
    pub problems: Vec<Problem>,
    /// Each with the path of its file.
    classes: Vec<(PathBuf, Arc<NodeClass>)>,
}

impl Loaded {
    pub fn from_paths(paths: &[PathBuf], named: Named, selection: &impl Selection) -> Self {
        let Files { files, roots, problems, too_large } = Files::from_paths(paths, named, selection);
        let mut loaded = Self { problems, ..Self::default() };
        let kustomizations = Kustomizations::among(&files);
        for mut file in files {
            file.mode.is_patch = kustomizations.has_patch(&file.path);
            loaded.add_file(Rc::new(file));
        }
        loaded.join_classes();
        for (file, why) in kustomizations.unchecked(&loaded.manifests, &roots) {
            loaded.leave_unchecked(&file, None, why);
        }
        for file in too_large {
            loaded.leave_unchecked(&file, None, &files::too_large());
        }
        loaded
    }

    /// Of a text that is not on disk.
    #[cfg(feature = "internals")]
    pub fn from_file(file: File) -> Self {
        let mut loaded = Self::default();
        loaded.add_file(Rc::new(file));
        loaded.join_classes();
        loaded
    }

    /// Gives each pool the class that it names, where those nearest to its file agree.
    fn join_classes(&mut self) {
        let by_name = self.classes.iter().into_group_map_by(|(_, class)| &*class.name);
        for manifest in &mut self.manifests {
            let (reference, own) =
                (manifest.pool.class_reference(), manifest.path().unwrap_or(Path::new("")));
            let named = reference["name"].as_str().and_then(|name| by_name.get(name)).into_iter().flatten();
            let nearest = named
                .filter(|(_, class)| class.is_named_by(reference))
                .max_set_by_key(|(path, _)| shared_depth(path, own));
            manifest.pool.class = nearest.iter().map(|(_, class)| class).all_equal_value().ok().cloned();
        }
    }

    /// The class that a pool from elsewhere names, if all of that name agree.
    pub fn class_of(&self, pool: &NodePool) -> Option<Arc<NodeClass>> {
        let named = self
            .classes
            .iter()
            .map(|(_, class)| class)
            .filter(|class| class.is_named_by(pool.class_reference()));
        named.clone().all_equal_value().ok().cloned()
    }

    /// Of what a cluster has.
    pub fn from_contents(Contents { pools, classes, problems, .. }: Contents) -> Self {
        let classes = classes.into_iter().map(|class| (PathBuf::new(), class)).collect();
        let mut loaded = Self { manifests: pools, problems, classes, ..Self::default() };
        loaded.join_classes();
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
        let Reading { pools, classes, mut gaps, failures, .. } =
            formats::read(&file.path, &source.text, file.mode);
        let waived = mentions::waivers(&source.text);
        self.classes.extend(classes.into_iter().map(|class| (file.path.clone(), Arc::new(class))));
        for (index, found) in pools.into_iter().enumerate() {
            gaps.extend(found.gap());
            self.manifests.push(Manifest::new(found, &file, index, &waived));
        }
        let line = |at| Some(source.line_at(source.text.floor_char_boundary(at)).0);
        // One place is enough to show where to look, unless each has its own reason.
        let sorted = gaps.iter().sorted_by_key(|gap| gap.at).enumerate();
        for (_, gap) in sorted.filter(|(index, gap)| *index == 0 || matches!(gap.why, Cow::Owned(_))) {
            let command = render::linted(&file.path, &source.text);
            self.unchecked.push(Unchecked::new(source.name.clone(), line(gap.at), &gap.why, command));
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
            let command = render::linted(&file.path, &file.source.text);
            self.unchecked.push(Unchecked::new(file.source.name.clone(), line, why, command));
        }
    }
}

/// How many names two paths begin with alike.
pub fn shared_depth(one: &Path, other: &Path) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}
