//! Finds the targets of one side: those that are declared, and those that its files imply.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::bearing::{self, Dial};
use super::checkout::{Checkout, Listed, parent};
use super::config::{Declared, Tool};
use super::helm::{self, Chart};
use super::kustomize::{self, Kustomization};
use super::leaves::Document;
use super::target::{Role, Target};
use super::terraform::{self, Modules, Root};
use crate::sources::manifests::formats::Format;
use crate::sources::manifests::kustomize::is_kustomization;
use crate::sources::manifests::{Contents, mentions};

#[derive(Default)]
pub struct Found {
    /// Only those that concern Karpenter.
    pub targets: Vec<Target>,
    /// The charts of which no target is declared, or installed by Terraform.
    pub open_charts: Vec<Chart>,
    pub roots: Vec<Root>,
    pub modules: Modules,
    pub dials: BTreeSet<Dial>,
}

pub struct Discovery<'a> {
    checkout: &'a Checkout,
    /// Those of the scope that are not excluded.
    files: &'a [Listed],
    declared: Vec<&'a Declared>,
    found: Found,
}

impl<'a> Discovery<'a> {
    /// Finds all but the folders of plain manifests.
    pub fn new(checkout: &'a Checkout, files: &'a [Listed], declared: &'a [Declared]) -> Self {
        let is_in_scope = |one: &&Declared| {
            let mut paths = one.values.iter().chain([&one.path]);
            paths.any(|path| path.starts_with(&checkout.scope))
                || one.tool == Tool::None && checkout.scope.starts_with(&one.path)
        };
        let mut discovery = Self {
            checkout,
            files,
            declared: declared.iter().filter(is_in_scope).collect(),
            found: Found::default(),
        };
        let installed = discovery.add_modules();
        discovery.add_charts(installed);
        discovery.add_kustomizations();
        discovery
    }

    pub fn finish(mut self) -> Found {
        // A folder can be a module and hold manifests too.
        let mut seen = HashSet::new();
        for target in &mut self.found.targets {
            while !seen.insert(target.name.clone()) {
                target.name += "/.";
            }
        }
        self.found
    }

    fn declared(&self, tool: Tool) -> Vec<&'a Declared> {
        self.declared.iter().copied().filter(|one| one.tool == tool).collect()
    }

    /// The real folders that hold such a file.
    fn folders(&self, is_such: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
        self.files
            .iter()
            .filter(|file| is_such(&file.path))
            .filter_map(|file| self.checkout.resolve(parent(&file.path)).ok())
            .collect()
    }

    /// Returns the folders of the charts that they install.
    fn add_modules(&mut self) -> Vec<PathBuf> {
        let (checkout, modules) = (self.checkout, &self.found.modules);
        let is_terraforms = |file: &&Listed| {
            terraform::is_module_file(&file.path) || terraform::is_variables_file(&file.path)
        };
        let by_folder = self.files.iter().filter(is_terraforms).into_group_map_by(|file| parent(&file.path));
        let by_folder = BTreeMap::from_iter(by_folder);
        let is_module = |folder: &Path| {
            by_folder
                .get(folder)
                .is_some_and(|files| files.iter().any(|file| terraform::is_module_file(&file.path)))
        };
        let read = |folder: &Path| {
            let real = checkout.resolve(folder).ok()?;
            Some(
                modules.get(
                    checkout,
                    &real,
                    (real == folder)
                        .then(|| by_folder.get(folder).into_iter().flatten().copied().cloned().collect()),
                ),
            )
        };
        let all = by_folder
            .keys()
            .filter(|folder| is_module(folder))
            .filter_map(|folder| Some((*folder, read(folder)?)))
            .collect_vec();
        let calls = all.iter().flat_map(|(_, module)| {
            module.names("module.").filter_map(|(_, call)| module.local_source(call))
        });
        let called = HashSet::<PathBuf>::from_iter(calls.filter_map(|path| checkout.resolve(&path).ok()));

        let (mut targets, mut roots, mut installed) = (Vec::new(), Vec::new(), Vec::new());
        let mut add = |root: &Root, files: &[PathBuf], name: Option<String>, role: Role| {
            let evaluated = root.evaluate(checkout, modules, files);
            installed.extend(evaluated.charts);
            let name = name.unwrap_or(evaluated.target.name.clone());
            targets.extend(evaluated.concerns_karpenter.then_some(Target { name, role, ..evaluated.target }));
            evaluated.concerns_karpenter
        };
        let declared = self.declared(Tool::None).into_iter().filter(|one| checkout.is_folder(&one.path));
        let declared = declared
            .map(|one| (one, modules.get(checkout, &one.path, None)))
            .filter(|(_, module)| !module.files.is_empty())
            .collect_vec();
        for (one, module) in &declared {
            let beside = checkout
                .walk(&one.path)
                .into_iter()
                .filter(|file| parent(&file.path) == one.path)
                .collect_vec();
            add(
                &Root::new(module.clone(), &beside.iter().filter(is_terraforms).collect_vec()),
                &one.values,
                Some(one.name.clone()),
                Role::Own,
            );
        }
        for (folder, module) in all {
            if called.contains(&module.folder) || declared.iter().any(|(one, _)| one.path == module.folder) {
                continue;
            }
            let root = Root::new(module, &by_folder[folder]);
            let is_own = |inner: &Path| inner.ancestors().find(|above| is_module(above)) == Some(folder);
            let below = by_folder.range(folder..).take_while(|(inner, _)| inner.starts_with(folder));
            let variants =
                below.filter(|(inner, _)| is_own(inner)).flat_map(|(_, files)| files).filter(|file| {
                    terraform::is_variables_file(&file.path)
                        && !(terraform::is_automatic(&file.path) && parent(&file.path) == folder)
                });
            let variants = variants
                .filter_map(|file| Some((checkout.name(&file.path), file.real.clone().ok()?)))
                .collect_vec();
            let mut concerns_karpenter = false;
            if variants.is_empty() || !root.needs_values(checkout, modules) {
                concerns_karpenter = add(&root, &[], None, Role::Defaults);
            }
            for (name, real) in variants {
                concerns_karpenter |=
                    add(&root, &[real], Some(name), Role::Variant { of: checkout.name(&root.module.folder) });
            }
            roots.extend(concerns_karpenter.then_some(root));
        }
        self.found.targets.extend(targets);
        self.found.roots = roots;
        installed
    }

    fn add_charts(&mut self, installed: Vec<PathBuf>) {
        let (checkout, declared) = (self.checkout, self.declared(Tool::Helm));
        let mut folders = self.folders(|path| helm::is_chart_file(checkout, path));
        folders.extend(declared.iter().map(|one| one.path.clone()));
        let charts = folders.into_iter().map(|folder| (Chart::read(checkout, &folder), folder)).collect_vec();
        let taken_in = HashSet::<PathBuf>::from_iter(
            charts.iter().flat_map(|(chart, _)| chart.dependencies.clone()).chain(installed),
        );
        let concerns = |real: &PathBuf| bearing::concerns(real, &checkout.any_text(real));
        for (chart, folder) in charts {
            let own = declared.iter().filter(|one| one.path == folder).collect_vec();
            let first = self.found.targets.len();
            for one in own.iter().filter(|one| chart.concerns_karpenter || one.values.iter().any(concerns)) {
                self.found.targets.push(Target {
                    name: one.name.clone(),
                    role: Role::Own,
                    ..chart.target(checkout, &one.values)
                });
            }
            let is_open = own.is_empty() && !taken_in.contains(&folder);
            if is_open {
                self.found.targets.extend(chart.concerns_karpenter.then(|| chart.target(checkout, &[])));
                self.found.targets.extend(chart.switched_on(checkout));
                for file in chart
                    .variants
                    .iter()
                    .filter(|file| self.files.binary_search_by(|other| other.path.cmp(&file.path)).is_ok())
                {
                    let Some(real) =
                        file.real.as_ref().ok().filter(|real| chart.concerns_karpenter || concerns(real))
                    else {
                        continue;
                    };
                    let (name, role) =
                        (checkout.name(&file.path), Role::Variant { of: checkout.name(&folder) });
                    self.found.targets.push(Target {
                        name,
                        role,
                        ..chart.target(checkout, std::slice::from_ref(real))
                    });
                }
            }
            if chart.concerns_karpenter {
                self.found.dials.insert(chart.dial.clone());
            }
            if is_open && self.found.targets.len() > first {
                self.found.open_charts.push(chart);
            }
        }
    }

    fn add_kustomizations(&mut self) {
        let (checkout, declared) = (self.checkout, self.declared(Tool::Kustomize));
        let read = |folder: &Path| Kustomization::read(checkout, folder);
        let own = declared.iter().map(|one| (read(&one.path), &one.name)).collect_vec();
        let all = self.folders(is_kustomization).iter().map(|folder| read(folder)).collect_vec();
        let included = all.iter().chain(own.iter().map(|(one, _)| one)).flat_map(|one| one.includes.clone());
        let included =
            HashSet::<PathBuf>::from_iter(included.chain(declared.iter().map(|one| one.path.clone())));
        let is_base = |one: &Kustomization| included.contains(&one.target.folder);
        let synced = if all.iter().any(|one| one.concerns_karpenter && is_base(one)) {
            self.synced_folders()
        } else {
            HashSet::new()
        };
        let is_applied = |one: &Kustomization| {
            !is_base(one)
                || synced.contains(&one.target.folder)
                    && declared.iter().all(|own| own.path != one.target.folder)
        };
        let roots = all.into_iter().filter(|one| !one.is_component && is_applied(one));
        let own = own
            .into_iter()
            .map(|(one, name)| Kustomization { target: Target { name: name.clone(), ..one.target }, ..one });
        self.found
            .targets
            .extend(own.chain(roots).filter(|one| one.concerns_karpenter).map(|one| one.target));
    }

    /// The real folders that Flux or Argo CD is told to apply. One cluster may get a base as it is.
    fn synced_folders(&self) -> HashSet<PathBuf> {
        let manifests = self.files.iter().filter(|file| Format::of(&file.path) == Some(Format::Yaml));
        let texts = manifests.flat_map(|file| &file.real).map(|real| self.checkout.any_text(real));
        let texts =
            texts.filter(|text| text.contains("kustomize.toolkit.fluxcd.io") || text.contains("argoproj.io"));
        let paths = texts
            .flat_map(|text| Document::of(&text, false).leaves)
            .filter(|leaf| leaf.keys.last().is_some_and(|key| key == "path"));
        let folders = paths.flat_map(|leaf| {
            let path = leaf.value.rsplit(':').next().unwrap_or_default().trim().trim_matches(['"', '\'']);
            [Path::new(""), &self.checkout.scope].map(|root| self.checkout.resolve(&root.join(path)))
        });
        folders.flatten().collect()
    }

    /// Each folder's manifests that nothing else applies, unless a kustomization there leaves them out.
    pub fn add_plain_folders(&mut self) {
        let checkout = self.checkout;
        let taken = HashSet::<&PathBuf>::from_iter(self.found.targets.iter().flat_map(Target::accounts_for));
        let is_filled_in = |real: &PathBuf| {
            self.found
                .targets
                .iter()
                .any(|target| target.role != Role::Own && target.inputs.values().contains(real))
        };
        let (declared, mut folders) = (self.declared(Tool::None), BTreeMap::<String, Target>::new());
        for file in self.files.iter().filter(|file| Format::of(&file.path) == Some(Format::Yaml)) {
            let Ok(real) = &file.real else { continue };
            let text = checkout.any_text(real);
            if !mentions::may_concern_karpenter(&text) {
                continue;
            }
            let folder = parent(&file.path);
            let is_in_chart = || {
                folder.ancestors().any(|above| {
                    above.ends_with("templates")
                        && checkout.file(&parent(above).join(helm::CHART_FILE)).is_some()
                })
            };
            if !is_filled_in(real) && !is_in_chart() {
                self.found.dials.extend(Dial::placeholders(&text));
            }
            let holders = declared
                .iter()
                .filter(|one| file.path.starts_with(&one.path) || *real == one.path)
                .collect_vec();
            let is_linked =
                *real != file.path && kustomize::file_in(checkout, folder).is_none() && !is_filled_in(real);
            if taken.contains(real) && !is_linked
                || kustomize::file_in(checkout, folder).is_some()
                || is_in_chart()
            {
                continue;
            }
            let contents =
                Contents { others: Vec::new(), ..Contents::of(checkout.manifest_file(&file.path, text)) };
            if !contents.has_objects() && contents.problems.is_empty() {
                continue;
            }
            let own = [(checkout.name(folder), folder)].into_iter().filter(|_| holders.is_empty());
            for (name, folder) in holders.iter().map(|one| (one.name.clone(), &*one.path)).chain(own) {
                let new = || Target {
                    name: name.clone(),
                    folder: folder.into(),
                    file: real.clone(),
                    is_plain: true,
                    ..Target::default()
                };
                let target = folders.entry(name.clone()).or_insert_with(new);
                target.add_input(&file.path, real.clone());
                target.contents.append(contents.clone());
            }
        }
        self.found.targets.extend(folders.into_values());
    }
}
