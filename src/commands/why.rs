use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::asked::{Answer, Asked};
use super::{Format, Outcome, print, print_json};
use crate::core::audit::{Audit, Listing, Report};
use crate::core::diagnoses::workload::{Subject, TERMINATIONS_SHOWN, WorkloadAnswer};
use crate::core::search::{Matches, Term};
use crate::core::terminations::Termination;
use crate::core::words::{either, url_segment};
use crate::outputs::terminal;

const SUGGESTED: usize = 8;
const EXAMPLES: &str = "\
Examples:
  karpenter-audit why ip-10-0-3-17.eu-west-1.compute.internal
  karpenter-audit why deployment/cart -n shop
  karpenter-audit why general-x7k2p --trace night.jsonl.gz

The command asks the cluster's exporter through the API server. Without an exporter, it can describe only the cluster's present state.";

/// Explain why a node was removed or is still there, or what disrupted a pod and what could next
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Why {
    /// A Node's or a NodeClaim's name, or pod/NAME, deployment/NAME, statefulset/NAME or job/NAME
    #[arg(value_name = "NAME")]
    name: String,
    /// The namespace of the pod or workload [default: any]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Why {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        // kubectl prints names as `node/NAME`.
        let typed = self.name.trim().to_lowercase();
        let (kind, name) = typed.rsplit_once('/').unwrap_or(("", &typed));
        match Subject::new(kind, name, self.namespace.as_deref()) {
            Some(subject) => self.workload(subject),
            None if self.namespace.is_some() && !kind.starts_with("node") => {
                bail!("with a namespace, give pod/NAME, deployment/NAME, statefulset/NAME or job/NAME")
            }
            None => self.node(name),
        }
    }

    fn node(&self, name: &str) -> anyhow::Result<Outcome> {
        let on_its_node = |audit: &Audit| {
            let claim = audit.history().claims().find(|claim| claim.object.meta.name == name);
            format!("spec.nodeName={}", field_value(claim.map_or(name, |claim| claim.label())))
        };
        let (term, mut similar) = (Term::parse(name, None), BTreeMap::new());
        let is_named = |one: &Termination| {
            if term.finds(one) && similar.len() < SUGGESTED {
                similar.insert(one.uid.clone(), one.clone());
            }
            [Some(&one.uid), Some(&one.nodeclaim), one.node.as_ref()].contains(&Some(&name.into()))
        };
        let (asked, latest) = self.ask(&format!("why/{}", url_segment(name)), on_its_node, is_named)?;
        let answer = match asked {
            Answer::Exporters(answer) => answer.ok_or_else(|| self.exporters_matches(name)),
            Answer::Own(audit) => audit.why(name, latest.into_iter().next()).ok_or_else(|| {
                let mut matches = Matches::of(audit.history(), &term);
                matches.add_past(similar.into_values().collect(), Vec::new());
                matches.names()
            }),
        };
        let answer = answer.map_err(|matches| unknown_node(name, &matches))?;
        match self.output {
            Format::Text => print(&terminal::why::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(Outcome::Fine)
    }

    fn workload(&self, subject: Subject) -> anyhow::Result<Outcome> {
        let namespace = self
            .namespace
            .as_deref()
            .map(|namespace| format!(",metadata.namespace={}", field_value(namespace)));
        let in_its_namespace = |_: &Audit| format!("spec.nodeName!={}", namespace.unwrap_or_default());
        let route = format!("why/{}/{}", subject.kind, url_segment(&subject.name));
        let answer = match self.ask(&route, in_its_namespace, |one| subject.hit_by(one).next().is_some())? {
            (Answer::Exporters(answer), _) => answer,
            (Answer::Own(audit), hits) => WorkloadAnswer::of(audit.history(), subject.clone(), hits),
        };
        let answer = answer.with_context(|| {
            format!("no {subject} is known. It has no pod on a node, and no recorded termination affected it")
        })?;
        match self.output {
            Format::Text => print(&terminal::workload::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(if answer.pods.is_none() && answer.terminations.is_empty() {
            Outcome::Incomplete
        } else {
            Outcome::Fine
        })
    }

    /// None from an exporter that is too old to search.
    fn exporters_matches(&self, text: &str) -> Vec<String> {
        let query = [("q", Some(text.into()))];
        match self.asked.ask::<Value>(("search", &query), |_| "metadata.name=".into(), drop) {
            Ok(Answer::Exporters(Some(mut found))) => {
                serde_json::from_value(found["matches"].take()).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    /// With the latest wanted terminations that our own audit has listed, the latest first.
    fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        pods: impl FnOnce(&Audit) -> String,
        mut is_wanted: impl FnMut(&Termination) -> bool,
    ) -> anyhow::Result<(Answer<T>, Vec<Termination>)> {
        let mut listed = Listing::default();
        let query = [("namespace", self.namespace.clone())];
        let answer = self.asked.ask((route, &query), pods, |report| match &report {
            Report::Listed { termination, .. } if !is_wanted(termination) => {
                _ = listed.0.remove(&termination.id())
            }
            _ => listed.follow(&report),
        })?;
        let latest = listed.0.into_values().k_largest_by_key(TERMINATIONS_SHOWN, |one| one.time());
        Ok((answer, latest.map(Arc::unwrap_or_clone).collect()))
    }
}

/// A similar name is only offered: a script must not get the answer for another node.
fn unknown_node(name: &str, matches: &[String]) -> anyhow::Error {
    let askable = matches.iter().filter(|one| !one.starts_with("nodepool/")).collect_vec();
    let hint = match askable.len() {
        0 => {
            "Either Karpenter does not manage it, or it was removed before the recorded history begins".into()
        }
        _ => {
            format!("Did you mean {}?", either(askable.iter().take(SUGGESTED).map(|one| format!("`{one}`"))))
        }
    };
    anyhow!("no Node or NodeClaim named {name:?} is known. {hint}")
}

/// Escapes what has a meaning in a field selector.
fn field_value(text: &str) -> String {
    text.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}
