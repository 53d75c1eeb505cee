//! Finds a cluster's exporters, to be asked through the API server's proxy.

use std::time::Duration;

use anyhow::bail;
use futures_util::future::join_all;
use itertools::Itertools;
use serde_json::Value;
use tokio::time::timeout;

use super::{Audits, Exporter};
use crate::core::basics::text::{list, url_segment};
use crate::sources::kube::{self, Api, ApiError};

const NAME: &str = "karpenter-audit";
const PORT: u64 = 9810;
/// A sidecar is in a pod with Karpenter's label.
const PODS: &str = "app.kubernetes.io/name in (karpenter-audit,karpenter)";
const SERVICES: &str = "app.kubernetes.io/name=karpenter-audit";
/// A replica that hangs must not hold up the others for long.
const IDENTITY_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Found {
    /// The oldest first.
    pub exporters: Vec<Exporter>,
    /// About each replica that is not running, or that audits another cluster.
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
    all.leave_out_strangers(api).await;
    Ok(all)
}

impl Found {
    /// A pod can be given the kubeconfig of another cluster. Unless that shows, it audits the one it runs in.
    async fn leave_out_strangers(&mut self, api: &Api) {
        let Ok(uids) = kube::uids(api).await else { return };
        let identities = self.exporters.iter().map(|one| timeout(IDENTITY_DEADLINE, one.identity()));
        let identities = join_all(identities).await;
        for (exporter, identity) in std::mem::take(&mut self.exporters).into_iter().zip(identities) {
            match identity {
                Ok(Ok(identity)) if identity.audits(&uids) == Audits::AnotherCluster => {
                    self.stopped.push(format!("the exporter's {exporter} audits another cluster"));
                }
                _ => self.exporters.push(exporter),
            }
        }
    }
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
