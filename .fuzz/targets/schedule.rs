#![no_main]

use chrono::TimeDelta;
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::{Active, Schedule, describe};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(schedule) = Schedule::parse(text) else { return };
    let (now, duration) = (time::parse("2026-02-27T12:00:00Z").unwrap(), TimeDelta::minutes(90));
    assert_eq!(schedule.next_after(now).is_some(), schedule.ever_fires());
    assert!(describe::during(&schedule, duration).starts_with("for 1h30m"));
    let active = Active::During { schedule, duration };
    for span in active.timetable(Span::days(now, 40)).spans().take(3) {
        assert!(
            active.at(span.start) && (span.start == now || !active.at(span.start - TimeDelta::seconds(1)))
        );
    }
});
