//! The text of a user's file, in which findings have their place.

use std::ops::Range;
use std::rc::Rc;

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: String, text: String) -> Rc<Self> {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Rc::new(Self { name, text, line_starts })
    }

    /// The number of the line that holds this byte, from 1, and that line's bytes.
    pub fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let number = self.line_starts.partition_point(|start| *start <= offset);
        let start = self.line_starts[number - 1];
        (number, start..start + self.text[start..].lines().next().map_or(0, str::len))
    }
}
