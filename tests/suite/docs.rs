//! The docs say what the product does. `TRYCMD=overwrite` rewrites the examples' output.

use std::fs::read_to_string;
use std::path::Path;

use karpenter_audit::core::lint::Rule;
use strum::VariantNames;
use walkdir::WalkDir;

use crate::support::exporter::Exporter;

#[test]
fn every_example_prints_what_it_shows() {
    trycmd::TestCases::new().case("README.md").case("docs/*.md").case("docs/guides/*.md");
}

#[test]
fn every_rule_has_its_section() {
    let page = read_to_string("docs/lint.md").unwrap();
    let mut sections: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    sections.sort_by_key(|id| id.parse::<Rule>().unwrap());
    assert_eq!(sections, Rule::VARIANTS);
}

#[test]
fn every_series_is_described() {
    let (page, metrics) = (read_to_string("docs/metrics.md").unwrap(), Exporter::start(&["demo"]).metrics());
    for line in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE karpenter_audit_")) {
        assert!(page.contains(&format!("`{}", line.split(' ').next().unwrap())), "{line}");
    }
}

/// Whether the page has a heading that GitHub gives this anchor.
pub fn has_anchor(page: &Path, anchor: &str) -> bool {
    let slug = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    read_to_string(page).unwrap().lines().any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let pages =
        WalkDir::new("docs").into_iter().map(|entry| entry.unwrap().into_path()).chain(["README.md".into()]);
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor(&target, anchor)),
                "{link} in {}",
                page.display()
            );
        }
    }
}
