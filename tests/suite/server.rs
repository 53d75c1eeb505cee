//! The exporter's port, with no cluster behind it.

use std::io::Read;

use crate::support::command::run;
use crate::support::exporter::{Exporter, client};
use crate::support::scrape::raised;

#[test]
fn the_demo_has_its_violations_and_its_stale_gauge_at_once() {
    let mut demo = Exporter::start(&["demo"]);
    assert_eq!(
        demo.value(r#"terminations_total{nodepool="payments",cause="drifted",verdict="out_of_window"}"#),
        Some(3.0)
    );
    assert_eq!(
        demo.value(r#"allowed_disruptions_mismatch{nodepool="search",reason="Empty",kind="stale"}"#),
        Some(1.0)
    );
    assert_eq!(["/healthz", "/readyz", "/", "/nothing"].map(|path| demo.get(path).0), [200, 200, 200, 404]);
    assert_eq!(client().post(format!("{}/metrics", demo.url)).send_empty().unwrap().status(), 405);
    assert!(demo.stop().success());
}

#[test]
fn the_format_and_the_compression_follow_the_request() {
    let demo = Exporter::start(&["demo"]);
    let prometheus = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5";
    for (accept, encoding, content_type, gzipped) in [
        (prometheus, "gzip", "application/openmetrics-text; version=1.0.0; charset=utf-8", true),
        ("*/*", "identity", "text/plain; version=0.0.4; charset=utf-8", false),
        (
            "application/openmetrics-text;q=0",
            "br, gzip;q=0",
            "text/plain; version=0.0.4; charset=utf-8",
            false,
        ),
    ] {
        let request = client()
            .get(format!("{}/metrics", demo.url))
            .header("Accept", accept)
            .header("Accept-Encoding", encoding);
        let mut response = request.call().unwrap();
        assert_eq!(response.headers()["content-type"], content_type);
        assert_eq!(response.headers().contains_key("content-encoding"), gzipped);
        let bytes = response.body_mut().read_to_vec().unwrap();
        let mut reader: Box<dyn Read> =
            if gzipped { Box::new(flate2::read::GzDecoder::new(&bytes[..])) } else { Box::new(&bytes[..]) };
        let body = std::io::read_to_string(&mut reader).unwrap();
        assert_eq!(body.ends_with("# EOF\n"), accept == prometheus);
        assert!(body.contains("karpenter_audit_build_info{version="));
    }
}

#[test]
fn without_a_kubeconfig_it_stays_up_says_why_and_claims_nothing() {
    let mut exporter = Exporter::start(&["serve"]);
    exporter.wait_for_message("Set KUBECONFIG or give --kubeconfig");
    assert_eq!((exporter.get("/healthz").0, exporter.get("/readyz").0), (200, 503));
    assert_eq!(exporter.value(r#"source_up{source="karpenter"}"#), Some(0.0));
    assert_eq!(raised(&exporter.metrics(), "source_up"), [""; 0]);
    assert!(exporter.stop().success());
}

#[test]
fn a_port_that_is_taken_is_an_error_with_its_cure() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = run(&["demo", "--listen", &taken.local_addr().unwrap().to_string()], "");
    assert!(ran.status == 2 && ran.err.contains("choose another address with --listen"), "{ran:?}");
}

#[test]
fn every_flag_of_serve_has_its_variable() {
    let help = run(&["serve", "--help"], "").out;
    let flags: Vec<&str> =
        help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()).collect();
    assert!(flags.len() >= 9, "{help}");
    for flag in flags {
        assert!(
            help.contains(&format!("KARPENTER_AUDIT_{}]", flag.to_uppercase().replace('-', "_"))),
            "{flag}"
        );
    }
}

#[test]
fn on_loopback_only_names_that_no_one_can_point_elsewhere_are_answered() {
    for command in ["demo", "serve"] {
        let exporter = Exporter::start(&[command, "--allow-host", "Audit.example:8443,other.example"]);
        for (host, status) in [
            ("localhost:9810", 200),
            ("LOCALHOST.", 200),
            ("audit.localhost", 200),
            ("[::1]:1234", 200),
            ("10.0.0.7:9810", 200),
            ("audit.example", 200),
            ("other.example:9810", 200),
            ("rebound.example:9810", 403),
            ("localhost.rebound.example", 403),
            ("127.0.0.1.rebound.example", 403),
        ] {
            for path in ["/", "/metrics", "/api/v1/status", "/healthz"] {
                let response = client().get(format!("{}{path}", exporter.url)).header("Host", host).call();
                assert_eq!(response.unwrap().status(), status, "{command}: {host}{path}");
            }
        }
    }
}
