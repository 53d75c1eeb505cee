//! A kubeconfig or a proxy setting reaches the cluster if, and only if, it does so for kubectl.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{fs, thread};

use serde_json::json;

use crate::harness::network::{POD_ADDRESS, in_a_network_of_its_own};
use crate::harness::{Cluster, tool};
use crate::support::exporter::BINARY;

const CONFIG: &str = "\
apiVersion: v1
kind: Config
current-context: test
clusters:
- name: test
  cluster:
    server: SERVER
    certificate-authority: certs/apiserver.crt
    tls-server-name: kubernetes
users:
- name: test
  user:
    token: admin-token-for-tests
contexts:
- name: test
  context: {cluster: test, user: test}
";
const TOKEN: &str = "token: admin-token-for-tests";

fn cluster_with_a_pool() -> Cluster {
    let cluster = Cluster::start();
    cluster.add_pool("found", json!([{"nodes": "1"}]), &[]);
    cluster
}

/// For kubectl and for us.
fn reaches(cluster: &Cluster, variables: &[(&str, &str)]) -> [bool; 2] {
    [("kubectl", &["get", "--raw", "/apis/karpenter.sh/v1/nodepools"][..]), (BINARY, &["explain"])].map(
        |(program, arguments)| {
            let mut command = Command::new(program);
            command.args(arguments).current_dir(&cluster.folder).env("HOME", cluster.path("home"));
            let output =
                command.env("KUBECONFIG", "config").envs(variables.iter().copied()).output().unwrap();
            String::from_utf8_lossy(&output.stdout).contains("found")
        },
    )
}

#[test]
fn files_are_found_and_read_as_by_kubectl() {
    let cluster = cluster_with_a_pool();
    let config = CONFIG.replace("SERVER", &cluster.url());
    let write = |name: &str, text: &str| fs::write(cluster.path(name), text).unwrap();
    write("config", &config);
    write("empty", "");
    write("blank", "apiVersion: v1\nkind: Config\nclusters: null\ncurrent-context: \"\"\npreferences: {}\n");
    write("other", "current-context: other\n");
    write("broken", "clusters: [");
    write("token", "admin-token-for-tests\n");
    fs::create_dir_all(cluster.path("home/.kube")).unwrap();
    write("home/.kube/config", &config.replace("certs/", "../../certs/"));
    for (paths, works) in [
        ("missing:config", true),
        ("config:no/such/folder", true),
        (":config::config:", true),
        ("empty:config", true),
        ("blank:config", true),
        ("config:other", true),
        ("", true),
        ("other:config", false),
        ("config:broken", false),
    ] {
        assert_eq!(reaches(&cluster, &[("KUBECONFIG", paths)]), [works; 2], "KUBECONFIG={paths}");
    }

    let wrapped = tool(Command::new("openssl").args(["base64", "-in", &cluster.path("certs/apiserver.crt")]));
    let wrapped = format!("certificate-authority-data: {}", json!(wrapped));
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "admin-token-for-tests"}});
    let plugin = json!({"apiVersion": credential["apiVersion"], "command": "echo", "args": [credential.to_string()],
        "env": null, "interactiveMode": "", "provideClusterInfo": null});
    let plugin = format!("token: ''\n    exec: {plugin}");
    for (usual, written, works) in [
        ("\n", "\r\n", true),
        ("apiVersion: v1\nkind: Config\n", "\u{feff}---\n", true),
        ("current-context: test", "current-context: other\ncurrent-context: test", true),
        ("contexts:\n", "contexts:\n- name: half\n  context: {namespace: shop}\n- context: {}\n", true),
        ("tls-server-name", "proxy-url: ''\n    certificate-authority-data: ''\n    tls-server-name", true),
        ("tls-server-name", "extensions: [{name: tool}]\n    tls-server-name", true),
        ("certificate-authority: certs/apiserver.crt", &wrapped, true),
        (TOKEN, "tokenFile: token", true),
        (TOKEN, "token: stale\n    tokenFile: token", true),
        (
            TOKEN,
            "token: admin-token-for-tests\n    client-key: ''\n    as: ''\n    username: ''\n    password: ''",
            true,
        ),
        (TOKEN, &plugin, true),
        (TOKEN, "tokenFile: missing", false),
        ("server: https://", "server: ", false),
    ] {
        write("config", &config.replace(usual, written));
        assert_eq!(reaches(&cluster, &[]), [works; 2], "{written}");
    }
}

/// An HTTP proxy that leads every tunnel to this port of loopback. Returns its address.
fn start_tunnel(port: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    address
}

#[test]
fn the_proxy_is_chosen_as_by_kubectl() {
    if !in_a_network_of_its_own() {
        return;
    }
    let cluster = cluster_with_a_pool();
    let proxy = start_tunnel(cluster.port);
    let write = |server: &str| fs::write(cluster.path("config"), CONFIG.replace("SERVER", server)).unwrap();
    // Nothing listens there, so the cluster is reached only through the proxy.
    let hidden = format!("https://{POD_ADDRESS}:6443");
    write(&hidden);
    for (proxy, no_proxy, is_used) in [
        (format!("http://{proxy}"), "", true),
        (proxy.clone(), "", true),
        (format!("me:p@ss@{proxy}"), "", true),
        (proxy.clone(), ",other.example,, <local>,", true),
        (proxy.clone(), &format!("{POD_ADDRESS}:443"), true),
        (proxy.clone(), &format!("{POD_ADDRESS}:6443,"), false),
        (proxy.clone(), ", 198.51.100.0/24", false),
        (proxy.clone(), "other.example,*", false),
    ] {
        let reached = reaches(&cluster, &[("HTTPS_PROXY", &proxy), ("NO_PROXY", no_proxy)]);
        assert_eq!(reached, [is_used; 2], "{proxy} with {no_proxy:?}");
    }
    write(&format!("{hidden}\n    proxy-url: http://{proxy}"));
    assert_eq!(reaches(&cluster, &[("NO_PROXY", "*")]), [true; 2]);
    write(&cluster.url());
    assert_eq!(reaches(&cluster, &[("HTTPS_PROXY", "127.0.0.1:1"), ("NO_PROXY", "")]), [true; 2]);
}
