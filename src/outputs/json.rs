//! JSON that is safe to show. Characters that could drive a terminal or reorder its text are written
//! as `\uXXXX`, so that the parsed value is unchanged.

use serde::Serialize;

use crate::core::basics::text::printable_json;

const IS_JSON: &str = "all that is printed has strings for keys";

/// On one line, with no newline at its end.
pub fn compact(value: &impl Serialize) -> String {
    printable_json(serde_json::to_string(value).expect(IS_JSON))
}

/// Indented, with no newline at its end.
pub fn pretty(value: &impl Serialize) -> String {
    printable_json(serde_json::to_string_pretty(value).expect(IS_JSON))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn keys_and_values_are_escaped_and_read_back_the_same() {
        let value = json!({"a\u{202e}": ["\u{1b}\u{7f}\u{9b}\\\u{2066}\n", "größe 日本"]});
        assert_eq!(compact(&value), r#"{"a\u202e":["\u001b\u007f\u009b\\\u2066\n","größe 日本"]}"#);
        assert_eq!(compact(&"\u{7f}"), r#""\u007f""#);
        assert_eq!(pretty(&value).lines().count(), 6);
        assert_eq!(serde_json::from_str::<Value>(&pretty(&value)).unwrap(), value);
    }
}
