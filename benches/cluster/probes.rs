//! Whether `/healthz` stays quick while the exporter has slow work: a full ledger to open, and many
//! pools to look ahead for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::common::report;
use crate::harness::Cluster;
use crate::support::command::run;
use crate::support::objects;

const ROWS: usize = 200_000;
const EMPTY_POOLS: usize = 500;

/// Copies a record that the ledger has until it is full.
fn fill(ledger: &str) {
    let statement = "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
        INSERT INTO terminations SELECT 'copy-' || n, time_ms - n * 1000, nodepool, 'claim-' || n, 'node-' || n,
            'drifted', 'within_budget', 1, record, 0, 0, NULL, 0 FROM copies, (SELECT * FROM terminations LIMIT 1)";
    assert_eq!(rusqlite::Connection::open(ledger).unwrap().execute(statement, [ROWS as i64]), Ok(ROWS));
}

pub fn measure(cluster: &Cluster, data_dir: &str) {
    fill(&format!("{data_dir}/ledger.sqlite"));
    let plan = run(&["plan", "--window", "mon-fri 08:00-16:00 Europe/Berlin", "--output", "json"], "").json();
    for index in 0..EMPTY_POOLS {
        let mut pool =
            objects::pool(&format!("empty-{index}"), plan["spec"]["disruption"]["budgets"].clone());
        pool["metadata"]["annotations"] = json!(plan["metadata"]["annotations"]);
        assert!(pool["spec"]["disruption"]["budgets"].as_array().unwrap().len() > 2);
        cluster.create_pool(pool, &[]);
    }

    let (started, done) = (Instant::now(), AtomicBool::new(false));
    let exporter = cluster.serve_unready(&["--karpenter-url", "none", "--data-dir", data_dir]);
    let (slowest, first_scrape) = thread::scope(|scope| {
        let probing = scope.spawn(|| {
            let mut slowest = Duration::ZERO;
            while !done.load(Ordering::Relaxed) {
                let asked = Instant::now();
                assert_eq!(exporter.get("/healthz").0, 200);
                slowest = slowest.max(asked.elapsed());
                thread::sleep(Duration::from_millis(50));
            }
            slowest
        });
        exporter.wait_for(r#"nodes{nodepool="empty-0"}"#, 0.0);
        let first_scrape = started.elapsed();
        exporter.api("nodepools?limit=500");
        done.store(true, Ordering::Relaxed);
        (probing.join().unwrap(), first_scrape)
    });
    let paused = exporter.messages().contains("paused");
    let figures = format!(
        "slowest /healthz {} ms; complete after {:.1} s{}",
        slowest.as_millis(),
        first_scrape.as_secs_f64(),
        if paused { "; taken for a pause" } else { "" }
    );
    let met = slowest < Duration::from_secs(1) && !paused && exporter.value("ledger_up") == Some(1.0);
    report("a start with a full ledger and 500 empty pools", &figures, met);
}
