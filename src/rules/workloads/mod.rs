//! Rules on workloads. They put the decisions of `placement` into words.

mod implicit_pods;
pub mod no_acceptable_flavor;
mod no_new_gke_pool;
pub mod pod_fits_no_node;
mod prebuilt_workload;
pub mod unadmittable_workload;
mod unguarded_gpus;
pub mod unguarded_workload;
pub mod unqueued_workload;
mod unread_selector;
pub mod unskippable_flavor;
mod zero_request;

/// The fix for a flavor whose machines have no score.
const DECLARE_MACHINES: &str = "ask an admin to declare these machines with a MachineFamily, or to set flavorguard.dev/instance-families on the flavor";

/// The fix for a flavor whose GPUs are not known to meet a GPU baseline.
const DECLARE_GPUS: &str =
    "ask an admin to run the GPU vendor's node labeller, or to set flavorguard.dev/gpu-models on the flavor";

/// The fix for a flavor of unknown class.
fn declare(flavor: &crate::placement::Candidate<'_>) -> &'static str {
    if flavor.has_gpus_of_unknown_class() { DECLARE_GPUS } else { DECLARE_MACHINES }
}
