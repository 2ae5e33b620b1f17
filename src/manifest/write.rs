//! Writes an object as YAML that kubectl reads back the same.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// Writes YAML in kubectl's layout. Long lines are left whole, so that they can be searched and compared.
pub fn to_yaml(object: &Value) -> Result<String, serde_saphyr::SerializeError> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&ForKubectl(object), options)
}

/// A value that asks for quotes wherever kubectl would misread the style that the library picks.
struct ForKubectl<'a>(&'a Value);

impl Serialize for ForKubectl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if needs_quotes(text) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForKubectl)),
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, ForKubectl(value)))),
            other => other.serialize(serializer),
        }
    }
}

/// Text of several lines is written as a block, whose indentation kubectl takes from its first line that is not empty.
/// It fails on a tab there.
fn needs_quotes(text: &str) -> bool {
    text.trim_start_matches(['\n', ' ']).starts_with('\t')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_that_looks_like_something_else_is_read_back_as_text() {
        let long = "word ".repeat(100);
        let texts = [
            "no",
            "y",
            "On",
            "010",
            "1e3",
            "1_000",
            "0x1F",
            "0b1",
            "null",
            "~",
            "",
            " a",
            "a: b",
            "#",
            "<<",
            "*",
            "---",
            "a\n",
            "a\n\n",
            " a\nb",
            "\ta\nb",
            "a\r\nb",
            "a\n---\nb",
            "\u{1b}[0m",
            "\u{7f}",
            "\u{85}",
            "é",
            "{{ a }}",
            &long,
        ];
        let keyed: Value = texts.iter().map(|text| (*text, *text)).collect();
        let object = json!({"kind": "A", "list": &texts[..], "keyed": keyed, "others": [1, 0.5, true, null, {}, []]});
        let yaml = anstream::adapter::strip_str(&to_yaml(&object).unwrap()).to_string();
        let read: Value = serde_json::from_str(&crate::dev::testing::documents(&yaml)[0].json).unwrap();
        assert_eq!(read, object, "{yaml}");
    }
}
