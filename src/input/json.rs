//! Questions about an object of any kind, answered from its JSON tree.

use serde_json::Value;

use crate::k8s::{FieldPath, Segment, annotation};
use crate::kueue::QUEUE_LABEL;

/// Parses an object. One that is nested too deeply to parse becomes null, which has no fields.
pub(super) fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// Returns the value of a field, if the object has that field.
pub(super) fn value_at<'a>(object: &'a Value, field: &FieldPath) -> Option<&'a Value> {
    field.segments().iter().try_fold(object, |parent, segment| match segment {
        Segment::Key(key) => parent.get(key.as_str()),
        Segment::Index(index) => parent.get(index),
    })
}

/// Whether a field at any depth matches, given its key and its value.
fn has_field(value: &Value, matches: &impl Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(key, value)| matches(key, value) || has_field(value, matches)),
        Value::Array(items) => items.iter().any(|item| has_field(item, matches)),
        _ => false,
    }
}

/// Whether the object has Kueue's queue label or one of our annotations, on itself or on a template within it.
pub(super) fn has_queue_or_our_annotation(object: &Value) -> bool {
    has_field(object, &|key, _| is_queue_or_our_key(key))
}

pub(super) fn is_queue_or_our_key(key: &str) -> bool {
    key == QUEUE_LABEL || key.starts_with(annotation::PREFIX)
}

/// Whether the object has a list of containers at any depth, and so probably makes pods.
pub(super) fn has_containers(object: &Value) -> bool {
    has_field(object, &|key, value| key == "containers" && value.is_array())
}

/// Adds `apiVersion` and `kind`, which the API server leaves out of the items when it lists a built-in kind. They go
/// first, where kubectl prints them.
pub(super) fn add_type(object: &mut Value, api_version: &str, kind: &str) {
    if let Value::Object(fields) = object
        && !fields.contains_key("kind")
    {
        fields.shift_insert(0, "apiVersion".to_owned(), api_version.into());
        fields.shift_insert(1, "kind".to_owned(), kind.into());
    }
}

/// Whether a workload of any kind has ended or is being deleted.
pub(super) fn is_finished(object: &Value) -> bool {
    const ENDS: [&str; 5] = ["Complete", "Completed", "Succeeded", "Failed", "Finished"];
    let status = &object["status"];
    let conditions = status["conditions"].as_array().into_iter().flatten();
    let reached = conditions.filter(|condition| condition["status"] == "True").map(|condition| &condition["type"]);
    // Pods and AppWrappers have a phase; RayJobs and SparkApplications each have a field of their own.
    let states = [&status["phase"], &status["jobDeploymentStatus"], &status["applicationState"]["state"]];
    let is_end = |state: &str| ENDS.iter().any(|end| end.eq_ignore_ascii_case(state));
    object["metadata"]["deletionTimestamp"].is_string() || reached.chain(states).filter_map(Value::as_str).any(is_end)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_has_its_own_way_to_end() {
        let finished = |status: Value| is_finished(&json!({"status": status}));
        assert!(finished(json!({"conditions": [{"type": "Complete", "status": "True"}]})));
        assert!(finished(json!({"phase": "Succeeded"})));
        assert!(finished(json!({"jobDeploymentStatus": "Failed"})));
        assert!(finished(json!({"applicationState": {"state": "COMPLETED"}})));
        assert!(!finished(json!({"conditions": [{"type": "Failed", "status": "False"}], "phase": "Running"})));
        assert!(!finished(json!(null)));
    }

    #[test]
    fn a_label_or_annotation_counts_as_a_key_and_not_as_text() {
        let cases = [
            (r#"{"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}"#, true),
            (r#"{"metadata": {"labels": {"kueue.x-k8s.io\/queue-name": "q"}}}"#, true),
            (r#"{"spec": {"jobs": [{"metadata": {"annotations": {"flavorguard.dev/cpu-baseline": "c6i"}}}]}}"#, true),
            (r#"{"spec": {"containers": [{"args": ["--selector=kueue.x-k8s.io/queue-name"]}]}}"#, false),
            (r#"{"metadata": {"annotations": {"docs": "https://flavorguard.dev/rules"}}}"#, false),
        ];
        for (json, expected) in cases {
            assert_eq!(has_queue_or_our_annotation(&tree(json)), expected, "{json}");
        }
    }

    #[test]
    fn containers_are_a_list_under_that_very_key() {
        let cases = [
            (r#"{"spec": {"steps": [{"containers" : [ {} ]}]}}"#, true),
            (r#"{"spec": {"not \"containers":[]}}"#, false),
            (r#"{"spec": {"containers": 3}}"#, false),
        ];
        for (json, expected) in cases {
            assert_eq!(has_containers(&tree(json)), expected, "{json}");
        }
    }

    #[test]
    fn a_listed_item_gets_its_type_once_whichever_field_comes_first() {
        let typed = |json| {
            let mut object = tree(json);
            add_type(&mut object, "batch/v1", "Job");
            object.to_string()
        };
        let expected = r#"{"apiVersion":"batch/v1","kind":"Job","spec":{},"metadata":{}}"#;
        assert_eq!(typed(r#"{ "spec": {}, "metadata": {} }"#), expected);
        let complete = r#"{"metadata":{},"apiVersion":"batch/v1","kind":"Job"}"#;
        assert_eq!(typed(complete), complete);
    }
}
