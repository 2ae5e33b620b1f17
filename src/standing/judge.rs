//! How one Node stands against the baselines of the pods on it.

use serde::Serialize;

use crate::catalog::{BaselineMatch, Catalog, GpuFilter, Gpus, MachineFilter, Machines};
use crate::k8s::Name;
use crate::snapshot::{EffectiveBaseline, EffectiveGpuBaseline, Flavor, NodeClass};

/// Where a pod has several baselines, the one of these that comes first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Below,
    /// Nothing tells the Node's hardware, or the catalog has no figures for it.
    Unknown,
    Meets,
    NoBaseline,
}

impl Standing {
    pub const ALL: [Self; 4] = [Self::Below, Self::Unknown, Self::Meets, Self::NoBaseline];

    pub fn name(self) -> &'static str {
        match self {
            Self::Below => "below",
            Self::Unknown => "unknown",
            Self::Meets => "meets",
            Self::NoBaseline => "no-baseline",
        }
    }
}

/// The baselines of a pod, or those that stand in for them.
#[derive(Clone, Debug, Default)]
pub struct Baselines {
    pub cpu: EffectiveBaseline,
    pub gpu: EffectiveGpuBaseline,
}

/// What is known of the hardware under a pod. The Node's own labels come first, and the flavor says what they leave open.
#[derive(Clone, Copy)]
pub struct Hardware<'a> {
    /// None if the Node has gone, or could not be read.
    pub node: Option<&'a NodeClass>,
    pub flavor: Option<&'a Flavor>,
    /// The flavor that gave the pod its GPUs.
    pub gpu_flavor: Option<&'a Flavor>,
    pub catalog: &'a Catalog,
}

impl Hardware<'_> {
    pub fn standing(&self, baselines: &Baselines) -> Standing {
        let cpu = baselines.cpu.filter.as_ref().map(|filter| self.cpu_standing(filter));
        let gpu = baselines.gpu.filter.map(|filter| self.gpu_standing(filter));
        cpu.into_iter().chain(gpu).min().unwrap_or(Standing::NoBaseline)
    }

    /// The family of the machine, if there is only one that it can be.
    pub fn family(&self) -> Option<Name> {
        let machines = self.machines();
        let mut families = machines.iter().flat_map(|machines| machines.families(self.catalog));
        let only = families.next().filter(|_| families.next().is_none());
        // A family that is newer than the catalog still has its name on the Node.
        let labelled = || Some(self.node?.family.as_ref()?.1.clone());
        only.map(|family| family.name.clone()).or_else(labelled)
    }

    /// Why the hardware is below `baselines`, and who set them. None if it is not.
    pub fn shortfall(&self, baselines: &Baselines) -> Option<String> {
        let Baselines { cpu, gpu } = baselines;
        if cpu.filter.as_ref().is_some_and(|filter| self.cpu_standing(filter) == Standing::Below) {
            let why = self.machines().and_then(|machines| cpu.shortfall(&machines, self.catalog));
            let why = why.unwrap_or_else(|| "the Node's labels do not show every CPU feature".to_owned());
            return Some(format!("below {}: {why}", cpu.describe()));
        }
        let filter = gpu.filter.filter(|filter| self.gpu_standing(*filter) == Standing::Below)?;
        Some(format!("below {}: {}", gpu.describe(), gpu.shortfall(self.gpus()? & filter.below)))
    }

    /// The machines that the Node may be.
    fn machines(&self) -> Option<Machines> {
        let Some(machine) = self.node.and_then(|node| node.known_machine(self.catalog)) else {
            return self.flavor?.machines.upper_bound.clone();
        };
        let mut machines = Machines::none(self.catalog);
        machines.insert(Some(machine));
        Some(machines)
    }

    fn cpu_standing(&self, filter: &MachineFilter) -> Standing {
        match self.node.map(|node| node.cpu_match(filter, self.catalog)) {
            Some(BaselineMatch::Acceptable) => return Standing::Meets,
            Some(BaselineMatch::Below) => return Standing::Below,
            _ => {}
        }
        // A flavor's other Nodes say nothing of this one, so only a bound on all of its machines counts.
        let bounded =
            self.flavor.map(|flavor| &flavor.machines).filter(|machines| machines.known == machines.upper_bound);
        match bounded {
            Some(machines) if machines.certainly_below(filter) => Standing::Below,
            Some(machines) if machines.baseline_match(filter) == BaselineMatch::Acceptable => Standing::Meets,
            _ => Standing::Unknown,
        }
    }

    /// The GPUs that the Node may have.
    fn gpus(&self) -> Option<Gpus> {
        let flavor = self.gpu_flavor.map(|flavor| &flavor.machines.gpus);
        match self.node.and_then(|node| node.gpus(self.catalog)) {
            Some(shown) => Some(flavor.and_then(|flavor| flavor.declared).map_or(shown, |told| told.refined(shown))),
            None => flavor?.upper_bound,
        }
    }

    fn gpu_standing(&self, filter: GpuFilter) -> Standing {
        let Some(gpus) = self.gpus() else { return Standing::Unknown };
        let is_shown_by_node = self.node.is_some_and(|node| node.gpus(self.catalog).is_some());
        match filter.baseline_match(gpus) {
            BaselineMatch::Acceptable => Standing::Meets,
            BaselineMatch::Below => Standing::Below,
            // A Node's label that covers several cards counts as the weakest of them.
            BaselineMatch::Mixed if is_shown_by_node && !gpus.intersects(Gpus::UNKNOWN) => Standing::Below,
            BaselineMatch::Mixed | BaselineMatch::Unknown => Standing::Unknown,
        }
    }
}
