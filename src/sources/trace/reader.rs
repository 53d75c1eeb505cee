//! Reads a trace, plain or gzipped.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::batches::{self, Line, MAX_LINE_MIB};
use crate::core::audit::Observation;

const BUFFER: usize = 1 << 15;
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

pub struct Reader {
    lines: Box<dyn Iterator<Item = Line>>,
    line: u64,
    entries: u64,
    /// The line in the midst of which the trace ended, as it does when its writer is killed.
    pub cut_at: Option<u64>,
}

impl Reader {
    pub fn open(source: impl Read + Send + 'static) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(BUFFER, source);
        let bytes: Box<dyn Read + Send> = if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(source))
        } else {
            Box::new(source)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { lines: Box::new(batches::lines(text)?), line: 0, entries: 0, cut_at: None })
    }

    pub fn next_entry(&mut self) -> Result<Option<Observation>, TraceError> {
        while self.cut_at.is_none() {
            self.line += 1;
            let line = self.line;
            match self.lines.next() {
                None => break,
                Some(Line::Entry(observation)) => {
                    self.entries += 1;
                    return Ok(Some(observation));
                }
                Some(Line::Blank(lines)) => self.line += lines - 1,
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
}
