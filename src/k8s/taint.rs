//! Taints, and the tolerations that let a pod past them.

use std::fmt;

use serde::Deserialize;

use super::{Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    #[serde(deserialize_with = "or_default")]
    pub value: Name,
    pub effect: Name,
}

impl Taint {
    /// Whether this taint keeps pods off a node. `PreferNoSchedule` only discourages them.
    pub fn blocks(&self) -> bool {
        self.effect == "NoSchedule" || self.effect == "NoExecute"
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Toleration {
    #[serde(deserialize_with = "or_default")]
    pub key: Name,
    #[serde(deserialize_with = "or_default")]
    pub operator: Name,
    #[serde(deserialize_with = "or_default")]
    pub value: Name,
    #[serde(deserialize_with = "or_default")]
    pub effect: Name,
    /// How long a pod may stay on a node that gains the taint.
    #[serde(rename = "tolerationSeconds")]
    pub seconds: Option<i64>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let numbers = || taint.value.parse::<i64>().ok().zip(self.value.parse::<i64>().ok());
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "Exists" => true,
                "Gt" => numbers().is_some_and(|(taint, limit)| taint > limit),
                "Lt" => numbers().is_some_and(|(taint, limit)| taint < limit),
                _ => self.value == taint.value,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toleration_without_key_or_effect_covers_any() {
        let taint = Taint { key: "gpu".into(), value: "yes".into(), effect: "NoSchedule".into() };
        let tolerates = |json| serde_json::from_str::<Toleration>(json).unwrap().tolerates(&taint);
        assert!(tolerates(r#"{"operator": "Exists"}"#));
        assert!(tolerates(r#"{"key": "gpu", "value": "yes"}"#));
        assert!(!tolerates(r#"{"key": "gpu"}"#));
        assert!(!tolerates(r#"{"key": "gpu", "operator": "Exists", "effect": "NoExecute"}"#));
    }
}
