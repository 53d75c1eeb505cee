//! The client's settings for one context of a kubeconfig, as kubectl would choose them.

use std::io::IsTerminal;
use std::{env, fs, io};

use hyper::Uri;
use hyper::header::HeaderValue;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, ExecInteractiveMode, Kubeconfig};
use secrecy::ExposeSecret;

use super::{complaint, proxy};

/// The error is a [`complaint`].
pub fn of_context(file: &Kubeconfig, name: &str) -> Result<Config, String> {
    let context = file.contexts.iter().find(|one| one.name == name).and_then(|one| one.context.as_ref());
    let context = context.ok_or("there is no such context. `kubectl config get-contexts` lists them")?;
    let cluster = file.clusters.iter().find(|one| one.name == context.cluster);
    let cluster = cluster.and_then(|one| one.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| format!("its cluster {:?} is not defined", context.cluster))?;
    let server = cluster.server.as_deref().ok_or("its cluster has no `server`")?;
    let mut user = file.auth_infos.iter().find(|one| Some(&one.name) == context.user.as_ref());

    let mut url = server.to_owned();
    // kubectl takes a server without a scheme to speak plain HTTP, and sends it no credentials.
    if !server.contains("://") {
        (url, user) = (format!("http://{server}"), None);
    }
    let mut config = Config::new(url.parse().map_err(|_| "its `server` is not a URL")?);
    let for_plugin = ExecAuthCluster::try_from(cluster).map_err(|error| complaint::of_kubeconfig(&error))?;
    config.root_cert = for_plugin.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name.clone();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.proxy_url = proxy_of(cluster, &config.cluster_url)?;
    if let Some(namespace) = &context.namespace {
        config.default_namespace = namespace.clone();
    }
    if let Some(user) = user.and_then(|one| one.auth_info.clone()) {
        config.auth_info = credentials(user, for_plugin)?;
    }
    Ok(config)
}

fn certificates(bundle: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    let blocks = pem::parse_many(bundle).map_err(|_| "its certificate authority is not in PEM format")?;
    Ok(blocks.into_iter().filter(|one| one.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect())
}

/// `NO_PROXY` does not apply to the kubeconfig's own proxy.
fn proxy_of(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>, &'static str> {
    match &cluster.proxy_url {
        Some(own) => proxy::parse(own).map(Some).ok_or("its `proxy-url` is not a URL"),
        None => Ok(proxy::of_environment(server, |name| env::var(name).ok())),
    }
}

fn credentials(mut user: AuthInfo, cluster: ExecAuthCluster) -> Result<AuthInfo, &'static str> {
    // The file wins over `token`. kube follows a file as it changes, but would send its last newline too.
    if let Some(Ok(token)) = user.token_file.as_ref().map(fs::read_to_string) {
        user.token = if token.trim() == token { None } else { Some(token.trim().into()) };
    }
    // kube would panic.
    if user.token.as_ref().is_some_and(|token| HeaderValue::from_str(token.expose_secret()).is_err()) {
        return Err(complaint::BAD_TOKEN);
    }
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let has_key = user.client_key.is_some() || user.client_key_data.is_some();
    if has_certificate && has_key {
        user.exec = None;
    }
    if let Some(plugin) = &mut user.exec {
        plugin.cluster = Some(cluster);
        // An interactive plugin writes to our standard error. A person needs its prompts, but a log must
        // not get its secrets.
        if !io::stderr().is_terminal() {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
    }
    Ok(user)
}
