//! `/api/v1/journal`, from which `report` takes its extract of the ledger.

use hyper::StatusCode;
use serde::Serialize;

use super::query::{Paged, Query};
use super::reply::Reply;
use super::{Failure, Moment, Site};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::evidence::report::Overview;
use crate::outputs::ledger::{Filter, Store, StoreError};

const TERMINATIONS_PER_PAGE: usize = 5_000;
const DETAILS_PER_PAGE: usize = 500;
const POLICIES_PER_PAGE: usize = 500;

#[derive(Serialize)]
struct Part<T> {
    /// The parts of one extract must all have the same, or one replica's coverage could vouch for another's list.
    ledger: String,
    data: T,
    next: Option<String>,
}

pub async fn answer(moment: &Moment<'_>, path: &[&str], query: &Query) -> Result<Reply, Failure> {
    let (site, present) = (moment.site, moment.present());
    let span_of = |filter: &Filter| Span {
        start: filter.since.unwrap_or(Time::UNIX_EPOCH),
        end: filter.until.unwrap_or(present.now),
    };
    let span = span_of(&query.times(present.now).map_err(Failure::BadRequest)?);
    match path {
        [] => {
            let (cluster, under_way) = (present.cluster, present.under_way);
            // What was pending at the end of a recording was never shown.
            let pending_since = present.pending_since.filter(|_| !site.recorded || span.end <= present.now);
            let overview = move |store: &Store| {
                Ok((
                    Overview {
                        cluster: cluster.clone(),
                        uids: store.uids()?,
                        observed: store.observed(span, &under_way)?,
                        pending_since,
                        last_uncleared_at: store.last_doubt_or_violation(span)?,
                    },
                    None,
                ))
            };
            part(site, overview).await
        }
        ["terminations"] => {
            let all_details = query.wants_details().map_err(Failure::BadRequest)?;
            let per_page = if all_details { DETAILS_PER_PAGE } else { TERMINATIONS_PER_PAGE };
            let filter = query.filter(per_page, present.now).map_err(Failure::BadRequest)?;
            let page = move |store: &Store| {
                let page = Paged::from(store.find_briefs(&filter, all_details)?);
                Ok((page.items, page.next))
            };
            part(site, page).await
        }
        ["policies"] => {
            let after = query.numbered_cursor().map_err(Failure::BadRequest)?;
            let page = move |store: &Store| {
                let page = Paged::cut(
                    store.policies(span, after, POLICIES_PER_PAGE + 1)?,
                    POLICIES_PER_PAGE,
                    |(number, _)| number.to_string(),
                );
                Ok((Vec::from_iter(page.items.into_iter().map(|(_, one)| one)), page.next))
            };
            part(site, page).await
        }
        ["outages"] => {
            let filter =
                query.outage_filter(TERMINATIONS_PER_PAGE, present.now).map_err(Failure::BadRequest)?;
            let page = move |store: &Store| {
                let page = Paged::from(store.outages(&filter)?);
                Ok((page.items, page.next))
            };
            part(site, page).await
        }
        ["costs"] => part(site, move |store| Ok((store.costs(span)?, None))).await,
        _ => Err(Failure::NotFound("The journal has terminations, outages, policies and costs.".into())),
    }
}

async fn part<T: Serialize + Send + 'static>(
    site: &Site,
    read: impl Fn(&Store) -> Result<(T, Option<String>), StoreError> + Send + Sync + 'static,
) -> Result<Reply, Failure> {
    let run = site.started_at.timestamp_nanos_opt().unwrap_or_default();
    let part = site.ledger.read(move |store, is_file| {
        let (data, next) = read(store)?;
        Ok(Part { ledger: format!("{}-{run}", if is_file { "file" } else { "memory" }), data, next })
    });
    Ok(Reply::json(StatusCode::OK, &part.await.ok_or(Failure::Stuck("ledger"))?))
}
