//! A report as one file, with no script and no outside asset.

use maud::{DOCTYPE, PreEscaped, html};

use super::{Block, TITLE};
use crate::core::basics::text::printable;

const STYLE: &str = include_str!("print.css");

pub fn render(blocks: &[Block]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (TITLE) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (TITLE) }
                @for block in blocks {
                    @match block {
                        Block::Lead(text) => p.lead { (printable(text)) },
                        Block::Heading(text) => h2 { (printable(text)) },
                        Block::Subheading(text) => h3 { (printable(text)) },
                        Block::Paragraph(text) => p { (printable(text)) },
                        Block::Table(rows) => .table { table {
                            thead { tr { @for cell in &rows[0] { th { (cell) } } } }
                            tbody { @for row in &rows[1..] { tr { @for cell in row { td { (printable(cell)) } } } } }
                        } },
                        Block::Items(items) => ul {
                            @for (title, lines) in items { li { b { (printable(title)) } @for line in lines { br; (printable(line)) } } }
                        },
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}
