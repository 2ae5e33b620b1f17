//! Nodes, cut down to what tells one machine from another.

use std::sync::Arc;

use serde::Deserialize;

use crate::catalog::{Cloud, Clouds, Platform, TYPE_LABEL};
use crate::k8s::{Metadata, Name, Quantity, Taint, or_default};

/// Taints that come and go with a node's health or life, and say nothing of what its pool is for.
const PASSING_TAINTS: [&str; 9] = [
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

/// What nodes that are alike have in common. A cluster has few classes however many nodes it has, so a node that
/// comes or goes seldom changes what is behind a flavor.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeClass {
    pub instance_type: Option<Name>,
    pub family: Option<(Platform, Name)>,
    pub clouds: Clouds,
    pub from_karpenter: bool,
    /// Lasting taints that keep pods off.
    pub taints: Vec<Taint>,
    pub cpu: Option<Quantity>,
    /// Rounded up, since it differs a little between machines of one type.
    pub memory: Option<Quantity>,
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
    fn from(NodeDocument { metadata, spec, status }: NodeDocument) -> Self {
        const MEMORY_STEP_MIB: i64 = 64;
        let labels = &metadata.labels;
        let lasting = |taint: &Taint| {
            taint.blocks()
                && !taint.key.ends_with("/agent-not-ready")
                && !PASSING_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
        };
        let mut taints: Vec<Taint> = spec.taints.into_iter().flatten().filter(lasting).collect();
        taints.sort();
        let allocatable = status.allocatable.unwrap_or_default();
        let rounded = |memory: Quantity| {
            let steps = memory.units().max(0).saturating_add((MEMORY_STEP_MIB << 20) - 1) / (MEMORY_STEP_MIB << 20);
            Quantity::from_mib(u32::try_from(steps * MEMORY_STEP_MIB).unwrap_or(u32::MAX))
        };
        let family = |platform: Platform| Some((platform, labels.get(platform.family_label()?)?.clone()));
        let class = NodeClass {
            instance_type: labels.get(TYPE_LABEL).cloned(),
            family: Platform::LABELLING.into_iter().find_map(family),
            clouds: labels.keys().filter_map(|key| Cloud::of_label(key)).collect(),
            from_karpenter: labels.get("karpenter.sh/nodepool").is_some(),
            taints,
            cpu: allocatable.cpu,
            memory: allocatable.memory.map(rounded),
        };
        Self { metadata, class: Arc::new(class) }
    }
}

/// How many nodes of each class.
#[derive(Clone, Debug, Default)]
pub struct NodeClasses(imbl::OrdMap<Arc<NodeClass>, usize>);

impl NodeClasses {
    pub fn iter(&self) -> impl Iterator<Item = &NodeClass> {
        self.0.keys().map(|class| &**class)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts one node in or out. True if that makes a class appear or disappear.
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
