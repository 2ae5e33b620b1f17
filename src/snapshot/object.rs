//! The kinds of object that a snapshot holds for the rules to read, and how each is read from JSON.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::compute_class::ComputeClass;
use super::node::Node;
use super::node_pool::NodePool;
use crate::crd::{self, FlavorPolicySpec, MachineFamilySpec};
use crate::finding::ObjectRef;
use crate::k8s::{
    DeviceClass, LimitRange, Metadata, Name, ParseError, PriorityClass, ResourceClaimTemplate, RuntimeClass, Selector,
    from_json,
};
use crate::kueue::{
    self, AdmissionCheck, Bare, ClusterQueue, Cohort, Configuration, LocalQueue, MultiKueueConfig, Resource,
    ResourceFlavor, Topology,
};
use crate::workload::{DaemonSet, Owner, Runtime, WorkloadKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    MachineFamily,
    FlavorPolicy,
    Namespace,
    Node,
    NodePool,
    ComputeClass,
    Topology,
    ResourceFlavor,
    AdmissionCheck,
    Cohort,
    ClusterQueue,
    LocalQueue,
    /// Kueue's settings. A cluster keeps them in the ConfigMap that [`super::Settings::kueue_config`] names.
    Configuration,
    WorkloadPriorityClass,
    PriorityClass,
    LimitRange,
    RuntimeClass,
    DeviceClass,
    ResourceClaimTemplate,
    ProvisioningRequestConfig,
    MultiKueueConfig,
    MultiKueueCluster,
    DaemonSet,
    /// The two kinds of runtime are not watched. One is read when a TrainJob names it.
    TrainingRuntime,
    ClusterTrainingRuntime,
    /// A workload that is the controller of another. It is not watched, and is read when its child's review needs it.
    Workload(&'static WorkloadKind),
}

impl Kind {
    pub const WATCHED: [Self; 23] = [
        Self::MachineFamily,
        Self::FlavorPolicy,
        Self::Namespace,
        Self::Node,
        Self::NodePool,
        Self::ComputeClass,
        Self::Topology,
        Self::ResourceFlavor,
        Self::AdmissionCheck,
        Self::Cohort,
        Self::ClusterQueue,
        Self::LocalQueue,
        Self::Configuration,
        Self::WorkloadPriorityClass,
        Self::PriorityClass,
        Self::LimitRange,
        Self::RuntimeClass,
        Self::DeviceClass,
        Self::ResourceClaimTemplate,
        Self::ProvisioningRequestConfig,
        Self::MultiKueueConfig,
        Self::MultiKueueCluster,
        Self::DaemonSet,
    ];

    /// The kind of a document that belongs in a snapshot. Workloads do not: see [`WorkloadKind::of`].
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::in_group(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    pub fn in_group(group: &str, kind: &str) -> Option<Self> {
        let mut kinds = Self::WATCHED.into_iter().chain([Self::TrainingRuntime, Self::ClusterTrainingRuntime]);
        let written_group =
            |known: Self| if known == Self::Configuration { kueue::CONFIGURATION_GROUP } else { known.group() };
        kinds.find(|known| known.name() == kind && written_group(*known) == group)
    }

    /// The kind's name, and the API group and plural under which a cluster serves it.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        const TRAINER: &str = "trainer.kubeflow.org";
        const DEVICES: &str = "resource.k8s.io";
        match self {
            Self::MachineFamily => ("MachineFamily", crd::GROUP, "machinefamilies"),
            Self::FlavorPolicy => ("FlavorPolicy", crd::GROUP, "flavorpolicies"),
            Self::Namespace => ("Namespace", "", "namespaces"),
            Self::Node => ("Node", "", "nodes"),
            Self::NodePool => ("NodePool", "karpenter.sh", "nodepools"),
            Self::ComputeClass => ("ComputeClass", "cloud.google.com", "computeclasses"),
            Self::Topology => ("Topology", kueue::GROUP, "topologies"),
            Self::ResourceFlavor => ("ResourceFlavor", kueue::GROUP, "resourceflavors"),
            Self::AdmissionCheck => ("AdmissionCheck", kueue::GROUP, "admissionchecks"),
            Self::Cohort => ("Cohort", kueue::GROUP, "cohorts"),
            Self::ClusterQueue => ("ClusterQueue", kueue::GROUP, "clusterqueues"),
            Self::LocalQueue => ("LocalQueue", kueue::GROUP, "localqueues"),
            Self::Configuration => ("Configuration", "", "configmaps"),
            Self::WorkloadPriorityClass => ("WorkloadPriorityClass", kueue::GROUP, "workloadpriorityclasses"),
            Self::PriorityClass => ("PriorityClass", "scheduling.k8s.io", "priorityclasses"),
            Self::LimitRange => ("LimitRange", "", "limitranges"),
            Self::RuntimeClass => ("RuntimeClass", "node.k8s.io", "runtimeclasses"),
            Self::DeviceClass => ("DeviceClass", DEVICES, "deviceclasses"),
            Self::ResourceClaimTemplate => ("ResourceClaimTemplate", DEVICES, "resourceclaimtemplates"),
            Self::ProvisioningRequestConfig => {
                ("ProvisioningRequestConfig", kueue::GROUP, "provisioningrequestconfigs")
            }
            Self::MultiKueueConfig => ("MultiKueueConfig", kueue::GROUP, "multikueueconfigs"),
            Self::MultiKueueCluster => ("MultiKueueCluster", kueue::GROUP, "multikueueclusters"),
            Self::DaemonSet => ("DaemonSet", "apps", "daemonsets"),
            Self::TrainingRuntime => ("TrainingRuntime", TRAINER, "trainingruntimes"),
            Self::ClusterTrainingRuntime => ("ClusterTrainingRuntime", TRAINER, "clustertrainingruntimes"),
            Self::Workload(kind) => (kind.name, kind.group, kind.plural),
        }
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn group(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    /// The version in which to read a kind that is not watched. A watched kind's version is discovered.
    pub fn unwatched_version(self) -> Option<&'static str> {
        match self {
            Self::TrainingRuntime | Self::ClusterTrainingRuntime => Some("v1alpha1"),
            Self::Workload(kind) => Some(kind.version),
            _ => None,
        }
    }

    /// Whether the server does without this kind if it may not list it. A ClusterRole written for an earlier release
    /// does not grant it.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::ComputeClass | Self::Topology) || self.is_background()
    }

    /// Whether objects of this kind are read only for what they say about others. They are never checked themselves,
    /// and one that cannot be read is passed over.
    pub fn is_background(self) -> bool {
        matches!(
            self,
            Self::Configuration
                | Self::WorkloadPriorityClass
                | Self::PriorityClass
                | Self::LimitRange
                | Self::RuntimeClass
                | Self::DeviceClass
                | Self::ResourceClaimTemplate
                | Self::ProvisioningRequestConfig
                | Self::MultiKueueConfig
                | Self::MultiKueueCluster
                | Self::DaemonSet
        )
    }

    pub fn is_namespaced(self) -> bool {
        matches!(
            self,
            Self::LocalQueue
                | Self::LimitRange
                | Self::ResourceClaimTemplate
                | Self::DaemonSet
                | Self::TrainingRuntime
                | Self::Workload(_)
        )
    }
}

/// Identifies one object in a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl Key {
    /// A cluster-scoped kind ignores `namespace`. For a namespaced kind, a missing one means `default`, as it does for
    /// kubectl. A snapshot holds one Configuration, so its key is the same whichever ConfigMap it came from.
    pub fn new(kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        let namespace =
            kind.is_namespaced().then(|| namespace.filter(|name| !name.is_empty()).unwrap_or("default").into());
        Self { kind, namespace, name: if kind == Kind::Configuration { "kueue" } else { name }.into() }
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef { kind: self.kind.name().into(), namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reference().fmt(f)
    }
}

/// A FlavorPolicy, with its selector ready to use.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Resource<FlavorPolicySpec>")]
pub struct Policy {
    pub metadata: Metadata,
    pub spec: FlavorPolicySpec,
    pub selector: Selector,
}

impl From<Resource<FlavorPolicySpec>> for Policy {
    fn from(Resource { metadata, spec }: Resource<FlavorPolicySpec>) -> Self {
        Self { metadata, selector: spec.cluster_queue_selector.clone().map(Into::into).unwrap_or_default(), spec }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Namespace {
    #[serde(default)]
    pub metadata: Metadata,
}

/// An object of any [`Kind`], cut down to the fields that we use. Only those are compared, so a change to a status or a
/// finalizer leaves an object equal to what it was.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    MachineFamily(Arc<Resource<MachineFamilySpec>>),
    FlavorPolicy(Arc<Policy>),
    Namespace(Arc<Namespace>),
    Node(Arc<Node>),
    NodePool(Arc<NodePool>),
    ComputeClass(Arc<ComputeClass>),
    Topology(Arc<Topology>),
    ResourceFlavor(Arc<ResourceFlavor>),
    AdmissionCheck(Arc<AdmissionCheck>),
    Cohort(Arc<Cohort>),
    ClusterQueue(Arc<ClusterQueue>),
    LocalQueue(Arc<LocalQueue>),
    Configuration(Arc<Configuration>),
    LimitRange(Arc<LimitRange>),
    RuntimeClass(Arc<RuntimeClass>),
    DeviceClass(Arc<DeviceClass>),
    ResourceClaimTemplate(Arc<ResourceClaimTemplate>),
    MultiKueueConfig(Arc<MultiKueueConfig>),
    DaemonSet(Arc<DaemonSet>),
    /// A PriorityClass or a WorkloadPriorityClass.
    PriorityClass(Kind, Arc<PriorityClass>),
    /// A ProvisioningRequestConfig or a MultiKueueCluster.
    Bare(Kind, Arc<Bare>),
    Runtime(Kind, Arc<Runtime>),
    Owner(&'static WorkloadKind, Arc<Owner>),
}

impl Object {
    /// Reads any API version of `kind`.
    pub fn parse(kind: Kind, json: &str) -> Result<Self, ParseError> {
        Ok(match kind {
            Kind::MachineFamily => Self::MachineFamily(Arc::new(from_json(json)?)),
            Kind::FlavorPolicy => Self::FlavorPolicy(Arc::new(from_json(json)?)),
            Kind::Namespace => Self::Namespace(Arc::new(from_json(json)?)),
            Kind::Node => Self::Node(Arc::new(from_json(json)?)),
            Kind::NodePool => Self::NodePool(Arc::new(NodePool::parse(json)?)),
            Kind::ComputeClass => Self::ComputeClass(Arc::new(from_json(json)?)),
            Kind::Topology => Self::Topology(Arc::new(from_json(json)?)),
            Kind::ResourceFlavor => Self::ResourceFlavor(Arc::new(from_json(json)?)),
            Kind::AdmissionCheck => Self::AdmissionCheck(Arc::new(from_json(json)?)),
            Kind::Cohort => Self::Cohort(Arc::new(from_json(json)?)),
            Kind::ClusterQueue => Self::ClusterQueue(Arc::new(from_json(json)?)),
            Kind::LocalQueue => Self::LocalQueue(Arc::new(from_json(json)?)),
            Kind::Configuration => Self::Configuration(Arc::new(Configuration::parse(json)?)),
            Kind::LimitRange => Self::LimitRange(Arc::new(from_json(json)?)),
            Kind::RuntimeClass => Self::RuntimeClass(Arc::new(from_json(json)?)),
            Kind::DeviceClass => Self::DeviceClass(Arc::new(from_json(json)?)),
            Kind::ResourceClaimTemplate => Self::ResourceClaimTemplate(Arc::new(from_json(json)?)),
            Kind::MultiKueueConfig => Self::MultiKueueConfig(Arc::new(from_json(json)?)),
            Kind::DaemonSet => Self::DaemonSet(Arc::new(DaemonSet::parse(json)?)),
            Kind::PriorityClass | Kind::WorkloadPriorityClass => Self::PriorityClass(kind, Arc::new(from_json(json)?)),
            Kind::ProvisioningRequestConfig | Kind::MultiKueueCluster => Self::Bare(kind, Arc::new(from_json(json)?)),
            Kind::TrainingRuntime | Kind::ClusterTrainingRuntime => {
                Self::Runtime(kind, Arc::new(Runtime::parse(json)?))
            }
            Kind::Workload(kind) => Self::Owner(kind, Arc::new(Owner::parse(kind, json)?)),
        })
    }

    fn parts(&self) -> (Kind, &Metadata) {
        match self {
            Self::MachineFamily(object) => (Kind::MachineFamily, &object.metadata),
            Self::FlavorPolicy(object) => (Kind::FlavorPolicy, &object.metadata),
            Self::Namespace(object) => (Kind::Namespace, &object.metadata),
            Self::Node(object) => (Kind::Node, &object.metadata),
            Self::NodePool(object) => (Kind::NodePool, &object.metadata),
            Self::ComputeClass(object) => (Kind::ComputeClass, &object.metadata),
            Self::Topology(object) => (Kind::Topology, &object.metadata),
            Self::ResourceFlavor(object) => (Kind::ResourceFlavor, &object.metadata),
            Self::AdmissionCheck(object) => (Kind::AdmissionCheck, &object.metadata),
            Self::Cohort(object) => (Kind::Cohort, &object.metadata),
            Self::ClusterQueue(object) => (Kind::ClusterQueue, &object.metadata),
            Self::LocalQueue(object) => (Kind::LocalQueue, &object.metadata),
            Self::Configuration(object) => (Kind::Configuration, &object.metadata),
            Self::LimitRange(object) => (Kind::LimitRange, &object.metadata),
            Self::RuntimeClass(object) => (Kind::RuntimeClass, &object.metadata),
            Self::DeviceClass(object) => (Kind::DeviceClass, &object.metadata),
            Self::ResourceClaimTemplate(object) => (Kind::ResourceClaimTemplate, &object.metadata),
            Self::MultiKueueConfig(object) => (Kind::MultiKueueConfig, &object.metadata),
            Self::DaemonSet(object) => (Kind::DaemonSet, &object.metadata),
            Self::PriorityClass(kind, object) => (*kind, &object.metadata),
            Self::Bare(kind, object) => (*kind, &object.metadata),
            Self::Runtime(kind, object) => (*kind, &object.metadata),
            Self::Owner(kind, object) => (Kind::Workload(kind), &object.metadata),
        }
    }

    pub fn kind(&self) -> Kind {
        self.parts().0
    }

    pub fn metadata(&self) -> &Metadata {
        self.parts().1
    }

    pub fn key(&self) -> Key {
        let (kind, metadata) = self.parts();
        Key::new(kind, metadata.namespace.as_deref(), &metadata.name)
    }
}
