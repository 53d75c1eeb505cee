//! One call of a module: the values of its variables, locals and blocks, each worked out once.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use hcl::{Block, Body, Expression};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::expression::{Context, items_of_unknown};
use super::functions::{number, object, text};
use super::module::{Module, Modules, argument};
use super::types::conform;
use super::unknown;
use crate::sources::targets::checkout::{Checkout, relative};
use crate::sources::targets::leaves;

/// The key under which a resource has the unknown value that its other attributes come from.
pub const OTHER_ATTRIBUTES: &str = "‹other›";
const META_ARGUMENTS: [&str; 7] =
    ["count", "for_each", "depends_on", "provider", "providers", "lifecycle", "timeouts"];
/// In bytes of the values that are made. Locals that each double the last would otherwise never end.
const FUEL: usize = 256 << 20;
const DEEPEST: usize = 200;

/// Whether Terraform creates a block's object.
#[derive(Clone, PartialEq)]
pub enum Presence {
    Certain,
    /// It depends on this unknown value.
    Unknown(Value),
    /// Its `count` is 0, or its `for_each` is empty.
    Off,
}

/// A resource, or a call of a module that would have to be downloaded.
pub struct Created {
    pub address: String,
    pub of_type: String,
    pub arguments: Value,
    pub presence: Presence,
}

/// One evaluation of a root module.
pub struct Run<'a> {
    pub checkout: &'a Checkout,
    modules: &'a Modules,
    pub root: PathBuf,
    spent: Cell<usize>,
    depth: Cell<usize>,
    /// The real paths of the files that it has read.
    pub read: RefCell<BTreeSet<PathBuf>>,
    pub created: RefCell<Vec<Created>>,
    pub obstacle: RefCell<Option<String>>,
    pub mentions_karpenter: Cell<bool>,
}

pub struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.update(|depth| depth - 1);
    }
}

impl<'a> Run<'a> {
    pub fn new(checkout: &'a Checkout, modules: &'a Modules, root: PathBuf) -> Self {
        let (spent, depth, read, created, obstacle, mentions_karpenter) = Default::default();
        Self { checkout, modules, root, spent, depth, read, created, obstacle, mentions_karpenter }
    }

    pub fn has_fuel(&self) -> bool {
        self.spent.get() < FUEL
    }

    pub fn spend(&self, bytes: usize) {
        self.spent.update(|spent| spent + bytes);
    }

    pub fn charge(&self, value: &Value) {
        self.spend(size_of::<Value>() + value.as_str().map_or(0, str::len));
        value.as_array().into_iter().flatten().for_each(|item| self.charge(item));
        value.as_object().into_iter().flat_map(Map::values).for_each(|item| self.charge(item));
    }

    /// `None` once it is over a limit.
    pub fn descend(&self) -> Option<Level<'_>> {
        if !self.has_fuel() || self.depth.get() == DEEPEST {
            self.spend(FUEL * usize::from(self.has_fuel()));
            self.obstacle.replace(Some(format!(
                "it is over a limit: {DEEPEST} levels of nesting, or {} MiB of values",
                FUEL >> 20
            )));
            return None;
        }
        self.depth.update(|depth| depth + 1);
        Some(Level(&self.depth))
    }
}

pub struct Instance<'a> {
    pub run: &'a Run<'a>,
    module: Rc<Module>,
    /// The addresses of the calls that led here.
    prefix: String,
    given: Value,
    presence: Presence,
    known: RefCell<HashMap<String, Value>>,
}

impl<'a> Instance<'a> {
    /// `given` has the values of its variables.
    pub fn root(run: &'a Run<'a>, module: Rc<Module>, given: Value) -> Self {
        run.read.borrow_mut().extend(module.files.iter().flat_map(|file| file.real.clone()));
        run.mentions_karpenter.update(|so_far| so_far || module.mentions_karpenter);
        run.obstacle.replace_with(|first| first.take().or(module.obstacle.clone()));
        Self {
            run,
            module,
            prefix: String::new(),
            given,
            presence: Presence::Certain,
            known: RefCell::default(),
        }
    }

    /// Notes all that it creates, and returns its outputs.
    pub fn apply(&self) -> Value {
        let is_created =
            |address: &&String| !["var.", "output.", "data."].iter().any(|kind| address.starts_with(kind));
        self.module.blocks.keys().filter(is_created).for_each(|address| _ = self.value(address));
        object(
            self.module
                .names("output.")
                .map(|(name, _)| (name.into(), self.value(&format!("output.{name}")))),
        )
    }

    /// The locals that nothing has asked for.
    pub fn unused_locals(&self) -> Vec<Value> {
        let all = self.module.locals.keys().map(|name| format!("local.{name}"));
        let unused = all.filter(|address| !self.known.borrow().contains_key(address)).collect_vec();
        unused.iter().map(|address| self.value(address)).collect()
    }

    pub fn value(&self, address: &str) -> Value {
        if let Some(known) = self.known.borrow().get(address) {
            return known.clone();
        }
        // Two modules may use each other's outputs, and we take a module as a whole.
        let written = self
            .module
            .blocks
            .get(address)
            .filter(|_| address.starts_with("module."))
            .and_then(|body| hcl::format::to_string(body).ok());
        self.known.borrow_mut().insert(address.into(), unknown::attribute(address, &[json!(written)]));
        let value = self.work_out(address).unwrap_or_else(|| unknown::attribute(address, &[]));
        self.known.borrow_mut().insert(address.into(), value.clone());
        value
    }

    fn work_out(&self, address: &str) -> Option<Value> {
        let (context, (kind, name)) = (Context::new(self), address.split_once('.')?);
        let block = self.module.blocks.get(address);
        match kind {
            "path" if name == "module" => Some(
                PathBuf::from(".")
                    .join(relative(&self.module.folder, &self.run.root))
                    .to_string_lossy()
                    .trim_end_matches('/')
                    .into(),
            ),
            "path" => Some(".".into()),
            "local" => Some(context.value(self.module.locals.get(name)?)),
            "output" => Some(context.value(argument(block?, "value")?)),
            "var" => {
                let is_nullable = argument(block?, "nullable") != Some(&Expression::Bool(false));
                let given = self.given.get(name).filter(|value| is_nullable || !value.is_null()).cloned();
                let value = given.or_else(|| Some(context.value(argument(block?, "default")?)))?;
                Some(
                    argument(block?, "type")
                        .map_or(value.clone(), |of_type| conform(&context, of_type, value)),
                )
            }
            _ => Some(self.repeated(address, block?)),
        }
    }

    /// A block whose number is 0 or unknown is evaluated once all the same, to see what it would create.
    fn repeated(&self, address: &str, body: &Body) -> Value {
        let context = Context::new(self);
        let once = |names: Value, presence: Presence| {
            let presence = match (&self.presence, presence) {
                (outer, Presence::Certain) | (outer @ Presence::Off, _) => outer.clone(),
                (Presence::Unknown(outer), Presence::Unknown(own)) => Presence::Unknown(json!([outer, own])),
                (_, own) => own,
            };
            self.create(
                address,
                body,
                &context.with(names.as_object().cloned().unwrap_or_default()),
                presence,
            )
        };
        let counted = |index: usize| json!({"count": {"index": index}});
        let keyed = |key: &Value, value: &Value| json!({"each": {"key": key, "value": value}});
        let (how_many, is_count) = match (argument(body, "count"), argument(body, "for_each")) {
            (Some(count), _) => (context.value(count), true),
            (_, Some(items)) => (context.value(items), false),
            _ => return once(json!({}), Presence::Certain),
        };
        let all = match &how_many {
            _ if is_count => number(&how_many).map(|count| {
                (0..count as usize)
                    .take_while(|_| self.run.descend().is_some())
                    .map(|index| once(counted(index), Presence::Certain))
                    .collect()
            }),
            Value::Array(keys) => Some(object(
                keys.iter().filter_map(|key| Some((text(key)?, once(keyed(key, key), Presence::Certain)))),
            )),
            Value::Object(items) => Some(object(
                items
                    .iter()
                    .map(|(key, item)| (key.clone(), once(keyed(&json!(key), item), Presence::Certain))),
            )),
            _ => None,
        };
        let (key, item) = items_of_unknown(&how_many);
        let any = if is_count { counted(0) } else { keyed(&key, &item) };
        match all {
            Some(none) if none == json!([]) || none == json!({}) => {
                once(any, Presence::Off);
                none
            }
            Some(all) => all,
            None => unknown::attribute(address, &[once(any, Presence::Unknown(how_many.clone())), how_many]),
        }
    }

    /// Returns its attributes.
    fn create(&self, address: &str, body: &Body, context: &Context, presence: Presence) -> Value {
        self.run.spend(1_000);
        let (arguments, whole_address) = (arguments(body, context), format!("{}{address}", self.prefix));
        let of_type = address.trim_start_matches("data.").split('.').next().unwrap_or_default();
        if let Some(path) = self.module.local_source(body).filter(|_| of_type == "module") {
            return self.call(&whole_address, &path, arguments, presence);
        }
        let mut attributes = arguments.as_object().cloned().unwrap_or_default();
        if of_type == "module" {
            // An output is taken to follow the input of its name alone.
            let source = attributes.shift_remove("source").unwrap_or_default();
            attributes.iter_mut().for_each(|(name, value)| {
                *value = unknown::attribute(&format!("{address}.{name}"), &[source.clone(), value.take()])
            });
        }
        attributes.retain(|_, value| !value.is_null());
        attributes
            .insert(OTHER_ATTRIBUTES.into(), unknown::attribute(address, std::slice::from_ref(&arguments)));
        let manifest = arguments["yaml_body"]
            .as_str()
            .and_then(leaves::parse)
            .filter(|manifest| manifest["kind"].is_string());
        let more = match manifest {
            Some(manifest) => Some(json!({"kind": manifest["kind"], "name": manifest["metadata"]["name"]})),
            None if arguments["manifest"].is_object() => Some(json!({"object": arguments["manifest"]})),
            None => context.read_data(of_type, &arguments).filter(|_| address.starts_with("data.")),
        };
        attributes.extend(more.and_then(|more| more.as_object().cloned()).unwrap_or_default());
        if !address.starts_with("data.") {
            self.run.created.borrow_mut().push(Created {
                address: whole_address,
                of_type: of_type.into(),
                arguments,
                presence,
            });
        }
        attributes.into()
    }

    fn call(&self, address: &str, path: &std::path::Path, given: Value, presence: Presence) -> Value {
        let run = self.run;
        match (run.checkout.resolve(path), run.descend()) {
            (Ok(folder), Some(_level)) => {
                let called = Instance::root(run, run.modules.get(run.checkout, &folder, None), given);
                Instance { prefix: format!("{address}."), presence, ..called }.apply()
            }
            (folder, _) => {
                let source = folder.err().map(|why| why.to_string());
                let arguments = json!({"arguments": given, "unread": source});
                let outputs = unknown::attribute(address, std::slice::from_ref(&arguments));
                run.created.borrow_mut().push(Created {
                    address: address.into(),
                    of_type: "module".into(),
                    arguments,
                    presence,
                });
                outputs
            }
        }
    }
}

/// A block's arguments, with a list for each type of block inside it.
fn arguments(body: &Body, context: &Context) -> Value {
    let own = body.attributes().filter(|one| !META_ARGUMENTS.contains(&one.key()));
    let inner = body.blocks().filter(|block| !META_ARGUMENTS.contains(&block.identifier())).flat_map(
        |block| match (block.identifier(), block.labels().first()) {
            ("dynamic", Some(name)) => {
                dynamic(name.as_str(), block, context).into_iter().map(|one| (name.as_str(), one)).collect()
            }
            (name, _) => vec![(name, arguments(&block.body, context))],
        },
    );
    let inner = inner.into_group_map().into_iter().map(|(name, blocks)| (name.to_owned(), blocks.into()));
    object(own.map(|one| (one.key().to_owned(), context.value(one.expr()))).chain(inner))
}

fn dynamic(name: &str, block: &Block, context: &Context) -> Vec<Value> {
    let iterator = argument(&block.body, "iterator").map_or(name.into(), ToString::to_string);
    let content = |(key, value): (Value, Value)| {
        let inner = context.with([(iterator.clone(), json!({"key": key, "value": value}))]);
        block.body.blocks().next().map(|content| arguments(&content.body, &inner)).unwrap_or_default()
    };
    match argument(&block.body, "for_each").map(|items| context.value(items)).unwrap_or_default() {
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(index, item)| content((index.into(), item))).collect()
        }
        Value::Object(items) => items.into_iter().map(|(key, item)| content((key.into(), item))).collect(),
        open => vec![unknown::result("dynamic", &[content(items_of_unknown(&open)), open])],
    }
}
