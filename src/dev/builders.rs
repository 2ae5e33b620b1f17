//! Builders of the manifests and reviews that tests send to flavorguard.
//!
//! The end-to-end tests and the benchmarks include this file by its path, so it may depend on `serde_json` alone.

#![allow(dead_code, reason = "each crate that includes this file uses only some of the builders")]

use serde_json::{Value, json};

/// The `apiVersion` of the Kueue objects that are built here.
pub const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
/// The label by which a workload names its LocalQueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// The annotation that sets a CPU baseline.
pub const BASELINE: &str = "flavorguard.dev/cpu-baseline";
/// The label by which Karpenter on AWS names a node's machine family.
pub const FAMILY: &str = "karpenter.k8s.aws/instance-family";
/// The label that names a node's instance type.
pub const TYPE: &str = "node.kubernetes.io/instance-type";
/// The resource of a whole NVIDIA GPU.
pub const GPU: &str = "nvidia.com/gpu";

/// An object of any kind, in no namespace.
pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Returns `object` with one more annotation. `key` is the whole key, with its prefix.
pub fn annotated(mut object: Value, key: &str, text: &str) -> Value {
    object["metadata"]["annotations"][key] = text.into();
    object
}

pub fn in_namespace(mut object: Value, namespace: &str) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// An object of one of Kueue's kinds.
pub fn kueue(kind: &str, name: &str, spec: Value) -> Value {
    object(KUEUE, kind, name, spec)
}

pub fn flavor(name: &str, node_labels: Value) -> Value {
    kueue("ResourceFlavor", name, json!({"nodeLabels": node_labels}))
}

/// A resource group in which every flavor has the same `quotas`. Each quota is a resource and its nominal amount.
pub fn resource_group(flavors: &[impl AsRef<str>], quotas: &[(&str, &str)]) -> Value {
    let covered: Value = quotas.iter().map(|(resource, _)| *resource).collect();
    let quotas: Value =
        quotas.iter().map(|(resource, amount)| json!({"name": resource, "nominalQuota": amount})).collect();
    let flavors: Value = flavors.iter().map(|name| json!({"name": name.as_ref(), "resources": quotas})).collect();
    json!({"coveredResources": covered, "flavors": flavors})
}

/// A ClusterQueue that admits workloads from every namespace.
pub fn cluster_queue(name: &str, resource_groups: &[Value]) -> Value {
    kueue("ClusterQueue", name, json!({"namespaceSelector": {}, "resourceGroups": resource_groups}))
}

pub fn local_queue(name: &str, cluster_queue: &str) -> Value {
    kueue("LocalQueue", name, json!({"clusterQueue": cluster_queue}))
}

pub fn flavor_policy(name: &str, spec: Value) -> Value {
    object("flavorguard.dev/v1alpha1", "FlavorPolicy", name, spec)
}

pub fn machine_family(name: &str, spec: Value) -> Value {
    object("flavorguard.dev/v1alpha1", "MachineFamily", name, spec)
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn node(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
}

/// A Karpenter NodePool. `node_class_group`, such as `karpenter.k8s.aws`, tells which cloud its nodes are in.
pub fn node_pool(name: &str, node_class_group: &str, requirements: Value) -> Value {
    let node_class = json!({"group": node_class_group, "kind": "NodeClass", "name": "default"});
    let template = json!({"spec": {"nodeClassRef": node_class, "requirements": requirements}});
    object("karpenter.sh/v1", "NodePool", name, json!({"template": template}))
}

/// The spec of a pod with one container, which has these `requests`.
pub fn pod_spec(requests: Value) -> Value {
    json!({"containers": [{"name": "main", "resources": {"requests": requests}}]})
}

/// A Job that names no queue.
pub fn job(name: &str, pod_spec: Value) -> Value {
    object("batch/v1", "Job", name, json!({"template": {"spec": pod_spec}}))
}

/// Returns `workload` with the label that sends it to a LocalQueue.
pub fn queued(mut workload: Value, local_queue: &str) -> Value {
    workload["metadata"]["labels"][QUEUE_LABEL] = local_queue.into();
    workload
}

/// The AdmissionReview that the API server sends when `user` creates `object`, or updates `old` to it.
pub fn review(object: &Value, old: Option<&Value>, user: &str) -> Value {
    let api_version = object["apiVersion"].as_str().expect("the object has no apiVersion");
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let request = json!({
        "uid": "1",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"],
        "userInfo": {"username": user},
        "object": object,
        "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}
