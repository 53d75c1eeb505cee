//! Says where the history begins and why, so that an empty list is not taken for a quiet past.

use chrono::TimeDelta;
use maud::{Markup, html};

use super::frame::Frame;
use crate::core::basics::time::rough;
use crate::outputs::http::history::{Listed, Reach};
use crate::outputs::ledger::{Limits, Origin};

pub fn note(frame: &Frame, listed: &Listed) -> Markup {
    let Reach { beginning, from_file } = listed.reach;
    let asks_for_more =
        listed.filter.since.map_or(listed.page.items.is_empty(), |since| since < beginning.since);
    let stands_out = asks_for_more || beginning.reason == Origin::FileUnusable;
    let retention = beginning.retention_seconds.map(|seconds| rough(TimeDelta::seconds(seconds)));
    let limits = if from_file { Limits::ON_DISK } else { Limits::IN_MEMORY };
    html! {
        p.history.quiet[!stands_out].incomplete[stands_out] {
            "The history begins at " (frame.time_and_distance(beginning.since))
            @match beginning.reason {
                Origin::Start => {
                    ", when the exporter started. It is kept only in memory, so what came before is gone. To keep it across restarts, give "
                    code { "serve" } " a " code { "--data-dir" } "."
                }
                Origin::FileUnusable => {
                    ", when the exporter started. The ledger's file cannot be read just now, so what came before is not shown. The "
                    a href=(frame.root) { "status page" } " says why, unless the file was only busy."
                }
                Origin::Recording => ", when the recording starts.",
                Origin::NewLedger => ", when this ledger was created. It has nothing from before. In Kubernetes, a ledger outlives its pod only on a persistent volume.",
                Origin::Retention => {
                    ". What came before was dropped by the ledger's retention"
                    @if let Some(retention) = &retention { ", which is now " (retention) } "."
                }
                Origin::SizeLimit => {
                    ". What came before was dropped, because "
                    @if from_file { "the ledger" } @else { "the history in memory" }
                    " holds at most " (limits.terminations) " terminations, and " (limits.notes) " rows of each other kind."
                    @if !from_file { " It holds fewer terminations if they list many pods." }
                    @if let Some(retention) = &retention { " So it keeps less than its retention of " (retention) "." }
                }
                Origin::RetentionOrSizeLimit => ". What came before was dropped by the ledger's retention or its size limit.",
            }
        }
    }
}
