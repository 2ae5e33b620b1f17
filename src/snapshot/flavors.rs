//! Keeps each flavor's Nodes, NodePools and machines current. A change touches only the flavors that it bears on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::OrdMap;

use super::flavor_machines::{MachineResolver, MatchingPool, PlatformHints};
use super::selector_index::SelectorIndex;
use super::{FlavorMachines, Kind, Node, NodeClasses, NodePool, Object, Snapshot};
use crate::catalog::{Capacity, Catalog, GKE_CLASS_LABEL};
use crate::k8s::{Labels, Name};
use crate::kueue::ResourceFlavor;
use crate::persistent::tally;

/// A ResourceFlavor and what we know of its machines.
#[derive(Clone, Debug, Default)]
pub struct Flavor {
    pub resource: Arc<ResourceFlavor>,
    pub machines: Arc<FlavorMachines>,
    /// The flavor's machines as its own labels and annotation give them, without this cluster's Nodes and NodePools.
    /// A MultiKueue manager goes by these, since its work runs elsewhere.
    pub declared_machines: Arc<FlavorMachines>,
    /// The Nodes that carry the flavor's labels.
    pub nodes: NodeClasses,
    /// The NodePools that can launch nodes with those labels, by name.
    pools: OrdMap<Name, MatchingPool>,
    pub capacity: Option<Capacity>,
    pub(super) hints: PlatformHints,
}

impl Flavor {
    pub fn name(&self) -> &Name {
        &self.resource.metadata.name
    }

    /// The flavor's machines for a queue that sends its work to other clusters, or for one that runs it here.
    pub fn machines_for(&self, is_multikueue: bool) -> &FlavorMachines {
        if is_multikueue { &self.declared_machines } else { &self.machines }
    }

    pub fn labels(&self) -> &Labels {
        &self.resource.spec.node_labels
    }

    /// Whether the flavor names a Topology, which need not exist.
    pub fn has_topology(&self) -> bool {
        self.resource.spec.topology_name.is_some()
    }

    /// Counts a Node in or out, if it carries the flavor's labels. Returns whether that outdates the flavor's machines,
    /// which it does only if a class of node appears or disappears.
    fn count_node(&mut self, node: &Arc<Node>, present: bool) -> bool {
        self.labels().is_subset(&node.metadata.labels) && self.nodes.count(node, present)
    }

    /// Counts a NodePool in or out. Returns whether it can launch nodes for the flavor, and so outdates its machines.
    fn count_pool(&mut self, pool: &Arc<NodePool>, present: bool, catalog: &Catalog) -> bool {
        if !present {
            return self.pools.remove(&pool.metadata.name).is_some();
        }
        let Some(machines) = pool.machines_for(self.labels(), catalog) else { return false };
        self.pools.insert(pool.metadata.name.clone(), (pool.clone(), machines));
        true
    }
}

/// Every flavor of a cluster.
#[derive(Clone, Debug, Default)]
pub(super) struct FlavorIndex {
    pub by_name: OrdMap<Name, Arc<Flavor>>,
    by_node_labels: SelectorIndex,
    /// Stands in for the flavor of a pod that gets none, and may run on any node. Its hints are those of all the Nodes
    /// and NodePools.
    pub all_nodes: Arc<Flavor>,
    /// How many flavors give each combination of hints.
    hint_counts: OrdMap<PlatformHints, u32>,
    /// How many Nodes list each resource other than cpu and memory.
    pub node_resources: OrdMap<Name, u32>,
    pub surroundings: Surroundings,
}

/// What is known of the cluster as a whole and bears on the machines of every flavor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Surroundings {
    /// The clouds and platforms that the flavors and the settings point to.
    declared_hints: PlatformHints,
    /// `declared_hints`, together with what the Nodes and NodePools point to.
    pub hints: PlatformHints,
    gke_creates_pools: bool,
}

/// What a batch of changes leaves to be done for the flavors.
#[derive(Default)]
pub(super) struct FlavorChanges {
    /// The new and edited flavors. They enter the index together, so that one pass over the Nodes serves them all.
    added: BTreeMap<Name, Arc<ResourceFlavor>>,
    /// The flavors whose machines have to be worked out again.
    outdated: BTreeSet<Name>,
    /// Whether that goes for [`FlavorIndex::all_nodes`] too.
    all_nodes: bool,
    compute_classes: BTreeSet<Name>,
}

impl FlavorChanges {
    /// What an empty snapshot starts with.
    pub fn initial() -> Self {
        Self { all_nodes: true, ..Self::default() }
    }

    pub fn add_compute_class(&mut self, name: &Name) {
        self.compute_classes.insert(name.clone());
    }
}

impl Snapshot {
    pub(super) fn count_node(&mut self, node: &Arc<Node>, present: bool, changes: &mut FlavorChanges) {
        let (node, index) = (&node.classified(&self.catalog), &mut self.flavor_index);
        for name in index.by_node_labels.for_labels(&node.metadata.labels) {
            if index.by_name.get_mut(name).is_some_and(|flavor| Arc::make_mut(flavor).count_node(node, present)) {
                changes.outdated.insert(name.clone());
            }
        }
        changes.all_nodes |= Arc::make_mut(&mut index.all_nodes).count_node(node, present);
        node.class.other_resources.keys().for_each(|resource| tally(&mut index.node_resources, resource, present));
    }

    pub(super) fn count_pool(&mut self, pool: &Arc<NodePool>, present: bool, changes: &mut FlavorChanges) {
        let index = &mut self.flavor_index;
        let count = |flavor: &mut Arc<Flavor>| Arc::make_mut(flavor).count_pool(pool, present, &self.catalog);
        for name in index.by_node_labels.for_new_node(|key| pool.future_label(key)) {
            if index.by_name.get_mut(name).is_some_and(count) {
                changes.outdated.insert(name.clone());
            }
        }
        count(&mut index.all_nodes);
        // Even a pool that can launch nothing tells of its platform.
        changes.all_nodes = true;
    }

    pub(super) fn count_flavor(&mut self, resource: &Arc<ResourceFlavor>, present: bool, changes: &mut FlavorChanges) {
        let (name, index) = (&resource.metadata.name, &mut self.flavor_index);
        if present {
            changes.added.insert(name.clone(), resource.clone());
        } else if let Some(flavor) = index.by_name.remove(name) {
            index.by_node_labels.count(name, &flavor.labels().requirements(), false);
            tally(&mut index.hint_counts, &flavor.hints, false);
        } else {
            changes.added.remove(name);
        }
    }

    /// Starts the index afresh for a new catalog, which may give Nodes another class and pools other machines.
    pub(super) fn recount_flavors(&mut self, changes: &mut FlavorChanges) {
        let old = std::mem::take(&mut self.flavor_index);
        changes.added.extend(old.by_name.values().map(|flavor| (flavor.name().clone(), flavor.resource.clone())));
        changes.all_nodes = true;
        let machines: Vec<Object> = self.of_kind(Kind::Node).chain(self.of_kind(Kind::NodePool)).cloned().collect();
        for object in &machines {
            match object {
                Object::Node(node) => self.count_node(node, true, changes),
                Object::NodePool(pool) => self.count_pool(pool, true, changes),
                _ => {}
            }
        }
    }

    /// Enters the added flavors, and works out again the machines of those that `changes` can have altered.
    pub(super) fn refresh_flavors(&mut self, changes: FlavorChanges) {
        let FlavorChanges { added, mut outdated, mut all_nodes, compute_classes } = changes;
        if !added.is_empty() {
            outdated.extend(added.keys().cloned());
            self.add_flavors(added);
        }
        if all_nodes {
            Arc::make_mut(&mut self.flavor_index.all_nodes).hints = self.hints_of_nodes_and_pools();
        }
        let surroundings = self.find_surroundings();
        if surroundings != std::mem::replace(&mut self.flavor_index.surroundings, surroundings) {
            outdated.extend(self.flavor_index.by_name.keys().cloned());
            all_nodes = true;
        } else if !compute_classes.is_empty() {
            let selects_one = |flavor: &&Flavor| {
                flavor.labels().get(GKE_CLASS_LABEL).is_some_and(|class| compute_classes.contains(class))
            };
            outdated.extend(self.flavors().filter(selects_one).map(|flavor| flavor.name().clone()));
        }

        for name in outdated {
            if let Some(flavor) = self.flavor(&name).map(|flavor| self.with_current_machines(flavor)) {
                self.flavor_index.by_name.insert(name, flavor);
            }
        }
        if all_nodes {
            self.flavor_index.all_nodes = self.with_current_machines(self.all_nodes());
        }
    }

    /// Enters flavors into the index, each with its Nodes and pools but not yet with its machines.
    fn add_flavors(&mut self, resources: BTreeMap<Name, Arc<ResourceFlavor>>) {
        let (mut flavors, mut by_node_labels) = (BTreeMap::new(), SelectorIndex::default());
        for (name, resource) in resources {
            let (labels, hints) = (&resource.spec.node_labels, PlatformHints::of_flavor(&resource, &self.base_catalog));
            for index in [&mut by_node_labels, &mut self.flavor_index.by_node_labels] {
                index.count(&name, &labels.requirements(), true);
            }
            tally(&mut self.flavor_index.hint_counts, &hints, true);
            flavors
                .insert(name, Flavor { capacity: Capacity::of_labels(labels), hints, resource, ..Flavor::default() });
        }
        for node in self.all_nodes().nodes.all() {
            for name in by_node_labels.for_labels(&node.metadata.labels) {
                if let Some(flavor) = flavors.get_mut(name) {
                    flavor.count_node(node, true);
                }
            }
        }
        for pool in self.node_pools() {
            for name in by_node_labels.for_new_node(|key| pool.future_label(key)) {
                if let Some(flavor) = flavors.get_mut(name) {
                    flavor.count_pool(pool, true, &self.catalog);
                }
            }
        }
        self.flavor_index.by_name.extend(flavors.into_iter().map(|(name, flavor)| (name, Arc::new(flavor))));
    }

    fn hints_of_nodes_and_pools(&self) -> PlatformHints {
        let of_nodes = self.all_nodes().nodes.iter().map(|class| PlatformHints::of_node(class, &self.catalog));
        let of_pools = self.node_pools().map(|pool| PlatformHints::of_platform(pool.platform));
        of_nodes.chain(of_pools).fold(PlatformHints::default(), PlatformHints::and)
    }

    fn find_surroundings(&self) -> Surroundings {
        let given = PlatformHints::of_platform(self.settings.platform);
        let declared_hints = self.flavor_index.hint_counts.keys().copied().fold(given, PlatformHints::and);
        Surroundings {
            declared_hints,
            hints: declared_hints.and(self.all_nodes().hints),
            gke_creates_pools: self.provisioners(false).gke_creates_pools,
        }
    }

    fn with_current_machines(&self, flavor: &Flavor) -> Arc<Flavor> {
        let Surroundings { declared_hints, hints, gke_creates_pools } = self.flavor_index.surroundings;
        let here = MachineResolver {
            catalog: &self.catalog,
            platform: self.settings.platform,
            hints,
            compute_class: self.compute_class(flavor.labels()),
            gke_creates_pools,
            nodes: &flavor.nodes,
        };
        let elsewhere =
            MachineResolver { hints: declared_hints, compute_class: None, nodes: &NodeClasses::default(), ..here };
        let machines = Arc::new(here.resolve(&flavor.resource, flavor.pools.values().cloned().collect()));
        let declared = elsewhere.resolve(&flavor.resource, Vec::new());
        let declared_machines = if declared == *machines { machines.clone() } else { Arc::new(declared) };
        Arc::new(Flavor { machines, declared_machines, ..flavor.clone() })
    }
}
