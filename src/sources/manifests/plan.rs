//! What the output of `terraform show -json` leaves open.

use super::formats::Gap;
use super::tree::Tree;

/// The arguments in which Terraform's providers take a whole manifest.
pub const MANIFEST_ARGUMENTS: [&str; 2] = ["yaml_body", "manifest"];

/// The resources whose manifest, or the part of a pool's that has its budgets, is known only after apply.
pub fn late_manifests(plan: &Tree) -> Vec<Gap> {
    let late = |resource: &Tree| {
        let (unknown, known) =
            (resource.at(&["change", "after_unknown"])?, resource.at(&["change", "after"]));
        let is_open = |path: &[&str]| unknown.at(path).is_some_and(|value| value.to_json() == true);
        let is_pool = known.and_then(|known| known.get("manifest")?.text("kind")) == Some("NodePool");
        let has_open_settings = unknown
            .at(&["manifest", "spec", "disruption"])
            .is_some_and(|settings| settings.to_json().to_string().contains("true"));
        let is_whole_open = resource.text("type")?.ends_with("_manifest")
            && MANIFEST_ARGUMENTS.iter().any(|argument| is_open(&[argument]));
        let address = resource.get("address")?;
        let what = match is_whole_open {
            true => "may be a NodePool, and its manifest is",
            false if is_pool && (has_open_settings || is_open(&["manifest", "spec"])) => {
                "is a NodePool whose budgets may be"
            }
            false => return None,
        };
        Some(Gap::new(address.span.start, format!("{} {what} known only after apply", address.as_text()?)))
    };
    plan.get("resource_changes").map_or(&[][..], Tree::items).iter().filter_map(late).collect()
}
