//! What Events have said about each Node and NodeClaim. Events are lossy: only presence counts.

use chrono::TimeDelta;
use foldhash::HashMap;

use crate::core::budget::Reason;
use crate::core::observation::{EventObject, Kind, Meta, Name};
use crate::core::time::Time;

/// Two subjects for each of 25,000 nodes. Beyond it, Events about new subjects are dropped.
const MAX_SUBJECTS: usize = 50_000;
/// How long an Event waits for its subject to be listed.
const KEPT_WITHOUT_SUBJECT: TimeDelta = TimeDelta::minutes(2);

const MAX_MESSAGE: usize = 240;
/// What Karpenter says of every node that is starting or leaving.
const ROUTINE: [&str; 4] =
    ["isn't initialized", "marked for deletion", "associated node", "both a node and a nodeclaim"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// `DisruptionTerminating`; `None` for a reason that we do not know.
    Disrupting(Option<Reason>),
    /// The provider deleted the claim over an interruption.
    Interrupted,
    /// The cloud gave notice of an interruption, which it also does for a node that is going anyway.
    InterruptionNotice,
    LaunchFailed,
    /// The claim was launched to take the place of one that is being disrupted.
    Replacement,
    Blocked(Box<str>),
    Unconsolidatable(Box<str>),
}

impl EventKind {
    fn read(event: &EventObject) -> Option<Self> {
        let message = || {
            let noise =
                ["(combined from similar events): ", "Cannot disrupt Node: ", "Cannot disrupt NodeClaim: "];
            let bare = noise
                .iter()
                .fold(event.message.as_str(), |text, prefix| text.strip_prefix(prefix).unwrap_or(text));
            bare[..bare.floor_char_boundary(MAX_MESSAGE)].into()
        };
        Some(match event.reason.as_str() {
            "DisruptionBlocked" if ROUTINE.iter().any(|words| event.message.contains(words)) => return None,
            "DisruptionBlocked" => Self::Blocked(message()),
            "Unconsolidatable" => Self::Unconsolidatable(message()),
            "DisruptionLaunching" | "DisruptionWaitingReadiness" => Self::Replacement,
            "DisruptionTerminating" => {
                let (_, said) = event.message.rsplit_once(": ")?;
                Self::Disrupting(said.split('/').next()?.trim().parse().ok())
            }
            "TerminatingOnInterruption" => Self::Interrupted,
            // Not `InstanceTerminating`: every deletion brings one.
            "SpotInterrupted"
            | "InstanceUnhealthy"
            | "InstanceStopping"
            | "CapacityReservationInstanceInterrupted" => Self::InterruptionNotice,
            "InsufficientCapacityError" | "NodeClassNotReady" => Self::LaunchFailed,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    /// By the sender's clock.
    pub at: Time,
}

#[derive(Debug, Default)]
struct Subject {
    uid: Option<Name>,
    heard_at: Time,
    /// The latest of each kind.
    events: Vec<Event>,
}

#[derive(Debug, Default)]
pub struct Events(HashMap<(Kind, Name), Subject>);

impl Events {
    pub(super) fn add(&mut self, event: EventObject, now: Time) {
        let Some(kind) = EventKind::read(&event) else { return };
        let key = (event.about, event.name);
        if event.about == Kind::NodePool || self.0.len() >= MAX_SUBJECTS && !self.0.contains_key(&key) {
            return;
        }
        let subject = self.0.entry(key).or_default();
        let at = event.at.unwrap_or(now);
        // Node names are used again, and a list gives Events in no order of time.
        if subject.uid != event.uid {
            if subject.events.iter().any(|known| known.at > at) {
                return;
            }
            *subject = Subject { uid: event.uid, ..Subject::default() };
        }
        subject.heard_at = now;
        let slot = std::mem::discriminant(&kind);
        match subject.events.iter_mut().find(|known| std::mem::discriminant(&known.kind) == slot) {
            Some(known) if known.at <= at => *known = Event { kind, at },
            Some(_) => {}
            None => {
                subject.events.reserve_exact(1);
                subject.events.push(Event { kind, at });
            }
        }
    }

    pub fn about(&self, kind: Kind, meta: &Meta) -> &[Event] {
        let subject = self.0.get(&(kind, meta.name.clone()));
        let subject = subject.filter(|subject| subject.uid.as_ref().is_none_or(|uid| *uid == meta.uid));
        subject.map_or(&[], |subject| &subject.events)
    }

    pub(super) fn forget_old(&mut self, now: Time, exists: impl Fn(Kind, &str) -> bool) {
        self.0.retain(|(kind, name), subject| {
            now - subject.heard_at < KEPT_WITHOUT_SUBJECT || exists(*kind, name)
        });
    }
}
