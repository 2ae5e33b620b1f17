//! Flavors of one group that are told apart by different label keys.

use crate::finding::Severity;
use crate::rules::engine::label_index::{FlavorSet, members, set_of};
use crate::rules::engine::queue::{QueueContext, ResolvedGroup, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "uneven-labels",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "Only some flavors of a group have a label key, so Kueue ignores a job's selector on the others",
    docs: include_str!("uneven_labels.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for group in queue.groups.iter().filter(|group| group.flavors.len() > 1) {
        // Accelerator flavors have labels of their own, and a job that selects by those asks for an accelerator too.
        for accelerated in [false, true] {
            let peers = set_of(&group.flavors, |flavor| flavor.open && flavor.accelerated == accelerated);
            check_keys(group, peers, report);
        }
    }
}

/// Reports the flavors among `peers` that lack a label key which others among them have.
fn check_keys(group: &ResolvedGroup<'_>, peers: FlavorSet, report: &mut Reporter<'_>) {
    let (flavors, index) = (&group.flavors, group.labels());
    // These are the keys that some of the peers have and some do not.
    let uneven = || index.keys().filter(|(_, carriers)| carriers & peers != 0 && peers & !carriers != 0);
    if uneven().next().is_none() {
        return;
    }
    // A missing key does no harm if a flavor that has the key also has all of this flavor's labels. That flavor's nodes
    // are then among this one's, so the job has nodes to run on.
    let gaps = members(peers, flavors).filter_map(|(bit, flavor)| {
        let narrower = index.supersets(flavor.flavor.labels());
        let (key, carriers) = uneven().find(|(_, carriers)| carriers & (bit | narrower) == 0)?;
        Some((flavor, key, members(carriers & peers, flavors).next()?.1))
    });
    // Flavors that ignore this rule get a finding apart, so that their exception does not hide the others.
    let (excepted, rest): (Vec<_>, Vec<_>) =
        gaps.partition(|(flavor, ..)| flavor.flavor.resource.metadata.ignores(RULE.id));
    for gaps in [rest, excepted] {
        let Some(&(first, key, carrier)) = gaps.first() else { continue };
        let lacking: Vec<_> = gaps.iter().map(|(flavor, ..)| *flavor).collect();
        let without: Vec<_> =
            lacking.iter().copied().filter(|flavor| flavor.flavor.labels().get(key).is_none()).collect();
        let message = format!(
            "{} no {key} label, while {} has one. Kueue ignores a selector on a key that a flavor lacks, so a job that selects by it can be admitted to {} and stay Pending while it holds quota",
            subject(&without, ["has", "have"]),
            carrier.name(),
            first.name(),
        );
        let help = format!("give every flavor of this group the same label keys, starting with {key}");
        report.at(first.path(), message, help).involving(names(&lacking));
    }
}
