//! Whether what let a violation happen has been mended since.

use super::PoolView;
use crate::core::judge::Verdict;
use crate::core::lint::{Rule, Severity, waives};
use crate::core::time::{Time, rough};

pub struct Mending {
    /// `None` unless it has been mended.
    pub mended_at: Option<Time>,
    pub sentence: String,
}

impl Mending {
    /// Only `out_of_window` has a cause that can be seen, in the budgets. The other two are Karpenter's own faults.
    pub fn of(pool: &PoolView, verdict: Verdict, violated_at: Time, now: Time) -> Option<Self> {
        let spec = pool
            .spec
            .as_ref()
            .filter(|spec| verdict == Verdict::OutOfWindow && spec.policy.budgets.is_ok())?;
        let unmended = |sentence: &str| Some(Self { mended_at: None, sentence: sentence.into() });
        if pool.findings.iter().any(|finding| finding.rule == Rule::WindowNotEnforced) {
            return unmended("The cause has not been mended: the budgets still allow this.");
        }
        if spec.policy.windows.values().all(Option::is_none) && spec.policy.freezes.is_empty() {
            return unmended(
                "The pool no longer declares a window or a freeze, so this would not be noticed again.",
            );
        }
        // Either can hide that finding.
        if waives(spec, Rule::WindowNotEnforced)
            || pool.findings.iter().any(|finding| finding.severity == Severity::Error)
        {
            return None;
        }
        let later = |change: Option<Time>| change.filter(|at| *at > violated_at);
        match (later(pool.last_changes.budgets), later(pool.last_changes.declared)) {
            (Some(at), _) => Some(Self {
                mended_at: Some(at),
                sentence: format!(
                    "The cause has been mended: the budgets were changed {} ago, and now enforce the pool's declared windows and freezes.",
                    rough(now - at)
                ),
            }),
            (None, Some(at)) => unmended(&format!(
                "The budgets have not changed. The declared window or freeze was changed {} ago, and the budgets enforce the new one.",
                rough(now - at)
            )),
            (None, None) => None,
        }
    }
}
