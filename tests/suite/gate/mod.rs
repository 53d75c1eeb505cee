//! `diff` as a merge gate, as far as that needs no renderer. `tests/e2e/rendering` has the rest.

mod classes;
mod output;
mod targets;
mod terraform;

use serde_json::Value;

use crate::support::command::Ran;
use crate::support::folder::Folder;

type Files<'a> = [(&'a str, &'a str)];

/// A repository before and after some files are written. An empty text deletes a file.
fn change(files: &Files, edits: &Files) -> Folder {
    let folder = Folder::with(&[]);
    files.iter().for_each(|(name, text)| folder.write(&format!("old/{name}"), text));
    let kept = files.iter().filter(|(name, _)| edits.iter().all(|(edited, _)| edited != name));
    for (name, text) in kept.chain(edits).filter(|(_, text)| !text.is_empty()) {
        folder.write(&format!("new/{name}"), text);
    }
    folder
}

fn diff(folder: &Folder, flags: &[&str]) -> Ran {
    folder.run(&[&["diff", "old", "new", "--no-render"], flags].concat())
}

/// The exit status, then `TARGET:POOL CHANGE` for each pool that changes, and `? FILE` for each that is unchecked.
fn outcome(files: &Files, edits: &Files) -> String {
    let ran = diff(&change(files, edits), &["-o", "json"]);
    let (json, text) = (ran.json(), |value: &Value| value.as_str().unwrap().to_owned());
    let pools =
        json["nodepools"].as_array().unwrap().iter().filter(|one| one["change"] != "unchanged").map(|one| {
            let change = if one["loosens"] == true && one["change"] == "changed" {
                "loosened".into()
            } else {
                text(&one["change"])
            };
            format!("{}:{} {change}", text(&one["target"]), text(&one["name"]))
        });
    let unchecked =
        json["unchecked"].as_array().unwrap().iter().map(|one| format!("? {}", &text(&one["file"])[4..]));
    Vec::from_iter([ran.status.to_string()].into_iter().chain(pools).chain(unchecked)).join(", ")
}
