//! What is known of each flavor that Kueue might give a pod set, before any affinity of ours is added.

use crate::catalog::{BaselineMatch, MachineFilter};
use crate::k8s::{Labels, Name, Term, items};
use crate::kueue::flavor_match::{Mismatch, PodConstraints, terms_match};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup};
use crate::snapshot::{Flavor, FlavorMachines, Snapshot};
use crate::workload::PodSet;

/// Whether the baseline and `allowed-flavors` let a pod set have a flavor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptability {
    /// Some or all of the flavor's machines meet the baseline, or nothing is known of them.
    Wanted,
    /// `allowed-flavors` leaves the flavor out.
    NotAllowed,
    /// All of the flavor's machines are below the baseline.
    Below,
    /// The flavor's machines are known, and none of them is known to meet the baseline.
    UnknownClass,
}

/// One flavor of a resource group, for one pod set.
#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub quotas: &'a FlavorQuotas,
    /// None if there is no such ResourceFlavor.
    pub flavor: Option<&'a Flavor>,
    pub machines: &'a FlavorMachines,
    /// How the flavor's machines stand against the baseline. None without a baseline.
    pub baseline_match: Option<BaselineMatch>,
    pub acceptability: Acceptability,
    /// Why Kueue passes over the flavor for the pod set as the user wrote it.
    pub mismatch: Option<Mismatch<'a>>,
    /// We want the flavor skipped, and every exclusion that would do it would also lose a wanted flavor.
    pub has_no_exclusion: bool,
}

/// A resource group, for one pod set.
#[derive(Clone, Debug)]
pub struct GroupCandidates<'a> {
    pub resource_group: &'a ResourceGroup,
    /// The pod asks for a resource of this group. A group that is not requested is here because it covers cpu or
    /// memory, for which a LimitRange may yet add a request.
    pub requested: bool,
    pub candidates: Vec<Candidate<'a>>,
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'a Name {
        &self.quotas.name
    }

    /// The flavor's node labels. A flavor that does not exist has none.
    pub fn labels(&self) -> &'a Labels {
        static NONE: Labels = Labels::EMPTY;
        self.flavor.map_or(&NONE, Flavor::labels)
    }

    /// Whether our affinity has to keep this flavor available: we want it, and Kueue does not pass over it by itself.
    pub fn is_open(&self) -> bool {
        self.acceptability == Acceptability::Wanted && self.mismatch.is_none()
    }

    /// Whether the flavor would pass Kueue's test if the pod set were stored with these terms.
    pub fn is_reachable(&self, terms: &[Term]) -> bool {
        self.mismatch.is_none() && terms_match(terms, self.labels())
    }
}

/// What a pod set asks of a flavor.
pub(super) struct FlavorFilter<'a, 'b> {
    pub pod_set: &'b PodSet,
    pub own_terms: &'b [Term],
    pub baseline: Option<&'b MachineFilter>,
    /// The `allowed-flavors` annotation of the workload, and that of the pod template.
    pub allowed_flavors: [Option<&'b str>; 2],
    pub is_multikueue: bool,
    pub cluster: &'a Snapshot,
}

impl<'a> FlavorFilter<'a, '_> {
    /// The resource groups of `queue` in which the pod set may get a flavor.
    pub fn groups(&self, queue: &'a ClusterQueue) -> Vec<GroupCandidates<'a>> {
        queue.resource_groups.iter().filter_map(|resource_group| self.group(resource_group)).collect()
    }

    fn group(&self, resource_group: &'a ResourceGroup) -> Option<GroupCandidates<'a>> {
        // Kueue counts every pod against a group that covers `pods`.
        let requested = resource_group.covers("pods")
            || self.pod_set.requests.keys().any(|resource| resource_group.covers(resource));
        if !(requested || resource_group.covers("cpu") || resource_group.covers("memory")) {
            return None;
        }
        // An `allowed-flavors` list binds only the groups of which it names a flavor.
        let names = |list: &str, flavor: &FlavorQuotas| items(list).any(|name| flavor.name.eq_ignore_ascii_case(name));
        let lists = self.allowed_flavors.into_iter().flatten();
        let binding: Vec<&str> =
            lists.filter(|list| resource_group.flavors.iter().any(|one| names(list, one))).collect();
        let candidate = |quotas| self.candidate(quotas, binding.iter().all(|list| names(list, quotas)));
        Some(GroupCandidates {
            resource_group,
            requested,
            candidates: resource_group.flavors.iter().map(candidate).collect(),
        })
    }

    fn candidate(&self, quotas: &'a FlavorQuotas, is_allowed: bool) -> Candidate<'a> {
        let flavor = self.cluster.flavor(&quotas.name);
        let ignores_nodes = |flavor: &Flavor| self.is_multikueue || self.gets_pool_of_own_family(flavor.labels());
        let machines = flavor.map_or(FlavorMachines::nothing(), |flavor| flavor.machines_for(ignores_nodes(flavor)));
        let baseline_match = self.baseline.map(|baseline| machines.baseline_match(baseline));
        let acceptability = match baseline_match {
            _ if !is_allowed => Acceptability::NotAllowed,
            Some(BaselineMatch::Below) => Acceptability::Below,
            Some(BaselineMatch::Unknown) if machines.known.is_some() => Acceptability::UnknownClass,
            _ => Acceptability::Wanted,
        };
        let pod = PodConstraints {
            tolerations: &self.pod_set.tolerations,
            node_selector: &self.pod_set.node_selector,
            terms: self.own_terms,
        };
        let mismatch = flavor.and_then(|flavor| flavor.resource.spec.mismatch(pod));
        Candidate { quotas, flavor, machines, baseline_match, acceptability, mismatch, has_no_exclusion: false }
    }
}
