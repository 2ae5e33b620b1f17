//! What a scalar means to kubectl, as a value and as a key. kubectl follows YAML 1.1: `no` is false and `010` is 8.

use std::borrow::Cow;

use base64::prelude::*;
use serde_json::Number;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

use super::node::YamlValue;
use crate::text::shortened;

/// A scalar as it was written.
pub(super) struct Scalar<'a, 't> {
    pub text: Cow<'a, str>,
    pub style: ScalarStyle,
    pub tag: Option<&'t Tag>,
}

/// A scalar with its type settled.
enum Typed<'a> {
    Null,
    Bool(bool),
    Integer(Number),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a, '_> {
    /// Returns the value that kubectl sends, or why it cannot read the scalar.
    pub fn value(self) -> Result<YamlValue<'a>, String> {
        Ok(match self.typed()? {
            Typed::Null => YamlValue::Null,
            Typed::Bool(value) => YamlValue::Bool(value),
            Typed::Integer(number) => YamlValue::Number(number),
            Typed::Float(float) => {
                // kubectl sends 1e3 as 1000, so the API server accepts it in a field that takes only integers.
                let whole = (float.fract() == 0.0).then(|| Number::from_i128(float as i128)).flatten();
                let number = whole.or_else(|| Number::from_f64(float));
                YamlValue::Number(number.ok_or("JSON has no .inf or .nan; put the value in quotes")?)
            }
            Typed::Text(text) => YamlValue::Text(text),
        })
    }

    /// Returns the key that kubectl sends. It reads a key as it does a value, and then writes that as text.
    pub fn key(self) -> Result<Cow<'a, str>, String> {
        Ok(match self.typed()? {
            Typed::Null => return Err("a key is null or missing; put it in quotes if it is meant as text".to_owned()),
            Typed::Bool(value) => value.to_string().into(),
            Typed::Integer(number) => number.to_string().into(),
            Typed::Float(float) => float_key(float as f32).into(),
            Typed::Text(text) => text,
        })
    }

    fn typed(self) -> Result<Typed<'a>, String> {
        let Self { text, style, tag } = self;
        match tag.map(Tag::core_suffix) {
            None if style == ScalarStyle::Plain => Ok(plain(text)),
            Some(Some(wanted @ ("null" | "bool" | "int" | "float"))) => match (wanted, plain(text.clone())) {
                ("null", typed @ Typed::Null)
                | ("bool", typed @ Typed::Bool(_))
                | ("int", typed @ Typed::Integer(_))
                | ("float", typed @ Typed::Float(_)) => Ok(typed),
                ("float", Typed::Integer(number)) => Ok(Typed::Float(number.as_f64().unwrap_or_default())),
                _ => Err(format!(
                    "`{}` cannot be read as !!{wanted}; correct it, or remove the tag",
                    shortened(&text, 40)
                )),
            },
            _ if tag.is_some_and(|tag| tag.suffix_in_namespace(YAML_TAGS).as_deref() == Some("binary")) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| "the value of !!binary is not base64; correct it, or remove the tag")?;
                Ok(Typed::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            }
            // Quotes make a value text, and so does any other tag.
            _ => Ok(Typed::Text(text)),
        }
    }
}

/// What `!!` stands for.
const YAML_TAGS: &str = "tag:yaml.org,2002:";

/// Reads a scalar that has neither quotes nor a tag.
fn plain(text: Cow<'_, str>) -> Typed<'_> {
    match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Typed::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Typed::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Typed::Bool(false),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Typed::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Typed::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Typed::Float(f64::NAN),
        other => number(other).unwrap_or(Typed::Text(text)),
    }
}

fn number(text: &str) -> Option<Typed<'static>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let could_be_number = match text.chars().next()? {
        // After a leading dot, an underscore counts as a separator only between two digits.
        '.' => text
            .match_indices('_')
            .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)),
        first => is_digit(first) || first == '+' || first == '-',
    };
    if !could_be_number {
        return None;
    }
    let text = text.replace('_', "");
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite());
    integer(&text).map(Typed::Integer).or_else(|| float().map(Typed::Float))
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

/// Writes a number as Go's `%g` does, which is how kubectl turns `1.10` into the key `1.1` and `1e6` into `1e+06`.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan");
    };
    match exponent.parse().unwrap_or(0) {
        -4..6 => float.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}
