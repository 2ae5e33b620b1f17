//! What the admin tells us on the command line, the same for the server and the offline commands.

use crate::catalog::{Platform, is_accelerator_resource, resource_matches};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The platform that labels the nodes. With None, it is detected from the cluster's objects.
    pub platform: Option<Platform>,
    /// Patterns for resources that count as accelerators, in addition to the built-in ones.
    pub accelerator_resources: Vec<String>,
    /// The users as which a MultiKueue manager creates its copies of workloads in this cluster.
    pub multikueue_users: Vec<String>,
}

impl Settings {
    /// Whether `resource` counts an accelerator, either a built-in one or one that the admin has added.
    pub fn is_accelerator(&self, resource: &str) -> bool {
        is_accelerator_resource(resource)
            || self.accelerator_resources.iter().any(|pattern| resource_matches(pattern, resource))
    }
}
