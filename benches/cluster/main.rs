//! The exporter beside kube-state-metrics, on a real API server with 5,000 nodes. See `scripts/bench`.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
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

struct Peer {
    process: Process,
    url: String,
    telemetry: String,
    cpu_until_ready: f64,
}

fn start_peer(cluster: &Cluster, binary: &str, lab: &str, with_pods: bool) -> Peer {
    let (kinds, resources, series) = match with_pods {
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
    let cpu_until_ready = settle(process.0.id());
    let complete = |body: &str| {
        ["kube_node_info{", "kube_customresource_nodeclaim_condition{"]
            .iter()
            .all(|name| body.matches(name).count() >= NODES)
    };
    assert!(complete(&scrape(&url).unwrap().1), "the peer was not ready when it went quiet");
    Peer { process, url, telemetry, cpu_until_ready }
}

fn start_exporter(cluster: &Cluster, karpenter: &FakeKarpenter, data_dir: &str) -> Exporter {
    let exporter =
        cluster.serve_unready(&["--karpenter-url", &karpenter.url(), "--data-dir", &cluster.path(data_dir)]);
    exporter.wait_until("readiness", |exporter| exporter.get("/readyz").0 == 200);
    exporter
}

/// The two take turns, since the machine's speed wanders.
fn cpu_until_ready(cluster: &Cluster, karpenter: &FakeKarpenter, binary: &str, lab: &str) {
    let (ours, theirs) = (0..5)
        .map(|round| {
            let ours = settle(start_exporter(cluster, karpenter, &format!("data-{round}")).process.id());
            (ours, start_peer(cluster, binary, lab, false).cpu_until_ready)
        })
        .unzip();
    let (ours_cpu, peer_cpu) = (median(ours), median(theirs));
    report(
        "CPU time until ready",
        &format!("{ours_cpu:.2} s; the peer {peer_cpu:.2} s: 1/{:.1}", peer_cpu / ours_cpu),
        ours_cpu * 8.0 <= peer_cpu,
    );
}

fn against_the_peer(cluster: &mut Cluster, exporter: &Exporter, peer: Peer) {
    let Peer { process: peer, url, telemetry, .. } = peer;
    let [ours, theirs] = [&exporter.url, &url].map(|url| {
        median(
            (0..21)
                .map(|_| scrape(url).inspect(|_| thread::sleep(Duration::from_millis(300))).unwrap().0)
                .collect(),
        )
    });
    let series = exporter.metrics().lines().filter(|line| !line.starts_with('#')).count();
    let figures =
        format!("{ours:.2} ms for {series} series; the peer {theirs:.1} ms: 1/{:.1}", theirs / ours);
    report(
        "time to serve /metrics",
        &figures,
        ours * 15.0 <= theirs && !exporter.metrics().contains("node-0"),
    );

    let lists = peer_lists(&telemetry);
    cluster.restart_around(|_| exporter.wait_for_watches(0.0));
    exporter.wait_for_watches(1.0);
    let relisted = eventually(|| (peer_lists(&telemetry) >= lists + 3.0).then_some(())).is_some();
    settle(peer.0.id());
    let [ours, theirs] = [exporter.process.id(), peer.0.id()].map(|pid| memory(pid, "VmHWM").unwrap());
    let figures = format!(
        "{ours:.1} MiB; the peer {theirs:.0} MiB{}: 1/{:.1}",
        if relisted { "" } else { " (no relist)" },
        theirs / ours
    );
    report("peak memory, through the first list and a relist", &figures, ours * 15.0 <= theirs);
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

fn populated(lab: &str, pods: usize) -> Cluster {
    let cluster = Cluster::bare();
    cluster.install_crds_from(&format!("{lab}/../upstream/v1.14.1/crds"));
    cluster.grant_rights();
    let sizes = [format!("--nodes={NODES}"), "--pools=50".into(), format!("--pods={pods}")];
    tool(Command::new("python3").arg(format!("{lab}/populate")).arg(cluster.path("admin")).args(sizes));
    cluster
}

fn main() {
    let (Ok(peer), Ok(lab)) = (std::env::var("PEER"), std::env::var("LAB")) else {
        return println!("this one is run by scripts/bench");
    };
    let (mut cluster, karpenter) = (populated(&lab, 0), FakeKarpenter::start());
    marks::prepare(&cluster);
    karpenter.lead("pool-000", 0);

    cpu_until_ready(&cluster, &karpenter, &peer, &lab);
    let mut exporter = start_exporter(&cluster, &karpenter, "data");
    let running = start_peer(&cluster, &peer, &lab, false);
    against_the_peer(&mut cluster, &exporter, running);
    let relisted = Instant::now();
    huge_scrape(&exporter, &karpenter);
    thread::sleep(Duration::from_secs(60).saturating_sub(relisted.elapsed()));
    marks::measure(&cluster, &exporter);
    assert!(exporter.stop().success());
    probes::measure(&cluster, &cluster.path("data"));
    drop(cluster);
    pods::measure(&peer, &lab);
}
