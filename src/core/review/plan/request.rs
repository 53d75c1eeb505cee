//! What a plan is asked for, and what it takes from the pool where the request is silent.

use chrono_tz::Tz;
use itertools::Itertools;

use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{DatedFreeze, Reason, Window};
use crate::core::karpenter::pool::{
    Extent, FREEZE_ANNOTATION, NodePool, WINDOW_ANNOTATION, window_annotation,
};
use crate::core::karpenter::release::Release;

/// An annotation to set, or with `None` to remove.
pub type Annotation = (String, Option<String>);

#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// With the text that its author wrote. Without one, each reason keeps the window that it has.
    pub window: Option<(&'a Window, &'a str)>,
    pub reasons: &'a [Reason],
    /// They join those that the pool declares.
    pub freezes: &'a [DatedFreeze],
    /// As a budget's `nodes`. It takes the place of the standing limits of `reasons`.
    pub allow: Option<&'a str>,
    /// Drops the scheduled and dated freezes of `reasons` that would otherwise be kept.
    pub replace: bool,
    pub from: Option<&'a NodePool>,
    pub release: Release,
    pub at: Time,
}

impl<'a> Request<'a> {
    /// For budgets that enforce just what this pool declares.
    pub fn as_declared(pool: &'a NodePool, reasons: &'a [Reason], release: Release, at: Time) -> Self {
        Self {
            window: None,
            reasons,
            freezes: &[],
            allow: None,
            replace: false,
            from: Some(pool),
            release,
            at,
        }
    }

    /// The zone in which its author thinks.
    pub fn zone(&self) -> Tz {
        let own = self
            .window
            .map(|(window, _)| window.zone())
            .into_iter()
            .chain(self.freezes.iter().map(|freeze| freeze.zone));
        own.chain(self.from.map(NodePool::zone)).find(|zone| *zone != Tz::UTC).unwrap_or(Tz::UTC)
    }

    pub(super) fn is_v1(&self) -> bool {
        self.release.newest().has_v1_api && !self.from.is_some_and(NodePool::is_v1beta1)
    }

    /// Repair is named only by someone who has named it before.
    pub(super) fn nameable(&self) -> &'static [Reason] {
        self.from.map_or(&Reason::EXCEPT_REPAIR, |pool| pool.policy.nameable_reasons())
    }

    pub(super) fn others(&self) -> Vec<Reason> {
        self.nameable().iter().copied().filter(|reason| !self.reasons.contains(reason)).collect()
    }

    /// The general window and dated freezes are for all of these reasons, or for none.
    fn is_general(&self) -> bool {
        Reason::EXCEPT_REPAIR.iter().all(|reason| self.reasons.contains(reason))
    }

    pub(super) fn old_window(&self, reason: Reason) -> Option<&'a Window> {
        self.from?.policy.windows[reason].as_ref()
    }

    /// Each window to enforce, with its reasons.
    pub(super) fn windows(&self) -> Vec<(&'a Window, Vec<Reason>)> {
        let mut windows = Vec::<(&Window, Vec<Reason>)>::new();
        for &reason in self.reasons {
            let Some(window) = self.window.map(|(window, _)| window).or(self.old_window(reason)) else {
                continue;
            };
            match windows.iter_mut().find(|(known, _)| *known == window) {
                Some((_, reasons)) => reasons.push(reason),
                None => windows.push((window, vec![reason])),
            }
        }
        windows
    }

    pub(super) fn old_freezes(&self) -> &'a [DatedFreeze] {
        self.from.map_or(&[], |pool| &pool.policy.freezes)
    }

    /// The dated freezes that the pool will declare.
    pub fn dated_freezes(&self) -> Vec<DatedFreeze> {
        let is_kept = |freeze: &&DatedFreeze| !(freeze.is_over(self.at) || self.replace && self.is_general());
        let all = self.old_freezes().iter().filter(is_kept).chain(self.freezes);
        all.unique_by(ToString::to_string).cloned().collect()
    }

    /// A reason's own annotation would win over a new general one, so those are removed. The general
    /// one does not cover repair.
    pub(super) fn annotations(&self) -> Vec<Annotation> {
        let mut annotations = Vec::new();
        if let Some((_, text)) = self.window {
            let text = Some(text.split_whitespace().join(" "));
            annotations.extend(self.is_general().then(|| (WINDOW_ANNOTATION.into(), text.clone())));
            annotations.extend(self.reasons.iter().map(|reason| {
                let is_own = !self.is_general() || *reason == Reason::Unhealthy;
                (window_annotation(*reason), text.clone().filter(|_| is_own))
            }));
        }
        let freezes = self.dated_freezes();
        if freezes != self.old_freezes() {
            annotations.push((FREEZE_ANNOTATION.into(), DatedFreeze::text_of(&freezes)));
        }
        // Where the whole pool is known, there is no need to remove what it does not have.
        if let Some(pool) = self.from.filter(|pool| pool.extent == Extent::Whole) {
            annotations.retain(|(key, value)| value.is_some() || pool.annotation(key).is_some());
        }
        annotations
    }
}
