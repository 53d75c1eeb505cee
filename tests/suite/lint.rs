//! The `lint` command. Each rule has its own tests beside it.

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::json;
use snapbox::{assert_data_eq, file};

use crate::support::command::run;
use crate::support::scene::Scene;
use crate::support::scrape::raised;

#[test]
fn every_case_gives_just_what_its_header_says() {
    let header =
        Regex::new(r"# Lint: (warning|error) ([a-z-]+)(?: on (\w+(?:, \w+ and \w+| and \w+)?))?").unwrap();
    for path in std::fs::read_dir("tests/fixtures/cases").unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let wanted = header.captures(&text).map_or(Vec::new(), |stated| {
            let pools = stated.get(3).map_or("", |pools| pools.as_str()).replace(" and", ",");
            pools.split(", ").map(|pool| format!("{} {} {pool}", &stated[1], &stated[2])).sorted().collect()
        });
        let ran = run(&["lint", path.to_str().unwrap(), "--output", "json"], "");
        let findings = ran.json()["findings"].as_array().unwrap().clone();
        let found = findings.iter().filter(|finding| finding["severity"] != "note");
        let found = found.map(|finding| {
            ["severity", "rule", "nodepool"].map(|field| finding[field].as_str().unwrap_or("")).join(" ")
        });
        assert_eq!(found.sorted().dedup().collect_vec(), wanted, "{}", path.display());
        assert_eq!(ran.status, i32::from(!wanted.is_empty()));
    }
}

#[test]
fn the_advice_is_as_reviewed() {
    let cases = [
        "invalid-weekday-closes-pool",
        "larger-budget-is-shadowed",
        "unknown-and-misplaced-fields",
        "unrendered-helm-template",
    ];
    let paths = cases.map(|case| format!("tests/fixtures/cases/{case}.yaml"));
    let ran = run(
        &[&["lint", "--at", "2027-01-04T12:00:00Z"], &paths.each_ref().map(String::as_str)[..]].concat(),
        "",
    );
    assert_data_eq!(ran.out, file!["../golden/lint.txt"].raw());
}

#[test]
fn the_status_follows_fail_on_unless_something_could_not_be_read() {
    let (note, warning) = ("budgets: [{nodes: '0'}]", "budgets: []");
    for (input, flags, status) in [
        (note, &[][..], 0),
        (note, &["--fail-on", "note"], 1),
        (warning, &[], 1),
        (warning, &["--fail-on", "error"], 0),
        (warning, &["no-such-file", "--fail-on", "never"], 2),
        ("kind: Service", &[], 2),
        ("kind: Service", &["--allow-empty"], 0),
        ("budgets: [", &["--allow-empty"], 2),
    ] {
        let ran = run(&[&["lint", "-"], flags].concat(), input);
        assert_eq!(ran.status, status, "{input} {flags:?}");
        assert!(!ran.out.contains("No findings"), "{ran:?}");
    }
}

#[test]
fn a_slip_in_the_kind_or_the_version_is_a_finding_and_not_one_pool_fewer() {
    for (version, kind) in
        [("karpenter.sh/v1", "nodepool"), ("karpenter.sh/v1", "NodePools"), ("karpenter.io/v1", "NodePool")]
    {
        let ran = run(
            &["lint", "-"],
            format!("{{apiVersion: {version}, kind: {kind}, spec: {{disruption: {{}}}}}}"),
        );
        assert!(ran.status == 1 && ran.out.contains("rejected-by-api"), "{ran:?}");
    }
}

#[test]
fn the_place_is_right_after_wide_characters_crlf_and_other_documents() {
    let input =
        "\u{feff}# größe 日本\r\nkind: Service\r\n---\r\nbudgets: # é\r\n- {reasons: [Empty], nodes: 0}\r\n";
    let finding = run(&["lint", "-", "-o", "json"], input).json()["findings"][0].clone();
    assert_eq!([&finding["line"], &finding["column"]], [5, 29]);
    assert_eq!(finding["fix"], json!([{"nodes": "0", "reasons": ["Empty"]}]));
}

#[test]
fn findings_on_a_stored_pool_are_exported_until_it_is_mended() {
    let mut scene = Scene::with(
        json!([{"nodes": "0", "schedule": "0 0 * * 7", "duration": "1h", "reasons": ["Unhealthy"]}]),
    );
    let finding = [r#"lint_findings{nodepool="p",rule="invalid-schedule",severity="error"} 1"#];
    assert_eq!(raised(&scene.play().metrics(), "lint"), finding);
    assert_eq!(raised(&scene.set_budgets("p", json!([{"nodes": "1"}])).play().metrics(), "lint"), [""; 0]);
}
