//! When a target cannot be vouched for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::bearing::{Change, Dial};
use super::leaves;
use super::pairing::{self, Link, targets_of};
use super::side::Side;
use super::target::{Doubt, Role, Target};
use crate::core::basics::text::shell_word;
use crate::sources::manifests::{Unchecked, render};

/// `None` if its inputs are the same, or if all that changed in them was evaluated.
pub fn doubt(sides: &[Side; 2], link: Link, dials: &BTreeSet<Dial>) -> Option<Unchecked> {
    let [old, new] = targets_of(sides, link);
    let (side, target) = new.map(|target| (&sides[1], target)).or(old.map(|target| (&sides[0], target)))?;
    let why = (!pairing::is_unchanged(sides, link)).then(|| reason(sides, [old, new], target, dials))??;
    let why = if side.is_given { why } else { format!("the target {} has changed, but {why}", target.name) };
    Some(Unchecked::new(side.file_of(target), None, &why, way_out(sides, side, target)))
}

fn reason(
    sides: &[Side; 2],
    targets: [Option<&Target>; 2],
    target: &Target,
    dials: &BTreeSet<Dial>,
) -> Option<String> {
    let [old, new] = targets;
    if let Some(why) = new.iter().chain(&old).find_map(|target| target.obstacle.clone()) {
        return (!has_same_substance(sides, targets)).then_some(why);
    }
    // The fields of a pool that is added or removed are compared with nothing.
    let is_compared = old.is_some() && new.is_some();
    if let Some(why) =
        first_difference(targets, |one| if is_compared { one.all_doubts() } else { one.doubts.clone() })
    {
        return Some(format!("{why}, and what that depends on has changed"));
    }
    let mut siblings = sides.iter().flat_map(Side::targets).filter(|other| other.folder == target.folder);
    if old.is_some()
        && siblings.all(|other| other.contents.pools.is_empty())
        && let Some(why) = first_difference(targets, |one| one.dormant.clone())
    {
        return Some(format!("{why}. Declare its targets in .karpenter-audit.yaml"));
    }
    let has_folder = || sides[1].files.iter().any(|file| file.path.starts_with(&target.folder));
    if matches!(target.role, Role::Variant { .. }) && new.is_none() && has_folder() {
        return Some("its file of values is gone, and it cannot be evaluated without one".into());
    }
    let [before, after] = targets.map(|target| target.map_or(&[][..], |target| &target.contents.others));
    let leaf = Change { path: Path::new(""), old: before, new: after }.first_that_bears(dials, |_| false)?;
    let what = leaf.keys.last().map_or("something".into(), |key| format!("`{key}`"));
    Some(format!(
        "{what} has changed in what is not itself a NodePool but may bear on one, such as a patch or the values of a chart that is not here"
    ))
}

fn first_difference(targets: [Option<&Target>; 2], of: impl Fn(&Target) -> Vec<Doubt>) -> Option<String> {
    let [before, after] = targets.map(|target| target.map(&of).unwrap_or_default());
    let first_missing = |own: &[Doubt], others: &[Doubt]| {
        let known = BTreeSet::from_iter(others.iter().map(|one| &one.fingerprint));
        own.iter().find(|one| !known.contains(&one.fingerprint)).map(|one| one.why.clone())
    };
    first_missing(&after, &before).or_else(|| first_missing(&before, &after))
}

fn way_out(sides: &[Side; 2], side: &Side, target: &Target) -> String {
    let operand = |side: &Side| {
        let shown = side
            .checkout
            .as_ref()
            .filter(|_| !side.is_given)
            .map(|checkout| checkout.shown(&checkout.scope))?;
        Some(shell_word(if shown.is_empty() { "." } else { &shown }))
    };
    match (operand(&sides[0]).zip(operand(&sides[1])), &target.command) {
        (Some((old, new)), Some(command)) => {
            format!("karpenter-audit diff {old} {new} --render {}", shell_word(command))
        }
        _ => {
            let path = side
                .checkout
                .as_ref()
                .map_or(PathBuf::from(&target.name), |checkout| checkout.typed(&target.file));
            render::compared(&path, "")
        }
    }
}

/// Whether two targets differ at most in the comments and the layout of YAML.
fn has_same_substance(sides: &[Side; 2], targets: [Option<&Target>; 2]) -> bool {
    let ([Some(old), Some(new)], [Some(before), Some(after)]) =
        (targets, sides.each_ref().map(|side| side.checkout.as_ref()))
    else {
        return false;
    };
    let is_same = |(one, other): (&PathBuf, &PathBuf)| {
        before.digest(one) == after.digest(other)
            || leaves::are_same_yaml(&before.any_text(one), &after.any_text(other))
    };
    old.obstacle.is_some() == new.obstacle.is_some()
        && old.inputs.keys().eq(new.inputs.keys())
        && old.inputs.values().zip(new.inputs.values()).all(is_same)
}
