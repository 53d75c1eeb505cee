//! Reads the cluster once, for the commands that do not keep watching.

use chrono::Utc;
use serde_json::{Value, json};

use super::{Api, ApiError, Pages};
use crate::core::audit::{Audit, Forecaster, Settings, Snapshot};
use crate::core::observation::{Fact, Kind, Observation};
use crate::core::pool::{ANNOTATION_PREFIX, DO_NOT_DISRUPT};
use crate::core::source::Source;
use crate::sources::Input;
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
    Ok(Forecaster::default().snapshot(audit(api).await?.state()))
}

/// An audit that has seen the pools and their nodes as they are now, and no past.
pub async fn audit(api: &Api) -> Result<Audit, ApiError> {
    let mut audit = Audit::new(Settings::default());
    audit.observe(Observation { at: Utc::now(), fact: Fact::TimePassed });
    for kind in Kind::REQUIRED {
        add(&mut audit, kind, Pages::all(api, kind)).await?;
    }
    Ok(audit)
}

/// Takes in one more list, as of the same moment.
pub async fn add(audit: &mut Audit, kind: Kind, mut pages: Pages<'_>) -> Result<(), ApiError> {
    let at = audit.now();
    while let Some(page) = pages.next_inputs().await? {
        page.into_iter().flat_map(Input::into_facts).for_each(|fact| audit.observe(Observation { at, fact }));
    }
    audit.observe(Observation { at, fact: Fact::Synced(kind) });
    Ok(())
}
