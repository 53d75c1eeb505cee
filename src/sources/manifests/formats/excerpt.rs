//! Text that stands inside other text, and where each of its lines is there.

use std::ops::Range;

use crate::sources::manifests::edit::lines::{indent, line_at};

pub struct Excerpt {
    /// Without the indentation that all of its lines share.
    pub text: String,
    /// For each line: where its content starts here and outside, and whether it stands there as it is.
    lines: Vec<(usize, usize, bool)>,
}

impl Excerpt {
    /// A line that is escaped or folded in `outer` is put where the one before it ended.
    pub fn of(inner: &str, outer: &str, from: usize) -> Self {
        /// Room for the indentation, and a header such as `|-` with its comment.
        const SLACK: usize = 512;
        let is_content = |line: &&str| {
            !line.trim().is_empty()
                && !line.trim_start().starts_with(['#', '%'])
                && !line.trim_start().starts_with("{{")
        };
        let shared = inner.lines().filter(is_content).map(indent).min().unwrap_or(0);
        let (mut text, mut lines, mut cursor) = (String::new(), Vec::new(), outer.floor_char_boundary(from));
        for line in inner.split_inclusive('\n') {
            let line = &line[indent(line).min(shared)..];
            let content = line.trim();
            let found =
                outer[cursor..outer.floor_char_boundary(cursor + content.len() + SLACK)].find(content);
            lines.push((
                text.len() + line.len() - line.trim_start().len(),
                cursor + found.unwrap_or(0),
                found.is_some(),
            ));
            cursor += found.map_or(0, |at| at + content.len());
            text += line;
        }
        Self { text, lines }
    }

    pub fn outer_offset(&self, at: usize) -> usize {
        let line = self.lines.partition_point(|(start, ..)| *start <= at).saturating_sub(1);
        self.lines.get(line).map_or(0, |(start, outer, is_verbatim)| {
            outer + if *is_verbatim { at.saturating_sub(*start) } else { 0 }
        })
    }
}

/// The lines of the key at this place and of its value, or those of the `disruption:` that it is under.
pub fn block_around(text: &str, at: usize) -> Range<usize> {
    let own = line_at(text, at);
    let depth = indent(&text[own.clone()]);
    let is_plain = |line: &str| {
        !line.trim().is_empty()
            && !["#", "{{", "{%", "%{", "${"].iter().any(|start| line.trim_start().starts_with(start))
    };
    let mut above = text[..own.start].split_inclusive('\n').rev().take(40).scan(own.start, |start, line| {
        *start -= line.len();
        Some((*start, line))
    });
    let parent = above
        .find(|(_, line)| is_plain(line) && indent(line) < depth)
        .filter(|(_, line)| line.trim() == "disruption:");
    let (start, depth) = parent.map_or((own.start, depth), |(start, line)| (start, indent(line)));
    let is_inside = |line: &&str| {
        !is_plain(line)
            || indent(line) > depth
            || indent(line) == depth && line.trim_start().starts_with("- ")
    };
    start
        ..own.end
            + text[own.end..]
                .split_inclusive('\n')
                .take(1_000)
                .take_while(is_inside)
                .map(str::len)
                .sum::<usize>()
}
