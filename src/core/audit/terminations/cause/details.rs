//! What whoever is paged wants to know besides the cause.

use chrono::TimeDelta;
use itertools::Itertools;

use super::removal::Removal;
use crate::core::audit::history::{CORRECTABLE_FOR, Claim, EventKind, History};
use crate::core::basics::text::either;
use crate::core::karpenter::provider::{AMBIGUOUS_NOTICE, Interruption, Provider};

/// What was wrong with the Node before its deletion, as in `Ready=Unknown`. Of several, the one that
/// was due to be repaired first.
pub fn repaired_condition(history: &History, claim: &Claim) -> Option<String> {
    let pool = &claim.object.meta.pool;
    let (release, provider) = (history.release(pool), history.provider(pool));
    let conditions = history.node_of(claim)?.last_unhealthy.iter();
    let first = conditions.min_by_key(|found| {
        let policy = release.repair_policy(provider, found);
        (policy.is_none(), policy.zip(found.since).map(|(policy, since)| since + policy.toleration))
    })?;
    Some(if first.reason.is_empty() { first.to_string() } else { format!("{first}: {}", first.reason) })
}

impl Removal<'_> {
    /// The reason on Karpenter's counter, or the few that fit the evidence.
    pub(super) fn interruption_kind(self) -> Option<String> {
        let shutting_down = self.events(TimeDelta::zero()).any(|kind| *kind == EventKind::ShuttingDown);
        let notice = self
            .notice()
            .or(shutting_down.then_some(AMBIGUOUS_NOTICE))
            .or(self.notice_within(CORRECTABLE_FOR));
        let fits = |one: &&Interruption| {
            notice.is_none_or(|notice| notice == one.notice) && (self.deletion.forced || !one.is_forceful)
        };
        let mut kinds = Provider::all_interruptions().filter(fits).collect_vec();
        let narrowed = |kinds: &mut Vec<&Interruption>, keep: &dyn Fn(&Interruption) -> bool| {
            let some = kinds.iter().any(|one| keep(one));
            kinds.retain(|one| !some || keep(one));
            some
        };
        narrowed(&mut kinds, &|one| one.is_forceful);
        let was_counted = narrowed(&mut kinds, &|one| self.counted_reasons().contains(&one.kind));
        (notice.is_some() || was_counted)
            .then(|| either(kinds.iter().map(|one| one.kind)))
            .filter(|text| !text.is_empty())
    }

    /// For a claim that has no Event to say why.
    pub(super) fn launch_failure(self, timed_out: bool) -> Option<String> {
        let object = &self.claim.object;
        let counted = self
            .counted_reasons()
            .filter(|reason| Self::is_launch_failure(reason))
            .unique()
            .exactly_one()
            .ok();
        let unregistered = object.launched && (timed_out || counted == Some("registration_timeout"));
        let unregistered =
            unregistered.then_some("registration_timeout: its instance did not join the cluster in time");
        object
            .start_error
            .as_deref()
            .filter(|_| !object.launched)
            .or(unregistered)
            .or(counted)
            .map(Into::into)
    }
}
