use chrono::{Datelike, TimeDelta, Timelike};
use serde_json::{Value, json};

use super::schedule::{Field, ScheduleError};
use super::window::WindowError;
use super::*;
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::basics::time::{at, start_of};

fn budgets(list: Value) -> Budgets {
    Budgets::read(&list).unwrap()
}

fn random_schedule(random: &mut fastrand::Rng) -> String {
    let fields = Field::ALL.map(|field| {
        let (min, max) = field.bounds();
        let start = random.u32(min..=max);
        match random.u8(0..7) {
            0..3 => "*".into(),
            3 => start.to_string(),
            4 => format!("{start}-{}", random.u32(start..=max)),
            5 => format!("*/{}", random.u32(1..12)),
            _ => format!("{start},{}", random.u32(min..=max)),
        }
    });
    fields.join(" ")
}

#[test]
fn a_budget_includes_its_start_and_excludes_its_end() {
    let office = budgets(json!([{"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}]));
    for (case, now, frozen) in [
        ("just before", "2026-03-02T08:59:59.999Z", false),
        ("first second", "2026-03-02T09:00:00Z", true),
        ("last second", "2026-03-02T16:59:59.999Z", true),
        ("at the end", "2026-03-02T17:00:00Z", false),
        ("on Saturday", "2026-03-07T12:00:00Z", false),
    ] {
        assert_eq!(office.limit_at(Reason::Empty, at(now)).is_frozen(), frozen, "{case}");
    }
}

#[test]
fn timetables_agree_with_karpenters_test_for_one_instant() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..400 {
        let text = random_schedule(&mut random);
        let duration = TimeDelta::minutes(random.i64(0..100_000) >> random.u32(0..16));
        let active = Active::During { schedule: Schedule::parse(&text).unwrap(), duration };
        let period =
            Span::days(at("2026-01-01T00:00:00Z") + TimeDelta::minutes(random.i64(0..2_000_000)), 40);
        let table = active.timetable(period);
        let tick = TimeDelta::milliseconds(1);
        let edges =
            table.spans().take(4).flat_map(|span| [span.start - tick, span.start, span.end - tick, span.end]);
        let others = (0..10).map(|_| period.start + TimeDelta::seconds(random.i64(0..40 * 86_400)));
        for now in edges.chain(others).filter(|now| (period.start..period.end).contains(now)) {
            assert_eq!(table.contains(now), active.at(now), "{text} for {duration} at {now}");
        }
    }
}

#[test]
fn a_schedule_error_names_its_cause() {
    let weekday = Field::Weekday;
    for (text, error) in [
        ("CRON_TZ=UTC 0 0 * * *", ScheduleError::Zoned),
        ("0 0 0 * * *", ScheduleError::FieldCount(6)),
        ("0 0 * * sat-sun", ScheduleError::Reversed { field: weekday, term: "sat-sun".into() }),
        ("0 0 * * 1,7", ScheduleError::OutOfRange { field: weekday, term: "7".into() }),
        ("0 0 * * 2#1", ScheduleError::Unreadable { field: weekday, term: "2#1".into() }),
    ] {
        assert_eq!(Schedule::parse(text).unwrap_err(), error);
    }
}

#[test]
fn a_budget_that_karpenter_fails_on_closes_every_reason() {
    let now = at("2026-03-02T12:00:00Z");
    for broken in [
        json!({"nodes": "5", "reasons": ["Drifted"], "schedule": "0 0 * * 7", "duration": "1h"}),
        json!({"nodes": "5", "reasons": [], "duration": "1h"}),
        json!({"nodes": "99999999999999999999", "reasons": ["Drifted"]}),
    ] {
        assert_eq!(budgets(json!([broken])).limit_at(Reason::Empty, now), Limit::FROZEN, "{broken}");
    }
}

#[test]
fn an_unknown_field_stops_judgement_but_an_unknown_reason_does_not() {
    let error = Budgets::read(&json!([{"nodes": "1"}, {"nodes": "0", "timeZone": "UTC"}])).unwrap_err();
    assert_eq!(error, Unjudgeable::UnknownField { place: "budgets[1]".into(), field: "timeZone".into() });

    let tolerated = budgets(json!([{"nodes": "0", "reasons": ["Unhealthy", "Empty"]}]));
    let now = at("2026-03-02T12:00:00Z");
    assert_eq!(tolerated.limit_at(Reason::Empty, now), Limit::FROZEN);
    assert_eq!(tolerated.limit_at(Reason::Drifted, now), Limit::NONE);
}

#[test]
fn the_next_change_may_be_years_away_or_never() {
    let now = at("2026-03-02T12:00:00Z");
    for (schedule, duration, change) in [
        ("0 0 29 2 *", "1h", Some("2028-02-29T00:00:00Z")),
        ("0 0 1 1 *", "8000h", Some("2026-11-30T08:00:00Z")),
        ("0 0 30 2 *", "1h", None),
        ("* * * * *", "8760h", None),
        ("0 0 1 1 *", "2000000h", None),
    ] {
        let list = budgets(json!([{"nodes": "0", "schedule": schedule, "duration": duration}]));
        assert_eq!(list.next_change(Reason::Empty, None, now), change.map(at), "{schedule}");
    }
}

#[test]
fn a_window_follows_its_zones_wall_clock() {
    for (window, now, open) in [
        ("mon-fri 08:00-16:00 Europe/Berlin", "2026-03-02T07:00:00Z", true),
        ("mon-fri 08:00-16:00 Europe/Berlin", "2026-03-02T15:00:00Z", false),
        ("MON-FRI 08:00-16:00 europe/berlin", "2026-07-06T06:00:00Z", true),
        ("fri 22:00-02:00 UTC", "2026-03-07T01:59:59Z", true),
        ("fri 22:00-02:00 UTC", "2026-03-06T01:00:00Z", false),
        ("fri-mon 00:00-24:00 UTC", "2026-03-02T23:59:59Z", true),
        ("fri-mon 00:00-24:00 UTC", "2026-03-03T00:00:00Z", false),
        ("1st, 3rd tue 02:00 - 06:00 America/New_York", "2026-03-17T06:00:00Z", true),
        ("1st,3rd tue 02:00-06:00 America/New_York", "2026-03-10T07:00:00Z", false),
        ("sun 01:00-02:00 UTC; sat 09:00-10:00 Asia/Kolkata", "2026-03-07T03:30:00Z", true),
        ("daily 02:00-03:00 Europe/Berlin", "2026-03-29T01:00:00Z", false),
        ("daily 02:00-03:00 Europe/Berlin", "2026-10-25T00:30:00Z", true),
        ("daily 02:00-03:00 Europe/Berlin", "2026-10-25T01:30:00Z", true),
        ("daily 02:00-03:00 America/Port-au-Prince", "2026-01-05T07:30:00Z", true),
        ("Always", "2026-03-02T07:00:00Z", true),
        ("never", "2026-03-02T07:00:00Z", false),
    ] {
        assert_eq!(Window::parse(window).unwrap().is_open(at(now)), open, "{window} at {now}");
    }
}

#[test]
fn a_window_error_names_the_part_at_fault() {
    for (text, error) in [
        ("daily 08:00-16:00", WindowError::NoZone("daily 08:00-16:00".into())),
        ("daily 08:00-08:00 UTC", WindowError::EqualTimes("08:00-08:00".into())),
        ("daily 24:00-08:00 UTC", WindowError::Times("24:00-08:00".into())),
        ("daily 08:60-09:00 UTC", WindowError::Times("08:60-09:00".into())),
        ("weekdays 08:00-09:00 UTC", WindowError::Day("weekdays".into())),
        ("5th mon 08:00-09:00 UTC", WindowError::Week("5th".into())),
        ("mon 08:00-09:00 Berlin", WindowError::Zone("Berlin".into())),
        ("", WindowError::Shape(String::new())),
    ] {
        assert_eq!(Window::parse(text), Err(error));
    }
}

#[test]
fn any_window_prints_as_itself_and_is_open_just_when_the_wall_clock_says() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..150 {
        let zone = random.choice(chrono_tz::TZ_VARIANTS).unwrap();
        let (start, length) = (random.i64(0..1_440), random.i64(1..1_440));
        let [first, last] = [(); 2].map(|()| random.choice(schedule::WEEKDAYS).unwrap());
        let weeks = random.choice(["", "", "2nd ", "1st,4th "]).unwrap();
        let (from, to) = (window::clock(start), window::clock((start + length) % 1_440));
        let parsed = Window::parse(&format!("{weeks}{first}-{last} {from}-{to} {zone}")).unwrap();
        assert_eq!(Window::parse(&parsed.to_string()).as_ref(), Ok(&parsed));

        let Window::During(openings) = &parsed else { panic!("{parsed}") };
        let period = Span::days(at("2027-01-01T00:00:00Z"), 365);
        let table = parsed.timetable(period);
        let changes = window::offsets(zone, period).into_iter().skip(1).map(|(minutes, _)| minutes.start);
        let near_changes: Vec<i64> =
            changes.flat_map(|minute| (minute - 90..minute + 90).step_by(5)).collect();
        for minute in near_changes.into_iter().chain((0..200).map(|_| random.i64(period.minutes()))) {
            let now = start_of(minute);
            let opened = now.with_timezone(&zone).naive_local() - TimeDelta::minutes(start);
            let open = i64::from(opened.hour() * 60 + opened.minute()) < length
                && openings[0].days.contains(opened.weekday())
                && (weeks.is_empty() || openings[0].weeks.contains(&(opened.day0() / 7 + 1)));
            assert_eq!(table.contains(now), open, "{parsed} at {now}");
        }
    }
}

#[test]
fn a_scrambled_schedule_parses_or_fails_without_a_panic() {
    let pieces = [
        "*",
        "/",
        "-",
        ",",
        " ",
        " ",
        "0",
        "7",
        "59",
        "9999999999999999999",
        "mon",
        "é",
        ":",
        ";",
        "@",
        "h",
        "UTC",
        "?",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut schedules = 0;
    for _ in 0..20_000 {
        let mut word = || (0..random.usize(1..3)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
        let text = format!("{} {} * * {}", word(), word(), word());
        if let Ok(schedule) = Schedule::parse(&text) {
            assert_eq!(
                schedule.next_after(at("2026-01-01T00:00:00Z")).is_some(),
                schedule.ever_fires(),
                "{text}"
            );
            schedules += 1;
        }
    }
    assert!(schedules > 10);
}

/// One of these texts with up to two characters put in, taken out or changed.
fn mistyped(random: &mut fastrand::Rng, texts: &[&str], keys: &str) -> String {
    let mut text: Vec<char> = random.choice(texts).unwrap().chars().collect();
    for _ in 0..random.usize(..3) {
        let (place, key) = (random.usize(..text.len()), random.choice(keys.chars().collect::<Vec<_>>()));
        let (removed, typed) = (usize::from(random.bool()), key.filter(|_| random.bool()));
        text.splice(place..place + removed, typed);
    }
    text.into_iter().collect()
}

#[test]
fn a_mistyped_window_is_refused_or_prints_as_what_it_was_read_as() {
    let windows = [
        "mon-fri 08:00-16:00 Europe/Berlin",
        "1st,3rd tue 22:30-02:00 UTC; daily 00:00-24:00 Asia/Kolkata",
        "never",
    ];
    let (mut random, mut read) = (fastrand::Rng::with_seed(9), 0);
    for _ in 0..3_000 {
        let text = mistyped(&mut random, &windows, "0123456789:-,; é");
        let Ok(window) = Window::parse(&text) else { continue };
        read += 1;
        assert_eq!(Window::parse(&window.to_string()).as_ref(), Ok(&window), "{text}");
        let open = window.timetable(Span::days(at("2026-03-01T00:00:00Z"), 40));
        assert_eq!(open.is_never(), window == Window::Never, "{text}");
        assert!(open.spans().take(3).all(|span| window.is_open(span.start)), "{text}");
    }
    assert!((1_000..2_500).contains(&read), "{read} were read");
}

#[test]
fn a_mistyped_duration_is_read_just_when_the_crds_pattern_takes_it() {
    let (pattern, term) =
        (regex_lite::Regex::new("^([0-9]+[smh])+$").unwrap(), regex_lite::Regex::new("([0-9]+)(.)").unwrap());
    let (mut random, mut read) = (fastrand::Rng::with_seed(10), 0);
    for _ in 0..3_000 {
        let text = mistyped(&mut random, &["8h0m0s", "720h", "90m", "1h30m15s"], "0123456789hmsd.- µ");
        let seconds = term.captures_iter(&text).map(|term| {
            term[1].parse::<i64>().unwrap()
                * [("h", 3_600), ("m", 60)].iter().find(|unit| *unit.0 == term[2]).map_or(1, |unit| unit.1)
        });
        let wanted = pattern.is_match(&text).then(|| TimeDelta::seconds(seconds.sum()));
        assert_eq!(duration::parse(&text).ok(), wanted, "{text}");
        read += usize::from(wanted.is_some());
    }
    assert!((1_000..2_700).contains(&read), "{read} were read");
}

#[test]
fn an_allowance_that_no_schedule_can_lower_never_changes() {
    let budgets = Budgets::read(
        &json!([{"nodes": "10%"}, {"nodes": "0", "schedule": "0 9 24 12 *", "duration": "8h"}]),
    )
    .unwrap();
    let next = |size| budgets.next_change(Reason::Empty, size, at("2026-03-02T00:00:00Z"));
    assert_eq!(
        [Some(0), Some(1), None].map(next),
        [None, Some(at("2026-12-24T09:00:00Z")), Some(at("2026-12-24T09:00:00Z"))]
    );
}
