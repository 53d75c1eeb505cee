//! A stranger's repository gets nothing run, fetched, read or written.

use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use walkdir::WalkDir;

use super::{CHART, assert_says, diff, edited, template};
use crate::support::folder::{Folder, pool};

fn listing(folder: &Folder) -> Vec<(std::path::PathBuf, std::time::SystemTime)> {
    let entries = WalkDir::new(&folder.0).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().into(), entry.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn nothing_is_fetched_run_or_written() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (url, web, template) = (
        format!("http://{}/a.yaml", listener.local_addr().unwrap()),
        pool("web", "- nodes: '1'"),
        template(),
    );
    let builtin =
        format!("{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: a}}, path: '{url}'}}");
    let function = "{apiVersion: a/v1, kind: B, metadata: {name: c, annotations: {config.kubernetes.io/function: 'exec: {path: ./run}'}}}";
    let kustomizations = [
        format!("bases: ['{url}']"),
        format!("Components: ['{url}']"),
        format!("bases: ['git::{url}//a?ref=b']"),
        format!("patches: [{{path: '{url}'}}]"),
        format!("patches: [{{PATH: '{url}'}}]"),
        format!("patchesStrategicMerge: ['{url}']"),
        format!("configMapGenerator: [{{name: a, files: ['b={url}'], envs: ['{url}']}}]"),
        format!("openapi: {{path: '{url}'}}\ncrds: ['{url}']\nreplacements: [{{path: '{url}'}}]"),
        format!("helmCharts: [{{name: a, repo: '{url}'}}]"),
        format!("transformers: [\"{builtin}\"]"),
        format!("transformers: ['{url}']"),
        "transformers: [builtin.yaml]".into(),
        "generators: [function.yaml]".into(),
    ]
    .map(|lines| format!("resources: [web.yaml]\n{lines}"));
    let mut folders = Vec::from_iter(kustomizations.iter().map(|text| {
        let files = [
            ("kustomization.yaml", &**text),
            ("builtin.yaml", &builtin),
            ("function.yaml", function),
            ("run", "#!/bin/sh\ntouch $0.ran"),
            ("web.yaml", &web),
        ];
        edited(&files, "'1'", "'9'")
    }));
    let dependent =
        CHART.replace('}', &format!(", dependencies: [{{name: a, version: 1.0.0, repository: '{url}'}}]}}"));
    let schema = format!("{{\"$ref\": \"{url}\"}}");
    for chart in [CHART, &dependent] {
        let files = [
            ("Chart.yaml", chart),
            ("values.schema.json", &schema),
            ("charts/b/Chart.yaml", CHART),
            ("charts/b/values.schema.json", &schema),
            ("templates/web.yaml", &template),
            ("values.yaml", "web: {most: '1'}"),
        ];
        folders.push(edited(&files, "'1'", "'9'"));
    }
    for (index, folder) in folders.iter().enumerate() {
        _ = std::fs::set_permissions(folder.path("new/run"), PermissionsExt::from_mode(0o755));
        let before = listing(folder);
        assert_eq!(diff(folder, &[]).0, 1, "{index}");
        folder.run(&["lint", "new"]);
        assert!(listener.accept().is_err(), "{index} connected");
        assert_eq!(listing(folder), before, "{index}");
    }
}

#[test]
fn nothing_outside_the_repository_is_rendered() {
    let outside =
        Folder::with(&[("values.yaml", "web: {most: hunter2}"), ("web.yaml", &pool("hunter2", "[]"))]);
    let chart = edited(
        &[("Chart.yaml", CHART), ("templates/web.yaml", &template()), ("values.yaml", "web: {most: '1'}")],
        "",
        "",
    );
    std::fs::remove_file(chart.path("new/values.yaml")).unwrap();
    symlink(outside.path("values.yaml"), chart.path("new/values.yaml")).unwrap();
    let listed = format!("web.yaml, {}", outside.path("web.yaml").display());
    let overlay = edited(
        &[("web.yaml", &pool("web", "[]")), ("kustomization.yaml", "resources: [web.yaml]")],
        "web.yaml",
        &listed,
    );
    for folder in [chart, overlay] {
        let (status, said) = diff(&folder, &[]);
        assert!(
            status == 1 && said.contains("outside the repository") && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[test]
fn a_template_without_end_is_cut_off() {
    for (action, words) in [
        ("{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}", "took more than 20 s"),
        ("{{ range until 34 }}\n---\na: {{ repeat 1000000 \"a\" }}{{ end }}", "printed more than 32 MiB"),
        ("{{ repeat 9000000000 \"a\" }}", "`helm template` failed"),
    ] {
        let files = [
            ("Chart.yaml", CHART),
            ("templates/web.yaml", &pool("web", "[]")),
            ("templates/more.yaml", "# more"),
        ];
        assert_says(diff(&edited(&files, "# more", action), &[]), 1, words);
    }
}
