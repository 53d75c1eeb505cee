//! The text of `lint` and `diff`. A finding has a caret under the source, what Karpenter will do, and the fix.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::AnsiColor;
use itertools::Itertools;
use textwrap::core::display_width;

use super::{BOLD, Screen, week};
use crate::core::basics::text::{capitalized, count, printable};
use crate::core::review::lint::Severity;
use crate::outputs::reporters::changes::{Alike, PoolChange};
use crate::outputs::reporters::{Located, Remark, Report, Spot, WHERE_THE_FIX_GOES};

/// How much of a very long line, such as minified JSON, is kept on each side of the caret.
const CONTEXT: usize = 200;

pub fn render(report: &Report) -> String {
    let mut out = Screen::stdout();
    let overview = report.overview();
    overview.iter().for_each(|line| out.paragraph("", line));
    if !overview.is_empty() {
        out.blank();
    }
    report.changed_pools().iter().for_each(|one| change(&mut out, one));
    for one in report.changed_classes() {
        out.styled(BOLD, "", &format!("{} ({})", one.headline(), one.file));
        one.sentences().iter().for_each(|sentence| out.paragraph("  - ", sentence));
        out.blank();
    }
    report.findings.iter().for_each(|one| finding(&mut out, one));
    for Remark { file, line, message, .. } in &report.unchecked {
        let place = line.map_or(file.clone(), |line| format!("{file}:{line}"));
        out.styled(BOLD, "unchecked: ", &place);
        out.paragraph("  ", &capitalized(message));
        out.blank();
    }
    out.paragraph("", &report.summary());
    out.into_text()
}

fn change(out: &mut Screen, alike: &Alike) {
    let one = alike.first;
    let style = if one.needs_review() { AnsiColor::Yellow.on_default().bold() } else { BOLD };
    let size = one.pair.size.map(|size| format!("{}, ", count(size, "node"))).unwrap_or_default();
    let headline = format!("{} ({size}{}:{})", alike.headline(), one.spot.source.name, one.spot.line());
    out.styled(style, "", &headline);
    alike.sentences().iter().for_each(|sentence| out.paragraph("  - ", sentence));
    weeks(out, one);
    out.blank();
}

/// The coming week before and after, in the same marks.
pub fn weeks(out: &mut Screen, one: &PoolChange) {
    for (reasons, weeks) in one.weeks() {
        let compared = weeks.iter().flatten().collect_vec();
        for (when, week) in
            ["before", "after"].into_iter().zip(&weeks).skip(usize::from(one.pair.old.is_none()))
        {
            out.heading(&format!("{reasons} {when} the change, in {}", one.zone));
            match week {
                Some(week) => week::grid(out, week, &compared),
                None => {
                    out.paragraph("  ", "The NodePool's other settings rule out this kind of disruption.")
                }
            }
        }
    }
}

fn finding(out: &mut Screen, one @ Located { finding, spot, .. }: &Located) {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let margin = " ".repeat(spot.line().to_string().len() + 1);
    let (line, caret) = excerpt(spot);
    let pool = one.subject(printable).map(|subject| format!("in {subject}"));
    let carets_end = margin.len() + "| ".len() + display_width(&line[..caret.end]);
    let (beside, below) = match pool {
        Some(pool) if !out.fits(carets_end + 1 + display_width(&pool)) => (None, Some(pool)),
        pool => (pool, None),
    };

    // The renderer does not wrap a title, so it gets only the first line.
    let label = format!("{}[{}]: ", finding.severity, finding.rule);
    let title = out.labelled(&label, &finding.title);
    let first = title[0].strip_prefix(&label).unwrap_or_default();
    let snippet = Snippet::source(&line).line_start(spot.line()).path(printable(&spot.source.name));
    let report = level.primary_title(first).id(<&str>::from(finding.rule));
    let report = report.element(snippet.annotation(AnnotationKind::Primary.span(caret).label(beside)));
    let rendered = Renderer::styled().term_width(out.width()).render(&[report]);
    let (heading, source) = rendered.split_once('\n').unwrap_or((&rendered, ""));
    out.painted(&if first.is_empty() { heading.replacen(": ", ":", 1) } else { heading.into() });
    title[1..].iter().for_each(|line| out.verbatim(line));
    out.painted(source);

    below.iter().for_each(|pool| out.paragraph(&format!("{margin}= "), pool));
    out.paragraph(&format!("{margin}= "), &finding.effect);
    out.paragraph(&format!("{margin}= fix: "), &finding.whole_advice());
    if let Some(budgets) = &finding.fix {
        out.blank();
        out.comment(&format!("{margin}  "), WHERE_THE_FIX_GOES);
        out.verbatim(&format!("{margin}  budgets:"));
        out.budgets(&format!("{margin}    "), budgets);
    }
    out.blank();
}

/// The line of the source, made printable, and the bytes of it that the caret is under.
fn excerpt(Spot { source, span }: &Spot) -> (String, Range<usize>) {
    let (text, (_, line)) = (&source.text, source.line_at(span.start));
    let shown = text.floor_char_boundary(span.start.saturating_sub(CONTEXT)).max(line.start)
        ..text.floor_char_boundary(span.start + CONTEXT).min(line.end);
    // A list or a map has no width of its own, so its caret takes the rest of the line.
    let end = if span.is_empty() { shown.end } else { span.end.min(shown.end) };
    let start = span.start.min(shown.end);
    // The renderer turns tabs into spaces.
    let [before, marked, after] = [shown.start..start, start..end, end..shown.end]
        .map(|part| text[part].split('\t').map(printable).join("\t"));
    (format!("{before}{marked}{after}"), before.len()..before.len() + marked.len())
}
