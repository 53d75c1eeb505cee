//! Reads the arguments, with help that fits the terminal and errors that are safe to show.

use std::io::{self, Write};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches};

use super::Cli;
use crate::outputs::terminal::Screen;

const TEMPLATE: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}";

/// It ends the process after the help, the version or a mistake in the arguments.
pub(super) fn parse() -> Cli {
    let matches = fitted(Cli::command()).mut_subcommands(fitted).try_get_matches();
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|error| {
        if error.use_stderr() && error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            let status = error.exit_code();
            tell_mistake(&without_url(error).to_string());
            std::process::exit(status);
        }
        error.exit()
    })
}

/// clap quotes a bad argument, and a URL may hold a password or a token.
fn without_url(mut error: clap::Error) -> clap::Error {
    let argument = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let hidden = ContextValue::String("...".into());
    if error.kind() == ErrorKind::ValueValidation && argument.ends_with("<URL>") {
        error.insert(ContextKind::InvalidValue, hidden);
    } else if let Some((scheme, _)) = argument.split_once("://") {
        error.insert(ContextKind::InvalidArg, ContextValue::String(format!("{scheme}://...")));
    }
    error
}

/// clap does not wrap its errors, and it quotes a bad argument as it is, control characters included.
fn tell_mistake(message: &str) {
    let mut out = Screen::stderr();
    for line in message.lines() {
        let text = line.trim_start();
        if out.is_sized() && !text.starts_with("Usage:") {
            out.paragraph(&line[..line.len() - text.len()], text);
        } else {
            out.verbatim(line);
        }
    }
    _ = io::stderr().write_all(out.into_text().as_bytes());
}

/// clap would wrap the examples after the help, so they move into the template, which it leaves alone.
fn fitted(command: Command) -> Command {
    let mut out = Screen::stdout();
    // The value of a variable may be a secret.
    let command = command.term_width(out.width()).mut_args(|argument| argument.hide_env_values(true));
    let Some(examples) = command.get_after_help().map(ToString::to_string) else { return command };
    for line in examples.lines() {
        match line.strip_prefix("  # ") {
            Some(comment) => out.comment("  ", comment),
            None if line.starts_with("  ") => out.verbatim(line),
            None => out.paragraph("", line),
        }
    }
    command.after_help(None::<&str>).help_template(format!("{TEMPLATE}\n\n{}", out.into_text()))
}
