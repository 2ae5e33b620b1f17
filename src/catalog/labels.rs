//! Which machines a node requirement selects.

use fnv::FnvHashSet;

use super::gpu::{GKE_ACCELERATOR_LABEL, gpu_label_values, known_gpu_label_values};
use super::{Catalog, Cloud, Family, MachineType, Machines, TypeGpu, names};
use crate::k8s::{Name, Operator, Requirement};

pub const TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const ARCH_LABEL: &str = "kubernetes.io/arch";

/// What a label tells about a machine.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Type,
    Family,
    Arch,
    Category,
    Generation,
    Maker,
    Flex,
    Size,
    Vcpus,
    MemoryMib,
    Gpus,
    /// The name, maker or memory of a GPU.
    GpuModel,
}

/// What the node label `key` tells about a machine, or None if it is not a label that describes machines.
fn fact(key: &str) -> Option<Fact> {
    Some(match key.split_once('/')? {
        ("node.kubernetes.io" | "beta.kubernetes.io", "instance-type") => Fact::Type,
        ("kubernetes.io" | "beta.kubernetes.io", "arch") => Fact::Arch,
        ("cloud.google.com", "machine-family") => Fact::Family,
        ("cloud.google.com", "gke-accelerator") => Fact::GpuModel,
        ("karpenter.k8s.aws" | "eks.amazonaws.com", name) => match name.strip_prefix("instance-")? {
            "family" => Fact::Family,
            "category" => Fact::Category,
            "generation" => Fact::Generation,
            "cpu-manufacturer" => Fact::Maker,
            "capability-flex" => Fact::Flex,
            "size" => Fact::Size,
            "cpu" => Fact::Vcpus,
            "memory" => Fact::MemoryMib,
            "gpu-count" => Fact::Gpus,
            "gpu-name" | "gpu-manufacturer" | "gpu-memory" => Fact::GpuModel,
            _ => return None,
        },
        ("karpenter.azure.com", name) => match name.strip_prefix("sku-")? {
            "name" => Fact::Type,
            "series" => Fact::Family,
            "family" => Fact::Category,
            "version" => Fact::Generation,
            "cpu" => Fact::Vcpus,
            "gpu-name" | "gpu-manufacturer" => Fact::GpuModel,
            _ => return None,
        },
        _ => return None,
    })
}

/// Whether this label tells anything about a node's machine.
pub fn describes_machine(key: &str) -> bool {
    fact(key).is_some()
}

/// Whether this label tells of a machine only by naming its GPU.
pub fn describes_gpu_model(key: &str) -> bool {
    fact(key) == Some(Fact::GpuModel)
}

/// Whether this label names a family or a type outright.
pub fn pins_machine(key: &str) -> bool {
    matches!(fact(key), Some(Fact::Type | Fact::Family))
}

impl Catalog {
    /// The machines on which a node could meet all of `requirements`, or `None` if they say nothing about machines.
    ///
    /// When in doubt, the result includes a machine. For example, a node may lack a platform's label, and then passes
    /// `NotIn` whatever its machine. Set `labelled` if the nodes are known to carry their platform's labels, as those
    /// of a NodePool do.
    pub fn selected_by(&self, requirements: &[Requirement], labelled: bool) -> Option<Machines> {
        let must_exist = |key: &Name| requirements.iter().any(|other| other.key == *key && !other.admits(None));
        let selections = requirements.iter().filter_map(|requirement| {
            let (fact, cloud) = (fact(&requirement.key)?, Cloud::of_label(&requirement.key));
            // Several names can mean one machine, as `ml.m5.large` and `m5.large` do. Ruling one of them out leaves the
            // others, so a list of names is narrowed name by name.
            if fact == Fact::Type {
                let on_key = || requirements.iter().filter(|other| other.key == requirement.key);
                if requirement.operator == Operator::NotIn && on_key().any(|other| other.operator == Operator::In) {
                    return None;
                }
                let is_not_in = |other: &&Requirement| other.operator == Operator::NotIn;
                if requirement.operator == Operator::In && on_key().any(|other| is_not_in(&other)) {
                    let ruled_out: FnvHashSet<&Name> =
                        on_key().filter(is_not_in).flat_map(|other| &other.values).collect();
                    let left = requirement.values.iter().filter(|name| !ruled_out.contains(name)).cloned();
                    return Some(self.select(
                        fact,
                        cloud,
                        &Requirement::new(requirement.key.clone(), Operator::In, left),
                    ));
                }
            }
            // A GPU that GKE has added since the catalog was made may well come on a new family too.
            if requirement.key == GKE_ACCELERATOR_LABEL && names_unknown_gpu(requirement) {
                return None;
            }
            let nodes_have_label = labelled || cloud.is_none() || must_exist(&requirement.key);
            nodes_have_label.then(|| self.select(fact, cloud, requirement))
        });
        selections.reduce(|mut all, next| {
            all.retain(&next);
            all
        })
    }

    /// The machines that one requirement selects. `cloud` is the cloud that its label belongs to, if any.
    fn select(&self, fact: Fact, cloud: Option<Cloud>, requirement: &Requirement) -> Machines {
        let mut machines = Machines::none(self);
        if requirement.operator == Operator::In && matches!(fact, Fact::Type | Fact::Family) {
            for name in &requirement.values {
                match (fact, cloud.and_then(|cloud| self.family(cloud, name))) {
                    (Fact::Type, _) => machines.insert(self.machine(name)),
                    (_, Some(family)) => machines.insert_family(family),
                    (_, None) => machines.insert(None),
                }
            }
            return machines;
        }
        if requirement.operator == Operator::DoesNotExist && cloud.is_none() {
            // Nothing tells what a node without its type or architecture label is, so it counts as an unlisted machine.
            machines.insert(None);
            return machines;
        }

        machines.insert(None);
        // An unlisted machine, added above, may meet any other requirement. The listed ones are tested family by
        // family.
        for family in self.families.iter().filter(|family| family.is_in(cloud)) {
            match family_meets(fact, cloud.unwrap_or(family.cloud), family, requirement) {
                Some(true) => machines.insert_family(family),
                Some(false) => {}
                None => {
                    let sizes = family.slotted_types().filter(|(_, size)| size_meets(fact, size, requirement));
                    machines.0.extend(sizes.map(|(slot, _)| slot));
                    // The listed sizes stand for the unlisted ones. The unlisted ones are added only if the requirement
                    // tests the type's name, which differs for each size, if the family lists no size, or if GKE may
                    // put the GPU in a custom shape.
                    let is_custom_shape = requirement.key == GKE_ACCELERATOR_LABEL && machines.has_family(family);
                    if fact == Fact::Type || family.types.is_empty() || is_custom_shape {
                        machines.0.insert(family.slot);
                    }
                }
            }
        }
        machines
    }
}

/// Whether a whole family meets `requirement`, or `None` if that depends on the size.
fn family_meets(fact: Fact, cloud: Cloud, family: &Family, requirement: &Requirement) -> Option<bool> {
    Some(match fact {
        Fact::Family => requirement.admits(Some(&family.name)),
        Fact::Arch => family.arch.is_none_or(|arch| requirement.admits(Some(arch.name()))),
        Fact::Category => requirement.admits(Some(names::category(cloud, &family.name))),
        Fact::Generation => requirement.admits(names::generation(cloud, &family.name)),
        Fact::Maker => family.vendor.is_empty() || requirement.admits(Some(&family.vendor)),
        Fact::Flex => requirement.admits(Some(if family.is_flex() { "true" } else { "false" })),
        Fact::GpuModel if family.cloud == Cloud::Gcp && !family.attachable_gpus().is_empty() => {
            let mut values =
                family.attachable_gpus().models().flat_map(|gpu| gpu_label_values(&requirement.key, gpu, true));
            requirement.admits(None) || values.any(|value| requirement.admits(Some(value)))
        }
        // Of GKE's families for which no type is listed, none has GPUs.
        Fact::GpuModel if family.cloud == Cloud::Gcp && family.types.is_empty() => requirement.admits(None),
        Fact::Type | Fact::Size | Fact::Vcpus | Fact::MemoryMib | Fact::Gpus | Fact::GpuModel => return None,
    })
}

/// Whether a listed size meets `requirement`. A figure that the catalog lacks meets any requirement.
fn size_meets(fact: Fact, size: &MachineType, requirement: &Requirement) -> bool {
    let number =
        |value: Option<u32>| value.is_none_or(|value| requirement.admits(Some(&smol_str::format_smolstr!("{value}"))));
    match fact {
        Fact::Size => requirement.admits(size.name.split_once('.').map(|(_, size)| size)),
        Fact::Vcpus => number(size.vcpus),
        Fact::MemoryMib => number(size.memory_mib),
        Fact::Gpus | Fact::GpuModel if size.is_listed_without_gpus() => requirement.admits(None),
        Fact::Gpus => number(size.gpus),
        Fact::GpuModel => match TypeGpu::of_type(&size.name) {
            Some(gpu) if requirement.key.ends_with("-manufacturer") => {
                requirement.admits(Some(gpu.model.vendor.name()))
            }
            Some(gpu) if requirement.operator != Operator::Exists && !names_unknown_gpu(requirement) => {
                let mut values = gpu_label_values(&requirement.key, gpu.model, gpu.is_whole()).peekable();
                if values.peek().is_none() {
                    requirement.admits(None)
                } else {
                    values.any(|value| requirement.admits(Some(value)))
                }
            }
            // A TPU machine has no count of GPUs either, and GKE names its accelerator by another label.
            None if size.gpus.is_none() && requirement.key == GKE_ACCELERATOR_LABEL && size.cloud == Cloud::Gcp => {
                requirement.admits(None)
            }
            _ => requirement.operator != Operator::DoesNotExist,
        },
        _ => requirement.admits(Some(&size.name)),
    }
}

/// Whether the requirement asks for a value of a GPU label that the catalog does not know.
fn names_unknown_gpu(requirement: &Requirement) -> bool {
    let is_known = |value: &Name| known_gpu_label_values(&requirement.key).any(|known| known == value);
    requirement.operator == Operator::In && !requirement.values.iter().all(is_known)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of `types` the requirements, each written `key operator values...`, can select.
    fn selected<const N: usize>(requirements: &[&str], labelled: bool, types: [&str; N]) -> [bool; N] {
        let requirement = |text: &&str| {
            let mut words = text.split(' ');
            let key = words.next().unwrap().replace("aws/", "karpenter.k8s.aws/instance-");
            Requirement::new(key, serde_json::from_value(words.next().into()).unwrap(), words.map(Name::from))
        };
        let catalog = Catalog::builtin();
        let requirements: Vec<_> = requirements.iter().map(requirement).collect();
        let machines = catalog.selected_by(&requirements, labelled).unwrap_or_else(|| Machines::all(&catalog));
        types.map(|name| machines.contains(catalog.machine(name).unwrap()))
    }

    #[test]
    fn a_family_label_speaks_of_its_own_cloud() {
        assert_eq!(selected(&["aws/family In c3"], false, ["c3.large", "c3-standard-4"]), [true, false]);
        assert_eq!(
            selected(&["cloud.google.com/machine-family In n2"], false, ["n2-custom-4-8192", "n2d-standard-2"]),
            [true, false]
        );
    }

    #[test]
    fn requirements_intersect() {
        let requirements =
            ["aws/category In c m", "aws/generation Gt 5", "aws/cpu-manufacturer In amd", "aws/cpu Lt 8"];
        let types = ["c6a.large", "c6a.2xlarge", "c5a.large", "c6i.large", "r6a.large"];
        assert_eq!(selected(&requirements, false, types), [true, false, false, false, false]);
        let azure = ["karpenter.azure.com/sku-family In D", "karpenter.azure.com/sku-version In 5"];
        assert_eq!(
            selected(&azure, false, ["Standard_D4ads_v5", "Standard_D4s_v3", "Standard_E4s_v5"]),
            [true, false, false]
        );
    }

    #[test]
    fn ruling_out_one_name_of_a_machine_leaves_its_other_names() {
        let requirements = [
            "node.kubernetes.io/instance-type In ml.m5.large c6i.large",
            "node.kubernetes.io/instance-type NotIn m5.large c6i.large",
        ];
        assert_eq!(selected(&requirements, false, ["m5.large", "c6i.large"]), [true, false]);
    }

    #[test]
    fn not_in_excludes_only_where_the_label_is_sure_to_be() {
        let types = ["m5.large", "c6i.large"];
        assert_eq!(selected(&["aws/family NotIn m5"], false, types), [true, true]);
        assert_eq!(selected(&["aws/family NotIn m5"], true, types), [false, true]);
        assert_eq!(selected(&["aws/family NotIn m5", "aws/family In m5 c6i"], false, types), [false, true]);
        assert_eq!(selected(&["node.kubernetes.io/instance-type NotIn m5.large"], false, types), [false, true]);
    }
}
