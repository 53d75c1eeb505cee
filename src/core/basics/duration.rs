//! Go durations, as far as Karpenter's CRDs allow them: whole hours, minutes and seconds.

use chrono::TimeDelta;

/// Go counts nanoseconds in an `i64`.
const MAX_SECONDS: i64 = i64::MAX / 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{0:?} is not a duration in whole hours, minutes and seconds, such as 1h30m")]
    Syntax(String),
    #[error("{0:?} is longer than the 292 years that Karpenter can count")]
    TooLong(String),
}

pub fn parse(text: &str) -> Result<TimeDelta, DurationError> {
    let syntax = || DurationError::Syntax(text.into());
    let mut total = 0i64;
    if text.is_empty() {
        return Err(syntax());
    }
    for term in text.split_inclusive(|character: char| !character.is_ascii_digit()) {
        let (digits, unit) = [('h', 3_600), ('m', 60), ('s', 1)]
            .into_iter()
            .find_map(|(suffix, unit)| Some((term.strip_suffix(suffix)?, unit)))
            .filter(|(digits, _)| !digits.is_empty())
            .ok_or_else(syntax)?;
        total = digits
            .parse::<i64>()
            .ok()
            .and_then(|number| total.checked_add(number.checked_mul(unit)?))
            .filter(|total| *total <= MAX_SECONDS)
            .ok_or_else(|| DurationError::TooLong(text.into()))?;
    }
    Ok(TimeDelta::seconds(total))
}

/// All that Go's `time.ParseDuration` reads without a minus sign, as an annotation may have it.
pub fn parse_any(text: &str) -> Option<TimeDelta> {
    let is_number = |character: char| character.is_ascii_digit() || character == '.';
    let (mut rest, mut nanoseconds) =
        (Some(text.strip_prefix('+').unwrap_or(text)).filter(|rest| !rest.is_empty())?, 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|character| !is_number(character))?);
        let (unit, next) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3_600e9,
            _ => return None,
        };
        (rest, nanoseconds) = (next, nanoseconds + (number.parse::<f64>().ok()? * unit).round());
    }
    (nanoseconds <= i64::MAX as f64).then(|| TimeDelta::nanoseconds(nanoseconds as i64))
}

/// The shortest spelling that Karpenter reads: `164h`, `1h30m`, `45s`.
pub fn format(length: TimeDelta) -> String {
    let seconds = length.num_seconds();
    let text: String = [(seconds / 3_600, 'h'), (seconds % 3_600 / 60, 'm'), (seconds % 60, 's')]
        .iter()
        .filter(|(number, _)| *number != 0)
        .map(|(number, unit)| format!("{number}{unit}"))
        .collect();
    if text.is_empty() { "0s".into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_may_have_all_of_gos_forms() {
        for (text, milliseconds) in [("1.5h", 5_400_000), ("+1m.5s", 60_500), ("300ms", 300), ("2.s", 2_000)]
        {
            assert_eq!(parse_any(text), Some(TimeDelta::milliseconds(milliseconds)), "{text}");
        }
        for text in ["", "+", "true", "1d", "10", "h", ".s", "1h ", "-1h", "1e3s", "1.2.3s", "2562048h"] {
            assert_eq!(parse_any(text), None, "{text}");
        }
    }

    #[test]
    fn reads_what_the_crds_allow_and_nothing_else() {
        for (text, seconds) in [("8h0m0s", 28_800), ("90m", 5_400), ("0s", 0), ("2000000h", 7_200_000_000)] {
            assert_eq!(parse(text), Ok(TimeDelta::seconds(seconds)), "{text}");
        }
        for text in ["", "1d", "5µs", "5ms", "1h 30m", "h", "10", "-1h", "1.5h"] {
            assert_eq!(parse(text), Err(DurationError::Syntax(text.into())));
        }
        for text in ["2562048h", "99999999999999999999h"] {
            assert_eq!(parse(text), Err(DurationError::TooLong(text.into())));
        }
    }

    #[test]
    fn any_length_survives_formatting() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let length = TimeDelta::seconds(random.i64(0..=MAX_SECONDS) >> random.u32(0..34));
            assert_eq!(parse(&format(length)), Ok(length));
        }
    }
}
