//! Speed and memory of the audit on generated traces: `cargo bench --bench traces`.

#[path = "../common/mod.rs"]
mod common;
mod generated;
mod pods;

use std::io::{self, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::{median, memory, report};
use generated::{Objects, Rollout};
use tempfile::NamedTempFile;

const ROUNDS: usize = 7;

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

/// The trace is written to a file first, so that making it is not timed.
fn saved(trace: Trace) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    trace(&mut BufWriter::new(file.as_file())).unwrap();
    file.as_file().sync_all().unwrap();
    file
}

fn replay_file(file: &NamedTempFile) -> (f64, f64) {
    replay(file.path().to_str().unwrap(), &|_| Ok(()))
}

/// The median of each figure. What is compared takes turns, since the machine's speed wanders.
fn medians<const N: usize>(round: impl Fn() -> [f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

fn scaling() {
    let rollout = |pools, nodes| {
        saved(&|out| {
            Rollout { objects: Objects::Whole, pools, nodes, terminations: nodes, events: 0 }.write(out)
        })
    };
    let base = rollout(50, 5_000);
    for (what, pools) in [("nodes", 50), ("pools and nodes", 500)] {
        let large = rollout(pools, 50_000);
        let [time, mib, large_time, large_mib] = medians(|| {
            let ((time, mib), (large_time, large_mib)) = (replay_file(&base), replay_file(&large));
            [time, mib, large_time, large_mib]
        });

        println!(
            "{:52} {time:.2} s to {large_time:.2} s; {mib:.0} MiB to {large_mib:.0} MiB",
            format!("ten times the {what}")
        );
    }
}

fn main() {
    let large = Rollout { objects: Objects::Whole, pools: 50, nodes: 5_000, terminations: 15_000, events: 0 };
    let file = saved(&|out| large.write(out));
    let [seconds] = medians(|| [replay_file(&file).0]);
    let megabytes = file.as_file().metadata().unwrap().len() / 1_000_000;
    println!("{:52} {megabytes} MB in {seconds:.2} s", "replay of 5,000 nodes and 15,000 terminations");
    pods::measure();
    scaling();

    for (measure, (terminations, events)) in
        [("100,000 and 1,000,000 terminations", (100_000, 0)), ("500,000 and 5,000,000 Events", (0, 500_000))]
    {
        let [few, many] = [1, 10].map(|times| {
            let long = Rollout {
                objects: Objects::Bare,
                terminations: terminations * times,
                events: events * times,
                ..large
            };
            replay("-", &|out| long.write(out)).1
        });
        report(measure, &format!("{few:.1} MiB and {many:.1} MiB"), many <= few * 1.1);
    }
}
