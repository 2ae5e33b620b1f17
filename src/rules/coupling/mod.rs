//! Rules on resources that must get their flavor together.

pub mod cohort_mismatch;
pub mod flavor_conflict;
pub mod flavor_coupling;
pub mod lopsided_quota;
pub mod merged_groups;
pub mod retired_api;
pub mod split_resources;
