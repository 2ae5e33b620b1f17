//! What the admin tells us on the command line, the same for the server and the offline commands.

use std::fmt;
use std::str::FromStr;

use crate::catalog::{Platform, is_accelerator_resource, resource_matches};
use crate::k8s::{Name, is_object_name};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The platform that labels the nodes. With None, it is detected from the cluster's objects.
    pub platform: Option<Platform>,
    /// Patterns for resources that count as accelerators, in addition to the built-in ones.
    pub accelerator_resources: Vec<String>,
    /// The users as which a MultiKueue manager creates its copies of workloads in this cluster.
    pub multikueue_users: Vec<String>,
    /// The ConfigMap that holds Kueue's Configuration.
    pub kueue_config: ConfigMapName,
    /// The files are for a Kueue that is newer than the one whose schema we know.
    pub newer_kueue: bool,
}

/// A ConfigMap, written as `NAMESPACE/NAME`. The default is the one that Kueue's own manifests install.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigMapName {
    pub namespace: Name,
    pub name: Name,
}

impl Default for ConfigMapName {
    fn default() -> Self {
        Self { namespace: "kueue-system".into(), name: "kueue-manager-config".into() }
    }
}

impl FromStr for ConfigMapName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/') {
            Some((namespace, name)) if is_object_name(namespace) && is_object_name(name) => {
                Ok(Self { namespace: namespace.into(), name: name.into() })
            }
            _ => Err(format!("write the ConfigMap's namespace and name, as in {}", Self::default())),
        }
    }
}

impl fmt::Display for ConfigMapName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Settings {
    /// Whether `resource` counts an accelerator, either a built-in one or one that the admin has added.
    pub fn is_accelerator(&self, resource: &str) -> bool {
        is_accelerator_resource(resource)
            || self.accelerator_resources.iter().any(|pattern| resource_matches(pattern, resource))
    }
}
