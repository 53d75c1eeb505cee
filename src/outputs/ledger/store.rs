//! One SQLite database with the ledger's schema, and how it is written.

use std::io;
use std::time::{Duration, Instant};

use chrono::DateTime;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ffi, params};

use super::entry::Entry;
use super::schema::NEWEST;
use super::{Health, notes};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// In instructions of SQLite's virtual machine.
const PROGRESS_EVERY: i32 = 1_000;
/// The end of the year 9999.
const LATEST_MS: i64 = 253_402_300_799_999;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "it is from a newer karpenter-audit (schema {0}; this release knows {NEWEST}). It is left as it is: upgrade, or give another --data-dir"
    )]
    Newer(i64),
    #[error(
        "it is corrupt or not a ledger ({0}). It is left as it is: move it away and restart, or give another --data-dir"
    )]
    Corrupt(String),
    #[error(
        "it belongs to another cluster{0}. It is left as it is: give another --data-dir, or move it away and restart"
    )]
    OtherCluster(String),
    #[error("it has been moved or deleted. Restart the exporter")]
    Moved,
    #[error(
        "another exporter is writing to it. This one takes over when that has gone. To run both, give each its own --data-dir"
    )]
    InUse,
    #[error("the disk is full. Make room on it, or restart with a shorter --retention")]
    Full,
    #[error("{0}. Check that the disk has room and can be written to")]
    Unavailable(String),
}

impl StoreError {
    /// Trying again would not help.
    pub(super) fn is_final(&self) -> bool {
        matches!(self, Self::Newer(_) | Self::Corrupt(_) | Self::OtherCluster(_) | Self::Moved)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            Some((ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)) => {
                Self::Corrupt(error.to_string())
            }
            Some((ErrorCode::DiskFull, _)) => Self::Full,
            Some((_, ffi::SQLITE_READONLY_DBMOVED)) => Self::Moved,
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct Store(pub(super) Connection);

impl Store {
    pub fn in_memory() -> Result<Self> {
        let mut store = Self::new(Connection::open_in_memory()?)?;
        store.migrate()?;
        Ok(store)
    }

    /// Reads nothing yet.
    pub(super) fn new(connection: Connection) -> Result<Self> {
        connection.set_prepared_statement_cache_capacity(48);
        connection.busy_timeout(Duration::from_secs(2))?;
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        Ok(Self(connection))
    }

    /// Tells long work from a disk that hangs, and ends work that is still going on at the deadline.
    pub(super) fn report_progress(&mut self, health: &Health, deadline: Option<Instant>) -> Result<()> {
        let health = health.clone();
        let is_too_late = move || {
            health.note_progress();
            deadline.is_some_and(|deadline| deadline < Instant::now())
        };
        Ok(self.0.progress_handler(PROGRESS_EVERY, Some(is_too_late))?)
    }

    /// A question that nobody waits for any longer must not keep entries from being written.
    pub(super) fn read_until<T>(
        &mut self,
        deadline: Option<Instant>,
        health: &Health,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        self.report_progress(health, deadline)?;
        let answer = read(self);
        self.report_progress(health, None)?;
        answer
    }

    /// All or nothing. Returns the names of the claims whose false records were withdrawn.
    pub fn write<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<Name>> {
        let (transaction, mut withdrawn) = (self.0.savepoint()?, Vec::new());
        let run = |statement, values: &[&dyn rusqlite::ToSql]| {
            transaction.prepare_cached(statement)?.execute(values).map(drop)
        };
        for entry in entries {
            match entry {
                Entry::Listed(one) => insert(&transaction, one)?,
                Entry::Corrected(one) => {
                    run("DELETE FROM terminations WHERE id = ?", params![one.uid.as_str()])?;
                    insert(&transaction, one)?
                }
                Entry::Withdrawn(uid) => {
                    run("DELETE FROM terminations WHERE id = ? AND NOT counted", params![uid.as_str()])?
                }
                Entry::Alive(uid, deleted_at) => {
                    withdrawn.extend(withdraw_if_false(&transaction, uid, *deleted_at)?)
                }
                Entry::Known(claim) => run(
                    "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?)",
                    params![
                        claim.uid.as_str(),
                        claim.name.as_str(),
                        claim.node.as_deref(),
                        claim.pool.as_str()
                    ],
                )?,
                Entry::Forgotten(uid) => run("DELETE FROM claims WHERE uid = ?", params![uid.as_str()])?,
                Entry::Cluster(identity) => {
                    run("DELETE FROM cluster", &[])?;
                    run("INSERT INTO cluster VALUES (?)", params![encode(identity)?])?
                }
                Entry::Noted(note) => notes::write(&transaction, note)?,
                Entry::Lost(span) => notes::write_span(&transaction, notes::LOST, "", *span)?,
            }
        }
        transaction.commit()?;
        Ok(withdrawn)
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(query)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// The first rows of which `read` can make something, up to `limit`.
    pub(super) fn readable_rows<T>(
        &self,
        query: &str,
        values: impl Params,
        limit: usize,
        read: impl FnMut(&Row) -> rusqlite::Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let mut select = self.0.prepare_cached(query)?;
        let rows = select.query_map(values, read)?.filter_map(rusqlite::Result::transpose);
        Ok(rows.take(limit).collect::<rusqlite::Result<_>>()?)
    }
}

/// What has been counted stays, unless a correction or [`withdraw_if_false`] removes it first.
fn insert(connection: &Connection, one: &Termination) -> Result<()> {
    let statement =
        "INSERT OR REPLACE INTO terminations SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13
        WHERE NOT EXISTS (SELECT 1 FROM terminations WHERE id = ?1 AND counted)";
    connection.prepare_cached(statement)?.execute(params![
        one.id().as_str(),
        one.time().timestamp_millis(),
        one.nodepool.as_str(),
        one.nodeclaim.as_str(),
        one.node.as_deref(),
        <&str>::from(one.cause),
        <&str>::from(one.verdict),
        one.counted,
        encode(one)?,
        one.suspected.is_some(),
        one.expired_in_freeze == Some(true),
        one.instance.as_ref().map(|instance| instance.id.as_str()),
        one.watches_current,
    ])?;
    for name in one.hit_pods().iter().flat_map(|pod| [&pod.name, &pod.workload]) {
        let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO hits VALUES (?, ?)")?;
        insert.execute(params![name.as_str(), one.time().timestamp_millis()])?;
    }
    Ok(())
}

/// Returns the claim's name if it had a false record.
fn withdraw_if_false(connection: &Connection, uid: &str, deleted_at: Option<Time>) -> Result<Option<Name>> {
    let mut select = connection.prepare_cached("SELECT record FROM terminations WHERE id = ? AND counted")?;
    // One that cannot be decoded stays.
    let record: Option<Termination> = select.query_row([uid], |row| Ok(json(row, 0))).optional()?.flatten();
    let Some(refuted) = record.filter(|record| record.is_refuted_by(deleted_at)) else { return Ok(None) };
    connection.execute("DELETE FROM terminations WHERE id = ?", [uid])?;
    refuted.without_deletion().iter().try_for_each(|kept| insert(connection, kept))?;
    Ok(Some(refuted.nodeclaim))
}

pub fn encode(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Unavailable(error.to_string()))
}

// The tables are strict, so a column has its type, but any value of that type. These readers take them all.

/// `None` if it cannot be decoded.
pub fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> Option<T> {
    serde_json::from_slice(row.get_ref(column).ok()?.as_bytes().ok()?).ok()
}

/// A word such as a cause. `None` if it is not known.
pub fn parsed<T: std::str::FromStr>(row: &Row, column: usize) -> Option<T> {
    row.get_ref(column).ok()?.as_str().ok()?.parse().ok()
}

pub fn optional_name(row: &Row, column: usize) -> rusqlite::Result<Option<Name>> {
    Ok(row.get_ref(column)?.as_bytes_or_null()?.map(|bytes| String::from_utf8_lossy(bytes).into()))
}

pub fn name(row: &Row, column: usize) -> rusqlite::Result<Name> {
    Ok(optional_name(row, column)?.unwrap_or_default())
}

pub fn optional_time(row: &Row, column: usize) -> rusqlite::Result<Option<Time>> {
    let millis: Option<i64> = row.get(column)?;
    Ok(millis.and_then(|millis| DateTime::from_timestamp_millis(millis.clamp(0, LATEST_MS))))
}

pub fn time(row: &Row, column: usize) -> rusqlite::Result<Time> {
    Ok(optional_time(row, column)?.unwrap_or_default())
}
