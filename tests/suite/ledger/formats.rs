//! The ledgers of earlier releases, before, during and after their migration.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use karpenter_audit::core::answers::subject::Subject;
use karpenter_audit::outputs::ledger::Filter;
use serde_json::json;

use super::run::*;
use super::{RECORDS, rows, serve};
use crate::support::command::run;
use crate::support::exporter::eventually;

const VERSION: &str =
    "SELECT user_version || integrity_check FROM pragma_user_version, pragma_integrity_check";

/// Calls `check` with the file as its release left it, and again once it has been migrated.
fn before_and_after(fixture: &str, check: impl Fn(&tempfile::TempDir)) {
    let folder = copy_of(fixture);
    check(&folder);
    assert!(fs::read(file(&folder)).unwrap() == fs::read(fixture).unwrap());
    drop(Run::in_own_cluster(&folder, None));
    assert_eq!(rows(&file(&folder), VERSION), ["4ok"]);
    assert_eq!(rows(&file(&folder), RECORDS), rows(Path::new(fixture), RECORDS));
    check(&folder);
}

#[test]
fn the_first_releases_ledger_opens_whole() {
    before_and_after(FIRST_RELEASE, |folder| {
        let exporter = serve(folder.path(), "1s");
        assert_eq!(exporter.history().len(), 24);
        let violation = exporter.api("terminations/node-frozen-0");
        assert_eq!(
            [&violation["verdict"], &violation["evidence"]["budgets"]],
            [&json!("during_freeze"), &json!([{"nodes": "0"}])]
        );
        assert_eq!(violation["evidence"]["timeline"][0]["what"], "NodeClaim created");
        assert_eq!(exporter.value("ledger_up"), Some(1.0));

        // It does not say when it was watching.
        let report =
            run(&["report", "--url", &exporter.url, "--since", "2020-01-01", "-o", "json"], "").json();
        assert_eq!(
            ["observed_seconds", "terminations", "violations"].map(|field| &report["clusters"][0][field]),
            [0, 24, 1]
        );
    });
}

#[test]
fn the_second_releases_ledger_opens_whole() {
    before_and_after(SECOND_RELEASE, |folder| {
        let exporter = serve(folder.path(), "1s");
        let span = ["--since", "2026-12-31", "--until", "2026-12-31T08:00", "-o", "json"];
        let report = run(&[&["report", "--url", &exporter.url], &span[..]].concat(), "").json();
        // That release's own report has the same figures.
        let fields = ["observed_seconds", "terminations", "violations", "suspicions", "manual_deletions"];
        assert_eq!(fields.map(|field| &report["clusters"][0][field]), [124, 7, 1, 1, 1]);

        let ledger = Run::start(folder.path(), None);
        assert_eq!(ledger.read(|store| store.policies(ALWAYS, 0, 10)).len(), 3);
        assert_eq!((ledger.read(|store| store.costs(ALWAYS))[0].node_hours * 3_600.0).round(), 124.0);
        let hit = ledger.find(Filter { hit: Subject::new("deployment", "cart", None), ..Filter::default() });
        assert_eq!(hit[0].nodeclaim, "early-0");
        assert_eq!(ledger.ledger.earlier_totals().blocking_recv().unwrap().consolidations.len(), 3);
    });
}

#[test]
fn an_alert_goes_on_before_the_cluster_is_reached() {
    for fixture in [FIRST_RELEASE, SECOND_RELEASE] {
        let (folder, now) = (copy_of(fixture), days_ago(0).timestamp());
        alter(&folder, &format!("UPDATE terminations SET time_ms = {now}000"));
        alter(
            &folder,
            "UPDATE terminations SET record = json_set(record, '$.suspected', 'over_budget') WHERE nodeclaim = 'unseen'",
        );
        let exporter = serve(folder.path(), "90d");
        exporter.wait_for(
            r#"last_violation_timestamp_seconds{nodepool="frozen",verdict="during_freeze"}"#,
            now as f64,
        );
        let pool = if fixture == FIRST_RELEASE { "open" } else { "frozen" };
        exporter.wait_for(&format!(r#"last_suspicion_timestamp_seconds{{nodepool="{pool}"}}"#), now as f64);
    }
}

#[test]
fn a_migration_that_is_killed_half_way_loses_nothing() {
    const FOLDER: &str = "LEDGER_TO_MIGRATE";
    // The test runs itself again, as the process that is to be killed.
    if let Some(folder) = std::env::var_os(FOLDER) {
        return assert!(Run::start(Path::new(&folder), None).is_owner(own_cluster()));
    }
    for fixture in [FIRST_RELEASE, SECOND_RELEASE] {
        let folder = copy_of(fixture);
        let (file, journal) = (file(&folder), folder.path().join("ledger.sqlite-journal"));
        alter(
            &folder,
            "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 20000)
            INSERT INTO terminations (uid, time_ms, nodepool, nodeclaim, cause, verdict, counted, record)
            SELECT 'copy-' || n, time_ms - n, nodepool, 'claim-' || n, cause, verdict, 1, record
            FROM copies, (SELECT * FROM terminations LIMIT 1)",
        );
        let (records, original) = (rows(&file, RECORDS), fs::read(&file).unwrap());

        // The new index outgrows SQLite's cache, so the file itself changes before the commit. The journal
        // gets its header just before that.
        let is_hot = || fs::read(&journal).is_ok_and(|bytes| bytes.len() > 100_000 && bytes[0] != 0);
        let killed = eventually(|| {
            fs::write(&file, &original).unwrap();
            let mut again = Command::new(std::env::current_exe().unwrap());
            again.args(["--exact", std::thread::current().name().unwrap()]).env(FOLDER, folder.path());
            let mut child = again.stdout(Stdio::null()).spawn().unwrap();
            while !is_hot() && child.try_wait().unwrap().is_none() {
                std::thread::yield_now();
            }
            _ = child.kill();
            child.wait().unwrap();
            if is_hot() && fs::read(&file).unwrap() != original {
                return Some(());
            }
            _ = fs::remove_file(&journal);
            None
        });
        assert!(killed.is_some(), "{fixture}");

        let ledger = Run::start(folder.path(), None);
        let last = Filter { name: Some("claim-20000".into()), ..Filter::default() };
        assert_eq!(ledger.find(last).len(), 1, "{fixture}: before the cluster is reached");
        assert!(ledger.is_owner(own_cluster()), "{fixture}");
        assert_eq!(ledger.error(), None, "{fixture}");
        drop(ledger);
        assert!(rows(&file, RECORDS) == records, "{fixture}");
        assert_eq!(rows(&file, VERSION), ["4ok"], "{fixture}");
    }
}
