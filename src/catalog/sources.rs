//! Where the built-in tables come from. NOTICE says the same at more length.

use super::{Cloud, MachineType};

/// The credit that the licence of the CPU scores requires with every copy of them.
pub const CREDIT: &str = "CPU scores aggregated from Spare Cores Inspector Data (github.com/SpareCores/sc-inspector-data), \
    CC BY-SA 4.0 (creativecommons.org/licenses/by-sa/4.0); changed by pooling and normalising.";

/// The credit for the GPUs' figures, some of which rest on sources with the same licence.
pub const GPU_CREDIT: &str = "GPU figures are as reported by the sources in flavorguard's NOTICE, Wikipedia among them; \
    CC BY-SA 4.0 (creativecommons.org/licenses/by-sa/4.0).";

impl MachineType {
    /// Where this type's vCPUs, clock speed and memory come from.
    pub fn source(&self) -> &str {
        self.overlay.as_deref().unwrap_or(match self.cloud {
            Cloud::Aws => "EC2's type descriptions of December 2026, or December 2024 for a retired type",
            Cloud::Azure => "the cluster autoscaler's list of Azure sizes, March 2026",
            Cloud::Gcp => "Cyclenerd's list of Compute Engine machine types, March 2026",
            Cloud::Own | Cloud::Any => "a MachineFamily",
        })
    }

    /// What kind of price this type has, with the region and the date.
    pub fn price_source(&self) -> &'static str {
        match self.cloud {
            Cloud::Aws if !self.repriced => "on-demand list prices in us-east-1 on 2026-07-20",
            Cloud::Azure if !self.repriced => "on-demand list prices in eastus on 2026-06-18",
            Cloud::Gcp if !self.repriced => "on-demand list prices in us-central1 on 2026-07-30",
            _ => "those given in a catalog overlay",
        }
    }
}
