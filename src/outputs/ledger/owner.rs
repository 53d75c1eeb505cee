//! Whose ledger a file is. In another cluster, all of its claims would seem to have gone.

use rusqlite::OptionalExtension;

use super::store::{Result, Store, StoreError, decode};
use crate::core::cluster::ClusterIdentity;
use crate::core::observation::Name;
use crate::core::time::Time;

/// The cluster, as the first list of its NodeClaims showed it.
pub struct FirstSight {
    pub identity: ClusterIdentity,
    /// Each UID with the time of its creation.
    pub claims: Vec<(Name, Time)>,
}

impl Store {
    /// An error if the file is another cluster's.
    pub(super) fn check_owner(&self, sight: &FirstSight) -> Result<()> {
        let known = self.cluster()?;
        let is_ours = match &known {
            _ if self.knows_any(&sight.claims)? => true,
            Some(known) => known.is_same_as(&sight.identity),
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

    pub(super) fn cluster(&self) -> Result<Option<ClusterIdentity>> {
        Ok(self
            .0
            .query_row("SELECT identity FROM cluster", [], |row| decode(&row.get::<_, String>(0)?))
            .optional()?)
    }

    fn knows_any(&self, claims: &[(Name, Time)]) -> Result<bool> {
        let uids: Vec<&Name> = claims.iter().map(|(uid, _)| uid).collect();
        let query = "SELECT 1 FROM json_each(?)
            WHERE value IN (SELECT uid FROM claims) OR value IN (SELECT id FROM terminations)";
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
