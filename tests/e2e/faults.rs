//! Everything around the exporter breaks. It must not crash, accuse a lawful Karpenter, count twice
//! or lose a NodeClaim; `source_up` must tell the truth, and it must recover by itself.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::harness::{Cluster, FakeKarpenter, Proxy, response, tool};
use crate::support::exporter::{BINARY, Exporter, eventually, gists};
use crate::support::scrape::raised;

const MINUTES: Duration = Duration::from_secs(180);

fn start(budgets: Value, claims: &[&str]) -> (Cluster, Proxy, Exporter) {
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster);
    let exporter = proxy.serve(&cluster);
    cluster.add_pool("p", budgets, claims);
    exporter.wait_for(r#"nodes{nodepool="p"}"#, claims.len() as f64);
    (cluster, proxy, exporter)
}

fn up(source: &str) -> String {
    format!("source_up{{source=\"{source}\"}}")
}

/// A watch that is listed again at once is down too briefly to be sure of catching it so.
#[track_caller]
fn wait_for_gap(exporter: &Exporter, source: &str) {
    let failed = format!("api_requests_total{{source=\"{source}\",verb=\"watch\",result=\"error\"}}");
    exporter.wait_until(&failed, |exporter| exporter.value(&failed) > Some(0.0));
}

/// It has recovered, and each of these claims is logged, kept and counted once, with no accusation.
#[track_caller]
fn assert_whole(mut exporter: Exporter, claims: &[&str]) {
    exporter.wait_for_watches(1.0);
    let counted = |exporter: &Exporter| -> usize {
        raised(&exporter.metrics(), "terminations_total")
            .iter()
            .map(|series| series.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
            .sum()
    };
    exporter.wait_until("every claim counted", |exporter| counted(exporter) >= claims.len());
    let (history, total, metrics) = (exporter.history(), counted(&exporter), exporter.metrics());
    assert!(exporter.stop().success());
    assert_eq!(history.iter().map(|gist| gist.split(' ').next().unwrap()).collect_vec(), claims);
    assert_eq!((gists(&exporter.terminations()), total), (history, claims.len()));
    assert!(!metrics.contains("last_violation"), "{metrics}");
}

#[test]
fn a_nodepool_watch_that_lags_by_minutes_is_found_out_before_it_frames_karpenter() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "0"}]), &["a"]);
    proxy.delay("nodepools", MINUTES);
    cluster.patch_pool("p", json!({"spec": {"disruption": {"budgets": [{"nodes": "1"}]}}}));
    cluster.disrupt("a", "Empty");
    exporter.wait_for_message("the watch is behind what a fresh read");
    exporter.wait_for(r#"expected_allowed_disruptions{nodepool="p",reason="Empty"}"#, 1.0);
    assert_whole(exporter, &["a"]);
}

#[test]
fn a_nodeclaim_watch_that_lags_does_not_make_a_finished_node_fill_the_budget() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "1"}]), &["a", "b"]);
    cluster.mark("a", "Drifted");
    exporter.wait_for(r#"consuming_nodes{nodepool="p"}"#, 1.0);
    cluster.set_claim_condition("b", "DisruptionReason", "Drifted");
    exporter
        .wait_until("the condition", |exporter| exporter.api("why/b").to_string().contains("just marked"));
    // We do not hear that the first instance is terminating, which frees the budget.
    proxy.delay("nodeclaims", MINUTES);
    cluster.drain("a");
    cluster.set_claim_condition("a", "InstanceTerminating", "InstanceTerminating");
    cluster.mark("b", "Drifted");
    wait_for_gap(&exporter, "nodeclaims");
    cluster.delete("b");
    assert_whole(exporter, &["a", "b"]);
}

#[test]
fn a_check_passes_by_the_cache_or_by_etcd_and_without_both_the_probes_prove_the_violation() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "0"}]), &["a", "b", "c", "d", "e"]);
    let check_fails = |claim: &str, cache_fails: bool, etcd_fails: bool| {
        proxy.answer(move |request| {
            let fails = if request.target.contains("NotOlderThan") { cache_fails } else { etcd_fails };
            (fails && request.target.contains("labelSelector"))
                .then(|| response("504 Gateway Timeout", "", ""))
        });
        cluster.mark(claim, "Drifted");
        let proven = format!("{claim} drifted during_freeze");
        exporter.wait_until(&proven, |exporter| exporter.history().contains(&proven));
        exporter.messages().contains("NodePool p could not be read again")
    };
    assert!(!check_fails("a", false, true) && !check_fails("b", true, false));
    // A bookmark that happens to come during a check passes it without any read.
    assert!(["c", "d", "e"].iter().any(|claim| check_fails(claim, true, true)));
}

#[test]
fn a_watch_that_keeps_delivering_proves_itself() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "0"}]), &["a", "b"]);
    proxy.answer(|request| {
        (request.lists("nodes") && request.target.contains("labelSelector"))
            .then(|| response("504 Gateway Timeout", "", ""))
    });
    cluster.mark("a", "Drifted");
    let mut beats = 0..;
    let judged = eventually(|| {
        let beat = json!({"metadata": {"annotations": {"beat": beats.next()?.to_string()}}});
        cluster.must("PATCH", "/api/v1/nodes/node-b", beat);
        exporter.history().pop()
    });
    assert_eq!(judged.as_deref(), Some("a drifted during_freeze"), "{}", exporter.messages());
    assert!(!exporter.messages().contains("could not be read again"));
}

#[test]
fn connections_that_go_silent_are_given_up() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "1"}]), &["a", "b"]);
    // The relist fails too, so that the sources stay down for long enough to be seen.
    proxy.answer(|request| (!request.target.contains("watch=true")).then(String::new));
    ["nodes", "nodeclaims"].iter().for_each(|resource| proxy.delay(resource, Duration::MAX));
    cluster.disrupt("a", "Empty");
    exporter.wait_for(&up("nodes"), 0.0);
    exporter.wait_for(&up("nodeclaims"), 0.0);
    assert!(
        exporter.messages().contains("the watch was silent or late")
            && !exporter.metrics().contains("remaining")
    );
    // A watch that ends on time is no gap.
    assert_eq!(exporter.value(&up("nodepools")), Some(1.0));
    proxy.answer(|_| None);
    assert_whole(exporter, &["a"]);
}

#[test]
fn a_429_is_waited_out_a_410_is_listed_again_and_half_a_list_loses_no_one() {
    let names = (0..110).map(|index| format!("claim-{index:02}")).collect_vec();
    let (cluster, proxy, exporter) =
        start(json!([{"nodes": "5"}]), &names.iter().map(String::as_str).collect_vec());

    proxy.answer(|request| {
        request.lists("nodes").then(|| response("429 Too Many Requests", "Retry-After: 5\r\n", ""))
    });
    let before = proxy.requests().len();
    proxy.cut("nodes");
    exporter.wait_for(&up("nodes"), 0.0);
    let lists = || {
        proxy
            .requests()
            .split_off(before)
            .into_iter()
            .filter(|request| request.lists("nodes"))
            .collect_tuple()
    };
    let (first, second) = eventually(lists).unwrap();
    assert!(second.at - first.at >= Duration::from_secs(5));

    let gone = json!({"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}});
    proxy.answer(move |request| {
        request.watches("nodepools").then(|| response("200 OK", "", &format!("{gone}\n")))
    });
    proxy.cut("nodepools");
    exporter.wait_for_message("the watch expired");

    proxy.answer(|request| {
        (request.lists("nodeclaims") && !request.target.ends_with("continue=")).then(String::new)
    });
    proxy.cut("nodeclaims");
    cluster.delete("claim-03");
    let failed = r#"api_requests_total{source="nodeclaims",verb="list",result="error"}"#;
    exporter.wait_until("lists cut off", |exporter| exporter.value(failed) >= Some(2.0));
    assert_eq!(exporter.value(&up("nodeclaims")), Some(0.0));
    // It was on a page that came, so only a whole list may not take it for present.
    cluster.delete("claim-04");
    proxy.answer(|_| None);
    exporter.wait_for(r#"nodes{nodepool="p"}"#, 108.0);
    assert_whole(exporter, &["claim-03", "claim-04"]);
}

#[test]
fn a_rotated_token_and_rights_that_are_taken_away_and_given_back() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "1"}]), &["a", "b"]);
    let old = proxy.requests()[0].token.clone();
    proxy.answer(move |request| (request.token == old).then(|| response("401 Unauthorized", "", "")));
    proxy.cut("nodeclaims");
    exporter.wait_for_message("does not accept the credentials");
    assert_eq!(exporter.value(&up("nodeclaims")), Some(0.0));
    cluster.disrupt("a", "Empty");
    proxy.issue_token(&cluster);
    exporter.wait_for_watches(1.0);

    tool(cluster.kubectl().args(["delete", "clusterrolebinding", "karpenter-audit"]));
    exporter.wait_until("a denial", |exporter| {
        ["nodepools", "nodeclaims", "nodes"].iter().for_each(|resource| proxy.cut(resource));
        exporter.messages().contains(r#"cannot list resource "nodeclaims""#)
    });
    assert_eq!((exporter.value(&up("nodeclaims")), exporter.get("/readyz").0), (Some(0.0), 503));
    cluster.disrupt("b", "Empty");
    cluster.grant_rights();
    assert_whole(exporter, &["a", "b"]);
}

#[test]
fn crds_removed_and_installed_again_and_a_pool_made_anew_under_its_old_name() {
    let (cluster, _proxy, exporter) = start(json!([{"nodes": "0"}]), &["a"]);
    cluster.patch_claim("a", json!({"metadata": {"finalizers": null}}));
    tool(cluster.kubectl().args(["delete", "crd", "nodeclaims.karpenter.sh", "nodepools.karpenter.sh"]));
    exporter.wait_for_message("Install the CRDs");
    exporter.wait_for(&up("nodepools"), 0.0);
    cluster.install_crds();
    exporter.wait_for_watches(1.0);
    assert!(!exporter.metrics().contains("expected_allowed"));

    cluster.add_pool("p", json!([{"nodes": "1"}]), &["b"]);
    exporter.wait_for(r#"expected_allowed_disruptions{nodepool="p",reason="Empty"}"#, 1.0);
    cluster.disrupt("b", "Empty");
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="within_budget"}"#, 1.0);
    assert_whole(exporter, &["a", "b"]);
}

#[test]
fn a_process_that_was_paused_does_not_trust_what_piled_up() {
    let (cluster, _proxy, exporter) = start(json!([{"nodes": "1"}]), &["a"]);
    exporter.signal("STOP");
    cluster.disrupt("a", "Empty");
    std::thread::sleep(Duration::from_secs(6));
    exporter.signal("CONT");
    exporter.wait_for_message("the process was paused");
    assert_whole(exporter, &["a"]);
}

#[test]
fn a_pause_during_the_first_list_changes_nothing() {
    let names = (0..110).map(|index| format!("claim-{index:02}")).collect_vec();
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "10%"}]), &names.iter().map(String::as_str).collect_vec());
    for resource in ["nodes", "nodeclaims"] {
        let (proxy, (held, holding), released) =
            (Proxy::start(&cluster), mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let is_released = released.clone();
        proxy.answer(move |request| {
            if request.lists(resource) && !request.target.ends_with("continue=") {
                _ = held.send(());
                eventually(|| is_released.load(Ordering::Relaxed).then_some(()));
            }
            None
        });
        proxy.issue_token(&cluster);
        let exporter =
            Exporter::start(&["serve", "--karpenter-url", "none", "--kubeconfig", &cluster.path("proxied")]);
        holding.recv_timeout(MINUTES).unwrap();
        exporter.signal("STOP");
        std::thread::sleep(Duration::from_secs(5));
        exporter.signal("CONT");
        released.store(true, Ordering::Relaxed);
        exporter.wait_for_watches(1.0);
        exporter.wait_for(r#"nodes{nodepool="p"}"#, 110.0);
    }
}

#[test]
fn a_quiet_watch_of_events_outlives_a_compaction() {
    let (cluster, proxy, exporter) = start(json!([{"nodes": "1"}]), &["a"]);
    cluster.compact();
    exporter.wait_for(r#"api_requests_total{source="events",verb="list",result="success"}"#, 2.0);
    cluster.event("a", "TerminatingOnInterruption", "");
    cluster.delete("a");
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="interrupted",verdict="exempt"}"#, 1.0);
    assert!(!exporter.messages().contains("WARN"), "{}", exporter.messages());
    assert_eq!(proxy.requests().iter().filter(|request| request.lists("events")).count(), 2);
}

#[test]
fn a_standard_output_that_nobody_reads_holds_up_neither_the_probes_nor_the_exit() {
    let cluster = Cluster::start();
    let mut command = Command::new(BINARY);
    command.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--karpenter-url=none",
        "--kubeconfig",
        &cluster.path("admin"),
    ]);
    let mut exporter = Exporter::spawn_with_stdout(&mut command, Some(Stdio::piped()));
    exporter.wait_for_watches(1.0);
    // A pipe holds 64 KiB, and each of these lines has over 2 kB of budgets.
    cluster.add_pool("p", json!(vec![json!({"nodes": "100", "reasons": ["Empty", "Drifted"]}); 50]), &[]);
    for name in (0..60).map(|index| format!("claim-{index}")) {
        cluster.launch("p", &name);
        cluster.disrupt(&name, "Empty");
    }
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="within_budget"}"#, 60.0);
    assert_eq!(exporter.get("/healthz").0, 200);
    exporter.signal("TERM");
    assert_eq!(
        eventually(|| exporter.process.try_wait().unwrap()).map(|status| status.success()),
        Some(true)
    );
    assert!(exporter.messages().contains("standard output is not being read"), "{}", exporter.messages());
}

#[test]
fn karpenter_restarts_or_answers_slowly_endlessly_or_with_garbage() {
    let (cluster, karpenter) = (Cluster::start(), FakeKarpenter::start());
    let exporter = cluster.serve(&["--karpenter-url", &karpenter.url()]);
    cluster.add_pool("p", json!([{"nodes": "2"}]), &["a"]);
    let endless = |line: &'static str, pause: Duration| {
        move |stream: &mut std::net::TcpStream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                stream.write_all(line.repeat(1_000).as_bytes())?;
                std::thread::sleep(pause);
            }
        }
    };
    let faults: [(&dyn Fn(), &str); 4] = [
        (&|| karpenter.answer(|_| Ok(())), "connection closed"),
        (&|| karpenter.say("<html>\u{0}\u{1b}[31m".into()), "none of Karpenter's metrics"),
        (&|| karpenter.answer(endless("x", Duration::from_secs(1))), "no complete answer within 30 s"),
        (
            &|| karpenter.answer(endless("karpenter_build_info 1\n", Duration::ZERO)),
            "over the limit of 4 MiB",
        ),
    ];
    for (fault, says) in faults {
        karpenter.lead("p", 2);
        exporter.wait_for(r#"reported_allowed_disruptions{nodepool="p",reason="Empty"}"#, 2.0);
        fault();
        exporter.wait_for(&up("karpenter"), 0.0);
        let status = exporter.api("status")["sources"].to_string();
        assert!(status.contains(says) && !exporter.metrics().contains("reported_allowed"), "{status}");
    }
    karpenter.lead("p", 2);
    cluster.disrupt("a", "Empty");
    exporter.wait_for(r#"allowed_disruptions_mismatch{nodepool="p",reason="Empty",kind="wrong"}"#, 0.0);
    assert_whole(exporter, &["a"]);
}

#[test]
fn slow_and_many_clients_shut_nobody_out() {
    let (cluster, _proxy, exporter) = start(json!([{"nodes": "1"}]), &["a"]);
    let connect = |index: usize| {
        let mut stream = std::net::TcpStream::connect(exporter.url.trim_start_matches("http://")).unwrap();
        // Half never finish their request, and half never read their answers.
        let request = if index.is_multiple_of(2) {
            "GET /metrics HTTP/1.1\r\nHost:".into()
        } else {
            "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n".repeat(20)
        };
        stream.write_all(request.as_bytes()).map(|()| stream)
    };
    let held = (0..500).map(connect).collect_vec();
    cluster.disrupt("a", "Empty");
    let open_files = exporter
        .metrics()
        .lines()
        .find_map(|line| line.strip_prefix("process_open_fds ")?.parse::<u32>().ok());
    assert!(open_files.unwrap() < 200);
    assert_whole(exporter, &["a"]);
    drop(held);
}
