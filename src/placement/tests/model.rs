//! How the scheduler matches a pod to a node, and how Kueue matches it to a flavor, written on plain JSON.

use std::collections::BTreeMap;

use serde_json::Value;

pub type ModelLabels = BTreeMap<String, String>;

pub const TERMS: &str = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

pub fn holds(expression: &Value, labels: &ModelLabels) -> bool {
    let label = labels.get(expression["key"].as_str().unwrap());
    let among =
        || expression["values"].as_array().unwrap().iter().any(|value| value.as_str() == label.map(String::as_str));
    match expression["operator"].as_str().unwrap() {
        "In" => among(),
        "NotIn" => !among(),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        other => panic!("the model has no operator {other}"),
    }
}

pub fn expressions(term: &Value) -> Vec<&Value> {
    term["matchExpressions"].as_array().into_iter().flatten().collect()
}

pub fn selector(pod: &Value) -> impl Iterator<Item = (&String, &str)> {
    pod["nodeSelector"].as_object().into_iter().flatten().map(|(key, value)| (key, value.as_str().unwrap()))
}

pub fn schedules(pod: &Value, node: &ModelLabels) -> bool {
    let matches = |term: &Value| !expressions(term).is_empty() && expressions(term).iter().all(|one| holds(one, node));
    selector(pod).all(|(key, value)| node.get(key).is_some_and(|own| own == value))
        && pod.pointer(TERMS).is_none_or(|terms| terms.as_array().unwrap().iter().any(matches))
}

/// Whether Kueue would give `pod` a flavor with these labels. Kueue keeps only the selectors and requirements whose key
/// is among `keys`. If that leaves any term empty, it drops the whole affinity.
pub fn kueue_picks(pod: &Value, flavor: &ModelLabels, keys: &[&String]) -> bool {
    let is_kept = |key: &str| keys.iter().any(|kept| *kept == key);
    let terms = pod.pointer(TERMS).and_then(Value::as_array).into_iter().flatten();
    let kept =
        |term| expressions(term).into_iter().filter(|one| is_kept(one["key"].as_str().unwrap())).collect::<Vec<_>>();
    let terms: Vec<Vec<&Value>> = terms.map(kept).collect();
    let dropped = terms.is_empty() || terms.iter().any(Vec::is_empty);
    selector(pod).filter(|(key, _)| is_kept(key)).all(|(key, value)| flavor.get(key).is_some_and(|own| own == value))
        && (dropped || terms.iter().any(|term| term.iter().all(|one| holds(one, flavor))))
}

pub fn carries(node: &ModelLabels, labels: &ModelLabels) -> bool {
    labels.iter().all(|(key, value)| node.get(key) == Some(value))
}
