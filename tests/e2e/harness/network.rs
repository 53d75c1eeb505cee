//! A network of its own for one test, in which fixed ports are free and a pod can have an address.

use std::process::Command;

use super::tool;

/// The API server proxies to no loopback address.
pub const POD_ADDRESS: &str = "198.51.100.1";

/// Returns true in the new network, and false once the test has passed there.
pub fn in_a_network_of_its_own() -> bool {
    if std::env::var_os("IN_OWN_NETWORK").is_some() {
        return true;
    }
    let setup = format!("ip link set lo up && ip address add {POD_ADDRESS}/32 dev lo && exec \"$@\"");
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "sh", "-c", &setup, "-"]).arg(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env("IN_OWN_NETWORK", "1");
    for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        again.env_remove(proxy);
    }
    assert!(tool(&mut again).contains("1 passed"));
    false
}
