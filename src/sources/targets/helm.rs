//! A chart, the values that go with it, and how Helm renders it without a download.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use itertools::Itertools;
use regex_lite::Regex;
use serde_json::Value;

use super::bearing::{self, Dial};
use super::checkout::{Checkout, Listed, digest_of, parent, relative};
use super::leaves::{self, Document};
use super::renderer::{Content, Job, Program};
use super::target::{Doubt, Role, SWITCHED_ON, Target};
use crate::core::basics::text::shell_word;
use crate::core::karpenter::provider::Provider;
use crate::sources::manifests::files::{MAX_FILE_MIB, decode};
use crate::sources::manifests::mentions;

pub const CHART_FILE: &str = "Chart.yaml";
/// What Helm itself reads. A template can ask for any other file of the chart.
const READ_BY_HELM: [&str; 7] =
    [CHART_FILE, "Chart.lock", "requirements.yaml", "values.yaml", ".helmignore", "templates", "charts"];
/// Charts that depend on each other in a circle end here.
const DEEPEST_DEPENDENCY: usize = 8;
/// A library counts once for each chart that takes it in.
const MOST_DEPENDENCIES: usize = 500;

static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\.Values((?:\.\w+)*)((?: +"[^"]*")*)"#).expect("a valid pattern"));
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\{\{-? *define +"([^"]*)""#).expect("a valid pattern"));
static LOOKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\blookup +["$.(]"#).expect("a valid pattern"));

pub struct Chart {
    /// With its own values alone, but without a job.
    bare: Target,
    /// Where its copy is.
    copy: PathBuf,
    files: Rc<[(PathBuf, Content)]>,
    /// The other files of values beside `values.yaml`.
    pub variants: Vec<Listed>,
    /// The folders of the charts that it takes in.
    pub dependencies: Vec<PathBuf>,
    pub concerns_karpenter: bool,
    pub dial: Dial,
    /// The values that its pools read, that are named like switches, and that are off.
    switches: Vec<String>,
}

/// What a chart and its dependencies consist of.
#[derive(Default)]
struct Parts {
    target: Target,
    files: Vec<(PathBuf, Content)>,
    dependencies: Vec<PathBuf>,
    templates: Vec<String>,
    concerns_karpenter: bool,
}

fn is_variant(path: &Path) -> bool {
    let name = path.to_string_lossy();
    path.iter().count() == 1
        && name.contains("values")
        && name != "values.yaml"
        && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

impl Chart {
    pub fn read(checkout: &Checkout, folder: &Path) -> Self {
        let (name, copy) = (checkout.name(folder), PathBuf::from(format!("chart-{:x}", digest_of(folder))));
        let target = Target {
            name,
            role: Role::Defaults,
            folder: folder.into(),
            file: folder.join(CHART_FILE),
            ..Target::default()
        };
        let mut parts = Parts { target, ..Parts::default() };
        parts.add_chart(checkout, folder, &copy, 0);
        let pool_templates = with_their_helpers(&parts.templates);
        if LOOKUP.is_match(&pool_templates) {
            let all = parts.target.signature(checkout);
            let why = "its templates use `lookup`, so its NodePools depend on what the cluster has".into();
            parts.target.doubts.push(Doubt { why, fingerprint: digest_of(all).to_string() });
        }
        let text_of = |name: &str| {
            checkout.file(&folder.join(name)).map(|real| checkout.any_text(&real)).unwrap_or_default()
        };
        let own_name =
            leaves::parse(&text_of(CHART_FILE)).and_then(|chart| Some(chart["name"].as_str()?.to_owned()));
        let names = own_name
            .into_iter()
            .chain(folder.file_name().map(|name| name.to_string_lossy().into()))
            .filter(|name| name != "chart");
        let values = values_read(&pool_templates, &text_of("values.yaml"));
        let defaults = Document::of(&text_of("values.yaml"), true).leaves.into_iter();
        let switches = defaults.filter(|leaf| {
            let is_switch = leaf
                .keys
                .last()
                .is_some_and(|key| ["enable", "create"].iter().any(|word| key.to_lowercase().contains(word)));
            is_switch
                && leaf.value == "false"
                && leaf.item.is_empty()
                && values.iter().any(|read| leaf.keys.starts_with(read))
        });
        Self {
            switches: switches.map(|leaf| format!("--set={}=true", leaf.keys.join("."))).collect(),
            variants: checkout
                .walk(folder)
                .into_iter()
                .filter(|file| is_variant(&relative(&file.path, folder)))
                .collect(),
            dial: Dial::Chart {
                folder: folder.into(),
                names: names.chain(["karpenter".into()]).collect(),
                values,
            },
            concerns_karpenter: parts.concerns_karpenter || !pool_templates.is_empty(),
            dependencies: parts.dependencies,
            files: parts.files.into(),
            bare: parts.target,
            copy,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.bare.folder
    }

    /// With these real files of values, the last of which wins.
    pub fn target(&self, checkout: &Checkout, values: &[PathBuf]) -> Target {
        let mut target = self.bare.clone();
        target.add_values(values);
        target.file = values.last().unwrap_or(&target.file).clone();
        target
            .jobs
            .push(self.job(values.iter().map(|real| (digest_of(real), Content::Copy(real.clone()))), &[]));
        for doubt in &mut target.doubts {
            doubt.fingerprint += &values.iter().map(|real| checkout.digest(real)).join(" ");
        }
        let word =
            |path: &Path| shell_word(&Path::new(".").join(relative(path, &checkout.scope)).to_string_lossy());
        let flags = values.iter().map(|real| format!(" --values {}", word(real))).join("");
        target.command = Some(format!("helm template --dependency-update {}{flags}", word(&target.folder)));
        target
    }

    /// `None` if it has no switch.
    pub fn switched_on(&self, checkout: &Checkout) -> Option<Target> {
        let mut target = Some(self.target(checkout, &[])).filter(|_| !self.switches.is_empty())?;
        target.jobs.iter_mut().for_each(|job| job.arguments.extend(self.switches.clone()));
        Some(Target { name: format!("{}{SWITCHED_ON}", target.name), role: Role::SwitchedOn, ..target })
    }

    /// Adds what it renders with these values to a target that installs it. Each of `flags` sets one value.
    pub fn install(&self, target: &mut Target, values: &[String], flags: &[String]) {
        target
            .jobs
            .push(self.job(values.iter().map(|text| (digest_of(text), Content::Text(text.clone()))), flags));
        for (key, real) in &self.bare.inputs {
            target.add_input(&self.bare.folder.join(key), real.clone());
        }
        target.shared.extend(self.bare.shared.clone());
        target.doubts.extend(self.bare.doubts.clone());
        target.obstacle = target.obstacle.take().or(self.bare.obstacle.clone());
    }

    fn job(&self, values: impl Iterator<Item = (u64, Content)>, flags: &[String]) -> Job {
        let values = values
            .map(|(digest, content)| (PathBuf::from(format!("values/{digest:x}.yaml")), content))
            .collect_vec();
        // A schema can refer to any address, which Helm would fetch.
        let fixed = [
            "--skip-schema-validation",
            "--skip-tests",
            "--api-versions=karpenter.sh/v1,karpenter.sh/v1/NodePool",
        ];
        let arguments = [format!("./{}", self.copy.display())].into_iter().chain(fixed.map(String::from));
        let arguments =
            arguments.chain(values.iter().map(|(path, _)| format!("--values={}", path.display())));
        let arguments = arguments.chain(flags.iter().cloned()).collect();
        Job { program: Program::Helm, files: vec![self.files.clone(), values.into()], arguments }
    }
}

impl Parts {
    fn add_chart(&mut self, checkout: &Checkout, folder: &Path, copy: &Path, depth: usize) {
        let files = checkout.walk(folder).into_iter().map(|file| (relative(&file.path, folder), file));
        let (own, others): (Vec<_>, Vec<_>) =
            files.partition(|(name, _)| READ_BY_HELM.iter().any(|known| name.starts_with(known)));
        let first_template = self.templates.len();
        for (name, file) in &own {
            let Some(real) = self.add_file(checkout, file) else { continue };
            match &*name.to_string_lossy() {
                CHART_FILE | "requirements.yaml" => {
                    let vendored = own
                        .iter()
                        .filter_map(|(name, _)| name.strip_prefix("charts").ok()?.iter().next()?.to_str());
                    let content =
                        self.with_dependencies(checkout, &real, folder, copy, &vendored.collect_vec(), depth);
                    self.files.push((copy.join(name), content));
                    continue;
                }
                text if text.ends_with(".tgz") => {
                    self.concerns_karpenter |=
                        checkout.bytes(&real).is_ok_and(|bytes| archive_has_pools(&bytes))
                }
                text if text.ends_with("values.yaml") => {
                    self.concerns_karpenter |= bearing::concerns(&file.path, &checkout.any_text(&real))
                }
                text if text.contains("templates") => self.templates.push(checkout.any_text(&real)),
                _ => {}
            }
            self.files.push((copy.join(name), Content::Copy(real)));
        }
        let readers =
            self.templates[first_template..].iter().filter(|text| text.contains(".Files")).join("\n");
        for (name, file) in others.iter().filter(|(name, _)| !readers.is_empty() && !is_variant(name)) {
            let Ok(real) = &file.real else { continue };
            self.target.add_input(&file.path, real.clone());
            self.files.push((copy.join(name), Content::Copy(real.clone())));
            if name.iter().next().is_some_and(|first| readers.contains(&format!("\"{}", first.display()))) {
                self.templates.push(checkout.any_text(real));
            } else {
                self.target.shared.insert(real.clone());
            }
        }
    }

    fn add_file(&mut self, checkout: &Checkout, file: &Listed) -> Option<PathBuf> {
        match &file.real {
            Ok(real) => self.target.add_input(&file.path, real.clone()),
            Err(why) => self.target.obstacle = Some(format!("{} {why}", checkout.name(&file.path))),
        }
        file.real.clone().ok()
    }

    /// Puts each dependency that can be had into the copy, and returns the file that lists them. Helm says
    /// what is missing.
    fn with_dependencies(
        &mut self,
        checkout: &Checkout,
        file: &Path,
        folder: &Path,
        copy: &Path,
        vendored: &[&str],
        depth: usize,
    ) -> Content {
        let Some(mut chart) =
            leaves::parse(&checkout.any_text(file)).filter(|chart| chart["dependencies"].is_array())
        else {
            return Content::Copy(file.into());
        };
        let lock = checkout
            .file(&folder.join("Chart.lock"))
            .and_then(|real| leaves::parse(&checkout.any_text(&real)))
            .unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let listed = chart["dependencies"].as_array().cloned().unwrap_or_default();
        let (controllers, listed): (Vec<_>, Vec<_>) = listed
            .into_iter()
            .partition(|one| Provider::is_controllers_chart(&text(&one["name"]), &text(&one["repository"])));
        for (index, one) in listed.iter().enumerate() {
            let (name, repository) = (text(&one["name"]), text(&one["repository"]));
            self.concerns_karpenter |= bearing::suggests_pools(&name) || name.contains("karpenter");
            let is_vendored = |known: &&str| {
                known.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.ends_with(".tgz"))
            };
            if vendored.iter().any(is_vendored)
                || listed[..index].iter().any(|earlier| earlier["name"] == one["name"])
            {
                continue;
            }
            let mut locked = lock["dependencies"].as_array().into_iter().flatten();
            let version = text(&locked.find(|other| other["name"] == one["name"]).unwrap_or(one)["version"]);
            let local =
                repository.strip_prefix("file://").and_then(|path| checkout.resolve(&folder.join(path)).ok());
            if let Some(local) =
                local.filter(|_| depth < DEEPEST_DEPENDENCY && self.dependencies.len() < MOST_DEPENDENCIES)
            {
                self.dependencies.push(local.clone());
                self.add_chart(checkout, &local, &copy.join(format!("charts/local-{index}")), depth + 1);
            } else if let Some(archive) =
                checkout.in_working_tree(&folder.join(format!("charts/{name}-{version}.tgz")))
            {
                // `helm dependency build` has left it there, and a version is the same on both sides.
                self.concerns_karpenter |=
                    std::fs::read(&archive).is_ok_and(|bytes| archive_has_pools(&bytes));
                self.files.push((copy.join(format!("charts/fetched-{index}.tgz")), Content::Lent(archive)));
            }
        }
        if controllers.is_empty() {
            return Content::Copy(file.into());
        }
        chart["dependencies"] = listed.into();
        Content::Text(chart.to_string())
    }
}

fn archive_has_pools(bytes: &[u8]) -> bool {
    let mut archive = Vec::new();
    _ = GzDecoder::new(bytes).take(MAX_FILE_MIB << 20).read_to_end(&mut archive);
    decode(&archive).split("\0\0").any(is_pool_template)
}

fn is_pool_template(text: &str) -> bool {
    mentions::names_a_kind(text) && !text.contains("CustomResourceDefinition")
        || mentions::concerns_karpenter(text)
}

/// The text of the templates that make pools or classes, and of the definitions that those use.
fn with_their_helpers(templates: &[String]) -> String {
    let mut text = templates.iter().filter(|text| is_pool_template(text)).join("\n");
    let definitions = templates.iter().filter(|text| text.contains("define")).flat_map(|text| {
        let starts = DEFINITION
            .captures_iter(text)
            .map(|found| (found.get(0).map_or(0, |all| all.start()), found[1].to_owned()));
        let bounds = starts.chain([(text.len(), String::new())]).tuple_windows();
        bounds.map(|((start, name), (end, _))| (format!("\"{name}\""), &text[start..end])).collect_vec()
    });
    let mut unused = definitions.collect_vec();
    while let Some(index) = unused.iter().position(|(name, _)| text.contains(name)) {
        text += unused.swap_remove(index).1;
    }
    text
}

/// The keys below `.Values` that these templates read. One that passes on all values may read any of `defaults`.
fn values_read(templates: &str, defaults: &str) -> BTreeSet<Vec<String>> {
    let keys = |found: regex_lite::Captures| {
        let indexed = found[2].split('"').skip(1).step_by(2);
        found[1].split('.').skip(1).chain(indexed).map(String::from).collect_vec()
    };
    let mut read: BTreeSet<_> = VALUE.captures_iter(templates).map(keys).collect();
    if read.remove(&Vec::new()) {
        let leaves = Document::of(defaults, true).leaves.into_iter().filter(|leaf| !leaf.keys.is_empty());
        read.extend(leaves.map(|leaf| leaf.keys.into_iter().take(2).collect()));
    }
    read
}

/// Whether this is the file that makes a folder a chart, and not that of a subchart.
pub fn is_chart_file(checkout: &Checkout, path: &Path) -> bool {
    let holder = parent(parent(path));
    path.ends_with(CHART_FILE)
        && !(holder.ends_with("charts") && checkout.file(&parent(holder).join(CHART_FILE)).is_some())
}
