//! Kueue's limits on its own objects, and the release that they are taken from.

/// The newest release whose schema and webhooks we know.
pub const NEWEST_RELEASE: &str = "v0.19";

/// Kueue allows a ClusterQueue or a Cohort this many resource groups.
pub const MAX_GROUPS: usize = 16;
/// Kueue allows this many resources in a resource group.
pub const MAX_RESOURCES: usize = 64;
/// Kueue allows a flavor this many labels, and as many taints and tolerations.
pub const MAX_FLAVOR_ITEMS: usize = 8;
