//! The text of `explain`.

use snapbox::{assert_data_eq, file};

use crate::support::command::run;

const POOLS: &str = r#"
kind: NodePool
metadata:
  name: shop
  annotations: {karpenter-audit/window.drifted: "sat,sun 01:00-04:00 Europe/Berlin"}
spec:
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 1m
    budgets:
      - nodes: 20%
      - {nodes: "1", schedule: 0 7 * * mon-fri, duration: 10h, reasons: [Empty]}
      - {nodes: "0", schedule: 0 12 * * *, duration: 10m}
      - {nodes: "0", schedule: 0 0 24 dec *, duration: 72h}
status: {nodes: 11}
---
kind: NodePool
metadata: {name: "odd\e[31m"}
spec: {disruption: {budgets: [{nodes: "0", timeZone: UTC}]}}
"#;

#[test]
fn a_week_with_a_clock_change_is_as_reviewed() {
    let ran = run(&["explain", "-", "--at", "2026-03-26T09:00:00Z", "--timezone", "europe/berlin"], POOLS);
    assert_eq!((ran.status, &*ran.err), (0, ""));
    assert_data_eq!(ran.out, file!["../golden/explain.txt"].raw());
}

#[test]
fn every_case_fits_80_columns_and_needs_no_colour() {
    let ran = run(&["explain", "tests/fixtures/cases"], "");
    assert!(
        ran.status == 2 && ran.err.contains("unrendered-helm-template.yaml:14: its budgets are filled in"),
        "{}",
        ran.err
    );
    assert_eq!(ran.out.matches("\nNodePool ").count(), 38);
    // A table is fitted only to a width that is known.
    let after_table = ran.out.lines().skip_while(|line| !line.is_empty());
    for line in after_table.filter(|line| !line.starts_with("NodePool ")) {
        assert!(line.chars().count() <= 80 && !line.contains('\u{1b}'), "{line}");
    }
}
