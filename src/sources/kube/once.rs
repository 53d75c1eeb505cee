//! Reads the cluster once, for the commands that do not keep watching.

use chrono::Utc;
use serde_json::{Value, json};

use super::{Api, ApiError, Pages};
use crate::core::audit::{Audit, Forecaster, Settings, Snapshot};
use crate::core::observation::{Fact, Kind, Object, Observation};
use crate::core::pool::{ANNOTATION_PREFIX, DO_NOT_DISRUPT};
use crate::core::source::Source;
use crate::sources::manifests::Loaded;

/// Each NodePool as the manifest that it is stored as.
pub async fn pools(api: &Api) -> anyhow::Result<Loaded> {
    let pools = match whole(Pages::all(api, Kind::NodePool)).await {
        Err(error @ ApiError::NoCrd(_)) => whole(Pages::old_pools(api)).await.map_err(|_| error)?,
        other => other?,
    };
    let mut loaded = Loaded::default();
    for pool in pools {
        let mut metadata = json!({"name": pool["metadata"]["name"]});
        let annotations = pool["metadata"]["annotations"].as_object().into_iter().flatten();
        for (key, value) in
            annotations.filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX) || *key == DO_NOT_DISRUPT)
        {
            metadata["annotations"][key] = value.clone();
        }
        let name = format!("nodepool/{}", metadata["name"].as_str().unwrap_or_default());
        let document = json!({"apiVersion": pool["apiVersion"], "kind": "NodePool", "metadata": metadata, "spec": pool["spec"]});
        loaded.add_stored(&Source::new(name, serde_saphyr::to_string(&document)?));
    }
    Ok(loaded)
}

async fn whole(mut pages: Pages<'_>) -> Result<Vec<Value>, ApiError> {
    let mut objects = Vec::new();
    while let Some(page) = pages.next_whole().await? {
        objects.extend(page);
    }
    Ok(objects)
}

/// The pools' sizes and who uses their budgets, counted as the exporter counts them.
pub async fn snapshot(api: &Api) -> Result<Snapshot, ApiError> {
    let (mut audit, at) = (Audit::new(Settings::default()), Utc::now());
    for kind in Kind::REQUIRED {
        let facts =
            objects(Pages::all(api, kind)).await?.into_iter().map(Fact::Added).chain([Fact::Synced(kind)]);
        facts.for_each(|fact| audit.observe(Observation { at, fact }));
    }
    Ok(Forecaster::default().snapshot(audit.state()))
}

async fn objects(mut pages: Pages<'_>) -> Result<Vec<Object>, ApiError> {
    let mut objects = Vec::new();
    while let Some(page) = pages.next().await? {
        objects.extend(page.into_iter().filter_map(|object| object.into_object()));
    }
    Ok(objects)
}
