//! Speed and memory of the audit on generated traces: `cargo bench --bench traces`.

mod common;

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use common::{median, memory, report};
use karpenter_audit::core::time::{self, Time};
use serde::de::IgnoredAny;

const KINDS: [&str; 4] = ["NodePool", "NodeClaim", "Node", "Event"];

type Trace<'a> = &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync);

/// The seconds and the peak MiB of one `replay`, of a file or else of what `trace` pipes in.
fn replay(path: &str, trace: Trace) -> (f64, f64) {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_karpenter-audit"));
    let mut child = command
        .args(["replay", path, "--output", "metrics"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| trace(&mut BufWriter::with_capacity(1 << 16, stdin)).unwrap());
        let mut peak = 0.0;
        while let Some(mib) = memory(child.id(), "VmHWM") {
            peak = mib;
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success());
        (started.elapsed().as_secs_f64(), peak)
    })
}

/// Writes the trace to a file first, so that making it is not timed. Also times a mere skim.
fn timed(trace: Trace) -> (f64, f64, f64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    trace(&mut BufWriter::new(file.as_file())).unwrap();
    let skim = || {
        let (started, mut reader, mut line) =
            (Instant::now(), BufReader::with_capacity(1 << 16, File::open(&file).unwrap()), String::new());
        while reader.read_line(&mut line).unwrap() > 0 {
            serde_json::from_str::<IgnoredAny>(&line).unwrap();
            line.clear();
        }
        started.elapsed().as_secs_f64()
    };
    let runs: Vec<_> = (0..5).map(|_| (replay(file.path().to_str().unwrap(), &|_| Ok(())), skim())).collect();
    (
        median(runs.iter().map(|run| run.0.0).collect()),
        runs[0].0.1,
        median(runs.iter().map(|run| run.1).collect()),
    )
}

/// A real recording, once on each of many days.
fn recorded(out: &mut dyn Write, days: i64) -> io::Result<()> {
    let text = io::read_to_string(flate2::read::GzDecoder::new(File::open(
        "tests/fixtures/traces/soak-v1.14.1/trace.jsonl.gz",
    )?))?;
    for day in 0..days {
        let date = (start() + TimeDelta::days(day)).date_naive();
        KINDS.iter().try_for_each(|kind| {
            writeln!(out, r#"{{"at":"{date}T00:00:00Z","type":"GAP","kind":"{kind}"}}"#)
        })?;
        out.write_all(text.replace("2026-12-25", &date.to_string()).as_bytes())?;
    }
    Ok(())
}

fn start() -> Time {
    time::parse("2027-01-04T00:00:00Z").unwrap()
}

/// As long and as scattered as a real one.
fn uid(name: &str, index: usize) -> String {
    format!("{:036x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((name, index)))
        .chars()
        .rev()
        .collect()
}

/// A cluster in which nodes are replaced, oldest first, so that a tenth is under way at any time.
fn generated(
    out: &mut dyn Write,
    pools: usize,
    nodes: usize,
    terminations: usize,
    events: usize,
) -> io::Result<()> {
    let mut line = |at: &str, change: &str, object: String| {
        writeln!(out, r#"{{"at":"{at}","type":"{change}",{object}}}"#)
    };
    let meta = |name: &str, index: usize, rest: &str| {
        let labels = format!(
            r#"{{"karpenter.sh/nodepool":"pool-{}","karpenter.sh/initialized":"true"}}"#,
            index % pools
        );
        format!(
            r#""metadata":{{"name":"{name}-{index}","uid":"{}","labels":{labels}{rest}}}"#,
            uid(name, index)
        )
    };
    let claim = |index, rest: &str, condition: &str| {
        let status = format!(
            r#"{{"nodeName":"node-{index}","providerID":"aws:///eu-west-1a/i-{index:017x}","conditions":[{{"type":"Initialized","status":"True"}}{condition}]}}"#
        );
        format!(r#""object":{{"kind":"NodeClaim",{},"status":{status}}}"#, meta("claim", index, rest))
    };
    let node = |index, taints: &str| {
        let rest = format!(
            r#""spec":{{"providerID":"aws:///eu-west-1a/i-{index:017x}","taints":[{taints}]}},"status":{{"conditions":[{{"type":"Ready","status":"True"}}]}}"#
        );
        format!(r#""object":{{"kind":"Node",{},{rest}}}"#, meta("node", index, ""))
    };
    let (first, taint) = (time::stamp(start()), r#"{"key":"karpenter.sh/disrupted","effect":"NoSchedule"}"#);
    for index in 0..pools {
        let budgets = r#"[{"nodes":"20%"},{"nodes":"0","schedule":"0 9 * * mon-fri","duration":"8h","reasons":["Empty"]}]"#;
        line(
            &first,
            "ADDED",
            format!(
                r#""object":{{"kind":"NodePool",{},"spec":{{"disruption":{{"budgets":{budgets}}}}}}}"#,
                meta("pool", index, "")
            ),
        )?;
    }
    (0..nodes).try_for_each(|index| {
        line(&first, "ADDED", claim(index, "", "")).and(line(&first, "ADDED", node(index, "")))
    })?;
    KINDS.iter().try_for_each(|kind| line(&first, "SYNCED", format!(r#""kind":"{kind}""#)))?;

    // Every node is replaced once in ten minutes, whatever the size.
    let at = |step: usize| (start() + TimeDelta::milliseconds((step * 600_000 / nodes) as i64)).to_rfc3339();
    let marked = |step| {
        format!(
            r#",{{"type":"DisruptionReason","status":"True","message":"Drifted","lastTransitionTime":"{}"}}"#,
            at(step)
        )
    };
    for step in 0..terminations {
        let now = at(step);
        line(&now, "MODIFIED", node(step, taint))?;
        line(&now, "MODIFIED", claim(step, "", &marked(step)))?;
        line(&now, "ADDED", claim(nodes + step, &format!(r#","creationTimestamp":"{now}""#), ""))?;
        line(&now, "ADDED", node(nodes + step, ""))?;
        if let Some(old) = step.checked_sub(nodes / 10) {
            line(&now, "DELETED", claim(old, &format!(r#","deletionTimestamp":"{now}""#), &marked(old)))?;
            line(&now, "DELETED", node(old, taint))?;
        }
    }
    // A thousand Events a second: every other one about a claim that exists, the rest each about a new name.
    for index in 0..events {
        let name = if index.is_multiple_of(2) {
            format!("claim-{}", terminations + index % nodes)
        } else {
            format!("ghost-{index}")
        };
        let event = format!(
            r#""involvedObject":{{"kind":"NodeClaim","name":"{name}"}},"reason":"DisruptionBlocked","message":"Pdb {index} prevents pod evictions""#
        );
        line(
            &at(terminations + index * nodes / 600_000),
            "ADDED",
            format!(r#""object":{{"kind":"Event","metadata":{{"name":"event-{index}"}},{event}}}"#),
        )?;
    }
    Ok(())
}

fn main() {
    let (seconds, _, skim) = timed(&|out| recorded(out, 40));
    report(
        "replay of a real recording, 40 times over",
        &format!("{seconds:.2} s; serde_json skips it in {skim:.2} s: {:.2}x", seconds / skim),
        seconds <= 2.0 * skim,
    );

    let sized = |pools, nodes| timed(&|out| generated(out, pools, nodes, 3 * nodes, 0));
    let base = sized(50, 5_000);
    for (measure, large) in [
        ("ten times the nodes", sized(50, 50_000)),
        ("ten times the pools and the nodes", sized(500, 50_000)),
    ] {
        let (time, mib) = (large.0 / base.0, large.1 / base.1);
        let figures = format!(
            "{:.2} s to {:.2} s: {time:.1}x; {:.0} MiB to {:.0} MiB: {mib:.1}x",
            base.0, large.0, base.1, large.1
        );
        report(measure, &figures, time <= 11.0 && mib <= 11.0);
    }

    for (measure, (terminations, events)) in
        [("100,000 and 1,000,000 terminations", (100_000, 0)), ("500,000 and 5,000,000 Events", (0, 500_000))]
    {
        let [few, many] = [1, 10].map(|times| {
            replay("-", &|out| generated(out, 50, 5_000, terminations * times, events * times)).1
        });
        report(measure, &format!("{few:.1} MiB and {many:.1} MiB"), many <= few * 1.1);
    }
}
