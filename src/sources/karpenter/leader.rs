//! Finds the leading Karpenter pod through its Lease.

use std::net::{IpAddr, SocketAddr};

use anyhow::{anyhow, bail};
use hyper::Uri;
use itertools::Itertools;
use serde_json::Value;

use crate::core::basics::text::url_segment;
use crate::core::karpenter::provider::MANAGED_SERVICES;
use crate::sources::kube::{Api, ApiError};

const LEASE: &str = "karpenter-leader-election";
const LEASES: &str = "/apis/coordination.k8s.io/v1";
const POD_SELECTOR: &str = "app.kubernetes.io/name=karpenter";
const USUAL_NAMESPACES: [&str; 2] = ["kube-system", "karpenter"];

#[derive(Clone, Debug)]
struct Leader {
    namespace: String,
    /// `None` where leader election is off.
    holder: Option<String>,
    url: Uri,
}

pub struct Finder {
    api: Api,
    namespace: Option<String>,
    known: Option<Leader>,
}

impl Finder {
    pub fn new(api: Api, namespace: Option<String>) -> Self {
        Self { api, namespace, known: None }
    }

    /// The pod may have another address by now.
    pub fn forget(&mut self) {
        self.known = None;
    }

    pub async fn url(&mut self) -> anyhow::Result<Uri> {
        if let Some(known) = &self.known {
            match self.lease_in(&known.namespace).await {
                Ok(lease) if lease["spec"]["holderIdentity"].as_str() != known.holder.as_deref() => {}
                // The pod's own metrics say if it has stopped leading while the API server is away.
                _ => return Ok(known.url.clone()),
            }
        }
        let (pod, holder) = self.find().await?;
        let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default().into();
        Ok(self.known.insert(Leader { namespace, holder, url: metrics_url(&pod)? }).url.clone())
    }

    pub async fn pod(&self) -> anyhow::Result<Value> {
        Ok(self.find().await?.0)
    }

    /// The pod, and the identity under which it holds the Lease.
    async fn find(&self) -> anyhow::Result<(Value, Option<String>)> {
        let advice = format!(
            "Give --karpenter-namespace or --karpenter-url; on {MANAGED_SERVICES}, --karpenter-url none"
        );
        let namespaces = match &self.namespace {
            Some(namespace) => vec![namespace.clone()],
            None => USUAL_NAMESPACES
                .map(String::from)
                .into_iter()
                .chain([self.api.own_namespace().await?])
                .unique()
                .collect(),
        };
        let (mut leases, mut denied) = (Vec::new(), None);
        for namespace in &namespaces {
            match self.lease_in(namespace).await {
                Ok(lease) => leases.extend(Some(lease).filter(|lease| !lease.is_null())),
                Err(error @ ApiError::Forbidden(_)) => denied = denied.or(Some(error)),
                Err(error) => return Err(error.into()),
            }
        }
        if leases.is_empty() && self.namespace.is_none() {
            leases = self
                .items(&format!("{LEASES}/leases"), ("fieldSelector", &format!("metadata.name={LEASE}")))
                .await
                .unwrap_or_default();
        }
        // An earlier installation may have left its Lease behind.
        if let Some(lease) = leases.iter().max_by_key(|lease| lease["spec"]["renewTime"].as_str()) {
            return self.holder_of(lease).await;
        }
        if let Some(error) = denied {
            bail!("cannot find Karpenter's Lease: {error}. {advice}");
        }
        for namespace in &namespaces {
            if let Ok([pod]) = self.pods_in(namespace).await.as_deref() {
                return Ok((pod.clone(), None));
            }
        }
        bail!("there is no Lease {LEASE} in {}. {advice}", namespaces.join(" or "))
    }

    async fn holder_of(&self, lease: &Value) -> anyhow::Result<(Value, Option<String>)> {
        let namespace = lease["metadata"]["namespace"].as_str().unwrap_or_default();
        let holder = lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty());
        let holder = holder.ok_or_else(|| {
            anyhow!("no Karpenter pod holds the Lease {namespace}/{LEASE}; check that Karpenter is running")
        })?;
        let host = holder.rsplit_once('_').map_or(holder, |(host, _)| host);
        let pod = match self
            .api
            .get(&format!("/api/v1/namespaces/{}/pods/{}", url_segment(namespace), url_segment(host)), &[])
            .await
        {
            // Under hostNetwork the holder is the node's host name.
            Err(ApiError::NotFound(_)) => {
                let on_host = |pod: &Value| {
                    pod["spec"]["nodeName"]
                        .as_str()
                        .is_some_and(|node| node.split('.').next() == host.split('.').next())
                };
                let pod = self.pods_in(namespace).await?.into_iter().find(on_host);
                pod.ok_or_else(|| anyhow!("the pod {namespace}/{host} that holds Karpenter's Lease is gone; check that Karpenter is running"))?
            }
            other => other?,
        };
        Ok((pod, Some(holder.into())))
    }

    /// Null if there is none.
    async fn lease_in(&self, namespace: &str) -> Result<Value, ApiError> {
        match self
            .api
            .get(&format!("{LEASES}/namespaces/{}/leases/{LEASE}", url_segment(namespace)), &[])
            .await
        {
            Err(ApiError::NotFound(_)) => Ok(Value::Null),
            other => other,
        }
    }

    async fn pods_in(&self, namespace: &str) -> Result<Vec<Value>, ApiError> {
        let pods = self
            .items(
                &format!("/api/v1/namespaces/{}/pods", url_segment(namespace)),
                ("labelSelector", POD_SELECTOR),
            )
            .await?;
        Ok(pods
            .into_iter()
            .filter(|pod| pod["status"]["phase"] != "Failed" && pod["status"]["phase"] != "Succeeded")
            .collect())
    }

    async fn items(&self, path: &str, selector: (&str, &str)) -> Result<Vec<Value>, ApiError> {
        Ok(self.api.get(path, &[selector]).await?["items"].as_array().cloned().unwrap_or_default())
    }
}

fn metrics_url(pod: &Value) -> anyhow::Result<Uri> {
    let address = pod["status"]["podIP"].as_str().and_then(|address| address.parse::<IpAddr>().ok());
    let address = address
        .ok_or_else(|| anyhow!("Karpenter's pod {} has no IP address yet", pod["metadata"]["name"]))?;
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let mut ports = containers.filter_map(|container| container["ports"].as_array()).flatten();
    let port = ports
        .find(|port| port["name"] == "http-metrics")
        .and_then(|port| port["containerPort"].as_u64()?.try_into().ok());
    Ok(format!("http://{}/metrics", SocketAddr::new(address, port.unwrap_or(8080))).parse()?)
}
