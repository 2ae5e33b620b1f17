//! A generated cluster and workload, what Kueue did with them, and whether that was right.
//!
//! Nothing here uses the product's code. The replay among the unit tests includes this folder by its path.

pub mod autoscaler;
pub mod machines;
pub mod manifests;
pub mod oracle;
pub mod seen;
pub mod verdict;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::machines::Machine;

pub type Labels = BTreeMap<String, String>;

pub const FAMILY: &str = "karpenter.k8s.aws/instance-family";
pub const TYPE: &str = "node.kubernetes.io/instance-type";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";
pub const POOL: &str = "example.com/pool";
pub const DISK: &str = "example.com/disk";
pub const RACK: &str = "example.com/rack";
/// An admin's own label for a node's CPU. Its value is a family, and a MachineFamily like that one selects the node.
pub const OWN_CPU: &str = "example.com/cpu";
/// The label that names the model of a node's GPU or FPGA.
pub const DEVICE: &str = "example.com/device";

/// Amounts of `cpu` are in millicores, and those of `memory` in MiB.
pub type Amounts = BTreeMap<String, u64>;

pub const GPU: &str = "nvidia.com/gpu";
/// Pods request this resource, and Kueue is configured to charge them [`CREDITS`] in its place.
pub const FPGA: &str = "example.com/fpga";
pub const CREDITS: &str = "example.com/credits";
/// The resource to which Kueue maps a DeviceClass. On a pod it stands for a claim, and on a node for a ResourceSlice.
pub const CLAIMED: &str = "example.com/claimed";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cluster {
    /// The name of the namespace and of the queues.
    pub name: String,
    pub nodes: Vec<Node>,
    pub groups: Vec<Group>,
    pub baseline: Option<(Level, String)>,
}

/// Where an admin has set a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Level {
    ClusterQueue,
    LocalQueue,
    Namespace,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// What the node really is, whether or not its labels say so.
    pub machine: Machine,
    pub labels: Labels,
    pub is_tainted: bool,
    pub allocatable: Amounts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub resources: Vec<String>,
    pub flavors: Vec<Flavor>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Flavor {
    pub name: String,
    pub labels: Labels,
    #[serde(skip_serializing_if = "is_default")]
    pub declares_taint: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub tolerates_taint: bool,
    /// The `instance-families` annotation, or empty for none.
    #[serde(skip_serializing_if = "is_default")]
    pub families: Vec<String>,
    /// The levels of the flavor's Topology, or empty for none.
    #[serde(skip_serializing_if = "is_default")]
    pub topology: Vec<String>,
    pub quota: Amounts,
    /// The quota of another queue in the cohort, which is idle.
    #[serde(skip_serializing_if = "is_default")]
    pub lent: Amounts,
    /// The queue's `borrowingLimit` is zero.
    #[serde(skip_serializing_if = "is_default")]
    pub may_not_borrow: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub name: String,
    pub kind: Kind,
    /// Only a pod group or a JobSet has more than one.
    pub pod_sets: Vec<PodSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Job,
    Pod,
    PodGroup,
    JobSet,
    /// A Workload, and then a Job that names it. The Workload may lack the Job's flavorguard annotations.
    Prebuilt {
        repeats_annotations: bool,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodSet {
    pub count: u64,
    pub requests: Amounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_feature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_baseline: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_flavors: Vec<String>,
    /// A Job has its flavorguard annotations on its pod template, and not at the top.
    #[serde(skip_serializing_if = "is_default")]
    pub annotates_template: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub tolerates_taint: bool,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub node_selector: Labels,
    /// The terms of a required node affinity.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<Vec<Expression>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<TopologyRequest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expression {
    In(String, String),
    NotIn(String, String),
    Exists(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TopologyRequest {
    Required(String),
    Preferred(String),
    Unconstrained,
}

impl Cluster {
    pub fn flavors(&self) -> impl Iterator<Item = &Flavor> {
        self.groups.iter().flat_map(|group| &group.flavors)
    }

    pub fn flavor(&self, name: &str) -> &Flavor {
        self.flavors().find(|flavor| flavor.name == name).expect("Kueue assigned a flavor of another cluster")
    }

    /// Whether any node has this device.
    pub fn has(&self, device: &str) -> bool {
        self.nodes.iter().any(|node| node.allocatable.contains_key(device))
    }

    pub fn node(&self, name: &str) -> &Node {
        self.nodes.iter().find(|node| node.name == name).expect("a pod is bound to a node of another cluster")
    }
}

impl PodSet {
    /// Whether the pods have any of flavorguard's annotations.
    pub fn is_annotated(&self) -> bool {
        self.baseline.is_some()
            || self.cpu_feature.is_some()
            || self.gpu_baseline.is_some()
            || !self.allowed_flavors.is_empty()
    }

    /// Whether the pods ask for some of `resource`. A request of zero asks for none, though it gets a flavor.
    pub fn needs(&self, resource: &str) -> bool {
        self.requests.get(resource).is_some_and(|amount| *amount > 0)
    }
}

/// Leaves out of the recording what reading it would fill in anyway.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Whether `labels` has every label of `wanted`.
pub fn includes(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}
