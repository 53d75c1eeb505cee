//! `plan --freeze` only adds, and `plan --unfreeze` takes out just that.

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::{Budgets, DatedFreeze, Reason};
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::plan::Freezing;
use serde_json::{Value, json};

use crate::support::folder::{AT, Folder, pool};
use crate::support::objects;
use crate::why::assert_says;

const STANDING: &str = "- nodes: 20%\n# The night.\n- nodes: '0'\n  schedule: 0 20 * * *\n  duration: 8h";

fn random_budgets(random: &mut Rng) -> Value {
    let budget = |_| {
        let mut budget = json!({"nodes": random.choice(["0", "0", "1", "3", "10%", "100%"])});
        if random.bool() {
            budget["schedule"] = json!(random.choice([
                "0 20 * * *",
                "@weekly",
                "*/30 9-17 * * mon-fri",
                "0 0 1 * *",
                "0 12 4 1 *"
            ]));
            budget["duration"] = json!(random.choice(["10m", "6h", "48h"]));
        }
        if random.bool() {
            budget["reasons"] = json!(random.choose_multiple(["Empty", "Drifted", "Underutilized"], 2));
        }
        budget
    };
    (0..4).map(budget).collect_vec()[..random.usize(1..5)].into()
}

#[test]
fn a_freeze_allows_nothing_in_its_span_and_changes_no_other_minute() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let start = time::parse(AT).unwrap() + TimeDelta::seconds(random.i64(0..400 * 86_400));
        let longest = random.choice([600, 86_400, 40 * 86_400]).unwrap();
        let span = Span { start, end: start + TimeDelta::seconds(random.i64(60..longest)) };
        let written = random_budgets(&mut random);
        let pool = NodePool::read(objects::pool("p", written.clone()), Origin::Stored);
        let freezing =
            Freezing::add(&pool, &[DatedFreeze::covering(span).unwrap()], Release::default(), start).unwrap();
        let [before, after] = [&written, &json!(freezing.budgets())].map(|all| Budgets::stored(all).unwrap());

        let minute = TimeDelta::minutes(1);
        let near_edges = [span.start, span.end]
            .into_iter()
            .cartesian_product(-3..3)
            .map(|(edge, step)| edge + minute * step);
        let anywhere = (0..200).map(|_| start + minute * random.i32(-20 * 1_440..340 * 1_440));
        for (at, reason) in near_edges
            .chain([span.end - TimeDelta::seconds(1)])
            .chain(anywhere)
            .cartesian_product(Reason::ALL)
        {
            if reason != Reason::Unhealthy && (span.start..span.end).contains(&at) {
                assert!(after.limit_at(reason, at).is_frozen(), "seed {seed}: {reason} at {at}");
            } else if reason == Reason::Unhealthy || !(span.start - minute..span.end + minute).contains(&at) {
                assert_eq!(
                    after.limit_at(reason, at),
                    before.limit_at(reason, at),
                    "seed {seed}: {reason} at {at}"
                );
            }
        }
    }
}

/// One pool as people write it.
fn random_file(random: &mut Rng) -> String {
    let budgets = random_budgets(random);
    let text = if random.u8(..5) == 0 {
        let object = objects::pool("p", budgets);
        if random.bool() { format!("{object:#}\n") } else { format!("{object}\n") }
    } else {
        let items = |margin: &str| {
            let item = |one: &Value| {
                one.as_object()
                    .unwrap()
                    .iter()
                    .map(|(key, value)| format!("{key}: {value}"))
                    .join(&format!("\n{margin}  "))
            };
            budgets.as_array().unwrap().iter().map(|one| format!("{margin}- {} # Why.\n", item(one))).join("")
        };
        let settings = "  disruption:\n    consolidateAfter: 1m\n";
        let disruption = [
            format!("{settings}    budgets:\n{}", items("    ")),
            format!("{settings}    budgets: # All.\n{}\n    # The end.\n", items("      ")),
            format!("{settings}    budgets: {budgets}\n"),
            format!("{settings}    budgets: []\n"),
            format!("{settings}    budgets:\n"),
            format!("  disruption: {{consolidateAfter: 1m, budgets: {budgets}}}\n"),
            "  disruption: {consolidateAfter: 1m}\n".into(),
            settings.into(),
            String::new(),
        ];
        let annotations = [
            "",
            "  annotations: {}\n",
            "  annotations:\n",
            "  annotations: {team: a}\n",
            "  annotations:\n    team: 'a' # Ours.\n",
            "  annotations:\n    karpenter-audit/freeze: dec 20..dec 24 Europe/Berlin\n",
            "  annotations:\n    karpenter-audit/freeze: 'dec 20..dec 24 UTC'\n",
            "  annotations:\n    karpenter-audit/freeze: >\n      dec 20..dec 24\n      UTC\n",
        ];
        let template = "  template:\n    spec:\n      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}\n      requirements: []\n";
        let mut spec = [random.choice(disruption).unwrap(), template.into()];
        random.shuffle(&mut spec);
        let (lead, annotations) = (
            random.choice(["", "---\n", "\u{feff}", "kind: Other\n---\n"]).unwrap(),
            random.choice(annotations).unwrap(),
        );
        format!(
            "{lead}apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata:\n  name: p\n{annotations}spec:\n{}",
            spec.concat()
        )
    };
    let text = if random.u8(..4) == 0 { text.trim_end().into() } else { text };
    if random.u8(..4) == 0 { text.replace('\n', "\r\n") } else { text }
}

#[test]
fn the_undo_restores_any_file_byte_for_byte() {
    let attempt = |seed| {
        let mut random = Rng::with_seed(seed);
        let text = random_file(&mut random);
        let folder = Folder::with(&[("p.yaml", &text)]);
        let edit = |flags: &[&str]| folder.run(&[&["plan", "--from", "p.yaml", "--write"], flags].concat());
        let errors = ["6h", "30m"][..random.usize(1..3)]
            .iter()
            .map(|length| edit(&["--freeze", length]))
            .filter(|ran| ran.status != 0)
            .collect_vec();
        let (frozen, now) =
            (folder.read("p.yaml"), folder.run(&["explain", "p.yaml", "--nodes", "9", "-o", "json"]));
        let undone = edit(&["--unfreeze"]);
        let is_right = errors.is_empty()
            && now.json()["nodepools"][0]["reasons"]["Empty"]["allowed"] == 0
            && folder.read("p.yaml") == text;
        (!is_right).then(|| {
            format!(
                "seed {seed}: {errors:?} {}\n{text:?}\n{frozen:?}\n{:?}\n",
                undone.err,
                folder.read("p.yaml")
            )
        })
    };
    let wrong = (0..120).filter_map(attempt).collect_vec();
    assert!(wrong.is_empty(), "{} went wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn a_folder_is_frozen_whole_and_what_others_edited_meanwhile_is_kept() {
    let (first, second) = (
        pool("a", STANDING),
        pool("b", "- nodes: '1'").replace("Never", "24h") + "---\n" + &pool("c", STANDING),
    );
    let folder = Folder::with(&[("pools/a.yaml", &first), ("pools/b.yaml", &second)]);
    let ran = folder.run(&["plan", "--freeze", "6h", "--all", "--from", "pools", "--write"]);
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_says(
        &ran.err,
        &[
            "ends by itself at",
            "18:00",
            "Its nodes still expire, 24h after",
            "spot capacity",
            "plan --unfreeze",
        ],
    );
    let table = folder.run(&["explain", "pools"]).out;
    assert_says(
        table.split("\n\n").next().unwrap(),
        &["What 3 NodePools allow", "NODEPOOL NODES REASONS AT A TIME UNTIL", "18:00"],
    );

    let edit =
        |text: &str| text.replace("20%", "30%").replace("  template:", "      - nodes: '5'\n  template:");
    folder.write("pools/a.yaml", edit(&folder.read("pools/a.yaml")));
    assert_eq!(folder.run(&["plan", "--unfreeze", "--all", "--from", "pools", "--write"]).status, 0);
    assert_eq!([folder.read("pools/a.yaml"), folder.read("pools/b.yaml")], [edit(&first), second]);
}

#[test]
fn only_the_freeze_in_force_or_the_one_named_is_taken_out() {
    let (folder, holidays) =
        (Folder::with(&[("p.yaml", &pool("p", STANDING))]), "2027-12-20..2027-12-27 Europe/Berlin");
    let edit = |flags: &[&str]| {
        (
            folder.run(&[&["plan", "--from", "p.yaml", "--write"], flags].concat()).status,
            folder.read("p.yaml"),
        )
    };
    let with_holidays = edit(&["--freeze", holidays]);
    assert_ne!(edit(&["--freeze", "2h"]), with_holidays);
    assert_eq!(
        [edit(&["--unfreeze"]), edit(&["--unfreeze"])],
        [with_holidays.clone(), with_holidays.clone()]
    );
    assert_eq!(edit(&["--unfreeze", "2027-12-20..2027-12-28 Europe/Berlin"]), (2, with_holidays.1));
    assert_eq!(edit(&["--unfreeze", holidays]), (0, pool("p", STANDING)));
}

#[test]
fn an_upgrade_names_what_the_freeze_will_do_to_repair_and_an_unknown_release_is_refused() {
    let folder = Folder::with(&[("p.yaml", &pool("p", STANDING))]);
    let upgrade = |flags: &[&str]| folder.run(&[&["explain", "p.yaml", "--upgrade-to"], flags].concat());
    assert_says(
        upgrade(&["1.15", "--karpenter-version", "1.14"]).out,
        &["1 of 1 NodePool", "repair will obey the budgets", "frozen for 56 of 168 hours"],
    );
    assert_says(
        upgrade(&["1.15", "--karpenter-version", "1.15"]).out,
        &["no difference is known", "release notes"],
    );
    assert_eq!([upgrade(&["1.15"]).status, upgrade(&["1.99", "--karpenter-version", "1.14"]).status], [2, 2]);
}
