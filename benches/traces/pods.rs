//! What pods add to the audit of 5,000 nodes, all of which have drifted.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use karpenter_audit::core::answers::rollout::Request;
use karpenter_audit::core::auditor::{Audit, Settings};
use karpenter_audit::core::basics::typed::When;
use karpenter_audit::sources::trace::{self, Reader};

use crate::common::report;
use crate::generated::{self, Objects};
use crate::{medians, replay_file, saved};

const AT: &str = "2027-01-04T00:00:00.000Z";
const CHANGES: usize = 200_000;

/// Each node has 30 pods. They are in Deployments of 20 with a PodDisruptionBudget, a tenth of which
/// allow nothing, except that every tenth workload is a StatefulSet, whose pods share no labels.
fn write(out: &mut dyn Write, nodes: usize, has_pods: bool, changes: usize) -> io::Result<()> {
    let cluster =
        generated::Rollout { objects: Objects::Whole, pools: 50, nodes, terminations: 0, events: 0 };
    cluster.write(out)?;
    cluster.write_drift(out)?;
    if !has_pods {
        return Ok(());
    }
    let mut line = |change: &str, rest: String| writeln!(out, r#"{{"at":"{AT}","type":"{change}",{rest}}}"#);
    for app in 0..nodes * 30 / 20 {
        let (team, allowed) = (app % 100, usize::from(app % 10 != 1));
        line(
            "ADDED",
            format!(
                r#""object":{{"kind":"PodDisruptionBudget","metadata":{{"name":"service-{app}","namespace":"team-{team}","uid":"{app:036}"}},"spec":{{"maxUnavailable":{allowed},"selector":{{"matchLabels":{{"app.kubernetes.io/name":"service-{app}"}}}}}},"status":{{"disruptionsAllowed":{allowed},"expectedPods":20,"currentHealthy":20,"desiredHealthy":19}}}}"#
            ),
        )?;
    }
    (0..nodes * 30).try_for_each(|index| line("ADDED", pod(index, nodes)))?;
    ["Pod", "PodDisruptionBudget"]
        .iter()
        .try_for_each(|kind| line("SYNCED", format!(r#""kind":"{kind}""#)))?;
    (0..changes).try_for_each(|change| line("MODIFIED", pod(change * 7_919 % (nodes * 30), nodes)))
}

fn pod(index: usize, nodes: usize) -> String {
    let (app, node) = (index / 20, index % nodes);
    let (name, team) = (format!("service-{app}-6d4cf56db6-{index:06}"), app % 100);
    let (owner, own_label) = match app % 10 {
        0 => (
            format!(r#""kind":"StatefulSet","name":"service-{app}""#),
            format!(r#""statefulset.kubernetes.io/pod-name":"{name}""#),
        ),
        _ => (
            format!(r#""kind":"ReplicaSet","name":"service-{app}-6d4cf56db6""#),
            r#""pod-template-hash":"6d4cf56db6""#.into(),
        ),
    };
    format!(
        r#""object":{{"kind":"Pod","metadata":{{"name":"{name}","namespace":"team-{team}","uid":"{index:036}","labels":{{"app.kubernetes.io/name":"service-{app}","app.kubernetes.io/instance":"production","app.kubernetes.io/version":"1.42.0",{own_label}}},"ownerReferences":[{{"apiVersion":"apps/v1",{owner},"controller":true}}]}},"spec":{{"nodeName":"node-{node}"}},"status":{{"phase":"Running","startTime":"{AT}","conditions":[{{"type":"Ready","status":"True","lastTransitionTime":"{AT}"}}]}}}}"#
    )
}

pub fn measure() {
    let trace = |nodes, has_pods, changes| saved(&move |out| write(out, nodes, has_pods, changes));
    let (without, with) = (trace(5_000, false, 0), trace(5_000, true, 0));
    let more = replay_file(&with).1 - replay_file(&without).1;
    report("150,000 pods", &format!("{more:.1} MiB more"), more <= 50.0);

    let mut audit = Audit::new(Settings::default());
    trace::play(&mut Reader::open(File::open(with.path()).unwrap()).unwrap(), &mut audit, None, drop)
        .unwrap();
    let request = Request { deadline: When::parse("20m").ok(), ..Request::default() };
    let [state, whole] = medians(|| {
        let started = Instant::now();
        let (view, copied) = (audit.view(), started.elapsed());
        assert!(view.rollout(request.clone()).blockers.len() > 500);
        [copied, started.elapsed()].map(|time| time.as_secs_f64() * 1e3)
    });
    report(
        "rollout over them",
        &format!("{whole:.0} ms, {state:.0} ms of it on the audit's thread"),
        whole < 1e3,
    );

    let [small, large] = [500, 5_000].map(|nodes| {
        let (still, changing) = (trace(nodes, true, 0), trace(nodes, true, CHANGES));
        medians(|| [replay_file(&changing).0 - replay_file(&still).0])[0] * 1e6 / CHANGES as f64
    });
    report(
        "a pod's change among 15,000 and 150,000",
        &format!("{small:.1} µs and {large:.1} µs"),
        large <= small * 1.5,
    );
}
