//! What a pull request is reviewed with, against the real tools that take it.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, tool};
use crate::support::exporter::BINARY;
use crate::support::folder::{Folder, pool};

fn git(folder: &Folder, arguments: &[&str]) -> String {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    tool(Command::new("git").args(identity).args(arguments).current_dir(&folder.0)).trim().into()
}

fn commit(folder: &Folder) -> String {
    for step in [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--message", "test"]] {
        git(folder, step);
    }
    git(folder, &["rev-parse", "HEAD"])
}

fn action(folder: &Folder, inputs: &[(&str, &str)]) -> std::process::Output {
    let path = format!(
        "{}:{}",
        std::path::Path::new(BINARY).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut action = Command::new("bash");
    action
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"))
        .current_dir(&folder.0)
        .env("PATH", path);
    action
        .env("GITHUB_STEP_SUMMARY", "summary")
        .env_remove("GITHUB_EVENT_NAME")
        .envs(inputs.iter().copied())
        .output()
        .unwrap()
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
    for (old, new) in [
        ("git:HEAD", "."),
        ("git:HEAD", "prod"),
        ("git:HEAD:prod", "prod/"),
        ("git:HEAD:./prod/pool.yaml", "prod/pool.yaml"),
    ] {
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
    for (fail_on, status) in [("loosened", 1), ("never", 0)] {
        let output = action(
            &folder,
            &[("INPUT_BASE", "HEAD"), ("INPUT_FAIL_ON_DIFF", fail_on), ("INPUT_SARIF_FILE", "out.sarif")],
        );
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
fn in_git_every_tracked_file_counts_and_no_configured_program_is_run() {
    let folder = Folder::with(&[
        (".k8s/web.yaml", &pool("web", "- nodes: 10%")),
        ("out/api.yaml", &pool("api", "- nodes: 10%")),
    ]);
    commit(&folder);
    folder.write(".gitignore", "out/\n");
    folder.write(".gitattributes", "* filter=mark\n");
    for (key, value) in [("core.fsmonitor", "touch ran"), ("filter.mark.clean", "touch ran; cat")] {
        git(&folder, &["config", key, value]);
    }
    ["out/untracked.yaml", "out/api.yaml", ".k8s/web.yaml"]
        .iter()
        .zip(["more", "api", "web"])
        .for_each(|(file, name)| folder.write(file, pool(name, "[]")));
    let json = folder.run(&["diff", "git:HEAD", ".", "-o", "json"]).json();
    let loosened =
        json["nodepools"].as_array().unwrap().iter().map(|one| format!("{} {}", one["name"], one["loosens"]));
    assert_eq!(Vec::from_iter(loosened), ["\"web\" true", "\"api\" true"]);
    assert_eq!(folder.run(&["lint", ".", "-o", "json"]).json()["nodepools"], 2);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_folder_is_compared_with_what_it_takes_from_outside_and_your_own_command_runs_in_the_revision() {
    let files = [
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("prod/kustomization.yaml", "resources: [../base]"),
    ];
    let folder = Folder::with(&[
        files[0],
        files[1],
        ("base/web.yaml", &pool("web", "- nodes: 10%")),
        ("other/api.yaml", &pool("api", "[]")),
    ]);
    commit(&folder);
    folder.write("base/web.yaml", pool("web", "- nodes: 20%"));
    for flags in [&[][..], &["--render", "kubectl kustomize ."]] {
        let json = folder.run(&[&["diff", "git:HEAD", "prod", "-o", "json"], flags].concat()).json();
        assert_eq!(
            json["nodepools"].as_array().unwrap().iter().map(|one| &one["loosens"]).collect::<Vec<_>>(),
            [true],
            "{flags:?}"
        );
    }
}

#[test]
fn the_action_compares_with_the_first_parent_of_the_merge_whatever_is_checked_out() {
    let origin = Folder::with(&[
        ("web.yaml", &pool("web", "- nodes: 10%")),
        ("api.yaml", &pool("api", "- nodes: 10%")),
    ]);
    let stale = commit(&origin);
    origin.write("web.yaml", pool("web", "- nodes: 5%"));
    let head = commit(&origin);
    git(&origin, &["branch", "head"]);
    git(&origin, &["checkout", "--quiet", "-b", "merge", &stale]);
    origin.write("api.yaml", pool("api", "- nodes: 50%"));
    commit(&origin);
    git(&origin, &["merge", "--quiet", "--no-edit", &head]);
    git(&origin, &["update-ref", "refs/pull/7/merge", "HEAD"]);
    for branch in ["merge", "head"] {
        let clone = Folder::with(&[]);
        git(
            &clone,
            &[
                "clone",
                "--quiet",
                "--depth=1",
                "--branch",
                branch,
                &format!("file://{}", origin.0.path().display()),
                ".",
            ],
        );
        let output = action(
            &clone,
            &[
                ("GITHUB_EVENT_NAME", "pull_request"),
                ("PULL_REQUEST_HEAD", &head),
                ("PULL_REQUEST_NUMBER", "7"),
            ],
        );
        let summary = clone.read("summary");
        assert!(
            output.status.success()
                && summary.contains("web allows less")
                && !summary.contains("NodePool api"),
            "{branch}: {output:?}"
        );
    }
}

#[test]
fn the_action_passes_when_no_budget_can_be_checked_and_none_changed() {
    let folder = Folder::with(&[("web.yaml", &pool("web", "- nodes: ${NODES}")), ("docs/a.txt", "a")]);
    commit(&folder);
    assert_eq!(action(&folder, &[("INPUT_BASE", "HEAD")]).status.code(), Some(0));
    assert_eq!(action(&folder, &[("INPUT_PATH", "docs")]).status.code(), Some(2), "a wrong path");
}

#[test]
fn the_action_downloads_the_release_that_its_ref_names_and_no_other() {
    let (origin, tag) =
        (Folder::with(&[("karpenter-audit", "binary")]), concat!("v", env!("CARGO_PKG_VERSION")));
    let released = commit(&origin);
    git(&origin, &["tag", "--annotate", "--message", tag, tag]);
    let publish = format!(
        "mkdir -p releases/download/{tag} && cd $_ && for machine in amd64 arm64; do \
         tar -czf karpenter-audit-linux-$machine.tar.gz -C ../../.. karpenter-audit; done && sha256sum ./*.tar.gz >SHA256SUMS"
    );
    tool(Command::new("bash").args(["-c", &publish]).current_dir(&origin.0));
    let is_installed = |reference: &str| {
        let (folder, script) =
            (Folder::with(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action-download"));
        let url = format!("file://{}", origin.0.path().display());
        let status = Command::new(script).args([&url, reference]).arg(folder.0.path()).status().unwrap();
        assert_eq!(status.success(), folder.path("bin/karpenter-audit").exists(), "{reference}");
        status.success()
    };
    assert_eq!([tag, &released, "main", ""].map(is_installed), [true, true, false, false]);
    ["amd64", "arm64"].iter().for_each(|machine| {
        let archive = origin.path(&format!("releases/download/{tag}/karpenter-audit-linux-{machine}.tar.gz"));
        fs::write(&archive, [fs::read(&archive).unwrap(), vec![0; 512]].concat()).unwrap()
    });
    assert!(!is_installed(tag), "a wrong checksum");
}

#[test]
fn a_cluster_is_compared_with_its_classes_and_only_in_the_pools_given() {
    let cluster = Cluster::start();
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "ec2nodeclasses.karpenter.k8s.aws"},
        "spec": {
            "group": "karpenter.k8s.aws", "scope": "Cluster", "names": {"kind": "EC2NodeClass", "plural": "ec2nodeclasses"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}],
        },
    });
    let class = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: main}\nspec: {role: a, amiSelectorTerms: [{alias: al2023@latest}]}\n";
    let web = format!("{}---\n{class}", pool("web", "- nodes: 10%"));
    let folder = Folder::with(&[
        ("crd.json", &crd.to_string()),
        ("web.yaml", &web),
        ("api.yaml", &pool("api", "- nodes: 10%")),
        ("new.yaml", &web.replace("role: a", "role: b")),
    ]);
    for file in ["crd.json", "web.yaml", "api.yaml"] {
        tool(cluster.kubectl().arg("apply").arg("--filename").arg(folder.path(file)));
        tool(cluster.kubectl().args([
            "wait",
            "--for=condition=Established",
            "crd/ec2nodeclasses.karpenter.k8s.aws",
        ]));
    }
    let run =
        |arguments: &[&str]| folder.run(&[arguments, &["--kubeconfig", &cluster.path("admin")]].concat());
    assert!(run(&["diff", "cluster", "web.yaml"]).out.contains("NodePool api is removed"));
    assert_eq!(
        run(&["diff", "cluster", "web.yaml", "--only-given"]).out,
        "Nothing about disruption changes in 1 NodePool.\n"
    );
    assert!(
        run(&["diff", "cluster", "new.yaml", "--only-given"])
            .out
            .starts_with("NodePool web replaces every node")
    );
    assert!(run(&["lint"]).out.contains("floating-image"));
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
