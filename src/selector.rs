//! Labels, the requirements that select by them, and taints: Kubernetes' matching rules and nothing else.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A name, key or value. Short ones need no allocation, and any clones in constant time.
pub type Name = smol_str::SmolStr;

/// Reads `null` as the empty value, as the API server does.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Whether Kubernetes takes this as the name of an object: a DNS subdomain.
pub fn is_object_name(name: &str) -> bool {
    let edge = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let part = |part: &[u8]| {
        part.first().is_some_and(edge) && part.last().is_some_and(edge) && part.iter().all(|b| edge(b) || *b == b'-')
    };
    name.len() <= 253 && name.as_bytes().split(|byte| *byte == b'.').all(part)
}

/// Whether it can be a label's key, or the name of a resource.
pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(value: &str) -> bool {
    let bytes = value.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].into_iter().flatten().all(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

/// A small map in key order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map<V>(Vec<(Name, V)>);

/// Labels, or a `nodeSelector`.
pub type Labels = Map<Name>;

impl<V> Map<V> {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn get(&self, key: &str) -> Option<&V> {
        // Comparing for equality is the faster for the few entries that real maps have.
        let index = match self.0.len() {
            0..=16 => self.0.iter().position(|(name, _)| name == key),
            _ => self.0.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok(),
        };
        self.0.get(index?).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> + Clone {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Labels {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(Name::as_str)
    }

    /// Whether every one of these labels is among `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|(key, value)| other.get(key) == Some(value))
    }

    /// Swaps each long key for the copy in `shared`, so that thousands of Nodes hold it once.
    pub fn share_keys(&mut self, shared: &mut imbl::HashMap<Name, Name>) {
        /// Keys that are unique to a node would otherwise pile up for ever.
        const MOST: usize = 4096;
        for (key, _) in self.0.iter_mut().filter(|(key, _)| key.is_heap_allocated()) {
            match shared.get(key) {
                Some(copy) => *key = copy.clone(),
                None if shared.len() < MOST => drop(shared.insert(key.clone(), key.clone())),
                None => {}
            }
        }
    }

    /// The requirements that select what carries all of these labels.
    pub fn requirements(&self) -> Vec<Requirement> {
        self.iter().map(|(key, value)| Requirement::new(key.clone(), Operator::In, [value.clone()])).collect()
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Into<Name>, V> FromIterator<(K, V)> for Map<V> {
    /// The first value given for a key is the one kept.
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(Name, V)> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        entries.shrink_to_fit();
        Self(entries)
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&pairs.join(", "))
    }
}

impl<'de, V: Deserialize<'de> + Default> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(Vec<(Name, V)>);

        impl<'de, V: Deserialize<'de> + Default> Visitor<'de> for Entries<V> {
            type Value = Map<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_unit<E>(self) -> Result<Map<V>, E> {
                Ok(Map::default())
            }

            fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Map<V>, A::Error> {
                while let Some((key, value)) = map.next_entry::<Name, Option<V>>()? {
                    self.0.push((key, value.unwrap_or_default()));
                }
                Ok(self.0.into_iter().collect())
            }
        }

        deserializer.deserialize_any(Entries(Vec::new()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Karpenter's addition.
    Gte,
    /// Karpenter's addition.
    Lte,
}

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Name>,
}

impl Requirement {
    pub fn new(key: impl Into<Name>, operator: Operator, values: impl IntoIterator<Item = Name>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().collect() }
    }

    /// Whether a label with this value, or no such label, meets it.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Gte => order().is_some_and(|order| order.is_ge()),
            Operator::Lte => order().is_some_and(|order| order.is_le()),
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.admits(labels.value(&self.key))
    }

    /// Whether `labels` has this key with a value that fails. Kueue skips a flavor on nothing less.
    pub fn rules_out(&self, labels: &Labels) -> bool {
        labels.value(&self.key).is_some_and(|value| !self.admits(Some(value)))
    }
}

/// One alternative of a required node affinity. An empty one selects no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement>,
    /// Whatever a later Kubernetes adds, kept so that writing a term back loses nothing.
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

impl Term {
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty() && self.other.is_empty()
    }
}

/// A `LabelSelector`. An empty one selects everything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "LabelSelector")]
pub struct Selector(Vec<Requirement>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<LabelSelector> for Selector {
    fn from(selector: LabelSelector) -> Self {
        let labels = selector.match_labels.into_iter().flatten();
        let labels = labels.map(|(key, value)| Requirement::new(key, Operator::In, [value.into()]));
        let expressions = selector.match_expressions.into_iter().flatten().map(|expression| {
            let values = expression.values.into_iter().flatten().map(Name::from);
            match expression.operator.as_str() {
                "In" => Requirement::new(expression.key, Operator::In, values),
                "NotIn" => Requirement::new(expression.key, Operator::NotIn, values),
                "Exists" => Requirement::new(expression.key, Operator::Exists, []),
                "DoesNotExist" => Requirement::new(expression.key, Operator::DoesNotExist, []),
                // Kubernetes selects nothing with an operator that it does not know.
                _ => Requirement::new(expression.key, Operator::In, []),
            }
        });
        Self(labels.chain(expressions).collect())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    #[serde(deserialize_with = "or_default")]
    pub value: Name,
    pub effect: Name,
}

impl Taint {
    /// Whether it keeps pods off, rather than only discouraging them.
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
    fn only_negative_operators_admit_a_missing_label() {
        use Operator::*;
        let cases = [
            (In, [true, false, false]),
            (NotIn, [false, true, true]),
            (Exists, [true, true, false]),
            (DoesNotExist, [false, false, true]),
            (Gt, [false, true, false]),
            (Lt, [false, false, false]),
            (Gte, [true, true, false]),
            (Lte, [true, false, false]),
        ];
        for (operator, expected) in cases {
            let requirement = Requirement::new("generation", operator, ["5".into()]);
            assert_eq!([Some("5"), Some("10"), None].map(|value| requirement.admits(value)), expected, "{operator:?}");
        }
    }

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
