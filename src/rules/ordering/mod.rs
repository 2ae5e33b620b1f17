//! Rules on which flavors a queue lists, and in what order.

pub mod accelerator_first;
pub mod flavor_below_baseline;
pub mod flavor_overlap;
mod gpu_order;
pub mod misordered_flavors;
pub mod mixed_architecture;
pub mod slower_fallback;
pub mod uneven_labels;
