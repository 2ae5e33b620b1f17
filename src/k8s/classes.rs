//! The classes and templates that a pod names: of its priority, its runtime and its devices.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Labels, Map, Metadata, Name, Quantity, Toleration, or_default};

/// A PriorityClass, or Kueue's WorkloadPriorityClass, which is never the global default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub value: i32,
    #[serde(deserialize_with = "or_default")]
    pub global_default: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub overhead: Overhead,
    #[serde(deserialize_with = "or_default")]
    pub scheduling: Scheduling,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    pub pod_fixed: Map<Quantity>,
}

/// What the API server adds to each pod of a RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub node_selector: Labels,
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeviceClass {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub spec: DeviceClassSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClassSpec {
    /// The resource by which a container can request these devices without a claim.
    pub extended_resource_name: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WrittenTemplate")]
pub struct ResourceClaimTemplate {
    pub metadata: Metadata,
    pub requests: Vec<DeviceRequest>,
}

/// Some devices of one class.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceRequest {
    pub device_class_name: Name,
    /// One, if it is left out.
    pub count: Option<i64>,
    pub allocation_mode: Option<Name>,
    pub admin_access: Option<bool>,
    pub first_available: Option<IgnoredAny>,
    /// Where `v1` keeps the fields that `v1beta1` has in the request itself. They are moved out when it is read.
    exactly: Option<Box<Self>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenTemplate {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    spec: Option<TemplateSpec>,
}

#[derive(Deserialize)]
struct TemplateSpec {
    spec: Option<ClaimSpec>,
}

#[derive(Deserialize)]
struct ClaimSpec {
    devices: Option<Devices>,
}

#[derive(Deserialize)]
struct Devices {
    requests: Option<Vec<DeviceRequest>>,
}

impl From<WrittenTemplate> for ResourceClaimTemplate {
    fn from(WrittenTemplate { metadata, spec }: WrittenTemplate) -> Self {
        let requests = spec.and_then(|template| template.spec?.devices?.requests).unwrap_or_default();
        let flattened = |mut request: DeviceRequest| request.exactly.take().map_or(request, |exactly| *exactly);
        Self { metadata, requests: requests.into_iter().map(flattened).collect() }
    }
}
