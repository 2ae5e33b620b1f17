//! GKE's e2 custom machines.

use super::allocatable::{Breakdown, Hardware, Reservations};
use super::{GIB, MIB, ResourceVector};

const MAX_VCPUS: u64 = 32;
const MAX_MEMORY: u64 = 128 * GIB;
const MEMORY_STEP: usize = 256 << 20;

/// What custom machines cost, and what they lose beside the platform's own reservations.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub usd_per_vcpu_hour: f64,
    pub usd_per_gib_hour: f64,
    /// The share of memory that the kernel takes, from 0 to 1.
    pub kernel_share: f64,
    /// What the system's pods request on each node.
    pub system: ResourceVector,
    pub reservations: Reservations,
    pub max_pods: Option<u64>,
}

/// Returns the name, the breakdown of capacity and the dollars an hour of every custom machine that GKE sells.
pub fn shapes(terms: Terms) -> impl Iterator<Item = (String, Breakdown, f64)> {
    (2..=MAX_VCPUS).step_by(2).flat_map(move |vcpus| {
        (vcpus * GIB / 2..=MAX_MEMORY.min(vcpus * 8 * GIB)).step_by(MEMORY_STEP).map(move |memory| {
            let kernel = ((memory / MIB) as f64 * terms.kernel_share).ceil() as u64 * MIB;
            let breakdown = Breakdown {
                kernel: ResourceVector::new(0, kernel, 0, 0),
                system: terms.system,
                ..Breakdown::new(
                    Hardware { vcpus, memory, ..Hardware::default() },
                    0,
                    terms.reservations,
                    terms.max_pods,
                )
            };
            let price = vcpus as f64 * terms.usd_per_vcpu_hour + memory as f64 / GIB as f64 * terms.usd_per_gib_hour;
            (format!("e2-custom-{vcpus}-{}", memory / MIB), breakdown, price)
        })
    })
}
