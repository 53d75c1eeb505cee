//! The ledger's tables. One schema serves the file and the history in memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OptionalExtension, named_params, params};

use crate::core::audit::KnownClaim;
use crate::core::cluster::ClusterIdentity;
use crate::core::diagnoses::workload::Subject;
use crate::core::judge::Verdict;
use crate::core::observation::Name;
use crate::core::terminations::{Cause, Termination};
use crate::core::time::Time;

/// "KPAU", so that no other program's database is taken for ours.
const APPLICATION_ID: i32 = 0x4b50_4155;

/// Each takes the schema from the version of its index to the next. Only ever append.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE ledger (created_ms INTEGER NOT NULL) STRICT;
    INSERT INTO ledger VALUES (unixepoch() * 1000);
    CREATE TABLE claims (uid TEXT PRIMARY KEY, name TEXT NOT NULL, node TEXT, nodepool TEXT NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE terminations (
        uid TEXT PRIMARY KEY, time_ms INTEGER NOT NULL, nodepool TEXT NOT NULL, nodeclaim TEXT NOT NULL, node TEXT,
        cause TEXT NOT NULL, verdict TEXT NOT NULL, counted INTEGER NOT NULL, record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX terminations_by_time ON terminations (time_ms, uid);
    CREATE INDEX terminations_by_nodeclaim ON terminations (nodeclaim);
    CREATE INDEX terminations_by_node ON terminations (node);
"];

/// It is made when it is first needed, so that the first release can still open the file.
const EMPTY_CLUSTER_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS cluster (identity TEXT NOT NULL) STRICT; DELETE FROM cluster";
pub const IS_SUSPECTED: &str = "(verdict = 'unverifiable' AND record ->> 'suspected' IS NOT NULL)";

pub enum Entry {
    Listed(Arc<Termination>),
    Corrected(Arc<Termination>),
    Withdrawn(Name),
    /// The claim exists, with this deletionTimestamp.
    Alive(Name, Option<Time>),
    Known(Box<KnownClaim>),
    Forgotten(Name),
    Cluster(Box<ClusterIdentity>),
}

impl Entry {
    /// The rest matters only to the next run, and so only to the file.
    pub fn concerns_terminations(&self) -> bool {
        matches!(self, Self::Listed(_) | Self::Corrected(_) | Self::Withdrawn(_) | Self::Alive(..))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A UID, a NodeClaim's name or a Node's.
    pub name: Option<String>,
    pub nodepool: Option<String>,
    /// A pod or a workload that was hit.
    pub hit: Option<Subject>,
    pub cause: Option<Cause>,
    pub verdict: Option<Verdict>,
    pub suspected: Option<bool>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Only what comes after this time and UID, going back.
    pub before: Option<(i64, String)>,
    pub limit: usize,
}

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
                    run("DELETE FROM terminations WHERE uid = ?", params![one.uid.as_str()])?;
                    insert(&transaction, one)?
                }
                Entry::Withdrawn(uid) => {
                    run("DELETE FROM terminations WHERE uid = ? AND NOT counted", params![uid.as_str()])?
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
                    transaction.execute_batch(EMPTY_CLUSTER_TABLE)?;
                    run("INSERT INTO cluster VALUES (?)", params![encode(identity)?])?
                }
            }
        }
        transaction.commit()?;
        Ok(withdrawn)
    }

    /// A termination whose claim still exists stays, or a restart would count it again.
    pub fn prune(&self, before: Option<Time>, keep: i64) -> Result<()> {
        let statement = "DELETE FROM terminations WHERE uid NOT IN (SELECT uid FROM claims) AND (time_ms < ?1
            OR (time_ms, uid) <= (SELECT time_ms, uid FROM terminations ORDER BY time_ms DESC, uid DESC LIMIT 1 OFFSET ?2))";
        self.0
            .prepare_cached(statement)?
            .execute(params![before.map(|time| time.timestamp_millis()), keep])?;
        Ok(())
    }

    /// The latest first.
    pub fn find(&self, filter: &Filter) -> Result<Vec<Termination>> {
        let by_name = if filter.name.is_some() {
            "(uid = :name OR nodeclaim = :name OR node = :name)"
        } else {
            ":name IS NULL"
        };
        let mut statement = self.0.prepare_cached(&format!(
            "SELECT record FROM terminations WHERE {by_name}
             AND (:pool IS NULL OR nodepool = :pool) AND (:cause IS NULL OR cause = :cause) AND (:verdict IS NULL OR verdict = :verdict)
             AND (:suspected IS NULL OR {IS_SUSPECTED} = :suspected)
             AND (:hit IS NULL OR instr(record, :hit) AND EXISTS (SELECT 1 FROM json_each(record, '$.pods')
                  WHERE value ->> :hit_field = :hit AND (:namespace IS NULL OR value ->> 'namespace' = :namespace)))
             AND time_ms >= :since AND time_ms < :until AND (time_ms, uid) < (:before_ms, :before_uid)
             ORDER BY time_ms DESC, uid DESC LIMIT :limit"
        ))?;
        let (before_ms, before_uid) = filter.before.clone().unwrap_or((i64::MAX, String::new()));
        let hit = filter.hit.as_ref().map(|hit| match hit.is_pod() {
            true => ("name", hit.name.to_string()),
            false => ("workload", format!("{}/{}", hit.kind, hit.name)),
        });
        let (hit_field, hit) = hit.unzip();
        let values = named_params! {
            ":hit": hit,
            ":hit_field": hit_field,
            ":namespace": filter.hit.as_ref().and_then(|hit| hit.namespace.as_deref()),
            ":name": filter.name,
            ":pool": filter.nodepool,
            ":cause": filter.cause.map(<&str>::from),
            ":verdict": filter.verdict.map(<&str>::from),
            ":suspected": filter.suspected,
            ":since": filter.since.map_or(i64::MIN, |time| time.timestamp_millis()),
            ":until": filter.until.map_or(i64::MAX, |time| time.timestamp_millis()),
            ":before_ms": before_ms,
            ":before_uid": before_uid,
            ":limit": filter.limit as i64,
        };
        Ok(statement
            .query_map(values, |row| decode(&row.get::<_, String>(0)?))?
            .collect::<rusqlite::Result<_>>()?)
    }
}

/// What has been counted stays, unless a correction or [`withdraw_if_false`] removes it first.
fn insert(connection: &Connection, one: &Termination) -> Result<()> {
    let statement = "INSERT OR REPLACE INTO terminations SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9
        WHERE NOT EXISTS (SELECT 1 FROM terminations WHERE uid = ?1 AND counted)";
    connection.prepare_cached(statement)?.execute(params![
        one.uid.as_str(),
        one.time().timestamp_millis(),
        one.nodepool.as_str(),
        one.nodeclaim.as_str(),
        one.node.as_deref(),
        <&str>::from(one.cause),
        <&str>::from(one.verdict),
        one.counted,
        encode(one)?,
    ])?;
    Ok(())
}

/// Returns the claim's name if it had a false record.
fn withdraw_if_false(connection: &Connection, uid: &str, deleted_at: Option<Time>) -> Result<Option<Name>> {
    let mut select =
        connection.prepare_cached("SELECT record FROM terminations WHERE uid = ? AND counted")?;
    let record: Option<Termination> =
        select.query_row([uid], |row| decode(&row.get::<_, String>(0)?)).optional()?;
    let Some(refuted) = record.filter(|record| record.is_refuted_by(deleted_at)) else { return Ok(None) };
    connection.execute("DELETE FROM terminations WHERE uid = ?", [uid])?;
    refuted.without_deletion().iter().try_for_each(|kept| insert(connection, kept))?;
    Ok(Some(refuted.nodeclaim))
}

fn encode(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Unavailable(error.to_string()))
}

pub fn decode<T: serde::de::DeserializeOwned>(json: &str) -> rusqlite::Result<T> {
    serde_json::from_str(json).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
    })
}
