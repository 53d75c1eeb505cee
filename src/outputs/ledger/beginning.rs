//! Where a store's history begins, and why there.

use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

use super::notes::WATCHED;
use super::store::{Result, Store, optional_time, parsed};
use crate::core::basics::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// The exporter started then, and has no file.
    Start,
    /// The exporter started then, and its file did not answer.
    FileUnusable,
    Recording,
    NewLedger,
    Retention,
    SizeLimit,
    /// A release that did not say which has dropped what came before.
    RetentionOrSizeLimit,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Beginning {
    pub since: Time,
    pub reason: Origin,
    /// `None` in memory, and for a file that has not been given one yet.
    pub retention_seconds: Option<i64>,
}

impl Store {
    /// `if_whole` is the reason where nothing has been dropped.
    pub fn beginning(&self, if_whole: Origin, now: Time) -> Result<Beginning> {
        let query = "SELECT created_ms, dropped_by, dropped_until_ms FROM ledger";
        let mut rows =
            self.rows(query, [], |row| Ok((optional_time(row, 0)?, parsed(row, 1), optional_time(row, 2)?)))?;
        let (created_at, dropped_by, dropped_until) = rows.pop().unwrap_or_default();
        let first_watched = self.spans(WATCHED)?.extent().map(|watched| watched.start);
        let since = match dropped_by {
            Some(_) => dropped_until.or(self.oldest_termination()?).or(first_watched),
            None => created_at.into_iter().chain(first_watched).min(),
        };
        Ok(Beginning {
            since: since.unwrap_or(now).min(now),
            reason: dropped_by.unwrap_or(if_whole),
            retention_seconds: self.remembered_retention()?.map(|length| length.num_seconds()),
        })
    }
}
