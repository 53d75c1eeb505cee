//! Where Terraform strips the blanks of a template otherwise than `hcl` does. In YAML that changes the meaning.

use std::sync::LazyLock;

use hcl_edit::Span;
use hcl_edit::template::HeredocTemplate;
use hcl_edit::visit_mut::VisitMut;
use itertools::Itertools;
use regex_lite::Regex;

use crate::sources::manifests::edit::lines::indent;

static INDENTED_STRIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]+([%$]\{)~").expect("a valid pattern"));

/// A `~` after the indentation of a line takes that away, and leaves the line end before it.
pub fn with_indentation_stripped(text: &str) -> String {
    if text.contains("{~") { INDENTED_STRIP.replace_all(text, "$1").into() } else { text.into() }
}

/// Terraform strips first, and then takes the indentation of `<<-` from the lines that still begin a line.
fn flushed(text: &str) -> String {
    let lines = text.split_inclusive('\n').collect_vec();
    let begins = |index: usize| {
        !lines[index].trim().is_empty() && (index == 0 || !lines[index - 1].trim_end().ends_with("~}"))
    };
    let shared = (0..lines.len()).filter(|index| begins(*index)).map(|index| indent(lines[index])).min();
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| &line[shared.filter(|_| begins(index)).unwrap_or(0)..])
        .collect()
}

/// Reads each heredoc again from this text, which its body was parsed from.
pub struct Heredocs<'a>(pub &'a str);

impl VisitMut for Heredocs<'_> {
    fn visit_heredoc_template_mut(&mut self, heredoc: &mut HeredocTemplate) {
        let written = heredoc.span().and_then(|span| self.0.get(span)?.split_once('\n'));
        let Some((opening, rest)) = written else { return };
        let text = with_indentation_stripped(&rest[..rest.rfind('\n').map_or(0, |end| end + 1)]);
        if let Ok(template) = if opening.starts_with("<<-") { flushed(&text) } else { text }.parse() {
            *heredoc = HeredocTemplate::new(heredoc.delimiter.clone(), template);
        }
    }
}
