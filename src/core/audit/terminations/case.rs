//! One claim's case: when it is counted, what is listed for it, and when it may be forgotten.

use std::sync::Arc;

use chrono::TimeDelta;

use super::mark::Mark;
use super::record::{Cause, Termination, Verdict};
use crate::core::audit::cluster::claim::Claim;
use crate::core::audit::{Agenda, LAG, Report, Task};
use crate::core::time::Time;

/// A claim that is gone may still have used the budget at a mark that is being assessed.
const KEPT_WHEN_GONE: TimeDelta = TimeDelta::seconds(21);

/// What the audit has made of one claim so far.
#[derive(Debug, Default)]
pub struct Case {
    pub mark: Option<Mark>,
    /// Never withdrawn, whatever becomes of the mark.
    pub(super) violation: Option<Arc<Termination>>,
    pub listed: Option<Arc<Termination>>,
    /// What an earlier run, which may have seen more, made of it.
    pub(super) inherited: Option<Arc<Termination>>,
    announced: Option<(Cause, Verdict, Option<Time>)>,
    pub(super) counted: bool,
    /// When the review that the deletion needs is scheduled.
    review_at: Option<Time>,
}

impl Case {
    pub fn inherited(earlier: Arc<Termination>) -> Self {
        let violation = Some(earlier.clone()).filter(|earlier| earlier.verdict.is_violation());
        Self {
            announced: violation.as_ref().map(|one| (one.cause, one.verdict, one.decided_at)),
            violation,
            counted: earlier.counted,
            listed: Some(earlier.clone()),
            inherited: Some(earlier),
            ..Self::default()
        }
    }

    /// Whether Karpenter's mark stands.
    pub fn is_marked(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.stands && mark.confirmed.get())
    }

    /// A taint that arrives after its deletion still gets its own wait.
    pub(super) fn counts_at(&self, claim: &Claim) -> Option<Time> {
        let waiting = self.mark.as_ref().filter(|mark| mark.stands && mark.assessment.is_none());
        Some((claim.deletion?.seen_at + LAG).max(waiting.map(|mark| mark.due_at(claim)).unwrap_or_default()))
    }

    /// Schedules the counting or the forgetting, and says whether it is time to forget.
    pub(super) fn schedule_end(&mut self, claim: &Claim, agenda: &mut Agenda) -> bool {
        let due = if self.counted {
            claim.gone_at.map(|gone| gone + KEPT_WHEN_GONE)
        } else {
            self.counts_at(claim)
        };
        let Some(due) = due else { return false };
        if self.review_at.replace(due) != Some(due) {
            agenda.schedule(due, Task::Review { claim: claim.object.meta.uid.clone() });
        }
        self.counted && agenda.now >= due
    }

    pub(super) fn list(
        &mut self,
        claim: &Claim,
        current: Option<Arc<Termination>>,
        agenda: &mut Agenda,
    ) -> Option<Arc<Termination>> {
        if current == self.listed {
            return None;
        }
        self.listed.clone_from(&current);
        let Some(termination) = current else {
            agenda.reports.push(Report::Withdrawn { uid: claim.object.meta.uid.clone() });
            return None;
        };
        self.counted = termination.counted;
        // A violation is news at once, and again only if its last word differs.
        let gist = (termination.cause, termination.verdict, termination.decided_at);
        let announce = match self.announced {
            _ if termination.counted => self.announced != Some(gist),
            Some((_, verdict, decided_at)) => (verdict, decided_at) != (gist.1, gist.2),
            None => termination.verdict.is_violation(),
        };
        if announce {
            self.announced = Some(gist);
        }
        agenda.reports.push(Report::Listed { termination: termination.clone(), announce });
        Some(termination)
    }
}
