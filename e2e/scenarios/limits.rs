//! Jobs that are near the size which etcd stores, or whose affinity is too large to check.

use serde_json::{Value, json};

use super::{TYPE, cpu_queue, flavor, job, local_queue, with};
use crate::{
    harness::{Scenario, items, stream, time_scale},
    objects::required,
};

const AFFINITY: &str = "/spec/template/spec/affinity";
const TERMS: &str = "/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

fn with_racks(name: &str, count: usize) -> Value {
    let term = |rack| json!({"matchExpressions": [{"key": "rack", "operator": "In", "values": [format!("{rack}")]}]});
    job(name).with(AFFINITY, required((0..count).map(term).collect()))
}

/// Creates a queue, and returns the most terms that a Job in it can have before its affinity is too large to store.
fn queue_with_room_for_racks(scenario: &Scenario) -> usize {
    // The flavor has no family label and no Node, so each term gets a list of instance types.
    let mut queue = with(&cpu_queue(&["any"]), "cpu-baseline", "c6i");
    queue["spec"]["stopPolicy"] = "Hold".into();
    scenario.apply(stream(&[flavor("any", json!({"pool": "$id"})), queue, local_queue("main")])).accepted();

    let spec_bytes = |racks| {
        let job = scenario.pipe("create --dry-run=server -o json", with_racks("probe", racks)).json();
        let terms = job.pointer(&format!("{AFFINITY}{TERMS}")).unwrap();
        assert_eq!(items(terms)[0]["matchExpressions"][1]["key"], TYPE);
        job["spec"].to_string().len()
    };
    let (one, two) = (spec_bytes(1), spec_bytes(2));
    1 + (14 * (1 << 20) / 10 - 2048 - one) / (two - one)
}

#[test]
fn a_job_too_large_to_patch_or_to_check_is_refused_with_the_cause() {
    let scenario = Scenario::new();
    let most = queue_with_room_for_racks(&scenario);

    for racks in [most + 2, 200] {
        let refusal = scenario.apply(with_racks("too-large", racks)).refused();
        refusal.saying(&["can safely be stored in etcd", "use fewer node selector terms"]).not_saying("controller-uid");
    }

    // An emulated API server can spend nearly all of its fixed 34 seconds on the larger Job before it calls the validator.
    let (count, cause) =
        if time_scale() == 1 { (30_000, "has 30,000 expressions") } else { (10_001, "has 10,001 expressions") };
    let expressions: Vec<_> = (0..count).map(|key| json!({"key": format!("k{key}"), "operator": "Exists"})).collect();
    let crowded = job("crowded").with(AFFINITY, required(json!([{"matchExpressions": expressions}])));
    scenario.pipe("create", crowded).refused().saying(&[cause, "checks at most 10,000"]);
}

#[test]
#[ignore = "needs an API server that can write a Job of 1.4 MiB within its fixed 34 seconds"]
fn the_largest_job_can_be_applied_again_and_edited() {
    let scenario = Scenario::new();
    let largest = with_racks("largest", queue_with_room_for_racks(&scenario));

    scenario.apply(&largest).accepted();
    scenario.apply(&largest).accepted();
    scenario.patch("job/largest", &json!({"metadata": {"labels": {"edited": "yes"}}})).accepted();
}
