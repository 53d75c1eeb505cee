//! Writes a trace on a thread of its own, so that a slow or full disk cannot hold up the audit.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use chrono::SecondsFormat;
use flate2::Compression;
use flate2::write::GzEncoder;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::{Value, json};

use crate::core::audit::observation::{Assurance, Current};
use crate::core::basics::time::Time;
use crate::sources::Input;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many bytes may wait for the disk.
const QUEUE: usize = 16 << 20;
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// With the room that it takes in the queue.
type Line = (String, OwnedSemaphorePermit);

pub struct Recorder {
    /// `None` once recording has stopped. It never resumes: a hole would falsify the trace.
    lines: Option<Sender<Line>>,
    room: Arc<Semaphore>,
    writer: JoinHandle<()>,
    /// 1 until recording stops.
    pub up: Gauge,
}

impl Recorder {
    /// An earlier recording at `path` is moved aside, never overwritten.
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            let aside =
                (1..).map(|number| path.with_added_extension(number.to_string())).find(|name| !name.exists());
            let aside = aside.unwrap_or_default();
            fs::rename(path, &aside)?;
            tracing::info!("moved the earlier recording to {}", aside.display());
        }
        let file = BufWriter::new(create_private(path)?);
        let output: Box<dyn Write + Send> = match path.extension() {
            Some(extension) if extension == "gz" => Box::new(GzEncoder::new(file, Compression::fast())),
            _ => Box::new(file),
        };
        let (lines, queue) = mpsc::channel();
        let path = PathBuf::from(path);
        let up = Gauge::default();
        up.set(1);
        let writer_is_up = up.clone();
        let writer = thread::spawn(move || {
            if let Err(error) = write_all(&queue, output) {
                writer_is_up.set(0);
                tracing::error!(
                    "recording to {} stopped: {error}. The audit continues. Free some disk space and restart the exporter to record again",
                    path.display()
                );
            }
        });
        Ok(Self { lines: Some(lines), room: Arc::new(Semaphore::new(QUEUE)), writer, up })
    }

    pub fn record(&mut self, at: Time, input: &Input) {
        if self.lines.is_none() {
            return;
        }
        let at = at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let line = match input {
            Input::Changed(change, object) => json!({"at": at, "type": change, "object": object.to_json()}),
            Input::Synced(kind) => json!({"at": at, "type": "SYNCED", "kind": kind}),
            Input::Gap(kind, error) => json!({"at": at, "type": "GAP", "kind": kind, "error": error}),
            Input::Interrupted(kind, error) => {
                json!({"at": at, "type": "INTERRUPTED", "kind": kind, "error": error})
            }
            Input::Scrape(body, _) => json!({"at": at, "type": "SCRAPE", "body": body}),
            Input::ScrapeFailed(error) => json!({"at": at, "type": "SCRAPE_FAILED", "error": error}),
            Input::Started(assurance) => {
                let (proofs, currency) = (*assurance >= Assurance::Checks, *assurance == Assurance::Currency);
                json!({"at": at, "type": "STARTED", "proofs": proofs, "currency": currency})
            }
            Input::Current(Current { kind, as_of, clock_offset }) => {
                let offset = clock_offset.num_milliseconds();
                json!({"at": at, "type": "CURRENT", "kind": kind, "as_of": as_of, "clock_offset_ms": offset})
            }
            Input::Named(name) => json!({"at": at, "type": "CLUSTER", "name": name}),
            Input::CheckPassed { pool, as_of } => {
                json!({"at": at, "type": "PROOF", "nodepool": pool, "as_of": as_of})
            }
            Input::CheckFailed { pool, error } => {
                json!({"at": at, "type": "PROOF_FAILED", "nodepool": pool, "error": error})
            }
            Input::TimePassed => json!({"at": at, "type": "TICK"}),
            Input::Identified(_) => return,
        };
        self.send(&line);
    }

    fn send(&mut self, line: &Value) {
        let Some(lines) = &self.lines else { return };
        let line = line.to_string();
        let room = self.room.clone().try_acquire_many_owned(line.len() as u32);
        let room = room.inspect_err(|_| {
            tracing::error!("recording stopped: the disk is too slow to keep up. The audit continues")
        });
        if !room.is_ok_and(|room| lines.send((line, room)).is_ok()) {
            self.lines = None;
            self.up.set(0);
        }
    }

    /// Waits until all is written.
    pub fn close(self) {
        drop(self.lines);
        _ = self.writer.join();
    }
}

/// A recording has the names of nodes and pods, and the text of Events, so only its owner may read it.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        // An empty file that is already there would keep its mode. A pipe or a device is not ours to change.
        if path.is_file() {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
        options.mode(0o600);
    }
    options.write(true).create(true).truncate(true).open(path)
}

fn write_all(queue: &Receiver<Line>, mut output: impl Write) -> io::Result<()> {
    let mut flushed = Instant::now();
    let mut unflushed = false;
    loop {
        match queue.recv_timeout(FLUSH_EVERY) {
            Ok((line, _room)) => {
                writeln!(output, "{line}")?;
                unflushed = true;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return output.flush(),
        }
        if unflushed && flushed.elapsed() >= FLUSH_EVERY {
            output.flush()?;
            (flushed, unflushed) = (Instant::now(), false);
        }
    }
}
