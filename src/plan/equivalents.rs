//! The machine families and types that meet a baseline.

use super::SizeFilter;
use crate::catalog::{Arch, Baseline, Catalog, Clouds, Family, MachineType};

/// Which of the machines that meet a baseline are wanted.
pub struct EquivalentsOptions {
    /// If this is empty, the baseline's own architectures apply.
    pub arch: Vec<Arch>,
    /// If this is empty, the baseline's own clouds apply.
    pub clouds: Clouds,
    pub sizes: SizeFilter,
    pub include_metal: bool,
    /// Whether to leave out a family that has no type to show. A size filter implies this.
    pub needs_types: bool,
}

/// A family that meets the baseline, and its wanted types from the smallest to the largest.
pub type Equivalent<'a> = (&'a Family, Vec<&'a MachineType>);

/// Returns the families that meet `baseline`, in the catalog's order.
pub fn equivalents<'a>(catalog: &'a Catalog, baseline: &Baseline, options: &EquivalentsOptions) -> Vec<Equivalent<'a>> {
    let accepts = baseline.across(&options.arch).filter(catalog).accepts;
    let clouds = options.clouds.or(baseline.clouds());
    let is_wanted_family = |family: &&Family| {
        let has_arch = options.arch.is_empty() || family.arch.is_some_and(|arch| options.arch.contains(&arch));
        accepts.has_family(family) && clouds.may_have(family.cloud) && has_arch
    };
    let is_wanted_type = |size: &&MachineType| {
        (options.include_metal || !size.is_metal())
            && options.sizes.admits(size)
            && catalog.machine(&size.name).is_some_and(|machine| accepts.contains(machine))
    };
    let needs_types = options.needs_types || options.sizes.is_set();
    let mut found = Vec::new();
    for family in catalog.families().iter().filter(is_wanted_family) {
        let mut types: Vec<&MachineType> = family.types.iter().filter(is_wanted_type).collect();
        types.sort_by_key(|size| (size.vcpus, size.memory_mib));
        if !types.is_empty() || !needs_types {
            found.push((family, types));
        }
    }
    found
}
