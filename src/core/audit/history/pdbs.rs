//! The PodDisruptionBudgets of one namespace, indexed so that a pod need not be held against all of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::core::basics::Name;
use crate::core::basics::text::NAMED;
use crate::core::karpenter::pods::{Label, Pdb};

#[derive(Clone, Debug, Default)]
pub struct Pdbs {
    /// Each with the number of the latest list that had it.
    by_name: HashMap<Name, (Arc<Pdb>, u32)>,
    /// Each is under the labels of one term that a pod must meet, or under `None` if it has no such term.
    by_label: HashMap<Option<Label>, BTreeSet<Name>>,
    /// The [`Label::key_bit`] of every label that has been in the index. It spares most labels a lookup.
    keys: u64,
}

/// The places in the index that would each do for it.
fn places(pdb: &Pdb) -> impl Iterator<Item = Vec<Option<Label>>> {
    let wanted = pdb.selector.iter().flatten().filter(|term| term.is_wanted);
    wanted.map(|term| term.any_of.iter().copied().map(Some).collect())
}

impl Pdbs {
    /// Two already keep a pod from being evicted, so only the first few are looked for.
    pub fn selecting(&self, labels: &[Label]) -> Vec<Arc<Pdb>> {
        let indexed = labels.iter().filter(|label| self.keys & label.key_bit() != 0);
        let places = indexed.flat_map(|label| [Some(*label), Some(label.with_any_value())]).chain([None]);
        let candidates = places.filter_map(|place| self.by_label.get(&place)).flatten();
        let all =
            candidates.filter_map(|name| Some(&self.by_name.get(name)?.0)).filter(|pdb| pdb.selects(labels));
        all.take(NAMED).sorted_by_key(|pdb| &pdb.name).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn insert(&mut self, pdb: Pdb, list: u32) {
        self.remove(&pdb.name);
        // A label such as `env: prod` is in many selectors, and tells little.
        let crowd = |places: &Vec<_>| {
            places.iter().filter_map(|place| self.by_label.get(place)).map(BTreeSet::len).sum::<usize>()
        };
        let fallback = || Vec::from_iter(pdb.selector.is_some().then_some(None));
        for place in places(&pdb).min_by_key(crowd).unwrap_or_else(fallback) {
            self.keys |= place.map_or(0, Label::key_bit);
            self.by_label.entry(place).or_default().insert(pdb.name.clone());
        }
        self.by_name.insert(pdb.name.clone(), (Arc::new(pdb), list));
    }

    pub fn remove(&mut self, name: &Name) {
        let Some((pdb, _)) = self.by_name.remove(name) else { return };
        for place in places(&pdb).flatten().chain([None]) {
            if self.by_label.get_mut(&place).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.by_label.remove(&place);
            }
        }
    }

    pub fn keep_those_of(&mut self, list: u32) {
        let missing = self.by_name.iter().filter(|(_, (_, own))| *own != list).map(|(name, _)| name.clone());
        for name in missing.collect_vec() {
            self.remove(&name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::core::karpenter::pods::Requirement;

    #[test]
    fn the_index_finds_what_a_walk_over_the_written_selectors_does() {
        let mut random = fastrand::Rng::with_seed(23);
        let (mut index, mut written) = (Pdbs::default(), BTreeMap::<Name, Vec<Requirement>>::new());
        let mut word = |words: &[&str]| Name::from(*random.choice(words).unwrap());
        for _ in 0..5_000 {
            let name = word(&["p", "q", "r", "s", "t", "u"]);
            let count = word(&["", "-", "-", "--", "--", "---"]).len();
            let terms = Vec::from_iter((0..count).map(|_| Requirement {
                key: word(&["a", "b", "c"]),
                operator: word(&["In", "In", "NotIn", "Exists", "DoesNotExist", "Other"]),
                values: Some(vec![word(&["", "1", "2"]), word(&["1", "3"])]),
            }));
            if count == 3 {
                index.remove(&name);
                written.remove(&name);
            } else {
                let selector = Some(terms.iter().cloned().map(Into::into).collect());
                index.insert(Pdb { name: name.clone(), selector, ..Pdb::default() }, 0);
                written.insert(name, terms);
            }
            let labels =
                BTreeMap::from([(); 2].map(|()| (word(&["a", "b", "c"]), word(&["", "1", "2", "3"]))));
            let admits = |term: &Requirement| term.admits(labels.get(&term.key).map(Name::as_str));
            let expected = written.iter().filter(|(_, terms)| terms.iter().all(admits)).map(|(name, _)| name);
            let found =
                index.selecting(&Vec::from_iter(labels.iter().map(|(key, value)| Label::new(key, value))));
            assert_eq!(found.iter().map(|pdb| &pdb.name).collect_vec(), expected.collect_vec());
        }
    }
}
