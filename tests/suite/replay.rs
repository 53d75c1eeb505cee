//! The `replay` command, and traces as they really arrive.

use serde_json::json;
use snapbox::{assert_data_eq, file};

use crate::recordings::{gunzip, path};
use crate::support::command::run;
use crate::support::scene::{Scene, json_lines};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn the_scrape_is_as_reviewed() {
    let ran = run(&["replay", &path("showcase-v1.14.1"), "--output", "metrics"], "");
    assert_eq!(ran.status, 1);
    assert_data_eq!(ran.out, file!["../golden/showcase.prom"].raw());
}

#[test]
fn the_table_is_as_reviewed() {
    assert_data_eq!(
        run(&["replay", &path("crowd-v1.3.3-fault-no-inflight")], "").out,
        file!["../golden/replay.txt"].raw()
    );
}

#[test]
fn pending_conclusions_are_drawn_at_the_end_but_not_at_until() {
    let mut scene = Scene::with(json!([{"nodes": "0"}]));
    let trace = json_lines(
        &scene.mark("a", "Empty").wait(5).line(json!({"type": "FROM_THE_FUTURE", "kind": 7})).lines,
    );
    let early = run(&["replay", "-", "-o", "json", "--until", "2026-03-02T12:05:04Z"], &trace);
    assert_eq!((early.status, &early.json()["terminations"]), (0, &json!([])));
    let whole = run(&["replay", "-", "-o", "json"], &trace);
    assert_eq!((whole.status, &whole.json()["terminations"][0]["verdict"]), (1, &json!("during_freeze")));
}

#[test]
fn a_trace_reads_the_same_as_windows_saves_it() {
    let text = gunzip(path("reborn-v1.14.1"));
    let clean = run(&["replay", "-", "-o", "json"], &text).json();
    assert_ne!(clean["mismatches"], json!([]));
    let crlf = text.replace('\n', "\r\n");
    for (case, bytes) in [
        ("BOM", format!("\u{feff}{text}\n\n").into_bytes()),
        ("UTF-16", utf16(&crlf)),
        ("CRLF", crlf.into_bytes()),
    ] {
        assert_eq!(run(&["replay", "-", "-o", "json"], bytes).json(), clean, "{case}");
    }
}

#[test]
fn a_trace_that_is_cut_off_replays_up_to_the_cut_and_says_so() {
    let name = path("sweep-v1.0.8");
    for whole in [gunzip(&name).into_bytes(), std::fs::read(&name).unwrap()] {
        let ran = run(&["replay", "-", "-o", "json"], &whole[..whole.len() - 40]);
        assert_eq!((ran.status, ran.json()["terminations"].as_array().unwrap().len()), (0, 6));
        assert!(ran.err.contains("is cut off at line"), "{ran:?}");
    }
}

#[test]
fn a_bad_line_far_into_a_trace_has_its_number_and_is_no_matter_after_until() {
    let text = gunzip(path("soak-v1.14.1"));
    let (broken, line) = (format!("{text}\n\n\n{{broken\n"), text.lines().count() + 4);
    let ran = run(&["replay", "-"], &broken);
    assert!(ran.status == 2 && ran.err.contains(&format!("line {line} is not")), "{ran:?}");
    let early = ["replay", "-", "-o", "json", "--until", "2026-12-25T12:02:00Z"];
    assert_eq!(run(&early, &broken).json(), run(&early, &text).json());
}

#[test]
fn bad_input_names_its_line() {
    let synced = r#"{"at":"2026-03-02T12:00:00Z","type":"SYNCED","kind":"Node"}"#;
    for (trace, message) in [
        (String::new(), "holds no entries"),
        (format!("{synced}\n{{broken\n{synced}\n"), "line 2 is not a trace entry"),
        (format!("{}\n", synced.replace("2026-03-02T", "noon")), "is not an RFC 3339 time"),
        (format!("{}\n", synced.replace("SYNCED", "ADDED")), "ADDED has no `object`"),
        (
            synced.replace(
                r#""kind":"Node""#,
                &format!(r#""object":{}{}"#, "[".repeat(9_999), "]".repeat(9_999)),
            ),
            "the limit of 128 levels",
        ),
        ("x".repeat(33 << 20), "line 1 is longer than the limit of 32 MiB"),
    ] {
        let ran = run(&["replay", "-"], trace);
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(message), "{message}: {ran:?}");
    }
}
