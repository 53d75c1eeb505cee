//! Findings tied to their place in a file.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::core::lint::rules::unrendered_template;
use crate::core::lint::{Finding, Place, lint};
use crate::core::time::Time;
use crate::sources::manifests::{Loaded, Source};

pub struct Located {
    pub finding: Finding,
    /// `None` for a finding about a whole file.
    pub nodepool: Option<String>,
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Located {
    pub fn all_in(loaded: &Loaded, now: Time) -> Vec<Self> {
        let in_pools = loaded.manifests.iter().flat_map(|manifest| {
            lint(&manifest.pool, now).into_iter().map(|finding| Self {
                span: manifest.locate(&finding.place),
                finding,
                nodepool: Some(manifest.pool.name.clone()),
                source: manifest.source.clone(),
            })
        });
        let in_files = loaded.templates.iter().map(|(source, span)| Self {
            finding: unrendered_template::finding(Place::default()),
            nodepool: None,
            source: source.clone(),
            span: span.clone(),
        });
        in_pools.chain(in_files).collect()
    }

    pub fn to_json(&self) -> Value {
        let (line, bytes) = self.source.line_at(self.span.start);
        json!({
            "rule": self.finding.rule,
            "severity": self.finding.severity,
            "nodepool": self.nodepool,
            "file": self.source.name,
            "line": line,
            "column": self.source.text[bytes.start..self.span.start].chars().count() + 1,
            "message": self.finding.message(),
            "fix": self.finding.fix,
        })
    }
}
