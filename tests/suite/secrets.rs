//! Whatever goes wrong with credentials, no secret is shown or stored, and the cause is.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use walkdir::WalkDir;

use crate::support::command::{run, run_with};
use crate::support::exporter::Exporter;
use crate::support::folder::Folder;

const SECRET: &str = "hunter2";

/// A gateway that refuses each request, and repeats it in its answer. Returns its address.
fn echoing_gateway() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let body = json!({"error": request, "message": request});
            _ = write!(client, "HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n{body}");
        }
    });
    address
}

fn kubeconfig(cluster: &str, user: &str) -> String {
    format!(
        "current-context: prod\ncontexts: [{{name: prod, context: {{cluster: c, user: u}}}}]\n\
         clusters: [{{name: c, cluster: {{insecure-skip-tls-verify: true, {cluster}}}}}]\n\
         users:\n- name: u\n  user:\n    {user}\n"
    )
}

fn plugin(script: &str) -> String {
    let env = json!([{"name": "KEY", "value": SECRET}]);
    format!("exec: {}", json!({"command": "sh", "args": ["-c", script, SECRET], "env": env}))
}

/// Runs `serve` until it has said this, and searches all that it shows and stores.
fn assert_serve_says_only(cause: &str, config: &str, arguments: &[&str]) {
    let folder = Folder::with(&[("config", config)]);
    let path = |name| folder.path(name).display().to_string();
    let files = ["--kubeconfig", &path("config"), "--record", &path("out/trace"), "--data-dir", &path("out")];
    fs::create_dir(path("out")).unwrap();
    let mut exporter = Exporter::start(&[&["serve", "--log-level=trace"], &files[..], arguments].concat());
    exporter.wait_until(cause, |exporter| exporter.get("/api/v1/status").1.contains(cause));
    let mut all =
        Vec::from(["/", "/metrics", "/api/v1/status", "/api/v1/journal"].map(|path| exporter.get(path).1));
    assert!(exporter.stop().success());
    all.push(exporter.messages());
    let stored =
        WalkDir::new(path("out")).into_iter().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    all.extend(stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    all.iter().for_each(|text| assert!(!text.contains(SECRET), "{cause}: {text}"));
}

#[test]
fn a_kubeconfig_that_cannot_be_used_shows_its_cause_and_no_secret() {
    let gateway = echoing_gateway();
    let server = format!("server: 'http://me:{SECRET}@{gateway}'");
    let token = format!("token: {SECRET}");
    // The first token has expired, so kube asks for another in the middle of the request.
    let expired = json!({"status": {"token": SECRET, "expirationTimestamp": "2001-01-01T00:00:00Z"}});
    let runs = Folder::with(&[]);
    let three_times = format!(
        "cd {}; echo >>$PPID; [ $(wc -l <$PPID) -le 3 ] && echo '{expired}' && exit; echo $KEY; echo $KEY >&2; exit 4",
        runs.0.path().display()
    );
    let oidc = |token: &str| {
        format!("auth-provider: {{name: oidc, config: {{id-token: {token}, client-secret: {SECRET}}}}}")
    };
    let proxied = |proxy: &str| format!("{server}, proxy-url: '{proxy}'");
    for (cluster, user, cause) in [
        (&server, format!("{token}\n   as: x"), "config is not valid YAML at line 8"),
        (&server, format!("as-groups: {SECRET}"), "config has a value of the wrong kind at line 7"),
        (
            &server,
            plugin("echo $KEY; echo $KEY >&2; exit 3"),
            "its credential plugin failed (exit status: 3)",
        ),
        (&server, plugin("echo \"status: $KEY\""), "did not print a valid credential"),
        (&server, plugin(&three_times), "its credential plugin failed (exit status: 4)"),
        (
            &server,
            format!("exec: {{command: get --key {SECRET}}}"),
            "its credential plugin cannot be started",
        ),
        (&server, format!("auth-provider: {{name: gcp, config: {{cmd-path: {SECRET}}}}}"), "gave no token"),
        (&server, oidc(SECRET), "`id-token` is not a valid token"),
        // The middle part is {"exp":1}.
        (&server, oidc(&format!("{SECRET}.eyJleHAiOjF9.{SECRET}")), "its OIDC token has expired"),
        (&server, format!("token: \"{SECRET}\\n\""), "its token has a line break"),
        (&server, format!("tokenFile: {SECRET}"), "its `tokenFile` cannot be read"),
        (&server, format!("client-key: {SECRET}"), "the file of its `client-key` cannot be read"),
        (&server, format!("client-key-data: {SECRET}!"), "its `client-key-data` is not base64"),
        (&proxied(&format!("ftp://me:{SECRET}@{gateway}")), token.clone(), "the scheme of its proxy"),
        (&proxied(&format!("http://me:{SECRET}@{gateway}")), token.clone(), "through the proxy 127.0.0.1:"),
        (&server, token.clone(), "answered 502"),
    ] {
        let config = kubeconfig(cluster, &user);
        assert_serve_says_only(cause, &config, &[]);
        let folder = Folder::with(&[("config", &config)]);
        let ran = folder.run(&["explain", "--kubeconfig", "config"]);
        assert!(ran.status == 2 && ran.err.contains(cause), "{cause}: {ran:?}");
        assert!(!ran.err.contains(SECRET), "{ran:?}");
    }
}

#[test]
fn the_query_of_a_url_is_never_shown() {
    let gateway = echoing_gateway();
    let url = format!("http://{gateway}/behind?token={SECRET}");
    assert_serve_says_only(
        &format!("Karpenter at http://{gateway}/behind: it answered 502"),
        "",
        &["--karpenter-url", &url],
    );
    let pool = "examples/general.yaml";
    for command in [&["why", "a"][..], &["rollout"], &["report", "--since", "1h"], &["diff", pool, pool]] {
        let ran = run(&[command, &["--url", &url]].concat(), "");
        assert!(
            ran.status == 2 && ran.err.contains(&format!("{gateway}/behind: it answered 502")),
            "{ran:?}"
        );
        assert!(!format!("{ran:?}").contains(SECRET), "{ran:?}");
    }
}

#[test]
fn a_url_that_is_refused_is_not_repeated() {
    for (url, cause) in [
        (format!("http://me:{SECRET}@localhost"), "user name or password"),
        (format!("http://me:{SECRET}/x@localhost"), "user name or password"),
        (format!("http://me:{SECRET}?x@localhost"), "not a URL"),
        (format!("ftp://localhost?token={SECRET}"), "not an http or https URL"),
        (format!("local host?token={SECRET}"), "not a URL"),
    ] {
        for flag in
            [&["serve", "--karpenter-url"][..], &["rollout", "--url"], &["report", "--since=1h", "--url"]]
        {
            let ran = run(&[flag, &[&url]].concat(), "");
            assert!(ran.status == 2 && ran.err.contains(cause) && !ran.err.contains(SECRET), "{ran:?}");
        }
    }
    let stray = run(&["serve", &format!("http://localhost?token={SECRET}")], "");
    assert!(stray.status == 2 && !stray.err.contains(SECRET), "{stray:?}");
}

#[test]
fn the_help_names_variables_without_their_values() {
    for (command, variable) in [("serve", "KARPENTER_AUDIT_KARPENTER_URL"), ("why", "KARPENTER_AUDIT_URL")] {
        let help = run_with(".".as_ref(), &[(variable, SECRET)], &[command, "--help"], "").out;
        assert!(help.contains(variable) && !help.contains(SECRET), "{help}");
    }
}
