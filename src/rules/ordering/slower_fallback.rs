//! With no baseline to stop them, jobs spill from a fast flavor onto a slow one, or get either speed within one flavor.

use crate::catalog::{Arch, Baseline, BaselineMatch, MachineFilter};
use crate::finding::Severity;
use crate::k8s::Name;
use crate::k8s::annotation::{CPU_BASELINE, CPU_TOLERANCE};
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Key, Kind};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "slower-fallback",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "A queue without a baseline falls back to slower CPUs than it starts with, or has a flavor of mixed speeds",
    docs: include_str!("slower_fallback.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if queue.baseline.filter.as_ref().is_some_and(|filter| filter.asks_for_speed)
        || !queue.baseline.unreadable.is_empty()
    {
        return;
    }
    let mut has_fallback = false;
    for flavors in queue.covering_cpu().flat_map(|group| group.with_and_without_ignored(&RULE)) {
        // Scores do not compare well across architectures, and `mixed-architecture` covers that spill.
        for arch in [Arch::Amd64, Arch::Arm64] {
            let plain = flavors.iter().filter(|flavor| flavor.open && !flavor.accelerated);
            let of_arch = plain.filter(|flavor| flavor.machines.profile.arch == Some(arch));
            has_fallback |= check_fallbacks(queue, of_arch, report);
        }
    }
    // Both faults come from the missing baseline, so a queue is told of one.
    if !has_fallback {
        check_spread(queue, report);
    }
}

/// Reports the `flavors` that are slower than the first of them whose speed is known. Returns whether it
/// reported any that has no exception to this rule.
fn check_fallbacks<'f, 'a: 'f>(
    queue: &QueueContext<'_>,
    mut flavors: impl Iterator<Item = &'f ResolvedFlavor<'a>>,
    report: &mut Reporter<'_>,
) -> bool {
    let Some(first) = flavors.find(|flavor| flavor.machines.profile.slowest.is_some()) else { return false };
    let class = &first.machines.profile.class;
    let Some(filter) = &class.filter else { return false };
    let slower: Vec<_> =
        flavors.filter(|flavor| flavor.machines.baseline_match(filter) == BaselineMatch::Below).collect();
    let Some(first_slower) = slower.first() else { return false };
    let Some(machines) = &first_slower.machines.known else { return false };
    let Some(why) = class.shortfall(machines, queue.cluster.catalog()) else { return false };
    let when = if queue.spec.cohort.is_some() && queue.spec.fungibility.tries_next_before_borrowing() {
        "is used up, even if more could be borrowed (whenCanBorrow is TryNextFlavor)"
    } else {
        "is used up"
    };
    let message = format!(
        "{} slower than {name}: {why}. Once the quota of {name} {when}, jobs silently run on the slower CPUs",
        subject(&slower, ["is", "are"]),
        name = first.name(),
    );
    let remove = format!("remove {} from this queue", listed(names(&slower), "and"));
    let help = match baseline_for_every_flavor(queue) {
        Some(baseline) => format!("{remove}, or accept the slower CPUs by setting {CPU_BASELINE} to {baseline}"),
        None => remove,
    };
    report.at(first_slower.path(), message, help).involving(names(&slower));
    !slower.iter().any(|flavor| is_excepted(flavor))
}

fn is_excepted(flavor: &ResolvedFlavor<'_>) -> bool {
    flavor.flavor.resource.metadata.ignores(RULE.id)
}

/// Reports the first flavor that has both fast machines and slow ones.
fn check_spread(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let flavors = queue.covering_cpu().flat_map(|group| &group.flavors);
    let mut plain = flavors.filter(|flavor| flavor.open && !flavor.accelerated && !is_excepted(flavor));
    let Some((flavor, spread)) = plain.find_map(|flavor| Some((flavor, flavor.machines.spread.as_ref()?))) else {
        return;
    };
    if tenants_set_baselines(queue) {
        return;
    }
    let (name, (slow, low), (fast, high)) = (flavor.name(), &spread.slowest, &spread.fastest);
    let message = format!(
        "flavor {name} has machines from {slow} (which scores {low:.1}) to {fast} ({high:.1}), and the queue has no baseline. A job's speed then depends on which node it happens to get"
    );
    let example = baseline_for_every_flavor(queue).map(|baseline| format!(", such as {baseline}")).unwrap_or_default();
    let help = format!("set {CPU_BASELINE} to the slowest family that will do{example}");
    report.at(flavor.path(), message, help).involving([name.clone()]).about("spread").warn_only();
}

/// Whether the queue has LocalQueues, and each gets a CPU baseline from its own annotation or from its Namespace.
fn tenants_set_baselines(queue: &QueueContext<'_>) -> bool {
    let cluster = queue.cluster;
    let is_annotated =
        |key: &Key| cluster.get(key).is_some_and(|object| object.metadata().annotation(CPU_BASELINE).is_some());
    let namespace = |local: &Key| Key::new(Kind::Namespace, None, local.namespace.as_deref().unwrap_or_default());
    let referrers = cluster.referrers(Key::new(Kind::ClusterQueue, None, &queue.spec.metadata.name));
    let mut local_queues = referrers.filter(|key| key.kind == Kind::LocalQueue).peekable();
    local_queues.peek().is_some() && local_queues.all(|local| is_annotated(local) || is_annotated(&namespace(local)))
}

/// A value for `cpu-baseline` that leaves every flavor of the queue some machines, so that `flavor-below-baseline`
/// finds nothing under it. None if no such value is found.
///
/// Each flavor proposes a family. The slowest is taken first, and another only for a flavor that is still shut out,
/// such as one of another architecture.
fn baseline_for_every_flavor(queue: &QueueContext<'_>) -> Option<String> {
    /// A longer list is no help to a reader.
    const MAX_NAMES: usize = 4;
    let (catalog, clouds) = (queue.cluster.catalog(), queue.cluster.queue_clouds(queue.spec));
    let flavors = queue.covering_cpu().flat_map(|group| &group.flavors);
    let flavors: Vec<_> = flavors.filter(|flavor| flavor.usable && !flavor.accelerated).collect();
    let proposal = |flavor: &ResolvedFlavor<'_>| -> Option<(Name, f64)> {
        let family = match &flavor.machines.spread {
            Some(spread) => catalog.lookup_cpu(&spread.baseline, clouds).ok()?.family,
            None => {
                let scored = flavor.machines.known.as_ref()?.families(catalog).filter(|one| one.score.is_some());
                scored.min_by(|a, b| a.score.unwrap_or_default().total_cmp(&b.score.unwrap_or_default()))?
            }
        };
        Some((catalog.unique_name(family), family.score?))
    };
    let mut proposals: Vec<_> = flavors.iter().filter_map(|flavor| Some((*flavor, proposal(flavor)?))).collect();
    proposals.sort_by(|(_, (_, a)), (_, (_, b))| a.total_cmp(b));

    let (mut names, mut filters) = (Vec::<Name>::new(), Vec::<MachineFilter>::new());
    let tolerance = queue.spec.metadata.annotation(CPU_TOLERANCE);
    for (flavor, (name, _)) in proposals {
        let leaves_machines = |filter: &MachineFilter| {
            matches!(flavor.machines.baseline_match(filter), BaselineMatch::Acceptable | BaselineMatch::Mixed)
        };
        if filters.iter().any(leaves_machines) {
            continue;
        } else if names.len() == MAX_NAMES {
            return None;
        }
        filters.push(Baseline::parse(&name, tolerance, catalog, clouds).ok()?.filter(catalog));
        names.push(name);
    }
    // The queue may ask for CPU features already, and a machine has to have those as well.
    filters.iter_mut().for_each(|filter| queue.baseline.filter.iter().for_each(|features| filter.intersect(features)));
    let is_below = |flavor: &&ResolvedFlavor<'_>| {
        filters.iter().all(|filter| flavor.machines.baseline_match(filter) == BaselineMatch::Below)
    };
    (!flavors.iter().any(is_below)).then(|| names.join(","))
}
