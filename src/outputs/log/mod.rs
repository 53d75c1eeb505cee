//! The log. Terminations are data and go to standard output; all else goes to standard error.

mod stream;

use std::io::{self, Write};

use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use self::stream::Stream;
use crate::core::answers::impact::Outage;
use crate::core::audit::history::Loosened;
use crate::core::audit::terminations::Termination;
use crate::core::basics::text::{printable, printable_json};
use crate::core::basics::time::{Time, stamp};
use crate::outputs::json;
use crate::outputs::words::{Reader, loosening, outages};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Makes each message printable on its way out, whoever logged it.
#[derive(Clone)]
struct Messages {
    stream: Stream,
    format: Format,
}

/// `tracing` writes each message in one call.
impl Write for Messages {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(message);
        let line = match self.format {
            Format::Text => printable(text.trim_end_matches('\n')) + "\n",
            Format::Json => printable_json(text.into_owned()),
        };
        self.stream.send(line.as_bytes());
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the stream of the messages.
pub fn init(level: LevelFilter, format: Format) -> Stream {
    let messages = Stream::start(io::stderr());
    let writer = Messages { stream: messages.clone(), format };
    // Libraries log whole URLs and errors, which may hold secrets, so they are silent at every level.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(move || writer.clone())
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    messages
}

/// Standard output is for terminations alone, so this is a message.
pub fn outage(outage: &Outage, now: Time) {
    tracing::warn!(
        namespace = &*outage.namespace,
        workload = &*outage.workload,
        from = stamp(outage.from),
        to = outage.to.map(stamp),
        nodeclaims = outage.nodeclaims.join(","),
        cause = <&str>::from(outage.cause),
        "outage: {}",
        outages::summary(outage, Reader::at(now))
    );
}

pub fn loosened(one: &Loosened, now: Time) {
    tracing::warn!(
        nodepool = &*one.nodepool,
        manager = one.write.manager.as_deref(),
        freeze_lifted = one.loosening.lifts_freeze,
        "loosened: {}",
        loosening::summary(one, Reader::at(now))
    );
}

pub struct TerminationLog {
    pub stream: Stream,
    is_dropping: bool,
}

impl TerminationLog {
    pub fn new(stream: Stream) -> Self {
        Self { stream, is_dropping: false }
    }

    /// Takes in a termination that is new or has changed. Only what is announced gets a line.
    pub fn note(&mut self, time: Time, termination: &Termination, announce: bool) {
        #[derive(Serialize)]
        struct Line<'a> {
            time: Time,
            level: &'static str,
            #[serde(flatten)]
            termination: &'a Termination,
        }
        // A suspicion is listed at once, but its line waits for a deletion that may never come.
        if termination.suspected.is_some()
            && termination.deleted_at.is_none()
            && termination.unmarked_at.is_none()
        {
            tracing::warn!("NodeClaim {}: {}", termination.nodeclaim, termination.explanation);
        }
        if !announce {
            return;
        }
        let line =
            Line { time, level: if termination.looks_unlawful() { "WARN" } else { "INFO" }, termination };
        let sent = self.stream.send((json::compact(&line) + "\n").as_bytes());
        if !std::mem::replace(&mut self.is_dropping, !sent) && !sent {
            tracing::error!(
                "standard output is not being read, so terminations are being dropped from the log. The HTTP API still lists them"
            );
        }
    }
}
