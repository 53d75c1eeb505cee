//! The chart's files, as a tool that reads it straight from Git finds them.

use std::path::PathBuf;

use walkdir::{DirEntry, WalkDir};

#[test]
fn the_chart_has_no_symbolic_link_for_flux_to_drop() {
    let entries = WalkDir::new("chart").into_iter().map(Result::unwrap);
    let links: Vec<PathBuf> = entries.filter(DirEntry::path_is_symlink).map(DirEntry::into_path).collect();
    assert!(links.is_empty(), "Replace these symbolic links with real files: {links:?}");
}
