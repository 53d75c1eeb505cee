//! What a pull request is reviewed with, against the real tools that take it.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, tool};
use crate::support::exporter::BINARY;
use crate::support::folder::{Folder, pool};

fn commit(folder: &Folder) {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    for step in [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--message", "test"]] {
        tool(Command::new("git").args(identity).args(step).current_dir(&folder.0));
    }
}

#[test]
fn a_revision_is_read_like_a_folder_and_a_changed_template_is_no_all_clear() {
    let template = pool("a", "{{- toYaml .Values.budgets | nindent 6 }}");
    let folder = Folder::with(&[
        ("prod/pool.yaml", &pool("web", "- nodes: 10%")),
        ("test/pool.yaml", &pool("web", "- nodes: 50%")),
        ("chart/templates/a.yaml", &template),
        ("broken.json", "{"),
    ]);
    commit(&folder);
    assert_eq!(
        folder.run(&["diff", "git:HEAD", "."]).out,
        "Nothing about disruption changes in 2 NodePools.\n"
    );
    folder.write("prod/pool.yaml", pool("web", "- nodes: 20%"));
    for (old, new) in
        [("git:HEAD", "."), ("git:HEAD:prod", "prod/"), ("git:HEAD:./prod/pool.yaml", "prod/pool.yaml")]
    {
        let ran = folder.run(&["diff", old, new]);
        assert!(
            ran.status == 1
                && ran.out.matches("allows more disruption").count() == 1
                && ran.out.replace("\n    ", " ").contains("10% of nodes at a time to 20%"),
            "{ran:?}"
        );
    }
    folder.write("chart/templates/a.yaml", template.replace("budgets |", "other |"));
    let ran = folder.run(&["diff", "git:HEAD:chart", "chart"]);
    assert!(ran.status == 1 && ran.out.contains("helm template chart"), "{ran:?}");
    for revision in ["git:nope", "git:--output=x"] {
        assert!(folder.run(&["diff", revision, "."]).err.contains("cannot find the revision"), "{revision}");
    }
}

#[test]
fn the_action_annotates_summarises_and_fails_a_pull_request_that_loosens() {
    let folder = Folder::with(&[("pools/web.yaml", &pool("web", "- nodes: 10%"))]);
    commit(&folder);
    folder.write("pools/web.yaml", pool("web", "- nodes: 100%"));
    let path = format!(
        "{}:{}",
        std::path::Path::new(BINARY).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for (fail_on, status) in [("loosened", 1), ("never", 0)] {
        let mut action = Command::new("bash");
        action
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"))
            .current_dir(&folder.0)
            .env("PATH", &path);
        let inputs = [
            ("INPUT_BASE", "HEAD"),
            ("INPUT_FAIL_ON_DIFF", fail_on),
            ("INPUT_SARIF_FILE", "out.sarif"),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ];
        let output = action.envs(inputs).output().unwrap();
        assert!(
            output.stdout.starts_with(b"::warning file=pools/web.yaml,line=9,")
                && output.status.code() == Some(status),
            "{output:?}"
        );
    }
    assert!(
        folder.read("summary").contains("### NodePool web allows more disruption")
            && folder.read("out.sarif").contains("2.1.0")
    );
}

#[test]
fn git_against_the_cluster_shows_a_pool_that_was_edited_by_hand() {
    let (cluster, folder) = (Cluster::start(), Folder::with(&[("web.yaml", &pool("web", "- nodes: 10%"))]));
    commit(&folder);
    tool(cluster.kubectl().arg("apply").arg("--filename").arg(folder.path("web.yaml")));
    let diff = || folder.run(&["diff", "git:HEAD", "cluster", "--kubeconfig", &cluster.path("admin")]);
    assert_eq!(diff().out, "Nothing about disruption changes in 1 NodePool.\n");

    let template = json!({"metadata": {"labels": {"team": "a"}}});
    cluster.patch_pool(
        "web",
        json!({"spec": {"disruption": {"budgets": [{"nodes": "50%"}]}, "template": template}}),
    );
    let ran = diff();
    assert!(
        ran.status == 1
            && ran.out.contains("web allows more disruption")
            && ran.out.contains("labels makes every node drift"),
        "{ran:?}"
    );
}

#[test]
fn the_patch_for_a_known_pool_suits_both_kubectl_and_kustomize() {
    let annotated = pool("web", "- nodes: \"1\"")
        .replace("web\n", "web\n  annotations: {karpenter-audit/window.empty: never}\n");
    let folder = Folder::with(&[
        ("web.yaml", &annotated),
        ("kustomization.yaml", "resources: [web.yaml]\npatches: [{path: patch.yaml}]\n"),
    ]);
    let plan =
        ["plan", "--from", "web.yaml", "--window", "sat 02:00-06:00 Europe/Berlin", "--freeze", "dec 24 UTC"];
    folder.write("patch.yaml", folder.run(&plan).out);
    let cluster = Cluster::start();
    folder.write("built.yaml", tool(cluster.kubectl().arg("kustomize").arg(folder.0.path())));
    tool(cluster.kubectl().arg("apply").arg("--filename").arg(folder.path("web.yaml")));
    tool(
        cluster
            .kubectl()
            .args(["patch", "nodepool", "web", "--type", "merge", "--patch-file"])
            .arg(folder.path("patch.yaml")),
    );
    folder.run(&[&plan[..], &["--write"]].concat());

    assert!(
        folder.read("web.yaml").contains("karpenter-audit/freeze")
            && !folder.read("web.yaml").contains("window.empty")
    );
    for other in ["built.yaml", "cluster"] {
        let ran = folder.run(&[
            "diff",
            "web.yaml",
            other,
            "--fail-on",
            "changed",
            "--kubeconfig",
            &cluster.path("admin"),
        ]);
        assert_eq!(ran.status, 0, "{other}: {ran:?}");
    }
}

#[test]
fn the_sarif_passes_its_schema() {
    let tools = std::env::var("SARIF_SCHEMA").expect("scripts/e2e installs the schema");
    let folder = Folder::with(&[
        ("old/a.yaml", &pool("a", "- nodes: 1%")),
        ("new/a.yaml", &pool("a", "[]")),
        ("new/a b é.yaml", &pool("b", "- nodes: ${NODES}")),
        ("new/broken.yaml", &pool("c", "[")),
    ]);
    let is_valid = |sarif: &str| {
        fs::write(folder.path("out.json"), sarif).unwrap();
        let mut ajv = Command::new(format!("{tools}/node_modules/.bin/ajv"));
        ajv.args(["validate", "-s", &format!("{tools}/schema.json"), "-d"])
            .arg(folder.path("out.json"))
            .output()
            .unwrap()
    };
    for command in [&["lint", "new"][..], &["diff", "old", "new"], &["lint", "old"]] {
        let sarif = folder.run(&[command, &["-o", "sarif"]].concat()).out;
        assert!(is_valid(&sarif).status.success(), "{:?}", is_valid(&sarif));
        assert!(!is_valid(&sarif.replace("\"driver\"", "\"pilot\"")).status.success());
    }
}
