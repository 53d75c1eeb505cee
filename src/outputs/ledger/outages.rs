//! The outages in the ledger.

use rusqlite::{Connection, params};

use super::find::{Filter, Page};
use super::store::{Result, Store, encode, json, name};
use crate::core::answers::impact::Outage;

pub fn write(connection: &Connection, one: &Outage) -> Result<()> {
    let (id, millis) = (
        format!("{}/{}", one.namespace, one.workload),
        [Some(one.from), one.to].map(|time| Some(time?.timestamp_millis())),
    );
    let mut insert = connection.prepare_cached("INSERT OR REPLACE INTO outages VALUES (?, ?, ?, ?, ?)")?;
    insert.execute(params![millis[0], id, one.namespace.as_str(), millis[1], encode(one)?])?;
    Ok(())
}

impl Store {
    /// Those that reach into the filter's time, the latest first. Of its other fields, only `hit` applies.
    pub fn outages(&self, filter: &Filter) -> Result<Page<Outage>> {
        let query = "SELECT from_ms, id, record FROM outages
            WHERE coalesce(to_ms > ?1, TRUE) AND coalesce(from_ms < ?2, TRUE) AND coalesce((from_ms, id) < (?3, ?4), TRUE)
                AND coalesce(namespace = ?5, TRUE) AND coalesce(id = namespace || '/' || ?6, TRUE)
            ORDER BY from_ms DESC, id DESC";
        let [since, until] = [filter.since, filter.until].map(|time| Some(time?.timestamp_millis()));
        let (time, id) = filter.before.clone().unzip();
        let hit = filter.hit.as_ref();
        let workload = hit.filter(|hit| !hit.is_namespace()).map(|hit| format!("{}/{}", hit.kind, hit.name));
        let values = params![since, until, time, id, hit.and_then(|hit| hit.namespace.as_deref()), workload];
        let mut rows = self.readable_rows(query, values, filter.limit + 1, |row| {
            Ok(Some((row.get(0)?, name(row, 1)?.into())).zip(json(row, 2)))
        })?;
        let has_more = rows.len() > filter.limit;
        rows.truncate(filter.limit);
        let last = rows.last().filter(|_| has_more).map(|(place, _)| Clone::clone(place));
        Ok((rows.into_iter().map(|(_, one)| one).collect(), last))
    }

    /// Those that have not ended, and the latest in each namespace.
    pub(super) fn latest_outages(&self) -> Result<Vec<Outage>> {
        let query = "SELECT record FROM outages WHERE to_ms IS NULL OR (namespace, from_ms) IN (SELECT namespace, max(from_ms) FROM outages GROUP BY namespace)
            ORDER BY from_ms";
        self.readable_rows(query, [], usize::MAX, |row| Ok(json(row, 0)))
    }
}
