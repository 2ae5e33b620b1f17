//! What is known of each flavor that Kueue might give a pod set.

use super::allowed_flavors::AllowedFlavors;
use super::{Misfit, whole_gpus_requested};
use crate::catalog::{BaselineMatch, GpuFilter, MachineFilter, NewerCpu};
use crate::k8s::{Labels, Name, Term};
use crate::kueue::flavor_match::{Mismatch, PodConstraints, terms_match};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup, TopologyMismatch, TopologyNeeds};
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
    /// How its GPUs stand against the GPU baseline. None without one, and in a group that does not provide the GPUs.
    pub gpu_match: Option<BaselineMatch>,
    pub acceptability: Acceptability,
    /// Why Kueue passes over the flavor for the pod set as the user wrote it.
    pub mismatch: Option<Mismatch<'a>>,
    /// Why Kueue's topology rules pass over the flavor. Kueue can be run without those rules, so an unwanted flavor is
    /// excluded all the same where that costs no node.
    pub topology_mismatch: Option<TopologyMismatch<'a>>,
    /// Why the flavor has no fitting node.
    pub misfit: Option<Misfit>,
    /// The Workload that the job joins already has this flavor, so no affinity can steer the pods elsewhere.
    pub is_held: bool,
    /// The flavor is of no use to the pods, although it is wanted, so the affinity does not keep it available.
    pub is_set_aside: bool,
    /// We want the flavor skipped, and every exclusion that would do it would also lose a wanted flavor.
    pub has_no_exclusion: bool,
    /// If the flavor is unwanted, a stored affinity has to exclude it. This never rests on which nodes fit, since two
    /// replicas may see different Nodes.
    pub must_be_excluded: bool,
}

/// A resource group, for one pod set.
#[derive(Clone, Debug)]
pub struct GroupCandidates<'a> {
    pub resource_group: &'a ResourceGroup,
    /// The pod itself asks for a resource of this group, if only for zero of it, and Kueue counts it against the group.
    /// Only such a group can refuse a workload: LimitRanges and Kueue's settings can change while the workload waits.
    /// For the same reason, a group that covers cpu or memory is here even if nothing leads to it today.
    pub requested: bool,
    /// The group is not requested and covers neither cpu nor memory, and a LimitRange or Kueue's settings lead to one
    /// of its resources. Where the settings are not known, any device claim or uncovered resource may.
    pub is_indirect: bool,
    /// Kueue is taken to give the pod a flavor of this group. That is so if it is known to count the pod against the
    /// group. Where that is not known, it is also so for an indirect group that `allowed-flavors` binds or that alone
    /// can account for the pod's device claims.
    pub is_expected: bool,
    /// `allowed-flavors` names a flavor of this group, and so leaves out the others.
    pub is_bound: bool,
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

    pub(super) fn has_topology(&self) -> bool {
        self.flavor.is_some_and(Flavor::has_topology)
    }

    /// Whether the flavor is known to have GPUs, and none of them is known to meet the GPU baseline or to fail it.
    pub fn has_gpus_of_unknown_class(&self) -> bool {
        self.gpu_match == Some(BaselineMatch::Unknown) && self.machines.gpus.known.is_some()
    }

    /// Whether the flavor is below the baseline or not allowed.
    pub fn is_unwanted(&self) -> bool {
        matches!(self.acceptability, Acceptability::Below | Acceptability::NotAllowed)
    }

    /// Whether we want this flavor, and neither its taints nor the pods' own selectors make Kueue pass over it.
    pub fn is_open(&self) -> bool {
        self.acceptability == Acceptability::Wanted && self.mismatch.is_none()
    }

    /// Whether our affinity has to keep this flavor available.
    pub fn is_kept(&self) -> bool {
        self.is_open() && !self.is_set_aside
    }

    /// Whether the flavor exists, and nothing that is known so far speaks against it.
    pub(super) fn is_in_the_running(&self) -> bool {
        self.flavor.is_some() && self.is_open() && self.topology_mismatch.is_none() && self.misfit.is_none()
    }

    /// Whether the flavor would pass Kueue's test if the pod set were stored with these terms.
    pub fn is_reachable(&self, terms: &[Term]) -> bool {
        self.mismatch.is_none() && terms_match(terms, self.labels())
    }
}

/// Whether this is an extended resource that the queue does not cover, which Kueue's settings may turn into another.
pub(super) fn may_be_transformed(resource: &str, queue: &ClusterQueue) -> bool {
    resource.contains('/') && !queue.resource_groups.iter().any(|group| group.covers(resource))
}

pub(super) fn has_only_accelerators(group: &ResourceGroup, cluster: &Snapshot) -> bool {
    group.covered_resources.iter().all(|resource| cluster.settings().is_accelerator(resource))
}

/// What a pod set asks of a flavor.
pub(super) struct FlavorFilter<'a, 'b> {
    pub pod_set: &'a PodSet,
    pub own_terms: &'b [Term],
    pub baseline: Option<&'b MachineFilter>,
    /// The newer CPUs that meet `baseline` and that the pods ask for themselves.
    pub newer_cpus: &'b [NewerCpu],
    pub gpu_baseline: Option<GpuFilter>,
    /// The `allowed-flavors` annotation of the workload, and that of the pod template.
    pub allowed_flavors: [Option<&'b AllowedFlavors>; 2],
    pub held_flavors: &'b [&'b Name],
    pub is_multikueue: bool,
    pub cluster: &'a Snapshot,
}

impl<'a> FlavorFilter<'a, '_> {
    /// The resource groups of `queue` in which the pod set may get a flavor.
    pub fn groups(&self, queue: &'a ClusterQueue) -> Vec<GroupCandidates<'a>> {
        let may_be_mapped = self.pod_set.claims_devices
            || self.pod_set.named_resources().any(|resource| may_be_transformed(resource, queue));
        let implies_topology = self.cluster.has_only_topology_flavors(queue);
        let group = |group| self.group(group, may_be_mapped, implies_topology, self.gpu_baseline_in(group, queue));
        let mut groups: Vec<_> = queue.resource_groups.iter().filter_map(group).collect();
        let mut for_claims = groups.iter_mut().filter(|group| self.may_count_claims(group));
        if let (Some(only), None) = (for_claims.next(), for_claims.next()) {
            only.is_expected |= only.is_indirect;
        }
        groups
    }

    /// The GPU baseline by which the group's flavors are judged. A flavor for cpu alone may span nodes of every kind,
    /// so it is not judged if another group covers the GPUs.
    fn gpu_baseline_in(&self, group: &ResourceGroup, queue: &ClusterQueue) -> Option<GpuFilter> {
        let baseline = self.gpu_baseline?;
        let vendors = whole_gpus_requested(self.pod_set);
        let covers_gpus = |group: &ResourceGroup| vendors.iter().any(|vendor| group.covers(vendor.resource()));
        (covers_gpus(group) || !queue.resource_groups.iter().any(covers_gpus)).then_some(baseline)
    }

    /// Whether Kueue's settings could map the pod's device claims to one of the group's resources.
    fn may_count_claims(&self, group: &GroupCandidates<'_>) -> bool {
        let is_unnamed = |resource: &Name| !self.pod_set.named_resources().any(|named| named == resource);
        let is_device = |resource: &&Name| !["cpu", "memory", "pods", "ephemeral-storage"].contains(&resource.as_str());
        self.pod_set.claims_devices
            && !self.pod_set.is_fully_counted()
            && group.resource_group.covered_resources.iter().filter(is_device).any(is_unnamed)
    }

    fn group(
        &self,
        resource_group: &'a ResourceGroup,
        may_be_mapped: bool,
        implies_topology: bool,
        gpu_baseline: Option<GpuFilter>,
    ) -> Option<GroupCandidates<'a>> {
        let is_counted = self.pod_set.quota_resources().any(|resource| resource_group.covers(resource));
        let is_named = is_counted && self.pod_set.named_resources().any(|resource| resource_group.covers(resource));
        // Kueue counts every pod against a group that covers `pods`.
        let requested = is_named || resource_group.covers("pods");
        let may_be_defaulted = resource_group.covers("cpu") || resource_group.covers("memory");
        let may_be_counted = is_counted || (may_be_mapped && !self.pod_set.is_fully_counted());
        let is_indirect = may_be_counted && !requested && !may_be_defaulted;
        // An `allowed-flavors` list binds only the groups of which it names a flavor.
        let lists = self.allowed_flavors.into_iter().flatten();
        let binding: Vec<&AllowedFlavors> =
            lists.filter(|list| resource_group.flavors.iter().any(|one| list.names(&one.name))).collect();
        // Kueue's settings can also turn cpu into something like credits, so a list binds a group that the pod does not
        // name. They would not turn it into accelerators, and a list for a whole JobSet often names a GPU flavor.
        let may_be_charged = may_be_mapped
            || self.pod_set.named_resources().any(|resource| resource.contains('/'))
            || !has_only_accelerators(resource_group, self.cluster);
        let is_bound = !binding.is_empty() && (requested || may_be_defaulted || may_be_charged);
        if !(requested || may_be_defaulted || is_indirect || is_bound) {
            return None;
        }
        let topology = TopologyNeeds {
            request: self.pod_set.topology.as_ref(),
            is_implied: implies_topology,
            uses_nodes_of_group: is_named || (is_counted && may_be_defaulted),
        };
        let candidate = |quotas: &'a FlavorQuotas| {
            self.candidate(quotas, binding.iter().all(|list| list.names(&quotas.name)), topology, gpu_baseline)
        };
        let candidates = resource_group.flavors.iter().map(candidate).collect();
        let is_expected = requested || is_counted || (is_indirect && is_bound);
        Some(GroupCandidates { resource_group, requested, is_indirect, is_expected, is_bound, candidates })
    }

    fn asks_for_newer_cpu_of(&self, machines: &FlavorMachines) -> bool {
        machines
            .known
            .as_ref()
            .is_some_and(|known| self.newer_cpus.iter().any(|newer| newer.machines.intersects(known)))
    }

    fn candidate(
        &self,
        quotas: &'a FlavorQuotas,
        is_allowed: bool,
        topology: TopologyNeeds<'a>,
        gpu_baseline: Option<GpuFilter>,
    ) -> Candidate<'a> {
        let flavor = self.cluster.flavor(&quotas.name);
        let ignores_nodes = |flavor: &Flavor| self.is_multikueue || self.gets_pool_of_own_family(flavor.labels());
        let machines = flavor.map_or(FlavorMachines::nothing(), |flavor| flavor.machines_for(ignores_nodes(flavor)));
        let baseline_match = self.baseline.map(|baseline| match machines.baseline_match(baseline) {
            BaselineMatch::Below | BaselineMatch::Unknown if self.asks_for_newer_cpu_of(machines) => {
                BaselineMatch::Mixed
            }
            by_flavor => by_flavor,
        });
        let gpu_match = gpu_baseline.map(|baseline| machines.gpus.baseline_match(baseline));
        let acceptability = match (baseline_match, gpu_match) {
            _ if !is_allowed => Acceptability::NotAllowed,
            (Some(BaselineMatch::Below), _) | (_, Some(BaselineMatch::Below)) => Acceptability::Below,
            (Some(BaselineMatch::Unknown), _) if machines.known.is_some() => Acceptability::UnknownClass,
            (_, Some(BaselineMatch::Unknown)) if machines.gpus.known.is_some() => Acceptability::UnknownClass,
            _ => Acceptability::Wanted,
        };
        let pod = PodConstraints {
            tolerations: &self.pod_set.tolerations,
            node_selector: &self.pod_set.node_selector,
            terms: self.own_terms,
        };
        let topology_mismatch =
            |flavor: &Flavor| flavor.resource.spec.topology_mismatch(topology, self.cluster.topology_of(flavor));
        Candidate {
            quotas,
            flavor,
            machines,
            baseline_match,
            gpu_match,
            acceptability,
            mismatch: flavor.and_then(|flavor| flavor.resource.spec.mismatch(pod)),
            topology_mismatch: flavor.and_then(topology_mismatch),
            misfit: None,
            is_held: self.held_flavors.contains(&&quotas.name),
            is_set_aside: false,
            has_no_exclusion: false,
            must_be_excluded: false,
        }
    }
}
