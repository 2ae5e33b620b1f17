//! The four things that a node runs out of, as exact integers.

use std::fmt;
use std::ops::{Add, Index, Sub};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;
/// Bytes in a gibibyte.
pub const GIB: u64 = 1 << 30;

/// Something that pods use up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeResource {
    /// Counted in millicores.
    Cpu,
    /// Counted in bytes.
    Memory,
    /// Counted in whole devices.
    Gpu,
    /// Places under the kubelet's pod limit.
    Pods,
}

impl NodeResource {
    /// Every resource, in the order that [`ResourceVector`] keeps them.
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Memory, Self::Gpu, Self::Pods];

    /// Writes an amount exactly, as a Kubernetes quantity.
    pub fn quantity(self, amount: u64) -> String {
        let units: &[(u64, &str)] = match self {
            Self::Cpu => &[(1000, ""), (1, "m")],
            Self::Memory => &[(GIB, "Gi"), (MIB, "Mi"), (1024, "Ki")],
            Self::Gpu | Self::Pods => &[],
        };
        match units.iter().find(|(size, _)| amount > 0 && amount.is_multiple_of(*size)) {
            Some((size, suffix)) => format!("{}{suffix}", amount / size),
            None => amount.to_string(),
        }
    }
}

impl fmt::Display for NodeResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Gpu => "gpu",
            Self::Pods => "pods",
        })
    }
}

/// An amount of each [`NodeResource`]. Arithmetic saturates, and the order is by cpu, then memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceVector(pub [u64; 4]);

impl ResourceVector {
    /// The pod limit of a node that has none.
    pub const NO_POD_LIMIT: u64 = u64::MAX;

    /// Takes millicores, bytes, GPUs and pods.
    pub const fn new(cpu: u64, memory: u64, gpus: u64, pods: u64) -> Self {
        Self([cpu, memory, gpus, pods])
    }

    /// Whether `self` is at least `other` in every resource.
    pub fn holds(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(have, need)| *have >= need)
    }

    /// Returns how many times `pod` fits into `self`.
    pub fn fits(self, pod: Self) -> u64 {
        self.0.iter().zip(pod.0).filter_map(|(have, need)| have.checked_div(need)).min().unwrap_or(u64::MAX)
    }

    /// Multiplies each amount by `count`.
    pub fn times(self, count: u64) -> Self {
        Self(self.0.map(|amount| amount.saturating_mul(count)))
    }

    /// Applies `combine` to each resource.
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|resource| combine(self.0[resource], other.0[resource])))
    }

    /// Returns each amount as a fraction of `whole`, or zero where `whole` has none.
    pub fn shares(self, whole: Self) -> [f64; 4] {
        std::array::from_fn(|r| if whole.0[r] == 0 { 0.0 } else { self.0[r] as f64 / whole.0[r] as f64 })
    }
}

impl Index<NodeResource> for ResourceVector {
    type Output = u64;

    fn index(&self, resource: NodeResource) -> &u64 {
        &self.0[resource as usize]
    }
}

impl Add for ResourceVector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for ResourceVector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl std::iter::Sum for ResourceVector {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}
