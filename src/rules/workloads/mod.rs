//! Rules on workloads. They put the decisions of `placement` into words.

mod implicit_pods;
pub mod no_acceptable_flavor;
mod no_new_gke_pool;
pub mod pod_fits_no_node;
mod prebuilt_workload;
pub mod unadmittable_workload;
pub mod unguarded_workload;
pub mod unqueued_workload;
mod unread_selector;
pub mod unskippable_flavor;
mod zero_request;

/// The fix for a flavor whose machines have no score.
const DECLARE_MACHINES: &str = "ask an admin to declare these machines with a MachineFamily, or to set flavorguard.dev/instance-families on the flavor";
