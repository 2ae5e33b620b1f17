//! Rules on quota, cohorts and references between objects.

pub mod admits_nothing;
pub mod cohort_cycle;
pub mod flavor_taints;
pub mod flavor_without_nodes;
pub mod idle_cohort;
pub mod impossible_flavor;
pub mod inactive_queue;
pub mod missing_reference;
pub mod quota_over_capacity;
pub mod quota_shape;
pub mod quota_unit;
pub mod uncovered_resource;
