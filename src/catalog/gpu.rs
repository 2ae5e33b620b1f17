//! Whose GPUs a machine has. The catalog counts them without saying, and a pod can use only one maker's.

use super::{Family, MachineType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuVendor {
    Nvidia,
    Amd,
}

impl GpuVendor {
    pub fn resource(self) -> &'static str {
        match self {
            Self::Nvidia => "nvidia.com/gpu",
            Self::Amd => "amd.com/gpu",
        }
    }

    pub fn of_resource(name: &str) -> Option<Self> {
        [Self::Nvidia, Self::Amd].into_iter().find(|vendor| vendor.resource() == name)
    }

    /// None if it has no GPU. Some families' devices are listed as GPUs and are not: dl1's Gaudi and NP's FPGAs.
    pub fn of_machine(family: &Family, size: &MachineType) -> Option<Self> {
        match family.name.as_str() {
            _ if size.gpus.unwrap_or(0) == 0 => None,
            "dl1" | "NPs" => None,
            "g4ad" | "NVas_v4" => Some(Self::Amd),
            _ if ["MI300", "V620", "V710"].iter().any(|model| size.name.contains(model)) => Some(Self::Amd),
            _ => Some(Self::Nvidia),
        }
    }
}
