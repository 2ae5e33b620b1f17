//! What users do, on any cluster that has flavorguard installed. This file has the objects that the scenarios share.

mod binding;
mod changes;
mod commands;
mod explain;
mod fleet;
mod gpus;
mod guides;
mod jobs;
mod joining;
mod kinds;
mod limits;
mod order;
mod plan;
mod policies;
mod queues;
mod racks;
mod report;
mod shapes;

use serde_json::{Value, json};

use crate::{
    harness::{
        Scenario,
        builders::{self, FAMILY, GPU, TYPE, kueue},
        eventually, items, stream,
    },
    objects::{self, Sample, merged},
};

const CAPACITY: &str = "karpenter.sh/capacity-type";

pub fn flavor(name: &str, labels: Value) -> Value {
    builders::flavor(&format!("$id-{name}"), labels)
}

pub fn family_flavors(families: &[&str]) -> Vec<Value> {
    families.iter().map(|family| flavor(family, json!({FAMILY: family}))).collect()
}

/// A resource group with ample quota.
pub fn group(resources: &[&str], flavors: &[&str]) -> Value {
    let quotas: Vec<_> = resources.iter().map(|name| (*name, if *name == "memory" { "64Gi" } else { "32" })).collect();
    let flavors: Vec<_> = flavors.iter().map(|name| format!("$id-{name}")).collect();
    builders::resource_group(&flavors, &quotas)
}

/// The ClusterQueue `$id`, open to the scenario's namespace alone.
pub fn cluster_queue(groups: &[Value]) -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "$id"}});
    merged(&builders::cluster_queue("$id", groups), &json!({"spec": {"namespaceSelector": selector}}))
}

pub fn cpu_queue(flavors: &[&str]) -> Value {
    cluster_queue(&[group(&["cpu", "memory"], flavors)])
}

pub fn local_queue(name: &str) -> Value {
    builders::local_queue(name, "$id")
}

/// Sets one of our annotations.
pub fn with(object: &Value, key: &str, value: &str) -> Value {
    builders::annotated(object.clone(), &format!("flavorguard.dev/{key}"), value)
}

/// A Job in the LocalQueue `main`.
pub fn job(name: &str) -> Sample {
    objects::job().queued("main").merge(&json!({"metadata": {"name": name}}))
}

fn with_gpu(mut job: Value) -> Value {
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({GPU: "1"});
    job
}

/// The labels of a node that Karpenter made on AWS.
fn karpenter(family: &str) -> Value {
    json!({
        FAMILY: family,
        TYPE: format!("{family}.4xlarge"),
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
    })
}

/// The scheduler's test of a node's labels against a pod's affinity, which may be null.
fn fits(affinity: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let value = labels.get(expression["key"].as_str().unwrap());
        let listed = value.is_some_and(|value| items(&expression["values"]).contains(value));
        match expression["operator"].as_str().unwrap() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            other => panic!("no scenario expects the operator {other}"),
        }
    };
    let matches = |term: &Value| term["matchExpressions"].as_array().is_some_and(|all| all.iter().all(holds));
    let required = &affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    required.is_null() || items(&required["nodeSelectorTerms"]).iter().any(matches)
}

/// Which of m5, c6i and c7a an affinity admits. They rise in speed, each more than 15% above the one before.
fn families_within(affinity: &Value) -> Vec<&'static str> {
    let in_zone = |family| merged(&karpenter(family), &json!({"zone": "a"}));
    ["m5", "c6i", "c7a"].into_iter().filter(|family| fits(affinity, &in_zone(family))).collect()
}

impl Scenario {
    /// Applies the flavors m5, c6i and c7a, a queue that tries them in that order, and the LocalQueue `main`.
    pub fn slow_first(&self, queue_spec: &Value, baseline: Option<&str>) {
        let families = ["m5", "c6i", "c7a"];
        let mut objects = family_flavors(&families);
        objects.push(merged(&cpu_queue(&families), &json!({"spec": queue_spec})));
        objects.push(
            baseline.map_or(local_queue("main"), |baseline| with(&local_queue("main"), "cpu-baseline", baseline)),
        );
        self.apply(stream(&objects)).accepted();
    }

    /// The affinity of a stored Job's pods.
    fn affinity(&self, job: &str) -> Value {
        self.get(&format!("job/{job}"))["spec"]["template"]["spec"]["affinity"].take()
    }

    /// Waits until `count` Pods are bound, and names their nodes.
    fn bound_nodes(&self, count: usize) -> Vec<String> {
        self.cluster.require_kueue();
        eventually("Pods to be bound", || {
            let pods = self.get("pods");
            let nodes: Vec<_> =
                items(&pods["items"]).iter().filter_map(|pod| pod["spec"]["nodeName"].as_str()).collect();
            if nodes.len() >= count {
                return Ok(nodes.into_iter().map(str::to_owned).collect());
            }
            let reasons = "custom-columns=:.metadata.name,:.status.conditions[*].message";
            Err(self.run(&format!("get workloads.kueue.x-k8s.io,pods -o {reasons}")).stdout)
        })
    }
}
