//! An object under review, without the two fields that hold most of its bytes and that no verdict reads.
//!
//! Later code scans an object again for each level that it takes apart, so the two fields are dropped while the review
//! is first read.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An object's JSON text, less `metadata.managedFields` and kubectl's `last-applied-configuration` annotation.
#[derive(Debug)]
pub struct StrippedJson(pub String);

impl StrippedJson {
    /// Reads one JSON value, and writes what is kept of it to `buffer`, which must be empty.
    pub fn read_into<'de, D: Deserializer<'de>>(json: D, mut buffer: String) -> Result<Self, D::Error> {
        Copier { level: Level::Object, text: &mut buffer }.deserialize(json)?;
        Ok(Self(buffer))
    }
}

impl<'de> Deserialize<'de> for StrippedJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read_into(deserializer, String::with_capacity(1024))
    }
}

/// The map that is being copied: the object itself, its metadata, or the annotations in its metadata.
#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
    Annotations,
}

/// Copies one value to `text`. A value of the wrong type is copied too, so that the code which later parses the object
/// can name the field in its error.
struct Copier<'a> {
    level: Level,
    text: &'a mut String,
}

impl Copier<'_> {
    fn scalar<E>(self, value: impl Into<Value>) -> Result<(), E> {
        self.text.push_str(&value.into().to_string());
        Ok(())
    }

    /// Writes the comma that comes before every member of a map or list but the first.
    fn separate(&mut self) {
        if !self.text.ends_with(['{', '[']) {
            self.text.push(',');
        }
    }
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.text.push('{');
        while let Some(key) = map.next_key::<&RawValue>()? {
            let inner = match (self.level, key.get()) {
                (Level::Metadata, r#""managedFields""#)
                | (Level::Annotations, r#""kubectl.kubernetes.io/last-applied-configuration""#) => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
                (Level::Object, r#""metadata""#) => Some(Level::Metadata),
                (Level::Metadata, r#""annotations""#) => Some(Level::Annotations),
                _ => None,
            };
            self.separate();
            self.text.extend([key.get(), ":"]);
            match inner {
                Some(level) => map.next_value_seed(Copier { level, text: self.text })?,
                None => self.text.push_str(map.next_value::<&RawValue>()?.get()),
            }
        }
        self.text.push('}');
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        self.text.push('[');
        while let Some(item) = list.next_element::<&RawValue>()? {
            self.separate();
            self.text.push_str(item.get());
        }
        self.text.push(']');
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stripped(json: &str) -> String {
        serde_json::from_str::<StrippedJson>(json).unwrap().0
    }

    #[test]
    fn the_two_fields_go_and_their_parents_stay() {
        let object = r#"{"metadata": {"managedFields": [{}], "name": "a",
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{\"a\":1}"}}, "spec": {}}"#;
        assert_eq!(stripped(object), r#"{"metadata":{"name":"a","annotations":{}},"spec":{}}"#);
    }

    #[test]
    fn everything_else_is_kept_whatever_its_type() {
        for value in ["null", "true", "-1", "1", "1.5", r#""a\n{""#, "[]", "[{},[],1]", "{}", r#"{"a\"":"[","b":1}"#] {
            for object in [
                value.to_owned(),
                format!(r#"{{"metadata":{value},"managedFields":{value}}}"#),
                format!(r#"{{"metadata":{{"annotations":{value}}},"spec":{{"metadata":{{"managedFields":1}}}}}}"#),
            ] {
                assert_eq!(stripped(&object), object);
            }
        }
    }
}
