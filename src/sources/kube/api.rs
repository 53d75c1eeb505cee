//! The only door to the API server. It can send nothing but GET.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::header::{ACCEPT, ACCEPT_ENCODING, RETRY_AFTER, USER_AGENT};
use hyper::{Request, StatusCode};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::sources::fetch::{AGENT, root_cause};

pub const JSON: &str = "application/json";
/// A late answer to a watch would make its first changes look newer than they are.
const ANSWER_DEADLINE: Duration = Duration::from_secs(15);
const BODY_DEADLINE: Duration = Duration::from_secs(30);
/// A page of objects that are each as large as etcd allows.
const MAX_BODY: usize = 128 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "no cluster to connect to: {0}. Set KUBECONFIG or give --kubeconfig, or run in a pod with a service account. \
         To look around without a cluster, run `karpenter-audit demo`"
    )]
    NoConfig(String),
    #[error("cannot reach the API server: {0}. Check that it is up and that the kubeconfig points to it")]
    Unreachable(String),
    #[error("the API server does not accept our credentials. Log in again or renew the token")]
    Unauthorized,
    #[error("access denied: {0}. Grant the read-only rights listed in docs/running.md")]
    Forbidden(String),
    #[error("the API server has no {0}")]
    NotFound(String),
    #[error(
        "the API server does not serve {0}.karpenter.sh/v1. Install the CRDs of Karpenter 1.0 or later, or check the context"
    )]
    NoCrd(&'static str),
    #[error("the watch expired, so everything is listed again")]
    Expired,
    #[error("the API server is overloaded and asks us to wait")]
    Throttled(Option<Duration>),
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    #[error("the API server's answer is not what was asked for: {0}")]
    Garbled(String),
    #[error("{0}")]
    Behind(String),
}

impl ApiError {
    /// `body` is a `Status`, or whatever a proxy made of it.
    pub fn from_status(code: u16, body: &[u8], path: &str) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let message = message.trim().chars().take(400).collect();
        match code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden(message),
            404 => Self::NotFound(path.into()),
            410 => Self::Expired,
            429 => Self::Throttled(status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs)),
            _ => Self::Refused(code, message),
        }
    }

    pub fn silent_for(deadline: Duration) -> Self {
        Self::Unreachable(format!("no answer within {} s", deadline.as_secs()))
    }
}

/// kubectl's own flags.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config or the pod's service account]
    #[arg(long, env = "KARPENTER_AUDIT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, env = "KARPENTER_AUDIT_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Api {
    flags: Arc<ClusterFlags>,
    /// Made on first use and again after a failure, since the kubeconfig may have been mended.
    client: Arc<Mutex<Option<Client>>>,
}

impl Api {
    pub fn new(flags: ClusterFlags) -> Self {
        Self { flags: Arc::new(flags), client: Arc::default() }
    }

    pub async fn own_namespace(&self) -> Result<String, ApiError> {
        Ok(self.client().await?.default_namespace().into())
    }

    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.read(path, query, JSON).await?)
            .map_err(|error| ApiError::Garbled(error.to_string()))
    }

    pub async fn read(&self, path: &str, query: &[(&str, &str)], accept: &str) -> Result<Bytes, ApiError> {
        collect(self.open(path, query, accept).await?).await
    }

    pub async fn open(&self, path: &str, query: &[(&str, &str)], accept: &str) -> Result<Body, ApiError> {
        let result = self.send(path, query, accept).await;
        if let Err(ApiError::Unauthorized | ApiError::Unreachable(_)) = result {
            *self.client.lock().await = None;
        }
        result
    }

    async fn send(&self, path: &str, query: &[(&str, &str)], accept: &str) -> Result<Body, ApiError> {
        let url = format!("{path}?{}", serde_urlencoded::to_string(query).unwrap_or_default());
        // A compressed list arrives in far fewer pieces, but whoever compresses a watch holds it up.
        let encoding = if query.contains(&("watch", "true")) { "identity" } else { "gzip" };
        let request = Request::get(url)
            .header(ACCEPT, accept)
            .header(ACCEPT_ENCODING, encoding)
            .header(USER_AGENT, AGENT);
        let request = request.body(Body::empty()).map_err(|error| ApiError::Garbled(error.to_string()))?;
        let response = timeout(ANSWER_DEADLINE, self.client().await?.send(request))
            .await
            .map_err(|_| ApiError::silent_for(ANSWER_DEADLINE))?
            .map_err(|error| ApiError::Unreachable(root_cause(&error)))?;
        let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        match response.status() {
            StatusCode::OK => Ok(response.into_body()),
            StatusCode::TOO_MANY_REQUESTS => Err(ApiError::Throttled(wait.map(Duration::from_secs))),
            status => {
                Err(ApiError::from_status(status.as_u16(), &collect(response.into_body()).await?, path))
            }
        }
    }

    async fn client(&self) -> Result<Client, ApiError> {
        let mut slot = self.client.lock().await;
        if let Some(client) = &*slot {
            return Ok(client.clone());
        }
        let mut config = self.config().await.map_err(ApiError::NoConfig)?;
        // Hidden retries would make a watch late without our knowing.
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| ApiError::NoConfig(error.to_string()))?;
        Ok(slot.insert(client).clone())
    }

    async fn config(&self) -> Result<Config, String> {
        let options =
            KubeConfigOptions { context: self.flags.context.clone(), ..KubeConfigOptions::default() };
        let file = self.flags.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let chosen = self.flags.kubeconfig.is_some() || self.flags.context.is_some();
        match file {
            Ok(file) => {
                Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())
            }
            Err(error) => Config::incluster().ok().filter(|_| !chosen).ok_or_else(|| error.to_string()),
        }
    }
}

async fn collect(body: Body) -> Result<Bytes, ApiError> {
    let whole = timeout(BODY_DEADLINE, Limited::new(body, MAX_BODY).collect()).await;
    let whole = whole.map_err(|_| ApiError::silent_for(BODY_DEADLINE))?;
    Ok(whole.map_err(|error| ApiError::Unreachable(root_cause(&*error)))?.to_bytes())
}
