//! What the file tells the next run.

use chrono::TimeDelta;
use rusqlite::Row;

use super::store::{Result, Store, decode, name, time};
use crate::core::audit::{EarlierClaims, EarlierTotals, KnownClaim};
use crate::core::diagnoses::churn::Consolidation;
use crate::core::diagnoses::drift::LOOKBACK_DAYS;
use crate::core::diagnoses::pace::{Replacement, SAMPLES_KEPT};
use crate::core::observation::Name;
use crate::core::time::Time;

impl Store {
    pub(super) fn earlier_claims(&self) -> Result<EarlierClaims> {
        self.rows("SELECT claims.*, record FROM claims LEFT JOIN terminations ON id = uid", [], |row| {
            let node = row.get::<_, Option<String>>(2)?.map(Name::from);
            let claim = KnownClaim { uid: name(row, 0)?, name: name(row, 1)?, node, pool: name(row, 3)? };
            Ok((claim, row.get::<_, Option<String>>(4)?.map(|record| decode(&record)).transpose()?))
        })
    }

    pub(super) fn earlier_totals(&self, now: Time) -> Result<EarlierTotals> {
        let violations = "SELECT nodepool, json_quote(verdict), max(time_ms) FROM terminations
            WHERE verdict IN ('during_freeze', 'over_budget', 'out_of_window') GROUP BY nodepool, verdict";
        let suspicions = "SELECT nodepool, max(time_ms) FROM terminations WHERE suspected GROUP BY nodepool";
        let since = (now - TimeDelta::days(LOOKBACK_DAYS)).timestamp_millis();
        let drift = format!(
            "SELECT nodepool, time_ms FROM terminations WHERE cause = 'drifted' AND counted AND time_ms >= {since}"
        );
        let timed = format!(
            "SELECT nodepool, record FROM terminations WHERE id IN (SELECT id FROM (
                 SELECT id, row_number() OVER (PARTITION BY nodepool ORDER BY time_ms DESC) AS age FROM terminations
                 WHERE cause = 'drifted' AND counted AND time_ms >= {since}) WHERE age <= {SAMPLES_KEPT}) ORDER BY time_ms"
        );
        let pool_and_time = |row: &Row| Ok((name(row, 0)?, time(row, 1)?));
        Ok(EarlierTotals {
            since: self.rows("SELECT created_ms FROM ledger", [], |row| time(row, 0))?.pop(),
            last_violations: self.rows(violations, [], |row| {
                Ok((name(row, 0)?, decode(&row.get::<_, String>(1)?)?, time(row, 2)?))
            })?,
            last_suspicions: self.rows(suspicions, [], pool_and_time)?,
            drift_replacements: self.rows(&drift, [], pool_and_time)?,
            timed_replacements: self.rows(&timed, [], |row| {
                Ok((name(row, 0)?, Replacement::of(&decode(&row.get::<_, String>(1)?)?)))
            })?,
            consolidations: self.rows(
                "SELECT * FROM consolidations ORDER BY nodepool, at_ms",
                [],
                |row| {
                    let (at, uid, waited) =
                        (time(row, 1)?, name(row, 2)?, TimeDelta::milliseconds(row.get(3)?));
                    let relaunched = row.get::<_, Option<i64>>(4)?.map(TimeDelta::milliseconds);
                    Ok((name(row, 0)?, Consolidation { uid, at, waited, relaunched }))
                },
            )?,
        })
    }
}
