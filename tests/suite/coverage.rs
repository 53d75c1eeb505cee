//! The ledger never counts a time as observed whose records it lacks, and every list says what it covers.

use std::sync::Arc;

use chrono::TimeDelta;
use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::{Audit, Report, Settings};
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::core::basics::typed::When;
use karpenter_audit::core::evidence::journal::Note;
use karpenter_audit::outputs::ledger::Ledger;
use karpenter_audit::sources::trace::{self, Reader};
use serde_json::json;
use tempfile::TempDir;

use crate::ledger::{open_with, serve};
use crate::support::command::run;
use crate::support::exporter::{Exporter, SHOWCASE};
use crate::support::scene::{KINDS, Played, START, Scene, json_lines};
use crate::support::scrape::value;
use crate::why::assert_says;

/// With `is_killed`, all that the audit had told when the scene ended.
fn reports(scene: &Scene, is_killed: bool) -> Vec<Report> {
    let later = json!({"at": scene.now + TimeDelta::seconds(1), "type": "TICK"});
    let lines = json_lines(&[&scene.lines[..], &Vec::from_iter(is_killed.then_some(later))].concat());
    let (mut reader, mut all) = (Reader::open(std::io::Cursor::new(lines)).unwrap(), Vec::new());
    let until = is_killed.then_some(When::At(scene.now));
    trace::play(&mut reader, &mut Audit::new(Settings::default()), until, |report| all.push(report)).unwrap();
    all
}

pub fn left_by(scene: &Scene, is_killed: bool) -> TempDir {
    let folder = TempDir::new().unwrap();
    open_with(folder.path(), &[], reports(scene, is_killed)).unwrap();
    folder
}

#[test]
fn a_kill_leaves_a_gap_from_the_first_mark_that_was_not_judged_yet() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.gap(&KINDS).wait(20).relist(&KINDS).wait(100).tick();
    for (is_killed, end) in [(true, "2026-03-02T12:06:50"), (false, "2026-03-02T12:07:00")] {
        let folder = left_by(&scene, is_killed);
        let exporter = serve(folder.path(), "36500d");
        let gaps = exporter.api("terminations?since=2026-03-02&until=2026-03-03")["coverage"]["gaps"].take();
        let times = gaps
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|gap| ["from", "to"].map(|end| gap[end].as_str().unwrap()[..19].to_owned()));
        assert_eq!(
            times.collect::<Vec<_>>(),
            [
                "2026-03-02T00:00:00",
                "2026-03-02T12:00:00",
                "2026-03-02T12:05:00",
                "2026-03-02T12:05:20",
                end,
                "2026-03-03T00:00:00"
            ]
        );
        assert_says(
            exporter.get("/terminations?since=2026-03-02&until=2026-03-03").1,
            &["It has 3 gaps", "No termination that was seen matches"],
        );
        let before = exporter.get("/terminations?since=2026-02-01&until=2026-03-01").1;
        assert!(before.contains("was not observed") && !before.contains("No termination"), "{before}");
    }
}

#[tokio::test]
async fn memory_covers_only_the_time_of_the_terminations_that_it_still_has() {
    let (ledger, start) = (Ledger::start(None).unwrap().0, time::parse(START).unwrap());
    let second = |number: i64| start + TimeDelta::seconds(number);
    let one = Scene::with(json!([])).delete("a").play().terminations["a"].clone();
    let copy = |number: i64| Termination {
        uid: number.to_string().into(),
        deleted_at: Some(second(number)),
        ..Termination::clone(&one)
    };
    ledger.note((0..1_200).map(|number| Report::Listed {
        termination: Arc::new(copy(number)),
        announce: false,
        is_correction: false,
    }));
    let watched = [Note::Watched(Span { start, end: second(1_200) })];
    let observed = ledger
        .read(move |store, _| store.observed(Span { start, end: Time::MAX_UTC }, &watched))
        .await
        .unwrap();
    assert_eq!(
        observed.watched,
        Span { start: second(199) + TimeDelta::milliseconds(1), end: second(1_200) }.into()
    );
}

#[test]
fn churn_outlives_a_restart_and_its_counter_starts_from_0() {
    let mut scene = Scene::with(json!([{"nodes": "5"}]));
    scene
        .mark("a", "Empty")
        .delete("a")
        .wait(120)
        .launch("p", &["again"])
        .wait(60)
        .mark("b", "Empty")
        .delete("b")
        .wait(60)
        .tick();
    let (before, folder) = (scene.play().snapshot(), left_by(&scene, false));
    let (ledger, _) = Ledger::start(Some((folder.path(), Some(TimeDelta::days(36_500))))).unwrap();
    let mut audit = Audit::new(Settings::default());
    audit.inherit_totals(ledger.earlier_totals().blocking_recv().unwrap());
    scene.lines.clear();
    scene.relist(&KINDS);
    trace::play(
        &mut Reader::open(std::io::Cursor::new(json_lines(&scene.lines))).unwrap(),
        &mut audit,
        None,
        drop,
    )
    .unwrap();
    let after = Played::from_reports(audit, Vec::new());
    assert_eq!(
        (json!(after.snapshot().pools[0].churn), before.pools[0].churn.churned_nodes),
        (json!(before.pools[0].churn), 1)
    );
    assert_eq!(value(&after.metrics(), r#"churned_nodes_total{nodepool="p"}"#), Some(0.0));
}

#[test]
fn an_exporter_reports_as_its_recording_does_and_each_of_its_lists_has_its_coverage() {
    let demo = Exporter::showcase();
    let [live, recorded] = [["--url", &demo.url], ["--trace", SHOWCASE]].map(|source| {
        let span = ["--since", "2026-12-25T12:49", "--until", "2026-12-25T12:53", "-o", "json"];
        let mut cluster = run(&[&["report"], &source[..], &span].concat(), "").json()["clusters"][0].take();
        ["name", "sources", "summary"].iter().for_each(|field| _ = cluster[field].take());
        cluster
    });
    assert!(live == recorded && live["violations"] == 3, "{live}");
    for page in ["/", "/nodepools/payments", "/terminations"] {
        assert_says(demo.get(page).1, &["all of which was observed"]);
    }
    assert!(!demo.get("/why?node=deployment/x").1.contains("was observed"), "its pods were not");
    assert_eq!(demo.api("terminations?since=1m")["coverage"]["observed_seconds"], 60);
    assert_eq!(demo.api("status")["coverage"]["gaps"], json!([]));
}
