//! `plan` is never open outside the window, and loses only what it reports.

use chrono::{Datelike, TimeDelta};
use chrono_tz::{TZ_VARIANTS, Tz};
use itertools::Itertools;
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::core::karpenter::budget::schedule::WEEKDAYS;
use karpenter_audit::core::karpenter::budget::timetable::days_of;
use karpenter_audit::core::karpenter::budget::window::{clock, offsets};
use karpenter_audit::core::karpenter::budget::{Reason, Window};
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::lint::{Rule, Severity, lint};
use karpenter_audit::core::review::plan::{self, Plan, PlanError, Request};
use karpenter_audit::outputs::terminal;
use serde_json::{Value, json};

use crate::support::command::run;
use karpenter_audit::outputs::words;

/// Half-hour and 45-minute offsets, a half-hour change, southern summers, and the date line.
const ODD_ZONES: [Tz; 9] = {
    use chrono_tz::{Africa, America, Asia, Australia, Europe, Pacific};
    [
        Europe::Berlin,
        America::St_Johns,
        America::Santiago,
        Asia::Kathmandu,
        Australia::Lord_Howe,
        Australia::Sydney,
        Pacific::Kiritimati,
        Pacific::Pago_Pago,
        Africa::Casablanca,
    ]
};

fn plan_for(text: &str, at: Time) -> Result<Plan, PlanError> {
    plan::plan(&Request {
        window: Some((&Window::parse(text).unwrap(), text)),
        freezes: &[],
        allow: None,
        replace: false,
        reasons: &Reason::EXCEPT_REPAIR,
        from: None,
        release: Release::default(),
        at,
    })
}

fn random_opening(random: &mut fastrand::Rng, zone: Tz, monthly: bool) -> String {
    let [first, last] = [(); 2].map(|()| random.choice(WEEKDAYS).unwrap());
    let days = [format!("{first}-{last}"), format!("{first},{last}"), first.into(), "daily".into()];
    let weeks = if monthly {
        random.choice(["1st ", "2nd ", "4th ", "1st,3rd ", "2nd,3rd,4th "]).unwrap()
    } else {
        ""
    };
    let (start, length) = (random.i64(0..96) * 15, random.i64(5..96) * 15);
    format!(
        "{weeks}{} {}-{} {zone}",
        days[random.usize(..if monthly { 3 } else { 4 })],
        clock(start),
        clock((start + length) % 1_440)
    )
}

fn months_of(span: Span) -> impl Iterator<Item = u32> {
    days_of(span.minutes()).map(|(date, _)| date.month()).dedup()
}

/// Holds the printed patch, read as a manifest, to everything that `plan` promises.
fn assert_kept_promises(text: &str, plan: &Plan, at: Time) {
    let pool =
        NodePool::read(serde_saphyr::from_str(&terminal::plan::render(plan)).unwrap(), Origin::Manifest);
    let (budgets, window) = (pool.policy.budgets.as_ref().unwrap(), Window::parse(text).unwrap());
    assert_eq!(pool.document, plan.patch());
    assert!(budgets.all().len() <= 50 && plan.horizon.end >= at + chrono::Months::new(60));

    let (wanted, open) =
        (window.timetable(plan.horizon), budgets.frozen(Reason::Drifted, plan.horizon).complement());
    assert_eq!(open.clone().without(&wanted).spans().next(), None, "{text} is open outside");
    for span in open.spans().step_by(97) {
        let is_open = |time| !budgets.limit_at(Reason::Drifted, time).is_frozen();
        assert!(
            is_open(span.start) && (span.end == plan.horizon.end || !is_open(span.end)),
            "{text}: Karpenter's own test differs at {span:?}"
        );
    }

    let for_repair = budgets.levels(Reason::Unhealthy, Some(50), plan.horizon);
    assert_eq!(for_repair.keys().map(|limit| limit.of(50).nodes()).collect_vec(), [Some(5)], "{text}");
    assert!(!plan.patch()["spec"].to_string().contains("Unhealthy"), "{text} needs the newest CRD");

    let lost = wanted.without(&open);
    let reported = plan.losses.first().map(|loss| (loss.lost, loss.months.clone())).unwrap_or_default();
    assert_eq!(
        reported,
        (lost.length(), lost.spans().flat_map(months_of).unique().sorted().collect()),
        "{text}"
    );
    let findings = lint(&pool, Release::with_repair_mark(), at)
        .into_iter()
        .filter(|finding| finding.severity > Severity::Note && finding.rule != Rule::ExpiryIgnoresBudgets);
    assert_eq!(findings.map(|finding| finding.message()).collect_vec(), [""; 0], "{text}");
}

#[test]
fn random_windows_in_random_zones() {
    let mut random = fastrand::Rng::with_seed(7);
    let rounds = std::env::var("ROUNDS").map_or(120, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let zone = if random.bool() { random.choice(ODD_ZONES) } else { random.choice(TZ_VARIANTS) }.unwrap();
        let monthly = [(); 3].map(|()| random.u8(..4) == 0);
        let count = random.usize(1..=3);
        let text =
            monthly[..count].iter().map(|monthly| random_opening(&mut random, zone, *monthly)).join("; ");
        let at = time::parse("2026-01-01T00:00:00Z").unwrap() + TimeDelta::minutes(random.i64(0..1_000_000));
        let plan = plan_for(&text, at).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_kept_promises(&text, &plan, at);

        if !monthly[..count].contains(&true) {
            let pieces = offsets(zone, plan.horizon).into_iter();
            let seen = pieces
                .flat_map(|(minutes, offset)| days_of(minutes).map(move |(date, _)| (date.month(), offset)))
                .unique();
            let changing = seen.map(|(month, _)| month).duplicates().collect_vec();
            assert!(
                plan.losses.iter().flat_map(|loss| &loss.months).all(|month| changing.contains(month)),
                "{text}: {:?}",
                plan.losses
            );
        }
    }
}

#[test]
fn what_cron_can_say_exactly_takes_few_budgets_and_loses_nothing() {
    let at = time::parse("2026-06-01T00:00:00Z").unwrap();
    for (text, budgets) in [
        ("always", 1),
        ("never", 2),
        ("daily 00:00-24:00 Europe/Berlin", 1),
        ("daily 22:00-02:00 UTC", 2),
        ("mon-fri 09:00-17:00 Asia/Kolkata", 3),
        ("1st,3rd tue 02:00-06:00 UTC", 3),
        ("2nd sat 22:00-04:00 Asia/Tokyo", 3),
        ("1st tue 02:00-06:00 UTC; sat 10:00-12:00 Asia/Dubai", 4),
    ] {
        let plan = plan_for(text, at).unwrap();
        assert_kept_promises(text, &plan, at);
        assert_eq!((plan.budgets.len(), !plan.losses.is_empty()), (budgets, false), "{text}");
    }
}

#[test]
fn past_fifty_budgets_open_time_is_given_up() {
    let at = time::parse("2026-06-01T00:00:00Z").unwrap();
    let opening = |index: i64| {
        format!(
            "{} {}-{} Europe/Berlin",
            WEEKDAYS[index as usize % 7],
            clock(index * 21),
            clock(index * 22 + 70)
        )
    };
    let text = (0..60).map(opening).join("; ");
    let plan = plan_for(&text, at).unwrap();
    assert_kept_promises(&text, &plan, at);
    assert!(words::plan::loss(&plan.losses[0]).contains("more than 50 budgets"));
}

#[test]
fn repair_gets_a_window_only_when_asked_and_only_where_it_has_a_reason() {
    let asked = ["plan", "--window", "daily 02:00-06:00 UTC", "--reasons", "Unhealthy", "-o", "json"];
    let patch = run(&asked, "").json();
    assert_eq!(patch["metadata"]["annotations"], json!({"karpenter-audit/window.unhealthy": asked[2]}));
    let explained = run(
        &["explain", "-", "--nodes", "10", "--at", "2027-01-04T12:00:00Z", "-o", "json"],
        patch.to_string(),
    );
    let reasons = &explained.json()["nodepools"][0]["reasons"];
    assert_eq!([&reasons["Unhealthy"]["allowed"], &reasons["Drifted"]["allowed"]], [0, 1]);

    let refused = run(&[&asked[..], &["--karpenter-version", "1.14"]].concat(), "");
    assert!(refused.status == 2 && refused.err.contains("only Karpenter 1.15 and later"), "{refused:?}");
}

#[test]
fn it_warns_or_refuses_by_name() {
    let full = json!({"budgets": vec![json!({"nodes": "1"}); 50]}).to_string();
    let daily = ["--window", "daily 02:00-06:00 UTC", "--reasons", "Drifted"];
    let from = [&daily[..], &["--from", "-"]].concat();
    for (arguments, input, status, says) in [
        (&["--window", "daily 02:00-02:10 UTC"][..], "", 0, "window of 10m may be too short"),
        (&daily, "", 0, "Budgets do not apply to expiration"),
        (&daily, "", 0, "gives Empty and Underutilized the default budget of 10%"),
        (&["--window", "daily 02:00-06:00"], "", 2, "has no time zone"),
        (&["--window", "always", "--allow", "0"], "", 2, "--window never"),
        (&from, &full, 2, "limit of 50 budgets"),
        (&from, "budgets: [{nodes: '0', schedule: 0 0 * * 7, duration: 1h}]", 2, "cannot parse"),
        (&from, "budgets: []\n---\nbudgets: []", 2, "Choose one with --nodepool"),
    ] {
        let ran = run(&[&["plan"], arguments].concat(), input);
        assert!(
            ran.status == status && ran.err.contains(says) && ran.out.is_empty() == (status == 2),
            "{says}: {ran:?}"
        );
    }
    let patch = run(&["plan", "--window", "never", "-o", "json"], "").json();
    assert_eq!(patch["metadata"]["annotations"].get("karpenter-audit/window.empty"), Some(&Value::Null));
}
