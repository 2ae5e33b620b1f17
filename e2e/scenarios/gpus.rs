//! The YAML in the guide for GPUs, and its baseline under each way in which GPU nodes are labelled.

use serde_json::{Value, json};

use super::{
    GPU, TYPE,
    binding::{lured_job, submit_guarded},
    cluster_queue, flavor,
    fleet::{AMD_GPU_COUNT, Fleet, GPU_COUNT, PODS, slow, stored_and_bound},
    group,
    guides::example,
    local_queue,
};
use crate::{
    harness::{eventually, stream},
    objects::merged,
};

const PAGE: &str = "gpus";
const PRODUCT: &str = "nvidia.com/gpu.product";

/// Gives NVIDIA's GPUs to `machines`, and follows the guide with them.
#[track_caller]
fn follow(machines: &[Value], flavors: Vec<Value>) -> Fleet {
    let fleet = Fleet::of(&Vec::from_iter(machines.iter().map(|labels| merged(labels, &json!({GPU_COUNT: "8"})))));
    submit(fleet, flavors, GPU, &example(PAGE, "Set a baseline")[0]["metadata"]["annotations"])
}

/// Lists `flavors` in one queue, gives the namespace these annotations, and submits a Job that requests `resource`.
#[track_caller]
fn submit(fleet: Fleet, mut flavors: Vec<Value>, resource: &str, annotations: &Value) -> Fleet {
    let names = &["first", "second", "third"][..flavors.len()];
    for (flavor, name) in flavors.iter_mut().zip(names) {
        flavor["metadata"]["name"] = format!("$id-{name}").into();
    }
    flavors.extend([cluster_queue(&[group(&["cpu", "memory", resource], names)]), local_queue("main")]);
    fleet.scenario.apply(stream(&flavors)).accepted();
    fleet.scenario.patch("namespace/$id", &json!({"metadata": {"annotations": annotations}})).accepted();

    let mut job = lured_job();
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"][resource] = "1".into();
    // The affinity rests on the Nodes' labels, which reach each replica through its watch.
    eventually("flavorguard to see the GPUs", || {
        let stored = fleet.scenario.pipe("create --dry-run=server -o json", &job).result()?;
        let stored: Value = serde_json::from_str(&stored).unwrap();
        fleet.check_guards(&stored["spec"]["template"]["spec"]["affinity"])
    });
    submit_guarded(fleet, &job)
}

/// Two weak machines and a strong one, with a flavor for each value of their label `key`, the weakest first.
#[track_caller]
fn by_label(key: &str, [weak, other, strong]: [Value; 3]) -> Fleet {
    let mut values = vec![&weak[key], &other[key], &strong[key]];
    values.dedup();
    let flavors = values.into_iter().map(|value| flavor("", json!({key: value}))).collect();
    follow(&[slow(weak), slow(other), strong], flavors)
}

stored_and_bound!(
    nvidias_labeller,
    amds_labeller,
    gkes_label,
    karpenters_label,
    auto_modes_label,
    instance_types,
    models_that_a_flavor_declares,
);

fn nvidias_labeller() -> Fleet {
    by_label(
        PRODUCT,
        ["NVIDIA-L40S", "NVIDIA-H100-80GB-HBM3-SHARED", "NVIDIA-H100-80GB-HBM3"].map(|name| json!({PRODUCT: name})),
    )
}

fn amds_labeller() -> Fleet {
    let [mi100, mi300x] = ["738c", "74a1"].map(|id| json!({"amd.com/gpu.device-id": id}));
    let with_gpus = |labels| merged(labels, &json!({AMD_GPU_COUNT: "8"}));
    let fleet = Fleet::of(&[slow(with_gpus(&mi100)), with_gpus(&mi300x)]);
    let flavors = vec![flavor("", mi100), flavor("", mi300x)];
    submit(fleet, flavors, "amd.com/gpu", &json!({"flavorguard.dev/gpu-baseline": "mi250"}))
}

fn gkes_label() -> Fleet {
    const KEY: &str = "cloud.google.com/gke-accelerator";
    let node = |name: &str, size: &str| json!({KEY: name, TYPE: size, "cloud.google.com/machine-family": size[..2]});
    let h100 = node("nvidia-h100-80gb", "a3-highgpu-8g");
    let shared = merged(&h100, &json!({"cloud.google.com/gke-gpu-sharing-strategy": "time-sharing"}));
    by_label(KEY, [node("nvidia-l4", "g2-standard-96"), shared, h100])
}

fn on_ec2(key: &str) -> Fleet {
    let machines = [("l4", "g6.48xlarge"), ("l40s", "g6e.48xlarge"), ("h100", "p5.48xlarge")];
    by_label(key, machines.map(|(name, size)| json!({key: name, TYPE: size})))
}

fn karpenters_label() -> Fleet {
    on_ec2("karpenter.k8s.aws/instance-gpu-name")
}

fn auto_modes_label() -> Fleet {
    on_ec2("eks.amazonaws.com/instance-gpu-name")
}

fn instance_types() -> Fleet {
    let types = ["Standard_NC64as_T4_v3", "Standard_ND40rs_v2", "Standard_ND96isr_H100_v5"];
    by_label(TYPE, types.map(|name| json!({TYPE: name})))
}

fn models_that_a_flavor_declares() -> Fleet {
    let flavors = example(PAGE, "Nodes with no GPU label");
    follow(&[slow(flavors[0]["spec"]["nodeLabels"].clone()), flavors[1]["spec"]["nodeLabels"].clone()], flavors)
}
