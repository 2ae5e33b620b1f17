//! Where a pod set asks Kueue for a topology: in its template's annotations, or in a field of Kueue's own Workload.

use serde::Deserialize;

use super::json::Json;
use super::{PodSet, UnreachablePods};
use crate::k8s::{FieldPath, Name};
use crate::kueue::TopologyRequest;

/// One entry of a request that cuts the pods into slices at several levels.
#[derive(Deserialize)]
struct SliceConstraint {
    topology: Name,
}

/// The request in a map of annotations, as Kueue's `NewPodSetTopologyRequest` reads it.
pub(super) fn from_annotations(annotations: &Json<'_>) -> Option<TopologyRequest> {
    let value = |name: &str| {
        let is_named = |key: &Name| key.strip_prefix("kueue.x-k8s.io/podset-") == Some(name);
        annotations.fields().find(|(key, _)| is_named(key)).map(|(_, value)| value.text("").unwrap_or_default())
    };
    let required = value("required-topology");
    let preferred = value("preferred-topology").filter(|_| required.is_none());
    let slice_levels: Vec<Name> = match value("slice-required-topology-constraints") {
        Some(json) => {
            let constraints: Vec<SliceConstraint> = serde_json::from_str(&json).unwrap_or_default();
            constraints.into_iter().map(|constraint| constraint.topology).collect()
        }
        None => value("slice-required-topology").filter(|_| value("slice-size").is_some()).into_iter().collect(),
    };
    let other_levels = preferred.into_iter().chain(slice_levels).collect();
    let request = TopologyRequest { required, other_levels, is_grouped: value("group-name").is_some() };
    (names_a_level(&request) || value("unconstrained-topology").is_some()).then_some(request)
}

/// Gives each pod set of a Workload the request in its `topologyRequest`. Kueue does not read a Workload's annotations.
pub(super) fn read_workload_requests(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, _: &mut Vec<UnreachablePods>) {
    let holders = root.each("spec.podSets.[]", FieldPath::default());
    let holders = holders.iter().filter(|(_, holder)| holder.at("template.spec").is_some_and(Json::is_object));
    for (pod_set, (_, holder)) in std::iter::zip(pod_sets, holders) {
        pod_set.topology = holder.at("topologyRequest").and_then(from_field);
    }
}

fn from_field(field: &Json<'_>) -> Option<TopologyRequest> {
    let constraints = field.each("podsetSliceRequiredTopologyConstraints.[].topology", FieldPath::default());
    let slice_levels = constraints.iter().map(|(_, level)| level.text(""));
    let other_levels = [field.text("preferred"), field.text("podSetSliceRequiredTopology")].into_iter();
    let other_levels = other_levels.chain(slice_levels).flatten().collect();
    let is_grouped = field.at("podSetGroupName").is_some();
    let request = TopologyRequest { required: field.text("required"), other_levels, is_grouped };
    (names_a_level(&request) || field.at("unconstrained").is_some()).then_some(request)
}

fn names_a_level(request: &TopologyRequest) -> bool {
    request.required.is_some() || !request.other_levels.is_empty()
}
