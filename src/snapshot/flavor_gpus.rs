//! Which GPUs a ResourceFlavor stands for.
//!
//! Its GPU labels and its machines say which it can have, its `gpu-models` annotation says what those leave open, and
//! its Nodes show which it has now.

use super::FlavorMachines;
use super::compute_class::ClassMachines;
use super::flavor_machines::{MachineSource, MatchingPool};
use super::node::{NodeClass, NodeClasses};
use crate::catalog::{BaselineMatch, Catalog, GpuFilter, GpuVendor, Gpus, Machines, TYPE_LABEL, pins_machine};
use crate::k8s::{Labels, Operator, Requirement, annotation};
use crate::kueue::ResourceFlavor;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FlavorGpus {
    /// The best estimate of the flavor's GPUs. None if nothing is known.
    pub known: Option<Gpus>,
    /// A set outside which the flavor can have no GPU, if one is known. Only this set may lead to a denial.
    pub upper_bound: Option<Gpus>,
    /// What the flavor's labels and machines say, without its annotation and its Nodes.
    pub by_labels: Option<Gpus>,
    /// What its `gpu-models` annotation says, where it has one that can be read.
    pub declared: Option<Gpus>,
    /// Its Nodes that have GPUs, sorted and without repeats.
    pub nodes: Vec<GpuNodes>,
}

/// Nodes whose labels say the same of their GPUs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuNodes {
    /// Those labels, the instance type among them.
    pub labels: Labels,
    pub gpus: Gpus,
}

impl GpuNodes {
    /// None if Nodes of this class show no sign of a GPU.
    pub fn of(class: &NodeClass, catalog: &Catalog) -> Option<Self> {
        let own = class.gpu_labels.iter().map(|(key, value)| (key.as_str(), value.clone()));
        let labels: Labels = own.chain(class.instance_type.clone().map(|name| (TYPE_LABEL, name))).collect();
        let lists_gpus = GpuVendor::ALL.iter().any(|vendor| class.other_resources.get(vendor.resource()).is_some());
        // A type to which GPUs can be attached has none unless something else shows them.
        let has_gpus = lists_gpus
            || !class.gpu_labels.is_empty()
            || class.machine(catalog).is_some_and(|machine| machine.family.has_accelerators());
        let gpus = catalog.gpus_selected_by(&labels.requirements()).filter(|gpus| !gpus.is_empty());
        let gpus = gpus.or(lists_gpus.then_some(Gpus::UNKNOWN)).filter(|_| has_gpus)?;
        Some(Self { labels, gpus })
    }
}

impl FlavorGpus {
    /// `machines` is what is known of the flavor's machines, `class` what its ComputeClass can launch, and `nodes` are
    /// its Nodes.
    pub(super) fn of(
        flavor: &ResourceFlavor,
        machines: &FlavorMachines,
        class: Option<&ClassMachines>,
        nodes: &NodeClasses,
        catalog: &Catalog,
    ) -> Self {
        let requirements = flavor.spec.node_labels.requirements();
        let priorities =
            class.iter().filter(|_| machines.source == MachineSource::ComputeClass).flat_map(|class| &class.priorities);
        let by_class = priorities.map(|(requirements, machines)| gpus_launched(machines, requirements, catalog));
        let by_pools = machines.pools.iter().map(|pool| gpus_of_pool(pool, catalog));
        let launchable = by_pools.chain(by_class).reduce(|all, next| all | next);
        let by_machines = match (machines.source, &machines.upper_bound) {
            // `instance-families` may name a cloud's family only to describe the CPUs of a rack that has GPUs too.
            (MachineSource::Annotation, Some(named)) => Some(catalog.gpus_of(named)).filter(|gpus| !gpus.is_empty()),
            (MachineSource::NodePools | MachineSource::ComputeClass, bound) if *bound == machines.known => launchable,
            _ => catalog.selected_by(&requirements, false).map(|machines| gpus_of(machines, &requirements, catalog)),
        };
        let by_labels = refined([by_machines, catalog.gpus_selected_by(&requirements)]);
        let declared = flavor.metadata.annotation(annotation::GPU_MODELS).and_then(|text| Gpus::parse(text).ok());
        let possible = refined([declared, by_labels]);

        let mut nodes: Vec<GpuNodes> = nodes.iter().filter_map(|class| GpuNodes::of(class, catalog)).collect();
        nodes.sort();
        nodes.dedup();
        let of_node = |node: &GpuNodes| possible.map_or(node.gpus, |possible| possible.refined(node.gpus));
        let present: Gpus = nodes.iter().map(of_node).collect();
        let expected = match launchable.filter(|_| declared.is_none()) {
            Some(launchable) => refined([Some(launchable), possible]),
            None => possible,
        };
        let known = match expected {
            // Sharing is set up after a node has booted, so the next node will be shared like the present ones.
            _ if present == Gpus::SLICE => Some(present),
            Some(expected) => Some(expected | present),
            None => Some(present).filter(|_| !nodes.is_empty() && machines.pools.is_empty()),
        };
        Self { known, upper_bound: possible.map(|possible| possible | present), by_labels, declared, nodes }
    }

    pub fn baseline_match(&self, filter: GpuFilter) -> BaselineMatch {
        self.known.map_or(BaselineMatch::Unknown, |gpus| filter.baseline_match(gpus))
    }

    /// Whether every GPU that the flavor could ever have fails `filter`.
    pub fn certainly_below(&self, filter: GpuFilter) -> bool {
        self.upper_bound.is_some_and(|gpus| gpus.is_subset(filter.below))
    }
}

/// Combines what several sources say, of which each is better than the one before. None if they leave any GPU possible.
fn refined(sources: [Option<Gpus>; 2]) -> Option<Gpus> {
    sources.into_iter().flatten().reduce(Gpus::refined).filter(|gpus| *gpus != Gpus::ANY)
}

fn gpus_of_pool((pool, machines): &MatchingPool, catalog: &Catalog) -> Gpus {
    let requirements = [pool.requirements.clone(), pool.node_labels.requirements()].concat();
    gpus_launched(machines, &requirements, catalog)
}

/// The GPUs of the nodes that a provisioner launches by `requirements`, which select `machines`.
fn gpus_launched(machines: &Machines, requirements: &[Requirement], catalog: &Catalog) -> Gpus {
    let by_machines = gpus_of(machines.clone(), requirements, catalog);
    catalog.gpus_selected_by(requirements).map_or(by_machines, |named| by_machines.refined(named))
}

/// The GPUs of the `machines` that `requirements` select. A broad selection, such as a category, always has room for
/// machines that the catalog lacks, so those count only where families or types are named.
fn gpus_of(mut machines: Machines, requirements: &[Requirement], catalog: &Catalog) -> Gpus {
    let names_machines = requirements.iter().any(|one| one.operator == Operator::In && pins_machine(&one.key));
    if !names_machines && machines.iter(catalog).next().is_some() {
        machines.remove_unlisted();
    }
    catalog.gpus_of(&machines)
}
