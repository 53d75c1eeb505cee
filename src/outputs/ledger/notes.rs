//! The journal's notes in the ledger: coverage, policies, costs and consolidations.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension, params};

use super::outages;
use super::store::{Result, Store, encode, json, name, optional_name, parsed, time};
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::evidence::coverage::Observed;
use crate::core::evidence::journal::{NodeTime, Note, PolicyVersion};
use crate::core::evidence::report::Cost;

pub const WATCHED: &str = "watched";
const PODS_WATCHED: &str = "pods";
const UNJUDGED: &str = "unjudged";
pub const LOST: &str = "lost";
const LATEST_POLICIES: &str = "id IN (SELECT max(id) FROM policies GROUP BY nodepool)";

pub fn write(connection: &Connection, note: &Note) -> Result<()> {
    match note {
        Note::Watched(span) => {
            // One exporter watches once at a time, so what reaches into this span was noted by a clock that ran ahead.
            let cuts = [
                "DELETE FROM spans WHERE kind = ?1 AND nodepool = '' AND from_ms > ?2",
                "UPDATE spans SET to_ms = ?2 WHERE kind = ?1 AND nodepool = '' AND from_ms < ?2 AND to_ms > ?2",
            ];
            for cut in cuts {
                connection.prepare_cached(cut)?.execute(params![WATCHED, span.start.timestamp_millis()])?;
            }
            write_span(connection, WATCHED, "", *span)
        }
        Note::Unjudged(pool, span) => write_span(connection, UNJUDGED, pool, *span),
        Note::PodsWatched(span) => write_span(connection, PODS_WATCHED, "", *span),
        Note::Policy(version) => write_policy(connection, version),
        Note::Pools(at, existing) => {
            let mut select = connection.prepare_cached(&format!(
                "SELECT nodepool FROM policies WHERE {LATEST_POLICIES} AND uid IS NOT NULL"
            ))?;
            let known: Vec<Name> =
                select.query_map([], |row| name(row, 0))?.collect::<rusqlite::Result<_>>()?;
            let mut gone = known.into_iter().filter(|pool| !existing.contains(pool));
            gone.try_for_each(|pool| write_policy(connection, &PolicyVersion::deleted(pool, *at, false)))
        }
        Note::Cost(cost) => write_cost(connection, cost),
        Note::Outage(one) => outages::write(connection, one),
        Note::Consolidation(pool, one) => {
            let (waited, relaunched) =
                (one.waited.num_milliseconds(), one.relaunched.map(|after| after.num_milliseconds()));
            let mut insert =
                connection.prepare_cached("INSERT OR REPLACE INTO consolidations VALUES (?, ?, ?, ?, ?)")?;
            insert.execute(params![
                pool.as_str(),
                one.at.timestamp_millis(),
                one.uid.as_str(),
                waited,
                relaunched
            ])?;
            Ok(())
        }
    }
}

pub fn write_span(connection: &Connection, kind: &str, pool: &str, span: Span) -> Result<()> {
    let statement =
        "INSERT INTO spans VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET to_ms = max(to_ms, excluded.to_ms)";
    connection.prepare_cached(statement)?.execute(params![
        kind,
        pool,
        span.start.timestamp_millis(),
        span.end.timestamp_millis()
    ])?;
    Ok(())
}

fn write_policy(connection: &Connection, version: &PolicyVersion) -> Result<()> {
    let pool = version.nodepool.as_str();
    let mut select = connection
        .prepare_cached("SELECT version FROM policies WHERE nodepool = ? ORDER BY id DESC LIMIT 1")?;
    let is_new = match select.query_row([pool], |row| Ok(json::<PolicyVersion>(row, 0))).optional()? {
        Some(Some(latest)) => !latest.is_same_policy(version),
        // The latest cannot be decoded.
        Some(None) => true,
        None => !PolicyVersion::default().is_same_policy(version),
    };
    if is_new {
        let values = params![
            pool,
            version.seen_at.timestamp_millis(),
            version.live,
            version.uid.as_deref(),
            encode(version)?
        ];
        connection.prepare_cached("INSERT INTO policies VALUES (NULL, ?, ?, ?, ?, ?)")?.execute(values)?;
    }
    Ok(())
}

/// Most only carry on the last minute's, whose row is then made longer.
fn write_cost(connection: &Connection, cost: &NodeTime) -> Result<()> {
    let NodeTime { nodepool, kind, instance_type, millicpus, nodes, span } = cost;
    let (kind, from, to) = (<&str>::from(kind), span.start.timestamp_millis(), span.end.timestamp_millis());
    let values = params![nodepool.as_str(), kind, instance_type.as_deref(), millicpus, nodes, from, to];
    let lengthen = "UPDATE costs SET to_ms = ?7 WHERE rowid = (SELECT rowid FROM costs
        WHERE to_ms = ?6 AND nodepool = ?1 AND kind = ?2 AND instance_type IS ?3 AND millicpus IS ?4 AND nodes = ?5)";
    if connection.prepare_cached(lengthen)?.execute(values)? == 0 {
        connection.prepare_cached("INSERT INTO costs VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
    }
    Ok(())
}

fn bounds(span: Span) -> [i64; 2] {
    [span.start, span.end].map(|time| time.timestamp_millis())
}

impl Store {
    /// `under_way` are the audit's notes up to this moment, which are too fresh to be stored.
    pub fn observed(&self, span: Span, under_way: &[Note]) -> Result<Observed> {
        let query = "SELECT kind, nodepool, from_ms, to_ms FROM spans WHERE to_ms > ? AND from_ms < ?";
        let mut rows = self.rows(query, bounds(span), |row| {
            Ok((name(row, 0)?, name(row, 1)?, Span { start: time(row, 2)?, end: time(row, 3)? }))
        })?;
        rows.extend(under_way.iter().filter_map(|note| match note {
            Note::Watched(span) => Some((WATCHED.into(), Name::default(), *span)),
            Note::PodsWatched(span) => Some((PODS_WATCHED.into(), Name::default(), *span)),
            Note::Unjudged(pool, span) => Some((UNJUDGED.into(), pool.clone(), *span)),
            _ => None,
        }));
        let all = |wanted: &str, of: &str| {
            let matching = rows.iter().filter(|(kind, pool, _)| kind == wanted && pool == of);
            matching.map(|(.., span)| *span).collect::<Spans>().within(span)
        };
        let pools: BTreeSet<&Name> =
            rows.iter().filter(|(kind, ..)| kind == UNJUDGED).map(|(_, pool, _)| pool).collect();
        let unjudged: BTreeMap<_, _> =
            pools.into_iter().map(|pool| (pool.clone(), all(UNJUDGED, pool))).collect();
        Ok(Observed {
            watched: all(WATCHED, "").without(&all(LOST, "")),
            unjudged,
            pods_watched: all(PODS_WATCHED, ""),
        })
    }

    /// All of one kind, as they are stored.
    pub(super) fn spans(&self, kind: &str) -> Result<Spans> {
        let query = "SELECT from_ms, to_ms FROM spans WHERE kind = ?";
        let rows = self.rows(query, [kind], |row| Ok(Span { start: time(row, 0)?, end: time(row, 1)? }))?;
        Ok(rows.into_iter().collect())
    }

    pub fn oldest_termination(&self) -> Result<Option<Time>> {
        Ok(self
            .rows("SELECT time_ms FROM terminations ORDER BY time_ms LIMIT 1", [], |row| time(row, 0))?
            .pop())
    }

    /// Those by which its cluster can be told from another.
    pub fn uids(&self) -> Result<BTreeSet<Name>> {
        let pools = self.rows(
            &format!("SELECT uid FROM policies WHERE {LATEST_POLICIES} AND uid IS NOT NULL"),
            [],
            |row| name(row, 0),
        )?;
        let identity = self.cluster()?.into_iter().flat_map(|identity| {
            identity.pools.unwrap_or_default().into_keys().chain(identity.flow_schema.map(Name::from))
        });
        Ok(pools.into_iter().chain(identity).collect())
    }

    /// Those seen in the span, the last of each pool before it, and those found later that may date from it.
    /// They come in order, each with a number to give as `after`.
    pub fn policies(&self, span: Span, after: i64, limit: usize) -> Result<Vec<(i64, PolicyVersion)>> {
        let query = "SELECT id, version FROM policies WHERE id > ?3 AND (seen_ms < ?2 OR NOT live)
            AND (seen_ms >= ?1 OR id IN (SELECT max(id) FROM policies WHERE seen_ms < ?1 GROUP BY nodepool)) ORDER BY id";
        let [since, until] = bounds(span);
        self.readable_rows(query, [since, until, after], limit, |row| Ok(Some(row.get(0)?).zip(json(row, 1))))
    }

    /// One pool's versions in order, from the one that was in force at `since`.
    pub fn policies_of(&self, pool: &str, since: Time) -> Result<Vec<PolicyVersion>> {
        let query = "SELECT version FROM policies WHERE nodepool = ?1
            AND id >= (SELECT coalesce(max(id), 0) FROM policies WHERE nodepool = ?1 AND seen_ms < ?2) ORDER BY seen_ms, id";
        self.readable_rows(query, params![pool, since.timestamp_millis()], usize::MAX, |row| Ok(json(row, 0)))
    }

    pub fn costs(&self, span: Span) -> Result<Vec<Cost>> {
        let query = "SELECT nodepool, kind, instance_type, total(hours), iif(count(millicpus) = count(*), total(hours * millicpus) / 1e3, NULL)
            FROM (SELECT *, nodes * (min(to_ms, ?2) - max(from_ms, ?1)) / 3.6e6 AS hours FROM costs WHERE to_ms > ?1 AND from_ms < ?2)
            GROUP BY nodepool, kind, instance_type";
        self.readable_rows(query, bounds(span), usize::MAX, |row| {
            let Some(kind) = parsed(row, 1) else { return Ok(None) };
            Ok(Some(Cost {
                nodepool: name(row, 0)?,
                kind,
                instance_type: optional_name(row, 2)?,
                node_hours: row.get(3)?,
                vcpu_hours: row.get(4)?,
            }))
        })
    }
}
