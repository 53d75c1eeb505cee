//! Terraform's language as a tree. What is computed is unknown, but may have literal parts.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use serde_json::Value;

use super::Failure;
use crate::sources::manifests::tree::{Entry, Shape, Tree};

/// They give the same data in another type.
const CONVERSIONS: [&str; 10] = [
    "yamldecode",
    "jsondecode",
    "tolist",
    "toset",
    "tomap",
    "tostring",
    "sensitive",
    "trimspace",
    "chomp",
    "object",
];
pub const WHOLE_NUMBERS: [&str; 3] = ["weight", "replicas", "minValues"];

pub fn parse(text: &str) -> Result<Tree, Failure> {
    let body = hcl_edit::parser::parse_body(text).map_err(|error| Failure {
        at: error.location().offset(),
        message: format!("not valid HCL: {}", error.message()),
    })?;
    Ok(Converter { text, is_encoded: false }.body(&body))
}

#[derive(Clone, Copy)]
struct Converter<'a> {
    text: &'a str,
    /// Outside `yamlencode`, the provider converts each value to the type that the CRD has for it.
    is_encoded: bool,
}

fn entry(key: &str, spanned: &impl Span, value: Tree) -> Entry {
    Entry { key: key.into(), key_span: spanned.span().unwrap_or_default(), value }
}

impl Converter<'_> {
    /// A block stands under its last label, which names it.
    fn body(self, body: &Body) -> Tree {
        let entries = body.iter().map(|structure| match structure {
            Structure::Attribute(one) => entry(&one.key, &one.key, self.expression(&one.key, &one.value)),
            Structure::Block(block) => match block.labels.last() {
                Some(label) => entry(label.as_str(), label, self.body(&block.body)),
                None => entry(&block.ident, &block.ident, self.body(&block.body)),
            },
        });
        Tree { span: body.span().unwrap_or_default(), shape: Shape::Map(entries.collect()) }
    }

    fn expression(self, key: &str, expression: &Expression) -> Tree {
        let span = expression.span().unwrap_or_default();
        let written = self.text.get(span.clone()).unwrap_or_default();
        let unknown = |parts: &[&Expression]| {
            Shape::Unknown(parts.iter().map(|part| self.expression(key, part)).collect())
        };
        let shape = match expression {
            Expression::Null(_) => scalar(Value::Null),
            Expression::String(text) if self.is_encoded || !WHOLE_NUMBERS.contains(&key) => {
                scalar(text.as_str())
            }
            Expression::Bool(_) | Expression::Number(_)
                if !self.is_encoded && !WHOLE_NUMBERS.contains(&key) =>
            {
                scalar(written)
            }
            Expression::Bool(_) | Expression::Number(_) | Expression::String(_) => {
                serde_json::from_str(written.trim_matches('"')).map_or(unknown(&[]), scalar::<Value>)
            }
            Expression::StringTemplate(_) => scalar(written.trim_matches('"')),
            Expression::HeredocTemplate(_) => {
                let lines = written.split_once('\n').and_then(|(_, rest)| rest.trim_end().rsplit_once('\n'));
                scalar(lines.map_or(String::new(), |(lines, _)| format!("{lines}\n")))
            }
            Expression::Array(items) => {
                Shape::List(items.iter().map(|item| self.expression(key, item)).collect())
            }
            Expression::Object(fields) => Shape::Map(Vec::from_iter(fields.iter().map(|(key, value)| {
                let name = match key {
                    ObjectKey::Ident(name) => name.as_str(),
                    ObjectKey::Expression(name) => name.as_str().unwrap_or("${…}"),
                };
                entry(name, key, self.expression(name, value.expr()))
            }))),
            Expression::Parenthesis(inner) => return self.expression(key, inner.inner()),
            Expression::FuncCall(call) => return self.call(key, call, span),
            Expression::Conditional(choice) => unknown(&[&choice.true_expr, &choice.false_expr]),
            Expression::ForExpr(each) => unknown(&[&each.intro.collection_expr, &each.value_expr]),
            Expression::Traversal(path) => unknown(&[&path.expr]),
            // In the type of a variable, and no value at all.
            Expression::Variable(name) if ["any", "string", "number", "bool"].contains(&name.as_str()) => {
                scalar(Value::Null)
            }
            _ => unknown(&[]),
        };
        Tree { span, shape }
    }

    fn call(self, key: &str, call: &FuncCall, span: std::ops::Range<usize>) -> Tree {
        let name = call.name.name.as_str();
        let inner =
            Self { is_encoded: self.is_encoded || ["yamlencode", "jsonencode"].contains(&name), ..self };
        let mut arguments = Vec::from_iter(call.args.iter().map(|argument| inner.expression(key, argument)));
        let shape = match (name, arguments.len()) {
            (_, 1)
                if CONVERSIONS.contains(&name)
                    || ["yamlencode", "jsonencode", "optional"].contains(&name) =>
            {
                return arguments.remove(0);
            }
            // A type holds no budgets, but the defaults in it may.
            ("list" | "set" | "map" | "tuple", 1) => {
                Shape::Map(vec![entry("type", call, arguments.remove(0))])
            }
            ("optional", 2) => {
                let (default, of_type) = (arguments.remove(1), arguments.remove(0));
                let has_default = !default.items().is_empty()
                    || !default.entries().is_empty()
                    || default.as_text().is_some();
                let fields = [
                    Some(entry("type", call, of_type)),
                    has_default.then(|| entry("default", call, default)),
                ];
                Shape::Map(fields.into_iter().flatten().collect())
            }
            _ => Shape::Unknown(arguments),
        };
        Tree { span, shape }
    }
}

fn scalar<T: Into<Value>>(value: T) -> Shape {
    Shape::Scalar(Box::new(value.into()))
}
