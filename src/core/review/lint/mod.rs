//! Finds budgets that do not do what they seem to. Each rule has a file in `rules`, and a section
//! in `docs/lint.md` under its id.

mod checks;
mod crd;
mod finding;
mod fix;
mod partial;
pub mod rules;
mod subject;
mod waivers;

use chrono_tz::Tz;

pub use self::finding::{Finding, Place, Rule, Severity};
pub use self::fix::{loosened, tightened};
use self::subject::Subject;
pub use self::waivers::{IGNORE_ANNOTATION, waives};
use crate::core::basics::time::Time;
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::Release;

/// Far more than any pool needs, in case two fixes ever undo each other.
const MOST_FIXES: usize = 20;

/// The most severe first.
pub fn lint(pool: &NodePool, release: Release, now: Time) -> Vec<Finding> {
    lint_in(pool.zone(), pool, release, now)
}

/// The same, with the times in their sentences in this zone.
pub fn lint_in(zone: Tz, pool: &NodePool, release: Release, now: Time) -> Vec<Finding> {
    let subject = Subject { pool, release, now, zone };
    let mut findings = checks::as_found(&subject);
    fix::finish_all(&subject, &mut findings);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// The pool with the fix of every finding of at least this severity, and those findings. One fix can
/// bring another finding to light.
pub fn mend(pool: &NodePool, release: Release, now: Time, least: Severity) -> (NodePool, Vec<Finding>) {
    let (mut pool, mut applied) = (pool.clone(), Vec::<Finding>::new());
    while applied.len() < MOST_FIXES {
        let mut findings = lint(&pool, release, now).into_iter();
        let Some(finding) = findings.find(|finding| finding.severity >= least && finding.fix.is_some())
        else {
            break;
        };
        pool = pool.edited(finding.fix.as_deref().unwrap_or_default(), &finding.annotations);
        applied.push(finding);
    }
    (pool, applied)
}
