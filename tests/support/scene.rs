//! Writes a trace step by step, for what no recording holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::{Audit, EarlierClaims, Forecaster, Listing, Report, Settings, Snapshot};
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::core::basics::typed::When;
use karpenter_audit::outputs::metrics::{self, Exposition};
use karpenter_audit::sources::trace::{self, Reader};
use serde_json::{Value, json};

use super::objects::{self, condition, set_condition, set_initialized, set_taint};
use super::served::{self, served};
use karpenter_audit::core::answers::impact::Outage;
use karpenter_audit::outputs::words::{self, node::ToldNode};

pub const KINDS: [&str; 4] = ["NodePool", "NodeClaim", "Node", "Event"];
pub const WORKLOADS: [&str; 2] = ["Pod", "PodDisruptionBudget"];
/// A Monday.
pub const START: &str = "2026-03-02T12:00:00Z";
/// Every mark and deletion is counted within this time.
const RUN_ON: TimeDelta = TimeDelta::seconds(21);

pub struct Scene {
    pub now: Time,
    /// How far the cluster's clock is ahead of the watcher's.
    pub skew: TimeDelta,
    pub lines: Vec<Value>,
    objects: BTreeMap<(String, String), Value>,
    blind: BTreeSet<&'static str>,
    silent: Vec<(&'static str, Time)>,
    uids: u64,
}

pub struct Played {
    pub audit: Audit,
    /// The earliest first.
    pub outages: Vec<Outage>,
    /// By NodeClaim, without those of `taken_back`.
    pub terminations: BTreeMap<String, Arc<Termination>>,
    /// The records of marks that were taken back.
    pub taken_back: Vec<Arc<Termination>>,
    pub announced: Vec<Arc<Termination>>,
    /// The pool of each check that was asked for.
    pub checks: Vec<String>,
}

impl Played {
    pub fn of(trace: Vec<u8>, until: Option<Time>) -> Self {
        Self::after(Vec::new(), trace, until)
    }

    /// As a run that starts from an earlier one's ledger.
    pub fn after(earlier: EarlierClaims, trace: Vec<u8>, until: Option<Time>) -> Self {
        let mut audit = Audit::new(Settings::default());
        audit.inherit_claims(earlier);
        let mut reports = Vec::new();
        trace::play(&mut Reader::open(Cursor::new(trace)).unwrap(), &mut audit, until.map(When::At), |one| {
            reports.push(one)
        })
        .unwrap();
        Self::from_reports(audit, reports)
    }

    pub fn from_reports(audit: Audit, reports: Vec<Report>) -> Self {
        let (mut listed, mut announced, mut checks) = (Listing::default(), Vec::new(), Vec::new());
        for report in reports {
            listed.follow(&report);
            match report {
                Report::Listed { termination, announce: true, .. } => announced.push(termination),
                Report::CheckWanted { pool, .. } => checks.push(pool.to_string()),
                _ => {}
            }
        }
        let (taken_back, latest): (Vec<_>, Vec<_>) =
            listed.terminations.into_values().partition(|one| one.unmarked_at.is_some());
        let terminations = latest.into_iter().map(|one| (one.nodeclaim.to_string(), one)).collect();
        Self {
            audit,
            terminations,
            outages: listed.outages.into_values().collect(),
            taken_back,
            announced,
            checks,
        }
    }

    /// By NodeClaim, and then by time.
    pub fn records(&self) -> impl Iterator<Item = &Arc<Termination>> {
        let all = self.taken_back.iter().chain(self.terminations.values());
        all.sorted_by_key(|one| (&one.nodeclaim, one.time()))
    }

    /// `NODECLAIM cause verdict` for each record.
    pub fn gists(&self) -> Vec<String> {
        self.records().map(|one| format!("{} {} {}", one.nodeclaim, one.cause, one.verdict)).collect()
    }

    /// `NODECLAIM violation` for each that is only suspected.
    pub fn suspicions(&self) -> Vec<String> {
        self.records().filter_map(|one| Some(format!("{} {}", one.nodeclaim, one.suspected?))).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        Forecaster::default().snapshot(&self.audit.view())
    }

    /// What `why` tells of a node that is still there.
    pub fn why(&self, name: &str) -> ToldNode {
        ToldNode::of(self.audit.view().node(name, None).unwrap(), words::Reader::at(self.audit.now()))
    }

    pub fn metrics(&self) -> String {
        let snapshot = self.snapshot();
        let risks = self.audit.view().count_risks(snapshot.findings());
        metrics::render(snapshot, risks, None, Exposition::Text)
    }
}

pub fn json_lines(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

impl Scene {
    pub fn empty() -> Self {
        let now = time::parse(START).unwrap();
        let mut scene = Self {
            now,
            skew: TimeDelta::zero(),
            lines: Vec::new(),
            objects: BTreeMap::new(),
            blind: BTreeSet::new(),
            silent: Vec::new(),
            uids: 0,
        };
        scene.relist(&KINDS);
        scene
    }

    /// The pool `p` with the NodeClaims `a` to `d`, watched for five minutes.
    pub fn with(budgets: Value) -> Self {
        let mut scene = Self::empty();
        scene.add(objects::pool("p", budgets)).launch("p", &["a", "b", "c", "d"]).wait(300);
        scene
    }

    /// What `serve` has recorded by now.
    pub fn recording(&self) -> Vec<Value> {
        self.recording_until(self.now)
    }

    fn recording_until(&self, end: Time) -> Vec<Value> {
        served(&[&self.lines[..], &[json!({"at": end, "type": "TICK"})]].concat(), &self.silent)
    }

    /// As `serve` concludes it, if it goes on for long enough to judge all that has happened.
    pub fn play(&self) -> Played {
        Played::of(json_lines(&self.recording_until(self.now + RUN_ON)), None)
    }

    /// As a running exporter would have it now, with nothing concluded early.
    pub fn play_so_far(&self) -> Played {
        Played::of(json_lines(&self.recording_until(self.now + TimeDelta::days(1))), Some(self.now))
    }

    /// As it is judged from its lines alone, which is the format of an earlier release.
    pub fn play_as_written(&self) -> Played {
        Played::of(json_lines(&self.lines), None)
    }

    /// The time by the cluster's clock.
    pub fn stamp(&self) -> String {
        time::stamp(self.now + self.skew)
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += TimeDelta::seconds(seconds);
        self
    }

    pub fn line(&mut self, mut line: Value) -> &mut Self {
        line["at"] = json!(self.now);
        self.lines.push(line);
        self
    }

    fn deliver(&mut self, change: &str, object: Value) -> &mut Self {
        if self.blind.contains(object["kind"].as_str().unwrap()) {
            self
        } else {
            self.line(json!({"type": change, "object": object}))
        }
    }

    fn key(kind: &str, name: &str) -> (String, String) {
        (kind.into(), if kind == "Node" { format!("node-{name}") } else { name.into() })
    }

    pub fn get(&self, kind: &str, name: &str) -> &Value {
        &self.objects[&Self::key(kind, name)]
    }

    pub fn add(&mut self, mut object: Value) -> &mut Self {
        self.uids += 1;
        object["metadata"]["uid"] = json!(format!("uid-{}", self.uids));
        object["metadata"]["creationTimestamp"] = json!(self.stamp());
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.objects.insert((text(&object["kind"]), text(&object["metadata"]["name"])), object.clone());
        self.deliver("ADDED", object)
    }

    pub fn edit(&mut self, kind: &str, name: &str, change: impl FnOnce(&mut Value)) -> &mut Self {
        let object = self.objects.get_mut(&Self::key(kind, name)).unwrap();
        change(object);
        let object = object.clone();
        self.deliver("MODIFIED", object)
    }

    pub fn remove(&mut self, kind: &str, name: &str) -> &mut Self {
        let object = self.objects.remove(&Self::key(kind, name)).unwrap();
        self.deliver("DELETED", object)
    }

    pub fn launch(&mut self, pool: &str, names: &[&str]) -> &mut Self {
        let now = self.stamp();
        names.iter().fold(self, |scene, name| {
            scene.add(objects::claim(pool, name, &now)).add(objects::node(pool, name, &now))
        })
    }

    /// A node that has joined, but is not yet Ready or initialized.
    pub fn boot(&mut self, pool: &str, name: &str) -> &mut Self {
        let now = self.stamp();
        let (mut claim, mut node) = (objects::claim(pool, name, &now), objects::node(pool, name, &now));
        set_condition(&mut claim, "Initialized", None);
        set_condition(&mut node, "Ready", Some(condition("Ready", "False", "KubeletNotReady", &now)));
        set_initialized(&mut node, false);
        self.add(claim).add(node)
    }

    pub fn set_budgets(&mut self, pool: &str, budgets: Value) -> &mut Self {
        self.edit("NodePool", pool, |pool| pool["spec"]["disruption"]["budgets"] = budgets)
    }

    pub fn annotate(&mut self, pool: &str, key: &str, value: &str) -> &mut Self {
        self.edit("NodePool", pool, |pool| {
            pool["metadata"]["annotations"][format!("karpenter-audit/{key}")] = json!(value)
        })
    }

    pub fn set(&mut self, kind: &str, name: &str, what: &str, status: &str, detail: &str) -> &mut Self {
        let condition = condition(what, status, detail, &self.stamp());
        self.edit(kind, name, |object| set_condition(object, what, Some(condition)))
    }

    pub fn not_ready(&mut self, name: &str) -> &mut Self {
        self.set("Node", name, "Ready", "False", "KubeletNotReady")
    }

    pub fn drift(&mut self, name: &str) -> &mut Self {
        self.set("NodeClaim", name, "Drifted", "True", "AMIDrift")
    }

    pub fn taint(&mut self, name: &str, tainted: bool) -> &mut Self {
        self.edit("Node", name, |node| set_taint(node, tainted))
    }

    /// As Karpenter 1.2 and later does it.
    pub fn mark(&mut self, name: &str, reason: &str) -> &mut Self {
        self.taint(name, true).set("NodeClaim", name, "DisruptionReason", "True", reason)
    }

    pub fn unmark(&mut self, name: &str) -> &mut Self {
        self.taint(name, false)
            .edit("NodeClaim", name, |claim| set_condition(claim, "DisruptionReason", None))
    }

    /// As Karpenter 1.15 does it, up to where the node is down.
    pub fn begin_reboot(&mut self, name: &str) -> &mut Self {
        let now = self.stamp();
        self.edit("NodeClaim", name, |claim| {
            for (kind, detail) in [("DisruptionReason", "Unhealthy"), ("Rebooting", "RebootRequested")] {
                set_condition(claim, kind, Some(condition(kind, "True", detail, &now)));
            }
        });
        self.not_ready(name).set("NodeClaim", name, "Initialized", "Unknown", "Rebooting");
        self.edit("Node", name, |node| set_initialized(node, false))
    }

    /// `DisruptionReason` outlasts it.
    pub fn end_reboot(&mut self, name: &str) -> &mut Self {
        self.set("Node", name, "Ready", "True", "KubeletReady");
        self.set("NodeClaim", name, "Rebooting", "False", "RebootSucceeded");
        self.edit("Node", name, |node| set_initialized(node, true));
        self.set("NodeClaim", name, "Initialized", "True", "Initialized")
    }

    pub fn begin_deleting(&mut self, kind: &str, name: &str) -> &mut Self {
        let now = self.stamp();
        self.edit(kind, name, |object| object["metadata"]["deletionTimestamp"] = json!(now))
    }

    /// The claim's deletion, which Karpenter passes on to the Node.
    pub fn drain(&mut self, name: &str) -> &mut Self {
        self.begin_deleting("NodeClaim", name).begin_deleting("Node", name).taint(name, true)
    }

    pub fn terminate(&mut self, name: &str) -> &mut Self {
        self.set("NodeClaim", name, "InstanceTerminating", "True", "")
            .remove("Node", name)
            .remove("NodeClaim", name)
    }

    pub fn delete(&mut self, name: &str) -> &mut Self {
        self.drain(name).wait(1).terminate(name)
    }

    pub fn event(&mut self, claim: &str, reason: &str, message: &str) -> &mut Self {
        let name = format!("event-{}", self.uids);
        self.add(objects::event(&name, self.get("NodeClaim", claim), reason, message, &self.stamp()))
    }

    pub fn pod(&mut self, name: &str, app: &str, claim: &str) -> &mut Self {
        self.add(objects::pod(name, app, claim, &self.stamp()))
    }

    pub fn annotated_pod(&mut self, name: &str, app: &str, claim: &str, do_not_disrupt: &str) -> &mut Self {
        self.add(objects::do_not_disrupt(objects::pod(name, app, claim, &self.stamp()), do_not_disrupt))
    }

    /// Through the eviction API, which first sets the condition.
    pub fn evict(&mut self, pod: &str) -> &mut Self {
        self.set("Pod", pod, "DisruptionTarget", "True", "EvictionByEvictionAPI").delete_pod(pod)
    }

    pub fn delete_pod(&mut self, pod: &str) -> &mut Self {
        self.begin_deleting("Pod", pod).remove("Pod", pod)
    }

    pub fn scrape(&mut self, version: &str, series: &str) -> &mut Self {
        let body = format!("karpenter_build_info{{version=\"{version}\"}} 1\n{series}\n");
        self.line(json!({"type": "SCRAPE", "body": body}))
    }

    /// From now on this watch is shown current only by [`Self::current`].
    pub fn stop_probing(&mut self, kind: &'static str) -> &mut Self {
        self.silent.push((kind, self.now));
        self.tick()
    }

    /// The watch has passed a probe that was sent this many seconds ago.
    pub fn current(&mut self, kind: &str, age: i64) -> &mut Self {
        self.line(served::current(kind, self.now, self.now - TimeDelta::seconds(age)))
    }

    /// Does the steps now, but holds back what they write of this kind, and returns that.
    pub fn withhold(&mut self, kind: &str, steps: impl FnOnce(&mut Self) -> &mut Self) -> Vec<Value> {
        let start = self.lines.len();
        steps(self).lines.extract_if(start.., |line| line["object"]["kind"] == kind).collect()
    }

    pub fn release(&mut self, withheld: Vec<Value>) -> &mut Self {
        withheld.into_iter().fold(self, Self::line)
    }

    /// From here on the trace is in the format that has checks, but does not keep showing its watches current.
    pub fn with_proofs(&mut self) -> &mut Self {
        self.line(json!({"type": "STARTED", "proofs": true}))
    }

    /// A check of the pool that began this many seconds ago has passed.
    pub fn proof(&mut self, pool: &str, took: i64) -> &mut Self {
        self.line(json!({"type": "PROOF", "nodepool": pool, "as_of": self.now - TimeDelta::seconds(took)}))
    }

    pub fn tick(&mut self) -> &mut Self {
        self.line(json!({"type": "TICK"}))
    }

    pub fn gap(&mut self, kinds: &[&'static str]) -> &mut Self {
        self.blind.extend(kinds);
        kinds.iter().fold(self, |scene, kind| scene.line(json!({"type": "GAP", "kind": kind})))
    }

    pub fn relist(&mut self, kinds: &[&'static str]) -> &mut Self {
        for kind in kinds {
            self.blind.remove(kind);
            let listed: Vec<Value> =
                self.objects.values().filter(|object| object["kind"] == *kind).cloned().collect();
            listed.into_iter().for_each(|object| _ = self.deliver("ADDED", object));
            self.line(json!({"type": "SYNCED", "kind": kind}));
        }
        self
    }
}
