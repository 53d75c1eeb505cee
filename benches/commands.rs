//! Times whole runs of `explain`, `lint` and `diff`: `cargo bench --bench commands`. It needs `helm`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::{Value, json};
use support::command::run;
use support::exporter::BINARY;
use support::folder::Folder;
use support::objects;

fn median(arguments: &[&str], input: &str) -> Duration {
    let once = |_| {
        let started = Instant::now();
        let ran = run(arguments, input);
        assert!(ran.status < 2 && !ran.out.is_empty(), "{ran:?}");
        started.elapsed()
    };
    (0..9).map(once).sorted().nth(4).unwrap()
}

fn yaml(pools: impl IntoIterator<Item = Value>) -> String {
    pools.into_iter().map(|pool| serde_saphyr::to_string(&pool).unwrap()).join("---\n")
}

/// Every one has a yearly freeze, and every fourth a window that its budgets do not enforce.
fn typical(index: usize) -> Value {
    let mut pool = objects::pool(
        &format!("pool-{index}"),
        json!([
            {"nodes": "10%"},
            {"nodes": "0", "schedule": format!("{} 0,16 * * mon-fri", index % 60), "duration": "8h", "reasons": ["Underutilized"]},
            {"nodes": "0", "schedule": "0 0 * * sat,sun", "duration": "24h", "reasons": ["Drifted"]},
            {"nodes": "0", "schedule": "0 0 24 dec *", "duration": "72h"},
        ]),
    );
    pool["spec"]["template"]["spec"]["expireAfter"] = json!("720h");
    if index.is_multiple_of(4) {
        pool["metadata"]["annotations"] =
            json!({"karpenter-audit/window": "mon-fri 08:00-16:00 Europe/Berlin"});
    }
    pool
}

fn main() {
    let fifty = |schedule: &str, duration: &str| {
        let budgets = (0..50)
            .map(|nodes| json!({"nodes": nodes.to_string(), "schedule": schedule, "duration": duration}));
        yaml([objects::pool("p", budgets.collect())])
    };
    for (case, command, input, target) in [
        ("one pool", "explain", yaml([typical(0)]), 20),
        ("1,000 pools", "lint", yaml((0..1_000).map(typical)), 500),
        ("50 every-minute budgets of a year", "explain", fifty("* * * * *", "8760h"), 1_000),
        ("50 every-minute budgets of a year", "lint", fifty("* * * * *", "8760h"), 1_000),
        ("50 budgets that flip every minute", "explain", fifty("*/2 * * 1-11 *", "1m"), 1_000),
    ] {
        let took = median(&[command, "-"], &input);
        let result = if took < Duration::from_millis(target) { "met" } else { "MISSED" };
        println!("{command:8} {case:36} {:7.1} ms   target {target} ms: {result}", took.as_secs_f64() * 1e3);
    }
    unrelated_files();
    thirty_clusters();
}

/// The median of nine runs of a script, by the wall clock and in CPU time. `$0` is the binary.
fn timed(folder: &Folder, script: &str) -> [f64; 2] {
    let once = |_| {
        let script = format!("TIMEFORMAT='%R %U %S'; set -e; time {{ {script}; }}");
        let output =
            Command::new("bash").args(["-c", &script, BINARY]).current_dir(&folder.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let times = String::from_utf8(output.stderr).unwrap();
        let times = times.split_whitespace().map(|part| part.parse::<f64>().unwrap()).collect_vec();
        [times[0], times[1] + times[2]]
    };
    let all = (0..9).map(once).collect_vec();
    [0, 1].map(|kind| all.iter().map(|times| times[kind]).sorted_by(f64::total_cmp).nth(4).unwrap())
}

/// One chart of five pools. First its template changes, and then one cluster's values.
fn thirty_clusters() {
    let template = |wait: &str| {
        let mut pool = typical(1);
        (pool["metadata"]["name"], pool["spec"]["disruption"]["consolidateAfter"]) =
            (json!("pool-{{ . }}"), json!(wait));
        pool["spec"]["disruption"]["budgets"][0]["nodes"] = json!("{{ $.Values.nodes }}");
        format!("{{{{- range until 5 }}}}\n---\n{}{{{{- end }}}}\n", yaml([pool]))
    };
    let folder = Folder::with(&[]);
    for (side, wait) in [("old", "1m"), ("new", "2m"), ("one", "1m")] {
        folder.write(&format!("{side}/Chart.yaml"), "{apiVersion: v2, name: pools, version: 1.0.0}");
        folder.write(&format!("{side}/values.yaml"), "nodes: 10%");
        folder.write(&format!("{side}/templates/pools.yaml"), template(wait));
        (1..=30).for_each(|index| {
            folder.write(&format!("{side}/values-{index}.yaml"), format!("nodes: {index}%"))
        });
    }
    folder.write("one/values-7.yaml", "nodes: 1%");
    let alone = timed(
        &folder,
        r#"for values in {old,new}/values*.yaml; do helm template "${values%/*}" --values "$values" >/dev/null; done"#,
    );
    let ours = timed(&folder, r#""$0" diff old new | grep 'the change affects 155' >/dev/null"#);
    let result = if ours[0] <= 1.5 * alone[0] && ours[1] <= 1.5 * alone[1] { "met" } else { "MISSED" };
    println!(
        "diff     30 clusters of one chart: {ours:.2?} s by the clock and of CPU; helm alone {alone:.2?} s   target 1.5 times: {result}"
    );

    folder.write("bin/helm", "#!/bin/sh\necho >>\"${0%/*}/calls\"\nPATH=${PATH#*:} exec helm \"$@\"\n");
    let one = timed(
        &folder,
        r#"chmod +x bin/helm; : >bin/calls; PATH=$PWD/bin:$PATH "$0" diff old one >/dev/null"#,
    );
    let calls = folder.read("bin/calls").len();
    let result = if calls == 2 { "met" } else { "MISSED" };
    println!("diff     one of them changed: {one:.2?} s, and {calls} runs of helm   target 2 runs: {result}");
}

/// In user and system time, as bash measures it, with the files in the page cache.
fn unrelated_files() {
    let folder = Folder::with(&[("pool.yaml", &yaml([typical(1)])), (".gitignore", "*.log\nbuild/\n")]);
    let deployment = "kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n".repeat(40);
    for index in 0..50_000 {
        let extension = ["yaml", "json", "tf", "ts", "go"][index % 5];
        folder.write(&format!("{}/{}/{index}.{extension}", index / 1_000, index / 25), &deployment);
    }
    let took = Duration::from_secs_f64(timed(&folder, r#""$0" lint . | grep --quiet 'in 1 NodePool'"#)[1]);
    let result = if took < Duration::from_secs(1) { "met" } else { "MISSED" };
    println!(
        "{:8} {:36} {:7.1} ms   target 1000 ms: {result}",
        "lint",
        "CPU for 50,000 unrelated files",
        took.as_secs_f64() * 1e3
    );
}
