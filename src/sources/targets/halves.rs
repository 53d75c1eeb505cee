//! A second look at the pools that seem to be added or removed.

use std::path::Path;

use itertools::Itertools;

use super::pairing::{Link, targets_of};
use super::side::Side;
use super::target::Target;
use crate::sources::manifests::{Manifest, Problem};

pub struct Paired<'a> {
    pub link: Link,
    pub pools: [Option<&'a Manifest>; 2],
}

/// `open` has all that could not be read or checked. Unless it is empty, the comparison fails.
pub fn settle<'a>(sides: &'a [Side; 2], pairs: &mut Vec<Paired<'a>>, open: &[&Problem]) {
    while let Some((gone, come)) =
        (0..pairs.len()).find_map(|gone| Some((gone, moved_to(sides, pairs, gone)?)))
    {
        pairs[come].pools[0] = pairs[gone].pools[0];
        pairs.remove(gone);
    }
    for side in (0..2).filter(|side| sides[*side].is_given && !sides[1 - side].is_given) {
        keep_unplaced_once(pairs, side, !open.is_empty());
    }
    pairs.retain(|pair| !is_obscured(sides, pair, open));
}

/// A manifest that moves into a folder above or below its own stays in its cluster.
fn moved_to(sides: &[Side; 2], pairs: &[Paired], gone: usize) -> Option<usize> {
    let folder = |pair: &Paired, side: usize| {
        let target: &Target = targets_of(sides, pair.link)[side].filter(|target| target.is_plain)?;
        Some(Path::new(if target.name == "." { "" } else { &target.name }))
    };
    let [Some(before), None] = pairs[gone].pools else { return None };
    let from = folder(&pairs[gone], 0)?;
    let arrivals = pairs.iter().positions(|pair| {
        matches!(pair.pools, [None, Some(after)] if after.pool.name == before.pool.name)
            && folder(pair, 1).is_some_and(|to| from.starts_with(to) || to.starts_with(from))
    });
    arrivals.exactly_one().ok()
}

/// One set of manifests is compared with each target, and a pool of it needs to be in only one of those.
fn keep_unplaced_once(pairs: &mut Vec<Paired>, given: usize, may_be_elsewhere: bool) {
    let whole = pairs.iter().filter(|pair| pair.pools[1 - given].is_some());
    let mut placed = whole.filter_map(|pair| pair.pools[given]).collect_vec();
    pairs.retain(|pair| {
        let (Some(own), None) = (pair.pools[given], pair.pools[1 - given]) else { return true };
        let is_first = !placed.iter().any(|other| std::ptr::eq(*other, own));
        placed.push(own);
        is_first && !may_be_elsewhere
    });
}

/// A pool that has become a template, or that no longer parses, has not been removed.
fn is_obscured(sides: &[Side; 2], pair: &Paired, open: &[&Problem]) -> bool {
    let [Some(before), None] = pair.pools else { return false };
    let is_new = |target: &&Target| sides[0].targets().iter().all(|old| old.name != target.name);
    let may_have_moved = pair.link[1].is_none()
        && sides[1].targets().iter().filter(is_new).any(|target| target.obstacle.is_some());
    let is_its_file = |problem: &Problem| {
        Path::new(&problem.file).file_prefix() == before.path().and_then(Path::file_prefix)
    };
    open.iter().any(|problem| sides[1].is_given || may_have_moved || is_its_file(problem))
}
