//! YAML as lines of text.

use std::ops::Range;

/// With its line end.
pub fn line_at(text: &str, at: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(at.min(text.len()));
    let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', after).map_or(text.len(), |end| before.len() + end + 1)
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

pub fn column(text: &str, at: usize) -> usize {
    at.min(text.len()) - line_at(text, at).start
}

pub fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

pub fn is_item(line: &str) -> bool {
    line.trim() == "-" || line.trim_start().starts_with("- ")
}

/// The end of the last line of the value of the key at this place.
pub fn block_end(text: &str, key: usize) -> usize {
    let (depth, mut end) = (column(text, key), line_at(text, key).end);
    let mut passed = end;
    for line in text[end..].split_inclusive('\n') {
        passed += line.len();
        match () {
            () if !is_content(line) => {}
            () if indent(line) > depth || indent(line) == depth && is_item(line) => end = passed,
            () => break,
        }
    }
    end
}

/// The characters that are outside quotes, with their places.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut previous, mut is_escaped) = (None, ' ', false);
    text.char_indices().filter(move |&(_, character)| {
        let was_inside = quote.is_some();
        match quote {
            Some('"') if std::mem::take(&mut is_escaped) => {}
            Some('"') if character == '\\' => is_escaped = true,
            Some(open) if character == open => quote = None,
            // An apostrophe inside a word opens nothing.
            None if ['"', '\''].contains(&character) && !previous.is_alphanumeric() => {
                quote = Some(character)
            }
            _ => {}
        }
        previous = character;
        !was_inside && quote.is_none()
    })
}

/// A line without its line end, as its content and its comment with the space before that.
pub fn split_comment(line: &str) -> (&str, &str) {
    let line = line.trim_end_matches(['\r', '\n']);
    let mut marks = unquoted(line).filter(|(at, character)| {
        *character == '#' && line[..*at].chars().next_back().is_none_or(char::is_whitespace)
    });
    line.split_at(marks.next().map_or(line.len(), |(at, _)| line[..at].trim_end().len()))
}

/// From the bracket at this place to the one that closes it; `None` if a comment stands in between.
pub fn bracketed(text: &str, open: usize) -> Option<Range<usize>> {
    let mut depth = 0;
    for (at, character) in unquoted(&text[open..]) {
        match character {
            '[' | '{' => depth += 1,
            ']' | '}' if depth == 1 => return Some(open..open + at + 1),
            ']' | '}' => depth -= 1,
            '#' => return None,
            _ => {}
        }
    }
    None
}
