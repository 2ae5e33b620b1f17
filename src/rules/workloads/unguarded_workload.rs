//! The object as it would be stored does not have the affinity that it needs.

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::annotation::{ALLOWED_FLAVORS, APPLIED, CPU_BASELINE, CPU_TOLERANCE};
use crate::k8s::{Labels, Term};
use crate::kueue::ClusterQueue;
use crate::placement::{Acceptability, Candidate, MAX_OWN_TERMS, Placement, PodSetPlacement, QueueLookup};
use crate::rules::engine::workload::{Stage, WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::Role;

pub const RULE: Rule = Rule {
    id: "unguarded-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Deny,
    fixed: false,
    summary: "The workload would be stored without the affinity that its baseline needs",
    docs: include_str!("unguarded_workload.md"),
    checks: &[Check::Workload(check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let placement = context.placement;
    let kind = placement.workload.kind.name;
    let recreate = format!("delete this {kind} and create it again: its affinity is decided once, when it is created");
    match context.stage {
        Stage::Create => {
            check_queue_exists(placement, cluster, report);
            check_reach(placement, report);
            let retry = "retry: flavorguard's mutating webhook did not answer, or had not yet seen a change. If this persists, ask an admin to check it";
            let fewer = || format!("merge its node selector terms: flavorguard adds to at most {MAX_OWN_TERMS}");
            let help = placement.oversized.then(fewer);
            check_terms(placement, None, help.as_deref().unwrap_or(retry), cluster.catalog(), report);
        }
        Stage::Update(old) => check_update(old, placement, &recreate, cluster, report),
        Stage::Stored => check_terms(placement, None, &recreate, cluster.catalog(), report),
        Stage::UnknownOwner => check_unknown_owner(placement, cluster.catalog(), report),
        Stage::Parent => {}
    }
}

/// With `old`, only what its terms did not already admit counts.
fn check_terms(
    placement: &Placement<'_>,
    old: Option<&Placement<'_>>,
    help: &str,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let workload = placement.workload;
    // We wrote both lists and the API server dropped both: this Trainer has nowhere to put an affinity.
    let dropped = workload.trainer.as_ref().is_some_and(|(_, lists)| lists.are_absent())
        && workload.annotations.get(APPLIED).is_some();
    for placed in &placement.pod_sets {
        let (terms, pods) = (&placed.pod_set.terms, || pods(placement, placed));
        let before = old.and_then(|old| old.pod_sets.iter().find(|before| before.pod_set.name == placed.pod_set.name));
        let before: Option<&[Term]> = before.map(|before| &before.pod_set.terms[..]);
        let was_open = |unacceptable_machines: &Machines| {
            before
                .and_then(|terms| placed.unacceptable_machines(terms, catalog))
                .is_some_and(|was| unacceptable_machines.is_subset(&was))
        };
        let is_new = |candidate: &&Candidate<'_>| before.is_none_or(|terms| !candidate.is_reachable(terms));

        let finding = if let Some(unacceptable_machines) = placed
            .unacceptable_machines(terms, catalog)
            .filter(|unacceptable_machines| !was_open(unacceptable_machines))
        {
            let message = match terms.is_empty() {
                true => format!(
                    "{} have no required node affinity, so they could run on machines below the {}",
                    pods(),
                    placed.baseline.describe()
                ),
                false => format!(
                    "the node affinity of {} admits {}, against the {}",
                    pods(),
                    examples(&unacceptable_machines, placed, catalog),
                    placed.baseline.describe()
                ),
            };
            let help = if dropped {
                "upgrade Kubeflow Trainer to 2.1 or later, or put the affinity in the runtime"
            } else {
                help
            };
            report.at(placed.pod_set.terms_path(), message, help)
        } else {
            let not_excluded: Vec<&Candidate<'_>> = placed.not_excluded(terms).filter(is_new).collect();
            if not_excluded.is_empty() {
                continue;
            }
            let names = listed(not_excluded.iter().map(|candidate| format!("`{}`", candidate.name())), "or");
            let harm = match not_excluded.iter().any(|candidate| candidate.acceptability == Acceptability::NotAllowed) {
                true => "which allowed-flavors leaves out".to_owned(),
                false => {
                    format!(
                        "where they would hold quota and find no node that meets the {}",
                        placed.baseline.describe()
                    )
                }
            };
            let finding = report.at(
                placed.pod_set.terms_path(),
                format!("Kueue could give {} the flavor {names}, {harm}", pods()),
                help,
            );
            let certain = |candidate: &&Candidate<'_>| {
                candidate.acceptability == Acceptability::NotAllowed
                    || placed.baseline.filter.as_ref().is_some_and(|filter| candidate.machines.certainly_below(filter))
            };
            if not_excluded.iter().any(certain) { finding } else { finding.warn_only() }
        };
        finding.involving([placed.pod_set.name.clone()]);
        if dropped {
            finding.warn_only();
        }
    }
}

/// A few of the families in `unacceptable_machines`, the fastest first, since those are the surprise.
fn examples(unacceptable_machines: &Machines, placed: &PodSetPlacement<'_>, catalog: &Catalog) -> String {
    // Families with this many sizes are the ones that people have heard of.
    const COMMON: usize = 8;
    let clouds = placed
        .baseline
        .sources
        .iter()
        .fold(placed.all_nodes.clouds, |clouds, sourced| clouds.or(sourced.baseline.clouds()));
    let arch = placed
        .baseline
        .sources
        .first()
        .and_then(|sourced| sourced.baseline.any_of.first())
        .map(|reference| reference.arch);
    let mut families: Vec<_> = unacceptable_machines.families(catalog).collect();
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
    let workload = placement.workload;
    let missing = match placement.queue_lookup {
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
        .find(|queue| !placement.accelerated && cluster.queue_baseline(queue).filter.is_some());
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

/// What no patch of ours can guard.
fn check_reach(placement: &Placement<'_>, report: &mut Reporter<'_>) {
    let workload = placement.workload;
    for (source, error) in placement.baseline.unreadable.iter().filter(|(source, _)| *source != workload.reference()) {
        let message = format!("the baseline on {source} cannot be read ({}), so it guards nothing", error.problem);
        report
            .at(workload.queue_path(), message, format!("ask an admin to correct it: {}", error.help))
            .involving([source.name.clone()])
            .warn_only();
    }
    if placement.baseline.filter.is_some() {
        for unreachable in &workload.unreachable {
            let message = format!(
                "{}, so no affinity can be added and pods could run below the {}",
                unreachable.what,
                placement.baseline.describe()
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
    let (workload, catalog) = (new.workload, cluster.catalog());
    let pairs = || {
        new.pod_sets.iter().filter_map(|placed| {
            Some((old.pod_sets.iter().find(|was| was.pod_set.name == placed.pod_set.name)?, placed))
        })
    };
    if old.workload.annotations.get(APPLIED) != workload.annotations.get(APPLIED) {
        let message =
            "this annotation records what flavorguard added, and later updates rely on it, so it cannot be edited";
        report.at(
            workload.annotation_path(APPLIED),
            message,
            "leave it as it is stored. If you did not touch it, retry: the mutating webhook did not answer",
        );
    }

    if old.workload.queue != workload.queue {
        check_queue_exists(new, cluster, report);
        let queue = workload.queue.as_deref().unwrap_or_default();
        let help = format!("to use the queue `{queue}`, {recreate}");
        check_terms(new, None, &help, catalog, report);
        for (placed, group) in
            new.pod_sets.iter().flat_map(|placed| placed.requested().map(move |group| (placed, group)))
        {
            let terms = &placed.pod_set.terms;
            let open = || group.candidates.iter().filter(|candidate| candidate.is_open());
            let harm = match open()
                .find(|candidate| candidate.is_reachable(terms) && placed.excludes_all_of(candidate, terms, catalog))
            {
                Some(candidate) => format!(
                    "admits none of the machines of flavor `{}`, so Kueue could admit it where it cannot be scheduled",
                    candidate.name()
                ),
                None if *terms != placed.own_terms
                    && !group.candidates.iter().any(|candidate| candidate.is_reachable(terms)) =>
                {
                    "rules out every flavor of the new queue, so it would wait for ever".to_owned()
                }
                None => continue,
            };
            report
                .at(workload.queue_path(), format!("the node affinity of {} {harm}", pods(new, placed)), &help)
                .involving([placed.pod_set.name.clone()]);
        }
        return;
    }

    // A respelling changes nothing, and neither does a baseline that stays under a higher one.
    let allowed = |placed: &PodSetPlacement<'_>| {
        placed.candidates().map(|candidate| candidate.acceptability != Acceptability::NotAllowed).collect::<Vec<_>>()
    };
    let edited = pairs()
        .filter(|(was, placed)| was.baseline.filter != placed.baseline.filter || allowed(was) != allowed(placed))
        .find_map(|(was, placed)| {
            let differs = |before: &Labels, after: &Labels| {
                [CPU_BASELINE, CPU_TOLERANCE, ALLOWED_FLAVORS].into_iter().find(|key| before.get(key) != after.get(key))
            };
            let on_top =
                differs(&old.workload.annotations, &workload.annotations).map(|key| workload.annotation_path(key));
            on_top.or_else(|| {
                Some(
                    placed
                        .pod_set
                        .annotations_path
                        .clone()
                        .key(differs(&was.pod_set.annotations, &placed.pod_set.annotations)?),
                )
            })
        });
    match edited {
        Some(field) => drop(report.at(
            field,
            "the stored node affinity was made for the old value, so its pods would not follow the new one",
            recreate,
        )),
        None => check_terms(
            new,
            Some(old),
            &format!("keep the expressions that flavorguard added, or {recreate}"),
            catalog,
            report,
        ),
    }
}

fn check_unknown_owner(placement: &Placement<'_>, catalog: &Catalog, report: &mut Reporter<'_>) {
    let workload = placement.workload;
    let open =
        placement.pod_sets.iter().find(|placed| placed.unacceptable_machines(&placed.pod_set.terms, catalog).is_some());
    if let (Some(placed), Some(owner), Role::Workload) = (open, workload.owners.first(), workload.kind.role) {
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
