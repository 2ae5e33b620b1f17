//! The part of `unguarded-workload` for a RayJob's submitter, where KubeRay supplies the template.

use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::rules::Reporter;
use crate::rules::engine::workload::WorkloadContext;
use crate::snapshot::Snapshot;

pub fn check(context: &WorkloadContext<'_>, _: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let guard = &placement.guard;
    for pod_set in guard.workload.pod_sets.iter().filter(|pod_set| pod_set.is_implicit) {
        let harm = if guard.baseline.filter.is_some() {
            format!("run below the {}", guard.baseline.describe())
        } else if guard.queue().is_some() && guard.workload.annotations.get(ALLOWED_FLAVORS).is_some() {
            "get a flavor that allowed-flavors leaves out".to_owned()
        } else {
            continue;
        };
        let message = format!(
            "the {} pod has no template, so flavorguard cannot add a node affinity to it, and it could {harm}",
            pod_set.name
        );
        report
            .at(pod_set.path.clone(), message, "write a submitterPodTemplate, or set submissionMode: HTTPMode")
            .involving([pod_set.path.to_string()])
            .warn_only();
    }
}
