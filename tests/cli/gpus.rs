//! GPUs in `equivalents`, `catalog`, `explain` and `plan`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{pipe, run};

fn gpu_job(annotations: Value, selector: Value) -> Value {
    let container = json!({"name": "main", "resources": {"limits": {"cpu": "2", "nvidia.com/gpu": 1}}});
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "train", "labels": {"kueue.x-k8s.io/queue-name": "batch"}, "annotations": annotations},
        "spec": {"template": {"spec": {"nodeSelector": selector, "containers": [container]}}},
    })
}

/// The GPUs of the first type that `plan` rents for `input`, as `catalog show` gives them.
#[track_caller]
fn rented_gpus(flags: &str, input: impl ToString) -> String {
    let plan = pipe(&format!("plan - --format kueue {flags}"), input.to_string());
    let rented = plan.stdout.lines().find_map(|line| line.trim().strip_prefix("node.kubernetes.io/instance-type: "));
    let shown = run(&format!("catalog show {}", rented.unwrap_or_else(|| panic!("{plan}")).trim_matches('"'))).stdout;
    shown.lines().find_map(|line| line.strip_prefix("GPUs")).unwrap().trim().to_owned()
}

#[test]
fn gpus_are_listed_and_shown() {
    let listed = run("equivalents a100-40gb --format name").stdout;
    let is_listed = |name| listed.lines().any(|line| line == name);
    assert_eq!(
        ["h100-sxm", "a100-pcie-40gb", "l4", "l40s", "mi300x"].map(is_listed),
        [true, true, false, false, false]
    );
    assert_snapshot!("types", run("equivalents --gpu h200 --types --cloud aws"));
    assert_snapshot!("model", run("catalog show mi300x"));
}

#[test]
fn a_name_of_the_wrong_kind_is_told_where_it_goes() {
    for (args, help) in [
        ("equivalents --gpu l5", "did you mean `l4`?"),
        ("equivalents avx512", "goes in flavorguard.dev/cpu-features"),
        ("catalog show m4", "write aws/m4 or gcp/m4\n"),
    ] {
        let run = run(args);
        assert!(run.status == 2 && run.stderr.contains(help), "{run}");
    }
}

#[test]
fn explain_shows_what_each_flavor_lacks() {
    let kueue = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name});
        json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let cards = [("l40s", "NVIDIA-L40S"), ("shared", "NVIDIA-H100-PCIe-SHARED"), ("h100", "NVIDIA-H100-PCIe")];
    let flavors = cards.map(|(name, product)| {
        kueue("ResourceFlavor", name, json!({"nodeLabels": {"nvidia.com/gpu.product": product}}))
    });
    let resources = ["cpu", "memory", "nvidia.com/gpu"];
    let quotas =
        resources.map(|name| json!({"name": name, "nominalQuota": if name == "memory" { "64Gi" } else { "8" }}));
    let listed = cards.map(|(name, _)| json!({"name": name, "resources": quotas}));
    let group = json!({"coveredResources": resources, "flavors": listed});
    let others = [
        kueue("ClusterQueue", "batch", json!({"namespaceSelector": {}, "resourceGroups": [group]})),
        kueue("LocalQueue", "batch", json!({"clusterQueue": "batch"})),
        gpu_job(json!({"flavorguard.dev/gpu-baseline": "a100-40gb"}), json!({})),
    ];
    let items: Vec<Value> = flavors.into_iter().chain(others).collect();
    assert_snapshot!(pipe(
        "explain job/train -",
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
    ));
}

#[test]
fn plan_honours_gpu_baselines_and_selectors() {
    let plain = gpu_job(json!({}), json!({}));
    assert_eq!(rented_gpus("--cloud aws", &plain), "1 x t4");
    assert_eq!(rented_gpus("--cloud aws --gpu-baseline h100", &plain), "1 x h100-sxm");
    let annotated = gpu_job(json!({"flavorguard.dev/gpu-baseline": "l40s"}), json!({}));
    assert_eq!(rented_gpus("--cloud aws", annotated), "1 x l40s");
    let selecting = gpu_job(json!({}), json!({"nvidia.com/gpu.product": "NVIDIA-A10G"}));
    assert_eq!(rented_gpus("--cloud aws", selecting), "1 x a10g");
}

#[test]
fn plan_rents_accelerators_for_plain_pods_only_if_it_is_asked_to() {
    let pods = "name,cpu,memory\nweb,3,4Gi\n";
    assert_eq!(rented_gpus("--cloud aws", pods), "0");
    assert_eq!(rented_gpus("--family g4dn", pods), "1 x t4");
}

#[test]
fn a_policy_with_a_gpu_baseline_is_checked() {
    let policy = |baseline: Value| {
        let spec = json!({"gpuBaseline": baseline});
        let policy = json!({
            "apiVersion": "flavorguard.dev/v1alpha1", "kind": "FlavorPolicy", "metadata": {"name": "gpus"}, "spec": spec
        });
        pipe("check -", policy.to_string()).status
    };
    assert_eq!(policy(json!({"anyOf": ["a100-40gb"], "tolerancePercent": 15})), 0);
    assert_eq!(policy(json!({"anyOf": ["a100-40gb"], "tolerance": 15})), 1);
    assert_eq!(policy(json!({"anyOf": ["a1000"]})), 1);
}
