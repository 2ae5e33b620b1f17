//! The cluster's workers, dressed as some platform's machines for the length of one scenario.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{GPU, fits};
use crate::{
    harness::{Outcome, Scenario, items},
    objects::merged,
};

/// Marks the nodes that no guarded Pod may run on.
const SLOW: &str = "e2e.flavorguard.test/slow";

/// A machine with one of these labels also gets that many GPUs of the vendor.
pub const GPU_COUNT: &str = "nvidia.com/gpu.count";
pub const AMD_GPU_COUNT: &str = "amd.com/gpu.count";

/// The GPU resources that a machine with these labels advertises, and how many of each.
fn gpus_of(labels: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let vendors = [(GPU, GPU_COUNT), ("amd.com/gpu", AMD_GPU_COUNT)];
    vendors.into_iter().filter_map(|(resource, label)| Some((resource, labels.get(label)?)))
}

/// Makes two tests of each named function, which sets up a [`Fleet`], submits a workload and checks what is stored.
///
/// `NAME::stored` does only that. `NAME::bound_with_kueue` goes on to check where the Pods are bound: by default that
/// none of [`PODS`] is on a slow node, or else with the function after `=>`.
macro_rules! stored_and_bound {
    ($name:ident => $check_bound:expr) => {
        mod $name {
            use super::*;

            #[test]
            fn stored() {
                $name();
            }

            #[test]
            #[ignore = "needs a real Kueue"]
            fn bound_with_kueue() {
                let check_bound: fn(&Fleet) = $check_bound;
                check_bound(&$name());
            }
        }
    };
    ($($name:ident),+ $(,)?) => {
        $(stored_and_bound!($name => |fleet| fleet.assert_none_lands_on_a_slow_node(PODS));)+
    };
}
pub(super) use stored_and_bound;

/// How many Pods a scenario's workload has, unless the scenario says otherwise.
pub const PODS: usize = 3;

pub struct Fleet {
    pub scenario: Scenario,
    /// By node: its labels now, and the patch that undoes them.
    nodes: BTreeMap<String, (Value, Value)>,
}

/// The labels of a machine that is below the scenario's baseline.
pub fn slow(labels: Value) -> Value {
    merged(&labels, &json!({SLOW: "true"}))
}

impl Fleet {
    /// Gives each worker the labels of one of `machines`, in place of those that describe its own machine.
    pub fn of(machines: &[Value]) -> Self {
        let mut fleet = Self { scenario: Scenario::alone(), nodes: BTreeMap::new() };
        let workers = fleet.scenario.get("nodes -l !node-role.kubernetes.io/control-plane");
        let workers = items(&workers["items"]);
        assert!(workers.len() >= machines.len(), "this scenario needs {} workers", machines.len());
        for (worker, machine) in workers.iter().zip(machines.iter().cycle()) {
            let (name, before) = (worker["metadata"]["name"].as_str().unwrap(), &worker["metadata"]["labels"]);
            let machine = &serde_json::from_str(&fleet.scenario.expand(machine)).unwrap();
            let patch = replacement(before, machine);
            let undo = replacement(machine, before);
            fleet.nodes.insert(name.into(), (merged(before, &patch), undo));
            fleet.relabel(name, &patch).accepted();
            for (resource, count) in gpus_of(machine) {
                fleet.set_gpus(name, resource, count).accepted();
            }
        }
        fleet
    }

    fn relabel(&self, node: &str, labels: &Value) -> Outcome {
        self.scenario.patch(&format!("node/{node}"), &json!({"metadata": {"labels": labels}}))
    }

    /// Advertises GPUs on a node, as a device plugin would, or with null withdraws them.
    fn set_gpus(&self, node: &str, resource: &str, count: &Value) -> Outcome {
        let status = json!({"status": {"capacity": {resource: count}, "allocatable": {resource: count}}});
        self.scenario.patch(&format!("node/{node} --subresource=status"), &status)
    }

    /// An affinity that draws Pods to the slow nodes, so that a guard which leaks does not pass by luck.
    pub fn lure() -> Value {
        let preference = json!({"matchExpressions": [{"key": SLOW, "operator": "Exists"}]});
        let preferred = json!([{"weight": 100, "preference": preference}]);
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}})
    }

    /// The affinity admits every node that is not slow, and no other.
    #[track_caller]
    pub fn assert_guards(&self, affinity: &Value) {
        self.check_guards(affinity).unwrap();
    }

    /// Like [`Self::assert_guards`], with the fault as an error.
    pub fn check_guards(&self, affinity: &Value) -> Result<(), String> {
        match self.nodes.values().find(|(labels, _)| fits(affinity, labels) == is_slow(labels)) {
            Some((labels, _)) => Err(format!("a node with {labels} is judged wrongly by {affinity}")),
            None => Ok(()),
        }
    }

    /// Waits until `count` Pods are bound, and returns the labels of each one's node. It needs a real Kueue.
    pub fn landings(&self, count: usize) -> Vec<&Value> {
        let nodes = self.scenario.bound_nodes(count);
        nodes.iter().map(|node| &self.nodes[node].0).collect()
    }

    #[track_caller]
    pub fn assert_none_lands_on_a_slow_node(&self, count: usize) {
        for labels in self.landings(count) {
            assert!(!is_slow(labels), "a Pod was bound to a node with {labels}");
        }
    }
}

pub fn is_slow(labels: &Value) -> bool {
    labels.get(SLOW).is_some()
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for (name, (labels, undo)) in &self.nodes {
            let _ = self.relabel(name, undo);
            for (resource, _) in gpus_of(labels) {
                let _ = self.set_gpus(name, resource, &Value::Null);
            }
        }
    }
}

/// A merge patch from the labels `old` to `new` that keeps the host's name, system and architecture.
fn replacement(old: &Value, new: &Value) -> Value {
    let of_the_host = |key: &str| key.starts_with("kubernetes.io/") || key.ends_with("/os") || key.ends_with("/arch");
    let removed = old.as_object().unwrap().keys().filter(|key| !of_the_host(key)).map(|key| (key, &Value::Null));
    removed.chain(new.as_object().unwrap()).map(|(key, value)| (key.clone(), value.clone())).collect()
}
