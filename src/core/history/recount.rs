//! Counts a NodeClaim as Karpenter's budgets do, and keeps its pool's totals in step.

use std::rc::Rc;

use super::Cluster;
use super::busy::{StandingMark, Use};
use super::census::{Share, Standing};
use super::claim::Claim;
use super::node::Node;
use super::pool::Pool;
use crate::core::observation::{Name};
use crate::core::diagnoses::churn::Vacancy;
use crate::core::audit::{Usage};
use crate::core::time::Time;

/// All that one claim adds to a pool, kept so that exactly that can be taken out again.
#[derive(Debug, Default, PartialEq)]
pub struct Entry {
    pub pool: Name,
    share: Share,
    drifted: bool,
    /// `None` unless it is busy.
    pub using: Option<Rc<Use>>,
    vacancy: Vacancy,
    /// Whether it has ever had an initialized Node.
    has_joined: bool,
}

impl Entry {
    fn of(claim: &Claim, node: Option<&Node>, now: Time) -> Self {
        let working = node.filter(|node| node.gone_at.is_none() && node.object.initialized);
        let staying = claim.deletion.is_none();
        let standing = match working {
            None => Standing::Uncounted,
            Some(_) if claim.gone_at.is_some() => Standing::Uncounted,
            Some(_) if claim.object.instance_terminating => Standing::Terminating,
            Some(node) if !node.object.ready || !staying => Standing::Impaired,
            Some(_) if claim.case.as_ref().is_some_and(|case| case.is_marked()) => Standing::Marked,
            Some(node) if node.object.tainted => Standing::Tainted,
            Some(_) => Standing::Idle,
        };
        // Karpenter groups by the Node's label.
        let labelled = working.map(|node| &node.object.meta.pool).filter(|name| !name.is_empty());
        let using = use_of(claim, node, standing, now).map(Rc::new);
        Self {
            pool: labelled.unwrap_or(&claim.object.meta.pool).clone(),
            share: Share { standing, steady: staying && claim.statement.is_none() },
            drifted: staying && claim.object.drifted.is_some(),
            vacancy: using.as_ref().map(|_| Vacancy::of(claim)).unwrap_or_default(),
            using,
            has_joined: claim.entry.as_ref().is_some_and(|entry| entry.has_joined)
                || node.is_some_and(|node| node.object.initialized),
        }
    }

    /// Puts it into the pool's lists, or with `present` false takes it out.
    pub(super) fn file(&self, pool: &mut Pool, present: bool) {
        if let Some(using) = &self.using {
            pool.busy.set(using, present);
            pool.churn.set_vacancy(&using.uid, self.vacancy, present);
        }
    }
}

fn use_of(claim: &Claim, node: Option<&Node>, standing: Standing, now: Time) -> Option<Use> {
    let mark = claim.case.as_ref().and_then(|case| case.mark.as_ref()).filter(|mark| mark.stands);
    let impaired = standing == Standing::Impaired;
    (mark.is_some() || impaired || claim.deletion.is_some()).then(|| Use {
        uid: claim.object.meta.uid.clone(),
        node: claim.label().clone(),
        usage: match standing {
            Standing::Marked => Some(Usage::Marked),
            _ => impaired.then(|| Usage::impaired(claim.deletion.is_some())),
        },
        impaired_since: impaired
            .then(|| claim.using().and_then(|before| before.impaired_since).unwrap_or(now)),
        deletion_seen_at: claim.deletion.map(|deletion| deletion.seen_at),
        mark: mark.zip(node).map(|(mark, node)| StandingMark {
            moment: mark.moment(),
            unconfirmed: (!mark.confirmed.get()).then(|| mark.confirmed.clone()),
            taint_removed: node.taint.is_none_or(|taint| taint.removed_at.is_some()),
            lasts: matches!(standing, Standing::Tainted | Standing::Marked | Standing::Impaired),
            node_leaving: node.leaving,
            released_at: claim.released_at,
        }),
    })
}

impl Cluster {
    /// Brings the claim's entry in its pool up to date.
    pub fn recount(&mut self, uid: &Name, now: Time) {
        let Some(claim) = self.claims.get_mut(uid) else { return };
        let node = claim.object.provider_id.as_ref().and_then(|id| self.nodes.get(id));
        let entry = Entry::of(claim, node.map(Box::as_ref), now);
        if claim.entry.as_ref() == Some(&entry) {
            return;
        }
        let old =
            claim.entry.take().unwrap_or_else(|| Entry { pool: entry.pool.clone(), ..Entry::default() });
        self.drifted.step(old.drifted, entry.drifted, now);

        let (mut pool, mut before) = (self.pools.entry(old.pool.clone()).or_default(), old.share);
        old.file(pool, false);
        if old.pool != entry.pool {
            pool.census.change(std::mem::take(&mut before), Share::default(), now);
            pool = self.pools.entry(entry.pool.clone()).or_default();
        }
        // One watch has shown its end before the other showed its beginning.
        if entry.has_joined && !old.has_joined && !entry.share.standing.is_in_total() {
            let counted = Share { standing: Standing::Idle, ..before };
            pool.census.change(std::mem::replace(&mut before, counted), counted, now);
        }
        if before != entry.share {
            pool.census.change(before, entry.share, now);
        }
        claim.entry.insert(entry).file(pool, true);
    }
}
