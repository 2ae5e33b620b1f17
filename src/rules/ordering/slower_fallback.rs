//! With no baseline to stop them, jobs spill from a fast flavor onto a slow one.

use crate::catalog::{Arch, BaselineMatch};
use crate::finding::Severity;
use crate::k8s::annotation;
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "slower-fallback",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "A queue without a baseline falls back to slower CPUs than it starts with",
    docs: include_str!("slower_fallback.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if queue.baseline.filter.as_ref().is_some_and(|filter| filter.asks_for_speed)
        || !queue.baseline.unreadable.is_empty()
    {
        return;
    }
    for flavors in queue.covering_cpu().flat_map(|group| group.with_and_without_ignored(&RULE)) {
        // Scores do not compare well across architectures, and `mixed-architecture` covers that spill.
        for arch in [Arch::Amd64, Arch::Arm64] {
            let plain = flavors.iter().filter(|flavor| flavor.open && !flavor.accelerated);
            check_fallbacks(queue, plain.filter(|flavor| flavor.machines.profile.arch == Some(arch)), report);
        }
    }
}

/// Reports the `flavors` that are slower than the first of them whose speed is known.
fn check_fallbacks<'f, 'a: 'f>(
    queue: &QueueContext<'_>,
    mut flavors: impl Iterator<Item = &'f ResolvedFlavor<'a>>,
    report: &mut Reporter<'_>,
) {
    let Some(first) = flavors.find(|flavor| flavor.machines.profile.slowest.is_some()) else { return };
    let class = &first.machines.profile.class;
    let Some(filter) = &class.filter else { return };
    let Some(sourced) = class.sources.first() else { return };
    let slower: Vec<_> =
        flavors.filter(|flavor| flavor.machines.baseline_match(filter) == BaselineMatch::Below).collect();
    let Some(first_slower) = slower.first() else { return };
    let Some(machines) = &first_slower.machines.known else { return };
    let Some(why) = class.shortfall(machines, queue.cluster.catalog()) else { return };
    let when = if queue.spec.cohort.is_some() && queue.spec.fungibility.tries_next_before_borrowing() {
        "is used up, even if more could be borrowed (whenCanBorrow is TryNextFlavor)"
    } else {
        "is used up"
    };
    let message = format!(
        "{} slower than {name}: {why}. Once the quota of {name} {when}, the same job runs slower without notice",
        subject(&slower, ["is", "are"]),
        name = first.name(),
    );
    let help = format!(
        "keep only flavors of one class, or set {} to the slowest family that will do, such as {}",
        annotation::CPU_BASELINE,
        sourced.baseline
    );
    report.at(first_slower.path(), message, help).involving(names(&slower));
}
