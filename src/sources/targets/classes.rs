//! Joins pools to their NodeClasses, which another target of the same cluster may apply.

use std::sync::Arc;

use itertools::Itertools;

use super::target::Target;
use crate::core::karpenter::node_class::NodeClass;
use crate::core::karpenter::pool::NodePool;
use crate::sources::manifests::shared_depth;

pub fn join(targets: &mut [Target]) {
    for index in 0..targets.len() {
        let own = &targets[index];
        let classes = own.contents.pools.iter().map(|one| class_of(&one.pool, own, targets)).collect_vec();
        targets[index].contents.pools.iter_mut().zip(classes).for_each(|(one, class)| one.pool.class = class);
    }
}

fn named_in(target: &Target, pool: &NodePool) -> Option<Arc<NodeClass>> {
    target.contents.classes.iter().find(|class| class.is_named_by(pool.class_reference())).cloned()
}

fn class_of(pool: &NodePool, own: &Target, all: &[Target]) -> Option<Arc<NodeClass>> {
    let in_own = own.contents.classes.iter().filter(|class| class.is_named_by(pool.class_reference()));
    if let Some(first) = in_own.clone().next() {
        // Among several of one name, the pools and the classes are taken to be in the same order.
        let place = own
            .contents
            .pools
            .iter()
            .filter(|one| one.pool.name == pool.name)
            .position(|one| std::ptr::eq(&one.pool, pool));
        return Some(in_own.clone().nth(place?).unwrap_or(first).clone());
    }
    let holders = all.iter().filter_map(|target| Some((target, named_in(target, pool)?))).collect_vec();
    // A target with pools of its own is more likely another cluster's, unless no other has this class.
    let may_share = |target: &Target| {
        target.contents.pools.is_empty() || holders.len() == 1 && !target.pool_names().contains(&&*pool.name)
    };
    let nearness = |target: &Target| {
        (
            shared_depth(&target.folder, &own.folder),
            target.file.file_name() == own.file.file_name(),
            target.folder.file_name() == own.folder.file_name(),
        )
    };
    let nearest =
        holders.iter().filter(|(target, _)| may_share(target)).max_set_by_key(|(target, _)| nearness(target));
    nearest.into_iter().map(|(_, class)| class).all_equal_value().ok().cloned()
}

/// The classes that differ between two targets, and that none of these pools is joined to.
pub fn changed_without_pools<'a>(
    [old, new]: [&'a Target; 2],
    pools: &[&NodePool],
) -> Vec<[&'a NodeClass; 2]> {
    let is_joined =
        |class: &Arc<NodeClass>| pools.iter().flat_map(|pool| &pool.class).any(|own| Arc::ptr_eq(own, class));
    let pairs = new.contents.classes.iter().filter(|class| !is_joined(class)).filter_map(|after| {
        let mut named = old.contents.classes.iter().filter(|before| before.is_same_object(after));
        named.clone().all(|before| before != after).then(|| Some([&**named.next()?, &**after]))?
    });
    pairs.collect()
}
