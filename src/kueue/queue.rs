//! ClusterQueues and Cohorts. Field names changed between versions, so each keeps the path that it was read from.

use serde::Deserialize;

use super::{FlavorQuotas, Preemption, Resource, ResourceGroup, ResourceQuota, StopPolicy};
use crate::k8s::{Condition, FieldPath, Metadata, Name, Quantity, Selector, or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "QueueDocument")]
pub struct ClusterQueue {
    pub metadata: Metadata,
    pub cohort: Option<Name>,
    /// Where the cohort is named, or would be.
    #[serde(skip)]
    pub cohort_field: &'static str,
    /// A queue with no selector admits workloads from no namespace.
    pub namespace_selector: Option<Selector>,
    pub resource_groups: Vec<ResourceGroup>,
    /// v1alpha1's `spec.resources`, each entry as a group of one resource. Empty in every later version.
    pub v1alpha1_resources: Vec<ResourceGroup>,
    pub admission_checks: Vec<CheckReference>,
    pub fungibility: Fungibility,
    pub preemption: Preemption,
    /// Whether a Workload that does not fit keeps all that come after it waiting.
    pub is_strict_fifo: bool,
    pub stop_policy: StopPolicy,
    /// The `Active` condition, if Kueue has set it to false. It is all that is read of the status.
    pub inactive: Option<Condition>,
}

/// An admission check that a ClusterQueue names, and where it does so.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckReference {
    pub name: Name,
    pub path: FieldPath,
    /// The flavors that the check applies to. An empty list means every flavor.
    pub on_flavors: Vec<Name>,
}

/// Whether Kueue looks at later flavors before it borrows or preempts in this one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fungibility {
    when_can_borrow: Option<Name>,
    when_can_preempt: Option<Name>,
    pub preference: Option<Name>,
}

impl Fungibility {
    pub fn tries_next_before_borrowing(&self) -> bool {
        self.when_can_borrow.as_deref() == Some("TryNextFlavor")
    }

    pub fn tries_next_before_preempting(&self) -> bool {
        self.when_can_preempt.as_deref().is_none_or(|policy| policy == "TryNextFlavor")
    }

    pub fn prefers_preempting_to_borrowing(&self) -> bool {
        self.preference.as_deref() == Some("PreemptionOverBorrowing")
    }
}

impl ClusterQueue {
    /// Whether Kueue's scheduler looks at the queue, as far as the queue itself shows.
    pub fn is_admitting(&self) -> bool {
        self.stop_policy.stop().is_none() && self.inactive.is_none()
    }

    /// Every flavor that the queue lists, in order.
    pub fn flavors(&self) -> impl Iterator<Item = &FlavorQuotas> {
        self.resource_groups.iter().flat_map(|group| &group.flavors)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QueueDocument {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: QueueSpec,
    #[serde(deserialize_with = "or_default")]
    status: QueueStatus,
}

#[derive(Default, Deserialize)]
struct QueueStatus {
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QueueSpec {
    cohort: Option<Name>,
    cohort_name: Option<Name>,
    namespace_selector: Option<Selector>,
    resource_groups: Option<Vec<ResourceGroup>>,
    resources: Option<Vec<V1alpha1Resource>>,
    admission_checks: Option<Vec<Name>>,
    admission_checks_strategy: Option<ChecksStrategy>,
    flavor_fungibility: Option<Fungibility>,
    preemption: Option<Preemption>,
    queueing_strategy: Option<Name>,
    stop_policy: StopPolicy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChecksStrategy {
    admission_checks: Option<Vec<CheckRule>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CheckRule {
    name: Name,
    on_flavors: Option<Vec<Name>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct V1alpha1Resource {
    name: Name,
    flavors: Option<Vec<V1alpha1Flavor>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct V1alpha1Flavor {
    name: Name,
    #[serde(deserialize_with = "or_default")]
    quota: V1alpha1Quota,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct V1alpha1Quota {
    min: Quantity,
    max: Option<Quantity>,
}

impl From<V1alpha1Resource> for ResourceGroup {
    fn from(resource: V1alpha1Resource) -> Self {
        let flavors = resource.flavors.into_iter().flatten().map(|V1alpha1Flavor { name, quota }| {
            let quota = ResourceQuota {
                name: resource.name.clone(),
                nominal_quota: quota.min,
                borrowing_limit: quota.max.map(|max| max - quota.min),
                lending_limit: None,
            };
            FlavorQuotas { name, resources: Box::new([quota]) }
        });
        Self { flavors: flavors.collect(), covered_resources: vec![resource.name] }
    }
}

impl From<QueueDocument> for ClusterQueue {
    fn from(QueueDocument { metadata, spec, status }: QueueDocument) -> Self {
        let plain = spec.admission_checks.into_iter().flatten().enumerate().map(|(index, name)| CheckReference {
            name,
            path: FieldPath::new("spec.admissionChecks").index(index),
            on_flavors: Vec::new(),
        });
        let rules = spec.admission_checks_strategy.and_then(|strategy| strategy.admission_checks);
        let ruled = rules.into_iter().flatten().enumerate().map(|(index, rule)| CheckReference {
            name: rule.name,
            path: FieldPath::new("spec.admissionChecksStrategy.admissionChecks").index(index),
            on_flavors: rule.on_flavors.unwrap_or_default(),
        });
        Self {
            metadata,
            cohort_field: if spec.cohort.is_some() { "spec.cohort" } else { "spec.cohortName" },
            cohort: spec.cohort_name.or(spec.cohort).filter(|name| !name.is_empty()),
            namespace_selector: spec.namespace_selector,
            resource_groups: spec.resource_groups.unwrap_or_default(),
            v1alpha1_resources: spec.resources.into_iter().flatten().map(Into::into).collect(),
            admission_checks: plain.chain(ruled).collect(),
            fungibility: spec.flavor_fungibility.unwrap_or_default(),
            preemption: spec.preemption.unwrap_or_default(),
            is_strict_fifo: spec.queueing_strategy.is_some_and(|strategy| strategy == "StrictFIFO"),
            stop_policy: spec.stop_policy,
            inactive: status.conditions.into_iter().flatten().find(|one| one.kind == "Active" && !one.is_true()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Resource<CohortSpec>")]
pub struct Cohort {
    pub metadata: Metadata,
    pub parent: Option<Name>,
    /// Where the parent is named, or would be.
    #[serde(skip)]
    pub parent_field: &'static str,
    pub resource_groups: Vec<ResourceGroup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CohortSpec {
    parent: Option<Name>,
    parent_name: Option<Name>,
    resource_groups: Option<Vec<ResourceGroup>>,
}

impl From<Resource<CohortSpec>> for Cohort {
    fn from(Resource { metadata, spec }: Resource<CohortSpec>) -> Self {
        Self {
            metadata,
            parent_field: if spec.parent.is_some() { "spec.parent" } else { "spec.parentName" },
            parent: spec.parent_name.or(spec.parent).filter(|name| !name.is_empty()),
            resource_groups: spec.resource_groups.unwrap_or_default(),
        }
    }
}
