//! Where a node's capacity goes, in the form that the packing strategies take.

use super::ResourceVector;
pub use crate::catalog::allocatable::{Hardware, Reservations};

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
    /// `max_pods` replaces the platform's default limit.
    pub fn new(machine: Hardware, gpus: u64, reservations: Reservations, max_pods: Option<u64>) -> Self {
        let reserved = reservations.reserved(machine, max_pods);
        Self {
            size: ResourceVector::new(machine.vcpus * 1000, machine.memory, gpus, reserved.max_pods),
            kernel: ResourceVector::new(0, reserved.kernel_memory, 0, 0),
            reserved: ResourceVector::new(reserved.cpu, reserved.memory, 0, 0),
            eviction: ResourceVector::new(0, reserved.eviction_memory, 0, 0),
            system: ResourceVector::default(),
        }
    }

    /// What is left for workloads.
    pub fn room(&self) -> ResourceVector {
        self.size - self.kernel - self.reserved - self.eviction - self.system
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::packing::{GIB, MIB};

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
            let room = Breakdown::new(machine, 0, platform, None).room();
            assert_eq!(machine.allocatable(platform.reserved(machine, None)), (cpu, mib * MIB));
            assert_eq!(room, ResourceVector::new(cpu, mib * MIB, 0, pods), "{platform:?} {machine:?}");
        }
    }
}
