//! A budget whose duration is 0.

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::basics::duration;

pub fn check(pool: &Subject) -> Vec<Finding> {
    let void = pool.raw_budgets().filter(|(_, budget)| {
        let length = budget["duration"].as_str().and_then(|text| duration::parse(text).ok());
        budget["schedule"].is_string() && length.is_some_and(|length| length.is_zero())
    });
    let finding = |index| {
        Rule::NeverActive
            .finding(Severity::Warning, Place::budget(index, "duration"), "this budget is never active")
            .effect("Its duration is 0, so Karpenter ignores it.")
            .advice("Give it the duration that was meant. For a budget that always applies, leave out schedule and duration.")
    };
    void.map(|(index, _)| finding(index)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn every_spelling_of_no_time_is_one_finding() {
        for length in ["0h", "0m", "0h0m0s"] {
            let budget = format!("{{nodes: '0', schedule: 0 8 * * *, duration: {length}}}");
            assert_only(&pool(&format!("{{nodes: 10%}}, {budget}")), "warning never-active", &["ignores it"]);
        }
    }
}
