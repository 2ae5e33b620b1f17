//! Jobs fall back to another architecture, and have no label by which to refuse it.

use crate::catalog::ARCH_LABEL;
use crate::finding::Severity;
use crate::rules::engine::queue::{QueueContext, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "mixed-architecture",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "A job may land on either CPU architecture, and the flavors have no label that lets it choose",
    docs: include_str!("mixed_architecture.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for flavors in queue.groups.iter().flat_map(|group| group.with_and_without_ignored(&RULE)) {
        let mut known = flavors
            .iter()
            .filter(|flavor| flavor.open)
            .filter_map(|flavor| Some((flavor, flavor.machines.profile.arch?)));
        let Some((first, usual)) = known.next() else { continue };
        let unlabelled =
            known.filter(|(flavor, arch)| *arch != usual && flavor.flavor.labels().get(ARCH_LABEL).is_none());
        let (others, architectures): (Vec<_>, Vec<_>) = unlabelled.unzip();
        let Some((other, arch)) = others.first().zip(architectures.first()) else { continue };
        let message = format!(
            "{} {arch} with no {ARCH_LABEL} label, and {} is {usual}. A job can be admitted to {arch}, where its image may not start. Even a job that selects {usual} can be admitted there, and then stays Pending",
            subject(&others, ["is", "are"]),
            first.name()
        );
        let help = format!(
            "add {ARCH_LABEL} to the nodeLabels of every flavor of this group, or give each architecture its own queue"
        );
        report.at(other.path(), message, help).involving(names(&others));
    }
}
