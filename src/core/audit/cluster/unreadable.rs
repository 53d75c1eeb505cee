//! Objects that do not decode.

use itertools::Itertools;

use super::Cluster;
use crate::core::audit::{Agenda, ClaimObject, Kind, Meta, Name, Unreadable};
use crate::core::time::Time;

impl Cluster {
    /// The object keeps its last readable state, and its pool is not judged meanwhile.
    pub(super) fn apply_unreadable(
        &mut self,
        object: Unreadable,
        gone: bool,
        agenda: &mut Agenda,
    ) -> Option<Name> {
        let (kind, meta, now) = (object.kind, object.meta.clone(), agenda.now);
        let round = self.watches.get(kind).round;
        let changed = match kind {
            Kind::Event => return None,
            Kind::NodePool => {
                let pool = self.pool_mut(&meta.pool);
                pool.round = round;
                pool.vanish(now);
                None
            }
            Kind::NodeClaim => {
                if !self.claims.contains_key(&meta.uid) {
                    let meta = Meta { deleted_at: None, ..meta.clone() };
                    self.apply_claim(ClaimObject { meta, ..ClaimObject::default() }, false, agenda);
                }
                self.claims.get_mut(&meta.uid)?.round = round;
                if gone {
                    self.lose_claim(&meta.uid, now);
                }
                Some(meta.uid.clone())
            }
            Kind::Node => {
                let known = self.nodes.iter_mut().find(|(_, node)| node.object.meta.uid == meta.uid);
                let key = known.map(|(key, node)| {
                    node.round = round;
                    key.clone()
                });
                key.filter(|_| gone).and_then(|key| self.lose_node(&key, agenda))
            }
        };
        self.clear_unreadable(&meta.uid, now);
        if !gone {
            self.pool_mut(&meta.pool).unreadable += 1;
            self.unreadable.insert(meta.uid, (object, round));
        }
        changed
    }

    pub(super) fn clear_unreadable(&mut self, uid: &Name, now: Time) {
        if let Some((object, _)) = self.unreadable.remove(uid) {
            let pool = self.pool_mut(&object.meta.pool);
            pool.unreadable -= 1;
            pool.unreadable_until = Some(now);
        }
    }

    pub(super) fn clear_unlisted_unreadable(&mut self, kind: Kind, now: Time) {
        let round = self.watches.get(kind).round;
        let unlisted =
            self.unreadable.iter().filter(|(_, (object, listed))| object.kind == kind && *listed != round);
        for uid in unlisted.map(|(uid, _)| uid.clone()).collect_vec() {
            self.clear_unreadable(&uid, now);
        }
    }
}
