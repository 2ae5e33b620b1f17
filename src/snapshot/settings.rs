//! What the admin tells us on the command line, the same for the server and the offline commands.

use super::Device;
use crate::catalog::Platform;

/// Resources that are GPUs. A final `*` stands for any ending.
pub const GPUS: [&str; 5] =
    ["nvidia.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/mig-*", "amd.com/gpu", "gpu.intel.com/*"];
pub const OTHER_ACCELERATORS: [&str; 4] =
    ["google.com/tpu", "aws.amazon.com/neuron*", "habana.ai/gaudi", "huawei.com/Ascend*"];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// None detects it.
    pub platform: Option<Platform>,
    /// Beyond the built-in list.
    pub accelerator_resources: Vec<String>,
    pub multikueue_users: Vec<String>,
}

impl Settings {
    pub fn is_gpu(&self, resource: &str) -> bool {
        GPUS.iter().any(|pattern| matches(pattern, resource))
    }

    /// The device that a resource counts, where the catalog knows which families have it.
    pub fn device(&self, resource: &str) -> Option<Device> {
        match resource {
            _ if !resource.contains('/') => None,
            "google.com/tpu" => Some(Device::Tpu),
            _ if resource.starts_with("aws.amazon.com/neuron") => Some(Device::Neuron),
            _ => self.is_gpu(resource).then_some(Device::Gpu),
        }
    }

    pub fn is_accelerator(&self, resource: &str) -> bool {
        let built_in = || GPUS.iter().chain(&OTHER_ACCELERATORS).any(|pattern| matches(pattern, resource));
        (resource.contains('/') && built_in())
            || self.accelerator_resources.iter().any(|added| matches(added, resource))
    }
}

fn matches(pattern: &str, resource: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == resource, |prefix| resource.starts_with(prefix))
}
