//! Counts a NodeClaim as Karpenter's budgets do.

use super::Cluster;
use super::census::{Share, Standing};
use super::pool::Pool;
use crate::core::audit::Name;
use crate::core::audit::terminations::{Consumer, Usage};
use crate::core::time::Time;

impl Cluster {
    /// The nodes that use the pool's budget now.
    pub fn consumers(&self, pool: &Pool) -> impl Iterator<Item = Consumer> {
        pool.busy.iter().filter_map(|uid| {
            let claim = self.claims.get(uid)?;
            let state = match claim.share.as_ref()?.1.standing {
                Standing::Marked => Usage::Marked,
                Standing::Impaired if claim.deletion.is_some() => Usage::Deleting,
                Standing::Impaired => Usage::NotReady,
                _ => return None,
            };
            Some(Consumer { node: claim.label().clone(), state })
        })
    }

    /// Brings the claim's share of its pool's census up to date.
    pub fn recount(&mut self, uid: &Name, now: Time) {
        let Some(claim) = self.claims.get(uid) else { return };
        let node = self.node_of(claim).filter(|node| node.gone_at.is_none() && node.object.initialized);
        let mark = claim.case.as_ref().and_then(|case| case.mark.as_ref()).filter(|mark| mark.stands);
        let marked = claim.case.as_ref().is_some_and(|case| case.is_marked());
        let staying = claim.deletion.is_none();
        let standing = match node {
            None => Standing::Uncounted,
            Some(_) if claim.gone_at.is_some() => Standing::Uncounted,
            Some(_) if claim.object.instance_terminating => Standing::Terminating,
            Some(node) if !node.object.ready || !staying => Standing::Impaired,
            Some(_) if marked => Standing::Marked,
            Some(node) if node.object.tainted => Standing::Tainted,
            Some(_) => Standing::Idle,
        };
        let share = Share {
            standing,
            steady: staying && claim.statement.is_none(),
            drifted: staying && claim.object.drifted.is_some(),
        };
        // Karpenter groups by the Node's label.
        let name = node.map(|node| &node.object.meta.pool).filter(|name| !name.is_empty());
        let name = name.unwrap_or(&claim.object.meta.pool).clone();
        let has_joined = self.node_of(claim).is_some_and(|node| node.object.initialized);
        let busy = mark.is_some() || standing == Standing::Impaired || !staying;

        let Some(claim) = self.claims.get_mut(uid) else { return };
        claim.impaired_since = (standing == Standing::Impaired).then(|| claim.impaired_since.unwrap_or(now));
        let joins = has_joined && !std::mem::replace(&mut claim.has_joined, true);
        let mut before = Share::default();
        let replaced = claim.share.replace((name.clone(), share));
        let anywhere = replaced.as_ref().map(|(_, old)| *old).unwrap_or_default();
        if anywhere != share {
            self.census.change(anywhere, share, now);
        }
        match replaced {
            Some((old_name, old)) if old_name == name => before = old,
            Some((old_name, old)) => {
                let pool = self.pool_mut(&old_name);
                pool.census.change(old, Share::default(), now);
                pool.busy.remove(uid);
            }
            None => {}
        }
        let pool = self.pool_mut(&name);
        // One watch has shown its end before the other showed its beginning.
        if joins && matches!(standing, Standing::Uncounted | Standing::Terminating) {
            let counted = Share { standing: Standing::Idle, ..before };
            pool.census.change(std::mem::replace(&mut before, counted), counted, now);
        }
        if before != share {
            pool.census.change(before, share, now);
        }
        if busy {
            pool.busy.insert(uid.clone())
        } else {
            pool.busy.remove(uid)
        };
    }
}
