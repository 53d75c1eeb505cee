//! Finds a cluster's exporters, to be asked through the API server's proxy.

use anyhow::bail;
use itertools::Itertools;
use serde_json::Value;

use super::Exporter;
use crate::core::words::{list, url_segment};
use crate::sources::kube::{Api, ApiError};

const NAME: &str = "karpenter-audit";
const PORT: u64 = 9810;
/// A sidecar is in a pod with Karpenter's label.
const PODS: &str = "app.kubernetes.io/name in (karpenter-audit,karpenter)";
const SERVICES: &str = "app.kubernetes.io/name=karpenter-audit";

#[derive(Default)]
pub struct Found {
    /// The oldest first.
    pub exporters: Vec<Exporter>,
    /// About each replica that is not running.
    pub stopped: Vec<String>,
}

/// Each pod, or a Service where no pod can be seen. Without a `namespace`, all are searched.
pub async fn find(api: &Api, namespace: Option<&str>) -> anyhow::Result<Found> {
    let scope =
        namespace.map(|namespace| format!("/namespaces/{}", url_segment(namespace))).unwrap_or_default();
    let labelled = async |resource, selector| {
        let mut list = api.get(&format!("/api/v1{scope}/{resource}"), &[("labelSelector", selector)]).await?;
        Ok::<Vec<Value>, ApiError>(serde_json::from_value(list["items"].take()).unwrap_or_default())
    };
    let pods = labelled("pods", PODS)
        .await
        .map(|pods| pods.into_iter().filter_map(|pod| Some((port_of(&pod)?, pod))).collect_vec());
    let (resource, found) = match pods {
        Ok(pods) if !pods.is_empty() => ("pod", pods),
        Ok(_) | Err(ApiError::Forbidden(_)) => match (labelled("services", SERVICES).await, pods) {
            (Ok(services), _) if !services.is_empty() => (
                "service",
                services
                    .into_iter()
                    .map(|one| (one["spec"]["ports"][0]["port"].as_u64().unwrap_or(PORT), one))
                    .collect(),
            ),
            (_, Err(ApiError::Forbidden(why))) => bail!(
                "cannot look for the exporter: {why}. With --exporter-namespace, you need access only to the pods of that namespace"
            ),
            _ => return Ok(Found::default()),
        },
        Err(error) => return Err(error.into()),
    };
    let text =
        |object: &Value, field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
    // Anyone who can create a pod can give it our label, and must not be able to add to the evidence.
    let namespaces = found.iter().map(|(_, object)| text(object, "namespace")).sorted().dedup().collect_vec();
    if namespaces.len() > 1 {
        bail!(
            "there are exporters in the namespaces {}. Choose one that you trust with --exporter-namespace",
            list(namespaces)
        );
    }
    let mut all = Found::default();
    for (port, object) in found.iter().sorted_by_key(|(_, object)| text(object, "creationTimestamp")) {
        let (namespace, own_name) = (text(object, "namespace"), text(object, "name"));
        let name = format!("{resource} {namespace}/{own_name}");
        match object["status"]["phase"].as_str().filter(|phase| *phase != "Running") {
            Some(phase) => all.stopped.push(format!("the exporter's {name} is {phase}")),
            None => {
                let path = format!(
                    "/api/v1/namespaces/{}/{resource}s/{}:{port}/proxy",
                    url_segment(&namespace),
                    url_segment(&own_name)
                );
                all.exporters.push(Exporter::Proxied { api: api.clone(), path, name })
            }
        }
    }
    Ok(all)
}

/// `None` if the pod has no exporter.
fn port_of(pod: &Value) -> Option<u64> {
    let containers = pod["spec"]["containers"].as_array()?;
    let is_ours = pod["metadata"]["labels"]["app.kubernetes.io/name"] == NAME;
    let container = containers
        .iter()
        .find(|container| container["name"] == NAME)
        .or(containers.first().filter(|_| is_ours))?;
    Some(container["ports"][0]["containerPort"].as_u64().unwrap_or(PORT))
}
