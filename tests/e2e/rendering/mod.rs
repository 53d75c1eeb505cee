//! `diff` and `lint` with the real `helm` and `kubectl`, and held to what those and OpenTofu print.

mod random;
mod safety;

use std::process::Command;

use crate::harness::tool;
use crate::support::command::run_with;
use crate::support::folder::{Folder, pool};

const CHART: &str = "{apiVersion: v2, name: pools, version: 1.0.0}";

/// Both sides have these files, and the new one has each `from` in the last file replaced.
fn edited(files: &[(&str, &str)], from: &str, to: &str) -> Folder {
    let folder = Folder::with(&[]);
    for (index, (name, text)) in files.iter().enumerate() {
        folder.write(&format!("old/{name}"), text);
        folder.write(
            &format!("new/{name}"),
            if index + 1 == files.len() { text.replace(from, to) } else { (*text).into() },
        );
    }
    folder
}

/// The exit status, and the text on one line.
fn diff(folder: &Folder, flags: &[&str]) -> (i32, String) {
    let ran = folder.run(&[&["diff", "old", "new"], flags].concat());
    (ran.status, Vec::from_iter(ran.out.split_whitespace().chain(ran.err.split_whitespace())).join(" "))
}

#[track_caller]
fn assert_says((status, said): (i32, String), expected: i32, words: &str) {
    assert!(status == expected && said.contains(words), "{status}: {said}");
}

fn template() -> String {
    pool("web", "- nodes: {{ .Values.web.most | quote }}")
}

/// The manifests that a module gives to `terraform_data`, by OpenTofu's plan.
fn tofu(folder: &std::path::Path, flags: &[String]) -> String {
    let work = Folder::with(&[]);
    let run = |arguments: &[&str]| {
        tool(Command::new("tofu").args(arguments).current_dir(folder).env("TF_DATA_DIR", work.path("data")))
    };
    let plan = work.path("plan").display().to_string();
    run(&["get"]);
    run(&[&["plan", "-lock=false", "-out", &plan][..], &Vec::from_iter(flags.iter().map(String::as_str))]
        .concat());
    let plan: serde_json::Value = serde_json::from_str(&run(&["show", "-json", &plan])).unwrap();
    let inputs =
        plan["resource_changes"].as_array().into_iter().flatten().map(|one| &one["change"]["after"]["input"]);
    inputs.map(|input| format!("---\n{}\n", input.as_str().unwrap())).collect()
}

#[test]
fn terraform_expressions_have_the_values_that_opentofu_gives_them() {
    let module = include_str!("expressions.tf");
    let folder = Folder::with(&[
        ("module/main.tf", module),
        (
            "module/text/a.tpl",
            "%{ for k, v in m ~}\n  ${k}=${v}\n  %{~ endfor ~}\n$${x} %{ if on }y%{ else }n%{ endif }\n",
        ),
        ("module/text/b.txt", "b\n"),
    ]);
    folder.write("real.yaml", tofu(&folder.path("module"), &[]));
    let ran = folder.run(&["diff", "real.yaml", "module", "--fail-on", "changed"]);
    assert_eq!(ran.out, "Nothing about disruption changes in 1 NodePool.\n", "{}", folder.read("real.yaml"));
}

#[test]
fn without_its_renderer_a_changed_target_is_unchecked_and_names_it() {
    let (template, web) = (template(), pool("web", "- nodes: '1'"));
    let chart =
        [("Chart.yaml", CHART), ("templates/web.yaml", &template), ("values.yaml", "web: {most: '1'}")];
    let overlay = [("kustomization.yaml", "resources: [web.yaml]"), ("web.yaml", &web)];
    for (files, program) in [(&chart[..], "helm is needed"), (&overlay, "kustomize or kubectl is needed")] {
        let ran = run_with(
            edited(files, "'1'", "'9'").0.path(),
            &[("PATH", ""), ("COLUMNS", "100")],
            &["diff", "old", "new", "-o", "json"],
            "",
        );
        assert!(ran.status == 1 && ran.out.contains(program), "{ran:?}");
    }
}

#[test]
fn declared_values_are_layered_and_only_changed_targets_are_rendered() {
    let config = "targets:\n- {name: prod, helm: chart, values: [env/all.yaml, env/prod.yaml]}\n- {name: dev, helm: chart, values: [env/all.yaml]}";
    let files = [
        (".karpenter-audit.yaml", config),
        ("chart/Chart.yaml", CHART),
        ("chart/templates/web.yaml", &template()),
        ("env/all.yaml", "web: {most: 50%}"),
        ("env/prod.yaml", "zone: a\nweb: {most: 5%}"),
    ];
    let folder = edited(&files, "web: {most: 5%}", "");
    assert_says(diff(&folder, &[]), 1, "NodePool web allows more disruption in prod (new/env/prod.yaml:1)");
    assert_says(diff(&folder, &[]), 1, "1 target had no changed input");
}

#[test]
fn a_chart_is_also_tried_with_values_that_seem_to_be_its_own() {
    let template = pool("web", "- nodes: {{ .Values.web.most | default \"10%\" | quote }}");
    let files = [
        ("chart/Chart.yaml", CHART),
        ("chart/values.yaml", "web: {}"),
        ("argo/prod.yaml", "kind: Application\nspec: {source: {helm: {valuesObject: {web: {most: '0'}}}}}"),
        ("chart/templates/web.yaml", &template),
    ];
    assert_says(diff(&edited(&files, "web.most", "web.limit"), &[]), 1, "unchecked: new/argo/prod.yaml");
    assert_says(
        diff(&edited(&files, "spec:\n  dis", "# Pools.\nspec:\n  dis"), &[]),
        0,
        "Nothing about disruption changes",
    );
}

#[test]
fn a_chart_whose_pools_are_off_by_default_is_compared_with_them_on() {
    let guarded = |condition: &str| format!("{{{{- if {condition} }}}}\n{}{{{{- end }}}}", template());
    for (condition, status, words) in [
        (".Values.web.enabled", 1, "web allows more disruption"),
        (".Capabilities.APIVersions.Has \"karpenter.sh/v1\"", 1, "web allows more disruption"),
        (".Values.web.zone", 1, "renders no NodePool"),
        ("lookup \"v1\" \"Namespace\" \"\" \"a\" | not", 1, "use `lookup`"),
    ] {
        let files = [
            ("Chart.yaml", CHART),
            ("templates/web.yaml", &guarded(condition)),
            ("values.yaml", "web: {enabled: false, most: '1'}"),
        ];
        assert_says(diff(&edited(&files, "'1'", "'9'"), &[]), status, words);
    }
}

#[test]
fn dependencies_are_taken_from_the_repository_and_the_controllers_own_is_left_out() {
    let wrapper = |dependency: &str| {
        format!(
            "{{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{{version: 1.0.0, {dependency}}}]}}"
        )
    };
    let local = wrapper("name: pools, repository: 'file://../pools'");
    let files = [
        ("all/Chart.yaml", &*local),
        ("pools/Chart.yaml", CHART),
        ("pools/templates/web.yaml", &template()),
        ("all/values.yaml", "pools: {web: {most: 9%}}"),
    ];
    assert_says(diff(&edited(&files, "9%", "5%"), &[]), 0, "web allows less disruption");
    for (dependency, status, words) in [
        ("name: karpenter, repository: 'oci://public.ecr.aws/karpenter'", 0, "web allows less disruption"),
        ("name: more, repository: 'oci://127.0.0.1:1/charts'", 1, "helm dependency build"),
    ] {
        let files = [
            ("Chart.yaml", &*wrapper(dependency)),
            ("templates/web.yaml", &template()),
            ("values.yaml", "web: {most: 9%}"),
        ];
        assert_says(diff(&edited(&files, "9%", "5%"), &[]), status, words);
    }
}

#[test]
fn a_library_serves_each_chart_that_takes_it_in() {
    let chart = |name: &str, dependencies: &[&str]| {
        let listed = dependencies
            .iter()
            .map(|one| format!("{{name: {one}, version: 1.0.0, repository: 'file://../{one}'}}"));
        format!(
            "{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{}]}}",
            Vec::from_iter(listed).join(", ")
        )
    };
    let files = [
        ("all/Chart.yaml", &*chart("all", &["pools", "common"])),
        ("common/Chart.yaml", &chart("common", &[])),
        ("pools/Chart.yaml", &chart("pools", &["common"])),
        ("pools/templates/web.yaml", &template()),
        ("all/values.yaml", "pools: {web: {most: 9%}}"),
    ];
    assert_says(diff(&edited(&files, "9%", "5%"), &[]), 0, "web allows less disruption");
}

#[test]
fn a_chart_that_terraform_installs_gets_the_values_of_its_release() {
    let module = "locals { most = \"1\" }\nresource \"helm_release\" \"pools\" {\nchart = \"${path.module}/chart\"\nvalues = [yamlencode({ web = { most = local.most } })]\n}\n";
    let files = [("chart/Chart.yaml", CHART), ("chart/templates/web.yaml", &template()), ("main.tf", module)];
    assert_says(diff(&edited(&files, "\"1\"", "\"9\""), &[]), 1, "rises from 1 node at a time to 9");
}

#[test]
fn a_new_overlay_is_compared_with_the_base_that_was_applied_before() {
    let folder = edited(
        &[
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("base/web.yaml", &pool("web", "- nodes: '1'")),
        ],
        "",
        "",
    );
    folder.write("new/dev/kustomization.yaml", "resources: [../base]");
    folder.write("new/prod/kustomization.yaml", "resources: [../base]\npatches: [{target: {kind: NodePool}, patch: '- {op: remove, path: /spec/disruption/budgets}'}]");
    assert_says(diff(&folder, &[]), 1, "web allows more disruption in prod");
}

#[test]
fn your_own_command_takes_the_place_of_discovery() {
    let folder = edited(&[("web.in", &pool("web", "- nodes: 'MOST'")), ("most", "1")], "1", "9");
    assert_says(
        diff(&folder, &["--render", "sed s/MOST/$(cat most)/ web.in"]),
        1,
        "rises from 1 node at a time to 9",
    );
    assert_says(diff(&folder, &["--render", "cat web.in; false"]), 2, "did not work");
}

#[test]
fn lint_finds_what_only_the_rendered_pool_shows_at_the_line_that_causes_it() {
    let template = pool("web", "{{- toYaml .Values.budgets | nindent 6 }}");
    let folder = Folder::with(&[
        ("Chart.yaml", CHART),
        ("templates/web.yaml", &template),
        ("values.yaml", "budgets: [{nodes: 10%}]"),
    ]);
    assert!(folder.run(&["lint", "."]).out.starts_with("No findings in 1 NodePool"));
    folder.write("values-prod.yaml", "zone: a\nbudgets: [{nodes: '1', reasons: [Drifted]}]");
    let json = folder.run(&["lint", ".", "-o", "json"]).json();
    let found = ["rule", "file", "line", "targets"].map(|key| json["findings"][0][key].to_string());
    assert_eq!(found, ["\"reason-unbounded\"", "\"./values-prod.yaml\"", "2", "[\"values-prod.yaml\"]"]);
}

#[test]
fn a_base_that_flux_applies_as_it_is_counts_although_an_overlay_builds_on_it() {
    let overlay = "resources: [../base]\npatches: [{target: {kind: NodePool}, patch: '- {op: add, path: /spec/disruption/budgets, value: []}'}]";
    let (flux, web) = (
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec:\n  path: ./base\n",
        pool("web", "- nodes: '1'"),
    );
    let files = [
        ("prod.yaml", flux),
        ("dev/kustomization.yaml", overlay),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &web),
    ];
    assert_says(diff(&edited(&files, "'1'", "'9'"), &[]), 1, "web allows more disruption in base");
    assert_says(diff(&edited(&files[1..], "'1'", "'9'"), &[]), 0, "Nothing about disruption changes");
}

#[test]
fn declaring_targets_changes_nothing_and_hides_nothing() {
    let files = [
        ("chart/Chart.yaml", CHART),
        ("chart/templates/web.yaml", &template()),
        ("a.yaml", "web: {most: 5%}"),
        ("b.yaml", "web: {most: 9%}"),
    ];
    for (to, status, words) in
        [("9%", 0, "Nothing about disruption changes"), ("50%", 1, "web allows more disruption in b")]
    {
        let folder = edited(&files, "9%", to);
        folder.write(
            "new/.karpenter-audit.yaml",
            "targets: [{name: a, helm: chart, values: [a.yaml]}, {name: b, helm: chart, values: [b.yaml]}]",
        );
        assert_says(diff(&folder, &[]), status, words);
    }
}
