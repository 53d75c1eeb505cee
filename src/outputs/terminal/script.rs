//! The patches of `plan` as commands, each of which fails if its pool has changed since it was read.

use serde_json::{Map, Value, json};

use super::Screen;
use crate::core::basics::text::shell_word;
use crate::core::karpenter::pool::{NodePool, Origin, default_budgets};
use crate::core::review::plan::Plan;
use crate::outputs::json::compact;

pub struct Patch<'a> {
    /// Those that choose the cluster.
    pub flags: String,
    pub pool: &'a NodePool,
    pub plan: &'a Plan,
}

/// It has no `exit`, so that it can be pasted into a terminal.
pub fn render(patches: &[Patch]) -> String {
    let mut out = Screen::stdout();
    out.comment("", "A command fails, and changes nothing, if its NodePool has changed since this was printed. The others still run.");
    out.verbatim("failed=");
    for Patch { flags, pool, plan } in patches {
        let (name, patch) =
            (shell_word(&format!("nodepool/{}", pool.name)), shell_word(&compact(&operations(pool, plan))));
        out.verbatim(&format!("kubectl{flags} patch {name} --type json -p {patch} || failed=1"));
    }
    out.verbatim(r#"[ -z "$failed" ] || { echo "Some NodePools were not patched. Print the script again." >&2; false; }"#);
    out.into_text()
}

/// The resourceVersion would not do for the test, since it also changes with every node.
fn operations(pool: &NodePool, plan: &Plan) -> Vec<Value> {
    let step = |op: &str, path: &str, value: &Value| json!({"op": op, "path": path, "value": value});
    let (metadata, budgets) = (&pool.document["metadata"], "/spec/disruption/budgets");
    let mut all = match pool.origin {
        Origin::Stored => Vec::from(
            ["uid", "generation"].map(|key| step("test", &format!("/metadata/{key}"), &metadata[key])),
        ),
        Origin::Manifest if pool.states_budgets() => {
            vec![step("test", budgets, &pool.policy.written_budgets)]
        }
        Origin::Manifest => vec![step("test", budgets, &default_budgets())],
    };
    if pool.origin == Origin::Stored && metadata["annotations"].is_null() && !plan.annotations.is_empty() {
        let set =
            plan.annotations.iter().filter_map(|(key, value)| Some((key.clone(), json!(value.as_ref()?))));
        all.extend(
            [("test", Value::Null), ("add", Map::from_iter(set).into())]
                .map(|(op, value)| step(op, "/metadata/annotations", &value)),
        );
    } else {
        for (key, value) in &plan.annotations {
            let (path, old) =
                (format!("/metadata/annotations/{}", key.replace('/', "~1")), &metadata["annotations"][key]);
            all.push(step("test", &path, old));
            all.extend(
                value
                    .as_ref()
                    .map(|value| step("add", &path, &json!(value)))
                    .or((!old.is_null()).then(|| json!({"op": "remove", "path": path}))),
            );
        }
    }
    all.push(step("add", budgets, &json!(plan.budgets)));
    all
}
