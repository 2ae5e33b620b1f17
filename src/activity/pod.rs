//! A Pod, cut down to where it is bound and what ties it to a Workload.

use serde::Deserialize;

use crate::k8s::{Condition, Labels, Name, ParseError, from_json, or_default};
use crate::workload::{Amounts, OwnerRef, PodSet, Workload, WorkloadKind};

const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";

#[derive(Clone, Debug)]
pub struct Pod {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    pub controller: Option<OwnerRef>,
    /// Only Kueue's labels.
    pub labels: Labels,
    /// Only our annotations.
    pub annotations: Labels,
    /// The Workload that it names, by Kueue's annotation or as a member of a pod group.
    pub workload: Option<Name>,
    /// The Node that it is bound to.
    pub node: Option<Name>,
    /// Pending, Running, Succeeded, Failed or Unknown. Empty for a Pod that is yet to be created.
    pub phase: Name,
    /// Why one of its containers is not running, such as `ImagePullBackOff`.
    pub waiting_reason: Option<Name>,
    pub requests: Amounts,
    /// Whether it has `resourceClaims`, through which it can get devices that its requests do not show.
    pub claims_devices: bool,
    /// Set while it is not bound.
    pub unbound: Option<Box<Unbound>>,
}

/// What there is to know of why a Pod has no Node.
#[derive(Clone, Debug)]
pub struct Unbound {
    /// Its selectors and tolerations.
    pub spec: PodSet,
    /// The scheduler's message, if it has tried the Pod and found no Node.
    pub scheduler_message: Option<String>,
    /// The scheduling gates that keep the scheduler from trying it.
    pub gates: Vec<Name>,
}

impl Pod {
    /// Returns None for a Pod that cannot belong to a queued workload: Kueue has not marked it, and its controller is of
    /// no kind that Kueue queues. `namespace` is used if the object names none.
    pub fn parse(json: &str, namespace: &str) -> Result<Option<Self>, ParseError> {
        let Document { metadata, spec, status } = from_json(json)?;
        let labels = metadata.labels.iter().filter(|(key, _)| key.starts_with(KUEUE_PREFIX));
        let labels: Labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
        let controller = metadata.owner_references.into_iter().find(|owner| owner.controller);
        let has_queued_kind = |owner: &OwnerRef| WorkloadKind::of(&owner.api_version, &owner.kind).is_some();
        let named = metadata.annotations.workload;
        if labels.is_empty() && named.is_none() && !controller.as_ref().is_some_and(has_queued_kind) {
            return Ok(None);
        }
        let Some(kind) = WorkloadKind::of("v1", "Pod") else { return Ok(None) };
        let mut pod = Workload::parse(kind, json, namespace, |_, _| None)?;
        let pod_set = pod.pod_sets.pop().unwrap_or_default();
        let node = spec.node_name.filter(|name| !name.is_empty());
        let is_refusal =
            |condition: &Condition| condition.kind == "PodScheduled" && condition.reason == "Unschedulable";
        let (requests, claims_devices) = (pod_set.scheduled_requests().clone(), pod_set.claims_devices);
        let unbound = node.is_none().then(|| Unbound {
            spec: pod_set,
            scheduler_message: status.conditions.into_iter().find(is_refusal).map(|condition| condition.message),
            gates: spec.scheduling_gates.into_iter().map(|gate| gate.name).collect(),
        });
        // The Pods of a StatefulSet or a LeaderWorkerSet join nothing by themselves, but still name their group.
        let group = metadata.annotations.group.or_else(|| labels.get("kueue.x-k8s.io/pod-group-name").cloned());
        let mut containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
        Ok(Some(Self {
            waiting_reason: containers.find_map(|container| container.state.waiting?.reason),
            workload: named.or(pod.joins.map(|joins| joins.workload)).or(group),
            namespace: pod.namespace,
            name: pod.name,
            uid: metadata.uid,
            controller,
            labels,
            annotations: pod.annotations,
            node,
            phase: status.phase,
            requests,
            claims_devices,
            unbound: unbound.map(Box::new),
        }))
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The name of its pod set in its Workload.
    pub fn pod_set(&self) -> Option<&Name> {
        self.labels.get("kueue.x-k8s.io/podset")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: Name,
    labels: Labels,
    #[serde(deserialize_with = "or_default")]
    annotations: Annotations,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<OwnerRef>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kueue.x-k8s.io/workload")]
    workload: Option<Name>,
    #[serde(rename = "kueue.x-k8s.io/pod-group-name")]
    group: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    scheduling_gates: Vec<Gate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gate {
    name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Name,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    init_container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    #[serde(deserialize_with = "or_default")]
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Deserialize)]
struct Waiting {
    reason: Option<Name>,
}
