//! What a reviewer reads, and what lets a change pass.

use itertools::Itertools;
use karpenter_audit::core::review::lint::Rule;
use strum::VariantNames;

use super::{change, diff};
use crate::support::folder::{Folder, pool};

const NIGHTLY: &str = "- {nodes: '0', schedule: 0 6 * * *, duration: 20h}";

/// Thirty clusters of ten pools, each of which gets the budgets for its cluster's number.
fn fleet(budgets: impl Fn(usize) -> String) -> Folder {
    let folder = Folder::with(&[]);
    for cluster in 1..=30 {
        for (side, budgets) in [("old", "- nodes: '1'".into()), ("new", budgets(cluster))] {
            folder.write(
                &format!("{side}/c{cluster:02}/pools.yaml"),
                (0..10).map(|index| pool(&format!("p{index}"), &budgets)).join("---\n"),
            );
        }
    }
    folder
}

#[test]
fn it_leads_with_a_line_for_each_pool_and_groups_the_targets_that_change_alike() {
    let said = diff(&fleet(|_| "- nodes: '2'".into()), &[]).out;
    let lead = said.lines().take_while(|line| !line.is_empty()).collect_vec();
    assert_eq!(
        lead,
        (0..10)
            .map(|index| format!("NodePool p{index} allows more disruption in c01, c02, c03 and 27 more."))
            .collect_vec()
    );
    assert_eq!(said.matches("It changes alike").count(), 10);
}

#[test]
fn a_timetable_is_drawn_only_if_it_varies() {
    for (budgets, is_drawn) in [("- nodes: '2'".into(), false), (format!("- nodes: '2'\n{NIGHTLY}"), true)] {
        let folder =
            change(&[("web.yaml", &pool("web", "- nodes: '1'"))], &[("web.yaml", &pool("web", &budgets))]);
        assert_eq!(diff(&folder, &[]).out.contains("Mon  4 Jan"), is_drawn, "{budgets}");
    }
}

#[test]
fn thirty_clusters_that_each_change_differently_fit_the_limits_of_github() {
    let folder = fleet(|cluster| format!("- nodes: '{}'\n{NIGHTLY}", cluster + 1));
    let markdown = diff(&folder, &["-o", "markdown"]).out;
    assert!(markdown.len() < 65_536, "{}", markdown.len());
    assert!(
        markdown.contains("- NodePool p9 allows more") && markdown.contains("did not fit here"),
        "{markdown}"
    );
    let github = diff(&folder, &["-o", "github"]).out;
    assert_eq!(github.lines().filter(|line| line.starts_with("::warning")).count(), 10);
    assert_eq!(github.matches("allows more disruption").count(), 300 + 10);
}

#[test]
fn one_loosening_is_accepted_and_no_other() {
    let [(web, api), (fast_web, fast_api)] = ["'1'", "'2'"]
        .map(|nodes| (pool("web", &format!("- nodes: {nodes}")), pool("api", &format!("- nodes: {nodes}"))));
    let files = [("dev/web.yaml", &*web), ("prod/web.yaml", &web), ("prod/api.yaml", &api)];
    let folder = change(
        &files,
        &[("dev/web.yaml", &fast_web), ("prod/web.yaml", &fast_web), ("prod/api.yaml", &fast_api)],
    );
    for (accepted, status) in
        [("web", 1), ("web,api", 0), ("dev:web,api", 1), ("dev:web,prod:web,prod:api", 0)]
    {
        assert_eq!(diff(&folder, &["--accept", accepted]).status, status, "{accepted}");
    }
    assert!(diff(&folder, &["--accept", "wbe"]).err.contains("names no NodePool"));
    let refused = change(&files, &[("dev/web.yaml", &fast_web.replace("1m", "1d"))]);
    assert_eq!(diff(&refused, &["--accept", "web"]).status, 1, "what the API server refuses");
}

#[test]
fn lint_leaves_out_paths_and_hides_notes_and_says_so() {
    let noted = pool("web", "- nodes: '1'").replace("1m", "0s");
    let folder = Folder::with(&[("pools/web.yaml", &noted), ("pools/examples/bad.yaml", &pool("bad", "[]"))]);
    for pattern in ["examples", "pools/examples/", "./pools/examples/*.yaml", "bad.*"] {
        let ran = folder.run(&["lint", "pools", "--exclude", pattern, "--min-severity", "warning"]);
        assert_eq!(
            (ran.status, ran.out.contains("--min-severity hides"), ran.out.contains("note[")),
            (0, true, false),
            "{pattern}"
        );
    }
    folder.write(".karpenter-audit.yaml", "exclude: [pools/examples]");
    for paths in [&["."][..], &["pools"], &["pools/web.yaml", "pools/examples/bad.yaml"]] {
        assert_eq!(folder.run(&[&["lint"], paths].concat()).status, 0, "{paths:?}");
    }
}

#[test]
fn each_rule_in_the_sarif_has_its_help() {
    let folder = change(&[("web.yaml", &pool("web", "- nodes: '1'"))], &[("web.yaml", &pool("web", "[]"))]);
    let sarif = diff(&folder, &["-o", "sarif"]).json();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().any(|rule| Rule::VARIANTS.contains(&rule["id"].as_str().unwrap())));
    for rule in rules {
        let help = rule["help"]["text"].as_str().unwrap();
        assert!(help.len() > 50 && !help.contains("]("), "{rule}");
    }
}
