//! How the Nodes of one class stand against a baseline, by what their own labels show.

use super::node::{CpuEvidence, NodeClass};
use super::{GpuNodes, newer_cpus};
use crate::catalog::{BaselineMatch, Catalog, Gpus, Machine, MachineFilter, Machines};

impl NodeClass {
    /// The machine that these Nodes are, as far as their labels tell.
    pub fn known_machine<'a>(&'a self, catalog: &'a Catalog) -> Option<Machine<'a>> {
        match self.cpu_evidence(catalog) {
            CpuEvidence::Selector(family) | CpuEvidence::FamilyLabel(family) => Some(family.any_size()),
            CpuEvidence::Type(machine) => Some(machine),
            CpuEvidence::Discovered(cpu) => Some(cpu.design(catalog)?.any_size()),
            CpuEvidence::Nothing => None,
        }
    }

    /// Whether the CPUs of these Nodes meet `filter`. The answer is never [`BaselineMatch::Mixed`].
    pub fn cpu_match(&self, filter: &MachineFilter, catalog: &Catalog) -> BaselineMatch {
        // A Node that only Node Feature Discovery describes has the features that it shows, whatever its design has.
        if let CpuEvidence::Discovered(cpu) = self.cpu_evidence(catalog) {
            if !cpu.flags.contains(filter.features) {
                return BaselineMatch::Below;
            }
            if !filter.asks_for_speed {
                return BaselineMatch::Acceptable;
            }
        }
        if newer_cpus::of_nodes(self, true, catalog).iter().any(|newer| filter.accepts_newer(newer)) {
            return BaselineMatch::Acceptable;
        }
        let mut machines = Machines::none(catalog);
        machines.insert(self.known_machine(catalog));
        filter.baseline_match(&machines)
    }

    /// The GPUs that these Nodes may have. None if they show no sign of one.
    pub fn gpus(&self, catalog: &Catalog) -> Option<Gpus> {
        GpuNodes::of(self, catalog).map(|nodes| nodes.gpus)
    }
}
