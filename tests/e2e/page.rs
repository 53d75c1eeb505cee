//! The status page in a real browser.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::harness::{Browser, Cluster, Proxy, response, tool};
use crate::support::exporter::Exporter;
use crate::support::objects;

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
    // A word of a heading, or a time, may break only if it is wider than the line.
    let broken = "[...document.querySelectorAll('h1, h2, h3, time')].flatMap(one => [one, ...one.children])
        .flatMap(one => [...one.childNodes]).filter(text => text.nodeType == 3)
        .flatMap(text => [...text.data.matchAll(text.parentNode.tagName == 'TIME' ? /.+/g : /\\S+/g)].filter(word => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const widths = [...range.getClientRects()].map(part => part.width);
            return widths.length > 1 && widths.reduce((sum, width) => sum + width) < innerWidth - 50;
        }).map(word => word[0]))";
    assert_eq!(browser.evaluate(broken), json!([]), "{}", browser.evaluate("location.href"));
}

#[track_caller]
fn assert_says(browser: &Browser, words: &[&str]) {
    let text = browser.text();
    assert_eq!(words.iter().find(|words| !text.contains(**words)), None, "{text}");
    assert_sound(browser);
}

fn value_of(browser: &Browser, field: &str) -> Value {
    browser.evaluate(&format!("document.querySelector('[name={field}]:not([type=hidden])').value"))
}

#[test]
fn the_demo_can_be_walked_on_a_desk_and_on_a_phone_in_light_and_dark() {
    let (demo, browser) = (Exporter::showcase(), Browser::start());
    for (width, scheme, background) in
        [(1_280, "light", "rgb(245, 246, 248)"), (320, "dark", "rgb(15, 19, 25)")]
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
    browser.emulate(320, "light");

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

#[test]
fn every_verdict_can_be_found_and_leads_to_its_runbook() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    cluster.add_pool("frozen", json!([{"nodes": "0"}]), &["frozen-a", "frozen-b", "frozen-c"]);
    cluster.add_pool("one", json!([{"nodes": "1"}]), &["lawful", "excess", "spot"]);
    cluster.add_pool("open", json!([]), &["free"]);
    cluster.add_pool("unread", json!([{"nodes": "1", "newField": true}]), &["unknowable"]);
    let mut windowed = objects::pool("windowed", json!([{"nodes": "5"}]));
    let shut_today = format!("{} 02:00-03:00 UTC", (Utc::now() + TimeDelta::days(3)).format("%a"));
    windowed["metadata"]["annotations"] = json!({"karpenter-audit/window": shut_today});
    cluster.create_pool(windowed, &["early"]);
    exporter.wait_for(r#"nodes{nodepool="windowed"}"#, 1.0);
    for claim in ["frozen-a", "frozen-b", "frozen-c", "lawful", "free", "unknowable", "early"] {
        cluster.mark(claim, "Drifted");
    }
    exporter.wait_until("the first verdicts", |exporter| {
        exporter.history().iter().any(|one| one.starts_with("early"))
    });
    cluster.mark("excess", "Drifted");
    ["lawful", "free", "unknowable"].iter().for_each(|claim| cluster.drain(claim));
    cluster.event(
        "spot",
        "TerminatingOnInterruption",
        "Interruption triggered termination for the NodeClaim",
    );
    cluster.delete("spot");
    exporter.wait_until("every verdict", |exporter| exporter.history().len() == 9);

    browser.emulate(320, "light");
    browser.open(&exporter.url);
    assert_says(&browser, &["3 nodes were disrupted during a freeze", "A node was disrupted over budget"]);
    for (verdict, claim, runbook) in [
        ("during_freeze", "frozen-a", Some("KarpenterAuditDisruptedDuringFreeze")),
        ("over_budget", "excess", Some("KarpenterAuditDisruptedOverBudget")),
        ("out_of_window", "early", Some("KarpenterAuditDisruptedOutsideWindow")),
        ("unlimited", "free", Some("KarpenterAuditDisruptedWithoutLimit")),
        ("within_budget", "lawful", None),
        ("unverifiable", "unknowable", None),
        ("exempt", "spot", None),
    ] {
        browser.open(&format!("{}/terminations?verdict={verdict}", exporter.url));
        assert_says(&browser, &[&format!("with the verdict {verdict}"), claim]);
        browser.follow(claim);
        assert_says(&browser, &[verdict]);
        if let Some(runbook) = runbook {
            browser.click("main a[href*=runbooks]");
            assert_eq!(browser.evaluate("document.querySelector(':target').textContent"), runbook);
            assert_sound(&browser);
        }
    }
    browser.open(&format!("{}/terminations", exporter.url));
    browser.follow("Only violations");
    assert_eq!(browser.evaluate("document.querySelectorAll('.terminations tbody tr').length"), 5);

    browser.open(&format!("{}/nodepools/one", exporter.url));
    let marks = "[...document.querySelectorAll('#past circle')].map(mark => mark.classList[1])";
    assert_eq!(browser.evaluate(marks), json!(["exempt", "lawful", "violation"]));
    assert!(browser.evaluate("document.querySelectorAll('#past rect.gap').length").as_u64() >= Some(7));
    browser.click("#past circle.violation");
    assert_says(&browser, &["in NodePool one, since", "excess"]);

    browser.open(&format!("{}/terminations/early", exporter.url));
    browser.follow("See the fix");
    let fix = browser.evaluate("document.querySelector(':target pre').textContent");
    assert_says(&browser, &["Argo CD and Flux will undo the patch"]);
    std::fs::write(cluster.path("fix.yaml"), fix.as_str().unwrap()).unwrap();
    let patch =
        ["patch", "nodepool", "windowed", "--type", "merge", "--patch-file", &cluster.path("fix.yaml")];
    tool(cluster.kubectl().args(patch));
    exporter
        .wait_until("the mended cause", |exporter| exporter.get("/").1.contains("The cause has been mended"));
}

#[test]
fn a_source_that_is_down_is_never_an_all_clear() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    let proxy = Proxy::start(&cluster);
    let exporter = proxy.serve(&cluster);
    cluster.add_pool("p", json!([{"nodes": "10%"}]), &["a"]);
    exporter.wait_for(r#"nodes{nodepool="p"}"#, 1.0);
    proxy.answer(|request| {
        (request.lists("nodes") || request.watches("nodes"))
            .then(|| response("503 Service Unavailable", "", ""))
    });
    proxy.cut("nodes");
    exporter.wait_for(r#"source_up{source="nodes"}"#, 0.0);

    browser.emulate(320, "dark");
    for (path, says) in [
        ("/", "The source nodes is down"),
        ("/nodepools/p", "size unknown"),
        ("/terminations", "not observed"),
        ("/why?node=nothing", "cannot see the cluster just now"),
    ] {
        browser.open(&format!("{}{path}", exporter.url));
        assert_says(&browser, &[says]);
        assert!(!browser.text().contains("Nothing needs attention"));
    }
    browser.open(&exporter.url);
    browser.click(".concerns a[href*=runbooks]");
    assert_eq!(browser.evaluate("document.querySelector(':target').textContent"), "KarpenterAuditBlind");
}

#[test]
fn a_window_is_in_its_own_zone_until_the_reader_chooses_one_which_is_remembered() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    let budgets = json!([{"nodes": "10%"}, {"nodes": "0", "schedule": "0 21 * * *", "duration": "20h"}]);
    let mut pool = objects::pool("night", budgets);
    pool["metadata"]["annotations"] = json!({"karpenter-audit/window": "daily 02:00-06:00 Asia/Tokyo"});
    cluster.create_pool(pool, &[]);
    cluster.add_pool("empty", json!([{"nodes": "10%"}]), &[]);
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    browser.emulate(320, "light");

    browser.open(&format!("{}/nodepools/night", exporter.url));
    assert_says(&browser, &["in Asia/Tokyo", "The budgets allow disruption daily 02:00–06:00"]);
    browser.submit("zone", "kolkata");
    assert_says(&browser, &["in Asia/Kolkata", "The declared window is open daily 22:30–02:30"]);
    browser.open(&format!("{}/terminations?since=2026-01-01&cause=empty", exporter.url));
    assert_eq!(browser.evaluate("document.querySelector('#filter time').dateTime"), "2025-12-31T18:30:00Z");
    let others =
        "[...document.querySelectorAll('time')].filter(time => !time.textContent.endsWith('IST')).length";
    assert_eq!(browser.evaluate(others), 0);
    browser.submit("zone", "Mars");
    assert_says(&browser, &["\"Mars\" is not a time zone", "with the cause empty", "00:00 IST"]);

    browser.open(&format!("{}/nodepools/empty", exporter.url));
    assert_says(&browser, &["Empty10%", "The pool has no nodes"]);
    assert!(!browser.text().to_lowercase().contains("frozen"));
}

#[test]
fn the_form_and_the_list_agree_after_back_and_a_bad_value_keeps_the_form() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    cluster.add_pool("payments", json!([{"nodes": "1"}]), &[]);
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    browser.emulate(320, "light");
    browser.open(&format!("{}/terminations?since=24h&utm_source=slack", exporter.url));
    browser.click("option[value=violation]");
    browser.submit("nodepool", "Payments");
    assert_says(&browser, &["the violations in NodePool payments, since"]);

    browser.back();
    assert_says(&browser, &["the terminations in all NodePools, since"]);
    assert_eq!(["nodepool", "verdict", "since"].map(|field| value_of(&browser, field)), ["", "", "24h"]);

    browser.submit("since", "yesterday");
    assert_says(&browser, &["\"yesterday\" is not"]);
    assert_eq!(value_of(&browser, "since"), "yesterday");
}

#[test]
fn the_page_of_a_marked_node_says_that_it_is_still_there() {
    let (cluster, browser) = (Cluster::start(), Browser::start());
    cluster.add_pool("p", json!([{"nodes": "1"}]), &["a"]);
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    cluster.mark("a", "Drifted");
    exporter.wait_until("the mark", |exporter| !exporter.api("why/a")["marked"].is_null());
    browser.emulate(320, "light");
    browser.open(&format!("{}/why?node=a", exporter.url));
    assert_says(&browser, &["a is marked, but still there", "once any replacements are initialized"]);
}
