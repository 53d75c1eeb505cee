//! The text of `safe`.

use super::{BOLD, Screen};
use crate::outputs::words::safety::{ToldSafety, caveat};

/// JSON has more.
const THREATS_SHOWN: usize = 20;

pub fn render(answer: &ToldSafety) -> String {
    let mut out = Screen::stdout();
    out.styled(BOLD, "", &answer.headline());
    answer.outlook().iter().for_each(|outlook| out.paragraph("", outlook));
    if !answer.threats.is_empty() {
        out.blank();
    }
    for one in answer.threats.iter().take(THREATS_SHOWN) {
        out.paragraph(
            "- ",
            &one.cluster
                .as_ref()
                .map_or(one.summary.clone(), |cluster| format!("{cluster}: {}", one.summary)),
        );
    }
    if let more @ 1.. = answer.threats.len().saturating_sub(THREATS_SHOWN) + answer.left_out {
        out.paragraph("- ", &format!("There are {more} more."));
    }
    if !answer.not_covered.is_empty() {
        out.blank();
        out.paragraph("", &caveat(&answer.not_covered, answer.spot_nodes));
    }
    out.into_text()
}
