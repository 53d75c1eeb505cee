//! Terraform modules. `tests/e2e/rendering` holds the evaluator to OpenTofu.

use super::{Files, change, diff, outcome};
use crate::support::folder::{Folder, pool};

/// A resource with a pool that allows this many nodes, and these lines of its own.
fn resource(nodes: &str, lines: &str) -> String {
    format!(
        "resource \"kubectl_manifest\" \"web\" {{\n{lines}\nyaml_body = <<YAML\n{}YAML\n}}\n",
        pool("web", &format!("- nodes: \"{nodes}\""))
    )
}

#[test]
fn variables_reach_a_pool_through_files_locals_and_modules() {
    let inner = format!(
        "variable \"most\" {{}}\n{}",
        resource("${var.most}", "count = var.most == \"none\" ? 0 : 1")
    );
    let root = "variable \"most\" { default = 1 }\nlocals { all = { most = var.most } }\nmodule \"pools\" {\nsource = \"../modules/pools\"\nmost = local.all.most\n}\n";
    let files =
        [("live/main.tf", root), ("modules/pools/main.tf", &inner), ("live/env/prod.tfvars", "most = 2")];
    let renamed = root.replace("all", "settings");
    let cases: [(&str, &Files, &str); 6] = [
        ("a local is renamed", &[("live/main.tf", &renamed)], "0"),
        (
            "one cluster's variable",
            &[("live/env/prod.tfvars", "most = 3")],
            "1, live/env/prod.tfvars:web loosened",
        ),
        ("a file that is always read", &[("live/a.auto.tfvars", "most = 5")], "1, live:web loosened"),
        ("a new file", &[("live/eu.tfvars", "most = 9")], "1, live/eu.tfvars:web loosened"),
        ("a file goes", &[("live/env/prod.tfvars", "")], "0, live/env/prod.tfvars:web changed"),
        (
            "it is switched off",
            &[("live/env/prod.tfvars", "most = \"none\"")],
            "1, live/env/prod.tfvars:web removed",
        ),
    ];
    for (case, edits, expected) in cases {
        assert_eq!(outcome(&files, edits), expected, "{case}");
    }
}

#[test]
fn a_value_known_only_after_apply_fails_when_what_it_depends_on_changes() {
    let around = "data \"aws_ssm_parameter\" \"most\" { name = local.key }\nlocals { key = \"slow\" }\nresource \"aws_sqs_queue\" \"a\" { delay = 30 }\n";
    let late = "data.aws_ssm_parameter.most.value";
    for (case, resource) in [
        ("a budget", resource(&format!("${{{late}}}"), "")),
        ("a function that we do not have", resource("${md5(local.key)}", "")),
        ("whether it exists", resource("1", &format!("count = {late}"))),
        (
            "a condition in the text",
            resource("1", "")
                .replace("    budgets", &format!("%{{ if {late} }}\n    budgets"))
                .replace("  template", "%{ endif }\n  template"),
        ),
        (
            "the whole manifest",
            format!("# Karpenter\nresource \"kubectl_manifest\" \"a\" {{ yaml_body = {late} }}"),
        ),
        (
            "the values of a remote chart",
            format!(
                "resource \"helm_release\" \"a\" {{ values = [yamlencode({{ disruption = {{ budgets = [{{ nodes = {late} }}] }} }})] }}"
            ),
        ),
    ] {
        let after = |from, to| {
            outcome(&[("main.tf", &resource), ("rest.tf", around)], &[("rest.tf", &around.replace(from, to))])
        };
        assert_eq!(after("30", "60"), "0", "{case}");
        let changed = after("slow", "fast");
        assert!(
            changed.starts_with('1') && changed.ends_with("? main.tf") && !changed.contains("removed"),
            "{case}: {changed}"
        );
    }
}

#[test]
fn an_unknown_value_in_a_class_may_drift_and_does_not_loosen() {
    let class = "module \"eks\" {\nsource = \"a/b/c\"\nsize = 1\n}\nresource \"kubernetes_manifest\" \"main\" {\nmanifest = { apiVersion = \"karpenter.k8s.aws/v1\", kind = \"EC2NodeClass\", metadata = { name = \"main\" }, spec = { role = module.eks.role } }\n}\n";
    let folder = change(
        &[("main.tf", &resource("1", "")), ("class.tf", class)],
        &[("class.tf", &class.replace("size = 1", "size = 2"))],
    );
    assert_eq!(diff(&folder, &["-o", "json"]).json()["nodepools"][0]["drift"]["certain"], false);
    assert_eq!(["loosened", "drifted"].map(|when| diff(&folder, &["--fail-on", when]).status), [0, 1]);
}

#[test]
fn terragrunt_fails_only_over_an_input_that_a_pool_reads() {
    let module = format!(
        "variable \"most\" {{ default = 1 }}\nvariable \"delay\" {{}}\n{}",
        resource("${var.most}", "")
    );
    let unit = "terraform {\n  source = \"../pools\"\n}\ninputs = {\n  most = 2\n  delay = 30\n}\n";
    let after = |from, to| {
        outcome(
            &[("pools/main.tf", &module), ("prod/terragrunt.hcl", unit)],
            &[("prod/terragrunt.hcl", &unit.replace(from, to))],
        )
    };
    assert_eq!(after("30", "60"), "0");
    assert_eq!(after("most = 2", "most  = 2"), "0", "as `terraform fmt` lines it up");
    assert_eq!(after("most = 2", "most = 9"), "1, ? prod/terragrunt.hcl");
    assert_eq!(after("2\n  delay = 30", "9\n  delay = 60"), "1, ? prod/terragrunt.hcl");
}

#[test]
fn a_terragrunt_unit_that_only_depends_on_the_pools_is_not_theirs() {
    let after = |source: &str| {
        let unit = format!(
            "terraform {{\n  source = \"../{source}\"\n}}\ndependency \"a\" {{\n  config_path = \"../pools\"\n}}\n"
        );
        outcome(&[("pools/main.tf", &resource("1", ""))], &[("prod/terragrunt.hcl", &unit)])
    };
    assert_eq!(after("queue"), "0");
    assert_eq!(after("pools"), "1, ? prod/terragrunt.hcl");
}

#[test]
fn the_last_of_several_equal_keys_wins() {
    let module = |first: u8, last: u8| {
        format!(
            "locals {{\n  a = {{\n    most = {first}\n    most = 5\n    most = {last}\n  }}\n}}\n{}",
            resource("${local.a.most}", "")
        )
    };
    let after = |first, last| outcome(&[("main.tf", &module(1, 1))], &[("main.tf", &module(first, last))]);
    assert_eq!(after(9, 1), "0");
    assert_eq!(after(1, 9), "1, .:web loosened");
}

#[test]
fn a_variable_for_another_part_of_a_remote_module_bears_on_no_pool() {
    let module = r#"variable "gpu" { default = false }
        variable "most" { default = 1 }
        module "addons" {
          source = "example/addons/aws"
          enable_gpu = var.gpu
          karpenter_config = { disruption = { budgets = [{ nodes = var.most }] } }
        }"#;
    let after = |values| {
        outcome(
            &[("infra/main.tf", module), ("prod.tfvars", "gpu = false\nmost = 1\n")],
            &[("prod.tfvars", values)],
        )
    };
    assert_eq!(after("gpu = true\nmost = 1\n"), "0");
    assert_eq!(after("gpu = false\nmost = 9\n"), "1, ? prod.tfvars");
}

#[test]
fn a_module_whose_pools_are_all_switched_off_is_not_vouched_for() {
    let off = |nodes| {
        format!("variable \"on\" {{ default = false }}\n{}", resource(nodes, "count = var.on ? 1 : 0"))
    };
    assert_eq!(outcome(&[("main.tf", &off("1"))], &[("main.tf", &off("9"))]), "1, ? main.tf");
}

#[test]
fn no_module_runs_without_end_panics_or_reads_outside_the_repository() {
    let doubling: String =
        (1..60).map(|index| format!("a{index} = [local.a{0}, local.a{0}]\n", index - 1)).collect();
    let secret = Folder::with(&[("secret", "hunter2")]);
    let (path, name) = (secret.path("secret"), secret.0.path().file_name().unwrap().display());
    for (locals, nodes) in [
        (format!("a0 = \"{}\"\n{doubling}", "x".repeat(100_000)), "length(local.a59)".to_owned()),
        ("a = local.b\nb = local.a".into(), "local.a".into()),
        ("a = 0".into(), "1 % local.a + 18446744073709551615 * 2 / local.a".into()),
        ("a = 0".into(), format!("file(\"{}\")", path.display())),
        ("a = 0".into(), format!("file(\"../../{name}/secret\")")),
    ] {
        let module = format!("locals {{\n{locals}\n}}\n{}", resource(&format!("${{{nodes}}}"), ""));
        let ran = diff(&change(&[("main.tf", &resource("1", ""))], &[("main.tf", &module)]), &[]);
        assert!(
            ran.status == 1 && ran.out.contains("unchecked") && !ran.out.contains("hunter2"),
            "{nodes}: {ran:?}"
        );
    }
    let circle = format!("module \"again\" {{ source = \"./\" }}\n{}", resource("1", ""));
    let files = [("main.tf", "module \"a\" { source = \"./a\" }"), ("a/main.tf", &resource("1", ""))];
    assert_eq!(outcome(&files, &[("a/main.tf", &circle)]), "1, ? main.tf");
}

#[test]
fn lint_checks_what_a_module_applies() {
    let module = format!(
        "locals {{ all = [] }}\n{}",
        resource("1", "").replace("\n      - nodes: \"1\"", " ${jsonencode(local.all)}")
    );
    let json = Folder::with(&[("main.tf", &module)]).run(&["lint", ".", "-o", "json"]).json();
    assert_eq!(json["findings"][0]["rule"], "reason-unbounded");
    assert_eq!(json["findings"][0]["file"], "./main.tf");
    assert_eq!(json["unchecked"], serde_json::json!([]));
}
