//! The routes of the exporter's port.

mod reply;
mod server;

use bytes::Bytes;
use http_body_util::Full;
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode, header};

use self::reply::{Reply, offers};
pub use self::server::serve;
use super::metrics::{self, Exposition, SelfMetrics};
use crate::service::Handle;

const LANDING_PAGE: &str =
    r#"<!DOCTYPE html><title>karpenter-audit</title><h1>karpenter-audit</h1><a href="metrics">Metrics</a>"#;

#[derive(Clone)]
pub struct Site {
    pub audit: Handle,
    pub own: SelfMetrics,
}

impl Site {
    async fn respond(&self, request: Parts) -> Response<Full<Bytes>> {
        let reply = match request.method {
            Method::GET | Method::HEAD => self.route(&request).await,
            _ => Some(Reply::text(StatusCode::METHOD_NOT_ALLOWED, "karpenter-audit is read-only")),
        };
        let stuck = || Reply::text(StatusCode::SERVICE_UNAVAILABLE, "the audit does not answer");
        reply.unwrap_or_else(stuck).into_response(&request.headers)
    }

    /// `None` if the audit does not answer.
    async fn route(&self, request: &Parts) -> Option<Reply> {
        Some(match request.uri.path() {
            "/" => Reply {
                status: StatusCode::OK,
                content_type: "text/html; charset=utf-8",
                body: LANDING_PAGE.into(),
            },
            "/metrics" => {
                let open = offers(&request.headers, header::ACCEPT, "application/openmetrics-text");
                let exposition = if open { Exposition::OpenMetrics } else { Exposition::Text };
                let body = metrics::render(self.audit.snapshot().await?, Some(&self.own), exposition);
                Reply { status: StatusCode::OK, content_type: exposition.content_type(), body }
            }
            // Not tied to any source: a restart would only lose what the audit has seen.
            "/healthz" => self.audit.ask(|_| Reply::text(StatusCode::OK, "ok")).await?,
            "/readyz" => match self.audit.ask(|state| state.audit.is_current()).await? {
                true => Reply::text(StatusCode::OK, "ok"),
                false => Reply::text(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "NodePools, NodeClaims or Nodes are not being watched; the log says why",
                ),
            },
            _ => Reply::text(StatusCode::NOT_FOUND, "not found; try /, /metrics, /healthz or /readyz"),
        })
    }
}
