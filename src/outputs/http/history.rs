//! Reads the ledger, always together with what was observed of the time that is asked about.

use chrono::SubsecRound;

use super::query::{Paged, Query};
use super::{Failure, Site};
use crate::core::audit::attention::{Concern, RECENT};
use crate::core::budget::Span;
use crate::core::coverage::Coverage;
use crate::core::journal::Note;
use crate::core::judge::Verdict;
use crate::core::observation::Name;
use crate::core::terminations::Termination;
use crate::core::time::Time;
use crate::outputs::ledger::{Filter, Store, StoreError};

/// More unverifiable terminations than these are not counted for the status.
const COUNTED: usize = 10_000;

/// What only the audit knows.
pub struct Present {
    pub now: Time,
    pub cluster: Option<Name>,
    pub under_way: Vec<Note>,
}

impl Present {
    /// Without `since`, the span begins with the first that the ledger knows.
    fn coverage(&self, store: &Store, filter: &Filter) -> Result<Coverage, StoreError> {
        let end = filter.until.map_or(self.now, |until| until.min(self.now));
        let observed =
            store.observed(Span { start: filter.since.unwrap_or(Time::UNIX_EPOCH), end }, &self.under_way)?;
        let first_watched = observed.watched.extent().map(|watched| watched.start);
        // Kubernetes gives whole seconds, so a termination may be dated just before the watch that saw it.
        let is_older = |oldest: &Time| first_watched.is_none_or(|first| *oldest < first.trunc_subsecs(0));
        let first_known = store.oldest_termination()?.filter(is_older).or(first_watched);
        let start = filter.since.or(first_known).unwrap_or(end).min(end);
        Ok(observed.coverage(filter.nodepool.as_deref(), Span { start, end }))
    }
}

pub struct Listed {
    pub page: Paged<Termination>,
    pub coverage: Coverage,
}

impl Site {
    pub(super) async fn present(&self) -> Result<Present, Failure> {
        let present = self.audit.ask(|audit| Present {
            now: audit.now(),
            cluster: audit.history().cluster_name().cloned(),
            under_way: audit.notes_under_way(),
        });
        present.await.ok_or(Failure::Stuck("audit"))
    }

    /// The latest first.
    pub(super) async fn find(
        &self,
        present: Present,
        filter: Filter,
    ) -> Result<(Vec<Termination>, Coverage), Failure> {
        let found = self.ledger.read(move |store, _| {
            let mut found = store.find(&filter)?;
            // It may have been written before the cluster had a name.
            found.iter_mut().for_each(|one| one.cluster = one.cluster.take().or(present.cluster.clone()));
            Ok((found, present.coverage(store, &filter)?))
        });
        found.await.ok_or(Failure::Stuck("ledger"))
    }

    pub(super) async fn terminations(&self, query: &Query, default_limit: usize) -> Result<Listed, Failure> {
        let present = self.present().await?;
        let filter = query.filter(default_limit, present.now).map_err(Failure::BadRequest)?;
        let (found, coverage) = self.find(present, filter.clone()).await?;
        Ok(Listed { page: Query::page_of(found, &filter), coverage })
    }

    /// The latest, by UID or by either name.
    pub(super) async fn termination(&self, name: &str) -> Result<Option<Termination>, Failure> {
        let filter = Filter { name: Some(name.into()), limit: 1, ..Filter::default() };
        Ok(self.find(self.present().await?, filter).await?.0.pop())
    }

    /// The last day, from the first start on, and what is to be said of its gaps.
    pub(super) async fn last_day(&self) -> Option<(Coverage, Option<Concern>)> {
        let present = self.present().await.ok()?;
        let read = self.ledger.read(move |store, _| {
            let ever =
                store.observed(Span { start: Time::UNIX_EPOCH, end: present.now }, &present.under_way)?;
            let first_watched = ever.watched.extent().map_or(present.now, |watched| watched.start);
            let since = Some(first_watched.max(present.now - RECENT));
            let filter =
                Filter { since, verdict: Some(Verdict::Unverifiable), limit: COUNTED, ..Filter::default() };
            let coverage = present.coverage(store, &filter)?;
            let concern = Concern::of_gaps(&coverage, store.find_briefs(&filter)?.len());
            Ok((coverage, concern))
        });
        read.await
    }
}
