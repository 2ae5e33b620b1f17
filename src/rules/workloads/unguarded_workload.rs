//! The object as it would be stored does not have the affinity that it needs.

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::annotation::{ALLOWED_FLAVORS, APPLIED, CPU_BASELINE, CPU_TOLERANCE};
use crate::k8s::{Labels, Term};
use crate::kueue::ClusterQueue;
use crate::placement::{Candidate, MOST_OWN_TERMS, Placement, Route, Site, Verdict};
use crate::rules::engine::workload::{Stage, Submission, pods};
use crate::rules::{Check, Group, Report, Rule};
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::Role;

pub const RULE: Rule = Rule {
    id: "unguarded-workload",
    group: Group::Workloads,
    severity: Severity::Deny,
    fixed: false,
    summary: "The workload would be stored without the affinity that its baseline needs",
    docs: include_str!("unguarded_workload.md"),
    checks: &[Check::Workload(check)],
};

fn check(submission: &Submission<'_>, cluster: &Snapshot, report: &mut Report<'_>) {
    let placement = submission.placement;
    let kind = placement.workload.kind.name;
    let recreate = format!("delete this {kind} and create it again: its affinity is decided once, when it is created");
    match submission.stage {
        Stage::Create => {
            check_route(placement, cluster, report);
            check_reach(placement, report);
            let retry = "retry: flavorguard's mutating webhook did not answer, or had not yet seen a change. If this persists, ask an admin to check it";
            let fewer = || format!("merge its node selector terms: flavorguard adds to at most {MOST_OWN_TERMS}");
            let help = placement.oversized.then(fewer);
            check_terms(placement, None, help.as_deref().unwrap_or(retry), cluster.catalog(), report);
        }
        Stage::Update(old) => check_update(old, placement, &recreate, cluster, report),
        Stage::Stored => check_terms(placement, None, &recreate, cluster.catalog(), report),
        Stage::Foreign => check_foreign(placement, cluster.catalog(), report),
        Stage::Parent => {}
    }
}

/// With `old`, only what its terms did not already admit counts.
fn check_terms(
    placement: &Placement<'_>,
    old: Option<&Placement<'_>>,
    help: &str,
    catalog: &Catalog,
    report: &mut Report<'_>,
) {
    let workload = placement.workload;
    // We wrote both lists and the API server dropped both: this Trainer has nowhere to put an affinity.
    let dropped = workload.trainer.as_ref().is_some_and(|(_, lists)| lists.are_absent())
        && workload.annotations.get(APPLIED).is_some();
    for site in &placement.sites {
        let (terms, pods) = (&site.pod_set.terms, || pods(placement, site));
        let before = old.and_then(|old| old.sites.iter().find(|before| before.pod_set.name == site.pod_set.name));
        let before: Option<&[Term]> = before.map(|before| &before.pod_set.terms[..]);
        let was_open = |escapes: &Machines| {
            before.and_then(|terms| site.escapes(terms, catalog)).is_some_and(|was| escapes.is_subset(&was))
        };
        let is_new = |candidate: &&Candidate<'_>| before.is_none_or(|terms| !candidate.is_reachable(terms));

        let draft = if let Some(escapes) = site.escapes(terms, catalog).filter(|escapes| !was_open(escapes)) {
            let message = match terms.is_empty() {
                true => format!(
                    "{} have no required node affinity, so they could run on machines below the {}",
                    pods(),
                    site.floor.describe()
                ),
                false => format!(
                    "the node affinity of {} admits {}, against the {}",
                    pods(),
                    examples(&escapes, site, catalog),
                    site.floor.describe()
                ),
            };
            let help = if dropped {
                "upgrade Kubeflow Trainer to 2.1 or later, or put the affinity in the runtime"
            } else {
                help
            };
            report.at(site.pod_set.terms_path(), message, help)
        } else {
            let unsteered: Vec<&Candidate<'_>> = site.unsteered(terms).filter(is_new).collect();
            if unsteered.is_empty() {
                continue;
            }
            let names = listed(unsteered.iter().map(|candidate| format!("`{}`", candidate.name())), "or");
            let harm = match unsteered.iter().any(|candidate| candidate.verdict == Verdict::NotAllowed) {
                true => "which allowed-flavors leaves out".to_owned(),
                false => {
                    format!("where they would hold quota and find no node that meets the {}", site.floor.describe())
                }
            };
            let draft = report.at(
                site.pod_set.terms_path(),
                format!("Kueue could give {} the flavor {names}, {harm}", pods()),
                help,
            );
            let certain = |candidate: &&Candidate<'_>| {
                candidate.verdict == Verdict::NotAllowed
                    || site.floor.bar.as_ref().is_some_and(|bar| candidate.behind.certainly_below(bar))
            };
            if unsteered.iter().any(certain) { draft } else { draft.warn_only() }
        };
        draft.involving([site.pod_set.name.clone()]);
        if dropped {
            draft.warn_only();
        }
    }
}

/// A few of the families in `escapes`, the fastest first, since those are the surprise.
fn examples(escapes: &Machines, site: &Site<'_>, catalog: &Catalog) -> String {
    // Families with this many sizes are the ones that people have heard of.
    const COMMON: usize = 8;
    let clouds =
        site.floor.demands.iter().fold(site.anywhere.clouds, |clouds, demand| clouds.or(demand.baseline.clouds()));
    let arch =
        site.floor.demands.first().and_then(|demand| demand.baseline.any_of.first()).map(|reference| reference.arch);
    let mut families: Vec<_> = escapes.families(catalog).collect();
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
fn check_route(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Report<'_>) {
    let workload = placement.workload;
    let missing = match placement.route {
        Route::NoLocalQueue(name) => format!("LocalQueue `{name}` does not exist in namespace {}", workload.namespace),
        Route::NoClusterQueue(name) => format!("its LocalQueue points to ClusterQueue `{name}`, which does not exist"),
        Route::Unqueued | Route::Queued(_) => return,
    };
    let labels = cluster.namespace_labels(&workload.namespace);
    let is_open =
        |queue: &&ClusterQueue| queue.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&labels));
    let guarded = cluster
        .queues()
        .filter(is_open)
        .find(|queue| !placement.accelerated && cluster.queue_floor(queue).bar.is_some());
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
fn check_reach(placement: &Placement<'_>, report: &mut Report<'_>) {
    let workload = placement.workload;
    for (source, error) in placement.floor.unreadable.iter().filter(|(source, _)| *source != workload.reference()) {
        let message = format!("the baseline on {source} cannot be read ({}), so it guards nothing", error.problem);
        report
            .at(workload.queue_path(), message, format!("ask an admin to correct it: {}", error.help))
            .involving([source.name.clone()])
            .warn_only();
    }
    if placement.floor.bar.is_some() {
        for hidden in &workload.hidden {
            let message = format!(
                "{}, so no affinity can be added and pods could run below the {}",
                hidden.what,
                placement.floor.describe()
            );
            report.at(hidden.field.clone(), message, hidden.fix).involving([hidden.field.to_string()]).warn_only();
        }
    }
}

fn check_update(old: &Placement<'_>, new: &Placement<'_>, recreate: &str, cluster: &Snapshot, report: &mut Report<'_>) {
    let (workload, catalog) = (new.workload, cluster.catalog());
    let pairs = || {
        new.sites
            .iter()
            .filter_map(|site| Some((old.sites.iter().find(|was| was.pod_set.name == site.pod_set.name)?, site)))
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
        check_route(new, cluster, report);
        let queue = workload.queue.as_deref().unwrap_or_default();
        let help = format!("to use the queue `{queue}`, {recreate}");
        check_terms(new, None, &help, catalog, report);
        for (site, choice) in new.sites.iter().flat_map(|site| site.requested().map(move |choice| (site, choice))) {
            let terms = &site.pod_set.terms;
            let open = || choice.candidates.iter().filter(|candidate| candidate.is_open());
            let harm = match open()
                .find(|candidate| candidate.is_reachable(terms) && site.starves(candidate, terms, catalog))
            {
                Some(candidate) => format!(
                    "admits none of the machines of flavor `{}`, so Kueue could admit it where it cannot be scheduled",
                    candidate.name()
                ),
                None if *terms != site.own_terms
                    && !choice.candidates.iter().any(|candidate| candidate.is_reachable(terms)) =>
                {
                    "rules out every flavor of the new queue, so it would wait for ever".to_owned()
                }
                None => continue,
            };
            report
                .at(workload.queue_path(), format!("the node affinity of {} {harm}", pods(new, site)), &help)
                .involving([site.pod_set.name.clone()]);
        }
        return;
    }

    // A respelling changes nothing, and neither does a baseline that stays under a higher one.
    let allowed = |site: &Site<'_>| {
        site.candidates().map(|candidate| candidate.verdict != Verdict::NotAllowed).collect::<Vec<_>>()
    };
    let edited = pairs()
        .filter(|(was, site)| was.floor.bar != site.floor.bar || allowed(was) != allowed(site))
        .find_map(|(was, site)| {
            let differs = |before: &Labels, after: &Labels| {
                [CPU_BASELINE, CPU_TOLERANCE, ALLOWED_FLAVORS].into_iter().find(|key| before.get(key) != after.get(key))
            };
            let on_top =
                differs(&old.workload.annotations, &workload.annotations).map(|key| workload.annotation_path(key));
            on_top.or_else(|| {
                Some(
                    site.pod_set
                        .annotations_path
                        .clone()
                        .key(differs(&was.pod_set.annotations, &site.pod_set.annotations)?),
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

fn check_foreign(placement: &Placement<'_>, catalog: &Catalog, report: &mut Report<'_>) {
    let workload = placement.workload;
    let open = placement.sites.iter().find(|site| site.escapes(&site.pod_set.terms, catalog).is_some());
    if let (Some(site), Some(owner), Role::Workload) = (open, workload.owners.first(), workload.kind.role) {
        let message = format!(
            "it was built from {} `{}`, a kind that flavorguard cannot add affinity to, so its pods could run below the {}",
            owner.kind,
            owner.name,
            site.floor.describe(),
        );
        let help = format!(
            "give the {}'s pod templates the node affinity that `flavorguard mutate` prints for a Job in this queue",
            owner.kind
        );
        report.at(site.pod_set.terms_path(), message, help).warn_only();
    }
}
