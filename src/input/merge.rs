//! The object that `kubectl apply` makes of a file and of the stored object of the same name.
//!
//! kubectl sets what the file has, removes what only the previous file had, and keeps the rest, such as a label that was
//! added by hand or a node selector that Kueue added. It finds the previous file in an annotation.

use serde_json::Value;

use super::json;
use crate::snapshot::Kind;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The API groups whose lists of containers kubectl merges by name. In a custom resource it replaces every list.
const BUILT_IN_GROUPS: [&str; 3] = ["", "apps", "batch"];

/// Returns what the API server is sent when `file` is applied over `stored`.
pub(super) fn applied(kind: Kind, file: &str, stored: &str) -> String {
    let (new, mut object) = (json::tree(file), json::tree(stored));
    let previous = object["metadata"]["annotations"][LAST_APPLIED].as_str().map(json::tree);
    // Without the annotation, the object is managed by Helm or by server-side apply, which remove what leaves the file.
    // A workload still keeps what Kueue and flavorguard have added.
    let is_replaced = previous.is_none() && !matches!(kind, Kind::Workload(_));
    if is_replaced || !new.is_object() || !object.is_object() {
        return file.to_owned();
    }
    // Another API version has other names for some fields, so only the metadata can be merged.
    if new["apiVersion"] != object["apiVersion"] {
        object = serde_json::json!({"metadata": object["metadata"].take()});
    }
    merge(&mut object, &new, &previous.unwrap_or_default(), BUILT_IN_GROUPS.contains(&kind.group()));
    object.to_string()
}

fn merge(stored: &mut Value, new: &Value, previous: &Value, merges_containers: bool) {
    let (Some(fields), Some(new_fields)) = (stored.as_object_mut(), new.as_object()) else {
        return stored.clone_from(new);
    };
    for (key, was) in previous.as_object().into_iter().flatten().filter(|(key, _)| !new_fields.contains_key(*key)) {
        // kubectl's own annotation is always there, so it never removes an object's annotations all at once.
        match fields.get_mut(key) {
            Some(kept) if key == "annotations" && kept.get(LAST_APPLIED).is_some() => {
                merge(kept, &serde_json::json!({}), was, false);
            }
            _ => drop(fields.shift_remove(key)),
        }
    }
    for (key, value) in new_fields {
        match (fields.get_mut(key), value) {
            (_, Value::Null) => drop(fields.shift_remove(key)),
            (Some(Value::Array(containers)), Value::Array(new))
                if merges_containers && matches!(key.as_str(), "containers" | "initContainers") =>
            {
                merge_by_name(containers, new, &previous[key]);
            }
            (Some(field), _) => merge(field, value, &previous[key], merges_containers),
            (None, _) => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}

/// The file's items come first, in its order, and then those that something else has added.
fn merge_by_name(stored: &mut Vec<Value>, new: &[Value], previous: &Value) {
    let previous = previous.as_array().map_or(&[][..], Vec::as_slice);
    let namesake = |items: &[Value], item: &Value| items.iter().find(|other| other["name"] == item["name"]).cloned();
    let merged = new.iter().map(|item| {
        let mut merged = namesake(stored, item).unwrap_or_default();
        merge(&mut merged, item, &namesake(previous, item).unwrap_or_default(), false);
        merged
    });
    let added = stored.iter().filter(|item| namesake(new, item).or_else(|| namesake(previous, item)).is_none());
    *stored = merged.chain(added.cloned()).collect();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workload::WorkloadKind;

    /// Applies `file` over an object that was applied as `previous`, and to which others have added `added`.
    fn reapplied(kind: Kind, previous: &Value, added: &Value, file: &Value) -> Value {
        let mut stored = previous.clone();
        json_patch::merge(&mut stored, added);
        stored["metadata"]["annotations"][LAST_APPLIED] = previous.to_string().into();
        let mut result = json::tree(&applied(kind, &file.to_string(), &stored.to_string()));
        result["metadata"]["annotations"].as_object_mut().unwrap().remove(LAST_APPLIED);
        result
    }

    #[test]
    fn only_what_the_previous_file_had_is_removed() {
        let previous =
            json!({"metadata": {"labels": {"a": "1", "b": "1"}, "annotations": {"old": "1"}}, "spec": {"x": [1]}});
        let added = json!({"metadata": {"labels": {"c": "1"}, "annotations": {"by-hand": "1"}}, "spec": {"y": 1}});
        let file = json!({"metadata": {"labels": {"a": "2"}}, "spec": {"x": [2]}});
        assert_eq!(
            reapplied(Kind::ClusterQueue, &previous, &added, &file),
            json!({"metadata": {"labels": {"a": "2", "c": "1"}, "annotations": {"by-hand": "1"}}, "spec": {"x": [2], "y": 1}})
        );
    }

    #[test]
    fn a_spec_is_not_merged_across_api_versions() {
        let previous = json!({"apiVersion": "v1beta2", "metadata": {}, "spec": {}});
        let file = json!({"apiVersion": "v1beta1", "metadata": {}, "spec": {"cohort": "new"}});
        let result = reapplied(Kind::ClusterQueue, &previous, &json!({"spec": {"cohortName": "old"}}), &file);
        assert_eq!(result["spec"], file["spec"]);
    }

    #[test]
    fn an_object_that_kubectl_did_not_apply_is_replaced() {
        let (stored, file) = (r#"{"metadata":{"labels":{"a":"1"}}}"#, r#"{"metadata":{}}"#);
        assert_eq!(applied(Kind::ClusterQueue, file, stored), file);
    }

    #[test]
    fn a_pods_containers_keep_what_was_injected() {
        let pod = |containers: Value| json!({"metadata": {}, "spec": {"containers": containers}});
        let previous = pod(json!([{"name": "main", "image": "1"}, {"name": "dropped"}]));
        let added =
            pod(json!([{"name": "proxy"}, {"name": "main", "image": "1", "resources": {}}, {"name": "dropped"}]));
        let kind = Kind::Workload(WorkloadKind::of("v1", "Pod").unwrap());
        assert_eq!(
            reapplied(kind, &previous, &added, &pod(json!([{"name": "main", "image": "2"}])))["spec"]["containers"],
            json!([{"name": "main", "image": "2", "resources": {}}, {"name": "proxy"}])
        );
    }
}
