//! The object as it would be stored does not have the affinity that it needs.

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::annotation::{ALLOWED_FLAVORS, APPLIED, CPU_BASELINE, CPU_TOLERANCE};
use crate::k8s::{FieldPath, Labels};
use crate::kueue::ClusterQueue;
use crate::placement::{Acceptability, Candidate, MAX_OWN_TERMS, Placement, PodSetPlacement, QueueLookup};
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
        Check::Workload(super::prebuilt_workload::check),
    ],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let placement = context.placement;
    let kind = placement.guard.workload.kind.name;
    let recreate = format!("delete this {kind} and create it again: its affinity is decided once, when it is created");
    match context.stage {
        Stage::Create => {
            check_queue_exists(placement, cluster, report);
            check_out_of_reach(placement, report);
            let retry = "retry: flavorguard's mutating webhook did not answer, or had not yet seen a change. If this persists, ask an admin to check it";
            let fewer = || format!("merge its node selector terms: flavorguard adds to at most {MAX_OWN_TERMS}");
            let help = placement.oversized.then(fewer);
            check_terms(placement, None, help.as_deref().unwrap_or(retry), cluster.catalog(), report);
        }
        Stage::Update(old) => check_update(old, placement, &recreate, cluster, report),
        Stage::Stored => check_terms(placement, None, &recreate, cluster.catalog(), report),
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
    let workload = placement.guard.workload;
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
        let (message, help, is_certain) = if let Some(machines) = machines {
            let upgrade = "upgrade Kubeflow Trainer to 2.1 or later, or put the affinity in the runtime";
            (admits_machines(placement, placed, &machines, catalog), if is_old_trainer { upgrade } else { help }, true)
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
        let finding = report.at(placed.pod_set.terms_path(), message, help).involving([placed.pod_set.name.clone()]);
        if is_old_trainer || !is_certain {
            finding.warn_only();
        }
    }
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
        format!("the node affinity of {pods} admits {}, against the {baseline}", examples(machines, placed, catalog))
    }
}

/// The message for an affinity that lets Kueue pick the unwanted `flavors`.
fn admits_flavors(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, flavors: &[&Candidate<'_>]) -> String {
    let names = listed(flavors.iter().map(|flavor| format!("`{}`", flavor.name())), "or");
    let harm = if flavors.iter().any(|flavor| flavor.acceptability == Acceptability::NotAllowed) {
        "which allowed-flavors leaves out".to_owned()
    } else {
        format!("where they would hold quota and find no node that meets the {}", placed.baseline.describe())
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
        0 => "machines of unknown class".to_owned(),
        1..=3 => listed(families.iter().map(|family| &family.name), "and"),
        _ => format!("machines such as {}", listed(families.iter().take(3).map(|family| &family.name), "and")),
    }
}

/// The affinity is fixed at creation, so a workload cannot wait for a queue whose baseline is yet to be known.
fn check_queue_exists(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    let missing = match placement.guard.queue_lookup {
        QueueLookup::NoLocalQueue(name) => {
            format!("LocalQueue `{name}` does not exist in namespace {}", workload.namespace)
        }
        QueueLookup::NoClusterQueue(name) => {
            format!("its LocalQueue points to ClusterQueue `{name}`, which does not exist")
        }
        QueueLookup::Unqueued | QueueLookup::Queued(_) => return,
    };
    let labels = cluster.namespace_labels(&workload.namespace);
    let is_open =
        |queue: &&ClusterQueue| queue.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&labels));
    let guarded = cluster
        .queues()
        .filter(is_open)
        .find(|queue| !placement.guard.is_accelerated && cluster.queue_baseline(queue).filter.is_some());
    let help = format!("create the queue before the {}, or correct the name", workload.kind.name);
    if let Some(queue) = guarded {
        let message = format!(
            "{missing}, so the baseline is not known yet; ClusterQueue {} has one, and this {} would later run there without it",
            queue.metadata.name, workload.kind.name,
        );
        report.at(workload.queue_path(), message, help);
    } else if workload.all_annotations().any(|annotations| annotations.get(ALLOWED_FLAVORS).is_some()) {
        let message =
            format!("{missing}, so allowed-flavors cannot be turned into an affinity, and any flavor could be used");
        report.at(workload.queue_path(), message, help).warn_only();
    }
}

/// Warns of what no patch of ours can guard: a baseline that cannot be read, and pods with no template to patch.
fn check_out_of_reach(placement: &Placement<'_>, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    for (source, error) in
        placement.guard.baseline.unreadable.iter().filter(|(source, _)| !placement.guard.is_own_source(source))
    {
        let message = format!("the baseline on {source} cannot be read ({}), so it guards nothing", error.problem);
        report
            .at(workload.queue_path(), message, format!("ask an admin to correct it: {}", error.help))
            .involving([source.name.clone()])
            .warn_only();
    }
    if placement.guard.baseline.filter.is_some() {
        for unreachable in &workload.unreachable {
            let message = format!(
                "{}, so no affinity can be added and pods could run below the {}",
                unreachable.what,
                placement.guard.baseline.describe()
            );
            report
                .at(unreachable.field.clone(), message, unreachable.fix)
                .involving([unreachable.field.to_string()])
                .warn_only();
        }
    }
}

fn check_update(
    old: &Placement<'_>,
    new: &Placement<'_>,
    recreate: &str,
    cluster: &Snapshot,
    report: &mut Reporter<'_>,
) {
    let (workload, catalog) = (new.guard.workload, cluster.catalog());
    if old.guard.workload.annotations.get(APPLIED) != workload.annotations.get(APPLIED) {
        report.at(
            workload.annotation_path(APPLIED),
            "this annotation records what flavorguard added, and later updates rely on it, so it cannot be edited",
            "leave it as it is stored. If you did not touch it, retry: the mutating webhook did not answer",
        );
    }
    if old.guard.local_queue != new.guard.local_queue {
        check_new_queue(new, recreate, cluster, report);
    } else if let Some(field) = edited_annotation(old, new) {
        let message = "the stored node affinity was made for the old value, so its pods would not follow the new one";
        report.at(field, message, recreate);
    } else {
        let help = format!("keep the expressions that flavorguard added, or {recreate}");
        check_terms(new, Some(old), &help, catalog, report);
    }
}

/// Checks that the affinity which was made for the old queue is right for the new queue too.
fn check_new_queue(placement: &Placement<'_>, recreate: &str, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let (workload, catalog) = (placement.guard.workload, cluster.catalog());
    let help = format!("to use the queue `{}`, {recreate}", workload.queue.as_deref().unwrap_or_default());
    check_queue_exists(placement, cluster, report);
    check_terms(placement, None, &help, catalog, report);
    for placed in &placement.pod_sets {
        let terms = &placed.pod_set.terms;
        for group in placed.requested() {
            let reachable = || group.candidates.iter().filter(|candidate| candidate.is_reachable(terms));
            let stranding = reachable().find(|one| one.is_open() && placed.excludes_all_of(one, terms, catalog));
            let harm = if let Some(candidate) = stranding {
                format!(
                    "admits none of the machines of flavor `{}`, so Kueue could admit it where it cannot be scheduled",
                    candidate.name()
                )
            } else if *terms != placed.own_terms && reachable().next().is_none() {
                "rules out every flavor of the new queue, so it would wait for ever".to_owned()
            } else {
                continue;
            };
            let message = format!("the node affinity of {} {harm}", pods(placement, placed));
            report.at(workload.queue_path(), message, &help).involving([placed.pod_set.name.clone()]);
        }
    }
}

/// The annotation of ours whose edit changes which machines or flavors a pod set may use, if there is one. A new
/// spelling changes neither, and nor does an edit to a baseline that stays under a higher one.
fn edited_annotation(old: &Placement<'_>, new: &Placement<'_>) -> Option<FieldPath> {
    let allowed = |placed: &PodSetPlacement<'_>| -> Vec<bool> {
        placed.candidates().map(|candidate| candidate.acceptability != Acceptability::NotAllowed).collect()
    };
    let edited_key = |before: &Labels, after: &Labels| {
        [CPU_BASELINE, CPU_TOLERANCE, ALLOWED_FLAVORS].into_iter().find(|key| before.get(key) != after.get(key))
    };
    new.pod_sets.iter().find_map(|placed| {
        let before = same_pod_set(old, placed)?;
        if before.baseline.filter == placed.baseline.filter && allowed(before) == allowed(placed) {
            return None;
        }
        if let Some(key) = edited_key(&old.guard.workload.annotations, &new.guard.workload.annotations) {
            return Some(new.guard.workload.annotation_path(key));
        }
        let key = edited_key(&before.pod_set.annotations, &placed.pod_set.annotations)?;
        Some(placed.pod_set.annotations_path.clone().key(key))
    })
}

fn check_unknown_owner(placement: &Placement<'_>, catalog: &Catalog, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    let unguarded =
        placement.pod_sets.iter().find(|placed| placed.unacceptable_machines(&placed.pod_set.terms, catalog).is_some());
    if let Some(placed) = unguarded
        && let Some(owner) = workload.owners.first()
    {
        let message = format!(
            "it was built from {} `{}`, a kind that flavorguard cannot add affinity to, so its pods could run below the {}",
            owner.kind,
            owner.name,
            placed.baseline.describe(),
        );
        let help = format!(
            "give the {}'s pod templates the node affinity that `flavorguard mutate` prints for a Job in this queue",
            owner.kind
        );
        report.at(placed.pod_set.terms_path(), message, help).warn_only();
    }
}
