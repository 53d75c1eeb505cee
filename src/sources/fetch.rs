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

/// Reads a URL as people type it: `host:port` means HTTP. It may hold a secret, so no error quotes it.
pub fn parse_url(text: &str) -> anyhow::Result<Uri> {
    // A `/` in a password would end the authority, so the path is searched too.
    if text.split('?').next().is_some_and(|start| start.contains('@')) {
        bail!("a URL with a user name or password is not supported");
    }
    let has_scheme = text.split(['?', '#']).next().is_some_and(|start| start.contains("://"));
    let whole = if has_scheme { text.to_owned() } else { format!("http://{text}") };
    let url = whole.parse().ok().filter(|url: &Uri| {
        let is_plain = url.authority().is_some_and(|authority| *authority == host_and_port(url));
        is_plain && url.host().is_some_and(|host| !host.is_empty())
    });
    match url {
        Some(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(url),
        Some(_) => bail!("it is not an http or https URL"),
        None => bail!("it is not a URL such as http://127.0.0.1:8080"),
    }
}

/// A URL as messages may have it: without its user name, password and query.
pub fn shown(url: &Uri) -> String {
    let scheme = url.scheme_str().unwrap_or("http");
    format!("{scheme}://{}{}", host_and_port(url), url.path().trim_end_matches('/'))
}

pub fn host_and_port(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host().unwrap_or_default())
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
