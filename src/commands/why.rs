use std::sync::Arc;

use anyhow::{Context, bail};
use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::asked::{Answer, Asked};
use super::{Format, Outcome, print, print_json};
use crate::core::audit::{Audit, Listing, Report};
use crate::core::diagnoses::workload::{Subject, TERMINATIONS_SHOWN, WorkloadAnswer};
use crate::core::terminations::Termination;
use crate::core::words::url_segment;
use crate::outputs::terminal;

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
        let (kind, name) = self.name.trim().rsplit_once('/').unwrap_or(("", self.name.trim()));
        match Subject::new(kind, name, self.namespace.as_deref()) {
            Some(subject) => self.workload(subject),
            None if self.namespace.is_some() && !kind.to_lowercase().starts_with("node") => {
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
        let is_named = |one: &Termination| {
            [Some(&one.uid), Some(&one.nodeclaim), one.node.as_ref()].contains(&Some(&name.into()))
        };
        let answer = match self.ask(&format!("why/{}", url_segment(name)), on_its_node, is_named)? {
            (Answer::Exporters(answer), _) => answer,
            (Answer::Own(audit), latest) => audit.why(name, latest.into_iter().next()),
        };
        let answer = answer.with_context(|| format!("no Node or NodeClaim named {name:?} is known. Either Karpenter does not manage it, or it was removed before the recorded history begins"))?;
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

    /// With the latest wanted terminations that our own audit has listed, the latest first.
    fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        pods: impl FnOnce(&Audit) -> String,
        is_wanted: impl Fn(&Termination) -> bool,
    ) -> anyhow::Result<(Answer<T>, Vec<Termination>)> {
        let mut listed = Listing::default();
        let query = [("namespace", self.namespace.clone())];
        let answer = self.asked.ask((route, &query), pods, |report| match &report {
            Report::Listed { termination, .. } if !is_wanted(termination) => {
                _ = listed.0.remove(&termination.uid)
            }
            _ => listed.follow(&report),
        })?;
        let latest = listed.0.into_values().k_largest_by_key(TERMINATIONS_SHOWN, |one| one.time());
        Ok((answer, latest.map(Arc::unwrap_or_clone).collect()))
    }
}

/// Escapes what has a meaning in a field selector.
fn field_value(text: &str) -> String {
    text.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}
