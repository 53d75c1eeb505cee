//! The forms of `report`. Text, Markdown and HTML all show the blocks of one `outline`.

mod csv;
mod html;
mod json;
mod markdown;
mod outline;
mod text;

use crate::core::evidence::report::FleetReport;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    #[value(alias = "table")]
    Text,
    Json,
    /// One table for a spreadsheet
    Csv,
    #[value(alias = "md")]
    Markdown,
    /// One file that needs no other, made to be printed
    Html,
}

/// Every string in it is plain text.
enum Block {
    /// The sentence that sums up what follows.
    Lead(String),
    Heading(String),
    Subheading(String),
    Paragraph(String),
    /// Its first row is the header.
    Table(Vec<Vec<String>>),
    /// Each has a title, and lines below it.
    Items(Vec<(String, Vec<String>)>),
}

const TITLE: &str = "Karpenter disruption report";

pub fn render(report: &FleetReport, form: Form) -> anyhow::Result<String> {
    Ok(match form {
        Form::Text => text::render(&outline::of(report)),
        Form::Json => json::render(report),
        Form::Csv => csv::render(report)?,
        Form::Markdown => markdown::render(&outline::of(report)),
        Form::Html => html::render(&outline::of(report)),
    })
}
