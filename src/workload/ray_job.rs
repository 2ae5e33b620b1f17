//! RayJob, which may run on a RayCluster that already exists, and has a submitter pod in only one of its modes.

use super::UnreachablePods;
use super::json::Json;
use super::pod::PodSet;
use crate::k8s::FieldPath;

const CLUSTER_SELECTOR: &str = "spec.clusterSelector";
const SUBMITTER_TEMPLATE: &str = "spec.submitterPodTemplate";

/// Drops the pod sets whose templates this RayJob does not use, and reports the pods that it has no template for.
pub fn adjust_pod_sets(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, unreachable: &mut Vec<UnreachablePods>) {
    let submitter = FieldPath::new(SUBMITTER_TEMPLATE);
    if uses_existing_cluster(root) {
        pod_sets.clear();
        unreachable.push(UnreachablePods {
            field: FieldPath::new(CLUSTER_SELECTOR),
            what: "it runs on a RayCluster that already exists".to_owned(),
            fix: "set the baseline on that RayCluster",
        });
    } else if !has_submitter_pod(root) {
        pod_sets.retain(|pod_set| !pod_set.path.segments().starts_with(submitter.segments()));
    } else if root.at(SUBMITTER_TEMPLATE).is_none() {
        unreachable.push(UnreachablePods {
            field: submitter,
            what: "the submitter pod has no template".to_owned(),
            fix: "write a submitterPodTemplate, or set submissionMode: HTTPMode",
        });
    }
}

fn uses_existing_cluster(root: &Json<'_>) -> bool {
    root.at(CLUSTER_SELECTOR).is_some_and(|selector| selector.fields().next().is_some())
}

/// Only `K8sJobMode`, which is the default, submits the job from a pod of its own.
fn has_submitter_pod(root: &Json<'_>) -> bool {
    root.text("spec.submissionMode").is_none_or(|mode| mode.is_empty() || mode == "K8sJobMode")
}
