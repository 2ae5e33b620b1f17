//! The part of `unguarded-workload` for pods that a GPU baseline cannot bind, because they request no whole GPU.

use crate::catalog::Device;
use crate::placement::{AcceleratorRequest, whole_gpus_requested};
use crate::rules::Reporter;
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::snapshot::Snapshot;

pub fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let may_be_gpu = |request: &AcceleratorRequest<'_>| match request {
        AcceleratorRequest::Resource(resource) => Device::of_resource(resource) == Some(Device::Gpu),
        AcceleratorRequest::DeviceClaim => true,
    };
    for placed in placement.pod_sets.iter().filter(|placed| whole_gpus_requested(placed.pod_set).is_empty()) {
        let Some(request) = AcceleratorRequest::all_of(placed.pod_set, cluster).find(may_be_gpu) else { continue };
        let baseline = placement.guard.gpu_baseline_set_for(placed.pod_set);
        if baseline.filter.is_none() {
            continue;
        }
        let message = format!(
            "the {} applies only to pods that request a whole nvidia.com/gpu or amd.com/gpu, so through {request}, {} could get a weaker GPU",
            baseline.describe(),
            pods(placement, placed),
        );
        let help = match request {
            AcceleratorRequest::DeviceClaim => {
                "select the GPU model in the claim itself, or request whole GPUs as nvidia.com/gpu or amd.com/gpu"
            }
            AcceleratorRequest::Resource(_) => {
                "choose the GPUs with flavorguard.dev/allowed-flavors or a node selector, or request whole GPUs"
            }
        };
        let finding = report.at(placed.pod_set.path.clone(), message, help);
        finding.involving([placed.pod_set.name.clone()]).about("gpu baseline").warn_only();
    }
}
