//! The result of holding the catalog's machines to baselines.

use fixedbitset::FixedBitSet;

use super::{Family, Features, Machines};

/// The machines that meet one or more baselines, and those that fail one. The rest are of unknown class.
#[derive(Clone, Debug, PartialEq)]
pub struct MachineFilter {
    pub accepts: Machines,
    pub below: Machines,
    /// For the families that run on several CPU designs, the designs on which each meets the baselines.
    pub accepted_cpus: FixedBitSet,
    /// The features that the baselines ask for. A node that Node Feature Discovery describes must show them itself.
    pub features: Features,
    /// Whether the baselines ask for more than features.
    pub asks_for_speed: bool,
}

/// How a set of machines compares with a [`MachineFilter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineMatch {
    /// The filter accepts every machine.
    Acceptable,
    /// The filter accepts some of the machines and not others.
    Mixed,
    /// Every machine is known to fail the filter.
    Below,
    /// No machine is known to be acceptable, and not all are known to be below.
    Unknown,
}

impl MachineFilter {
    /// Narrows this filter to the machines that also meet `other`.
    pub fn intersect(&mut self, other: &Self) {
        self.accepts.retain(&other.accepts);
        self.accepted_cpus.intersect_with(&other.accepted_cpus);
        self.below.add(&other.below);
        self.features = self.features.with(other.features);
        self.asks_for_speed |= other.asks_for_speed;
    }

    /// Whether a node of this family is known to meet the baselines, whatever its type.
    pub fn accepts_family(&self, family: &Family) -> bool {
        self.accepts.contains(family.any_size())
    }

    pub fn baseline_match(&self, machines: &Machines) -> BaselineMatch {
        if machines.intersects(&self.accepts) {
            if machines.is_subset(&self.accepts) { BaselineMatch::Acceptable } else { BaselineMatch::Mixed }
        } else if !machines.is_empty() && machines.is_subset(&self.below) {
            BaselineMatch::Below
        } else {
            BaselineMatch::Unknown
        }
    }
}
