//! The traces that are measured.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};

use chrono::{SecondsFormat, TimeDelta};
use itertools::Itertools;
use karpenter_audit::core::basics::time::{self, Time};

const KINDS: [&str; 4] = ["NodePool", "NodeClaim", "Node", "Event"];
const TAINT: &str = r#"{"key":"karpenter.sh/disrupted","effect":"NoSchedule"}"#;
const BUDGETS: &str =
    r#"[{"nodes":"20%"},{"nodes":"0","schedule":"0 9 * * mon-fri","duration":"8h","reasons":["Empty"]}]"#;

fn start() -> Time {
    time::parse("2027-01-04T00:00:00Z").unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objects {
    /// With the labels, requirements, conditions and images of the cluster benchmark's.
    Whole,
    /// Only what the audit cannot do without, which keeps a very long trace short.
    Bare,
}

/// A cluster whose every node is replaced once in ten minutes, so that a tenth is always under way.
pub struct Rollout {
    pub objects: Objects,
    pub pools: usize,
    pub nodes: usize,
    pub terminations: usize,
    /// They follow the terminations, at a thousand a second.
    pub events: usize,
}

impl Rollout {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut line = |at: &str, change: &str, rest: String| {
            writeln!(out, r#"{{"at":"{at}","type":"{change}",{rest}}}"#)
        };
        let (shapes, first, nodes) = (Shapes::new(self), self.at(0), self.nodes);
        (0..self.pools).try_for_each(|index| line(&first, "ADDED", shapes.pool(index)))?;
        for index in 0..nodes {
            line(&first, "ADDED", shapes.claim(index, "", ""))?;
            line(&first, "ADDED", shapes.node(index, ""))?;
        }
        KINDS.iter().try_for_each(|kind| line(&first, "SYNCED", format!(r#""kind":"{kind}""#)))?;

        let marked = |step| format!(",{}", condition("DisruptionReason", "True", "Drifted", &self.at(step)));
        for step in 0..self.terminations {
            let now = self.at(step);
            line(&now, "MODIFIED", shapes.node(step, TAINT))?;
            line(&now, "MODIFIED", shapes.claim(step, "", &marked(step)))?;
            line(&now, "ADDED", shapes.claim(nodes + step, &format!(r#","creationTimestamp":"{now}""#), ""))?;
            line(&now, "ADDED", shapes.node(nodes + step, ""))?;
            if let Some(old) = step.checked_sub(nodes / 10) {
                line(
                    &now,
                    "DELETED",
                    shapes.claim(old, &format!(r#","deletionTimestamp":"{now}""#), &marked(old)),
                )?;
                line(&now, "DELETED", shapes.node(old, TAINT))?;
            }
        }
        // Every other one is about a claim that exists, and the rest each about a new name.
        for index in 0..self.events {
            let name = match index % 2 {
                0 => format!("claim-{}", self.terminations + index % nodes),
                _ => format!("ghost-{index}"),
            };
            let event = format!(
                r#""object":{{"kind":"Event","metadata":{{"name":"event-{index}"}},"involvedObject":{{"kind":"NodeClaim","name":"{name}"}},"reason":"DisruptionBlocked","message":"Pdb {index} prevents pod evictions"}}"#
            );
            line(&self.at(self.terminations + index * nodes / 600_000), "ADDED", event)?;
        }
        Ok(())
    }

    /// Makes every node of the start drift.
    pub fn write_drift(&self, out: &mut dyn Write) -> io::Result<()> {
        let (shapes, at) = (Shapes::new(self), self.at(0));
        let drifted = format!(",{}", condition("Drifted", "True", "AMIDrift", &at));
        (0..self.nodes).try_for_each(|index| {
            writeln!(out, r#"{{"at":"{at}","type":"MODIFIED",{}}}"#, shapes.claim(index, "", &drifted))
        })
    }

    fn at(&self, step: usize) -> String {
        let after = TimeDelta::milliseconds((step * 600_000 / self.nodes) as i64);
        (start() + after).to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

fn condition(kind: &str, status: &str, detail: &str, since: &str) -> String {
    format!(
        r#"{{"type":"{kind}","status":"{status}","reason":"{detail}","message":"{detail}","lastTransitionTime":"{since}"}}"#
    )
}

/// Each piece is empty for bare objects, and otherwise ends with a comma.
struct Shapes {
    pools: usize,
    labels: String,
    requirements: String,
    stages: String,
    pressures: String,
    images: String,
}

impl Shapes {
    fn new(rollout: &Rollout) -> Self {
        let piece = |text: String| if rollout.objects == Objects::Whole { text + "," } else { String::new() };
        let conditions = |kinds: &[&str], status| {
            piece(kinds.iter().map(|kind| condition(kind, status, kind, &rollout.at(0))).join(","))
        };
        let types = (0..60).map(|n| format!(r#""m{n}i.2xlarge""#)).join(",");
        let image = |n| {
            let name = format!("registry.example.com/team/service-{n}");
            format!(r#"{{"names":["{name}@sha256:{n:064}","{name}:v1.{n}.0"],"sizeBytes":50000000}}"#)
        };
        Self {
            pools: rollout.pools,
            labels: piece(
                (0..28).map(|n| format!(r#""example.com/instance-property-{n}":"value-{n}""#)).join(","),
            ),
            requirements: piece(format!(
                r#""spec":{{"expireAfter":"720h","requirements":[{{"key":"node.kubernetes.io/instance-type","operator":"In","values":[{types}]}}]}}"#
            )),
            stages: conditions(&["Launched", "Registered", "ConsistentStateFound", "Ready"], "True"),
            pressures: conditions(&["MemoryPressure", "DiskPressure", "PIDPressure"], "False"),
            images: piece(format!(r#""images":[{}]"#, (0..30).map(image).join(","))),
        }
    }

    fn object(&self, kind: &str, name: &str, index: usize, metadata: &str, rest: &str) -> String {
        // As long and as scattered as a real one.
        let uid = BuildHasherDefault::<DefaultHasher>::default().hash_one((name, index));
        let (labels, pool) = (&self.labels, index % self.pools);
        format!(
            r#""object":{{"kind":"{kind}","metadata":{{"name":"{name}-{index}","uid":"{uid:016x}-{index:019}","labels":{{{labels}"karpenter.sh/nodepool":"pool-{pool}","karpenter.sh/initialized":"true"}}{metadata}}},{rest}}}"#
        )
    }

    fn pool(&self, index: usize) -> String {
        self.object(
            "NodePool",
            "pool",
            index,
            "",
            &format!(r#""spec":{{"disruption":{{"budgets":{BUDGETS}}}}}"#),
        )
    }

    fn claim(&self, index: usize, metadata: &str, condition: &str) -> String {
        let Self { requirements, stages, .. } = self;
        let rest = format!(
            r#"{requirements}"status":{{"nodeName":"node-{index}","providerID":"aws:///eu-west-1a/i-{index:017x}","conditions":[{stages}{{"type":"Initialized","status":"True"}}{condition}]}}"#
        );
        self.object("NodeClaim", "claim", index, metadata, &rest)
    }

    fn node(&self, index: usize, taints: &str) -> String {
        let Self { images, pressures, .. } = self;
        let rest = format!(
            r#""spec":{{"providerID":"aws:///eu-west-1a/i-{index:017x}","taints":[{taints}]}},"status":{{{images}"conditions":[{pressures}{{"type":"Ready","status":"True"}}]}}"#
        );
        self.object("Node", "node", index, "", &rest)
    }
}
