//! The command line. Each command has its own file.

mod asked;
mod completions;
mod demo;
mod diff;
mod explain;
mod fix;
mod fleet;
mod help;
mod input;
mod lint;
mod lookup;
mod plan;
mod release;
mod replay;
mod report;
mod risks;
mod rollout;
mod safe;
mod serve;
mod why;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::bail;
use chrono::{TimeDelta, Utc};
use clap::{Parser, Subcommand};

use crate::core::audit::judge::MAX_GRACE;
use crate::core::basics::time::Time;
use crate::core::basics::typed::{self, When};
use crate::core::karpenter::release::NEWEST;
use crate::outputs::json;
use crate::outputs::reporters::{Form, Report};
use crate::outputs::terminal::Screen;

/// Show what Karpenter's disruption budgets allow, and check that Karpenter kept to them for each
/// node that it removed, without ever writing to the cluster
#[derive(Parser)]
#[command(name = "karpenter-audit", version, long_version = long_version(), after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn long_version() -> &'static str {
    format!("{}\nIt knows Karpenter up to {}.", env!("CARGO_PKG_VERSION"), NEWEST).leak()
}

const EXAMPLES: &str = "\
Examples:
  # See what disruption will hurt in the current cluster.
  karpenter-audit risks
  # See what the budgets allow, hour by hour.
  karpenter-audit explain pools.yaml
  # Find mistakes in the budgets.
  karpenter-audit lint pools.yaml
  # Write the budgets for a maintenance window.
  karpenter-audit plan --window 'mon-fri 08:00-16:00 Europe/Berlin'
  # See whether a branch allows more disruption.
  karpenter-audit diff git:main .
  # Ask why a node was removed, or why it is still there.
  karpenter-audit why NODE
  # Try the exporter and its status page without a cluster.
  karpenter-audit demo

The exit status is 0 if all is well, 1 for findings or violations, and 2 if the command could not do its job.";

#[derive(Subcommand)]
enum Command {
    Risks(risks::Risks),
    Explain(explain::Explain),
    Lint(lint::Lint),
    Plan(plan::Plan),
    Safe(safe::Safe),
    Diff(diff::Diff),
    Why(why::Why),
    Rollout(rollout::Rollout),
    Report(report::Report),
    Serve(serve::Serve),
    Demo(demo::Demo),
    Replay(replay::Replay),
    Completions(completions::Completions),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// The exit status of a command that did not fail outright.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Fine = 0,
    Findings = 1,
    Incomplete = 2,
}

pub fn run() -> ExitCode {
    let result = match help::parse().command {
        Command::Risks(command) => command.run(),
        Command::Why(command) => command.run(),
        Command::Rollout(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Lint(command) => command.run(),
        Command::Plan(command) => command.run(),
        Command::Safe(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    let outcome = result.unwrap_or_else(|error| {
        tell("error", format!("{error:#}"));
        Outcome::Incomplete
    });
    ExitCode::from(outcome as u8)
}

/// A message for the person, on standard error.
fn tell(level: &str, message: impl std::fmt::Display) {
    let mut out = Screen::stderr();
    // One line suits a log; a person gets it wrapped.
    if out.is_sized() {
        out.paragraph(&format!("{level}: "), &message.to_string());
    } else {
        out.verbatim(&format!("{level}: {message}"));
    }
    _ = io::stderr().write_all(out.into_text().as_bytes());
}

/// Data, on standard output. A reader such as `head` may leave early.
fn print(text: &str) -> io::Result<()> {
    unless_left(anstream::stdout().write_all(text.as_bytes()))
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print_as_it_is(&(json::pretty(value) + "\n"))
}

fn print_report(report: &Report, form: Form) -> io::Result<()> {
    if form == Form::Text { print(&report.render(form)) } else { print_as_it_is(&report.render(form)) }
}

/// For text without colours, which need not be searched for them.
fn print_as_it_is(text: &str) -> io::Result<()> {
    unless_left(io::stdout().write_all(text.as_bytes()))
}

fn unless_left(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// One thread is plenty, and keeps the memory small.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// For `--at`, where a length of time counts on from now.
fn parse_at(text: &str) -> Result<Time, String> {
    Ok(When::parse(text)?.after(Utc::now()))
}

fn parse_grace(text: &str) -> anyhow::Result<TimeDelta> {
    let grace = typed::length(text).map_err(anyhow::Error::msg)?;
    if !(TimeDelta::minutes(1)..=MAX_GRACE).contains(&grace) {
        bail!(
            "it must be between 1m and 1h. Less than a minute would not allow for clock skew and delayed watch events"
        );
    }
    Ok(grace)
}
