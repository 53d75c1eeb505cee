//! A kubeconfig's credential plugin, with no server behind it.
#![cfg(unix)]

use std::fs;
use std::net::TcpListener;

use serde_json::json;
use tempfile::TempDir;

use crate::support::exporter::{Exporter, eventually};

#[test]
fn a_plugin_holds_up_nothing_and_is_not_run_again_for_a_broken_connection() {
    let (folder, server) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let path = |name| folder.path().join(name).display().to_string();
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t"}});
    let script =
        format!("cd \"$0\"; echo >>runs; while [ -e waiting ]; do sleep 0.1; done; echo '{credential}'");
    let exec = json!({"apiVersion": credential["apiVersion"], "command": "sh", "args": ["-c", script, path("")], "interactiveMode": "Never"});
    let config = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", server.local_addr().unwrap()), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "test", "user": {"exec": exec}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    fs::write(path("config"), config.to_string()).unwrap();
    fs::write(path("waiting"), "").unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let runs = || fs::read(path("runs")).map_or(0, |lines| lines.len());

    let mut exporter =
        Exporter::start(&["serve", "--karpenter-url", "none", "--kubeconfig", &path("config")]);
    eventually(|| (runs() > 0).then_some(())).unwrap();
    assert_eq!((exporter.get("/healthz").0, exporter.get("/metrics").0, runs()), (200, 200, 1));

    fs::remove_file(path("waiting")).unwrap();
    exporter.wait_for_message("cannot reach the API server");
    let at_first = runs();
    // The fifth try comes after the 5 s in which the plugin is never run again anyway.
    let failed = r#"api_requests_total{source="nodes",verb="list",result="error"}"#;
    exporter.wait_until("five tries", |exporter| exporter.value(failed) >= Some(5.0));
    assert_eq!(runs(), at_first);
    assert!(exporter.stop().success());
}
