//! Every workload kind. The loopback cluster serves them all; on another, a kind without its CRD is passed over.

use serde_json::{Value, json};

use super::families_within;
use crate::{
    harness::{Scenario, builders, eventually, items, stream},
    objects::{self, Sample},
};

fn training_runtime() -> Value {
    let metadata = json!({"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}});
    let job = json!({"metadata": metadata, "spec": {"template": objects::template()}});
    let jobs = json!([{"name": "node", "replicas": 1, "template": job}]);
    let spec = json!({"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": jobs}}});
    builders::object("trainer.kubeflow.org/v1alpha1", "TrainingRuntime", "runtime", spec)
}

/// Sets up a queue with the baseline c6i, and returns a sample for that queue of each kind that the cluster serves.
fn set_up(scenario: &Scenario) -> Vec<Sample> {
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), Some("c6i"));
    if scenario.serves("TrainingRuntime") {
        scenario.apply(training_runtime()).accepted();
    }
    let mut samples: Vec<_> = objects::every_kind().into_iter().map(|sample| sample.queued("main")).collect();
    if !scenario.cluster.is_on_loopback() {
        samples.retain(|sample| scenario.serves(sample.object["kind"].as_str().unwrap()));
        assert!(!samples.is_empty(), "the cluster serves no workload kind");
    }
    samples
}

#[test]
fn every_pod_template_of_every_kind_is_guarded() {
    let scenario = Scenario::new();
    let samples = set_up(&scenario);
    let manifests = stream(samples.iter().map(|sample| &sample.object));
    let stored = scenario.pipe("apply -o json", &manifests).json();
    assert_eq!(items(&stored["items"]).len(), samples.len(), "{stored}");
    for (sample, stored) in samples.iter().zip(items(&stored["items"])) {
        assert_eq!(stored["kind"], sample.object["kind"]);
        // A TrainJob's affinity goes in a patch of our own. Only Kueue's Workload shows that the patch takes effect.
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
    let again = scenario.pipe("apply -o json", &manifests).json();
    assert_eq!(affinities_in(&again), affinities_in(&stored), "applying again must change nothing");
}

/// This holds our paths to the pod templates against those in Kueue's own adapters.
#[test]
#[ignore = "needs a real Kueue"]
fn the_workload_of_every_kind_has_the_affinity_with_kueue() {
    let scenario = Scenario::new();
    scenario.cluster.require_kueue();
    let manifests: Vec<_> = set_up(&scenario).into_iter().map(|sample| sample.object).collect();
    scenario.apply(stream(&manifests)).accepted();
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
        let pod_sets = items(&workload["spec"]["podSets"]);
        assert!(!pod_sets.is_empty(), "{workload}");
        for pod_set in pod_sets {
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
