//! The part of OpenAPI that Kueue's CRDs and ours use, in a form that is short to write and easy to put into words.

use serde_json::Value;

use crate::k8s::{Name, is_label_value, is_object_name};

/// What one value must look like.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub form: Form,
    /// The fewest and the most characters of a text, or entries of a list or a map.
    pub min: usize,
    pub max: Option<usize>,
    /// The object that has this field must set it.
    pub is_required: bool,
    /// Kueue's mutating webhook gives a new ClusterQueue this field, with a zero value, if it is missing.
    pub is_filled_in: bool,
    /// A rule checks this value's presence, size and content, and words a fault better. Only its type is checked here.
    pub is_left_to_rules: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// A value that is not looked into, such as a status.
    Any,
    Boolean,
    Integer {
        bits: u32,
    },
    Number,
    Quantity,
    Text(Pattern),
    OneOf(&'static [&'static str]),
    List(Box<Shape>, Unique),
    /// Keys of the user's choice, each with a value of this shape.
    Map(Box<Shape>),
    Object(Vec<(Name, Shape)>),
}

/// What no two entries of a list may share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unique {
    Nothing,
    Value,
    Field(&'static str),
}

/// The forms of text that Kubernetes has names for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pattern {
    Any,
    /// A DNS subdomain, as the names of most objects are.
    Subdomain,
    /// One part of a DNS name, as the name of a Namespace is.
    DnsLabel,
    KindName,
    /// A label's key, with no limit on the length of its parts.
    LabelKey,
    Time,
}

impl Pattern {
    pub fn matches(self, text: &str) -> bool {
        let is_dns_label = |text: &str| is_object_name(text) && !text.contains('.');
        match self {
            Self::Any => true,
            Self::Subdomain => is_object_name(text),
            Self::DnsLabel => is_dns_label(text),
            Self::KindName => {
                text.starts_with(|first: char| first.is_ascii_alphabetic()) && is_dns_label(&text.to_ascii_lowercase())
            }
            Self::LabelKey => {
                let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
                let has_plain_ends = [name.get(..1), name.get(name.len().saturating_sub(1)..)]
                    .iter()
                    .all(|end| end.is_some_and(is_label_value));
                prefix.is_none_or(is_object_name) && has_plain_ends && name.chars().all(is_allowed)
            }
            Self::Time => text.contains('T') && text.parse::<jiff::Timestamp>().is_ok(),
        }
    }

    /// Says how to write text that matches.
    pub fn help(self) -> &'static str {
        match self {
            Self::Any => "write any text",
            Self::Subdomain => "use lower-case letters, digits, - and ., starting and ending with a letter or digit",
            Self::DnsLabel => "use lower-case letters, digits and -, starting and ending with a letter or digit",
            Self::KindName => "write the name of a kind, such as ProvisioningRequestConfig",
            Self::LabelKey => "write the key of a label, such as topology.kubernetes.io/zone",
            Self::Time => "write a time such as 2026-01-02T15:04:05Z, or remove the field",
        }
    }
}

impl From<Form> for Shape {
    fn from(form: Form) -> Self {
        Self { form, min: 0, max: None, is_required: false, is_filled_in: false, is_left_to_rules: false }
    }
}

impl Shape {
    pub fn at_least(self, min: usize) -> Self {
        Self { min, ..self }
    }

    pub fn at_most(self, max: usize) -> Self {
        Self { max: Some(max), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn filled_in(self) -> Self {
        Self { is_filled_in: true, ..self }
    }

    pub fn left_to_rules(self) -> Self {
        Self { is_left_to_rules: true, ..self }
    }

    /// Returns the fields of an object. Any other shape has none.
    pub fn fields(&self) -> &[(Name, Shape)] {
        match &self.form {
            Form::Object(fields) => fields,
            _ => &[],
        }
    }

    pub fn field(&self, key: &str) -> Option<&Shape> {
        self.fields().iter().find(|(name, _)| name == key).map(|(_, shape)| shape)
    }

    /// Takes the fields and their types from one of our own CRDs' schemas. The rules check the values in them.
    pub fn outline_of(schema: &Value) -> Self {
        let form = match (schema["type"].as_str(), schema["properties"].as_object()) {
            (_, Some(fields)) => {
                Form::Object(fields.iter().map(|(name, field)| (name.into(), Self::outline_of(field))).collect())
            }
            (Some("object"), None) => Form::Map(Self::outline_of(&schema["additionalProperties"]).into()),
            (Some("array"), _) => Form::List(Self::outline_of(&schema["items"]).into(), Unique::Nothing),
            (Some("string"), _) => Form::Text(Pattern::Any),
            (Some("boolean"), _) => Form::Boolean,
            (Some("integer"), _) => Form::Integer { bits: 64 },
            (Some("number"), _) => Form::Number,
            _ => Form::Any,
        };
        form.into()
    }
}

pub(super) fn anything() -> Shape {
    Form::Any.into()
}

pub(super) fn text() -> Shape {
    matching(Pattern::Any)
}

pub(super) fn matching(pattern: Pattern) -> Shape {
    Form::Text(pattern).into()
}

/// The name of another object.
pub(super) fn object_name() -> Shape {
    matching(Pattern::Subdomain).at_most(253)
}

pub(super) fn one_of(words: &'static [&'static str]) -> Shape {
    Form::OneOf(words).into()
}

pub(super) fn integer(bits: u32) -> Shape {
    Form::Integer { bits }.into()
}

pub(super) fn quantity() -> Shape {
    Form::Quantity.into()
}

pub(super) fn list(entry: Shape) -> Shape {
    Form::List(entry.into(), Unique::Nothing).into()
}

/// A list in which no entry is repeated.
pub(super) fn set(entry: Shape) -> Shape {
    Form::List(entry.into(), Unique::Value).into()
}

/// A list of objects in which no two have the same value in the field `key`.
pub(super) fn list_by(key: &'static str, entry: Shape) -> Shape {
    Form::List(entry.into(), Unique::Field(key)).into()
}

pub(super) fn map(value: Shape) -> Shape {
    Form::Map(value.into()).into()
}

pub(super) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Shape)>) -> Shape {
    Form::Object(fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect()).into()
}
