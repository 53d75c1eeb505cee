//! Reads our own `/metrics`.

/// The value of a series, named without the common prefix: `source_up{source="nodes"}`.
pub fn value(metrics: &str, series: &str) -> Option<f64> {
    let wanted = format!("karpenter_audit_{series} ");
    metrics.lines().find_map(|line| line.strip_prefix(&wanted)).map(|value| value.parse().unwrap())
}

/// The series whose names start like this and whose values are not 0, without the common prefix.
pub fn raised<'a>(metrics: &'a str, name: &str) -> Vec<&'a str> {
    let ours = metrics.lines().filter_map(|line| line.strip_prefix("karpenter_audit_"));
    ours.filter(|line| line.starts_with(name) && !line.ends_with(" 0")).collect()
}
