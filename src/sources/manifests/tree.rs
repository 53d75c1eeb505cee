//! A YAML or JSON document that remembers where each value stands in its file.

use std::fmt;
use std::ops::Range;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

#[derive(Debug)]
pub struct Tree {
    /// Bytes of the document's own text. Through an alias, those of the anchor.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    Scalar(Box<Value>),
    List(Vec<Tree>),
    Map(Vec<Entry>),
}

#[derive(Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Tree,
}

impl Tree {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        match &self.shape {
            Shape::Map(entries) => entries.iter().find(|entry| entry.key == key),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        match &self.get(key)?.shape {
            Shape::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    /// This tree as the value of `key` in a new one.
    pub fn under(self, key: &str) -> Self {
        let span = self.span.clone();
        Self {
            span: span.clone(),
            shape: Shape::Map(vec![Entry { key: key.into(), key_span: span, value: self }]),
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

    pub fn size(&self) -> usize {
        1 + match &self.shape {
            Shape::Scalar(_) => 0,
            Shape::List(items) => items.iter().map(Self::size).sum(),
            Shape::Map(entries) => entries.iter().map(|entry| entry.value.size()).sum(),
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => Value::clone(value),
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
