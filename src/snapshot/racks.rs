//! The Nodes of a flavor whose CPU no instance type tells, as an affinity needs to know them.

use super::node::{CpuEvidence, NodeClasses};
use crate::catalog::{Catalog, DiscoveredCpu, Features, MachineFilter, Machines};
use crate::k8s::{Labels, Name};

/// What sets a flavor's own hardware apart. Each list is sorted and has no repeats.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Racks {
    /// Whether the flavor has any Node, of whatever kind.
    pub has_nodes: bool,
    /// The Nodes whose CPU only Node Feature Discovery tells.
    pub discovered: Vec<DiscoveredNodes>,
    /// The designs among `discovered`. None if it has no known one.
    designs: Option<Machines>,
    /// For each kind of Node, its labels that a MachineFamily's selector asks for, if it has any.
    pub selected_labels: Vec<Labels>,
    /// The families that a selector gives to Nodes whose type or family the catalog knows, overruling that.
    pub overruling: Vec<Name>,
}

/// Nodes that Node Feature Discovery describes alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiscoveredNodes {
    /// The name of their microarchitecture, if the catalog knows it.
    pub design: Option<Name>,
    pub flags: Features,
    /// Their instance type, which the catalog does not know. Distributions such as k3s put their own name there.
    pub instance_type: Option<Name>,
}

impl Racks {
    /// `by_labels` is what the flavor's own labels say of its CPUs. That stands in for Nodes while it has none.
    pub(super) fn of(nodes: &NodeClasses, by_labels: Option<&DiscoveredCpu>, catalog: &Catalog) -> Self {
        let mut racks = Self { has_nodes: !nodes.is_empty(), ..Self::default() };
        if let Some(cpu) = by_labels.filter(|_| nodes.is_empty()) {
            let design = cpu.certain_design(catalog);
            let flags = cpu.flags.with(design.and_then(|design| design.features).unwrap_or_default());
            let design = design.map(|design| design.name.clone());
            racks.discovered.push(DiscoveredNodes { design, flags, instance_type: None });
        }
        for class in nodes.iter() {
            racks.selected_labels.extend(Some(&class.selected_labels).filter(|labels| !labels.is_empty()).cloned());
            match (class.cpu_evidence(catalog), class.evidence_without_selectors(catalog)) {
                (CpuEvidence::Discovered(cpu), _) => racks.discovered.push(DiscoveredNodes {
                    design: cpu.design(catalog).map(|family| family.name.clone()),
                    flags: cpu.flags,
                    instance_type: class.instance_type.clone(),
                }),
                (CpuEvidence::Selector(family), CpuEvidence::Type(_) | CpuEvidence::FamilyLabel(_)) => {
                    racks.overruling.push(family.name.clone());
                }
                _ => {}
            }
        }
        sort_out(&mut racks.discovered);
        sort_out(&mut racks.selected_labels);
        sort_out(&mut racks.overruling);
        for design in racks.discovered.iter().filter_map(|nodes| catalog.microarchitecture(nodes.design.as_ref()?)) {
            racks.designs.get_or_insert_with(|| Machines::none(catalog)).insert_family(design);
        }
        racks
    }

    /// Whether Node Feature Discovery shows that some Node fails `filter`, by its design or by a flag that it lacks.
    pub(super) fn show_failure(&self, filter: &MachineFilter) -> bool {
        self.discovered.iter().any(|nodes| !nodes.flags.contains(filter.features))
            || self.designs.as_ref().is_some_and(|designs| designs.intersects(&filter.below))
    }
}

fn sort_out<T: Ord>(items: &mut Vec<T>) {
    items.sort();
    items.dedup();
}
