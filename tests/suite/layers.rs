//! Imports point one way. A module may use only those that stand before it here.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

/// Modules that share a line may not use each other.
const SRC: &[&[&str]] = &[&["core"], &["sources", "outputs"], &["service"], &["commands"]];
const CORE: &[&[&str]] = &[
    &["time", "words", "source", "version", "quantity"],
    &["budget", "provider"],
    &["policy", "drain", "spans", "typed", "node_class"],
    &["pool", "observation"],
    &["release", "cluster", "template", "coverage"],
    &["plan", "history", "protection"],
    &["lint", "judge", "gauge"],
    &["explain"],
    &["terminations"],
    &["diagnoses", "diff"],
    &["journal", "search"],
    &["past_week"],
    &["audit"],
    &["rollout", "report"],
];

/// Without its comments and tests.
fn code_of(text: &str) -> String {
    let code = ["#[cfg(test)]\nmod tests {", "#[cfg(test)]\nmod testing {"]
        .iter()
        .fold(text, |text, start| text.split(start).next().unwrap());
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The path from the crate's root of all that a file names by `crate::` or `super::`, tests aside.
fn imports(module: &[String], text: &str) -> Vec<Vec<String>> {
    let code = code_of(text);
    let pattern = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\{[^;]*|\w+|\*)").unwrap();
    let mut paths = Vec::new();
    for found in pattern.captures_iter(&code) {
        let depth = if &found[1] == "crate::" { 0 } else { module.len() - found[1].matches("super").count() };
        for last in found[3].split(['{', '}', ',']).map(str::trim).filter(|last| !last.is_empty()) {
            let rest = format!("{}{last}", &found[2]);
            paths.push(module[..depth].iter().cloned().chain(rest.split("::").map(Into::into)).collect());
        }
    }
    paths
}

fn breaches(parent: &[&str], layers: &[&[&str]]) -> BTreeSet<String> {
    let layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let mut breaches = BTreeSet::new();
    for entry in WalkDir::new(Path::new("src").join(parent.join("/"))).into_iter().map(Result::unwrap) {
        let Some(file) = entry.path().to_str().unwrap().strip_suffix(".rs") else { continue };
        let parts = file.split(['/', '\\']).skip(1).filter(|part| !["mod", "lib", "main"].contains(part));
        let module: Vec<String> = parts.map(Into::into).collect();
        let Some(own) = module.get(parent.len()) else { continue };
        let own_layer = layer(own).unwrap_or_else(|| panic!("{own} has no place among the layers"));
        for path in imports(&module, &read_to_string(entry.path()).unwrap()) {
            let other =
                path.get(parent.len()).filter(|other| path[..parent.len()] == *parent && *other != own);
            if let Some(other) = other.filter(|other| layer(other).is_none_or(|layer| layer >= own_layer)) {
                breaches.insert(format!("{file}.rs uses {other}"));
            }
        }
    }
    breaches
}

#[test]
fn imports_point_one_way() {
    assert_eq!(breaches(&[], SRC), BTreeSet::new());
    assert_eq!(breaches(&["core"], CORE), BTreeSet::new());
}

#[test]
fn the_wrong_order_is_noticed_however_the_import_is_written() {
    assert!(breaches(&[], &[&["sources", "outputs", "service", "commands"], &["core"]]).len() > 20);
    let module = ["core", "history", "mark"].map(String::from);
    let found =
        imports(&module, "use super::super::{judge, audit::Audit};\nlet a = crate::service::listen();");
    assert_eq!(
        found.iter().map(|path| path.join("::")).collect::<Vec<_>>(),
        ["core::judge", "core::audit::Audit", "service::listen"]
    );
}

#[test]
fn the_core_reads_no_clock_and_does_no_io() {
    let impure = Regex::new(
        r"Utc::now|Instant::|SystemTime|std::(fs|io|net|env|thread|process)|tokio|tracing|println",
    )
    .unwrap();
    for entry in
        WalkDir::new("src/core").into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let text = read_to_string(entry.path()).unwrap();
        assert_eq!(impure.find(&text).map(|found| found.as_str()), None, "{}", entry.path().display());
    }
}

#[test]
fn only_the_two_tables_know_a_version_or_a_cloud() {
    let known =
        Regex::new(r"Version\(\d|(Karpenter|[Bb]efore|[Ff]rom) v?\d\.\d|(?i:\b(aws|azure|aks|eks|kwok)\b)")
            .unwrap();
    let files = WalkDir::new("src").sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let knowing =
        files.filter(|path| path.is_file() && known.is_match(&code_of(&read_to_string(path).unwrap())));
    assert_eq!(
        Vec::from_iter(knowing),
        ["src/core/provider/classes.rs", "src/core/provider/mod.rs", "src/core/release.rs"].map(Path::new)
    );
}
