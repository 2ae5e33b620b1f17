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

impl EquivalentsOptions {
    fn has_arch_of(&self, family: &Family) -> bool {
        self.arch.is_empty() || family.arch.is_some_and(|arch| self.arch.contains(&arch))
    }
}

/// A family that meets the baseline, and its wanted types from the smallest to the largest.
pub type Equivalent<'a> = (&'a Family, Vec<&'a MachineType>);

/// Returns the microarchitectures that meet `baseline`, from the slowest to the fastest.
pub fn equivalent_designs<'a>(
    catalog: &'a Catalog,
    baseline: &Baseline,
    options: &EquivalentsOptions,
) -> Vec<&'a Family> {
    let filter = baseline.across(&options.arch).filter(catalog);
    let is_wanted = |design: &&Family| filter.accepts_family(design) && options.has_arch_of(design);
    let mut designs: Vec<_> = catalog.microarchitectures().iter().filter(is_wanted).collect();
    designs.sort_by(|a, b| a.score.unwrap_or(f64::MAX).total_cmp(&b.score.unwrap_or(f64::MAX)));
    designs
}

/// Returns the families that meet `baseline`, in the catalog's order.
pub fn equivalents<'a>(catalog: &'a Catalog, baseline: &Baseline, options: &EquivalentsOptions) -> Vec<Equivalent<'a>> {
    let accepts = baseline.across(&options.arch).filter(catalog).accepts;
    let clouds = options.clouds.or(baseline.clouds());
    let is_wanted_family =
        |family: &&Family| accepts.has_family(family) && clouds.may_have(family.cloud) && options.has_arch_of(family);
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
