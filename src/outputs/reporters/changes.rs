//! The change to one pool, in words.

use chrono_tz::Tz;
use itertools::Itertools;

use super::Spot;
use crate::core::budget::{Reason, Shift};
use crate::core::diff::{Change, Diff, Pair, Refused, Setting, about_repair};
use crate::core::explain::Week;
use crate::core::words::{capitalized, count, list};

pub struct PoolChange<'a> {
    pub name: &'a str,
    pub pair: Pair<'a>,
    pub diff: Diff,
    /// Its budgets on the new side, or else on the old.
    pub spot: Spot,
    pub zone: Tz,
    /// Of the past month's disruptions, if an exporter was asked.
    pub refused: Option<Refused>,
}

impl PoolChange<'_> {
    pub fn is_news(&self) -> bool {
        self.diff.change != Change::Unchanged
    }

    pub fn headline(&self) -> String {
        let what = match (self.diff.change, &self.diff.shifts) {
            (Change::Added, _) => "is new",
            (Change::Removed, _) => "is removed",
            (_, None) => "may allow more disruption",
            _ if self.diff.may_loosen() => "allows more disruption",
            (_, Some(shifts)) if !shifts.is_empty() => "allows less disruption",
            _ => "changes",
        };
        format!("NodePool {} {what}", self.name)
    }

    pub fn sentences(&self) -> Vec<String> {
        let Diff { change, shifts, repair_shifts, settings, drift, .. } = &self.diff;
        let describe = |shift: &Shift| shift.describe(self.zone);
        let mut sentences = match (change, shifts) {
            (Change::Added, _) => vec!["It has no nodes yet, so no existing node is affected.".into()],
            (Change::Removed, _) => vec!["Deleting a NodePool deletes all of its nodes at once, whatever its budgets.".into()],
            (_, None) => vec!["Its budgets are not known on both sides, so they could not be compared. Compare the rendered manifests.".into()],
            (_, Some(shifts)) => shifts.iter().map(describe).collect(),
        };
        sentences.extend(repair_shifts.iter().map(|shift| about_repair(&describe(shift))));
        let is_told = !sentences.is_empty();
        sentences.extend(settings.iter().filter_map(|Setting { name, from, to }| match (from, to) {
            _ if name == "budgets" => {
                (!is_told).then(|| {
                    "The budgets are written differently, but they allow the same disruption.".into()
                })
            }
            (Some(from), Some(to)) => Some(format!("{} changes from {from} to {to}.", sentence_start(name))),
            (None, Some(to)) => Some(format!("{} is set to {to}.", sentence_start(name))),
            (from, None) => {
                Some(format!("{} is no longer set; it was {}.", sentence_start(name), from.as_ref()?))
            }
        }));
        sentences.extend(drift.iter().map(|drift| drift.describe()));
        sentences.extend(self.refused.iter().map(|Refused { disruptions, refused, unknown }| {
            let unknown = if *unknown > 0 { format!(" For {unknown} more, too little is on record to tell.") } else { String::new() };
            match disruptions {
                0 => "The exporter has no disruption of this NodePool on record for the past 30 days.".into(),
                _ => format!("Of the {} on record for the past 30 days, the new budgets would have refused {refused}.{unknown}", count(disruptions, "disruption")),
            }
        }));
        sentences
    }

    /// The coming week before and after, for each group of reasons in which it differs.
    pub fn weeks(&self) -> Vec<(String, [Option<Week>; 2])> {
        let Pair { old, new, size, at, .. } = self.pair;
        let shifted = self.diff.shifts.iter().flatten().flat_map(|shift| shift.reasons.iter().copied());
        let reasons = if old.is_none() {
            self.diff.reasons.to_vec()
        } else {
            shifted.filter(|_| new.is_some()).sorted().dedup().collect()
        };
        let mut groups = Vec::<(Vec<Reason>, [Option<Week>; 2])>::new();
        let look = |weeks: &[Option<Week>; 2]| {
            weeks.each_ref().map(|week| {
                week.iter()
                    .flat_map(|week| &week.days)
                    .flat_map(|day| &day.cells)
                    .map(|cell| cell.state)
                    .collect_vec()
            })
        };
        for reason in reasons {
            let weeks = [old, new].map(|pool| Week::all_of(pool?, &[reason], size, at, self.zone).pop());
            match groups.iter_mut().find(|(_, known)| look(known) == look(&weeks)) {
                Some((reasons, _)) => reasons.push(reason),
                None if look(&weeks).iter().all_equal() => {}
                None => groups.push((vec![reason], weeks)),
            }
        }
        groups.into_iter().map(|(reasons, weeks)| (list(reasons), weeks)).collect()
    }
}

/// The name of a field keeps its spelling.
fn sentence_start(name: &str) -> String {
    if name.starts_with("the ") { capitalized(name) } else { name.into() }
}

/// `findings` counts the new ones in words, and `is_all` says that every file could be checked.
pub(super) fn summary(all: &[PoolChange], findings: &str, is_all: bool) -> String {
    let (changed, pools) = (all.iter().filter(|one| one.is_news()).count(), count(all.len(), "NodePool"));
    let loosened = all.iter().filter(|one| one.diff.may_loosen()).count();
    let findings = if findings.is_empty() { String::new() } else { format!(" It introduces {findings}.") };
    match (changed, loosened) {
        (0, _) if is_all => format!("Nothing about disruption changes in {pools}."),
        (0, _) => format!("Nothing about disruption changes in the {pools} that could be compared."),
        (_, 0) => format!(
            "Of the {pools} compared, the change affects {changed} and allows more disruption in none.{findings}"
        ),
        _ => format!(
            "Of the {pools} compared, the change affects {changed} and may allow more disruption in {loosened}.{findings}"
        ),
    }
}
