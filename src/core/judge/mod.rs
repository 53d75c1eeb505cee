//! The judge: a pure function from a history, a mark in it and a policy to a verdict.
//!
//! `facts` gathers what was so around the mark, `facts::Facts::ruling` says how that looks, and
//! `proof` says whether enough is certain to accuse anyone. `explanation` puts it into words.

mod explanation;
mod facts;
mod proof;
mod verdict;

use chrono::TimeDelta;
use itertools::Itertools;

use self::facts::{Facts, Look, Ruling};
pub use self::facts::{Grace, MAX_GRACE};
use self::proof::{Doubt, Proof};
pub use self::verdict::{Grounds, Verdict, Violation};
use super::budget::Reason;
use super::history::{Confirmation, History, Mark, Policies};

/// The marks of one command, and their conditions, arrive within this long of each other.
pub const FIRST_LOOK: TimeDelta = TimeDelta::seconds(1);

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The violation that an `unverifiable` mark looked like.
    pub suspected: Option<Violation>,
    pub explanation: String,
    pub grounds: Grounds,
}

/// The only way to a violation's verdict leads through a [`Proof`].
#[derive(Debug)]
enum Outcome {
    WithinBudget,
    Unlimited,
    Proven(Violation, Proof),
    Suspected(Violation, Doubt),
    Unverifiable(Doubt),
}

impl Outcome {
    fn of(history: &History, mark: &Mark, facts: &Facts) -> Self {
        match (facts.ruling(), proof::unseen(history, mark)) {
            (Ruling::Unlawful(violation), _) => match Proof::of(history, mark, facts, violation) {
                Ok(proof) => Self::Proven(violation, proof),
                Err(doubt) => Self::Suspected(violation, doubt),
            },
            (_, Some(doubt)) => Self::Unverifiable(doubt),
            (Ruling::Unlimited, None) => Self::Unlimited,
            (Ruling::WithinBudget, None) => Self::WithinBudget,
        }
    }

    fn verdict(&self) -> Verdict {
        match self {
            Self::WithinBudget => Verdict::WithinBudget,
            Self::Unlimited => Verdict::Unlimited,
            Self::Proven(violation, _) => (*violation).into(),
            Self::Suspected(..) | Self::Unverifiable(_) => Verdict::Unverifiable,
        }
    }

    fn violation(&self) -> Option<Violation> {
        match self {
            Self::Proven(violation, _) | Self::Suspected(violation, _) => Some(*violation),
            _ => None,
        }
    }
}

/// Judges a mark that has settled and that Karpenter has confirmed. A mark without a reason gets a
/// verdict only if every reason gives the same.
pub fn judge(history: &History, mark: &Mark, policies: &Policies, grace: Grace) -> Judgement {
    let gathered = possible_reasons(mark)
        .map(|reason| Facts::of(history, mark, reason, policies, grace, Look::Settled))
        .collect::<Result<Vec<_>, _>>();
    let all = match gathered {
        Ok(all) if all.is_empty() => return unjudged(mark, Doubt::UnknownReason),
        Ok(all) => all,
        Err(doubt) => return unjudged(mark, proof::unseen(history, mark).unwrap_or(doubt)),
    };
    let outcomes = all.iter().map(|facts| Outcome::of(history, mark, facts)).collect_vec();
    let agreed = outcomes.iter().map(Outcome::verdict).all_equal_value().ok();
    let verdict = agreed.unwrap_or(Verdict::Unverifiable);
    // `None` is the least, so there is a suspicion only if every reason looks unlawful.
    let mildest = outcomes.iter().map(Outcome::violation).min().flatten();

    // Drift has the longest grace, so its facts speak for all reasons.
    let shown = all.iter().position(|facts| facts.reason == Reason::Drifted).unwrap_or(0);
    let explanation = if outcomes.iter().map(|one| (one.verdict(), one.violation())).all_equal() {
        explanation::of(mark, &all[shown], &outcomes[shown])
    } else {
        explanation::depends_on_reason(mark, &outcomes)
    };
    Judgement {
        verdict,
        suspected: mildest.filter(|_| verdict == Verdict::Unverifiable),
        explanation,
        grounds: if mark.is_dated() || mildest.is_some() { all[shown].grounds() } else { Grounds::default() },
    }
}

/// Whether a mark that has not settled may end in an accusation, so that its watches must be
/// checked now. What arrives later can only clear it.
pub fn needs_check(history: &History, mark: &Mark, policies: &Policies, grace: Grace) -> bool {
    let may_be_karpenters = mark.confirmation.is_some() || !history.release().has_reason_condition;
    let looks_unlawful = |reason| {
        let facts = Facts::of(history, mark, reason, policies, grace, Look::First);
        facts.is_ok_and(|facts| matches!(facts.ruling(), Ruling::Unlawful(_)))
    };
    mark.stands && mark.is_dated() && may_be_karpenters && possible_reasons(mark).any(looks_unlawful)
}

fn possible_reasons(mark: &Mark) -> impl Iterator<Item = Reason> {
    Reason::ALL.into_iter().filter(|reason| match mark.confirmation {
        Some(Confirmation::For(confirmed)) => confirmed == *reason,
        Some(Confirmation::WithoutReason) | None => true,
        Some(Confirmation::UnknownReason) => false,
    })
}

fn unjudged(mark: &Mark, doubt: Doubt) -> Judgement {
    let explanation = explanation::unjudged(mark, &doubt);
    Judgement { verdict: Verdict::Unverifiable, suspected: None, explanation, grounds: Grounds::default() }
}
