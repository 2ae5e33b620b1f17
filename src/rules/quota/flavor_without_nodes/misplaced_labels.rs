//! Node labels that are written under a flavor's `metadata`, where they label the flavor and select nothing.

use crate::catalog::gpu::GPU_NAMING_LABELS;
use crate::catalog::{Capacity, GKE_CLASS_LABEL, GKE_POOL_LABEL, Platform, describes_machine};
use crate::k8s::{FieldPath, Labels, Name};
use crate::rules::Reporter;
use crate::snapshot::{Flavor, Snapshot, is_karpenter_label};
use crate::text::listed;

pub fn check(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let misplaced = labels_under_metadata(flavor, cluster);
    let Some(first) = misplaced.keys().next() else { return };
    let (verb, them) = if misplaced.len() == 1 { ("is a node label", "it") } else { ("are node labels", "them") };
    let labels = listed(misplaced.iter().map(|(key, value)| format!("{key}={value}")), "and");
    let harm = if flavor.labels().is_empty() { "on any node" } else { "on nodes of other kinds too" };
    let message = format!(
        "{labels} {verb} written under metadata.labels, and Kueue selects nodes only by spec.nodeLabels. Jobs that are admitted to flavor {} run {harm}",
        flavor.name(),
    );
    let field = FieldPath::new("metadata.labels").key(first);
    report.at(field, message, format!("move {them} to spec.nodeLabels")).about("metadata").warn_only();
}

/// The flavor's own labels that were meant to select its nodes.
///
/// If the flavor has `nodeLabels`, its author knows that field, and its own labels may only describe it. Such a label
/// counts only if it names machines or a capacity type to which the flavor is not held already.
pub fn labels_under_metadata(flavor: &Flavor, cluster: &Snapshot) -> Labels {
    let is_misplaced = |(key, value): &(&Name, &Name)| {
        if flavor.labels().is_empty() {
            return is_only_for_nodes(key) || is_carried_by_nodes(key, value, cluster);
        }
        let label = Labels::from_iter([((*key).clone(), (*value).clone())]);
        let narrows_machines = || {
            let selected = cluster.catalog().selected_by(&label.requirements(), false);
            selected
                .zip(flavor.machines.known.as_ref())
                .is_some_and(|(selected, known)| known.intersects(&selected) && !known.is_subset(&selected))
        };
        let narrows_capacity = Capacity::of_label(key, value).is_some()
            && flavor.capacity.or(flavor.machines.pool_capacity).is_none()
            && flavor.labels().keys().all(|key| describes_machine(key));
        flavor.labels().get(key).is_none() && (narrows_capacity || narrows_machines())
    };
    let misplaced = flavor.resource.metadata.labels.iter().filter(is_misplaced);
    misplaced.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn is_only_for_nodes(key: &str) -> bool {
    const PREFIXES: [&str; 4] =
        ["node-role.kubernetes.io/", "feature.node.kubernetes.io/", "nvidia.com/gpu.", "topology.kubernetes.io/zone"];
    describes_machine(key)
        || is_karpenter_label(key)
        || Platform::marks_node_group(key)
        || Capacity::LABELS.iter().any(|(label, _)| *label == key)
        || [GKE_POOL_LABEL, GKE_CLASS_LABEL].contains(&key)
        || GPU_NAMING_LABELS.contains(&key)
        || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether a Node or a NodePool has this label, and it is not one that any object may have.
fn is_carried_by_nodes(key: &str, value: &str, cluster: &Snapshot) -> bool {
    // Deployment tools and owners put these on objects of every kind.
    const ON_ANY_OBJECT: [&str; 5] = ["env", "environment", "owner", "managed-by", "cost-center"];
    let mut pools = cluster.pools_of(cluster.provisioners(false));
    !(key.starts_with("app.kubernetes.io/") || ON_ANY_OBJECT.contains(&key))
        && (cluster.node_labels().has(key, value) || pools.any(|pool| pool.node_labels.value(key) == Some(value)))
}
