//! The fields that Kueue does not let an update change.

use super::Fault;
use crate::k8s::FieldPath;
use crate::snapshot::Object;

/// Returns a fault for each such field that `new` sets to something else than the `stored` object has. A field that
/// `new` leaves out is no fault, since `kubectl apply` keeps it if something else has set it.
pub(super) fn faults(stored: &Object, new: &Object) -> Vec<Fault> {
    let changed = match (stored, new) {
        (Object::LocalQueue(stored), Object::LocalQueue(new)) => {
            let (before, after) = (&stored.spec.cluster_queue, &new.spec.cluster_queue);
            vec![("clusterQueue", !before.is_empty() && !after.is_empty() && before != after)]
        }
        (Object::AdmissionCheck(stored), Object::AdmissionCheck(new)) => {
            let (before, after) = (&stored.spec.controller_name, &new.spec.controller_name);
            vec![("controllerName", !before.is_empty() && !after.is_empty() && before != after)]
        }
        (Object::Topology(stored), Object::Topology(new)) => {
            let (before, after) = (Vec::from_iter(stored.spec.levels()), Vec::from_iter(new.spec.levels()));
            vec![("levels", !before.is_empty() && !after.is_empty() && before != after)]
        }
        (Object::ResourceFlavor(stored), Object::ResourceFlavor(new)) if stored.spec.topology_name.is_some() => {
            let (before, after) = (&stored.spec, &new.spec);
            vec![
                ("topologyName", after.topology_name.is_some() && before.topology_name != after.topology_name),
                ("nodeLabels", !after.node_labels.is_empty() && before.node_labels != after.node_labels),
                ("tolerations", !after.tolerations.is_empty() && before.tolerations != after.tolerations),
            ]
        }
        _ => Vec::new(),
    };
    let kind = new.kind().name();
    let which = if matches!(new, Object::ResourceFlavor(_)) { " with a topology" } else { "" };
    let fault = |key| {
        let problem = format!(
            "the cluster already has this {kind} with a different {key}, and that field cannot be changed in a {kind}{which}"
        );
        let help = "create it under a new name, or delete the stored one first";
        Fault::new(FieldPath::new("spec").key(key), problem, help).newer_may_accept(true)
    };
    changed.into_iter().filter(|(_, is_changed)| *is_changed).map(|(key, _)| fault(key)).collect()
}
