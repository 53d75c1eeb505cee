//! Reads a trace line by line, plain or gzipped.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde_json::value::{RawValue, Value};

use crate::core::time::{self, Time};
use crate::sources::object::KubeObject;
use crate::sources::{Change, Input};

const MAX_LINE_MIB: u64 = 32;
const BUFFER: usize = 1 << 16;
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

#[derive(Deserialize)]
struct Line<'a, O, T> {
    #[serde(borrow)]
    at: Cow<'a, str>,
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    object: Option<O>,
    kind: Option<T>,
    body: Option<T>,
    error: Option<T>,
}

pub struct Reader<R> {
    source: R,
    text: Vec<u8>,
    line: u64,
    entries: u64,
    /// The line in the midst of which the trace ended, as it does when its writer is killed.
    pub cut_at: Option<u64>,
}

impl Reader<Box<dyn BufRead>> {
    pub fn open(source: impl Read + 'static) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(BUFFER, source);
        let bytes: Box<dyn Read> = if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(source))
        } else {
            Box::new(source)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let source = Box::new(BufReader::with_capacity(BUFFER, text));
        Ok(Self { source, text: Vec::new(), line: 0, entries: 0, cut_at: None })
    }
}

impl<R: BufRead> Reader<R> {
    pub fn next_entry(&mut self) -> Result<Option<(Time, Input)>, TraceError> {
        while self.cut_at.is_none() {
            self.text.clear();
            self.line += 1;
            let line = self.line;
            match self.source.by_ref().take(MAX_LINE_MIB << 20).read_until(b'\n', &mut self.text) {
                Ok(0) => break,
                Ok(length) if length as u64 == MAX_LINE_MIB << 20 => {
                    return Err(TraceError::TooLong { line });
                }
                Ok(_) if self.text.trim_ascii().is_empty() => {}
                Ok(_) => match parse(&self.text) {
                    Ok(entry) => {
                        self.entries += 1;
                        return Ok(Some(entry));
                    }
                    Err(_) if self.entries > 0 && !self.text.ends_with(b"\n") => self.cut_at = Some(line),
                    Err(problem) => return Err(TraceError::Malformed { line, problem }),
                },
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.cut_at = Some(line),
                Err(error) => return Err(TraceError::Read { line, error }),
            }
        }
        if self.entries == 0 { Err(TraceError::Empty) } else { Ok(None) }
    }
}

fn parse(bytes: &[u8]) -> Result<(Time, Input), String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    let line = match serde_json::from_str::<Line<Box<KubeObject>, String>>(text) {
        Ok(line) => line,
        Err(_) => parse_leniently(text)?,
    };
    let at = time::parse(&line.at).map_err(|error| error.to_string())?;
    let missing = |field: &str| format!("{} has no `{field}`", line.r#type);
    let changed = |change, object: Option<_>| {
        object.map(|object| Input::Changed(change, object)).ok_or_else(|| missing("object"))
    };
    let kind = || line.kind.as_deref().map(|kind| kind.parse().ok()).ok_or_else(|| missing("kind"));
    let input = match &*line.r#type {
        "ADDED" => changed(Change::Added, line.object)?,
        "MODIFIED" => changed(Change::Modified, line.object)?,
        "DELETED" => changed(Change::Deleted, line.object)?,
        "SYNCED" => kind()?.map_or(Input::Other, Input::Synced),
        "GAP" => kind()?.map_or(Input::Other, |kind| Input::Gap(kind, line.error)),
        "SCRAPE" => Input::Scrape(line.body.ok_or_else(|| missing("body"))?),
        "SCRAPE_FAILED" => Input::ScrapeFailed(line.error.unwrap_or_else(|| "the scrape failed".into())),
        _ => Input::Other,
    };
    Ok((at, input))
}

/// For an object that does not decode, or a type of line whose fields mean something else.
fn parse_leniently(text: &str) -> Result<Line<'_, Box<KubeObject>, String>, String> {
    let line: Line<&RawValue, &RawValue> = serde_json::from_str(text.trim_end())
        .map_err(|error| error.to_string().replace("line 1 column", "column"))?;
    // Such an object could not even be named in a warning.
    if let Some(Err(error)) = line.object.map(|raw| serde_json::from_str::<Value>(raw.get())) {
        return Err(format!("its object cannot be read within the limit of 128 levels of nesting: {error}"));
    }
    let string = |raw: Option<&RawValue>| serde_json::from_str(raw?.get()).ok();
    Ok(Line {
        at: line.at,
        r#type: line.r#type,
        object: line.object.map(|raw| Box::new(KubeObject::decode(raw.get()))),
        kind: string(line.kind),
        body: string(line.body),
        error: string(line.error),
    })
}
