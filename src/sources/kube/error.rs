//! What can go wrong with the API server, each with its cure.

use std::time::Duration;

use serde_json::Value;

use crate::core::karpenter::release::first;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "no cluster to connect to: {0}. Set KUBECONFIG or give --kubeconfig, or run in a pod with a service account. \
         To look around without a cluster, run `karpenter-audit demo`"
    )]
    NoConfig(String),
    /// This is shown to anyone who can reach the page, so it never holds another's error text.
    #[error("{0}")]
    BadConfig(String),
    #[error("the kubeconfig's credential plugin has not answered in {} s. Run kubectl to see what it waits for", .0.as_secs())]
    PluginHangs(Duration),
    #[error(
        "{0} now serves another cluster than when the exporter started. Restart the exporter to audit the new one"
    )]
    OtherCluster(String),
    #[error("the API server did not answer within {} s", .0.as_secs())]
    TooSlow(Duration),
    #[error("cannot reach the API server: {0}. Check that it is up and that the kubeconfig points to it")]
    Unreachable(String),
    #[error("the API server does not accept the credentials. Log in again or renew the token")]
    Unauthorized,
    #[error("access denied: {0}. Grant the read-only rights listed in docs/running.md")]
    Forbidden(String),
    #[error("the API server has no {0}")]
    NotFound(String),
    #[error(
        "the API server does not serve {0}.karpenter.sh/v1. Install the CRDs of Karpenter {since} or later, or check the context",
        since = first(|rules| rules.has_v1_api)
    )]
    NoCrd(&'static str),
    #[error("the watch expired, so everything is listed again")]
    Expired,
    #[error("the API server is overloaded and asks its clients to wait")]
    Throttled(Option<Duration>),
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    #[error("the API server's answer is not what was asked for: {0}")]
    Garbled(String),
    #[error("{0}")]
    Behind(String),
}

impl ApiError {
    /// `body` is a `Status`, or whatever a proxy made of it. A proxy's own page is not quoted, since it
    /// may repeat the request with its token.
    pub fn from_status(code: u16, body: &[u8], path: &str) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) if status["kind"] == "Status" => message.trim().chars().take(400).collect(),
            _ => "the answer is not Kubernetes' own, so it probably comes from a proxy".into(),
        };
        match code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden(message),
            404 => Self::NotFound(path.into()),
            410 => Self::Expired,
            429 => Self::Throttled(status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs)),
            _ => Self::Refused(code, message),
        }
    }

    pub fn unusable(origin: &str, complaint: &str) -> Self {
        Self::BadConfig(format!("{origin} cannot be used: {complaint}"))
    }

    pub fn silent_for(deadline: Duration) -> Self {
        Self::Unreachable(format!("no answer within {} s", deadline.as_secs()))
    }
}
