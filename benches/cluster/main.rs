//! The exporter beside kube-state-metrics, on a real API server with 5,000 nodes. See `scripts/bench`.

#[path = "../common/mod.rs"]
mod common;
mod copies;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
mod loads;
mod marks;
mod pods;
mod probes;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::io::Write;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use common::{cpu_seconds, median, memory, report};
use harness::{Cluster, FakeKarpenter, Process, free_port, tool};
use support::exporter::{Exporter, client, eventually};

const NODES: usize = 5_000;

fn scrape(url: &str) -> Option<(f64, String)> {
    let request = client().get(format!("{url}/metrics"));
    let started = Instant::now();
    let mut response = request.call().ok()?;
    let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec().ok()?;
    Some((started.elapsed().as_secs_f64() * 1e3, String::from_utf8(body).ok()?))
}

/// Its own count of successful lists, which costs it far less than a scrape of all its series.
fn peer_lists(telemetry: &str) -> f64 {
    let body = scrape(telemetry).map(|(_, body)| body).unwrap_or_default();
    let lists = body
        .lines()
        .filter(|line| line.starts_with("kube_state_metrics_list_total{") && line.contains("success"));
    lists.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

/// Waits until the process has gone quiet, and gives the CPU time that it took to get there.
fn settle(pid: u32) -> f64 {
    let mut before = cpu_seconds(pid);
    loop {
        thread::sleep(Duration::from_secs(2));
        let now = cpu_seconds(pid);
        if now - before < 0.02 {
            return before;
        }
        before = now;
    }
}

/// Gives the CPU time and the peak memory that it takes to get ready.
fn run_peer(cluster: &Cluster, binary: &str, lab: &str, pods: usize) -> (f64, f64) {
    let (kinds, resources, series) = match pods > 0 {
        true => (
            5.0,
            ",pods,poddisruptionbudgets",
            ",kube_pod_info,kube_pod_owner,kube_pod_annotations,kube_poddisruptionbudget_status_pod_disruptions_allowed",
        ),
        false => (3.0, "", ""),
    };
    let (port, telemetry_port) = (free_port(), free_port());
    let arguments = [
        format!("--resources=nodes{resources}"),
        "--metric-annotations-allowlist=pods=[karpenter.sh/do-not-disrupt]".into(),
        "--host=127.0.0.1".into(),
        "--telemetry-host=127.0.0.1".into(),
        format!(
            "--metric-allowlist=kube_node_info,kube_node_spec_taint,kube_node_status_condition,kube_node_deletion_timestamp,kube_customresource_.*{series}"
        ),
        format!("--custom-resource-state-config-file={lab}/kube-state-metrics.yaml"),
        format!("--kubeconfig={}", cluster.path("admin")),
        format!("--port={port}"),
        format!("--telemetry-port={telemetry_port}"),
    ];
    let process = Process::start(binary, &arguments, cluster.folder.path());
    let (url, telemetry) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{telemetry_port}"));
    eventually(|| (peer_lists(&telemetry) >= kinds).then_some(())).expect("the peer lists every kind");
    let costs = (settle(process.0.id()), memory(process.0.id(), "VmHWM").unwrap());
    let body = scrape(&url).unwrap().1;
    for (series, least) in [
        ("kube_node_info{", NODES),
        ("kube_customresource_nodeclaim_condition{", NODES),
        ("kube_pod_info{", pods),
    ] {
        assert!(body.matches(series).count() >= least, "the peer was not ready when it went quiet");
    }
    costs
}

fn start_exporter(cluster: &Cluster, karpenter: &FakeKarpenter, data_dir: &str) -> Exporter {
    let exporter =
        cluster.serve_unready(&["--karpenter-url", &karpenter.url(), "--data-dir", &cluster.path(data_dir)]);
    exporter.wait_until("readiness", |exporter| exporter.get("/readyz").0 == 200);
    exporter
}

/// For an exporter that has just listed everything.
fn against_the_peer(
    measure: &str,
    cluster: &Cluster,
    exporter: &Exporter,
    binary: &str,
    lab: &str,
    pods: usize,
) {
    let (cpu, mib) = (settle(exporter.process.id()), memory(exporter.process.id(), "VmHWM").unwrap());
    let (peer_cpu, peer_mib) = run_peer(cluster, binary, lab, pods);
    let figures = format!("{cpu:.2} s; the peer {peer_cpu:.1} s: 1/{:.1}", peer_cpu / cpu);
    report(&format!("{measure}, CPU time until ready"), &figures, cpu * 4.0 <= peer_cpu);
    let figures = format!("{mib:.0} MiB; the peer {peer_mib:.0} MiB: 1/{:.1}", peer_mib / mib);
    report(&format!("{measure}, peak memory"), &figures, mib * 8.0 <= peer_mib);
    let took = median((0..21).map(|_| scrape(&exporter.url).unwrap().0).collect());
    let series = exporter.metrics().lines().filter(|line| !line.starts_with('#')).count();
    report(
        &format!("{measure}, time to serve /metrics"),
        &format!("{took:.1} ms for {series} series"),
        took <= 250.0,
    );
}

fn huge_scrape(exporter: &Exporter, karpenter: &FakeKarpenter) {
    let pid = exporter.process.id();
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5").unwrap();
    let before = memory(pid, "VmRSS").unwrap();
    karpenter.answer(|stream| {
        let block = "karpenter_pods_state{name=\"web-6d4cf56db6-abcde\",namespace=\"default\",nodepool=\"pool-000\",phase=\"Running\"} 1\n".repeat(1_000);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nkarpenter_build_info{version=\"1.14.1\"} 1\n")?;
        (0..700_000_000usize.div_ceil(block.len())).try_for_each(|_| stream.write_all(block.as_bytes()))?;
        stream.write_all(b"karpenter_nodepools_allowed_disruptions{nodepool=\"pool-000\",reason=\"Empty\"} 700\n")
    });
    let mut slowest = 0f64;
    exporter.wait_until("the huge scrape's last line", |exporter| {
        let (took, body) = scrape(&exporter.url).unwrap();
        slowest = slowest.max(took);
        body.contains("reason=\"Empty\"} 700")
    });
    karpenter.lead("pool-000", 10);
    let (more, seconds) = (
        memory(pid, "VmHWM").unwrap() - before,
        exporter.value("karpenter_scrape_duration_seconds").unwrap(),
    );
    report(
        "a 700 MB scrape",
        &format!("read in {seconds:.1} s with {more:.1} MiB more; slowest /metrics {slowest:.0} ms"),
        more < 10.0 && slowest < 250.0,
    );
}

fn populated(lab: &str) -> Cluster {
    let cluster = Cluster::bare();
    cluster.install_crds_from(&format!("{lab}/../upstream/v1.14.1/crds"));
    cluster.grant_rights();
    let sizes = [format!("--nodes={NODES}"), "--pools=50".into()];
    tool(Command::new("python3").arg(format!("{lab}/populate")).arg(cluster.path("admin")).args(sizes));
    cluster
}

fn main() {
    let (Ok(peer), Ok(lab)) = (std::env::var("PEER"), std::env::var("LAB")) else {
        return println!("this one is run by scripts/bench");
    };
    let (mut cluster, karpenter) = (populated(&lab), FakeKarpenter::start());
    karpenter.lead("pool-000", 0);
    marks::prepare(&cluster);
    let mut exporter = start_exporter(&cluster, &karpenter, "data");
    against_the_peer("without pods", &cluster, &exporter, &peer, &lab, 0);
    cluster.restart_around(|_| exporter.wait_for_watches(0.0));
    exporter.wait_for_watches(1.0);
    let (relisted, peak) = (Instant::now(), memory(exporter.process.id(), "VmHWM").unwrap());
    report("without pods, peak memory through a relist", &format!("{peak:.0} MiB"), peak <= 128.0);
    huge_scrape(&exporter, &karpenter);
    thread::sleep(Duration::from_secs(60).saturating_sub(relisted.elapsed()));
    marks::measure(&cluster, &exporter);
    assert!(exporter.stop().success());
    loads::measure(&cluster, &karpenter, &peer, &lab);
    probes::measure(&cluster, &cluster.path("data"));
}
