//! The most of one resource that a flavor's machines can ever have for pods.

use crate::k8s::{Name, Quantity};
use crate::snapshot::{Flavor, Snapshot, is_managed_label};
use crate::text::{counted, listed};

pub struct Capacity<'a> {
    pub amount: Quantity,
    /// The NodePools whose limits are part of the amount, in order of name.
    pub pools: Vec<&'a Name>,
    /// How many Nodes from outside those pools are part of it.
    pub other_nodes: usize,
    resource: &'a Name,
}

impl<'a> Capacity<'a> {
    /// None if there is no bound, or if none is known.
    pub fn of(flavor: &'a Flavor, resource: &'a Name, cluster: &Snapshot) -> Option<Self> {
        let pools = || flavor.machines.pools.iter().map(|(pool, _)| pool);
        let has_pools = pools().next().is_some();
        let mut amount = pools().map(|pool| pool.limits.get(resource).copied()).sum::<Option<Quantity>>()?;
        let may_grow = || {
            flavor.nodes.is_empty()
                || flavor.labels().keys().any(|key| is_managed_label(key))
                || flavor.nodes.iter().any(|class| class.may_be_autoscaled(cluster.catalog()))
                || cluster.has_provisioning_check()
        };
        // Beside Karpenter, a node group is taken to keep its size.
        if (!has_pools && may_grow()) || is_made_by_kueue(resource, cluster) {
            return None;
        }

        // A resource that no Node lists may be provided in some other way, such as through a device claim.
        let is_device = || resource.contains('/') && cluster.any_node_lists(resource);
        let mut other_nodes = 0;
        for (class, count, total) in flavor.nodes.totals(resource).filter(|(class, ..)| !class.from_karpenter) {
            amount = amount + total.or_else(|| (class.cpu.is_some() && is_device()).then_some(Quantity::ZERO))?;
            other_nodes += count;
        }
        Some(Self { amount, pools: pools().map(|pool| &pool.metadata.name).collect(), other_nodes, resource })
    }

    /// People take a quota of cpu or memory from a machine's nominal size, of which the kubelet keeps a little. So
    /// against Nodes, such a quota may be a twentieth too high.
    pub fn is_exceeded_by(&self, quota: Quantity) -> bool {
        let has_margin = self.other_nodes > 0 && (self.resource == "cpu" || self.resource == "memory");
        if has_margin { quota * 20 > self.amount * 21 } else { quota > self.amount }
    }

    /// Whether every node of `flavor` comes from one of these pools.
    pub fn includes(&self, flavor: &Flavor) -> bool {
        let pools = &flavor.machines.pools;
        !pools.is_empty()
            && pools.iter().all(|(pool, _)| self.pools.binary_search(&&pool.metadata.name).is_ok())
            && flavor.nodes.iter().all(|class| class.from_karpenter)
    }

    /// The amount, rounded down to whole Gi if it is a large number of bytes that Nodes add up to.
    pub fn rounded(&self) -> Quantity {
        let gib = u32::try_from(self.amount.units() >> 30).ok().filter(|gib| *gib > 0 && self.other_nodes > 0);
        gib.map_or(self.amount, |gib| Quantity::from_mib(1024) * gib)
    }

    /// What sets the amount, as words that come before it.
    pub fn source(&self) -> String {
        let pools = format!("NodePool{} {}", if self.pools.len() == 1 { "" } else { "s" }, listed(&self.pools, "and"));
        match (self.pools.len(), self.other_nodes as u64) {
            (0, 1) => "its only Node holds".to_owned(),
            (0, nodes) => format!("its {} hold", counted(nodes, "Node")),
            (_, 0) => format!("the limits of {pools} allow"),
            (_, nodes) => format!("the limits of {pools}, with {}, allow", counted(nodes, "other Node")),
        }
    }
}

/// Whether Kueue's settings work the resource out from others, so that its quota is not in the nodes' units.
fn is_made_by_kueue(resource: &Name, cluster: &Snapshot) -> bool {
    cluster.kueue_configuration().is_some_and(|configuration| configuration.derives(resource))
}
