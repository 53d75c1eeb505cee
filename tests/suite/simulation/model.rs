//! A small model of Karpenter and the people around it. It counts whole seconds.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::basics::time::Time;
use serde_json::json;

use super::rules::{REASONS, REPAIR, Rules};
use crate::support::objects;
use crate::support::scene::Scene;

#[derive(Default)]
struct Machine {
    pool: usize,
    /// The reason, and when the replacement will be ready.
    marked: Option<(&'static str, i64)>,
    /// When the drain will end.
    deleting: Option<i64>,
    not_ready_until: Option<i64>,
    rebooting_until: Option<i64>,
    /// Until when, and whether the person then deletes it.
    tainted_by_hand: Option<(i64, bool)>,
    expires_at: Option<i64>,
}

impl Machine {
    fn is_calm(&self) -> bool {
        self.marked.is_none()
            && self.deleting.is_none()
            && self.tainted_by_hand.is_none()
            && self.rebooting_until.is_none()
    }

    fn consumes(&self, reason: &str) -> bool {
        self.marked.is_some()
            || self.deleting.is_some()
            || self.rebooting_until.is_some()
            || self.not_ready_until.is_some() && reason != REPAIR
    }
}

/// What really happened to each node.
#[derive(Default)]
pub struct Truth {
    /// Whether Karpenter or a person deleted it.
    pub deleted_by_karpenter: BTreeMap<String, bool>,
    /// Every node that Karpenter marked, and whether any of its marks was outside the window.
    pub marked: BTreeMap<String, bool>,
    /// When Karpenter marked or deleted a node of each pool, other than to repair it.
    pub takings: Vec<(Time, usize)>,
    /// When someone gave a pool random budgets.
    pub edits: Vec<(Time, usize)>,
}

pub struct Planted {
    /// The last node that was marked.
    pub nodeclaim: String,
    pub verdict: &'static str,
    /// By the watchers' clock.
    pub at: Time,
    /// The nodes that fill the budget are an earlier command, which still waits for its replacement.
    pub beside_a_waiting_command: bool,
    /// Karpenter takes the mark back, and a person deletes the node later.
    pub is_taken_back: bool,
}

pub struct Karpenter {
    pub scene: Scene,
    pub truth: Truth,
    pub version: &'static str,
    is_scraped: bool,
    random: Rng,
    pools: Vec<Rules>,
    machines: BTreeMap<String, Machine>,
    launched: usize,
    /// What the budget has admitted, and when its marks will be made.
    deciding: Option<(i64, &'static str, Vec<String>)>,
    idle_until: i64,
    counters: BTreeMap<String, u32>,
    started: i64,
}

impl Karpenter {
    pub fn new(mut random: Rng, is_scraped: bool) -> Self {
        let mut scene = Scene::empty();
        scene.skew = chrono::TimeDelta::seconds(random.choice([0, 0, -60, -20, 20, 50]).unwrap());
        let versions = [
            "1.0.8",
            "1.0.8",
            "1.1.2",
            "1.3.3",
            "1.14.1",
            "1.15.2",
            "1.15.2",
            if is_scraped { "1.99.0" } else { "1.9.0" },
        ];
        let mut karpenter = Self {
            scene,
            truth: Truth::default(),
            version: random.choice(versions).unwrap(),
            is_scraped,
            pools: (0..random.usize(1..4)).map(|_| Rules::random(&mut random)).collect(),
            random,
            machines: BTreeMap::new(),
            launched: 0,
            deciding: None,
            idle_until: 0,
            counters: BTreeMap::new(),
            started: 0,
        };
        for (pool, rules) in karpenter.pools.iter().enumerate() {
            let mut object = objects::pool(&format!("p{pool}"), rules.budgets());
            object["metadata"]["annotations"] = json!(rules.annotation());
            karpenter.scene.add(object);
        }
        for pool in 0..karpenter.pools.len() {
            (0..karpenter.random.usize(4..10)).for_each(|_| karpenter.launch(pool));
        }
        karpenter
    }

    pub fn sets_condition(&self) -> bool {
        !["1.0.8", "1.1.2"].contains(&self.version)
    }

    fn random_reason(&mut self) -> &'static str {
        if self.version == "1.15.2" && self.random.bool() {
            REPAIR
        } else {
            self.random.choice(REASONS).unwrap()
        }
    }

    /// By Karpenter's own clock.
    fn second(&self) -> i64 {
        (self.scene.now + self.scene.skew).timestamp()
    }

    fn members(&self, pool: usize) -> impl Iterator<Item = (&String, &Machine)> {
        self.machines.iter().filter(move |(_, machine)| machine.pool == pool)
    }

    fn launch(&mut self, pool: usize) {
        self.launched += 1;
        let name = format!("m{}", self.launched);
        self.scene.launch(&format!("p{pool}"), &[&name]);
        self.machines.insert(name, Machine { pool, ..Machine::default() });
    }

    fn calm(&mut self, pool: usize, count: usize) -> Vec<String> {
        let calm = self
            .members(pool)
            .filter(|(_, machine)| machine.is_calm())
            .map(|(name, _)| name.clone())
            .collect_vec();
        self.random.choose_multiple(calm, count)
    }

    /// One command. It waits for a replacement, unless `wait` is a second.
    fn mark(&mut self, names: &[String], reason: &'static str, wait: i64) {
        self.taint_and_count(names, reason, wait);
        if let Some(first) = names.first().filter(|_| wait > 1) {
            self.launch(self.machines[first].pool);
        }
    }

    fn taint_and_count(&mut self, names: &[String], reason: &'static str, wait: i64) {
        let now = self.second();
        for name in names {
            _ = if self.sets_condition() {
                self.scene.mark(name, reason)
            } else {
                self.scene.taint(name, true)
            };
            let machine = self.machines.get_mut(name).unwrap();
            machine.marked = Some((reason, now + wait));
            self.truth.takings.extend((reason != REPAIR).then_some((self.scene.now, machine.pool)));
            *self.truth.marked.entry(name.clone()).or_default() |=
                !self.pools[machine.pool].is_open(reason, now);
        }
        let (decision, reason) = (if wait > 1 { "replace" } else { "delete" }, reason.to_lowercase());
        let series = format!(
            r#"karpenter_voluntary_disruption_decisions_total{{decision="{decision}",reason="{reason}"}}"#
        );
        *self.counters.entry(series).or_default() += u32::from(!names.is_empty());
    }

    fn reboot(&mut self, name: &str) {
        self.scene.begin_reboot(name);
        let until = self.second() + self.random.i64(20..200);
        let machine = self.machines.get_mut(name).unwrap();
        (machine.not_ready_until, machine.rebooting_until) = (None, Some(until));
        let series = format!(
            r#"karpenter_nodeclaims_disrupted_total{{nodepool="p{}",reason="unhealthy"}}"#,
            machine.pool
        );
        *self.counters.entry(series).or_default() += 1;
    }

    fn drain(&mut self, name: &str, by_karpenter: bool) {
        self.scene.drain(name);
        self.truth.deleted_by_karpenter.insert(name.into(), by_karpenter);
        self.machines.get_mut(name).unwrap().deleting =
            Some(self.second() + self.random.choice([0, 2, 20, 150]).unwrap());
    }

    /// One second in which things also happen to the cluster, and Karpenter lawfully decides.
    pub fn lively_second(&mut self) {
        let (now, pool) = (self.second(), self.random.usize(..self.pools.len()));
        match (self.random.u32(..600), self.calm(pool, 1).pop()) {
            (0..5, _) => {
                self.pools[pool].edit_budgets(&mut self.random);
                self.truth.edits.push((self.scene.now, pool));
                self.scene.set_budgets(&format!("p{pool}"), self.pools[pool].budgets());
            }
            (5..14, _) if self.members(pool).count() < 14 => self.launch(pool),
            (14..16, Some(name)) => self.drain(&name, false),
            (16..19, Some(name)) => {
                self.scene.not_ready(&name);
                self.machines.get_mut(&name).unwrap().not_ready_until = Some(now + self.random.i64(5..400));
            }
            (19..25, Some(name)) => {
                self.scene.taint(&name, true);
                self.machines.get_mut(&name).unwrap().tainted_by_hand =
                    Some((now + self.random.i64(1..40), self.random.bool()));
            }
            (25, _) => self.restart(),
            _ => {}
        }
        self.decide(pool);
        self.quiet_second();
    }

    /// One second in which nobody but Karpenter does anything.
    pub fn steady_second(&mut self) {
        let (now, pool) = (self.second(), self.random.usize(..self.pools.len()));
        let due = self
            .machines
            .iter()
            .filter(|(_, one)| one.is_calm() && one.expires_at.is_some_and(|at| at <= now));
        for (name, pool) in due.map(|(name, machine)| (name.clone(), machine.pool)).collect_vec() {
            self.truth.takings.push((self.scene.now, pool));
            self.drain(&name, true);
        }
        self.decide(pool);
        self.quiet_second();
    }

    /// Of the first pool.
    pub fn launch_to_expire(&mut self, life: i64) {
        self.launch(0);
        let name = format!("m{}", self.launched);
        self.scene.edit("NodeClaim", &name, |claim| claim["spec"]["expireAfter"] = json!(format!("{life}s")));
        self.machines.get_mut(&name).unwrap().expires_at = Some(self.second() + life);
    }

    /// Gives it one budget of 0, for so many minutes of every hour from this minute on.
    pub fn freeze_first_pool(&mut self, minutes: i64) {
        let first = self.second() / 60 % 60;
        self.pools[0].freeze_for(first, minutes);
        self.scene.set_budgets("p0", self.pools[0].budgets());
    }

    pub fn is_deciding(&self) -> bool {
        self.deciding.as_ref().is_some_and(|(.., chosen)| {
            chosen.iter().any(|name| self.machines.get(name).is_some_and(|one| one.pool == 0))
        })
    }

    /// It abandons every command, and its counters start again.
    fn restart(&mut self) {
        for (name, machine) in self.machines.iter_mut().filter(|(_, machine)| machine.deleting.is_none()) {
            if machine.marked.take().is_some() {
                self.scene.unmark(name);
            }
        }
        (self.deciding, self.idle_until, self.started) = (None, self.second() + 2, self.second());
        self.counters.clear();
    }

    fn decide(&mut self, pool: usize) {
        let now = self.second();
        if self.deciding.is_none() && now >= self.idle_until {
            let reason = self.random_reason();
            let consuming = self.members(pool).filter(|(_, machine)| machine.consumes(reason)).count();
            let room =
                self.pools[pool].allowed(reason, now, self.members(pool).count()).saturating_sub(consuming);
            let chosen = self.calm(pool, room.min(if ["Drifted", REPAIR].contains(&reason) { 1 } else { 3 }));
            chosen.iter().filter(|_| reason == "Drifted").for_each(|name| _ = self.scene.drift(name));
            // Drift and repair check the budget once, and may then simulate for long.
            let delay = match reason {
                _ if chosen.is_empty() => 0,
                "Drifted" | REPAIR => self.random.choice([0, 0, 5, 40, 100]).unwrap(),
                _ => self.random.i64(0..3),
            };
            self.deciding = Some((now + delay, reason, chosen));
        }
        if let Some((_, reason, mut chosen)) = self.deciding.take_if(|(at, ..)| *at <= now) {
            chosen.retain(|name| self.machines.get(name).is_some_and(Machine::is_calm));
            let wait = if reason == "Empty" { 1 } else { self.random.choice([1, 30, 200]).unwrap() };
            match &chosen[..] {
                [name] if reason == REPAIR && self.random.bool() => self.reboot(name),
                _ => self.mark(&chosen, reason, wait),
            }
            self.idle_until = now + self.random.i64(1..40);
        }
    }

    /// One second in which only what is under way goes on.
    pub fn quiet_second(&mut self) {
        let now = self.second();
        let is_busy = |machine: &Machine| machine.consumes("Empty") || machine.tainted_by_hand.is_some();
        for name in self
            .machines
            .iter()
            .filter(|(_, machine)| is_busy(machine))
            .map(|(name, _)| name.clone())
            .collect_vec()
        {
            let machine = self.machines.get_mut(&name).unwrap();
            if machine.not_ready_until.take_if(|until| *until <= now).is_some() {
                self.scene.set("Node", &name, "Ready", "True", "KubeletReady");
            }
            if machine.rebooting_until.take_if(|until| *until <= now).is_some() {
                self.scene.end_reboot(&name).unmark(&name);
            }
            match (
                machine.deleting,
                machine.marked,
                machine.tainted_by_hand.take_if(|(until, _)| *until <= now),
            ) {
                (_, _, Some((_, true))) => self.drain(&name, false),
                (_, _, Some((_, false))) => _ = self.scene.taint(&name, false),
                (Some(end), ..) if end <= now => {
                    self.scene.terminate(&name);
                    self.machines.remove(&name);
                }
                (None, Some((reason, ready)), _) if ready <= now => {
                    let series = format!(
                        r#"karpenter_nodeclaims_disrupted_total{{nodepool="p{}",reason="{reason}"}}"#,
                        machine.pool
                    );
                    *self.counters.entry(series).or_default() += 1;
                    self.truth.takings.extend((reason != REPAIR).then_some((self.scene.now, machine.pool)));
                    self.scene.event(
                        &name,
                        "DisruptionTerminating",
                        &format!("Disrupting NodeClaim: {reason}/Delete"),
                    );
                    self.drain(&name, true);
                }
                _ => {}
            }
        }
        if self.is_scraped && now % 5 == 0 {
            let counters = self.counters.iter().map(|(series, count)| format!("{series} {count}")).join("\n");
            self.scene
                .scrape(self.version, &format!("process_start_time_seconds {}\n{counters}", self.started));
        }
        self.scene.wait(1);
    }

    /// Leaves the pools alone until no doubt is left, and then marks one node more than the budgets
    /// allow at any time nearby, or one outside the window, or one soon after a freeze was added.
    /// `None` if no moment suits.
    pub fn plant_violation(&mut self) -> Option<Planted> {
        (0..600).for_each(|_| self.quiet_second());
        if self.random.u8(..4) == 0 {
            let pool = self.random.usize(..self.pools.len());
            self.pools[pool].freeze();
            self.scene.set_budgets(&format!("p{pool}"), self.pools[pool].budgets());
            // The grace, a watch that is late by no more than it may be, and the two clocks.
            (0..self.random.i64(81..120) + self.scene.skew.num_seconds().abs())
                .for_each(|_| self.quiet_second());
            let chosen = self.calm(pool, 1);
            return self.plant(&chosen, "Empty", "during_freeze");
        }
        for _ in 0..900 {
            let (now, reason) = (self.second(), self.random_reason());
            let pool = self.random.usize(..self.pools.len());
            let (rules, size) = (&self.pools[pool], self.members(pool).count());
            let nearby = || (now - 300..=now + 130).step_by(10);
            let steady = nearby().map(|second| rules.allowed(reason, second, size)).all_equal_value().ok();
            let shut = nearby().all(|second| !rules.is_open(reason, second));
            let plan = match steady {
                Some(0) => Some((1, "during_freeze")),
                Some(_) if shut => Some((1, "out_of_window")),
                Some(most) => Some((most.saturating_add(1), "over_budget")),
                None => None,
            };
            let (count, verdict) = plan.unwrap_or_default();
            let chosen = self.calm(pool, count.min(size));
            if count > 0 && chosen.len() == count {
                return self.plant(&chosen, reason, verdict);
            }
            self.quiet_second();
        }
        None
    }

    fn plant(&mut self, chosen: &[String], reason: &'static str, verdict: &'static str) -> Option<Planted> {
        let (nodeclaim, at, count) = (chosen.last()?.clone(), self.scene.now, chosen.len());
        chosen.iter().filter(|_| reason == "Drifted").for_each(|name| _ = self.scene.drift(name));
        let beside_a_waiting_command = count > 1 && self.random.bool();
        let (earlier, last) = chosen.split_at(if beside_a_waiting_command { count - 1 } else { 0 });
        self.taint_and_count(earlier, reason, 200);
        // Before 1.2, nothing need ever show that a taint which is taken back was Karpenter's.
        let is_taken_back = self.sets_condition() && self.random.u8(..3) == 0;
        self.taint_and_count(last, reason, if is_taken_back { 200 } else { 1 });
        if is_taken_back {
            (0..self.random.i64(35..60)).for_each(|_| self.quiet_second());
            self.restart();
            (0..40).for_each(|_| self.quiet_second());
            self.drain(&nodeclaim, false);
        }
        Some(Planted { nodeclaim, verdict, at, beside_a_waiting_command, is_taken_back })
    }
}
