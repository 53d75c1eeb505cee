//! The names that the server answers to. A web page can have its own name resolve to 127.0.0.1, and so
//! read what listens there. Its requests then carry that name in their `Host` header.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hyper::header::HOST;
use hyper::http::request::Parts;
use hyper::http::uri::Authority;

#[derive(Clone)]
pub enum Hosts {
    /// On a network, the names of Services, Ingresses and proxies cannot be known.
    Any,
    /// Besides `localhost` and IP addresses, which no one can point elsewhere.
    Only(Arc<[String]>),
}

impl Hosts {
    /// `listen` is the address as it was given, which may have a name.
    pub fn new(bound: SocketAddr, listen: &str, allowed: &[String]) -> Self {
        if !bound.ip().to_canonical().is_loopback() {
            return Self::Any;
        }
        let given = allowed.iter().map(String::as_str).chain([listen]);
        Self::Only(given.filter_map(|one| name_in(one.trim().as_bytes())).collect())
    }

    pub(super) fn admit(&self, request: &Parts) -> bool {
        let Self::Only(allowed) = self else { return true };
        let is_own = |name: String| {
            name == "localhost"
                || name.ends_with(".localhost")
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || allowed.contains(&name)
        };
        // A browser always sends the header, so a request without one is not a page's.
        request.headers.get_all(HOST).iter().all(|host| name_in(host.as_bytes()).is_some_and(is_own))
    }
}

fn name_in(authority: &[u8]) -> Option<String> {
    Some(Authority::try_from(authority).ok()?.host().trim_end_matches('.').to_lowercase())
}
