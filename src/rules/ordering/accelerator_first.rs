//! An accelerator flavor comes before a plain one in a group that covers cpu.

use crate::finding::Severity;
use crate::rules::engine::queue::{QueueContext, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "accelerator-first",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "Jobs with no accelerator are offered an accelerator flavor first",
    docs: include_str!("accelerator_first.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for flavors in queue.covering_cpu().flat_map(|group| group.with_and_without_ignored(&RULE)) {
        let Some(plain) = flavors.iter().rfind(|flavor| flavor.open && !flavor.accelerated) else { continue };
        let before = flavors.iter().take_while(|flavor| flavor.position < plain.position);
        let early: Vec<_> = before.filter(|flavor| flavor.open && flavor.accelerated).collect();
        let Some(first) = early.first() else { continue };
        let message = format!(
            "accelerator {} before {}, which has no accelerators. Jobs that need only cpu use up the cpu quota there, and accelerator jobs then wait although the devices are idle",
            subject(&early, ["comes", "come"]),
            plain.name()
        );
        let help = format!(
            "list the flavors without accelerators first, or give {} a nodeTaints entry that only accelerator jobs tolerate",
            first.name()
        );
        report.at(first.path(), message, help).involving(names(&early));
    }
}
