//! The bundled recording, and the commands that the demo suggests.

use itertools::Itertools;

use crate::support::command::run;
use crate::support::exporter::{Exporter, SHOWCASE};

#[test]
fn each_suggested_command_answers_its_question() {
    let demo = Exporter::start(&["demo"]);
    demo.wait_for_message("Ctrl-C");
    let greeting = demo.messages();
    let commands = greeting.lines().filter_map(|line| line.trim().strip_prefix("karpenter-audit "));
    let answers = [
        &["one_node_outage", "Deployment/cart", "kind: PodDisruptionBudget"][..],
        &["Deployment/cart in shop had no Ready pod", "44s"],
        &["out_of_window", "Europe/Berlin", "payments/checkout-"],
        &["shop/redis-0", "PodDisruptionBudget"],
        &["unhealthy", "ingress-bhdn8"],
        &["search-25b85", "repaired", "do-not-disrupt"],
        &["Job/backfill", "StatefulSet/postgres"],
    ];
    for (command, words) in commands.zip_eq(answers) {
        let ran = run(&command.split(' ').collect_vec(), "");
        assert!(ran.status == 0 && words.iter().all(|word| ran.out.contains(word)), "{command}: {ran:#?}");
        assert_eq!(
            ran.err,
            format!("note: this answer is from the recording that is served at {}\n", demo.url)
        );
    }
}

#[test]
fn the_status_page_has_a_problem_to_show_for_every_pool() {
    let status = Exporter::start(&["demo"]).api("status");
    let problems = status["attention"].as_array().unwrap();
    for (pool, kind) in [
        ("payments", "violation"),
        ("payments", "lint"),
        ("general", "drift"),
        ("general", "expiry"),
        ("ingress", "repair_blocked"),
        ("search", "gauge_stale"),
        ("ci", "churn"),
    ] {
        assert!(problems.iter().any(|one| one["nodepool"] == pool && one["kind"] == kind), "{pool}: {kind}");
    }
}

#[test]
fn another_recording_is_served_up_to_the_given_time_and_without_suggestions() {
    let early = Exporter::start(&["demo", "--trace", SHOWCASE, "--until", "10s"]);
    early.wait_for_message("Ctrl-C");
    assert!(!early.messages().contains("karpenter-audit why"));
    assert_eq!([early.history().len(), Exporter::showcase().history().len()], [0, 8]);

    for (flag, value, says) in [("--trace", "missing.jsonl", "missing.jsonl"), ("--until", "10s", "--trace")]
    {
        let ran = run(&["demo", flag, value], "");
        assert!(ran.status == 2 && ran.err.contains(says), "{ran:?}");
    }
}

#[test]
fn why_ignores_case_and_offers_what_matches_a_part_of_a_name() {
    let demo = Exporter::start(&["demo"]);
    for source in [["--url", &demo.url], ["--trace", "assets/demo-v1.15.2.jsonl.gz"]] {
        for (typed, status, says) in [
            ("General-LLV9Z", 0, "general-llv9z"),
            ("llv9z", 2, "`nodeclaim/general-llv9z`"),
            ("cvj8p", 2, "`nodeclaim/payments-cvj8p`"),
            ("redis", 2, "statefulset/redis -n shop"),
            ("nope", 2, "does not manage it"),
        ] {
            let ran = run(&["why", typed, source[0], source[1]], "");
            let text = format!("{}{}", ran.out, ran.err).split_whitespace().join(" ");
            assert!(ran.status == status && text.contains(says), "{typed} {source:?}: {ran:#?}");
        }
    }
}

#[test]
fn a_pod_that_blocks_a_drain_is_told_so_and_is_not_offered_more_protection() {
    let demo = Exporter::start(&["demo"]);
    let answer = demo.api("why/pod/redis-0");
    assert!(answer["pods"][0]["outlook"].as_str().unwrap().contains("this pod blocks the drain"));
    let fix = answer["fix"].as_str().unwrap();
    assert!(
        fix.contains("patch pdb/redis") && !format!("{} {fix}", answer["advice"]).contains("do-not-disrupt"),
        "{answer}"
    );
}

#[test]
fn unlimited_repair_gets_no_fix_that_would_restore_the_present_budgets() {
    let pool = Exporter::start(&["demo"]).api("nodepools/payments");
    let finding =
        pool["findings"].as_array().unwrap().iter().find(|one| one["rule"] == "open-outside-window").unwrap();
    assert!(
        finding["fix"].is_null()
            && finding["message"].as_str().unwrap().starts_with("node repair has no limit")
    );
}
