//! Cuts a file into its documents and parses each alone, so that a broken one hides no other.

use std::ops::Range;

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_saphyr::{DuplicateKeyPolicy, Error, MessageFormatter, UserMessageFormatter};

use crate::sources::manifests::tree::Tree;

pub const MAX_DEPTH: usize = 64;
/// In one file, with aliases expanded. A pool as `kubectl` prints it has about 200.
pub const MAX_VALUES: usize = 2_000_000;
/// In one file too, with all that is embedded in it.
pub const MAX_ALIASED: usize = 250_000;

#[derive(Clone, Debug)]
pub enum Failure {
    Syntax {
        offset: usize,
        message: String,
    },
    DuplicateKey {
        offset: usize,
        message: String,
    },
    /// The rest of the file is not worth reading.
    OverLimit {
        offset: usize,
    },
}

/// The bytes of each document.
pub fn split(text: &str) -> Vec<Range<usize>> {
    // `jq` prints JSON objects one after another, and kubectl reads that.
    if text.trim_start().starts_with('{') {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let ends: Result<Vec<usize>, _> =
            std::iter::from_fn(|| Some(stream.next()?.map(|_| stream.byte_offset()))).collect();
        if let Ok(ends) = ends {
            return [0].into_iter().chain(ends).tuple_windows().map(|(start, end)| start..end).collect();
        }
    }
    // YAML forbids this marker at the start of a line anywhere but between documents.
    let markers = text.match_indices("\n---").map(|(at, _)| at + 1);
    let markers = markers.filter(|at| text[at + 3..].chars().next().is_none_or(char::is_whitespace));
    let bounds = [0].into_iter().chain(markers).chain([text.len()]);
    // A directive such as `%YAML 1.2` is all that its piece holds, and means nothing to us.
    let is_directive = |range: &Range<usize>| text[range.clone()].starts_with("%YAML");
    bounds.tuple_windows().map(|(start, end)| start..end).filter(|range| !is_directive(range)).collect()
}

pub fn parse(text: &str, repeated_keys: DuplicateKeyPolicy) -> Result<Vec<Tree>, Failure> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: repeated_keys,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_merge_keys: MAX_ALIASED,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED },
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| classify(text, &error))
}

fn classify(text: &str, error: &Error) -> Failure {
    let characters = error.location().map_or(0, |location| location.span().offset() as usize);
    let offset = text.char_indices().nth(characters).map_or(text.trim_end().len(), |(offset, _)| offset);
    let cause = error.original_error();
    let message = UserMessageFormatter.format_message(cause).into_owned();
    match cause {
        Error::DuplicateMappingKey { .. } => Failure::DuplicateKey { offset, message },
        Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            Failure::OverLimit { offset }
        }
        _ if error.budget_breach().is_some() || message.contains("recursion limit") => {
            Failure::OverLimit { offset }
        }
        _ => Failure::Syntax { offset, message },
    }
}
