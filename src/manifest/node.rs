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

impl<'a> YamlValue<'a> {
    /// Returns what an unquoted scalar means to kubectl, which follows YAML 1.1: `no` is false and `010` is 8.
    pub fn of_plain(text: Cow<'a, str>) -> Self {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            other => number(other).map_or(Self::Text(text), Self::Number),
        }
    }
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| {
        let float: f64 = text.parse().ok()?;
        // kubectl sends 1e3 as 1000, so the API server accepts it in a field that takes only integers and strings.
        let whole = (float.fract() == 0.0).then(|| Number::from_i128(float as i128)).flatten();
        whole.or_else(|| Number::from_f64(float))
    })
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // `from_str_radix` would accept a second sign.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}
