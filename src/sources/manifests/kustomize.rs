//! What kustomizations say about other files, as far as that shows without building them.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::files::{File, decode};
use super::{Manifest, mentions};
use crate::core::karpenter::pool::Extent;

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|name| NAMES.iter().any(|known| name == *known))
}

/// Without `.`, and without `..` where the path itself shows what that undoes.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match (part, clean.components().next_back()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = clean.pop(),
            _ => clean.push(part),
        }
    }
    clean
}

struct Kustomization {
    path: PathBuf,
    patches: Vec<PathBuf>,
    /// As written: paths or URLs.
    resources: Vec<String>,
}

impl Kustomization {
    fn read(path: &Path, text: &str) -> Self {
        let document: Value = serde_saphyr::from_str(text).unwrap_or_default();
        let named = |keys: [&str; 3]| {
            let items = keys.into_iter().flat_map(|key| document[key].as_array()).flatten();
            Vec::from_iter(items.filter_map(|item| item.as_str().or(item["path"].as_str())).map(String::from))
        };
        let patches = named(["patches", "patchesStrategicMerge", "patchesJson6902"]);
        Self {
            path: path.into(),
            patches: patches.iter().map(|patch| cleaned(&path.with_file_name(patch))).collect(),
            resources: named(["resources", "bases", "components"]),
        }
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        NAMES
            .map(|name| folder.join(name))
            .iter()
            .find_map(|path| Some(Self::read(path, &decode(&fs::read(path).ok()?))))
    }

    /// Whether it takes in a pool from beyond `roots`.
    fn reaches_out(&self, roots: &[PathBuf], seen: &mut HashSet<PathBuf>) -> bool {
        self.resources.iter().any(|resource| match self.path.with_file_name(resource).canonicalize() {
            Err(_) => {
                resource.contains("//")
                    && ["karpenter", "nodepool"].iter().any(|word| mentions::plain(resource).contains(word))
            }
            Ok(real) if roots.iter().any(|root| real.starts_with(root)) || !seen.insert(real.clone()) => {
                false
            }
            Ok(real) if real.is_dir() => {
                Self::in_folder(&real).is_some_and(|base| base.reaches_out(roots, seen))
            }
            Ok(real) => {
                real.is_file() && fs::read(real).is_ok_and(|bytes| mentions::has_pool(&decode(&bytes)))
            }
        })
    }
}

pub struct Kustomizations {
    /// Those that were given, each with its file.
    given: Vec<(File, Kustomization)>,
    patches: HashSet<PathBuf>,
}

impl Kustomizations {
    /// A file that is named on disk may be a patch of the kustomization beside it, or above it.
    pub fn among(files: &[File]) -> Self {
        let given = files.iter().filter(|file| is_kustomization(&file.path));
        let given = Vec::from_iter(
            given.map(|file| (file.clone(), Kustomization::read(&file.path, &file.source.text))),
        );
        let named = files.iter().filter(|file| file.is_named && file.is_on_disk);
        let folders = named.flat_map(|file| [file.path.with_file_name(""), file.path.with_file_name("..")]);
        let nearby = HashSet::<PathBuf>::from_iter(folders)
            .into_iter()
            .filter_map(|folder| Kustomization::in_folder(&folder));
        let patches =
            given.iter().flat_map(|(_, one)| one.patches.clone()).chain(nearby.flat_map(|one| one.patches));
        Self { patches: patches.collect(), given }
    }

    pub fn has_patch(&self, path: &Path) -> bool {
        self.patches.contains(&cleaned(path))
    }

    /// Each whose pools are not what was read, with the reason.
    pub fn unchecked(self, manifests: &[Manifest], roots: &[PathBuf]) -> Vec<(File, &'static str)> {
        let parts = manifests.iter().filter(|manifest| manifest.pool.extent == Extent::Part);
        let parts = HashSet::<PathBuf>::from_iter(
            parts.filter_map(|manifest| Some(cleaned(&manifest.file.as_ref()?.path))),
        );
        let why = |one: &Kustomization| match () {
            () if one.reaches_out(roots, &mut HashSet::new()) => {
                Some("it includes NodePools from elsewhere, whose budgets were not read")
            }
            () if one.patches.iter().chain([&cleaned(&one.path)]).any(|path| parts.contains(path)) => {
                Some("it patches NodePools, and their budgets were not checked with the patches applied")
            }
            () => None,
        };
        self.given.into_iter().filter_map(|(file, one)| Some((file, why(&one)?))).collect()
    }
}
