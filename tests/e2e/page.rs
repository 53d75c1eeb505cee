//! The status page in a real browser.

use serde_json::json;

use crate::harness::{Browser, Cluster};
use crate::support::exporter::Exporter;

const MARKUP: &str = r#"<img src=x onerror="document.title='run'"><script>document.title='run'</script>"#;

#[track_caller]
pub fn assert_sound(browser: &Browser) {
    assert_eq!(browser.evaluate("document.querySelectorAll('img, script, iframe').length"), 0);
    assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length"), 0);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true,
        "{}",
        browser.evaluate("location.href")
    );
}

#[test]
fn the_demo_can_be_walked_on_a_desk_and_on_a_phone_in_light_and_dark() {
    let (demo, browser) = (Exporter::showcase(), Browser::start());
    for (width, scheme, background) in
        [(1_280, "light", "rgb(245, 246, 248)"), (360, "dark", "rgb(15, 19, 25)")]
    {
        browser.emulate(width, scheme);
        browser.open(&demo.url);
        assert_eq!(browser.evaluate("getComputedStyle(document.body).backgroundColor"), background);
        assert!(browser.text().starts_with("4 things need attention"));
        assert_sound(&browser);
        for (link, says) in [
            ("See which", "payments-fn88l"),
            ("payments-fn88l", "do not enforce the declared window"),
            ("payments", "Frozen for 20h"),
        ] {
            browser.follow(link);
            assert!(browser.text().contains(says), "{}", browser.text());
            assert_sound(&browser);
        }
        browser.submit("node", "ingress-6gtvx");
        assert!(browser.text().contains("kubectl delete nodeclaim/ingress-6gtvx"));
        assert_sound(&browser);
    }
}

#[test]
fn markup_from_the_cluster_stays_text_among_500_pools() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    (1..500).for_each(|index| cluster.add_pool(&format!("pool-{index:03}"), json!([{"nodes": "1"}]), &[]));
    cluster.add_pool("marked-up", json!([{"nodes": "1"}]), &["a"]);
    cluster.patch_pool("marked-up", json!({"metadata": {"annotations": {"karpenter-audit/window": MARKUP}}}));
    cluster.event("a", "DisruptionBlocked", &format!("Pdb {MARKUP} prevents pod evictions"));
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    browser.emulate(360, "light");

    browser.open(&exporter.url);
    assert!(browser.text().contains("<img") && browser.text().contains("500 NodePools"));
    assert_sound(&browser);
    // With no scrape, Karpenter's figure is unknown and not 0.
    assert_eq!(
        browser.evaluate("document.querySelector('.allowances td:nth-child(4)').textContent"),
        "unknown"
    );
    browser.follow("More pools");
    assert!(
        browser
            .evaluate("document.querySelector('article h3').textContent")
            .as_str()
            .unwrap()
            .starts_with("pool-024")
    );
    browser.submit("q", "pool-49");
    assert_eq!(browser.evaluate("document.querySelectorAll('article').length"), 10);

    for name in ["node-a", MARKUP] {
        browser.submit("node", name);
        assert!(browser.text().contains("<script>document.title"), "{}", browser.text());
        assert_sound(&browser);
    }
}
