//! Objects that do not decode.

use super::History;
use super::change::Change;
use crate::core::audit::observation::{Kind, Unreadable};
use crate::core::basics::Name;

impl History {
    /// The object keeps its last readable state, and its pool is not judged meanwhile.
    pub(super) fn apply_unreadable(&mut self, object: Unreadable, gone: bool) -> Option<Change> {
        let (meta, now) = (object.meta.clone(), self.now);
        let change = match object.kind {
            Kind::Event => return None,
            // These belong to no pool, and no verdict rests on them.
            Kind::Pod | Kind::PodDisruptionBudget => {
                _ = if gone {
                    self.unreadable.remove(&meta.uid)
                } else {
                    self.unreadable.insert(meta.uid, object)
                };
                return None;
            }
            Kind::NodePool => {
                self.pool_mut(&meta.pool).remove(now);
                None
            }
            Kind::NodeClaim => {
                let is_new = self.claim(&meta.uid).is_none();
                if is_new {
                    self.expect_claim(meta.clone(), None);
                }
                if gone {
                    self.remove_claim(&meta.uid);
                }
                Some(Change { is_new, ..meta.uid.clone().into() })
            }
            Kind::Node => {
                let known = self.nodes.iter().find(|(_, node)| gone && node.object.meta.uid == meta.uid);
                known.map(|(key, _)| key.clone()).and_then(|key| self.remove_node(&key)).map(Change::from)
            }
        };
        if !gone {
            self.pool_mut(&meta.pool).unreadable += 1;
            self.unreadable.insert(meta.uid, object);
        }
        change
    }

    pub(super) fn clear_unreadable(&mut self, uid: &Name) {
        if let Some(object) = self.unreadable.remove(uid) {
            let now = self.now;
            let pool = self.pool_mut(&object.meta.pool);
            pool.unreadable -= 1;
            pool.last_unreadable_at = Some(now);
        }
    }
}
