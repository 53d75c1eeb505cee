//! For how long a file keeps its history. That is measured in time that was watched, and not by what the
//! clock says now: a clock that jumps a year has not watched a year.

use chrono::TimeDelta;

use super::notes::WATCHED;
use super::store::{Result, Store, optional_time};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

const DEFAULT: TimeDelta = TimeDelta::days(90);

/// The first and the last moment of which the file holds something.
const HELD: &str = "SELECT min(first), max(last) FROM (
    SELECT (SELECT min(time_ms) FROM terminations) AS first, (SELECT max(time_ms) FROM terminations) AS last
    UNION ALL SELECT min(from_ms), max(to_ms) FROM spans WHERE kind = 'watched'
    UNION ALL SELECT min(to_ms), NULL FROM costs
    UNION ALL SELECT NULL, created_ms FROM ledger)";

#[derive(Clone, Copy)]
pub struct Retention {
    pub length: TimeDelta,
    /// The last entry from before the file had a retention. All time until then counts, watched or not,
    /// since schema 1 does not say when it was watching.
    counts_all_until: Time,
}

impl Store {
    /// `asked` is what `--retention` gives.
    pub(super) fn retention(&self, asked: Option<TimeDelta>, now: Time) -> Result<Retention> {
        let (first, last) =
            self.0.query_row(HELD, [], |row| Ok((optional_time(row, 0)?, optional_time(row, 1)?)))?;
        let last = last.unwrap_or(now);
        let held = TimeDelta::days((last - first.unwrap_or(last)).num_days() + 1);
        let until = self
            .0
            .query_row("SELECT min(counts_all_until_ms) FROM ledger", [], |row| optional_time(row, 0))?;
        Ok(Retention {
            length: asked.or(self.remembered_retention()?).unwrap_or(held.max(DEFAULT)),
            counts_all_until: until.unwrap_or(last).min(now),
        })
    }

    pub(super) fn remembered_retention(&self) -> Result<Option<TimeDelta>> {
        let query = "SELECT max(retention_ms) FROM ledger WHERE retention_ms >= 0";
        Ok(self.0.query_row(query, [], |row| row.get::<_, Option<i64>>(0))?.map(TimeDelta::milliseconds))
    }

    pub(super) fn remember(&self, retention: Retention) -> Result<()> {
        let values = [retention.length.num_milliseconds(), retention.counts_all_until.timestamp_millis()];
        self.0.execute("UPDATE ledger SET retention_ms = ?, counts_all_until_ms = ?", values)?;
        Ok(())
    }

    /// The time after which the file holds a whole retention. `None` if it holds less.
    pub(super) fn expired_before(&self, retention: Retention, now: Time) -> Result<Option<Time>> {
        let until = |end| Span { start: Time::UNIX_EPOCH, end };
        let counted =
            self.spans(WATCHED)?.union(&until(retention.counts_all_until).into()).within(until(now));
        let mut left = retention.length;
        for span in counted.iter().rev() {
            if span.length() >= left {
                return Ok(Some(span.end - left));
            }
            left -= span.length();
        }
        Ok(None)
    }
}
