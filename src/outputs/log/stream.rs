//! Standard output or standard error, written by a thread of its own: a pipe that nobody reads must
//! hold up neither the audit nor its exit.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

/// Room for every node of a large cluster going at once. Past it, lines are dropped.
const QUEUE: usize = 16_384;

#[derive(Clone, Debug)]
pub struct Stream {
    lines: Sender<Box<[u8]>>,
    waiting: Arc<AtomicUsize>,
    pub dropped: Counter,
}

impl Stream {
    pub fn start(mut output: impl Write + Send + 'static) -> Self {
        let (lines, queue) = mpsc::channel::<Box<[u8]>>();
        let stream = Self { lines, waiting: Arc::default(), dropped: Counter::default() };
        let (waiting, dropped) = (stream.waiting.clone(), stream.dropped.clone());
        thread::spawn(move || {
            for line in queue {
                // A reader that has gone away is no reason to stop auditing.
                if output.write_all(&line).and_then(|()| output.flush()).is_err() {
                    dropped.inc();
                }
                waiting.fetch_sub(1, Ordering::Release);
            }
        });
        stream
    }

    /// Never waits. False if the line was dropped.
    pub fn send(&self, line: &[u8]) -> bool {
        let has_room = self.waiting.fetch_add(1, Ordering::Relaxed) < QUEUE;
        let sent = has_room && self.lines.send(line.into()).is_ok();
        if !sent {
            self.waiting.fetch_sub(1, Ordering::Relaxed);
            self.dropped.inc();
        }
        sent
    }

    /// Waits until all is written, or for this long. Returns how many lines are left.
    pub fn drain(&self, patience: Duration) -> usize {
        let started = Instant::now();
        while self.waiting.load(Ordering::Acquire) > 0 && started.elapsed() < patience {
            thread::sleep(Duration::from_millis(5));
        }
        self.waiting.load(Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_pipe_that_nobody_reads_drops_what_does_not_fit_and_keeps_the_rest_in_order() {
        let (reader, writer) = io::pipe().unwrap();
        let stream = Stream::start(writer);
        let line = |number: usize| format!("{number:0999}\n");
        let kept: String = (0..2 * QUEUE).map(line).filter(|line| stream.send(line.as_bytes())).collect();
        assert!(stream.dropped.get() > 0 && stream.drain(Duration::ZERO) > 0);
        assert_eq!(stream.dropped.get() as usize + kept.lines().count(), 2 * QUEUE);
        drop(stream);
        assert!(io::read_to_string(reader).unwrap() == kept);
    }
}
