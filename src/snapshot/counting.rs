//! Counts a pod's requests as this cluster does: for its node, and against Kueue's quota.
//!
//! ```text
//! the template -> RuntimeClass overhead, LimitRange defaults -+-> what the pod needs of its node
//!                                                             \-> exclusions, transformations, devices -> quota
//! ```

use std::collections::BTreeMap;

use super::{Key, Kind, Object, Snapshot};
use crate::k8s::{DeviceRequest, Limits, Name, Quantity, RuntimeClass, merged};
use crate::kueue::Configuration;
use crate::workload::{Amounts, Counted, Fallback, PodResources, PodSet, Workload, split_zeros};

/// Why Kueue keeps a workload with device claims waiting, whatever the quota.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimFault<'a> {
    /// The Configuration turns Kueue's support for claims off.
    TurnedOff,
    /// The pod names a ResourceClaim, and Kueue counts only those that are made from a template.
    SharedClaim(&'a Name),
    MissingTemplate(&'a Name),
    /// The template asks for devices with this field, which Kueue cannot count.
    Unsupported {
        template: &'a Name,
        field: &'static str,
    },
    UnmappedClass {
        template: &'a Name,
        class: &'a Name,
    },
}

/// Why Kueue counts a resource for a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestOrigin<'a> {
    Written,
    LimitRange,
    /// It is in the overhead of this RuntimeClass.
    Overhead(&'a Name),
    /// Kueue's Configuration turns this resource into it.
    Transformed(&'a Name),
    /// Kueue's Configuration maps a DeviceClass to it.
    Devices,
}

/// What a pod's device claims come to.
#[derive(Default)]
pub struct ClaimedDevices<'a> {
    /// Each resource that they are counted as. The amount is zero where only the devices' driver knows it.
    amounts: Vec<(&'a Name, Quantity)>,
    /// Whether there may be more, because a template or the Configuration is unknown.
    is_partial: bool,
    pub faults: Vec<ClaimFault<'a>>,
}

impl Snapshot {
    /// Fills in what each pod set of `workload` needs of a node, and what Kueue counts for it.
    pub fn count_requests(&self, workload: &mut Workload) {
        let limits = self.limits_in(&workload.namespace);
        let fallback = workload.kind.request_fallback();
        for pod_set in &mut workload.pod_sets {
            let class = self.runtime_class_of(pod_set);
            let has_additions = limits.is_some() || class.is_some();
            let with_additions = |fallback| with_additions(pod_set, class, limits.as_ref(), fallback).requests();
            if !has_additions && self.kueue_configuration().is_none() {
                continue;
            }
            let on_node = has_additions.then(|| split_zeros(with_additions(Fallback::OwnLimit)).0);
            let for_kueue = if has_additions { with_additions(fallback) } else { pod_set.resources.requests() };
            pod_set.counted = Some(self.counted(for_kueue, pod_set, &workload.namespace));

            let unseen = &mut pod_set.unseen_by_kueue;
            if let Some(on_node) = on_node {
                // An operator may ask for more than the template shows, as Spark's does.
                unseen.requests = Some(merged(&on_node, &unseen.requests.take().unwrap_or_default(), Ord::max));
            }
            if let Some(RuntimeClass { scheduling, .. }) = class {
                let selectors = unseen.node_selector.iter().chain(scheduling.node_selector.iter());
                unseen.node_selector = selectors.map(|(key, value)| (key.clone(), value.clone())).collect();
                unseen.tolerations.extend(scheduling.tolerations.iter().cloned());
                unseen.has_runtime_class = false;
            }
        }
    }

    /// The pod's containers as Kueue sees them, before it applies its own settings.
    pub fn resources_for_kueue(&self, workload: &Workload, pod_set: &PodSet) -> PodResources {
        let (class, limits) = (self.runtime_class_of(pod_set), self.limits_in(&workload.namespace));
        with_additions(pod_set, class, limits.as_ref(), workload.kind.request_fallback())
    }

    /// What makes Kueue count more of `resource` than the pod requests itself.
    pub fn origin_of_addition(&self, resource: &str, workload: &Workload, pod_set: &PodSet) -> RequestOrigin<'_> {
        let seen = self.resources_for_kueue(workload, pod_set).requests();
        if let Some(configuration) = self.kueue_configuration() {
            let yields_it = configuration.transformations_of(&seen).find(|one| one.outputs.get(resource).is_some());
            if let Some(transformation) = yields_it {
                return RequestOrigin::Transformed(&transformation.input);
            }
            if configuration.device_class_mappings().iter().any(|mapping| mapping.name == resource) {
                return RequestOrigin::Devices;
            }
        }
        let class = self.runtime_class_of(pod_set);
        let without_defaults = with_additions(pod_set, class, None, Fallback::OwnLimit).requests();
        match class.filter(|class| class.overhead.pod_fixed.get(resource).is_some()) {
            _ if seen.get(resource) > without_defaults.get(resource) => RequestOrigin::LimitRange,
            Some(class) => RequestOrigin::Overhead(&class.metadata.name),
            None => RequestOrigin::Written,
        }
    }

    /// All the LimitRanges of a namespace as one, or None if it has none. Kubernetes leaves open which of two defaults
    /// applies; here it is that of the first by name.
    pub fn limits_in(&self, namespace: &str) -> Option<Limits> {
        let ranges = self.in_namespace(Kind::LimitRange, namespace);
        let limits = ranges.filter_map(|object| if let Object::LimitRange(one) = object { Some(one) } else { None });
        limits.map(|range| range.limits.clone()).reduce(|all, next| all.and(&next))
    }

    fn runtime_class_of(&self, pod_set: &PodSet) -> Option<&RuntimeClass> {
        self.runtime_class(pod_set.runtime_class.as_ref()?)
    }

    fn counted(&self, requests: Amounts, pod_set: &PodSet, namespace: &str) -> Counted {
        let Some(configuration) = self.kueue_configuration() else {
            let (requests, zero_requests) = split_zeros(requests);
            return Counted { requests, zero_requests, is_complete: false };
        };
        let mut counted: BTreeMap<Name, Quantity> = configuration.transformed(&requests);
        let claimed = self.claimed_devices(pod_set, namespace);
        let mut devices = claimed.amounts;
        for (resource, amount) in requests.iter().filter(|(_, amount)| amount.is_positive()) {
            if let Some(name) = self.name_of_devices_behind(resource, configuration) {
                counted.remove(resource);
                devices.push((name, *amount));
            }
        }
        for (resource, amount) in devices {
            let total = counted.entry(resource.clone()).or_default();
            *total = *total + amount;
        }
        // A DeviceClass that we cannot see may stand behind an extended resource, and be mapped to another name.
        let may_be_mapped = !self.knows(Kind::DeviceClass)
            && !configuration.device_class_mappings().is_empty()
            && counted.keys().any(|resource| resource.contains('/') && requests.get(resource).is_some());
        let (requests, zero_requests) = split_zeros(counted.into_iter().collect());
        Counted { requests, zero_requests, is_complete: !claimed.is_partial && !may_be_mapped }
    }

    /// The name under which Kueue counts an extended resource, if a DeviceClass provides that resource.
    fn name_of_devices_behind<'a>(&self, resource: &'a Name, configuration: &'a Configuration) -> Option<&'a Name> {
        let is_on = |gate| configuration.has_feature(gate, true);
        if !resource.contains('/') || !is_on(DEVICES_GATE) || !is_on("KueueDRAIntegrationExtendedResource") {
            return None;
        }
        let class = self.device_class_providing(resource)?;
        Some(configuration.mapping_of(class).map_or(resource, |mapping| &mapping.name))
    }

    /// Follows each of the pod's claims through its template to the resource that the Configuration maps it to.
    pub fn claimed_devices<'a>(&'a self, pod_set: &'a PodSet, namespace: &str) -> ClaimedDevices<'a> {
        let mut claimed = ClaimedDevices::default();
        let configuration = self.kueue_configuration();
        if pod_set.claims_devices && configuration.is_some_and(|known| !known.has_feature(DEVICES_GATE, true)) {
            if configuration.is_some_and(|known| known.has_feature("KueueDRARejectWorkloadsWhenDRADisabled", true)) {
                claimed.faults.push(ClaimFault::TurnedOff);
            }
            return claimed;
        }
        for claim in &pod_set.claims {
            claimed.faults.extend(claim.resource_claim_name.as_ref().map(ClaimFault::SharedClaim));
            let Some(template) = &claim.resource_claim_template_name else { continue };
            let key = Key::new(Kind::ResourceClaimTemplate, Some(namespace), template);
            let Some(Object::ResourceClaimTemplate(found)) = self.get(&key) else {
                claimed.faults.extend(self.knows(key.kind).then_some(ClaimFault::MissingTemplate(template)));
                claimed.is_partial = true;
                continue;
            };
            for request in &found.requests {
                let class = &request.device_class_name;
                match (unsupported_field(request), configuration.map(|known| known.mapping_of(class))) {
                    (Some(field), _) => claimed.faults.push(ClaimFault::Unsupported { template, field }),
                    (None, None) => claimed.is_partial = true,
                    (None, Some(None)) => claimed.faults.push(ClaimFault::UnmappedClass { template, class }),
                    (None, Some(Some(mapping))) => {
                        let count = if mapping.counts_devices() { request.count.unwrap_or(1).max(0) } else { 0 };
                        claimed.amounts.push((&mapping.name, Quantity::from_units(count)));
                    }
                }
            }
        }
        // Kueue before v0.18 ignores claims, and an admin may yet mend a fault, so the count is left open.
        claimed.is_partial |= !claimed.faults.is_empty();
        claimed
    }
}

/// The feature gate with which Kueue counts device claims.
const DEVICES_GATE: &str = "KueueDRAIntegration";

fn unsupported_field(request: &DeviceRequest) -> Option<&'static str> {
    let fields = [
        ("firstAvailable", request.first_available.is_some()),
        ("adminAccess", request.admin_access == Some(true)),
        ("allocationMode: All", request.allocation_mode.as_deref() == Some("All")),
    ];
    fields.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
}

/// The pod's resources with the overhead of its RuntimeClass and the defaults of its namespace's LimitRanges.
fn with_additions(
    pod_set: &PodSet,
    class: Option<&RuntimeClass>,
    limits: Option<&Limits>,
    fallback: Fallback,
) -> PodResources {
    let mut resources = pod_set.resources.clone();
    if let Some(class) = class.filter(|_| resources.overhead.is_empty()) {
        resources.overhead = class.overhead.pod_fixed.clone();
    }
    if let Some(limits) = limits {
        resources.add_defaults(&limits.container, fallback);
    }
    resources
}
