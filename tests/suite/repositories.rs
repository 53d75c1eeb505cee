//! `lint .` in repositories as people really keep them.

use itertools::Itertools;

use crate::support::folder::{Folder, pool};

/// A standing 0 beside a window, which never opens whatever the rest of the pool is.
const SHUT: &str = "- nodes: \"0\"\n- {nodes: 25%, schedule: 0 3 * * *, duration: 3h}";
const SHUT_FLOW: &str = r#"[{"nodes": "0"}, {"nodes": "25%", "schedule": "0 3 * * *", "duration": "3h"}]"#;

fn indented(text: &str, depth: usize) -> String {
    text.lines().map(|line| format!("{}{line}\n", " ".repeat(depth))).collect()
}

/// The exit status, `FILE:LINE RULE` for each finding above a note, and `FILE` for each that is unchecked.
fn lint(folder: &Folder, path: &str) -> (i32, Vec<String>, Vec<String>) {
    let ran = folder.run(&["lint", path, "--no-render", "-o", "json"]);
    let (json, name) =
        (ran.json(), |file: &serde_json::Value| file.as_str().unwrap().trim_start_matches("./").to_owned());
    let findings = json["findings"].as_array().unwrap().iter().filter(|one| one["severity"] != "note");
    let findings =
        findings.map(|one| format!("{}:{} {}", name(&one["file"]), one["line"], name(&one["rule"])));
    (
        ran.status,
        findings.collect(),
        json["unchecked"].as_array().unwrap().iter().map(|one| name(&one["file"])).collect(),
    )
}

#[test]
fn budgets_are_found_wherever_they_are_at_the_line_of_the_real_file() {
    let (whole, values) = (
        pool("web", SHUT),
        format!("pools:\n  web:\n    disruption:\n      budgets:\n{}", indented(SHUT, 8)),
    );
    let hcl = SHUT_FLOW.replace("\"nodes\":", "nodes =").replace("[{nodes = \"0\"", "[\n{nodes = 0");
    let plan = serde_json::json!({
        "format_version": "1.2", "terraform_version": "1.9.0",
        "planned_values": {"root_module": {"resources": [{"values": {"yaml_body": whole, "yaml_body_parsed": whole}}]}},
        "prior_state": {"values": {"yaml_body": pool("web", "[]")}},
    });
    for (name, text) in [
        ("values.yaml", values.clone()),
        (
            "chart/templates/pool.yaml",
            format!(
                "{{{{- range .Values.pools }}}}\n---\n{}{{{{- end }}}}\n",
                pool("{{ .name | quote }}", SHUT)
            ),
        ),
        (
            "else.yaml",
            pool(
                "web",
                &format!(
                    "{{{{- if .Values.never }}}}\n- nodes: 10%\n{{{{- else }}}}\n{SHUT}\n{{{{- end }}}}"
                ),
            ),
        ),
        ("pool.yaml.j2", format!("{{% for name in pools %}}\n{}{{% endfor %}}\n", pool("{{ name }}", SHUT))),
        ("pool.tftpl", format!("%{{ if enabled ~}}\n{}%{{ endif ~}}\n", pool("${name}", SHUT))),
        (
            "heredoc.tf",
            format!(
                "resource \"kubectl_manifest\" \"a\" {{\n  yaml_body = <<-YAML\n{}  YAML\n}}\n",
                indented(&format!("kind: A\n---\n{}", pool("${each.key}", SHUT)), 4)
            ),
        ),
        (
            "native.tf",
            format!(
                "resource \"kubernetes_manifest\" \"a\" {{\n manifest = {{\n apiVersion = \"karpenter.sh/v1\"\n kind = \"NodePool\"\n spec = {{ disruption = {{ budgets = {hcl} }} }}\n }}\n}}\n"
            ),
        ),
        (
            "variables.tf",
            format!("variable \"disruption_budgets\" {{\n type = list(any)\n default = {hcl}\n}}\n"),
        ),
        ("prod.tfvars", format!("pools = {{ web = {{ budgets = {hcl} }} }}\n")),
        ("plan.json", format!("{plan:#}")),
        (
            "object.yaml",
            format!("kind: Object\nspec:\n  forProvider:\n    manifest:\n{}", indented(&whole, 6)),
        ),
        ("release.yaml", format!("kind: HelmRelease\nspec:\n  values:\n{}", indented(&values, 4))),
        (
            "application.yaml",
            format!(
                "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n{}",
                indented(&values, 8)
            ),
        ),
        (
            "flux.yaml",
            format!(
                "kind: Kustomization\nspec:\n  patches:\n  - patch: |-\n      - op: replace\n        path: /spec/disruption/budgets\n        value:\n{}",
                indented(SHUT, 10)
            ),
        ),
        ("apply.sh", format!("cat <<EOF | kubectl apply -f -\n{whole}EOF\n")),
    ] {
        for text in [text.clone(), text.replace('\n', "\r\n")] {
            let is_zero = |line: &str| {
                ["nodes: \"0\"", "nodes = 0", r#"nodes: \"0\""#].iter().any(|zero| line.contains(zero))
            };
            let line = text.lines().position(is_zero).unwrap() + 1;
            let found = lint(&Folder::with(&[(name, &text)]), ".");
            assert_eq!(found, (1, vec![format!("{name}:{line} never-opens")], vec![]), "{text}");
        }
    }
}

#[test]
fn markdown_is_read_only_when_it_is_named() {
    let page = format!(
        "# Pools\n\n1. Apply:\n\n   ```yaml\n{}   ```\n\n```sh\nls {{\n```\n",
        indented(&pool("web", SHUT), 3)
    );
    let folder = Folder::with(&[("pools.md", &page), ("pool.yaml", &pool("fine", "- nodes: 10%"))]);
    assert_eq!(lint(&folder, "pools.md"), (1, vec!["pools.md:15 never-opens".into()], vec![]));
    assert_eq!(lint(&folder, "."), (0, vec![], vec![]));
}

#[test]
fn what_has_nothing_to_do_with_karpenter_does_not_count() {
    let shut = pool("ignored", SHUT);
    let folder = Folder::with(&[
        ("pool.yaml", &pool("web", "- nodes: 10%")),
        (
            "chart/templates/pdb.yaml",
            "{{- range .Values.podDisruptionBudgets }}\nkind: {{ .kind }}\n{{- end }}\n",
        ),
        ("tsconfig.json", "// broken\n{\"a\": 1,,}"),
        ("angular.json", r#"{"budgets": [{"type": "initial", "maximumWarning": "2mb"}]}"#),
        ("costs.yaml", "budgets:\n  - name: monthly\n    amount: 100\n\tbroken: ["),
        ("costs.tf", "variable \"budgets\" {\n default = [{ amount = 1 }]\n"),
        ("other.yaml", "apiVersion: hypershift.openshift.io/v1beta1\nkind: NodePool\nspec: {replicas: 2}\n"),
        (
            "crd.yaml",
            "kind: CustomResourceDefinition\nspec: {openAPIV3Schema: {disruption: {budgets: {default: [{nodes: '0'}]}}}}\n",
        ),
        ("binary.json", "budgets\0\u{1}"),
        ("node_modules/a/pool.yaml", &shut),
        (".terraform/pool.yaml", &shut),
        (".gitignore", "rendered/\n"),
        ("rendered/pool.yaml", &shut),
    ]);
    folder.write("huge.json", " ".repeat(33 << 20));
    let ran = folder.run(&["lint", "."]);
    assert_eq!((ran.status, &*ran.out, &*ran.err), (0, "No findings in 1 NodePool.\n", ""));
    assert_eq!(
        folder.run(&["lint", "tsconfig.json", "pool.yaml"]).status,
        2,
        "a file that is named must parse"
    );
    assert_eq!(folder.run(&["lint", "--allow-empty", "tsconfig.json", "chart/templates/pdb.yaml"]).status, 0);

    folder.write("broken.yaml", shut.replace("  name", "\tname"));
    assert_eq!(folder.run(&["lint", "."]).status, 2, "a pool that does not parse is never passed over");
}

#[cfg(unix)]
#[test]
fn links_lead_to_each_file_once() {
    let folder = Folder::with(&[("shared/pool.yaml", &pool("web", "- nodes: 10%")), ("prod/0/.keep", "")]);
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(folder.path(target), folder.path(name)).unwrap()
    };
    for level in 1..15 {
        folder.write(&format!("prod/{level}/.keep"), "");
        ["a", "b"]
            .iter()
            .for_each(|name| link(&format!("prod/{level}"), &format!("prod/{}/{name}", level - 1)));
    }
    [("shared", "pools"), ("shared", "again"), ("", "root"), ("nowhere", "dangling.yaml")]
        .iter()
        .for_each(|(target, name)| link(target, &format!("prod/14/{name}")));
    for path in [".", "prod"] {
        assert_eq!(folder.run(&["lint", path]).out, "No findings in 1 NodePool.\n", "{path}");
    }
}

#[test]
fn budgets_that_cannot_be_checked_are_named_with_their_command_and_fail_nothing() {
    let native = "resource \"a\" \"b\" {\n manifest = {\n apiVersion = \"karpenter.sh/v1\"\n kind = \"NodePool\"\n spec = { disruption = { budgets = concat([{ nodes = \"0\" }], var.more) } }\n }\n}\n";
    for (name, text, command) in [
        ("c/templates/a.yaml", pool("a", "{{- toYaml .Values.budgets | nindent 6 }}"), "helm template ./c |"),
        (
            "c/templates/more.yaml",
            pool("a", &format!("{SHUT}\n{{{{- toYaml .Values.more | nindent 6 }}}}")),
            "helm template ./c |",
        ),
        (
            "c/templates/if.yaml",
            pool("a", "- nodes: 9%\n{{- if .Values.shut }}\n- nodes: \"0\"\n{{- end }}"),
            "helm template ./c |",
        ),
        (
            "c/templates/spec.yaml",
            "apiVersion: karpenter.sh/v1\nkind: NodePool\nspec:\n  {{- toYaml .spec | nindent 2 }}\n".into(),
            "helm template ./c |",
        ),
        ("it's.yaml", pool("a", "- nodes: ${NODES}"), "envsubst < \"./it's.yaml\" |"),
        ("tf/main.tf", native.into(), "terraform -chdir=./tf show -json"),
        ("values.yaml", "disruption:\n  budgets: [20%]\n".into(), "--values ./values.yaml"),
        (
            "app.yaml",
            "parameters:\n- name: pool.disruption.budgets[0].nodes\n  value: '0'\n".into(),
            "kubectl get nodepools",
        ),
        (
            "pools.py",
            "pool(api_version='karpenter.sh/v1', kind='NodePool')\n".into(),
            "kubectl get nodepools",
        ),
        (
            "stack.ts",
            "// karpenter\nconst spec = { disruption: { budgets: [{ nodes }] } };\n".into(),
            "kubectl get nodepools",
        ),
    ] {
        let folder = Folder::with(&[(name, &text), ("pool.yaml", &pool("web", "- nodes: 10%"))]);
        assert_eq!(lint(&folder, "."), (0, vec![], vec![name.into()]), "{text}");
        let said = folder.run(&["lint", "."]).out;
        assert!(said.contains(command) && !said.contains("No findings"), "{said}");
    }
}

#[test]
fn a_part_gives_only_the_findings_that_hold_whatever_the_rest_is() {
    let patch = |settings: &str| {
        let text = format!(
            "kind: NodePool\nmetadata: {{name: web}}\nspec:\n  disruption: {{{settings} budgets: [{{nodes: '1', reasons: [Drifted]}}, {{nodes: '0', reasons: [Drifted], schedule: 0 0 1 12 *, duration: 744h}}]}}\n"
        );
        lint(&Folder::with(&[("patch.yaml", &text)]), ".").1
    };
    assert_eq!(patch(""), [""; 0], "its base may never consolidate, and may never expire");
    assert_eq!(
        patch("consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1m,"),
        ["patch.yaml:4 reason-unbounded"]
    );

    let values = "disruption:\n  enabled: true\n  expireAfter: 1h\n  budgets: [{nodes: 1, schedule: '', reasons: []}]\n";
    assert_eq!(lint(&Folder::with(&[("values.yaml", values)]), "."), (0, vec![], vec![]));
    let waived = format!("# karpenter-audit/ignore: never-opens\nbudgets: {SHUT_FLOW}\n");
    assert_eq!(lint(&Folder::with(&[("values.yaml", &waived)]), "."), (0, vec![], vec![]));
}

#[test]
fn an_overlay_is_never_cleared_by_its_patch_alone() {
    let base = ["a", "b", "c"].map(|name| pool(name, "- nodes: 10%")).iter().join("---\n");
    let folder = Folder::with(&[
        ("base/pools.yaml", &base),
        ("base/kustomization.yaml", "resources: [pools.yaml]\n"),
        ("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: a.yaml}]\n"),
        ("prod/a.yaml", &pool("a", "- nodes: 5%").replace("      requirements: []\n", "")),
        ("staging/kustomization.yaml", "resources: [../base]\n"),
    ]);
    for (path, status, unchecked) in
        [("prod", 0, &["prod"][..]), (".", 0, &["prod", "staging"]), ("staging", 2, &["staging"])]
    {
        assert_eq!(
            lint(&folder, path),
            (status, vec![], unchecked.iter().map(|folder| format!("{folder}/kustomization.yaml")).collect()),
            "{path}"
        );
        let said = folder.run(&["lint", path, "--no-render"]).out;
        assert!(said.contains("kubectl kustomize") && !said.contains("No findings"), "{said}");
    }
    assert_eq!(lint(&folder, "prod/a.yaml").0, 0, "the kustomization beside it shows that it is a patch");
}

#[test]
fn no_mangling_of_a_template_or_of_hcl_panics() {
    let mut random = fastrand::Rng::with_seed(13);
    let pieces = [
        "{{",
        "}}",
        "{{ if a }}\n",
        "{{ else }}\n",
        "{{ end }}\n",
        "${é}",
        "%{",
        "\n",
        "é",
        "\"",
        "- ",
        "budgets:",
        "|\n",
        "[",
        "#",
        "\r",
    ];
    let folder = Folder::with(&[]);
    for index in 0..300 {
        let mut text = pool("web", SHUT);
        for _ in 0..random.usize(1..6) {
            text.insert_str(
                text.floor_char_boundary(random.usize(..text.len())),
                random.choice(pieces).unwrap(),
            );
        }
        match index % 3 {
            0 => folder.write(&format!("{index}.yaml"), text),
            1 => folder.write(&format!("{index}.tf"), format!("a = <<-E\n{}E\n", indented(&text, 2))),
            _ => folder.write(&format!("{index}.yaml"), format!("a: |\n{}", indented(&text, 2))),
        }
    }
    for arguments in [&["lint", "."][..], &["lint", ".", "--fix"], &["explain", "."]] {
        let ran = folder.run(arguments);
        assert!(
            ran.status <= 2 && !ran.err.contains("panicked"),
            "{}",
            ran.err.lines().rev().take(4).join("\n")
        );
    }
}

#[test]
fn capitals_with_an_underscore_are_a_placeholder_only_where_something_fills_them_in() {
    let text = pool("tenant-TENANT_ID", "- nodes: 10%");
    let config_map = format!("kind: ConfigMap\ndata:\n  pool: |\n{}", indented(&text, 4));
    for (name, text, status) in [
        ("pool.yaml", &text, 1),
        ("pool.yaml.tpl", &text, 0),
        ("pool-template.yaml", &text, 0),
        ("map.yaml", &config_map, 0),
    ] {
        assert_eq!(lint(&Folder::with(&[(name, text)]), ".").0, status, "{name}");
    }
}

#[test]
fn a_plan_names_each_resource_whose_pool_is_known_only_after_apply() {
    let resource = |address: &str, after, unknown| serde_json::json!({"address": address, "type": address.split('.').next(), "change": {"after": after, "after_unknown": unknown}});
    let plan = serde_json::json!({
        "format_version": "1.2", "terraform_version": "1.9.0",
        "planned_values": {"root_module": {"resources": [{"values": {"yaml_body": pool("web", "- nodes: 10%")}}]}},
        "resource_changes": [
            resource("aws_iam_role.nodes", serde_json::json!({}), serde_json::json!({"arn": true})),
            resource("kubectl_manifest.late", serde_json::json!({}), serde_json::json!({"yaml_body": true})),
            resource("kubernetes_manifest.half", serde_json::json!({"manifest": {"kind": "NodePool"}}), serde_json::json!({"manifest": {"spec": {"disruption": {"budgets": [{"nodes": true}]}}}})),
        ],
    });
    let json =
        Folder::with(&[("plan.json", &plan.to_string())]).run(&["lint", "plan.json", "-o", "json"]).json();
    let named = json["unchecked"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["why"].as_str().unwrap().split(' ').next().unwrap());
    assert_eq!(named.collect_vec(), ["kubectl_manifest.late", "kubernetes_manifest.half"]);
}

#[test]
fn aliases_count_across_all_the_documents_of_a_file() {
    let levels = ('a'..='d')
        .tuple_windows()
        .map(|(inner, name)| format!("{name}: &{name} [{}]\n", format!("*{inner},").repeat(10)));
    let document = format!("budgets: [{{nodes: 10%}}]\na: &a [1,1,1,1,1,1,1,1,1,1]\n{}", levels.format(""));
    let embedded = format!("text: |\n{}", indented(&document, 2));
    let read = |text: &str, times| {
        Folder::with(&[("values.yaml", &vec![text; times].join("---\n"))]).run(&["lint", "values.yaml"])
    };
    assert_eq!(read(&document, 10).status, 0);
    for text in [&document, &embedded] {
        assert!(read(text, 40).err.contains("through aliases"), "{text}");
    }
}
