//! GPU baselines, under each way in which nodes are labelled.

use super::*;
use crate::dev::builders::GPU;

const GPU_BASELINE: &str = "flavorguard.dev/gpu-baseline";
const GPU_MODELS: &str = "flavorguard.dev/gpu-models";
const PRODUCT: &str = "nvidia.com/gpu.product";
const SHARING: &str = "nvidia.com/gpu.sharing-strategy";
const GKE: &str = "cloud.google.com/gke-accelerator";
const GKE_FAMILY: &str = "cloud.google.com/machine-family";
const KARPENTER: &str = "karpenter.k8s.aws/instance-gpu-name";
const H100: &str = "NVIDIA-H100-80GB-HBM3";

fn requesting(requests: Value) -> Value {
    builders::queued(builders::job("train", builders::pod_spec(requests)), "batch")
}

fn gpu_job(baseline: &str) -> Value {
    annotated(requesting(json!({"cpu": 1, GPU: 1})), GPU_BASELINE, baseline)
}

fn selecting(mut job: Value, selector: Value) -> Value {
    pod_spec(&mut job)["nodeSelector"] = selector;
    job
}

fn in_pool(pool: &str, labels: &Value) -> Value {
    let mut labels = labels.clone();
    labels["pool"] = pool.into();
    labels
}

/// For each way of labelling: its name, the label that names the GPU, and nodes with an L4, an L40S or another card
/// that fails `a100-40gb`, a shared H100 and a whole H100.
fn labellings() -> Vec<(&'static str, &'static str, [Value; 4])> {
    let on_ec2 = |key: &str, family_key: &str| {
        let node =
            |name: &str, family: &str| json!({key: name, family_key: family, TYPE: format!("{family}.48xlarge")});
        let mut shared = node("h100", "p5");
        shared[PRODUCT] = format!("{H100}-SHARED").into();
        [node("l4", "g6"), node("l40s", "g6e"), shared, node("h100", "p5")]
    };
    let on_gke = |name: &str, family: &str, size: &str| json!({GKE: name, GKE_FAMILY: family, TYPE: size});
    let mut shared_on_gke = on_gke("nvidia-h100-80gb", "a3", "a3-highgpu-8g");
    shared_on_gke["cloud.google.com/gke-gpu-sharing-strategy"] = "time-sharing".into();
    let auto_mode = "eks.amazonaws.com/instance-gpu-name";
    vec![
        (
            "NVIDIA's labeller",
            PRODUCT,
            ["NVIDIA-L4", "NVIDIA-L40S", &format!("{H100}-SHARED"), H100].map(|name| json!({PRODUCT: name})),
        ),
        ("Karpenter", KARPENTER, on_ec2(KARPENTER, FAMILY)),
        ("Auto Mode", auto_mode, on_ec2(auto_mode, "eks.amazonaws.com/instance-family")),
        (
            "GKE",
            GKE,
            [
                on_gke("nvidia-l4", "g2", "g2-standard-8"),
                on_gke("nvidia-tesla-t4", "n1", "n1-standard-8"),
                shared_on_gke,
                on_gke("nvidia-h100-80gb", "a3", "a3-highgpu-8g"),
            ],
        ),
        (
            "instance types",
            TYPE,
            [
                json!({TYPE: "Standard_NC4as_T4_v3"}),
                json!({TYPE: "Standard_NV36ads_A10_v5"}),
                json!({TYPE: "Standard_ND96isr_H100_v5", SHARING: "time-slicing"}),
                json!({TYPE: "Standard_ND96isr_H100_v5", SHARING: "none"}),
            ],
        ),
    ]
}

#[test]
fn a100_accepts_a_whole_h100_and_nothing_weaker_under_every_labelling() {
    for (name, key, nodes) in labellings() {
        let pools = ["a", "b", "c", "d"];
        let nodes: Vec<Value> = nodes.iter().zip(pools).map(|(labels, pool)| in_pool(pool, labels)).collect();
        let nodes: Vec<&Value> = nodes.iter().collect();
        let by_pool = pools.map(|pool| json!({"pool": pool})).to_vec();
        let by_gpu = [0, 1, 3].map(|index| json!({key: nodes[index][key]})).to_vec();
        for flavors in [by_pool, by_gpu, vec![json!({})]] {
            let (stored, findings) = admit(&gpu_job("a100-40gb"), None, &fleet(&flavors, &nodes, &[]));
            assert_eq!(findings, [], "{name}, {flavors:?}");
            let runs: Vec<bool> = nodes.iter().map(|labels| runs_on(&stored, labels)).collect();
            assert_eq!(runs, [false, false, false, true], "{name}, {flavors:?}: {stored}");
            let open: Vec<&Value> = flavors.iter().filter(|labels| may_get(&stored, labels)).collect();
            assert_eq!(open, Vec::from_iter(flavors.last()), "{name}: {stored}");
        }
    }
}

#[test]
fn a_flavor_with_no_node_yet_is_served_by_labels_that_exist_before_boot() {
    for (name, key, nodes) in labellings() {
        let flavors = [0, 1, 3].map(|index| json!({key: nodes[index][key]}));
        let (stored, findings) = admit(&gpu_job("a100-40gb"), None, &fleet(&flavors, &[], &[]));
        assert_eq!(findings, [], "{name}");
        assert_eq!([0, 1, 3].map(|index| runs_on(&stored, &nodes[index])), [false, false, true], "{name}: {stored}");
        assert_eq!(flavors.each_ref().map(|labels| may_get(&stored, labels)), [false, false, true], "{name}");
    }
}

#[test]
fn one_name_or_family_for_several_cards_is_told_apart_by_type() {
    let a100 = |size: &str| json!({KARPENTER: "a100", TYPE: size});
    let a2 = |name: &str, size: &str| json!({GKE_FAMILY: "a2", GKE: name, TYPE: size});
    for (flavor, small, large) in [
        (json!({KARPENTER: "a100"}), a100("p4d.24xlarge"), a100("p4de.24xlarge")),
        (json!({GKE_FAMILY: "a2"}), a2("nvidia-tesla-a100", "a2-highgpu-1g"), a2("nvidia-a100-80gb", "a2-ultragpu-1g")),
    ] {
        let (stored, findings) = admit(&gpu_job("a100-80gb"), None, &fleet(std::slice::from_ref(&flavor), &[], &[]));
        assert_eq!(findings, []);
        assert_eq!(
            [may_get(&stored, &flavor), runs_on(&stored, &small), runs_on(&stored, &large)],
            [true, false, true]
        );
    }
}

#[test]
fn only_the_requested_vendors_gpus_are_admitted() {
    let nodes =
        [json!({"amd.com/gpu.device-id": "738c"}), json!({"amd.com/gpu.device-id": "74a1"}), json!({PRODUCT: H100})];
    let flavors = ["a", "b", "c"].map(|name| name.to_owned());
    let group = builders::resource_group(&flavors, &[("cpu", "64"), (GPU, "8"), ("amd.com/gpu", "8")]);
    let objects = flavors
        .iter()
        .zip(&nodes)
        .flat_map(|(name, labels)| [flavor(name, labels.clone()), node(name, labels.clone())]);
    let cluster = cluster_of(
        objects.chain([builders::cluster_queue("batch", &[group]), builders::local_queue("batch", "batch")]),
    );
    for (resource, expected) in [("amd.com/gpu", [false, true, false]), (GPU, [false, false, true])] {
        let job = annotated(requesting(json!({"cpu": 1, resource: 1})), GPU_BASELINE, "a100-40gb, mi250");
        let (stored, findings) = admit(&job, None, &cluster);
        assert_eq!(findings, []);
        assert_eq!(nodes.each_ref().map(|labels| runs_on(&stored, labels)), expected, "{stored}");
        assert_eq!(nodes.each_ref().map(|labels| may_get(&stored, labels)), expected, "{stored}");
    }
}

#[test]
fn gpu_models_speaks_for_nodes_without_a_gpu_label() {
    let declared = |name: &str, models: &str| annotated(flavor(name, json!({"pool": name})), GPU_MODELS, models);
    let flavors = [declared("old", "v100"), declared("sliced", "shared"), declared("new", "H100, a100-80gb")];
    let cluster = cluster_of(flavors.into_iter().chain(queues("batch", &["old", "sliced", "new"], None)));
    let (stored, findings) = admit(&gpu_job("a100-40gb"), None, &cluster);
    assert_eq!(findings, []);
    let pools = ["old", "sliced", "new"].map(|pool| json!({"pool": pool}));
    assert_eq!(pools.each_ref().map(|labels| runs_on(&stored, labels)), [false, false, true], "{stored}");
    assert_eq!(pools.each_ref().map(|labels| may_get(&stored, labels)), [false, false, true], "{stored}");
}

/// Flavors and nodes with an L4, an A100 of 40 GB and an H100, beside `others`.
fn three_cards(others: &[Value]) -> ([Value; 3], Snapshot) {
    let nodes = ["NVIDIA-L4", "NVIDIA-A100-SXM4-40GB", H100].map(|name| json!({PRODUCT: name}));
    let cluster = fleet(&nodes, &nodes.each_ref(), others);
    (nodes, cluster)
}

#[test]
fn baselines_from_every_source_add_up_and_a_job_cannot_lower_them() {
    let policy = builders::flavor_policy("gpus", json!({"gpuBaseline": {"anyOf": ["a100-40gb"]}}));
    let [queue, local_queue] = queues("batch", &["f0", "f1", "f2"], None);
    let holders = [queue, local_queue, builders::namespace("default")];
    for source in holders.map(|holder| annotated(holder, GPU_BASELINE, "a100-40gb")).into_iter().chain([policy]) {
        let (nodes, cluster) = three_cards(std::slice::from_ref(&source));
        for (job, expected) in [
            (requesting(json!({GPU: 1})), [false, true, true]),
            (gpu_job("t4"), [false, true, true]),
            (gpu_job("nvidia/80Gi"), [false, false, true]),
            (requesting(json!({"cpu": 1})), [true; 3]),
        ] {
            let (stored, findings) = admit(&job, None, &cluster);
            assert_eq!(findings, [], "under {source}");
            assert_eq!(nodes.each_ref().map(|labels| runs_on(&stored, labels)), expected, "{stored} under {source}");
        }
    }
}

#[test]
fn a_gpu_job_with_no_gpu_baseline_is_left_as_it_is() {
    let job = requesting(json!({"cpu": 1, GPU: 1}));
    let namespace = annotated(builders::namespace("default"), BASELINE, "c6i");
    assert_eq!(admit(&job, None, &three_cards(&[namespace]).1), (job, Vec::new()));
}

#[test]
fn a_second_pass_changes_nothing_and_the_affinity_cannot_be_removed() {
    let (_, cluster) = three_cards(&[]);
    let (stored, _) = admit(&gpu_job("a100-40gb"), None, &cluster);
    assert_eq!(mutated(&stored, None, &cluster), stored);
    let widened = with_terms(stored, json!([term(PRODUCT, "In", &["NVIDIA-L4", H100])]));
    assert_eq!(denials(&validated(&widened, None, &cluster)), ["unguarded-workload"]);
}

#[test]
fn a_flavors_gpu_label_narrows_its_cpu_families() {
    let flavors = [json!({GKE: "nvidia-l4"}), json!({GKE: "nvidia-h100-80gb"})];
    let job = annotated(requesting(json!({"cpu": 1, GPU: 1})), BASELINE, "gcp/c3");
    let (stored, findings) = admit(&job, None, &fleet(&flavors, &[], &[]));
    assert_eq!(findings, []);
    assert_eq!(flavors.each_ref().map(|labels| may_get(&stored, labels)), [false, true], "{stored}");
}

#[test]
fn what_cannot_work_is_told_with_its_cause() {
    let (_, cluster) = three_cards(&[]);
    let unlabelled = json!({"pool": "gpu", PRODUCT: "NVIDIA-Z9"});
    let unknown = fleet(&[json!({"pool": "gpu"})], &[&unlabelled], &[]);
    let findings = |job: Value, cluster| admit(&job, None, cluster).1;
    let with_baseline = |requests| annotated(requesting(requests), GPU_BASELINE, "a100-40gb");
    insta::assert_snapshot!(transcript([
        ("no flavor is good enough", findings(gpu_job("b200"), &cluster)),
        ("another vendor", findings(gpu_job("mi300x"), &cluster)),
        ("selects a weaker GPU", findings(selecting(gpu_job("h100"), json!({PRODUCT: "NVIDIA-L4"})), &cluster)),
        ("selects an unknown GPU", findings(selecting(gpu_job("h100"), json!({PRODUCT: "NVIDIA-Z9"})), &unknown)),
        ("the flavor's GPU is unknown", findings(gpu_job("h100"), &unknown)),
        ("a misspelt model", findings(gpu_job("a100-40g"), &cluster)),
        ("a MIG instance", findings(with_baseline(json!({"nvidia.com/mig-1g.5gb": 1})), &cluster)),
        ("no GPU", findings(with_baseline(json!({"cpu": 1})), &cluster)),
    ]));
}

#[test]
fn queues_are_held_to_their_gpu_baseline_and_order() {
    let order = "flavorguard.dev/flavor-order";
    let findings = |cards: &[&str], key: &str, text: &str| {
        let flavors = cards.iter().map(|name| flavor(name, json!({KARPENTER: name})));
        let [queue, _] = queues("batch", cards, None);
        validated(&annotated(queue, key, text), None, &cluster_of(flavors))
    };
    insta::assert_snapshot!(transcript([
        ("below the baseline", findings(&["h100", "l4"], GPU_BASELINE, "a100-40gb")),
        ("partly below the baseline", findings(&["h100", "a100"], GPU_BASELINE, "a100-80gb")),
        ("slowest first", findings(&["t4", "l40s", "h100"], order, "FastestFirst")),
        ("fastest first", findings(&["h100", "l40s", "t4"], order, "FastestFirst")),
        ("neither is faster", findings(&["l40s", "a100"], order, "FastestFirst")),
    ]));
}

#[test]
fn slices_that_appear_later_are_shut_out_of_a_type_and_of_a_declared_flavor() {
    let declared = annotated(flavor("f0", json!({"pool": "a"})), GPU_MODELS, "h100");
    for (whole, others) in
        [(json!({TYPE: "p5.48xlarge", PRODUCT: H100}), vec![]), (json!({PRODUCT: H100}), vec![declared])]
    {
        let whole = in_pool("a", &whole);
        let (stored, _) = admit(&gpu_job("a100-40gb"), None, &fleet(&[json!({"pool": "a"})], &[&whole], &others));
        let labels = [
            (SHARING, "time-slicing"),
            ("nvidia.com/mig.config", "all-3g.40gb"),
            ("nvidia.com/mig.config", "all-disabled"),
        ];
        let runs = labels.map(|(key, value)| {
            let mut later = whole.clone();
            later[key] = value.into();
            runs_on(&stored, &later)
        });
        assert_eq!(runs, [false, false, true], "{stored}");
    }
}

#[test]
fn a_pool_at_zero_may_be_like_the_clusters_other_nodes() {
    let discovered = json!({"feature.node.kubernetes.io/cpu-model.vendor_id": "Intel"});
    for (present, later) in [
        (vec![&json!({TYPE: "standard_d4s_v5"})], json!({TYPE: "standard_nd96isr_h100_v5"})),
        (vec![&json!({TYPE: "m5.large"}), &discovered], json!({PRODUCT: H100})),
    ] {
        let (stored, _) = admit(&gpu_job("a100-40gb"), None, &fleet(&[json!({"pool": "a"})], &present, &[]));
        assert!(runs_on(&stored, &in_pool("a", &later)), "{stored}");
    }
}
