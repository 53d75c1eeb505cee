//! The reader's time zone. It is chosen with `?zone=` and remembered in a cookie.

use chrono_tz::{TZ_VARIANTS, Tz};
use hyper::header::{self, HeaderMap, HeaderValue};
use maud::{Markup, html};

use crate::core::karpenter::budget::window::parse_zone;

const COOKIE: &str = "karpenter_audit_zone";
const YEAR_IN_SECONDS: u32 = 365 * 86_400;
/// The others are old names for the same zones.
const REGIONS: [&str; 9] =
    ["Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/", "UTC"];

#[derive(Default)]
pub struct Choice {
    pub zone: Option<Tz>,
    /// Set if the choice has just changed.
    pub cookie: Option<HeaderValue>,
    /// What was typed, if that is no zone.
    pub refused: Option<String>,
}

impl Choice {
    /// An empty `typed` forgets the choice.
    pub fn of(headers: &HeaderMap, typed: Option<&str>) -> Self {
        let cookies = headers
            .get_all(header::COOKIE)
            .into_iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        let remembered = cookies.into_iter().find_map(|cookies| {
            cookies
                .split(';')
                .find_map(|one| parse_zone(one.trim().strip_prefix(COOKIE)?.strip_prefix('=')?).ok())
        });
        let set = |value: &str, age: u32| {
            HeaderValue::try_from(format!("{COOKIE}={value}; Max-Age={age}; Path=/; SameSite=Lax; HttpOnly"))
                .ok()
        };
        match typed.map(str::trim).map(|typed| (typed, named(typed))) {
            None => Self { zone: remembered, ..Self::default() },
            Some(("", _)) => Self { cookie: set("", 0), ..Self::default() },
            Some((_, Some(zone))) => {
                Self { zone: Some(zone), cookie: set(zone.name(), YEAR_IN_SECONDS), refused: None }
            }
            Some((typed, None)) => Self { zone: remembered, cookie: None, refused: Some(typed.into()) },
        }
    }
}

fn offered() -> impl Iterator<Item = Tz> {
    TZ_VARIANTS.into_iter().filter(|zone| REGIONS.iter().any(|region| zone.name().starts_with(region)))
}

/// By its whole name, or by its city, such as `new york`.
fn named(typed: &str) -> Option<Tz> {
    let typed = typed.replace(' ', "_");
    let is_city =
        |zone: &Tz| zone.name().rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(&typed));
    parse_zone(&typed).ok().or_else(|| offered().find(is_city))
}

pub fn suggestions() -> Markup {
    html! { datalist #zones { @for zone in offered() { option value=(zone) {} } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_choice_replaces_the_remembered_one_and_a_bad_one_does_not() {
        let cookie = HeaderValue::from_static("other=1; karpenter_audit_zone=Asia/Tokyo");
        let headers = HeaderMap::from_iter([(header::COOKIE, cookie)]);
        for (typed, zone, is_stored, is_refused) in [
            (None, Some(Tz::Asia__Tokyo), false, false),
            (Some("europe/berlin"), Some(Tz::Europe__Berlin), true, false),
            (Some(" new york"), Some(Tz::America__New_York), true, false),
            (Some(""), None, true, false),
            (Some("UTC; Domain=x"), Some(Tz::Asia__Tokyo), false, true),
        ] {
            let choice = Choice::of(&headers, typed);
            assert_eq!(
                (choice.zone, choice.cookie.is_some(), choice.refused.is_some()),
                (zone, is_stored, is_refused),
                "{typed:?}"
            );
        }
    }
}
