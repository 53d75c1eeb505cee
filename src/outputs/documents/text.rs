//! A report for the terminal.

use super::Block;
use crate::outputs::terminal::{BOLD, Screen};

pub fn render(blocks: &[Block]) -> String {
    let mut out = Screen::stdout();
    for (index, block) in blocks.iter().enumerate() {
        let follows_lead = matches!(blocks[..index], [.., Block::Lead(_)]);
        if matches!(block, Block::Paragraph(_)) || matches!(block, Block::Table(_)) && follows_lead {
            out.blank();
        }
        match block {
            Block::Lead(text) => out.styled(BOLD, "", text),
            Block::Heading(text) => out.heading(&format!("== {text} ==")),
            Block::Subheading(text) => out.heading(text),
            Block::Paragraph(text) => out.paragraph("", text),
            Block::Table(rows) => out.table("  ", rows),
            Block::Items(items) => {
                for (title, lines) in items {
                    out.paragraph("  - ", title);
                    lines.iter().for_each(|line| out.paragraph("    ", line));
                }
            }
        }
    }
    out.into_text()
}
