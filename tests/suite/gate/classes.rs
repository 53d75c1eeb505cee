//! Which nodes an edit to a NodeClass or to a template drifts.

use karpenter_audit::core::basics::time::Time;
use karpenter_audit::core::karpenter::drift::{Drift, Reach};
use karpenter_audit::core::karpenter::node_class::NodeClass;
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use karpenter_audit::core::karpenter::release::Release;
use karpenter_audit::core::review::diff::{Diff, Pair};
use serde_json::{Value, json};

use super::{change, diff, outcome};
use crate::support::folder::pool;

const EVERY: Option<Reach> = Some(Reach::EveryNode);
const SOME: Option<Reach> = Some(Reach::Unmatched);

fn yaml(fields: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

fn class(size: &str) -> String {
    format!(
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {{name: main}}\nspec: {{blockDeviceMappings: [{{ebs: {{volumeSize: {size}}}}}]}}\n"
    )
}

#[test]
fn each_field_of_a_class_drifts_as_its_provider_hashes_it() {
    let (aws, auto, azure) = ("karpenter.k8s.aws", "eks.amazonaws.com", "karpenter.azure.com");
    let alias = |name: &str| format!("amiSelectorTerms: [{{alias: {name}}}]");
    for (group, before, after, reach) in [
        (aws, "userData: a", "userData: b", EVERY),
        (aws, &*alias("al2023@v1"), &*alias("al2023@v2"), SOME),
        (aws, &alias("al2023@v1"), &alias("bottlerocket@v1"), EVERY),
        (aws, &alias("al2023@v1"), &format!("amiFamily: AL2023, {}", alias("al2023@v1")), None),
        (aws, "", "metadataOptions: {httpTokens: required}, kubelet: {}, ipPrefixCount: 2", None),
        (aws, "", "detailedMonitoring: false", EVERY),
        (aws, "", "tags: {}", EVERY),
        (aws, "", "tags: null", None),
        (aws, "kubelet: {clusterDNS: [a, b]}", "kubelet: {clusterDNS: [b, a]}", EVERY),
        (
            aws,
            "blockDeviceMappings: [{ebs: {volumeSize: 1Ti}}]",
            "blockDeviceMappings: [{rootVolume: false, ebs: {volumeSize: 1024Gi}}]",
            None,
        ),
        (aws, "subnetSelectorTerms: [{id: a}]", "subnetSelectorTerms: [{id: b}, {id: a}]", None),
        (aws, "subnetSelectorTerms: [{id: a}, {id: b}]", "subnetSelectorTerms: [{id: a}]", SOME),
        (
            aws,
            "securityGroupSelectorTerms: [{id: a}]",
            "securityGroupSelectorTerms: [{id: a}, {id: b}]",
            SOME,
        ),
        (aws, "role: node", "role: '${ROLE}'", Some(Reach::Possible)),
        (auto, "", "ephemeralStorage: {size: 80Gi}", None),
        (auto, "", "ephemeralStorage: {size: 90Gi}", EVERY),
        (azure, "tags: {a: b}", "osDiskSizeGB: 128", None),
        (azure, "", "imageFamily: AzureLinux", EVERY),
        ("example.com", "image: a", "image: b", Some(Reach::Possible)),
    ] {
        let [old, new] = [before, after]
            .map(|spec| NodeClass::read(&json!({"apiVersion": format!("{group}/v1"), "spec": yaml(spec)})));
        assert_eq!(
            Drift::of_class(&old, &new).map(|drift| drift.reach()),
            reach,
            "{group}: {before} to {after}"
        );
    }
}

#[test]
fn a_requirement_drifts_nodes_only_if_it_narrows() {
    let requiring = |operator: &str, values: &str| {
        format!("requirements: [{{key: a, operator: {operator}, values: [{values}]}}]")
    };
    for (before, after, reach) in [
        (requiring("In", "x"), requiring("In", "y, x"), None),
        (requiring("In", "x, y"), requiring("In", "x"), SOME),
        (requiring("NotIn", "x, y"), requiring("NotIn", "x"), None),
        (requiring("NotIn", "x"), requiring("NotIn", "x, y"), SOME),
        (requiring("Gt", "'5'"), requiring("Gt", "'4'"), None),
        (requiring("Gt", "'5'"), requiring("Gt", "'6'"), SOME),
        (requiring("In", "x"), "requirements: []".into(), None),
        (String::new(), "taints: []".into(), EVERY),
    ] {
        let [old, new] = [&before, &after].map(|spec| {
            NodePool::read(json!({"spec": {"template": {"spec": yaml(spec)}}}), Origin::Manifest)
        });
        let diff = Diff::of(Pair {
            old: Some(&old),
            new: Some(&new),
            release: Release::default(),
            size: None,
            at: Time::UNIX_EPOCH,
        });
        assert_eq!(diff.drift.map(|drift| drift.reach()), reach, "{before} to {after}");
    }
}

#[test]
fn a_class_is_joined_to_the_pools_of_its_own_cluster() {
    let (web, small, large) = (pool("web", "- nodes: '1'"), class("20Gi"), class("40Gi"));
    let files = [
        ("dev/pools/web.yaml", &*web),
        ("dev/classes/main.yaml", &small),
        ("prod/pools/web.yaml", &web),
        ("prod/classes/main.yaml", &small),
    ];
    assert_eq!(outcome(&files, &[("dev/classes/main.yaml", &large)]), "0, dev/pools:web changed");
    let files = [("dev/web.yaml", &*web), ("dev/main.yaml", &small), ("prod/web.yaml", &web)];
    assert_eq!(outcome(&files, &[("dev/main.yaml", &large)]), "0, dev:web changed");
}

#[test]
fn a_changed_class_is_news_also_without_its_pools() {
    let ran = diff(
        &change(&[("main.yaml", &class("20Gi"))], &[("main.yaml", &class("40Gi"))]),
        &["--fail-on", "drifted"],
    );
    assert!(
        ran.status == 1
            && ran.out.starts_with("EC2NodeClass main changes")
            && !ran.out.contains("Nothing about"),
        "{ran:?}"
    );
}
