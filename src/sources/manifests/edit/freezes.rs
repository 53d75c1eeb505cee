//! Writes dated freezes into a file and takes them out again, which leaves it as it was, byte for byte.
//!
//! Where a freeze needs something that the pool lacks, an annotation remembers how that was written.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::splice::Item;
use super::text::{Change, Editor, indented};
use super::{Refusal, is_hcl, normal, replace};
use crate::core::karpenter::budget::Draft;
use crate::core::karpenter::pool::{
    BEFORE_FREEZE_ANNOTATION, Extent, FREEZE_ANNOTATION, default_budgets, slot,
};
use crate::core::review::plan::Freezing;
use crate::sources::manifests::search::BUDGETS;
use crate::sources::manifests::tree::Tree;
use crate::sources::manifests::{File, Manifest, formats};

const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];
const DISRUPTION: [&str; 2] = ["spec", "disruption"];

/// Makes all of these edits to one file, or none.
pub fn write(edits: &[(&Manifest, &Freezing)]) -> Result<(), Refusal> {
    let file = file_of(edits).ok().filter(|file| file.is_on_disk).ok_or(Refusal::NotAFile)?;
    let new = edited(edits)?;
    if new == file.source.text { Ok(()) } else { replace(&file.path, &file.source.text, &new) }
}

fn file_of<'a>(edits: &[(&'a Manifest, &Freezing)]) -> Result<&'a File, Refusal> {
    edits.first().and_then(|(manifest, _)| manifest.file.as_deref()).ok_or(Refusal::NotAFile)
}

/// The text of their file with all of these edits.
pub fn edited(edits: &[(&Manifest, &Freezing)]) -> Result<String, Refusal> {
    let file = file_of(edits)?;
    let mut text = Text { file, text: file.source.text.clone(), pools: Vec::new(), index: 0 };
    text.read();
    let mut meant = text.pools.iter().map(Tree::to_json).collect_vec();
    for (manifest, freezing) in edits.iter().filter(|(_, freezing)| !freezing.is_empty()) {
        if manifest.pool.extent != Extent::Whole && !manifest.pool.states_budgets() {
            return Err(Refusal::BudgetsElsewhere);
        }
        text.index = manifest.index;
        text.apply(freezing)?;
        let document = meant.get_mut(manifest.index).ok_or(Refusal::ReadsOtherwise)?;
        *slot(document, &BUDGETS) = json!(freezing.budgets());
        *slot(document, &[ANNOTATIONS[0], ANNOTATIONS[1], FREEZE_ANNOTATION]) = json!(freezing.text());
    }
    let is_as_meant =
        text.pools.iter().map(|tree| meaning(tree.to_json())).eq(meant.into_iter().map(meaning));
    if is_as_meant { Ok(text.text) } else { Err(Refusal::ReadsOtherwise) }
}

/// With the defaults that a freeze may have to write out.
fn meaning(mut document: Value) -> Value {
    let budgets = slot(&mut document, &BUDGETS);
    let written = if budgets.is_null() { default_budgets() } else { budgets.take() };
    *budgets = json!(written.as_array().map(|all| all.iter().map(Draft::written).collect_vec()));
    let wait = slot(&mut document, &[DISRUPTION[0], DISRUPTION[1], "consolidateAfter"]);
    if *wait == "0s" {
        wait.take();
    }
    slot(&mut document, &[ANNOTATIONS[0], ANNOTATIONS[1], BEFORE_FREEZE_ANNOTATION]).take();
    normal(document)
}

/// A file's text, which is read again after each step.
struct Text<'a> {
    file: &'a File,
    text: String,
    pools: Vec<Tree>,
    /// That of the pool that is being edited.
    index: usize,
}

impl Text<'_> {
    fn read(&mut self) {
        self.pools = formats::read(&self.file.path, &self.text, self.file.mode)
            .pools
            .into_iter()
            .map(|found| found.tree)
            .collect();
    }

    fn editor(&self) -> Result<Editor<'_>, Refusal> {
        let root = self.pools.get(self.index).ok_or(Refusal::ReadsOtherwise)?;
        Ok(Editor { text: &self.text, root, is_hcl: is_hcl(self.file) })
    }

    fn change(&mut self, (range, text): Change) {
        self.text.replace_range(range, &text);
        self.read();
    }

    fn value(&self, path: &[&str]) -> Option<Value> {
        Some(self.pools.get(self.index)?.at(path)?.to_json())
    }

    fn apply(&mut self, freezing: &Freezing) -> Result<(), Refusal> {
        let mut before = self.memo();
        if !freezing.added.is_empty() && self.value(&BUDGETS).is_none_or(|budgets| budgets.is_null()) {
            self.write_defaults(&mut before)?;
        }
        for draft in &freezing.added {
            let item =
                Item { key: None, value: json!(draft), lines: Draft::yaml(std::slice::from_ref(draft)) };
            self.change(self.editor()?.append(&BUDGETS, item)?);
        }
        for index in freezing.removed.iter().sorted().rev() {
            self.change(self.editor()?.remove(&BUDGETS, *index)?);
            // A list of lines that has lost its last would read as the default budget.
            if self.value(&BUDGETS) == Some(Value::Null) {
                self.change(self.editor()?.fill(&BUDGETS, &json!([]))?.0);
            }
        }
        for (old, new) in freezing.declared.iter().tuple_windows() {
            self.annotate(FREEZE_ANNOTATION, old.as_deref(), new.as_deref(), &mut before)?;
        }
        self.settle(before, freezing.text().is_some())
    }

    /// By the key that was filled in: how it was spelt, or null if it was missing.
    fn memo(&self) -> Map<String, Value> {
        let text =
            self.value(&[ANNOTATIONS[0], ANNOTATIONS[1], BEFORE_FREEZE_ANNOTATION]).unwrap_or_default();
        text.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The freeze would otherwise take the place of the default budget.
    fn write_defaults(&mut self, before: &mut Map<String, Value>) -> Result<(), Refusal> {
        let budgets = [
            vec!["budgets:".into()],
            indented(Draft::yaml(&[Draft { nodes: "10%".into(), ..Draft::default() }]), "  "),
        ]
        .concat();
        let (path, value, lines) = match self.value(&DISRUPTION).unwrap_or_default() {
            Value::Null => {
                let settings = self.default_settings();
                let wait = settings.get("consolidateAfter").map(|_| "consolidateAfter: 0s".into());
                (
                    &DISRUPTION[..],
                    settings,
                    [vec!["disruption:".into()], indented(wait.into_iter().chain(budgets).collect(), "  ")]
                        .concat(),
                )
            }
            _ => (&BUDGETS[..], default_budgets(), budgets),
        };
        let spelt = self.create(path, value, lines)?;
        before.insert(path[path.len() - 1].into(), spelt.into());
        Ok(())
    }

    /// Some releases default `consolidateAfter` only while there is no `disruption` at all.
    fn default_settings(&self) -> Value {
        match self.value(&["apiVersion"]).is_some_and(|version| version == "karpenter.sh/v1beta1") {
            true => json!({"budgets": default_budgets()}),
            false => json!({"consolidateAfter": "0s", "budgets": default_budgets()}),
        }
    }

    /// For a key that is missing or has no value. In the latter case it returns how that was spelt.
    fn create(&mut self, path: &[&str], value: Value, lines: Vec<String>) -> Result<Option<String>, Refusal> {
        let (editor, (key, holder)) = (self.editor()?, path.split_last().ok_or(Refusal::Shape)?);
        let (change, spelt) = match self.value(path) {
            Some(_) => editor.fill(path, &value).map(|(change, spelt)| (change, Some(spelt)))?,
            None => (editor.append(holder, Item { key: Some(key), value, lines })?, None),
        };
        self.change(change);
        Ok(spelt)
    }

    /// Undoes [`Self::create`].
    fn restore(&mut self, path: &[&str], spelt: Option<&str>) -> Result<(), Refusal> {
        let (editor, (key, holder)) = (self.editor()?, path.split_last().ok_or(Refusal::Shape)?);
        let index = editor
            .root
            .at(holder)
            .and_then(|holder| holder.entries().iter().position(|entry| entry.key == *key));
        let emptied = spelt.and_then(|spelt| editor.empty(path, spelt));
        self.change(emptied.map_or_else(|| editor.remove(holder, index.ok_or(Refusal::Shape)?), Ok)?);
        Ok(())
    }

    fn annotate(
        &mut self,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
        before: &mut Map<String, Value>,
    ) -> Result<(), Refusal> {
        let (path, line) = ([ANNOTATIONS[0], ANNOTATIONS[1], key], format!("{key}: {}", json!(new)));
        let count = self.value(&ANNOTATIONS).and_then(|all| Some(all.as_object()?.len())).unwrap_or(0);
        match (old, new) {
            _ if old == new => {}
            (Some(old), Some(new)) => self.change(self.editor()?.respell(&path, old, new)?),
            (None, _) if count > 0 => _ = self.create(&path, json!(new), vec![line])?,
            (None, _) => {
                let spelt = self.create(
                    &ANNOTATIONS,
                    json!({key: new}),
                    vec!["annotations:".into(), format!("  {line}")],
                )?;
                before.extend(spelt.map(|spelt| (ANNOTATIONS[1].into(), spelt.into())));
            }
            (_, None) if count > 1 => self.restore(&path, None)?,
            (_, None) => self.restore(&ANNOTATIONS, before.get(ANNOTATIONS[1]).and_then(Value::as_str))?,
        }
        Ok(())
    }

    /// Puts back what no freeze needs any more, unless someone has changed it, and remembers the rest.
    fn settle(&mut self, mut before: Map<String, Value>, is_declared: bool) -> Result<(), Refusal> {
        for (path, default) in [(&BUDGETS[..], default_budgets()), (&DISRUPTION[..], self.default_settings())]
        {
            if self.value(path) == Some(default)
                && let Some(spelt) = before.shift_remove(path[path.len() - 1])
            {
                self.restore(path, spelt.as_str())?;
            }
        }
        let path = [ANNOTATIONS[0], ANNOTATIONS[1], BEFORE_FREEZE_ANNOTATION];
        let (old, new) =
            (self.value(&path), (is_declared && !before.is_empty()).then(|| json!(before).to_string()));
        let old = old.as_ref().and_then(Value::as_str);
        if old != new.as_deref() {
            self.annotate(BEFORE_FREEZE_ANNOTATION, old, None, &mut before)?;
            self.annotate(BEFORE_FREEZE_ANNOTATION, None, new.as_deref(), &mut before)?;
        }
        Ok(())
    }
}
