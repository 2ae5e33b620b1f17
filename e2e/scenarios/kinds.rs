//! Every workload kind. The loopback cluster serves them all; on another, a kind without its CRD is passed over.

use serde_json::{Value, json};

use super::{cluster_queue, cpu_queue, families_within, family_flavors, local_queue, with};
use crate::{
    harness::{Scenario, builders, eventually, items, stream},
    objects::{self, QUEUE_LABEL, Sample, merged},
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

#[test]
fn a_queue_name_counts_on_the_template_of_a_bare_job_and_is_warned_of_in_an_annotation() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), Some("c6i"));
    let on_template = objects::job().with("/spec/template/metadata/labels", json!({QUEUE_LABEL: "main"}));
    let stored = scenario.pipe("create --dry-run=server -o json", on_template).json();
    assert_eq!(families_within(&stored["spec"]["template"]["spec"]["affinity"]), ["c6i", "c7a"]);
    for sample in [objects::job(), objects::deployment(), objects::cron_job()] {
        let annotated = builders::annotated(sample.object, QUEUE_LABEL, "main");
        scenario.pipe("create --dry-run=server", annotated).accepted().saying(&["unqueued-workload"]);
    }
}

/// Waits for the Workload that Kueue builds of the one object of `kind` to have `condition`, and returns it.
#[track_caller]
fn workload_that_is(condition: &str, kind: &str, scenario: &Scenario) -> Value {
    eventually(&format!("the Workload of a {kind} to be {condition}"), || {
        let workloads = scenario.get("workloads.kueue.x-k8s.io")["items"].take();
        let own = items(&workloads).iter().find(|workload| workload["metadata"]["ownerReferences"][0]["kind"] == kind);
        let workload = own.ok_or("there is none")?;
        let holds = |each: &Value| each["type"] == condition && each["status"] == "True";
        let conditions = &workload["status"]["conditions"];
        if items(conditions).iter().any(holds) { Ok(workload.clone()) } else { Err(conditions.to_string()) }
    })
}

#[test]
#[ignore = "needs a real Kueue with every integration, as on the loopback control plane"]
fn a_finished_trainjob_gives_up_its_quota_after_the_baseline_has_risen_with_kueue() {
    let scenario = Scenario::new();
    scenario.cluster.require_kueue();
    let mut objects = family_flavors(&["c6i"]);
    objects.extend([cpu_queue(&["c6i"]), with(&local_queue("main"), "cpu-baseline", "c6i"), training_runtime()]);
    scenario.apply(stream(&objects)).accepted();
    eventually("Kueue to see the runtime", || scenario.apply(objects::train_job().queued("main").object).result());
    workload_that_is("Admitted", "TrainJob", &scenario);

    scenario.annotate("namespace/$id", "cpu-baseline", "c7a").accepted();
    let complete = json!({
        "type": "Complete",
        "status": "True",
        "reason": "Done",
        "message": "done",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    scenario.patch("trainjob/trainjob --subresource=status", &json!({"status": {"conditions": [complete]}})).accepted();
    workload_that_is("Finished", "TrainJob", &scenario);
}

/// A runtime whose MPI launcher is one of the nodes.
fn mpi_runtime() -> Value {
    let mut runtime = training_runtime();
    let spec = &mut runtime["spec"];
    spec["mlPolicy"]["mpi"] = json!({
        "runLauncherAsNode": true,
        "numProcPerNode": 1,
        "mpiImplementation": "OpenMPI",
        "sshAuthMountPath": "/root/.ssh",
    });
    let jobs = &mut spec["template"]["spec"]["replicatedJobs"];
    jobs[0]["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "node".into();
    *jobs = json!([
        merged(&jobs[0], &json!({"name": "launcher"})),
        merged(&jobs[0], &json!({"template": {"metadata": null}})),
    ]);
    runtime
}

/// We warn if the quota is one millicore short of what Kueue then charges, and not if it is enough.
#[test]
#[ignore = "needs a real Kueue with every integration, as on the loopback control plane"]
fn what_an_operator_adds_is_counted_alike_with_kueue() {
    let ray = json!({"submitterPodTemplate": null, "rayClusterSpec": {"enableInTreeAutoscaling": true}});
    let sidecar = json!({"submitterPodTemplate": null, "submissionMode": "SidecarMode"});
    let limited =
        json!({"coreRequest": null, "coreLimit": "200m", "sidecars": objects::template()["spec"]["containers"]});
    let trainer = json!({"numNodes": 4, "resourcesPerNode": {"requests": {"cpu": "100m"}}});
    for (kind, spec, millicores) in [
        ("RayJob", ray, 1030),
        ("RayJob", sidecar, 530),
        ("SparkApplication", json!({"executor": limited}), 220),
        ("TrainJob", json!({"trainer": trainer}), 400),
    ] {
        let scenario = Scenario::new();
        scenario.cluster.require_kueue();
        let queue = |millicores: u32| {
            let cpu = format!("{millicores}m");
            let quotas = [("cpu", cpu.as_str()), ("memory", "64Gi")];
            cluster_queue(&[builders::resource_group(&["$id-c6i"], &quotas)])
        };
        let mut objects = family_flavors(&["c6i"]);
        objects.extend([queue(millicores - 1), local_queue("main")]);
        objects.extend((kind == "TrainJob").then(mpi_runtime));
        scenario.apply(stream(&objects)).accepted();
        let sample = objects::every_kind().into_iter().find(|sample| sample.object["kind"] == kind).unwrap();
        let mut object = sample.queued("main").merge(&json!({"spec": spec})).object;
        if spec["rayClusterSpec"]["enableInTreeAutoscaling"] == true {
            object = builders::annotated(object, "kueue.x-k8s.io/elastic-job", "true");
        }
        scenario.pipe("create --dry-run=server", &object).accepted().saying(&["unadmittable-workload"]);

        scenario.apply(queue(millicores)).accepted();
        scenario.apply(&object).accepted().not_saying("unadmittable-workload");
        let workload = workload_that_is("Admitted", kind, &scenario);
        let charged = items(&workload["status"]["admission"]["podSetAssignments"]).iter().map(|assignment| {
            let cpu = assignment["resourceUsage"]["cpu"].as_str().unwrap();
            cpu.strip_suffix('m').unwrap().parse::<u32>().unwrap()
        });
        assert_eq!(charged.sum::<u32>(), millicores, "{}", workload["status"]);
    }
}
