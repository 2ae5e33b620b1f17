//! An entry of an object's `status.conditions`.

use jiff::Timestamp;
use serde::Deserialize;

use super::{Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Name,
    status: Name,
    #[serde(deserialize_with = "or_default")]
    pub reason: Name,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
    last_transition_time: Option<Name>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// When the condition took its present status.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref()?.parse().ok()
    }
}
