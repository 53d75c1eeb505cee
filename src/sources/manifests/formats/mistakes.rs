//! The likely cause of a document's not parsing.

use crate::core::karpenter::pool::TEMPLATE_MARKS;
use crate::sources::manifests::edit::lines::line_at;

/// The first template mark that is neither in a comment nor inside quotes.
pub fn template_in(text: &str) -> Option<usize> {
    let marks = TEMPLATE_MARKS.iter().flat_map(|mark| text.match_indices(mark)).map(|(at, _)| at);
    marks
        .filter(|at| {
            let before = text[text.floor_char_boundary(at.saturating_sub(200))..*at]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            !before.contains('#') && before.matches(['"', '\'']).count().is_multiple_of(2)
        })
        .min()
}

/// Advice for the mistakes that people make when they type or paste budgets. The parser may stumble
/// some lines after the cause.
pub fn hint(text: &str, stumbled_at: usize) -> &'static str {
    let lines = [&text[line_at(text, stumbled_at)]].into_iter().chain(text.lines());
    lines.map(hint_for).find(|hint| !hint.is_empty()).unwrap_or_default()
}

fn hint_for(line: &str) -> &'static str {
    if line.split_once("schedule:").is_some_and(|(_, value)| value.trim_start().starts_with(['*', '@'])) {
        ". Put quotes around a schedule that starts with * or @"
    } else if line.starts_with("```") {
        ". Remove the Markdown fence around it"
    } else if line.trim_start().starts_with("//") {
        ". Neither JSON nor YAML has // comments"
    } else if line.starts_with('\t') || line.trim_start_matches(' ').starts_with('\t') {
        ". Indent with spaces, not tabs"
    } else if line.contains('\u{a0}') {
        ". It has a no-break space, as text copied from a web page often does"
    } else {
        ""
    }
}
