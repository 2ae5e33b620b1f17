//! What the API server demands of every object's metadata.

use serde_json::Value;

use super::Fault;
use super::shape::{Pattern, Shape, anything, integer, list, map, matching, object, object_name, text};
use crate::k8s::{FieldPath, is_label_key, is_label_value};
use crate::text::shortened;

/// The API server allows an object this many bytes of annotations, keys and values together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(super) fn shape() -> Shape {
    let set_by_the_cluster = ["uid", "resourceVersion", "selfLink", "creationTimestamp", "deletionTimestamp"];
    let written = [
        ("name", text()),
        ("generateName", text()),
        ("namespace", text()),
        ("labels", map(text())),
        ("annotations", map(text())),
        ("finalizers", list(text())),
        ("ownerReferences", list(anything())),
        ("managedFields", list(anything())),
        ("generation", integer(64)),
        ("deletionGracePeriodSeconds", integer(64)),
    ];
    object(written.into_iter().chain(set_by_the_cluster.map(|name| (name, anything()))))
}

/// Returns the faults in metadata whose fields have the right types.
pub(super) fn faults(metadata: &Value, is_namespaced: bool) -> Vec<Fault> {
    let path = |key| FieldPath::new("metadata").key(key);
    let text_at = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty());
    let mut faults = Vec::new();
    let mut check = |key, shape: Shape, text: &str| faults.extend(super::walk::text_fault(&shape, text, &|| path(key)));
    if let Some(name) = text_at("name") {
        check("name", object_name(), name);
    }
    if let Some(prefix) = text_at("generateName") {
        // The API server appends letters and digits, so the prefix may end in a dash.
        check(
            "generateName",
            object_name(),
            &prefix.strip_suffix('-').map_or(prefix.to_owned(), |rest| format!("{rest}x")),
        );
    }
    // The API server drops the namespace of a cluster-wide object without looking at it.
    if let Some(namespace) = text_at("namespace").filter(|_| is_namespaced) {
        check("namespace", matching(Pattern::DnsLabel).at_most(63), namespace);
    }
    if text_at("name").or(text_at("generateName")).is_none() {
        faults.push(Fault::new(path("name"), "it has no name", "set metadata.name"));
    }

    let entries = |key: &str| {
        let entries = metadata[key].as_object().into_iter().flatten();
        entries.map(|(key, value)| (key, value.as_str().unwrap_or_default()))
    };
    for (key, value) in entries("labels").filter(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
        let problem = format!("`{}: {}` cannot be a label", shortened(key, 100), shortened(value, 80));
        let help = "use at most 63 letters, digits, -, _ and ., starting and ending with a letter or digit";
        faults.push(Fault::new(path("labels").key(key), problem, help));
    }
    for (key, _) in entries("annotations").filter(|(key, _)| !is_label_key(&key.to_lowercase())) {
        let problem = format!("`{}` cannot be the key of an annotation", shortened(key, 100));
        faults.push(Fault::new(path("annotations").key(key), problem, "write a key such as example.com/owner"));
    }
    if entries("annotations").map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        let problem = format!("the annotations are over the limit of {} KiB", MAX_ANNOTATION_BYTES >> 10);
        faults.push(Fault::new(path("annotations"), problem, "move the long ones to a ConfigMap"));
    }
    let finalizers = metadata["finalizers"].as_array().into_iter().flatten().map(Value::as_str);
    for (index, name) in finalizers.map(Option::unwrap_or_default).enumerate().filter(|(_, name)| !is_label_key(name)) {
        let problem = format!("`{}` cannot be the name of a finalizer", shortened(name, 100));
        faults.push(Fault::new(path("finalizers").index(index), problem, "write a name such as example.com/clean-up"));
    }
    faults
}
