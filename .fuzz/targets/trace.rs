#![no_main]

use std::collections::HashSet;
use std::io::Cursor;

use karpenter_audit::core::auditor::{Audit, Forecaster, Report, Settings};
use karpenter_audit::outputs::metrics::{self, Exposition};
use karpenter_audit::sources::trace::{self, Reader};

// The whole way through, since a trace that parses can still hold any values in any order.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut reader) = Reader::open(Cursor::new(bytes.to_vec())) else { return };
    let (mut audit, mut counted) = (Audit::new(Settings::default()), HashSet::new());
    let played = trace::play(&mut reader, &mut audit, None, |report| match report {
        Report::Listed { termination, is_correction, .. } if termination.counted => {
            assert_ne!(counted.insert(termination.uid.clone()), is_correction)
        }
        Report::Alive { uid, .. } => _ = counted.remove(&uid),
        Report::Forgotten { uid } => _ = counted.remove(&uid),
        _ => {}
    });
    if played.is_ok() {
        let view = audit.view();
        let snapshot = Forecaster::default().snapshot(&view);
        let risks = view.count_risks(snapshot.findings());
        assert!(metrics::render(snapshot, risks, None, Exposition::Text).contains("source_up"));
    }
});
