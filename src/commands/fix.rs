//! `lint --fix`.

use std::path::PathBuf;

use itertools::Itertools;

use super::release::Releases;
use super::tell;
use crate::core::basics::text::list;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Draft, Reason};
use crate::core::review::explain::may_budget_repair;
use crate::core::review::lint::{Severity, loosened, mend, tightened};
use crate::core::review::plan::Annotation;
use crate::sources::manifests::edit::{self, Edit};
use crate::sources::manifests::{Loaded, Manifest};

struct Mended<'a> {
    manifest: &'a Manifest,
    budgets: Vec<Draft>,
    annotations: Vec<Annotation>,
    rules: String,
    loosens: Vec<String>,
    shuts: Vec<String>,
}

impl<'a> Mended<'a> {
    fn of(manifest: &'a Manifest, releases: &Releases, least: Severity, now: Time) -> Option<Self> {
        let (old, release) = (&manifest.pool, releases.of(Some(&manifest.pool)));
        let (new, applied) = mend(old, release, now, least);
        let mut budgets = applied.last()?.fix.clone()?;
        for draft in budgets.iter_mut().filter(|draft| draft.comment.is_none()) {
            let mut earlier = applied.iter().flat_map(|finding| finding.fix.iter().flatten());
            draft.comment =
                earlier.find(|earlier| earlier.is_same(draft)).and_then(|earlier| earlier.comment.clone());
        }
        let annotations = applied.iter().rev().flat_map(|finding| finding.annotations.clone());
        let reasons = if may_budget_repair(old, release) { &Reason::ALL[..] } else { &Reason::EXCEPT_REPAIR };
        let (loosens, shuts) = match (&old.policy.budgets, &new.policy.budgets) {
            (Ok(before), Ok(after)) => {
                (loosened(old, reasons, before, after, now), tightened(old, reasons, before, after, now))
            }
            _ => (applied.iter().flat_map(|finding| finding.loosens.clone()).collect(), Vec::new()),
        };
        Some(Self {
            manifest,
            budgets,
            annotations: annotations.unique_by(|(key, _)| key.clone()).collect(),
            rules: list(applied.iter().map(|finding| finding.rule).sorted().dedup()),
            loosens,
            shuts,
        })
    }

    fn edit(&self) -> Edit<'_> {
        Edit { manifest: self.manifest, budgets: &self.budgets, annotations: &self.annotations }
    }

    fn place(&self) -> String {
        format!(
            "{}:{}: NodePool {}",
            self.manifest.source.name,
            self.manifest.line(),
            self.manifest.pool.name
        )
    }
}

/// Applies the fixes of at least this severity, and tells what it did and what it left. It edits nothing outside
/// the paths that were `given`.
pub fn apply(loaded: &Loaded, given: &[PathBuf], releases: &Releases, least: Severity, now: Time) {
    let all = loaded.manifests.iter().filter_map(|manifest| Mended::of(manifest, releases, least, now));
    let refuse = |one: &Mended, why: &edit::Refusal| {
        tell("warning", format!("{} was not fixed, because {why}", one.place()))
    };
    let check =
        |one: &Mended| edit::check_within(one.manifest, given).and_then(|()| edit::check(&one.edit()));
    let editable = all.filter(|one| check(one).inspect_err(|why| refuse(one, why)).is_ok()).collect_vec();
    for of_file in editable.chunk_by(|one, next| one.manifest.source.name == next.manifest.source.name) {
        let written = edit::write(&of_file.iter().map(Mended::edit).collect_vec());
        for one in of_file {
            match &written {
                Ok(false) => {}
                Ok(true) => {
                    tell("fixed", format!("{}: {}", one.place(), one.rules));
                    one.loosens.iter().for_each(|sentence| tell("loosens", sentence));
                    one.shuts.iter().for_each(|sentence| tell("shuts", sentence));
                }
                Err(why) => refuse(one, why),
            }
        }
    }
}
