//! One HTTP GET, for Karpenter's metrics and for a running exporter's API.

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, USER_AGENT};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;

pub const AGENT: &str = concat!("karpenter-audit/", env!("CARGO_PKG_VERSION"));

/// Reads a URL as people type it: `host:port` means HTTP.
pub fn parse_url(text: &str) -> anyhow::Result<Uri> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url: Uri =
        whole.parse().with_context(|| format!("{text:?} is not a URL such as http://127.0.0.1:8080"))?;
    if !matches!(url.scheme_str(), Some("http" | "https")) || url.host().is_none_or(str::is_empty) {
        bail!("{text:?} is not an http or https URL");
    }
    if url.authority().is_some_and(|authority| authority.as_str().contains('@')) {
        bail!("a URL with a user name or password is not supported");
    }
    Ok(url)
}

pub async fn get(url: &Uri, accept: &str) -> anyhow::Result<Response<Incoming>> {
    let request =
        Request::get(url).header(ACCEPT, accept).header(USER_AGENT, AGENT).body(Empty::<Bytes>::new())?;
    let client = Client::builder(TokioExecutor::new());
    // An image without root certificates must still be able to speak plain HTTP.
    let response = if url.scheme_str() == Some("https") {
        let connector =
            kube::Config::new(url.clone()).rustls_https_connector().context("cannot set up TLS")?;
        client.build(connector).request(request).await
    } else {
        client.build_http().request(request).await
    };
    response.map_err(|error| anyhow!(root_cause(&error)))
}

/// The innermost error, which is the one that tells a person what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    anyhow::Chain::new(error).last().unwrap_or(error).to_string()
}
