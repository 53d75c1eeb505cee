//! The UIDs by which an exporter's journal names its cluster, read from the cluster itself.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Api, ApiError, list};
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;

const FLOW_SCHEMAS: &str = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas";

/// Those of the NodePools and, for a user who may list them, of the FlowSchemas.
pub async fn uids(api: &Api) -> Result<BTreeSet<Name>, ApiError> {
    let pools = match api.get(list::path(Kind::NodePool), &[]).await {
        Err(ApiError::NotFound(_)) => Value::Null,
        other => other?,
    };
    let schemas = api.get(FLOW_SCHEMAS, &[]).await.unwrap_or_default();
    let items = [&pools, &schemas].into_iter().filter_map(|list| list["items"].as_array()).flatten();
    Ok(items.filter_map(|item| item["metadata"]["uid"].as_str()).map(Name::from).collect())
}
