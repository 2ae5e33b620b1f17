//! The accelerators that pods ask for. They decide which baselines apply and which flavors Kueue considers, so an
//! affinity that was made for one set of them may be wrong for another.

use std::fmt;

use super::affinity_check::{selectable_gpus, selectable_machines};
use super::{Candidate, PodSetPlacement};
use crate::catalog::Catalog;
use crate::k8s::{Name, Operator, Requirement};
use crate::snapshot::Snapshot;
use crate::workload::{PodSet, Workload};

/// One way in which a pod asks for an accelerator. The amount plays no part in its placement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AcceleratorRequest<'a> {
    Resource(&'a Name),
    DeviceClaim,
}

impl<'a> AcceleratorRequest<'a> {
    pub fn all_of(pod_set: &'a PodSet, cluster: &Snapshot) -> impl Iterator<Item = Self> {
        let requested = pod_set.requests.iter().filter(|(_, amount)| amount.is_positive());
        let accelerators = requested.filter(|(resource, _)| cluster.settings().is_accelerator(resource));
        let resources = accelerators.map(|(resource, _)| Self::Resource(resource));
        resources.chain(pod_set.claims_devices.then_some(Self::DeviceClaim))
    }
}

impl fmt::Display for AcceleratorRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(resource) => write!(f, "the request for {resource}"),
            Self::DeviceClaim => f.write_str("the device claim"),
        }
    }
}

/// An accelerator request that an update adds to a pod set, or drops from it.
#[derive(Clone, Copy, Debug)]
pub struct AcceleratorChange<'a> {
    pub pod_set: &'a PodSet,
    pub request: AcceleratorRequest<'a>,
    pub is_added: bool,
}

impl<'a> AcceleratorChange<'a> {
    /// The requests that `new` adds, followed by those that it drops. A pod set that comes or goes counts with all of
    /// its requests.
    pub fn between(old: &'a Workload, new: &'a Workload, cluster: &Snapshot) -> Vec<Self> {
        let mut changes = Vec::new();
        for (with, without, is_added) in [(new, old, true), (old, new, false)] {
            for pod_set in &with.pod_sets {
                let other = without.pod_sets.iter().find(|other| other.name == pod_set.name);
                let is_in_other = |request: &AcceleratorRequest<'_>| match request {
                    AcceleratorRequest::Resource(name) => other.is_some_and(|other| other.requests.get(name).is_some()),
                    AcceleratorRequest::DeviceClaim => other.is_some_and(|other| other.claims_devices),
                };
                let only_here = AcceleratorRequest::all_of(pod_set, cluster).filter(|request| !is_in_other(request));
                changes.extend(only_here.map(|request| Self { pod_set, request, is_added }));
            }
        }
        changes
    }
}

impl PodSetPlacement<'_> {
    /// Whether the stored affinity keeps the pods to nodes with GPUs, although no GPU baseline applies any more.
    pub fn is_kept_to_gpu_nodes(&self, catalog: &Catalog) -> bool {
        let admitted = selectable_gpus(&self.pod_set.terms, &self.pod_set.node_selector, catalog);
        let names_gpus = |one: &Requirement| {
            let has_gpus = |value: &Name| catalog.gpus_of_label(&one.key, value).is_some_and(|gpus| !gpus.is_empty());
            one.operator == Operator::In && one.values.iter().all(has_gpus)
        };
        self.gpu_baseline.filter.is_none()
            && admitted != self.selectable_gpus(catalog)
            && self.pod_set.terms.iter().all(|term| term.match_expressions.iter().any(names_gpus))
    }

    /// Whether the stored affinity lists machines although no baseline applies any more, and may thereby keep the pods
    /// from the nodes that can serve `request`. Nothing says which nodes can serve a device claim.
    pub fn may_be_kept_from(&self, request: AcceleratorRequest<'_>, catalog: &Catalog) -> bool {
        let terms = &self.pod_set.terms;
        let admitted = selectable_machines(terms, &self.pod_set.node_selector, catalog);
        if self.has_baseline() || admitted == selectable_machines(&self.own_terms, &self.pod_set.node_selector, catalog)
        {
            return false;
        }
        let (AcceleratorRequest::Resource(resource), Some(admitted)) = (request, admitted) else { return true };
        let has_admitted_machine =
            |flavor: &Candidate<'_>| flavor.machines.known.as_ref().is_some_and(|known| known.intersects(&admitted));
        let groups = self.groups.iter().filter(|group| group.resource_group.covers(resource));
        let mut reachable = groups.flat_map(|group| &group.candidates).filter(|flavor| flavor.is_reachable(terms));
        !reachable.all(has_admitted_machine)
    }
}
