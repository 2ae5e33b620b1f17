//! Kueue as we need to know it: its configuration objects, its test of a flavor, and its quota tree.
//!
//! Every API version of an object is read into one model, which holds only the fields that we use.

mod admission_check;
mod configuration;
pub mod flavor_match;
mod ledger;
mod lending;
mod limits;
mod queue;
mod quota;
mod quota_tree;
mod scheduling;
mod topology;

use serde::Deserialize;

pub use admission_check::{AdmissionCheck, Bare, MultiKueueConfig};
pub use configuration::{CONFIGURATION_GROUP, Configuration};
pub use ledger::{Ledger, Member};
pub use limits::{MAX_FLAVOR_ITEMS, MAX_GROUPS, MAX_RESOURCES, NEWEST_RELEASE};
pub use queue::{CheckReference, ClusterQueue, Cohort, Fungibility};
pub use quota::{FlavorQuotas, FlavorResource, MAX_FLAVORS, ResourceGroup, ResourceQuota, as_counted, group_path};
pub use quota_tree::{QuotaTree, TreeChanges};
pub use scheduling::{Preemption, PreemptionPolicy, StopPolicy};
pub use topology::{HOSTNAME_LEVEL, Topology, TopologyMismatch, TopologyNeeds, TopologyRequest, TopologySpec};

use crate::k8s::{Labels, Metadata, Name, Taint, Toleration, or_default};

pub const GROUP: &str = "kueue.x-k8s.io";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const MULTIKUEUE_ORIGIN_LABEL: &str = "kueue.x-k8s.io/multikueue-origin";
/// The finalizer that Kueue puts on each Workload that it builds.
pub const IN_USE_FINALIZER: &str = "kueue.x-k8s.io/resource-in-use";
/// Kueue sends a workload that names no queue to the LocalQueue of this name, if its namespace has one.
pub const DEFAULT_LOCAL_QUEUE: &str = "default";

/// The shape of most objects: metadata, and a spec that may be absent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(bound = "S: Deserialize<'de> + Default")]
pub struct Resource<S> {
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    pub spec: S,
}

pub type ResourceFlavor = Resource<FlavorSpec>;
pub type LocalQueue = Resource<LocalQueueSpec>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FlavorSpec {
    pub node_labels: Labels,
    #[serde(deserialize_with = "or_default")]
    pub node_taints: Vec<Taint>,
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
    pub topology_name: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalQueueSpec {
    pub cluster_queue: Name,
    pub stop_policy: StopPolicy,
}
