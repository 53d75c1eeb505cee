//! The only door to the API server. It can send nothing but GET.

use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, Limited};
use hyper::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use kube::Client;
use kube::client::Body;
use serde_json::Value;
use tokio::time::timeout;

use super::connection::{ClusterFlags, Connection, Trouble};
use super::error::ApiError;
use crate::sources::fetch::{AGENT, root_cause};
use crate::sources::object::protobuf;

pub const JSON: &str = "application/json";
const FLOW_SCHEMA: &str = "x-kubernetes-pf-flowschema-uid";
/// A late answer to a watch would make its first changes look newer than they are.
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);
const BODY_DEADLINE: Duration = Duration::from_secs(30);
/// A page of objects that are each as large as etcd allows.
const MAX_BODY: usize = 128 << 20;

/// An answer that may also be a refusal.
pub struct Answer {
    pub body: Result<Bytes, ApiError>,
    /// The UID of the FlowSchema that matched the request.
    pub flow_schema: Option<String>,
}

#[derive(Clone)]
pub struct Api(Connection);

impl Api {
    pub fn new(flags: ClusterFlags) -> Self {
        Self(Connection::new(flags))
    }

    /// For a client that is already made, such as one with a scripted server behind it.
    pub fn over(client: Client) -> Self {
        Self(Connection::over(client))
    }

    pub async fn own_namespace(&self) -> Result<String, ApiError> {
        Ok(self.0.client().await?.0.default_namespace().into())
    }

    pub async fn server(&self) -> Result<String, ApiError> {
        Ok(self.0.client().await?.1)
    }

    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.read(path, query, JSON).await?.body?)
            .map_err(|error| ApiError::Garbled(error.to_string()))
    }

    /// A compressed list arrives in far fewer pieces.
    pub async fn read(&self, path: &str, query: &[(&str, &str)], accept: &str) -> Result<Answer, ApiError> {
        let response = self.send(path, query, accept, "gzip").await?;
        let flow_schema = response.headers().get(FLOW_SCHEMA).and_then(|value| value.to_str().ok());
        let flow_schema = flow_schema.filter(|uid| !uid.is_empty()).map(Into::into);
        let body = async { collect(accepted(response, path).await?).await };
        Ok(Answer { body: body.await, flow_schema })
    }

    /// For a `proxy` path, where any status may be the answer of what stands behind it.
    pub async fn proxied(&self, path: &str, query: &[(&str, &str)]) -> Result<Response<Body>, ApiError> {
        self.send(path, query, JSON, "gzip").await
    }

    /// Whoever compresses a watch holds it up.
    pub async fn stream(&self, path: &str, query: &[(&str, &str)]) -> Result<Body, ApiError> {
        accepted(self.send(path, query, JSON, "identity").await?, path).await
    }

    async fn send(
        &self,
        path: &str,
        query: &[(&str, &str)],
        accept: &str,
        encoding: &str,
    ) -> Result<Response<Body>, ApiError> {
        let url = format!("{path}?{}", serde_urlencoded::to_string(query).unwrap_or_default());
        let request = Request::get(url)
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, encoding)
            .header(USER_AGENT, AGENT);
        let request = request.body(Body::empty()).map_err(|error| ApiError::Garbled(error.to_string()))?;
        let (client, _) = self.0.client().await?;
        let response = match timeout(ANSWER_DEADLINE, client.send(request)).await {
            Ok(response) => response.map_err(|error| ApiError::Unreachable(root_cause(&error))),
            Err(_) => Err(ApiError::silent_for(ANSWER_DEADLINE)),
        };
        match response.as_ref().map(Response::status) {
            Ok(StatusCode::OK) => self.0.note(Ok(())),
            Ok(StatusCode::UNAUTHORIZED) => self.0.note(Err(Trouble::Credentials)),
            Ok(_) => {}
            Err(_) => self.0.note(Err(Trouble::Unreachable)),
        }
        response
    }
}

async fn accepted(response: Response<Body>, path: &str) -> Result<Body, ApiError> {
    let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    match response.status() {
        StatusCode::OK => Ok(response.into_body()),
        StatusCode::TOO_MANY_REQUESTS => Err(ApiError::Throttled(wait.map(Duration::from_secs))),
        status => {
            let body = collect(response.into_body()).await?;
            let body = protobuf::refusal_message(&body).map_or(body, Bytes::from);
            Err(ApiError::from_status(status.as_u16(), &body, path))
        }
    }
}

/// Each small piece that gzip gives is freed at once, which costs less than keeping all until the end.
async fn collect(body: Body) -> Result<Bytes, ApiError> {
    let whole = Limited::new(body, MAX_BODY).into_data_stream().try_fold(Vec::new(), |mut whole, piece| {
        whole.extend_from_slice(&piece);
        std::future::ready(Ok(whole))
    });
    let whole = timeout(BODY_DEADLINE, whole).await.map_err(|_| ApiError::silent_for(BODY_DEADLINE))?;
    Ok(whole.map_err(|error| ApiError::Unreachable(root_cause(&*error)))?.into())
}
