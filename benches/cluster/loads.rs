//! With 150,000 pods: the exporter beside the peer, and under each load that could take it past its limits.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use karpenter_audit::core::basics::time::stamp;
use serde_json::{Value, json};

use crate::common::{cpu_seconds, memory, report};
use crate::harness::{Cluster, FakeKarpenter};
use crate::marks::{claim, mark, node};
use crate::pods::{self, FULL_NODES, PODS, Pods, SPREAD, WIDE_NAME};
use crate::support::command::run;
use crate::support::exporter::{BINARY, Exporter};
use crate::support::objects::condition;
use crate::{NODES, against_the_peer, scrape, settle};

const LIMIT_MIB: f64 = 128.0;
/// One for each Deployment on the full nodes.
const OUTAGES: usize = 5_500;

fn start(cluster: &Cluster, karpenter: &FakeKarpenter, data_dir: &str, limits: &str) -> Exporter {
    let kubeconfig = cluster.write_kubeconfig(
        "exporter",
        &cluster.url(),
        &cluster.token_of("kube-system", "karpenter-audit"),
    );
    // In a cluster, the API server would not take the exporter's CPU.
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("{limits} exec nice -n -10 \"$@\""),
        "-",
        BINARY,
        "serve",
        "--workloads",
        "--listen",
        "127.0.0.1:0",
    ]);
    command.args([
        "--kubeconfig",
        &kubeconfig,
        "--karpenter-url",
        &karpenter.url(),
        "--data-dir",
        &cluster.path(data_dir),
    ]);
    // A limit on the size of files would also end the log.
    let exporter = Exporter::spawn_with_stdout(&mut command, Some(std::process::Stdio::null()));
    // The log tells of it, and costs less than asking again and again.
    exporter.wait_for_message("source is up source=\"pods\"");
    exporter
}

fn side_by_side(indexes: std::ops::Range<usize>, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(indexes.start);
    let take_turns = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|index| *index < indexes.end)
            .for_each(&work)
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(take_turns)));
}

/// Scrapes each exporter every second meanwhile.
fn under(load: &str, exporters: &[(&str, &Exporter)], work: impl FnOnce()) {
    let done = AtomicBool::new(false);
    let gaps = |exporter: &Exporter| exporter.api("status")["coverage"]["gaps"].as_array().unwrap().len();
    let lists = |exporter: &Exporter| {
        exporter.value(r#"api_requests_total{source="nodes",verb="list",result="success"}"#)
    };
    thread::scope(|scope| {
        for (which, exporter) in exporters {
            std::fs::write(format!("/proc/{}/clear_refs", exporter.process.id()), "5").unwrap();
            let (done, earlier_gaps) = (&done, gaps(exporter));
            scope.spawn(move || {
                let mut slowest = 0f64;
                while !done.load(Ordering::Relaxed) {
                    slowest = slowest.max(scrape(&exporter.url).unwrap().0);
                    thread::sleep(Duration::from_secs(1));
                }
                let gaps = gaps(exporter) - earlier_gaps;
                let (peak, relists) =
                    (memory(exporter.process.id(), "VmHWM").unwrap(), lists(exporter).unwrap() - 1.0);
                let figures = format!(
                    "{peak:.0} MiB; slowest /metrics {slowest:.0} ms; {gaps} gaps, {relists} relists"
                );
                report(
                    &format!("{load}{which}"),
                    &figures,
                    peak <= LIMIT_MIB && slowest <= 250.0 && gaps == 0 && relists == 0.0,
                );
            });
        }
        let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        finished.unwrap();
    });
}

fn answers(exporter: &Exporter, paths: &[&str]) {
    let costs = paths.iter().map(|path| {
        let before = cpu_seconds(exporter.process.id());
        assert_eq!(exporter.get(path).0, 200, "{path}");
        (cpu_seconds(exporter.process.id()) - before, path)
    });
    let (seconds, path) = costs.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
    report(
        &format!("the dearest of {} answers", paths.len()),
        &format!("{seconds:.2} s of CPU, for {path}"),
        seconds <= 1.0,
    );
}

fn questions(cluster: &Cluster, exporter: &Exporter) {
    let drifted = condition("Drifted", "True", "AMIDrift", &stamp(chrono::Utc::now()));
    let stages = ["Launched", "Registered", "Initialized"]
        .map(|stage| condition(stage, "True", stage, "2026-01-01T00:00:00Z"));
    let status = json!({"status": {"conditions": Value::from_iter(stages.into_iter().chain([drifted]))}});
    side_by_side(0..NODES, |index| {
        _ = cluster.must("PATCH", &format!("{}/status", claim(index)), status.clone())
    });
    settle(exporter.process.id());
    under("every node drifted; 5,000 PDBs in a namespace", &[("", exporter)], || {
        thread::sleep(Duration::from_secs(5));
    });
    let wide = format!("/api/v1/why/deployment/{WIDE_NAME}");
    under("the same, with one question after another", &[("", exporter)], || {
        assert_eq!(exporter.api(&wide["/api/v1/".len()..])["pod_count"], 3_000);
        let pages = [
            "/",
            "/nodepools/pool-001",
            "/rollout?deadline=1h",
            "/risks",
            "/namespaces/team-00",
            "/why?node=service",
            "/why?node=pool-000-04000",
        ];
        let routes =
            ["status", "nodepools?limit=500", "rollout?deadline=1h", "rollout?if_drifted=pool-001", "memory"]
                .map(|route| format!("/api/v1/{route}"));
        answers(exporter, &[&pages[..], &routes.each_ref().map(String::as_str), &[&wide]].concat());
        answers(exporter, &["/api/v1/risks"]);
    });
}

fn outages(exporter: &Exporter) -> usize {
    let metrics = exporter.metrics();
    let series = metrics.lines().filter(|line| line.starts_with("karpenter_audit_workload_outages_total"));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

fn full_nodes_go(cluster: &Cluster, pods: &Pods, exporters: &[(&str, &Exporter)]) {
    for pool in 0..50 {
        cluster.patch_pool(
            &format!("pool-{pool:03}"),
            json!({"spec": {"disruption": {"budgets": [{"nodes": "100%"}]}}}),
        );
    }
    let release = |path: &str| cluster.must("PATCH", path, json!({"metadata": {"finalizers": null}}));
    under("1,000 nodes of 110 pods go at once", exporters, || {
        side_by_side(FULL_NODES, |index| mark(cluster, index));
        side_by_side(FULL_NODES, |index| {
            [claim(index), node(index)].iter().for_each(|path| _ = cluster.must("DELETE", path, Value::Null))
        });
        side_by_side(FULL_NODES, |index| {
            [node(index), claim(index)].iter().for_each(|path| _ = release(path))
        });
        // They have died with their nodes, which takes their Deployments down.
        FULL_NODES.for_each(|index| pods.delete(pods::on(index)));
        // The API server takes a while to send 110,000 deletions to each exporter.
        let started = Instant::now();
        while exporters.iter().any(|(_, exporter)| outages(exporter) < OUTAGES)
            && started.elapsed().as_secs() < 180
        {
            thread::sleep(Duration::from_secs(5));
        }
        thread::sleep(Duration::from_secs(10));
    });
}

fn readers(exporter: &Exporter) {
    let (path, mut listed) = ("/api/v1/terminations?limit=500", Vec::new());
    under("two readers page through them, 500 at a time", &[("", exporter)], || {
        let read_all = || {
            let (mut sizes, mut cursor) = (Vec::new(), Some(String::new()));
            while let Some(after) = cursor {
                let page = exporter.api(&format!("terminations?limit=500&cursor={after}"));
                sizes.extend(
                    page["terminations"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|one| one["pods"].as_array().unwrap().len()),
                );
                cursor = page["next"].as_str().map(Into::into);
            }
            sizes
        };
        listed = thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(read_all)).map(|reader| reader.join().unwrap())
        })
        .concat();
        answers(
            exporter,
            &[
                path,
                "/terminations?limit=500",
                "/api/v1/journal/terminations?details=true",
                "/why?node=service-0001",
                "/api/v1/outages?limit=500",
                "/namespaces/team-00",
            ],
        );
    });
    assert_eq!(listed, [110; 2 * 1_000]);
    under("100 readers that stop reading", &[("", exporter)], || {
        let ask = |_| {
            let mut stream = TcpStream::connect(exporter.url.trim_start_matches("http://")).unwrap();
            // More than the kernel's buffers take.
            stream
                .write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").repeat(4).as_bytes())
                .unwrap();
            stream
        };
        let _open = Vec::from_iter((0..100).map(ask));
        thread::sleep(Duration::from_secs(20));
    });
    let diff = run(&["diff", "examples/general.yaml", "examples/general.yaml", "--url", &exporter.url], "");
    assert_eq!(diff.status, 0, "{}", diff.err);
}

pub fn measure(cluster: &Cluster, karpenter: &FakeKarpenter, peer: &str, lab: &str) {
    cluster.grant_workload_rights();
    let pods = Pods::new(cluster, 2);
    pods.put(0..PODS);
    pods::add_pdbs(cluster);
    let exporter = start(cluster, karpenter, "pods", "");
    against_the_peer("with 150,000 pods", cluster, &exporter, peer, lab, PODS);
    questions(cluster, &exporter);

    let labelled = || SPREAD.skip(10_000);
    let heavy = Pods::new(cluster, 48);
    under("30,000 of the pods have 50 labels", &[("", &exporter)], || {
        heavy.put(labelled());
        thread::sleep(Duration::from_secs(15));
    });
    drop(exporter);
    pods.put(labelled());

    let mut exporter = start(cluster, karpenter, "going", "");
    let full = start(cluster, karpenter, "full", "ulimit -f 4000;");
    full_nodes_go(cluster, &pods, &[("", &exporter), (", with a full disk", &full)]);
    assert_eq!(full.value("ledger_up"), Some(0.0));
    drop(full);
    report("outages found", &outages(&exporter).to_string(), outages(&exporter) == OUTAGES);

    // Each load is measured by itself, so the readers get an exporter that has all the pods again.
    assert!(exporter.stop().success());
    pods.put(0..SPREAD.start);
    readers(&start(cluster, karpenter, "going", ""));
}
