//! Manifests as people really write, save and paste them.

use serde_json::{Value, json};

use crate::support::command::{Ran, run};

const POOL: &str = "\
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web # café
spec:
  disruption:
    consolidateAfter: 1m
    budgets:
      - nodes: 20%
      - {nodes: \"0\", schedule: 0 9 * * mon-fri, duration: 8h, reasons: [Drifted]}
";

fn explain(input: impl AsRef<[u8]>) -> Ran {
    run(&["explain", "-", "--at", "2026-03-02T12:00:00Z", "--output", "json"], input)
}

fn drifted(pool: &Value) -> Value {
    let reason = &pool["reasons"]["Drifted"];
    json!([reason["limit"], reason["allowed"], reason["next_change"]])
}

#[test]
fn every_form_of_a_pool_gives_the_same_answer() {
    let from = |key: &str| POOL[POOL.find(key).unwrap()..].to_owned();
    let indented = POOL.trim_end().replace('\n', "\n  ");
    let as_json = serde_saphyr::from_str::<Value>(POOL).unwrap();
    let crlf = POOL.replace('\n', "\r\n");
    for (case, bytes) in [
        ("clean", POOL.into()),
        ("BOM and CRLF", format!("\u{feff}---\r\n{crlf}---\r\n").into_bytes()),
        ("UTF-16", format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", POOL.chars().map(|character| character as u8).collect()),
        ("kubectl list", format!("apiVersion: v1\nkind: List\nitems:\n- {indented}\n").into_bytes()),
        (
            "among other kinds",
            format!("kind: Service\nmetadata: {{a: 1, a: 2}}\n---\n# empty\n---\n{POOL}...\n").into_bytes(),
        ),
        ("JSON with tabs", format!("{as_json:#}").replace("  ", "\t").into_bytes()),
        ("JSON from jq", format!("{{\"kind\": \"Service\"}}\n{as_json}\n").into_bytes()),
        ("JSON array", format!("[{as_json}]").into_bytes()),
        ("spec", from("spec:").into_bytes()),
        ("disruption", from("  disruption:").into_bytes()),
        ("budgets", from("    budgets:").into_bytes()),
        ("bare list", from("      - nodes").into_bytes()),
    ] {
        let ran = explain(bytes);
        assert_eq!(ran.status, 0, "{case}: {ran:?}");
        let pools = ran.json()["nodepools"].as_array().unwrap().clone();
        assert_eq!(
            pools.iter().map(drifted).collect::<Vec<_>>(),
            [json!(["nodes", 0, "2026-03-02T17:00:00Z"])],
            "{case}"
        );
        assert_eq!(pools[0]["reasons"]["Empty"]["limit"], "unknown", "{case}");
    }
}

#[test]
fn a_broken_document_names_its_line_and_hides_no_other() {
    let ran = explain(format!("budgets:\n- nodes: \"0\"\n  schedule: @daily\n---\n{POOL}"));
    assert_eq!((ran.status, &ran.json()["nodepools"][0]["name"]), (2, &json!("web")));
    assert!(
        ran.err.contains("(stdin):3: not valid YAML") && ran.err.contains("Put quotes around"),
        "{ran:?}"
    );
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let bomb: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)))
        .collect();
    let indented: String = (0..200).map(|level| format!("{}a:\n", " ".repeat(level))).collect();
    for (input, message) in [
        (format!("a0: &a0 x\n{bomb}"), "250000 values through aliases"),
        ("[".repeat(100_000), "64 levels of nesting"),
        (indented, "64 levels of nesting"),
        ("x".repeat(33 << 20), "limit of 32 MiB"),
    ] {
        let ran = explain(input);
        assert!(ran.status == 2 && ran.err.contains(message), "{message}: {ran:?}");
    }
}
