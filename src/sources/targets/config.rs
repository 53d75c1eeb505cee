//! `.karpenter-audit.yaml`, which declares targets and excludes paths.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use itertools::Itertools;
use serde::Deserialize;

use super::checkout::{Checkout, Listed, parent, relative};
use crate::sources::manifests::files::CONFIG_FILE;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    targets: Option<Vec<WrittenTarget>>,
    exclude: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTarget {
    name: String,
    path: Option<PathBuf>,
    kustomize: Option<PathBuf>,
    helm: Option<PathBuf>,
    values: Option<Vec<PathBuf>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    /// Plain manifests, or a Terraform module.
    None,
    Kustomize,
    Helm,
}

/// Its paths are real ones.
pub struct Declared {
    pub name: String,
    pub tool: Tool,
    pub path: PathBuf,
    pub values: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Config {
    pub targets: Vec<Declared>,
    /// Each with the folder that its patterns count from.
    excludes: Vec<(PathBuf, Gitignore)>,
}

impl Config {
    /// From the files in the scope and in the folders above it. `excluded` count from the scope, or as the paths
    /// were typed.
    pub fn read(checkout: &Checkout, files: &[Listed], excluded: &[String]) -> anyhow::Result<Self> {
        let mut config = Self::default();
        let above = checkout.scope.ancestors().map(|folder| folder.join(CONFIG_FILE));
        let within = files.iter().map(|file| file.path.clone()).filter(|path| path.ends_with(CONFIG_FILE));
        for path in above.chain(within).sorted_by_key(|path| path.iter().count()).unique() {
            if let Some(real) = checkout.file(&path).filter(|_| !config.excludes(&path)) {
                config.add(checkout, parent(&path), &real).with_context(|| checkout.shown(&path))?;
            }
        }
        let typed = checkout.typed(&checkout.scope).display().to_string();
        let typed = format!("{}/", typed.trim_start_matches("./").trim_end_matches('/'));
        let from_scope =
            |pattern: &String| Some(format!("/{}", pattern.trim_start_matches("./").strip_prefix(&typed)?));
        let patterns = excluded.iter().cloned().chain(excluded.iter().filter_map(from_scope));
        config.excludes.push((checkout.scope.clone(), matcher(patterns).context("--exclude")?));
        Ok(config)
    }

    fn add(&mut self, checkout: &Checkout, folder: &Path, file: &Path) -> anyhow::Result<()> {
        let text = checkout.text(file)?.context("it is not text; save it as UTF-8")?;
        let options = serde_saphyr::options! { with_snippet: false };
        let written: Option<Written> = serde_saphyr::from_str_with_options(&text, options)?;
        let Written { targets, exclude } = written.unwrap_or_default();
        self.excludes.push((folder.into(), matcher(exclude.into_iter().flatten())?));
        let targets = targets.unwrap_or_default();
        if let Some(name) = targets.iter().map(|target| &target.name).duplicates().next() {
            bail!("two targets are named {name:?}");
        }
        for target in targets {
            let name = target.name.clone();
            let mut target =
                declared(checkout, folder, target).with_context(|| format!("the target {name:?}"))?;
            if self.targets.iter().any(|known| known.name == name) {
                target.name = checkout.name(&folder.join(name));
            }
            self.targets.push(target);
        }
        Ok(())
    }

    /// A chart or a folder whose targets are declared for the first time had them before too.
    pub fn inherit(&mut self, own: &Checkout, newer: &Self, newer_checkout: &Checkout) {
        let real = |path: &PathBuf| own.resolve(&own.scope.join(relative(path, &newer_checkout.scope))).ok();
        let first = newer.targets.iter().filter_map(|one| {
            let path = real(&one.path).filter(|path| {
                self.targets.iter().all(|known| known.path != *path && known.name != one.name)
            })?;
            Some(Declared {
                name: one.name.clone(),
                tool: one.tool,
                path,
                values: one.values.iter().filter_map(real).collect(),
            })
        });
        self.targets.extend(first.collect_vec());
    }

    pub fn excludes(&self, path: &Path) -> bool {
        self.excludes.iter().any(|(folder, patterns)| {
            path.starts_with(folder)
                && patterns.matched_path_or_any_parents(relative(path, folder), false).is_ignore()
        })
    }
}

/// The patterns are those of `.gitignore`.
pub fn matcher(patterns: impl IntoIterator<Item = String>) -> anyhow::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder
            .add_line(None, &pattern.strip_prefix("./").map_or(pattern.clone(), |rest| format!("/{rest}")))?;
    }
    Ok(builder.build()?)
}

fn declared(checkout: &Checkout, folder: &Path, target: WrittenTarget) -> anyhow::Result<Declared> {
    let real = |path: &PathBuf| {
        checkout.resolve(&folder.join(path)).map_err(|why| anyhow!("{} {why}", path.display()))
    };
    let (tool, path) = match (&target.path, &target.kustomize, &target.helm) {
        (Some(path), None, None) => (Tool::None, path),
        (None, Some(path), None) => (Tool::Kustomize, path),
        (None, None, Some(path)) => (Tool::Helm, path),
        _ => bail!("give it exactly one of `path`, `kustomize` and `helm`"),
    };
    let values: Vec<_> = target.values.iter().flatten().map(real).try_collect()?;
    ensure!(tool != Tool::Kustomize || values.is_empty(), "a kustomization takes no `values`");
    ensure!(!values.iter().any(|path| checkout.is_folder(path)), "each of its `values` must be a file");
    let path = real(path)?;
    let path = if tool == Tool::None || checkout.is_folder(&path) { path } else { parent(&path).into() };
    Ok(Declared { name: target.name, tool, path, values })
}
