//! Findings tied to their place in a file.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::core::lint::Finding;
use crate::core::source::Source;

pub struct Located {
    pub finding: Finding,
    /// `None` for a finding about a whole file.
    pub nodepool: Option<String>,
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Located {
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
