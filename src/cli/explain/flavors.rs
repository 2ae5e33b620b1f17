//! Puts a flavor's machines, its quota, and its outcome for a pod set into words.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anstyle::AnsiColor;

use crate::catalog::{BaselineMatch, Catalog, Gpus, Machines, NewerCpu};
use crate::k8s::Labels;
use crate::kueue::flavor_match::{Mismatch, PodConstraints, matches_in_older_kueue};
use crate::kueue::{FlavorQuotas, FlavorResource, Ledger, Member, ResourceQuota, TopologyMismatch};
use crate::placement::{
    Candidate, DeadEnd, FlavorOutcome, GroupOutcome, Outcome, PodSetPlacement, QuotaShortfall, Reason,
};
use crate::snapshot::{FlavorMachines, MachineSource};
use crate::text::listed;

/// The line under a flavor, such as `skipped: it is not among the allowed-flavors`.
pub struct OutcomeLine {
    pub word: &'static str,
    pub colour: AnsiColor,
    pub reason: String,
}

impl OutcomeLine {
    /// `is_refused` is whether the workload is refused as a whole, in which case its pods run nowhere.
    pub fn new(flavor: &FlavorOutcome<'_>, placed: &PodSetPlacement<'_>, is_refused: bool, catalog: &Catalog) -> Self {
        let candidate = flavor.candidate;
        let Some(main_reason) = flavor.reasons.first() else {
            return Self::eligible(candidate, placed, is_refused, catalog);
        };
        let mut reason = describe(main_reason, candidate, placed, catalog);
        if matches!(main_reason, Reason::Missing) {
            return Self { word: "missing", colour: AnsiColor::Red, reason };
        }
        if flavor.outcome == Outcome::Unskippable {
            reason += match candidate.has_no_exclusion {
                true => {
                    ", but Kueue may still pick it, because a node affinity cannot rule it out by any of its labels"
                }
                false => ", but Kueue may still pick it",
            };
            return Self { word: "not skipped", colour: AnsiColor::Red, reason };
        }
        // Where only the quota keeps Kueue off an unwanted flavor, more quota would change the outcome.
        if let Some(shortfall) = flavor.quota_shortfall().filter(|_| !matches!(main_reason, Reason::Quota(_))) {
            reason = format!("{}; also, {reason}", describe_quota(shortfall));
        }
        Self { word: "skipped", colour: AnsiColor::Yellow, reason }
    }

    /// The line for a flavor whose ResourceFlavor the user may not read.
    pub fn unreadable() -> Self {
        Self { word: "unknown", colour: AnsiColor::Yellow, reason: "its ResourceFlavor could not be read".to_owned() }
    }

    /// The line for a flavor that Kueue has given to the pod set already, though it should not have.
    pub fn unsuitable(flavor: &FlavorOutcome<'_>, placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Option<Self> {
        let reason = flavor.reasons.first().filter(|_| flavor.outcome == Outcome::Unskippable)?;
        Some(Self {
            word: "unsuitable",
            colour: AnsiColor::Red,
            reason: describe(reason, flavor.candidate, placed, catalog),
        })
    }

    fn eligible(candidate: &Candidate<'_>, placed: &PodSetPlacement<'_>, is_refused: bool, catalog: &Catalog) -> Self {
        let eligible = |reason: &str| Self { word: "eligible", colour: AnsiColor::Green, reason: reason.to_owned() };
        if let Some(narrowed) = Self::narrowed_to_gpus(candidate, placed) {
            return narrowed;
        }
        match candidate.baseline_match {
            None if candidate.gpu_match.is_some() => return eligible("all of its GPUs meet the baseline"),
            None if placed.gpu_baseline.filter.is_some() => {
                return eligible("another resource group provides the GPUs");
            }
            None if placed.pod_set.is_implicit => {
                return eligible("the pod has no template to which an affinity could be added");
            }
            None => return eligible("no baseline applies"),
            Some(BaselineMatch::Acceptable) => return eligible("all of its machines meet the baseline"),
            Some(_) => {}
        }
        let usable = placed.usable_machines(candidate).filter(|usable| !usable.is_empty());
        let reason = match usable.zip(candidate.machines.known.clone()) {
            Some((usable, mut others)) => {
                let mut wholly_usable = usable.clone();
                placed.baseline.filter.iter().for_each(|baseline| wholly_usable.retain(&baseline.accepts));
                others.remove(&usable);
                let newer = placed.newer_cpus.iter().filter(|newer| newer.machines.intersects(&usable));
                let newer: BTreeSet<String> = newer.map(|newer| on_newer_cpu(newer, catalog)).collect();
                let (usable, others) = match newer.is_empty() {
                    true => (families(&usable, catalog), families(&others, catalog)),
                    false => (
                        listed(family_names(&wholly_usable, catalog).chain(newer.iter().map(String::as_str)), "and"),
                        listed(family_names(&others, catalog).chain(["older CPUs"]), "and"),
                    ),
                };
                match is_refused {
                    true => format!("{usable} would meet the baseline, and {others} would not"),
                    false => format!("pods may run on {usable}, and are kept off {others}"),
                }
            }
            None => "pods wait for a node of this flavor that meets the baseline".to_owned(),
        };
        Self { word: "eligible", colour: AnsiColor::Cyan, reason }
    }

    /// The line for an eligible flavor of which not every GPU is known to meet the GPU baseline.
    fn narrowed_to_gpus(candidate: &Candidate<'_>, placed: &PodSetPlacement<'_>) -> Option<Self> {
        candidate.gpu_match.filter(|standing| *standing != BaselineMatch::Acceptable)?;
        let accepts = placed.gpu_baseline.filter?.accepts;
        let reason = match candidate.machines.gpus.known {
            Some(gpus) => {
                format!("{} would meet the baseline, and {} would not", gpus & accepts, gpus.without(accepts))
            }
            None => "pods wait for a node of this flavor whose GPUs meet the baseline".to_owned(),
        };
        Some(Self { word: "eligible", colour: AnsiColor::Cyan, reason })
    }
}

fn describe(reason: &Reason<'_>, candidate: &Candidate<'_>, placed: &PodSetPlacement<'_>, catalog: &Catalog) -> String {
    let shortfall = |machines: Option<&Machines>| {
        let shortfall = machines.and_then(|machines| placed.baseline.shortfall(machines, catalog));
        shortfall.unwrap_or_else(|| "its machines are below the baseline".to_owned())
    };
    match reason {
        Reason::Missing => "there is no such ResourceFlavor, so the queue admits nothing".to_owned(),
        Reason::NotAllowed => "the flavorguard.dev/allowed-flavors annotation does not list it".to_owned(),
        Reason::BelowBaseline { .. } => placed.why_below(candidate, catalog).unwrap_or_else(|| shortfall(None)),
        Reason::SelectsBelowBaseline(selected) => {
            format!("the pods select only its machines that are below the baseline: {}", shortfall(Some(selected)))
        }
        Reason::UnknownClass if candidate.has_gpus_of_unknown_class() => {
            "none of its GPUs is known to meet the baseline".to_owned()
        }
        Reason::UnknownClass => "none of its machines is known to meet the baseline".to_owned(),
        Reason::Mismatch(Mismatch::Taint(taint)) => format!("the pods do not tolerate its taint {taint}"),
        Reason::Mismatch(Mismatch::Selector) => "the pods' own node selector or affinity rules it out".to_owned(),
        Reason::Topology(TopologyMismatch::NotRequested) => "it has a topology, and the pods ask for none".to_owned(),
        Reason::Topology(TopologyMismatch::NotOffered) => "the pods ask for a topology, and it has none".to_owned(),
        Reason::Topology(TopologyMismatch::LacksLevel(level)) => format!("its topology has no level {level}"),
        Reason::Quota(shortfall) => describe_quota(*shortfall),
        Reason::NoFittingNode(misfit) if !misfit.together_with.is_empty() => {
            let partners = listed(&misfit.together_with, "and");
            format!("Kueue could pair it with {partners}, where the pods fit no node: {}", misfit.describe())
        }
        Reason::NoFittingNode(misfit) if misfit.leaves_a_chance() || misfit.is_seen_by_kueue => misfit.describe(),
        Reason::NoFittingNode(misfit) => format!("the pods fit none of its nodes: {}", misfit.describe()),
        Reason::NotInOtherGroups => {
            "the flavors of the other resource groups have none of its machines that meet the baseline".to_owned()
        }
        Reason::DeadEnd(dead_end) => describe_dead_end(*dead_end).to_owned(),
    }
}

fn describe_quota(QuotaShortfall { resource, need, most }: QuotaShortfall<'_>) -> String {
    if most.is_positive() {
        format!(
            "its quota is at most {most} of the {need} {resource} needed, even with everything that the queue may borrow"
        )
    } else {
        format!("it has no quota for {resource}, and can borrow none")
    }
}

fn describe_dead_end(dead_end: DeadEnd) -> &'static str {
    match dead_end {
        DeadEnd::EmptyTerm => "the pods' empty node selector term matches no node",
        DeadEnd::ConflictingBaselines => "no machine meets all of the baselines at once",
        DeadEnd::SelectsOnlyBelow => "the pods' own selectors leave no machine that meets the baseline",
        DeadEnd::SelectsOnlyUnknown => "the pods select only machines that are not known to meet the baseline",
        DeadEnd::NoGpuMeetsBaselines => "no GPU of the vendor that the pods request meets the GPU baseline",
        DeadEnd::SelectsOnlyWeakerGpus(_) => "the pods' own selectors leave no GPU that meets the baseline",
        DeadEnd::SelectsOnlyUnknownGpus => "the pods select only GPUs that are not known to meet the baseline",
    }
}

/// The families of `machines`, fastest first.
fn family_names<'a>(machines: &'a Machines, catalog: &'a Catalog) -> impl Iterator<Item = &'a str> {
    let mut families: Vec<_> = machines.families(catalog).collect();
    families.sort_by(|a, b| b.score.unwrap_or_default().total_cmp(&a.score.unwrap_or_default()));
    let unlisted = machines.has_unlisted().then_some("machines that the catalog lacks");
    families.into_iter().map(|family| family.name.as_str()).chain(unlisted)
}

fn families(machines: &Machines, catalog: &Catalog) -> String {
    if machines.is_empty() { "no machine".to_owned() } else { listed(family_names(machines, catalog), "and") }
}

/// A family and its CPU, such as "n2 with Ice Lake".
fn on_newer_cpu(newer: &NewerCpu, catalog: &Catalog) -> String {
    let design = newer.sign.design(catalog).map_or("a newer CPU", |design| design.cpu.as_str());
    format!("{} with {design}", families(&newer.machines, catalog))
}

/// A flavor's machines, and how we know them.
pub fn machines(machines: &FlavorMachines, catalog: &Catalog) -> String {
    let source = match machines.source {
        MachineSource::Annotation => "its instance-families annotation",
        MachineSource::Selector => "the nodeSelector of a MachineFamily",
        MachineSource::Labels => "its labels",
        MachineSource::NodePools => "the NodePools that fit it",
        MachineSource::ComputeClass => "its ComputeClass",
        MachineSource::Nodes => "the Nodes that it has now",
        MachineSource::Nothing => "",
    };
    let cpus = match &machines.known {
        Some(known) => match machines.newer_cpus.on_every_node.iter().find(|newer| newer.machines == *known) {
            Some(newer) => format!("{}, according to {source}", on_newer_cpu(newer, catalog)),
            None => format!("{}, according to {source}", families(known, catalog)),
        },
        None => "machines unknown".to_owned(),
    };
    // A broad flavor may have any GPU that its cloud sells, and to list those would say nothing.
    let is_telling = |gpus: &Gpus| !gpus.is_empty() && (gpus.models().count() <= 5 || !machines.gpus.nodes.is_empty());
    match machines.gpus.known.filter(is_telling) {
        Some(gpus) => format!("{cpus}; GPUs: {gpus}"),
        None => cpus,
    }
}

/// A flavor's nominal quota, as in `quota: 8 cpu and 32Gi memory`.
pub fn quota(quotas: &FlavorQuotas) -> String {
    let amounts = quotas.resources.iter().map(|quota| format!("{} {}", quota.nominal_quota, quota.name));
    format!("quota: {}", listed(amounts, "and"))
}

/// What `queue` uses of a flavor, as in `in use: 10 of 8 cpu (2 borrowed, 6 free to borrow)`.
pub fn usage(quotas: &FlavorQuotas, queue: Member, ledger: &Ledger) -> String {
    let of_resource = |quota: &ResourceQuota| {
        let key = FlavorResource::new(&quotas.name, &quota.name);
        let (own, used, available) =
            (ledger.quota(queue, &key), ledger.used(queue, &key), ledger.available(queue, &key));
        let unused = own - used.min(own);
        let shared = [(used - own, "borrowed"), (unused - available, "lent"), (available - unused, "free to borrow")];
        let shared = shared.iter().filter(|(amount, _)| amount.is_positive());
        let shared: Vec<String> = shared.map(|(amount, how)| format!("{amount} {how}")).collect();
        let shared = if shared.is_empty() { String::new() } else { format!(" ({})", shared.join(", ")) };
        format!("{used} of {own} {}{shared}", quota.name)
    };
    format!("in use: {}", listed(quotas.resources.iter().map(of_resource), "and"))
}

/// The lowest and the highest score among a flavor's machines.
pub fn scores(machines: &FlavorMachines, catalog: &Catalog) -> Option<RangeInclusive<f64>> {
    let scores = machines.newer_cpus.scored_as(machines.known.as_ref()?, catalog).filter_map(|family| family.score);
    scores.map(|score| score..=score).reduce(|all, one| all.start().min(*one.start())..=all.end().max(*one.end()))
}

/// Whether Kueue before v0.17.6 would skip a flavor that a later Kueue may pick.
pub fn older_kueue_skips(flavor: &FlavorOutcome<'_>, group: &GroupOutcome<'_>, placed: &PodSetPlacement<'_>) -> bool {
    let group_labels: Vec<&Labels> = group.flavors.iter().map(|sibling| sibling.candidate.labels()).collect();
    let (pod_set, terms) = (placed.pod_set, placed.guarded_terms());
    let pod =
        PodConstraints { tolerations: &pod_set.tolerations, node_selector: &pod_set.node_selector, terms: &terms };
    flavor.outcome != Outcome::Skipped && !matches_in_older_kueue(pod, flavor.candidate.labels(), &group_labels)
}
