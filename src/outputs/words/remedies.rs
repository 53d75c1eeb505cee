//! A remedy as advice, and as the commands that apply it.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::core::answers::impact::{Remedy, Step};
use crate::core::basics::text::{list, printable, shell_word};
use crate::core::basics::time::stamp;
use crate::core::karpenter::budget::Draft;
use crate::core::karpenter::pods::cron_job_of;
use crate::core::karpenter::pool::{DO_NOT_DISRUPT, slot};
use crate::core::review::lint::Finding;

/// A sentence or two for each step.
pub fn advice(remedy: &Remedy) -> Vec<String> {
    let is_patchable = Template::of(&remedy.owner.1).is_some();
    let sentence = |step: &Step| {
        match step {
        Step::Replicate => "Run two replicas, if it can run twice. With an autoscaler, raise its minimum instead.".into(),
        Step::AddPdb(Some(_)) => "Add a PodDisruptionBudget that lets one pod go at a time.".into(),
        Step::AddPdb(None) => "Add a PodDisruptionBudget with `maxUnavailable: 1` and the workload's own selector, which its pods' labels do not show.".into(),
        Step::PacePdb(name) => format!("Have the PodDisruptionBudget {name} let one pod go at a time."),
        Step::DeletePdbs(names) => format!("Delete the PodDisruptionBudget {}, or narrow its selector.", list(names)),
        Step::Protect if is_patchable => format!("Give its pods `{DO_NOT_DISRUPT}`, which keeps drift and consolidation away until they finish."),
        Step::Protect => format!("Annotate its pods with `{DO_NOT_DISRUPT}=true`, which keeps drift and consolidation away until they finish."),
        Step::Unprotect => format!("Remove `{DO_NOT_DISRUPT}` from its pods, which restarts them."),
        Step::TolerateOnly(_) => "Have it tolerate only the taints of its NodePool, so that Karpenter evicts it before the node ends. Keep any other toleration that it needs.".into(),
        Step::OnDemand => "Run it on on-demand nodes, since nothing protects a pod from a spot interruption. Its NodePool must allow those.".into(),
        Step::MakeResumable => "No annotation outlasts a terminationGracePeriod. Make the work resumable, or run it in a NodePool whose terminationGracePeriod is longer than the work takes.".into(),
        Step::MendPods => "Fix its pods that are not Ready, or give its PodDisruptionBudget `unhealthyPodEvictionPolicy: AlwaysAllow`.".into(),
        Step::AwaitEnd => "Nothing needs to change if you can wait. Otherwise, delete its pods on those nodes at a time that suits you.".into(),
        Step::AddWindow(pool) => format!("If it cannot run twice, choose when it may go down: give the NodePool {pool} a window with `karpenter-audit plan`."),
        Step::Stagger(..) => "Make the nodes drift well before then. Karpenter replaces them at the pace of the budgets, and the new ones expire as far apart.".into(),
        Step::ReplaceBefore(at) => format!("Delete those NodeClaims one at a time beforehand, or let drift replace them. `karpenter-audit rollout --deadline {}` says what is in its way.", stamp(*at)),
        Step::MendBudgets(_, finding) => finding.whole_advice(),
    }
    };
    remedy.steps.iter().map(sentence).collect()
}

/// Where a workload has its pods' template. A Job's cannot be changed.
struct Template {
    resource: String,
    path: &'static [&'static str],
}

impl Template {
    fn of(workload: &str) -> Option<Self> {
        if let Some(name) = cron_job_of(workload) {
            return Some(Self {
                resource: format!("cronjob/{name}"),
                path: &["spec", "jobTemplate", "spec", "template"],
            });
        }
        let (kind, name) = workload.split_once('/')?;
        ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout"].contains(&kind).then(|| Self {
            resource: format!("{}/{name}", kind.to_lowercase()),
            path: &["spec", "template"],
        })
    }
}

/// Shell commands, each with its YAML. It is empty if no step is an edit that can be written out.
pub fn commands(Remedy { owner: (namespace, workload), steps }: &Remedy) -> String {
    let (kubectl, template) = (format!("kubectl -n {}", shell_word(namespace)), Template::of(workload));
    let (mut own, mut others) = (json!({}), Vec::new());
    let mut set = |path: &[&str], value: Value| {
        if let Some(template) = &template {
            *slot(&mut own, &[template.path, path].concat()) = value;
        }
    };
    for step in steps {
        match step {
            Step::Protect => set(&["metadata", "annotations", DO_NOT_DISRUPT], json!("true")),
            Step::Unprotect => set(&["metadata", "annotations", DO_NOT_DISRUPT], Value::Null),
            Step::OnDemand => {
                set(&["spec", "nodeSelector", "karpenter.sh/capacity-type"], json!("on-demand"))
            }
            Step::TolerateOnly(taints) => {
                let toleration = |taint: &Value| json!({"key": taint["key"], "operator": "Exists", "effect": taint["effect"]});
                set(
                    &["spec", "tolerations"],
                    taints
                        .as_array()
                        .map(|all| Value::from_iter(all.iter().map(toleration)))
                        .unwrap_or_default(),
                )
            }
            Step::AddPdb(Some(selector)) => {
                let labels = selector
                    .split(',')
                    .filter_map(|label| label.split_once('='))
                    .map(|(key, value)| (key.into(), json!(value)));
                let pdb = json!({
                    "apiVersion": "policy/v1",
                    "kind": "PodDisruptionBudget",
                    "metadata": {"name": workload.rsplit('/').next(), "namespace": namespace},
                    "spec": {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": Map::from_iter(labels)}},
                });
                // Unlike `apply`, this cannot overwrite another of the same name.
                others.push(with_input("kubectl create -f -", &yaml(&pdb)));
            }
            Step::PacePdb(name) => others.push(patch(
                &kubectl,
                &format!("pdb/{name}"),
                &yaml(&json!({"spec": {"minAvailable": null, "maxUnavailable": 1}})),
            )),
            Step::DeletePdbs(names) => others.push(format!(
                "{kubectl} delete {}",
                names.iter().map(|name| shell_word(&format!("pdb/{name}"))).join(" ")
            )),
            Step::Stagger(pool, now) => {
                let edit = json!({"spec": {"template": {"metadata": {"annotations": {"staggered-at": stamp(*now)}}}}});
                others.push(patch("kubectl", &format!("nodepool/{pool}"), &yaml(&edit)))
            }
            Step::MendBudgets(pool, finding) => others.extend(
                budgets_patch(finding).map(|edit| patch("kubectl", &format!("nodepool/{pool}"), &edit)),
            ),
            Step::Replicate
            | Step::AddPdb(None)
            | Step::MakeResumable
            | Step::MendPods
            | Step::AwaitEnd
            | Step::ReplaceBefore(_)
            | Step::AddWindow(_) => {}
        }
    }
    if steps.iter().any(|step| matches!(step, Step::Replicate)) {
        own["spec"]["replicas"] = json!(2);
    }
    let own = template
        .filter(|_| own != json!({}))
        .map(|template| patch(&kubectl, &template.resource, &yaml(&own)));
    own.into_iter().chain(others).join("\n")
}

/// The advice as comments, and then the commands, so that a shell takes the whole.
pub fn script(remedy: &Remedy) -> String {
    let comments = advice(remedy).into_iter().map(|sentence| format!("# {}", printable(&sentence)));
    comments.chain([commands(remedy)]).join("\n").trim_end().into()
}

/// The merge patch that applies a lint finding's fix.
pub fn budgets_patch(finding: &Finding) -> Option<String> {
    let annotations = finding
        .annotations
        .iter()
        .map(|(key, value)| format!("    {}: {}\n", json!(key), json!(value)))
        .join("");
    let metadata = if annotations.is_empty() {
        annotations
    } else {
        format!("metadata:\n  annotations:\n{annotations}")
    };
    Some(format!(
        "{metadata}spec:\n  disruption:\n    budgets:\n      {}",
        Draft::yaml(finding.fix.as_ref()?).join("\n      ")
    ))
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| value.to_string())
}

fn patch(kubectl: &str, resource: &str, yaml: &str) -> String {
    with_input(
        &format!("{kubectl} patch {} --type merge --patch-file /dev/stdin", shell_word(resource)),
        yaml,
    )
}

/// The quotes keep the shell from expanding anything. No line of the YAML can end it, since every value is indented or follows its key.
fn with_input(command: &str, yaml: &str) -> String {
    format!("{command} <<'EOF'\n{}\nEOF", yaml.trim_end())
}
