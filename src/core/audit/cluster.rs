//! Tells one cluster from another. Kubernetes gives a cluster no ID, and the usual stand-in, the UID of
//! `kube-system`, would need another right.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// Creation times are by the cluster's clock, and `seen_at` is by ours.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterIdentity {
    pub server: String,
    /// The UID of the FlowSchema that matches our requests. The API server sends it with every answer,
    /// but a proxy may drop it.
    pub flow_schema: Option<String>,
    /// When each NodePool was created, by its UID. `None` if they could not be read.
    pub pools: Option<BTreeMap<Name, Time>>,
    pub seen_at: Time,
    /// The API server's own clock at that moment, to the second. A proxy may drop it.
    #[serde(default)]
    pub server_time: Option<Time>,
}

impl ClusterIdentity {
    /// One shared UID is enough, since addresses, users and pools all change over a cluster's life.
    pub fn is_same_as(&self, later: &Self) -> bool {
        let pools = self.pools.as_ref().zip(later.pools.as_ref());
        if pools.is_some_and(|(then, now)| now.keys().any(|uid| then.contains_key(uid))) {
            return true;
        }
        if let (Some(then), Some(now)) = (&self.flow_schema, &later.flow_schema) {
            return then == now;
        }
        // A pool that is older than our last look would have been in it.
        let looked_at = self.server_time.unwrap_or(self.seen_at) - CLOCK_MARGIN;
        let overlooked = pools.is_some_and(|(_, now)| now.values().any(|created| *created < looked_at));
        self.server == later.server && !overlooked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::basics::time::at;

    fn seen(server: &str, flow_schema: Option<&str>, pool: Option<(&str, &str)>) -> ClusterIdentity {
        ClusterIdentity {
            server: server.into(),
            flow_schema: flow_schema.map(Into::into),
            pools: pool.map(|(uid, day)| [(uid.into(), at(&format!("2026-03-{day}T00:00:00Z")))].into()),
            seen_at: at("2026-03-10T00:00:00Z"),
            server_time: None,
        }
    }

    #[test]
    fn a_shared_uid_decides_and_the_address_only_without_one() {
        let known = seen("a", Some("flow"), Some(("pool", "01")));
        for (case, later, same) in [
            ("another address and user", seen("b", Some("other"), Some(("pool", "01"))), true),
            ("every pool made anew", seen("b", Some("flow"), Some(("new", "20"))), true),
            ("pools forbidden", seen("a", Some("flow"), None), true),
            ("rebuilt at the same address", seen("a", Some("other"), Some(("new", "20"))), false),
            ("behind a proxy, every pool made anew", seen("a", None, Some(("new", "20"))), true),
            ("behind a proxy, an old pool that we never saw", seen("a", None, Some(("old", "02"))), false),
            ("behind another proxy", seen("b", None, Some(("new", "20"))), false),
        ] {
            assert_eq!(known.is_same_as(&later), same, "{case}");
        }
    }

    #[test]
    fn our_clock_running_ahead_does_not_make_a_new_pool_an_overlooked_one() {
        let known = ClusterIdentity {
            seen_at: at("2027-03-10T00:00:00Z"),
            server_time: Some(at("2026-03-10T00:00:00Z")),
            ..seen("a", None, Some(("pool", "01")))
        };
        assert!(known.is_same_as(&seen("a", None, Some(("new", "20")))));
    }
}
