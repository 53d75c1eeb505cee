//! What the benchmarks read from `/proc`, and how they report.

use std::fs::read_to_string;

/// A figure of `/proc/PID/status` in MiB: `VmHWM` is the peak of resident memory.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().nth(1)?;
    Some(kib.parse::<f64>().ok()? / 1_024.0)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn report(measure: &str, figures: &str, met: bool) {
    println!("{measure:52} {figures:68} {}", if met { "met" } else { "MISSED" });
}

/// The time that all of its threads have run.
#[allow(dead_code, reason = "not every benchmark has a process that stays")]
pub fn cpu_seconds(pid: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let nanoseconds = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.ok()?.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    });
    nanoseconds.sum::<f64>() / 1e9
}
