//! What keeps a stored object as it is in Git, and so would undo a patch.

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub enum Reconciler {
    /// With the Application's name, if the object shows it.
    ArgoCd(Option<String>),
    /// With the kind of Flux's object, as its command line names it, and that object's namespace and name.
    Flux(&'static str, Option<(String, String)>),
}

impl Reconciler {
    /// `metadata` is the object's, with its `managedFields`.
    pub fn of(metadata: &Value) -> Option<Self> {
        let label = |key: &str| metadata["labels"][key].as_str().map(String::from);
        let is_written_by = |prefix: &str| {
            let mut managers = metadata["managedFields"].as_array().into_iter().flatten();
            managers.any(|entry| entry["manager"].as_str().is_some_and(|name| name.starts_with(prefix)))
        };
        let flux = [("kustomization", "kustomize"), ("helmrelease", "helm")].into_iter().find_map(
            |(kind, group)| {
                let [namespace, name] =
                    ["namespace", "name"].map(|part| label(&format!("{group}.toolkit.fluxcd.io/{part}")));
                (name.is_some() || is_written_by(&format!("{group}-controller")))
                    .then(|| Self::Flux(kind, namespace.zip(name)))
            },
        );
        let tracked = metadata["annotations"]["argocd.argoproj.io/tracking-id"]
            .as_str()
            .and_then(|id| id.split(':').next());
        let application = tracked.map(String::from).or(label("argocd.argoproj.io/instance"));
        let by_manager = || is_written_by("argocd").then(|| label("app.kubernetes.io/instance"));
        flux.or(application.map(Some).or_else(by_manager).map(Self::ArgoCd))
    }
}
