//! A small model of Karpenter. It shares no arithmetic with the audit, and counts whole seconds.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::objects;
use crate::support::scene::Scene;

pub const REASONS: [&str; 3] = ["Empty", "Drifted", "Underutilized"];

#[derive(Clone)]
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

#[derive(Default)]
struct Machine {
    /// The reason, and when the replacement will be ready.
    marked: Option<(&'static str, i64)>,
    /// When the drain will end.
    deleting: Option<i64>,
    not_ready_until: Option<i64>,
    tainted_by_hand_until: Option<i64>,
}

impl Machine {
    fn is_calm(&self) -> bool {
        self.marked.is_none() && self.deleting.is_none() && self.tainted_by_hand_until.is_none()
    }
}

pub struct Karpenter {
    pub scene: Scene,
    random: Rng,
    /// Before 1.2, a mark has no condition.
    states_reason: bool,
    budgets: Vec<Budget>,
    machines: BTreeMap<String, Machine>,
    launched: usize,
    /// What the budget has admitted, and when its marks will be made.
    deciding: Option<(i64, &'static str, Vec<String>)>,
    idle_until: i64,
}

impl Karpenter {
    pub fn new(mut random: Rng) -> Self {
        let mut scene = Scene::empty();
        scene.skew = chrono::TimeDelta::seconds(random.choice([0, 0, -60, -20, 20, 50]).unwrap());
        scene.add(objects::pool("p", json!([])));
        let states_reason = random.u8(..3) > 0;
        let mut karpenter = Self {
            scene,
            random,
            states_reason,
            budgets: Vec::new(),
            machines: BTreeMap::new(),
            launched: 0,
            deciding: None,
            idle_until: 0,
        };
        karpenter.edit_budgets();
        (0..karpenter.random.usize(4..10)).for_each(|_| karpenter.launch());
        karpenter
    }

    /// By Karpenter's own clock.
    fn second(&self) -> i64 {
        (self.scene.now + self.scene.skew).timestamp()
    }

    fn allowed(&self, reason: &str, second: i64, size: usize) -> usize {
        self.budgets
            .iter()
            .filter_map(|budget| budget.allows(reason, second, size))
            .min()
            .unwrap_or(usize::MAX)
    }

    fn edit_budgets(&mut self) {
        self.budgets = (0..self.random.usize(1..4)).map(|_| Budget::random(&mut self.random)).collect();
        self.scene.set_budgets("p", self.budgets.iter().map(Budget::json).collect());
    }

    fn launch(&mut self) {
        self.launched += 1;
        let name = format!("m{}", self.launched);
        self.scene.launch("p", &[&name]);
        self.machines.insert(name, Machine::default());
    }

    fn calm(&mut self, count: usize) -> Vec<String> {
        self.random.choose_multiple(
            self.machines.iter().filter(|(_, machine)| machine.is_calm()).map(|(name, _)| name.clone()),
            count,
        )
    }

    fn mark(&mut self, name: &str, reason: &'static str, wait: i64) {
        _ = if self.states_reason { self.scene.mark(name, reason) } else { self.scene.taint(name, true) };
        self.machines.get_mut(name).unwrap().marked = Some((reason, self.second() + wait));
    }

    fn drain(&mut self, name: &str) {
        self.scene.drain(name);
        self.machines.get_mut(name).unwrap().deleting =
            Some(self.second() + self.random.choice([0, 2, 20, 150]).unwrap());
    }

    /// One second in which things also happen to the cluster, and Karpenter lawfully decides.
    pub fn lively_second(&mut self) {
        let (now, victim) = (self.second(), self.calm(1).pop());
        match (self.random.u32(..600), victim) {
            (0..5, _) => self.edit_budgets(),
            (5..12, _) if self.machines.len() < 14 => self.launch(),
            (12..15, Some(name)) => self.drain(&name),
            (15..18, Some(name)) => {
                self.scene.not_ready(&name);
                self.machines.get_mut(&name).unwrap().not_ready_until = Some(now + self.random.i64(5..400));
            }
            (18..20, Some(name)) => {
                self.scene.taint(&name, true);
                self.machines.get_mut(&name).unwrap().tainted_by_hand_until =
                    Some(now + self.random.i64(1..40));
            }
            // A restart abandons every command.
            (20, _) => {
                for (name, machine) in self
                    .machines
                    .iter_mut()
                    .filter(|(_, machine)| machine.deleting.is_none() && machine.marked.is_some())
                {
                    machine.marked = None;
                    self.scene.unmark(name);
                }
                (self.deciding, self.idle_until) = (None, now + 2);
            }
            _ => {}
        }
        self.decide();
        self.quiet_second();
    }

    fn decide(&mut self) {
        let now = self.second();
        if self.deciding.is_none() && now >= self.idle_until {
            let reason = self.random.choice(REASONS).unwrap();
            let using = self
                .machines
                .values()
                .filter(|one| one.marked.is_some() || one.deleting.is_some() || one.not_ready_until.is_some())
                .count();
            let room = self.allowed(reason, now, self.machines.len()).saturating_sub(using);
            let chosen = self.calm(room.min(if reason == "Drifted" { 1 } else { 3 }));
            // Drift checks the budget once, and may then simulate for long.
            let delay = if reason == "Drifted" {
                self.random.choice([0, 0, 5, 40, 100]).unwrap()
            } else {
                self.random.i64(0..3)
            };
            self.deciding = Some((now + if chosen.is_empty() { 0 } else { delay }, reason, chosen));
        }
        if let Some((_, reason, chosen)) = self.deciding.take_if(|(at, ..)| *at <= now) {
            let wait = if reason == "Empty" { 1 } else { self.random.choice([1, 30, 200]).unwrap() };
            for name in chosen {
                if self.machines.get(&name).is_some_and(Machine::is_calm) {
                    self.mark(&name, reason, wait);
                    if wait > 1 {
                        self.launch();
                    }
                }
            }
            self.idle_until = now + self.random.i64(1..40);
        }
    }

    /// One second in which only what is under way goes on.
    pub fn quiet_second(&mut self) {
        let now = self.second();
        for name in self.machines.keys().cloned().collect::<Vec<_>>() {
            let machine = self.machines.get_mut(&name).unwrap();
            if machine.not_ready_until.take_if(|until| *until <= now).is_some() {
                self.scene.set("Node", &name, "Ready", "True", "KubeletReady");
            }
            if machine.tainted_by_hand_until.take_if(|until| *until <= now).is_some() {
                self.scene.taint(&name, false);
            }
            match (machine.deleting, machine.marked) {
                (Some(end), _) if end <= now => {
                    self.scene.terminate(&name);
                    self.machines.remove(&name);
                }
                (None, Some((reason, ready))) if ready <= now => {
                    self.scene.event(
                        &name,
                        "DisruptionTerminating",
                        &format!("Disrupting NodeClaim: {reason}/Delete"),
                    );
                    self.drain(&name);
                }
                _ => {}
            }
        }
        self.scene.wait(1);
    }

    /// Leaves the pool alone until no doubt is left, and then marks one node more than the budgets
    /// allow at any time nearby. Returns that node and its due verdict, unless no moment suits.
    pub fn plant_violation(&mut self) -> Option<(String, &'static str)> {
        (0..600).for_each(|_| self.quiet_second());
        for _ in 0..900 {
            let (now, reason) = (self.second(), self.random.choice(REASONS).unwrap());
            let nearby = (now - 200..=now + 130)
                .step_by(10)
                .map(|second| self.allowed(reason, second, self.machines.len()));
            if let Some(most) = nearby.dedup().exactly_one().ok().filter(|most| *most < self.machines.len()) {
                let chosen = self.calm(most + 1);
                chosen.iter().for_each(|name| self.mark(name, reason, 30));
                (0..60).for_each(|_| self.quiet_second());
                return Some((
                    chosen.last()?.clone(),
                    if most == 0 { "during_freeze" } else { "over_budget" },
                ));
            }
            self.quiet_second();
        }
        None
    }
}
