//! Says when a source breaks and when it recovers, but not on every retry.

use std::collections::BTreeMap;

use crate::sources::Input;

#[derive(Default)]
pub struct SourceLog {
    /// `None` while the source is up.
    troubles: BTreeMap<&'static str, Option<String>>,
}

impl SourceLog {
    pub fn note(&mut self, input: &Input) {
        let (source, trouble) = match input {
            Input::Synced(kind) => (kind.plural(), None),
            Input::Gap(kind, error) => (kind.plural(), error.clone()),
            Input::Interrupted(kind, error) => (kind.plural(), Some(error.clone())),
            Input::Scrape(..) => ("karpenter", None),
            Input::ScrapeFailed(error) => ("karpenter", Some(error.clone())),
            Input::Changed(_, object) => {
                if let (Some(kind), Some(error)) = (object.kind(), &object.undecodable) {
                    let name = object.metadata.name.as_deref().unwrap_or_default();
                    let problem = format!("{kind} {name} does not decode: {error}");
                    let effect = if kind.is_workload() {
                        "Pods are left out of the audit"
                    } else {
                        "Disruptions in its NodePool cannot be verified"
                    };
                    tracing::warn!(
                        "{problem}. {effect} until the object is corrected or karpenter-audit is upgraded"
                    );
                }
                return;
            }
            Input::CheckFailed { error, .. } => {
                return tracing::warn!(
                    "{error}. A disruption that looks like a violation is therefore only suspected, until the watches are shown to be current"
                );
            }
            Input::Started(_)
            | Input::Current(_)
            | Input::Named(_)
            | Input::Identified(_)
            | Input::CheckPassed { .. }
            | Input::TimePassed => return,
        };
        match &trouble {
            Some(error) if !self.troubles.values().any(|known| *known == trouble) => {
                tracing::warn!(source, "{error} (retrying)");
            }
            None if self.troubles.get(source) != Some(&None) => tracing::info!(source, "source is up"),
            _ => {}
        }
        self.troubles.insert(source, trouble);
    }
}
