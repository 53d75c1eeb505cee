//! A ledger in memory that keeps all of a recording, so that a report reads it like an exporter's.

use super::entry::Entry;
use super::find::Filter;
use super::store::{Result, Store};
use crate::core::auditor::Report;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::evidence::report::{Cost, Extract, Overview};

/// How many entries share a transaction.
const BATCH: usize = 2_000;
const ALL: usize = i32::MAX as usize;

pub struct Recorded(Store);

impl Recorded {
    /// `play` is to call its argument with every report.
    pub fn of<T>(
        play: impl FnOnce(&mut dyn FnMut(Report)) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Self, T)> {
        let (mut store, mut batch, mut failure) = (Store::in_memory()?, Vec::new(), None);
        let played = play(&mut |report| {
            batch.extend(Entry::of(report).filter(Entry::concerns_history));
            if batch.len() == BATCH {
                failure = failure.take().or(store.write(&std::mem::take(&mut batch)).err());
            }
        })?;
        failure.map_or_else(|| store.write(&batch), Err)?;
        Ok((Self(store), played))
    }

    /// From when it first saw the whole cluster.
    pub fn watched_since(&self) -> Result<Option<Time>> {
        let watched = self.0.observed(Span { start: Time::UNIX_EPOCH, end: Time::MAX_UTC }, &[])?.watched;
        Ok(watched.extent().map(|extent| extent.start))
    }

    pub fn overview(
        &self,
        cluster: Option<Name>,
        pending_since: Option<Time>,
        span: Span,
    ) -> Result<Overview> {
        let (uids, observed) = (self.0.uids()?, self.0.observed(span, &[])?);
        Ok(Overview {
            cluster,
            uids,
            observed,
            pending_since,
            last_uncleared_at: self.0.last_doubt_or_violation(span)?,
        })
    }

    /// Without its costs.
    pub fn extract(&self, overview: Overview, span: Span, all_details: bool) -> Result<Extract> {
        let mut filter =
            Filter { since: Some(span.start), until: Some(span.end), limit: ALL, ..Filter::default() };
        let mut terminations = Vec::new();
        loop {
            let (page, last) = self.0.find_briefs(&filter, all_details)?;
            terminations.extend(page);
            filter.before = last;
            if filter.before.is_none() {
                break;
            }
        }
        let outages = self.0.outages(&filter)?.0;
        Ok(Extract {
            overview,
            outages,
            terminations,
            policies: self.0.policies(span, 0, ALL)?.into_iter().map(|(_, one)| one).collect(),
            costs: Vec::new(),
        })
    }

    pub fn costs(&self, span: Span) -> Result<Vec<Cost>> {
        self.0.costs(span)
    }
}
