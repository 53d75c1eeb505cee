//! Reads the ledger, always together with what was observed of the time that is asked about.

use chrono::SubsecRound;
use serde::Serialize;

use super::query::{Paged, Query};
use super::{Failure, Site};
use crate::core::audit::PoolView;
use crate::core::audit::attention::{Concern, RECENT};
use crate::core::budget::{Reason, Span};
use crate::core::coverage::Coverage;
use crate::core::journal::Note;
use crate::core::judge::Verdict;
use crate::core::observation::Name;
use crate::core::past_week::{self, PastWeek, Tally};
use crate::core::search::{Matches, SHOWN, Term};
use crate::core::terminations::Termination;
use crate::core::time::Time;
use crate::outputs::ledger::{Beginning, Filter, Origin, Store, StoreError};

/// What only the audit knows.
pub struct Present {
    pub now: Time,
    pub cluster: Option<Name>,
    pub under_way: Vec<Note>,
    pub pending_since: Option<Time>,
}

impl Present {
    /// Without `since`, the span begins with the first that the ledger knows.
    fn coverage(&self, store: &Store, filter: &Filter) -> Result<Coverage, StoreError> {
        let shown_until = self.pending_since.unwrap_or(self.now);
        let end = filter.until.map_or(shown_until, |until| until.min(shown_until));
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

/// How far back the store that answered goes.
#[derive(Clone, Copy, Serialize)]
pub struct Reach {
    #[serde(flatten)]
    pub beginning: Beginning,
    /// `false` if the answer came from memory.
    pub from_file: bool,
}

pub struct Listed {
    pub page: Paged<Termination>,
    pub coverage: Coverage,
    pub reach: Reach,
    pub filter: Filter,
    /// Whether the pool that was asked for exists, or has terminations on record. `None` if none was asked for.
    pub nodepool_known: Option<bool>,
}

/// From the first start on, if that was less than a day ago.
pub struct LastDay {
    pub coverage: Coverage,
    pub reach: Reach,
    pub tallies: Vec<Tally>,
}

impl LastDay {
    pub fn gaps(&self) -> Option<Concern> {
        let unverifiable = self.tallies.iter().filter(|one| one.verdict == Verdict::Unverifiable);
        Concern::of_gaps(&self.coverage, unverifiable.map(|one| one.nodes as usize).sum())
    }
}

impl Site {
    pub(super) async fn present(&self) -> Result<Present, Failure> {
        let present = self.audit.ask(|audit| Present {
            now: audit.now(),
            cluster: audit.history().cluster_name().cloned(),
            under_way: audit.notes_under_way(),
            pending_since: audit.pending_since(),
        });
        present.await.ok_or(Failure::Stuck("audit"))
    }

    /// Works out a store's reach, given whether it is the file.
    fn reach(&self, now: Time) -> impl Fn(&Store, bool) -> Result<Reach, StoreError> + use<> {
        let of_memory = if self.recorded {
            Origin::Recording
        } else if self.ledger.has_file() {
            Origin::FileUnusable
        } else {
            Origin::Start
        };
        move |store, from_file| {
            let beginning = store.beginning(if from_file { Origin::NewLedger } else { of_memory }, now)?;
            Ok(Reach { beginning, from_file })
        }
    }

    /// The latest first.
    pub(super) async fn find(
        &self,
        present: Present,
        filter: Filter,
    ) -> Result<(Vec<Termination>, Coverage), Failure> {
        let (found, coverage, _) = self.find_with_reach(present, filter).await?;
        Ok((found, coverage))
    }

    async fn find_with_reach(
        &self,
        present: Present,
        filter: Filter,
    ) -> Result<(Vec<Termination>, Coverage, Reach), Failure> {
        let reach = self.reach(present.now);
        let found = self.ledger.read(move |store, from_file| {
            let mut found = store.find(&filter)?;
            // It may have been written before the cluster had a name.
            found.iter_mut().for_each(|one| one.cluster = one.cluster.take().or(present.cluster.clone()));
            Ok((found, present.coverage(store, &filter)?, reach(store, from_file)?))
        });
        found.await.ok_or(Failure::Stuck("ledger"))
    }

    pub(super) async fn terminations(&self, query: &Query, default_limit: usize) -> Result<Listed, Failure> {
        let present = self.present().await?;
        let filter = query.filter(default_limit, present.now).map_err(Failure::BadRequest)?;
        let (found, coverage, reach) = self.find_with_reach(present, filter.clone()).await?;
        let nodepool_known = match &filter.nodepool {
            Some(name) => Some(!found.is_empty() || self.knows_pool(name).await?),
            None => None,
        };
        Ok(Listed { page: Query::page_of(found, &filter), coverage, reach, filter, nodepool_known })
    }

    async fn knows_pool(&self, name: &str) -> Result<bool, Failure> {
        if self.snapshot().await?.pool(name).is_some() {
            return Ok(true);
        }
        let filter = Filter { nodepool: Some(name.into()), limit: 1, ..Filter::default() };
        let has_record = self.ledger.read(move |store, _| Ok(!store.find(&filter)?.is_empty()));
        has_record.await.ok_or(Failure::Stuck("ledger"))
    }

    /// The latest, by UID or by either name.
    pub(super) async fn termination(&self, name: &str) -> Result<Option<Termination>, Failure> {
        let filter = Filter { name: Some(name.into()), limit: 1, ..Filter::default() };
        Ok(self.find(self.present().await?, filter).await?.0.pop())
    }

    pub(super) async fn last_day(&self) -> Option<LastDay> {
        let present = self.present().await.ok()?;
        let reach = self.reach(present.now);
        let read = self.ledger.read(move |store, from_file| {
            let ever =
                store.observed(Span { start: Time::UNIX_EPOCH, end: present.now }, &present.under_way)?;
            let first_watched = ever.watched.extent().map_or(present.now, |watched| watched.start);
            let since = |since| Filter { since: Some(since), ..Filter::default() };
            Ok(LastDay {
                coverage: present.coverage(store, &since(first_watched.max(present.now - RECENT)))?,
                reach: reach(store, from_file)?,
                tallies: store.tally(&since(present.now - RECENT))?,
            })
        });
        read.await
    }

    pub(super) async fn past_week(&self, pool: &PoolView) -> Option<(Vec<PastWeek>, Coverage)> {
        let present = self.present().await.ok()?;
        let (name, span) =
            (pool.name.clone(), Span { start: present.now - past_week::LENGTH, end: present.now });
        let read = self.ledger.read(move |store, _| {
            let filter =
                Filter { nodepool: Some(name.to_string()), since: Some(span.start), ..Filter::default() };
            Ok((
                store.policies_of(&name, span.start)?,
                store.tally(&filter)?,
                present.coverage(store, &filter)?,
            ))
        });
        let (versions, tallies, coverage) = read.await?;
        // A deleted pool has no reasons left, but it still has a past.
        let reasons = if pool.reasons.is_empty() {
            Reason::EXCEPT_REPAIR.into()
        } else {
            Vec::from_iter(pool.reasons.keys().copied())
        };
        Some((PastWeek::all_of(&versions, &reasons, tallies, &coverage), coverage))
    }

    /// In the cluster as it is now, and in the ledger.
    pub(super) async fn search(&self, term: &Term) -> Result<Matches, Failure> {
        let (live, past) = (term.clone(), term.clone());
        let matches = self.audit.ask(move |audit| Matches::of(audit.history(), &live)).await;
        let mut matches = matches.ok_or(Failure::Stuck("audit"))?;
        let read = self.ledger.read(move |store, _| {
            let filter =
                Filter { part_of_name: Some(past.text.clone()), limit: SHOWN + 1, ..Filter::default() };
            let nodes = if past.seeks_nodes() { store.find(&filter)? } else { Vec::new() };
            Ok((nodes, if past.seeks_workloads() { store.find_hit(&past, SHOWN + 1)? } else { Vec::new() }))
        });
        let (terminations, hit) = read.await.ok_or(Failure::Stuck("ledger"))?;
        matches.add_past(terminations, hit);
        Ok(matches)
    }
}
