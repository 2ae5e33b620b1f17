//! The cluster at one moment, indexed for reviews. Each flavor's machines are recomputed on a change, not on a read.
//!
//! Its maps are persistent: a clone costs nothing, and a change copies only the path to what changed. So one writer
//! keeps a snapshot current and publishes clones, and a review sees one of them from start to finish.

mod access;
mod baseline;
mod batch;
mod cohorts;
mod compute_class;
mod counting;
mod daemon_sets;
mod dependencies;
mod flavor_gpus;
mod flavor_machines;
mod flavors;
mod gpu_baseline;
mod inactivity;
mod indexing;
mod management;
mod newer_cpus;
mod node;
mod node_labels;
mod node_match;
mod node_pool;
mod object;
mod policies;
mod priority;
mod profile;
mod provisioners;
mod quota_totals;
mod racks;
mod selector_index;
mod settings;
mod sharing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

pub use access::Access;
pub use baseline::{EffectiveBaseline, SourcedBaseline};
pub use batch::Batch;
pub use counting::{ClaimFault, RequestOrigin};
pub use daemon_sets::DaemonSets;
pub use flavor_gpus::{FlavorGpus, GpuNodes};
pub use flavor_machines::{FlavorMachines, MachineSource, annotated_machines};
pub use flavors::Flavor;
pub use gpu_baseline::EffectiveGpuBaseline;
pub use inactivity::InactiveCause;
pub use management::Unmanaged;
pub use newer_cpus::asked_for as newer_cpus_asked_for;
pub use node::{CpuEvidence, Node, NodeClass, NodeClasses};
pub use node_labels::NodeLabels;
pub use node_pool::{BASELINE_REQUIREMENT, NodePool, is_karpenter_label, is_kubernetes_label};
pub use object::{Key, Kind, Namespace, Object, Policy};
pub use priority::Priority;
pub use profile::Profile;
pub use provisioners::{Provisioners, is_managed_label};
pub use racks::{DiscoveredNodes, Racks};
pub use selector_index::FutureLabel;
pub use settings::{ConfigMapName, Settings};
pub use sharing::{Coupling, Tree, borrowed_before_own};

use crate::catalog::{Catalog, Clouds, Platform};
use crate::k8s::{Labels, Name, RuntimeClass};
use crate::kueue::{AdmissionCheck, ClusterQueue, Cohort, Configuration, LocalQueue, Topology, TopologySpec};
use cohorts::CohortIndex;
use dependencies::ReferenceIndex;
use flavors::{FlavorChanges, FlavorIndex};
use policies::PolicyIndex;
use provisioners::ProvisionerSigns;
use quota_totals::QuotaTotals;

#[derive(Clone, Debug)]
pub struct Snapshot {
    settings: Arc<Settings>,
    /// The built-in catalog with any overlay files.
    base_catalog: Arc<Catalog>,
    /// `base_catalog` with the cluster's MachineFamilies added.
    catalog: Arc<Catalog>,
    /// Every object, by kind, namespace and name. A cluster-scoped object has the empty namespace.
    objects: OrdMap<Kind, OrdMap<Name, OrdMap<Name, Object>>>,
    /// The kinds that a cluster was asked for. It is empty if the objects come from files alone.
    access: OrdMap<Kind, Access>,
    flavor_index: FlavorIndex,
    node_labels: NodeLabels,
    cohort_index: CohortIndex,
    quota_totals: QuotaTotals,
    references: ReferenceIndex,
    policy_index: PolicyIndex,
    /// The ClusterQueues whose own annotations set a baseline.
    queues_with_own_baseline: OrdSet<Name>,
    provisioner_signs: ProvisionerSigns,
    daemon_sets: DaemonSets,
    /// How many PriorityClasses with `globalDefault` have each value.
    default_priorities: OrdMap<i32, u32>,
    /// The DeviceClasses that provide each extended resource.
    device_classes_by_resource: OrdMap<Name, OrdSet<Name>>,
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
            access: OrdMap::new(),
            flavor_index: FlavorIndex::default(),
            node_labels: NodeLabels::default(),
            cohort_index: CohortIndex::default(),
            quota_totals: QuotaTotals::default(),
            references: ReferenceIndex::default(),
            policy_index: PolicyIndex::default(),
            queues_with_own_baseline: OrdSet::new(),
            provisioner_signs: ProvisionerSigns::default(),
            daemon_sets: DaemonSets::default(),
            default_priorities: OrdMap::new(),
            device_classes_by_resource: OrdMap::new(),
            label_keys: imbl::HashMap::new(),
        };
        snapshot.refresh_flavors(FlavorChanges::initial());
        snapshot
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The machine catalog, with the cluster's MachineFamilies added.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The machine catalog without the cluster's MachineFamilies. A MachineFamily's `like` is looked up here.
    pub fn base_catalog(&self) -> &Catalog {
        &self.base_catalog
    }

    /// The clouds that the cluster is known to be in.
    pub fn clouds(&self) -> Clouds {
        self.flavor_index.surroundings.hints.clouds
    }

    /// The platform that `--platform` names, or else the only one that the cluster's objects point to.
    pub fn platform(&self) -> Option<Platform> {
        self.settings.platform.or(self.flavor_index.surroundings.hints.platform())
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flat_map(OrdMap::values).flat_map(OrdMap::values)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(OrdMap::values).flat_map(OrdMap::values)
    }

    pub fn in_namespace(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).and_then(|namespaces| namespaces.get(namespace)).into_iter().flat_map(OrdMap::values)
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.find(key.kind, key.namespace.as_deref().unwrap_or_default(), &key.name)
    }

    fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.objects.get(&kind)?.get(namespace)?.get(name)
    }

    accessors!(ClusterQueue, ClusterQueue, queue, queues);
    accessors!(Cohort, Cohort, cohort, cohorts);
    accessors!(AdmissionCheck, AdmissionCheck, admission_check);
    accessors!(FlavorPolicy, Policy, stored_policy, stored_policies);
    accessors!(Topology, Topology, topology);
    accessors!(Namespace, Namespace, namespace);
    accessors!(RuntimeClass, RuntimeClass, runtime_class);

    /// Kueue's settings, if they are known.
    pub fn kueue_configuration(&self) -> Option<&Configuration> {
        let object = self.in_namespace(Kind::Configuration, "").next()?;
        if let Object::Configuration(configuration) = object { Some(configuration) } else { None }
    }

    fn node_pools(&self) -> impl Iterator<Item = &Arc<NodePool>> {
        let objects = self.of_kind(Kind::NodePool);
        objects.filter_map(|object| if let Object::NodePool(pool) = object { Some(pool) } else { None })
    }

    /// The first DeviceClass by name that provides an extended resource.
    fn device_class_providing(&self, resource: &str) -> Option<&Name> {
        self.device_classes_by_resource.get(resource)?.get_min()
    }

    /// A Namespace's labels, including the name label that the API server adds and that a file leaves out.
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

    pub fn flavor(&self, name: &str) -> Option<&Flavor> {
        self.flavor_index.by_name.get(name).map(|flavor| &**flavor)
    }

    pub fn flavors(&self) -> impl Iterator<Item = &Flavor> {
        self.flavor_index.by_name.values().map(|flavor| &**flavor)
    }

    /// The Topology that a flavor names, if it names one and that is known.
    pub fn topology_of(&self, flavor: &Flavor) -> Option<&TopologySpec> {
        Some(&self.topology(flavor.resource.spec.topology_name.as_ref()?)?.spec)
    }

    /// Whether every flavor of the queue has a topology. Kueue then places pods by it without being asked.
    pub fn has_only_topology_flavors(&self, queue: &ClusterQueue) -> bool {
        let mut flavors = queue.resource_groups.iter().flat_map(|group| &group.flavors).peekable();
        flavors.peek().is_some() && flavors.all(|quotas| self.flavor(&quotas.name).is_some_and(Flavor::has_topology))
    }

    /// A stand-in flavor with no labels, whose machines are those of the whole cluster.
    pub fn all_nodes(&self) -> &Flavor {
        &self.flavor_index.all_nodes
    }

    /// Whether any Node lists `resource`, which is neither cpu nor memory, as allocatable.
    pub fn any_node_lists(&self, resource: &str) -> bool {
        self.flavor_index.node_resources.contains_key(resource)
    }

    pub fn node_labels(&self) -> &NodeLabels {
        &self.node_labels
    }

    /// Whether the queue sends its work to other clusters, so that this cluster's Nodes say nothing of where it runs.
    pub fn is_multikueue(&self, queue: &ClusterQueue) -> bool {
        let mut checks = queue.admission_checks.iter().filter_map(|check| self.admission_check(&check.name));
        checks.any(|check| check.spec.is_multikueue())
    }
}
