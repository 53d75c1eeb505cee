//! One side of a comparison, and its targets.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Context;
use itertools::Itertools;

use super::checkout::{Checkout, Listed, parent, relative};
use super::config::Config;
use super::discover::{Discovery, Found};
use super::git::Revision;
use super::renderer;
use super::target::Target;
use super::terraform::{Module, Modules, Root, is_module_file};
use crate::sources::manifests::{Contents, File, Problem};

pub enum Operand {
    /// A file, a folder, or `-`.
    Path(PathBuf),
    Git(Revision),
    /// What a cluster has.
    Stored(Contents),
}

impl Operand {
    /// A revision without a path takes that of the other side.
    pub(super) fn open(self, other: Option<&Path>, command: Option<&str>) -> anyhow::Result<Opened> {
        let checkout = match self {
            Self::Stored(contents) => return Ok(Opened::given("cluster", contents, true)),
            Self::Path(path) if path == Path::new("-") => {
                return Ok(Opened::file(&path, "(stdin)".into(), Ok(io::stdin())));
            }
            Self::Path(path) if !(path.is_dir() || is_module_file(&path) && path.is_file()) => {
                return Ok(Opened::file(&path, path.display().to_string(), std::fs::File::open(&path)));
            }
            Self::Path(path) => Checkout::on_disk(&path).with_context(|| path.display().to_string())?,
            Self::Git(Revision { name, path }) => {
                let other = other.filter(|path| Checkout::is_in_own_repository(path) || !path.exists());
                Checkout::in_revision(&name, path.as_deref().or(other).unwrap_or(Path::new(".")))?
            }
        };
        let (scope, name) = (&checkout.scope, checkout.shown(&checkout.scope));
        Ok(match (checkout.file(scope), command) {
            (Some(real), _) if is_module_file(&real) => {
                let module = Module::of(
                    &checkout,
                    parent(&real),
                    vec![Listed { path: real.clone(), real: Ok(real.clone()) }],
                );
                let target =
                    Root::new(Rc::new(module), &[]).evaluate(&checkout, &Modules::default(), &[]).target;
                Opened::Given(Box::new(Side::given(Target { name, ..target }, Some(checkout), false)))
            }
            (Some(real), _) => Opened::file(
                &checkout.typed(scope),
                name,
                checkout.bytes(&real).as_deref().map_err(|error| io::Error::other(error.to_string())),
            ),
            (None, Some(command)) if checkout.is_folder(scope) => {
                let spare = tempfile::tempdir()?;
                let printed = renderer::run_own(command, &checkout.as_folder(spare.path())?);
                let printed =
                    printed.with_context(|| format!("the command of --render did not work in {name}"))?;
                Opened::given(&name, Contents::rendered(format!("{name} (rendered)"), printed), false)
            }
            (None, _) => Opened::Folder(Box::new(checkout)),
        })
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Path(path) => Some(path.clone()).filter(|path| path != Path::new("-")),
            Self::Git(revision) => revision.path.clone(),
            Self::Stored(_) => None,
        }
    }
}

pub enum Opened {
    Given(Box<Side>),
    Folder(Box<Checkout>),
}

impl Opened {
    fn given(name: &str, contents: Contents, is_cluster: bool) -> Self {
        Self::Given(Box::new(Side::given(
            Target { name: name.into(), contents, ..Target::default() },
            None,
            is_cluster,
        )))
    }

    fn file(path: &Path, name: String, reader: io::Result<impl io::Read>) -> Self {
        let contents = match reader.and_then(|reader| File::named(path, name.clone(), reader)) {
            Ok(file) => Contents::of(file),
            Err(error) => Contents {
                problems: vec![Problem { file: name.clone(), line: None, message: error.to_string() }],
                ..Contents::default()
            },
        };
        Self::given(&name, contents, false)
    }
}

#[derive(Default)]
pub struct Side {
    pub checkout: Option<Checkout>,
    /// Those of its folder that are not excluded.
    pub files: Vec<Listed>,
    pub found: Found,
    /// It is one set of manifests, which stands for any cluster of the other side.
    pub is_given: bool,
    pub is_cluster: bool,
}

impl Side {
    fn given(target: Target, checkout: Option<Checkout>, is_cluster: bool) -> Self {
        Self {
            checkout,
            found: Found { targets: vec![target], ..Found::default() },
            is_given: true,
            is_cluster,
            ..Self::default()
        }
    }

    /// A file is left out only if each side that has it excludes it, or a change could hide itself.
    pub fn both(opened: [Opened; 2], excluded: &[String]) -> anyhow::Result<[Self; 2]> {
        let read = |opened: &Opened| match opened {
            Opened::Given(_) => Ok((Vec::new(), Config::default(), BTreeSet::new())),
            Opened::Folder(checkout) => {
                let files = checkout.walk(&checkout.scope);
                let config = Config::read(checkout, &files, excluded)?;
                let kept = files
                    .iter()
                    .filter(|file| !config.excludes(&file.path))
                    .map(|file| relative(&file.path, &checkout.scope))
                    .collect();
                anyhow::Ok((files, config, kept))
            }
        };
        let [mut old, new] = [read(&opened[0])?, read(&opened[1])?];
        if let [Opened::Folder(before), Opened::Folder(after)] = &opened {
            old.1.inherit(before, &new.1, after);
        }
        let kept = &old.2 | &new.2;
        let sides = opened.into_iter().zip([old, new]).map(|(opened, (mut files, config, _))| match opened {
            Opened::Given(side) => *side,
            Opened::Folder(checkout) => {
                files.retain(|file| kept.contains(&relative(&file.path, &checkout.scope)));
                let mut discovery = Discovery::new(&checkout, &files, &config.targets);
                discovery.add_plain_folders();
                Self { found: discovery.finish(), checkout: Some(*checkout), files, ..Self::default() }
            }
        });
        sides.collect_array().context("there must be two sides")
    }

    pub fn targets(&self) -> &[Target] {
        &self.found.targets
    }

    /// How a target's file is shown.
    pub fn file_of(&self, target: &Target) -> String {
        self.checkout.as_ref().map_or(target.name.clone(), |checkout| checkout.shown(&target.file))
    }
}

/// Runs the jobs of these targets, and adds what they print to their contents.
pub fn render(mut targets: Vec<(&Checkout, &mut Target)>, may_render: bool) {
    let mut jobs = Vec::new();
    for (index, (checkout, target)) in targets.iter_mut().enumerate() {
        let own = std::mem::take(&mut target.jobs);
        if !may_render && !own.is_empty() {
            target.obstacle.get_or_insert("it has to be rendered, and --no-render was given".into());
        }
        jobs.extend(own.into_iter().filter(|_| target.obstacle.is_none()).map(|job| (index, *checkout, job)));
    }
    let printed = renderer::render(&jobs.iter().map(|(_, checkout, job)| (*checkout, job)).collect_vec());
    for ((index, checkout, _), printed) in jobs.iter().zip(printed) {
        let target = &mut *targets[*index].1;
        match printed {
            Ok(text) => target
                .contents
                .append(Contents::rendered(format!("{} (rendered)", checkout.shown(&target.file)), text)),
            Err(why) => target.obstacle = Some(why),
        }
    }
}
