//! Opens a ledger, and writes to it.

use std::path::Path;
use std::time::Duration;

use chrono::DateTime;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, params};

use super::entry::Entry;
use super::notes;
use super::schema::MIGRATIONS;
use crate::core::observation::Name;
use crate::core::terminations::Termination;
use crate::core::time::Time;

/// "KPAU", so that no other program's database is taken for ours.
const APPLICATION_ID: i32 = 0x4b50_4155;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it is from a newer karpenter-audit (schema {0}; this release knows {known}). It is left as it is: upgrade, or give another --data-dir", known = MIGRATIONS.len())]
    Newer(i64),
    #[error(
        "it is corrupt or not a ledger ({0}). It is left as it is: move it away and restart, or give another --data-dir"
    )]
    Corrupt(String),
    #[error(
        "it belongs to another cluster{0}. Nothing is added to it: give another --data-dir, or move it away and restart"
    )]
    OtherCluster(String),
    #[error("{0}. Check that the disk has room and can be written to")]
    Unavailable(String),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, rusqlite::Error::FromSqlConversionFailure(..)) => Self::Corrupt(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct Store(pub(super) Connection);

impl Store {
    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?)
    }

    /// SQLite's default journal needs no shared memory, so this works on a network volume too.
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| StoreError::Unavailable(error.to_string()))?;
        }
        Self::prepare(Connection::open(path)?)
    }

    /// Writes nothing before it knows that the file is ours and sound.
    fn prepare(mut connection: Connection) -> Result<Self> {
        connection.set_prepared_statement_cache_capacity(48);
        connection.busy_timeout(Duration::from_secs(2))?;
        connection.execute_batch("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY")?;
        let number = |query| connection.query_row(query, [], |row| row.get::<_, i64>(0));
        let (version, owner) = (number("PRAGMA user_version")?, number("PRAGMA application_id")?);
        if version > MIGRATIONS.len() as i64 {
            return Err(StoreError::Newer(version));
        }
        let fresh = version == 0 && number("SELECT count(*) FROM sqlite_schema")? == 0;
        if !fresh && (owner != i64::from(APPLICATION_ID) || version < 1) {
            return Err(StoreError::Corrupt("another program made it".into()));
        }
        match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            result if result == "ok" => {}
            damage => return Err(StoreError::Corrupt(damage)),
        }
        for (next, migration) in (1i64..).zip(MIGRATIONS).skip(version as usize) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", next)?;
            transaction.commit()?;
        }
        Ok(Self(connection))
    }

    /// All or nothing. Returns the names of the claims whose false records were withdrawn.
    pub fn write<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Vec<Name>> {
        let (transaction, mut withdrawn) = (self.0.transaction()?, Vec::new());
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
        one.proven,
    ])?;
    for name in one.pods.iter().flatten().flat_map(|pod| [&pod.name, &pod.workload]) {
        let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO hits VALUES (?, ?)")?;
        insert.execute(params![name.as_str(), one.time().timestamp_millis()])?;
    }
    Ok(())
}

/// Returns the claim's name if it had a false record.
fn withdraw_if_false(connection: &Connection, uid: &str, deleted_at: Option<Time>) -> Result<Option<Name>> {
    let mut select = connection.prepare_cached("SELECT record FROM terminations WHERE id = ? AND counted")?;
    let record: Option<Termination> =
        select.query_row([uid], |row| decode(&row.get::<_, String>(0)?)).optional()?;
    let Some(refuted) = record.filter(|record| record.is_refuted_by(deleted_at)) else { return Ok(None) };
    connection.execute("DELETE FROM terminations WHERE id = ?", [uid])?;
    refuted.without_deletion().iter().try_for_each(|kept| insert(connection, kept))?;
    Ok(Some(refuted.nodeclaim))
}

pub fn encode(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Unavailable(error.to_string()))
}

pub fn decode<T: serde::de::DeserializeOwned>(json: &str) -> rusqlite::Result<T> {
    serde_json::from_str(json).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
    })
}

pub fn name(row: &Row, column: usize) -> rusqlite::Result<Name> {
    Ok(row.get_ref(column)?.as_str()?.into())
}

pub fn time(row: &Row, column: usize) -> rusqlite::Result<Time> {
    Ok(DateTime::from_timestamp_millis(row.get(column)?).unwrap_or_default())
}

/// A word such as a cause.
pub fn parsed<T: std::str::FromStr<Err = strum::ParseError>>(
    row: &Row,
    column: usize,
) -> rusqlite::Result<T> {
    let word = row.get_ref(column)?.as_str()?.parse::<T>();
    word.map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
