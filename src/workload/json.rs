//! JSON that is taken apart only where it is looked at. A 6 MB Job is mostly fields that we never read.

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::k8s::{FieldPath, Name, ParseError, from_json};

/// The most entries in any one list or map that we take apart. The three bytes of `{},` cost a hundred in memory, and
/// the mutating webhook is called before the API server has checked anything.
const MAX_ITEMS: usize = 10_000;

/// A JSON value whose fields or items are parsed when they are first asked for. A value that is not an object has no
/// fields, one that is not a list has no items, and a field that is `null` counts as absent.
#[derive(Debug)]
pub struct Json<'a> {
    text: &'a str,
    /// The fields or items, once they have been parsed. A list's items have empty names. The cell holds None if there
    /// are more than [`MAX_ITEMS`].
    children: OnceCell<Option<Vec<(Name, Json<'a>)>>>,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.trim_start(), children: OnceCell::new() }
    }

    pub fn is_object(&self) -> bool {
        self.text.starts_with('{')
    }

    pub fn is_list(&self) -> bool {
        self.text.starts_with('[')
    }

    pub fn fields(&self) -> impl Iterator<Item = (&Name, &Self)> {
        let children = if self.is_object() { self.children() } else { &[] };
        children.iter().filter(|(_, value)| value.text != "null").map(|(name, value)| (name, value))
    }

    pub fn items(&self) -> impl Iterator<Item = &Self> {
        let children = if self.is_list() { self.children() } else { &[] };
        children.iter().map(|(_, item)| item)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The value at a path of keys that are separated by dots, such as `spec.template`. The empty path is this value
    /// itself.
    pub fn at(&self, dotted: &str) -> Option<&Self> {
        dotted.split('.').filter(|key| !key.is_empty()).try_fold(self, |parent, key| parent.get(key))
    }

    /// Every value that `pattern` leads to, with its path, given that this value is at `path`. In the pattern, `[]`
    /// stands for each item of a list and `*` for each value of a map.
    pub fn each(&self, pattern: &str, path: FieldPath) -> Vec<(FieldPath, &Self)> {
        let (step, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
        match step {
            "" => vec![(path, self)],
            "[]" => {
                self.items().enumerate().flat_map(|(index, item)| item.each(rest, path.clone().index(index))).collect()
            }
            "*" => self.fields().flat_map(|(name, value)| value.each(rest, path.clone().key(name))).collect(),
            key => self.get(key).map(|value| value.each(rest, path.key(key))).unwrap_or_default(),
        }
    }

    /// The string at `dotted`. None if there is none, or if the value is of another type.
    pub fn text(&self, dotted: &str) -> Option<Name> {
        serde_json::from_str(self.at(dotted)?.text).ok()
    }

    /// The count at `dotted`. None if there is none, or if the value is not a whole number that fits a `u32`.
    pub fn count(&self, dotted: &str) -> Option<u32> {
        serde_json::from_str(self.at(dotted)?.text).ok()
    }

    pub fn is_true(&self, dotted: &str) -> bool {
        self.at(dotted).is_some_and(|value| value.text == "true")
    }

    /// The value as it was written.
    pub fn raw(&self) -> &'a str {
        self.text
    }

    /// Reads the value at `dotted`, or returns the default if there is none. `path` is where this value is in the
    /// document, so that an error can name the field.
    pub fn parse<T: Deserialize<'a> + Default>(&self, dotted: &str, path: &FieldPath) -> Result<T, ParseError> {
        let parse = |value: &Self| from_json(value.text).map_err(|error| error.under(&path.clone().keys(dotted)));
        self.at(dotted).map_or_else(|| Ok(T::default()), parse)
    }

    /// Fails if a list or map that has been looked into had more than [`MAX_ITEMS`] entries. Such a value appeared to
    /// be empty, so what was read from the document is incomplete.
    pub fn check_limits(&self, path: &FieldPath) -> Result<(), ParseError> {
        let Some(children) = self.children.get() else { return Ok(()) };
        let children = children.as_ref().ok_or_else(|| ParseError { field: path.clone(), message: too_many() })?;
        let mut opened = children.iter().enumerate().filter(|(_, (_, child))| child.children.get().is_some());
        opened.try_for_each(|(index, (name, child))| {
            child.check_limits(&FieldPath::default()).map_err(|error| {
                error.under(&if self.is_list() { path.clone().index(index) } else { path.clone().key(name) })
            })
        })
    }

    fn children(&self) -> &[(Name, Self)] {
        let children = self.children.get_or_init(|| {
            let mut text = serde_json::Deserializer::from_str(self.text);
            if self.is_object() {
                return text.deserialize_map(ObjectVisitor).ok();
            }
            let items: Vec<&RawValue> = bounded(&mut text).ok()?;
            Some(items.into_iter().map(|item| (Name::default(), Self::new(item.get()))).collect())
        });
        children.as_deref().unwrap_or_default()
    }
}

fn too_many() -> String {
    format!("the list or map has more than {MAX_ITEMS} entries, which is flavorguard's limit")
}

/// Reads a list of at most [`MAX_ITEMS`], or `null`.
pub fn bounded<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if items.len() == MAX_ITEMS {
                    return Err(de::Error::custom(too_many()));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    deserializer.deserialize_any(Items(PhantomData))
}

/// Splits an object into at most [`MAX_ITEMS`] fields, leaving each value as text.
struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Vec<(Name, Json<'de>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some((name, value)) = map.next_entry::<Name, &RawValue>()? {
            if fields.len() == MAX_ITEMS {
                return Err(de::Error::custom(too_many()));
            }
            fields.push((name, Json::new(value.get())));
        }
        Ok(fields)
    }
}
