//! The only door to the API server. It can send nothing but GET.

use std::time::Duration;

use chrono::DateTime;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, DATE, RETRY_AFTER, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use kube::client::Body;
use serde_json::Value;
use tokio::time::timeout;

use super::body::whole;
use super::complaint;
use super::connection::{ClusterFlags, Connection, Link, Trouble};
use super::error::ApiError;
use crate::core::basics::time::Time;
use crate::sources::fetch::{AGENT, root_cause};

pub const JSON: &str = "application/json";
const FLOW_SCHEMA: &str = "x-kubernetes-pf-flowschema-uid";
/// A late answer to a watch would make its first changes look newer than they are.
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);

/// An answer that may also be a refusal.
pub struct Answer {
    pub body: Result<Vec<u8>, ApiError>,
    /// The UID of the FlowSchema that matched the request.
    pub flow_schema: Option<String>,
    /// The server's clock, in whole seconds.
    pub server_time: Option<Time>,
}

/// A compressed list arrives in far fewer pieces, but whoever compresses a watch holds it up.
#[derive(PartialEq)]
enum Reading {
    Whole,
    Streamed,
}

#[derive(Clone)]
pub struct Api(Connection);

impl Api {
    pub fn new(flags: ClusterFlags) -> Self {
        Self(Connection::new(flags))
    }

    /// For a client that is already made, such as one with a scripted server behind it.
    #[cfg(feature = "internals")]
    pub fn over(client: kube::Client) -> Self {
        Self(Connection::over(client))
    }

    pub async fn own_namespace(&self) -> Result<String, ApiError> {
        Ok(self.0.link().await?.client.default_namespace().into())
    }

    pub async fn server(&self) -> Result<String, ApiError> {
        Ok(self.0.link().await?.server)
    }

    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.read(path, query, JSON).await?.body?)
            .map_err(|error| ApiError::Garbled(error.to_string()))
    }

    pub async fn read(&self, path: &str, query: &[(&str, &str)], accept: &str) -> Result<Answer, ApiError> {
        let response = self.send(path, query, accept, Reading::Whole).await?;
        let flow_schema = response.headers().get(FLOW_SCHEMA).and_then(|value| value.to_str().ok());
        let flow_schema = flow_schema.filter(|uid| !uid.is_empty()).map(Into::into);
        let date = response.headers().get(DATE).and_then(|value| value.to_str().ok());
        let server_time = date.and_then(|date| DateTime::parse_from_rfc2822(date).ok()).map(Time::from);
        let body = async { whole(accepted(response, path).await?).await };
        Ok(Answer { body: body.await, flow_schema, server_time })
    }

    /// For a `proxy` path, where any status may be the answer of what stands behind it.
    pub async fn proxied(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<(StatusCode, Vec<u8>), ApiError> {
        let response = self.send(path, query, JSON, Reading::Whole).await?;
        Ok((response.status(), whole(response).await?))
    }

    pub async fn stream(&self, path: &str, query: &[(&str, &str)]) -> Result<Body, ApiError> {
        Ok(accepted(self.send(path, query, JSON, Reading::Streamed).await?, path).await?.into_body())
    }

    async fn send(
        &self,
        path: &str,
        query: &[(&str, &str)],
        accept: &str,
        reading: Reading,
    ) -> Result<Response<Body>, ApiError> {
        let Link { client, allows_compression, proxy, origin, .. } = self.0.link().await?;
        let encoding = if allows_compression && reading == Reading::Whole { "gzip" } else { "identity" };
        let url = format!("{path}?{}", serde_urlencoded::to_string(query).unwrap_or_default());
        let request = Request::get(url)
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, encoding)
            .header(USER_AGENT, AGENT);
        let request = request.body(Body::empty()).map_err(|error| ApiError::Garbled(error.to_string()))?;
        let failure = |error: kube::Error| match (complaint::of_renewal(&error), &proxy) {
            (Some(complaint), _) => ApiError::unusable(&origin, &complaint),
            (None, Some(proxy)) => {
                ApiError::Unreachable(format!("{}, through the proxy {proxy}", root_cause(&error)))
            }
            (None, None) => ApiError::Unreachable(root_cause(&error)),
        };
        let response = match timeout(ANSWER_DEADLINE, client.send(request)).await {
            Ok(response) => response.map_err(failure),
            Err(_) => Err(ApiError::silent_for(ANSWER_DEADLINE)),
        };
        let status = response.as_ref().map(Response::status);
        match status {
            Ok(status) => tracing::debug!("GET {path}: {status}"),
            Err(error) => tracing::debug!("GET {path}: {error}"),
        }
        match status {
            Ok(StatusCode::OK) => self.0.note(Ok(())),
            Ok(StatusCode::UNAUTHORIZED) | Err(ApiError::BadConfig(_)) => {
                self.0.note(Err(Trouble::Credentials))
            }
            Ok(_) => {}
            Err(_) => self.0.note(Err(Trouble::Unreachable)),
        }
        response
    }
}

async fn accepted(response: Response<Body>, path: &str) -> Result<Response<Body>, ApiError> {
    let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::TOO_MANY_REQUESTS => Err(ApiError::Throttled(wait.map(Duration::from_secs))),
        status => Err(ApiError::from_status(status.as_u16(), &whole(response).await?, path)),
    }
}
