//! What every command prints fits a narrow window, and cannot drive the terminal.

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use crate::recordings::{gunzip, path};
use crate::support::command::{Ran, run_with};
use crate::support::exporter::Exporter;
use crate::support::folder::{AT, Folder, pool};

const PROTECTIONS: &str = "tests/fixtures/workloads/protections-v1.14.1/trace.jsonl.gz";
const ROLLOUT: &str = "tests/fixtures/workloads/rollout-v1.14.1/trace.jsonl.gz";
const OFFICE_HOURS: &str = "- nodes: '1'\n  schedule: 0 9 * * mon-fri\n  duration: 8h";
const PLAN: &str = "plan --window 'mon-fri 08:00-16:00 Europe/Berlin' --from new.yaml";

/// An escape sequence, its 8-bit form, and a change of direction.
const HOSTILE: &str = "\u{1b}[0m\u{9b}\u{202e}";
/// The same in a JSON or YAML string.
const QUOTED: &str = r"\u001b[0m\u009b\u202e";

/// `tail` ends the name of a NodePool in each file, and of the pods that `why` is asked about.
fn files(tail: &str) -> Folder {
    let name = format!("\"web{tail}\"");
    let renamed = |trace: &str, name: &str| gunzip(trace).replace(name, &format!("{name}{tail}"));
    Folder::with(&[
        ("old.yaml", &pool(&name, "- nodes: '1'")),
        ("new.yaml", &pool(&name, OFFICE_HOURS)),
        ("showcase", &renamed(&path("showcase-v1.14.1"), "payments")),
        ("pods", &renamed(PROTECTIONS, "audit-api")),
        ("rollout", &renamed(ROLLOUT, "fleet")),
    ])
}

/// Each command that reads `files`, with its output formats. The first of these is for people.
fn commands(tail: &str) -> Vec<(String, &'static [&'static str])> {
    let (plain, review) = (&["text", "json"][..], &["text", "json", "markdown", "sarif", "github"][..]);
    vec![
        (format!("explain new.yaml --at {AT}"), plain),
        (format!("lint new.yaml --at {AT}"), review),
        (format!("diff old.yaml new.yaml --at {AT}"), review),
        (format!("{PLAN} --at {AT}"), &["yaml", "json"]),
        ("replay showcase".into(), &["table", "json", "metrics"]),
        ("report --trace showcase".into(), &["text", "json", "csv", "markdown", "html"]),
        (format!("why payments{tail}-fn88l --trace showcase"), plain),
        (format!("why deployment/audit-api{tail} --trace pods"), plain),
        ("rollout --trace rollout --until 2026-12-26T08:03:00Z".into(), plain),
    ]
}

fn run(folder: &Path, columns: &str, command: &str) -> Ran {
    let arguments = shlex::split(command).unwrap();
    run_with(folder, &[("COLUMNS", columns)], &arguments.iter().map(String::as_str).collect_vec(), "")
}

#[track_caller]
fn assert_escaped(case: &str, text: &str) {
    let raw = text.chars().find(|one| *one == '\u{202e}' || one.is_control() && *one != '\n');
    assert_eq!(raw, None, "{case}:\n{text}");
    assert!(text.contains("202e"), "{case} does not show the name:\n{text}");
}

/// Commands and YAML are copied, so they are never broken.
fn is_for_copying(line: &str) -> bool {
    let starts =
        ["Usage: ", "karpenter-audit", "kubectl ", "helm ", "kustomize ", "source ", "# kubectl ", "`"];
    let line = line.trim_start();
    starts.iter().any(|start| line.starts_with(start))
        || ["schedule: ", "reasons: "].iter().any(|key| line.starts_with(key))
}

#[test]
fn every_command_and_its_help_fit_the_window() {
    let folder = files("");
    let helps =
        ["", "explain", "lint", "plan", "diff", "why", "risks", "rollout", "report", "serve", "replay"];
    let helps = helps.map(|command| format!("{command} --help"));
    for command in commands("").into_iter().map(|(command, _)| command).chain(helps) {
        for columns in [40, 60, 80] {
            let ran = run(folder.0.path(), &columns.to_string(), &command);
            assert!(ran.status < 2 && !ran.out.is_empty(), "{command}: {ran:?}");
            // A command's YAML is part of it.
            let text = ran.out.split("EOF").step_by(2).join("");
            let lines = text.lines().chain(ran.err.lines());
            let can_be_broken = |line: &&str| line.trim().contains(' ') && !is_for_copying(line);
            let wide = lines.filter(can_be_broken).filter(|line| line.chars().count() > columns);
            assert_eq!(wide.collect_vec(), [""; 0], "{command} in {columns} columns");
        }
    }
}

#[test]
fn a_mistake_in_the_arguments_fits_the_window() {
    let ran = run(Path::new("."), "40", "plan --window always --allow 0");
    assert!(ran.status == 2 && ran.err.contains("never allow"), "{ran:?}");
    assert!(ran.err.lines().all(|line| line.len() <= 40), "{ran:?}");
}

#[test]
fn a_patch_means_the_same_in_a_narrow_window() {
    let (folder, plan) = (files(""), format!("{PLAN} --at {AT}"));
    let narrow: Value = serde_saphyr::from_str(&run(folder.0.path(), "30", &plan).out).unwrap();
    assert_eq!(narrow, run(folder.0.path(), "", &format!("{plan} --output json")).json());
}

#[test]
fn a_coarser_timetable_hides_no_short_freeze() {
    let budgets = "- nodes: '1'\n- nodes: '0'\n  schedule: 30 3 * * *\n  duration: 30m";
    let folder = Folder::with(&[("pool.yaml", &pool("web", budgets))]);
    for (columns, row) in [("40", "▒▒▒▌▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒"), ("30", "▒▌▒▒▒▒▒▒▒▒▒▒")]
    {
        let ran = run(folder.0.path(), columns, &format!("explain pool.yaml --at {AT}"));
        assert!(ran.out.contains(&format!("  Tue  5 Jan  {row}\n")), "{}", ran.out);
    }
}

#[test]
fn names_from_files_and_clusters_are_escaped_in_every_format() {
    let folder = files(QUOTED);
    for (command, formats) in commands(HOSTILE) {
        for format in formats {
            let command = format!("{command} --output {format}");
            let ran = run(folder.0.path(), "", &command);
            assert!(ran.status < 2, "{command:?}: {ran:?}");
            assert_escaped(&command.escape_debug().to_string(), &(ran.out + &ran.err));
        }
    }
}

#[test]
fn an_escaped_name_is_read_back_from_json_and_yaml_as_it_was() {
    let (folder, plan) = (files(QUOTED), format!("{PLAN} --at {AT}"));
    let yaml: Value = serde_saphyr::from_str(&run(folder.0.path(), "", &plan).out).unwrap();
    for patch in [yaml, run(folder.0.path(), "", &format!("{plan} --output json")).json()] {
        assert_eq!(patch["metadata"]["name"], format!("web{HOSTILE}"));
    }
}

#[test]
fn errors_are_escaped() {
    let folder = files("");
    let commands = ["explain", "lint", "plan --from", "diff old.yaml", "replay", "report --trace"];
    let commands = commands.into_iter().chain(["why x --trace", "rollout --trace", "completions", ""]);
    for command in commands {
        let ran = run(folder.0.path(), "", &format!("{command} missing{HOSTILE}"));
        assert_eq!(ran.status, 2, "{command}");
        assert_escaped(command, &ran.err);
    }
}

#[test]
fn the_log_is_escaped() {
    let missing = format!("missing{HOSTILE}");
    for format in ["text", "json"] {
        let flags = ["serve", "--karpenter-url", "none", "--kubeconfig", &missing, "--log-format", format];
        let exporter = Exporter::start(&flags);
        exporter.wait_for_message("missing");
        assert_escaped(format, &exporter.messages());
    }
}
