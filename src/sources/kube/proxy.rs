//! Which proxy leads to the API server, by the rules of Go's `net/http`. The Rust libraries follow
//! curl's rules or their own, and so would take another way than kubectl.

use std::net::IpAddr;

use hyper::Uri;
use ipnet::IpNet;

/// That of the environment. One that cannot be understood is ignored, as by kubectl.
pub fn of_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<Uri> {
    let either_case = |name: &str| {
        let values = [variable(name), variable(&name.to_lowercase())];
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let is_https = server.scheme_str() == Some("https");
    let proxy = either_case(if is_https { "HTTPS_PROXY" } else { "HTTP_PROXY" })?;
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let exempt = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_local || exempt.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return None;
    }
    parse(&proxy)
}

/// Without a scheme, it is HTTP.
pub fn parse(text: &str) -> Option<Uri> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let scheme = scheme.to_lowercase();
    // kube would end the password at its first `@`.
    let (login, address) = match rest.rsplit_once('@') {
        Some((login, address)) => (format!("{}@", login.replace('@', "%40")), address),
        None => (String::new(), rest),
    };
    let address: Uri = format!("http://{address}").parse().ok()?;
    let usual_port = match scheme.as_str() {
        "http" => 80,
        "https" => 443,
        _ => 1080,
    };
    let (host, port) = (address.host()?, address.port_u16().unwrap_or(usual_port));
    let proxy: Uri = format!("{scheme}://{login}{host}:{port}").parse().ok()?;
    // A `/` in the password would make a host of what stands before it.
    (proxy.host() == Some(host)).then_some(proxy)
}

/// Whether one entry of `NO_PROXY` covers the server.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    if let Ok(address) = host.parse::<IpAddr>() {
        return name.parse() == Ok(address) || entry.parse().is_ok_and(|net: IpNet| net.contains(&address));
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| Some(variables.iter().find(|(own, _)| *own == name)?.1.to_owned());
        of_environment(&server.parse().unwrap(), variable).map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_direct) in [
            ("api.example", ",other,, api.example ,", true),
            ("api.example", ",", false),
            ("api.example", "other,*", true),
            ("api.example", "EXAMPLE", true),
            ("api.example", "ample", false),
            ("api.example", ".example", true),
            ("api.example", "*.example", true),
            ("api.example", ".api.example", false),
            ("api.example", "api.example:443", true),
            ("api.example:6443", "api.example:443", false),
            ("api.example", "http://what:ever/, 10.0.0.0/99", false),
            ("10.1.2.3:6443", "10.0.0.0/8", true),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("10.1.2.3:6443", "2.3", false),
            ("[fd00::1]:6443", "fd00::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("127.0.0.1:6443", "", true),
            ("localhost:6443", "", true),
        ] {
            let proxy =
                chosen(&format!("https://{server}"), &[("HTTPS_PROXY", "p:1"), ("no_proxy", no_proxy)]);
            assert_eq!(proxy.is_none(), is_direct, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable_and_an_empty_one_is_not_set() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "secure:1"), ("HTTP_PROXY", "plain:1")];
        assert_eq!(chosen("https://api.example", &variables).unwrap(), "http://secure:1/");
        assert_eq!(chosen("http://api.example", &variables).unwrap(), "http://plain:1/");
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_no_port() {
        for (text, meant) in [
            ("proxy:3128", Some("http://proxy:3128/")),
            ("me:p@ss@proxy", Some("http://me:p%40ss@proxy:80/")),
            ("SOCKS5://proxy/", Some("socks5://proxy:1080/")),
            ("http://me:pa/ss@proxy", None),
            ("not a proxy", None),
        ] {
            assert_eq!(parse(text).map(|proxy| proxy.to_string()).as_deref(), meant, "{text}");
        }
    }
}
