//! Choosing machine types by their vCPUs and memory.

use std::ops::RangeInclusive;

use crate::catalog::MachineType;
use crate::k8s::Quantity;

/// The sizes that are wanted. The default admits every type.
#[derive(Clone, Debug, Default)]
pub struct SizeFilter {
    pub vcpus: Option<RangeInclusive<i64>>,
    /// The range is in bytes.
    pub memory: Option<RangeInclusive<i64>>,
}

impl SizeFilter {
    pub fn is_set(&self) -> bool {
        self.vcpus.is_some() || self.memory.is_some()
    }

    /// Whether the type is within both ranges. An amount that the catalog does not know is within no range.
    pub fn admits(&self, size: &MachineType) -> bool {
        let within = |range: &Option<RangeInclusive<i64>>, amount: Option<i64>| {
            range.as_ref().is_none_or(|range| amount.is_some_and(|amount| range.contains(&amount)))
        };
        within(&self.vcpus, size.vcpus.map(i64::from))
            && within(&self.memory, size.memory_mib.map(|mib| Quantity::from_mib(mib).units()))
    }
}
