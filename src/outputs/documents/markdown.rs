//! A report for a wiki or a ticket.

use itertools::Itertools;

use super::{Block, TITLE};
use crate::outputs::markdown::plain;

pub fn render(blocks: &[Block]) -> String {
    let row = |cells: &Vec<String>| format!("| {} |", cells.iter().map(|cell| plain(cell)).join(" | "));
    let blocks = blocks.iter().map(|block| match block {
        Block::Lead(text) => format!("**{}**", plain(text)),
        Block::Heading(text) => format!("## {}", plain(text)),
        Block::Subheading(text) => format!("### {}", plain(text)),
        Block::Paragraph(text) => plain(text),
        Block::Table(rows) => {
            let rule = format!("|{}", "---|".repeat(rows[0].len()));
            [row(&rows[0]), rule].into_iter().chain(rows[1..].iter().map(row)).join("\n")
        }
        Block::Items(items) => {
            let item = |(title, lines): &(String, Vec<String>)| {
                format!("- **{}**", plain(title))
                    + &lines.iter().map(|line| format!("\n  - {}", plain(line))).join("")
            };
            items.iter().map(item).join("\n")
        }
    });
    [format!("# {TITLE}")].into_iter().chain(blocks).join("\n\n") + "\n"
}
