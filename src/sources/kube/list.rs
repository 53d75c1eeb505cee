//! Lists a kind, one small page at a time.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::{Api, JSON};
use super::error::ApiError;
use crate::core::audit::observation::Kind;
use crate::core::basics::time::Time;
use crate::sources::object::{KubeObject, Pool, Shape, Workload};

const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Up to this many objects' metadata, of some 7 kB each, may come in one answer.
pub const UNPAGED: usize = 500;

pub fn path(kind: Kind) -> &'static str {
    match kind {
        Kind::NodePool => "/apis/karpenter.sh/v1/nodepools",
        Kind::NodeClaim => "/apis/karpenter.sh/v1/nodeclaims",
        Kind::Node => "/api/v1/nodes",
        // Events about objects that have no namespace land in this one.
        Kind::Event => "/api/v1/namespaces/default/events",
        Kind::Pod => "/api/v1/pods",
        Kind::PodDisruptionBudget => "/apis/policy/v1/poddisruptionbudgets",
    }
}

pub fn selector(kind: Kind) -> (&'static str, &'static str) {
    ("fieldSelector", if kind == Kind::Event { "involvedObject.kind!=Pod" } else { "" })
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

impl<T> Page<T> {
    fn map<U>(self, convert: impl Fn(T) -> U) -> Page<U> {
        Page {
            metadata: self.metadata,
            items: self.items.map(|items| items.into_iter().map(convert).collect()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(default)]
    r#continue: String,
}

pub struct Pages<'a> {
    api: &'a Api,
    kind: Kind,
    path: &'a str,
    selector: (&'a str, &'a str),
    accept: &'static str,
    size: usize,
    not_older_than: Option<&'a str>,
    /// `None` after the last page.
    token: Option<String>,
    /// The version of the whole list, from which a watch goes on.
    pub version: String,
    /// From the latest answer, even if that was a refusal.
    pub flow_schema: Option<String>,
    pub server_time: Option<Time>,
}

impl<'a> Pages<'a> {
    /// Smaller pages cost more CPU time, and larger ones more memory. A Node is 10 kB of JSON, and a
    /// pod 5 kB.
    pub fn all(api: &'a Api, kind: Kind) -> Self {
        Self {
            api,
            kind,
            path: path(kind),
            selector: selector(kind),
            accept: JSON,
            size: if kind.is_workload() { 250 } else { 100 },
            not_older_than: None,
            token: Some(String::new()),
            version: String::new(),
            flow_schema: None,
            server_time: None,
        }
    }

    pub fn matching(self, fields: &'a str) -> Self {
        Self { selector: ("fieldSelector", fields), ..self }
    }

    /// Of a kind that the audit does not watch.
    pub fn at(api: &'a Api, path: &'a str) -> Self {
        Self { path, ..Self::all(api, Kind::NodePool) }
    }

    pub fn metadata_of(api: &'a Api, kind: Kind, selector: (&'a str, &'a str)) -> Self {
        Self { selector, accept: METADATA_ONLY, size: 250, ..Self::all(api, kind) }
    }

    /// Lets the API server answer from its cache, once that has reached `version`. Before
    /// Kubernetes 1.31 it does so only for a list without pages.
    pub fn cached(self, version: &'a str, expected: usize) -> Self {
        Self { not_older_than: Some(version), size: if expected <= UNPAGED { 0 } else { self.size }, ..self }
    }

    /// An empty list with the version that a whole one would have now. A list by name costs etcd one key,
    /// whether or not anything has that name.
    pub fn version_of(api: &'a Api, kind: Kind) -> Self {
        Self::metadata_of(api, kind, ("fieldSelector", "metadata.name=karpenter-audit"))
    }

    /// The metadata of a whole kind, in one page unless it has over [`UNPAGED`] objects.
    pub fn at_a_glance(api: &'a Api, kind: Kind) -> Self {
        Self { size: UNPAGED, ..Self::metadata_of(api, kind, selector(kind)) }
    }

    pub fn is_over(&self) -> bool {
        self.token.is_none()
    }

    pub async fn next(&mut self) -> Result<Option<Vec<KubeObject>>, ApiError> {
        let decode = match self.kind {
            Kind::NodePool => decode::<Pool>,
            Kind::Pod | Kind::PodDisruptionBudget => decode::<Workload>,
            _ => decode::<KubeObject>,
        };
        let mut page = self.next_as(decode).await?;
        page.iter_mut().flatten().for_each(|item| item.set_kind(self.kind));
        Ok(page)
    }

    /// With every field.
    pub async fn next_whole(&mut self) -> Result<Option<Vec<Value>>, ApiError> {
        self.next_as(|bytes| serde_json::from_slice(bytes)).await
    }

    async fn next_as<T>(
        &mut self,
        decode: fn(&[u8]) -> serde_json::Result<Page<T>>,
    ) -> Result<Option<Vec<T>>, ApiError> {
        let Some(token) = self.token.take() else { return Ok(None) };
        let size = self.size.to_string();
        let mut query = vec![self.selector, ("limit", &size), ("continue", &token)];
        // Later pages have the version in their token.
        if let Some(version) = self.not_older_than.take() {
            query.extend([("resourceVersion", version), ("resourceVersionMatch", "NotOlderThan")]);
        }
        let answer = self.api.read(self.path, &query, self.accept).await?;
        (self.flow_schema, self.server_time) = (answer.flow_schema, answer.server_time);
        let bytes = answer.body.map_err(|error| explain_missing(self.kind, error))?;
        let Page { metadata, items } =
            decode(&bytes).map_err(|error| ApiError::Garbled(error.to_string()))?;
        self.token = Some(metadata.r#continue).filter(|token| !token.is_empty());
        self.version = metadata.resource_version;
        Ok(Some(items.unwrap_or_default()))
    }
}

/// One object that does not decode must not cost us its page.
fn decode<S: Shape>(bytes: &[u8]) -> serde_json::Result<Page<KubeObject>> {
    if let Ok(page) = serde_json::from_slice::<Page<S>>(bytes) {
        return Ok(page.map(S::into));
    }
    let text = String::from_utf8_lossy(bytes);
    Ok(serde_json::from_str::<Page<&RawValue>>(&text)?.map(|raw| KubeObject::decode::<S>(raw.get())))
}

pub fn explain_missing(kind: Kind, error: ApiError) -> ApiError {
    match (kind, error) {
        (Kind::NodePool | Kind::NodeClaim, ApiError::NotFound(_)) => ApiError::NoCrd(kind.plural()),
        (_, error) => error,
    }
}
