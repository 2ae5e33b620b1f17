//! What Kubernetes refuses in a label selector.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{FieldPath, is_label_key, is_label_value};
use crate::text::shortened;

pub struct SelectorFault {
    /// The path from the selector to the faulty label or expression.
    pub field: FieldPath,
    /// What is written there.
    pub written: String,
    pub problem: String,
    pub help: &'static str,
}

/// `label_help` is the fix for a malformed label. It says which objects' labels are selected.
pub fn selector_faults(selector: &LabelSelector, label_help: &'static str) -> Vec<SelectorFault> {
    let mut faults = Vec::new();
    for (key, value) in selector.match_labels.iter().flatten() {
        if !is_label_key(key) || !is_label_value(value) {
            faults.push(SelectorFault {
                field: FieldPath::new("matchLabels").key(key),
                written: value.clone(),
                problem: format!("`{}` cannot be a label", shortened(&format!("{key}: {value}"), 80)),
                help: label_help,
            });
        }
    }
    for (index, expression) in selector.match_expressions.iter().flatten().enumerate() {
        let (operator, values) = (expression.operator.as_str(), expression.values.as_deref().unwrap_or_default());
        let (problem, help) = match operator {
            _ if !is_label_key(&expression.key) || !values.iter().all(|value| is_label_value(value)) => {
                ("this expression's key or one of its values is not valid for a label".to_owned(), label_help)
            }
            "In" | "NotIn" if values.is_empty() => (format!("{operator} has no values"), "list at least one value"),
            "Exists" | "DoesNotExist" if !values.is_empty() => {
                (format!("{operator} takes no values"), "remove the values, or use In or NotIn")
            }
            "In" | "NotIn" | "Exists" | "DoesNotExist" => continue,
            _ => (format!("`{}` is not an operator", shortened(operator, 40)), "use In, NotIn, Exists or DoesNotExist"),
        };
        let field = FieldPath::new("matchExpressions").index(index);
        faults.push(SelectorFault { field, written: format!("{expression:?}"), problem, help });
    }
    faults
}
