//! What counts as a target, how two sides are paired, and what fails for want of a check.

use super::{Files, change, diff, outcome};
use crate::support::folder::pool;

const CHART: (&str, &str) = ("chart/Chart.yaml", "{apiVersion: v2, name: pools, version: 1.0.0}");

#[test]
fn pools_are_paired_within_their_target() {
    let (one, half, other) =
        (pool("web", "- nodes: '1'"), pool("web", "- nodes: 50%"), pool("api", "- nodes: '1'"));
    let files = [("dev/web.yaml", &*half), ("prod/web.yaml", &one), ("prod/api.yaml", &other)];
    let cases: [(&str, &Files, &str); 7] = [
        ("a file is renamed", &[("prod/web.yaml", ""), ("prod/main.yml", &one)], "0"),
        ("a folder is renamed", &[("dev/web.yaml", ""), ("test/web.yaml", &half)], "0"),
        ("a file moves down", &[("prod/api.yaml", ""), ("prod/api/pool.yaml", &other)], "0"),
        (
            "the clusters swap",
            &[("dev/web.yaml", &one), ("prod/web.yaml", &half)],
            "1, dev:web changed, prod:web loosened",
        ),
        (
            "a pool moves to another cluster",
            &[("prod/api.yaml", ""), ("dev/api.yaml", &other)],
            "1, dev:api added, prod:api removed",
        ),
        ("a cluster goes", &[("dev/web.yaml", "")], "1, dev:web removed"),
        (
            "a pool becomes a template",
            &[("prod/api.yaml", ""), ("prod/api.yaml.j2", &format!("{{% if a %}}\n{other}{{% endif %}}"))],
            "1, ? prod/api.yaml.j2",
        ),
    ];
    for (case, edits, expected) in cases {
        assert_eq!(outcome(&files, edits), expected, "{case}");
    }
}

#[test]
fn a_target_that_cannot_be_rendered_fails_only_if_an_input_changed() {
    let template = pool("web", "- nodes: {{ .Values.web.most | quote }}");
    let files = [
        CHART,
        ("chart/templates/web.yaml", &template),
        ("chart/values.yaml", "web: {most: 1}"),
        ("chart/values-prod.yaml", "zone: a"),
    ];
    let cases: [(&str, &Files, &str); 5] = [
        ("its manual", &[("chart/README.md", "Pools")], "0"),
        ("a comment", &[("chart/values.yaml", "# Slowly.\nweb:\n  most: 1\n")], "0"),
        (
            "a file of values is renamed",
            &[("chart/values-prod.yaml", ""), ("chart/values-live.yaml", "zone: a")],
            "0",
        ),
        (
            "one cluster's values",
            &[("chart/values-prod.yaml", "web: {most: 9}")],
            "1, ? chart/values-prod.yaml",
        ),
        (
            "the defaults",
            &[("chart/values.yaml", "web: {most: 9}")],
            "1, ? chart/Chart.yaml, ? chart/values-prod.yaml",
        ),
    ];
    for (case, edits, expected) in cases {
        assert_eq!(outcome(&files, edits), expected, "{case}");
    }
    let said = diff(&change(&files, cases[4].1), &[]).out;
    assert!(!said.contains("Nothing about") && said.contains("--render"), "{said}");
}

#[test]
fn a_file_that_no_target_reads_fails_if_it_may_bear_on_a_pool() {
    let (template, flux) =
        (pool("web", "- nodes: {{ .Values.web.most | quote }}"), pool("api", "- nodes: ${MOST_NODES}"));
    let files = [
        CHART,
        ("chart/templates/web.yaml", &template),
        ("chart/values.yaml", "web: {most: 1}"),
        ("flux/api.yaml", &flux),
    ];
    let release = "kind: HelmRelease\nspec: {values: {enabled: true, disruption: {budgets: [{nodes: '1'}]}}}";
    let several = "grafana: {replicas: 1}\nkarpenter: {pool: {consolidateAfter: 1m, most: 1}}";
    let releases = "releases:\n- {name: a, chart: charts/karpenter-nodepool, version: 1}\n- {name: b, chart: b, version: 2}";
    for (name, before, from, to, fails) in [
        ("envs/prod.yaml", "web: {most: 1}\nlog: info", "1", "100%", true),
        ("envs/prod.yaml", "web: {most: 1}\nlog: info", "info", "debug", false),
        ("envs/prod.yaml", "web: {most: 1}\nlog: info", "\n", " # Slowly.\n", false),
        ("prod.yaml.gotmpl", "web:\n  {{ if .a }}\n  most: 1\n  {{ end }}", "1", "9", true),
        (
            "app.yaml",
            "kind: Application\nspec: {helm: {parameters: [{name: web.most, value: '1'}]}}",
            "'1'",
            "'9'",
            true,
        ),
        ("deploy.sh", "helm upgrade pools chart --set web.most=1", "=1", "=9", true),
        (
            "cluster.yaml",
            "kind: Kustomization\nspec: {postBuild: {substitute: {MOST_NODES: '1'}}}",
            "'1'",
            "'9'",
            true,
        ),
        (".env", "MOST_NODES=1\nOTHER=2", "=2", "=3", false),
        ("release.yaml", release, "true", "false", true),
        ("release.yaml", release, "kind", "# Pools.\nkind", false),
        ("addons.yaml", several, "most: 1", "most: 9", true),
        ("addons.yaml", several, "replicas: 1", "replicas: 2", false),
        ("helmfile.yaml", releases, "version: 1", "version: 3", true),
        ("helmfile.yaml", releases, "version: 2", "version: 3", false),
        ("stack.py", "pool(api_version='karpenter.sh/v1',\n  kind='NodePool',\n  most=1)", "=1", "=9", true),
        (
            "web.yaml",
            "kind: Deployment\nspec: {nodeSelector: {karpenter.sh/nodepool: a}, replicas: 1}",
            "1",
            "2",
            false,
        ),
        ("guide.md", &pool("web", "- nodes: '1'"), "'1'", "'9'", false),
    ] {
        let after = before.replace(from, to);
        let found = outcome(&[&files[..], &[(name, before)]].concat(), &[(name, &after)]);
        assert_eq!(found, if fails { format!("1, ? {name}") } else { "0".into() }, "{after}");
    }
}

#[test]
fn what_is_filled_in_later_is_no_change_while_it_stays_the_same() {
    let before = pool("web", "- nodes: ${MOST}");
    for (from, to, expected) in [
        ("1m", "2m", "0, .:web changed"),
        ("MOST", "ALL", "1, .:web loosened, ? web.yaml"),
        ("OrUnderutilized", "${MORE}", "1, .:web changed, ? web.yaml"),
    ] {
        assert_eq!(
            outcome(&[("web.yaml", &before)], &[("web.yaml", &before.replace(from, to))]),
            expected,
            "{to}"
        );
    }
}

#[test]
fn a_change_cannot_hide_itself_by_an_exclusion() {
    let (one, half) = (pool("web", "- nodes: '1'"), pool("web", "- nodes: 50%"));
    let (files, config) = (
        [("prod/web.yaml", &*one), ("examples/web.yaml", &one)],
        (".karpenter-audit.yaml", "exclude: [examples]"),
    );
    assert_eq!(outcome(&files, &[config]), "0");
    assert_eq!(outcome(&files, &[config, ("examples/web.yaml", &half)]), "1, examples:web loosened");
    assert_eq!(outcome(&[files[0], files[1], config], &[("examples/web.yaml", &half)]), "0");
    assert_eq!(diff(&change(&files, &[("examples/web.yaml", &half)]), &["--exclude", "examples/"]).status, 0);
}

#[test]
fn a_declared_folder_is_one_target_with_all_below_it() {
    let web = pool("web", "- nodes: '1'");
    let files =
        [("live/a/web.yaml", &*web), (".karpenter-audit.yaml", "targets: [{name: prod, path: live}]")];
    let looser = web.replace("'1'", "'2'");
    assert_eq!(
        outcome(&files, &[("live/a/web.yaml", ""), ("live/b/web.yaml", &looser)]),
        "1, prod:web loosened"
    );
}

#[test]
fn a_mistake_in_the_configuration_is_named() {
    for (config, says) in [
        ("targets: [{name: a, path: ., command: make}]", "unknown field `command`"),
        ("targets: [{name: a, helm: gone}]", "gone does not exist"),
        ("targets: [{name: a, path: ../../..}]", "outside the repository"),
        ("targets: [{name: a, path: ., helm: .}]", "exactly one of"),
        ("targets: [{name: a, path: .}, {name: a, path: .}]", "two targets are named"),
        ("exclude: examples", "line 1"),
    ] {
        let ran =
            diff(&change(&[("web.yaml", &pool("web", "[]"))], &[(".karpenter-audit.yaml", config)]), &[]);
        assert_eq!(ran.status, 2, "{config}");
        assert!(ran.err.contains("new/.karpenter-audit.yaml") && ran.err.contains(says), "{}", ran.err);
    }
}

#[cfg(unix)]
#[test]
fn a_link_counts_for_the_folder_that_holds_it() {
    let folder = change(
        &[
            ("kinds/slow.yaml", &pool("web", "- nodes: '1'")),
            ("kinds/fast.yaml", &pool("web", "- nodes: 50%")),
            ("prod/.keep", "."),
        ],
        &[],
    );
    std::os::unix::fs::symlink("../kinds/slow.yaml", folder.path("old/prod/web.yaml")).unwrap();
    std::os::unix::fs::symlink("../kinds/fast.yaml", folder.path("new/prod/web.yaml")).unwrap();
    let ran = diff(&folder, &[]);
    assert!(ran.status == 1 && ran.out.starts_with("NodePool web allows more disruption in prod"), "{ran:?}");
}

#[test]
fn what_lets_nodes_go_past_the_budgets_loosens_and_what_cannot_be_applied_fails() {
    let base = pool("web", "- nodes: '1'").replace("Never", "720h");
    let protected = base.replace(
        "  template:\n",
        "  template:\n    metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}\n",
    );
    for (case, before, after, expected) in [
        ("do-not-disrupt goes", &protected, &base, "1, .:web loosened"),
        ("do-not-disrupt comes", &base, &protected, "0, .:web changed"),
        ("a shorter life", &base, &base.replace("720h", "719h"), "1, .:web loosened"),
        ("a longer life", &base, &base.replace("720h", "Never"), "0, .:web changed"),
        ("another kind of class", &base, &base.replace("EC2NodeClass", "OtherNodeClass"), "1, .:web changed"),
        (
            "replicas come",
            &base,
            &base.replace("spec:\n  dis", "spec:\n  replicas: 2\n  dis"),
            "1, .:web changed",
        ),
        ("a value that is refused", &base, &base.replace("1m", "1d"), "1, .:web changed"),
    ] {
        assert_eq!(outcome(&[("web.yaml", before)], &[("web.yaml", after)]), expected, "{case}");
    }
}

#[test]
fn a_removal_is_not_hidden_by_an_old_fault_elsewhere() {
    let (web, broken) = (pool("web", "- nodes: '1'"), pool("web", "["));
    let files = [
        ("prod/web.yaml", &*web),
        ("dev/web.yaml", &broken),
        ("a/kustomization.yaml", "resources: [gone-nodepool.yaml]"),
    ];
    let edits = [("prod/web.yaml", ""), ("a/kustomization.yaml", ""), ("b/kustomization.yaml", files[2].1)];
    assert_eq!(outcome(&files, &edits[..1]), "1, prod:web removed");
    assert!(outcome(&files, &edits).starts_with('1'));
}
