//! The tree of one object, with the bytes that each part came from, and its JSON.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::Number;

/// A YAML value. Collections are shared, so that an alias costs nothing until it is written out.
#[derive(Clone)]
pub(super) enum YamlValue<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Sequence(Rc<Vec<YamlNode<'a>>>),
    Mapping(Rc<YamlFields<'a>>),
}

pub(super) type YamlFields<'a> = IndexMap<Cow<'a, str>, YamlField<'a>>;

/// The value of a mapping's field, and the bytes of its key.
#[derive(Clone)]
pub(super) struct YamlField<'a> {
    pub key: Range<usize>,
    pub value: YamlNode<'a>,
}

/// A value, and the bytes of the file that it was read from.
#[derive(Clone)]
pub(super) struct YamlNode<'a> {
    pub value: YamlValue<'a>,
    pub span: Range<usize>,
    /// The approximate length of the value's JSON.
    pub bytes: usize,
    /// How deeply collections are nested in the value: 0 for a scalar, and 1 for a list of scalars.
    pub height: usize,
}

impl<'a> YamlNode<'a> {
    pub fn field(&self, key: &str) -> Option<&YamlField<'a>> {
        match &self.value {
            YamlValue::Mapping(fields) => fields.get(key),
            _ => None,
        }
    }

    pub fn text_at(&self, key: &str) -> Option<&str> {
        match &self.field(key)?.value.value {
            YamlValue::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("keys are strings and numbers are finite")
    }
}

impl Serialize for YamlNode<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            YamlValue::Null => serializer.serialize_unit(),
            YamlValue::Bool(value) => serializer.serialize_bool(*value),
            YamlValue::Number(number) => number.serialize(serializer),
            YamlValue::Text(text) => serializer.serialize_str(text),
            YamlValue::Sequence(items) => serializer.collect_seq(items.iter()),
            YamlValue::Mapping(fields) => serializer.collect_map(fields.iter().map(|(key, field)| (key, &field.value))),
        }
    }
}
