//! `plan` reads a live cluster, and what it writes is accepted by one.

use std::process::Command;

use serde_json::json;

use super::{job, local_queue};
use crate::{
    harness::{FLAVORGUARD, Outcome, Scenario, items, project},
    objects::merged,
};

fn plan(scenario: &Scenario, args: &str) -> Outcome {
    let mut command = Command::new(FLAVORGUARD);
    command.current_dir(project("")).env("KUBECONFIG", scenario.kubectl.kubeconfig());
    Outcome::of(command.args(["plan", "--time-limit", "2s"]).args(scenario.expand(args).split_whitespace()))
}

#[test]
fn planned_quota_applies_without_a_warning_and_guards_jobs() {
    // The planned queue is open to every namespace, so it bears on other scenarios' Jobs until it is closed below.
    let scenario = Scenario::alone();
    let args = "tests/data/plan/shop.yaml --baseline c6i --format kueue --queue-name $id";
    scenario.apply(plan(&scenario, args).result().unwrap()).accepted().not_saying("Warning");

    let queue = scenario.get("clusterqueue/$id");
    assert_eq!(queue["metadata"]["annotations"]["flavorguard.dev/cpu-baseline"], "c6i");
    assert_eq!(queue["spec"]["resourceGroups"][0]["coveredResources"], json!(["cpu", "memory", "nvidia.com/gpu"]));
    scenario.apply(local_queue("main")).accepted();
    scenario.apply(job("small").object).accepted();
    assert!(scenario.affinity("small").is_object());
    let own_namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": "$id"}});
    scenario.patch("clusterqueue/$id", &json!({"spec": {"namespaceSelector": own_namespace}})).accepted();
}

#[test]
fn a_live_namespace_is_planned_from_its_pods() {
    let scenario = Scenario::new();
    scenario.run("create serviceaccount planned").accepted();
    let container = json!({"name": "main", "image": "pause", "resources": {"requests": {"cpu": "3", "memory": "5Gi"}}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"serviceAccountName": "planned", "containers": [container]}});
    for name in ["first", "second"] {
        scenario.apply(merged(&pod, &json!({"metadata": {"name": name}}))).accepted();
    }
    let planned = plan(&scenario, "--cluster -n $id --family c6i.xlarge --format json").json();
    let pods: Vec<_> = items(&planned["nodes"]).iter().map(|node| (&node["count"], &node["pods"])).collect();
    assert_eq!(json!(pods), json!([[1, {"first": 1}], [1, {"second": 1}]]));
}
