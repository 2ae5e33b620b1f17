//! Which machine types come with which GPU.

use std::sync::LazyLock;

use fnv::FnvHashMap;
use serde::Deserialize;
use smol_str::StrExt;

use super::{Device, Gpu, Gpus};
use crate::catalog::machines::UNLISTED;
use crate::catalog::{Catalog, Cloud, Family, MachineType, Machines, names, rows};
use crate::k8s::Name;

/// The GPUs that can be attached to GCP's N1 machines, whose types say nothing of them.
const ATTACHED_TO_N1: [&str; 5] = ["k80", "p4", "p100", "t4", "v100-sxm-16gb"];

/// A row of `data/type-gpus.csv`.
#[derive(Debug)]
pub struct TypeGpu {
    pub type_name: Name,
    pub cloud: Cloud,
    pub model: &'static Gpu,
    /// How much of a card each of the type's GPUs is, from 0 to 1, if that is known.
    pub share: Option<f64>,
}

/// The rows, by the type's name in lower case, as Azure takes any case. Some are for types that `types.csv` lacks.
static BY_TYPE: LazyLock<FnvHashMap<Name, TypeGpu>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Written {
        r#type: Name,
        gpu: Name,
        share: Option<f64>,
    }
    let read = |Written { r#type: type_name, gpu, share }| {
        let (cloud, model) = (names::family_of_type(&type_name)?.0, Gpu::named(&gpu)?);
        Some((type_name.to_ascii_lowercase_smolstr(), TypeGpu { type_name, cloud, model, share }))
    };
    rows(include_str!("../../../data/type-gpus.csv")).into_iter().filter_map(read).collect()
});

impl TypeGpu {
    /// The rows of all clouds, in no order.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        BY_TYPE.values()
    }

    pub fn of_type(name: &str) -> Option<&'static Self> {
        BY_TYPE.get(&names::ec2_type(name).unwrap_or(name).to_ascii_lowercase_smolstr())
    }

    pub fn is_whole(&self) -> bool {
        self.share == Some(1.0)
    }

    pub fn gpus(&self) -> Gpus {
        match self.share {
            _ if self.is_whole() => Gpus::of(self.model),
            Some(_) => Gpus::SLICE,
            None => Gpus::of(self.model) | Gpus::SLICE,
        }
    }
}

impl Family {
    /// The GPUs that can be attached to any size of this family.
    pub(in crate::catalog) fn attachable_gpus(&self) -> Gpus {
        match self.cloud {
            Cloud::Own | Cloud::Any => Gpus::ANY,
            Cloud::Gcp if self.name == "n1" => Gpus::of_models(|gpu| ATTACHED_TO_N1.contains(&gpu.name.as_str())),
            _ => Gpus::NONE,
        }
    }

    /// Each of the family's slots whose machines can have a GPU, with the GPUs.
    pub(in crate::catalog) fn gpu_slots(&self) -> Vec<(usize, Gpus)> {
        if !Device::Gpu.is_possible_on(self) {
            return Vec::new();
        }
        let attachable = self.attachable_gpus();
        let of_size = |size: &MachineType| match TypeGpu::of_type(&size.name) {
            Some(listed) => listed.gpus(),
            None if !attachable.is_empty() || size.is_listed_without_gpus() => attachable,
            None => Gpus::UNKNOWN,
        };
        let mut slots: Vec<_> = self.slotted_types().map(|(slot, size)| (slot, of_size(size))).collect();
        // A size that is not listed, such as a custom shape, is taken to have a GPU that a listed size has.
        let of_any_size = slots.iter().map(|(_, gpus)| *gpus).collect::<Gpus>() | attachable;
        slots.insert(0, (self.slot, if of_any_size.is_empty() { Gpus::UNKNOWN } else { of_any_size }));
        slots.retain(|(_, gpus)| !gpus.is_empty());
        slots
    }
}

impl Catalog {
    /// The GPUs that a node of this instance type may have. None if the type does not tell.
    pub(super) fn gpus_of_type(&self, name: &str) -> Option<Gpus> {
        if let Some(listed) = TypeGpu::of_type(name) {
            return Some(listed.gpus());
        }
        let found = self.gpu_slots.binary_search_by_key(&self.machine(name)?.slot, |(slot, _)| *slot);
        Some(found.map_or(Gpus::NONE, |index| self.gpu_slots[index].1)).filter(|gpus| *gpus != Gpus::ANY)
    }

    /// The GPUs that any of `machines` may have.
    pub fn gpus_of(&self, machines: &Machines) -> Gpus {
        if machines.has_unlisted() {
            return Gpus::ANY;
        }
        self.gpu_slots.iter().filter(|(slot, _)| machines.0.contains(*slot)).map(|(_, gpus)| *gpus).collect()
    }

    /// The machines that may have one of `gpus`. Those that the catalog does not know are among them.
    pub fn machines_with(&self, gpus: Gpus) -> Machines {
        let mut machines = Machines::none(self);
        let slots = self.gpu_slots.iter().filter(|(_, own)| own.intersects(gpus)).map(|(slot, _)| *slot);
        machines.0.extend(slots.chain([UNLISTED]));
        machines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_types_counts_the_whole_gpus_of_this_one() {
        let catalog = Catalog::builtin();
        let written: Vec<(Name, Name, u32, Option<f64>)> = rows(include_str!("../../../data/type-gpus.csv"));
        assert_eq!(written.len(), BY_TYPE.len());
        let listed =
            written.iter().filter_map(|(name, _, count, share)| Some((catalog.listed_type(name)?.1, count, share)));
        let checked = listed.inspect(|(size, count, share)| {
            assert_eq!(size.gpus, (**share == Some(1.0)).then_some(**count), "{}", size.name);
        });
        assert!(checked.count() > 150);
    }

    #[test]
    fn a_family_has_the_gpus_of_its_types() {
        let catalog = Catalog::builtin();
        for (name, expected) in [
            ("g5", "a10g"),
            ("gcp/a2", "a100-sxm-40gb and a100-sxm-80gb"),
            ("n1", "k80, p4, p100, v100-sxm-16gb and t4"),
            ("g6f", "shared or partitioned GPUs"),
            ("p7-rubin", "GPUs of an unknown model"),
            ("trn3", "no GPU"),
            ("c6i", "no GPU"),
        ] {
            let mut machines = Machines::none(&catalog);
            machines.insert_family(catalog.lookup(name, crate::catalog::Clouds::default()).unwrap().family);
            assert_eq!(catalog.gpus_of(&machines).to_string(), expected, "{name}");
        }
    }
}
