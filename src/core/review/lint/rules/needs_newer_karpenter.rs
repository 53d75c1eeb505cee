//! The newest CRD accepts the pool, an earlier one would not, and nobody has said which it is for.

use super::{Finding, Rule, Severity, Subject, rejected_by_api};
use crate::core::karpenter::release::{RELEASES, Rules, first};

pub fn check(subject: &Subject) -> Vec<Finding> {
    if subject.release.has_version() || subject.pool.is_v1beta1() {
        return Vec::new();
    }
    let oldest = Rules::of(first(|rules| rules.has_v1_api));
    let notes = rejected_by_api::under(subject, oldest).into_iter().filter_map(|refusal| {
        let accepts = |crd: &&Rules| {
            let refusals = rejected_by_api::under(subject, crd);
            refusals.iter().all(|other| other.place.path != refusal.place.path)
        };
        let since = RELEASES.iter().rev().take_while(accepts).last()?.since;
        Some(
            Rule::NeedsNewerKarpenter
                .finding(Severity::Note, refusal.place, format!("this needs Karpenter {since} or later"))
                .effect(format!(
                    "With an earlier release the API server refuses the whole NodePool: {}.",
                    refusal.title
                ))
                .advice("Give --karpenter-version to check the NodePool against the release that you run."),
        )
    });
    notes.collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn it_names_the_first_release_that_accepts_the_pool() {
        const ID: &str = "note needs-newer-karpenter";
        assert_only(
            &pool("{nodes: '2'}, {nodes: '1', reasons: [Unhealthy]}"),
            ID,
            &["Karpenter 1.15 or later"],
        );
        let balanced = with(pool("{nodes: '1'}"), &["spec", "disruption", "consolidationPolicy"], "Balanced");
        assert_only(&balanced, ID, &["Karpenter 1.14 or later", "there is no policy"]);
    }
}
