//! The blocks of a Terraform module, by their addresses.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl::{Body, Expression, Structure};
use hcl_edit::visit_mut::VisitMut;
use itertools::Itertools;

use super::heredoc::Heredocs;
use crate::sources::targets::checkout::{Checkout, Listed, parent};

/// Each costs another reading of its file.
const MOST_REPEATED_KEYS: usize = 20;

#[derive(Default)]
pub struct Module {
    pub folder: PathBuf,
    pub files: Vec<Listed>,
    pub locals: BTreeMap<String, Expression>,
    /// `var.NAME`, `output.NAME`, `module.NAME`, `data.TYPE.NAME` and `TYPE.NAME`.
    pub blocks: BTreeMap<String, Body>,
    pub mentions_karpenter: bool,
    /// Why a file could not be read.
    pub obstacle: Option<String>,
}

pub fn is_module_file(path: &Path) -> bool {
    path.extension().is_some_and(|own| own == "tf" || own == "tofu")
}

pub fn argument<'a>(body: &'a Body, name: &str) -> Option<&'a Expression> {
    // An override comes later, and wins.
    body.attributes().rfind(|one| one.key() == name).map(|one| one.expr())
}

pub fn parse(checkout: &Checkout, real: &Path) -> Result<Body, String> {
    let failure = |why: String| format!("{} {why}", checkout.name(real));
    let text = checkout.text(real).map_err(|error| failure(format!("cannot be read: {error}")))?;
    let mut text = text.ok_or_else(|| failure("is not text".into()))?;
    let mut repeats = 0..MOST_REPEATED_KEYS;
    loop {
        let error = match hcl_edit::parser::parse_body(&text) {
            Ok(mut body) => {
                Heredocs(&text).visit_body_mut(&mut body);
                return Ok(body.into());
            }
            Err(error) => error,
        };
        // In Terraform the last of two equal keys wins. The parser refuses it, unless it is spelt otherwise.
        let (start, line) = (error.location().offset(), error.location().line());
        let key = text.get(start..).and_then(|rest| Some(rest[..rest.find(['=', '\n'])?].trim_end()));
        match key {
            Some(key) if error.message().contains("redefined object key") && repeats.next().is_some() => {
                let respelt =
                    if key.starts_with(['"', '(']) { format!("({key})") } else { format!("(\"{key}\")") };
                text.replace_range(start..start + key.len(), &respelt);
            }
            _ => return Err(failure(format!("is not valid HCL at line {line}: {}", error.message()))),
        }
    }
}

impl Module {
    pub fn of(checkout: &Checkout, folder: &Path, files: Vec<Listed>) -> Self {
        let mut module = Self { folder: folder.into(), ..Self::default() };
        let is_override = |file: &&Listed| {
            file.path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("override"))
        };
        for file in files.iter().sorted_by_key(is_override) {
            let real = file.real.clone().map_err(|why| format!("{} {why}", checkout.name(&file.path)));
            let text = real.as_ref().map(|real| checkout.any_text(real)).unwrap_or_default();
            module.mentions_karpenter |= text.contains("arpenter") || text.contains("NodePool");
            match real.and_then(|real| parse(checkout, &real)) {
                Ok(body) => module.add(body),
                Err(why) => module.obstacle = Some(why),
            }
        }
        Self { files, ..module }
    }

    fn add(&mut self, body: Body) {
        for block in body.into_blocks() {
            let labels = block.labels.iter().map(|label| label.as_str()).join(".");
            let address = match block.identifier.as_str() {
                "locals" => {
                    self.locals
                        .extend(block.body.into_attributes().map(|one| (one.key.to_string(), one.expr)));
                    continue;
                }
                "resource" => labels,
                "variable" => format!("var.{labels}"),
                kind @ ("output" | "module" | "data") => format!("{kind}.{labels}"),
                _ => continue,
            };
            self.blocks.entry(address).or_default().extend::<Vec<Structure>>(block.body.into_inner());
        }
    }

    pub fn names(&self, prefix: &'static str) -> impl Iterator<Item = (&str, &Body)> {
        self.blocks.iter().filter_map(move |(address, body)| Some((address.strip_prefix(prefix)?, body)))
    }

    /// The path that a `module` block calls, unless it has to be downloaded.
    pub fn local_source(&self, call: &Body) -> Option<PathBuf> {
        match argument(call, "source")? {
            Expression::String(path) if path.starts_with('.') => Some(self.folder.join(path)),
            _ => None,
        }
    }
}

/// Each is read once, however often it is called.
#[derive(Default)]
pub struct Modules(RefCell<HashMap<PathBuf, Rc<Module>>>);

impl Modules {
    /// `files` is given if the caller has already walked the folder.
    pub fn get(&self, checkout: &Checkout, folder: &Path, files: Option<Vec<Listed>>) -> Rc<Module> {
        let read = || {
            let is_own = |file: &Listed| parent(&file.path) == folder && is_module_file(&file.path);
            let files = files.unwrap_or_else(|| checkout.walk(folder)).into_iter().filter(is_own).collect();
            Rc::new(Module::of(checkout, folder, files))
        };
        self.0.borrow_mut().entry(folder.into()).or_insert_with(read).clone()
    }
}
