//! Evaluates an expression in a module.
//!
//! `hcl` has the language's operators and templates, but neither Terraform's references and functions nor
//! unknown values. So we supply the value of each part, and it puts them together.

use std::collections::BTreeMap;

use hcl::eval::Evaluate;
use hcl::expr::{
    BinaryOp, BinaryOperator, ForExpr, FuncCall, ObjectKey, Operation, Traversal, TraversalOperator, UnaryOp,
};
use hcl::template::{Directive, Element, IfDirective, Interpolation, Template};
use hcl::{Expression, Identifier};
use itertools::Itertools;
use serde_json::{Value, json};

use super::functions::{self, from_number, number, object, text, truth};
use super::heredoc::with_indentation_stripped;
use super::instance::{Instance, OTHER_ATTRIBUTES};
use super::unknown::{self, has_unknown, is_unknown};

/// An error that Terraform would raise too, and that `try` catches. It has the values that caused it.
pub struct Fault(Value);

type Outcome = Result<Value, Fault>;

#[derive(Clone)]
pub struct Context<'a> {
    pub instance: &'a Instance<'a>,
    /// `each`, `count`, and the variables of loops and of a template file.
    names: BTreeMap<String, Value>,
}

fn literal(value: &Value) -> Expression {
    hcl::to_expression(value).unwrap_or(Expression::Null)
}

fn evaluated(expression: impl Into<Expression>) -> Option<Value> {
    serde_json::to_value(expression.into().evaluate(&hcl::eval::Context::new()).ok()?).ok()
}

impl<'a> Context<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self { instance, names: BTreeMap::new() }
    }

    pub fn with(&self, names: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut inner = self.clone();
        inner.names.extend(names);
        inner.names.values().for_each(|value| self.instance.run.charge(value));
        inner
    }

    pub fn value(&self, expression: &Expression) -> Value {
        self.evaluate(expression)
            .unwrap_or_else(|Fault(cause)| unknown::result("error", &[expression.to_string().into(), cause]))
    }

    fn evaluate(&self, expression: &Expression) -> Outcome {
        let Some(_level) = self.instance.run.descend() else { return Ok(unknown::result("limit", &[])) };
        let value = match expression {
            Expression::Array(items) => items.iter().map(|item| self.evaluate(item)).try_collect()?,
            Expression::Object(fields) => {
                let field = |(key, value): (&ObjectKey, _)| Ok((self.key(key)?, self.evaluate(value)?));
                object(fields.iter().map(field).try_collect::<_, Vec<_>, _>()?)
            }
            Expression::TemplateExpr(written) => match Template::from_expr(written) {
                Ok(template) => match template.elements() {
                    [Element::Interpolation(only)] => self.evaluate(&only.expr)?,
                    _ => self.render(&template)?,
                },
                Err(_) => unknown::result("template", &[written.to_string().into()]),
            },
            Expression::Variable(name) => self.reference(name, &[])?,
            Expression::Traversal(path) => match &path.expr {
                Expression::Variable(name) => self.reference(name, &path.operators)?,
                other => self.follow(self.evaluate(other)?, &path.operators)?,
            },
            Expression::FuncCall(call) => self.call(call)?,
            Expression::Parenthesis(inner) => self.evaluate(inner)?,
            Expression::Conditional(choice) => match self.evaluate(&choice.cond_expr)? {
                known if let Some(holds) = truth(&known) => {
                    self.evaluate(if holds { &choice.true_expr } else { &choice.false_expr })?
                }
                open => unknown::result(
                    "if",
                    &[open, self.value(&choice.true_expr), self.value(&choice.false_expr)],
                ),
            },
            Expression::Operation(operation) => self.operate(operation)?,
            Expression::ForExpr(each) => self.collect(each)?,
            plain => evaluated(plain.clone()).unwrap_or_default(),
        };
        self.instance.run.charge(&value);
        Ok(value)
    }

    fn key(&self, key: &ObjectKey) -> Result<String, Fault> {
        match key {
            ObjectKey::Expression(key) => self.evaluate(key).and_then(|key| text(&key).ok_or(Fault(key))),
            name => Ok(name.to_string()),
        }
    }

    fn reference(&self, root: &str, steps: &[TraversalOperator]) -> Outcome {
        if let Some(value) = self.names.get(root) {
            return self.follow(value.clone(), steps);
        }
        let names = steps.iter().map_while(|step| {
            if let TraversalOperator::GetAttr(name) = step { Some(name.as_str()) } else { None }
        });
        let address = [root].into_iter().chain(names.take(if root == "data" { 2 } else { 1 })).collect_vec();
        self.follow(self.instance.value(&address.join(".")), &steps[address.len() - 1..])
    }

    fn follow(&self, mut value: Value, steps: &[TraversalOperator]) -> Outcome {
        for (index, step) in steps.iter().enumerate() {
            let key = match step {
                TraversalOperator::GetAttr(name) => name.as_str().into(),
                TraversalOperator::Index(key) => self.evaluate(key)?,
                TraversalOperator::LegacyIndex(index) => json!(index),
                _ if is_unknown(&value) || *step == TraversalOperator::AttrSplat => {
                    let rest = Expression::from(Traversal::new(Expression::Null, steps[index..].to_vec()));
                    let whole = evaluated(Traversal::new(literal(&value), steps[index..].to_vec()))
                        .filter(|_| !is_unknown(&value));
                    return Ok(
                        whole.unwrap_or_else(|| unknown::result("splat", &[value, rest.to_string().into()]))
                    );
                }
                _ => {
                    let items = if let Value::Array(items) = value {
                        items
                    } else {
                        Vec::from_iter((!value.is_null()).then_some(value))
                    };
                    return items.into_iter().map(|item| self.follow(item, &steps[index + 1..])).collect();
                }
            };
            value = part_of(value, key)?;
        }
        Ok(value)
    }

    fn call(&self, call: &FuncCall) -> Outcome {
        let name = call.name.name.as_str();
        if name == "try" || name == "can" {
            let mut outcomes = call.args.iter().map(|argument| self.evaluate(argument));
            return match outcomes.find_map(Result::ok) {
                Some(first) if is_unknown(&first) => {
                    Ok(unknown::result(name, &call.args.iter().map(|one| self.value(one)).collect_vec()))
                }
                first if name == "can" => Ok(first.is_some().into()),
                first => first.ok_or(Fault(Value::Null)),
            };
        }
        let mut arguments: Vec<_> = call.args.iter().map(|argument| self.evaluate(argument)).try_collect()?;
        if call.expand_final {
            let Some(Value::Array(last)) = arguments.pop_if(|last| last.is_array()) else {
                return Ok(unknown::result(name, &arguments));
            };
            arguments.extend(last);
        }
        let known = functions::call(name, &arguments).or_else(|| self.read_files(name, &arguments));
        Ok(known.unwrap_or_else(|| unknown::result(name, &arguments)))
    }

    fn operate(&self, operation: &Operation) -> Outcome {
        use BinaryOperator::{And, Div, Eq, Mod, NotEq, Or};
        let BinaryOp { lhs_expr, operator, rhs_expr } = match operation {
            Operation::Binary(binary) => binary,
            Operation::Unary(UnaryOp { operator, expr }) => {
                let value = self.evaluate(expr)?;
                let known = evaluated(UnaryOp::new(*operator, literal(&operand(&value))));
                return Ok(known.unwrap_or_else(|| unknown::result(operator.as_str(), &[value])));
            }
        };
        let left = self.evaluate(lhs_expr)?;
        if matches!((operator, truth(&left)), (And, Some(false)) | (Or, Some(true))) {
            return Ok(operand(&left));
        }
        let both = [left, self.evaluate(rhs_expr)?];
        // What is partly known is neither null nor empty.
        let is_blank =
            |value: &Value| value.is_null() || value == "" || *value == json!([]) || *value == json!({});
        let is_decided =
            !both.iter().any(has_unknown) || both.iter().any(is_blank) && !both.iter().any(is_unknown);
        let [left, right] =
            if matches!(operator, Eq | NotEq) { both.clone() } else { both.each_ref().map(operand) };
        let divides_by_zero = matches!(operator, Div | Mod) && number(&right) == Some(0.0);
        let known = (is_decided && !divides_by_zero)
            .then(|| evaluated(BinaryOp::new(literal(&left), *operator, literal(&right))));
        Ok(known.flatten().map_or_else(
            || unknown::result(operator.as_str(), &both),
            |value| value.as_f64().map_or(value, from_number),
        ))
    }

    /// One context for each item. An unknown collection has one item, which is unknown.
    fn loop_over(
        &self,
        collection: &Expression,
        key: Option<&Identifier>,
        value: &Identifier,
    ) -> Result<(Vec<Self>, Option<Value>), Fault> {
        let is_set = matches!(collection, Expression::FuncCall(call) if ["toset", "fileset"].contains(&call.name.name.as_str()));
        let (items, open) = match self.evaluate(collection)? {
            Value::Array(items) => (
                items
                    .into_iter()
                    .enumerate()
                    .map(|(index, item)| (if is_set { item.clone() } else { index.into() }, item))
                    .collect(),
                None,
            ),
            Value::Object(fields) => {
                (fields.into_iter().map(|(key, item)| (key.into(), item)).collect(), None)
            }
            open if is_unknown(&open) => (vec![items_of_unknown(&open)], Some(open)),
            other => return Err(Fault(other)),
        };
        let bound = |(index, item)| {
            self.with(key.map(|key| (key.to_string(), index)).into_iter().chain([(value.to_string(), item)]))
        };
        Ok((items.into_iter().take_while(|_| self.instance.run.has_fuel()).map(bound).collect(), open))
    }

    fn collect(&self, each: &ForExpr) -> Outcome {
        let (contexts, open) =
            self.loop_over(&each.collection_expr, each.key_var.as_ref(), &each.value_var)?;
        let (mut rows, mut open) = (Vec::new(), Vec::from_iter(open));
        for inner in contexts {
            let condition =
                each.cond_expr.as_ref().map_or(Ok(true.into()), |condition| inner.evaluate(condition))?;
            match truth(&condition) {
                Some(false) => continue,
                Some(true) => {}
                None => open.push(condition),
            }
            let key = each.key_expr.as_ref().map(|key| inner.evaluate(key)).transpose()?;
            rows.push((key.as_ref().and_then(text).unwrap_or_default(), inner.evaluate(&each.value_expr)?));
        }
        let whole = match (&each.key_expr, each.grouping) {
            (None, _) => rows.into_iter().map(|(_, value)| value).collect(),
            (_, false) => object(rows),
            (_, true) => object(
                rows.into_iter().into_group_map().into_iter().map(|(key, values)| (key, values.into())),
            ),
        };
        Ok(if open.is_empty() { whole } else { unknown::result("for", &[open.into(), whole]) })
    }

    pub fn render_text(&self, written: &str, variables: &Value) -> Option<Value> {
        let inner = Self::new(self.instance).with(variables.as_object()?.clone());
        inner.render(&with_indentation_stripped(written).parse().ok()?).ok()
    }

    fn render(&self, template: &Template) -> Outcome {
        let text = self.filled(template)?.evaluate(&hcl::eval::Context::new());
        Ok(text.map_err(|error| Fault(error.to_string().into()))?.into())
    }

    /// The template with a value in the place of each expression, and its loops unrolled.
    fn filled(&self, template: &Template) -> Result<Template, Fault> {
        let mut elements = Vec::new();
        for element in template.elements() {
            match element {
                Element::Literal(text) => {
                    self.instance.run.spend(text.len());
                    elements.push(element.clone())
                }
                Element::Interpolation(hole) => {
                    let value = self.evaluate(&hole.expr)?;
                    let expr = text(&value).ok_or(Fault(value))?.into();
                    elements.push(Interpolation { expr, strip: hole.strip }.into());
                }
                Element::Directive(directive) => elements
                    .extend(self.directed(directive)?.into_iter().map(|one| Directive::If(one).into())),
            }
        }
        Ok(Template::from_iter(elements))
    }

    fn directed(&self, directive: &Directive) -> Result<Vec<IfDirective>, Fault> {
        let word = |what: &str, from: &[Value]| {
            Template::new().add_literal(text(&unknown::result(what, from)).unwrap_or_default())
        };
        let or_cause = |outcome: Outcome| outcome.unwrap_or_else(|Fault(cause)| cause);
        match directive {
            Directive::If(choice) => {
                let (condition, otherwise) =
                    (self.evaluate(&choice.cond_expr)?, choice.false_template.clone());
                let (true_template, false_template) = match truth(&condition) {
                    Some(true) => (self.filled(&choice.true_template)?, otherwise.map(|_| Template::new())),
                    Some(false) => {
                        (Template::new(), otherwise.map(|branch| self.filled(&branch)).transpose()?)
                    }
                    None => {
                        let branches = [Some(&choice.true_template), otherwise.as_ref()]
                            .map(|branch| branch.map(|branch| or_cause(self.render(branch))));
                        (word("if", &[condition.clone(), json!(branches)]), None)
                    }
                };
                let cond_expr = truth(&condition).unwrap_or(true).into();
                Ok(vec![IfDirective { cond_expr, true_template, false_template, ..choice.clone() }])
            }
            Directive::For(each) => {
                let (contexts, open) =
                    self.loop_over(&each.collection_expr, each.key_var.as_ref(), &each.value_var)?;
                let mut turns: Vec<_> = match open {
                    Some(open) => vec![word(
                        "for",
                        &[
                            open,
                            contexts.iter().map(|inner| or_cause(inner.render(&each.template))).collect(),
                        ],
                    )],
                    None => contexts.iter().map(|inner| inner.filled(&each.template)).try_collect()?,
                };
                // The marks that strip blanks count also if it has no turn.
                turns.resize_with(turns.len().max(1), Template::new);
                let turn = |body| IfDirective {
                    if_strip: each.for_strip,
                    endif_strip: each.endfor_strip,
                    ..IfDirective::new(true, body)
                };
                Ok(turns.into_iter().map(turn).collect())
            }
        }
    }
}

/// A key and a value that stand for each item.
pub fn items_of_unknown(collection: &Value) -> (Value, Value) {
    let from = std::slice::from_ref(collection);
    (unknown::attribute("each.key", from), unknown::result("each.value", from))
}

/// As an operator takes it. A number is a float, so that no sum overflows.
fn operand(value: &Value) -> Value {
    let small = number(value).filter(|number| number.abs() < 1e9);
    truth(value).map(Value::from).or(small.map(Value::from)).unwrap_or(Value::Null)
}

fn part_of(mut whole: Value, key: Value) -> Outcome {
    if is_unknown(&whole) || has_unknown(&key) {
        return Ok(unknown::result("part", &[whole, key]));
    }
    let part = match &mut whole {
        Value::Array(items) => number(&key).and_then(|index| items.get_mut(index as usize)).map(Value::take),
        Value::Object(fields) => text(&key).and_then(|name| {
            fields.remove(&name).or_else(|| match fields.get(OTHER_ATTRIBUTES) {
                Some(others) => Some(unknown::attribute(&name, std::slice::from_ref(others))),
                // A key that is not known yet may turn out to be this one.
                None => fields
                    .keys()
                    .any(|key| has_unknown(&json!(key)))
                    .then(|| unknown::result("part", &[json!(fields), json!(name)])),
            })
        }),
        _ => None,
    };
    part.ok_or(Fault(json!([whole, key])))
}
