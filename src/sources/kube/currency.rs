//! Keeps showing that one watch is current, with one small request every few seconds.
//!
//! Each *probe* asks for the version that the kind has now. Once the watch passes that version, by a change
//! or by a bookmark, it has delivered all that was made before the probe. A quiet watch may take many minutes
//! over that, so the probe of a kind that fits in one page sometimes reads that page, and the watch then
//! only has to have all that the page shows.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use super::check::CATCH_UP;
use super::delivered::{Expected, number};
use super::error::ApiError;
use super::list::{Pages, UNPAGED};
use super::{Clock, Feed, wait_asked_by};
use crate::core::audit::history::LONGEST_LAG;
use crate::core::audit::observation::{Current, Kind};
use crate::core::basics::time::Time;
use crate::sources::Input;

/// For three kinds that is 26 requests a minute. A mark settles in 10 s, and has had its probe by then.
const PROBE_EVERY: Duration = Duration::from_secs(7);
/// With a slower answer, the changes that come meanwhile could not be dated anyway.
const DEADLINE: Duration = Duration::from_secs(9);
/// etcd skips the report of progress that follows a change, so one every 10 minutes can take 22.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

struct Probe {
    sent: Instant,
    shows: Current,
    version: u64,
    page: Option<Expected>,
}

struct State {
    /// Those that the watch has yet to pass, the oldest first.
    open: VecDeque<Probe>,
    next_at: Instant,
    /// When the last probe that passed, or that read a page, was sent.
    rested_since: Instant,
    is_failing: bool,
    /// The watch after the last list has opened. Until then the audit is in a gap, and has no use for a probe.
    is_watching: bool,
}

pub struct Currency {
    feed: Feed,
    clock: Clock,
    /// Calls for a probe at once.
    hurry: Arc<Notify>,
    state: Mutex<State>,
}

/// The moment before a request was sent.
#[derive(Clone, Copy)]
pub struct Sent(Instant, Time);

impl Currency {
    pub fn new(feed: Feed, clock: Clock, hurry: Arc<Notify>) -> Self {
        let now = Instant::now();
        let state = State {
            open: VecDeque::new(),
            next_at: now,
            rested_since: now,
            is_failing: false,
            is_watching: false,
        };
        Self { feed, clock, hurry, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sending(&self) -> Sent {
        Sent(Instant::now(), (self.clock)())
    }

    /// A whole list is the first probe of the watch that follows it.
    pub fn begin_with(&self, sent: Sent, list: &Pages) -> Result<(), ApiError> {
        let (first, mut state) = (self.probe_of(sent, list, None)?, self.state());
        (state.open, state.is_watching) = ([first].into(), false);
        Ok(())
    }

    /// To be called before the watch delivers the change of this version, so that the audit can date it.
    pub async fn before_change(&self, version: u64) -> Result<(), ApiError> {
        self.reached(version.saturating_sub(1)).await;
        let behind = self.state().open.front().map(|oldest| oldest.sent.elapsed()).unwrap_or_default();
        if behind.as_secs_f64() > LONGEST_LAG.as_seconds_f64() {
            return Err(ApiError::Behind(format!(
                "the watch is over {} s behind, so everything is listed again",
                LONGEST_LAG.num_seconds()
            )));
        }
        Ok(())
    }

    /// The watch has delivered every change up to this version.
    pub async fn reached(&self, version: u64) {
        self.feed.delivered.reached(version);
        self.state().is_watching = true;
        self.tell_what_passed().await;
    }

    /// Probes until the watch is found to be behind.
    pub async fn run(&self) -> Result<Infallible, ApiError> {
        loop {
            let next_at = self.state().next_at;
            let is_hurried = tokio::select! {
                () = sleep_until(next_at) => false,
                () = self.hurry.notified() => true,
            };
            self.state().next_at = Instant::now() + PROBE_EVERY;
            self.give_up_if_behind()?;
            let probe = timeout(DEADLINE, self.probe(is_hurried)).await;
            self.note(probe.unwrap_or(Err(ApiError::TooSlow(DEADLINE))));
            self.tell_what_passed().await;
        }
    }

    async fn probe(&self, is_hurried: bool) -> Result<Probe, ApiError> {
        let sent = self.sending();
        if !self.takes_a_page(is_hurried) {
            let mut nothing = Pages::version_of(&self.feed.api, self.feed.kind);
            nothing.next().await?;
            return self.probe_of(sent, &nothing, None);
        }
        self.state().rested_since = sent.0;
        let mut pages = Pages::at_a_glance(&self.feed.api, self.feed.kind);
        let page = pages.next().await?.unwrap_or_default();
        let mut expected = self.feed.delivered.expect(None);
        expected.add(page)?;
        self.probe_of(sent, &pages, pages.is_over().then_some(expected))
    }

    /// The larger a page, the longer the watch gets to prove itself without one. Every lawful verdict waits
    /// for NodePools, so they get less.
    fn takes_a_page(&self, is_hurried: bool) -> bool {
        let (size, state) = (self.feed.delivered.size(), self.state());
        let rest_for_each = Duration::from_millis(if self.feed.kind == Kind::NodePool { 50 } else { 250 });
        let is_due = is_hurried || state.rested_since.elapsed() >= rest_for_each * size as u32;
        size <= UNPAGED && is_due && !state.is_failing
    }

    fn probe_of(
        &self,
        Sent(sent, as_of): Sent,
        answer: &Pages,
        page: Option<Expected>,
    ) -> Result<Probe, ApiError> {
        let clock_offset = answer.server_time.map(|theirs| least_offset(theirs, as_of, (self.clock)()));
        let shows = Current { kind: self.feed.kind, as_of, clock_offset: clock_offset.unwrap_or_default() };
        Ok(Probe { sent, shows, version: number(Some(&answer.version))?, page })
    }

    fn note(&self, probe: Result<Probe, ApiError>) {
        self.feed.requests.count(self.feed.kind, "probe", probe.is_ok());
        let mut state = self.state();
        let was_failing = std::mem::replace(&mut state.is_failing, probe.is_err());
        match probe {
            Ok(probe) => state.open.push_back(probe),
            Err(error) => {
                state.next_at = state.next_at.max(Instant::now() + wait_asked_by(&error));
                if !was_failing {
                    tracing::warn!(
                        source = self.feed.kind.plural(),
                        "cannot confirm that the watch is current: {error}. If that lasts, the time counts as a gap"
                    );
                }
            }
        }
    }

    async fn tell_what_passed(&self) {
        let has_passed = |probe: &Probe| {
            self.feed.delivered.has_reached(probe.version)
                || probe.page.as_ref().is_some_and(|page| self.feed.delivered.has_all(page))
        };
        let passed = {
            let mut state = self.state();
            let last = state.open.iter().rposition(has_passed).filter(|_| state.is_watching);
            let count = last.map_or(0, |last| last + 1);
            let latest = state.open.drain(..count).next_back();
            state.rested_since =
                state.rested_since.max(latest.as_ref().map_or(state.rested_since, |one| one.sent));
            latest
        };
        if let Some(probe) = passed {
            self.feed.send(Input::Current(probe.shows)).await;
        }
    }

    fn give_up_if_behind(&self) -> Result<(), ApiError> {
        let state = self.state();
        let why = if state.open.iter().any(|probe| probe.page.is_some() && probe.sent.elapsed() > CATCH_UP) {
            "the watch is behind what a fresh read shows".into()
        } else if state.open.front().is_some_and(|oldest| oldest.sent.elapsed() > LONGEST_WAIT) {
            format!("nothing has shown the watch to be current for {} minutes", LONGEST_WAIT.as_secs() / 60)
        } else {
            return Ok(());
        };
        Err(ApiError::Behind(format!("{why}, so everything is listed again")))
    }
}

/// How far their clock must be ahead of ours, if it showed this whole second between our two times.
fn least_offset(theirs: Time, sent_at: Time, answered_at: Time) -> TimeDelta {
    let (least, most) = (theirs - answered_at, theirs + TimeDelta::seconds(1) - sent_at);
    least.max(most.min(TimeDelta::zero()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::basics::time::at;

    #[test]
    fn clocks_differ_only_by_what_the_request_and_the_rounding_cannot_explain() {
        let (sent_at, answered_at) = (at("2026-03-02T12:00:00.9Z"), at("2026-03-02T12:00:03Z"));
        for (theirs, milliseconds) in
            [("12:00:00", 0), ("12:00:03", 0), ("12:01:03", 60_000), ("11:59:00", -59_900)]
        {
            let offset = least_offset(at(&format!("2026-03-02T{theirs}Z")), sent_at, answered_at);
            assert_eq!(offset.num_milliseconds(), milliseconds, "{theirs}");
        }
    }
}
