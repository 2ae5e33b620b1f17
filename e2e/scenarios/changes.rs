//! Changes to what is stored: `check --cluster` against `kubectl apply`, and `diff --cluster`.

use serde_json::{Value, json};

use super::{FAMILY, cpu_queue, family_flavors, flavor, job, with};
use crate::harness::{Scenario, items, stream};

impl Scenario {
    /// Checks `objects` against the cluster, applies them, and fails unless both give the verdict `is_accepted`.
    #[track_caller]
    fn agrees(&self, is_accepted: bool, objects: &[Value]) {
        let checked = self.flavorguard("check FILE", objects);
        let applied = self.apply(stream(objects));
        assert_eq!([checked.success, applied.success], [is_accepted; 2], "{checked}\n{applied}");
    }
}

#[test]
fn check_refuses_only_the_faults_that_an_edit_introduces() {
    let scenario = Scenario::new();
    scenario.apply(stream(&family_flavors(&["m5", "c5", "c6i"]))).accepted();
    let queue = |flavors| with(&cpu_queue(flavors), "cpu-baseline", "c6i");
    scenario.agrees(true, &[with(&queue(&["m5", "c6i"]), "ignore", "flavor-below-baseline: for now")]);
    // Taking the exception away makes the old fault a new one.
    scenario.agrees(false, &[queue(&["m5", "c6i"])]);

    // A baseline that was set by hand outlives a file that never had one.
    scenario.agrees(true, &[cpu_queue(&["c6i"])]);
    scenario.annotate("clusterqueue/$id", "cpu-baseline", "c6i").accepted();
    scenario.agrees(false, &[cpu_queue(&["c6i", "c5"])]);
    scenario.agrees(false, &[flavor("c6i", json!({FAMILY: "m5"})), cpu_queue(&["c6i"])]);
}

#[test]
fn an_old_fault_of_a_queue_is_a_warning() {
    let scenario = Scenario::new();
    let queue = with(&cpu_queue(&["late", "c6i"]), "cpu-baseline", "c6i");
    scenario
        .apply(stream(&[&family_flavors(&["c6i"])[..], &[queue, flavor("late", json!({FAMILY: "m5"}))]].concat()))
        .accepted();
    let reordered = [with(&cpu_queue(&["c6i", "late"]), "cpu-baseline", "c6i")];
    assert_eq!(scenario.checked(" FILE", &reordered, "flavor-below-baseline"), ["warn ClusterQueue/$id"]);
    scenario.agrees(true, &reordered);
}

#[test]
fn a_stored_job_is_checked_as_an_update_and_compared_as_a_new_one() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({}), None);
    let old = job("old").object;
    scenario.agrees(true, std::slice::from_ref(&old));

    let impossible = with(&scenario.get("localqueue/main"), "cpu-baseline", "c7g");
    let diff = scenario.flavorguard("diff FILE --format=json", std::slice::from_ref(&impossible)).accepted();
    let diff: Value = serde_json::from_str(&diff.stdout).unwrap();
    let object = json!({"kind": "Job", "namespace": scenario.id, "name": "old"});
    assert_eq!(diff["workloads"], json!([{"object": object, "change": "refused"}]));
    assert_eq!(items(&diff["queues"][0]["lost_flavors"]).len(), 3, "{diff}");

    scenario.annotate("localqueue/main", "cpu-baseline", "c7g").accepted();
    scenario.agrees(true, std::slice::from_ref(&old));
    scenario.agrees(false, &[job("new").object]);
    scenario.annotate("localqueue/main", "cpu-baseline", Value::Null).accepted();
    scenario.agrees(false, &[with(&old, "cpu-baseline", "c6i")]);
}
