//! The command that turns a file into manifests and checks those. It is only ever printed.

use std::path::Path;

use super::kustomize;
use crate::core::basics::text::shell_word;

const FROM_THE_CLUSTER: &str = "kubectl get nodepools.karpenter.sh --output yaml";

pub fn linted(path: &Path, text: &str) -> String {
    format!("{} | karpenter-audit lint -", command(path, text))
}

pub fn compared(path: &Path, text: &str) -> String {
    match command(path, text) {
        command if command == FROM_THE_CLUSTER => "karpenter-audit diff OLD NEW --render COMMAND".into(),
        command => format!("{command} | karpenter-audit diff cluster - --only-given"),
    }
}

fn command(path: &Path, text: &str) -> String {
    let word = |path: &Path| match path.to_string_lossy() {
        text if text.is_empty() => ".".into(),
        text if text.starts_with('-') => shell_word(&format!("./{text}")).to_string(),
        text => shell_word(&text).to_string(),
    };
    let folder = path.parent().unwrap_or(Path::new(""));
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends = |extensions: &[&str]| extensions.iter().any(|extension| name.ends_with(extension));
    let above_templates =
        folder.ancestors().find(|folder| folder.ends_with("templates")).and_then(Path::parent);
    let terraform = |folder| {
        let terraform = format!("terraform -chdir={}", word(folder));
        format!("{terraform} plan -out plan && {terraform} show -json plan")
    };
    match () {
        // What a plan leaves open, only the cluster has.
        () if text.contains("\"after_unknown\"") => FROM_THE_CLUSTER.into(),
        () if kustomize::is_kustomization(path) => format!("kubectl kustomize {}", word(folder)),
        () if ends(&[".tf", ".tfvars", ".tofu"]) => terraform(folder),
        () if ends(&[".hcl"]) => "terragrunt plan -out plan && terragrunt show -json plan".into(),
        () if text.contains("crossplane.io") => "crossplane render XR COMPOSITION FUNCTIONS".into(),
        () if text.contains("{{") && (above_templates.is_some() || text.contains(".Values")) => {
            format!("helm template {}", above_templates.map_or("CHART".into(), word))
        }
        () if ends(&[".tftpl", ".tpl"]) && !text.contains("{{") => {
            terraform(above_templates.unwrap_or(folder))
        }
        () if name.contains("values") => format!("helm template CHART --values {}", word(path)),
        () if ends(&[".jsonnet", ".libsonnet"]) => format!("jsonnet {}", word(path)),
        () if ends(&[".cue"]) => format!("cue export {}", word(path)),
        () if ends(&[".yaml", ".yml"]) && text.contains("${") && !text.contains("{{") => {
            format!("envsubst < {}", word(path))
        }
        // Whatever renders it, the cluster has the result.
        () => FROM_THE_CLUSTER.into(),
    }
}
