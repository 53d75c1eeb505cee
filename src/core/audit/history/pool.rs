//! All that is kept under one NodePool name, which may outlive the NodePool and be used again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;

use super::checks::Checks;
use super::consumption::ConsumptionLog;
use super::limits::{DELETIONS_KEPT, JUDGEABLE_FOR, KEPT, LONGEST_LAG};
use super::loosenings::{Loosened, Loosenings, Write};
use super::node_counts::NodeCounts;
use super::versions::Versions;
use crate::core::audit::observation::{
    BUDGETS, ClaimObject, FieldManager, Meta, PoolObject, PoolStatus, Revision,
};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::policy::Policy;
use crate::core::karpenter::pool::{NodePool, Origin};
use crate::core::karpenter::provider::Provider;
use crate::core::karpenter::release::Release;
use crate::core::karpenter::template;

/// How long a deleted pool is still shown after its last node, so that its last counts are scraped.
const SHOWN_AFTER_DELETION: TimeDelta = TimeDelta::hours(1);

const TEMPLATE_EDITS_KEPT: usize = 8;

/// A pool's policy as it has changed over time.
pub type Policies = Versions<Arc<Policy>>;

/// The group and the kind of a pool's NodeClass, which tell whose controller manages it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeClass(Name, Name);

impl NodeClass {
    pub fn provider(&self) -> &'static Provider {
        Provider::of(&self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub meta: Meta,
    pub spec: Arc<NodePool>,
}

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub versions: Versions<Stored>,
    pub status: PoolStatus,
    pub revision: Revision,
    /// The one field manager whose time differs from that in the revision before.
    pub last_writer: Option<Name>,
    /// When we saw its template change in a way that drifts every node, and in which fields.
    pub template_edits: VecDeque<(Time, Vec<Name>)>,
    /// For each architecture, when its newest claim was created, and that claim's image.
    pub newest_images: BTreeMap<Option<Name>, (Option<Time>, Name)>,
    /// Set if we saw the first NodePool of this name created: nothing before that can matter.
    pub created_at: Option<Time>,
    /// When the current NodePool, told by its UID, was first seen.
    pub known_since: Time,
    /// That of the latest NodePool of this name, even if it has been deleted.
    pub node_class: Option<NodeClass>,
    /// What its own claims have shown of their Karpenter.
    pub(super) release_shown: Release,
    /// When the deletion of each of its claims was seen, the earliest first.
    pub deletions: VecDeque<(Time, Name)>,
    pub counts: NodeCounts,
    pub consumption: ConsumptionLog,
    pub checks: Checks,
    pub loosenings: Loosenings,
    /// How many of its objects do not decode.
    pub unreadable: u32,
    pub(super) last_unreadable_at: Option<Time>,
    /// How many claims name this pool.
    pub(super) claims: u32,
    /// How many are neither deleting nor marked, with or without a Node: what a static pool counts.
    pub(super) steady_claims: u32,
    /// When the NodePool or one of its claims last went.
    pub(super) last_removal_at: Time,
}

impl Pool {
    pub fn stored(&self) -> Option<&Stored> {
        self.versions.latest()
    }

    pub fn provider(&self) -> &'static Provider {
        self.node_class.as_ref().map_or(Provider::of(""), NodeClass::provider)
    }

    pub fn readable_since(&self, time: Time) -> bool {
        self.unreadable == 0 && self.last_unreadable_at.is_none_or(|last| last < time)
    }

    /// False while one of its objects does not decode, or it has a setting that we do not know.
    pub fn is_understood(&self) -> bool {
        self.unreadable == 0 && self.stored().is_none_or(|stored| stored.spec.policy.budgets.is_ok())
    }

    pub fn is_long_gone(&self, now: Time) -> bool {
        self.stored().is_none()
            && self.claims == 0
            && self.unreadable == 0
            && now - self.last_removal_at >= SHOWN_AFTER_DELETION
    }

    /// A Node's label can name another pool than its claim's does.
    pub(super) fn counts_a_node(&self) -> bool {
        self.counts.size().now() + self.counts.terminating.now() + self.steady_claims > 0
            || self.consumption.now().next().is_some()
    }

    pub(super) fn note_image(&mut self, claim: &ClaimObject) {
        if let Some(image) = &claim.image {
            let newest = self.newest_images.entry(claim.architecture.clone()).or_default();
            *newest = (claim.meta.created_at, image.clone()).max(newest.clone());
        }
    }

    /// Whether the stored NodePool is this one, but for its status.
    pub(super) fn has(&self, object: &PoolObject) -> bool {
        self.stored()
            .is_some_and(|stored| stored.meta == object.meta && stored.spec.document == object.document)
    }

    pub(super) fn update(&mut self, object: PoolObject, now: Time, live: bool) {
        let is_unchanged = self.has(&object);
        let PoolObject { meta, document, status, revision } = object;
        let is_known = |one: &&FieldManager| {
            self.revision.managers.iter().any(|known| (&known.name, known.at) == (&one.name, one.at))
        };
        let writers = revision.managers.iter().filter(|one| !is_known(one));
        self.last_writer = writers.map(|one| one.name.clone()).exactly_one().ok();
        (self.status, self.revision) = (status, revision);
        if is_unchanged {
            return;
        }
        if self.stored().is_none_or(|stored| stored.meta.uid != meta.uid) {
            self.known_since = now;
            if self.versions.is_empty() && live {
                self.created_at = Some(now);
            }
        }
        let spec = Arc::new(NodePool::read(document, Origin::Stored));
        let edited = self.stored().map(|old| template::changed_fields(&old.spec, &spec));
        self.template_edits.extend(
            edited
                .filter(|fields| !fields.is_empty())
                .map(|fields| (now, fields.into_iter().map(Name::new_static).collect())),
        );
        self.template_edits.drain(..self.template_edits.len().saturating_sub(TEMPLATE_EDITS_KEPT));
        let (group, kind) = spec.node_class();
        self.node_class = Some(NodeClass(group.into(), kind.into()));
        self.versions.set(now, Some(Stored { meta, spec }));
    }

    /// Holds its present budgets against the last that are known. `live` is set if they were written just now.
    pub(super) fn follow_budgets(&mut self, now: Time, live: bool) -> Option<Arc<Loosened>> {
        let Stored { meta, spec } = self.stored()?.clone();
        let owner = self
            .revision
            .managers
            .iter()
            .filter(|one| one.fields.iter().any(|field| field == BUDGETS))
            .min_by_key(|one| one.at);
        let write = Write {
            at: owner.and_then(|owner| owner.at).filter(|_| !live).map_or(now, |at| at.min(now)),
            is_exact: live,
            manager: owner.map(|owner| &owner.name).or(self.last_writer.as_ref().filter(|_| live)).cloned(),
        };
        let (size, occurs) = (Some(self.counts.size().now()).filter(|size| *size > 0), |reason| {
            spec.rules_out(reason).is_none()
        });
        self.loosenings.follow(
            (&meta.name, &meta.uid),
            spec.policy.written_budgets.clone(),
            write,
            occurs,
            size,
        )
    }

    pub(super) fn remove(&mut self, now: Time) {
        if self.stored().is_some() {
            self.versions.set(now, None);
            self.last_removal_at = now;
        }
    }

    pub(super) fn restart_at(&mut self, now: Time) {
        self.versions.restart_at(now);
        self.consumption.restart_at(now);
        self.deletions.clear();
        self.counts.forget_before(Time::MAX_UTC);
        self.checks.forget_before(Time::MAX_UTC);
        (self.created_at, self.known_since, self.last_unreadable_at) = (None, now, None);
    }

    pub(super) fn forget_old(&mut self, now: Time) {
        self.versions.forget_before(now - KEPT);
        self.counts.forget_before(now - KEPT);
        self.consumption.forget_before(now - JUDGEABLE_FOR);
        self.checks.forget_before(now - JUDGEABLE_FOR);
        // They outlast the rises that count them, so that no rise is left without its deletion.
        self.deletions
            .drain(..self.deletions.partition_point(|(at, _)| *at < now - DELETIONS_KEPT - LONGEST_LAG * 2));
    }
}
