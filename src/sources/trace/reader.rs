//! Reads a trace, plain or gzipped. Decoding is most of a replay's work, so batches of lines are
//! decoded on other threads while the audit takes the earlier ones, in order.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{thread, vec};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::line;
use crate::core::audit::Observation;

const MAX_LINE_MIB: usize = 32;
const BUFFER: usize = 1 << 13;
/// More of them would only wait for the audit.
const MAX_DECODERS: usize = 4;
const BATCH: usize = 128 << 10;
/// How much is read ahead of the audit; one long line may exceed it.
const AHEAD: usize = 16 * BATCH;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("line {line}: {error}")]
    Read { line: u64, error: io::Error },
    #[error("line {line} is longer than the limit of {MAX_LINE_MIB} MiB")]
    TooLong { line: u64 },
    #[error(
        "line {line} is not a trace entry: {problem}. A trace has one JSON object on each line, as `serve --record` writes it"
    )]
    Malformed { line: u64, problem: String },
    #[error("it holds no entries; `karpenter-audit serve --record FILE` makes a trace")]
    Empty,
}

#[expect(clippy::large_enum_variant, reason = "nearly every line is an entry")]
enum Line {
    Entry(Observation),
    Blank,
    Malformed { problem: String, whole: bool },
    TooLong,
    Unreadable(io::Error),
}

struct Job {
    text: Vec<u8>,
    failure: Option<Line>,
    done: Sender<Vec<Line>>,
}

pub struct Reader {
    /// `None` once it has ended or failed.
    source: Option<BufReader<Box<dyn Read>>>,
    /// They take the batches in turn.
    decoders: Vec<Sender<Job>>,
    /// Each batch's size in bytes, and where its lines will arrive.
    decoding: VecDeque<(usize, Receiver<Vec<Line>>)>,
    decoded: vec::IntoIter<Line>,
    line: u64,
    entries: u64,
    /// The line in the midst of which the trace ended, as it does when its writer is killed.
    pub cut_at: Option<u64>,
}

impl Reader {
    pub fn open(source: impl Read + 'static) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(BATCH / 4, source);
        let bytes: Box<dyn Read> = if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(source))
        } else {
            Box::new(source)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            source: Some(BufReader::with_capacity(BUFFER, Box::new(text))),
            decoders: (0..cores.min(MAX_DECODERS)).map(|_| start_decoder()).collect::<io::Result<_>>()?,
            decoding: VecDeque::new(),
            decoded: Vec::new().into_iter(),
            line: 0,
            entries: 0,
            cut_at: None,
        })
    }

    pub fn next_entry(&mut self) -> Result<Option<Observation>, TraceError> {
        while self.cut_at.is_none() {
            self.line += 1;
            let line = self.line;
            match self.next_line() {
                None => break,
                Some(Line::Entry(observation)) => {
                    self.entries += 1;
                    return Ok(Some(observation));
                }
                Some(Line::Blank) => {}
                Some(Line::Malformed { whole: false, .. }) if self.entries > 0 => self.cut_at = Some(line),
                Some(Line::Malformed { problem, .. }) => return Err(TraceError::Malformed { line, problem }),
                Some(Line::TooLong) => return Err(TraceError::TooLong { line }),
                Some(Line::Unreadable(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.cut_at = Some(line)
                }
                Some(Line::Unreadable(error)) => return Err(TraceError::Read { line, error }),
            }
        }
        if self.entries == 0 { Err(TraceError::Empty) } else { Ok(None) }
    }

    fn next_line(&mut self) -> Option<Line> {
        while self.decoded.len() == 0 {
            self.read_ahead();
            let (_, lines) = self.decoding.pop_front()?;
            self.decoded = lines.recv().expect("a decoder ends only with the reader").into_iter();
        }
        self.decoded.next()
    }

    fn read_ahead(&mut self) {
        while self.decoding.iter().map(|(bytes, _)| bytes).sum::<usize>() < AHEAD
            && let Some(source) = &mut self.source
        {
            let (text, failure) = read_batch(source);
            if text.len() < BATCH || failure.is_some() {
                self.source = None;
            }
            let (done, lines) = mpsc::channel();
            self.decoding.push_back((text.len(), lines));
            _ = self.decoders[0].send(Job { text, failure, done });
            self.decoders.rotate_left(1);
        }
    }
}

fn start_decoder() -> io::Result<Sender<Job>> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let work = |job: Job| _ = job.done.send(decode(&job.text).chain(job.failure).collect());
    thread::Builder::new().spawn(move || queue.into_iter().for_each(work))?;
    Ok(jobs)
}

/// The next lines, and what kept the one after them from being read.
fn read_batch(source: &mut impl BufRead) -> (Vec<u8>, Option<Line>) {
    let mut text = Vec::with_capacity(BATCH + BUFFER);
    let read = source.take(BATCH as u64).read_to_end(&mut text);
    let last_line = |text: &[u8]| memchr::memrchr(b'\n', text).map_or(0, |end| end + 1);
    let room = (MAX_LINE_MIB << 20) - (text.len() - last_line(&text));
    let rest =
        |length| if length < BATCH { Ok(0) } else { source.take(room as u64).read_until(b'\n', &mut text) };
    let failure = match read.and_then(rest) {
        Ok(length) if length < room || text.ends_with(b"\n") => return (text, None),
        Ok(_) => Line::TooLong,
        Err(error) => Line::Unreadable(error),
    };
    text.truncate(last_line(&text));
    (text, Some(failure))
}

fn decode(mut text: &[u8]) -> impl Iterator<Item = Line> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text);
        let bytes =
            text.split_off(..end.map_or(text.len(), |end| end + 1)).filter(|bytes| !bytes.is_empty())?;
        Some(match bytes.trim_ascii() {
            [] => Line::Blank,
            _ => line::parse(bytes)
                .map_or_else(|problem| Line::Malformed { problem, whole: end.is_some() }, Line::Entry),
        })
    })
}
