//! Holds an object against the shape of its kind, field by field.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::kinds::Served;
use super::shape::{Form, Shape, Unique};
use super::{Fault, unknown_field};
use crate::k8s::{FieldPath, Quantity, Segment};
use crate::text::{closest, listed, shortened};

/// Builds the path of the field in hand. It is called only when there is a fault.
pub(super) type Path<'a> = &'a dyn Fn() -> FieldPath;

/// Returns the faults in the fields of `object`. With `is_rewritten`, Kueue's mutating webhook will have written each
/// amount again before the API server looks at it.
pub(super) fn faults(served: &Served, object: &Value, is_rewritten: bool) -> Vec<Fault> {
    let mut walk = Walk { served, is_rewritten, faults: Vec::new() };
    walk.visit(&served.shape, object, &FieldPath::default);
    walk.faults
}

struct Walk<'a> {
    served: &'a Served,
    is_rewritten: bool,
    faults: Vec<Fault>,
}

impl Walk<'_> {
    fn visit(&mut self, shape: &Shape, value: &Value, path: Path<'_>) {
        match (&shape.form, value) {
            (Form::Any, _) | (Form::Boolean, Value::Bool(_)) | (Form::Number, Value::Number(_)) => {}
            (Form::Integer { bits }, Value::Number(number)) if !number.is_f64() => {
                let (min, max) = (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits));
                if !number.as_i64().is_some_and(|number| (min..=max).contains(&number)) {
                    let problem = format!("{number} is out of range for {}", name_of(&path()));
                    self.faults.push(Fault::new(path(), problem, format!("write a number from {min} to {max}")));
                }
            }
            (Form::Quantity, Value::String(_) | Value::Number(_)) => self.quantity(value, path),
            (Form::Text(_), Value::String(text)) => self.faults.extend(text_fault(shape, text, path)),
            (Form::OneOf(words), Value::String(word)) => self.choice(words, word, path),
            (Form::List(entry, unique), Value::Array(entries)) => {
                self.count(shape, entries.len(), path);
                for (index, value) in entries.iter().enumerate() {
                    self.visit(entry, value, &|| path().index(index));
                }
                if !shape.is_left_to_rules {
                    self.repeats(*unique, entries, path);
                }
            }
            (Form::Map(entry), Value::Object(entries)) => {
                self.count(shape, set_fields(entries).count(), path);
                for (key, value) in set_fields(entries) {
                    self.visit(entry, value, &|| path().key(key));
                }
            }
            (Form::Object(_), Value::Object(fields)) => self.object(shape, fields, path),
            _ => self.faults.push(wrong_type(shape, value, path())),
        }
    }

    fn object(&mut self, shape: &Shape, fields: &Map<String, Value>, path: Path<'_>) {
        let mut has_unknown_field = false;
        for (key, value) in fields {
            match shape.field(key) {
                Some(_) if value.is_null() => {}
                Some(field) => self.visit(field, value, &|| path().key(key)),
                None => {
                    has_unknown_field = true;
                    self.faults.push(unknown_field::fault(self.served, shape, key, path()));
                }
            }
        }
        // An unknown field is most often the missing one, misspelt.
        if has_unknown_field {
            return;
        }
        for (name, field) in shape.fields() {
            let may_be_missing = field.is_left_to_rules || (self.is_rewritten && field.is_filled_in);
            if field.is_required && !may_be_missing && fields.get(name.as_str()).is_none_or(Value::is_null) {
                let help = match field.form {
                    Form::Text(_) => format!("add `{name}`"),
                    _ => format!("add `{name}`, with {}", described(field)),
                };
                self.faults.push(Fault::new(path().key(name), format!("the field `{name}` is missing"), help));
            }
        }
    }

    fn quantity(&mut self, value: &Value, path: Path<'_>) {
        let (problem, help) = match (Quantity::deserialize(value), value) {
            (Err(error), _) => {
                let error = error.to_string();
                let (problem, help) = error.rsplit_once(": ").unwrap_or((&error, "write 8, 500m or 64Gi"));
                (problem.to_owned(), help.to_owned())
            }
            _ if self.is_rewritten => return,
            (_, Value::Number(number)) if !number.is_i64() => (
                format!("the amount {number} is a fraction or a huge number, and is not in quotes"),
                format!("write \"{number}\", with the quotes"),
            ),
            (_, Value::String(text)) if text.trim() != text => {
                (format!("the amount `{}` has a space around it", shortened(text, 40)), "remove the space".to_owned())
            }
            _ => return,
        };
        self.faults.push(Fault::new(path(), problem, help));
    }

    fn choice(&mut self, words: &'static [&'static str], word: &str, path: Path<'_>) {
        if words.contains(&word) {
            return;
        }
        let (field, version) = (path(), &self.served.version);
        let typed = if word.is_empty() { "empty text".to_owned() } else { format!("`{}`", shortened(word, 80)) };
        let problem = format!("{typed} is not a value of {} in {version}", name_of(&field));
        let is_slip = word.is_empty() || closest(word, words.iter().copied()).is_some();
        self.faults
            .push(Fault::new(field, problem, format!("write {}", listed(words, "or"))).newer_may_accept(!is_slip));
    }

    fn count(&mut self, shape: &Shape, count: usize, path: Path<'_>) {
        if shape.is_left_to_rules {
            return;
        }
        if count < shape.min {
            let problem = format!("{} is empty", name_of(&path()));
            self.faults.push(Fault::new(path(), problem, "list at least one entry"));
        } else if let Some(max) = shape.max.filter(|max| count > *max) {
            let problem = format!("{} has {count} entries, and the limit is {max}", name_of(&path()));
            self.faults.push(Fault::new(path(), problem, format!("reduce it to {max} entries")).newer_may_accept(true));
        }
    }

    fn repeats(&mut self, unique: Unique, entries: &[Value], path: Path<'_>) {
        let mut seen = HashSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let identity = match unique {
                Unique::Nothing => return,
                Unique::Value => entry,
                Unique::Field(key) => &entry[key],
            };
            if let Some(name) = identity.as_str().filter(|name| !seen.insert(*name)) {
                let problem = format!("`{}` is listed twice in {}", shortened(name, 80), name_of(&path()));
                self.faults.push(Fault::new(path().index(index), problem, "list it once"));
            }
        }
    }
}

/// Returns the entries that the API server keeps. It drops those that are null.
fn set_fields(fields: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    fields.iter().filter(|(_, value)| !value.is_null())
}

/// Checks the length and the pattern of text.
pub(super) fn text_fault(shape: &Shape, text: &str, path: Path<'_>) -> Option<Fault> {
    let Form::Text(pattern) = shape.form else { return None };
    let length = text.chars().count();
    let name = || name_of(&path());
    let (problem, help) = match shape.max {
        _ if shape.is_left_to_rules => return None,
        Some(max) if length > max => (
            format!("{} has {length} characters, and the limit is {max}", name()),
            format!("shorten it to {max} characters"),
        ),
        _ if length >= shape.min && pattern.matches(text) => return None,
        _ if length == 0 && shape.is_required => (format!("{} is empty", name()), "give it a value".to_owned()),
        _ if length == 0 => (format!("{} is empty", name()), "give it a value, or remove it".to_owned()),
        _ => (format!("`{}` cannot be the value of {}", shortened(text, 80), name()), pattern.help().to_owned()),
    };
    Some(Fault::new(path(), problem, help))
}

fn wrong_type(shape: &Shape, value: &Value, field: FieldPath) -> Fault {
    let found = match value {
        Value::Null => "empty".to_owned(),
        Value::Bool(value) => format!("the boolean {value}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the text `{}`", shortened(text, 40)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
    };
    let help = match (&shape.form, value) {
        (_, Value::Null) => "fill the entry in, or remove it".to_owned(),
        (Form::Text(_), Value::Bool(_) | Value::Number(_)) => "put the value in quotes".to_owned(),
        (Form::Integer { .. } | Form::Number, Value::String(text)) if text.parse::<i64>().is_ok() => {
            "remove the quotes".to_owned()
        }
        (Form::List(..), _) => "write a list, with `- ` before each entry".to_owned(),
        (Form::Map(_) | Form::Object(_), Value::Array(_)) => "remove the `- ` before its fields".to_owned(),
        _ => format!("write {}", described(shape)),
    };
    let problem = format!("{} is {found}, and has to be {}", name_of(&field), type_of(shape));
    Fault::new(field, problem, help)
}

fn type_of(shape: &Shape) -> &'static str {
    match shape.form {
        Form::Any => "a value",
        Form::Boolean => "true or false",
        Form::Integer { .. } => "a whole number",
        Form::Number => "a number",
        Form::Quantity => "an amount",
        Form::Text(_) | Form::OneOf(_) => "text",
        Form::List(..) => "a list",
        Form::Map(_) | Form::Object(_) => "a map",
    }
}

/// Says what to write for a value of this shape.
fn described(shape: &Shape) -> String {
    match &shape.form {
        Form::Quantity => "an amount such as 8, 500m or 64Gi".to_owned(),
        Form::OneOf(words) => listed(*words, "or"),
        Form::Object(fields) => format!("a map that may have {}", listed(fields.iter().map(|(name, _)| name), "and")),
        _ => type_of(shape).to_owned(),
    }
}

/// Names a field in a sentence, as `stopPolicy` or `an entry of clusters`.
fn name_of(field: &FieldPath) -> String {
    match field.segments() {
        [.., Segment::Key(key)] => shortened(key, 80).into_owned(),
        [.., Segment::Key(key), Segment::Index(_)] => format!("an entry of {}", shortened(key, 80)),
        _ => "an entry".to_owned(),
    }
}
