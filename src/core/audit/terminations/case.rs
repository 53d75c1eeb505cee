//! One claim's case: when it is judged and counted, what is listed for it, and when it is forgotten.

use std::sync::Arc;

use chrono::TimeDelta;

use super::cause::{Removal, Support};
use super::record::{Cause, Termination};
use super::uncleared::Uncleared;
use super::{conclusion, progress};
use crate::core::audit::history::{
    CORRECTABLE_FOR, Claim, Confirmation, History, JUDGEABLE_FOR, LAG, LONGEST_LAG, Mark, Seen,
};
use crate::core::audit::judge::{self, FIRST_LOOK, Grace, Judgement, Verdict};
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// A claim that is gone may still have consumed the budget at a mark that has yet to settle.
const RETIRED_AFTER: TimeDelta = TimeDelta::seconds(21);
/// How often a pending verdict looks for its evidence.
const LOOK_AGAIN_AFTER: TimeDelta = TimeDelta::seconds(2);

#[derive(Debug)]
pub enum Update {
    /// Replaces what was listed under its ID. `announce` is set when it is news for the log.
    Listed { termination: Arc<Termination>, announce: bool },
    /// Replaces a record that is already counted.
    Corrected { termination: Arc<Termination>, announce: bool },
    /// The mark was removed and the node stays.
    Withdrawn { uid: Name },
    /// A mark in this pool looks unlawful. It will be accused only if a check shows, before it
    /// settles, that every change made to the pool before `as_of` has been delivered.
    CheckWanted { pool: Name, as_of: Time },
}

/// What is left to do for a claim.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Review it again at this time, unless that has been asked for already.
    ReviewAt(Time),
    /// It is gone and counted, and nothing can correct that any more.
    Forget,
    Nothing,
}

#[derive(Debug, Default)]
pub struct Case {
    pub listed: Option<Arc<Termination>>,
    /// With the time and the confirmation of the mark that it is about.
    judged: Option<((Time, Confirmation), Judgement)>,
    earlier: conclusion::Earlier,
    /// The time under which it is listed among the undecided.
    pub undecided_since: Option<Time>,
    /// The time of the latest first look that was taken.
    looked_at: Option<Time>,
    announced: Option<(Cause, Verdict, Option<Time>)>,
    review_at: Option<Time>,
    /// Set once it is counted, unless an earlier run did that.
    concluded: Option<Concluded>,
}

/// What the cause was drawn from, so that it can be drawn again.
#[derive(Debug)]
struct Concluded {
    marked: Option<Arc<Termination>>,
    support: Support,
}

impl Case {
    pub fn inherited(termination: Termination) -> Self {
        let listed = Arc::new(termination);
        let mut case = Self { listed: Some(listed.clone()), ..Self::default() };
        case.earlier.uncleared = Uncleared::inherited(&listed);
        case.announced = listed.verdict.is_violation().then(|| gist(&listed));
        case.earlier.inherited = Some(listed);
        case
    }

    fn is_counted(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| listed.counted)
    }

    /// The claim's mark, if it is new and its pool's watches must be checked.
    pub fn first_look<'a>(&mut self, history: &History, claim: &'a Claim, grace: Grace) -> Option<&'a Mark> {
        let mark = claim.standing_mark().filter(|_| history.watches().are_checked())?;
        let due = first_look_at(mark);
        let is_new = history.now() >= due && self.looked_at.replace(due) != Some(due);
        (is_new && judge::needs_check(history, mark, &history.policies(&mark.pool), grace)).then_some(mark)
    }

    /// The final record of a mark that was not cleared, once Karpenter has taken that mark back.
    pub fn close_mark(&mut self, history: &History, claim: &Claim) -> Option<Update> {
        let is_open = !self.is_counted();
        let ended = self.earlier.uncleared.take_if(|one| is_open && one.was_taken_back(history, claim))?;
        (self.earlier.inherited, self.announced) = (None, None);
        Some(Update::Listed { termination: Arc::new(ended.taken_back(history, claim)), announce: true })
    }

    pub fn advance(&mut self, history: &History, claim: &Claim, grace: Grace) -> Option<Update> {
        if self.is_counted() {
            let again = Termination::clone(self.listed.as_ref()?);
            return self.correct(history, claim, again);
        }
        let marked = self.verdict_on_mark(history, claim, grace);
        let is_due = counts_at(history, claim).is_some_and(|due| history.now() >= due);
        let current = if is_due && !self.is_pending(claim) {
            let support = Removal::of(history, claim)?.support();
            self.concluded = Some(Concluded { marked: marked.clone(), support });
            conclusion::on_deletion(history, claim, marked, &self.earlier, grace).map(Arc::new)
        } else {
            self.provisional(claim, marked)
        };
        let current =
            current.map(|one| Arc::new(progress::add(history, claim, Arc::unwrap_or_clone(one), None)));
        if current == self.listed {
            return None;
        }
        self.listed.clone_from(&current);
        Some(match current {
            Some(termination) => Update::Listed { announce: self.is_news(&termination), termination },
            None => Update::Withdrawn { uid: claim.uid().clone() },
        })
    }

    /// Draws the cause of a counted termination again, since Events and scrapes can be late.
    pub fn reconsider(&mut self, history: &History, claim: &Claim, grace: Grace) -> Option<Update> {
        let (listed, concluded) = (self.listed.as_deref()?, self.concluded.as_mut()?);
        let support = Removal::of(history, claim)?.support();
        if history.now() - claim.deletion?.seen_at > CORRECTABLE_FOR || !support.has_all_of(concluded.support)
        {
            return None;
        }
        concluded.support = support;
        let mut again =
            conclusion::on_deletion(history, claim, concluded.marked.clone(), &self.earlier, grace)?;
        if (again.cause, &again.detail, &again.candidates)
            == (listed.cause, &listed.detail, &listed.candidates)
        {
            return None;
        }
        again.corrected_from =
            listed.corrected_from.or(Some(listed.cause)).filter(|first| *first != again.cause);
        self.correct(history, claim, again)
    }

    /// Replaces the counted record, if this one or the node's progress differs from it.
    fn correct(&mut self, history: &History, claim: &Claim, again: Termination) -> Option<Update> {
        let listed = self.listed.as_deref()?;
        let again =
            Some(progress::add(history, claim, again, Some(listed))).filter(|again| again != listed)?;
        let has_new_cause = gist(&again) != gist(listed);
        let forced_more = again.forced_pods() > listed.forced_pods();
        let termination = self.listed.insert(Arc::new(again)).clone();
        let announce = has_new_cause && self.is_news(&termination) || forced_more;
        Some(Update::Corrected { announce, termination })
    }

    pub fn counted(&self) -> Option<Arc<Termination>> {
        self.listed.clone().filter(|listed| listed.counted)
    }

    /// Whether the claim has been gone for so long that it bears on no mark.
    pub fn is_retired(&self, history: &History, claim: &Claim) -> bool {
        self.is_counted() && claim.gone_at.is_some_and(|gone| history.now() >= gone + RETIRED_AFTER)
    }

    pub fn next(&mut self, history: &History, claim: &Claim) -> Next {
        // It outlasts its own time for corrections, as evidence about the deletions beside it.
        let needed_until =
            claim.deletion.map(|deletion| deletion.seen_at + CORRECTABLE_FOR + LONGEST_LAG / 2);
        let end = match self.is_counted() {
            true if self.is_retired(history, claim) => needed_until,
            true => claim.gone_at.map(|gone| gone + RETIRED_AFTER),
            false => counts_at(history, claim),
        };
        if self.is_retired(history, claim) && end.is_none_or(|end| history.now() >= end) {
            return Next::Forget;
        }
        let first_look = claim.standing_mark().filter(|_| history.watches().are_checked()).map(first_look_at);
        let next_look = self.is_pending(claim).then(|| match self.review_at {
            Some(at) if at > history.now() => at,
            _ => history.now() + LOOK_AGAIN_AFTER,
        });
        let mark_ends = self.earlier.uncleared.as_ref().and(Uncleared::ends_at(history, claim));
        let given_up = unconfirmed_until(history, claim);
        let times = [end, first_look, next_look, mark_ends, given_up, history.next_refresh(claim)]
            .into_iter()
            .flatten();
        match times.filter(|at| *at > history.now()).min() {
            Some(at) if self.review_at.replace(at) != Some(at) => Next::ReviewAt(at),
            _ => Next::Nothing,
        }
    }

    /// From when on the record is incomplete, because this claim may yet add to it.
    pub fn undecided(&self, history: &History, claim: &Claim) -> Option<Time> {
        if self.is_counted() {
            return None;
        }
        let last_moment = history.watches().stopped_at().unwrap_or(history.now());
        let may_be_confirmed = unconfirmed_until(history, claim).is_some_and(|end| last_moment < end);
        let mark = claim
            .standing_mark()
            .filter(|mark| mark.live && (!mark.settled || may_be_confirmed || self.is_pending(claim)));
        let deletion = claim.deletion.filter(|deletion| deletion.seen == Seen::Live);
        let marked_at = mark.map(|mark| mark.at.min(mark.decided_at()));
        marked_at.into_iter().chain(deletion.map(|deletion| deletion.at.min(deletion.seen_at))).min()
    }

    /// Whether the verdict on the mark that stands is waiting for the watches to be shown current.
    fn is_pending(&self, claim: &Claim) -> bool {
        let about = claim.standing_mark().and_then(|mark| Some((mark.at, mark.confirmation?)));
        self.judged.as_ref().is_some_and(|(judged, judgement)| judgement.is_pending && Some(*judged) == about)
    }

    /// What is listed until it is counted. A mark that is not suspected is left out while it is pending, so
    /// that doubt stays rare.
    fn provisional(&self, claim: &Claim, marked: Option<Arc<Termination>>) -> Option<Arc<Termination>> {
        let record = self.earlier.uncleared.as_ref().map(|one| one.record.clone()).or(marked)?;
        (record.looks_unlawful() || !self.is_pending(claim)).then_some(record)
    }

    fn verdict_on_mark(
        &mut self,
        history: &History,
        claim: &Claim,
        grace: Grace,
    ) -> Option<Arc<Termination>> {
        let (judgement, mark) = (self.judgement(history, claim, grace)?, claim.standing_mark()?);
        // If the watches turn out to have been late, a gap speaks for it. Nothing does for an unknown reason.
        let only_awaits_watches = judgement.is_pending
            && judgement.suspected.is_none()
            && mark.confirmation != Some(Confirmation::WithoutReason);
        let marked = Arc::new(conclusion::on_mark(history, claim, judgement, &self.earlier));
        if !only_awaits_watches
            && !self.earlier.uncleared.as_ref().is_some_and(|kept| kept.outweighs(&marked))
        {
            self.earlier.uncleared = Uncleared::of(history, mark, &marked);
        }
        Some(marked)
    }

    /// The judgement of the mark that stands, once it has settled and Karpenter has confirmed it.
    fn judgement(&mut self, history: &History, claim: &Claim, grace: Grace) -> Option<Judgement> {
        let mark = claim.standing_mark().filter(|mark| mark.settled)?;
        let about = (mark.at, mark.confirmation?);
        // Before 1.2, Karpenter may confirm an earlier mark only after this one, which changes its count.
        let may_change =
            mark.condition.is_none() && mark.is_dated() && history.now() - mark.at <= JUDGEABLE_FOR;
        self.judged.take_if(|(judged, judgement)| may_change || judgement.is_pending || *judged != about);
        let judge = || (about, judge::judge(history, mark, &history.policies(&mark.pool), grace));
        Some(self.judged.get_or_insert_with(judge).1.clone())
    }

    /// A violation is news at once, and again only if its last word differs. All else is news when
    /// it is counted.
    fn is_news(&mut self, termination: &Termination) -> bool {
        let now = gist(termination);
        let is_news = match self.announced {
            _ if termination.counted => self.announced != Some(now),
            Some((_, verdict, decided_at)) => (verdict, decided_at) != (now.1, now.2),
            None => termination.verdict.is_violation(),
        };
        if is_news {
            self.announced = Some(now);
        }
        is_news
    }
}

fn gist(termination: &Termination) -> (Cause, Verdict, Option<Time>) {
    (termination.cause, termination.verdict, termination.decided_at)
}

/// Before 1.2 a taint may be Karpenter's although nothing has said so yet. This is when that ends.
fn unconfirmed_until(history: &History, claim: &Claim) -> Option<Time> {
    let mark = claim.standing_mark().filter(|mark| mark.confirmation.is_none())?;
    (!history.release(&mark.pool).rules().has_reason_condition).then_some(mark.at + JUDGEABLE_FOR)
}

/// A moment after the later of its taint and its condition.
fn first_look_at(mark: &Mark) -> Time {
    mark.settles_at - LAG + FIRST_LOOK
}

/// A taint that arrives after its deletion still gets its own wait.
fn counts_at(history: &History, claim: &Claim) -> Option<Time> {
    let settles_at = claim.standing_mark().filter(|mark| !mark.settled).map(|mark| mark.settles_at);
    Some(claim.deletion?.seen_at + LAG)
        .max(settles_at)
        .max(history.awaits_counter_until(claim))
        .max(history.awaits_scrape_until(claim))
}
