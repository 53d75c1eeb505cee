//! Which fields of each provider's NodeClass drift a node.

use serde_json::{Value, json};

use crate::core::basics::quantity;

/// Every field of the `spec` that is not named here is in the class's hash, and so drifts every node.
#[derive(Debug)]
pub struct ClassRules {
    /// They drift the nodes that no longer match.
    pub selectors: &'static [&'static str],
    /// The selectors that a node matches if it matches any one term, so that more terms drift none.
    pub alternatives: &'static [&'static str],
    /// They drift no node.
    pub unhashed: &'static [&'static str],
    /// Rewrites a `spec` so that two which the provider hashes alike are equal.
    pub normalize: fn(&mut Value),
    /// The setting by which a `spec` takes up each new image as it is released.
    pub floating_image: fn(&Value) -> Option<&str>,
}

const NETWORK_AND_CAPACITY: [&str; 2] = ["subnetSelectorTerms", "capacityReservationSelectorTerms"];

pub const EC2: ClassRules = ClassRules {
    selectors: &[
        "amiSelectorTerms",
        "subnetSelectorTerms",
        "securityGroupSelectorTerms",
        "capacityReservationSelectorTerms",
    ],
    alternatives: &NETWORK_AND_CAPACITY,
    unhashed: &["ipPrefixCount"],
    normalize: normalize_ec2,
    floating_image: |spec| {
        let terms = spec["amiSelectorTerms"].as_array()?.iter();
        let mut names = terms.filter_map(|term| term["alias"].as_str().or(term["ssmParameter"].as_str()));
        names.find(|name| ["@latest", "/latest/", "/recommended/"].iter().any(|word| name.contains(word)))
    },
};

/// Its controller's source is not public, so it is taken to work as the open one does.
pub const AUTO_MODE: ClassRules = ClassRules {
    selectors: &[
        "subnetSelectorTerms",
        "securityGroupSelectorTerms",
        "podSubnetSelectorTerms",
        "podSecurityGroupSelectorTerms",
        "capacityReservationSelectorTerms",
    ],
    alternatives: &NETWORK_AND_CAPACITY,
    unhashed: &[],
    normalize: |spec| {
        let defaults = json!({
            "ephemeralStorage": {"size": "80Gi", "iops": 3000, "throughput": 125},
            "networkPolicy": "DefaultAllow",
            "networkPolicyEventLogs": "Disabled",
            "snatPolicy": "Random",
        });
        fill(spec, &defaults);
    },
    floating_image: |_| None,
};

pub const AKS: ClassRules = ClassRules {
    selectors: &[],
    alternatives: &[],
    unhashed: &["tags"],
    normalize: |spec| {
        fill(spec, &json!({"osDiskSizeGB": 128, "imageFamily": "Ubuntu"}));
        let kubelet = json!({
            "cpuManagerPolicy": "none",
            "cpuCFSQuota": true,
            "cpuCFSQuotaPeriod": "100ms",
            "topologyManagerPolicy": "none",
            "containerLogMaxSize": "50Mi",
            "containerLogMaxFiles": 5,
        });
        for (key, defaults) in [("kubelet", kubelet), ("gpu", json!({"mode": "Driver"}))] {
            if let Some(stated) = spec.get_mut(key) {
                fill(stated, &defaults);
            }
        }
    },
    floating_image: |_| None,
};

fn normalize_ec2(spec: &mut Value) {
    let metadata = json!({
        "httpEndpoint": "enabled",
        "httpProtocolIPv6": "disabled",
        "httpPutResponseHopLimit": 1,
        "httpTokens": "required",
    });
    let mut terms = spec["amiSelectorTerms"].as_array().into_iter().flatten();
    let alias = terms.find_map(|term| term["alias"].as_str()?.split('@').next());
    let family = spec["amiFamily"].as_str().or(alias).map(str::to_lowercase);
    fill(spec, &json!({"metadataOptions": metadata, "kubelet": {}, "role": ""}));
    spec["amiFamily"] = json!(family);
    // These settings are hashed as text, in which the order of a list counts.
    spec["kubelet"].sort_all_objects();
    spec["kubelet"] = spec["kubelet"].to_string().into();
    for device in spec.get_mut("blockDeviceMappings").and_then(Value::as_array_mut).into_iter().flatten() {
        fill(device, &json!({"rootVolume": false}));
        if let Some(size) = device.pointer_mut("/ebs/volumeSize")
            && let Some(bytes) = size.as_str().and_then(quantity::parse)
        {
            *size = bytes.into();
        }
    }
}

/// Sets what a map lacks, as the API server does with a CRD's defaults.
fn fill(value: &mut Value, defaults: &Value) {
    let (Some(fields), Some(defaults)) = (value.as_object_mut(), defaults.as_object()) else { return };
    for (key, default) in defaults {
        fill(fields.entry(key).or_insert_with(|| default.clone()), default);
    }
}
