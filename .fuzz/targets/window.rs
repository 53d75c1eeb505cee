#![no_main]

use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::Window;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(window) = Window::parse(text) else { return };
    assert_eq!(Window::parse(&window.to_string()).as_ref(), Ok(&window));
    let table = window.timetable(Span::days(time::parse("2026-03-01T00:00:00Z").unwrap(), 40));
    assert!(table.spans().take(3).all(|span| window.is_open(span.start)));
});
