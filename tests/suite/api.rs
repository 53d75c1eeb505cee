//! The JSON API and the pages, on the demo.

use serde_json::json;

use crate::support::exporter::Exporter;

#[test]
fn paging_gives_everything_once_and_filters_narrow_it() {
    let demo = Exporter::showcase();
    for (route, total) in [("terminations", 8), ("nodepools", 5)] {
        let (mut paged, mut cursor) = (Vec::new(), json!(""));
        while let Some(at) = cursor.as_str() {
            let page = demo.api(&format!("{route}?limit=3&cursor={at}"));
            paged.extend(page[route].as_array().unwrap().clone());
            cursor = page["next"].clone();
        }
        assert_eq!((paged.len(), json!(paged)), (total, demo.api(route)[route].clone()));
    }
    for (query, count) in [
        ("terminations?nodepool=ci", 3),
        ("terminations?verdict=out_of_window&cause=drifted", 3),
        ("terminations?since=2026-12-25T12:51:09Z&until=2026-12-25T12:51:31Z", 2),
        ("terminations?node=ci-ps759", 1),
        ("terminations?nodepool=%27%20OR%201=1%20--", 0),
        ("nodepools?attention=true", 3),
        ("nodepools?q=ea", 1),
    ] {
        assert_eq!(
            demo.api(query)[query.split('?').next().unwrap()].as_array().unwrap().len(),
            count,
            "{query}"
        );
    }
}

#[test]
fn a_bad_request_says_what_is_wrong() {
    let demo = Exporter::showcase();
    for (path, status, says) in [
        ("terminations?verdict=bad", 400, "one of exempt, unverifiable"),
        ("terminations?limit=0", 400, "from 1 to 500"),
        ("terminations?pool=ci", 400, "unknown field `pool`"),
        ("terminations?since=yesterday", 400, "RFC 3339"),
        ("nodepools/none", 404, "No NodePool"),
        ("nothing", 404, "no such route"),
    ] {
        let (found, body) = demo.get(&format!("/api/v1/{path}"));
        assert!(
            found == status && body.starts_with("{\"error\":") && body.contains(says),
            "{path}: {found} {body}"
        );
    }
}

#[test]
fn the_demo_shows_every_diagnosis() {
    let demo = Exporter::showcase();
    let status = demo.api("status");
    let kinds: Vec<&str> = status["attention"]
        .as_array()
        .unwrap()
        .iter()
        .map(|concern| concern["kind"].as_str().unwrap())
        .collect();
    assert_eq!(kinds[0], "violation");
    for kind in ["lint", "repair_blocked", "expiry", "drift", "churn", "gauge_stale", "budget_used_up"] {
        assert!(kinds.contains(&kind), "{kind} is not in {kinds:?}");
    }
    let search = demo.api("nodepools/search")["reasons"]["Empty"].clone();
    assert_eq!(
        [&search["allowed"], &search["reported"], &search["gauge"]],
        [&json!(0), &json!(2), &json!("stale")]
    );
    // A percentage of no nodes is 0, but that is no freeze.
    assert_eq!(demo.api("nodepools/ci")["weeks"][0]["days"][0]["stretches"][0]["state"], "limited");
}
