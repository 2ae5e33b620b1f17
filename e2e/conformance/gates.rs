//! Telling a pod that Kueue will never release to the scheduler from one that it has not released yet.

use serde_json::Value;

use crate::harness::items;

/// Whether Kueue has placed the pod set in a topology domain that the pod's own node selector contradicts.
///
/// Kueue removes a pod's scheduling gate and writes the domain into its node selector in one patch. The API server
/// refuses that patch if it changes a value that the selector already has, so the pod stays gated and holds its quota.
pub fn is_gated_for_ever(pod: &Value, assignment: &Value) -> bool {
    let topology = &assignment["topologyAssignment"];
    let is_contradicted = |(level, label): (usize, &Value)| {
        let selected = pod["spec"]["nodeSelector"][label.as_str().unwrap()].as_str();
        selected.is_some_and(|selected| assigned_values(topology, level).iter().any(|value| value != selected))
    };
    !items(&pod["spec"]["schedulingGates"]).is_empty()
        && items(&topology["levels"]).iter().enumerate().any(is_contradicted)
}

/// The label values of the assigned domains at one level. v1beta1 lists the domains, and v1beta2 packs them in slices.
fn assigned_values(topology: &Value, level: usize) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut values = Vec::from_iter(items(&topology["domains"]).iter().map(|domain| text(&domain["values"][level])));
    for packed in items(&topology["slices"]).iter().map(|slice| &slice["valuesPerLevel"][level]) {
        let individual = &packed["individual"];
        let unpacked = |root| [&individual["prefix"], root, &individual["suffix"]].map(text).concat();
        values.extend(packed.get("universal").map(text));
        values.extend(items(&individual["roots"]).iter().map(unpacked));
    }
    values
}
