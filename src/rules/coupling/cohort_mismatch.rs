//! Members of a cohort that disagree about a flavor that they share.

use std::collections::VecDeque;

use fnv::FnvHashSet;

use crate::finding::Severity;
use crate::k8s::Name;
use crate::rules::engine::queue::{QueueContext, ResolvedGroup, flavor_path};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Coupling, Tree, borrowed_before_own};

pub const RULE: Rule = Rule {
    id: "cohort-mismatch",
    family: RuleFamily::Coupling,
    severity: Severity::Warn,
    fixed: false,
    summary: "Queues in a cohort disagree on a flavor's resources, or borrow from each other while their own quota is free",
    docs: include_str!("cohort_mismatch.md"),
    checks: &[Check::Queue(check)],
};

/// A cohort in which every member is different must not make a review slow.
const MAX_COUPLINGS: usize = 32;
const MAX_STEPS: usize = 256;

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let Some(tree) = queue.tree else { return };
    for group in &queue.groups {
        coupling(queue, group, tree, report);
        order(queue, group, tree, report);
    }
}

fn coupling(queue: &QueueContext<'_>, group: &ResolvedGroup<'_>, tree: &Tree, report: &mut Reporter<'_>) {
    let (name, ours) = (&queue.spec.metadata.name, Coupling::of(queue.spec, group.resource_group));
    let mut found = group.resource_group.flavors.iter().enumerate().filter_map(|(position, flavor)| {
        let mut couplings = tree.flavors.get(&flavor.name)?.queues.iter().take(MAX_COUPLINGS);
        couplings.find_map(|(theirs, queues)| {
            let difference = difference(&ours, theirs)?;
            Some((position, &flavor.name, difference, queues.iter().find(|other| *other != name)?))
        })
    });
    let Some((position, flavor, (shared, split, here), other)) = found.next() else { return };
    let (couples, splits) = if here { (name, other) } else { (other, name) };
    let message = format!(
        "ClusterQueue {couples} takes {shared} and {split} together from flavor {flavor}, and {splits}, in the same cohort, takes {split} from another group. Jobs of {splits} can use up {split} on those machines without being charged for it there"
    );
    let help = format!("group {shared} and {split} the same way in every queue of the cohort that lists {flavor}");
    let flavors = std::iter::once(flavor).chain(found.map(|(_, flavor, ..)| flavor));
    report
        .at(flavor_path(group.index, position).key("name"), message, help)
        .involving(flavors.cloned())
        .about("coupling");
}

/// A resource that both take from the flavor, one that only one does though both cover it, and whether that is us.
fn difference<'a>(ours: &'a Coupling, theirs: &'a Coupling) -> Option<(&'a Name, &'a Name, bool)> {
    let common = |these: &'a [Name], those: &[Name]| these.iter().find(|name| those.binary_search(name).is_ok());
    if ours.together == theirs.together {
        return None;
    }
    let here = common(&ours.together, &theirs.apart).map(|split| (split, true));
    let (split, here) = here.or_else(|| Some((common(&theirs.together, &ours.apart)?, false)))?;
    Some((common(&ours.together, &theirs.together)?, split, here))
}

fn order(queue: &QueueContext<'_>, group: &ResolvedGroup<'_>, tree: &Tree, report: &mut Reporter<'_>) {
    let mut steps = MAX_STEPS;
    for (position, borrowed, own) in borrowed_before_own(queue.spec, group.resource_group) {
        let Some(other) = way_back(tree, own, borrowed, &queue.spec.metadata.name, &mut steps) else { continue };
        let message = format!(
            "this queue borrows flavor {borrowed} before it uses its own {own}, while ClusterQueue {other} borrows {own} before using its own. Each fills another's quota and leaves its own idle, so the owner's jobs wait"
        );
        let help = format!("list {own} before {borrowed}, or set flavorFungibility.whenCanBorrow to TryNextFlavor");
        let field = flavor_path(group.index, position).key("name");
        report.at(field, message, help).involving([borrowed.clone(), own.clone()]).about("order");
        return;
    }
}

/// The queue that borrows `own` first, if a chain of such borrowers leads on to an owner of `borrowed`.
fn way_back<'a>(tree: &'a Tree, own: &'a Name, borrowed: &Name, queue: &Name, steps: &mut usize) -> Option<&'a Name> {
    let mut seen = FnvHashSet::default();
    let mut pending = VecDeque::from([(own, None)]);
    while let Some((flavor, first)) = pending.pop_front() {
        for (next, queues) in tree.flavors.get(flavor).into_iter().flat_map(|sharing| &sharing.borrowed_before) {
            *steps = steps.checked_sub(1)?;
            let Some(borrower) = queues.iter().find(|other| *other != queue) else { continue };
            if next == borrowed {
                return first.or(Some(borrower));
            } else if seen.insert(next) {
                pending.push_back((next, first.or(Some(borrower))));
            }
        }
    }
    None
}
