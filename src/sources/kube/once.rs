//! Reads the cluster once, for the commands that do not keep watching.

use chrono::Utc;

use super::{Api, ApiError, Pages};
use crate::core::audit::{Audit, Forecaster, Settings, Snapshot};
use crate::core::observation::{Fact, Kind, Object, Observation};
use crate::core::pool::Origin;
use crate::core::source::Source;
use crate::sources::manifests::{Loaded, Problem};

/// Each NodePool as the manifest that it is stored as.
pub async fn pools(api: &Api) -> anyhow::Result<Loaded> {
    let objects = match objects(Pages::all(api, Kind::NodePool)).await {
        Err(error @ ApiError::NoCrd(_)) => objects(Pages::old_pools(api)).await.map_err(|_| error)?,
        other => other?,
    };
    let mut loaded = Loaded::default();
    for object in objects {
        match object {
            Object::Pool(pool) => {
                let source = Source::new(
                    format!("nodepool/{}", pool.meta.name),
                    serde_saphyr::to_string(&pool.document)?,
                );
                loaded.add_text(&source, Origin::Stored);
            }
            Object::Unreadable(pool) => {
                let message = format!("it does not decode: {}", pool.error);
                loaded.problems.push(Problem {
                    file: format!("nodepool/{}", pool.meta.name),
                    line: None,
                    message,
                });
            }
            _ => {}
        }
    }
    Ok(loaded)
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
