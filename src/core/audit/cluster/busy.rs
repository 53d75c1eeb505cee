//! The claims that use a pool's budget, may do, or did a moment ago.
//!
//! [`Use::at`] says whether one of them certainly used it when another node was marked. Asking each
//! of them would make a large rollout quadratic, so the ordinary cases are kept sorted and counted by
//! their rank. A property test holds the two to the same answer.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::node::Arrival;
use crate::core::audit::terminations::{Consumer, Usage};
use crate::core::audit::{LAG, Name};
use crate::core::time::Time;

/// What one claim has to do with the budget.
#[derive(Debug, PartialEq)]
pub struct Use {
    pub uid: Name,
    pub node: Name,
    /// Why it uses the budget now, if it does.
    pub usage: Option<Usage>,
    /// Since when it has used the budget without a break by being NotReady or deleting.
    pub impaired_since: Option<Time>,
    pub deletion_seen_at: Option<Time>,
    pub mark: Option<StandingMark>,
}

#[derive(Debug, PartialEq)]
pub struct StandingMark {
    pub moment: Moment,
    /// Until Karpenter has owned up to it: where that will show.
    pub unconfirmed: Option<Rc<Cell<bool>>>,
    pub taint_removed: bool,
    /// Its node is still part of the pool's total.
    pub lasts: bool,
    pub node_leaving: Option<Arrival>,
    pub released_at: Option<Time>,
}

/// When a mark was made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub at: Time,
    /// Its place in the Node watch, if it dates from its taint.
    pub order: Option<u64>,
}

impl Use {
    /// Why it certainly used the budget at a mark whose span begins at `from`.
    pub fn at(&self, moment: Moment, from: Time) -> Option<Usage> {
        if self.earlier_mark(moment).is_some_and(|mark| mark.unconfirmed.is_none()) {
            return Some(Usage::Marked);
        }
        self.impaired_since
            .filter(|since| *since <= from)
            .map(|_| Usage::impaired(self.deletion_seen_at.is_some()))
    }

    /// Its mark, if that came first and certainly still used the budget. These get no grace: one
    /// loop makes every decision, and it knows its own marks.
    pub fn earlier_mark(&self, later: Moment) -> Option<&StandingMark> {
        let mark = self.mark.as_ref()?;
        let first = match mark.moment.order.zip(later.order) {
            Some((own, other)) => own < other,
            None => mark.moment.at < later.at - LAG,
        };
        // An instance terminates only after its Node began deleting, which that watch puts in order.
        let left_afterwards =
            mark.node_leaving.zip(later.order).is_some_and(|(left, order)| left.order > order)
                && mark.released_at.is_none_or(|released| released > later.at - LAG);
        let unbroken = !mark.taint_removed || self.deletion_seen_at.is_some_and(|seen| seen < later.at - LAG);
        (first && unbroken && (mark.lasts || left_afterwards)).then_some(mark)
    }

    pub fn consumer(&self, state: Usage) -> Consumer {
        Consumer { node: self.node.clone(), state }
    }

    fn shelf(&self) -> Shelf {
        let Some(mark) = &self.mark else { return self.impaired_since.map_or(Shelf::None, Shelf::Impaired) };
        let ordinary = mark.unconfirmed.is_none()
            && !mark.taint_removed
            && self.impaired_since.is_none_or(|since| since >= mark.moment.at);
        let left_in_turn = |start, left: Arrival| {
            start < left.order && mark.released_at.is_none_or(|released| released > left.at - LAG)
        };
        match (mark.moment.order.filter(|_| ordinary), mark.node_leaving) {
            (Some(start), _) if mark.lasts => Shelf::Marked { start, end: None },
            (Some(start), Some(left)) if self.impaired_since.is_none() && left_in_turn(start, left) => {
                Shelf::Marked { start, end: Some(left.order) }
            }
            _ => Shelf::Unusual(mark.moment.at),
        }
    }
}

enum Shelf {
    /// It counts against no mark.
    None,
    /// It counts against just the marks between these two places in the Node watch.
    Marked { start: u64, end: Option<u64> },
    /// It counts against just the marks whose span begins at or after this time.
    Impaired(Time),
    /// It has to be asked.
    Unusual(Time),
}

#[derive(Debug, Default)]
pub struct Busy {
    len: usize,
    starts: Sorted<u64>,
    ends: Sorted<u64>,
    impaired: Sorted<Time>,
    unusual: Sorted<Time>,
}

impl Busy {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds it, or with `present` false takes out the very one that was added.
    pub fn set(&mut self, one: &Rc<Use>, present: bool) {
        self.len = if present { self.len + 1 } else { self.len - 1 };
        match one.shelf() {
            Shelf::None => {}
            Shelf::Marked { start, end } => {
                self.starts.set(start, one, present);
                end.into_iter().for_each(|end| self.ends.set(end, one, present));
            }
            Shelf::Impaired(since) => self.impaired.set(since, one, present),
            Shelf::Unusual(at) => self.unusual.set(at, one, present),
        }
    }

    /// The nodes that use the budget now.
    pub fn consumers(&self) -> impl Iterator<Item = Consumer> {
        self.all().filter_map(|one| Some(one.consumer(one.usage?)))
    }

    /// Among these are all the marks that Karpenter has not owned up to.
    pub fn unusual(&self) -> impl Iterator<Item = &Use> {
        self.unusual.first(usize::MAX)
    }

    /// How many, other than `own`, certainly used the budget at a mark whose span begins at `from`.
    pub fn count(&self, own: Option<&Use>, moment: Moment, from: Time) -> usize {
        let counts = |one: &&Use| one.at(moment, from).is_some();
        let all = match moment.order.filter(|_| from < moment.at) {
            Some(order) => {
                self.starts.rank(|start| start < order) - self.ends.rank(|end| end <= order)
                    + self.impaired.rank(|since| since <= from)
                    + self.unusual().filter(counts).count()
            }
            None => self.all().filter(counts).count(),
        };
        all.saturating_sub(own.filter(counts).iter().len())
    }

    /// The same nodes one by one, the likeliest first: the latest marks are the last to end.
    pub fn users(&self, own: Option<&Use>, moment: Moment, from: Time) -> impl Iterator<Item = Consumer> {
        let order = moment.order.filter(|_| from < moment.at);
        let marked = self.starts.first(self.starts.rank(|start| order.is_none_or(|order| start < order)));
        let impaired = self.impaired.first(self.impaired.rank(|since| since <= from));
        let others = impaired
            .chain(self.unusual())
            .chain(marked.rev())
            .filter(move |one| own.is_none_or(|own| !std::ptr::eq(own, *one)));
        others.filter_map(move |one| Some(one.consumer(one.at(moment, from)?)))
    }

    fn all(&self) -> impl Iterator<Item = &Use> {
        self.impaired.first(usize::MAX).chain(self.unusual()).chain(self.starts.first(usize::MAX))
    }
}

/// Nearly all changes are near either end, where a deque makes them cheap.
#[derive(Debug, Default)]
struct Sorted<K>(VecDeque<(K, Rc<Use>)>);

impl<K: Ord + Copy> Sorted<K> {
    fn set(&mut self, key: K, one: &Rc<Use>, present: bool) {
        match (
            self.0.binary_search_by(|(other, known)| other.cmp(&key).then_with(|| known.uid.cmp(&one.uid))),
            present,
        ) {
            (Ok(index) | Err(index), true) => self.0.insert(index, (key, one.clone())),
            (Ok(index), false) => _ = self.0.remove(index),
            (Err(_), false) => {}
        }
    }

    fn rank(&self, below: impl Fn(K) -> bool) -> usize {
        self.0.partition_point(|(key, _)| below(*key))
    }

    fn first(&self, count: usize) -> impl DoubleEndedIterator<Item = &Use> {
        self.0.range(..count.min(self.0.len())).map(|(_, one)| &**one)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use fastrand::Rng;

    use super::*;

    /// Three things arrive from the Node watch in each second.
    fn arrival(random: &mut Rng) -> Arrival {
        let order = random.u64(..120);
        Arrival { at: Time::UNIX_EPOCH + TimeDelta::seconds(order as i64 / 3), order, witnessed: true }
    }

    fn moment(random: &mut Rng) -> Moment {
        let Arrival { at, order, .. } = arrival(random);
        Moment { at, order: (random.u8(..6) > 0).then_some(order) }
    }

    fn any_use(random: &mut Rng, index: usize) -> Rc<Use> {
        let time = |random: &mut Rng| random.bool().then(|| arrival(random).at);
        let mark = (random.u8(..4) > 0).then(|| StandingMark {
            moment: moment(random),
            unconfirmed: (random.u8(..8) == 0).then(Rc::default),
            taint_removed: random.u8(..8) == 0,
            lasts: random.bool(),
            node_leaving: (random.u8(..4) > 0).then(|| arrival(random)),
            released_at: time(random),
        });
        let name = Name::from(index.to_string());
        let (impaired_since, deletion_seen_at) = (time(random), time(random));
        Rc::new(Use { uid: name.clone(), node: name, usage: None, impaired_since, deletion_seen_at, mark })
    }

    #[test]
    fn counting_by_rank_equals_asking_each() {
        let (mut random, mut busy) = (Rng::with_seed(7), Busy::default());
        let mut uses: Vec<Rc<Use>> = (0..40).map(|index| any_use(&mut random, index)).collect();
        uses.iter().for_each(|one| busy.set(one, true));
        for round in 0..20_000 {
            let own = random.usize(..uses.len());
            busy.set(&uses[own], false);
            uses[own] = any_use(&mut random, own);
            busy.set(&uses[own], true);

            let moment = moment(&mut random);
            let from = moment.at - TimeDelta::seconds(random.i64(0..20));
            let others = uses.iter().filter(|one| one.uid != uses[own].uid);
            let asked: Vec<_> = others.filter_map(|one| Some(one.consumer(one.at(moment, from)?))).collect();
            assert_eq!(busy.count(Some(&uses[own]), moment, from), asked.len(), "round {round}");
            let users: Vec<_> = busy.users(Some(&uses[own]), moment, from).collect();
            assert!(
                users.len() == asked.len() && asked.iter().all(|one| users.contains(one)),
                "round {round}"
            );
        }
    }
}
