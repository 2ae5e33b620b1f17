//! Rules on workloads. They put the decisions of `placement` into words.

pub mod no_acceptable_flavor;
pub mod pod_fits_no_node;
pub mod unadmittable_workload;
pub mod unguarded_workload;
pub mod unskippable_flavor;
