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

/// Spells out control characters, so that text from a file or a cluster cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            safe.extend(character.escape_default());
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
