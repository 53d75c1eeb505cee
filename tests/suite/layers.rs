//! Imports point one way. A module may use only those that stand before it here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

/// Modules that share a line may not use each other.
const SRC: &[&[&str]] = &[&["core"], &["sources", "outputs"], &["service"], &["commands"]];
const CORE: &[&[&str]] =
    &[&["basics"], &["karpenter"], &["review", "audit"], &["answers"], &["evidence"], &["auditor"]];

/// Without its comments and tests.
fn code_of(text: &str) -> String {
    let code = ["#[cfg(test)]\nmod tests {", "#[cfg(test)]\nmod testing {"]
        .iter()
        .fold(text, |text, start| text.split(start).next().unwrap());
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The path from the crate's root of all that a file names by `crate::`, `super::` or `self::`, tests aside.
fn imports(module: &[String], text: &str) -> Vec<Vec<String>> {
    let code = code_of(text);
    let pattern = Regex::new(r"\b(crate::|self::|(?:super::)+)((?:\w+::)*)(\{[^;]*|\w+|\*)").unwrap();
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

/// The text of each file, by its module's path.
type Files = BTreeMap<Vec<String>, String>;

fn files(parent: &[&str]) -> Files {
    let entries = WalkDir::new(Path::new("src").join(parent.join("/"))).into_iter().map(Result::unwrap);
    let files = entries.filter_map(|entry| {
        let file = entry.path().to_str().unwrap().strip_suffix(".rs")?;
        let parts = file.split(['/', '\\']).skip(1).filter(|part| !["mod", "lib", "main"].contains(part));
        Some((parts.map(Into::into).collect(), read_to_string(entry.path()).unwrap()))
    });
    files.collect()
}

/// The file that defines what a path names, which may be another than the one that exports it.
fn defining<'a>(files: &'a Files, path: &[String]) -> Option<&'a Vec<String>> {
    let (module, text) = (1..=path.len()).rev().find_map(|length| files.get_key_value(&path[..length]))?;
    let passed_on = imports(module, text)
        .into_iter()
        .find(|import| import.last() == path.get(module.len()) && import != path);
    passed_on.map_or(Some(module), |import| defining(files, &import))
}

/// The files that are part of a circle of imports, or lead from one circle to another.
fn circling(files: &Files) -> Vec<String> {
    let mut uses = BTreeSet::new();
    for (module, text) in files.iter().filter(|(module, _)| module.last().unwrap() != "tests") {
        uses.extend(imports(module, text).iter().filter_map(|path| Some((module, defining(files, path)?))));
    }
    loop {
        let (before, (users, used)): (_, (BTreeSet<_>, BTreeSet<_>)) =
            (uses.len(), uses.iter().copied().unzip());
        uses.retain(|(from, to)| from != to && used.contains(from) && users.contains(to));
        if uses.len() == before {
            return users.iter().map(|module| module.join("::")).collect();
        }
    }
}

fn breaches(parent: &[&str], layers: &[&[&str]]) -> BTreeSet<String> {
    let layer = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let mut breaches = BTreeSet::new();
    for (module, text) in files(parent) {
        let Some(own) = module.get(parent.len()) else { continue };
        let own_layer = layer(own).unwrap_or_else(|| panic!("{own} has no place among the layers"));
        for path in imports(&module, &text) {
            let other =
                path.get(parent.len()).filter(|other| path[..parent.len()] == *parent && *other != own);
            if let Some(other) = other.filter(|other| layer(other).is_none_or(|layer| layer >= own_layer)) {
                breaches.insert(format!("{} uses {other}", module.join("::")));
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
fn no_file_of_the_core_leads_back_to_itself() {
    assert_eq!(circling(&files(&["core"])), [""; 0]);
}

#[test]
fn a_circle_through_a_parent_is_noticed() {
    let files = [
        ("a", "pub use self::b::B;"),
        ("a::b", "use super::c::C;"),
        ("a::c", "use super::B;"),
        ("d", "use crate::a::B;"),
    ];
    let files = files.map(|(module, text)| (module.split("::").map(Into::into).collect(), text.into()));
    assert_eq!(circling(&files.into()), ["a::b", "a::c"]);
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
        [
            "src/core/karpenter/provider/classes.rs",
            "src/core/karpenter/provider/mod.rs",
            "src/core/karpenter/release.rs"
        ]
        .map(Path::new)
    );
}
