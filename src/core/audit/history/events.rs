//! What Events have said about each Node and NodeClaim. Events are lossy: only presence counts.

use std::sync::Arc;

use chrono::TimeDelta;
use foldhash::HashMap;

use crate::core::audit::observation::{EventObject, Kind, Meta};
use crate::core::basics::Name;
use crate::core::basics::text::shortened;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::provider::{AMBIGUOUS_NOTICE, INTERRUPTED_EVENT, Provider};

/// Two subjects for each of 25,000 nodes. Beyond it, Events about new subjects are dropped.
const MAX_SUBJECTS: usize = 50_000;
/// How long an Event waits for its subject to be listed.
const KEPT_WITHOUT_SUBJECT: TimeDelta = TimeDelta::minutes(2);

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
    InterruptionNotice(&'static str),
    /// The instance is shutting down: over an interruption, or at the end of any deletion.
    ShuttingDown,
    /// The cloud controller is deleting the Node, since its instance no longer exists.
    InstanceMissing,
    LaunchFailed(Box<str>),
    RebootFailed(Box<str>),
    /// The claim was launched to take the place of one that is being disrupted.
    Replacement,
    /// Why the node stays.
    Remark(Topic, Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Blocked,
    RepairBlocked,
    Unconsolidatable,
    /// Its drain waits for pods, or for volumes to detach.
    Draining,
    Detaching,
}

/// What Karpenter said, and when.
#[derive(Clone, Debug)]
pub struct Quote {
    pub at: Time,
    pub message: Arc<str>,
}

impl EventKind {
    fn read(event: &EventObject) -> Option<Self> {
        let message = || -> Box<str> {
            let noise =
                ["(combined from similar events): ", "Cannot disrupt Node: ", "Cannot disrupt NodeClaim: "];
            let bare = noise
                .iter()
                .fold(event.message.as_str(), |text, prefix| text.strip_prefix(prefix).unwrap_or(text));
            shortened(bare).into()
        };
        Some(match event.reason.as_str() {
            "DisruptionBlocked" if ROUTINE.iter().any(|words| event.message.contains(words)) => return None,
            "DisruptionBlocked" if message().to_lowercase().starts_with("repair ") => {
                Self::Remark(Topic::RepairBlocked, message().into())
            }
            "DisruptionBlocked" => Self::Remark(Topic::Blocked, message().into()),
            "Unconsolidatable" => Self::Remark(Topic::Unconsolidatable, message().into()),
            "FailedDraining" => Self::Remark(Topic::Draining, message().into()),
            "AwaitingVolumeDetachment" => Self::Remark(Topic::Detaching, message().into()),
            "DisruptionLaunching" | "DisruptionWaitingReadiness" => Self::Replacement,
            "DisruptionTerminating" => {
                let (_, said) = event.message.rsplit_once(": ")?;
                Self::Disrupting(said.split('/').next()?.trim().parse().ok())
            }
            "DeletingNode" => Self::InstanceMissing,
            "InsufficientCapacityError" | "NodeClassNotReady" => {
                let said = event.message.split_once(" event: ").map_or(&*event.message, |(_, said)| said);
                Self::LaunchFailed(shortened(&format!("{}: {said}", event.reason)).into())
            }
            "RebootFailed" => Self::RebootFailed(message()),
            INTERRUPTED_EVENT => Self::Interrupted,
            AMBIGUOUS_NOTICE => Self::ShuttingDown,
            other => Self::InterruptionNotice(
                Provider::all_interruptions().find(|one| one.notice == other)?.notice,
            ),
        })
    }

    pub fn tells_of_deletion(&self) -> bool {
        !matches!(self, Self::Replacement | Self::Remark(..))
    }

    /// Whether a later Event of this kind takes the place of an earlier one of that kind.
    fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::InterruptionNotice(_), _) => self == earlier,
            (Self::Remark(topic, _), Self::Remark(other, _)) => topic == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(earlier),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    /// By the sender's clock.
    pub at: Time,
}

#[derive(Clone, Debug, Default)]
struct Subject {
    uid: Option<Name>,
    heard_at: Time,
    /// The latest of each kind.
    events: Vec<Event>,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    subjects: HashMap<(Kind, Name), Subject>,
    /// Whether any Event at all has come, even of a kind that is not kept.
    pub has_heard_any: bool,
}

impl Events {
    pub(super) fn add(&mut self, event: EventObject, now: Time) {
        self.has_heard_any = true;
        let Some(kind) = EventKind::read(&event) else { return };
        let key = (event.about, event.name);
        if event.about == Kind::NodePool
            || self.subjects.len() >= MAX_SUBJECTS && !self.subjects.contains_key(&key)
        {
            return;
        }
        let subject = self.subjects.entry(key).or_default();
        let at = event.at.unwrap_or(now);
        // Node names are used again, and a list gives Events in no order of time.
        if subject.uid != event.uid {
            if subject.events.iter().any(|known| known.at > at) {
                return;
            }
            *subject = Subject { uid: event.uid, ..Subject::default() };
        }
        subject.heard_at = now;
        match subject.events.iter_mut().find(|known| kind.replaces(&known.kind)) {
            Some(known) if known.at <= at => *known = Event { kind, at },
            Some(_) => {}
            None => {
                subject.events.reserve_exact(1);
                subject.events.push(Event { kind, at });
            }
        }
    }

    pub fn about(&self, kind: Kind, meta: &Meta) -> &[Event] {
        let subject = self.subjects.get(&(kind, meta.name.clone()));
        let subject = subject.filter(|subject| subject.uid.as_ref().is_none_or(|uid| *uid == meta.uid));
        subject.map_or(&[], |subject| &subject.events)
    }

    pub(super) fn forget_old(&mut self, now: Time, exists: impl Fn(Kind, &str) -> bool) {
        self.subjects.retain(|(kind, name), subject| {
            now - subject.heard_at < KEPT_WITHOUT_SUBJECT || exists(*kind, name)
        });
    }
}
