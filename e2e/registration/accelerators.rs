//! Which edits of a queued workload's requests reach the server.

use serde_json::{Value, json};

use super::{Cases, NOBODY, WORKLOADS, called, kubectl, labelled, named};
use crate::harness::builders::GPU;
use crate::{
    harness::stream,
    objects::{self, Sample, merged},
};

/// A pointer to each pod spec of a queued sample. Spark's are in its optional templates.
fn with_pod_specs(sample: Sample) -> (Sample, Vec<String>) {
    let mut sample = sample.queued("queue");
    let mut specs: Vec<_> = sample.affinities.iter().map(|pointer| pointer.replace("/affinity", "")).collect();
    if sample.object["kind"] == "SparkApplication" {
        for spec in &mut specs {
            sample.object = sample.with(&format!("{spec}/template"), objects::template());
            spec.push_str("/template/spec");
        }
    }
    (sample, specs)
}

/// The kinds whose pod templates can be edited. A Job's and a TrainJob's requests have tests of their own.
fn editable_kinds() -> impl Iterator<Item = (Sample, Vec<String>)> {
    let is_editable = |sample: &Sample| !["Pod", "Job", "TrainJob"].iter().any(|kind| sample.object["kind"] == *kind);
    objects::every_kind().into_iter().filter(is_editable).map(with_pod_specs)
}

fn queued(kind: &str) -> Sample {
    objects::every_kind().into_iter().find(|sample| sample.object["kind"] == kind).unwrap().queued("queue")
}

fn asking(sample: &Sample, spec: &str, limits: Value) -> Value {
    sample.with(&format!("{spec}/containers/0/resources/limits"), limits)
}

#[test]
fn an_accelerator_that_is_added_or_dropped_is_reviewed() {
    let mut cases = Cases::new("gpu");
    for (sample, specs) in editable_kinds() {
        let plain = &sample.object;
        for (index, spec) in specs.iter().enumerate() {
            let with_gpu = asking(&sample, spec, json!({GPU: 1}));
            cases.update(&format!("added-{index}"), plain, &with_gpu, &WORKLOADS);
            cases.update(&format!("dropped-{index}"), &with_gpu, plain, &WORKLOADS);
        }
        let (spec, with_gpu) = (&specs[0], asking(&sample, &specs[0], json!({GPU: 1})));
        cases.update("zeroed", &with_gpu, &asking(&sample, spec, json!({GPU: "0"})), &WORKLOADS);
        cases.update("swapped", &with_gpu, &asking(&sample, spec, json!({"example.com/fpga": 1})), &WORKLOADS);
        let init = json!([{"name": "init", "image": "e2e", "resources": {"limits": {GPU: "1"}}}]);
        cases.update("init", &sample.with(&format!("{spec}/initContainers"), init), plain, &WORKLOADS);
        let claims = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
        cases.update("claim", &sample.with(&format!("{spec}/resourceClaims"), claims), plain, &WORKLOADS);
        if let Some(second) = specs.get(1) {
            cases.update("moved", &with_gpu, &asking(&sample, second, json!({GPU: 1})), &WORKLOADS);
        }
    }
    cases.check();
}

/// Kueue respells quantities when it starts a job, and CEL walks a map in a different order each time.
#[test]
fn other_edits_of_the_requests_are_not_reviewed() {
    let mut cases = Cases::new("amount");
    // Every edit of an AppWrapper's components is reviewed.
    for (sample, specs) in editable_kinds().filter(|(sample, _)| sample.object["kind"] != "AppWrapper") {
        let with = |gpus: Value, zero: Value, cpu: &str| {
            let limits = json!({GPU: gpus, "a.example/a": 1, "b.example/b": 1, "c.example/c": zero, "cpu": cpu});
            asking(&sample, &specs[0], limits)
        };
        let old = with(1.into(), 0.into(), "1");
        cases.update("label", &old, &labelled(&old, "team", "a"), &NOBODY);
        cases.update("respelled", &old, &with("1".into(), "0".into(), "1000m"), &NOBODY);
        cases.update("resized", &old, &with(2.into(), 0.into(), "2"), &NOBODY);
    }
    cases.check();
}

#[test]
fn sparks_gpu_and_a_trainjobs_resources_and_runtime_are_reviewed() {
    let mut cases = Cases::new("special");
    let spark = queued("SparkApplication");
    for role in ["driver", "executor"] {
        let gpus = |count: u32| spark.with(&format!("/spec/{role}/gpu"), json!({"name": GPU, "quantity": count}));
        cases.update(&format!("{role}-added"), &spark.object, &gpus(1), &WORKLOADS);
        cases.update(&format!("{role}-zeroed"), &gpus(1), &gpus(0), &WORKLOADS);
        cases.update(&format!("{role}-resized"), &gpus(1), &gpus(2), &NOBODY);
    }

    let train = objects::train_job().queued("queue");
    let per_node = |requests| train.with("/spec/trainer/resourcesPerNode/requests", requests);
    cases.update("added", &per_node(json!({"cpu": 1})), &per_node(json!({"cpu": 1, GPU: 1})), &WORKLOADS);
    cases.update("zeroed", &per_node(json!({GPU: 1})), &per_node(json!({GPU: 0})), &WORKLOADS);
    cases.update("resized", &per_node(json!({"cpu": 1, GPU: 1})), &per_node(json!({"cpu": "2", GPU: "2"})), &NOBODY);
    // These two can drop a GPU that the runtime asks for.
    cases.update("replaced", &train.object, &per_node(json!({"cpu": 1})), &WORKLOADS);
    cases.update("runtime", &train.object, &train.with("/spec/runtimeRef/name", "other".into()), &WORKLOADS);
    cases.check();
}

/// An API server that keeps a suspended Job's requests immutable refuses the edit after mutation and before validation.
/// Both webhooks have the same condition, so the call to the first proves it for the servers that allow the edit.
#[test]
fn a_suspended_jobs_gpu_is_reviewed_whether_or_not_the_api_server_allows_the_edit() {
    let job = objects::job().queued("queue");
    let with = |limits| named("resized", &asking(&job, "/spec/template/spec", limits));
    kubectl().apply(with(json!({GPU: 1}))).accepted();
    let is_reviewed = |limits| kubectl().pipe("apply --dry-run=server", with(limits)).stderr.contains("called mutate/");
    assert_eq!([json!({}), json!({GPU: 0}), json!({GPU: 2})].map(is_reviewed), [true, true, false]);
}

#[test]
fn the_largest_workload_stays_within_the_api_servers_budget() {
    let amounts = json!({GPU: 1, "a.example/a": 1, "b.example/b": 1, "cpu": 1, "memory": "1Gi"});
    let container = |index| json!({"name": format!("c{index}"), "resources": {"requests": amounts, "limits": amounts}});
    let template = json!({"spec": {"containers": (0..4).map(container).collect::<Value>()}});
    let groups: Value = (0..127).map(|index| json!({"groupName": format!("g{index}"), "template": template})).collect();
    let mut ray = queued("RayCluster");
    ray.object = ray.with("/spec/workerGroupSpecs", groups);
    let mut cases = Cases::new("large");
    cases.update("label", &ray.object, &labelled(&ray.object, "team", "a"), &NOBODY);
    let dropped = ray.with("/spec/workerGroupSpecs/126/template/spec/containers/3/resources", json!({}));
    cases.update("dropped", &ray.object, &dropped, &WORKLOADS);
    cases.check();
}

#[test]
fn requests_of_the_wrong_shape_raise_no_error() {
    let shapes = [
        json!({"containers": null, "initContainers": {}, "resourceClaims": "x", "overhead": [], "resources": null}),
        json!({"containers": [null, 1, {"name": 1, "resources": {"requests": null, "limits": "x"}}]}),
        json!({"containers": [{"name": null, "resources": {"limits": {GPU: null, "a/b": {}, "c/d": 0.5, "e/f": true}}}]}),
    ];
    let ray = queued("RayCluster");
    for (index, shape) in shapes.into_iter().enumerate() {
        let group = json!({"groupName": null, "template": {"spec": shape}});
        let object = named(&format!("shape-{index}"), &ray.with("/spec/workerGroupSpecs/0", group));
        let stored = kubectl().pipe("create --validate=false -o json", object).json();
        let updated = merged(&stored, &json!({"metadata": {"labels": {"team": "a"}}}));
        assert_eq!(called(kubectl().pipe("replace --validate=false", stream([&updated]))), [].into());
    }
}
