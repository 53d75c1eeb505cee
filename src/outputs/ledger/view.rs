//! Reads a file of any schema without writing to it, together with the entries that it lacks.
//!
//! Those are written to a store in memory, which the file is attached to. Temporary views then join each
//! large table to the file's under its usual name, so every query works as it does on a plain store.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::entry::Entry;
use super::schema;
use super::store::{Result, Store, encode};

const UNCHANGED: &str = "time_ms, nodepool, nodeclaim, node, cause, verdict, counted, record";
/// What the migration from schema 1 takes from the records.
const FIRST_SUSPECTED: &str =
    "(verdict = 'unverifiable' AND iif(json_valid(record), record ->> 'suspected', NULL) IS NOT NULL)";
const FIRST_HITS: &str = r#"SELECT pod.value ->> field.value AS name, time_ms
    FROM file.terminations, json_each(iif(json_valid(record), record, NULL), '$.pods') AS pod, json_each('["name", "workload"]') AS field
    WHERE instr(record, '"pods":[{') AND pod.type = 'object'"#;

impl Store {
    /// To be called on a new store in memory.
    pub(super) fn lay_over(&mut self, path: &Path, is_ours: bool, entries: &[&Entry]) -> Result<()> {
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        self.0.execute("ATTACH ? AS file", [format!("file:{path}?mode=ro")])?;
        // Another exporter may be writing, and its coverage must be of the same moment as its records.
        self.0.execute_batch("PRAGMA file.cache_size = -512; BEGIN")?;
        let version = schema::version(&self.0, "file")?;
        if version == 0 {
            return self.write(entries.iter().copied()).map(drop);
        }
        self.copy_what_may_change(version, entries)?;
        if !is_ours {
            self.settle_losses()?;
        }
        self.write(entries.iter().copied())?;

        let hits = if version == 1 { FIRST_HITS } else { "SELECT * FROM file.hits" };
        self.join("terminations", "CAST(-rowid AS INTEGER), *", "SELECT * FROM stored", "id NOT IN touched")?;
        self.join("hits", "*", hits, "TRUE")?;
        // Only the next run needs the latest of these.
        self.0.execute_batch("CREATE TEMP VIEW claims AS SELECT * FROM file.claims")?;
        if version > 1 {
            self.join(
                "policies",
                "*",
                "SELECT * FROM file.policies",
                "id NOT IN (SELECT id FROM main.policies)",
            )?;
            self.join("costs", "*", "SELECT * FROM file.costs", "TRUE")?;
            self.0.execute_batch("CREATE TEMP VIEW consolidations AS SELECT * FROM file.consolidations")?;
        }
        if version > 3 {
            self.join(
                "outages",
                "*",
                "SELECT * FROM file.outages",
                "(from_ms, id) NOT IN (SELECT from_ms, id FROM main.outages)",
            )?;
        }
        Ok(())
    }

    /// The small tables, and those rows of the large ones that writing the entries looks at.
    fn copy_what_may_change(&self, version: usize, entries: &[&Entry]) -> Result<()> {
        // Without the same types on both sides of a union, SQLite would sort all its rows for each query.
        let zero = "CAST(0 AS INTEGER)";
        let columns = match version {
            1 => format!(
                "uid AS id, {UNCHANGED}, CAST({FIRST_SUSPECTED} AS INTEGER) AS suspected, {zero} AS expired_in_freeze,
                CAST(NULL AS TEXT) AS instance, {zero} AS watches_current"
            ),
            2 => format!("uid AS id, {UNCHANGED}, suspected, expired_in_freeze, instance, {zero} AS watches_current"),
            _ => "*".into(),
        };
        let ledger = if version < 3 { "ledger (created_ms)" } else { "ledger" };
        self.0.execute_batch(&format!(
            "CREATE TEMP VIEW stored AS SELECT rowid AS rowid, {columns} FROM file.terminations;
            CREATE TEMP TABLE touched (id TEXT PRIMARY KEY) WITHOUT ROWID;
            DELETE FROM main.ledger;
            INSERT INTO main.{ledger} SELECT * FROM file.ledger"
        ))?;
        let ids = Vec::from_iter(entries.iter().flat_map(|entry| entry.touches()));
        self.0.execute("INSERT OR IGNORE INTO touched SELECT value FROM json_each(?)", [encode(&ids)?])?;
        self.0.execute_batch(&format!(
            "INSERT INTO main.terminations SELECT id, {UNCHANGED}, suspected, expired_in_freeze, instance, watches_current
            FROM stored WHERE id IN touched"
        ))?;
        // Only some files of schema 1 have it.
        if self.0.table_exists(Some("file"), "cluster")? {
            self.0.execute_batch("INSERT INTO main.cluster SELECT * FROM file.cluster")?;
        }
        if version > 1 {
            self.0.execute_batch(
                "INSERT INTO main.spans SELECT * FROM file.spans;
                INSERT INTO main.policies SELECT * FROM file.policies
                    WHERE id IN (SELECT max(id) FROM file.policies GROUP BY nodepool)",
            )?;
        }
        Ok(())
    }

    /// `kept` picks the file's rows that have not been copied.
    fn join(&self, table: &str, columns: &str, stored: &str, kept: &str) -> Result<()> {
        let mut view = format!("SELECT * FROM ({stored}) WHERE {kept}");
        // A union is slower to query.
        if self.0.prepare(&format!("SELECT 1 FROM main.{table}"))?.exists([])? {
            view = format!("{view} UNION ALL SELECT {columns} FROM main.{table}");
        }
        Ok(self.0.execute_batch(&format!("CREATE TEMP VIEW {table} AS {view}"))?)
    }
}
