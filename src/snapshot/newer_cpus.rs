//! The nodes of a flavor that have a newer CPU than their family's oldest, and so may meet a baseline that it fails.

use super::node::{CpuEvidence, NodeClass};
use crate::catalog::{Catalog, CpuSign, Family, MachineFilter, Machines, NewerCpu};
use crate::k8s::Requirement;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewerCpus {
    /// What the flavor's own labels say, which holds for every node of it.
    pub on_every_node: Vec<NewerCpu>,
    /// What its Nodes show, or a priority of its ComputeClass asks for.
    pub on_some_nodes: Vec<NewerCpu>,
}

impl NewerCpus {
    /// The entries that meet `filter` only thanks to their CPU.
    pub fn accepted_by<'s>(&'s self, filter: &'s MachineFilter) -> impl Iterator<Item = &'s NewerCpu> {
        self.on_every_node.iter().chain(&self.on_some_nodes).filter(|newer| filter.accepts_newer(newer))
    }

    /// The families of `machines`, each replaced by its CPU design where every node has a newer one that scores higher.
    pub fn scored_as<'a>(&'a self, machines: &'a Machines, catalog: &'a Catalog) -> impl Iterator<Item = &'a Family> {
        machines.families(catalog).map(move |family| {
            let newer = self.on_every_node.iter().filter(|newer| newer.machines.has_family(family));
            let mut designs = newer.filter_map(|newer| newer.sign.design(catalog));
            designs.find(|design| design.score > family.score).unwrap_or(family)
        })
    }

    pub(super) fn add_for_some_nodes(&mut self, entries: Vec<NewerCpu>) {
        for newer in entries {
            match self.on_some_nodes.iter_mut().find(|known| known.is_like(&newer)) {
                Some(known) => known.machines.add(&newer.machines),
                None => self.on_some_nodes.push(newer),
            }
        }
    }
}

/// What the minimum CPU platforms that `requirements` ask for say of `machines`.
pub fn asked_for<'r>(
    requirements: impl IntoIterator<Item = &'r Requirement>,
    machines: &Machines,
    catalog: &Catalog,
) -> Vec<NewerCpu> {
    CpuSign::asked_for(requirements).iter().flat_map(|sign| catalog.newer_cpus(sign, machines)).collect()
}

/// What the labels of a class of Nodes say of its CPU. Those of Node Feature Discovery count only if `uses_discovery`.
pub(super) fn of_nodes(class: &NodeClass, uses_discovery: bool, catalog: &Catalog) -> Vec<NewerCpu> {
    let mut machines = Machines::none(catalog);
    match class.cpu_evidence(catalog) {
        CpuEvidence::Type(machine) => machines.insert(Some(machine)),
        CpuEvidence::FamilyLabel(family) => machines.insert_family(family),
        CpuEvidence::Selector(_) | CpuEvidence::Discovered(_) | CpuEvidence::Nothing => return Vec::new(),
    }
    let discovered = class.discovered_cpu.as_ref().zip(class.instance_type.as_ref()).filter(|_| uses_discovery);
    let discovered = discovered.and_then(|(cpu, instance_type)| CpuSign::discovered(cpu, instance_type, catalog));
    class.min_cpu_platform.iter().chain(&discovered).flat_map(|sign| catalog.newer_cpus(sign, &machines)).collect()
}
