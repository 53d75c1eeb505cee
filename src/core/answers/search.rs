//! Finds NodePools, nodes, pods and workloads by a part of a name, as people type or paste it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::subject::Subject;
use crate::core::audit::history::History;
use crate::core::audit::terminations::{Instance, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::cron_job_of;

/// Of each sort, one more than this is looked for, which shows whether there are others.
pub const SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Anything,
    NodePools,
    Nodes,
    /// Pods and workloads, of one kind if that is given.
    Workloads(Option<Name>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub scope: Scope,
    /// In lower case, as the names of Kubernetes objects are.
    pub text: String,
    pub namespace: Option<Name>,
}

impl Term {
    /// Takes `NAME`, `KIND/NAME`, `NAMESPACE/NAME`, both together, or a provider ID.
    pub fn parse(typed: &str, namespace: Option<&str>) -> Self {
        let typed = typed.to_lowercase();
        let is_around = |one: char| "`'\"\u{200b}.,;:()".contains(one);
        let words = typed.split(|one: char| one == '/' || one == '=' || one.is_whitespace());
        let mut parts =
            words.map(|part| part.trim_matches(is_around)).filter(|part| !part.is_empty()).collect_vec();
        // As kubectl takes it, the namespace may come after the name.
        if let Some(flag) = parts.iter().position(|part| ["-n", "--namespace"].contains(part)) {
            parts.remove(flag);
            if flag < parts.len() {
                parts[..=flag].rotate_right(1);
            }
        }
        let text = parts.pop().unwrap_or_default().to_owned();
        let mut term = Self { scope: Scope::Anything, text, namespace: namespace.map(Into::into) };
        if typed.contains("://") {
            return Self { scope: Scope::Nodes, ..term };
        }
        for part in parts {
            match part.split('.').next().unwrap_or_default().trim_end_matches('s') {
                "no" | "node" | "nodeclaim" | "instance" => term.scope = Scope::Nodes,
                "nodepool" | "pool" => term.scope = Scope::NodePools,
                _ if let Some(subject) = Subject::new(part, "", None) => {
                    term.scope = Scope::Workloads(Some(subject.kind))
                }
                _ => term.namespace = Some(part.into()),
            }
        }
        if term.scope == Scope::Anything && term.namespace.is_some() {
            term.scope = Scope::Workloads(None);
        }
        term
    }

    /// The pod or workload that it names, if it gives a kind.
    pub fn subject(&self) -> Option<Subject> {
        let Scope::Workloads(Some(kind)) = &self.scope else { return None };
        Subject::new(kind, &self.text, self.namespace.as_deref())
    }

    pub fn seeks_nodes(&self) -> bool {
        matches!(self.scope, Scope::Anything | Scope::Nodes) && !self.text.is_empty()
    }

    pub fn seeks_workloads(&self) -> bool {
        matches!(self.scope, Scope::Anything | Scope::Workloads(_)) && !self.text.is_empty()
    }

    /// `name` is a pod's, or such as `Deployment/cart`. `None` unless it is sought and can be asked about.
    pub fn sought(&self, name: &str, namespace: &str) -> Option<Subject> {
        let (kind, name) = name.split_once('/').unwrap_or(("Pod", name));
        self.sought_as(kind, name, namespace)
    }

    fn sought_as(&self, kind: &str, name: &str, namespace: &str) -> Option<Subject> {
        let is_sought = name.contains(&self.text)
            && self.namespace.as_deref().is_none_or(|own| own == namespace)
            && !matches!(&self.scope, Scope::Workloads(Some(own)) if own != kind);
        is_sought.then(|| Subject::new(kind, name, Some(namespace)))?
    }

    pub fn finds(&self, termination: &Termination) -> bool {
        self.seeks_nodes() && FoundNode::past(termination).matches(self)
    }

    fn is_in(&self, name: &str) -> bool {
        name.to_lowercase().contains(&self.text)
    }
}

#[derive(Debug)]
pub struct FoundNode {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub instance: Option<Name>,
    pub nodepool: Name,
    pub is_present: bool,
    pub deleted_at: Option<Time>,
}

impl FoundNode {
    fn past(one: &Termination) -> Self {
        Self {
            nodeclaim: one.nodeclaim.clone(),
            node: one.node.clone(),
            instance: one.instance.as_ref().map(|instance| instance.id.clone()),
            nodepool: one.nodepool.clone(),
            is_present: false,
            deleted_at: one.deleted_at,
        }
    }

    fn matches(&self, term: &Term) -> bool {
        self.names().any(|name| term.is_in(name))
    }

    fn names(&self) -> impl Iterator<Item = &Name> {
        [&self.nodeclaim].into_iter().chain(&self.node).chain(&self.instance)
    }
}

#[derive(Debug, Default)]
pub struct Matches {
    pub pools: Vec<Name>,
    pub nodes: Vec<FoundNode>,
    pub workloads: Vec<Subject>,
}

pub enum Match<'a> {
    NodePool(&'a Name),
    Node(&'a FoundNode),
    Workload(&'a Subject),
}

impl Matches {
    /// Among what is in the cluster now. The shortest names come first, so a whole name is never cut off.
    pub fn of(history: &History, term: &Term) -> Self {
        let seeks_pools = matches!(term.scope, Scope::Anything | Scope::NodePools);
        let pools = history.pools().keys().filter(|name| seeks_pools && term.is_in(name));
        let claims = history.claims().filter(|claim| term.seeks_nodes() && claim.gone_at.is_none());
        let nodes = claims.map(|claim| FoundNode {
            nodeclaim: claim.object.meta.name.clone(),
            node: claim.object.node_name.clone(),
            instance: Instance::of(&claim.object).map(|instance| instance.id),
            nodepool: claim.object.meta.pool.clone(),
            is_present: true,
            deleted_at: None,
        });
        let mut named = BTreeSet::new();
        for (_, pod) in
            history.pods().filter(|_| term.seeks_workloads()).into_iter().flat_map(|pods| pods.all())
        {
            let (traits, workload) = (&pod.traits, pod.traits.workload.as_deref());
            let above =
                [("Namespace", Some(&*traits.namespace)), ("CronJob", workload.and_then(cron_job_of))];
            let above =
                above.into_iter().filter_map(|(kind, name)| term.sought_as(kind, name?, &traits.namespace));
            let sought = [&*pod.name]
                .into_iter()
                .chain(workload)
                .filter_map(|name| term.sought(name, &traits.namespace))
                .chain(above);
            named.extend(sought.map(|one| (one.name.len(), one.name, one.kind, one.namespace)));
            while named.len() > SHOWN + 1 {
                named.pop_last();
            }
        }
        Self {
            pools: pools.k_smallest_by_key(SHOWN + 1, |name| (name.len(), *name)).cloned().collect(),
            nodes: nodes
                .filter(|node| node.matches(term))
                .k_smallest_by_key(SHOWN + 1, |node| (node.nodeclaim.len(), node.nodeclaim.clone()))
                .collect(),
            workloads: named
                .into_iter()
                .map(|(_, name, kind, namespace)| Subject { kind, name, namespace })
                .collect(),
        }
    }

    /// Adds what only the ledger still knows.
    pub fn add_past(&mut self, terminations: Vec<Termination>, hit: Vec<Subject>) {
        for one in terminations {
            if self.nodes.iter().all(|node| node.nodeclaim != one.nodeclaim) {
                self.nodes.push(FoundNode::past(&one));
            }
        }
        for one in hit {
            if self.workloads.iter().all(|known| *known != one) {
                self.workloads.push(one);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Match<'_>> {
        let pools = self.pools.iter().map(Match::NodePool);
        pools.chain(self.nodes.iter().map(Match::Node)).chain(self.workloads.iter().map(Match::Workload))
    }

    /// Each as `KIND/NAME`, with `-n NAMESPACE` where that is known. `why` takes all but a NodePool.
    pub fn names(&self) -> Vec<String> {
        let name = |found| match found {
            Match::NodePool(name) => format!("nodepool/{name}"),
            Match::Node(node) => format!("nodeclaim/{}", node.nodeclaim),
            Match::Workload(one) => {
                let namespace = one
                    .namespace
                    .as_ref()
                    .filter(|_| !one.is_namespace())
                    .map(|namespace| format!(" -n {namespace}"));
                format!("{}/{}{}", one.kind.to_lowercase(), one.name, namespace.unwrap_or_default())
            }
        };
        self.all().map(name).collect()
    }

    /// The only match, or else the only one whose whole name was typed.
    pub fn meant(&self, term: &Term) -> Option<Match<'_>> {
        let is_whole = |found: &Match| match found {
            Match::NodePool(name) => **name == term.text,
            Match::Node(node) => node.names().any(|name| name.eq_ignore_ascii_case(&term.text)),
            Match::Workload(subject) => subject.name == term.text,
        };
        self.all().exactly_one().ok().or_else(|| self.all().filter(is_whole).exactly_one().ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_understood_however_it_is_typed_or_pasted() {
        let kind = |kind: &str| Scope::Workloads(Some(kind.into()));
        for (typed, scope, text, namespace) in [
            (" General-5275n ", Scope::Anything, "general-5275n", None),
            ("`web-1`.", Scope::Anything, "web-1", None),
            ("nodeclaim.karpenter.sh/web-1", Scope::Nodes, "web-1", None),
            ("node ip-10-0-0-1.ec2.internal", Scope::Nodes, "ip-10-0-0-1.ec2.internal", None),
            ("aws:///us-west-2a/i-0abc", Scope::Nodes, "i-0abc", None),
            ("NodePools/web", Scope::NodePools, "web", None),
            ("deploy/cart", kind("Deployment"), "cart", None),
            ("shop/cart-1", Scope::Workloads(None), "cart-1", Some("shop")),
            ("pod/shop/cart-1", kind("Pod"), "cart-1", Some("shop")),
            ("Pod \"shop/cart-1\"", kind("Pod"), "cart-1", Some("shop")),
            ("cart-1 -n shop", Scope::Workloads(None), "cart-1", Some("shop")),
            ("pod cart-1 --namespace=shop", kind("Pod"), "cart-1", Some("shop")),
            ("cart-1 -n", Scope::Anything, "cart-1", None),
            ("/", Scope::Anything, "", None),
        ] {
            let expected = Term { scope, text: text.into(), namespace: namespace.map(Into::into) };
            assert_eq!(Term::parse(typed, None), expected, "{typed}");
        }
    }
}
