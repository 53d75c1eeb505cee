//! What is said beside a freeze: when it ends, what can still take a node, and how to undo it.

use itertools::Itertools;

use super::pools::Chosen;
use crate::commands::{asked, block_on, tell};
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::basics::text::count;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::DatedFreeze;
use crate::core::karpenter::release::RepairMode;
use crate::outputs::words::{Reader, safety};

/// For each cluster. `safe --output json` has more.
const THREATS_TOLD: usize = 30;

pub fn tell_of(freezes: &[DatedFreeze], pools: &[&Chosen], at: Time) {
    let reader = Reader::at(at);
    let spans = freezes.iter().filter_map(|freeze| freeze.next_stretch(at)).collect_vec();
    for span in &spans {
        tell(
            "note",
            format!(
                "the freeze is from {}, and ends by itself at {}",
                reader.time(span.start),
                reader.when(span.end)
            ),
        );
    }
    let mut spot_nodes = 0;
    for alike in pools.chunk_by(|one, next| one.cluster.context == next.cluster.context) {
        match alike[0].manifest {
            Some(_) => of_files(alike),
            None => spot_nodes += of_cluster(alike, &spans, reader),
        }
    }
    let may_repair = pools.iter().any(|one| one.release.repair != Some(RepairMode::Off));
    tell("meanwhile", safety::caveat(&safety::not_covered(may_repair), spot_nodes));
    tell(
        "note",
        "Karpenter may carry out what it had already decided for a few minutes more. `karpenter-audit safe --for 1h` says when that is over",
    );
}

fn of_files(pools: &[&Chosen]) {
    for (one, life) in pools.iter().filter_map(|one| Some((one, one.pool.expire_after()?))) {
        tell(
            "meanwhile",
            format!(
                "{}: Its nodes still expire, {} after their launch.",
                one.label(),
                duration::format(life)
            ),
        );
    }
    tell(
        "meanwhile",
        "Nodes that are already marked or draining still go. `karpenter-audit safe` names them, and those that will expire.",
    );
}

/// Returns how many of their nodes are spot.
fn of_cluster(pools: &[&Chosen], spans: &[Span], reader: Reader) -> usize {
    let (cluster, lead) = (
        &pools[0].cluster,
        pools[0].cluster.context.as_ref().map(|name| format!("{name}: ")).unwrap_or_default(),
    );
    let view = match block_on(asked::nodes_in(cluster.clone())) {
        Ok(view) if view.sees_nodes() => view,
        other => {
            let why = other.err().map_or("some do not decode".into(), |error| format!("{error:#}"));
            tell(
                "warning",
                format!("{lead}it is unknown which nodes can still go, since they could not be read: {why}"),
            );
            return 0;
        }
    };
    let threats = pools
        .iter()
        .cartesian_product(spans)
        .flat_map(|(one, span)| view.unbudgeted_threats(&one.pool.name, *span));
    let threats = threats.sorted_by_key(|one| one.from).collect_vec();
    threats
        .iter()
        .take(THREATS_TOLD)
        .for_each(|one| tell("meanwhile", format!("{lead}{}", safety::threat(one, reader))));
    match threats.len() {
        0 => tell(
            "meanwhile",
            format!(
                "{lead}No node is now marked, draining or due for repair, and none will expire in that time."
            ),
        ),
        more if more > THREATS_TOLD => {
            tell("meanwhile", format!("{lead}There are {}.", count(more - THREATS_TOLD, "more such node")))
        }
        _ => {}
    }
    pools.iter().map(|one| view.spot_nodes(&one.pool.name)).sum()
}
