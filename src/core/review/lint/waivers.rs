//! The annotation with which a pool turns rules off.

use super::finding::Rule;
use crate::core::karpenter::pool::NodePool;

pub const IGNORE_ANNOTATION: &str = "karpenter-audit/ignore";

pub fn waives(pool: &NodePool, rule: Rule) -> bool {
    waivers(pool.annotation(IGNORE_ANNOTATION).unwrap_or_default()).any(|id| id.parse() == Ok(rule))
}

pub fn waivers(annotation: &str) -> impl Iterator<Item = &str> {
    annotation
        .split(|character: char| character == ',' || character == ';' || character.is_whitespace())
        .filter(|id| !id.is_empty())
}
