//! Which target of the old side each of the new side is, and which pool.

use itertools::Itertools;

use super::side::Side;
use super::target::{Role, SWITCHED_ON, Target};
use crate::sources::manifests::Manifest;

/// The places of a target among those of the old and the new side. At least one is there.
pub type Link = [Option<usize>; 2];

/// Gives each item of `new` that has none yet the first of `left` that is like it.
fn take_alike<T: Copy>(pairs: &mut [[Option<T>; 2]], left: &mut Vec<T>, is_alike: impl Fn(T, T) -> bool) {
    for [before, after] in pairs.iter_mut().filter(|[before, _]| before.is_none()) {
        let place = left.iter().position(|candidate| after.is_some_and(|after| is_alike(*candidate, after)));
        *before = place.map(|place| left.remove(place));
    }
}

/// What shows without rendering: the same name, or the very same inputs.
pub fn by_name([old, new]: &[Side; 2]) -> Vec<Link> {
    if old.is_given || new.is_given {
        let all = |side: &Side| {
            (0..side.targets().len().max(1))
                .map(|index| (!side.targets().is_empty()).then_some(index))
                .collect_vec()
        };
        return all(old).into_iter().cartesian_product(all(new)).map(Link::from).collect();
    }
    let mut links = (0..new.targets().len()).map(|index| [None, Some(index)]).collect_vec();
    let mut left = (0..old.targets().len()).collect_vec();
    take_alike(&mut links, &mut left, |before, after| {
        old.targets()[before].name == new.targets()[after].name
    });
    take_alike(&mut links, &mut left, |before, after| has_same_inputs(old, before, new, after));
    links.into_iter().chain(left.into_iter().map(|before| [Some(before), None])).collect()
}

pub fn is_unchanged([old, new]: &[Side; 2], link: Link) -> bool {
    matches!(link, [Some(before), Some(after)] if has_same_inputs(old, before, new, after))
}

fn has_same_inputs(old: &Side, before: usize, new: &Side, after: usize) -> bool {
    let signature = |side: &Side, index: usize| {
        Some(side.targets()[index].signature(side.checkout.as_ref().filter(|_| !side.is_given)?))
    };
    signature(old, before).is_some_and(|before| Some(before) == signature(new, after))
}

/// Pairs what is left by its pools. A file of values that comes or goes is compared with the defaults, and an
/// overlay with the base that it takes the place of.
pub fn by_pools([old, new]: &[Side; 2], links: Vec<Link>) -> Vec<Link> {
    let (mut links, vanished): (Vec<_>, Vec<_>) = links.into_iter().partition(|[_, after]| after.is_some());
    let vanished = vanished.into_iter().filter_map(|[before, _]| before).collect_vec();
    let (mut left, of) =
        (vanished.clone(), |before: usize, after: usize| [&old.targets()[before], &new.targets()[after]]);
    let documents = |target: &Target| {
        target.contents.pools.iter().map(|one| one.pool.document.to_string()).sorted().collect_vec()
    };
    let is_variant = |target: &Target| matches!(target.role, Role::Variant { .. });
    let values = |side: &Side, target: &Target| Some(side.checkout.as_ref()?.digest(&target.file));
    take_alike(&mut links, &mut left, |before, after| match of(before, after) {
        [before, after]
            if is_variant(before) && is_variant(after) && values(old, before) == values(new, after) =>
        {
            true
        }
        [before, after] => !before.contents.pools.is_empty() && documents(before) == documents(after),
    });
    take_alike(&mut links, &mut left, |before, after| {
        let [before, after] = of(before, after);
        let classes = |target: &Target| {
            target.contents.classes.iter().map(|class| class.name.clone()).sorted().collect_vec()
        };
        let has_same_objects = before.pool_names() == after.pool_names()
            && (!before.pool_names().is_empty() || classes(before) == classes(after));
        let is_renamed = |one: &Target, other: &Side| !matches!(&one.role, Role::Variant { of } if defaults(other, of).is_some());
        before.contents.has_objects() && has_same_objects && is_renamed(before, new) && is_renamed(after, old)
    });
    for [before, after] in links.iter_mut().filter(|[before, _]| before.is_none()) {
        let Some(target) = after.map(|after| &new.targets()[after]) else { continue };
        *before = match &target.role {
            Role::Variant { of } => defaults(old, of),
            _ => vanished.iter().copied().find(|before| target.bases.contains(&old.targets()[*before].name)),
        };
        left.retain(|one| Some(*one) != *before);
    }
    let without = |before: usize| match &old.targets()[before].role {
        Role::Variant { of } => [Some(before), defaults(new, of)],
        Role::SwitchedOn => {
            [Some(before), defaults(new, old.targets()[before].name.trim_end_matches(SWITCHED_ON))]
        }
        _ => [Some(before), None],
    };
    links.into_iter().chain(left.into_iter().map(without)).collect()
}

/// Defaults that cannot be rendered are applied to no cluster.
fn defaults(side: &Side, name: &str) -> Option<usize> {
    side.targets().iter().position(|target| target.name == name && !target.lacks_values())
}

/// Pools pair by name. Where several of a target share one, the same file counts first, and then their order.
pub fn pools<'a>(old: &'a [Manifest], new: &'a [Manifest]) -> Vec<[Option<&'a Manifest>; 2]> {
    let mut by_name = old.iter().into_group_map_by(|one| &one.pool.name);
    let file = |one: &'a Manifest| one.path().and_then(|path| path.file_name());
    let mut pairs = Vec::new();
    for (name, named) in new.iter().enumerate().into_group_map_by(|(_, one)| &one.pool.name) {
        let (mut own, mut spare) =
            (named.iter().map(|(_, after)| [None, Some(*after)]).collect_vec(), Vec::new());
        let left = by_name.get_mut(name).unwrap_or(&mut spare);
        let is_as_many = left.len() == own.len();
        take_alike(&mut own, left, |before, after| {
            file(before) == file(after) && (is_as_many || before.pool.document == after.pool.document)
        });
        take_alike(&mut own, left, |before, after| file(before) == file(after));
        take_alike(&mut own, left, |before, after| before.pool.document == after.pool.document);
        take_alike(&mut own, left, |_, _| true);
        pairs.extend(named.iter().map(|(index, _)| *index).zip(own));
    }
    let removed =
        by_name.into_values().flatten().sorted_by_key(|one| (&one.source.name, one.line(), &one.pool.name));
    pairs
        .into_iter()
        .sorted_by_key(|(index, _)| *index)
        .map(|(_, pair)| pair)
        .chain(removed.map(|before| [Some(before), None]))
        .collect()
}

pub fn targets_of(sides: &[Side; 2], link: Link) -> [Option<&Target>; 2] {
    [0, 1].map(|side| Some(&sides[side].targets()[link[side]?]))
}
