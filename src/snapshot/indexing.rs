//! Keeps a snapshot's indexes, and each flavor's machines, in step with its objects.

use std::sync::Arc;

use super::flavor_machines::{MachineResolver, PlatformHints};
use super::node::{Node, NodeClasses};
use super::{Flavor, Kind, Object, Snapshot};
use crate::catalog::{Capacity, Catalog};
use crate::k8s::{Labels, Name};
use crate::kueue::ResourceFlavor;

/// The flavors whose machines have to be worked out again after a change.
#[derive(Default)]
pub(super) struct Outdated {
    every_flavor: bool,
    flavors: Vec<Name>,
    /// The stand-in flavor that has all of the cluster's nodes.
    all_nodes: bool,
}

impl Outdated {
    pub fn everything() -> Self {
        Self { every_flavor: true, flavors: Vec::new(), all_nodes: true }
    }

    fn is_empty(&self) -> bool {
        !self.every_flavor && !self.all_nodes && self.flavors.is_empty()
    }
}

/// The labels of an object that is a Node. Anything else counts as having none.
fn labels_of_node(object: Option<&Object>) -> &Labels {
    static NONE: Labels = Labels::EMPTY;
    if let Some(Object::Node(node)) = object { &node.metadata.labels } else { &NONE }
}

impl Snapshot {
    /// Brings the indexes up to date after `old` was replaced by `new`. Either may be absent.
    pub(super) fn index(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let (mut outdated, mut has_new_catalog) = (Outdated::default(), false);
        let gke_created_pools = self.provisioners(false).gke_creates_pools;
        self.node_labels.replace(labels_of_node(old), labels_of_node(new));
        for (object, present) in [(old, false), (new, true)] {
            let Some(object) = object else { continue };
            self.references.count(object, present);
            self.provisioner_signs.count(object, present);
            self.quota_totals.count(object, present);
            match object {
                Object::ClusterQueue(queue) => self.cohort_index.count_queue(queue, present),
                // An edited Cohort is replaced in one step, so that its members move only if its root changes.
                Object::Cohort(cohort) if present || new.is_none() => {
                    self.cohort_index.replace_cohort(&cohort.metadata.name, present.then_some(cohort));
                }
                Object::FlavorPolicy(policy) => self.count_policy(policy, present),
                Object::Node(node) => self.count_node(node, present, &mut outdated),
                Object::ResourceFlavor(resource) => {
                    self.count_flavor(resource, present);
                    outdated.flavors.push(resource.metadata.name.clone());
                }
                Object::NodePool(_) | Object::ComputeClass(_) => outdated = Outdated::everything(),
                Object::MachineFamily(_) => {
                    has_new_catalog = true;
                    outdated = Outdated::everything();
                }
                _ => {}
            }
        }
        if gke_created_pools != self.provisioners(false).gke_creates_pools {
            outdated = Outdated::everything();
        }
        if has_new_catalog {
            self.rebuild_catalog();
        }
        if !outdated.is_empty() {
            self.refresh(&outdated);
        }
    }

    /// Counts a Node in or out of the flavors whose labels it carries. A flavor is outdated only if that makes a class
    /// of node appear or disappear.
    fn count_node(&mut self, node: &Arc<Node>, present: bool, outdated: &mut Outdated) {
        let node = &node.classified(&self.catalog);
        let carried = self.flavors().filter(|flavor| flavor.labels().is_subset(&node.metadata.labels));
        let names: Vec<Name> = carried.map(|flavor| flavor.name().clone()).collect();
        let count = |flavor: &mut Arc<Flavor>| Arc::make_mut(flavor).nodes.count(node, present);
        for name in names {
            if self.flavors.get_mut(&name).is_some_and(count) {
                outdated.flavors.push(name);
            }
        }
        outdated.all_nodes |= count(&mut self.all_nodes);
    }

    fn count_flavor(&mut self, resource: &Arc<ResourceFlavor>, present: bool) {
        let labels = &resource.spec.node_labels;
        if !present {
            self.flavors.remove(&resource.metadata.name);
            return;
        }
        let mut flavor =
            Flavor { resource: resource.clone(), capacity: Capacity::of_labels(labels), ..Flavor::default() };
        flavor.hints = PlatformHints::of_flavor(resource, &self.base_catalog);
        for node in self.all_nodes.nodes.all().filter(|node| labels.is_subset(&node.metadata.labels)) {
            flavor.nodes.count(node, true);
        }
        self.flavors.insert(resource.metadata.name.clone(), Arc::new(flavor));
    }

    /// Adds the MachineFamilies to the base catalog. One that cannot be resolved adds nothing, and the rules report it.
    fn rebuild_catalog(&mut self) {
        let (families, types): (Vec<_>, Vec<_>) = (self.of_kind(Kind::MachineFamily))
            .filter_map(|object| match object {
                Object::MachineFamily(family) => family.spec.resolve(&family.metadata.name, &self.base_catalog).ok(),
                _ => None,
            })
            .unzip();
        let catalog = match families.is_empty() {
            true => self.base_catalog.clone(),
            false => Arc::new(self.base_catalog.extended(families, types.concat())),
        };
        let old = std::mem::replace(&mut self.catalog, catalog);
        let selectors =
            |catalog: &Catalog| Vec::from_iter(catalog.families_with_selectors().map(|one| one.selector.clone()));
        if selectors(&old) != selectors(&self.catalog) {
            self.recount_nodes();
        }
    }

    /// Counts every Node again, because the selectors that decide its class have changed.
    fn recount_nodes(&mut self) {
        let emptied = |flavor: &Flavor| Arc::new(Flavor { nodes: NodeClasses::default(), ..flavor.clone() });
        self.flavors = self.flavors().map(|flavor| (flavor.name().clone(), emptied(flavor))).collect();
        self.all_nodes = emptied(&self.all_nodes);
        for object in self.of_kind(Kind::Node).cloned().collect::<Vec<_>>() {
            if let Object::Node(node) = object {
                self.count_node(&node, true, &mut Outdated::default());
            }
        }
    }

    /// Works out again the machines of the `outdated` flavors, or of all flavors if the cluster's platform has changed.
    pub(super) fn refresh(&mut self, outdated: &Outdated) {
        let pools = self.of_kind(Kind::NodePool);
        let pools: Vec<_> = pools
            .filter_map(|object| if let Object::NodePool(pool) = object { Some(pool.clone()) } else { None })
            .collect();
        let given = PlatformHints::of_platform(self.settings.platform);
        let declared_hints = self.flavors().map(|flavor| flavor.hints).fold(given, PlatformHints::and);
        let nodes = self.all_nodes.nodes.iter().map(|class| PlatformHints::of_node(class, &self.catalog));
        let hints = nodes
            .chain(pools.iter().map(|pool| PlatformHints::of_platform(pool.platform)))
            .fold(declared_hints, PlatformHints::and);
        let platform_changed = (declared_hints, hints) != (self.declared_hints, self.hints);
        (self.declared_hints, self.hints) = (declared_hints, hints);

        let (catalog, platform) = (&*self.catalog, self.settings.platform);
        let gke_creates_pools = self.provisioners(false).gke_creates_pools;
        let renewed = |flavor: &Flavor| {
            let (compute_class, nodes) = (self.compute_class(flavor.labels()), &flavor.nodes);
            let here =
                MachineResolver { catalog, platform, hints, pools: &pools, compute_class, gke_creates_pools, nodes };
            let elsewhere = MachineResolver {
                hints: declared_hints,
                pools: &[],
                compute_class: None,
                nodes: &NodeClasses::default(),
                ..here
            };
            let (machines, declared_machines) = (here.resolve(&flavor.resource), elsewhere.resolve(&flavor.resource));
            let machines = Arc::new(machines);
            let declared_machines =
                if declared_machines == *machines { machines.clone() } else { Arc::new(declared_machines) };
            Arc::new(Flavor { machines, declared_machines, ..flavor.clone() })
        };
        let is_outdated =
            |flavor: &&Flavor| platform_changed || outdated.every_flavor || outdated.flavors.contains(flavor.name());
        let flavors: Vec<_> = self.flavors().filter(is_outdated).map(renewed).collect();
        if platform_changed || outdated.all_nodes {
            self.all_nodes = renewed(&self.all_nodes);
        }
        self.flavors.extend(flavors.into_iter().map(|flavor| (flavor.name().clone(), flavor)));
    }
}
