//! What keeps a node from going. [`holds_of`] is the one derivation: `why`, the metrics and `rollout` all read it.
//!
//! If pods are watched, their holds are worked out from them. Otherwise there is only Karpenter's last Event, which
//! names one blocker of possibly many.

mod budgets;
mod consolidation;
mod cutoff;
mod drain;
mod events;
mod facts;
mod held;
mod hold;
mod node;
mod pods;
mod repair;
mod stalls;

pub use self::cutoff::Cutoff;
pub use self::facts::PoolFacts;
pub use self::held::{Blocking, Held, HeldNode};
pub use self::hold::{Hold, HoldKind, NoRoom, Said, Starting, Stops, Why};
pub use self::node::holds_of;
pub use self::pods::holds_of_pods;
