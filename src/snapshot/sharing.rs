//! How the members of one cohort tree use each flavor, so that checking one member never has to visit the others.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use crate::k8s::Name;
use crate::kueue::{ClusterQueue, Cohort, FlavorQuotas, ResourceGroup};
use crate::persistent::{edit, toggle};

/// The flavors that are listed anywhere in one cohort tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    pub flavors: OrdMap<Name, Sharing>,
}

/// The members of a tree that list one flavor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sharing {
    /// The queues that list the flavor, by how they group its resources. Queues are mostly alike, so there are few keys.
    pub queues: OrdMap<Arc<Coupling>, OrdSet<Name>>,
    /// The Cohorts that list the flavor.
    pub cohorts: OrdSet<Name>,
    /// The queues that borrow this flavor before they try one in which they have quota, by the name of that later flavor.
    pub borrowed_before: OrdMap<Name, OrdSet<Name>>,
}

/// A queue's resources as one of its groups sees them. Both lists are sorted.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Coupling {
    /// The resources that the group covers.
    pub together: Vec<Name>,
    /// The resources that the queue's other groups cover.
    pub apart: Vec<Name>,
}

impl Coupling {
    pub fn of(queue: &ClusterQueue, group: &ResourceGroup) -> Self {
        let others = queue.resource_groups.iter().filter(|other| !std::ptr::eq(*other, group));
        let mut together = group.covered_resources.clone();
        let mut apart: Vec<Name> = others.flat_map(|other| &other.covered_resources).cloned().collect();
        together.sort();
        apart.sort();
        Self { together, apart }
    }
}

impl Sharing {
    /// Whether the flavor is listed by a Cohort, or by any queue other than `queue`.
    pub fn has_other_than(&self, queue: &Name) -> bool {
        !self.cohorts.is_empty() || self.queues.values().any(|queues| queues.len() > 1 || !queues.contains(queue))
    }
}

impl Tree {
    pub(super) fn count_queue(&mut self, queue: &ClusterQueue, present: bool) {
        let name = &queue.metadata.name;
        for group in &queue.resource_groups {
            let coupling = Arc::new(Coupling::of(queue, group));
            for flavor in &group.flavors {
                edit(&mut self.flavors, &flavor.name, |sharing| {
                    edit(&mut sharing.queues, &coupling, |queues| toggle(queues, name, present));
                });
            }
            for (_, borrowed, own) in borrowed_before_own(queue, group) {
                edit(&mut self.flavors, borrowed, |sharing| {
                    edit(&mut sharing.borrowed_before, own, |queues| toggle(queues, name, present));
                });
            }
        }
    }

    pub(super) fn count_cohort(&mut self, cohort: &Cohort, present: bool) {
        for flavor in cohort.resource_groups.iter().flat_map(|group| &group.flavors) {
            edit(&mut self.flavors, &flavor.name, |sharing| {
                toggle(&mut sharing.cohorts, &cohort.metadata.name, present)
            });
        }
    }
}

/// Each flavor that `queue` can only borrow, with its position, and a later one in which it has quota of its own.
pub fn borrowed_before_own<'a>(queue: &ClusterQueue, group: &'a ResourceGroup) -> Vec<(usize, &'a Name, &'a Name)> {
    /// Each borrowed flavor is paired with only this many later ones, which keeps the result linear in the queue's length.
    const MAX_OWN: usize = 4;
    let borrows_at_once = !queue.fungibility.tries_next_before_borrowing();
    let only_borrows =
        |flavor: &FlavorQuotas| !flavor.has_own() && flavor.resources.iter().any(|quota| quota.may_borrow(true));
    let borrowed = group.flavors.iter().enumerate().filter(move |(_, flavor)| borrows_at_once && only_borrows(flavor));
    let mut borrowed = borrowed.peekable();
    let own = group.flavors.iter().enumerate().filter(|(_, flavor)| flavor.has_own());
    let own: Vec<_> = if borrowed.peek().is_some() { own.collect() } else { Vec::new() };
    let pairs = borrowed.flat_map(|(position, flavor)| {
        let later = own.iter().skip(own.partition_point(|(place, _)| *place < position));
        later.take(MAX_OWN).map(move |(_, own)| (position, &flavor.name, &own.name))
    });
    pairs.collect()
}
