//! `report` on the Pods that a real Kueue has started.

use serde_json::{Value, json};

use super::{fleet::Fleet, job, karpenter, with};
use crate::{
    harness::{builders::FAMILY, items, stream},
    objects,
};

#[test]
#[ignore = "needs a real Kueue"]
fn the_pods_of_each_kind_are_counted_under_their_flavor_with_kueue() {
    let fleet = Fleet::of(&["m5", "c6i", "c7a"].map(karpenter));
    let scenario = &fleet.scenario;
    scenario.slow_first(&json!({}), None);
    let one_replica = json!({"spec": {"replicas": 1}});
    let on_c7a = json!({"spec": {"nodeSelector": {FAMILY: "c7a"}}});
    let workloads = [
        job("plain").object,
        with(&job("picky").object, "cpu-baseline", "c6i"),
        objects::pod().queued("main").merge(&on_c7a).object,
        objects::deployment().queued("main").merge(&one_replica).object,
        objects::stateful_set().queued("main").merge(&one_replica).object,
    ];
    scenario.apply(stream(&workloads)).accepted();
    scenario.bound_nodes(workloads.len());

    let rows = |flags: &str| {
        let printed = scenario.flavorguard(&format!("report --format=json{flags}"), &[]).accepted();
        assert!(!printed.stderr.contains("Workload"), "every Pod has its Workload: {}", printed.stderr);
        let report: Value = serde_json::from_str(&printed.stdout).unwrap();
        let row = |row: &Value| {
            let cells = ["queue", "flavor", "machine", "standing", "pods", "cpu"].map(|field| row[field].to_string());
            cells.join(" ").replace('"', "").replace(&scenario.id, "$id")
        };
        items(&report["rows"]).iter().map(row).collect::<Vec<_>>()
    };
    let picky = "$id $id-c6i c6i meets 1 10m";
    assert_eq!(rows(""), [picky, "$id $id-c7a c7a no-baseline 1 10m", "$id $id-m5 m5 no-baseline 3 30m"]);
    assert_eq!(rows(" --baseline=c6i"), [picky, "$id $id-c7a c7a meets 1 10m", "$id $id-m5 m5 below 3 30m"]);
}
