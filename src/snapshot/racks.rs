//! The Nodes of a flavor whose CPU no instance type tells, as an affinity needs to know them.

use super::node::{CpuEvidence, NodeClasses};
use crate::catalog::{Catalog, Features};
use crate::k8s::{Labels, Name};

/// What sets a flavor's own hardware apart. Each list is sorted and has no repeats.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Racks {
    /// Whether the flavor has any Node, of whatever kind.
    pub has_nodes: bool,
    /// The Nodes whose CPU only Node Feature Discovery tells.
    pub discovered: Vec<DiscoveredNodes>,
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
    pub(super) fn of(nodes: &NodeClasses, catalog: &Catalog) -> Self {
        let mut racks = Self { has_nodes: !nodes.is_empty(), ..Self::default() };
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
        racks
    }
}

fn sort_out<T: Ord>(items: &mut Vec<T>) {
    items.sort();
    items.dedup();
}
