//! Kubernetes quantities, such as `500m`, `2k` or `16Gi`.

pub fn parse(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |prefixes: [&str; 6], suffix| {
        prefixes.iter().position(|one| *one == suffix).map(|index| index as i32 + 1)
    };
    let scale = match &text[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        suffix => match suffix.strip_suffix('i') {
            Some(prefix) => 1024f64.powi(power(["K", "M", "G", "T", "P", "E"], prefix)?),
            None => 1000f64.powi(power(["k", "M", "G", "T", "P", "E"], suffix)?),
        },
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn quantities_are_read_with_either_kind_of_suffix() {
        for (text, value) in
            [("8", 8.0), ("500m", 0.5), ("2k", 2e3), ("1.5Ki", 1536.0), ("1e3", 1e3), ("1Gi", 1073741824.0)]
        {
            assert_eq!(parse(text), Some(value), "{text}");
        }
        for text in ["", "Gi", "1K", "1é", "one"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
