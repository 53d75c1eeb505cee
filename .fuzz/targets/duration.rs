#![no_main]

use karpenter_audit::core::basics::duration;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(length) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(length)), Ok(length));
    }
});
