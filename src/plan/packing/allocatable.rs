//! What a platform keeps back from a machine before any pod is placed on it.

use super::{GIB, MIB, ResourceVector};

/// Each step is how many vCPUs it spans and how many thousandths of a per cent are reserved of them.
const CPU_EKS_GKE: [(u64, u64); 4] = [(1, 6000), (1, 1000), (2, 500), (u64::MAX, 250)];
const CPU_AKS: [(u64, u64); 4] = [(1, 6000), (1, 4000), (2, 2000), (u64::MAX, 1000)];
/// Each step is how many GiB of memory it spans and how many thousandths of a per cent are reserved of them.
const MEMORY: [(u64, u64); 5] = [(4, 25_000), (4, 20_000), (8, 10_000), (112, 6000), (u64::MAX, 2000)];
/// Kubernetes' default limit on the pods of one node.
const DEFAULT_MAX_PODS: u64 = 110;
/// AKS's pod limit with its default network, the overlay.
const AKS_MAX_PODS: u64 = 250;

/// A platform's formula for what it reserves on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reservations {
    /// EKS node groups and Karpenter on AWS
    Eks,
    /// EKS Auto Mode, which runs at most 110 pods on a node
    EksAuto,
    /// GKE node pools created on 1.36 or earlier
    Gke,
    /// GKE node pools created on 1.37 or later
    Gke137,
    /// AKS 1.29 or later
    Aks,
    /// Karpenter's estimate on Azure, and AKS before 1.29
    KarpenterAzure,
}

/// A machine as it is sold.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hardware {
    pub vcpus: u64,
    pub memory: u64,
    pub gpus: u64,
    pub arm: bool,
    pub shared_core: bool,
    /// On AWS, the number of pods for which the machine's network interfaces have addresses.
    pub addressable_pods: Option<u64>,
}

/// Where a node's capacity goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Breakdown {
    pub size: ResourceVector,
    /// What the hypervisor and the kernel take before the kubelet measures the node's capacity.
    pub kernel: ResourceVector,
    /// What is kept for the kubelet and the container runtime.
    pub reserved: ResourceVector,
    /// The hard eviction threshold.
    pub eviction: ResourceVector,
    /// What the pods that run on every node request.
    pub system: ResourceVector,
}

impl Breakdown {
    /// What is left for workloads.
    pub fn room(&self) -> ResourceVector {
        self.size - self.kernel - self.reserved - self.eviction - self.system
    }
}

impl Reservations {
    /// Applies the formula. `max_pods` replaces the platform's default limit.
    pub fn breakdown(self, machine: Hardware, max_pods: Option<u64>) -> Breakdown {
        let Hardware { vcpus, memory, .. } = machine;
        let addressable = machine.addressable_pods.unwrap_or(DEFAULT_MAX_PODS);
        let pods = max_pods.unwrap_or(match self {
            Self::Eks => addressable,
            Self::EksAuto => addressable.min(DEFAULT_MAX_PODS),
            Self::Gke | Self::Gke137 => DEFAULT_MAX_PODS,
            Self::Aks | Self::KarpenterAzure => AKS_MAX_PODS,
        });
        let karpenter_estimate = |memory: u64| (memory / MIB * 75).div_ceil(1000) * MIB;
        let kernel = match self {
            Self::Eks | Self::EksAuto if machine.arm => 64 * MIB + karpenter_estimate(memory.saturating_sub(64 * MIB)),
            Self::Eks | Self::EksAuto | Self::KarpenterAzure => karpenter_estimate(memory),
            Self::Gke | Self::Gke137 => gce_kernel(memory),
            Self::Aks => 0,
        };
        let cpu = |steps: &[(u64, u64)]| stepped(vcpus * 1000, 1000, steps);
        let reserved_cpu = match self {
            Self::Gke | Self::Gke137 if machine.shared_core => 1060,
            Self::Eks | Self::EksAuto | Self::Gke => cpu(&CPU_EKS_GKE),
            Self::Gke137 => cpu(&CPU_EKS_GKE).min(1000),
            Self::Aks | Self::KarpenterAzure => cpu(&CPU_AKS),
        };
        let by_size = if memory < GIB { 255 * MIB } else { stepped(memory, GIB, &MEMORY).next_multiple_of(MIB) };
        let reserved_memory = match self {
            // Amazon Linux counts the pods that the network interfaces allow, even when the pod limit is overridden.
            Self::Eks => (255 + 11 * addressable) * MIB,
            Self::EksAuto => (255 + 11 * pods) * MIB,
            Self::Gke | Self::KarpenterAzure => by_size,
            Self::Gke137 => by_size.min((500 + 15 * pods) * MIB),
            Self::Aks => (memory / 4).min((50 + 20 * pods) * MIB),
        };
        Breakdown {
            size: ResourceVector::new(vcpus * 1000, memory, machine.gpus, pods),
            kernel: ResourceVector::new(0, kernel, 0, 0),
            reserved: ResourceVector::new(reserved_cpu, reserved_memory, 0, 0),
            eviction: ResourceVector::new(0, if self == Self::KarpenterAzure { 750 } else { 100 } * MIB, 0, 0),
            system: ResourceVector::default(),
        }
    }
}

/// Returns the reserved part of `amount`. Each step takes its own rate of the next so many `unit`s of the amount.
fn stepped(mut amount: u64, unit: u64, steps: &[(u64, u64)]) -> u64 {
    let shares = steps.iter().map(|&(span, rate)| {
        let part = amount.min(span.saturating_mul(unit));
        amount -= part;
        u128::from(part) * u128::from(rate) / 100_000
    });
    shares.sum::<u128>() as u64
}

/// Returns the cluster autoscaler's estimate of the kernel's memory on Container-Optimized OS, rounded up to a
/// mebibyte.
fn gce_kernel(memory: u64) -> u64 {
    let bounce_buffers = if memory > 3 * GIB { 64 * MIB } else { 0 };
    let small_machine = if memory <= 8 * GIB { 8 * MIB } else { 0 };
    let correction = (memory / 100_000 * 175).min(248 * MIB);
    (memory / 64 + 16 * MIB + bounce_buffers + small_machine + correction).next_multiple_of(MIB)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_follows_each_platforms_formula() {
        let machine =
            |vcpus, gib, pods| Hardware { vcpus, memory: gib * GIB, addressable_pods: pods, ..Hardware::default() };
        let cases = [
            // Karpenter's published figures for c6i.large, m5.24xlarge and c6g.xlarge.
            (Reservations::Eks, machine(2, 4, Some(29)), (1930, 3114, 29)),
            (Reservations::Eks, machine(96, 384, Some(737)), (95_690, 355_262, 737)),
            (Reservations::Eks, Hardware { arm: true, ..machine(4, 8, Some(58)) }, (3920, 6525, 58)),
            (Reservations::EksAuto, machine(96, 384, Some(737)), (95_690, 393_216 - 29_492 - 1465 - 100, 110)),
            (Reservations::Gke, machine(4, 16, None), (3920, 16_384 - 365 - 2663 - 100, 110)),
            (Reservations::Gke, Hardware { shared_core: true, ..machine(2, 4, None) }, (940, 4096 - 160 - 1124, 110)),
            (Reservations::Gke137, machine(4, 16, None), (3920, 16_384 - 365 - 2150 - 100, 110)),
            (Reservations::Aks, machine(8, 32, None), (7820, 32_768 - 5050 - 100, 250)),
            (Reservations::Aks, machine(2, 8, None), (1900, 8192 - 2048 - 100, 250)),
            (Reservations::KarpenterAzure, machine(2, 8, None), (1900, 8192 - 615 - 1844 - 750, 250)),
        ];
        for (platform, machine, (cpu, mib, pods)) in cases {
            let room = platform.breakdown(machine, None).room();
            assert_eq!(room, ResourceVector::new(cpu, mib * MIB, 0, pods), "{platform:?} {machine:?}");
        }
    }
}
