#![no_main]

use karpenter_audit::core::karpenter::budget::{Draft, Reason};
use karpenter_audit::sources::manifests::edit::{Edit, edited};
use karpenter_audit::sources::manifests::{File, Loaded};

// An edit is refused, or the pool then has the budgets that were meant and the file has as many pools.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((first, rest)) = bytes.split_first() else { return };
    let name = ["pool.yaml", "main.tf", "values.yaml", "pool.json"][usize::from(*first % 4)];
    let read = |text: String| Loaded::from_file(File::new(name.as_ref(), name.into(), text, true)).manifests;
    let before = read(String::from_utf8_lossy(rest).into());
    let budgets = [Draft::standing("7%", &[Reason::Drifted])];
    let annotations = [("karpenter-audit/window".into(), (first & 4 == 0).then(|| "never".into()))];
    for (index, manifest) in before.iter().enumerate().take(4) {
        let Ok(text) = edited(&[Edit { manifest, budgets: &budgets, annotations: &annotations }]) else {
            continue;
        };
        let after = read(text);
        assert_eq!(after.len(), before.len());
        assert_eq!(after[index].pool.disruption()["budgets"][0]["nodes"], "7%");
    }
});
