//! The YAML in the guide for own hardware, on nodes whose instance type is missing or is not enough.

use serde_json::{Value, json};

use super::{
    TYPE,
    binding::{lured_job, submit_guarded},
    cpu_queue, flavor,
    fleet::{Fleet, PODS, slow, stored_and_bound},
    guides::example,
    karpenter, local_queue,
};
use crate::{
    harness::{eventually, stream},
    objects::merged,
};

const PAGE: &str = "own-hardware";

/// The labels that Node Feature Discovery gives a Xeon of this model.
fn xeon(model: &str, has_avx512: bool) -> Value {
    let mut labels = json!({
        "feature.node.kubernetes.io/cpu-model.vendor_id": "Intel",
        "feature.node.kubernetes.io/cpu-model.family": "6",
        "feature.node.kubernetes.io/cpu-model.id": model,
    });
    if has_avx512 {
        labels["feature.node.kubernetes.io/cpu-cpuid.AVX512F"] = "true".into();
    }
    labels
}

/// Applies `objects` and a queue over the named flavors, sets the guide's baseline, and submits a Job.
#[track_caller]
fn follow(fleet: Fleet, mut objects: Vec<Value>, flavors: &[&str]) -> Fleet {
    objects.extend([cpu_queue(flavors), local_queue("main")]);
    fleet.scenario.apply(stream(&objects)).accepted();
    let annotations = &example(PAGE, "Set a baseline")[0]["metadata"]["annotations"];
    fleet.scenario.patch("namespace/$id", &json!({"metadata": {"annotations": annotations}})).accepted();
    // The affinity rests on the Nodes' labels, which reach each replica through its watch.
    eventually("flavorguard to see the racks", || {
        let stored = fleet.scenario.pipe("create --dry-run=server -o json", lured_job()).result()?;
        let stored: Value = serde_json::from_str(&stored).unwrap();
        fleet.check_guards(&stored["spec"]["template"]["spec"]["affinity"])
    });
    submit_guarded(fleet, &lured_job())
}

/// The objects under a heading of the guide, named for this scenario.
fn renamed(heading: &str) -> Vec<Value> {
    let rename = |object: &Value| {
        let name = format!("$id-{}", object["metadata"]["name"].as_str().unwrap());
        merged(object, &json!({"metadata": {"name": name}}))
    };
    example(PAGE, heading).iter().map(rename).collect()
}

stored_and_bound!(
    racks_that_are_discovered,
    racks_with_labels_of_their_own,
    racks_beside_cloud_nodes,
    cloud_nodes_of_one_type_with_two_cpus,
    types_as_hyperpod_and_azure_spell_them
);

fn racks_that_are_discovered() -> Fleet {
    let in_pool = |labels: Value, pool: &str| merged(&labels, &json!({"pool": pool}));
    let [broadwell, ice_lake] = [xeon("79", false), xeon("106", true)];
    let machines =
        [slow(in_pool(broadwell.clone(), "old")), slow(in_pool(broadwell, "shared")), in_pool(ice_lake, "shared")];
    follow(Fleet::of(&machines), renamed("With Node Feature Discovery"), &["old", "shared"])
}

fn racks_with_labels_of_their_own() -> Fleet {
    let bought = |year: &str| json!({"example.edu/bought": year});
    let mut objects = renamed("Nodes with labels of your own");
    objects.push(flavor("any", json!({})));
    follow(Fleet::of(&[slow(bought("2016")), bought("2023")]), objects, &["any"])
}

/// c6a is fast enough and lacks AVX-512, so the rack must be taken although the cluster is in a cloud.
fn racks_beside_cloud_nodes() -> Fleet {
    let machines = [slow(karpenter("c6a")), slow(xeon("106", false)), xeon("143", true)];
    follow(Fleet::of(&machines), vec![flavor("any", json!({}))], &["any"])
}

fn cloud_nodes_of_one_type_with_two_cpus() -> Fleet {
    let [broadwell, ice_lake] =
        [xeon("79", false), xeon("106", true)].map(|cpu| merged(&cpu, &json!({TYPE: "Standard_D8s_v3"})));
    follow(Fleet::of(&[slow(broadwell), ice_lake]), vec![flavor("any", json!({}))], &["any"])
}

fn types_as_hyperpod_and_azure_spell_them() -> Fleet {
    let [m5, c6i, azure] = ["ml.m5.4xlarge", "ml.c6i.4xlarge", "standard_d8s_v5"].map(|name| json!({TYPE: name}));
    follow(Fleet::of(&[slow(m5), c6i, azure]), vec![flavor("any", json!({}))], &["any"])
}
