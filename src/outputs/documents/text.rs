//! A report for the terminal.

use std::fmt::Write;

use super::Block;
use crate::outputs::terminal::{BOLD, columns, heading, paragraph, styled_paragraph};

pub fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    for block in blocks {
        if matches!(block, Block::Paragraph(_)) || matches!(block, Block::Table(_)) && !out.contains("\n\n") {
            out.push('\n');
        }
        match block {
            Block::Lead(text) => styled_paragraph(&mut out, BOLD, "", text),
            Block::Heading(text) => heading(&mut out, &format!("== {text} ==")),
            Block::Subheading(text) => heading(&mut out, text),
            Block::Paragraph(text) => paragraph(&mut out, "", text),
            Block::Table(rows) => columns(rows).iter().for_each(|line| _ = writeln!(out, "  {line}")),
            Block::Items(items) => {
                for (title, lines) in items {
                    paragraph(&mut out, "  - ", title);
                    lines.iter().for_each(|line| paragraph(&mut out, "    ", line));
                }
            }
        }
    }
    out
}
