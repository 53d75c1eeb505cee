//! Which cause wins where several fit. Each list is in order, and the first that fits decides.

use super::finding::Finding;
use super::removal::{Removal, Support};
use super::signs::AT_ONCE;
use crate::core::audit::history::{Confirmation, LAG, SKEW, Seen};
use crate::core::karpenter::budget::Reason;

type Suspect<'a> = fn(Removal<'a>) -> Option<Finding>;

impl<'a> Removal<'a> {
    /// These took the node even if Karpenter's own Event says that it disrupted it.
    const BEFORE_THE_EVENT: [Suspect<'a>; 2] = [Self::reaped, Self::node_first];
    /// These took a marked node unless there is such an Event.
    const BEFORE_THE_MARK: [Suspect<'a>; 3] = [Self::given_notice, Self::expired_on_time, Self::pool_deleted];
    /// These have weaker signs, which count only without a mark.
    const WITHOUT_A_MARK: [Suspect<'a>; 6] = [
        Self::launch_refused,
        Self::scaled_down,
        Self::unwanted_replacement,
        Self::never_registered,
        Self::lost_or_interrupted,
        Self::expired_early,
    ];

    pub fn support(self) -> Support {
        Support {
            events: self.events(SKEW).filter(|kind| kind.tells_of_deletion()).count(),
            counters: self.is_covered(),
        }
    }

    /// `None` if the deletion is the voluntary one that Karpenter confirmed.
    pub fn other_cause(self, confirmation: Option<Confirmation>) -> Option<Finding> {
        if let Some(finding) = self.interrupted() {
            return Some(finding);
        }
        if self.deletion.seen == Seen::Never {
            return (!self.has_disruption_event(LAG)).then(Self::gone_unseen);
        }
        // A repair under the budgets may set a deadline too.
        let is_repair_mark = confirmation == Some(Confirmation::For(Reason::Unhealthy));
        let forced = self.failed_reboot().or_else(|| if is_repair_mark { None } else { self.forced() });
        if let Some(finding) = forced.or_else(|| self.first_of(&Self::BEFORE_THE_EVENT)) {
            return Some(finding);
        }
        if confirmation.is_some() && self.has_disruption_event(AT_ONCE) {
            return None;
        }
        self.first_of(&Self::BEFORE_THE_MARK).or_else(|| match confirmation {
            Some(Confirmation::For(reason)) if self.claim.reason_condition.is_some() => {
                if self.was_not_the_command(reason) {
                    Some(self.unmarked())
                } else {
                    self.rivals_of_the_mark(reason)
                }
            }
            Some(_) => None,
            None => Some(self.unmarked()),
        })
    }

    fn unmarked(self) -> Finding {
        self.first_of(&Self::WITHOUT_A_MARK).unwrap_or_else(|| self.unexplained())
    }

    fn first_of(self, suspects: &[Suspect<'a>]) -> Option<Finding> {
        suspects.iter().find_map(|suspect| suspect(self))
    }
}
