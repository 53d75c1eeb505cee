//! EKS Auto Mode, alone and beside a Karpenter that is scraped.

use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::objects;
use crate::support::scene::Scene;
use crate::support::scrape::value;

const ONLY_P: &str = r#"karpenter_nodepools_allowed_disruptions{nodepool="p",reason="Empty"} 1
karpenter_cluster_state_unsynced_time_seconds 0"#;

fn pool_of(group: &str, budgets: Value) -> Value {
    let mut pool = objects::pool("other", budgets);
    pool["spec"]["template"]["spec"] =
        json!({"nodeClassRef": {"group": group, "kind": "NodeClass", "name": "default"}, "requirements": []});
    pool
}

#[test]
fn a_scraped_controller_says_nothing_about_the_pools_of_another() {
    for group in ["eks.amazonaws.com", "karpenter.k8s.gcp"] {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        scene.add(pool_of(group, json!([{"nodes": "1"}]))).launch("other", &["x"]);
        scene.not_ready("a").not_ready("x").wait(90).scrape("1.14.1", ONLY_P).delete("a").delete("x");
        let played = scene.wait(3).scrape("1.14.1", ONLY_P).wait(20).scrape("1.14.1", ONLY_P).play();
        assert_eq!(played.gists(), ["a external exempt", "x instance_gone exempt"], "{group}");

        let metrics = played.metrics();
        let manages = |pool| value(&metrics, &format!(r#"karpenter_manages{{nodepool="{pool}"}}"#));
        assert_eq!(["p", "other"].map(manages), [Some(1.0), Some(0.0)], "{group}");
        assert!(
            metrics.contains(r#"mismatch{nodepool="p""#) && !metrics.contains(r#"mismatch{nodepool="other""#)
        );
    }
}

#[test]
fn a_node_of_auto_mode_expires_within_21_days_whatever_its_claim_says() {
    for (group, expiring) in [("eks.amazonaws.com", 1.0), ("karpenter.k8s.aws", 0.0)] {
        let mut scene = Scene::empty();
        scene.add(pool_of(group, json!([{"nodes": "0"}]))).launch("other", &["x"]).wait(15 * 86_400).tick();
        let found = value(&scene.play().metrics(), r#"expiring_in_freeze_nodes{nodepool="other"}"#);
        assert_eq!(found, Some(expiring), "{group}");
    }
}

#[test]
fn explain_lint_and_plan_give_auto_modes_default_and_never_advise_never() {
    let freeze = json!({"nodes": "0", "schedule": "0 0 1 * *", "duration": "400h"});
    let pool = pool_of("eks.amazonaws.com", json!([{"nodes": "1"}, freeze])).to_string();
    for command in
        [&["explain", "-"][..], &["lint", "-"], &["plan", "--window", "sat 02:00-06:00 UTC", "--from", "-"]]
    {
        let ran = run(command, &pool);
        let said = ran.out + &ran.err;
        assert!(said.contains("336h") && !said.contains("720h") && !said.contains("Never"), "{said}");
    }
}
