//! Says where a workload runs on borrowed quota, and whether its queue has quota of its own that it passes over.

use super::{Explainer, flavors};
use crate::forecast::Demand;
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, FlavorResource};

pub(super) struct Borrowing {
    /// Continues a sentence that has named the workload's flavors.
    pub clause: String,
    pub advice: Option<String>,
}

impl Explainer<'_> {
    /// `borrowed` are the workload's flavors in which its queue is over its own quota.
    pub(super) fn borrowing(&self, queue: &ClusterQueue, demand: &Demand, borrowed: Vec<&Name>) -> Option<Borrowing> {
        let (cohort, ledger) = (queue.cohort.as_ref().filter(|_| !borrowed.is_empty())?, self.forecaster.ledger());
        let member = ledger.queue(&queue.metadata.name)?;
        let mut idle = Vec::new();
        for pod_set in &demand.pod_sets {
            for group in pod_set.groups.iter().filter(|group| group.flavors.iter().any(|one| borrowed.contains(&one))) {
                idle.extend(group.flavors.iter().filter(|flavor| {
                    let exceeds = |(resource, each): &(Name, _)| {
                        ledger.exceeds_quota_with(member, &FlavorResource::new(flavor, resource), *each * pod_set.count)
                    };
                    !borrowed.contains(flavor) && !group.each.iter().any(exceeds)
                }));
            }
        }
        let clause = format!("where its queue borrows from cohort {cohort}");
        if idle.is_empty() {
            return Some(Borrowing { clause, advice: None });
        }
        let advice = (!queue.fungibility.tries_next_before_borrowing()).then(|| {
            format!(
                "Kueue borrows before it tries a later flavor. To use the queue's own quota first, set flavorFungibility.whenCanBorrow to TryNextFlavor in ClusterQueue {}.",
                queue.metadata.name
            )
        });
        Some(Borrowing { clause: format!("{clause} while its own quota in {} is idle", flavors(idle)), advice })
    }
}
