//! Prints plans, or writes them into their files.

use anyhow::{anyhow, bail};
use itertools::Itertools;

use super::pools::{self, Chosen};
use crate::commands::{self, Outcome, print_json, tell};
use crate::core::basics::text::list;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::gitops::Reconciler;
use crate::core::review::plan::{Freezing, Plan};
use crate::outputs::terminal::script::{self, Patch};
use crate::outputs::words::plan::{about_repair, loss, undone_by, warning};
use crate::outputs::{json, terminal};
use crate::sources::manifests::Manifest;
use crate::sources::manifests::edit::{self, Edit, Refusal, freezes};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    #[value(alias = "text")]
    Yaml,
    Json,
    Script,
}

pub struct Planned<'a> {
    pub chosen: &'a Chosen,
    pub plan: Plan,
    /// Set if the plan only adds or takes out dated freezes.
    pub freezing: Option<Freezing>,
}

pub fn without_pool(plan: &Plan, output: Output) -> anyhow::Result<Outcome> {
    if output == Output::Json {
        print_json(&plan.patch())?
    } else {
        commands::print(&terminal::plan::render(plan))?
    }
    remarks(plan).for_each(|(level, text)| tell(level, text));
    Ok(Outcome::Fine)
}

pub fn print(all: &[Planned], output: Output, may_be_several: bool) -> anyhow::Result<Outcome> {
    match output {
        _ if all.is_empty() => {}
        Output::Script => {
            if let Some(nameless) = all.iter().find(|one| one.plan.target.is_none()) {
                bail!("{} is no NodePool with a name, so it cannot be patched", nameless.chosen.label());
            }
            let patches = all.iter().map(|Planned { chosen, plan, .. }| Patch {
                flags: pools::flags(&chosen.cluster),
                pool: &chosen.pool,
                plan,
            });
            commands::print(&script::render(&patches.collect_vec()))?
        }
        _ if !all.iter().map(|one| &one.chosen.cluster.context).all_equal() => {
            bail!("a patch does not say which cluster it is for. Give --output script")
        }
        Output::Yaml => {
            commands::print(&all.iter().map(|one| terminal::plan::render(&one.plan)).join("---\n"))?
        }
        Output::Json if may_be_several => print_json(&all.iter().map(|one| one.plan.patch()).collect_vec())?,
        Output::Json => print_json(&all[0].plan.patch())?,
    }
    Ok(Outcome::Fine)
}

/// It keeps only the plans whose file could be edited.
pub fn write(all: &mut Vec<Planned>) -> anyhow::Result<Outcome> {
    let file_of = |one: &Planned| {
        one.chosen.manifest.as_ref().map(|manifest| manifest.source.name.clone()).unwrap_or_default()
    };
    let mut refused = Vec::new();
    for of_file in all.chunk_by(|one, next| file_of(one) == file_of(next)) {
        let file = file_of(&of_file[0]);
        match write_file(of_file) {
            Ok(has_changed) => tell(
                "note",
                format!("{file} {}", if has_changed { "has been edited" } else { "already has this plan" }),
            ),
            Err(why) => {
                let error = anyhow!(
                    "{file} was not edited, because {why}. Leave out --write, and copy from the patch"
                );
                if of_file.len() == all.len() {
                    return Err(error);
                }
                tell("error", error);
                refused.push(file);
            }
        }
    }
    all.retain(|one| !refused.contains(&file_of(one)));
    Ok(if refused.is_empty() { Outcome::Fine } else { Outcome::Incomplete })
}

/// Returns whether the file changed.
fn write_file(all: &[Planned]) -> Result<bool, Refusal> {
    let manifests = all.iter().filter_map(|one| Some((one.chosen.manifest.as_ref()?, one)));
    if let Some(edits) = manifests
        .clone()
        .map(|(manifest, one)| Some((manifest, one.freezing.as_ref()?)))
        .collect::<Option<Vec<_>>>()
    {
        freezes::write(&edits)?;
        return Ok(edits.iter().any(|(_, freezing)| !freezing.is_empty()));
    }
    let has_no_place = |(manifest, one): (&Manifest, &Planned)| {
        matches!(
            edit::check(&Edit { manifest, budgets: &one.plan.budgets, annotations: &one.plan.annotations }),
            Err(Refusal::NoPlaceForAnnotations)
        )
    };
    let edits = manifests.clone().map(|(manifest, one)| Edit {
        manifest,
        budgets: &one.plan.budgets,
        annotations: if has_no_place((manifest, one)) { &[] } else { &one.plan.annotations },
    });
    let has_changed = edit::write(&edits.collect_vec())?;
    manifests
        .filter(|one| has_no_place(*one))
        .for_each(|(manifest, one)| ask_for_annotations(manifest, &one.plan));
    Ok(has_changed)
}

fn ask_for_annotations(manifest: &Manifest, plan: &Plan) {
    let annotations = list(
        plan.annotations
            .iter()
            .filter_map(|(key, value)| Some(format!("`{key}: {}`", json::compact(value.as_ref()?)))),
    );
    if !annotations.is_empty() {
        tell(
            "warning",
            format!(
                "{} has no place for annotations, so only its budgets were written. Add {annotations} to the NodePool's own \
                 metadata.annotations, in the template or through the chart's value for them. Until then the exporter does not know what you meant",
                manifest.source.name
            ),
        );
    }
}

/// What is the same for every pool is said once.
pub fn remark(all: &[Planned], may_be_several: bool) {
    let each = all.iter().flat_map(|one| {
        let reconciler =
            Reconciler::of(&one.chosen.pool.document["metadata"]).filter(|_| one.chosen.manifest.is_none());
        remarks(&one.plan)
            .chain(reconciler.map(|found| ("warning", undone_by(&found))))
            .map(|remark| (remark, one.chosen.label()))
    });
    let each = each.collect_vec();
    for remark @ (level, text) in each.iter().map(|(remark, _)| remark).unique() {
        let pools = each.iter().filter(|(own, _)| own == remark).map(|(_, label)| label).collect_vec();
        let is_general = !may_be_several || pools.len() == all.len() && all.len() > 1;
        tell(level, if is_general { text.clone() } else { format!("{}: {text}", list(pools)) });
    }
}

fn remarks(plan: &Plan) -> impl Iterator<Item = (&'static str, String)> {
    let loosened = plan.loosened.iter().map(|shift| {
        let sentence = shift.describe(plan.zone);
        ("loosens", if shift.reasons == [Reason::Unhealthy] { about_repair(&sentence) } else { sentence })
    });
    loosened
        .chain(plan.losses.iter().map(|one| ("note", loss(one))))
        .chain(plan.warnings.iter().map(|one| ("warning", warning(one))))
}
