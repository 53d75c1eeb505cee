//! What a variable's type does to its value.

use hcl::Expression;
use serde_json::Value;

use super::expression::Context;
use super::functions::{from_number, number, object, set, text, truth};

/// Converts the value, and fills in the defaults of `optional`. What does not fit stays as it is.
pub fn conform(context: &Context, of_type: &Expression, value: Value) -> Value {
    let (name, arguments) = match of_type {
        Expression::Variable(name) => (name.as_str(), &[][..]),
        Expression::FuncCall(call) => (call.name.name.as_str(), &call.args[..]),
        _ => return value,
    };
    match (name, arguments, &value) {
        ("optional", [inner, default], Value::Null) => conform(context, inner, context.value(default)),
        ("optional", [inner, ..], _) => conform(context, inner, value),
        ("string", _, _) => text(&value).map_or(value, Value::from),
        ("number", _, _) => number(&value).map_or(value, from_number),
        ("bool", _, _) => truth(&value).map_or(value, Value::from),
        ("list" | "set", [inner], Value::Array(items)) => {
            let items = Vec::from_iter(items.iter().map(|item| conform(context, inner, item.clone())));
            if name == "set" { set(&items) } else { items.into() }
        }
        ("map", [inner], Value::Object(fields)) => {
            object(fields.iter().map(|(key, value)| (key.clone(), conform(context, inner, value.clone()))))
        }
        ("object", [Expression::Object(types)], Value::Object(_)) => {
            object(types.iter().map(|(key, inner)| {
                let key = key.to_string().trim_matches('"').to_owned();
                let field = conform(context, inner, value[&key].clone());
                (key, field)
            }))
        }
        _ => value,
    }
}
