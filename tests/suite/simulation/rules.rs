//! One pool's budgets and window. They share no arithmetic with the audit.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

pub const REASONS: [&str; 3] = ["Empty", "Drifted", "Underutilized"];
pub const REPAIR: &str = "Unhealthy";
/// The minutes of the day that a run can touch.
const MINUTES: std::ops::Range<i64> = 690..840;

struct Budget {
    nodes: usize,
    percent: bool,
    reason: Option<&'static str>,
    /// Every so many minutes from this one, for so many minutes.
    schedule: Option<(i64, i64, i64)>,
}

impl Budget {
    fn random(random: &mut Rng) -> Self {
        let (nodes, percent) =
            random.choice([(0, false), (0, false), (1, false), (2, false), (20, true), (35, true)]).unwrap();
        let every = random.choice([5, 10, 15]).unwrap();
        let schedule = (nodes == 0 && random.u8(..4) > 0 || random.u8(..4) == 0)
            .then(|| (every, random.i64(0..every), random.i64(1..every)));
        Self { nodes, percent, reason: random.choice(REASONS).filter(|_| random.u8(..3) == 0), schedule }
    }

    fn json(&self) -> Value {
        json!({
            "nodes": format!("{}{}", self.nodes, if self.percent { "%" } else { "" }),
            "reasons": self.reason.map(|reason| [reason]),
            "schedule": self.schedule.map(|(every, first, _)| format!("{first}-59/{every} * * * *")),
            "duration": self.schedule.map(|(.., minutes)| format!("{minutes}m")),
        })
    }

    fn allows(&self, reason: &str, second: i64, size: usize) -> Option<usize> {
        let active = self.schedule.is_none_or(|(every, first, minutes)| {
            (second.div_euclid(60) - first).rem_euclid(every) < minutes
        });
        (active && self.reason.is_none_or(|only| only == reason)).then_some(if self.percent {
            (self.nodes * size).div_ceil(100)
        } else {
            self.nodes
        })
    }
}

pub struct Rules {
    budgets: Vec<Budget>,
    /// Open for so many minutes of every half hour, for one reason or for all.
    window: Option<(i64, Option<&'static str>)>,
}

impl Rules {
    pub fn random(random: &mut Rng) -> Self {
        let window = (random.u8(..3) == 0)
            .then(|| (random.i64(5..25), random.choice(REASONS).filter(|_| random.bool())));
        let mut rules = Self { budgets: Vec::new(), window };
        rules.edit_budgets(random);
        rules
    }

    pub fn edit_budgets(&mut self, random: &mut Rng) {
        self.budgets = (0..random.usize(1..4)).map(|_| Budget::random(random)).collect();
    }

    pub fn freeze(&mut self) {
        self.budgets = vec![Budget { nodes: 0, percent: false, reason: None, schedule: None }];
    }

    pub fn freeze_for(&mut self, first: i64, minutes: i64) {
        self.budgets =
            vec![Budget { nodes: 0, percent: false, reason: None, schedule: Some((60, first, minutes)) }];
    }

    pub fn budgets(&self) -> Value {
        self.budgets.iter().map(Budget::json).collect()
    }

    pub fn annotation(&self) -> BTreeMap<String, String> {
        let clock = |minute: i64| format!("{:02}:{:02}", minute / 60, minute % 60);
        let declare = |(length, reason): (i64, Option<&str>)| {
            let suffix = reason.map(|reason| format!(".{}", reason.to_lowercase())).unwrap_or_default();
            let mut openings = MINUTES
                .step_by(30)
                .map(|start| format!("daily {}-{} UTC", clock(start), clock(start + length)));
            (format!("karpenter-audit/window{suffix}"), openings.join("; "))
        };
        self.window.map(declare).into_iter().collect()
    }

    pub fn allowed(&self, reason: &str, second: i64, size: usize) -> usize {
        self.budgets
            .iter()
            .filter_map(|budget| budget.allows(reason, second, size))
            .min()
            .unwrap_or(usize::MAX)
    }

    pub fn is_open(&self, reason: &str, second: i64) -> bool {
        let covers = |only: Option<&str>| only.map_or(reason != REPAIR, |only| only == reason);
        self.window.is_none_or(|(length, only)| !covers(only) || second / 60 % 30 < length)
    }
}
