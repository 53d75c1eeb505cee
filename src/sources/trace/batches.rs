//! Reading and decoding are most of a replay's work, so other threads do them, a batch of lines
//! each, while the audit takes the earlier batches in order.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::line;
use crate::core::audit::Observation;

pub const MAX_LINE_MIB: usize = 32;
/// More of them would only wait for the audit.
const MAX_THREADS: usize = 4;
/// In bytes. It stays in the processor's cache.
const BATCH: usize = 128 << 10;
/// How many batches may wait for the audit.
const AHEAD: usize = 16;

#[expect(clippy::large_enum_variant, reason = "nearly every line is an entry")]
pub enum Line {
    Entry(Observation),
    /// So many in a row.
    Blank(u64),
    Malformed {
        problem: String,
        whole: bool,
    },
    TooLong,
    Unreadable(io::Error),
}

/// Whoever holds it reads the next batch, and takes the next place in the queue.
struct Turn<R> {
    text: BufReader<R>,
    queue: SyncSender<Receiver<Vec<Line>>>,
}

/// The threads end with the text, or soon after the iterator is dropped.
pub fn lines(text: impl Read + Send + 'static) -> io::Result<impl Iterator<Item = Line>> {
    let (queue, batches) = mpsc::sync_channel(AHEAD);
    let turn = Arc::new(Mutex::new(Some(Turn { text: BufReader::new(text), queue })));
    for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
        let (turn, mut buffer) = (turn.clone(), Vec::new());
        thread::Builder::new().spawn(move || while take_turn(&turn, &mut buffer).is_some() {})?;
    }
    Ok(batches.into_iter().flat_map(|batch| batch.recv().expect("a thread that reads the trace panicked")))
}

fn take_turn(shared: &Mutex<Option<Turn<impl Read>>>, buffer: &mut Vec<u8>) -> Option<()> {
    let mut held = shared.lock().ok()?;
    let (turn, (done, batch)) = (held.as_mut()?, mpsc::channel());
    turn.queue.send(batch).ok()?;
    let failure = read_batch(&mut turn.text, buffer);
    if buffer.len() < BATCH || failure.is_some() {
        *held = None;
    }
    // Huge lines are taken one at a time, or the memory would grow with the threads.
    let _held = (buffer.len() > AHEAD * BATCH).then_some(held);
    let mut lines = decode(buffer);
    lines.extend(failure);
    buffer.clear();
    buffer.shrink_to(2 * BATCH);
    done.send(lines).ok()
}

/// Reads whole lines, and says what kept the one after them from being read.
fn read_batch(source: &mut impl BufRead, text: &mut Vec<u8>) -> Option<Line> {
    let read = source.take(BATCH as u64).read_to_end(text);
    let last_line = |text: &[u8]| memchr::memrchr(b'\n', text).map_or(0, |end| end + 1);
    let room = (MAX_LINE_MIB << 20) - (text.len() - last_line(text));
    let rest = |length| if length < BATCH { Ok(0) } else { source.take(room as u64).read_until(b'\n', text) };
    let failure = match read.and_then(rest) {
        Ok(length) if length < room || text.ends_with(b"\n") => return None,
        Ok(_) => Line::TooLong,
        Err(error) => Line::Unreadable(error),
    };
    text.truncate(last_line(text));
    Some(failure)
}

/// A short line takes far more room once it is decoded, so only entries are kept one by one.
fn decode(mut text: &[u8]) -> Vec<Line> {
    let mut lines = Vec::new();
    while !text.is_empty() && !matches!(lines.last(), Some(Line::Malformed { .. })) {
        let end = memchr::memchr(b'\n', text);
        let bytes;
        (bytes, text) = text.split_at(end.map_or(text.len(), |end| end + 1));
        match (bytes.trim_ascii(), lines.last_mut()) {
            ([], Some(Line::Blank(in_a_row))) => *in_a_row += 1,
            ([], _) => lines.push(Line::Blank(1)),
            _ => lines.push(
                line::parse(bytes)
                    .map_or_else(|problem| Line::Malformed { problem, whole: end.is_some() }, Line::Entry),
            ),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_lines_do_not_pile_up() {
        let text = format!("{}{}", "\r\n".repeat(9_000), "y\n".repeat(9_000));
        let lines = decode(text.as_bytes());
        assert!(matches!(lines[..], [Line::Blank(9_000), Line::Malformed { whole: true, .. }]));
    }
}
