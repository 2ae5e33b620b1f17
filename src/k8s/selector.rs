//! Label selectors and node selector terms, matched as Kubernetes matches them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::{Labels, Name, or_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// Greater than or equal, which only Karpenter has.
    Gte,
    /// Less than or equal, which only Karpenter has.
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

    /// Whether a label with this value meets the requirement. None stands for a missing label.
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

    /// The length of the requirement as JSON. A valid key or value needs no escapes.
    pub fn json_len(&self) -> usize {
        let operator = match self.operator {
            Operator::In | Operator::Gt | Operator::Lt => 2,
            Operator::Gte | Operator::Lte => 3,
            Operator::NotIn => "NotIn".len(),
            Operator::Exists => "Exists".len(),
            Operator::DoesNotExist => "DoesNotExist".len(),
        };
        let values: usize = self.values.iter().map(|value| value.len() + r#""","#.len()).sum();
        let values = if self.values.is_empty() { 0 } else { r#""values":[]"#.len() + values };
        r#"{"key":"","operator":""}"#.len() + self.key.len() + operator + values
    }
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let space = if self.values.is_empty() { "" } else { " " };
        write!(f, "{} {:?}{space}{}", self.key, self.operator, crate::text::listed(&self.values, "and"))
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

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// The keys of the labels that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|requirement| &requirement.key)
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
}
