//! The findings that a change can alter although their object does not refer to what changed.

use std::collections::HashSet;

use crate::snapshot::{Flavor, Key, Kind, Object, Snapshot};

/// Whether the Nodes with which `quota-over-capacity` compares a flavor's quota have grown or shrunk.
pub fn has_other_capacity(was: &Flavor, is: &Flavor, cluster: &Snapshot) -> bool {
    let has_limits = is.machines.pools.iter().any(|(pool, _)| !pool.limits.is_empty());
    let [before, after] = [was, is].map(|flavor| {
        let totals = flavor.nodes.totals("memory");
        totals
            .filter(|(class, ..)| !class.from_karpenter && (has_limits || !class.may_be_autoscaled(cluster.catalog())))
    });
    !before.eq(after)
}

/// The objects to check again for `changed`, apart from its dependents. Their own dependents need no check. Ask the
/// snapshots from before and after the change.
pub fn affected(cluster: &Snapshot, changed: &HashSet<Key>) -> Vec<Key> {
    let mut affected = Vec::new();
    // `flavor-without-nodes` looks beyond a flavor's own Nodes, at those of the whole cluster.
    if changed.iter().any(|key| key.kind == Kind::Node) {
        let looks_further = |flavor: &&Flavor| {
            flavor.nodes.is_empty() || flavor.has_topology() || !flavor.resource.metadata.labels.is_empty()
        };
        let flavors = cluster.flavors().filter(looks_further);
        affected.extend(flavors.map(|flavor| Key::new(Kind::ResourceFlavor, None, flavor.name())));
    }
    for key in changed {
        let references = || cluster.get(key).into_iter().flat_map(Object::references);
        match key.kind {
            // One holder of a flavor's quota answers for the sum of all.
            Kind::ClusterQueue | Kind::Cohort => {
                let flavors = references().filter(|named| named.kind == Kind::ResourceFlavor);
                flavors.for_each(|flavor| affected.extend(cluster.first_holders(&flavor.name).cloned()));
            }
            // `slower-fallback` takes the baselines of a queue's tenants into account.
            Kind::LocalQueue => affected.extend(references()),
            Kind::Namespace => {
                affected.extend(cluster.in_namespace(Kind::LocalQueue, &key.name).flat_map(Object::references));
            }
            // An admission check may be the sign of an autoscaler, or of MultiKueue, for any flavor.
            Kind::AdmissionCheck => {
                let kinds = [Kind::ResourceFlavor, Kind::ClusterQueue, Kind::Cohort];
                affected.extend(kinds.into_iter().flat_map(|kind| cluster.of_kind(kind)).map(Object::key));
            }
            _ => {}
        }
    }
    affected
}
