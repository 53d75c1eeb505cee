//! Before Karpenter 1.2 a mark has no condition, and only an Event or a counter shows whose it is.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::objects;
use crate::support::scene::Scene;

fn frozen() -> Value {
    json!([{"nodes": "0"}])
}

fn deleted(pool: &str, count: usize) -> String {
    format!("karpenter_nodeclaims_disrupted_total{{nodepool=\"{pool}\",reason=\"Empty\"}} {count}")
}

fn decisions(count: u32) -> String {
    format!(
        r#"karpenter_voluntary_disruption_decisions_total{{decision="replace",reason="drifted"}} {count}"#
    )
}

fn tainted_and_counted(budgets: Value, taints: &[&str]) -> Scene {
    let mut scene = Scene::with(budgets);
    scene.drift("a").drift("b").scrape("1.0.8", &decisions(0));
    taints.iter().for_each(|name| _ = scene.taint(name, true));
    scene.wait(5).scrape("1.0.8", &decisions(1)).wait(30);
    scene
}

#[test]
fn what_holds_for_every_reason_is_said_at_once() {
    assert_eq!(tainted_and_counted(frozen(), &["a"]).play_so_far().gists(), ["a unknown during_freeze"]);
}

#[test]
fn what_depends_on_the_reason_waits_for_it() {
    let mut scene = tainted_and_counted(json!([{"nodes": "0", "reasons": ["Drifted"]}]), &["a"]);
    assert_eq!(scene.play().gists(), ["a unknown unverifiable"]);
    scene.event(
        "a",
        "DisruptionTerminating",
        "(combined from similar events): Disrupting NodeClaim: Drifted/Replace",
    );
    assert_eq!(scene.delete("a").play().gists(), ["a drifted during_freeze"]);
}

#[test]
fn a_deletion_does_not_vouch_for_a_persons_taint_while_karpenters_own_is_on_its_way() {
    let mut scene = Scene::with(frozen());
    scene.taint("a", true).wait(30).set_budgets("p", json!([{"nodes": "1"}])).wait(5);
    scene
        .event("a", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete")
        .begin_deleting("NodeClaim", "a");
    // The Node watch is 8 s late.
    scene.wait(8).taint("a", false).taint("a", true).begin_deleting("Node", "a");
    assert_eq!(scene.play().gists(), ["a empty within_budget"]);
}

#[test]
fn one_counted_command_does_not_vouch_for_two_taints_or_for_an_undrifted_node() {
    assert_eq!(tainted_and_counted(frozen(), &["a", "b"]).play().gists(), [""; 0]);
    assert_eq!(tainted_and_counted(frozen(), &["c"]).play().gists(), [""; 0]);
}

#[test]
fn without_an_event_the_one_counter_that_rose_gives_the_reason() {
    let counter =
        |reason| format!("karpenter_nodeclaims_disrupted_total{{nodepool=\"p\",reason=\"{reason}\"}} 1\n");
    for (risen, gist) in [
        (counter("Empty"), "a empty during_freeze"),
        (counter("Empty") + &counter("Drifted"), "a unknown unverifiable"),
        (String::new(), "a external exempt"),
    ] {
        let mut scene = Scene::with(frozen());
        scene.scrape("1.0.8", "").wait(1).taint("a", true).delete("a").wait(3).scrape("1.0.8", &risen);
        assert_eq!(scene.play().gists(), [gist]);
    }
}

#[test]
fn a_command_in_one_pool_does_not_vouch_for_a_persons_taint_in_another() {
    for (reason, apart) in itertools::iproduct!(["underutilized", "drifted"], [-9, -4, 0, 4, 9, 14]) {
        let counted = |count| decisions(count).replace("drifted", reason);
        let mut scene = Scene::with(frozen());
        scene
            .add(objects::pool("open", json!([{"nodes": "1"}])))
            .launch("open", &["x"])
            .drift("a")
            .drift("x");
        for second in -15..60 {
            for (name, _) in [("x", 0), ("a", apart)].into_iter().filter(|(_, at)| *at == second) {
                scene.taint(name, true);
            }
            if second % 5 == 4 || second % 5 == -1 {
                scene.scrape("1.0.8", &counted(u32::from(second > 0)));
            }
            scene.wait(1);
        }
        scene.event("x", "DisruptionTerminating", "Disrupting NodeClaim: Underutilized/Replace").delete("x");
        assert_eq!(scene.play().gists(), ["x underutilized within_budget"], "{reason}, {apart} s apart");
    }
}

#[test]
fn one_counted_deletion_does_not_vouch_for_a_second_node_or_for_another_pool() {
    for (event, pool, wanted) in [
        (true, "p", ["a empty within_budget", "b unknown unverifiable"]),
        (false, "p", ["a unknown unverifiable", "b unknown unverifiable"]),
        (true, "other", ["a empty within_budget", "b external exempt"]),
    ] {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        scene.scrape("1.0.8", "").wait(1).taint("a", true).drain("a");
        if event {
            scene.event("a", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete");
        }
        scene.wait(1).taint("b", true).drain("b").wait(3).scrape("1.0.8", &deleted(pool, 1));
        assert_eq!(scene.play().gists(), wanted, "Event: {event}, counted in {pool}");
    }
}

#[test]
fn without_events_a_steady_stream_of_counted_deletions_is_judged() {
    let (mut scene, names) = (Scene::with(json!([{"nodes": "1"}])), ["a", "b", "c", "d"]);
    scene.gap(&["Event"]);
    for second in 0..80usize {
        if let Some(name) = names.get(second / 13).filter(|_| second % 13 == 1) {
            scene.taint(name, true).drain(name).terminate(name);
        }
        if second % 5 == 0 {
            scene.scrape("1.0.8", &deleted("p", second.div_ceil(13).min(4)));
        }
        scene.wait(1);
    }
    assert_eq!(scene.play().gists(), names.map(|name| format!("{name} empty within_budget")));
}

#[test]
fn an_earlier_mark_counts_once_it_is_confirmed_even_minutes_later() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.taint("a", true).wait(20).taint("b", true);
    for name in ["a", "b"] {
        scene
            .wait(200)
            .event(name, "DisruptionTerminating", "Disrupting NodeClaim: Drifted/Replace")
            .delete(name);
    }
    assert_eq!(scene.play().gists(), ["a drifted within_budget", "b drifted over_budget"]);
}

#[test]
fn a_taint_that_is_older_than_any_command_is_not_the_time_of_the_decision() {
    let mut scene = Scene::with(frozen());
    scene.taint("a", true).wait(3_000).set_budgets("p", json!([{"nodes": "1"}])).wait(5);
    scene.event("a", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete("a");
    let played = scene.play();
    assert_eq!((played.gists(), played.suspicions()), (vec!["a empty unverifiable".into()], vec![]));
}

#[test]
fn the_replacements_creation_time_shows_that_our_clock_is_hours_off() {
    let mut scene =
        Scene::with(json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 11 * * *", "duration": "2h"}]));
    scene.skew = TimeDelta::hours(-3);
    scene.drift("a").scrape("1.0.8", &decisions(0)).taint("a", true).launch("p", &["new"]);
    let played = scene.wait(5).scrape("1.0.8", &decisions(1)).wait(30).play();
    assert_eq!(played.suspicions(), ["a during_freeze"]);
    assert!(played.terminations["a"].explanation.contains("3h apart"));
}

/// The simulation found this one.
#[test]
fn a_counted_deletion_waits_for_the_rest_of_its_command() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.scrape("1.0.8", "").wait(1).taint("a", true).taint("b", true).drain("b").wait(2).drain("a");
    let played = scene.wait(2).scrape("1.0.8", &deleted("p", 2)).play();
    assert_eq!(played.gists(), ["a empty within_budget", "b empty over_budget"]);
}

/// The simulation found this one. Without a scrape, Karpenter may be one that counts them.
#[test]
fn a_node_whose_instance_terminates_is_not_counted_twice_in_the_pools_size() {
    let mut scene = Scene::with(json!([{"nodes": "25%"}]));
    scene.taint("a", true).taint("b", true).wait(1);
    for name in ["a", "b"] {
        scene.event(name, "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete(name);
    }
    assert_eq!(scene.play().gists(), ["a empty within_budget", "b empty over_budget"]);
}

#[test]
fn what_is_over_budget_only_with_the_nodes_of_an_unconfirmed_command_is_suspected() {
    for (commands_before, apart, suspected) in [(1, 30, true), (1, 5, true), (0, 30, false), (0, 5, false)] {
        let mut scene = Scene::with(json!([{"nodes": "2"}]));
        scene.scrape("1.0.8", &decisions(0)).taint("a", true).taint("b", true).wait(5);
        scene.scrape("1.0.8", &decisions(commands_before)).wait(apart - 5).taint("c", true);
        scene.event("c", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete("c");
        let played = scene.wait(4).scrape("1.0.8", &decisions(commands_before + 1)).play();
        let (gist, says) = if suspected {
            ("c empty unverifiable", "2 earlier disruption taints")
        } else {
            ("c empty within_budget", "no other")
        };
        assert_eq!(
            (played.gists(), played.suspicions().len()),
            (vec![gist.into()], usize::from(suspected)),
            "{apart} s apart"
        );
        assert!(played.terminations["c"].explanation.contains(says));
    }
}

#[test]
fn a_count_does_not_vouch_for_a_persons_deletion_while_a_watch_may_be_holding_karpenters() {
    for (silent, gist) in [("Event", "a empty during_freeze"), ("NodeClaim", "a unknown unverifiable")] {
        let mut scene = Scene::with(frozen());
        scene.scrape("1.0.8", &deleted("p", 0)).taint("a", true).delete("a").stop_probing(silent);
        scene.wait(5).scrape("1.0.8", &deleted("p", 1)).wait(5).scrape("1.0.8", &deleted("p", 1)).wait(30);
        assert_eq!(scene.play().gists(), [gist], "{silent}");
    }
}

#[test]
fn a_command_that_only_a_later_scrape_shows_keeps_the_next_mark_from_being_cleared() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.drift("a").drift("b").scrape("1.0.8", &decisions(0)).taint("b", true).taint("a", true).wait(1);
    scene.event("a", "DisruptionTerminating", "Disrupting NodeClaim: Drifted/Delete").delete("a");
    scene.wait(10).scrape("1.0.8", &decisions(2)).wait(3);
    assert_eq!(scene.play_so_far().suspicions(), ["a over_budget"]);
}

#[test]
fn a_deletion_does_not_vouch_for_a_persons_taint_while_the_node_watch_is_silent() {
    let mut scene = Scene::with(frozen());
    scene.taint("a", true).wait(30).set_budgets("p", json!([{"nodes": "1"}])).wait(30).stop_probing("Node");
    scene.wait(1).event("a", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete");
    let played = scene.begin_deleting("NodeClaim", "a").wait(60).play();
    assert_eq!((played.gists(), played.suspicions()), (vec!["a empty unverifiable".into()], vec![]));
}

#[test]
fn a_deletion_that_came_too_late_for_its_count_is_not_taken_for_a_persons() {
    let mut scene = Scene::with(frozen());
    scene.scrape("1.0.8", &deleted("p", 0)).taint("a", true);
    let deletion = scene.withhold("NodeClaim", |scene| scene.drain("a"));
    (0..3).for_each(|_| _ = scene.wait(4).scrape("1.0.8", &deleted("p", 1)));
    scene.wait(3).release(deletion);
    (0..6).for_each(|_| _ = scene.wait(4).scrape("1.0.8", &deleted("p", 1)));
    assert_eq!(scene.play().gists(), ["a unknown unverifiable"]);
}
