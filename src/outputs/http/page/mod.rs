//! The status pages. They are rendered here in full, with no script and no outside asset.

mod frame;
mod node;
mod overview;
mod pool;
mod rollout;
mod runbooks;
mod terminations;
mod week;
mod workload;

use maud::{Markup, html};

use self::frame::Frame;
use super::query::Query;
use super::{Failure, Site};
use crate::core::rollout::Rollout;

const POOLS_PER_PAGE: usize = 24;
const RECENT: usize = 12;
const TERMINATIONS_PER_PAGE: usize = 50;

pub(super) async fn answer(site: &Site, root: &str, path: &[&str], query: &Query) -> Result<Markup, Failure> {
    let snapshot = site.snapshot().await?;
    let frame = Frame { root, now: Some(snapshot.at), recorded: site.recorded };
    let latest = async |nodepool: &str| {
        site.terminations(&Query { nodepool: nodepool.into(), ..Query::default() }, RECENT).await
    };
    Ok(match path {
        [] => {
            let concerns = site.concerns(&snapshot, site.last_day().await.and_then(|(_, gaps)| gaps));
            let pools = query.pools(&snapshot, &concerns, POOLS_PER_PAGE).map_err(Failure::BadRequest)?;
            // The ledger's trouble must not hide the rest.
            let recent = latest("").await.ok();
            frame.around(
                "Status",
                overview::render(&frame, &snapshot, &concerns, query, &pools, recent.as_ref()),
            )
        }
        ["nodepools", name] => {
            let view = snapshot.pool(name).ok_or_else(|| Failure::no("NodePool", name))?;
            frame
                .around(name, pool::page(&frame, view, &site.concerns(&snapshot, None), &latest(name).await?))
        }
        ["terminations"] => frame.around(
            "Terminations",
            terminations::page(&frame, query, &site.terminations(query, TERMINATIONS_PER_PAGE).await?),
        ),
        ["terminations", name] => {
            let termination =
                site.termination(name).await?.ok_or_else(|| Failure::no("termination of", name))?;
            frame.around(&termination.nodeclaim, node::went(&frame, &snapshot, &termination))
        }
        ["runbooks"] => frame.around("Runbooks", runbooks::render()),
        ["rollout"] => {
            let forecast = query.rollout().map(|request| Rollout::of(&snapshot, request));
            frame.around("Rollout", rollout::page(&frame, query, &forecast.map_err(Failure::BadRequest)?))
        }
        ["why"] => {
            let is_kind = |text: &str| text.chars().all(|one| one.is_ascii_alphanumeric() || one == '.');
            let typed = query.node.trim();
            let (kind, name) = typed.split_once('/').filter(|(kind, _)| is_kind(kind)).unwrap_or(("", typed));
            let answer = match query.subject(kind, name) {
                Some(subject) => workload::page(&frame, &site.why_workload(subject).await?),
                None => node::why(&frame, &snapshot, &site.why(name).await?),
            };
            frame.around(&query.node, answer)
        }
        _ => return Err(Failure::NotFound("There is no such page.".into())),
    })
}

pub(super) fn failure(root: &str, failure: &Failure) -> Markup {
    let title = failure.status().canonical_reason().unwrap_or_default();
    Frame { root, now: None, recorded: false }.around(title, html! { h1 { (title) } p { (failure) } })
}
