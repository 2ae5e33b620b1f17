//! The CPU designs on which a cloud family runs, where its own score does not tell the whole story.
//!
//! A family that runs on several designs is scored on the slowest. A node of it counts as faster where its labels show
//! a newer design. A family that nobody has measured takes the score of its design.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use serde::Deserialize;

use super::{Arch, Catalog, Cloud, DiscoveredCpu, Family, Features, MachineFilter, Machines, Microarchitecture};
use crate::k8s::{Labels, Name, Operator, Requirement};

/// GKE puts this on the nodes of a pool that it has created with a minimum CPU platform.
pub const REQUESTED_PLATFORM_LABEL: &str = "cloud.google.com/requested-min-cpu-platform";
/// The same nodes have a label with this prefix for that platform and for each older one.
const SUPPORTED_PLATFORM_PREFIX: &str = "supported-cpu-platform.cloud.google.com/";

/// The names of GKE's CPU platforms as its labels spell them. Each maker's are in order of age.
pub const GKE_PLATFORMS: [&str; 17] = [
    "Intel_Sandy_Bridge",
    "Intel_Ivy_Bridge",
    "Intel_Haswell",
    "Intel_Broadwell",
    "Intel_Skylake",
    "Intel_Cascade_Lake",
    "Intel_Ice_Lake",
    "Intel_Sapphire_Rapids",
    "Intel_Emerald_Rapids",
    "Intel_Granite_Rapids",
    "AMD_Rome",
    "AMD_Milan",
    "AMD_Genoa",
    "AMD_Turin",
    "Ampere_Altra",
    "Google_Axion",
    "Nvidia_Grace",
];

/// A row of `data/family-cpus.csv`.
#[derive(Deserialize)]
struct Row {
    cloud: Cloud,
    family: Name,
    /// The names of the designs, separated by semicolons. Each maker's are in order of age.
    cpus: String,
}

/// Gives `families` their designs, and adds the families that only this table knows.
pub(super) fn add_to(families: &mut Vec<Family>) {
    let designs: Vec<Family> = Microarchitecture::families().collect();
    let mut first_cpu = 0;
    for row in super::rows::<Row>(include_str!("../../data/family-cpus.csv")) {
        let is_meant = |family: &Family| (family.cloud, &family.name) == (row.cloud, &row.family);
        let index = families.iter().position(is_meant).unwrap_or_else(|| {
            let name = row.family.clone();
            families.push(Family { cloud: row.cloud, name, basis: "none".into(), ..Family::default() });
            families.len() - 1
        });
        let family = &mut families[index];
        let named = row.cpus.split(';').filter_map(|name| designs.iter().find(|design| design.name == name));
        match named.collect::<Vec<_>>()[..] {
            [] => {}
            [only] => family.take_score_of(only),
            ref several => {
                family.cpus = several.iter().filter_map(|design| design.microarchitecture).collect();
                family.first_cpu = first_cpu;
                first_cpu += family.cpus.len();
            }
        }
    }
}

impl Family {
    fn take_score_of(&mut self, design: &Self) {
        (self.arch, self.score, self.basis) = (design.arch, design.score, design.basis.clone());
        (self.vendor, self.cpu) = (design.vendor.clone(), design.cpu.clone());
        self.threads_per_core = (design.arch == Some(Arch::Arm64)).then_some(1);
        self.features = self.features.or(design.features);
    }

    /// Whether this is a cloud family that has not been measured, and is scored as its CPU design.
    pub fn is_scored_by_design(&self) -> bool {
        self.basis == "microarchitecture" && !matches!(self.cloud, Cloud::Any | Cloud::Own)
    }

    /// For each design on which this family may run, its number in [`MachineFilter::accepted_cpus`] and the family as
    /// it is on that design. A score that a user has declared stands for all of them.
    pub(super) fn on_each_cpu(&self) -> impl Iterator<Item = (usize, Self)> {
        let cpus = if self.basis == "declared" { &[] } else { &self.cpus[..] };
        let on_cpu = |design: &&Microarchitecture| Self {
            cloud: self.cloud,
            name: self.name.clone(),
            arch: self.arch,
            threads_per_core: self.threads_per_core,
            burstable: self.burstable,
            // The family's own score is that of its slowest CPU, so no design is below it.
            score: [design.score_min, self.score].into_iter().flatten().reduce(f64::max),
            features: self.features.map(|own| own.with(self.features_of_some.and(design.features))),
            ..Self::default()
        };
        // The oldest design is the one on which the family was judged, with better figures than these.
        (self.first_cpu..).zip(cpus.iter().map(on_cpu)).skip(1)
    }
}

/// A label that tells which of its family's CPUs a node has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CpuSign {
    /// The node has [`REQUESTED_PLATFORM_LABEL`] with this one of [`GKE_PLATFORMS`].
    Requested(&'static str),
    /// The node has the label that says that it supports this one of [`GKE_PLATFORMS`].
    Supported(&'static str),
    /// Node Feature Discovery shows this design and these flags on nodes of this instance type.
    Discovered { design: Name, flags: Features, instance_type: Name },
}

impl CpuSign {
    /// The sign that a label is, if it is one of GKE's for a minimum CPU platform.
    pub fn of_label(key: &str, value: &str) -> Option<Self> {
        let known = |name: &str| GKE_PLATFORMS.into_iter().find(|platform| *platform == name);
        match key.strip_prefix(SUPPORTED_PLATFORM_PREFIX) {
            Some(name) => known(name).map(Self::Supported),
            None if key == REQUESTED_PLATFORM_LABEL => known(value).map(Self::Requested),
            None => None,
        }
    }

    /// The sign of the newest platform among a node's labels. A supported platform is preferred, being the shorter to
    /// ask for.
    pub fn of_node(labels: &Labels) -> Option<Self> {
        let rank = |sign: &Self| match sign {
            Self::Requested(name) | Self::Supported(name) => GKE_PLATFORMS.iter().position(|known| known == name),
            Self::Discovered { .. } => None,
        };
        labels
            .iter()
            .filter_map(|(key, value)| Self::of_label(key, value))
            .max_by_key(|sign| (rank(sign), sign.clone()))
    }

    /// The signs of GKE's that `requirements` ask for by name.
    pub fn asked_for<'r>(requirements: impl IntoIterator<Item = &'r Requirement>) -> Vec<Self> {
        let of_one = |one: &Requirement| match (one.operator, &one.values[..]) {
            (Operator::In, [value]) => Self::of_label(&one.key, value),
            (Operator::Exists, _) => Self::of_label(&one.key, ""),
            _ => None,
        };
        let mut signs: Vec<Self> = requirements.into_iter().filter_map(of_one).collect();
        signs.sort();
        signs.dedup();
        signs
    }

    pub fn discovered(cpu: &DiscoveredCpu, instance_type: &Name, catalog: &Catalog) -> Option<Self> {
        let design = cpu.design(catalog)?.name.clone();
        Some(Self::Discovered { design, flags: cpu.flags, instance_type: instance_type.clone() })
    }

    /// The key of the label that says that a node supports `platform`.
    pub fn supported_label(platform: &str) -> Name {
        smol_str::format_smolstr!("{SUPPORTED_PLATFORM_PREFIX}{platform}")
    }

    /// The design that the sign names.
    pub fn design<'a>(&self, catalog: &'a Catalog) -> Option<&'a Family> {
        match self {
            Self::Discovered { design, .. } => catalog.microarchitecture(design),
            Self::Requested(platform) | Self::Supported(platform) => {
                catalog.microarchitecture(platform.split_once('_')?.1)
            }
        }
    }
}

/// Machines of one family whose nodes have a sign of a newer CPU than the family's oldest.
#[derive(Clone, Debug, PartialEq)]
pub struct NewerCpu {
    pub sign: CpuSign,
    pub machines: Machines,
    /// The numbers in [`MachineFilter::accepted_cpus`] of the CPUs that such a node may have.
    cpus: Range<usize>,
}

impl NewerCpu {
    /// Whether `other` has the same sign, on machines of the same family.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.sign, &self.cpus) == (&other.sign, &other.cpus)
    }

    /// Whether `other` is about the same CPUs, on no further machines.
    pub fn covers(&self, other: &Self) -> bool {
        self.cpus == other.cpus && other.machines.is_subset(&self.machines)
    }
}

impl Catalog {
    /// What `sign` says of `machines`, with one entry for each family of which it names a newer CPU.
    pub fn newer_cpus(&self, sign: &CpuSign, machines: &Machines) -> Vec<NewerCpu> {
        let Some(design) = sign.design(self).and_then(|family| family.microarchitecture) else { return Vec::new() };
        let of_family = |family: &Family| {
            let position = family.cpus.iter().position(|cpu| cpu.name == design.name).filter(|at| *at > 0)?;
            // A minimum platform can be set only where one maker supplies the whole family, which leaves out e2.
            let has_one_maker = family.cpus.iter().all(|cpu| cpu.vendor_id == design.vendor_id);
            let end = match sign {
                CpuSign::Discovered { .. } => position + 1,
                _ if family.cloud == Cloud::Gcp && has_one_maker => family.cpus.len(),
                _ => return None,
            };
            let mut own = Machines::none(self);
            own.insert_family(family);
            own.retain(machines);
            self.shared_core_slots.iter().for_each(|slot| own.0.remove(*slot));
            let cpus = family.first_cpu + position..family.first_cpu + end;
            (!own.is_empty()).then(|| NewerCpu { sign: sign.clone(), machines: own, cpus })
        };
        machines.families(self).filter_map(of_family).collect()
    }

    /// An empty set with room for every CPU of every family that runs on several.
    pub(super) fn no_cpus(&self) -> FixedBitSet {
        let ends = self.families.iter().map(|family| family.first_cpu + family.cpus.len());
        FixedBitSet::with_capacity(ends.max().unwrap_or_default())
    }
}

impl MachineFilter {
    /// Whether the nodes meet the baselines on their newer CPU, although their family alone does not.
    pub fn accepts_newer(&self, newer: &NewerCpu) -> bool {
        let shows_features = match &newer.sign {
            CpuSign::Discovered { flags, .. } => flags.contains(self.features),
            CpuSign::Requested(_) | CpuSign::Supported(_) => true,
        };
        shows_features
            && newer.cpus.clone().all(|cpu| self.accepted_cpus.contains(cpu))
            && !newer.machines.is_subset(&self.accepts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Baseline, Clouds};

    /// The families that GKE's `platform` brings up to `baseline`.
    fn brought_up(baseline: &str, platform: &'static str) -> Vec<String> {
        let catalog = Catalog::builtin();
        let filter = Baseline::parse(baseline, None, &catalog, Clouds::default()).unwrap().filter(&catalog);
        let newer = catalog.newer_cpus(&CpuSign::Requested(platform), &Machines::all(&catalog));
        let accepted = newer.iter().filter(|newer| filter.accepts_newer(newer));
        accepted.flat_map(|newer| newer.machines.families(&catalog)).map(|family| family.name.to_string()).collect()
    }

    #[test]
    fn a_minimum_platform_brings_up_the_families_that_run_on_it() {
        assert_eq!(brought_up("amd64/99", "Intel_Ice_Lake"), ["n2"]);
        assert_eq!(brought_up("amd64/110", "AMD_Milan"), ["n2d"]);
        assert_eq!(brought_up("amd64/99", "Intel_Cascade_Lake"), [""; 0]);
        assert_eq!(brought_up("amd64/120", "Intel_Ice_Lake"), [""; 0]);
        // e2 also runs on Rome, and takes no minimum platform.
        assert_eq!(brought_up("amd64/99", "AMD_Rome"), [""; 0]);
        // t2d gives each vCPU a core of its own, which no CPU platform does for n2d.
        assert_eq!(brought_up("t2d", "AMD_Milan"), [""; 0]);
    }

    #[test]
    fn every_design_in_the_table_is_known() {
        let catalog = Catalog::builtin();
        for row in crate::catalog::rows::<Row>(include_str!("../../data/family-cpus.csv")) {
            for name in row.cpus.split_terminator(';') {
                assert!(catalog.microarchitecture(name).is_some(), "{name} of {}", row.family);
            }
        }
    }
}
