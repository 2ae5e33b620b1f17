//! Nodes, cut down to what tells one machine from another.

use std::sync::Arc;

use serde::Deserialize;

use crate::catalog::{Catalog, Cloud, Clouds, Machine, Platform, TYPE_LABEL};
use crate::k8s::{Metadata, Name, Quantity, Taint, or_default};

/// Prefixes of the taints that come and go with a node's health or lifecycle, and say nothing of what its pool is for.
const TRANSIENT_TAINTS: [&str; 9] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "node.cilium.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "NodeDocument")]
pub struct Node {
    pub metadata: Metadata,
    pub class: Arc<NodeClass>,
}

/// What nodes that are alike have in common. A cluster has few classes however many nodes it has, so a node that comes
/// or goes seldom changes what is known of a flavor's machines.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeClass {
    pub instance_type: Option<Name>,
    /// The value of the node's family label, and the platform that the label belongs to.
    pub family: Option<(Platform, Name)>,
    pub clouds: Clouds,
    pub from_karpenter: bool,
    /// The taints that keep pods off and are not transient.
    pub taints: Vec<Taint>,
    /// The allocatable cpu.
    pub cpu: Option<Quantity>,
    /// The allocatable memory. It is rounded up, since it differs a little between machines of one type.
    pub memory: Option<Quantity>,
}

impl NodeClass {
    /// The machine that the instance-type label names, if the catalog knows it.
    pub(super) fn machine<'a>(&self, catalog: &'a Catalog) -> Option<Machine<'a>> {
        catalog.machine(self.instance_type.as_ref()?)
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
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    allocatable: Option<Allocatable>,
}

#[derive(Default, Deserialize)]
struct Allocatable {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
}

impl From<NodeDocument> for Node {
    fn from(NodeDocument { mut metadata, spec, status }: NodeDocument) -> Self {
        metadata.labels = super::provisioners::without_made_up_labels(metadata.labels);
        let labels = &metadata.labels;
        let mut taints: Vec<Taint> =
            spec.taints.into_iter().flatten().filter(|taint| taint.blocks() && !is_transient(taint)).collect();
        taints.sort();
        let allocatable = status.allocatable.unwrap_or_default();
        let family = |platform: Platform| Some((platform, labels.get(platform.family_label()?)?.clone()));
        let class = NodeClass {
            instance_type: labels.get(TYPE_LABEL).cloned(),
            family: Platform::LABELLING.into_iter().find_map(family),
            clouds: labels.keys().filter_map(|key| Cloud::of_label(key)).collect(),
            from_karpenter: labels.get("karpenter.sh/nodepool").is_some(),
            taints,
            cpu: allocatable.cpu,
            memory: allocatable.memory.map(rounded_up_memory),
        };
        Self { metadata, class: Arc::new(class) }
    }
}

fn is_transient(taint: &Taint) -> bool {
    taint.key.ends_with("/agent-not-ready") || TRANSIENT_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
}

/// Rounds an amount of memory up to a multiple of 64 MiB.
fn rounded_up_memory(memory: Quantity) -> Quantity {
    const STEP_MIB: i64 = 64;
    const STEP_BYTES: i64 = STEP_MIB << 20;
    let steps = memory.units().max(0).saturating_add(STEP_BYTES - 1) / STEP_BYTES;
    Quantity::from_mib(u32::try_from(steps * STEP_MIB).unwrap_or(u32::MAX))
}

/// A set of node classes, with the number of nodes in each.
#[derive(Clone, Debug, Default)]
pub struct NodeClasses(imbl::OrdMap<Arc<NodeClass>, usize>);

impl NodeClasses {
    pub fn iter(&self) -> impl Iterator<Item = &NodeClass> {
        self.0.keys().map(|class| &**class)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds one node if `present`, and otherwise removes one. Returns whether that made its class appear or disappear.
    pub(super) fn count(&mut self, class: &Arc<NodeClass>, present: bool) -> bool {
        let before = self.0.get(class).copied().unwrap_or_default();
        let after = if present { before + 1 } else { before.saturating_sub(1) };
        match after {
            0 => self.0.remove(class),
            _ => self.0.insert(class.clone(), after),
        };
        (before == 0) != (after == 0)
    }
}
