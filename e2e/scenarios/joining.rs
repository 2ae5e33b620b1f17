//! Jobs that join a Workload by name: the members of a pod group, and a Job with a prebuilt Workload.

use serde_json::{Value, json};

use super::{
    FAMILY, cpu_queue, family_flavors,
    fleet::{Fleet, slow},
    job, karpenter, local_queue, with,
};
use crate::{
    harness::{Scenario, builders, eventually, items, stream},
    objects,
};

const ROLE: &str = "kueue.x-k8s.io/role-hash";

/// Nodes and flavors of m5 and c6i, in a queue that tries m5 first.
fn set_up() -> Fleet {
    let fleet = Fleet::of(&[slow(karpenter("m5")), karpenter("c6i")]);
    fleet.scenario.cluster.require_kueue();
    let mut objects = family_flavors(&["m5", "c6i"]);
    objects.extend([cpu_queue(&["m5", "c6i"]), local_queue("main")]);
    fleet.scenario.apply(stream(&objects)).accepted();
    fleet
}

fn member(name: &str, group_size: usize) -> Value {
    let metadata = json!({
        "name": name,
        "labels": {"kueue.x-k8s.io/pod-group-name": "group"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": group_size.to_string()},
    });
    objects::pod().queued("main").merge(&json!({"metadata": metadata})).object
}

fn worker(name: &str, group_size: usize) -> Value {
    with(&member(name, group_size), "cpu-baseline", "c6i")
}

/// Waits until a Pod is bound, and returns the family of its node.
#[track_caller]
fn bound_family(scenario: &Scenario, pod: &str) -> Value {
    let node = eventually("the Pod to be bound", || {
        let stored = scenario.get(&format!("pod/{pod}"));
        stored["spec"]["nodeName"].as_str().map(str::to_owned).ok_or_else(|| stored["status"].to_string())
    });
    scenario.get(&format!("node/{node}"))["metadata"]["labels"][FAMILY].take()
}

fn fail(scenario: &Scenario, pod: &str) {
    scenario.patch(&format!("pod/{pod} --subresource=status"), &json!({"status": {"phase": "Failed"}})).accepted();
}

#[test]
#[ignore = "needs a real Kueue"]
fn members_that_differ_in_baseline_get_their_own_flavors_with_kueue() {
    let fleet = set_up();
    let scenario = &fleet.scenario;
    let members = [member("a-driver", 3), worker("b-worker", 3), worker("c-worker", 3)];
    scenario.apply(stream(&members)).accepted().not_saying("flavorguard");
    assert_eq!(["a-driver", "b-worker", "c-worker"].map(|pod| bound_family(scenario, pod)), ["m5", "c6i", "c6i"]);
    let workload = scenario.get("workloads.kueue.x-k8s.io/group");
    assert_eq!(Vec::from_iter(items(&workload["spec"]["podSets"]).iter().map(|set| &set["count"])), [1, 2]);

    // The queue now asks as much as the workers do, so a new group would have one role.
    scenario.annotate("localqueue/main", "cpu-baseline", "c6i").accepted();
    fail(scenario, "b-worker");
    scenario.apply(worker("d-worker", 3)).accepted().not_saying("flavorguard");
    assert_eq!(bound_family(scenario, "d-worker"), "c6i");

    fail(scenario, "a-driver");
    scenario.apply(member("e-driver", 3)).accepted().saying(&["unguarded-workload", "Workload `group`", "m5"]);
}

/// A group that an earlier release of flavorguard mutated is in the same state: its members have Kueue's own role.
#[test]
#[ignore = "needs a real Kueue"]
fn a_replacement_joins_a_group_whose_members_have_no_role_of_ours_with_kueue() {
    let fleet = set_up();
    let scenario = &fleet.scenario;
    scenario.annotate("localqueue/main", "cpu-baseline", "c6i").accepted();
    scenario.apply(stream(&[worker("a", 2), worker("b", 2)])).accepted();
    assert_eq!(["a", "b"].map(|pod| bound_family(scenario, pod)), ["c6i"; 2]);
    assert_eq!(scenario.get("pod/a")["metadata"]["annotations"][ROLE].as_str().unwrap().len(), 8);

    scenario.annotate("localqueue/main", "cpu-baseline", Value::Null).accepted();
    fail(scenario, "a");
    scenario.apply(worker("c", 2)).accepted().not_saying("flavorguard");
    assert_eq!(bound_family(scenario, "c"), "c6i");
}

#[test]
fn applying_a_member_again_keeps_its_role() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), None);
    let manifest = builders::annotated(worker("a", 2), ROLE, "worker");
    let role = |apply| scenario.pipe(apply, &manifest).json()["metadata"]["annotations"][ROLE].take();
    let first = role("apply -o json");
    assert!(first.as_str().unwrap().starts_with("worker-"), "{first}");
    assert_eq!([role("apply -o json"), role("apply --server-side --force-conflicts -o json")], [first.clone(), first]);
}

#[test]
fn a_job_is_warned_only_if_its_prebuilt_workload_lacks_its_baseline() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), None);
    let pod_sets = json!([{"name": "main", "count": 1, "template": objects::template()}]);
    let workload = |name| builders::kueue("Workload", name, json!({"queueName": "main", "podSets": pod_sets}));
    scenario.apply(stream(&[workload("plain"), with(&workload("guarded"), "cpu-baseline", "c6i")])).accepted();
    let joining = |workload: &str| {
        let labels = json!({"kueue.x-k8s.io/prebuilt-workload-name": workload});
        let job = job("job").merge(&json!({"metadata": {"labels": labels}})).object;
        scenario.pipe("create --dry-run=server", with(&job, "cpu-baseline", "c6i")).accepted()
    };
    joining("plain").saying(&["unguarded-workload", "prebuilt Workload `plain`, and may give it", "m5"]);
    joining("guarded").not_saying("flavorguard");
    joining("absent").saying(&["unguarded-workload", "was not found"]);
}
