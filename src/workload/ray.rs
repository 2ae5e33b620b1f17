//! Ray's kinds, to which KubeRay adds containers and pods that their templates do not show. Kueue counts those too,
//! with the amounts that are repeated here.

use super::UnreachablePods;
use super::json::Json;
use super::pod::PodSet;
use super::resources::{Amounts, Resources};
use crate::k8s::{FieldPath, Quantity};

const CLUSTER_SELECTOR: &str = "spec.clusterSelector";
const SUBMITTER: &str = "ray-job-submitter";
const SUBMITTER_TEMPLATE: &str = "spec.submitterPodTemplate";

#[expect(clippy::ptr_arg, reason = "every kind adjusts its pod sets through one function type")]
pub fn adjust_cluster(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, _: &mut Vec<UnreachablePods>) {
    add_autoscaler(root, "spec", pod_sets);
}

#[expect(clippy::ptr_arg, reason = "every kind adjusts its pod sets through one function type")]
pub fn adjust_service(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, _: &mut Vec<UnreachablePods>) {
    add_autoscaler(root, "spec.rayClusterConfig", pod_sets);
}

/// A RayJob may run on a RayCluster that already exists, and its mode decides where its submitter runs.
pub fn adjust_job(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, unreachable: &mut Vec<UnreachablePods>) {
    if root.at(CLUSTER_SELECTOR).is_some_and(|selector| selector.fields().next().is_some()) {
        pod_sets.clear();
        unreachable.push(UnreachablePods {
            field: FieldPath::new(CLUSTER_SELECTOR),
            what: "it runs on a RayCluster that already exists".to_owned(),
            fix: "set the baseline on that RayCluster",
        });
        return;
    }
    add_autoscaler(root, "spec.rayClusterSpec", pod_sets);
    let template = FieldPath::new(SUBMITTER_TEMPLATE);
    let is_submitter = |pod_set: &PodSet| pod_set.path.segments().starts_with(template.segments());
    match root.text("spec.submissionMode").unwrap_or_default().as_str() {
        // This mode, which is the default, is the only one that submits the job from a pod of its own.
        "" | "K8sJobMode" if pod_sets.iter().any(is_submitter) => {}
        "" | "K8sJobMode" => {
            let name = "submitter".into();
            let mut submitter =
                PodSet { name, path: template, is_implicit: true, count: 1, min_count: 1, ..PodSet::default() };
            submitter.add_container(SUBMITTER, submitter_resources());
            pod_sets.push(submitter);
        }
        mode => {
            pod_sets.retain(|pod_set| !is_submitter(pod_set));
            if mode == "SidecarMode" {
                add_to_head(SUBMITTER, submitter_resources(), "spec.rayClusterSpec", pod_sets);
            }
        }
    }
}

fn submitter_resources() -> Resources {
    Resources { requests: amounts(500, 200), limits: amounts(1000, 1024) }
}

fn amounts(millicores: i64, mib: u32) -> Amounts {
    [("cpu", Quantity::from_milli(millicores)), ("memory", Quantity::from_mib(mib))].into_iter().collect()
}

/// Adds the autoscaler's container to the head of the cluster at `cluster`, if that cluster has one.
fn add_autoscaler(root: &Json<'_>, cluster: &str, pod_sets: &mut [PodSet]) {
    let Some(spec) = root.at(cluster).filter(|spec| spec.is_true("enableInTreeAutoscaling")) else { return };
    // Resources that cannot be read are refused by Ray's own schema.
    let given: Option<Resources> = spec.parse("autoscalerOptions.resources", &FieldPath::default()).unwrap_or_default();
    let default = || Resources { requests: amounts(500, 512), limits: amounts(500, 512) };
    add_to_head("autoscaler", given.unwrap_or_else(default), cluster, pod_sets);
}

fn add_to_head(name: &str, container: Resources, cluster: &str, pod_sets: &mut [PodSet]) {
    let head = FieldPath::new(cluster).key("headGroupSpec");
    let Some(head) = pod_sets.iter_mut().find(|pod_set| pod_set.path.segments().starts_with(head.segments())) else {
        return;
    };
    head.add_container(name, container);
}
