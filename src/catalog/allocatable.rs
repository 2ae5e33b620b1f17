//! What a platform keeps back from a machine before any pod is placed on it. The planner and the test of whether a pod
//! fits a flavor both go by these formulas.

use super::{Arch, Cloud, Machine, Platform};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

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
    pub arm: bool,
    pub shared_core: bool,
    /// On AWS, the number of pods for which the machine's network interfaces have addresses.
    pub addressable_pods: Option<u64>,
}

/// What a platform keeps back from one machine. CPU is in thousandths of a vCPU, and memory in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Reserved {
    /// What the hypervisor and the kernel take before the kubelet measures the node's capacity.
    pub kernel_memory: u64,
    /// What is kept for the kubelet and the container runtime.
    pub cpu: u64,
    pub memory: u64,
    /// The hard eviction threshold.
    pub eviction_memory: u64,
    pub max_pods: u64,
}

impl Hardware {
    /// None if the catalog does not give the machine's size.
    pub fn of(machine: Machine<'_>) -> Option<Self> {
        let size = machine.size?;
        Some(Self {
            vcpus: size.vcpus?.into(),
            memory: u64::from(size.memory_mib?) * MIB,
            arm: machine.family.arch == Some(Arch::Arm64),
            shared_core: size.is_shared_core(),
            addressable_pods: size.max_pods.map(u64::from),
        })
    }

    /// The thousandths of a vCPU, and the bytes of memory, that are left for pods.
    pub fn allocatable(self, reserved: Reserved) -> (u64, u64) {
        let kept_memory = reserved.kernel_memory + reserved.memory + reserved.eviction_memory;
        ((self.vcpus * 1000).saturating_sub(reserved.cpu), self.memory.saturating_sub(kept_memory))
    }
}

impl Reservations {
    /// The formula that is usual for a machine of `cloud` on `platform`.
    pub fn usual(cloud: Cloud, platform: Option<Platform>) -> Self {
        match (cloud, platform) {
            (Cloud::Gcp, _) => Self::Gke,
            (Cloud::Azure, Some(Platform::KarpenterAzure)) => Self::KarpenterAzure,
            (Cloud::Azure, _) => Self::Aks,
            (_, Some(Platform::EksAuto)) => Self::EksAuto,
            _ => Self::Eks,
        }
    }

    /// Applies the formula. `max_pods` replaces the platform's default limit.
    pub fn reserved(self, machine: Hardware, max_pods: Option<u64>) -> Reserved {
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
        Reserved {
            kernel_memory: kernel,
            cpu: reserved_cpu,
            memory: reserved_memory,
            eviction_memory: if self == Self::KarpenterAzure { 750 } else { 100 } * MIB,
            max_pods: pods,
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
