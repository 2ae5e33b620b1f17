//! Machine families and types, the labels that select them, and the baselines that they are compared with.
//!
//! Every machine has a slot, so that any selection of them is a small bit set:
//!
//! ```text
//! | unlisted | c6i, any other size | c6i.12xlarge | c6i.16xlarge | ... | c6id, any other size | ... | icelake | ...
//! ```

pub mod allocatable;
mod baseline;
mod ec2;
mod family_cpus;
mod features;
mod filter;
pub mod gpu;
mod labels;
mod lookup;
mod machines;
mod microarchitecture;
mod names;
mod overlay;
mod platform;
mod selectors;
mod sources;

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use fnv::FnvHashMap;
use serde::{Deserialize, Serialize};
use smol_str::StrExt;

pub use baseline::{Baseline, BaselineTerm, DEFAULT_TOLERANCE, InvalidValue, parse_tolerance};
pub use ec2::import;
pub use family_cpus::{CpuSign, GKE_PLATFORMS, NewerCpu, REQUESTED_PLATFORM_LABEL};
pub use features::Features;
pub use filter::{BaselineMatch, MachineFilter};
pub use gpu::{
    Device, Gpu, GpuBaseline, GpuFilter, GpuVendor, Gpus, TypeGpu, is_accelerator_resource, resource_matches,
};
pub use labels::{ARCH_LABEL, TYPE_LABEL, describes_gpu_model, describes_machine, pins_machine};
pub use machines::{Machine, Machines};
pub use microarchitecture::{CPU_FAMILY_LABEL, CPU_MODEL_LABEL, CPU_VENDOR_LABEL, DiscoveredCpu, Microarchitecture};
pub use names::{hyperpod_type, is_hyperpod_type};
pub use overlay::Overlay;
pub use platform::{
    Capacity, Cloud, Clouds, GKE_CLASS_LABEL, GKE_DEFAULT_FAMILY, GKE_FAMILY_LABEL, GKE_POOL_LABEL, Platform,
};
pub use sources::{CREDIT, GPU_CREDIT};

use crate::k8s::{Labels, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    #[value(alias = "x86_64")]
    Amd64,
    #[value(alias = "aarch64")]
    Arm64,
}

impl Arch {
    /// Reads an architecture in any letter case, by its Kubernetes name or by the name that `uname -m` prints.
    pub fn parse(text: &str) -> Option<Self> {
        let spellings =
            [("amd64", Self::Amd64), ("x86_64", Self::Amd64), ("arm64", Self::Arm64), ("aarch64", Self::Arm64)];
        spellings.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, arch)| arch)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A row of `data/families.csv`. Scores are for the slowest CPU that the family runs on, with c6i at 100.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Family {
    pub cloud: Cloud,
    #[serde(rename = "family")]
    pub name: Name,
    pub arch: Option<Arch>,
    pub vendor: Name,
    pub cpu: Name,
    pub threads_per_core: Option<u8>,
    pub burstable: bool,
    /// The speed of one thread.
    pub score: Option<f64>,
    /// The speed of each vCPU when all are busy.
    pub score_per_vcpu: Option<f64>,
    /// Where the scores come from: `measured`, `same-cpu`, `microarchitecture` or `none`, or `declared` if a
    /// MachineFamily or an overlay gave them.
    pub basis: Name,
    pub samples: u32,
    /// The instruction sets that every host shows. None if they are not known.
    #[serde(skip)]
    pub features: Option<Features>,
    /// The further instruction sets that only some of the hosts show.
    #[serde(skip)]
    pub features_of_some: Features,
    /// The CPU design that this family stands for, or whose score it has taken. Such a family is judged by the speed of
    /// one thread alone.
    #[serde(skip)]
    pub microarchitecture: Option<&'static Microarchitecture>,
    /// The designs on which it may run, if there are several. Each maker's are in order of age.
    #[serde(skip)]
    pub cpus: Vec<&'static Microarchitecture>,
    /// The number of the first of `cpus` in [`MachineFilter::accepted_cpus`].
    #[serde(skip)]
    pub first_cpu: usize,
    /// The labels that make a node one of this family, whatever its other labels say. Only a MachineFamily gives any.
    #[serde(skip)]
    pub selector: Labels,
    /// The family's listed types, sorted by name. The catalog fills this in.
    #[serde(skip)]
    pub types: Vec<MachineType>,
    /// The slot for the sizes that are not listed. The listed types take the slots after it. The catalog fills this in.
    #[serde(skip)]
    pub slot: usize,
}

impl Family {
    /// Whether this is one of AWS's flex families, which are promised only 40% of a CPU, with full speed most of the
    /// time.
    pub fn is_flex(&self) -> bool {
        self.name.ends_with("-flex")
    }

    /// Whether a node in `cloud` can be of this family. A user's own family can be in any cloud, and any family is
    /// possible where the cloud is not known.
    pub fn is_in(&self, cloud: Option<Cloud>) -> bool {
        self.cloud == Cloud::Own || cloud.is_none_or(|cloud| cloud == self.cloud)
    }

    /// Whether this is a CPU design such as Ice Lake, and not a family of machines.
    pub fn is_microarchitecture(&self) -> bool {
        self.cloud == Cloud::Any
    }

    /// The letters that open its name: `c` for c6i, `D` for Dads_v5.
    pub fn category(&self) -> &str {
        names::category(self.cloud, &self.name)
    }

    fn slots(&self) -> Range<usize> {
        self.slot..self.slot + 1 + self.types.len()
    }

    fn slotted_types(&self) -> impl Iterator<Item = (usize, &MachineType)> {
        (self.slot + 1..).zip(&self.types)
    }
}

/// A row of `data/types.csv`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct MachineType {
    pub cloud: Cloud,
    #[serde(rename = "type")]
    pub name: Name,
    pub family: Name,
    pub vcpus: Option<u32>,
    pub memory_mib: Option<u32>,
    pub ghz: Option<f64>,
    /// The number of GPUs. It is None for a type with a fraction of a GPU or with TPUs.
    pub gpus: Option<u32>,
    pub max_pods: Option<u32>,
    pub usd_per_hour: Option<f64>,
    /// The overlay that last changed this type.
    #[serde(skip)]
    pub overlay: Option<Name>,
    /// Whether an overlay set this type's price.
    #[serde(skip)]
    pub repriced: bool,
}

impl MachineType {
    /// The vCPUs times the megahertz, as Nomad counts a machine. This says little about speed, for which there are the
    /// scores.
    pub fn ticks(&self) -> Option<u64> {
        Some((f64::from(self.vcpus?) * (self.ghz? * 1000.0).round()) as u64)
    }

    pub fn is_metal(&self) -> bool {
        self.name.contains(".metal") || self.name.ends_with("-metal")
    }

    /// Whether this type shares its core with other machines, which makes it burstable although its family is not.
    pub fn is_shared_core(&self) -> bool {
        matches!(self.name.as_str(), "e2-micro" | "e2-small" | "e2-medium")
    }
}

/// The machine families and types that flavorguard knows, indexed by name and by slot.
#[derive(Debug)]
pub struct Catalog {
    /// Sorted by cloud and then by name, which is also the order of their slots. The microarchitectures come last.
    families: Vec<Family>,
    /// The position in `families` of the first microarchitecture.
    first_microarchitecture: usize,
    /// The positions in `families` of those with a selector, in the order in which they claim a node.
    with_selectors: Vec<usize>,
    /// For each name, the positions in `families` of the families that have it.
    family_index: FnvHashMap<Name, Vec<usize>>,
    type_slots: FnvHashMap<Name, usize>,
    /// The slots of the types whose names have capitals, as Azure's do, by those names in lower case.
    capitalised_type_slots: FnvHashMap<Name, usize>,
    shared_core_slots: Vec<usize>,
    /// The slots whose machines can have a GPU, in order, with the GPUs.
    gpu_slots: Vec<(usize, Gpus)>,
    /// How many slots there are.
    slots: usize,
    /// For each slot after the one for unlisted machines, the position of its family in `families`.
    slot_families: Vec<usize>,
    /// For each family, the filter of the baseline that names only that family. Each is built on first use.
    filters: Vec<OnceLock<MachineFilter>>,
}

/// A row of `data/family-features.csv`.
#[derive(Deserialize)]
struct FamilyFeatures {
    cloud: Cloud,
    family: Name,
    on_every_host: Features,
    on_some_hosts: Features,
}

/// Reads one of the tables that are compiled into the binary.
fn rows<T: serde::de::DeserializeOwned>(table: &str) -> Vec<T> {
    let rows = csv::Reader::from_reader(table.as_bytes()).into_deserialize();
    rows.collect::<Result<_, _>>().expect("the embedded tables are read by the tests")
}

impl Catalog {
    /// The catalog of the tables that are compiled into the binary.
    pub fn builtin() -> Arc<Self> {
        static BUILTIN: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
            let mut families: Vec<Family> = rows(include_str!("../../data/families.csv"));
            for row in rows::<FamilyFeatures>(include_str!("../../data/family-features.csv")) {
                if let Some(family) = families.iter_mut().find(|one| (one.cloud, &one.name) == (row.cloud, &row.family))
                {
                    (family.features, family.features_of_some) = (Some(row.on_every_host), row.on_some_hosts);
                }
            }
            family_cpus::add_to(&mut families);
            families.extend(Microarchitecture::families());
            Arc::new(Catalog::new(families, rows(include_str!("../../data/types.csv"))))
        });
        BUILTIN.clone()
    }

    /// Assigns the slots and builds the indexes. Where a family or a type is given twice, the later one is kept. A type
    /// whose family is not given is left out.
    fn new(families: Vec<Family>, types: Vec<MachineType>) -> Self {
        use std::collections::BTreeMap;
        let mut families: BTreeMap<_, _> =
            families.into_iter().map(|family| ((family.cloud, family.name.clone()), family)).collect();
        let types: BTreeMap<_, _> = types.into_iter().map(|size| (size.name.clone(), size)).collect();
        families.values_mut().for_each(|family| family.types.clear());
        for size in types.into_values() {
            if let Some(family) = families.get_mut(&(size.cloud, size.family.clone())) {
                family.types.push(size);
            }
        }

        let families: Vec<Family> = families.into_values().collect();
        let mut with_selectors: Vec<usize> =
            (0..families.len()).filter(|index| !families[*index].selector.is_empty()).collect();
        with_selectors.sort_by_key(|index| (Reverse(families[*index].selector.len()), &families[*index].name));
        let mut catalog = Self {
            filters: vec![OnceLock::new(); families.len()],
            first_microarchitecture: families.partition_point(|family| !family.is_microarchitecture()),
            with_selectors,
            families,
            capitalised_type_slots: FnvHashMap::default(),
            family_index: FnvHashMap::default(),
            type_slots: FnvHashMap::default(),
            shared_core_slots: Vec::new(),
            gpu_slots: Vec::new(),
            slots: machines::UNLISTED + 1,
            slot_families: Vec::new(),
        };
        for (index, family) in catalog.families.iter_mut().enumerate() {
            family.slot = catalog.slots;
            family.types.shrink_to_fit();
            catalog.slots = family.slots().end;
            catalog.slot_families.extend(family.slots().map(|_| index));
            catalog.gpu_slots.extend(family.gpu_slots());
            if !family.is_microarchitecture() {
                catalog.family_index.entry(family.name.clone()).or_default().push(index);
            }
            for (slot, size) in family.slotted_types() {
                catalog.type_slots.insert(size.name.clone(), slot);
                if size.name.contains(|c: char| c.is_ascii_uppercase()) {
                    catalog.capitalised_type_slots.entry(size.name.to_ascii_lowercase_smolstr()).or_insert(slot);
                }
                catalog.shared_core_slots.extend(size.is_shared_core().then_some(slot));
            }
        }
        catalog
    }

    /// This catalog with more families and types. Each replaces any entry of the same name, and a replaced family keeps
    /// its types.
    pub fn extended(&self, families: Vec<Family>, types: Vec<MachineType>) -> Self {
        let all_types = self.types().map(|(_, size)| size.clone()).chain(types).collect();
        Self::new(self.families.iter().cloned().chain(families).collect(), all_types)
    }

    /// The families of machines, without the microarchitectures.
    pub fn families(&self) -> &[Family] {
        &self.families[..self.first_microarchitecture]
    }

    pub fn microarchitectures(&self) -> &[Family] {
        &self.families[self.first_microarchitecture..]
    }

    pub fn types(&self) -> impl Iterator<Item = (&Family, &MachineType)> {
        self.families.iter().flat_map(|family| family.types.iter().map(move |size| (family, size)))
    }

    /// The families with exactly this name. There is more than one where several clouds use the name.
    pub fn families_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Family> + use<'a> {
        self.family_index.get(name).into_iter().flatten().map(|index| &self.families[*index])
    }

    /// The family that a node in `cloud` means by this name. A user's own families count in every cloud.
    pub fn family(&self, cloud: Cloud, name: &str) -> Option<&Family> {
        self.families_named(name).find(|family| family.is_in(Some(cloud)))
    }

    /// The shortest name that means only `family`: `c6i`, but `gcp/c3`, because AWS has a c3 too.
    pub fn unique_name(&self, family: &Family) -> Name {
        match self.families_named(&family.name).count() {
            0 | 1 => family.name.clone(),
            _ => smol_str::format_smolstr!("{}/{}", family.cloud, family.name),
        }
    }

    /// What the instance-type label `name` stands for: a listed type, or another size of a listed family.
    /// SageMaker HyperPod's `ml.c6i.large` is `c6i.large`.
    pub fn machine(&self, name: &str) -> Option<Machine<'_>> {
        let plain_name = names::shared_core_type(name).or_else(|| names::ec2_type(name)).unwrap_or(name);
        if let Some(slot) = self.type_slots.get(name).or_else(|| self.type_slots.get(plain_name)) {
            return self.at(*slot);
        }
        match names::family_of_type(plain_name)? {
            // Azure takes a size in any letter case, and a Node's label keeps the case in which it was asked for.
            (Cloud::Azure, series) => match self.listed_ignoring_case(name) {
                Some(machine) if machine.family.cloud == Cloud::Azure => Some(machine),
                _ => {
                    let is_meant = |one: &&Family| one.cloud == Cloud::Azure && one.name.eq_ignore_ascii_case(&series);
                    self.family(Cloud::Azure, &series)
                        .or_else(|| self.families.iter().find(is_meant))
                        .map(Family::any_size)
                }
            },
            (cloud, family) => self.family(cloud, &family).map(Family::any_size),
        }
    }

    /// The type that the catalog lists under exactly this name, with its family. Unlike [`Self::machine`], this finds
    /// nothing for a size that is only recognised by the form of its name.
    pub fn listed_type(&self, name: &str) -> Option<(&Family, &MachineType)> {
        let machine = self.machine(name)?;
        let size = machine.size.filter(|size| size.name == name)?;
        Some((machine.family, size))
    }

    /// The first listed type that has this name in any letter case.
    fn listed_ignoring_case(&self, name: &str) -> Option<Machine<'_>> {
        let lower = name.to_ascii_lowercase_smolstr();
        self.at(*[&self.type_slots, &self.capitalised_type_slots]
            .into_iter()
            .filter_map(|slots| slots.get(&lower))
            .min()?)
    }

    fn family_index_at(&self, slot: usize) -> Option<usize> {
        self.slot_families.get(slot.checked_sub(1)?).copied()
    }

    /// The machine in `slot`. The slot for unlisted machines has none.
    fn at(&self, slot: usize) -> Option<Machine<'_>> {
        let family = self.families.get(self.family_index_at(slot)?)?;
        let size = (slot - family.slot).checked_sub(1).and_then(|index| family.types.get(index));
        Some(Machine { family, size, slot })
    }
}
