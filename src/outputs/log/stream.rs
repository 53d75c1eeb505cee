//! Standard output or standard error, written by a thread of its own: a pipe that nobody reads must
//! hold up neither the audit nor its exit.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// In bytes: room for every node of a large cluster going at once. Past it, lines are dropped.
const QUEUE: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Stream {
    lines: Sender<(Box<[u8]>, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    waiting: Arc<AtomicUsize>,
    pub dropped: Counter,
}

impl Stream {
    pub fn start(mut output: impl Write + Send + 'static) -> Self {
        let (lines, queue) = mpsc::channel();
        let stream = Self {
            lines,
            room: Arc::new(Semaphore::new(QUEUE)),
            waiting: Arc::default(),
            dropped: Counter::default(),
        };
        let (waiting, dropped) = (stream.waiting.clone(), stream.dropped.clone());
        thread::spawn(move || {
            for (line, _room) in queue {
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
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let room = self.room.clone().try_acquire_many_owned(line.len() as u32);
        let sent = room.is_ok_and(|room| self.lines.send((line.into(), room)).is_ok());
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
        let kept: String = (0..QUEUE / 500).map(line).filter(|line| stream.send(line.as_bytes())).collect();
        assert!(stream.dropped.get() > 0 && stream.drain(Duration::ZERO) > 0);
        assert_eq!(stream.dropped.get() as usize + kept.lines().count(), QUEUE / 500);
        drop(stream);
        assert!(io::read_to_string(reader).unwrap() == kept);
    }
}
