//! The log. Terminations are data and go to standard output; all else goes to standard error.

use std::collections::BTreeMap;
use std::io::Write;

use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::core::audit::terminations::Termination;
use crate::core::time::Time;
use crate::core::words::printable;
use crate::sources::Input;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn init(level: LevelFilter, format: Format) {
    // kube reports every failed request, which we explain better and only once.
    let libraries = if level > LevelFilter::INFO { level } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(libraries).with_target(env!("CARGO_CRATE_NAME"), level);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}

pub fn termination(time: Time, termination: &Termination) {
    #[derive(Serialize)]
    struct Line<'a> {
        time: Time,
        level: &'static str,
        #[serde(flatten)]
        termination: &'a Termination,
    }
    let level = if termination.verdict.is_violation() { "WARN" } else { "INFO" };
    if let Ok(line) = serde_json::to_string(&Line { time, level, termination }) {
        // A reader that has gone away is no reason to stop auditing.
        _ = writeln!(std::io::stdout(), "{line}");
    }
}

/// Says when a source breaks and when it recovers, but not on every retry.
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
            Input::Scrape(..) => ("karpenter", None),
            Input::ScrapeFailed(error) => ("karpenter", Some(error.clone())),
            Input::Changed(_, object) => {
                if let (Some(kind), Some(error)) = (object.kind(), &object.undecodable) {
                    let name = object.metadata.name.as_deref().unwrap_or_default();
                    let problem = printable(&format!("{kind} {name} does not decode: {error}"));
                    tracing::warn!(
                        "{problem}. Its pool is not judged until the object is corrected or karpenter-audit is upgraded"
                    );
                }
                return;
            }
            Input::Other => return,
        };
        match &trouble {
            Some(error) if !self.troubles.values().any(|known| *known == trouble) => {
                tracing::warn!(source, "{} (retrying)", printable(error));
            }
            None if self.troubles.get(source) != Some(&None) => tracing::info!(source, "source is up"),
            _ => {}
        }
        self.troubles.insert(source, trouble);
    }
}
