//! What a text shows of Karpenter before it is parsed.

use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem;
use regex_lite::{Captures, Regex};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static KEY_END: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(\\?["'])?\s*[:=\[(]"#));
static BUDGET_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\b(nodes|consolidat\w+|disruption)(\\?["'])?\s*[:=(]"#));
static KIND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\bkind(\\?["'])?\s*[:=]\s*(\\?["'])?NodePool"#));
static CLASS_KIND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\bkind(\\?["'])?\s*[:=]\s*(\\?["'])?\w*NodeClass\b"#));
static SHOUTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[$][{][^}]*[}]|\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b=?"));
static WAIVER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:#|//)[ \t]*karpenter-audit/ignore:(.*)$"));

fn has(text: &str, word: &str) -> bool {
    memmem::find(text.as_bytes(), word.as_bytes()).is_some()
}

/// Quick, and true of every file that holds budgets, a pool or a NodeClass.
pub fn may_concern_karpenter(text: &str) -> bool {
    has(text, "udgets")
        || has(text, "/spec/disruption")
        || has(text, "NodeClass")
        || has(text, "arpenter") && (has(text, "odePool") || has(text, "odepool"))
}

/// Whether a key ends in `budgets`, as `disruption_budgets` does and `podDisruptionBudgets` must not.
pub fn is_budgets_key(key: &str) -> bool {
    let key = plain(key);
    key.ends_with("budgets") && !key.ends_with("poddisruptionbudgets")
}

/// A key as it compares across `camelCase`, `snake_case` and `kebab-case`.
pub fn plain(key: &str) -> String {
    key.chars().filter(|character| !['_', '-'].contains(character)).collect::<String>().to_lowercase()
}

/// Where a key for budgets starts, outside comments, with a field of Karpenter's near it.
pub fn budget_keys(text: &str) -> impl Iterator<Item = usize> {
    const NEAR: usize = 400;
    memmem::find_iter(text.as_bytes(), "udgets").filter_map(move |at| {
        let end = at + "udgets".len();
        let (before, after) = (
            &text[text.floor_char_boundary(at.saturating_sub(NEAR))..end],
            &text[end..text.floor_char_boundary(end + NEAR)],
        );
        let key = before
            .rsplit(|character: char| !character.is_alphanumeric() && !"_-".contains(character))
            .next()?;
        let line = before.rsplit('\n').next()?.trim_start();
        let is_comment = ["#", "//", "* "].iter().any(|start| line.starts_with(start));
        let is_karpenters = BUDGET_FIELD.is_match(after) || BUDGET_FIELD.is_match(before);
        (is_budgets_key(key) && KEY_END.is_match(after) && !is_comment && is_karpenters)
            .then(|| end - key.len())
    })
}

pub fn has_pool(text: &str) -> bool {
    has(text, "karpenter.") && has_kind(text, "odePool", &KIND)
}

/// Whether it names the kind of a NodePool or a NodeClass, whatever its API version.
pub fn names_a_kind(text: &str) -> bool {
    has_kind(text, "odePool", &KIND) || has_kind(text, "NodeClass", &CLASS_KIND)
}

/// The pattern is slow, so it sees only what stands just before the word.
fn has_kind(text: &str, word: &str, kind: &Regex) -> bool {
    let ends = [word.to_owned(), word.to_lowercase()]
        .into_iter()
        .flat_map(|word| memmem::find_iter(text.as_bytes(), &word).map(|at| at + word.len()).collect_vec());
    ends.into_iter().any(|end| {
        let before = &text[text.floor_char_boundary(end.saturating_sub(200))..end];
        let line = before.rsplit('\n').next().unwrap_or_default();
        kind.find(line).is_some_and(|found| !line[..found.start()].contains('#'))
    })
}

/// Writes each word such as `TENANT_ID` as the placeholder that it is. `CRON_TZ=` is none.
pub fn with_placeholders(text: &str) -> String {
    let spell = |found: &Captures| match &found[0] {
        word if word.starts_with('$') || word.ends_with('=') => word.to_owned(),
        word => format!("${{{word}}}"),
    };
    SHOUTED.replace_all(text, spell).into()
}

/// For a text that does not parse.
pub fn concerns_karpenter(text: &str) -> bool {
    !has(text, "CustomResourceDefinition") && (has_pool(text) || budget_keys(text).next().is_some())
}

/// The rules that comments waive, for the parts of pools that have no annotations of their own.
pub fn waivers(text: &str) -> String {
    let texts = has(text, "karpenter-audit/ignore").then_some(text).into_iter();
    texts.flat_map(|text| WAIVER.captures_iter(text)).map(|found| found[1].trim().to_owned()).join(" ")
}
