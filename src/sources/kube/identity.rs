//! Makes sure, before each list, that the server is still the cluster of the start. A list from
//! another would have every node that we know counted as gone.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::Utc;

use super::api::Api;
use super::error::ApiError;
use super::list::Pages;
use crate::core::audit::cluster::ClusterIdentity;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

#[derive(Clone, Default)]
pub struct OwnCluster(Arc<Mutex<Option<ClusterIdentity>>>);

impl OwnCluster {
    pub async fn confirm(&self, api: &Api) -> Result<ClusterIdentity, ApiError> {
        let (seen_at, mut pages) =
            (Utc::now(), Pages::metadata_of(api, Kind::NodePool, ("fieldSelector", "")));
        let pools = match pools(&mut pages).await {
            Ok(pools) => Some(pools),
            // The watch of NodePools reports these, and the other watches can do without.
            Err(ApiError::NoCrd(_) | ApiError::Forbidden(_)) => None,
            Err(error) => return Err(error),
        };
        let mut seen = ClusterIdentity {
            server: api.server().await?,
            flow_schema: pages.flow_schema,
            pools,
            seen_at,
            server_time: pages.server_time,
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*known {
            if !known.is_same_as(&seen) {
                return Err(ApiError::OtherCluster(seen.server));
            }
            if seen.pools.is_none() {
                seen = known.clone();
            }
        }
        Ok(known.insert(seen).clone())
    }
}

async fn pools(pages: &mut Pages<'_>) -> Result<BTreeMap<Name, Time>, ApiError> {
    let mut pools = BTreeMap::new();
    while let Some(page) = pages.next().await? {
        pools.extend(page.iter().filter_map(|pool| pool.metadata.uid_and_creation()));
    }
    Ok(pools)
}
