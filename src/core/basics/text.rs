//! Small pieces of English, and the escaping of names for where they are shown.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// How many nodes are named where many could be.
pub const NAMED: usize = 10;

/// `1 node`, `2 nodes`.
pub fn count(number: impl Display, noun: &str) -> String {
    match number.to_string().as_str() {
        "1" => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, "and")
}

/// `a`, `a or b`, `a, b or c`.
pub fn either(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, "or")
}

fn joined(items: impl IntoIterator<Item = impl Display>, word: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} {word} {last}", rest.join(", ")),
    }
}

/// Lists `named`, which are the first of `total` items, and counts the rest.
pub fn list_some(named: impl IntoIterator<Item = impl Display>, total: usize) -> String {
    let mut items: Vec<String> = named.into_iter().map(|item| item.to_string()).collect();
    if total > items.len() {
        items.push(format!("{} more", total - items.len()));
    }
    list(items)
}

/// As much of a message from the cluster as is kept.
pub fn shortened(message: &str) -> &str {
    &message[..message.floor_char_boundary(240)]
}

/// A character that could drive a terminal, end a line or reorder the text around it: the control
/// characters, Unicode's Bidi_Control, and the line and paragraph separators.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control and direction characters, so that text from a file or a cluster is shown as it is.
pub fn printable(text: &str) -> String {
    replace_unprintable(text, |character| character.escape_default().collect())
}

/// The same JSON, with control and direction characters written as `\uXXXX`.
pub fn printable_json(json: String) -> String {
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    // JSON has already escaped all that is below a space in its strings, so what is left is layout.
    replace_unprintable(&json, |character| match character {
        ..' ' => character.into(),
        _ => format!("\\u{:04x}", u32::from(character)),
    })
}

/// Writes each control or direction character as `spelling` gives it.
pub fn replace_unprintable(text: &str, spelling: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            safe += &spelling(character);
        } else {
            safe.push(character);
        }
    }
    safe
}

pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// A name as one segment of a URL's path.
pub fn url_segment(name: &str) -> impl Display {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(name, UNSAFE)
}

/// One argument of a command that a person will paste into a shell.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).map(Into::into).unwrap_or_default()
}
