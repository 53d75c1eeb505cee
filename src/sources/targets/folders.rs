//! The folders that `lint` is given: which of their files count, and what their targets render.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use itertools::Itertools;

use super::checkout::{Checkout, Listed};
use super::config::{Config, matcher};
use super::discover::Discovery;
use super::target::{Role, Target};
use super::{bearing, classes, side};
use crate::sources::manifests::kustomize::cleaned;
use crate::sources::manifests::{Loaded, Manifest, Selection, Unchecked, render};

struct Given {
    path: PathBuf,
    checkout: Checkout,
    files: Vec<Listed>,
    config: Config,
}

pub struct Folders {
    given: Vec<Given>,
    excluded: Gitignore,
}

/// A pool that a target renders otherwise than it is written.
pub struct Rendered {
    pub target: String,
    pub manifest: Manifest,
    /// The place among the loaded manifests of the one that is most likely its source.
    pub written: Option<usize>,
    /// Its chart may be meant to get more values from elsewhere.
    pub has_defaults_alone: bool,
}

impl Selection for Folders {
    fn tracked(&self, folder: &Path) -> Vec<PathBuf> {
        self.given
            .iter()
            .filter(|one| one.path == folder)
            .flat_map(|one| one.checkout.listed_on_disk())
            .collect()
    }

    fn excludes(&self, given: &Path, path: &Path) -> bool {
        let below = path.strip_prefix(given).unwrap_or(path);
        let by_flag =
            path.is_relative() && self.excluded.matched_path_or_any_parents(cleaned(path), false).is_ignore();
        by_flag
            || self
                .given
                .iter()
                .any(|one| one.path == given && one.config.excludes(&one.checkout.scope.join(below)))
    }
}

impl Folders {
    /// A path that does not exist is left to the reader, which says so.
    pub fn open(paths: &[PathBuf], excluded: &[String]) -> anyhow::Result<Self> {
        let mut given = Vec::new();
        for path in paths {
            let Ok(checkout) =
                (if path.is_dir() { Checkout::on_disk(path) } else { Checkout::unlisted(path) })
            else {
                continue;
            };
            let mut files = if path.is_dir() { checkout.walk(&checkout.scope) } else { Vec::new() };
            let config = Config::read(&checkout, &files, excluded)?;
            files.retain(|file| !config.excludes(&file.path));
            given.push(Given { path: path.clone(), checkout, files, config });
        }
        Ok(Self { given, excluded: matcher(excluded.iter().cloned())? })
    }

    /// What is unchecked in `loaded` no longer is where a target has rendered all of it, and what cannot be
    /// rendered is added.
    pub fn render(&self, loaded: &mut Loaded, may_render: bool) -> Vec<Rendered> {
        let mut rendered = Vec::new();
        for Given { checkout, files, config, .. } in self.given.iter().filter(|one| one.path.is_dir()) {
            let mut targets = Discovery::new(checkout, files, &config.targets).finish().targets;
            side::render(targets.iter_mut().map(|target| (checkout, target)).collect(), may_render);
            classes::join(&mut targets);
            let names = |target: &Target| {
                HashSet::<String>::from_iter(target.inputs.values().map(|real| checkout.shown(real)))
            };
            let applied = targets.iter().filter(|target| target.is_applied(&targets)).collect_vec();

            let (whole, open): (Vec<&Target>, Vec<&Target>) =
                applied.iter().partition(|target| is_wholly_known(target));
            let with_pools = whole.iter().filter(|target| !target.contents.pools.is_empty());
            let (checked, open_files) = (
                with_pools.flat_map(|one| names(one)).collect::<HashSet<_>>(),
                open.iter().flat_map(|one| names(one)).collect::<HashSet<_>>(),
            );
            loaded
                .unchecked
                .retain(|one| !checked.contains(&one.problem.file) || open_files.contains(&one.problem.file));
            for (target, why) in open.iter().filter_map(|target| Some((target, target.obstacle.as_ref()?))) {
                let file = checkout.shown(&target.file);
                let known = loaded
                    .unchecked
                    .extract_if(.., |one| one.problem.file == file)
                    .next()
                    .map(|one| one.command);
                let own =
                    target.command.as_ref().map(|command| format!("{command} | karpenter-audit lint -"));
                let command =
                    known.or(own).unwrap_or_else(|| render::linted(&checkout.typed(&target.file), ""));
                loaded.unchecked.push(Unchecked::new(
                    file,
                    None,
                    &format!("the target {} was not checked, because {why}", target.name),
                    command,
                ));
            }
            for target in applied {
                let files = names(target);
                let sources = loaded
                    .manifests
                    .iter()
                    .enumerate()
                    .filter(|(_, one)| files.contains(&one.source.name))
                    .collect_vec();
                let is_as_written = |one: &Manifest| {
                    sources.iter().any(|(_, other)| {
                        other.pool.document == one.pool.document
                            && (one.pool.class.is_none() || other.pool.class == one.pool.class)
                    })
                };
                rendered.extend(
                    target.contents.pools.iter().filter(|one| one.is_checked && !is_as_written(one)).map(
                        |manifest| Rendered {
                            target: target.name.clone(),
                            manifest: with_class(manifest, loaded),
                            written: sources
                                .iter()
                                .max_by_key(|(_, one)| likeness(one, manifest, &checkout.shown(&target.file)))
                                .map(|(index, _)| *index),
                            has_defaults_alone: matches!(target.role, Role::Defaults | Role::SwitchedOn),
                        },
                    ),
                );
            }
        }
        rendered
    }
}

/// Its class may be in a plain manifest.
fn with_class(manifest: &Manifest, loaded: &Loaded) -> Manifest {
    let mut joined = manifest.clone();
    joined.pool.class = joined.pool.class.or_else(|| loaded.class_of(&manifest.pool));
    joined
}

fn is_wholly_known(target: &Target) -> bool {
    target.obstacle.is_none()
        && target.doubts.is_empty()
        && target.contents.pools.iter().all(|one| one.is_checked)
        && !target.contents.others.iter().any(|text| bearing::concerns(Path::new(""), text))
}

fn likeness(written: &Manifest, rendered: &Manifest, own_file: &str) -> (bool, bool, bool, bool) {
    let budgets = |one: &Manifest| one.pool.policy.written_budgets.to_string().replace('"', "");
    let has_name = written.pool.name == rendered.pool.name;
    (
        written.pool.states_budgets() && budgets(written) == budgets(rendered),
        has_name,
        written.source.name == own_file,
        !written.is_checked,
    )
}
