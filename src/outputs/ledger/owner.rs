//! Whose ledger a file is. In another cluster, all of its claims would seem to have gone.

use chrono::TimeDelta;
use rusqlite::OptionalExtension;

use super::store::{Result, Store, StoreError, json};
use crate::core::audit::cluster::ClusterIdentity;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// How far our clock must be behind the cluster's to be plainly wrong.
const FAR_BEHIND: TimeDelta = TimeDelta::hours(1);

/// The cluster, as the first list of its NodeClaims showed it.
pub struct FirstSight {
    pub identity: ClusterIdentity,
    /// Each UID with the time of its creation.
    pub claims: Vec<(Name, Time)>,
}

impl FirstSight {
    /// Whether the cluster's own clock had left this time far behind. Without that clock, the times at
    /// which its objects were created tell.
    pub(super) fn is_long_past(&self, time: Time) -> bool {
        let pools = self.identity.pools.iter().flat_map(|pools| pools.values());
        let newest = || pools.chain(self.claims.iter().map(|(_, created)| created)).max().copied();
        self.identity.server_time.or_else(newest).is_some_and(|reached| reached - time > FAR_BEHIND)
    }
}

impl Store {
    /// An error if the file is another cluster's.
    pub(super) fn check_owner(&self, sight: &FirstSight) -> Result<()> {
        let known = self.cluster()?;
        let is_ours = match &known {
            _ if self.knows_any(&sight.claims)? => true,
            Some(known) => known.is_same_as(&sight.identity),
            None if self.knows_any_pool(&sight.identity)? => true,
            // The first release did not write down its cluster. It did write down every claim, so
            // it would know one that is older than its last entry.
            None => self
                .last_entry_at()?
                .is_none_or(|last| sight.claims.iter().all(|(_, created)| created.timestamp() >= last)),
        };
        if !is_ours {
            let address = known.map(|known| format!(", last seen at {}", known.server)).unwrap_or_default();
            return Err(StoreError::OtherCluster(address));
        }
        Ok(())
    }

    /// `None` if the file does not say, or that cannot be decoded.
    pub(super) fn cluster(&self) -> Result<Option<ClusterIdentity>> {
        Ok(self.0.query_row("SELECT identity FROM cluster", [], |row| Ok(json(row, 0))).optional()?.flatten())
    }

    fn knows_any_pool(&self, identity: &ClusterIdentity) -> Result<bool> {
        let known = self.uids()?;
        Ok(identity.pools.iter().flatten().any(|(uid, _)| known.contains(uid)))
    }

    fn knows_any(&self, claims: &[(Name, Time)]) -> Result<bool> {
        let uids: Vec<&Name> = claims.iter().map(|(uid, _)| uid).collect();
        let query = "SELECT 1 FROM json_each(?)
            WHERE EXISTS (SELECT 1 FROM claims WHERE uid = value) OR EXISTS (SELECT 1 FROM terminations WHERE terminations.id = value)";
        Ok(self.0.prepare(query)?.exists([serde_json::json!(uids).to_string()])?)
    }

    /// In whole seconds, as creation times are. `None` if the ledger holds nothing.
    fn last_entry_at(&self) -> Result<Option<i64>> {
        let query =
            "SELECT max(created_ms, coalesce((SELECT max(time_ms) FROM terminations), 0)) / 1000 FROM ledger
            WHERE EXISTS (SELECT 1 FROM claims) OR EXISTS (SELECT 1 FROM terminations)";
        Ok(self.0.query_row(query, [], |row| row.get(0)).optional()?)
    }
}
