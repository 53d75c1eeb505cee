//! A kustomization, and how it is built without a download.
//!
//! Kustomize fetches whatever looks like an address. So it gets only copies, in which we have rewritten every
//! reference to a file that we have found ourselves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Map, Value};

use super::bearing::{self, suggests_pools};
use super::checkout::{Checkout, parent, relative};
use super::leaves;
use super::renderer::{Content, Job, Program};
use super::target::{Doubt, Target};
use crate::core::basics::text::shell_word;
use crate::core::karpenter::provider::Provider;
use crate::sources::manifests::formats::documents;
use crate::sources::manifests::kustomize::NAMES;

const DEEPEST: usize = 64;

pub struct Kustomization {
    pub target: Target,
    /// The real folders of all that it builds on.
    pub includes: BTreeSet<PathBuf>,
    pub is_component: bool,
    pub concerns_karpenter: bool,
}

pub fn file_in(checkout: &Checkout, folder: &Path) -> Option<PathBuf> {
    NAMES.iter().find_map(|name| checkout.file(&folder.join(name)))
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Resource,
    Patch,
    /// The settings of a generator or a transformer, which name files in turn.
    Plugin,
    Data,
}

struct Builder<'a> {
    checkout: &'a Checkout,
    target: Target,
    files: BTreeMap<PathBuf, Content>,
    /// For each folder, whether it concerns Karpenter.
    folders: BTreeMap<PathBuf, bool>,
    /// What was left out, each with the folder that names it.
    remote: Vec<(PathBuf, String)>,
    has_pools: bool,
    patches_pools: bool,
}

impl Kustomization {
    pub fn read(checkout: &Checkout, folder: &Path) -> Self {
        let file = file_in(checkout, folder).unwrap_or(folder.join(NAMES[0]));
        let word = shell_word(&Path::new(".").join(relative(folder, &checkout.scope)).to_string_lossy());
        let command = Some(format!("kubectl kustomize --enable-helm {word}"));
        let is_component =
            leaves::parse(&checkout.any_text(&file)).is_some_and(|own| own["kind"] == "Component");
        let target =
            Target { name: checkout.name(folder), folder: folder.into(), file, command, ..Target::default() };
        let (files, folders, remote) = Default::default();
        let mut builder =
            Builder { checkout, target, files, folders, remote, has_pools: false, patches_pools: false };
        let concerns_karpenter = builder.add_folder(folder, 0);
        builder.weigh_remote();

        let Builder { mut target, files, mut folders, .. } = builder;
        folders.remove(folder);
        target.bases = folders.keys().map(|folder| checkout.name(folder)).collect();
        // Flux lifts this restriction too, and the copy has nothing that must stay unread.
        let arguments =
            vec!["--load-restrictor=LoadRestrictionsNone".into(), format!("./{}", copy_of(folder).display())];
        target.jobs.push(Job {
            program: Program::Kustomize,
            files: vec![files.into_iter().collect()],
            arguments,
        });
        Self { target, includes: folders.into_keys().collect(), is_component, concerns_karpenter }
    }
}

fn copy_of(real: &Path) -> PathBuf {
    Path::new("tree").join(real)
}

/// Kustomize reads a key in any letter case.
fn folded(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

fn fields<'a>(value: &'a mut Value, keys: &'a [&str]) -> impl Iterator<Item = &'a mut Value> {
    let fields = value.as_object_mut().into_iter().flat_map(Map::iter_mut);
    fields.filter(|(key, _)| keys.contains(&&*folded(key))).map(|(_, value)| value)
}

/// The items of a list, or else the value itself.
fn each(value: &mut Value) -> &mut [Value] {
    if let Value::Array(items) = value { items } else { std::slice::from_mut(value) }
}

fn is_address(reference: &str) -> bool {
    reference.contains("://")
        || reference.starts_with("git@")
        || reference.to_lowercase().starts_with("github.com")
}

impl Builder<'_> {
    /// Returns whether it concerns Karpenter.
    fn add_folder(&mut self, folder: &Path, depth: usize) -> bool {
        if let Some(known) = self.folders.get(folder) {
            return *known;
        }
        self.folders.insert(folder.into(), false);
        let Some(file) = file_in(self.checkout, folder).filter(|_| depth < DEEPEST) else {
            return self.fail(format!("{} has no kustomization", self.checkout.name(folder)));
        };
        self.target.add_input(&folder.join(NAMES[0]), file.clone());
        let text = self.checkout.any_text(&file);
        let mut concerns = bearing::concerns(Path::new(""), &text);
        self.patches_pools |= concerns;
        let Some(mut own) = leaves::parse(&text) else {
            self.fail(format!("{} is not valid YAML", self.checkout.name(&file)));
            return concerns
                || suggests_pools(&text)
                || self
                    .checkout
                    .walk(folder)
                    .iter()
                    .flat_map(|file| &file.real)
                    .any(|real| self.is_about_pools(real));
        };
        for list in fields(&mut own, &["resources", "bases", "components"]).filter_map(Value::as_array_mut) {
            let remote = list.extract_if(.., |item| item.as_str().is_some_and(is_address));
            let remote =
                remote.filter_map(|item| Some((folder.to_owned(), item.as_str()?.to_owned()))).collect_vec();
            concerns |= remote.iter().any(|(_, address)| may_hold_pools(address));
            self.remote.extend(remote);
            list.iter_mut().for_each(|item| concerns |= self.refer(folder, item, Use::Resource, depth));
        }
        concerns |= self.leave_out_charts(folder, &mut own) | self.refer_to_files(folder, &mut own, depth);
        for item in fields(&mut own, &["generators", "transformers", "validators"]).flat_map(each) {
            concerns |= self.refer(folder, item, Use::Plugin, depth);
        }
        // Kustomize refuses a kustomization that is empty.
        if own.is_null()
            || own.as_object().is_some_and(|own| {
                own.values().all(|value| value.is_string() || *value == Value::Array(Vec::new()))
            })
        {
            own["buildMetadata"] = ["managedByLabel"].into();
        }
        self.files.insert(copy_of(&folder.join(NAMES[0])), Content::Text(own.to_string()));
        self.folders.insert(folder.into(), concerns);
        concerns
    }

    /// A chart from a repository cannot be had, so it counts as one more address.
    fn leave_out_charts(&mut self, folder: &Path, own: &mut Value) -> bool {
        let charts =
            fields(own, &["helmcharts", "helmchartinflationgenerator"]).filter_map(Value::as_array_mut);
        let mut concerns = false;
        for chart in charts.flat_map(std::mem::take) {
            let text = |key: &str| chart[key].as_str().unwrap_or_default();
            if Provider::is_controllers_chart(text("name"), text("repo")) {
                continue;
            }
            let more =
                chart["additionalValuesFiles"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for real in
                more.chain([text("valuesFile")]).filter_map(|name| self.checkout.file(&folder.join(name)))
            {
                concerns |= self.is_about_pools(&real);
                self.target.add_input(&real, real.clone());
                self.target.shared.insert(real);
            }
            let address = format!("the chart {} {}", text("name"), text("version"));
            concerns |= may_hold_pools(&address);
            self.remote.push((folder.into(), address.trim_end().into()));
        }
        concerns
    }

    /// The fields that name files, in a kustomization or in the settings of a built-in plugin.
    fn refer_to_files(&mut self, folder: &Path, own: &mut Value, depth: usize) -> bool {
        let mut concerns = false;
        for item in fields(own, &["patchesstrategicmerge", "paths", "path"]).flat_map(each) {
            concerns |= self.refer(folder, item, Use::Patch, depth);
        }
        for item in fields(own, &["crds", "configurations", "targetfilepath", "envs", "env"]).flat_map(each) {
            concerns |= self.refer(folder, item, Use::Data, depth);
        }
        for item in fields(own, &["files"]).flat_map(each) {
            let Some(text) = item.as_str() else { continue };
            let (key, path) =
                text.split_once('=').unwrap_or((text.rsplit('/').next().unwrap_or_default(), text));
            let mut path = path.into();
            concerns |= self.refer(folder, &mut path, Use::Data, depth);
            *item = format!("{key}={}", path.as_str().unwrap_or_default()).into();
        }
        let holders = [
            "patches",
            "patchesjson6902",
            "replacements",
            "openapi",
            "configmapgenerator",
            "secretgenerator",
        ];
        for item in fields(own, &holders).flat_map(each) {
            concerns |= match item {
                Value::String(_) => self.refer(folder, item, Use::Patch, depth),
                _ => self.refer_to_files(folder, item, depth),
            };
        }
        concerns
    }

    /// Takes in what a reference names, and rewrites it. Returns whether that concerns Karpenter.
    fn refer(&mut self, folder: &Path, item: &mut Value, how: Use, depth: usize) -> bool {
        let Some(reference) = item.as_str().filter(|text| !text.is_empty()).map(String::from) else {
            return false;
        };
        let is_inline =
            leaves::parse(reference.trim_start_matches("---").split("\n---").next().unwrap_or_default())
                .is_some_and(|own| !own.is_null());
        if is_inline && how == Use::Plugin {
            *item = self.plugins(folder, &reference, depth).into();
            return false;
        }
        // As an address, one with a line break is invalid.
        if is_inline && how == Use::Patch && (reference.contains('\n') || reference.starts_with('{')) {
            return false;
        }
        let name = self.checkout.name(&folder.join(NAMES[0]));
        if is_address(&reference) {
            return self.fail(format!("{name} needs {reference}, and nothing is downloaded"))
                || may_hold_pools(&reference);
        }
        let real = match self.checkout.resolve(&folder.join(&reference)) {
            Ok(real) => real,
            Err(why) => {
                return self.fail(format!("{name} names {reference}, which {why}"))
                    || may_hold_pools(&reference);
            }
        };
        let mut copy = real.clone();
        let concerns = if !self.checkout.is_folder(&real) {
            let content = match how {
                Use::Plugin => {
                    // Its paths count from this folder, so each folder has a copy of its own.
                    copy = folder
                        .join(format!(".plugin-{}.yaml", real.iter().map(|name| name.display()).join("-")));
                    Content::Text(self.plugins(folder, &self.checkout.any_text(&real), depth))
                }
                _ => Content::Copy(real.clone()),
            };
            self.files.insert(copy_of(&copy), content);
            self.add_file(folder, &reference, real, how)
        } else if how == Use::Resource {
            self.add_folder(&real, depth + 1)
        } else {
            self.fail(format!("{name} builds its plugins from the folder {reference}, and no plugin is run"))
        };
        *item = Path::new(".").join(relative(&copy, folder)).to_string_lossy().into();
        concerns
    }

    fn add_file(&mut self, folder: &Path, reference: &str, real: PathBuf, how: Use) -> bool {
        let concerns = self.is_about_pools(&real);
        self.has_pools |= concerns && how == Use::Resource;
        self.patches_pools |= concerns && how != Use::Resource;
        // A folder of manifests may lend one to the kustomization of another cluster.
        let is_borrowed = !real.starts_with(folder) && file_in(self.checkout, parent(&real)).is_none();
        if how == Use::Resource && is_borrowed {
            self.target.shared.insert(real.clone());
        }
        self.target
            .inputs
            .insert(format!("{}/{reference}", relative(folder, &self.target.folder).display()), real);
        concerns
    }

    fn is_about_pools(&self, real: &Path) -> bool {
        bearing::concerns(Path::new(""), &self.checkout.any_text(real))
    }

    /// The settings of plugins, with their references rewritten.
    fn plugins(&mut self, folder: &Path, text: &str, depth: usize) -> String {
        let rewritten = documents::split(text).into_iter().map(|range| {
            let mut own = leaves::parse(&text[range]).unwrap_or("not YAML".into());
            if own["apiVersion"] == "builtin"
                && own["kind"].as_str().is_some_and(|kind| !kind.ends_with("List"))
            {
                self.patches_pools |= self.refer_to_files(folder, &mut own, depth);
            } else if !own.is_null() {
                self.fail(format!(
                    "{} uses a plugin, and no plugin is run",
                    self.checkout.name(&folder.join(NAMES[0]))
                ));
            }
            (!own.is_null()).then(|| serde_saphyr::to_string(&own).unwrap_or_default())
        });
        rewritten.flatten().join("---\n")
    }

    /// The rest can be built without what is remote, unless that may be where its pools are.
    fn weigh_remote(&mut self) {
        for (folder, address) in
            std::mem::take(&mut self.remote).into_iter().filter(|(_, address)| !address.contains("/crds"))
        {
            let (is_beside_pools, name) = (self.folders[&folder], self.checkout.name(&folder.join(NAMES[0])));
            if may_hold_pools(&address) || self.patches_pools && (is_beside_pools || !self.has_pools) {
                self.fail(format!("{name} needs {address}, and nothing is downloaded"));
            } else if is_beside_pools || self.patches_pools {
                let why = format!("it takes in {address}, which may hold NodePools and is not downloaded");
                self.target.doubts.push(Doubt { why, fingerprint: address });
            }
        }
    }

    fn fail(&mut self, why: String) -> bool {
        self.target.obstacle.get_or_insert(why);
        false
    }
}

fn may_hold_pools(address: &str) -> bool {
    !address.contains("/crds") && (suggests_pools(address) || address.to_lowercase().contains("karpenter"))
}
