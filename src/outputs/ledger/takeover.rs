//! What a run does once, when the file has become its own to write.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use rusqlite::params;

use super::beginning::Origin;
use super::entry::instant;
use super::find::IS_VIOLATION;
use super::notes::{LOST, WATCHED, write_span};
use super::retention::Retention;
use super::store::{Result, Store, json, name, time};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::time::{Time, stamp};
use crate::core::evidence::journal::PolicyVersion;

impl Store {
    pub(super) fn take_over(&self, asked: Option<TimeDelta>, now: Time) -> Result<Retention> {
        let transaction = self.0.unchecked_transaction()?;
        self.0.execute_batch("INSERT INTO ledger (created_ms) SELECT unixepoch() * 1000 WHERE NOT EXISTS (SELECT 1 FROM ledger)")?;
        self.note_damage()?;
        self.settle_losses()?;
        let retention = self.retention(asked, now)?;
        self.remember(retention)?;
        transaction.commit()?;
        Ok(retention)
    }

    /// Takes what earlier runs lost out of what they watched, and forgets the losses. By a wrong clock, one
    /// may reach into time that this run is going to watch.
    pub(super) fn settle_losses(&self) -> Result<()> {
        if self.spans(LOST)?.is_empty() {
            return Ok(());
        }
        // Before schema 3, a loss from the beginning of time was the only trace of pruning.
        self.0.execute(
            "UPDATE ledger SET dropped_by = ?, dropped_until_ms = iif(to_ms <= ?, to_ms, NULL)
            FROM spans WHERE kind = ? AND from_ms = 0 AND dropped_by IS NULL",
            params![<&str>::from(Origin::RetentionOrSizeLimit), Utc::now().timestamp_millis(), LOST],
        )?;
        let kept = self.spans(WATCHED)?.without(&self.spans(LOST)?);
        self.0.execute("DELETE FROM spans WHERE kind IN (?, ?)", [WATCHED, LOST])?;
        kept.iter().try_for_each(|span| write_span(&self.0, WATCHED, "", span))
    }

    /// The IDs of their records.
    pub(super) fn violations_and_suspicions(&self) -> Result<BTreeSet<Name>> {
        let query = format!("SELECT id FROM terminations WHERE {IS_VIOLATION} OR suspected");
        Ok(self.rows(&query, [], |row| name(row, 0))?.into_iter().collect())
    }

    fn note_damage(&self) -> Result<()> {
        // A report would leave out such a change of policy, so its moment is a gap.
        let policies = self.rows("SELECT seen_ms, version FROM policies", [], |row| {
            Ok((time(row, 0)?, json::<PolicyVersion>(row, 1).is_some()))
        })?;
        for (seen_at, _) in policies.into_iter().filter(|(_, is_readable)| !is_readable) {
            tracing::warn!("the ledger's record of a NodePool's policy at {} cannot be read", stamp(seen_at));
            write_span(&self.0, LOST, "", instant(seen_at))?;
        }
        // The record of a claim that still exists is going to be written again.
        let query = "SELECT rowid, record FROM terminations WHERE id IN (SELECT uid FROM claims)";
        let records =
            self.rows(query, [], |row| Ok((row.get::<_, i64>(0)?, json::<Termination>(row, 1).is_some())))?;
        for (rowid, _) in records.into_iter().filter(|(_, is_readable)| !is_readable) {
            let copy =
                "INSERT OR IGNORE INTO damaged SELECT id, time_ms, record FROM terminations WHERE rowid = ?";
            self.0.execute(copy, [rowid])?;
        }
        Ok(())
    }
}
