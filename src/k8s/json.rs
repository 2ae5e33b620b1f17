//! Reading an object's JSON, with errors that name the field.

use serde::{Deserialize, Deserializer};

use super::FieldPath;

/// Reads `null` as the empty value, as the API server does.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A field that does not have the form that its kind requires.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct ParseError {
    pub field: FieldPath,
    pub message: String,
}

impl ParseError {
    /// The same error with `parent` put before its field, for JSON that was read from inside a larger object.
    pub fn under(self, parent: &FieldPath) -> Self {
        Self { field: parent.clone().join(self.field), ..self }
    }
}

/// Reads JSON. Tracking the path is slow, so it is done only on a second reading, once the first has failed.
pub fn from_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ParseError> {
    serde_json::from_str(json).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let message = error.to_string();
        // The user wrote YAML or never saw this JSON, so its line and column would only mislead.
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        ParseError {
            field: tracked.err().map(|error| error.path().into()).unwrap_or_default(),
            message: crate::text::shortened(message, 200).into_owned(),
        }
    })
}
