//! The changed files that no target accounts for, and that may bear on a pool all the same.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::bearing::{self, Change, Dial};
use super::checkout::{Checkout, Listed, Unreachable, digest_of, parent, relative};
use super::leaves::Leaf;
use super::side::Side;
use crate::sources::manifests::files::{self, CONFIG_FILE, is_wanted};
use crate::sources::manifests::formats::{Format, documents};
use crate::sources::manifests::{Contents, Unchecked, mentions, render};

/// Nothing applies a file with one of these extensions.
const NEVER_APPLIED: [&str; 30] = [
    "md",
    "mdx",
    "markdown",
    "rst",
    "adoc",
    "txt",
    "html",
    "ipynb",
    "log",
    "lock",
    "snap",
    "tfstate",
    "backup",
    "sum",
    "csv",
    "png",
    "jpg",
    "jpeg",
    "gif",
    "svg",
    "webp",
    "ico",
    "pdf",
    "mp4",
    "woff",
    "woff2",
    "zip",
    "gz",
    "drawio",
    "excalidraw",
];
const WAY_OUT: &str =
    "Declare its target in .karpenter-audit.yaml, or exclude the file there if no cluster gets it";

/// One side's files, and what its targets make of them.
pub struct Files<'a> {
    side: &'a Side,
    checkout: &'a Checkout,
    by_name: BTreeMap<PathBuf, &'a Listed>,
    /// The real paths whose whole effect shows in some target.
    accounted: HashSet<&'a PathBuf>,
    /// The real paths whose NodePools and NodeClasses do.
    plain: HashSet<&'a PathBuf>,
}

impl<'a> Files<'a> {
    /// `idle` are the folders of the charts that render no pool, and so account for nothing.
    pub fn of(side: &'a Side, idle: &BTreeSet<String>) -> Option<Self> {
        let checkout = side.checkout.as_ref().filter(|_| !side.is_given)?;
        let (plain, others): (Vec<_>, Vec<_>) = side.targets().iter().partition(|target| target.is_plain);
        let working = others.into_iter().filter(|target| !idle.contains(&checkout.name(&target.folder)));
        Some(Self {
            side,
            checkout,
            by_name: side.files.iter().map(|file| (relative(&file.path, &checkout.scope), file)).collect(),
            accounted: working.flat_map(|target| target.accounts_for()).collect(),
            plain: plain.into_iter().flat_map(|target| target.inputs.values()).collect(),
        })
    }

    fn identity(&self, name: &Path) -> Option<u64> {
        Some(match &self.by_name.get(name)?.real {
            Ok(real) => self.checkout.digest(real),
            Err(why) => digest_of(why.to_string()),
        })
    }

    fn accounts_for(&self, name: &Path) -> bool {
        self.by_name
            .get(name)
            .and_then(|file| file.real.as_ref().ok())
            .is_some_and(|real| self.accounted.contains(real))
    }

    /// Those of the file that no target has compared. An error is a reason to doubt it.
    fn documents(&self, name: &Path) -> Result<Vec<String>, String> {
        let Some(file) = self.by_name.get(name) else { return Ok(Vec::new()) };
        let real = match &file.real {
            Ok(real) => real,
            Err(Unreachable::Submodule(_)) if !self.may_hold_pools(&file.path) => return Ok(Vec::new()),
            Err(why) => return Err(format!("it {why}")),
        };
        let text = match self.checkout.text(real) {
            Ok(text) => text.unwrap_or_default(),
            Err(error) if error.kind() != io::ErrorKind::FileTooLarge && is_wanted(name) => {
                return Err(format!("it cannot be read: {error}"));
            }
            Err(error)
                if is_wanted(name)
                    && self
                        .checkout
                        .read(real, |reader| files::any_part_concerns_karpenter(reader))
                        .unwrap_or(true) =>
            {
                return Err(error.to_string());
            }
            Err(_) => String::new(),
        };
        Ok(match Format::of(name) {
            _ if self.plain.contains(real) => {
                Contents::of(self.checkout.manifest_file(&file.path, text)).others
            }
            Some(Format::Yaml) => {
                documents::split(&text).into_iter().map(|range| text[range].into()).collect()
            }
            _ => vec![text],
        })
    }

    /// A submodule may, by its name or by what is checked out of it.
    fn may_hold_pools(&self, path: &Path) -> bool {
        let has_pool = |entry: ignore::DirEntry| {
            let is_read = is_wanted(entry.path()) && entry.file_type().is_some_and(|kind| kind.is_file());
            let text =
                is_read.then(|| std::fs::File::open(entry.path()).and_then(files::read_text).ok().flatten());
            text.flatten().is_some_and(|text| mentions::concerns_karpenter(&text))
        };
        let name = path.to_string_lossy().to_lowercase();
        name.contains("karpenter")
            || bearing::suggests_pools(&name)
            || self
                .checkout
                .in_working_tree(path)
                .is_some_and(|folder| files::walker(&folder).build().flatten().any(has_pool))
    }

    /// A changed value that is a variable of one of its Terraform modules, as Terragrunt or a pipeline sets those.
    fn sets_variable(&self, change: &Change) -> Option<Leaf> {
        let (found, texts) = (&self.side.found, change.old.iter().chain(change.new).join("\n"));
        let is_for_terraform = change.is_hcl() && !super::terraform::is_module_file(change.path)
            || change.path.to_string_lossy().contains(".tfvars");
        if found.roots.is_empty()
            || !is_for_terraform && !texts.contains("TF_VAR_") && !texts.contains("-var")
        {
            return None;
        }
        let changed = change.leaves(|_| true).into_iter().flat_map(|(_, changed, _)| changed).collect_vec();
        found.roots.iter().find_map(|root| {
            let own = root
                .module
                .folder
                .iter()
                .rev()
                .find(|name| !["terraform", "tofu", "tf"].iter().any(|common| name == common));
            let is_named = own.is_none_or(|name| texts.contains(&*name.to_string_lossy()));
            // Terragrunt's unit for another module may name this one as a dependency.
            let is_its_unit = own.map(|name| name.to_string_lossy()).is_none_or(|name| {
                parent(change.path).ends_with(&*name)
                    || texts.lines().any(|line| line.contains("source") && line.contains(&*name))
            });
            let is_beside = change.path.starts_with(&root.module.folder);
            let is_for_it = is_named
                || is_its_unit
                || is_beside
                || is_for_terraform && !texts.contains("source")
                || texts.contains("TF_VAR_");
            if !is_for_it {
                return None;
            }
            let is_set = |leaf: &&Leaf| {
                is_for_terraform
                    || leaf.value.contains("-var")
                    || leaf.keys.iter().any(|key| key.starts_with("TF_VAR_"))
            };
            let keys = changed
                .iter()
                .filter(is_set)
                .flat_map(|leaf| leaf.keys.iter().map(move |key| (key.trim_start_matches("TF_VAR_"), leaf)));
            let keys = keys.unique_by(|(key, _)| *key).collect_vec();
            let names = keys.iter().map(|(key, _)| *key).collect_vec();
            let is_new_or_gone = change.old.is_empty() || change.new.is_empty();
            let name = match names.iter().find(|key| ["locals", "source"].contains(key)) {
                Some(name) if is_for_terraform && is_its_unit => name,
                _ => root.first_dependency(self.checkout, &found.modules, names, is_new_or_gone)?,
            };
            keys.iter().find(|(key, _)| *key == name).map(|(_, leaf)| (*leaf).clone())
        })
    }
}

pub fn unchecked([old, new]: &[Files; 2], dials: &BTreeSet<Dial>, idle: &BTreeSet<String>) -> Vec<Unchecked> {
    let may_be_applied = |name: &&PathBuf| {
        let extension = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        !NEVER_APPLIED.contains(&&*extension) && !name.ends_with(CONFIG_FILE)
    };
    let names = old.by_name.keys().merge(new.by_name.keys()).dedup().filter(may_be_applied);
    let names = names.filter(|name| !old.accounts_for(name) && !new.accounts_for(name));
    let changed = names
        .map(|name| (name, [old, new].map(|side| side.identity(name))))
        .filter(|(_, [before, after])| before != after)
        .collect_vec();
    let was_moved = |[before, after]: &[Option<u64>; 2]| {
        (before.is_none() || after.is_none()) && changed.iter().any(|(_, other)| *other == [*after, *before])
    };
    let is_dropped = |path: &str| {
        let mut files = changed.iter().filter_map(|(name, _)| new.by_name.get(*name)?.real.as_ref().ok());
        new.checkout.resolve(Path::new(path)).is_ok()
            && !files.any(|real| new.checkout.any_text(real).contains(path))
    };
    let doubted = changed.iter().filter(|(_, identities)| !was_moved(identities)).filter_map(|(name, _)| {
        let side = if new.by_name.contains_key(*name) { new } else { old };
        let (path, checkout) = (&side.by_name[*name].path, side.checkout);
        let (why, leaf, text) = match (old.documents(name), new.documents(name)) {
            (_, Err(why)) | (Err(why), _) => (format!("it has changed, but {why}"), None, String::new()),
            (Ok(before), Ok(after)) => {
                let change = Change { path, old: &before, new: &after };
                let leaf = change.first_that_bears(dials, is_dropped).or_else(|| new.sets_variable(&change))?;
                let what = leaf.keys.last().map_or("it".into(), |key| format!("its `{key}`"));
                let why = match idle.iter().find(|folder| *folder == "." || name.starts_with(folder)) {
                    Some(_) => format!("{what} has changed, but its chart renders no NodePool with the values that are known. Declare the chart's targets in .karpenter-audit.yaml"),
                    None => format!("{what} has changed and may bear on a NodePool, but no target that could be evaluated reads it. {WAY_OUT}"),
                };
                (why, Some(leaf), after.concat())
            }
        };
        let whole = side.by_name[*name].real.as_ref().map(|real| checkout.any_text(real)).unwrap_or_default();
        let line = leaf.and_then(|leaf| line_of(&leaf, &whole));
        let command = render::compared(&checkout.typed(path), &text);
        Some(Unchecked::new(checkout.shown(path), line, &why, command))
    });
    doubted.collect()
}

fn line_of(leaf: &Leaf, text: &str) -> Option<usize> {
    let key = leaf.keys.last()?;
    let with_value = text
        .lines()
        .position(|line| line.contains(key) && line.contains(leaf.value.trim().trim_matches('"')));
    Some(with_value.or_else(|| text.lines().position(|line| line.contains(key)))? + 1)
}
