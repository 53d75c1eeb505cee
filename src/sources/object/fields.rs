//! Fields that are filtered while they are decoded, so that the rest is never allocated.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use chrono::DateTime;
use itertools::Itertools;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::core::audit::observation::{ARCHITECTURE, CAPACITY_TYPE, INSTANCE_TYPE, ZONE};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::FOREIGN_ANNOTATIONS;
use crate::core::karpenter::pool::{ANNOTATION_PREFIX, DO_NOT_DISRUPT};
use crate::core::karpenter::provider::Provider;

pub const DRAIN_DEADLINE: &str = "karpenter.sh/nodeclaim-termination-timestamp";
pub const DO_NOT_REPAIR: &str = "karpenter.sh/do-not-repair";

pub const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";

pub const POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const INITIALIZED: &str = "karpenter.sh/initialized";

static LABELS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let of_providers = Provider::all_silent_deletions().map(|deletion| deletion.label);
    [POOL_LABEL, INITIALIZED, INSTANCE_TYPE, ZONE, CAPACITY_TYPE, ARCHITECTURE]
        .into_iter()
        .chain(of_providers)
        .unique()
        .collect()
});

/// The types of condition that are read.
static CONDITIONS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let of_claims = ["Consolidatable", "VolumesDetached", "InstanceTerminating"];
    let of_workloads = ["DisruptionTarget", "DisruptionAllowed"];
    let of_nodes = Provider::all_repair_policies().map(|policy| policy.condition);
    STAGES
        .into_iter()
        .chain(of_claims)
        .chain(DETAILED)
        .chain(of_nodes)
        .chain([NODE_CLASS_READY])
        .chain(of_workloads)
        .unique()
        .collect()
});
/// What a claim goes through before it can take pods.
pub const STAGES: [&str; 3] = ["Launched", "Registered", "Initialized"];
pub const NODE_CLASS_READY: &str = "NodeClassReady";
/// Those whose reason and message matter even when they are true.
const DETAILED: [&str; 3] = ["Drifted", "DisruptionReason", "Rebooting"];

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Strictly RFC 3339, whose four-digit years leave room for any arithmetic.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stamp(pub Time);

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        DateTime::parse_from_rfc3339(text).ok().map(|time| Self(time.to_utc()))
    }
}

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| D::Error::custom(format!("{text:?} is not an RFC 3339 time")))
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Annotations(pub BTreeMap<String, String>);

impl Annotations {
    pub fn keeps(key: &str) -> bool {
        key.starts_with(ANNOTATION_PREFIX)
            || [DRAIN_DEADLINE, DO_NOT_DISRUPT, DO_NOT_REPAIR].contains(&key)
            || FOREIGN_ANNOTATIONS.iter().any(|(own, _)| *own == key)
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of annotations")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            if Self::keeps(&key) {
                self.0.insert(key.into_owned(), map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

#[derive(Debug, Default)]
pub struct Labels(pub Vec<(&'static str, Name)>);

impl Labels {
    pub fn get(&self, wanted: &str) -> Option<&Name> {
        self.0.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(LABELS.len())))
    }
}

impl<'de> Visitor<'de> for Labels {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of labels")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match LABELS.iter().find(|known| **known == key) {
                Some(key) => self.0.extend(map.next_value::<Option<Name>>()?.map(|value| (*key, value))),
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

/// Whether some provider repairs a Node with this condition.
pub fn is_unhealthy(condition: &str, status: &str) -> bool {
    static UNHEALTHY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        Provider::all_repair_policies().map(|policy| (policy.condition, policy.status)).unique().collect()
    });
    UNHEALTHY.contains(&(condition, status))
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: &'static str,
    pub status: &'static str,
    pub last_transition_time: Option<Stamp>,
    pub reason: Option<Name>,
    pub message: Option<Name>,
}

impl Condition {
    pub fn since(&self) -> Option<Time> {
        self.last_transition_time.map(|stamp| stamp.0)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnyCondition<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    status: Text<'a>,
    last_transition_time: Option<Text<'a>>,
    reason: Option<Text<'a>>,
    message: Option<Text<'a>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    /// Keeps only the types that are read, and only the texts that matter.
    pub fn add(
        &mut self,
        r#type: &str,
        status: &str,
        since: impl FnOnce() -> Option<Stamp>,
        reason: &str,
        message: &str,
    ) {
        let Some(r#type) = CONDITIONS.iter().copied().find(|name| *name == r#type) else { return };
        let status = ["True", "False"].into_iter().find(|known| *known == status).unwrap_or("Unknown");
        let detailed = DETAILED.contains(&r#type)
            || status != "True" && (STAGES.contains(&r#type) || r#type == NODE_CLASS_READY);
        let kept = |text: &str, wanted: bool| (wanted && !text.is_empty()).then(|| Name::from(text));
        self.0.push(Condition {
            r#type,
            status,
            last_transition_time: since(),
            reason: kept(reason, detailed || r#type == "DisruptionTarget" || is_unhealthy(r#type, status)),
            message: kept(message, detailed),
        });
    }

    pub fn get(&self, wanted: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == wanted)
    }

    pub fn true_one(&self, wanted: &str) -> Option<&Condition> {
        self.get(wanted).filter(|condition| condition.status == "True")
    }
}

impl<'de> Deserialize<'de> for Conditions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Conditions {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of conditions")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(any) = items.next_element::<AnyCondition>()? {
            let since = || Stamp::parse(&any.last_transition_time.as_ref()?.0);
            let [reason, message] =
                [&any.reason, &any.message].map(|text| text.as_ref().map_or("", |text| &text.0));
            self.add(&any.r#type.0, &any.status.0, since, reason, message);
        }
        Ok(self)
    }
}
