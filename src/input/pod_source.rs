//! The objects that `plan` counts pods from: every workload kind, and some that the webhook does not guard.

use super::json;
use crate::k8s::Name;
use crate::workload::WorkloadKind;

/// Built-in kinds that keep their pod template and their replica count in the same fields as a Deployment.
const LIKE_DEPLOYMENT: [(&str, &str); 3] =
    [("apps/v1", "DaemonSet"), ("apps/v1", "ReplicaSet"), ("v1", "ReplicationController")];

/// An unfinished object that has pods, or is a Pod.
pub struct PodSource {
    pub kind: Name,
    /// The workload kind to read the object as. For a DaemonSet, for example, it is Deployment.
    pub layout: &'static WorkloadKind,
    pub json: String,
    /// The file and line, or None for an object of the live cluster.
    pub origin: Option<String>,
}

impl PodSource {
    /// Returns None for an object that has finished, or whose kind has no pods that we know how to find.
    pub(super) fn new(api_version: &str, kind: &str, json: String, origin: Option<String>) -> Option<Self> {
        let layout = if LIKE_DEPLOYMENT.contains(&(api_version, kind)) {
            WorkloadKind::of("apps/v1", "Deployment")?
        } else {
            WorkloadKind::of(api_version, kind)?
        };
        if json::is_finished(&json::tree(&json)) {
            return None;
        }
        Some(Self { kind: kind.into(), layout, json, origin })
    }
}

/// Whether `plan` knows a kind of this name.
pub(super) fn is_known(api_version: &str, kind: &str) -> bool {
    WorkloadKind::of(api_version, kind).is_some() || LIKE_DEPLOYMENT.iter().any(|(_, name)| *name == kind)
}
