//! Evidence is only added to: nothing that happens to a node later makes an earlier time look cleaner.

use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::KnownClaim;
use serde_json::{Value, json};

use crate::report::{gists, report_on};
use crate::support::exporter::Exporter;
use crate::support::scene::{KINDS, Played, Scene, json_lines};
use crate::support::served::served;
use crate::why::assert_says;

/// The first mark is at 12:05, and all that follows it after 12:10.
const FIRST: [&str; 4] = ["--since", "2026-03-02T12:01", "--until", "2026-03-02T12:10"];
const SECOND: [&str; 2] = ["--since", "2026-03-02T12:10"];

type Steps = fn(&mut Scene) -> &mut Scene;

fn frozen() -> Scene {
    Scene::with(json!([{"nodes": "0"}]))
}

fn violated() -> Scene {
    let mut scene = frozen();
    scene.mark("a", "Empty").wait(30);
    scene
}

/// The pool counts nodes in a way that may have changed.
fn suspected() -> Scene {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.not_ready("b").wait(100).scrape("1.99.0", "").mark("a", "Empty").wait(30);
    scene
}

/// The exit status, and `KIND NODECLAIM` of each finding.
fn findings(replicas: &[&[Value]], period: &[&str]) -> (i32, Vec<String>) {
    let ran = report_on(replicas, &[period, &["-o", "json"]].concat());
    (ran.status, gists(&ran.json()["clusters"][0]["findings"], &["kind", "nodeclaim"]))
}

#[test]
fn a_violation_or_a_suspicion_stays_in_its_period_whatever_follows() {
    let sequels: [(&str, Steps, &[&str]); 6] = [
        ("nothing", |scene| scene.unmark("a").wait(400), &[]),
        ("the same again", |scene| scene.unmark("a").wait(400).mark("a", "Empty").delete("a"), &["again"]),
        (
            "a lawful removal",
            |scene| {
                scene
                    .unmark("a")
                    .set_budgets("p", json!([{"nodes": "9"}]))
                    .wait(400)
                    .mark("a", "Empty")
                    .delete("a")
            },
            &["within_budget"],
        ),
        ("a deletion by hand", |scene| scene.unmark("a").wait(400).delete("a"), &["exempt"]),
        (
            "an interruption while it is marked",
            |scene| scene.wait(400).event("a", "TerminatingOnInterruption", "").delete("a"),
            &[],
        ),
        ("its end in a gap", |scene| scene.wait(400).gap(&KINDS).delete("a").relist(&KINDS), &[]),
    ];
    for (start, kind, verdict) in
        [(violated as fn() -> Scene, "violation", "during_freeze"), (suspected, "suspicion", "unverifiable")]
    {
        for (case, steps, later) in sequels {
            let lines = steps(&mut start()).wait(60).recording();
            assert_eq!(findings(&[&lines], &FIRST), (1, vec![format!("{kind} a")]), "{kind}, then {case}");
            let second = report_on(&[&lines], &[&SECOND[..], &["--list", "-o", "json"]].concat()).json();
            let later = Vec::from_iter(later.iter().map(|one| one.replace("again", verdict)));
            assert_eq!(gists(&second["clusters"][0]["records"], &["verdict"]), later, "{kind}, then {case}");
        }
    }
}

#[test]
fn a_mark_that_was_taken_back_is_logged_once_more_and_is_never_counted() {
    let mut scene = violated();
    let unmarked_at = scene.now;
    let played = scene.unmark("a").wait(60).delete("a").play();
    let logged = played.announced.iter().map(|one| (one.verdict.to_string(), one.unmarked_at, one.counted));
    assert_eq!(
        Vec::from_iter(logged),
        [
            ("during_freeze".into(), None, false),
            ("during_freeze".into(), Some(unmarked_at), false),
            ("exempt".into(), None, true)
        ]
    );
}

#[test]
fn a_taint_that_goes_just_before_the_deletion_was_not_taken_back() {
    let played = violated().taint("a", false).wait(5).delete("a").play();
    assert_eq!(played.gists(), ["a empty during_freeze"]);
}

#[test]
fn a_mark_that_could_not_be_judged_in_an_observed_time_stays_too() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.gap(&KINDS).set_budgets("p", json!([{"nodes": "0"}])).wait(60).relist(&KINDS).wait(20);
    let lines = scene.mark("a", "Empty").wait(30).unmark("a").wait(400).recording();
    assert_eq!(findings(&[&lines], &["--since", "2026-03-02T12:06:10"]), (1, vec!["unverifiable a".into()]));
}

#[test]
fn a_mark_whose_taint_came_long_after_its_condition_stays_too() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    let taint = scene.withhold("Node", |scene| scene.mark("a", "Empty"));
    let lines = scene.wait(15).release(taint).wait(30).unmark("a").wait(400).recording();
    assert_eq!(findings(&[&lines], &FIRST), (1, vec!["unverifiable a".into()]));
}

#[test]
fn a_restart_keeps_an_earlier_mark_apart_from_a_later_one() {
    let meanwhile: [(&str, Steps, &[&str]); 3] = [
        ("it stands", |scene| scene, &["a empty during_freeze"]),
        ("it was taken back", |scene| scene.unmark("a"), &["a empty during_freeze", "a external exempt"]),
        (
            "it was made again",
            |scene| scene.unmark("a").wait(5).mark("a", "Empty"),
            &["a empty during_freeze", "a empty unverifiable"],
        ),
    ];
    for (case, steps, gists) in meanwhile {
        let mut scene = violated();
        let record = Termination::clone(&scene.play_so_far().terminations["a"]);
        let claim = KnownClaim { uid: record.uid.clone(), name: "a".into(), node: None, pool: "p".into() };
        steps(scene.gap(&KINDS)).wait(60).lines.clear();
        scene.relist(&KINDS).wait(60).delete("a").wait(30).tick();
        let after = Played::after(vec![(claim, Some(record))], json_lines(&served(&scene.lines, &[])), None);
        assert_eq!(after.gists(), gists, "{case}");
    }
}

/// One replica saw that the freeze was lifted for the mark. The other was blind, and finds the mark in a freeze.
fn seeing_and_blind() -> [Scene; 2] {
    [&[][..], &KINDS].map(|blind| {
        let mut scene = frozen();
        scene.gap(blind).set_budgets("p", json!([{"nodes": "1"}])).wait(5).mark("a", "Empty").wait(30);
        scene.set_budgets("p", json!([{"nodes": "0"}])).relist(blind).wait(30).delete("a").wait(400).tick();
        scene
    })
}

#[test]
fn only_a_replica_with_evidence_overrides_one_that_doubts() {
    let [seeing, blind] = seeing_and_blind();
    let doubting = blind.recording();
    for (clearing, found) in
        [(seeing.recording(), (0, vec![])), (seeing.lines, (1, vec!["suspicion a".to_owned()]))]
    {
        assert_eq!(findings(&[&clearing, &doubting], &FIRST), found);
        assert_eq!(findings(&[&doubting, &clearing], &FIRST), found);
    }
}

#[test]
fn replicas_count_each_mark_and_each_deletion_once() {
    let mut scene = violated();
    let stopped_early = scene.recording();
    let whole = scene
        .unmark("a")
        .wait(60)
        .mark("a", "Empty")
        .wait(30)
        .unmark("a")
        .wait(60)
        .delete("a")
        .wait(60)
        .recording();
    for replicas in [[&whole, &whole], [&whole, &stopped_early], [&stopped_early, &whole]] {
        let found = findings(&replicas.map(|lines| &lines[..]), &[]).1;
        assert_eq!(found, ["violation a", "violation a", "manual_deletion a"]);
    }
}

#[test]
fn a_node_that_one_replica_finds_gone_casts_no_doubt_on_a_later_period() {
    let [seeing, blind] = [&[][..], &KINDS].map(|blind| {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        scene.gap(blind).mark("a", "Empty").delete("a").wait(400).relist(blind).wait(60).recording()
    });
    assert_eq!(findings(&[&blind], &SECOND), (1, vec!["unverifiable a".into()]));
    assert_eq!(findings(&[&blind, &seeing], &SECOND), (0, vec![]));
}

#[test]
fn a_deletion_that_cannot_have_been_voluntary_is_no_finding_although_its_cause_is_unknown() {
    let lines = frozen().scrape("1.14.1", "").gap(&["Event"]).delete("a").wait(60).recording();
    let ran = report_on(&[&lines], &["-o", "json"]);
    assert_eq!((ran.status, &ran.json()["clusters"][0]["unverifiable"]), (0, &json!(1)));
}

#[test]
fn every_termination_is_listed_in_every_form_on_request() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    let lines =
        scene.launch("p", &["sample-me"]).mark("sample-me", "Empty").delete("sample-me").wait(60).recording();
    for form in ["text", "json", "csv", "markdown", "html"] {
        let names = |flags: &[&str]| {
            report_on(&[&lines], &[flags, &["-o", form]].concat()).out.replace('\\', "").contains("sample-me")
        };
        assert_eq!((names(&[]), names(&["--list"])), (false, true), "{form}");
    }
}

#[test]
fn an_exporter_lists_and_links_each_record_of_a_node() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json_lines(&violated().unmark("a").wait(60).delete("a").wait(60).recording()))
        .unwrap();
    let demo = Exporter::start(&["demo", "--trace", file.path().to_str().unwrap()]);
    let uid = demo.api("terminations/a")["uid"].as_str().unwrap().to_owned();
    let listed = demo.api(&format!("terminations?node={uid}"))["terminations"].take();
    assert_eq!(gists(&listed, &["verdict"]), ["exempt", "during_freeze"]);

    let page = demo.get("/terminations?verdict=violation").1;
    let link = page.split("terminations/").nth(1).unwrap().split('"').next().unwrap();
    assert_says(demo.get(&format!("/terminations/{link}")).1, &["had taken the mark back"]);

    let flags = ["--url", &demo.url, "--month", "2026-03", "--list", "-o", "json"];
    assert_eq!(
        gists(&report_on(&[], &flags).json()["clusters"][0]["records"], &["verdict"]),
        ["during_freeze", "exempt"]
    );
}
