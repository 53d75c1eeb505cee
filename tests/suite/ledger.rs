//! The ledger's file, and what a restart makes of it.

mod faults;
mod formats;
mod owner;
mod retention;
mod run;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use karpenter_audit::core::audit::judge::Violation;
use karpenter_audit::core::audit::terminations::{Cause, Termination};
use karpenter_audit::core::auditor::{EarlierClaims, KnownClaim, Report};
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::outputs::ledger::{FirstSight, Ledger, Ownership};
use rusqlite::{Connection, OpenFlags};
use serde_json::json;
use tempfile::TempDir;

use self::run::{FIRST_RELEASE, copy_of, own_cluster};
use crate::support::exporter::Exporter;
use crate::support::scene::{KINDS, Played, Scene, json_lines};
use crate::support::scrape::raised;

pub fn serve(folder: &Path, retention: &str) -> Exporter {
    Exporter::start(&[
        "serve",
        "--karpenter-url",
        "none",
        "--data-dir",
        folder.to_str().unwrap(),
        "--retention",
        retention,
    ])
}

const RECORDS: &str = "SELECT record FROM terminations UNION ALL SELECT uid || name FROM claims ORDER BY 1";

fn rows(file: &Path, query: &str) -> Vec<String> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    connection.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn with_first_release() -> TempDir {
    copy_of(FIRST_RELEASE)
}

#[test]
fn a_file_that_is_not_ours_to_write_is_reported_and_left_as_it_is() {
    let sound = fs::read(FIRST_RELEASE).unwrap();
    let patched = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    for (bytes, says) in [
        (b"not a database, but long enough to be taken for one".repeat(9), "corrupt or not a ledger"),
        (sound[..sound.len() / 2].to_vec(), "corrupt or not a ledger"),
        (patched(3 * 4_096, &[0xff; 4_096]), "corrupt or not a ledger"),
        // The header has the schema's version at byte 60, and the application's id at 68.
        (patched(60, &[0, 0, 0, 99]), "from a newer karpenter-audit"),
        (patched(68, &[0; 4]), "another program made it"),
    ] {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("ledger.sqlite");
        fs::write(&file, &bytes).unwrap();
        let mut exporter = serve(folder.path(), "1s");
        exporter.wait_for_message(says);
        assert_eq!((exporter.value("ledger_up"), exporter.history().len()), (Some(0.0), 0), "{says}");
        assert!(exporter.get("/").1.contains(says) && exporter.stop().success());
        assert!(fs::read(&file).unwrap() == bytes, "{says}");
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_used_once_it_can() {
    let parent = TempDir::new().unwrap();
    let blocker = parent.path().join("data");
    fs::write(&blocker, "").unwrap();
    let exporter = serve(&blocker, "1h");
    exporter.wait_for_message("Check that the disk has room");
    assert_eq!(exporter.value("ledger_up"), Some(0.0));
    fs::remove_file(&blocker).unwrap();
    exporter.wait_for("ledger_up", 1.0);
}

#[test]
fn a_restart_keeps_verdicts_repeats_nothing_and_lists_what_went_meanwhile() {
    let mut scene = Scene::with(json!([{"nodes": "2"}]));
    scene.mark("a", "Drifted").drain("a").mark("b", "Drifted").mark("c", "Drifted").wait(30);
    let before = scene.play_so_far();
    assert_eq!(
        before.gists(),
        ["a drifted within_budget", "b drifted within_budget", "c drifted over_budget"]
    );
    let known = |name: &str| {
        let uid = scene.get("NodeClaim", name)["metadata"]["uid"].as_str().unwrap().into();
        let claim = KnownClaim { uid, name: name.into(), node: None, pool: "p".into() };
        (claim, before.terminations.get(name).map(|one| (**one).clone()))
    };
    let earlier = ["a", "b", "c", "d"].map(known).into();

    scene.gap(&KINDS).delete("d").wait(600).lines.clear();
    scene.relist(&KINDS).wait(60).terminate("a").delete("b").delete("c");
    let after = Played::after(earlier, json_lines(&scene.lines), None);
    assert_eq!(after.gists()[..3], before.gists());
    assert_eq!(after.gists()[3..], ["d unknown unverifiable"]);
    assert!(before.terminations["a"].leaving && !after.terminations["a"].leaving);
    assert_eq!(after.announced.iter().map(|one| &*one.nodeclaim).collect::<Vec<_>>(), ["d", "b"]);
    assert_eq!(raised(&after.metrics(), "terminations").len(), 3);
}

/// Opens the ledger in a cluster with these claims, and tells it these things. `None` if it refuses.
pub fn open_with(folder: &Path, claims: &[(&str, Time)], reports: Vec<Report>) -> Option<EarlierClaims> {
    let (ledger, keeper) = Ledger::start(Some((folder, Some(TimeDelta::days(90_000))))).unwrap();
    let claims = claims.iter().map(|(uid, created)| ((*uid).into(), *created)).collect();
    let ownership = ledger.check_owner(FirstSight { claims, ..own_cluster() }).blocking_recv().unwrap();
    ledger.note(reports);
    ledger.close(keeper);
    if let Ownership::Ours(claims) = ownership { Some(claims) } else { None }
}

fn record(folder: &Path, name: &str) -> Option<Termination> {
    let (status, body) = serve(folder, "2000000h").get(&format!("/api/v1/terminations/{name}"));
    (status == 200).then(|| serde_json::from_str(&body).unwrap())
}

#[test]
fn the_first_releases_ledger_is_refused_where_an_old_claim_shows_another_cluster() {
    let long_ago = time::parse("2020-01-01T00:00:00Z").unwrap();
    let own = record(with_first_release().path(), "unseen").unwrap().uid;
    for (case, claims, taken) in [
        ("an old claim that it never saw", vec![("other", long_ago)], false),
        ("beside one that it knows", vec![("other", long_ago), (&*own, long_ago)], true),
        (
            "only claims that came after it",
            vec![("other", time::parse("2080-01-01T00:00:00Z").unwrap())],
            true,
        ),
        ("no claims", vec![], true),
    ] {
        let folder = with_first_release();
        assert_eq!(open_with(folder.path(), &claims, Vec::new()).is_some(), taken, "{case}");
        let file = folder.path().join("ledger.sqlite");
        assert_eq!(fs::read(&file).unwrap() != fs::read(FIRST_RELEASE).unwrap(), taken, "{case}");
        assert_eq!(rows(&file, RECORDS), rows(Path::new(FIRST_RELEASE), RECORDS), "{case}");
    }
}

#[test]
fn a_record_is_withdrawn_when_its_claim_is_alive_and_no_longer_blocks_the_true_one() {
    let folder = with_first_release();
    let [unseen, draining, violation] =
        ["unseen", "draining", "frozen-0"].map(|name| record(folder.path(), name).unwrap());
    let alive = |one: &Termination, deleted_at| Report::Alive { uid: one.uid.clone(), deleted_at };
    open_with(
        folder.path(),
        &[],
        vec![alive(&unseen, None), alive(&draining, draining.deleted_at), alive(&violation, None)],
    );
    assert_eq!((record(folder.path(), "unseen"), record(folder.path(), "draining")), (None, Some(draining)));
    let kept = record(folder.path(), "frozen-0").unwrap();
    assert_eq!((kept.verdict, kept.counted, kept.deleted_at), (violation.verdict, false, None));

    let later =
        Termination { suspected: Some(Violation::OverBudget), decided_at: Some(Utc::now()), ..unseen };
    open_with(
        folder.path(),
        &[],
        vec![Report::Listed { termination: Arc::new(later.clone()), announce: true, is_correction: false }],
    );
    let exporter = serve(folder.path(), "2000000h");
    assert_eq!(exporter.api("terminations?suspected=true")["terminations"], json!([later]));
    assert_eq!(exporter.api("terminations?suspected=false")["terminations"].as_array().unwrap().len(), 23);
    exporter
        .wait_for(r#"last_suspicion_timestamp_seconds{nodepool="open"}"#, later.time().timestamp() as f64);
    assert!(exporter.get("/").1.contains("looked like a violation, but that could not be proven"));
}

#[test]
fn only_a_correction_replaces_a_counted_record() {
    let folder = with_first_release();
    let first = record(folder.path(), "unseen").unwrap();
    let later = Termination { cause: Cause::Interrupted, corrected_from: Some(first.cause), ..first.clone() };
    for (is_correction, stored) in [(false, &first), (true, &later)] {
        let report = Report::Listed { termination: Arc::new(later.clone()), announce: true, is_correction };
        open_with(folder.path(), &[], vec![report]);
        assert_eq!(record(folder.path(), "unseen").as_ref(), Some(stored));
    }
    let exporter = serve(folder.path(), "2000000h");
    assert_eq!(exporter.history().len(), 24);
    assert!(
        exporter.api("terminations?cause=interrupted")["terminations"]
            .as_array()
            .unwrap()
            .contains(&json!(later))
    );
}

#[test]
fn a_claim_that_an_earlier_run_took_for_gone_is_judged_when_it_really_goes() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    let mut lost = scene.lines.clone();
    lost.extend(["GAP", "SYNCED"].map(|step| json!({"at": scene.now, "type": step, "kind": "NodeClaim"})));
    let earlier = Played::of(json_lines(&lost), None).terminations.into_values().map(|one| {
        let claim =
            KnownClaim { uid: one.uid.clone(), name: one.nodeclaim.clone(), node: None, pool: "p".into() };
        (claim, Some(Termination::clone(&one)))
    });

    scene.gap(&KINDS).wait(600).mark("b", "Empty").drain("b").lines.clear();
    scene.relist(&KINDS).wait(30).terminate("b").wait(100).mark("a", "Empty").delete("a");
    let after = Played::after(earlier.collect(), json_lines(&scene.lines), None);
    assert_eq!(after.gists(), ["a empty within_budget", "b empty unverifiable"]);
    assert_eq!(after.announced.len(), 2);
}
