//! What each cluster gets on two sides, pool by pool, and what could not be compared.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;

use super::doubt::doubt;
use super::halves::{self, Paired};
use super::pairing::{self, Link, targets_of};
use super::side::{self, Operand, Side};
use super::target::{Role, Target};
use super::{bearing, classes, guesses, strays};
use crate::core::basics::source::Source;
use crate::core::basics::time::Time;
use crate::core::karpenter::node_class::NodeClass;
use crate::sources::manifests::{Manifest, Problem, Unchecked, mentions};

pub struct Options<'a> {
    /// Whether `helm` and `kustomize` may be run.
    pub may_render: bool,
    /// The person's own command, which takes the place of all discovery.
    pub command: Option<&'a str>,
    pub excluded: &'a [String],
    /// Leave out the cluster's pools that the other side does not have.
    pub only_given: bool,
    pub at: Time,
}

/// Some bytes of a file.
pub type Edit = (Rc<Source>, Range<usize>);

pub struct Compared {
    pub target: String,
    pub old: Option<Manifest>,
    pub new: Option<Manifest>,
    /// For a pool that was rendered, the first line that changed in what it is made from.
    pub edit: Option<Edit>,
}

/// A changed class whose pools were not found.
pub struct ComparedClass {
    pub target: String,
    pub file: String,
    pub old: NodeClass,
    pub new: NodeClass,
}

#[derive(Default)]
pub struct Comparison {
    pub pools: Vec<Compared>,
    pub classes: Vec<ComparedClass>,
    pub unchecked: Vec<Unchecked>,
    pub problems: Vec<Problem>,
    /// How many targets were not rendered, because none of their inputs changed.
    pub untouched: usize,
    /// For each side, whether anything on it concerns Karpenter.
    pub has_any: [bool; 2],
}

pub fn compare(old: Operand, new: Operand, options: &Options) -> anyhow::Result<Comparison> {
    let (old_path, new_path) = (old.path(), new.path());
    let opened =
        [old.open(new_path.as_deref(), options.command)?, new.open(old_path.as_deref(), options.command)?];
    let mut sides = Side::both(opened, options.excluded)?;
    let (mut untouched, mut links): (Vec<_>, Vec<_>) =
        pairing::by_name(&sides).into_iter().partition(|link| is_untouched(&sides, *link));
    render(&mut sides, &links, options);
    links = pairing::by_pools(&sides, links);
    // A file of values may now be paired with defaults that had not changed.
    render(&mut sides, &links, options);
    if !orphans(&sides, &links).is_empty() {
        links.append(&mut untouched);
        render(&mut sides, &links, options);
    }

    links.retain(|link| is_applied(&sides, *link));
    let dials = &sides[0].found.dials | &sides[1].found.dials;
    let mut comparison = Comparison {
        untouched: untouched.iter().filter(|link| is_applied(&sides, **link)).count(),
        classes: orphans(&sides, &links),
        ..Comparison::default()
    };
    let (guessed, idle) = guesses::weigh(&sides, &links, options.may_render, options.at);
    if let [Some(old), Some(new)] = sides.each_ref().map(|side| strays::Files::of(side, &idle)) {
        comparison.unchecked = strays::unchecked(&[old, new], &dials, &idle);
    }
    comparison.unchecked.extend(guessed);
    let mut pairs = Vec::new();
    for link in links.iter() {
        let targets = targets_of(&sides, *link);
        let doubt = doubt(&sides, *link, &dials);
        if !pairing::is_unchanged(&sides, *link) {
            comparison
                .problems
                .extend(targets.iter().flatten().flat_map(|target| target.contents.problems.clone()));
        }
        if targets.iter().flatten().all(|target| target.obstacle.is_none()) {
            let [old, new] = targets.map(|target| target.map_or(&[][..], |target| &target.contents.pools));
            // What is in doubt may be where the other half of a pool is.
            let kept = pairing::pools(old, new)
                .into_iter()
                .filter(|pair| doubt.is_none() || pair.iter().all(Option::is_some));
            pairs.extend(kept.map(|pools| Paired { link: *link, pools }));
        }
        comparison.unchecked.extend(doubt);
    }
    let open = comparison.unchecked.iter().map(|one| &one.problem).chain(&comparison.problems);
    halves::settle(&sides, &mut pairs, &open.collect_vec());
    if options.only_given {
        pairs.retain(|pair| pair.pools[usize::from(!sides[1].is_cluster)].is_some());
    }
    comparison.pools = pairs.into_iter().map(|pair| pair.into_compared(&sides)).collect();
    comparison.unchecked =
        comparison.unchecked.into_iter().unique_by(|one| one.problem.to_string()).collect();
    comparison.problems = comparison.problems.into_iter().unique_by(Problem::to_string).collect();
    comparison.has_any = sides.each_ref().map(has_any);
    Ok(comparison)
}

fn has_any(side: &Side) -> bool {
    let concerns = |target: &Target| {
        let others = &target.contents.others;
        target.contents.has_objects()
            || !target.contents.problems.is_empty()
            || others.iter().any(|text| bearing::concerns(Path::new(""), text))
    };
    let in_a_file = || {
        let mut files = side.checkout.iter().cartesian_product(&side.files);
        files.any(|(checkout, file)| {
            file.real.as_ref().is_ok_and(|real| mentions::concerns_karpenter(&checkout.any_text(real)))
        })
    };
    side.targets().iter().any(|target| !side.is_given || concerns(target)) || in_a_file()
}

fn is_untouched(sides: &[Side; 2], link: Link) -> bool {
    let needs_work = |target: &Target| !target.jobs.is_empty() || target.obstacle.is_some();
    targets_of(sides, link)[1].is_some_and(needs_work) && pairing::is_unchanged(sides, link)
}

fn render(sides: &mut [Side; 2], links: &[Link], options: &Options) {
    let linked = sides.iter_mut().enumerate().flat_map(|(side, Side { checkout, found, .. })| {
        let own = found
            .targets
            .iter_mut()
            .enumerate()
            .filter(move |(index, _)| links.iter().any(|link| link[side] == Some(*index)));
        let checkout = checkout.as_ref();
        own.filter_map(move |(_, target)| Some((checkout?, target)))
    });
    side::render(linked.collect(), options.may_render);
    sides.iter_mut().for_each(|side| classes::join(&mut side.found.targets));
}

fn orphans(sides: &[Side; 2], links: &[Link]) -> Vec<ComparedClass> {
    let pools = sides[1]
        .targets()
        .iter()
        .flat_map(|target| &target.contents.pools)
        .map(|one| &one.pool)
        .collect_vec();
    let both = links.iter().filter_map(|link| match targets_of(sides, *link) {
        [Some(old), Some(new)] => Some([old, new]),
        _ => None,
    });
    let changed = both.flat_map(|targets| {
        classes::changed_without_pools(targets, &pools).into_iter().map(move |classes| (targets[1], classes))
    });
    let compared = |(target, [old, new]): (&Target, [&NodeClass; 2])| ComparedClass {
        target: target.name.clone(),
        file: sides[1].file_of(target),
        old: old.clone(),
        new: new.clone(),
    };
    changed.map(compared).collect()
}

fn is_applied(sides: &[Side; 2], link: Link) -> bool {
    let mut each = targets_of(sides, link)
        .into_iter()
        .zip(sides)
        .filter_map(|(target, side)| Some((target?, side.targets())));
    // A pool that one side switches on by default is compared there.
    let is_switched_off = |side: &Side, own: &Target| {
        side.targets().iter().all(|other| {
            other.folder != own.folder || other.role == Role::SwitchedOn || other.contents.pools.is_empty()
        })
    };
    each.any(|(target, all)| {
        target.is_applied(all)
            && (target.role != Role::SwitchedOn || sides.iter().all(|side| is_switched_off(side, target)))
    })
}

impl Paired<'_> {
    fn into_compared(self, sides: &[Side; 2]) -> Compared {
        let [mut old, mut new] = self.pools.map(|pool| pool.cloned());
        let targets = targets_of(sides, self.link);
        // A file need not have the class that the cluster has.
        if let (Some(old), Some(new)) = (&mut old, &mut new)
            && sides.iter().any(|side| side.is_cluster)
            && (old.pool.class.is_none() || new.pool.class.is_none())
        {
            (old.pool.class, new.pool.class) = (None, None);
        }
        let is_variant = |target: &&Target| matches!(target.role, Role::Variant { .. });
        let named = [1, 0].into_iter().filter(|side| !sides[*side].is_given).filter_map(|side| targets[side]);
        let named = named.clone().find(is_variant).or(named.clone().next()).or(targets[1]).or(targets[0]);
        let shown = usize::from(new.is_some());
        let is_rendered =
            self.pools[shown].and_then(Manifest::path).is_some_and(|path| path.as_os_str().is_empty());
        let edit = is_rendered.then(|| first_edit(sides, targets)).flatten();
        Compared { target: named.map(|target| target.name.clone()).unwrap_or_default(), old, new, edit }
    }
}

/// Of the inputs that changed, the target's own file counts first, and then one that concerns pools.
fn first_edit(sides: &[Side; 2], targets: [Option<&Target>; 2]) -> Option<Edit> {
    let own = usize::from(targets[1].is_some() && sides[1].checkout.is_some());
    let (target, checkout) = (targets[own]?, sides[own].checkout.as_ref()?);
    let other_text =
        |key: &String| Some(sides[1 - own].checkout.as_ref()?.any_text(targets[1 - own]?.inputs.get(key)?));
    let other_digest =
        |key: &String| Some(sides[1 - own].checkout.as_ref()?.digest(targets[1 - own]?.inputs.get(key)?));
    let changed = target.inputs.iter().filter(|(key, real)| other_digest(key) != Some(checkout.digest(real)));
    let best = changed
        .max_by_key(|(_, real)| (**real == target.file, bearing::concerns(real, &checkout.any_text(real))));
    let (real, other) = best.map_or((&target.file, None), |(key, real)| (real, other_text(key)));
    let source = Source::new(checkout.shown(real), checkout.any_text(real));
    let same = source
        .text
        .lines()
        .zip(other.iter().flat_map(|text| text.lines()))
        .take_while(|(one, other)| one == other)
        .count();
    let line = source
        .text
        .split_inclusive('\n')
        .take(same.min(source.text.lines().count().saturating_sub(1)))
        .map(str::len)
        .sum();
    let span = source.line_at(line).1;
    Some((source, span))
}
