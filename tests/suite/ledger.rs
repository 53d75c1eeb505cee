//! The ledger's file, and what a restart makes of it.

use std::fs;
use std::path::Path;

use karpenter_audit::core::audit::KnownClaim;
use serde_json::json;
use tempfile::TempDir;

use crate::support::exporter::Exporter;
use crate::support::scene::{KINDS, Played, Scene, json_lines};
use crate::support::scrape::raised;

/// Written by the first release, in the end-to-end test that kills it. It must never be made anew.
const FIRST_RELEASE: &str = "tests/fixtures/ledger-v1.sqlite";

fn serve(folder: &Path, retention: &str) -> Exporter {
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

fn with_first_release() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::copy(FIRST_RELEASE, folder.path().join("ledger.sqlite")).unwrap();
    folder
}

#[test]
fn the_first_releases_ledger_opens_whole() {
    let folder = with_first_release();
    let exporter = serve(folder.path(), "2000000h");
    assert_eq!(exporter.history().len(), 24);
    let violation = exporter.api("terminations/node-frozen-0");
    assert_eq!(
        [&violation["verdict"], &violation["evidence"]["budgets"]],
        [&json!("during_freeze"), &json!([{"nodes": "0"}])]
    );
    assert_eq!(violation["evidence"]["timeline"][0]["what"], "NodeClaim created");
    assert_eq!(exporter.value("ledger_up"), Some(1.0));
}

#[test]
fn retention_drops_the_old_but_not_what_a_restart_would_count_again() {
    let folder = with_first_release();
    let history = serve(folder.path(), "1s").history();
    assert!(
        history.contains(&"draining drifted within_budget".into())
            && !history.iter().any(|one| one.starts_with("early")),
        "{history:?}"
    );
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
        (patched(60, &[0, 0, 0, 2]), "from a newer karpenter-audit"),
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
    assert_eq!(after.gists(), ["b drifted within_budget", "c drifted over_budget", "d unknown unverifiable"]);
    assert_eq!(after.announced.iter().map(|one| &*one.nodeclaim).collect::<Vec<_>>(), ["d", "b"]);
    assert_eq!(raised(&after.metrics(), "terminations").len(), 3);
}
