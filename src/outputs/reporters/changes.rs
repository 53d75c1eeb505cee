//! What a change does to each pool, in words.

use chrono_tz::Tz;
use itertools::Itertools;

use super::Spot;
use crate::core::answers::refused::Refused;
use crate::core::basics::text::{NAMED, capitalized, count, list, list_some};
use crate::core::karpenter::budget::{Reason, Shift};
use crate::core::karpenter::drift::{Drift, DriftedField, Reach};
use crate::core::karpenter::settings::{Exposure, Immutable, Setting};
use crate::core::review::diff::{Change, Diff, Pair};
use crate::core::review::explain::{State, Week};
use crate::outputs::words::plan::about_repair;
use crate::outputs::words::rollout::Impact;

pub struct PoolChange<'a> {
    pub name: &'a str,
    pub target: &'a str,
    pub pair: Pair<'a>,
    pub diff: Diff,
    /// Its budgets on the new side, or else on the old. For a pool that was rendered, the line that changed.
    pub spot: Spot,
    pub zone: Tz,
    /// The person has said that it may loosen.
    pub is_accepted: bool,
    /// Of the past month's disruptions, if an exporter was asked.
    pub refused: Option<Refused>,
    /// What its drift would do in the cluster, if that or its exporter was asked.
    pub impact: Option<Impact<'a>>,
}

/// A change that drifts the nodes of a NodeClass whose pools were not found.
pub struct ClassChange<'a> {
    pub name: String,
    pub target: &'a str,
    pub file: &'a str,
    pub drift: Drift,
}

pub struct Changes<'a> {
    pub pools: Vec<PoolChange<'a>>,
    pub classes: Vec<ClassChange<'a>>,
    /// How many targets had no changed input.
    pub untouched: usize,
}

/// One pool, in all the targets in which it changes alike.
pub struct Alike<'a> {
    pub first: &'a PoolChange<'a>,
    /// Empty if there is only one target to speak of.
    targets: Vec<&'a str>,
}

fn within(targets: &[&str], most: usize) -> String {
    match targets {
        [] => String::new(),
        _ => format!(" in {}", list_some(targets.iter().take(most), targets.len())),
    }
}

impl Alike<'_> {
    pub fn headline(&self) -> String {
        format!("NodePool {} {}{}", self.first.name, self.first.verdict(), within(&self.targets, 3))
    }

    /// With all the targets, if the headline has only some.
    pub fn sentences(&self) -> Vec<String> {
        let all = (self.targets.len() > 3)
            .then(|| format!("It changes alike{}.", within(&self.targets, 5 * NAMED)));
        self.first.sentences().into_iter().chain(all).collect()
    }
}

impl ClassChange<'_> {
    pub fn headline(&self) -> String {
        format!("{} changes, and none of its NodePools was found", self.name)
    }

    pub fn sentences(&self) -> Vec<String> {
        drift_sentences(&self.drift)
    }
}

impl Changes<'_> {
    /// What needs a reviewer most comes first.
    pub fn alike(&self) -> Vec<Alike<'_>> {
        let has_several = self.untouched > 0 || !self.pools.iter().map(|one| one.target).all_equal();
        let news = self.pools.iter().filter(|one| one.is_news()).enumerate();
        let groups =
            news.into_group_map_by(|(_, one)| (one.name, one.verdict(), one.sentences())).into_values();
        let sorted = groups
            .sorted_by_key(|group| (!group[0].1.needs_review(), group[0].1.diff.drift.is_none(), group[0].0));
        sorted
            .map(|group| Alike {
                first: group[0].1,
                targets: group.iter().map(|(_, one)| one.target).filter(|_| has_several).unique().collect(),
            })
            .collect()
    }

    /// One line for each pool. With a single change, its own headline is that line.
    pub fn overview(&self) -> Vec<String> {
        let alike = self.alike();
        let line = |name: &str| {
            let own = alike.iter().filter(|one| one.first.name == name);
            let part = |verdict: String| {
                let targets = own
                    .clone()
                    .filter(|one| one.first.verdict() == verdict)
                    .flat_map(|one| one.targets.clone());
                format!("{verdict}{}", within(&targets.collect_vec(), 3))
            };
            format!(
                "NodePool {name} {}.",
                own.clone().map(|one| one.first.verdict()).unique().map(part).join("; ")
            )
        };
        let pools = alike.iter().map(|one| one.first.name).unique().map(line);
        let lines = pools.chain(self.classes.iter().map(|one| format!("{}.", one.headline())).unique());
        lines.filter(|_| alike.len() + self.classes.len() > 1).collect()
    }

    /// `findings` counts the new ones in words, and `is_all` says that every file could be checked.
    pub(super) fn summary(&self, findings: &str, is_all: bool) -> String {
        let among = |is_such: fn(&PoolChange) -> bool| self.pools.iter().filter(|one| is_such(one)).count();
        let (changed, loosened, pools) = (
            among(|one| one.is_news()),
            among(|one| one.diff.may_loosen()),
            count(self.pools.len(), "NodePool"),
        );
        let main = match (changed, loosened) {
            (0, _) if self.pools.is_empty() && is_all && self.classes.is_empty() => {
                "Nothing about disruption changes.".into()
            }
            (0, _) if self.pools.is_empty() => "No NodePool was compared.".into(),
            (0, _) if is_all && self.classes.is_empty() => {
                format!("Nothing about disruption changes in {pools}.")
            }
            (0, _) => format!("The {pools} that could be compared showed no change."),
            (_, 0) if is_all => format!(
                "Of the {pools} compared, the change affects {changed} and allows more disruption in none."
            ),
            (_, 0) => format!("Of the {pools} compared, the change affects {changed}."),
            _ => format!(
                "Of the {pools} compared, the change affects {changed} and may allow more disruption in {loosened}."
            ),
        };
        let drifted = among(|one| one.diff.drift.is_some());
        let accepted = among(|one| one.is_accepted);
        let more = [
            (accepted > 0).then(|| format!("That is accepted in {accepted}.")),
            (drifted > 0).then(|| format!("It may replace nodes in {drifted}.")),
            (!findings.is_empty()).then(|| format!("It introduces {findings}.")),
            (self.untouched > 0)
                .then(|| format!("{} had no changed input.", count(self.untouched, "target"))),
        ];
        [main].into_iter().chain(more.into_iter().flatten()).join(" ")
    }
}

impl PoolChange<'_> {
    pub fn is_news(&self) -> bool {
        self.diff.change != Change::Unchanged
    }

    pub fn needs_review(&self) -> bool {
        self.diff.is_rejected() || self.diff.may_loosen() && !self.is_accepted
    }

    /// What follows the pool's name in a headline.
    fn verdict(&self) -> String {
        let allowance = match (self.diff.change, &self.diff.shifts) {
            _ if self.diff.is_rejected() => return "would be refused by the API server".into(),
            (Change::Added, _) => Some("is new"),
            (Change::Removed, _) => Some("is removed"),
            (_, None) => Some("may allow more disruption"),
            _ if self.diff.may_loosen() => Some("allows more disruption"),
            (_, Some(shifts)) => (!shifts.is_empty()).then_some("allows less disruption"),
        };
        let allowance =
            allowance.map(|words| format!("{words}{}", if self.is_accepted { " (accepted)" } else { "" }));
        let drift = self.diff.drift.as_ref().map(|drift| match drift.reach() {
            Reach::EveryNode => "replaces every node".into(),
            Reach::Unmatched => "replaces the nodes that no longer match".into(),
            Reach::Possible => "may replace nodes".into(),
        });
        Some(list(allowance.into_iter().chain(drift)))
            .filter(|words| !words.is_empty())
            .unwrap_or("changes".into())
    }

    pub fn sentences(&self) -> Vec<String> {
        let Diff { change, shifts, repair_shifts, settings, exposures, drift, immutable, .. } = &self.diff;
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
        sentences.extend(exposures.iter().map(|exposure| {
            match exposure {
                Exposure::Unprotected => {
                    "Without do-not-disrupt, new nodes can be replaced and consolidated as the budgets allow."
                        .into()
                }
                Exposure::ExpiresSooner => {
                    "New nodes expire sooner, and budgets do not apply to expiration.".into()
                }
            }
        }));
        sentences.extend(immutable.iter().map(|field| {
            let what = match field {
                Immutable::ClassKind => "The group and the kind in nodeClassRef are immutable",
                Immutable::Static => "A NodePool cannot gain or lose `replicas`",
            };
            format!(
                "{what}, so the cluster keeps the old version. Create a NodePool with another name instead."
            )
        }));
        sentences.extend(drift.iter().flat_map(drift_sentences));
        sentences.extend(self.impact.iter().map(|impact| {
            let is_certain = drift.as_ref().is_some_and(|drift| drift.reach() == Reach::EveryNode);
            let lead = if is_certain {
                "In the cluster as it is now"
            } else {
                "If every node of the cluster as it is now drifts"
            };
            let has_new_budgets = shifts.as_ref().is_none_or(|shifts| !shifts.is_empty());
            format!(
                "{lead}{}: {}",
                if has_new_budgets { ", under the budgets that it has now" } else { "" },
                impact.summary
            )
        }));
        sentences.extend(self.refused.iter().map(|Refused { disruptions, refused, unknown }| {
            let unknown = if *unknown > 0 { format!(" For {unknown} more, too little is on record to tell.") } else { String::new() };
            match disruptions {
                0 => "The exporter has no disruption of this NodePool on record for the past 30 days.".into(),
                _ => format!("Of the {} on record for the past 30 days, the new budgets would have refused {refused}.{unknown}", count(disruptions, "disruption")),
            }
        }));
        sentences
    }

    /// The coming week before and after, for each group of reasons in which it differs and varies.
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
        let varies =
            |states: &Vec<State>| !states.iter().filter(|state| **state != State::Skipped).all_equal();
        groups.retain(|(_, weeks)| look(weeks).iter().any(varies));
        groups.into_iter().map(|(reasons, weeks)| (list(reasons), weeks)).collect()
    }
}

/// The name of a field keeps its spelling.
fn sentence_start(name: &str) -> String {
    if name.starts_with("the ") { capitalized(name) } else { name.into() }
}

fn drift_sentences(drift: &Drift) -> Vec<String> {
    let sentence = |fields: &[DriftedField]| {
        let DriftedField { class, reach, .. } = &fields[0];
        let names = list(fields.iter().map(|field| &field.name));
        let what = class.as_ref().map_or(names.clone(), |class| format!("{names} in {class}"));
        match reach {
            Reach::EveryNode => format!(
                "The change to {what} makes every node drift, and Karpenter replaces them as the budgets for Drifted allow."
            ),
            Reach::Unmatched if class.is_none() => {
                "The change to the requirements makes the nodes that no longer meet them drift.".into()
            }
            Reach::Unmatched => {
                let image = if names.contains("ami") {
                    " With a new image, that is usually all of them."
                } else {
                    ""
                };
                format!("The change to {what} makes the nodes that no longer match drift.{image}")
            }
            Reach::Possible => format!(
                "Nodes may drift over {what}, since the value, or what the provider makes of it, is not known."
            ),
        }
    };
    drift.0.chunk_by(|one, next| (&one.class, one.reach) == (&next.class, next.reach)).map(sentence).collect()
}
