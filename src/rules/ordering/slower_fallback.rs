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
    if queue.baseline.filter.is_some() || !queue.baseline.unreadable.is_empty() {
        return;
    }
    for flavors in queue.covering_cpu().flat_map(|group| group.with_and_without_ignored(&RULE)) {
        // Scores do not compare well across architectures, and `mixed-architecture` covers that spill.
        for arch in [Arch::Amd64, Arch::Arm64] {
            let plain = flavors.iter().filter(|flavor| flavor.open && !flavor.accelerated);
            judge(queue, plain.filter(|flavor| flavor.machines.profile.arch == Some(arch)), report);
        }
    }
}

fn judge<'f, 'a: 'f>(
    queue: &QueueContext<'_>,
    mut flavors: impl Iterator<Item = &'f ResolvedFlavor<'a>>,
    report: &mut Reporter<'_>,
) -> Option<()> {
    let first = flavors.find(|flavor| flavor.machines.profile.slowest.is_some())?;
    let class = &first.machines.profile.class;
    let (filter, sourced) = (class.filter.as_ref()?, class.sources.first()?);
    let slower: Vec<_> =
        flavors.filter(|flavor| flavor.machines.baseline_match(filter) == BaselineMatch::Below).collect();
    let why = class.shortfall(slower.first()?.machines.known.as_ref()?, queue.cluster.catalog())?;
    let when = match queue.spec.cohort.is_some() && queue.spec.fungibility.tries_next_before_borrowing() {
        true => "is used up, even if more could be borrowed (whenCanBorrow is TryNextFlavor)",
        false => "is used up",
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
    report.at(slower.first()?.path(), message, help).involving(names(&slower));
    Some(())
}
