#![no_main]

use karpenter_audit::core::basics::time::Time;
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::lint::{Place, lint};
use karpenter_audit::sources::manifests::{Contents, File, Loaded};

// Every place that is reported must be one in the file, and no pool is applied that `lint` does not see.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((first, rest)) = bytes.split_first() else { return };
    let name =
        ["pool.yaml", "main.tf", "values.yaml", "page.md", "pool.tftpl", "apply.sh"][usize::from(*first % 6)];
    let text = String::from_utf8_lossy(rest).into_owned();
    let file = File::new(name.as_ref(), name.into(), text.clone(), first & 8 == 0);
    let loaded = Loaded::from_file(file.clone());
    for manifest in loaded.manifests.iter().take(4) {
        let places =
            lint(&manifest.pool, Release::default(), Time::UNIX_EPOCH).into_iter().map(|one| one.place);
        for place in places.chain([Place::disruption("budgets")]) {
            assert!(text.get(manifest.locate(&place)).is_some(), "{place:?}");
        }
    }
    let applied = Contents::of(file).pools.len();
    assert!(applied <= loaded.manifests.len() || !loaded.problems.is_empty() || !loaded.unchecked.is_empty());
});
