//! The `karpenter` strategy's heap against sorting the in-flight nodes again for each pod.
//!
//! `cargo bench --features internals --bench karpenter` fails unless both give one plan and the heap is five times
//! faster.

use std::time::Instant;

use flavorguard::internals::packing::{GIB, IdenticalPods, MIB, NodeType, Problem, ResourceVector};

const SHAPES: u64 = 200;
const LEAST_SPEEDUP: f64 = 5.0;

/// From 0.1 to 8 CPUs a pod, with 1 to 8 GiB a CPU.
fn pods(total: u64) -> Vec<IdenticalPods> {
    let mut random = fastrand::Rng::with_seed(1);
    let set = |shape| {
        let cpu = random.u64(1..=80) * 100;
        let request = ResourceVector::new(cpu, cpu * random.u64(1..=8) * MIB, 0, 1);
        let name = format!("shape-{shape}");
        IdenticalPods { name, request, limit: request, count: total / SHAPES, excluded: Default::default() }
    };
    (0..SHAPES).map(set).collect()
}

/// Three families of seven sizes, priced by the vCPU.
fn nodes() -> Vec<NodeType> {
    let family = |(gib, price): (u64, f64)| {
        [2, 4, 8, 16, 32, 64, 96].map(|vcpus| NodeType {
            name: format!("{vcpus}x{gib}"),
            room: ResourceVector::new(vcpus * 1000, vcpus * gib * GIB, 0, 110),
            price: vcpus as f64 * price,
        })
    };
    [(2, 0.038), (4, 0.043), (8, 0.057)].into_iter().flat_map(family).collect()
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn main() {
    println!("{:>7} {:>6} {:>9} {:>10} {:>8}", "pods", "nodes", "heap (s)", "sorted (s)", "ratio");
    let [.., largest] = [1000, 10_000, 100_000].map(|total| {
        let (pods, nodes) = (pods(total), nodes());
        let problem = Problem::new(&pods, &nodes).unwrap();
        let (plan, heap) = timed(|| problem.karpenter_in_full().unwrap());
        let (same, sorted) = timed(|| problem.karpenter_by_sorting().unwrap());
        assert_eq!(plan, same);
        println!("{total:>7} {:>6} {heap:>9.4} {sorted:>10.4} {:>7.1}x", plan.nodes(), sorted / heap);
        sorted / heap
    });
    assert!(largest >= LEAST_SPEEDUP, "the heap is only {largest:.1} times faster");
}
