//! The same cluster with 30,000 pods, which both programs watch.

use crate::common::{median, memory, report};
use crate::harness::FakeKarpenter;
use crate::support::exporter::Exporter;
use crate::{populated, scrape, settle, start_peer};

const PODS: usize = 30_000;

fn wait_for_pods(exporter: &Exporter, up: f64) {
    exporter.wait_for(r#"source_up{source="pods"}"#, up);
}

pub fn measure(peer: &str, lab: &str) {
    let (mut cluster, karpenter) = (populated(lab, PODS), FakeKarpenter::start());
    cluster.grant_workload_rights();
    karpenter.lead("pool-000", 0);
    let start = |round: usize| {
        let data = cluster.path(&format!("data-{round}"));
        let exporter =
            cluster.serve_unready(&["--workloads", "--karpenter-url", &karpenter.url(), "--data-dir", &data]);
        // The log tells of it, and costs less than asking again and again.
        exporter.wait_until("the list of pods", |exporter| {
            exporter.messages().contains("source is up source=\"pods\"")
        });
        exporter
    };
    let rounds: Vec<[f64; 4]> = (0..3)
        .map(|round| {
            let exporter = start(round);
            let (cpu, mib) = (settle(exporter.process.id()), memory(exporter.process.id(), "VmHWM").unwrap());
            drop(exporter);
            let peer = start_peer(&cluster, peer, lab, true);
            let peer_mib = memory(peer.process.0.id(), "VmHWM").unwrap();
            assert!(scrape(&peer.url).unwrap().1.matches("kube_pod_info{").count() >= PODS);
            [cpu, peer.cpu_until_ready, mib, peer_mib]
        })
        .collect();
    let [cpu, peer_cpu, mib, peer_mib] =
        std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()));
    let figures = format!("{cpu:.2} s; the peer {peer_cpu:.1} s: 1/{:.1}", peer_cpu / cpu);
    report("with 30,000 pods, CPU time until ready", &figures, cpu * 8.0 <= peer_cpu);
    let figures = format!("{mib:.1} MiB; the peer {peer_mib:.0} MiB: 1/{:.1}", peer_mib / mib);
    report("with 30,000 pods, peak memory", &figures, mib * 20.0 <= peer_mib);

    let exporter = start(3);
    cluster.restart_around(|_| wait_for_pods(&exporter, 0.0));
    wait_for_pods(&exporter, 1.0);
    exporter.wait_for_watches(1.0);
    let lists = exporter.value(r#"api_requests_total{source="pods",verb="list",result="success"}"#).unwrap();
    let peak = memory(exporter.process.id(), "VmHWM").unwrap();
    println!(
        "{:52} {lists} list(s) of pods in all; peak {peak:.1} MiB",
        "the same, through a restart of the API server"
    );
}
