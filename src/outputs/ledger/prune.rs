//! Drops what is too old or too much. The time that it was about then no longer counts as observed.

use chrono::TimeDelta;
use rusqlite::params;

use super::beginning::Origin;
use super::notes::{LOST, write_span};
use super::store::{Result, Store, time};
use crate::core::answers::trends::churn::REMEMBERED;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

/// How many rows a store keeps at most, whatever its retention.
#[derive(Clone, Copy)]
pub struct Limits {
    pub terminations: i64,
    /// Of each other table.
    pub notes: i64,
}

impl Limits {
    pub const IN_MEMORY: Self = Self { terminations: 1_000, notes: 5_000 };
    pub const ON_DISK: Self = Self { terminations: 200_000, notes: 200_000 };
}

/// `?1` is the time from which all is kept.
const DELETIONS: [&str; 7] = [
    // A termination whose claim still exists stays, or a restart would count it again.
    "DELETE FROM terminations WHERE time_ms < ?1 AND id NOT IN (SELECT uid FROM claims)",
    "DELETE FROM hits WHERE time_ms < coalesce((SELECT min(time_ms) FROM terminations), ?1)",
    "DELETE FROM damaged WHERE time_ms < ?1 AND id NOT IN (SELECT id FROM terminations)",
    "DELETE FROM spans WHERE to_ms < ?1",
    "DELETE FROM costs WHERE to_ms < ?1",
    "DELETE FROM outages WHERE to_ms < ?1",
    // The policy that was in force then stays.
    "DELETE FROM policies WHERE seen_ms < ?1
        AND (uid IS NULL OR id NOT IN (SELECT max(id) FROM policies WHERE seen_ms < ?1 GROUP BY nodepool))",
];

impl Store {
    /// If it dropped anything, returns why and up to which time.
    pub(super) fn prune(
        &self,
        expired_before: Option<Time>,
        limits: Limits,
    ) -> Result<Option<(Origin, Time)>> {
        let mut since = expired_before;
        let notes = [("spans", "to_ms"), ("policies", "seen_ms"), ("costs", "to_ms"), ("outages", "from_ms")]
            .map(|place| (place, limits.notes));
        for ((table, column), rows) in
            notes.into_iter().chain([(("terminations", "time_ms"), limits.terminations)])
        {
            let query = format!("SELECT {column} FROM {table} ORDER BY {column} DESC LIMIT 1 OFFSET ?");
            let newest_dropped = self.rows(&query, [rows], |row| time(row, 0))?.pop();
            since = since.max(newest_dropped.map(|time| time + TimeDelta::milliseconds(1)));
        }
        let reason = if since == expired_before { Origin::Retention } else { Origin::SizeLimit };
        let Some(since) = since else { return Ok(None) };
        let transaction = self.0.unchecked_transaction()?;
        let mut dropped = 0;
        for deletion in DELETIONS {
            dropped += transaction.prepare_cached(deletion)?.execute([since.timestamp_millis()])?;
        }
        if dropped > 0 {
            write_span(&transaction, LOST, "", Span { start: Time::UNIX_EPOCH, end: since })?;
            let note = "UPDATE ledger SET dropped_by = ?1, dropped_until_ms = ?2 WHERE coalesce(dropped_until_ms, 0) <= ?2";
            transaction
                .prepare_cached(note)?
                .execute(params![<&str>::from(reason), since.timestamp_millis()])?;
        }
        let forgotten = "DELETE FROM consolidations WHERE at_ms < ?1 OR (nodepool, at_ms, uid) IN (SELECT nodepool, at_ms, uid FROM (
            SELECT *, row_number() OVER (PARTITION BY nodepool ORDER BY at_ms DESC) AS age FROM consolidations) WHERE age > ?2)";
        transaction.prepare_cached(forgotten)?.execute([since.timestamp_millis(), REMEMBERED as i64])?;
        transaction.commit()?;
        Ok((dropped > 0).then_some((reason, since)))
    }
}
