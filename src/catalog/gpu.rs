//! GPUs and other accelerators: which resource names count them, and which machines have them.
//!
//! There are two questions about a machine. [`Device::is_possible_on`] errs toward yes, because a no can refuse a
//! queue. [`GpuVendor::of_machine`] errs toward no, because a plan must not count on a GPU that is not there.

mod baseline;
mod labels;
mod models;
mod types;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use baseline::{GpuBaseline, GpuFilter};
pub use labels::{
    AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL, GKE_ACCELERATOR_LABEL, GKE_SLICE_LABELS, GPU_NAMING_LABELS, NVIDIA_MIG_LABEL,
    NVIDIA_MIG_PROFILES, NVIDIA_PRODUCT_LABEL, NVIDIA_SHARING_LABEL, NVIDIA_SHARING_STRATEGIES, gpu_label_values,
    gpu_labels, known_gpu_label_values,
};
pub use models::{Gpu, Gpus};
pub use types::TypeGpu;

use super::{Cloud, Family, MachineType};

/// The resources that count accelerators, as patterns for [`resource_matches`]. Each has its [`Device`] if the catalog
/// knows which families have one.
const ACCELERATOR_RESOURCES: [(&str, Option<Device>); 9] = [
    (GpuVendor::Nvidia.resource(), Some(Device::Gpu)),
    ("nvidia.com/gpu.shared", Some(Device::Gpu)),
    ("nvidia.com/mig-*", Some(Device::Gpu)),
    (GpuVendor::Amd.resource(), Some(Device::Gpu)),
    ("gpu.intel.com/*", Some(Device::Gpu)),
    ("google.com/tpu", Some(Device::Tpu)),
    ("aws.amazon.com/neuron*", Some(Device::Neuron)),
    ("habana.ai/gaudi", None),
    ("huawei.com/Ascend*", None),
];

/// Whether `resource` counts one of the accelerators that flavorguard knows without being told.
pub fn is_accelerator_resource(resource: &str) -> bool {
    accelerator_entry(resource).is_some()
}

/// Whether the name of a resource matches `pattern`, in which a final `*` stands for any ending.
pub fn resource_matches(pattern: &str, resource: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == resource, |prefix| resource.starts_with(prefix))
}

fn accelerator_entry(resource: &str) -> Option<(&'static str, Option<Device>)> {
    // Most calls are for cpu or memory, which have no domain and need no search.
    if !resource.contains('/') {
        return None;
    }
    ACCELERATOR_RESOURCES.iter().find(|(pattern, _)| resource_matches(pattern, resource)).copied()
}

/// A kind of accelerator that only some of a cloud's families have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Neuron,
    Tpu,
}

impl Device {
    pub const ALL: [Self; 3] = [Self::Gpu, Self::Neuron, Self::Tpu];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Gpu => "GPUs",
            Self::Neuron => "Neuron devices",
            Self::Tpu => "TPUs",
        }
    }

    /// The device that `resource` counts, if the catalog knows which families have that device.
    pub fn of_resource(resource: &str) -> Option<Self> {
        accelerator_entry(resource).and_then(|(_, device)| device)
    }

    /// Whether machines of `family` include this device or can attach it. Where the catalog does not say, they can.
    pub fn is_possible_on(self, family: &Family) -> bool {
        let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| family.name.starts_with(prefix));
        let may_have_gpus = || family.types.is_empty() || !family.types.iter().all(MachineType::is_listed_without_gpus);
        match family.cloud {
            Cloud::Own | Cloud::Any => true,
            Cloud::Aws if starts_with(&["inf", "trn"]) => self == Self::Neuron,
            Cloud::Gcp if starts_with(&["ct", "tpu"]) => self == Self::Tpu,
            _ if !family.attachable_gpus().is_empty() => self == Self::Gpu,
            Cloud::Azure if starts_with(&["N"]) => self == Self::Gpu,
            _ => self == Self::Gpu && may_have_gpus(),
        }
    }
}

impl MachineType {
    /// How many GPUs come with this type. None if it has none, or if the catalog has no count.
    pub fn built_in_gpus(&self) -> Option<u32> {
        self.gpus.filter(|count| *count > 0)
    }

    /// Whether the catalog says that this type has no GPU. A type with no count may have a fraction of one.
    pub(super) fn is_listed_without_gpus(&self) -> bool {
        self.gpus == Some(0)
    }
}

impl Family {
    /// Whether its machines come with an accelerator of any kind, which their price includes.
    pub fn has_accelerators(&self) -> bool {
        // These have FPGAs, video transcoders or Qualcomm's accelerators, which no resource that we know counts.
        let has_others = self.cloud == Cloud::Aws && ["f", "vt", "dl"].contains(&self.category());
        let has_gpus =
            self.types.iter().any(|size| size.built_in_gpus().is_some() || TypeGpu::of_type(&size.name).is_some());
        let is_cloud = !matches!(self.cloud, Cloud::Own | Cloud::Any);
        has_others
            || has_gpus
            || (is_cloud && (Device::Neuron.is_possible_on(self) || Device::Tpu.is_possible_on(self)))
    }
}

/// The maker of a GPU. A pod can use only one maker's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GpuVendor {
    Nvidia,
    Amd,
}

impl fmt::Display for GpuVendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name().to_uppercase())
    }
}

impl GpuVendor {
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Amd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "nvidia",
            Self::Amd => "amd",
        }
    }

    /// The resource by which a pod requests whole GPUs of this vendor.
    pub const fn resource(self) -> &'static str {
        match self {
            Self::Nvidia => "nvidia.com/gpu",
            Self::Amd => "amd.com/gpu",
        }
    }

    pub fn of_resource(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|vendor| vendor.resource() == name)
    }

    /// The vendor of the GPUs that come with a machine, or None if it has no GPU.
    pub fn of_machine(family: &Family, size: &MachineType) -> Option<Self> {
        size.built_in_gpus()?;
        // The sources count dl1's Gaudi devices, NP's FPGAs and Trainium as GPUs. Any other type whose model is not
        // known, such as one from an overlay, is taken to have NVIDIA's.
        let is_gpu = Device::Gpu.is_possible_on(family) && !matches!(family.name.as_str(), "dl1" | "NPs");
        TypeGpu::of_type(&size.name).map(|listed| listed.model.vendor).or(is_gpu.then_some(Self::Nvidia))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_told_by_its_name_or_prefix() {
        let cases = [
            ("cpu", false, None),
            ("nvidia.com/gpu", true, Some(Device::Gpu)),
            ("nvidia.com/mig-1g.5gb", true, Some(Device::Gpu)),
            ("nvidia.com/gpumem", false, None),
            ("aws.amazon.com/neuroncore", true, Some(Device::Neuron)),
            ("google.com/tpu", true, Some(Device::Tpu)),
            ("habana.ai/gaudi", true, None),
        ];
        for (resource, is_accelerator, device) in cases {
            assert_eq!(is_accelerator_resource(resource), is_accelerator, "{resource}");
            assert_eq!(Device::of_resource(resource), device, "{resource}");
        }
    }
}
