//! Reads a trace, plain or gzipped.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::line;
use crate::core::basics::time::Time;
use crate::sources::Input;

const MAX_LINE_MIB: usize = 32;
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
    text: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    line: u64,
    entries: u64,
    /// The line in the midst of which the trace ended, as it does when its writer is killed.
    pub cut_at: Option<u64>,
}

impl Reader {
    pub fn open(source: impl Read + 'static) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(BUFFER, source);
        let bytes: Box<dyn Read> = if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(source))
        } else {
            Box::new(source)
        };
        let text = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        Ok(Self {
            text: BufReader::with_capacity(BUFFER, text),
            bytes: Vec::new(),
            line: 0,
            entries: 0,
            cut_at: None,
        })
    }

    pub fn next_entry(&mut self) -> Result<Option<(Time, Input)>, TraceError> {
        while self.cut_at.is_none() {
            self.line += 1;
            self.bytes.clear();
            let (line, limit) = (self.line, MAX_LINE_MIB << 20);
            let read = self.text.by_ref().take(limit as u64).read_until(b'\n', &mut self.bytes);
            let whole = self.bytes.ends_with(b"\n");
            match read {
                Ok(0) => break,
                Ok(length) if length == limit && !whole => return Err(TraceError::TooLong { line }),
                Ok(_) if self.bytes.trim_ascii().is_empty() => {}
                Ok(_) => match line::parse(&self.bytes) {
                    Ok(entry) => {
                        self.entries += 1;
                        return Ok(Some(entry));
                    }
                    Err(_) if !whole && self.entries > 0 => self.cut_at = Some(line),
                    Err(problem) => return Err(TraceError::Malformed { line, problem }),
                },
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.cut_at = Some(line),
                Err(error) => return Err(TraceError::Read { line, error }),
            }
        }
        if self.entries == 0 { Err(TraceError::Empty) } else { Ok(None) }
    }
}
