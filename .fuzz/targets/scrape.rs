#![no_main]

use karpenter_audit::core::karpenter::provider::Provider;
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::sources::karpenter::exposition::{self, Filter};

fn kept(body: &[u8], chunk: usize) -> Option<String> {
    let mut filter = Filter::default();
    body.chunks(chunk).try_for_each(|chunk| filter.push(chunk)).ok()?;
    filter.finish().ok()
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let whole = kept(body, usize::MAX);
    assert_eq!(whole, kept(body, 7));
    if let Some(Ok(scrape)) = whole.as_deref().map(exposition::parse) {
        assert!(
            scrape.continues(&scrape)
                && Release::scraped(&scrape, Provider::of("")).rules().gauge.is_some()
                    != scrape.has_v0_series
        );
    }
});
