//! Every workload kind. A kind that the cluster does not serve is passed over.

use serde_json::{Value, json};

use super::families_within;
use crate::{
    harness::{Scenario, builders, eventually, items, stream},
    objects,
};

fn training_runtime() -> Value {
    let metadata = json!({"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}});
    let job = json!({"metadata": metadata, "spec": {"template": objects::template()}});
    let jobs = json!([{"name": "node", "replicas": 1, "template": job}]);
    let spec = json!({"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": jobs}}});
    builders::object("trainer.kubeflow.org/v1alpha1", "TrainingRuntime", "runtime", spec)
}

/// With Kueue, this also checks our paths against its adapters: the Workload that it builds must have the affinity.
#[test]
fn every_pod_template_of_every_kind_is_guarded() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), Some("c6i"));
    if scenario.serves("TrainingRuntime") {
        scenario.apply(training_runtime()).accepted();
    }
    let mut samples = objects::every_kind();
    samples.retain(|sample| scenario.serves(sample.object["kind"].as_str().unwrap()));
    let manifests: Vec<_> = samples.iter().map(|sample| sample.clone().queued("main").object).collect();
    let stored = scenario.pipe("apply -o json", stream(&manifests)).json();
    for (sample, stored) in samples.iter().zip(items(&stored["items"])) {
        // A TrainJob's affinity goes in a patch of our own, which only Kueue's Workload can vouch for.
        let everywhere = if stored["kind"] == "TrainJob" {
            affinities_in(stored)
        } else {
            sample.affinities.iter().map(|at| stored.pointer(at).unwrap_or(&Value::Null)).collect()
        };
        assert!(
            !everywhere.is_empty() && everywhere.iter().all(|affinity| families_within(affinity) == ["c6i", "c7a"]),
            "{stored}"
        );
    }
    let again = scenario.pipe("apply -o json", stream(&manifests)).json();
    assert_eq!(affinities_in(&again), affinities_in(&stored), "applying again must change nothing");

    if !scenario.cluster.schedules {
        return;
    }
    let workloads = eventually("Kueue to build a Workload for each kind", || {
        let workloads = scenario.get("workloads.kueue.x-k8s.io")["items"].take();
        let is_built = |kind: &&Value| {
            *kind == "Workload"
                || items(&workloads).iter().any(|workload| workload["metadata"]["ownerReferences"][0]["kind"] == **kind)
        };
        let missing: Vec<_> =
            manifests.iter().map(|manifest| &manifest["kind"]).filter(|kind| !is_built(kind)).collect();
        if missing.is_empty() { Ok(workloads.clone()) } else { Err(format!("none for {missing:?}")) }
    });
    for workload in items(&workloads) {
        for pod_set in items(&workload["spec"]["podSets"]) {
            let families = families_within(&pod_set["template"]["spec"]["affinity"]);
            assert_eq!(families, ["c6i", "c7a"], "pod set {} of {}", pod_set["name"], workload["metadata"]["name"]);
        }
    }
}

/// Every affinity in a document, wherever it is.
fn affinities_in(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(map) if map.contains_key("nodeAffinity") => vec![value],
        Value::Object(map) => map.values().flat_map(affinities_in).collect(),
        other => items(other).iter().flat_map(affinities_in).collect(),
    }
}

#[test]
fn a_child_of_a_guarded_job_is_not_guarded_a_second_time() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), Some("c6i"));
    let parent = scenario.pipe("create -o json", super::job("parent").object).json();
    scenario.annotate("localqueue/main", "cpu-baseline", "c7a").accepted();

    let owner = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": "parent",
        "uid": parent["metadata"]["uid"],
        "controller": true,
    });
    let spec = &parent["spec"]["template"]["spec"];
    let child =
        objects::pod().queued("main").merge(&json!({"metadata": {"ownerReferences": [owner]}, "spec": spec})).object;
    assert_eq!(scenario.pipe("create --dry-run=server -o json", child).json()["spec"]["affinity"], spec["affinity"]);
}

#[test]
fn a_workload_from_an_unknown_kind_is_reported() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), Some("c6i"));
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Simulation", "name": "run", "uid": "1", "controller": true});
    let workload = objects::workload().queued("main").merge(&json!({"metadata": {"ownerReferences": [owner]}})).object;
    scenario.pipe("create --dry-run=server", workload).accepted().saying(&["unguarded-workload", "Simulation"]);
}
