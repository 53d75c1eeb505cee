//! Fields that are filtered while they are decoded, so that the rest is never allocated.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use chrono::DateTime;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::core::observation::Name;
use crate::core::pool::ANNOTATION_PREFIX;
use crate::core::time::Time;

pub const DRAIN_DEADLINE: &str = "karpenter.sh/nodeclaim-termination-timestamp";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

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
            if key.starts_with(ANNOTATION_PREFIX) || key == DRAIN_DEADLINE || key == DO_NOT_DISRUPT {
                self.0.insert(key.into_owned(), map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

/// The types of condition that are read, and whether their reason and message are too.
const CONDITIONS: [(&str, bool); 15] = [
    ("Consolidatable", false),
    ("StorageReady", false),
    ("NetworkingReady", false),
    ("KernelReady", false),
    ("ContainerRuntimeReady", false),
    ("AcceleratedHardwareReady", false),
    ("kubernetes.azure.com/NodeHealthy", false),
    ("PreemptionScheduled", false),
    ("Ready", false),
    ("Launched", false),
    ("Registered", false),
    ("Initialized", false),
    ("InstanceTerminating", false),
    ("Drifted", true),
    ("DisruptionReason", true),
];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: &'static str,
    pub status: &'static str,
    pub last_transition_time: Option<Stamp>,
    pub reason: Option<Name>,
    pub message: Option<Name>,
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
    pub fn true_one(&self, wanted: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == wanted && condition.status == "True")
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
            let Some((r#type, detailed)) = CONDITIONS.into_iter().find(|(name, _)| *name == any.r#type.0)
            else {
                continue;
            };
            let detail = |text: Option<Text>| {
                text.filter(|text| detailed && !text.0.is_empty()).map(|text| Name::from(text.0))
            };
            self.0.push(Condition {
                r#type,
                status: ["True", "False"]
                    .into_iter()
                    .find(|status| *status == any.status.0)
                    .unwrap_or("Unknown"),
                last_transition_time: any.last_transition_time.and_then(|text| Stamp::parse(&text.0)),
                reason: detail(any.reason),
                message: detail(any.message),
            });
        }
        Ok(self)
    }
}
