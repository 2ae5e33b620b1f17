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
    summary: "Queues in a cohort group a flavor's resources differently, or borrow from each other while their own quota is free",
    docs: include_str!("cohort_mismatch.md"),
    checks: &[Check::Queue(check)],
};

/// How many ways of grouping one flavor's resources are compared, so that a cohort in which every member is different
/// does not make a review slow.
const MAX_COUPLINGS: usize = 32;
/// How many links between borrowers are followed for one resource group, for the same reason.
const MAX_STEPS: usize = 256;

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let Some(tree) = queue.tree else { return };
    for group in &queue.groups {
        check_coupling(queue, group, tree, report);
        check_order(queue, group, tree, report);
    }
}

/// Reports flavors whose resources another queue of the cohort groups differently.
fn check_coupling(queue: &QueueContext<'_>, group: &ResolvedGroup<'_>, tree: &Tree, report: &mut Reporter<'_>) {
    let (name, ours) = (&queue.spec.metadata.name, Coupling::of(queue.spec, group.resource_group));
    let mut found = group.resource_group.flavors.iter().enumerate().filter_map(|(position, flavor)| {
        let mut couplings = tree.flavors.get(&flavor.name)?.queues.iter().take(MAX_COUPLINGS);
        couplings.find_map(|(theirs, queues)| {
            let difference = difference(&ours, theirs)?;
            Some((position, &flavor.name, difference, queues.iter().find(|other| *other != name)?))
        })
    });
    let Some((position, flavor, difference, other)) = found.next() else { return };
    let CouplingDifference { shared, split, is_coupled_here } = difference;
    let (couples, splits) = if is_coupled_here { (name, other) } else { (other, name) };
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

/// How two queues differ in the resources that they take from one flavor.
struct CouplingDifference<'a> {
    /// A resource that both queues take from the flavor.
    shared: &'a Name,
    /// A resource that one queue takes from the flavor, and the other from a different resource group.
    split: &'a Name,
    /// Whether the queue that is being checked is the one that takes `split` from the flavor.
    is_coupled_here: bool,
}

fn difference<'a>(ours: &'a Coupling, theirs: &'a Coupling) -> Option<CouplingDifference<'a>> {
    let common = |these: &'a [Name], those: &[Name]| these.iter().find(|name| those.binary_search(name).is_ok());
    if ours.together == theirs.together {
        return None;
    }
    let (split, is_coupled_here) = match common(&ours.together, &theirs.apart) {
        Some(split) => (split, true),
        None => (common(&theirs.together, &ours.apart)?, false),
    };
    Some(CouplingDifference { shared: common(&ours.together, &theirs.together)?, split, is_coupled_here })
}

/// Reports a flavor that is borrowed before the queue's own, while other queues borrow the other way round.
fn check_order(queue: &QueueContext<'_>, group: &ResolvedGroup<'_>, tree: &Tree, report: &mut Reporter<'_>) {
    let mut steps = MAX_STEPS;
    for (position, borrowed, own) in borrowed_before_own(queue.spec, group.resource_group) {
        let Some(other) = opposite_borrower(tree, own, borrowed, &queue.spec.metadata.name, &mut steps) else {
            continue;
        };
        let message = format!(
            "this queue borrows flavor {borrowed} before it uses its own {own}, while ClusterQueue {other} borrows {own} before using its own. Each queue fills the other's quota and leaves its own idle, so the jobs of the queue that owns the quota wait"
        );
        let help = format!("list {own} before {borrowed}, or set flavorFungibility.whenCanBorrow to TryNextFlavor");
        let field = flavor_path(group.index, position).key("name");
        report.at(field, message, help).involving([borrowed.clone(), own.clone()]).about("order");
        return;
    }
}

/// Looks for a chain of other queues, each of which borrows one flavor before it uses the next, that leads from the
/// flavor `own` to the flavor `borrowed`. Returns the first queue of that chain. It gives up when `steps` runs out.
fn opposite_borrower<'a>(
    tree: &'a Tree,
    own: &'a Name,
    borrowed: &Name,
    queue: &Name,
    steps: &mut usize,
) -> Option<&'a Name> {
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
