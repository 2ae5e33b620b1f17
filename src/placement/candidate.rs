//! Each flavor that Kueue might give a pod set: whether we want it to, and whether it would.

use crate::catalog::{BaselineMatch, MachineFilter};
use crate::k8s::{Labels, Name, Taint, Term, items};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup};
use crate::snapshot::{Flavor, FlavorMachines, Snapshot};
use crate::workload::PodSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptability {
    /// Acceptable, mixed, or with nothing known of it.
    Wanted,
    NotAllowed,
    Below,
    /// Its machines are known, and none is known to be acceptable.
    UnknownClass,
}

/// Why Kueue passes over a flavor without our help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier<'a> {
    Taint(&'a Taint),
    /// The pod's own node selector or affinity.
    Selector,
}

#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub quotas: &'a FlavorQuotas,
    /// None if there is no such ResourceFlavor.
    pub flavor: Option<&'a Flavor>,
    pub machines: &'a FlavorMachines,
    /// None without a baseline.
    pub baseline_match: Option<BaselineMatch>,
    pub acceptability: Acceptability,
    pub barrier: Option<Barrier<'a>>,
    /// We want it skipped, and no affinity does that without losing a wanted flavor.
    pub unskippable: bool,
}

/// A resource group, for one pod set.
#[derive(Clone, Debug)]
pub struct GroupCandidates<'a> {
    pub resource_group: &'a ResourceGroup,
    /// The pod asks for something in it. If not, it covers cpu or memory, which a LimitRange may yet ask for.
    pub requested: bool,
    pub candidates: Vec<Candidate<'a>>,
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'a Name {
        &self.quotas.name
    }

    pub fn labels(&self) -> &'a Labels {
        static NONE: Labels = Labels::EMPTY;
        self.flavor.map_or(&NONE, Flavor::labels)
    }

    /// Whether we want it and Kueue may pick it.
    pub fn is_open(&self) -> bool {
        self.acceptability == Acceptability::Wanted && self.barrier.is_none()
    }

    /// Whether Kueue may pick it for a pod with these terms.
    pub fn is_reachable(&self, terms: &[Term]) -> bool {
        self.barrier.is_none() && passes(terms, self.labels())
    }
}

/// Kueue's test of a flavor: expressions on keys that the flavor lacks are dropped, and the rest must match.
fn passes(terms: &[Term], labels: &Labels) -> bool {
    terms.is_empty()
        || terms.iter().any(|term| !term.match_expressions.iter().any(|requirement| requirement.rules_out(labels)))
}

pub(super) struct FlavorFilter<'a, 'b> {
    pub pod_set: &'b PodSet,
    pub terms: &'b [Term],
    pub filter: Option<&'b MachineFilter>,
    /// `allowed-flavors`, on the workload and on the template.
    pub allowed: [Option<&'b str>; 2],
    pub is_multikueue: bool,
    pub cluster: &'a Snapshot,
}

impl<'a> FlavorFilter<'a, '_> {
    pub fn groups(&self, queue: &'a ClusterQueue) -> Vec<GroupCandidates<'a>> {
        let groups = queue.resource_groups.iter().filter_map(|resource_group| {
            let requested = resource_group.covers("pods")
                || self.pod_set.requests.keys().any(|resource| resource_group.covers(resource));
            if !(requested || resource_group.covers("cpu") || resource_group.covers("memory")) {
                return None;
            }
            // A list binds only the groups that it names a flavor of.
            let binds = |list: &&str| {
                items(list)
                    .any(|name| resource_group.flavors.iter().any(|flavor| flavor.name.eq_ignore_ascii_case(name)))
            };
            let lists: Vec<&str> = self.allowed.into_iter().flatten().filter(binds).collect();
            let allowed = |quotas: &FlavorQuotas| {
                lists.iter().all(|list| items(list).any(|name| quotas.name.eq_ignore_ascii_case(name)))
            };
            let candidates =
                resource_group.flavors.iter().map(|quotas| self.candidate(quotas, allowed(quotas))).collect();
            Some(GroupCandidates { resource_group, requested, candidates })
        });
        groups.collect()
    }

    fn candidate(&self, quotas: &'a FlavorQuotas, allowed: bool) -> Candidate<'a> {
        let flavor = self.cluster.flavor(&quotas.name);
        let flavor_machines =
            flavor.map_or(FlavorMachines::nothing(), |flavor| flavor.machines_for(self.is_multikueue));
        let baseline_match = self.filter.map(|filter| flavor_machines.baseline_match(filter));
        let acceptability = match baseline_match {
            _ if !allowed => Acceptability::NotAllowed,
            Some(BaselineMatch::Below) => Acceptability::Below,
            Some(BaselineMatch::Unknown) if flavor_machines.known.is_some() => Acceptability::UnknownClass,
            _ => Acceptability::Wanted,
        };
        let barrier = flavor.and_then(|flavor| {
            let differs = |(key, value): (&Name, &Name)| flavor.labels().get(key).is_some_and(|own| own != value);
            let unselected = self.pod_set.node_selector.iter().any(differs) || !passes(self.terms, flavor.labels());
            let taint = flavor.resource.spec.untolerated_taint(&self.pod_set.tolerations);
            taint.map(Barrier::Taint).or(unselected.then_some(Barrier::Selector))
        });
        Candidate {
            quotas,
            flavor,
            machines: flavor_machines,
            baseline_match,
            acceptability,
            barrier,
            unskippable: false,
        }
    }
}
