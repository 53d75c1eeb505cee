//! The pages, on a recording. `tests/e2e/page.rs` has what needs a browser or a cluster.

use regex_lite::Regex;

use crate::support::exporter::Exporter;
use crate::support::folder::Folder;
use karpenter_audit::outputs::words::runbooks::Runbook;
use strum::VariantArray;

/// The status, and the text of `main` without its tags.
fn read(exporter: &Exporter, path: &str) -> (u16, String) {
    let (status, page) = exporter.get(path);
    let main = page.split_once("<main>").and_then(|(_, rest)| rest.split_once("</main>")).expect(path).0;
    (status, Regex::new("<[^>]*>").unwrap().replace_all(main, "").into_owned())
}

#[track_caller]
fn assert_answers(cases: &[(&str, u16, &str)]) {
    let exporter = Exporter::showcase();
    for (path, status, says) in cases {
        let (found, text) = read(&exporter, path);
        assert!(found == *status && text.contains(says), "{path}: {found} {text}");
    }
}

#[test]
fn a_search_opens_the_one_that_is_meant_or_lists_the_matches() {
    assert_answers(&[
        ("/why?node=General-5275n", 200, "general-5275n is still there"),
        ("/why?node=5275n", 200, "general-5275n is still there"),
        ("/why?node=nodeclaim/ingress-6gtvx", 200, "ingress-6gtvx is still there"),
        ("/why?node=FN88L", 200, "payments-fn88l was deleted"),
        ("/why?node=kwok://kwok-ingress-6gtvx-runnerbitter", 200, "ingress-6gtvx is still there"),
        ("/why?node=Payments", 200, "Now and the coming week"),
        ("/why?node=paym", 200, "payments-fn88l in payments was deleted"),
        ("/why?node=nodepool/paym", 200, "Now and the coming week"),
        ("/why?node=%25", 404, "Nothing matches"),
        ("/why?node=payments_", 404, "Nothing matches"),
        ("/why?node=a%E2%80%AEb", 404, "a\\u{202e}b"),
        ("/nodepools/paym", 404, "Matches for"),
    ]);
    assert!(Exporter::showcase().get("/why?node=nope").1.contains(r#"name="node" value="nope""#));
}

#[test]
fn a_list_states_its_filter_and_an_unknown_pool_is_no_all_clear() {
    assert_answers(&[
        ("/terminations?nodepool=Payments", 200, "payments-fn88l"),
        ("/terminations?cause=Drifted", 200, "payments-fn88l"),
        ("/terminations?node=fn88l", 200, "takes only a node's exact name"),
        ("/terminations?since=1h&until=2h", 200, "Since must be earlier than Until"),
        ("/terminations?nodepool=nope", 200, "No NodePool named &quot;nope&quot; is known"),
        ("/terminations?nodepool=ingress", 200, "No termination that was seen matches this filter"),
        (
            "/terminations?verdict=violation&since=1h",
            200,
            "violations in all NodePools, since Fri 25 Dec 11:53:39 UTC",
        ),
        (
            "/terminations?node=ci-ps759&suspected=false",
            200,
            "of ci-ps759 in all NodePools, in which no violation",
        ),
    ]);
    let exporter = Exporter::showcase();
    let known =
        |pool: &str| exporter.api(&format!("terminations?nodepool={pool}"))["nodepool_known"].as_bool();
    assert_eq!(["search", "nope", ""].map(known), [Some(true), Some(false), None]);
    assert_eq!(exporter.api("terminations?verdict=violation")["terminations"].as_array().unwrap().len(), 3);
}

#[test]
fn a_list_says_where_the_history_begins_and_why() {
    let (new, damaged) = (Folder::with(&[]), Folder::with(&[("ledger.sqlite", &"not a ledger".repeat(99))]));
    let serve = |folder: &Folder| crate::ledger::serve(folder.0.path(), "90d");
    for (exporter, reason, says) in [
        (Exporter::start(&["serve", "--karpenter-url", "none"]), "start", "It is kept only in memory"),
        (serve(&new), "new_ledger", "when this ledger was created"),
        (serve(&damaged), "file_unusable", "file cannot be read just now"),
        (Exporter::showcase(), "recording", "when the recording starts"),
    ] {
        // The second is what an alert links to, and its NodePool may be gone.
        for path in
            ["/", "/terminations?nodepool=gone&verdict=over_budget&since=24h", "/terminations?node=gone"]
        {
            let (_, text) = read(&exporter, path);
            assert!(text.contains("The history begins at") && text.contains(says), "{reason} {path}: {text}");
        }
        for route in ["status", "terminations"] {
            assert_eq!(exporter.api(route)["history"]["reason"], reason, "{route}");
        }
    }
}

#[test]
fn a_foreign_parameter_is_ignored_and_a_bad_value_is_explained_beside_its_form() {
    assert_answers(&[
        ("/?utm_source=slack&utm_source=mail", 200, "need attention"),
        ("/runbooks?fbclid=%FF", 200, "Runbooks"),
        ("/?limit=0", 400, "Filter"),
        ("/terminations?since=yesterday", 400, "Only suspected"),
        ("/rollout?deadline=soon", 400, "Forecast"),
    ]);
}

#[test]
fn with_a_zone_chosen_no_page_has_a_time_in_utc() {
    let (exporter, in_utc) =
        (Exporter::showcase(), Regex::new(r"\d:\d\dZ|\d (Dec|Jan)( \d{4})? [\d:]+ UTC").unwrap());
    for path in [
        "?",
        "nodepools/payments?",
        "nodepools/general?",
        "terminations?",
        "rollout?deadline=1h&",
        "why?node=fn88l&",
        "why?node=5275n&",
    ] {
        let (_, text) = read(&exporter, &format!("/{path}zone=Asia/Tokyo"));
        assert!(text.contains(" JST"), "{path}: {text}");
        // A lint finding repeats its local time as one that can be given to `--at`.
        let text = Regex::new(r"JST \(\S+Z\)").unwrap().replace_all(&text, "");
        assert_eq!(in_utc.find(&text).map(|found| found.as_str()), None, "{path}: {text}");
    }
}

#[test]
fn every_link_to_a_runbook_finds_its_heading() {
    let runbooks = Exporter::showcase().get("/runbooks").1;
    let of_alerts = Runbook::VARIANTS.iter().map(|one| format!("karpenteraudit{one}").to_lowercase());
    let links = Regex::new(r##"href="#([^"]+)""##).unwrap();
    let anchors =
        Vec::from_iter(of_alerts.chain(links.captures_iter(&runbooks).map(|found| found[1].into())));
    assert!(anchors.len() > 45, "{anchors:?}");
    for anchor in anchors {
        assert!(runbooks.contains(&format!(r#" id="{anchor}""#)), "{anchor}");
    }
    assert!(!Regex::new(r#"href="[^"]*\.md"#).unwrap().is_match(&runbooks));
}
