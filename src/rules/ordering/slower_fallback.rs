//! With no baseline to stop them, jobs spill from a fast flavor onto a slow one.

use crate::catalog::{Arch, Standing};
use crate::finding::Severity;
use crate::k8s::annotation;
use crate::rules::engine::queue::{Listed, Queue, names, subject};
use crate::rules::{Check, Group, Report, Rule};

pub const RULE: Rule = Rule {
    id: "slower-fallback",
    group: Group::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "A queue without a baseline falls back to slower CPUs than it starts with",
    docs: include_str!("slower_fallback.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &Queue<'_>, report: &mut Report<'_>) {
    if queue.floor.bar.is_some() || !queue.floor.unreadable.is_empty() {
        return;
    }
    for flavors in queue.covering_cpu().flat_map(|lineup| lineup.rounds(&RULE)) {
        // Scores do not compare well across architectures, and `mixed-architecture` covers that spill.
        for arch in [Arch::Amd64, Arch::Arm64] {
            let plain = flavors.iter().filter(|flavor| flavor.open && !flavor.accelerated);
            judge(queue, plain.filter(|flavor| flavor.behind.profile.arch == Some(arch)), report);
        }
    }
}

fn judge<'f, 'a: 'f>(
    queue: &Queue<'_>,
    mut flavors: impl Iterator<Item = &'f Listed<'a>>,
    report: &mut Report<'_>,
) -> Option<()> {
    let first = flavors.find(|flavor| flavor.behind.profile.slowest.is_some())?;
    let class = &first.behind.profile.class;
    let (bar, demand) = (class.bar.as_ref()?, class.demands.first()?);
    let slower: Vec<_> = flavors.filter(|flavor| flavor.behind.standing(bar) == Standing::Below).collect();
    let why = class.shortfall(slower.first()?.behind.machines.as_ref()?, queue.cluster.catalog())?;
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
        demand.baseline
    );
    report.at(slower.first()?.path(), message, help).involving(names(&slower));
    Some(())
}
