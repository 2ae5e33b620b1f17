//! The object as it would be stored does not have the affinity that it needs.

mod audited;
mod missing_queue;
mod oversized;
mod update;

pub use missing_queue::drop_repeated_warnings;

use std::collections::BTreeSet;

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::annotation::APPLIED;
use crate::k8s::{Requirement, Term};
use crate::placement::{Acceptability, Candidate, Placement, PodSetPlacement};
use crate::rules::engine::workload::{Stage, WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "unguarded-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Deny,
    fixed: false,
    summary: "The workload would be stored without the affinity that its baseline needs",
    docs: include_str!("unguarded_workload.md"),
    checks: &[
        Check::Workload(check),
        Check::Workload(super::implicit_pods::check),
        Check::Workload(super::unguarded_gpus::check),
        Check::Workload(super::prebuilt_workload::check),
    ],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let placement = context.placement;
    let kind = placement.guard.workload.kind.name;
    let recreate = format!(
        "delete this {kind} and create it again, because flavorguard decides a workload's node affinity only when the workload is created"
    );
    match context.stage {
        Stage::Create => {
            missing_queue::check(placement, cluster, report);
            check_out_of_reach(placement, report);
            let retry = "try again. flavorguard's mutating webhook should have added the node affinity, but it did not answer or had not yet seen a recent change. If this keeps happening, ask an admin to check that webhook";
            check_terms(placement, None, retry, cluster.catalog(), report);
        }
        Stage::Update(old) => update::check(old, placement, &recreate, cluster, report),
        // Nothing is refused at these stages, and the affinity may well be right.
        Stage::Stored | Stage::Audited(_) | Stage::UnknownOwner if !placement.is_checked() => {
            oversized::check(placement, false, report);
        }
        Stage::Stored => check_terms(placement, None, &recreate, cluster.catalog(), report),
        Stage::Audited(policy) => audited::check(placement, policy, cluster, report),
        Stage::UnknownOwner => check_unknown_owner(placement, cluster.catalog(), report),
        Stage::AnnotationsOnly => {}
    }
}

/// Checks that each pod set's stored terms keep to the baseline and exclude the unwanted flavors. Given `old`, only what
/// the old terms did not already admit is reported.
fn check_terms(
    placement: &Placement<'_>,
    old: Option<&Placement<'_>>,
    help: &str,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    if !placement.is_checked() {
        return oversized::check(placement, old.is_none_or(|old| oversized::has_other_terms(old, placement)), report);
    }
    let (workload, old) = (placement.guard.workload, old.filter(|old| old.is_checked()));
    // We write a TrainJob's affinity to two fields, one for each version of Trainer. If our annotation is there and
    // both fields are not, the API server dropped them, and this Trainer has nowhere to put an affinity.
    let is_old_trainer = workload.trainer.as_ref().is_some_and(|(_, lists)| lists.are_absent())
        && workload.annotations.get(APPLIED).is_some();
    for placed in &placement.pod_sets {
        let terms = &placed.pod_set.terms;
        let old_terms = old.and_then(|old| same_pod_set(old, placed)).map(|before| &before.pod_set.terms[..]);
        let were_admitted = |machines: &Machines| {
            let before = old_terms.and_then(|terms| placed.unacceptable_machines(terms, catalog));
            before.is_some_and(|before| machines.is_subset(&before))
        };
        let was_reachable = |candidate: &Candidate<'_>| old_terms.is_some_and(|terms| candidate.is_reachable(terms));

        let machines = placed.unacceptable_machines(terms, catalog).filter(|machines| !were_admitted(machines));
        let admits_weaker_gpus = !placed.keeps_to_acceptable_gpus(terms, catalog)
            && old_terms.is_none_or(|before| placed.keeps_to_acceptable_gpus(before, catalog) || widens(before, terms));
        let admitted = machines.map(|machines| admits_machines(placement, placed, &machines, catalog));
        let admitted = admitted.or_else(|| admits_weaker_gpus.then(|| admits_gpus(placement, placed)));
        let (message, help, is_certain) = if let Some(message) = admitted {
            let upgrade = "upgrade Kubeflow Trainer to 2.1 or later, or put the affinity in the runtime";
            (message, if is_old_trainer { upgrade } else { help }, true)
        } else {
            let flavors: Vec<_> = placed.not_excluded(terms).filter(|candidate| !was_reachable(candidate)).collect();
            if flavors.is_empty() {
                continue;
            }
            let is_certain = flavors
                .iter()
                .any(|flavor| flavor.acceptability == Acceptability::NotAllowed || placed.is_certainly_below(flavor));
            (admits_flavors(placement, placed, &flavors), help, is_certain)
        };
        let (message, help) = match placement.oversized {
            Some(oversized) => (format!("{}. As it is, {message}", oversized.cause()), oversized.fix()),
            None => (message, help),
        };
        let finding = report.at(placed.pod_set.terms_path(), message, help).involving([placed.pod_set.name.clone()]);
        if is_old_trainer || !is_certain {
            finding.warn_only();
        } else if placement.oversized.is_some() {
            // The other pod sets would only repeat the cause.
            return;
        }
    }
}

/// Whether some of the `new` terms is not one of the `old` ones, with or without further requirements.
fn widens(old: &[Term], new: &[Term]) -> bool {
    let narrows_an_old_term = |term: &Term| {
        let requirements: BTreeSet<&Requirement> = term.match_expressions.iter().collect();
        old.iter().any(|before| before.match_expressions.iter().all(|one| requirements.contains(one)))
    };
    !old.is_empty() && (new.is_empty() || !new.iter().all(narrows_an_old_term))
}

/// The pod set of `placement` that has the same name as `placed`.
fn same_pod_set<'a>(placement: &'a Placement<'a>, placed: &PodSetPlacement<'_>) -> Option<&'a PodSetPlacement<'a>> {
    placement.pod_sets.iter().find(|other| other.pod_set.name == placed.pod_set.name)
}

/// The message for an affinity that lets the pods onto unacceptable `machines`.
fn admits_machines(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    machines: &Machines,
    catalog: &Catalog,
) -> String {
    let (pods, baseline) = (pods(placement, placed), placed.baseline.describe());
    if placed.pod_set.terms.is_empty() {
        format!("{pods} have no required node affinity, so they could run on machines below the {baseline}")
    } else {
        format!(
            "the node affinity of {pods} allows {}, which would not meet the {baseline}",
            examples(machines, placed, catalog)
        )
    }
}

/// The message for an affinity that does not keep the pods to acceptable GPUs.
fn admits_gpus(placement: &Placement<'_>, placed: &PodSetPlacement<'_>) -> String {
    let (pods, baseline) = (pods(placement, placed), placed.gpu_baseline.describe());
    format!("the node affinity of {pods} does not rule out weaker GPUs, so they could run below the {baseline}")
}

/// The message for an affinity that lets Kueue pick the unwanted `flavors`.
fn admits_flavors(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, flavors: &[&Candidate<'_>]) -> String {
    let names = listed(flavors.iter().map(|flavor| format!("`{}`", flavor.name())), "or");
    let harm = if flavors.iter().any(|flavor| flavor.acceptability == Acceptability::NotAllowed) {
        "which allowed-flavors leaves out".to_owned()
    } else {
        format!(
            "where they would hold quota and find no node that meets the {}",
            placed.describe_baselines().unwrap_or_default()
        )
    };
    format!("Kueue could give {} the flavor {names}, {harm}", pods(placement, placed))
}

/// A few of the families in `machines`. The fastest come first, since a reader least expects those to fall short.
fn examples(machines: &Machines, placed: &PodSetPlacement<'_>, catalog: &Catalog) -> String {
    // Families with this many sizes are the ones that people have heard of.
    const COMMON: usize = 8;
    let clouds = placed
        .baseline
        .sources
        .iter()
        .fold(placed.all_nodes.clouds, |clouds, sourced| clouds.or(sourced.baseline.clouds()));
    let arch =
        placed.baseline.sources.first().and_then(|sourced| sourced.baseline.any_of.first()).map(|term| term.arch);
    let mut families: Vec<_> = machines.families(catalog).collect();
    let rank = |family: &crate::catalog::Family| {
        (
            clouds.may_have(family.cloud),
            family.arch == arch,
            !family.burstable && family.types.len() >= COMMON,
            family.score.unwrap_or_default(),
        )
    };
    families.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    match families.len() {
        0 => "machines whose CPU is unknown".to_owned(),
        1..=3 => listed(families.iter().map(|family| &family.name), "and"),
        _ => format!("machines such as {}", listed(families.iter().take(3).map(|family| &family.name), "and")),
    }
}

/// Warns of what no patch of ours can guard: a baseline that cannot be read, and pods with no template to patch.
fn check_out_of_reach(placement: &Placement<'_>, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    let unreadable = placement.guard.baseline.unreadable.iter().chain(&placement.guard.gpu_baseline.unreadable);
    for (source, error) in unreadable.filter(|(source, _)| !placement.guard.is_own_source(source)) {
        let message = format!(
            "the baseline on {source} cannot be read ({}), so it is not applied to this workload",
            error.problem
        );
        report
            .at(workload.queue_path(), message, format!("ask an admin to correct it: {}", error.help))
            .involving([source.name.clone()])
            .warn_only();
    }
    let (cpu, gpu) = (&placement.guard.baseline, &placement.guard.gpu_baseline);
    if let Some(baseline) = cpu.filter.as_ref().map(|_| cpu.describe()).or_else(|| gpu.filter.map(|_| gpu.describe())) {
        for unreachable in &workload.unreachable {
            let message = format!(
                "{}, so flavorguard cannot add a node affinity, and the pods could run below the {baseline}",
                unreachable.what
            );
            report
                .at(unreachable.field.clone(), message, unreachable.fix)
                .involving([unreachable.field.to_string()])
                .warn_only();
        }
    }
}

fn check_unknown_owner(placement: &Placement<'_>, catalog: &Catalog, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    let unguarded = placement.pod_sets.iter().find(|placed| {
        let terms = &placed.pod_set.terms;
        placed.unacceptable_machines(terms, catalog).is_some() || !placed.keeps_to_acceptable_gpus(terms, catalog)
    });
    if let Some(placed) = unguarded
        && let Some(owner) = workload.owners.first()
    {
        let message = format!(
            "it was built from {} `{}`, a kind that flavorguard cannot add affinity to, so its pods could run below the {}",
            owner.kind,
            owner.name,
            placed.describe_baselines().unwrap_or_default(),
        );
        let help = format!(
            "give the {}'s pod templates the node affinity that `flavorguard mutate` prints for a Job in this queue",
            owner.kind
        );
        report.at(placed.pod_set.terms_path(), message, help).warn_only();
    }
}
