//! How many nodes may be disrupted at a time.

use std::fmt;

use crate::core::basics::text::count;

/// A limit applied to a pool of known size. Variant order matters: `min` must prefer any count to
/// `Unbounded`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowed {
    /// Negative where Karpenter cut a huge number to 32 bits; that allows nothing.
    Nodes(i32),
    Unbounded,
}

impl Allowed {
    /// The number on Karpenter's gauge.
    pub fn gauge(self) -> i64 {
        match self {
            Self::Nodes(nodes) => nodes.into(),
            Self::Unbounded => i32::MAX.into(),
        }
    }

    pub fn nodes(self) -> Option<u32> {
        match self {
            Self::Nodes(nodes) => Some(nodes.max(0).unsigned_abs()),
            Self::Unbounded => None,
        }
    }

    /// How many of a pool's nodes that is.
    pub fn within(self, size: u32) -> u32 {
        self.nodes().map_or(size, |nodes| nodes.min(size))
    }

    /// Whether one more node may go while `others` already consume the budget.
    pub fn admits(self, others: usize) -> bool {
        self.nodes().is_none_or(|nodes| others < nodes as usize)
    }
}

/// The lowest of some budgets, for a pool of any size: at most a count and at most a percentage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Limit {
    count: Option<i32>,
    percent: Option<u32>,
}

impl Limit {
    pub const NONE: Self = Self { count: None, percent: None };
    pub const FROZEN: Self = Self::count(0);

    pub const fn count(nodes: i32) -> Self {
        // Karpenter itself cannot tell this number from no limit.
        if nodes == i32::MAX { Self::NONE } else { Self { count: Some(nodes), percent: None } }
    }

    pub const fn percent(percent: u32) -> Self {
        if percent == 0 { Self::FROZEN } else { Self { count: None, percent: Some(percent) } }
    }

    /// Reads a budget's `nodes` as Karpenter does, or `None` where it would fail.
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Self::percent),
            // Karpenter cuts the number to 32 bits, so a huge one wraps.
            None => text.parse::<i64>().ok().map(|nodes| Self::count(nodes as i32)),
        }
    }

    pub fn is_frozen(self) -> bool {
        self.count.is_some_and(|nodes| nodes <= 0)
    }

    /// Never higher than `other` at any pool size, and lower at some.
    pub fn is_below(self, other: Self) -> bool {
        self != other && !other.is_frozen() && self.and(other) == self
    }

    /// Whether one budget's limit is this one's count or its percentage.
    pub fn is_set_by(self, one: Self) -> bool {
        one.count.is_some() && one.count == self.count || one.percent.is_some() && one.percent == self.percent
    }

    /// The limit when both apply.
    pub fn and(self, other: Self) -> Self {
        let count = self.count.into_iter().chain(other.count).min();
        let percent = self.percent.into_iter().chain(other.percent).min();
        // Beside a zero, a percentage changes nothing.
        Self { count, percent: percent.filter(|_| count.is_none_or(|nodes| nodes > 0)) }
    }

    /// Percentages round up.
    pub fn of(self, size: u32) -> Allowed {
        let share = self.percent.map(|percent| {
            let nodes = (u64::from(percent) * u64::from(size)).div_ceil(100);
            i32::try_from(nodes).unwrap_or(i32::MAX)
        });
        self.count.into_iter().chain(share).min().map_or(Allowed::Unbounded, Allowed::Nodes)
    }

    /// The same limit with its percentage worked out, if the size is known.
    pub fn sized(self, size: Option<u32>) -> Self {
        match size.map(|size| self.of(size)) {
            Some(Allowed::Nodes(nodes)) => Self::count(nodes),
            _ => self,
        }
    }

    /// Beside a count, 100% keeps no node from going.
    pub fn simplified(self) -> Self {
        Self { percent: self.percent.filter(|percent| *percent < 100 || self.count.is_none()), ..self }
    }

    /// Budgets are not rates, so every limit is told as "at a time".
    pub fn at_a_time(self) -> String {
        match self {
            Self::NONE => "no limit".into(),
            _ if self.is_frozen() => "frozen".into(),
            _ => format!("{self} at a time"),
        }
    }

    /// `None` if the answer depends on the pool's size.
    pub fn allowed(self) -> Option<Allowed> {
        self.percent.is_none().then(|| self.of(0))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, self.simplified().percent) {
            (None, None) => f.write_str("no limit"),
            (Some(nodes), None) => f.write_str(&count(nodes.max(0), "node")),
            (None, Some(percent)) => write!(f, "{percent}% of nodes"),
            (Some(nodes), Some(percent)) => write!(f, "{percent}% of nodes (at most {nodes})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_are_read_and_scaled_as_karpenter_does() {
        for (nodes, size, allowed) in [
            ("10%", 0, Allowed::Nodes(0)),
            ("10%", 10, Allowed::Nodes(1)),
            ("10%", 11, Allowed::Nodes(2)),
            ("007", 3, Allowed::Nodes(7)),
            ("2147483647", 3, Allowed::Unbounded),
            ("4294967295", 3, Allowed::Nodes(-1)),
            ("4294967298", 3, Allowed::Nodes(2)),
        ] {
            assert_eq!(Limit::parse(nodes).unwrap().of(size), allowed, "{nodes} of {size}");
        }
        assert!(!Allowed::Nodes(-1).admits(0));
    }

    #[test]
    fn a_zero_is_known_without_the_size() {
        assert_eq!(Limit::percent(10).and(Limit::FROZEN).allowed(), Some(Allowed::Nodes(0)));
        assert_eq!(Limit::percent(10).and(Limit::count(5)).allowed(), None);
    }
}
