//! Reads the cluster once, for the commands that do not keep watching.

use std::sync::Arc;

use chrono::Utc;
use itertools::Itertools;
use serde_json::{Value, json};

use super::api::JSON;
use super::{Api, ApiError, Pages};
use crate::core::audit::observation::{Current, Fact, Kind, Observation};
use crate::core::auditor::{Audit, Forecaster, Settings, Snapshot};
use crate::core::basics::source::Source;
use crate::core::basics::text::url_segment;
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::{ANNOTATION_PREFIX, DO_NOT_DISRUPT};
use crate::sources::manifests::{Contents, Loaded};
use crate::sources::object::KubeObject;

/// What Karpenter before 1.0 serves.
const OLD_POOLS: &str = "/apis/karpenter.sh/v1beta1/nodepools";

/// Each NodePool just as it is stored.
pub async fn whole_pools(api: &Api) -> Result<Vec<Value>, ApiError> {
    match whole(Pages::all(api, Kind::NodePool)).await {
        Err(error @ ApiError::NoCrd(_)) => whole(Pages::at(api, OLD_POOLS)).await.map_err(|_| error),
        other => other,
    }
}

/// Each NodePool as the manifest that it is stored as.
pub async fn pools(api: &Api) -> anyhow::Result<Loaded> {
    let mut loaded = Loaded::default();
    for pool in whole_pools(api).await? {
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

/// The same with their NodeClasses. A class that cannot be read has no `spec`, and `refused` is told why.
pub async fn contents(api: &Api, refused: impl Fn(&str, ApiError)) -> anyhow::Result<Contents> {
    let Loaded { manifests, problems, .. } = pools(api).await?;
    let mut classes = Vec::new();
    let by_kind = manifests.iter().into_group_map_by(|one| one.pool.node_class());
    for ((group, kind), pools) in
        by_kind.into_iter().filter(|((group, kind), _)| !group.is_empty() && !kind.is_empty())
    {
        let class = |name: &Value, spec: &Value| {
            let name = name.as_str().unwrap_or_default().into();
            Arc::new(NodeClass { group: group.into(), kind: kind.into(), name, spec: spec.clone() })
        };
        match list_classes(api, group, kind).await {
            Ok(all) => classes.extend(all.iter().map(|one| class(&one["metadata"]["name"], &one["spec"]))),
            Err(ApiError::NotFound(_)) => {}
            Err(error) => {
                refused(kind, error);
                let names = pools.iter().map(|one| &one.pool.class_reference()["name"]).unique();
                classes.extend(names.map(|name| class(name, &Value::Null)));
            }
        }
    }
    Ok(Contents { pools: manifests, classes, problems, ..Contents::default() })
}

async fn list_classes(api: &Api, group: &str, kind: &str) -> Result<Vec<Value>, ApiError> {
    let text = |value: &Value| url_segment(value.as_str().unwrap_or_default()).to_string();
    let group = format!("/apis/{}", url_segment(group));
    let version = format!("{group}/{}", text(&api.get(&group, &[]).await?["preferredVersion"]["version"]));
    let resources = api.get(&version, &[]).await?;
    let mut own = resources["resources"].as_array().into_iter().flatten().filter(|one| one["kind"] == kind);
    let Some(resource) = own.find(|one| one["name"].as_str().is_some_and(|name| !name.contains('/'))) else {
        return Err(ApiError::NotFound(version));
    };
    let path = format!("{version}/{}", text(&resource["name"]));
    whole(Pages::at(api, &path)).await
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
    Ok(Forecaster::default().snapshot(&audit(api).await?.view()))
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

/// Tells the audit that its lists, which were consistent reads, are current, and how far the API server's clock is from ours.
pub async fn note_current(audit: &mut Audit, api: &Api) -> Result<(), ApiError> {
    let (at, theirs) = (audit.now(), api.read("/version", &[], JSON).await?.server_time);
    let clock_offset = theirs.map(|theirs| theirs - Utc::now()).unwrap_or_default();
    for kind in Kind::REQUIRED {
        audit.observe(Observation { at, fact: Fact::Current(Current { kind, as_of: at, clock_offset }) });
    }
    Ok(())
}

/// Takes in one more list, as of the same moment.
pub async fn add(audit: &mut Audit, kind: Kind, mut pages: Pages<'_>) -> Result<(), ApiError> {
    let at = audit.now();
    while let Some(page) = pages.next().await? {
        for object in page.into_iter().filter_map(KubeObject::into_object) {
            audit.observe(Observation { at, fact: Fact::Added(object) });
        }
    }
    audit.observe(Observation { at, fact: Fact::Synced(kind) });
    Ok(())
}
