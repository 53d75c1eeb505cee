//! Keeps text from being read as Markdown.

use itertools::Itertools;

use crate::core::basics::text::printable;

pub fn plain(text: &str) -> String {
    let safe = |character: char| match character {
        // A backslash would not keep a host from making a mention or a link of these.
        '@' | '#' => format!("{character}\u{200b}"),
        '\\' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' | '!' | '`' => {
            format!("\\{character}")
        }
        _ => character.into(),
    };
    printable(text).chars().map(safe).join("").replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.")
}
