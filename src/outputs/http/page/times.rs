//! Times on a page. They are all in the reader's zone, also those inside sentences.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDateTime, Timelike};
use chrono_tz::Tz;
use maud::{Markup, html};
use regex_lite::Regex;

use super::frame::Frame;
use crate::core::time::{self, Time, rough, stamp};

/// Sentences give a time as [`time::long`], as [`time::stamp`], or as the first with the second in brackets.
static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    let (stamp, long) =
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", r"[A-Z][a-z]{2} \d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d");
    Regex::new(&format!(r"{long} \S+ \({stamp}\)|{stamp}|{long} UTC")).expect("a valid pattern")
});

impl Frame<'_> {
    /// `Fri 25 Dec 13:51:09 CET`, with the year if that is not the present one.
    pub fn time(&self, time: Time) -> Markup {
        let [local, now] =
            [time, self.now.unwrap_or(time)].map(|time| time.with_timezone(&self.zone.unwrap_or(Tz::UTC)));
        let year = if local.year() == now.year() { "" } else { " %Y" };
        let seconds = if local.second() == 0 { "" } else { ":%S" };
        html! { time datetime=(stamp(time)) { (local.format(&format!("%a %-d %b{year} %H:%M{seconds} %Z"))) } }
    }

    /// The same, followed by `(5m ago)` or `(in 2h)`.
    pub fn time_and_distance(&self, time: Time) -> Markup {
        let away = time - self.now.unwrap_or(time);
        html! {
            (self.time(time)) " "
            span.distance { @if away > chrono::TimeDelta::zero() { "(in " (rough(away)) ")" } @else { "(" (rough(away)) " ago)" } }
        }
    }

    /// Our own sentences put what is to be copied in backticks, and that is left as it is.
    pub fn prose(&self, text: &str) -> Markup {
        html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (self.with_local_times(part)) } } }
    }

    fn with_local_times(&self, text: &str) -> Markup {
        let read = |written: &str| {
            let long = || NaiveDateTime::parse_from_str(written, "%a %d %b %Y %H:%M UTC").ok();
            time::parse(written.trim_end_matches(')').rsplit('(').next()?)
                .ok()
                .or_else(|| Some(long()?.and_utc()))
        };
        let mut times = WRITTEN.find_iter(text).map(|found| found.as_str());
        html! {
            @for between in WRITTEN.split(text) {
                (between)
                @if let Some(written) = times.next() { @match read(written) { Some(time) => (self.time(time)), None => (written) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outputs::http::query::Query;

    #[test]
    fn the_times_in_a_sentence_move_to_the_readers_zone_and_nothing_else_does() {
        let (query, now) = (Query::default(), time::parse("2026-12-25T12:00:00Z").ok());
        let frame = Frame {
            root: "",
            now,
            recorded: false,
            zone: Some(Tz::Asia__Tokyo),
            query: &query,
            refused_zone: None,
        };
        let text =
            "2026-12-25T23:00:09Z <to> Sat 2 Jan 2027 01:00 UTC, `2026-12-25T23:00:00Z` 2026-13-45T00:00:00Z";
        let twice = frame.prose("Fri 25 Dec 2026 13:00 CET (2026-12-25T12:00:00Z).").0;
        assert_eq!(twice, r#"<time datetime="2026-12-25T12:00:00Z">Fri 25 Dec 21:00 JST</time>."#);
        assert_eq!(
            frame.prose(text).0,
            concat!(
                r#"<time datetime="2026-12-25T23:00:09Z">Sat 26 Dec 08:00:09 JST</time> &lt;to&gt; "#,
                r#"<time datetime="2027-01-02T01:00:00Z">Sat 2 Jan 2027 10:00 JST</time>, "#,
                "<code>2026-12-25T23:00:00Z</code> 2026-13-45T00:00:00Z"
            )
        );
    }
}
