//! What Kueue's CEL rules and its validating webhook refuse across several fields, where no rule reads those fields.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::Fault;
use crate::k8s::{FieldPath, Quantity, selector_faults};
use crate::kueue::HOSTNAME_LEVEL;

/// Returns the faults in the `spec` of a `kind`, whose fields have the right types.
pub(super) fn faults(kind: &str, spec: &Value) -> Vec<Fault> {
    match kind {
        "ClusterQueue" => selector(spec).into_iter().chain(preemption(spec)).chain(weight(spec)).collect(),
        "Cohort" => weight(spec).into_iter().collect(),
        "ResourceFlavor" => empty_toleration_fields(spec),
        "Topology" => hostname_level(spec).into_iter().collect(),
        "MultiKueueCluster" => cluster_source(spec).into_iter().collect(),
        _ => Vec::new(),
    }
}

fn selector(spec: &Value) -> Vec<Fault> {
    let selector = LabelSelector::deserialize(&spec["namespaceSelector"]).unwrap_or_default();
    let faults = selector_faults(&selector, "write a label exactly as the Namespaces have it, such as team: research");
    let root = || FieldPath::new("spec.namespaceSelector");
    faults.into_iter().map(|fault| Fault::new(root().join(fault.field), fault.problem, fault.help)).collect()
}

fn preemption(spec: &Value) -> Option<Fault> {
    let preemption = &spec["preemption"];
    let is_on = |policy: &Value| policy.as_str().is_some_and(|policy| !["", "Never"].contains(&policy));
    (is_on(&preemption["borrowWithinCohort"]["policy"]) && !is_on(&preemption["reclaimWithinCohort"])).then(|| {
        Fault::new(
            FieldPath::new("spec.preemption.borrowWithinCohort.policy"),
            "borrowWithinCohort lets the queue preempt in its cohort, which Kueue does not allow while reclaimWithinCohort is Never",
            "set reclaimWithinCohort to LowerPriority or Any, or remove borrowWithinCohort",
        )
    })
}

fn weight(spec: &Value) -> Option<Fault> {
    let weight = Quantity::deserialize(&spec["fairSharing"]["weight"]).ok()?;
    let (problem, help) = if weight < Quantity::ZERO {
        (format!("the fair-sharing weight is negative ({weight})"), "write 0 or more")
    } else if weight.is_positive() && "1n".parse().is_ok_and(|too_small: Quantity| weight <= too_small) {
        ("the fair-sharing weight is too close to zero".to_owned(), "write 0, or a weight above 1n (0.000000001)")
    } else {
        return None;
    };
    Some(Fault::new(FieldPath::new("spec.fairSharing.weight"), problem, help))
}

/// In a Pod's toleration, an empty field is the same as none. Kueue's CEL rules tell the two apart.
fn empty_toleration_fields(spec: &Value) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, toleration) in spec["tolerations"].as_array().into_iter().flatten().enumerate() {
        let keys = ["operator", "effect"].into_iter().chain((toleration["operator"] == "Exists").then_some("value"));
        for key in keys.filter(|key| toleration[key] == "") {
            let field = FieldPath::new("spec.tolerations").index(index).key(key);
            faults.push(Fault::new(field, format!("the {key} of a toleration is empty"), "remove the field"));
        }
    }
    faults
}

fn hostname_level(spec: &Value) -> Option<Fault> {
    let (_, above_last) = spec["levels"].as_array()?.split_last()?;
    let index = above_last.iter().position(|level| level["nodeLabel"] == HOSTNAME_LEVEL)?;
    Some(Fault::new(
        FieldPath::new("spec.levels").index(index),
        format!("{HOSTNAME_LEVEL} is not the last level"),
        "list the levels from the widest to the narrowest, which is a single node",
    ))
}

fn cluster_source(spec: &Value) -> Option<Fault> {
    let source = spec.get("clusterSource").filter(|source| source.is_object())?;
    let problem = match (source["kubeConfig"].is_null(), source["clusterProfileRef"].is_null()) {
        (true, true) => "the cluster has neither a kubeConfig nor a clusterProfileRef",
        (false, false) => "the cluster has both a kubeConfig and a clusterProfileRef",
        _ => return None,
    };
    Some(Fault::new(FieldPath::new("spec.clusterSource"), problem, "set exactly one of them"))
}
