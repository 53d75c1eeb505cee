//! Text for people, made to be read without colour and in a narrow window.

pub mod explain;
pub mod plan;
pub mod replay;
pub mod report;
pub mod risks;
pub mod rollout;
pub mod safety;
mod screen;
pub mod script;
pub mod upgrade;
mod week;
pub mod why;
pub mod workload;

use anstyle::Style;

pub use self::screen::Screen;
use crate::core::audit::terminations::Termination;

pub const BOLD: Style = Style::new().bold();

fn verdict(termination: &Termination) -> String {
    match termination.suspected {
        Some(violation) => format!("{} (suspected {violation})", termination.verdict),
        None => termination.verdict.to_string(),
    }
}
