//! AdmissionChecks, and the objects that Kueue's own two controllers of them need.

use serde::Deserialize;

use super::Resource;
use crate::k8s::{Condition, Metadata, Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AdmissionCheck {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub spec: AdmissionCheckSpec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdmissionCheckSpec {
    pub controller_name: Name,
    pub parameters: Option<Parameters>,
}

/// The object that holds a check's settings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameters {
    pub api_group: Name,
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl AdmissionCheck {
    /// What the check's controller has said of it. A check in a file has no such condition, and nor does one whose
    /// controller is not running.
    pub fn active_condition(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.kind == "Active")
    }
}

impl AdmissionCheckSpec {
    pub fn is_multikueue(&self) -> bool {
        self.controller_name == "kueue.x-k8s.io/multikueue"
    }

    pub fn is_provisioning(&self) -> bool {
        self.controller_name == "kueue.x-k8s.io/provisioning-request"
    }
}

pub type MultiKueueConfig = Resource<MultiKueueConfigSpec>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MultiKueueConfigSpec {
    /// The names of its MultiKueueClusters.
    #[serde(deserialize_with = "or_default")]
    pub clusters: Vec<Name>,
}

/// An object of which it only matters that it exists.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Bare {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
}
