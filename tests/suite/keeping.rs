//! `plan --from` keeps a pool's freezes and limits, says what it loosens, and knows dated freezes.

use chrono::TimeDelta;
use itertools::Itertools;
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::{DatedFreeze, Draft, Reason, Window};
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::plan::{self, PlanError, Request};
use serde_json::{Value, json};

use crate::support::command::Ran;
use crate::support::folder::{AT, Folder, pool};
use crate::support::objects;
use crate::support::scene::Scene;
use crate::support::scrape::value;
use karpenter_audit::outputs::words;

const DECEMBER: &str = "- nodes: \"1\"\n- {nodes: \"0\", schedule: 0 0 1 12 *, duration: 744h}";
const NIGHTLY: &str = "daily 02:00-06:00 Europe/Berlin";

fn write(folder: &Folder, arguments: &[&str]) -> Ran {
    folder.run(&[&["plan", "--from", "pool.yaml", "--write"], arguments].concat())
}

fn drift_allowed(folder: &Folder, at: &str) -> Value {
    folder.run(&["explain", "pool.yaml", "--nodes", "40", "--at", at, "-o", "json"]).json()["nodepools"][0]["reasons"]["Drifted"]["allowed"].clone()
}

fn loosens_drift(ran: &Ran) -> bool {
    ran.err.lines().any(|line| line.starts_with("loosens:") && line.contains("Drifted"))
}

#[test]
fn a_window_keeps_the_december_freeze_and_the_limit_also_when_it_moves() {
    let folder = Folder::with(&[("pool.yaml", &pool("web", DECEMBER))]);
    let first = write(&folder, &["--window", NIGHTLY, "--reasons", "Drifted"]);
    assert!(first.status == 0 && !loosens_drift(&first) && first.err.contains("is kept"), "{first:?}");
    let times =
        ["2027-06-10T02:30:00Z", "2027-06-10T12:30:00Z", "2027-12-10T02:30:00Z", "2027-12-10T12:30:00Z"];
    assert_eq!(times.map(|at| drift_allowed(&folder, at)), [1, 0, 0, 0]);

    let moved = write(&folder, &["--window", "daily 12:00-14:00 UTC", "--reasons", "Drifted"]);
    assert!(
        moved.err.contains("loosens: The limit for Drifted rises from 0 (frozen) to 1 node at a time"),
        "{moved:?}"
    );
    assert_eq!(times.map(|at| drift_allowed(&folder, at)), [0, 1, 0, 0]);
    assert_eq!(folder.read("pool.yaml").matches("- ").count(), 3, "the old window's freezes are gone");

    let raised = write(&folder, &["--allow", "5", "--reasons", "Drifted", "--replace"]);
    assert!(
        raised.err.contains("rises from 1 node at a time to 5 nodes")
            && raised.err.contains("rises from 0 (frozen)"),
        "{raised:?}"
    );
    assert_eq!(times.map(|at| drift_allowed(&folder, at)), [0, 5, 0, 5]);
}

#[test]
fn a_standing_zero_gives_way_but_a_freeze_that_would_keep_the_window_shut_needs_replace() {
    let window = ["--window", "mon-fri 10:00-12:00 UTC"];
    let shut = Folder::with(&[("pool.yaml", &pool("web", "- nodes: \"0\""))]);
    assert!(loosens_drift(&write(&shut, &window)));
    assert_eq!(drift_allowed(&shut, "2027-01-05T11:00:00Z"), 4);

    let office = pool("web", "- nodes: \"2\"\n- {nodes: \"0\", schedule: 0 9 * * mon-fri, duration: 8h}");
    let folder = Folder::with(&[("pool.yaml", &office)]);
    let refused = write(&folder, &window);
    assert!(
        refused.status == 2 && refused.err.contains("--replace") && folder.read("pool.yaml") == office,
        "{refused:?}"
    );
    assert!(loosens_drift(&write(&folder, &[&window[..], &["--replace"]].concat())));
    assert_eq!(drift_allowed(&folder, "2027-01-05T11:00:00Z"), 2);
}

pub fn random_budgets(random: &mut fastrand::Rng) -> Value {
    let schedules =
        ["0 9 * * mon-fri", "30 22 * * *", "0 0 * * sat", "0 0 1 12 *", "15 3 1,15 * *", "0 6 * jun-aug *"];
    let one = |random: &mut fastrand::Rng| {
        let mut budget = json!({"nodes": random.choice(["0", "0", "1", "3", "10%", "50%", "100%"]).unwrap()});
        if random.u8(..3) > 0 {
            budget["schedule"] = json!(random.choice(schedules).unwrap());
            budget["duration"] = json!(random.choice(["45m", "8h", "20h", "72h"]).unwrap());
        }
        if random.bool() {
            let count = random.usize(1..3);
            budget["reasons"] = json!(random.choose_multiple(Reason::EXCEPT_REPAIR, count));
        }
        budget
    };
    (0..random.usize(1..5)).map(|_| one(random)).collect()
}

pub const WINDOWS: [&str; 5] =
    [NIGHTLY, "sat 22:00-04:00 UTC", "1st,3rd tue 10:00-14:00 America/New_York", "always", "never"];

#[test]
fn nothing_is_looser_than_was_printed_and_nothing_open_that_is_declared_shut() {
    let (mut random, at, mut planned) = (fastrand::Rng::with_seed(13), time::parse(AT).unwrap(), 0);
    for _ in 0..80 {
        let mut document = objects::pool("p", random_budgets(&mut random));
        if random.bool() {
            document["metadata"]["annotations"] =
                json!({"karpenter-audit/window": random.choice(WINDOWS).unwrap()});
        }
        let (old, text) = (NodePool::read(document, Origin::Manifest), random.choice(WINDOWS).unwrap());
        let (window, count) = (Window::parse(text).unwrap(), random.usize(1..4));
        let reasons = random.choose_multiple(Reason::EXCEPT_REPAIR, count).into_iter().sorted().collect_vec();
        let freezes = DatedFreeze::parse_all("feb 27..mar 2 Europe/Berlin; 2027-05-01 Asia/Tokyo").unwrap();
        let request = Request {
            window: Some((&window, text)),
            freezes: &freezes[..random.usize(..3)],
            allow: random.choice([None, None, Some("2"), Some("30%")]).unwrap(),
            replace: random.u8(..4) == 0,
            ..Request::as_declared(&old, &reasons, Release::default(), at)
        };
        let plan = match plan::plan(&request) {
            Err(PlanError::KeptShut { .. }) if !request.replace => continue,
            other => other.unwrap_or_else(|error| panic!("{request:?}: {error}")),
        };
        planned += 1;
        let (before, after) =
            (old.policy.budgets.as_ref().unwrap(), Draft::read_back(&plan.budgets).unwrap());
        let may_loosen =
            request.replace || request.allow.is_some() || old.policy.windows[Reason::Drifted].is_some();
        let had_zero =
            before.all().iter().any(|budget| budget.limit.is_frozen() && budget.schedule.is_none());
        assert!(
            may_loosen || had_zero || plan.loosened.iter().all(|shift| shift.reasons == [Reason::Unhealthy]),
            "{request:?}"
        );
        // By Karpenter's own test, not by the timetables that the plan was made with.
        for _ in 0..150 {
            let time = at + TimeDelta::minutes(random.i64(0..5 * 365 * 1_440));
            let (reason, size) =
                (random.choice(Reason::ALL).unwrap(), random.choice([1, 4, 30, 500]).unwrap());
            let [was, is] =
                [before, &after].map(|budgets| budgets.limit_at(reason, time).of(size).within(size));
            let is_told = plan
                .loosened
                .iter()
                .any(|shift| shift.reasons.contains(&reason) && shift.when.contains(time));
            assert!(is <= was || is_told, "{reason} at {time} in {size} nodes: {request:?}");
            assert!(
                is == 0 || !reasons.contains(&reason) || window.is_open(time),
                "{reason} at {time}: {request:?}"
            );
        }
    }
    assert!(planned > 60, "{planned}");
}

#[test]
fn a_dated_freeze_is_exact_to_the_minute_and_is_taken_out_once_it_is_over() {
    let original = pool("web", "- nodes: \"1\"");
    let folder = Folder::with(&[("pool.yaml", &original)]);
    let ran = write(&folder, &["--freeze", "2027-03-20T17:30..2027-04-04 Europe/Berlin"]);
    assert!(ran.status == 0 && ran.err.contains("active again from Mon 20 Mar 2028"), "{ran:?}");
    let edges =
        ["2027-03-20T16:29:59Z", "2027-03-20T16:30:00Z", "2027-04-04T21:59:59Z", "2027-04-04T22:00:00Z"];
    assert_eq!(edges.map(|at| drift_allowed(&folder, at)), [1, 0, 0, 1]);
    assert_eq!(folder.run(&["lint", "pool.yaml", "--at", edges[2]]).out, "No findings in 1 NodePool.\n");
    assert!(folder.run(&["lint", "pool.yaml", "--at", edges[3]]).out.starts_with("warning[freeze-over]"));

    let ran = write(&folder, &["--at", edges[3]]);
    assert!(ran.err.contains("is over, so the plan removes it") && loosens_drift(&ran), "{ran:?}");
    assert_eq!(folder.read("pool.yaml"), original);
}

#[test]
fn a_yearly_freeze_holds_in_every_year_and_for_no_longer_than_cron_makes_it() {
    let at = time::parse(AT).unwrap();
    let pool = NodePool::read(objects::pool("p", json!([{"nodes": "1"}])), Origin::Manifest);
    for (text, budgets, is_exact) in [
        ("dec 20..jan 4 Europe/Berlin", 1, true),
        ("feb 20..mar 5 Asia/Tokyo", 3, true),
        ("mar 1..mar 5 Europe/Berlin", 3, false),
        ("mar 28 Europe/Berlin", 1, false),
    ] {
        let freezes = DatedFreeze::parse_all(text).unwrap();
        let plan = plan::plan(&Request {
            freezes: &freezes,
            ..Request::as_declared(&pool, &Reason::EXCEPT_REPAIR, Release::default(), at)
        })
        .unwrap();
        let years = Span::days(at, 5 * 365);
        let (frozen, declared) = (
            Draft::read_back(&plan.budgets).unwrap().frozen(Reason::Empty, years),
            freezes[0].timetable(years),
        );
        let is_told = plan
            .warnings
            .iter()
            .any(|warning| words::plan::warning(warning).contains("also active outside it"));
        assert_eq!(
            (plan.budgets.len() - 1, frozen == declared, is_told),
            (budgets, is_exact, !is_exact),
            "{text}"
        );
        assert!(declared.without(&frozen).is_never(), "{text}");
    }
}

#[test]
fn a_disruption_in_a_dated_freeze_is_out_of_window_and_a_repair_is_not() {
    for (freeze, reason, gist) in [
        ("2026-03-02 Europe/Berlin", "Drifted", "a drifted out_of_window"),
        ("mar 1..mar 3 UTC; 2026-13-01 UTC", "Empty", "a empty out_of_window"),
        ("2026-03-02 Europe/Berlin", "Unhealthy", "a repaired within_budget"),
        ("2025-03-02 Europe/Berlin", "Drifted", "a drifted within_budget"),
        ("2026-03-02T12:07..2026-03-03 UTC", "Drifted", "a drifted within_budget"),
    ] {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        let played = scene
            .annotate("p", "window", "always")
            .annotate("p", "freeze", freeze)
            .wait(200)
            .mark("a", reason)
            .play();
        assert_eq!(played.gists(), [gist], "{freeze}");
        if gist.ends_with("out_of_window") {
            assert!(played.terminations["a"].explanation.contains("declared freeze"));
            assert_eq!(value(&played.metrics(), r#"window_open{nodepool="p",reason="Drifted"}"#), Some(0.0));
        }
    }
}

#[test]
fn explain_shows_real_freezes_ahead_of_those_for_the_clocks_and_takes_one_pool() {
    let folder =
        Folder::with(&[("pool.yaml", &pool("web", DECEMBER)), ("other.yaml", &pool("other", "- nodes: 5%"))]);
    write(&folder, &["--window", NIGHTLY, "--freeze", "2027-06-01 UTC"]);
    let text = folder.run(&["explain", ".", "--nodepool", "web"]).out;
    let places = [
        "Declared in an annotation: 2027-06-01 UTC",
        "] Tue 1 Jun 00:00",
        "] Wed 1 Dec",
        "These budgets only keep",
    ]
    .map(|words| text.find(words));
    assert!(places.is_sorted() && places[0].is_some() && !text.contains("NodePool other"), "{text}");
    assert!(folder.run(&["explain", ".", "--nodepool", "wbe"]).err.contains("are other and web"));
}
