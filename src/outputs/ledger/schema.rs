//! The ledger's tables. One schema serves the file and the history in memory.

use rusqlite::Connection;

use super::store::{Result, Store, StoreError};

/// "KPAU", so that no other program's database is taken for ours.
const APPLICATION_ID: i64 = 0x4b50_4155;

/// Each takes the schema from the version of its index to the next, in one transaction. Only ever append.
const MIGRATIONS: [&str; 4] = [FIRST, SECOND, THIRD, FOURTH];
pub const NEWEST: usize = MIGRATIONS.len();

/// That of an attached database, or of `main`. It is 0 for one that is still empty.
pub fn version(connection: &Connection, database: &str) -> Result<usize> {
    let pragma = |name| connection.pragma_query_value(Some(database), name, |row| row.get::<_, i64>(0));
    let (version, maker) = (pragma("user_version")?, pragma("application_id")?);
    if version > NEWEST as i64 {
        return Err(StoreError::Newer(version));
    }
    let is_empty = !connection.prepare(&format!("SELECT 1 FROM {database}.sqlite_schema"))?.exists([])?;
    match version {
        0 if is_empty => Ok(0),
        1.. if maker == APPLICATION_ID => Ok(version as usize),
        _ => Err(StoreError::Corrupt("another program made it".into())),
    }
}

impl Store {
    pub(super) fn migrate(&mut self) -> Result<()> {
        self.0.execute_batch("PRAGMA cache_size = -512")?;
        for (next, migration) in (1i64..).zip(MIGRATIONS).skip(version(&self.0, "main")?) {
            let transaction = self.0.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", next)?;
            transaction.commit()?;
        }
        Ok(())
    }
}

const FIRST: &str = "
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
";

const SECOND: &str = "
    CREATE TABLE IF NOT EXISTS cluster (identity TEXT NOT NULL) STRICT;

    -- This index has all that a filter or a count looks at, so neither has to read the records.
    ALTER TABLE terminations ADD COLUMN suspected INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE terminations ADD COLUMN expired_in_freeze INTEGER NOT NULL DEFAULT 0;
    UPDATE terminations SET suspected = 1
        WHERE verdict = 'unverifiable' AND iif(json_valid(record), record ->> 'suspected', NULL) IS NOT NULL;
    DROP INDEX terminations_by_time;
    CREATE INDEX terminations_by_time ON terminations (time_ms, uid, nodepool, cause, verdict, suspected, expired_in_freeze);

    ALTER TABLE terminations ADD COLUMN instance TEXT;
    CREATE INDEX terminations_by_instance ON terminations (instance) WHERE instance IS NOT NULL;

    -- When a pod or a workload of this name was hit. It only says which records to look at.
    CREATE TABLE hits (name TEXT, time_ms INTEGER, PRIMARY KEY (name, time_ms)) STRICT, WITHOUT ROWID;
    INSERT OR IGNORE INTO hits SELECT pod.value ->> field.value, time_ms
        FROM terminations, json_each(iif(json_valid(record), record, NULL), '$.pods') AS pod, json_each('[\"name\", \"workload\"]') AS field
        WHERE instr(record, '\"pods\":[{') AND pod.type = 'object';

    -- `kind` is watched, unjudged (for one pool), or lost where records have been dropped.
    CREATE TABLE spans (
        kind TEXT, nodepool TEXT, from_ms INTEGER, to_ms INTEGER NOT NULL, PRIMARY KEY (kind, nodepool, from_ms)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE policies (
        id INTEGER PRIMARY KEY, nodepool TEXT NOT NULL, seen_ms INTEGER NOT NULL, live INTEGER NOT NULL, uid TEXT,
        version TEXT NOT NULL
    ) STRICT;
    CREATE INDEX policies_by_pool ON policies (nodepool, id, seen_ms);
    CREATE TABLE costs (
        nodepool TEXT NOT NULL, kind TEXT NOT NULL, instance_type TEXT, millicpus INTEGER, nodes INTEGER NOT NULL,
        from_ms INTEGER NOT NULL, to_ms INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX costs_by_end ON costs (to_ms, nodepool);
    CREATE TABLE consolidations (
        nodepool TEXT, at_ms INTEGER, uid TEXT, waited_ms INTEGER NOT NULL, relaunched_ms INTEGER, PRIMARY KEY (nodepool, at_ms, uid)
    ) STRICT, WITHOUT ROWID;
";

const THIRD: &str = "
    -- A claim can have several records. That of a mark which was taken back has `@` and a time after the UID.
    ALTER TABLE terminations RENAME COLUMN uid TO id;
    ALTER TABLE terminations ADD COLUMN watches_current INTEGER NOT NULL DEFAULT 0;
    DROP INDEX terminations_by_time;
    CREATE INDEX terminations_by_time
        ON terminations (time_ms, id, nodepool, cause, verdict, suspected, expired_in_freeze, watches_current);

    ALTER TABLE ledger ADD COLUMN retention_ms INTEGER;
    ALTER TABLE ledger ADD COLUMN counts_all_until_ms INTEGER;
    -- Why old rows were last dropped, and up to which time.
    ALTER TABLE ledger ADD COLUMN dropped_by TEXT;
    ALTER TABLE ledger ADD COLUMN dropped_until_ms INTEGER;

    -- Copies of records that cannot be decoded, and that a later one of the same claim may replace.
    CREATE TABLE damaged (id TEXT NOT NULL, time_ms INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (id, record)) STRICT;
";

const FOURTH: &str = "
    -- `id` is the namespace, a slash and the workload. `to_ms` is null while it lasts.
    CREATE TABLE outages (
        from_ms INTEGER, id TEXT, namespace TEXT NOT NULL, to_ms INTEGER, record TEXT NOT NULL, PRIMARY KEY (from_ms, id)
    ) STRICT, WITHOUT ROWID;
";
