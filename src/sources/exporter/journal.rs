//! Reads an exporter's journal, part by part.

use std::cell::OnceCell;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Exporter, Query, all_pages};
use crate::core::basics::spans::Span;
use crate::core::evidence::report::{Cost, Extract, Overview};

#[derive(Deserialize)]
struct Part<T> {
    ledger: String,
    data: T,
    next: Option<String>,
}

pub struct JournalReader {
    pub exporter: Exporter,
    /// The one that gave the first part.
    ledger: OnceCell<String>,
}

impl JournalReader {
    pub fn new(exporter: Exporter) -> Self {
        Self { exporter, ledger: OnceCell::new() }
    }

    pub async fn overview(&self, span: Span) -> anyhow::Result<Overview> {
        Ok(self.part("journal", span, &[]).await?.0)
    }

    /// Without its costs. The overview must have been read first, so that it vouches for nothing that is missing here.
    pub async fn extract(
        &self,
        overview: Overview,
        span: Span,
        all_details: bool,
    ) -> anyhow::Result<Extract> {
        let details = ("details", all_details.then(|| "true".into()));
        let terminations = async |cursor| {
            self.part("journal/terminations", span, &[("cursor", cursor), details.clone()]).await
        };
        let policies = async |cursor| self.part("journal/policies", span, &[("cursor", cursor)]).await;
        let outages = async |cursor| self.part("journal/outages", span, &[("cursor", cursor)]).await;
        Ok(Extract {
            overview,
            outages: all_pages(outages).await?,
            terminations: all_pages(terminations).await?,
            policies: all_pages(policies).await?,
            costs: Vec::new(),
        })
    }

    pub async fn costs(&self, span: Span) -> anyhow::Result<Vec<Cost>> {
        Ok(self.part("journal/costs", span, &[]).await?.0)
    }

    async fn part<T: DeserializeOwned>(
        &self,
        route: &str,
        span: Span,
        more: &Query<'_>,
    ) -> anyhow::Result<(T, Option<String>)> {
        let times = [("since", Some(span.start.to_rfc3339())), ("until", Some(span.end.to_rfc3339()))];
        let query = [&times, more].concat();
        let part: Option<Part<T>> = self.exporter.ask(route, &query).await?;
        let part = part.with_context(|| format!("the exporter at {} has no journal", self.exporter))?;
        ensure!(
            *self.ledger.get_or_init(|| part.ledger.clone()) == part.ledger,
            "the answers from {} are not all from one ledger: it has just restarted, or several replicas answer there. Try again, or give each replica's own address",
            self.exporter
        );
        Ok((part.data, part.next))
    }
}
