//! The requirements that admit the nodes of a failing family whose labels show a CPU that meets the baseline.
//!
//! This file writes those terms, and tells whether a stored term is such a one. GKE takes an `In` on its minimum CPU
//! platform or on its family label for a demand on every pool that it creates for the pod, so both are avoided.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::flavors_to_serve;
use super::{Alternative, PodSetPlacement, racks};
use crate::catalog::{
    Catalog, Cloud, CpuSign, Family, Features, GKE_FAMILY_LABEL, GKE_PLATFORMS, MachineFilter, Machines, NewerCpu,
    REQUESTED_PLATFORM_LABEL, TYPE_LABEL,
};
use crate::k8s::{Name, Operator, Requirement, Term};
use crate::snapshot::newer_cpus_asked_for;
use crate::workload::PodSet;

/// The newer CPUs that meet `baseline`, and that the pods ask for themselves with a minimum CPU platform.
pub(super) fn asked_for_by_pods(
    pod_set: &PodSet,
    own_terms: &[Term],
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> Vec<NewerCpu> {
    let selector = pod_set.node_selector.requirements();
    let requirements = selector.iter().chain(own_terms.iter().flat_map(|term| &term.match_expressions));
    let mut newer = newer_cpus_asked_for(requirements, &baseline.below, catalog);
    newer.retain(|newer| baseline.accepts_newer(newer));
    newer
}

impl PodSetPlacement<'_> {
    /// Adds to `newer_cpus` those of the nodes that the pod set could get.
    pub(super) fn add_newer_cpus_of_flavors(&mut self) {
        let Some(baseline) = &self.baseline.filter else { return };
        let flavors = self.groups.iter().flat_map(flavors_to_serve).map(|flavor| flavor.machines);
        let without_flavor = self.requested().next().is_none().then_some(self.all_nodes);
        let accepted = flavors.chain(without_flavor).flat_map(|machines| machines.newer_cpus.accepted_by(baseline));
        let accepted: Vec<NewerCpu> = accepted.cloned().collect();
        self.newer_cpus.extend(accepted);
    }

    /// The machines of which some nodes, if not all, meet the CPU baseline. None if there is no such baseline.
    pub(super) fn partly_acceptable(&self) -> Option<Machines> {
        let mut machines = self.baseline.filter.as_ref()?.accepts.clone();
        self.newer_cpus.iter().for_each(|newer| machines.add(&newer.machines));
        Some(machines)
    }

    /// The machines that fail the CPU baseline on every node that the pod set could get.
    pub(super) fn wholly_below(&self) -> Option<Machines> {
        let mut machines = self.baseline.filter.as_ref()?.below.clone();
        self.newer_cpus.iter().for_each(|newer| machines.remove(&newer.machines));
        Some(machines)
    }

    /// Whether a minimum CPU platform brings this family of GKE's up to the baseline.
    pub(super) fn has_newer_platform(&self, family: &str, catalog: &Catalog) -> bool {
        let mut by_platform = self.newer_cpus.iter().filter(|newer| !matches!(newer.sign, CpuSign::Discovered { .. }));
        let family = catalog.family(Cloud::Gcp, family);
        family.is_some_and(|family| by_platform.any(|newer| newer.machines.has_family(family)))
    }
}

/// The alternatives for the pod set's newer CPUs. `named` is the family that GKE should read from them, if any.
pub(super) fn terms(
    placed: &PodSetPlacement<'_>,
    baseline: &MachineFilter,
    named: Option<&Name>,
    catalog: &Catalog,
) -> Vec<Alternative> {
    let mut by_platform: BTreeSet<Alternative> = BTreeSet::new();
    let mut types_by_design: BTreeMap<&Name, BTreeSet<Name>> = BTreeMap::new();
    for newer in &placed.newer_cpus {
        let Some(family) = newer.machines.families(catalog).next() else { continue };
        let platform = match &newer.sign {
            CpuSign::Discovered { design, instance_type, .. } => {
                types_by_design.entry(design).or_default().insert(instance_type.clone());
                continue;
            }
            CpuSign::Supported(name) => vec![Requirement::new(CpuSign::supported_label(name), Operator::Exists, [])],
            CpuSign::Requested(_) => {
                let is_enough = |name| brings_up(&CpuSign::Requested(name), &newer.machines, baseline, catalog);
                let too_old = GKE_PLATFORMS.into_iter().filter(|name| !is_enough(name)).map(Name::from);
                any_but(REQUESTED_PLATFORM_LABEL, too_old)
            }
        };
        by_platform.insert([of_gke_family(family, named, catalog), platform].concat());
    }
    let by_discovery = types_by_design.into_iter().filter_map(|(design, types)| {
        let mut term = racks::of_design(catalog.microarchitecture(design)?.microarchitecture?);
        let flags: Vec<Requirement> = baseline.features.requiring().filter(|flag| !term.contains(flag)).collect();
        term.extend(flags.into_iter().chain([Requirement::new(TYPE_LABEL, Operator::In, types)]));
        Some(term)
    });
    by_discovery.chain(by_platform).collect()
}

/// Requires the label `key`, with any value but these.
fn any_but(key: &str, values: impl IntoIterator<Item = Name>) -> Alternative {
    vec![Requirement::new(key, Operator::Exists, []), Requirement::new(key, Operator::NotIn, values)]
}

/// Shuts out every known family of GKE's but this one.
fn of_gke_family(family: &Family, named: Option<&Name>, catalog: &Catalog) -> Alternative {
    if named == Some(&family.name) {
        return vec![Requirement::new(GKE_FAMILY_LABEL, Operator::In, [family.name.clone()])];
    }
    let others = catalog.families().iter().filter(|other| other.is_in(Some(Cloud::Gcp)) && other.name != family.name);
    any_but(GKE_FAMILY_LABEL, others.map(|other| other.name.clone()))
}

/// Whether `sign` brings all of `machines` up to `baseline`.
fn brings_up(sign: &CpuSign, machines: &Machines, baseline: &MachineFilter, catalog: &Catalog) -> bool {
    let mut left = machines.clone();
    let accepted = catalog.newer_cpus(sign, machines).into_iter().filter(|newer| baseline.accepts_newer(newer));
    accepted.for_each(|newer| left.remove(&newer.machines));
    left.is_empty()
}

/// Whether every node that passes `requirements` has a CPU that meets the baseline, given that the requirements select
/// `machines`.
///
/// GKE never adds an older platform to a family, so a platform that is not known is taken to be a newer one. A family
/// that is not known is judged by its platform alone.
pub(super) fn keeps_to_newer_cpus(
    requirements: &[Requirement],
    machines: &Machines,
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> bool {
    let mut failing = machines.clone();
    failing.remove(&baseline.accepts);
    failing.remove_unlisted();
    let is_enough = |sign: &CpuSign| match failing.is_empty() {
        true => sign.design(catalog).is_some_and(|design| baseline.accepts_family(design)),
        false => brings_up(sign, &failing, baseline, catalog),
    };
    let admits = |platform: Option<&str>| {
        requirements.iter().all(|one| one.key != REQUESTED_PLATFORM_LABEL || one.admits(platform))
    };
    let mut requested = GKE_PLATFORMS.into_iter().filter(|name| admits(Some(name))).map(CpuSign::Requested).peekable();
    let by_requested = !admits(None) && requested.peek().is_some() && requested.all(|sign| is_enough(&sign));
    let is_enough_design = |design: &Family| {
        let flags = Features::required_by(requirements);
        is_enough(&CpuSign::Discovered { design: design.name.clone(), flags, instance_type: Name::default() })
    };
    by_requested
        || CpuSign::asked_for(requirements).iter().any(is_enough)
        || (!machines.has_unlisted() && racks::keeps_to_designs(requirements, is_enough_design, catalog))
}
