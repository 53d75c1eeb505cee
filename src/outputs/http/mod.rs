//! The routes of the exporter's port.

mod api;
mod audit_handle;
mod history;
mod hosts;
mod journal;
mod page;
mod query;
mod reply;
mod server;

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode, header};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::json;

pub use self::audit_handle::{AuditHandle, Question};
use self::history::LastDay;
pub use self::hosts::Hosts;
use self::query::Query;
use self::reply::{Reply, offers};
pub use self::server::serve;
use super::ledger::{Filter, Health, Ledger};
use super::metrics::{self, Exposition, SelfMetrics};
use crate::core::audit::Snapshot;
use crate::core::audit::attention::{self, Concern, Urgency};
use crate::core::diagnoses::why::Answer;
use crate::core::diagnoses::workload::{Subject, TERMINATIONS_SHOWN, WorkloadAnswer};
use crate::core::time::Time;
use crate::core::words::capitalized;

#[derive(Clone)]
pub struct Site {
    pub audit: AuditHandle,
    pub ledger: Ledger,
    pub own: SelfMetrics,
    pub started_at: Time,
    /// It shows a recording, whose clock has stopped.
    pub recorded: bool,
    pub hosts: Hosts,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    NotFound(String),
    #[error("karpenter-audit is read-only.")]
    ReadOnly,
    #[error(
        "karpenter-audit listens on loopback, so it answers only to localhost and to IP addresses. To reach it by another name, give that name with --allow-host."
    )]
    ForeignHost,
    #[error("The exporter's {0} did not answer in time. Try again, and look at its log.")]
    Stuck(&'static str),
    #[error("NodePools, NodeClaims or Nodes are not being watched; the status page and the log say why.")]
    NotReady,
}

impl Failure {
    fn no(what: &str, name: &str) -> Self {
        Self::NotFound(format!("No {what} {name:?} is known."))
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::ReadOnly => StatusCode::METHOD_NOT_ALLOWED,
            Self::ForeignHost => StatusCode::FORBIDDEN,
            Self::Stuck(_) | Self::NotReady => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Site {
    async fn respond(&self, request: Parts) -> Response<Full<Bytes>> {
        let segments = request.uri.path().split('/').filter(|segment| !segment.is_empty());
        let segments = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect_vec();
        let path = segments.iter().map(|segment| &**segment).collect_vec();
        // Links are relative, so that the pages also work under a proxy's prefix.
        let root = format!("./{}", "../".repeat(request.uri.path().matches('/').count().saturating_sub(1)));
        let reply = self.route(&request, &path, &root).await.unwrap_or_else(|failure| match path[..] {
            ["api", ..] => Reply::json(failure.status(), &json!({"error": failure.to_string()})),
            _ => Reply::text(failure.status(), &failure.to_string()),
        });
        let mut response = reply.into_response(&request.headers);
        // The commands must not take a recording for the cluster that it was made in.
        if self.recorded {
            response.headers_mut().insert("karpenter-audit-recording", HeaderValue::from_static("true"));
        }
        response
    }

    async fn route(&self, request: &Parts, path: &[&str], root: &str) -> Result<Reply, Failure> {
        if !self.hosts.admit(request) {
            return Err(Failure::ForeignHost);
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return Err(Failure::ReadOnly);
        }
        let query = || Query::parse(request.uri.query()).map_err(Failure::BadRequest);
        let is_current = async || {
            self.audit
                .ask(|audit| audit.history().watches().are_synced())
                .await
                .ok_or(Failure::Stuck("audit"))
        };
        Ok(match path {
            ["metrics"] => {
                let open = offers(&request.headers, header::ACCEPT, "application/openmetrics-text");
                let exposition = if open { Exposition::OpenMetrics } else { Exposition::Text };
                let body = metrics::render(self.snapshot().await?, Some(&self.own), exposition);
                Reply::new(StatusCode::OK, exposition.content_type(), body)
            }
            // Not tied to any source: a restart would only lose what the audit has seen.
            ["healthz"] => is_current().await.map(|_| Reply::text(StatusCode::OK, "ok"))?,
            ["readyz"] => {
                is_current().await?.then(|| Reply::text(StatusCode::OK, "ok")).ok_or(Failure::NotReady)?
            }
            ["api", "v1", "journal", rest @ ..] => journal::answer(self, rest, &query()?).await?,
            ["api", "v1", rest @ ..] => {
                Reply::json(StatusCode::OK, &api::answer(self, rest, &query()?).await?)
            }
            ["api", ..] => return Err(Failure::NotFound("The API is under /api/v1/.".into())),
            _ => page::answer(self, request, root, path).await,
        })
    }

    async fn snapshot(&self) -> Result<Arc<Snapshot>, Failure> {
        self.audit.snapshot().await.ok_or(Failure::Stuck("audit"))
    }

    fn concerns(&self, snapshot: &Snapshot, last_day: Option<&LastDay>) -> Vec<Concern> {
        let ledger = self.ledger.health.as_ref().and_then(Health::error);
        let ledger =
            ledger.map(|error| Concern::general(Urgency::Warning, "ledger_down", capitalized(&error)));
        ledger
            .into_iter()
            .chain(attention::concerns(snapshot, last_day.map_or(&[], |day| &day.tallies)))
            .chain(last_day.and_then(LastDay::gaps))
            .sorted_by_key(|concern| concern.severity)
            .collect()
    }

    async fn why(&self, name: &str) -> Result<Answer, Failure> {
        let (asked, latest) = (name.to_owned(), self.termination(name).await?);
        let answer = self.audit.ask(move |audit| audit.why(&asked, latest)).await;
        answer.ok_or(Failure::Stuck("audit"))?.ok_or_else(|| Failure::no("Node or NodeClaim", name))
    }

    async fn why_workload(&self, subject: Subject) -> Result<WorkloadAnswer, Failure> {
        let unknown = Failure::NotFound(format!("No {subject} is known."));
        let filter = Filter { hit: Some(subject.clone()), limit: TERMINATIONS_SHOWN, ..Filter::default() };
        let (hits, coverage) = self.find(self.present().await?, filter).await?;
        let answer = self.audit.ask(move |audit| WorkloadAnswer::of(audit.history(), subject, hits)).await;
        let answer = answer.ok_or(Failure::Stuck("audit"))?.ok_or(unknown)?;
        Ok(WorkloadAnswer { coverage: Some(coverage), ..answer })
    }
}
