//! What a Terraform module applies, with its locals, its variables and the local modules that it calls.
//! Terraform itself is not run, since it would need its providers and its state.

mod expression;
mod files;
mod functions;
mod heredoc;
mod instance;
mod module;
mod types;
mod unknown;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use self::expression::Context;
use self::functions::text;
use self::instance::{Created, Instance, Presence, Run};
pub use self::module::{Module, Modules, is_module_file};
use super::bearing::{self, Change};
use super::checkout::{Checkout, Listed};
use super::helm::{CHART_FILE, Chart};
use super::leaves;
use super::target::{Doubt, Role, Target};
use crate::sources::manifests::Contents;
use crate::sources::manifests::formats::hcl::WHOLE_NUMBERS;
use crate::sources::manifests::plan::MANIFEST_ARGUMENTS;

pub fn is_variables_file(path: &Path) -> bool {
    [".tfvars", ".tfvars.json"].iter().any(|end| path.to_string_lossy().ends_with(end))
}

/// Whether Terraform reads this file of variables without being told to.
pub fn is_automatic(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("terraform.tfvars") || name.contains(".auto.tfvars")
}

/// A module that no other calls, with the files of variables that it always gets.
#[derive(Clone)]
pub struct Root {
    pub module: Rc<Module>,
    automatic: Vec<PathBuf>,
}

pub struct Evaluated {
    pub target: Target,
    pub concerns_karpenter: bool,
    /// The folders of the local charts that it installs.
    pub charts: Vec<PathBuf>,
}

impl Root {
    /// `beside` are the files of variables in its folder.
    pub fn new(module: Rc<Module>, beside: &[&Listed]) -> Self {
        let automatic = beside.iter().filter(|file| is_automatic(&file.path));
        let in_order = automatic.sorted_by_key(|file| file.path.to_string_lossy().contains(".auto.tfvars"));
        Self { module, automatic: in_order.flat_map(|file| file.real.clone()).collect() }
    }

    /// Whether it cannot be applied without values from elsewhere.
    pub fn needs_values(&self, checkout: &Checkout, modules: &Modules) -> bool {
        let given = self.variables(&Run::new(checkout, modules, self.module.folder.clone()), &[]);
        self.module
            .names("var.")
            .any(|(name, body)| module::argument(body, "default").is_none() && !given.contains_key(name))
    }

    /// With these real files of variables, the last of which wins.
    pub fn evaluate(&self, checkout: &Checkout, modules: &Modules, files: &[PathBuf]) -> Evaluated {
        self.evaluate_with(checkout, modules, files, Map::new())
    }

    /// The first of these variables of which another value could change its pools or classes. With `only_disruption`,
    /// one that can only drift nodes does not count.
    pub fn first_dependency<'a>(
        &self,
        checkout: &Checkout,
        modules: &Modules,
        mut variables: Vec<&'a str>,
        only_disruption: bool,
    ) -> Option<&'a str> {
        let depends_on = |variables: &[&str]| {
            let [one, other] = [0u8, 1].map(|salt| {
                let forced =
                    variables.iter().map(|name| ((*name).into(), unknown::attribute(name, &[salt.into()])));
                self.evaluate_with(checkout, modules, &[], forced.collect()).target
            });
            let pools = |target: &Target| {
                target.contents.pools.iter().map(|one| one.pool.document.clone()).collect_vec()
            };
            let others =
                Change { path: Path::new(""), old: &one.contents.others, new: &other.contents.others };
            one.all_doubts() != other.all_doubts()
                || !only_disruption
                    && (pools(&one) != pools(&other)
                        || one.contents.classes != other.contents.classes
                        || others.first_that_bears(&BTreeSet::new(), |_| false).is_some())
        };
        variables.retain(|name| self.module.blocks.contains_key(&format!("var.{name}")));
        // Usually none of them matters, which one pair of evaluations shows.
        if variables.is_empty() || !depends_on(&variables) {
            return None;
        }
        variables.iter().find(|name| depends_on(&[name])).or(variables.first()).copied()
    }

    fn variables(&self, run: &Run, files: &[PathBuf]) -> Map<String, Value> {
        let empty = Instance::root(run, Rc::default(), Value::Null);
        let read = |real: &PathBuf| match real.extension().is_some_and(|own| own == "json") {
            true => leaves::parse(&run.checkout.any_text(real))
                .and_then(|all| all.as_object().cloned())
                .ok_or(format!("{} is not valid JSON", run.checkout.name(real))),
            false => module::parse(run.checkout, real).map(|body| {
                body.attributes()
                    .map(|one| (one.key().into(), Context::new(&empty).value(one.expr())))
                    .collect()
            }),
        };
        let all = self.automatic.iter().chain(files).map(read);
        all.flat_map(|values| values.map_err(|why| run.obstacle.replace(Some(why)))).flatten().collect()
    }

    fn evaluate_with(
        &self,
        checkout: &Checkout,
        modules: &Modules,
        files: &[PathBuf],
        forced: Map<String, Value>,
    ) -> Evaluated {
        let folder = &self.module.folder;
        let run = Run::new(checkout, modules, folder.clone());
        let mut given = self.variables(&run, files);
        given.extend(forced);
        let root = Instance::root(&run, self.module.clone(), given.into());
        let unapplied = json!([root.apply(), root.unused_locals()]).to_string();

        let mut own = self.module.files.iter().flat_map(|file| &file.real);
        let first = own.clone().find(|real| checkout.any_text(real).contains("NodePool")).or(own.next());
        let file = files.last().or(first).unwrap_or(folder).clone();
        let target = Target {
            name: checkout.name(folder),
            role: Role::Defaults,
            folder: folder.clone(),
            file,
            ..Target::default()
        };
        let mut evaluated = Evaluated { target, concerns_karpenter: false, charts: Vec::new() };
        run.created.take().iter().for_each(|created| evaluated.add(created, &Context::new(&root)));

        let target = &mut evaluated.target;
        target.add_values(files);
        for real in run.read.take().into_iter().chain(self.automatic.clone()) {
            target.add_input(&real, real.clone());
        }
        if bearing::concerns(Path::new(""), &unapplied) {
            target.dormant.push(Doubt {
                why: "it has NodePools that no resource applies".into(),
                fingerprint: unapplied,
            });
        }
        target.obstacle = run.obstacle.take().or(target.obstacle.take());
        let is_open = target.obstacle.is_some() || !target.doubts.is_empty();
        evaluated.concerns_karpenter |= !target.dormant.is_empty() || is_open && run.mentions_karpenter.get();
        evaluated
    }
}

impl Evaluated {
    fn add(&mut self, Created { address, of_type, arguments, presence }: &Created, context: &Context) {
        let checkout = context.instance.run.checkout;
        let (mut own, whole) =
            (Target { folder: self.target.folder.clone(), ..Target::default() }, arguments.to_string());
        let doubt = |what: &str, fingerprint: String| Doubt {
            why: format!("{what} {address} is known only after apply"),
            fingerprint,
        };
        let local = context.path(&arguments["chart"]).filter(|_| of_type == "helm_release");
        if let Some(folder) = local
            .and_then(|path| checkout.resolve(&path).ok())
            .filter(|folder| checkout.file(&folder.join(CHART_FILE)).is_some())
        {
            let chart = Chart::read(checkout, &folder);
            if !chart.concerns_karpenter && !bearing::concerns(Path::new(""), &whole) {
                return;
            }
            let (values, flags, open) = release_values(arguments);
            chart.install(&mut own, &values, &flags);
            own.doubts.extend(open.into_iter().map(|value| doubt("a value of", value)));
            self.charts.push(folder);
        } else {
            own.contents =
                contents(of_type, arguments, &format!("{} ({address})", checkout.shown(&self.target.file)));
            let hidden = unknown::words(&whole).filter(|word| unknown::hides_pools(word));
            own.doubts.extend(hidden.map(|word| doubt("a part of", word.into())));
        }
        let concerns_karpenter = own.contents.has_objects()
            || !(own.contents.others.is_empty() && own.jobs.is_empty() && own.doubts.is_empty());
        let manifests = MANIFEST_ARGUMENTS
            .iter()
            .map(|name| &arguments[name])
            .filter(|value| unknown::is_unknown(value) && !address.contains("crd"));
        own.doubts.extend(manifests.map(|value| doubt("the manifest of", value.to_string())));
        self.concerns_karpenter |= concerns_karpenter;
        match presence {
            Presence::Off if concerns_karpenter => {
                let why = format!(
                    "{address} is switched off by the values that are known, so its NodePools were not evaluated"
                );
                return self.target.dormant.push(Doubt { why, fingerprint: whole });
            }
            Presence::Off => return,
            Presence::Unknown(number) if concerns_karpenter => {
                own.doubts.push(doubt("the number of instances of", number.to_string()))
            }
            _ => {}
        }
        let target = &mut self.target;
        target.contents.append(own.contents);
        target.doubts.extend(own.doubts);
        target.jobs.extend(own.jobs);
        target.inputs.extend(own.inputs);
        target.shared.extend(own.shared);
        target.obstacle = target.obstacle.take().or(own.obstacle);
    }
}

/// The manifests among a block's arguments. Its other arguments count as one more document, if they concern pools.
fn contents(of_type: &str, arguments: &Value, name: &str) -> Contents {
    let (mut all, mut rest) = (Contents::default(), Map::new());
    for (key, value) in arguments.as_object().into_iter().flatten() {
        let manifest = match value {
            _ if of_type == "module" => None,
            Value::String(text) => Some(text.clone()),
            _ if of_type.starts_with("kubernetes_") && value["kind"] == "NodePool" => {
                Some(typed(key, value).to_string())
            }
            _ => value["kind"].is_string().then(|| value.to_string()),
        };
        match manifest.map(|text| Contents::rendered(name.into(), text)).filter(Contents::has_objects) {
            Some(own) => all.append(own),
            None => _ = rest.insert(key.clone(), value.clone()),
        }
    }
    all.others.push(Value::from(rest).to_string());
    all.others.retain(|text| bearing::concerns(Path::new(""), text));
    all
}

/// The Kubernetes provider converts each value to the type that the CRD has for it.
fn typed(key: &str, value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| typed(key, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), typed(key, value))).collect(),
        _ if WHOLE_NUMBERS.contains(&key) => {
            functions::number(value).map_or(value.clone(), functions::from_number)
        }
        _ => text(value).map_or(value.clone(), Value::from),
    }
}

/// A `helm_release`'s texts of values, Helm's flags for its `set` blocks, and what is unknown and may steer its
/// templates. The name of a role or a cluster only passes through them.
fn release_values(arguments: &Value) -> (Vec<String>, Vec<String>, Vec<String>) {
    let (mut values, mut flags, mut open) = (Vec::new(), Vec::new(), Vec::new());
    let items = |key: &str| {
        arguments[key].as_array().cloned().unwrap_or_else(|| Vec::from_iter(arguments.get(key).cloned()))
    };
    for item in items("values").into_iter().filter(|item| !item.is_null()) {
        match item.as_str().filter(|text| leaves::parse(text).is_some()) {
            Some(text) => values.push(text.to_owned()),
            None => open.push(item.to_string()),
        }
    }
    for item in
        ["set", "set_list", "set_sensitive"].into_iter().flat_map(items).filter(|item| !item.is_null())
    {
        let flag = if item["type"] == "string" { "--set-string" } else { "--set" };
        let list =
            item["value"].as_array().map(|items| format!("{{{}}}", items.iter().filter_map(text).join(",")));
        match item["name"].as_str().zip(list.or(text(&item["value"]))) {
            Some((name, value)) => flags.push(format!("{flag}={name}={value}")),
            None => open.push(item.to_string()),
        }
    }
    let all = values.iter().chain(&flags).flat_map(|text| unknown::words(text));
    let passes_through = |word: &&str| {
        ["name", "arn", "id", "endpoint", "role"].iter().any(|end| word.contains(&format!("{end}~")))
    };
    open.extend(all.filter(|word| !passes_through(word)).map(String::from).collect_vec());
    (values, flags, open)
}
