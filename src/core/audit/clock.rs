//! Our clock is not the cluster's, and may be set back.

use chrono::TimeDelta;

use super::controller::Controller;
use super::terminations::TerminationAudit;
use super::{Audit, Kind};
use crate::core::time::Time;

/// Beyond this we cannot tell whose clock is right, and accuse nobody.
pub const TOO_FAR_APART: TimeDelta = TimeDelta::seconds(130);

impl Audit {
    /// Treats a jump back as a gap of no length: what is pending ends without an accusation, and
    /// every span must be seen anew.
    pub(super) fn rewind(&mut self, to: Time) {
        let synced = Kind::ALL.map(|kind| self.cluster.watches.suspend(kind));
        self.finish();
        for (kind, _) in Kind::ALL.into_iter().zip(synced).filter(|(_, synced)| *synced) {
            self.cluster.watches.synced(kind, to);
        }
        self.cluster.pools.values_mut().for_each(|pool| pool.rewind(to));
        self.cluster.drifted.forget_old(Time::MAX_UTC);
        self.cluster.clock_ahead = TimeDelta::zero();
        self.controller = Controller::from_latest(self.controller.latest.take());
        self.terminations = TerminationAudit::default();
        self.gauge.forget_proofs();
        (self.agenda.now, self.tidied_at) = (to, to);
    }
}
