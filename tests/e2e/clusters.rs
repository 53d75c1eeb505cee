//! The exporter stays with its cluster, however it reaches that.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Cluster, Proxy, tool};
use crate::support::exporter::Exporter;

fn read_config(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn serve(kubeconfig: &str) -> Exporter {
    let exporter = Exporter::start(&["serve", "--karpenter-url", "none", "--kubeconfig", kubeconfig]);
    exporter.wait_for_watches(1.0);
    exporter
}

#[test]
fn neither_another_current_context_nor_a_replaced_kubeconfig_moves_it() {
    let (first, second) = (Cluster::start(), Cluster::start());
    first.add_pool("first", json!([{"nodes": "1"}]), &["a", "b"]);
    second.add_pool("second", json!([{"nodes": "1"}]), &["x"]);
    let proxy = Proxy::start(&first);
    let exporter = proxy.serve(&first);

    let (mut switched, replaced) = (read_config(&first.path("proxied")), read_config(&second.path("admin")));
    for (list, entry) in [("clusters", "cluster"), ("users", "user")] {
        switched[list]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "other", entry: replaced[list][0][entry]}));
    }
    let other = json!({"name": "other", "context": {"cluster": "other", "user": "other"}});
    switched["contexts"].as_array_mut().unwrap().push(other);
    switched["current-context"] = json!("other");

    for config in [switched, replaced] {
        fs::write(first.path("proxied"), config.to_string()).unwrap();
        proxy.answer(|_| Some(String::new()));
        ["nodepools", "nodeclaims", "nodes", "events"].iter().for_each(|resource| proxy.cut(resource));
        let before = proxy.requests().len();
        exporter.wait_until("retries on the first cluster", |_| proxy.requests().len() > before + 8);
        proxy.answer(|_| None);
        exporter.wait_for(r#"nodes{nodepool="first"}"#, 2.0);
        exporter.wait_for_watches(1.0);
        assert!(!exporter.metrics().contains(r#"nodepool="second""#));
    }
    exporter.wait_for_message("The exporter stays with the first");
    assert_eq!(exporter.history(), [""; 0]);
}

#[test]
fn a_ledger_is_refused_in_another_cluster_and_still_opens_in_its_own() {
    let (first, second) = (Cluster::start(), Cluster::start());
    let (folder, file) = (first.path("data"), first.path("data/ledger.sqlite"));
    let arguments = ["--karpenter-url", "none", "--data-dir", &folder];
    let mut exporter = first.serve(&arguments);
    first.add_pool("p", json!([{"nodes": "0"}]), &["a", "b"]);
    first.mark("a", "Empty");
    exporter.wait_until("the violation", |exporter| exporter.metrics().contains("last_violation"));
    assert!(exporter.stop().success());
    let bytes = fs::read(&file).unwrap();

    second.add_pool("p", json!([{"nodes": "1"}]), &["a", "x"]);
    let mut exporter = second.serve(&arguments);
    exporter.wait_for_message("it belongs to another cluster");
    second.disrupt("x", "Empty");
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="within_budget"}"#, 1.0);
    assert_eq!(
        (exporter.history(), exporter.value("ledger_up")),
        (vec!["x empty within_budget".into()], Some(0.0))
    );
    assert!(!exporter.metrics().contains("last_violation") && exporter.stop().success());
    assert!(fs::read(&file).unwrap() == bytes);

    // Nothing that the ledger knew is left, and yet it is the same cluster.
    ["a", "b"].iter().for_each(|claim| first.delete(claim));
    first.must("DELETE", "/apis/karpenter.sh/v1/nodepools/p", Value::Null);
    first.add_pool("new", json!([]), &["c"]);
    let exporter = first.serve(&arguments);
    exporter.wait_until("both claims", |exporter| {
        exporter.history() == ["a unknown during_freeze", "b unknown unverifiable"]
    });
    assert_eq!(exporter.value("ledger_up"), Some(1.0));
}

/// Takes one SOCKS5 connection for any address, and passes it on to this port of loopback.
fn relay_socks(mut client: TcpStream, port: u16) -> io::Result<u64> {
    let mut request = [0; 10];
    client.read_exact(&mut request[..3])?;
    client.write_all(&[5, 0])?;
    client.read_exact(&mut request)?;
    assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut server)
}

#[test]
fn a_socks_proxy_in_the_kubeconfig_is_used() {
    let (cluster, listener) = (Cluster::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    cluster.add_pool("p", json!([]), &["a"]);
    let mut config = read_config(&cluster.path("admin"));
    // Nothing listens at this address, so only the proxy can lead to the server.
    config["clusters"][0]["cluster"]["server"] =
        json!(format!("https://127.0.0.1:{}", crate::harness::free_port()));
    config["clusters"][0]["cluster"]["proxy-url"] =
        json!(format!("socks5://{}", listener.local_addr().unwrap()));
    fs::write(cluster.path("socks"), config.to_string()).unwrap();
    let port = cluster.port;
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = thread::spawn(move || relay_socks(client, port)))
    });
    serve(&cluster.path("socks")).wait_for(r#"nodes{nodepool="p"}"#, 1.0);
}

#[test]
fn a_large_list_is_compressed_unless_the_kubeconfig_disables_that() {
    // The API server compresses an answer from 128 kB on.
    const PADDING: usize = 200_000;
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([]), &["a"]);
    cluster.patch_claim("a", json!({"metadata": {"annotations": {"padding": "x".repeat(PADDING)}}}));
    let bytes_listed = || {
        let metrics = tool(cluster.kubectl().args(["get", "--raw", "/metrics"]));
        let is_wanted = |line: &&str| {
            ["apiserver_response_sizes_sum{", r#"resource="nodeclaims""#, r#"verb="LIST""#]
                .iter()
                .all(|part| line.contains(part))
        };
        let sums = metrics.lines().filter(is_wanted);
        sums.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    for is_disabled in [false, true] {
        let mut config = read_config(&cluster.path("admin"));
        config["clusters"][0]["cluster"]["disable-compression"] = json!(is_disabled);
        fs::write(cluster.path("edited"), config.to_string()).unwrap();
        let before = bytes_listed();
        serve(&cluster.path("edited")).wait_for(r#"nodes{nodepool="p"}"#, 1.0);
        let sent = bytes_listed() - before;
        assert!(sent > 0.0 && (sent > PADDING as f64) == is_disabled, "{is_disabled}: {sent} bytes");
    }
}
