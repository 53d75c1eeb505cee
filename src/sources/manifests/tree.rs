//! A YAML, JSON or HCL document that remembers where each value stands in its file.

use std::fmt;
use std::ops::Range;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::core::karpenter::pool::is_templated;

#[derive(Clone, Debug)]
pub struct Tree {
    /// Bytes of the text. Through an alias, those of the anchor.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Box<Value>),
    List(Vec<Tree>),
    Map(Vec<Entry>),
    /// Computed, from these parts among others.
    Unknown(Vec<Tree>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Tree,
}

impl Tree {
    pub fn entries(&self) -> &[Entry] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |tree, key| tree.get(key))
    }

    pub fn at_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |tree, key| match &mut tree.shape {
            Shape::Map(entries) => {
                entries.iter_mut().find(|entry| entry.key == *key).map(|entry| &mut entry.value)
            }
            _ => None,
        })
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Shape::Scalar(value) = &self.shape { value.as_str() } else { None }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(value) if value.is_null())
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.shape, Shape::Unknown(_)) || self.as_text().is_some_and(is_templated)
    }

    pub fn has_unknown(&self) -> bool {
        self.is_unknown()
            || self
                .items()
                .iter()
                .chain(self.entries().iter().map(|entry| &entry.value))
                .any(Self::has_unknown)
    }

    /// Where it starts, and then each item and key below it.
    pub fn starts(&self) -> Vec<usize> {
        let keys = self.entries().iter().flat_map(|entry| {
            [entry.key_span.start].into_iter().chain(entry.value.starts().into_iter().skip(1))
        });
        [self.span.start].into_iter().chain(self.items().iter().flat_map(Self::starts)).chain(keys).collect()
    }

    /// This tree at `path` in a new one.
    pub fn under(self, path: &[&str]) -> Self {
        path.iter().rev().fold(self, |value, key| Self {
            span: value.span.clone(),
            shape: Shape::Map(vec![Entry { key: key.to_string(), key_span: value.span.clone(), value }]),
        })
    }

    /// Puts `value` at `path`, in the place of whatever is in the way.
    pub fn insert(&mut self, path: &[&str], value: Self) {
        let Some((key, rest)) = path.split_first() else { return *self = value };
        match (self.get(key).is_some(), &mut self.shape) {
            (true, _) => self
                .at_mut(&[key])
                .into_iter()
                .zip([value])
                .for_each(|(inner, value)| inner.insert(rest, value)),
            (false, Shape::Map(entries)) => entries.push(Entry {
                key: key.to_string(),
                key_span: value.span.clone(),
                value: value.under(rest),
            }),
            (false, _) => *self = value.under(path),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if let Shape::Map(entries) = &mut self.shape {
            entries.retain(|entry| keep(&entry.key));
        }
    }

    pub fn change_texts(&mut self, change: &impl Fn(&str) -> String) {
        match &mut self.shape {
            Shape::Scalar(value) => {
                if let Value::String(text) = &mut **value {
                    *text = change(text);
                }
            }
            Shape::List(items) | Shape::Unknown(items) => {
                items.iter_mut().for_each(|item| item.change_texts(change))
            }
            Shape::Map(entries) => entries.iter_mut().for_each(|entry| entry.value.change_texts(change)),
        }
    }

    /// For a tree whose text stands inside another.
    pub fn move_spans(&mut self, to: &impl Fn(usize) -> usize) {
        let moved = |span: &Range<usize>| to(span.start)..to(span.end);
        self.span = moved(&self.span);
        match &mut self.shape {
            Shape::Scalar(_) => {}
            Shape::List(items) | Shape::Unknown(items) => {
                items.iter_mut().for_each(|item| item.move_spans(to))
            }
            Shape::Map(entries) => entries.iter_mut().for_each(|entry| {
                entry.key_span = moved(&entry.key_span);
                entry.value.move_spans(to);
            }),
        }
    }

    /// Follows the path as far as it exists. A list or a map is shown by its key.
    pub fn locate(&self, path: &[String], on_key: bool) -> Range<usize> {
        let (mut tree, mut key) = (self, None);
        for step in path {
            match (&tree.shape, tree.entry(step), step.parse::<usize>()) {
                (_, Some(entry), _) => (tree, key) = (&entry.value, Some(&entry.key_span)),
                (Shape::List(items), _, Ok(index)) if index < items.len() => {
                    (tree, key) = (&items[index], None)
                }
                _ => break,
            }
        }
        let has_text = matches!(&tree.shape, Shape::Scalar(value) if !value.is_null());
        key.filter(|_| on_key || !has_text).unwrap_or(&tree.span).clone()
    }

    /// In values. A long text counts as many, since it takes as much memory.
    pub fn size(&self) -> usize {
        1 + match &self.shape {
            Shape::Scalar(value) => value.as_str().map_or(0, |text| text.len() / 128),
            Shape::List(items) | Shape::Unknown(items) => items.iter().map(Self::size).sum(),
            Shape::Map(entries) => {
                entries.iter().map(|entry| entry.key.len() / 128 + entry.value.size()).sum()
            }
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => Value::clone(value),
            Shape::Unknown(_) => "${…}".into(),
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect()
            }
        }
    }
}

fn bytes<T>(spanned: &Spanned<T>) -> Range<usize> {
    let span = spanned.defined.span();
    let start = span.byte_offset().unwrap_or(0) as usize;
    start..start + span.byte_len().unwrap_or(0) as usize
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Shape>::deserialize(deserializer)?;
        Ok(Self { span: bytes(&spanned), shape: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

fn scalar<E>(value: impl Into<Value>) -> Result<Shape, E> {
    Ok(Shape::Scalar(Box::new(value.into())))
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        scalar(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        scalar(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_bytes<E>(self, value: &[u8]) -> Result<Shape, E> {
        scalar(String::from_utf8_lossy(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            entries.push(Entry { key_span: bytes(&key), key: key.value, value: map.next_value()? });
        }
        Ok(Shape::Map(entries))
    }
}
