//! One line of Prometheus's text format.

use std::borrow::Cow;

pub struct Sample<'a> {
    labels: Vec<(&'a str, Cow<'a, str>)>,
    pub value: f64,
}

impl<'a> Sample<'a> {
    /// Reads what follows the name: `{label="value",…} 1 [timestamp]`.
    pub fn parse(mut rest: &'a str) -> Option<Self> {
        let mut labels = Vec::with_capacity(8);
        if let Some(inside) = rest.strip_prefix('{') {
            rest = inside.trim_start();
            while !rest.starts_with('}') {
                let (name, after) = rest.split_once("=\"")?;
                let (value, after) = quoted(after)?;
                labels.push((name, value));
                rest = after.trim_start_matches([',', ' ']);
            }
            rest = &rest[1..];
        }
        Some(Self { labels, value: rest.split_whitespace().next()?.parse().ok()? })
    }

    pub fn label(&self, wanted: &str) -> Option<&str> {
        self.labels.iter().find(|(name, _)| *name == wanted).map(|(_, value)| &**value)
    }
}

/// A label's value up to its closing quote, and what follows that.
fn quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let stop = text.find(['"', '\\'])?;
    if text.as_bytes()[stop] == b'"' {
        return Some((text[..stop].into(), &text[stop + 1..]));
    }
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '"' => return Some((value.into(), characters.as_str())),
            '\\' => value.push(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            plain => value.push(plain),
        }
    }
}
