//! Finds the pools in a parsed document, wherever they are: whole ones, patches, a chart's values, and
//! fragments as people paste them. Each is rooted like a whole NodePool.

use serde_json::Value;

use super::formats::{self, Gap, Mode, Reading};
use super::mentions::{self, is_budgets_key, plain};
use super::plan;
use super::tree::{Entry, Shape, Tree};
use crate::core::basics::duration;
use crate::core::karpenter::budget::Budget;
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::{DISRUPTION_FIELDS, Extent};
use crate::core::karpenter::release::Release;

pub const TEMPLATED: &str = "its budgets are filled in by a template";
pub const BY_FIELD: &str = "it sets only some fields of the budgets, and the others are set elsewhere";
const OWN_FORM: &str = "its budgets are not in Karpenter's own form, so their meaning depends on a template";
const EMPTY: &str = "its empty list of budgets limits nothing if a template passes it on, and gives Karpenter's default budget if the template drops it";

pub const BUDGETS: [&str; 3] = ["spec", "disruption", "budgets"];

#[derive(Debug)]
pub struct Found {
    pub tree: Tree,
    pub extent: Extent,
}

impl Found {
    pub fn budgets(&self) -> Option<&Entry> {
        self.tree.at(&BUDGETS[..2])?.entry("budgets")
    }

    /// Where a template decides what its budgets are.
    pub fn gap(&self) -> Option<Gap> {
        let open = (1..=2).filter_map(|depth| self.tree.at(&BUDGETS[..depth])).find(|tree| tree.is_unknown());
        let at = open.map(|tree| tree.span.start);
        let at = at.or_else(|| {
            self.budgets().filter(|entry| entry.value.has_unknown()).map(|entry| entry.key_span.start)
        });
        at.map(|at| Gap::new(at, TEMPLATED))
    }
}

pub struct Search<'a> {
    /// What the trees were parsed from.
    pub text: &'a str,
    pub mode: Mode,
    pub reading: &'a mut Reading,
}

/// Where in its document a tree stands.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    key: &'a str,
    /// The best name so far for a pool below.
    name: Option<&'a str>,
    /// The `expireAfter` of the map that holds it.
    expiry: Option<&'a Entry>,
    /// Something around it may still change it.
    is_part: bool,
    is_in_config_map: bool,
}

/// A map, with what its entries need to know of each other.
struct Holder<'a> {
    tree: &'a Tree,
    policy: Option<&'a Entry>,
    wait: Option<&'a Entry>,
    expiry: Option<&'a Entry>,
}

impl<'a> Holder<'a> {
    fn of(tree: &'a Tree) -> Self {
        let find = |wanted: &str| tree.entries().iter().find(|entry| plain(&entry.key).ends_with(wanted));
        Self {
            tree,
            policy: find("consolidationpolicy"),
            wait: find("consolidateafter"),
            expiry: find("expireafter"),
        }
    }

    /// The name that it gives to a pool below it.
    fn name(&self) -> Option<&'a str> {
        let own = ["name", "nodepool_name"].iter().find_map(|key| self.tree.text(key));
        own.filter(|_| self.tree.get("chart").is_none())
            .or_else(|| self.tree.get("target")?.text("name"))
            .or_else(|| self.tree.get("metadata")?.text("name"))
    }
}

impl Search<'_> {
    pub fn document(&mut self, tree: &Tree) {
        let is_list = tree.text("kind").is_none_or(|kind| kind.ends_with("List"));
        match &tree.shape {
            Shape::List(items) if self.mode.is_pasted && items.first().is_some_and(is_pasted_budget) => {
                self.push(tree.clone().under(&BUDGETS), Extent::Whole)
            }
            Shape::List(items) if !is_json_patch(items) => items.iter().for_each(|item| self.document(item)),
            _ if let Some(items) = tree.get("items").filter(|_| is_list) => self.document(items),
            // The rest of `terraform show -json` repeats this, or is the state before the plan.
            _ if tree.get("terraform_version").is_some() && tree.get("format_version").is_some() => {
                let values = tree.get("planned_values").or(tree.get("values"));
                values.into_iter().for_each(|values| self.visit(values, Context::default()));
                self.reading.gaps.extend(plan::late_manifests(tree));
            }
            _ if let Some(pool) = as_pasted(tree).filter(|_| self.mode.is_pasted && !self.mode.is_patch) => {
                self.push(pool, Extent::Whole)
            }
            _ if is_pool(tree) && self.mode.is_pasted && !self.mode.is_patch => {
                let has_template = tree.at(&["spec", "template"]).is_some();
                self.pool(tree, if has_template { Extent::Whole } else { Extent::Part })
            }
            _ if is_pool(tree) && self.mode.is_rendered => self.pool(tree, Extent::Whole),
            _ => {
                self.reading.is_indirect |= tree.get("kind").is_none();
                let is_in_config_map = tree.text("kind") == Some("ConfigMap");
                self.visit(
                    tree,
                    Context { is_part: self.mode.is_patch, is_in_config_map, ..Context::default() },
                )
            }
        }
    }

    fn push(&mut self, mut tree: Tree, extent: Extent) {
        if self.mode.is_pattern {
            tree.change_texts(&mentions::with_placeholders);
        }
        self.reading.pools.push(Found { tree, extent });
    }

    fn gap(&mut self, at: usize, why: &'static str) {
        self.reading.gaps.push(Gap::new(at, why));
    }

    fn visit(&mut self, tree: &Tree, context: Context) {
        match &tree.shape {
            Shape::Scalar(value) => {
                value.as_str().into_iter().for_each(|text| self.string(text, tree, context))
            }
            Shape::Unknown(parts) => {
                parts.iter().for_each(|part| self.visit(part, Context { is_part: true, ..context }))
            }
            Shape::List(items) if is_json_patch(items) => {
                items.iter().for_each(|item| self.operation(item, context))
            }
            Shape::List(items) => items.iter().for_each(|item| self.visit(item, context)),
            Shape::Map(_) if is_pool(tree) => {
                let is_whole =
                    !context.is_part && tree.at(&["spec", "template", "spec", "nodeClassRef"]).is_some();
                self.pool(tree, if is_whole { Extent::Whole } else { Extent::Part })
            }
            Shape::Map(_) if is_class(tree) && !context.is_part => {
                self.reading.classes.push(NodeClass::read(&tree.to_json()))
            }
            Shape::Map(entries) => {
                let holder = Holder::of(tree);
                let context = Context { name: holder.name().or(context.name), ..context };
                entries.iter().for_each(|entry| self.entry(&holder, entry, context))
            }
        }
    }

    fn pool(&mut self, tree: &Tree, extent: Extent) {
        let mut pool = tree.clone();
        // Kustomize pays no heed to the apiVersion of a patch that has a target.
        if self.mode.is_patch
            && !tree.text("apiVersion").is_some_and(|version| version.starts_with("karpenter.sh/"))
        {
            pool.retain(|key| key != "apiVersion");
        }
        self.push(pool, extent);
        let computed = (1..=2).filter_map(|depth| tree.at(&BUDGETS[..depth])).find(|part| part.is_unknown());
        let name = tree.get("metadata").and_then(|metadata| metadata.text("name"));
        computed
            .into_iter()
            .for_each(|part| self.visit(part, Context { key: "disruption", name, ..Context::default() }));
    }

    fn entry(&mut self, map: &Holder, entry: &Entry, context: Context) {
        let (holder, key) = (map.tree, &*entry.key);
        let is_copy = match key {
            "openAPIV3Schema" | "sensitive_values" => true,
            "yaml_body_parsed" => holder.get("yaml_body").is_some(),
            "object" => holder.get("manifest").is_some(),
            "metadata" => holder.get("values").is_some() && holder.get("chart").is_some(),
            _ => key.ends_with("last-applied-configuration"),
        };
        if is_copy || is_budgets_key(key) && self.values(map, entry, context) {
            return;
        }
        if is_field_path(key) {
            self.gap(entry.key_span.start, BY_FIELD);
        }
        let is_generic = plain(key).contains("disruption")
            || ["spec", "values", "valuesObject", "helm", "source", "patch", "type"].contains(&key)
            || key == "default" && holder.get("type").is_some();
        let inner = Context {
            key: if ["type", "default"].contains(&key) && is_generic { context.key } else { key },
            name: if is_generic { context.name } else { Some(key) },
            expiry: map.expiry,
            is_part: context.is_part
                || key.starts_with("patch")
                || key == "base" && holder.get("patches").is_some(),
            ..context
        };
        self.visit(&entry.value, inner);
    }

    /// Charts and modules take a `disruption` block, or its budgets alone. Returns whether these are Karpenter's.
    fn values(&mut self, holder: &Holder, entry: &Entry, context: Context) -> bool {
        // A Terraform variable has them one level down.
        let list = entry.value.get("default").unwrap_or(&entry.value);
        let (policy, after) = (holder.policy, holder.wait);
        let is_disruption = |key: &str| {
            ["disruption", "consolidation"].iter().any(|word| plain(key).contains(word))
                && !plain(key).contains("poddisruption")
        };
        let by_context =
            policy.is_some() || after.is_some() || is_disruption(context.key) || is_disruption(&entry.key);
        let by_shape = list.items().iter().any(looks_like_budget);
        if !(by_context || by_shape) || !list.entries().is_empty() && list.get("nodes").is_none() {
            return false;
        }
        let mut list = list.clone();
        let is_tidy =
            if let Shape::List(items) = &mut list.shape { items.iter_mut().all(tidy_budget) } else { false };
        match &list.shape {
            Shape::List(items) if items.is_empty() => {
                self.gap(entry.key_span.start, EMPTY);
                return true;
            }
            _ if is_tidy || list.is_null() || list.is_unknown() => {}
            _ => {
                self.gap(entry.key_span.start, OWN_FORM);
                return true;
            }
        }

        let is_policy = |text: &str| Release::default().newest().consolidation_policies.contains(&text);
        let is_wait = |text: &str| {
            text == "Never"
                || duration::parse(text)
                    .is_ok_and(|wait| !text.contains('.') && wait.num_seconds() >= 0 && text != "0")
        };
        let is_old =
            policy.as_ref().is_some_and(|policy| policy.value.as_text().is_some_and(|text| !is_policy(text)));
        let expiry = holder.expiry.or(context.expiry).filter(|_| !is_old);
        let setting = |found: Option<&Entry>, key: &str, is_valid: &dyn Fn(&str) -> bool| {
            found
                .filter(|found| found.value.as_text().is_some_and(is_valid))
                .map(|found| Entry { key: key.into(), ..found.clone() })
        };
        let settings = [
            Some(Entry { key: "budgets".into(), key_span: entry.key_span.clone(), value: list }),
            setting(policy, "consolidationPolicy", &is_policy),
            setting(after, "consolidateAfter", &is_wait),
        ];
        let map = |entries: Vec<Entry>| Tree { span: entry.key_span.clone(), shape: Shape::Map(entries) };
        let mut pool = map(settings.into_iter().flatten().collect()).under(&BUDGETS[..2]);
        if let Some(expiry) = setting(expiry, "expireAfter", &is_wait) {
            pool.insert(&["spec", "template", "spec"], map(vec![expiry]));
        }
        self.push(named(pool, context.name), Extent::Values);
        true
    }

    /// One of a JSON patch.
    fn operation(&mut self, operation: &Tree, context: Context) {
        let path = Vec::from_iter(operation.text("path").unwrap_or_default().split('/').skip(1));
        let is_set = operation.text("op").is_some_and(|op| ["add", "replace"].contains(&op));
        match operation.entry("value") {
            Some(value) if is_set && path.len() > 1 && BUDGETS.starts_with(&path) => {
                let entry = Entry { key: path[path.len() - 1].into(), ..value.clone() };
                let tree = Tree { span: operation.span.clone(), shape: Shape::Map(vec![entry]) };
                self.push(named(tree.under(&path[..path.len() - 1]), context.name), Extent::Part)
            }
            _ if path.starts_with(&BUDGETS[..2]) && operation.text("op") != Some("test") => {
                self.gap(operation.span.start, BY_FIELD)
            }
            Some(value) => self.visit(&value.value, Context { is_part: true, ..context }),
            None => {}
        }
    }

    /// Wrappers hold YAML or JSON as text.
    fn string(&mut self, text: &str, tree: &Tree, context: Context) {
        if !mentions::may_concern_karpenter(text) {
            return;
        }
        if is_field_path(text) {
            self.gap(tree.span.start, BY_FIELD);
        } else if text.trim().contains('\n') || text.starts_with(['{', '[']) {
            let mut inner = formats::embedded(
                text,
                self.text,
                tree.span.start,
                Mode {
                    is_patch: context.is_part,
                    is_pattern: self.mode.is_pattern || context.is_in_config_map,
                    aliased: self.mode.aliased + self.reading.aliased,
                    ..self.mode
                },
            );
            for found in inner.pools.iter_mut().filter(|found| found.tree.get("metadata").is_none()) {
                found.tree = named(found.tree.clone(), context.name);
            }
            self.reading.append(inner);
        }
    }
}

fn named(mut pool: Tree, name: Option<&str>) -> Tree {
    if let Some(name) = name {
        let span = pool.span.clone();
        pool.insert(&["metadata", "name"], Tree { span, shape: Shape::Scalar(Box::new(name.into())) });
    }
    pool
}

/// As `helm --set` and Crossplane's patches name a field: `disruption.budgets[0].nodes`.
fn is_field_path(text: &str) -> bool {
    text.contains("disruption.budgets")
        && !text.contains(|character: char| character.is_whitespace() || character == '{')
}

fn is_json_patch(items: &[Tree]) -> bool {
    items.first().is_some_and(|first| first.get("op").is_some() && first.get("path").is_some())
}

/// Other programs have `budgets` too, of money or of bytes.
fn looks_like_budget(item: &Tree) -> bool {
    let own = item.entries().iter().filter(|field| Budget::FIELDS.contains(&&*field.key)).count();
    let has_nodes =
        item.get("nodes").is_some_and(|nodes| nodes.items().is_empty() && nodes.entries().is_empty());
    has_nodes && (own > 1 || own == item.entries().len()) || own > 1 && own == item.entries().len()
}

/// Leaves out what values use for "not set", and quotes a number as their template will. Returns
/// whether the budget then has Karpenter's own form.
fn tidy_budget(budget: &mut Tree) -> bool {
    let Shape::Map(fields) = &mut budget.shape else { return budget.is_unknown() };
    let is_unset =
        |value: Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    fields.retain(|field| !is_unset(field.value.to_json()));
    for field in fields.iter_mut().filter(|field| field.key == "nodes") {
        if let Shape::Scalar(value) = &mut field.value.shape
            && value.is_u64()
        {
            **value = value.to_string().into();
        }
    }
    let has = |key: &str| fields.iter().any(|field| field.key == key);
    has("schedule") == has("duration") && fields.iter().all(|field| Budget::FIELDS.contains(&&*field.key))
}

/// A slip in either name must come out as a finding, not as one pool fewer.
fn is_pool(tree: &Tree) -> bool {
    let karpenters =
        tree.text("apiVersion").map(|version| version.trim().to_lowercase().starts_with("karpenter.sh"));
    let named = tree.text("kind").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("NodePool"));
    let shaped = tree.at(&BUDGETS[..2]).is_some();
    // A reference to a pool, such as an owner's or a patch's target, has no more than its name.
    let has_body =
        tree.get("spec").is_some() || tree.get("metadata").is_some() || tree.get("disruption").is_some();
    match karpenters {
        Some(true) => named && has_body || shaped,
        Some(false) => named && shaped,
        None => named && tree.get("spec").is_some(),
    }
}

/// Every provider's kind ends alike. A reference to one has no `metadata`.
fn is_class(tree: &Tree) -> bool {
    tree.text("kind").is_some_and(|kind| kind.ends_with("NodeClass"))
        && ["apiVersion", "metadata"].iter().all(|key| tree.get(key).is_some())
}

/// A part of a pool that has no `kind`.
fn as_pasted(tree: &Tree) -> Option<Tree> {
    let has_settings = |tree: &Tree| DISRUPTION_FIELDS.iter().any(|key| tree.get(key).is_some());
    let is_spec = |spec: &Tree| {
        spec.get("disruption").is_some() || spec.at(&["template", "spec", "nodeClassRef"]).is_some()
    };
    let is_others = tree.text("apiVersion").is_some_and(|version| !version.starts_with("karpenter.sh"));
    let depth = match () {
        () if tree.get("kind").is_some() || is_others => return None,
        () if tree.get("spec").is_some_and(|spec| is_spec(spec) || has_settings(spec)) => 0,
        () if is_spec(tree) => 1,
        () if has_settings(tree) => 2,
        () => return None,
    };
    Some(tree.clone().under(&BUDGETS[..depth]))
}

fn is_pasted_budget(tree: &Tree) -> bool {
    tree.get("nodes").is_some_and(|nodes| matches!(nodes.shape, Shape::Scalar(_)))
        && tree.get("name").is_none()
}
