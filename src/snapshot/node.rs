//! Nodes, cut down to what tells one machine from another.

use std::sync::Arc;

use imbl::OrdMap;
use serde::Deserialize;

use super::provisioners::is_managed_node;
use crate::catalog::{
    Catalog, Cloud, Clouds, CpuSign, DiscoveredCpu, Family, GKE_CLASS_LABEL, Machine, Machines, Platform, TYPE_LABEL,
};
use crate::k8s::{Labels, Map, Metadata, Name, Quantity, Taint, or_default};

/// Prefixes of the taints that come and go with a node's health or lifecycle, and say nothing of what its pool is for.
const TRANSIENT_TAINTS: [&str; 14] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "node.cilium.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "node.cluster.x-k8s.io/",
    "readiness.k8s.io/",
    "weave.works/kured-node-reboot",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "NodeDocument")]
pub struct Node {
    pub metadata: Metadata,
    pub class: Arc<NodeClass>,
    /// The allocatable memory exactly. The class has it rounded up.
    pub memory: Option<Quantity>,
}

/// What nodes that are alike have in common. A cluster has few classes however many nodes it has, so a node that comes
/// or goes seldom changes what is known of a flavor's machines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeClass {
    /// The labels that a MachineFamily's selector asks for. The snapshot fills this in as it counts the Node.
    pub selected_labels: Labels,
    pub discovered_cpu: Option<DiscoveredCpu>,
    /// The newest minimum CPU platform that GKE's labels give the node.
    pub min_cpu_platform: Option<CpuSign>,
    pub compute_class: Option<Name>,
    pub instance_type: Option<Name>,
    /// The labels that tell something of the node's GPUs.
    pub gpu_labels: Labels,
    /// The value of the node's family label, and the platform that the label belongs to.
    pub family: Option<(Platform, Name)>,
    pub clouds: Clouds,
    pub from_karpenter: bool,
    /// A cloud or a tool that manages groups of machines has marked the node, so its group may grow and shrink.
    pub is_managed: bool,
    pub is_cordoned: bool,
    /// The taints that keep pods off and are not transient.
    pub taints: Vec<Taint>,
    /// The allocatable cpu.
    pub cpu: Option<Quantity>,
    /// The allocatable memory. It is rounded up, since it differs a little between machines of one type.
    pub memory: Option<Quantity>,
    /// The other allocatable resources, such as GPUs. Storage is rounded up, as memory is.
    pub other_resources: Map<Quantity>,
}

/// What tells a node's CPU. The first of these that applies does.
#[derive(Clone, Copy)]
pub enum CpuEvidence<'a> {
    /// A MachineFamily's selector matches the node.
    Selector(&'a Family),
    Type(Machine<'a>),
    FamilyLabel(&'a Family),
    /// Node Feature Discovery has labelled the node.
    Discovered(&'a DiscoveredCpu),
    Nothing,
}

impl NodeClass {
    pub fn cpu_evidence<'a>(&'a self, catalog: &'a Catalog) -> CpuEvidence<'a> {
        match catalog.family_selecting(&self.selected_labels) {
            Some(family) => CpuEvidence::Selector(family),
            None => self.evidence_without_selectors(catalog),
        }
    }

    /// What would tell the CPU if no MachineFamily selected the node.
    pub fn evidence_without_selectors<'a>(&'a self, catalog: &'a Catalog) -> CpuEvidence<'a> {
        let family = || self.family.as_ref().and_then(|(platform, name)| catalog.family(platform.cloud()?, name));
        (self.machine(catalog).map(CpuEvidence::Type))
            .or_else(|| family().map(CpuEvidence::FamilyLabel))
            .or(self.discovered_cpu.as_ref().map(CpuEvidence::Discovered))
            .unwrap_or(CpuEvidence::Nothing)
    }

    /// Adds to `machines` whatever these nodes are known to be.
    pub(super) fn add_machine_to(&self, machines: &mut Machines, catalog: &Catalog) {
        match self.cpu_evidence(catalog) {
            CpuEvidence::Selector(family) | CpuEvidence::FamilyLabel(family) => machines.insert_family(family),
            CpuEvidence::Type(machine) => machines.insert(Some(machine)),
            CpuEvidence::Discovered(cpu) => machines.insert(cpu.design(catalog).map(Family::any_size)),
            CpuEvidence::Nothing => machines.insert(None),
        }
    }

    /// The machine that the instance-type label names, if the catalog knows it.
    pub fn machine<'a>(&self, catalog: &'a Catalog) -> Option<Machine<'a>> {
        catalog.machine(self.instance_type.as_ref()?)
    }

    /// Whether anything suggests that an autoscaler could add more of these nodes.
    pub fn may_be_autoscaled(&self, catalog: &Catalog) -> bool {
        self.is_managed || self.machine(catalog).is_some_and(|machine| machine.family.cloud != Cloud::Own)
    }

    /// The platform whose family label these nodes carry.
    pub(super) fn platform(&self) -> Option<Platform> {
        self.family.as_ref().map(|(platform, _)| *platform)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeDocument {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: NodeSpec,
    #[serde(deserialize_with = "or_default")]
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
struct NodeSpec {
    taints: Option<Vec<Taint>>,
    unschedulable: Option<bool>,
    #[serde(rename = "providerID")]
    provider_id: Option<Name>,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    #[serde(default)]
    allocatable: Map<Quantity>,
}

impl From<NodeDocument> for Node {
    fn from(NodeDocument { mut metadata, spec, status }: NodeDocument) -> Self {
        metadata.labels = super::provisioners::without_made_up_labels(metadata.labels);
        let labels = &metadata.labels;
        let is_managed = is_managed_node(labels, spec.provider_id.as_deref());
        let mut taints: Vec<Taint> =
            spec.taints.into_iter().flatten().filter(|taint| taint.blocks() && !is_transient(taint)).collect();
        taints.sort();
        let allocatable = status.allocatable;
        let memory = allocatable.get("memory").copied();
        let other_resources = allocatable.iter().filter_map(|(resource, &amount)| match resource.as_str() {
            "cpu" | "memory" | "pods" => None,
            "ephemeral-storage" => Some((resource.clone(), rounded_up(amount, STORAGE_STEP_MIB))),
            _ => amount.is_positive().then(|| (resource.clone(), amount)),
        });
        let family = |platform: Platform| Some((platform, labels.get(platform.family_label()?)?.clone()));
        let class = NodeClass {
            selected_labels: Labels::EMPTY,
            discovered_cpu: DiscoveredCpu::of_labels(labels),
            min_cpu_platform: CpuSign::of_node(labels),
            compute_class: labels.get(GKE_CLASS_LABEL).cloned(),
            instance_type: labels.get(TYPE_LABEL).cloned(),
            gpu_labels: crate::catalog::gpu::gpu_labels(labels),
            family: Platform::LABELLING.into_iter().find_map(family),
            clouds: labels.keys().filter_map(|key| Cloud::of_label(key)).collect(),
            from_karpenter: labels.get("karpenter.sh/nodepool").is_some(),
            is_managed,
            is_cordoned: spec.unschedulable == Some(true),
            taints,
            cpu: allocatable.get("cpu").copied(),
            memory: memory.map(|memory| rounded_up(memory, MEMORY_STEP_MIB)),
            other_resources: other_resources.collect(),
        };
        Self { metadata, class: Arc::new(class), memory }
    }
}

impl Node {
    /// This Node as it is counted among others, with its class complete for `catalog`.
    pub(super) fn classified(self: &Arc<Self>, catalog: &Catalog) -> Arc<Self> {
        let selected_labels = catalog.selected_labels(&self.metadata.labels);
        if selected_labels.is_empty() {
            return self.clone();
        }
        Arc::new(Self { class: Arc::new(NodeClass { selected_labels, ..(*self.class).clone() }), ..(**self).clone() })
    }
}

fn is_transient(taint: &Taint) -> bool {
    taint.key.ends_with("not-ready") || TRANSIENT_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
}

const MEMORY_STEP_MIB: i64 = 64;
const STORAGE_STEP_MIB: i64 = 1024;

/// Rounds a number of bytes up to a multiple of `step_mib`.
fn rounded_up(bytes: Quantity, step_mib: i64) -> Quantity {
    let step_bytes = step_mib << 20;
    let steps = bytes.units().max(0).saturating_add(step_bytes - 1) / step_bytes;
    Quantity::from_mib(u32::try_from(steps * step_mib).unwrap_or(u32::MAX))
}

/// A set of Nodes, by class and then by name.
#[derive(Clone, Debug, Default)]
pub struct NodeClasses(OrdMap<Arc<NodeClass>, NodesOfClass>);

#[derive(Clone, Debug, Default)]
struct NodesOfClass {
    by_name: OrdMap<Name, Arc<Node>>,
    /// The allocatable memory of them all, exactly.
    memory: Quantity,
}

impl NodeClasses {
    pub fn iter(&self) -> impl Iterator<Item = &NodeClass> {
        self.0.keys().map(|class| &**class)
    }

    /// Each class, with its Nodes.
    pub fn with_nodes(&self) -> impl Iterator<Item = (&NodeClass, impl Iterator<Item = &Node>)> {
        self.0.iter().map(|(class, nodes)| (&**class, nodes.by_name.values().map(|node| &**node)))
    }

    pub fn of_class<'a>(&'a self, class: &NodeClass) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.0.get(class).into_iter().flat_map(|nodes| nodes.by_name.values()).map(|node| &**node)
    }

    /// Each class, with the number of its Nodes and how much of `resource` they have for pods together. The amount is
    /// None if they do not list the resource.
    pub fn totals(&self, resource: &str) -> impl Iterator<Item = (&NodeClass, usize, Option<Quantity>)> {
        self.0.iter().map(move |(class, nodes)| {
            let count = nodes.by_name.len();
            let of_all = |each: Quantity| each * u32::try_from(count).unwrap_or(u32::MAX);
            let total = match resource {
                "cpu" => class.cpu.map(of_all),
                "memory" => class.memory.map(|_| nodes.memory),
                _ => class.other_resources.get(resource).copied().map(of_all),
            };
            (&**class, count, total)
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.0.values().flat_map(|nodes| nodes.by_name.values())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the Node if `present`, and otherwise removes it. Returns whether that made its class appear or disappear.
    pub(super) fn count(&mut self, node: &Arc<Node>, present: bool) -> bool {
        let nodes = self.0.entry(node.class.clone()).or_default();
        let was_empty = nodes.by_name.is_empty();
        let memory = |node: &Node| node.memory.unwrap_or_default();
        let replaced = if present {
            nodes.memory = nodes.memory + memory(node);
            nodes.by_name.insert(node.metadata.name.clone(), node.clone())
        } else {
            nodes.by_name.remove(&node.metadata.name)
        };
        nodes.memory = nodes.memory - replaced.as_deref().map(memory).unwrap_or_default();
        let is_empty = nodes.by_name.is_empty();
        if is_empty {
            self.0.remove(&node.class);
        }
        was_empty != is_empty
    }
}
