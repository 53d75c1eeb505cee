//! Finds the NodePools in a document: whole ones, lists of them, and fragments as people paste them.

use super::tree::{Shape, Tree};

const DISRUPTION_KEYS: [&str; 3] = ["budgets", "consolidationPolicy", "consolidateAfter"];

/// Each is rooted like a whole NodePool, whatever part of one was written.
pub fn find(tree: Tree) -> Vec<Tree> {
    let is_list = tree.text("kind").is_none_or(|kind| kind.ends_with("List")) && tree.get("items").is_some();
    match tree.shape {
        Shape::Scalar(_) => Vec::new(),
        Shape::List(ref items) if items.first().is_some_and(is_budget) => {
            vec![tree.under("budgets").under("disruption").under("spec")]
        }
        Shape::List(items) => items.into_iter().flat_map(find).collect(),
        Shape::Map(entries) if is_list => entries
            .into_iter()
            .filter(|entry| entry.key == "items")
            .flat_map(|entry| find(entry.value))
            .collect(),
        Shape::Map(_) => as_pool(tree).into_iter().collect(),
    }
}

fn as_pool(tree: Tree) -> Option<Tree> {
    // A slip in either name must come out as a finding, not as one pool fewer.
    let karpenters = tree
        .text("apiVersion")
        .is_none_or(|version| version.trim().to_lowercase().starts_with("karpenter.sh"));
    if tree.get("kind").is_some() || !karpenters {
        let named = tree.text("kind").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("NodePool"));
        let shaped = tree.get("spec").is_some_and(|spec| spec.get("disruption").is_some());
        return (karpenters && named || shaped && (karpenters || named)).then_some(tree);
    }
    let has_settings = |tree: &Tree| DISRUPTION_KEYS.iter().any(|key| tree.get(key).is_some());
    let is_spec = |spec: &Tree| {
        let node = spec.get("template").and_then(|template| template.get("spec"));
        spec.get("disruption").is_some() || node.is_some_and(|node| node.get("nodeClassRef").is_some())
    };
    if tree.get("spec").is_some_and(|spec| is_spec(spec) || has_settings(spec)) {
        Some(tree)
    } else if is_spec(&tree) {
        Some(tree.under("spec"))
    } else {
        has_settings(&tree).then(|| tree.under("disruption").under("spec"))
    }
}

fn is_budget(tree: &Tree) -> bool {
    tree.get("nodes").is_some_and(|nodes| matches!(nodes.shape, Shape::Scalar(_)))
        && tree.get("name").is_none()
}
