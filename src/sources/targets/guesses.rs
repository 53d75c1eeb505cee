//! Values that seem to be meant for a chart, though no target is declared with them.
//!
//! A change to the chart can leave its own defaults alone, and yet open a pool that gets those values.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::bearing::Change;
use super::checkout::relative;
use super::helm::Chart;
use super::leaves::{self, Document};
use super::pairing::{self, Link, targets_of};
use super::side::{self, Side};
use super::target::{Role, Target};
use crate::core::basics::time::Time;
use crate::core::karpenter::release::Release;
use crate::core::review::diff::{Diff, Pair};
use crate::sources::manifests::formats::{Format, documents};
use crate::sources::manifests::{Manifest, Unchecked, render};

/// Returns what is in doubt, and the names of the changed charts that render no pool with any values.
pub fn weigh(
    sides: &[Side; 2],
    links: &[Link],
    may_render: bool,
    at: Time,
) -> (Vec<Unchecked>, BTreeSet<String>) {
    let (mut unchecked, mut idle) = (Vec::new(), BTreeSet::new());
    let [Some(old_checkout), Some(checkout)] =
        sides.each_ref().map(|side| side.checkout.as_ref().filter(|_| !side.is_given))
    else {
        return (unchecked, idle);
    };
    for link in links {
        let [Some(old), Some(new)] = targets_of(sides, *link) else { continue };
        let chart_of = |side: usize, target: &Target| {
            sides[side].found.open_charts.iter().find(|chart| chart.folder() == target.folder)
        };
        let (Some(before), Some(after)) = (chart_of(0, old), chart_of(1, new)) else { continue };
        if [old, new].iter().any(|target| {
            target.role != Role::Defaults || target.obstacle.is_some() && !target.lacks_values()
        }) {
            continue;
        }
        // The change may be that the chart no longer reads them.
        let found = [before, after]
            .into_iter()
            .flat_map(|chart| values_for(chart, after.folder(), &sides[1]))
            .unique()
            .collect_vec();
        let with = |chart: &Chart, values: &String| {
            let mut target = Target::default();
            chart.install(&mut target, std::slice::from_ref(values), &[]);
            target
        };
        let mut guessed =
            found.iter().map(|(_, values)| [with(before, values), with(after, values)]).collect_vec();
        side::render(
            guessed.iter_mut().flat_map(|both| [old_checkout, checkout].into_iter().zip(both)).collect(),
            may_render,
        );

        let own = sides
            .iter()
            .zip([old, new])
            .flat_map(|(side, own)| side.targets().iter().filter(|other| other.folder == own.folder));
        if own.chain(guessed.iter().flatten()).all(|target| target.contents.pools.is_empty())
            && new.obstacle.is_none()
        {
            idle.insert(new.name.clone());
        }
        for ((path, _), _) in found.iter().zip(&guessed).filter(|(_, both)| may_loosen(both, at)) {
            let why = format!(
                "it seems to have values for the chart {}, and with them the change may allow more disruption. Declare that target in .karpenter-audit.yaml",
                new.name
            );
            let command = render::compared(&checkout.typed(path), "");
            unchecked.push(Unchecked::new(checkout.shown(path), None, &why, command));
        }
    }
    (unchecked, idle)
}

fn may_loosen([old, new]: &[Target; 2], at: Time) -> bool {
    let loosens = |[old, new]: [Option<&Manifest>; 2]| {
        let [old, new] = [old, new].map(|one| one.map(|one| &one.pool));
        Diff::of(Pair { old, new, release: Release::default(), size: None, at }).may_loosen()
    };
    old.obstacle.is_none()
        && pairing::pools(&old.contents.pools, &new.contents.pools).into_iter().any(loosens)
}

/// Each with its file: a file of values, or those that a HelmRelease or an Application has in it.
fn values_for(chart: &Chart, folder: &Path, side: &Side) -> Vec<(PathBuf, String)> {
    let Some(checkout) = &side.checkout else { return Vec::new() };
    let accounted = BTreeSet::from_iter(
        side.targets().iter().filter(|target| target.folder == folder).flat_map(Target::accounts_for),
    );
    let mut found = Vec::new();
    for file in side.files.iter().filter(|file| Format::of(&file.path) == Some(Format::Yaml)) {
        let Some(real) = file.real.as_ref().ok().filter(|real| !accounted.contains(real)) else { continue };
        let text = checkout.any_text(real);
        for text in documents::split(&text)
            .into_iter()
            .map(|range| &text[range])
            .filter(|text| chart.dial.may_be_in(text))
        {
            let (document, texts) = (Document::of(text, true), [text.to_owned()]);
            let change = Change { path: &file.path, old: &[], new: &texts };
            if document.leaves.iter().any(chart.dial.setters(&document, &change)) {
                let values = leaves::parse(text)
                    .and_then(|all| if document.kind.is_some() { inline_values(&all) } else { Some(all) });
                found.extend(
                    values
                        .filter(|values| values.is_object() && !text.contains("{{"))
                        .map(|values| (file.path.clone(), values.to_string())),
                );
            }
        }
    }
    found.retain(|(path, _)| !relative(path, folder).starts_with("tests"));
    found
}

fn inline_values(value: &Value) -> Option<Value> {
    match (value.get("valuesObject").or(value.get("values")), value) {
        (Some(Value::String(text)), _) => leaves::parse(text),
        (Some(values @ Value::Object(_)), _) => Some(values.clone()),
        (_, Value::Object(fields)) => fields.values().find_map(inline_values),
        (_, other) => other.as_array()?.iter().find_map(inline_values),
    }
}
