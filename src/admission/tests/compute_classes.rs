//! Flavors and pods that select one of GKE's ComputeClasses.

use super::*;
use crate::dev::builders::GPU;

const CLASS: &str = "cloud.google.com/compute-class";
const GKE_FAMILY: &str = "cloud.google.com/machine-family";

fn class(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "cloud.google.com/v1", "kind": "ComputeClass", "metadata": {"name": name}, "spec": spec})
}

/// Whether Kueue may give `job` the flavor of a class with this spec, which is listed before a class of a3 machines.
#[track_caller]
fn is_eligible(job: &Value, spec: Value, nodes: &[&Value]) -> bool {
    let classes = [class("first", spec), class("fast", json!({"priorities": [{"machineType": "a3-highgpu-8g"}]}))];
    let flavors = [json!({CLASS: "first"}), json!({CLASS: "fast"})];
    let (stored, findings) = admit(job, None, &fleet(&flavors, nodes, &classes));
    assert_eq!(findings, []);
    assert!(may_get(&stored, &flavors[1]));
    may_get(&stored, &flavors[0])
}

#[test]
fn a_class_is_skipped_if_none_of_its_priorities_meets_the_baseline() {
    let job = annotated(job(), BASELINE, "gcp/c3");
    for (priorities, expected) in [
        (json!([{"machineFamily": "e2"}]), false),
        (json!([{"machineType": "n2-standard-8", "spot": true}, {"machineFamily": "n1"}]), false),
        (json!([{"podFamily": "general-purpose"}]), false),
        (json!([{"machineFamily": "e2"}, {"machineFamily": "c4", "minCores": 8}]), true),
        (json!([{"machineFamily": "n2", "minCpuPlatform": "Intel Ice Lake"}]), true),
        // Nothing tells what the named pool holds.
        (json!([{"machineFamily": "e2"}, {"nodepools": ["own"]}]), true),
        (json!(null), true),
    ] {
        assert_eq!(is_eligible(&job, json!({"priorities": priorities}), &[]), expected, "{priorities}");
    }
}

#[test]
fn the_nodes_of_a_class_count_beside_its_priorities() {
    let job = annotated(job(), BASELINE, "gcp/c3");
    let [e2, c3] = ["e2", "c3"].map(|family| json!({CLASS: "first", GKE_FAMILY: family}));
    assert!(is_eligible(&job, json!({"priorities": [{"machineFamily": "e2"}]}), &[&c3]));
    assert!(is_eligible(
        &job,
        json!({"priorities": [{"machineFamily": "c3"}], "whenUnsatisfiable": "ScaleUpAnyway"}),
        &[&e2]
    ));
    assert!(!is_eligible(&job, json!({"priorities": [{"nodepools": ["own"]}]}), &[&e2]));
}

#[test]
fn a_class_of_gpus_is_held_to_the_gpu_baseline() {
    let mut job = annotated(job(), "flavorguard.dev/gpu-baseline", "a100-40gb");
    pod_spec(&mut job)["containers"][0]["resources"] = json!({"limits": {GPU: 1}});
    for (name, expected) in [("nvidia-l4", false), ("nvidia-h100-80gb", true)] {
        assert_eq!(is_eligible(&job, json!({"priorities": [{"gpu": {"type": name, "count": 1}}]}), &[]), expected);
    }
    let shared = json!({"type": "nvidia-h100-80gb", "gpuSharing": {"sharingStrategy": "TIME_SHARING"}});
    assert!(!is_eligible(&job, json!({"priorities": [{"gpu": shared}]}), &[]));

    pod_spec(&mut job)["nodeSelector"] = json!({CLASS: "small"});
    let small = class("small", json!({"priorities": [{"gpu": {"type": "nvidia-l4"}}]}));
    assert_eq!(denials(&admit(&job, None, &fleet(&[json!({})], &[], &[small])).1), ["no-acceptable-flavor"]);
}

#[test]
fn a_pod_that_selects_a_slow_class_is_refused() {
    let cheap = class("cheap", json!({"priorities": [{"machineFamily": "e2"}]}));
    let cluster = fleet(&[json!({})], &[], &[cheap]);
    for (name, expected) in [("cheap", 1), ("Balanced", 1), ("Scale-Out", 0), ("unknown", 0)] {
        let mut job = annotated(job(), BASELINE, "amd64/110");
        pod_spec(&mut job)["nodeSelector"] = json!({CLASS: name});
        assert_eq!(denials(&admit(&job, None, &cluster).1), vec!["no-acceptable-flavor"; expected], "{name}");
    }
}
