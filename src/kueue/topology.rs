//! Topology-aware scheduling, as far as it decides which flavors a pod set may have.
//!
//! The test follows `checkPodSetAndFlavorMatchForTAS` in Kueue's flavor assigner.

use serde::Deserialize;

use super::{FlavorSpec, Resource};
use crate::k8s::{Name, or_default};

/// The level whose domains are single Nodes.
pub const HOSTNAME_LEVEL: &str = "kubernetes.io/hostname";

pub type Topology = Resource<TopologySpec>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TopologySpec {
    /// The levels from the widest to the narrowest.
    #[serde(deserialize_with = "or_default")]
    levels: Vec<Level>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Level {
    node_label: Name,
}

impl TopologySpec {
    /// The node label of each level.
    pub fn levels(&self) -> impl Iterator<Item = &Name> {
        self.levels.iter().map(|level| &level.node_label)
    }

    /// Whether Kueue places pods on single Nodes, and so tests each Node's size, taints and labels. With any other
    /// lowest level it only adds up the room in each domain.
    pub fn reaches_nodes(&self) -> bool {
        self.levels().last().is_some_and(|level| level == HOSTNAME_LEVEL)
    }
}

/// A pod set's request for topology-aware scheduling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopologyRequest {
    /// The level of which one domain has to hold all of the pods.
    pub required: Option<Name>,
    /// The levels that it prefers, or that it requires of each slice of its pods.
    pub other_levels: Vec<Name>,
    /// The pod set is placed together with another, whose flavor it shares.
    pub is_grouped: bool,
}

/// Why Kueue's topology rules close a flavor to a pod set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyMismatch<'a> {
    /// The flavor has a topology, and the pods ask for none.
    NotRequested,
    /// The pods ask for a topology, and the flavor has none.
    NotOffered,
    /// The pods name this level, and the flavor's Topology lacks it.
    LacksLevel(&'a Name),
}

/// What Kueue's topology rules need to know of a pod set in one resource group.
#[derive(Clone, Copy)]
pub struct TopologyNeeds<'a> {
    pub request: Option<&'a TopologyRequest>,
    /// Every flavor of the queue has a topology, so Kueue assumes a request from pods that make none.
    pub is_implied: bool,
    /// The pods' containers name a resource of the group. A group that they do not name only provides quota.
    pub uses_nodes_of_group: bool,
}

impl FlavorSpec {
    /// `topology` is the Topology that this flavor names. One that is not known is taken to have every level.
    pub fn topology_mismatch<'a>(
        &self,
        needs: TopologyNeeds<'a>,
        topology: Option<&TopologySpec>,
    ) -> Option<TopologyMismatch<'a>> {
        match (needs.request, &self.topology_name) {
            (None, None) => None,
            (None, Some(_)) => (!needs.is_implied).then_some(TopologyMismatch::NotRequested),
            (Some(_), None) => needs.uses_nodes_of_group.then_some(TopologyMismatch::NotOffered),
            (Some(request), Some(_)) => {
                let topology = topology?;
                let is_lacking = |level: &&Name| topology.levels().all(|own| own != *level);
                request.required.iter().chain(&request.other_levels).find(is_lacking).map(TopologyMismatch::LacksLevel)
            }
        }
    }
}
