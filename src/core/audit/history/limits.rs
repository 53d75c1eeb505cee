//! The lengths of time that the history and its readers must agree on.

use chrono::TimeDelta;

/// How far one source may be behind another.
pub const LAG: TimeDelta = TimeDelta::seconds(10);
/// A change that arrives longer than this after its watch was last shown to be current cannot be dated.
/// It is [`LAG`], and the time from one showing to the next.
pub const LONGEST_DELAY: TimeDelta = TimeDelta::seconds(20);
/// A watch that falls this far behind is given up, even if no check has noticed.
pub const LONGEST_LAG: TimeDelta = TimeDelta::seconds(60);
/// How far our clock may be from Karpenter's without anything showing it.
pub const SKEW: TimeDelta = TimeDelta::seconds(60);
/// Beyond this we cannot tell whose clock is right.
pub const MAX_CLOCK_OFFSET: TimeDelta = TimeDelta::seconds(130);
/// Karpenter gives up on a command after this long.
pub const LONGEST_COMMAND: TimeDelta = TimeDelta::minutes(10);
/// For how long a mark can be judged. Before 1.2 its reason shows only at the end of its command.
pub const JUDGEABLE_FOR: TimeDelta = TimeDelta::minutes(12);
/// For how long after a deletion an Event or a counter can still correct its cause.
pub const CORRECTABLE_FOR: TimeDelta = TimeDelta::minutes(5);
/// For how long deletions, and the rises that count them, are kept: those around the oldest that can be corrected.
pub const DELETIONS_KEPT: TimeDelta = TimeDelta::minutes(7);
/// How much of a pool's past is kept: the longest grace before the oldest mark that can be judged.
pub const KEPT: TimeDelta = TimeDelta::minutes(75);
