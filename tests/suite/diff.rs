//! `diff`, and the forms in which it and `lint` speak to a pull request.

use chrono::TimeDelta;
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::{Budgets, Reason};
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::diff::{Diff, Minutes, Pair};
use serde_json::{Value, json};

use crate::keeping::random_budgets;
use crate::support::command::Ran;
use crate::support::exporter::Exporter;
use crate::support::folder::{AT, Folder, pool};
use crate::support::objects;

fn diff(old: &str, new: &str, flags: &[&str]) -> Ran {
    Folder::with(&[("old.yaml", old), ("new.yaml", new)])
        .run(&[&["diff", "old.yaml", "new.yaml"], flags].concat())
}

fn words(ran: &Ran) -> String {
    ran.out.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_minutes_equal_a_count_of_each_minute() {
    let (mut random, at) = (fastrand::Rng::with_seed(13), time::parse(AT).unwrap());
    // Each firing, from Karpenter's own `Next`, lowers every minute of its duration.
    let allowances = |budgets: &Budgets, reason, size| {
        let mut minutes = vec![size; 365 * 1_440];
        for budget in budgets.covering(reason) {
            let allowed = budget.limit.of(size).within(size);
            let mut lower = |from: i64, to: i64| {
                minutes[from.max(0) as usize..to.min(365 * 1_440) as usize]
                    .iter_mut()
                    .for_each(|one| *one = allowed.min(*one))
            };
            let Some((schedule, length)) = budget.active.scheduled() else {
                lower(0, i64::MAX);
                continue;
            };
            let firings =
                std::iter::successors(schedule.next_after(at - length), |last| schedule.next_after(*last));
            firings
                .take_while(|start| *start < at + TimeDelta::days(365))
                .for_each(|start| lower((start - at).num_minutes(), (start + length - at).num_minutes()));
        }
        minutes
    };
    let mut nonzero = 0;
    for _ in 0..40 {
        let [old, new] = [(); 2]
            .map(|()| NodePool::read(objects::pool("p", random_budgets(&mut random)), Origin::Manifest));
        let (size, reason) =
            (random.choice([1, 3, 10, 45]).unwrap(), random.choice(Reason::EXCEPT_REPAIR).unwrap());
        let [before, after] =
            [&old, &new].map(|pool| allowances(pool.policy.budgets.as_ref().unwrap(), reason, size));
        let count = |holds: fn(&u32, &u32) -> bool| {
            after.iter().zip(&before).filter(|(after, before)| holds(after, before)).count() as i64
        };
        let counted = Minutes { looser_minutes: count(u32::gt), tighter_minutes: count(u32::lt) };
        let diff = Diff::of(Pair {
            old: Some(&old),
            new: Some(&new),
            release: Release::default(),
            size: Some(size),
            at,
        });
        assert_eq!(
            diff.minutes().unwrap()[&reason],
            counted,
            "{} to {} at {size}",
            old.disruption(),
            new.disruption()
        );
        nonzero += usize::from(counted != Minutes::default());
    }
    assert!(nonzero > 20, "{nonzero}");
}

#[test]
fn the_status_follows_what_changes() {
    let old = pool("web", "- nodes: 10%");
    let two = format!("{old}---\n{}", pool("api", "- nodes: 5%"));
    for (case, (old, new), change, statuses, says) in [
        (
            "raised",
            (&old, &old.replace("10%", "100%")),
            "changed",
            [1, 1, 0],
            "rises from 10% of nodes at a time to 100% of nodes at a time. That applies at all hours",
        ),
        ("lowered", (&old, &old.replace("10%", "5%")), "changed", [0, 1, 0], "allows less disruption"),
        ("a count", (&old, &old.replace("10%", "'2'")), "changed", [1, 1, 0], "more at some NodePool sizes"),
        (
            "respelt",
            (&old, &old.replace("1m", "60s").replace("10%", "'10%' # same")),
            "unchanged",
            [0, 0, 0],
            "Nothing about disruption changes",
        ),
        (
            "policy",
            (&old.replace("OrUnderutilized", ""), &old),
            "changed",
            [1, 1, 0],
            "Underutilized rises from 0 (frozen)",
        ),
        (
            "expiry",
            (&old, &old.replace("Never", "24h")),
            "changed",
            [1, 1, 0],
            "The change to expireAfter makes every node drift",
        ),
        (
            "requirements",
            (&old, &old.replace("[]", "[{key: a, operator: Exists}]")),
            "changed",
            [0, 1, 0],
            "no longer meet",
        ),
        (
            "window",
            (&old, &old.replace("web\n", "web\n  annotations: {karpenter-audit/window: never}\n")),
            "changed",
            [0, 1, 0],
            "error[window-not-enforced]",
        ),
        ("added", (&old, &two), "added", [0, 1, 0], "NodePool api is new"),
        ("removed", (&two, &old), "removed", [1, 1, 0], "deletes all of its nodes"),
    ] {
        let found = ["loosened", "changed", "never"].map(|when| diff(old, new, &["--fail-on", when]).status);
        let (text, json) = (diff(old, new, &[]), diff(old, new, &["-o", "json"]).json());
        assert_eq!(
            (found, &json["nodepools"].as_array().unwrap().last().unwrap()["change"]),
            (statuses, &json!(change)),
            "{case}"
        );
        assert!(
            words(&text).contains(says) && text.out.lines().all(|line| line.chars().count() <= 80),
            "{case}: {}",
            text.out
        );
    }
    let sized = diff(&old, &old.replace("10%", "'2'"), &["--nodes", "30", "-o", "json"]);
    assert_eq!(
        (sized.status, &sized.json()["nodepools"][0]["reasons"]["Drifted"]),
        (0, &json!({"looser_minutes": 0, "tighter_minutes": 525_600}))
    );
    assert_eq!(diff(&old, "kind: NodePool\n\tbroken", &["--fail-on", "never"]).status, 2);
}

#[test]
fn an_exporter_shows_how_many_disruptions_the_new_budgets_would_have_refused() {
    let demo = Exporter::showcase();
    let past = demo.api("terminations?nodepool=payments")["terminations"].as_array().unwrap().len();
    let refused = |budgets: &str, at: &str| {
        let flags = ["--url", &demo.url, "--at", at, "-o", "json"];
        diff(&pool("payments", "- nodes: 10%"), &pool("payments", budgets), &flags).json()["nodepools"][0]["past_month"].clone()
    };
    let count = |disruptions, refused| json!({"disruptions": disruptions, "refused": refused, "unknown": 0});
    assert!(past > 0);
    assert_eq!(refused("- {nodes: '0', schedule: 0 12 * * *, duration: 1h}", AT), count(past, past));
    assert_eq!(refused("- {nodes: '0', schedule: 0 13 * * *, duration: 23h}", AT), count(past, 0));
    assert_eq!(refused("- nodes: '0'", "2027-02-01T00:00:00Z"), count(0, 0));
}

#[test]
fn text_from_a_file_stays_text_in_every_form() {
    let name = "\"x\\n::error::y `` <b>[a](b) @team 100%\"";
    let folder = Folder::with(&[("a,b c.yaml", &pool(name, "[]")), ("old.yaml", &pool(name, "- nodes: 1%"))]);
    for command in [&["lint", "a,b c.yaml"][..], &["diff", "old.yaml", "a,b c.yaml"]] {
        let printed = |form| folder.run(&[command, &["-o", form]].concat());
        let github = printed("github").out;
        let commands = Vec::from_iter(github.lines().filter(|line| line.starts_with("::")));
        assert!(
            !commands.is_empty() && commands.iter().all(|line| line.contains(" file=a%2Cb c.yaml,line=")),
            "{github}"
        );

        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&printed("markdown").out));
        assert!(
            html.contains("no budget ever limits") && !html.contains("<b>") && !html.contains("<a "),
            "{html}"
        );

        let sarif = printed("sarif").json();
        let results = sarif["runs"][0]["results"].as_array().unwrap();
        let finding = results.iter().find(|one| one["ruleId"] == "reason-unbounded").unwrap();
        let place: &Value = &finding["locations"][0]["physicalLocation"];
        assert_eq!(
            (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
            (&json!("a%2Cb%20c.yaml"), &json!(9))
        );
    }
}
