//! The answer of `safe`, and what a freeze cannot stop, in words.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use crate::core::answers::safety::{Doubt, Ground, Safety, Threat, ThreatKind};
use crate::core::audit::history::MAX_CLOCK_OFFSET;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::text::{count, list};
use crate::core::basics::time::{Time, rough};
use crate::core::basics::{Name, duration};

const LISTED: usize = 1_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ToldSafety {
    pub safe: bool,
    pub at: Time,
    pub until: Time,
    /// Why there is no answer.
    pub errors: Vec<String>,
    pub threats: Vec<ToldThreat>,
    pub left_out: usize,
    /// The start of the first of `chances`.
    pub next_safe_at: Option<Time>,
    pub chances: Spans,
    pub nodepools: usize,
    pub spot_nodes: usize,
    pub not_covered: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToldThreat {
    pub kind: ThreatKind,
    /// Set in a fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub nodepool: Name,
    pub nodeclaim: Option<Name>,
    pub from: Time,
    pub summary: String,
}

impl ToldSafety {
    pub fn of(safety: Safety) -> Self {
        let reader = Reader::at(safety.span.start);
        let told = |one: &Threat| ToldThreat {
            kind: one.ground.kind(),
            cluster: None,
            nodepool: one.nodepool.clone(),
            nodeclaim: one.nodeclaim.clone(),
            from: one.from,
            summary: threat(one, reader),
        };
        let all = Self {
            safe: safety.is_safe(),
            at: safety.span.start,
            until: safety.span.end,
            errors: safety.doubt.iter().map(|one| doubt(one, reader)).collect(),
            threats: safety.threats.iter().take(LISTED).map(told).collect(),
            left_out: safety.threats.len().saturating_sub(LISTED),
            next_safe_at: None,
            chances: safety.chances,
            nodepools: safety.pools,
            spot_nodes: safety.spot_nodes,
            not_covered: not_covered(safety.may_repair),
        };
        all.concluded()
    }

    /// `own` is that of one more cluster, or why it gave none.
    pub fn add(mut self, cluster: &str, own: Result<Self, String>) -> Self {
        let own = own.unwrap_or_else(|error| Self { errors: vec![error], ..Self::default() });
        let busy =
            Spans::from_iter([Span { start: Time::MIN_UTC, end: Time::MAX_UTC }]).without(&own.chances);
        self.errors.extend(own.errors.iter().map(|error| format!("{cluster}: {error}")));
        self.threats
            .extend(own.threats.into_iter().map(|one| ToldThreat { cluster: Some(cluster.into()), ..one }));
        self.threats.sort_by_key(|one| one.from);
        Self {
            safe: self.safe && own.safe,
            left_out: self.left_out + own.left_out,
            chances: self.chances.without(&busy),
            nodepools: self.nodepools + own.nodepools,
            spot_nodes: self.spot_nodes + own.spot_nodes,
            not_covered: [self.not_covered, own.not_covered].concat().into_iter().unique().collect(),
            ..self
        }
        .concluded()
    }

    /// That of a fleet without a cluster, to which each is then added.
    pub fn of_no_cluster(Span { start: at, end: until }: Span) -> Self {
        let chances = Spans::from_iter([Span { start: at, end: Time::MAX_UTC }]);
        Self { safe: true, at, until, chances, ..Self::default() }
    }

    fn concluded(mut self) -> Self {
        self.chances = self
            .chances
            .iter()
            .filter(|one| self.errors.is_empty() && one.length() >= self.until - self.at)
            .collect();
        self.next_safe_at = self.chances.iter().next().map(|first| first.start);
        self
    }

    pub fn headline(&self) -> String {
        let (reader, pools) = (Reader::at(self.at), count(self.nodepools, "NodePool"));
        let span = format!("from {} until {}", reader.time(self.at), reader.time(self.until));
        match () {
            () if !self.errors.is_empty() => {
                format!("Unknown: it cannot be shown that Karpenter will leave the nodes alone {span}.")
            }
            () if self.safe => {
                format!("Yes: Karpenter will not drift, consolidate or expire a node of {pools} {span}.")
            }
            () => format!("No: Karpenter can remove a node {span}."),
        }
    }

    /// When the answer will be yes. `None` unless it is no.
    pub fn outlook(&self) -> Option<String> {
        let has = |kinds: &[ThreatKind]| self.threats.iter().any(|one| kinds.contains(&one.kind));
        let (reader, is_going) =
            (Reader::at(self.at), has(&[ThreatKind::Marked, ThreatKind::Leaving, ThreatKind::Repair]));
        let freeze = format!("`karpenter-audit plan --freeze {}h`", (self.until - self.at).num_hours() + 1);
        (!self.safe && self.errors.is_empty()).then(|| match self.next_safe_at {
            Some(at) if at <= self.at => {
                "It will be yes once those nodes have gone, if enough of the freeze is then left.".into()
            }
            Some(at) if is_going => {
                format!("It will be yes from {}, if those nodes have gone by then.", reader.when(at))
            }
            Some(at) => {
                format!("It will be yes from {}, unless a node is still being removed then.", reader.when(at))
            }
            None if has(&[ThreatKind::BudgetOpen]) => {
                format!("The schedules leave no such time in the coming year. {freeze} makes one.")
            }
            None => "It will not be yes in the coming year, unless the NodePools are changed.".into(),
        })
    }
}

pub fn threat(Threat { ground, nodepool, nodeclaim, from }: &Threat, reader: Reader) -> String {
    let node = nodeclaim.as_deref().unwrap_or_default();
    let node = if nodepool.is_empty() { node.into() } else { format!("{node} in {nodepool}") };
    let when = |word: &str| {
        if *from <= reader.now { "now".into() } else { format!("{word} {}", reader.when(*from)) }
    };
    match ground {
        Ground::Open(reasons) => {
            format!("The budgets of {nodepool} allow disruption for {} {}.", list(reasons), when("from"))
        }
        Ground::Deciding(until) => format!(
            "The budgets of {nodepool} are 0, but may have had room a moment ago. Karpenter can still carry out what it decided then, until {}.",
            reader.when(*until)
        ),
        Ground::Marked => {
            format!("{node} is already marked, and Karpenter does not check the budgets again.")
        }
        Ground::Leaving => format!("{node} is already being drained."),
        Ground::PoolDeleted => format!("The NodePool {nodepool} is being deleted, with all its nodes."),
        Ground::ScalingDown(nodes) => format!(
            "The static NodePool {nodepool} is scaling down by {}, which ignores budgets.",
            count(nodes, "node")
        ),
        Ground::Expires => format!("{node} expires {}, which ignores budgets.", when("at")),
        Ground::NewNodesExpire(life) => format!(
            "A node that {nodepool} launches expires after {}, which ignores budgets.",
            duration::format(*life)
        ),
        Ground::Unhealthy(condition) => {
            format!("{node} is unhealthy ({condition}), and can be repaired {}.", when("from"))
        }
        Ground::Rebooting => format!("{node} is being rebooted, and is deleted if that fails."),
    }
}

/// What nothing shows beforehand.
pub fn not_covered(may_repair: bool) -> Vec<String> {
    let all = [
        Some("the cloud's interruptions, such as of spot capacity"),
        may_repair.then_some("the repair of a node that becomes unhealthy later"),
        Some("whoever edits a NodePool or deletes a node"),
    ];
    all.into_iter().flatten().map(Into::into).collect()
}

/// `not_covered` as a sentence.
pub fn caveat(not_covered: &[String], spot_nodes: usize) -> String {
    let spot = (spot_nodes > 0).then(|| format!(" Spot capacity is behind {}.", count(spot_nodes, "node")));
    format!("This does not cover: {}.{}", not_covered.join("; "), spot.unwrap_or_default())
}

fn doubt(doubt: &Doubt, reader: Reader) -> String {
    match doubt {
        Doubt::Unread => "some NodePools, NodeClaims or Nodes cannot be read".into(),
        Doubt::Stale(None) => "the watches have not been shown to be current yet".into(),
        Doubt::Stale(Some(at)) => {
            format!("the watches were last shown to be current {} ago", reader.away(*at))
        }
        Doubt::Clocks => format!(
            "the clock of whoever read the cluster is over {} from the API server's",
            rough(MAX_CLOCK_OFFSET)
        ),
        Doubt::NoSuchPool(name) => format!("there is no NodePool {name:?}"),
        Doubt::NotUnderstood(pool, why) => format!("the budgets of {pool} are not understood: {why}"),
    }
}
