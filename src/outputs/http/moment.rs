//! What one request is answered from.

use std::sync::{Mutex, PoisonError};

use itertools::Itertools;

use super::history::LastDay;
use super::query::{Query, given};
use super::{Failure, Question, Site};
use crate::core::answers::subject::Subject;
use crate::core::answers::workload::NoAnswer;
use crate::core::auditor::attention::{self, About, Concern, Urgency};
use crate::core::auditor::{Forecaster, Snapshot, View};
use crate::core::basics::text::capitalized;
use crate::outputs::ledger::Health;
use crate::outputs::words::Reader;
use crate::outputs::words::node::ToldNode;
use crate::outputs::words::risks::ToldRisks;
use crate::outputs::words::workload::{ToldWorkload, no_answer};

/// A view is not `Sync`, so the compiler keeps whatever works with this out of the tasks on the audit's thread.
/// The view is older than all that is then read from the ledger, and so vouches for nothing that is missing there.
pub struct Moment<'a> {
    pub site: &'a Site,
    pub view: View,
}

/// What the latest snapshot has worked out. Each takes a copy, so that a scrape never waits for a page.
#[derive(Default)]
pub struct Forecasts(Mutex<Forecaster>);

impl<'a> Moment<'a> {
    pub async fn of(site: &'a Site) -> Result<Self, Failure> {
        Ok(Self { site, view: site.audit.ask(Question::View).await.ok_or(Failure::Stuck("audit"))? })
    }

    pub fn snapshot(&self) -> Snapshot {
        let shared = || self.site.forecasts.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut own = shared().clone();
        let snapshot = own.snapshot(&self.view);
        *shared() = own;
        snapshot
    }

    pub fn concerns<'s>(&self, snapshot: &'s Snapshot, last_day: Option<&LastDay>) -> Vec<Concern<'s>> {
        let ledger = self.site.ledger.health.as_ref().and_then(Health::error);
        let ledger = ledger.map(|error| Concern::general(Urgency::Warning, About::LedgerDown(error)));
        ledger
            .into_iter()
            .chain(attention::concerns(snapshot, last_day.map_or(&[], |day| &day.tallies)))
            .chain(last_day.and_then(|day| attention::of_gaps(&day.coverage, &day.tallies)))
            .sorted_by_key(|concern| concern.severity)
            .collect()
    }

    pub async fn node(&self, name: &str, reader: Reader) -> Result<ToldNode, Failure> {
        let answer = self.view.node(name, self.termination(name).await?);
        Ok(ToldNode::of(answer.ok_or_else(|| Failure::no("Node or NodeClaim", name))?, reader))
    }

    pub async fn workload(
        &self,
        subject: Subject,
        query: &Query,
        reader: Reader,
    ) -> Result<ToldWorkload, Failure> {
        let since = query.times(self.view.now()).map_err(Failure::BadRequest)?.since;

        let (past, mut coverage) = self.past(&subject, since).await?;
        if since.is_none() {
            coverage = coverage.since_first_observed();
        }
        let answer = self.view.workload(subject.clone(), past).map_err(|why| {
            let message = capitalized(&no_answer(&subject, &why)) + ".";
            if matches!(why, NoAnswer::Unknown) {
                Failure::NotFound(message)
            } else {
                Failure::Ambiguous(message)
            }
        })?;
        Ok(ToldWorkload::of(answer, Some(coverage), reader))
    }

    pub fn risks(&self, snapshot: &Snapshot, query: &Query, reader: Reader) -> ToldRisks {
        ToldRisks::of(&self.view, snapshot, given(&query.namespace), given(&query.nodepool), reader)
    }
}
