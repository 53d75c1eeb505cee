//! Repositories and edits at random. What `diff` says of each target must be what it says of the manifests that the
//! real tool prints for it. `SEEDS=300 scripts/e2e random` is the long run.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{CHART, tofu};
use crate::harness::tool;
use crate::support::folder::Folder;

const POOLS: [&str; 2] = ["api", "web"];
const CLUSTERS: [&str; 2] = ["dev", "prod"];
const CHOICES: [(&str, &[&str]); 7] = [
    ("most", &["0", "1", "5", "10%", "100%"]),
    ("policy", &["WhenEmpty", "WhenEmptyOrUnderutilized"]),
    ("life", &["Never", "720h", "24h"]),
    ("freeze", &["", "8h", "20h"]),
    ("present", &["yes", "yes", "yes", ""]),
    ("image", &["al2023@v1", "al2023@v2", "bottlerocket@v1"]),
    ("unrelated", &["a", "b", "c"]),
];

/// By pool and name.
type Settings = BTreeMap<(&'static str, &'static str), &'static str>;

#[derive(Clone, Debug)]
struct Repository {
    defaults: Settings,
    overrides: [Settings; 2],
    /// It changes comments, the names of files and the form of patches.
    style: bool,
}

#[derive(Clone, Copy, Debug)]
enum Tool {
    Helm,
    Kustomize,
    Terraform,
}

/// `value` gives the text for each setting.
fn manifests(name: &str, value: impl Fn(&str) -> String, freeze: &str) -> [String; 2] {
    let [most, policy, life, image] = ["most", "policy", "life", "image"].map(value);
    let pool = format!(
        "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata:\n  name: {name}\nspec:\n  template:\n    spec:\n      expireAfter: {life}\n      \
         requirements: []\n      nodeClassRef:\n        group: karpenter.k8s.aws\n        kind: EC2NodeClass\n        name: {name}\n  disruption:\n    \
         consolidationPolicy: {policy}\n    consolidateAfter: 1m\n    budgets:\n    - nodes: \"{most}\"\n{freeze}"
    );
    [
        pool,
        format!(
            "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata:\n  name: {name}\nspec:\n  amiSelectorTerms:\n  - alias: {image}\n"
        ),
    ]
}

fn freeze(length: &str) -> String {
    if length.is_empty() {
        String::new()
    } else {
        format!("    - nodes: \"0\"\n      schedule: 0 6 * * *\n      duration: {length}\n")
    }
}

fn by_pool(settings: &Settings) -> Value {
    let own = |pool| {
        Value::from_iter(
            settings.iter().filter(|((name, _), _)| *name == pool).map(|((_, key), value)| (*key, *value)),
        )
    };
    POOLS.into_iter().map(|pool| (pool, own(pool))).collect()
}

impl Repository {
    fn new(random: &mut Rng) -> Self {
        let all = POOLS.into_iter().cartesian_product(CHOICES);
        let mut defaults: Settings =
            all.map(|(pool, (key, values))| ((pool, key), *random.choice(values).unwrap())).collect();
        defaults.insert(("api", "present"), "yes");
        let mut repository = Self { defaults, overrides: Default::default(), style: false };
        (0..6).for_each(|_| repository.edit(random));
        repository
    }

    fn edit(&mut self, random: &mut Rng) {
        let (key, values) = random.choice(CHOICES).unwrap();
        // One pool stays, so that there is always something to compare.
        let place = (if key == "present" { "web" } else { random.choice(POOLS).unwrap() }, key);
        match (random.u8(..6), &mut self.overrides[random.usize(..2)]) {
            (0, _) => self.style ^= true,
            (1, own) => _ = own.pop_first(),
            (2 | 3, own) => _ = own.insert(place, *random.choice(values).unwrap()),
            _ => _ = self.defaults.insert(place, *random.choice(values).unwrap()),
        }
    }

    fn files(&self, tool: Tool) -> Vec<(String, String)> {
        let (name, comment) = if self.style { ("nodes", "# Ours.\n") } else { ("pools", "") };
        let clusters = CLUSTERS.into_iter().zip(&self.overrides);
        match tool {
            Tool::Helm => {
                let optional = format!("{{{{- if .freeze }}}}\n{}{{{{- end }}}}\n", freeze("{{ .freeze }}"));
                let both =
                    manifests("{{ $name }}", |key| format!("{{{{ .{key} }}}}"), &optional).join("---\n");
                let template = format!(
                    "{{{{- range $name, $_ := .Values.pools }}}}{{{{ if .present }}}}\n---\n{comment}{both}{{{{- end }}}}{{{{ end }}}}\n"
                );
                let values = |settings| {
                    format!(
                        "{comment}{}",
                        serde_saphyr::to_string(&json!({"pools": by_pool(settings)})).unwrap()
                    )
                };
                let own = [
                    ("Chart.yaml".into(), CHART.into()),
                    (format!("templates/{name}.yaml"), template),
                    ("values.yaml".into(), values(&self.defaults)),
                ];
                clusters
                    .map(|(cluster, settings)| (format!("values-{cluster}.yaml"), values(settings)))
                    .chain(own)
                    .collect()
            }
            Tool::Kustomize => {
                let written = |pool, settings: &Settings| {
                    manifests(pool, |key| settings[&(pool, key)].into(), &freeze(settings[&(pool, "freeze")]))
                };
                let base = POOLS.map(|pool| written(pool, &self.defaults)).concat().join("---\n");
                let own = [
                    ("base/kustomization.yaml".into(), format!("resources: [{name}.yaml]")),
                    (format!("base/{name}.yaml"), format!("{comment}{base}")),
                ];
                let overlay = |(cluster, own): (&str, &Settings)| {
                    let settings = Settings::from_iter(self.defaults.clone().into_iter().chain(own.clone()));
                    let patches = POOLS.into_iter().flat_map(|pool| {
                        let is_present = !settings[&(pool, "present")].is_empty();
                        written(pool, &settings).map(|text| {
                            let whole: Value = serde_saphyr::from_str(&text).unwrap();
                            let replacing = json!([{"op": "replace", "path": "/spec", "value": whole["spec"]}]).to_string();
                            match (is_present, self.style) {
                                (false, _) => json!({"patch": format!("$patch: delete\n{text}")}),
                                (_, false) => json!({"patch": text}),
                                (_, true) => json!({"target": {"kind": whole["kind"], "name": pool}, "patch": replacing}),
                            }
                        })
                    });
                    let labels = json!([{"pairs": {"team": settings[&("api", "unrelated")]}}]);
                    let text =
                        json!({"resources": ["../base"], "patches": patches.collect_vec(), "labels": labels});
                    (format!("{cluster}/kustomization.yaml"), serde_saphyr::to_string(&text).unwrap())
                };
                clusters.map(overlay).chain(own).collect()
            }
            Tool::Terraform => {
                let optional =
                    format!("%{{ if pool.freeze != \"\" ~}}\n{}%{{ endif ~}}\n", freeze("${pool.freeze}"));
                let template =
                    manifests("${name}", |key| format!("${{pool.{key}}}"), &optional).join("---\n");
                let root = format!(
                    "{comment}variable \"own\" {{ default = {{}} }}\nlocals {{ defaults = {} }}\nmodule \"{name}\" {{\n  source = \"./pools\"\n  \
                     pools = {{ for name, pool in local.defaults : name => merge(pool, lookup(var.own, name, {{}})) }}\n}}\n",
                    by_pool(&self.defaults)
                );
                let inner = format!(
                    "variable \"pools\" {{}}\nresource \"terraform_data\" \"pool\" {{\n  for_each = {{ for name, pool in var.pools : name => pool if pool.present != \"\" }}\n  \
                     input = templatefile(\"${{path.module}}/{name}.tftpl\", {{ name = each.key, pool = each.value }})\n}}\n"
                );
                let own = [
                    ("main.tf".into(), root),
                    ("pools/main.tf".into(), inner),
                    (format!("pools/{name}.tftpl"), template),
                ];
                clusters
                    .map(|(cluster, settings)| {
                        (format!("{cluster}.tfvars"), format!("own = {}\n", by_pool(settings)))
                    })
                    .chain(own)
                    .collect()
            }
        }
    }
}

impl Tool {
    fn targets(self) -> Vec<String> {
        match self {
            Self::Helm => {
                CLUSTERS.iter().map(|cluster| format!("values-{cluster}.yaml")).chain([".".into()]).collect()
            }
            Self::Kustomize => CLUSTERS.map(String::from).into(),
            Self::Terraform => {
                CLUSTERS.iter().map(|cluster| format!("{cluster}.tfvars")).chain([".".into()]).collect()
            }
        }
    }

    fn print(self, folder: &std::path::Path, target: &str) -> String {
        let flag = |name: &str| Vec::from_iter((target != ".").then(|| format!("{name}={target}")));
        match self {
            Self::Helm => {
                tool(Command::new("helm").args(["template", "."]).args(flag("--values")).current_dir(folder))
            }
            Self::Kustomize => tool(Command::new("kubectl").args(["kustomize", target]).current_dir(folder)),
            Self::Terraform => tofu(folder, &flag("-var-file")),
        }
    }
}

/// What is said of each pool that changes, by its target and its name.
fn news(json: &Value, target: Option<&str>) -> BTreeMap<String, Value> {
    let changed = json["nodepools"].as_array().unwrap().iter().filter(|one| one["change"] != "unchanged");
    let key = |one: &Value| format!("{} {}", target.or(one["target"].as_str()).unwrap(), one["name"]);
    changed
        .map(|one| (key(one), json!([one["change"], one["loosens"], one["drift"], one["summary"]])))
        .collect()
}

#[test]
fn diff_says_of_each_target_what_the_real_tool_prints() {
    let seeds = std::env::var("SEEDS").map_or(36, |seeds| seeds.parse().unwrap());
    let mut statuses = Vec::new();
    for seed in 0..seeds {
        let (mut random, tool) =
            (Rng::with_seed(seed), [Tool::Helm, Tool::Kustomize, Tool::Terraform][seed as usize % 3]);
        let (old, folder) = (Repository::new(&mut random), Folder::with(&[]));
        let mut new = old.clone();
        (0..random.u8(1..4)).for_each(|_| new.edit(&mut random));
        for (side, repository) in [("old", &old), ("new", &new)] {
            repository
                .files(tool)
                .iter()
                .for_each(|(name, text)| folder.write(&format!("{side}/{name}"), text));
        }
        let (mut expected, mut status) = (BTreeMap::new(), 0);
        for target in tool.targets() {
            ["old", "new"].iter().for_each(|side| {
                folder.write(&format!("{side}.yaml"), tool.print(&folder.path(side), &target))
            });
            let ran = folder.run(&["diff", "old.yaml", "new.yaml", "-o", "json"]);
            expected.extend(news(&ran.json(), Some(&target)));
            status = status.max(ran.status);
        }
        let ran = folder.run(&["diff", "old", "new", "-o", "json"]);
        assert_eq!(
            (ran.status, news(&ran.json(), None)),
            (status, expected),
            "seed {seed}, {tool:?}: {}",
            ran.json()["unchecked"]
        );
        statuses.push(status);
    }
    let counts = statuses.iter().counts();
    assert!(counts.len() == 2 && counts.values().all(|count| *count as u64 > seeds / 10), "{counts:?}");
}
