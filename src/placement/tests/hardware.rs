//! The invariants for GPUs, and for cloud nodes whose labels show a newer CPU, on generated mixes of such nodes.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use super::model::{ModelLabels, carries, kueue_picks, schedules};
use crate::dev::builders::{self, GPU, annotated};
use crate::dev::testing::{cluster_of, mutated, validated};

/// The keys that the tables below abbreviate.
const KEYS: [(&str, &str); 16] = [
    ("type", "node.kubernetes.io/instance-type"),
    ("product", "nvidia.com/gpu.product"),
    ("sharing", "nvidia.com/gpu.sharing-strategy"),
    ("amd", "amd.com/gpu.device-id"),
    ("family", "karpenter.k8s.aws/instance-family"),
    ("name", "karpenter.k8s.aws/instance-gpu-name"),
    ("auto-name", "eks.amazonaws.com/instance-gpu-name"),
    ("gke", "cloud.google.com/machine-family"),
    ("accelerator", "cloud.google.com/gke-accelerator"),
    ("gke-sharing", "cloud.google.com/gke-gpu-sharing-strategy"),
    ("requested", "cloud.google.com/requested-min-cpu-platform"),
    ("ice-lake", "supported-cpu-platform.cloud.google.com/Intel_Ice_Lake"),
    ("vendor", "feature.node.kubernetes.io/cpu-model.vendor_id"),
    ("cpu-family", "feature.node.kubernetes.io/cpu-model.family"),
    ("model", "feature.node.kubernetes.io/cpu-model.id"),
    ("pool", "pool"),
];

/// Kinds of node: their labels, and whether they meet the baseline under test.
type Fleet = &'static [(&'static str, bool)];

const GPU_RACKS: Fleet = &[
    ("product=NVIDIA-H100-80GB-HBM3 sharing=none", true),
    ("product=A100-SXM4-40GB", true),
    ("product=NVIDIA-H100-80GB-HBM3-SHARED sharing=time-slicing", false),
    ("product=NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", false),
    ("product=NVIDIA-L40S", false),
    ("product=NVIDIA-Z900", false),
    ("amd=74a1", false),
];
const GPUS_ON_EC2: Fleet = &[
    ("type=p5.48xlarge family=p5 name=h100", true),
    ("type=p4d.24xlarge family=p4d name=a100 product=NVIDIA-A100-SXM4-40GB", true),
    ("type=p5.48xlarge auto-name=h100", true),
    ("type=p5.48xlarge", true),
    ("type=p5.48xlarge family=p5 name=h100 product=NVIDIA-H100-80GB-HBM3-SHARED sharing=time-slicing", false),
    ("type=g6.xlarge family=g6 name=l4", false),
    ("type=g6e.xlarge", false),
];
const GPUS_ON_GKE: Fleet = &[
    ("type=a3-highgpu-8g gke=a3 accelerator=nvidia-h100-80gb", true),
    ("type=a2-highgpu-1g gke=a2 accelerator=nvidia-tesla-a100", true),
    ("type=a3-highgpu-8g gke=a3 accelerator=nvidia-h100-80gb gke-sharing=time-sharing", false),
    ("type=g2-standard-8 gke=g2 accelerator=nvidia-l4", false),
    ("type=n1-standard-8 gke=n1 accelerator=nvidia-tesla-t4", false),
];
const CPUS_ON_GKE: Fleet = &[
    ("type=c3-standard-8 gke=c3", true),
    ("type=m4-megamem-28 gke=m4", true),
    ("type=n2-standard-8 gke=n2 requested=Intel_Ice_Lake", true),
    ("type=n2-custom-4-8192 gke=n2 requested=Intel_Ice_Lake ice-lake=true", true),
    ("type=n2d-standard-8 gke=n2d requested=AMD_Milan", true),
    ("type=n2-standard-8 gke=n2 vendor=Intel cpu-family=6 model=106", true),
    ("type=n2-standard-8 gke=n2 requested=Intel_Cascade_Lake", false),
    ("type=n2-standard-8 gke=n2", false),
    ("type=n2d-standard-8 gke=n2d", false),
    ("type=n1-standard-8 gke=n1 requested=Intel_Skylake", false),
    ("type=ek-standard-8 gke=ek", false),
];
const CPUS_ON_AZURE: Fleet = &[
    ("type=Standard_D4s_v3 vendor=Intel cpu-family=6 model=106", true),
    ("type=Standard_D4s_v3 vendor=Intel cpu-family=6 model=79", false),
    ("type=Standard_D4s_v3", false),
    ("vendor=Intel cpu-family=6 model=106", true),
    ("vendor=Intel cpu-family=6 model=79", false),
];

fn labels(text: &str) -> ModelLabels {
    let label = |pair: &str| {
        let (short, value) = pair.split_once('=').unwrap();
        (KEYS.iter().find(|(name, _)| *name == short).unwrap().1.to_owned(), value.to_owned())
    };
    text.split(' ').map(label).collect()
}

/// Nodes with whether each is acceptable, and flavors that each have up to two labels of one of them.
fn worlds(kinds: Vec<(&'static str, bool)>) -> impl Strategy<Value = (Vec<(ModelLabels, bool)>, Vec<ModelLabels>)> {
    let node = (select(kinds), select(vec!["a", "b", "c"]))
        .prop_map(|((text, is_acceptable), pool)| (labels(&format!("{text} pool={pool}")), is_acceptable));
    proptest::collection::vec(node, 2..8).prop_flat_map(|nodes| {
        let flavor = select(nodes.clone())
            .prop_flat_map(|(labels, _)| subsequence(Vec::from_iter(labels), 0..=2).prop_map(ModelLabels::from_iter));
        (Just(nodes), proptest::collection::vec(flavor, 1..5))
    })
}

/// Holds a Job with this annotation to the invariants, on clusters made of the nodes of `fleets`.
fn check(fleets: &[Fleet], key: &str, baseline: &str, resource: &str) {
    let cases = std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let (kept, shut_out) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(&worlds(fleets.concat()), |(nodes, flavors)| {
        let names: Vec<String> = (0..flavors.len()).map(|index| format!("f{index}")).collect();
        let queue = builders::cluster_queue("q", &[builders::resource_group(&names, &[(resource, "9")])]);
        let node_objects = (0..).zip(&nodes).map(|(at, (labels, _))| builders::node(&format!("n{at}"), json!(labels)));
        let flavor_objects = names.iter().zip(&flavors).map(|(name, labels)| builders::flavor(name, json!(labels)));
        let cluster = cluster_of(node_objects.chain(flavor_objects).chain([queue, builders::local_queue("q", "q")]));
        let job = builders::queued(builders::job("j", builders::pod_spec(json!({resource: 1}))), "q");
        let stored = mutated(&annotated(job, key, baseline), None, &cluster);
        let (pod, findings) = (&stored["spec"]["template"]["spec"], validated(&stored, None, &cluster));
        let is_found = |rule: &str| findings.iter().any(|finding| finding.rule == rule);

        assert_eq!(mutated(&stored, None, &cluster), stored);
        assert!(!is_found("unguarded-workload"), "our own work is refused: {findings:?} on {pod}");
        let is_picked = |flavor: &&ModelLabels| kueue_picks(pod, flavor, &Vec::from_iter(flavor.keys()));
        for (node, is_acceptable) in &nodes {
            let mut own_flavors = flavors.iter().filter(|flavor| carries(node, flavor)).peekable();
            if !is_acceptable {
                assert!(!schedules(pod, node), "{node:?} takes {pod}");
                shut_out.set(shut_out.get() + 1);
            } else if own_flavors.peek().is_some() {
                assert!(schedules(pod, node) && own_flavors.any(|one| is_picked(&one)), "{node:?} is lost to {pod}");
                assert!(!is_found("no-acceptable-flavor"), "{node:?} would do, yet {findings:?}");
                kept.set(kept.get() + 1);
            }
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(kept.get().min(shut_out.get()) > cases / 2, "{kept:?} nodes were kept, and {shut_out:?} shut out");
}

#[test]
fn a_gpu_baseline_keeps_every_acceptable_node_and_no_other() {
    for fleets in [&[GPU_RACKS][..], &[GPUS_ON_EC2], &[GPUS_ON_GKE], &[GPU_RACKS, GPUS_ON_EC2]] {
        check(fleets, "flavorguard.dev/gpu-baseline", "a100-40gb", GPU);
    }
}

#[test]
fn a_cpu_baseline_keeps_every_node_with_a_newer_cpu_and_no_other_of_its_family() {
    check(&[CPUS_ON_GKE], builders::BASELINE, "amd64/110", "cpu");
    check(&[CPUS_ON_AZURE], builders::BASELINE, "icelake", "cpu");
}
