//! What a pull request is reviewed with, against the real tools that take it.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, tool};
use crate::support::folder::{Folder, pool};

#[test]
fn git_against_the_cluster_shows_a_pool_that_was_edited_by_hand() {
    let (cluster, folder) = (Cluster::start(), Folder::with(&[("web.yaml", &pool("web", "- nodes: 10%"))]));
    folder.commit();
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
        ran.status == 1 && ran.out.contains("web loosens") && ran.out.contains("labels drifts every node"),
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
