//! The cluster at one moment, indexed for reviews. Each flavor's machines are recomputed on a change, not on a read.
//!
//! Its maps are persistent: a clone costs nothing, and a change copies only the path to what changed. So one writer
//! keeps a snapshot current and publishes clones, and a review sees one of them from start to finish.

mod baseline;
mod cohorts;
mod flavor_machines;
mod node;
mod node_pool;
mod object;
mod profile;
mod quota;
mod settings;
mod sharing;

use std::sync::Arc;

use imbl::OrdMap;

pub use baseline::EffectiveBaseline;
pub use flavor_machines::{FlavorMachines, MachineSource, annotated_machines};
pub use node::NodeClasses;
pub use node_pool::{BASELINE_REQUIREMENT, NodePool, is_karpenter_label};
pub use object::{Key, Kind, Namespace, Object, Policy};
pub use profile::{Device, Profile};
pub use settings::Settings;
pub use sharing::{Coupling, Tree, borrowed_before_own};

use crate::catalog::{Capacity, Catalog, Clouds, Platform};
use crate::k8s::{Labels, Name};
use crate::kueue::{AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor};
use cohorts::CohortIndex;
use flavor_machines::{MachineResolver, PlatformHints};
use node::Node;

/// A ResourceFlavor and what we know of its machines.
#[derive(Clone, Debug, Default)]
pub struct Flavor {
    pub resource: Arc<ResourceFlavor>,
    pub machines: Arc<FlavorMachines>,
    /// The same without this cluster's Nodes and NodePools, for a MultiKueue manager, whose work runs elsewhere.
    pub declared_machines: Arc<FlavorMachines>,
    /// The Nodes that carry its labels.
    pub nodes: NodeClasses,
    pub capacity: Option<Capacity>,
    hints: PlatformHints,
}

impl Flavor {
    pub fn name(&self) -> &Name {
        &self.resource.metadata.name
    }

    /// What is behind it, for a queue whose work runs in other clusters or in this one.
    pub fn machines_for(&self, is_multikueue: bool) -> &FlavorMachines {
        if is_multikueue { &self.declared_machines } else { &self.machines }
    }

    pub fn labels(&self) -> &Labels {
        &self.resource.spec.node_labels
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    settings: Arc<Settings>,
    /// Before MachineFamilies.
    base_catalog: Arc<Catalog>,
    catalog: Arc<Catalog>,
    /// By kind, namespace (empty for none) and name.
    objects: OrdMap<Kind, OrdMap<Name, OrdMap<Name, Object>>>,
    flavors: OrdMap<Name, Arc<Flavor>>,
    /// Stands in for the flavor of a pod that gets none, and may run on any node.
    all_nodes: Arc<Flavor>,
    cohort_index: CohortIndex,
    /// In flavors and settings; then in those, Nodes and NodePools.
    declared_hints: PlatformHints,
    hints: PlatformHints,
    /// One copy of each long label key for all Nodes to share.
    label_keys: imbl::HashMap<Name, Name>,
}

/// A method that finds a cluster-scoped object by name, and optionally one that lists them.
macro_rules! accessors {
    ($variant:ident, $type:ty, $one:ident $(, $all:ident)?) => {
        pub fn $one(&self, name: &str) -> Option<&$type> {
            if let Object::$variant(object) = self.find(Kind::$variant, "", name)? { Some(object) } else { None }
        }
        $(pub fn $all(&self) -> impl Iterator<Item = &$type> {
            let objects = self.of_kind(Kind::$variant);
            objects.filter_map(|object| if let Object::$variant(object) = object { Some(&**object) } else { None })
        })?
    };
}

impl Snapshot {
    pub fn new(catalog: Arc<Catalog>, settings: Settings) -> Self {
        let mut snapshot = Self {
            settings: Arc::new(settings),
            base_catalog: catalog.clone(),
            catalog,
            objects: OrdMap::new(),
            flavors: OrdMap::new(),
            all_nodes: Arc::default(),
            cohort_index: CohortIndex::default(),
            declared_hints: PlatformHints::default(),
            hints: PlatformHints::default(),
            label_keys: imbl::HashMap::new(),
        };
        snapshot.refresh(|_| true);
        snapshot
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// With the MachineFamilies in it.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Without them: what a MachineFamily may be like.
    pub fn base_catalog(&self) -> &Catalog {
        &self.base_catalog
    }

    /// The clouds that the cluster is known to be in.
    pub fn clouds(&self) -> Clouds {
        self.hints.clouds
    }

    /// As given or detected. None if several or none have left a trace.
    pub fn platform(&self) -> Option<Platform> {
        self.settings.platform.or(self.hints.platform())
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flat_map(OrdMap::values).flat_map(OrdMap::values)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(OrdMap::values).flat_map(OrdMap::values)
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.find(key.kind, key.namespace.as_deref().unwrap_or_default(), &key.name)
    }

    fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.objects.get(&kind)?.get(namespace)?.get(name)
    }

    accessors!(ClusterQueue, ClusterQueue, queue, queues);
    accessors!(Cohort, Cohort, cohort, cohorts);
    accessors!(AdmissionCheck, AdmissionCheck, admission_check, admission_checks);
    accessors!(Namespace, Namespace, namespace);

    /// With the label that the API server adds to every Namespace, which a file leaves out.
    pub fn namespace_labels(&self, name: &str) -> Labels {
        let written = self.namespace(name).into_iter().flat_map(|namespace| namespace.metadata.labels.iter());
        let written = written.map(|(key, value)| (key.clone(), value.clone()));
        std::iter::once(("kubernetes.io/metadata.name".into(), name.into())).chain(written).collect()
    }

    pub fn local_queue(&self, namespace: &str, name: &str) -> Option<&LocalQueue> {
        if let Object::LocalQueue(queue) = self.find(Kind::LocalQueue, namespace, name)? { Some(queue) } else { None }
    }

    pub fn local_queue_names(&self, namespace: &str) -> impl Iterator<Item = &str> {
        let queues = self.objects.get(&Kind::LocalQueue).and_then(|namespaces| namespaces.get(namespace));
        queues.into_iter().flat_map(OrdMap::keys).map(Name::as_str)
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        let objects = self.of_kind(Kind::FlavorPolicy);
        objects.filter_map(|object| if let Object::FlavorPolicy(policy) = object { Some(&**policy) } else { None })
    }

    pub fn policies_for<'a>(&'a self, queue: &ClusterQueue) -> impl Iterator<Item = &'a Policy> {
        self.policies().filter(|policy| policy.selector.matches(&queue.metadata.labels))
    }

    pub fn flavor(&self, name: &str) -> Option<&Flavor> {
        self.flavors.get(name).map(|flavor| &**flavor)
    }

    pub fn flavors(&self) -> impl Iterator<Item = &Flavor> {
        self.flavors.values().map(|flavor| &**flavor)
    }

    pub fn all_nodes(&self) -> &Flavor {
        &self.all_nodes
    }

    /// Whether the queue sends its work to other clusters, so that this one's Nodes say nothing of it.
    pub fn is_multikueue(&self, queue: &ClusterQueue) -> bool {
        let mut checks = queue.admission_checks.iter().filter_map(|check| self.admission_check(&check.name));
        checks.any(|check| check.spec.is_multikueue())
    }

    /// This snapshot with `object` added or replaced.
    pub fn with(&self, object: Object) -> Self {
        let mut next = self.clone();
        next.insert(object);
        next
    }

    /// Adds or replaces an object. False if nothing that we use has changed, as with a Node's heartbeat.
    pub fn insert(&mut self, mut object: Object) -> bool {
        let key = object.key();
        if self.get(&key) == Some(&object) {
            return false;
        }
        if let Object::Node(node) = &mut object {
            Arc::make_mut(node).metadata.labels.share_keys(&mut self.label_keys);
        }
        let namespace = self.objects.entry(key.kind).or_default().entry(key.namespace.unwrap_or_default()).or_default();
        let old = namespace.insert(key.name, object.clone());
        self.index(old.as_ref(), Some(&object));
        true
    }

    /// False if there was no such object.
    pub fn remove(&mut self, key: &Key) -> bool {
        let namespace = key.namespace.as_deref().unwrap_or_default();
        let Some(namespaces) = self.objects.get_mut(&key.kind) else { return false };
        let Some(old) = namespaces.get_mut(namespace).and_then(|objects| objects.remove(&key.name)) else {
            return false;
        };
        if namespaces.get(namespace).is_some_and(OrdMap::is_empty) {
            namespaces.remove(namespace);
        }
        self.index(Some(&old), None);
        true
    }

    fn index(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let mut stale: Vec<Name> = Vec::new();
        let mut all_stale = false;
        for (object, present) in old.map(|old| (old, false)).into_iter().chain(new.map(|new| (new, true))) {
            match object {
                Object::ClusterQueue(queue) => self.cohort_index.count_queue(queue, present),
                Object::Cohort(cohort) if present || new.is_none() => {
                    self.cohort_index.replace_cohort(&cohort.metadata.name, present.then_some(cohort));
                }
                Object::Node(node) => stale.extend(self.count_node(node, present)),
                Object::ResourceFlavor(resource) => {
                    self.count_flavor(resource, present);
                    stale.push(resource.metadata.name.clone());
                }
                Object::NodePool(_) => all_stale = true,
                Object::MachineFamily(_) => {
                    self.rebuild_catalog();
                    all_stale = true;
                }
                _ => {}
            }
        }
        if all_stale || !stale.is_empty() {
            self.refresh(|flavor| all_stale || stale.contains(flavor.name()));
        }
    }

    /// Returns the flavors for which a class of node has appeared or disappeared.
    fn count_node(&mut self, node: &Node, present: bool) -> Vec<Name> {
        let carried = self.flavors().filter(|flavor| flavor.labels().is_subset(&node.metadata.labels));
        let mut names: Vec<Name> = carried.map(|flavor| flavor.name().clone()).collect();
        let count = |flavor: &mut Arc<Flavor>| Arc::make_mut(flavor).nodes.count(&node.class, present);
        names.retain(|name| self.flavors.get_mut(name).is_some_and(count));
        names.extend(count(&mut self.all_nodes).then(Name::default));
        names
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
        for object in self.of_kind(Kind::Node) {
            if let Object::Node(node) = object
                && labels.is_subset(&node.metadata.labels)
            {
                flavor.nodes.count(&node.class, true);
            }
        }
        self.flavors.insert(resource.metadata.name.clone(), Arc::new(flavor));
    }

    /// A MachineFamily that cannot be resolved adds nothing; the rules report it.
    fn rebuild_catalog(&mut self) {
        let (families, types): (Vec<_>, Vec<_>) = (self.of_kind(Kind::MachineFamily))
            .filter_map(|object| match object {
                Object::MachineFamily(family) => family.spec.resolve(&family.metadata.name, &self.base_catalog).ok(),
                _ => None,
            })
            .unzip();
        self.catalog = match families.is_empty() {
            true => self.base_catalog.clone(),
            false => Arc::new(self.base_catalog.extended(families, types.concat())),
        };
    }

    /// Works out again what is behind the flavors that are `stale`, or behind all if the cluster's platform has changed.
    fn refresh(&mut self, stale: impl Fn(&Flavor) -> bool) {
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
        let moved = (declared_hints, hints) != (self.declared_hints, self.hints);
        (self.declared_hints, self.hints) = (declared_hints, hints);

        let (catalog, platform) = (&*self.catalog, self.settings.platform);
        let renewed = |flavor: &Flavor| {
            let here = MachineResolver { catalog, platform, hints, pools: &pools, nodes: &flavor.nodes };
            let elsewhere =
                MachineResolver { hints: declared_hints, pools: &[], nodes: &NodeClasses::default(), ..here };
            let (machines, declared_machines) = (here.resolve(&flavor.resource), elsewhere.resolve(&flavor.resource));
            let machines = Arc::new(machines);
            let declared_machines =
                if declared_machines == *machines { machines.clone() } else { Arc::new(declared_machines) };
            Arc::new(Flavor { machines, declared_machines, ..flavor.clone() })
        };
        let flavors: Vec<_> = self.flavors().filter(|flavor| moved || stale(flavor)).map(renewed).collect();
        if moved || stale(&self.all_nodes) {
            self.all_nodes = renewed(&self.all_nodes);
        }
        self.flavors.extend(flavors.into_iter().map(|flavor| (flavor.name().clone(), flavor)));
    }
}
