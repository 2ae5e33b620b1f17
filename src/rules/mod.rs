//! The rules: one a file, with its manual beside it, all listed in [`RULES`].

mod label_index;
mod lineup;
mod merged;
mod report;
mod submission;
#[cfg(test)]
mod tests;
mod verdict;

pub use report::Report;
pub use submission::{Stage, Submission, workload_findings};
pub use verdict::{deletion_findings, object_findings, unreadable};

use crate::finding::Severity;
use crate::kueue::{Cohort, LocalQueue};
use crate::snapshot::{Flavor, Object, Snapshot};

pub static RULES: &[&Rule] = &[
    // Coupling
    &flavor_coupling::RULE,
    &flavor_conflict::RULE,
    &split_resources::RULE,
    &lopsided_quota::RULE,
    &cohort_mismatch::RULE,
    &retired_api::RULE,
    // Ordering
    &flavor_below_baseline::RULE,
    &misordered_flavors::RULE,
    &slower_fallback::RULE,
    &flavor_overlap::RULE,
    &uneven_labels::RULE,
    &accelerator_first::RULE,
    &mixed_architecture::RULE,
    // Quota and references
    &quota_shape::RULE,
    &quota_unit::RULE,
    &impossible_flavor::RULE,
    &cohort_cycle::RULE,
    &idle_cohort::RULE,
    &missing_reference::RULE,
    &uncovered_resource::RULE,
    &admits_nothing::RULE,
    &flavor_taints::RULE,
    // Workloads
    &no_acceptable_flavor::RULE,
    &unskippable_flavor::RULE,
    &unguarded_workload::RULE,
    &unadmittable_workload::RULE,
    &pod_fits_no_node::RULE,
    // Any object
    &invalid_annotation::RULE,
    &invalid_object::RULE,
];

mod accelerator_first;
mod admits_nothing;
mod cohort_cycle;
mod cohort_mismatch;
mod flavor_below_baseline;
mod flavor_conflict;
mod flavor_coupling;
mod flavor_overlap;
mod flavor_taints;
mod idle_cohort;
mod impossible_flavor;
mod invalid_annotation;
mod invalid_object;
mod lopsided_quota;
mod misordered_flavors;
mod missing_reference;
mod mixed_architecture;
mod no_acceptable_flavor;
mod pod_fits_no_node;
mod quota_shape;
mod quota_unit;
mod retired_api;
mod slower_fallback;
mod split_resources;
mod unadmittable_workload;
mod uncovered_resource;
mod uneven_labels;
mod unguarded_workload;
mod unskippable_flavor;

pub struct Rule {
    pub id: &'static str,
    pub group: Group,
    /// What it is unless a policy says otherwise.
    pub severity: Severity,
    /// The cluster refuses this whatever we say, so no policy or `ignore` changes it.
    pub fixed: bool,
    /// One line on what it finds.
    pub summary: &'static str,
    /// The harm, a bad example and a good one, in Markdown. The examples are run as tests.
    pub docs: &'static str,
    pub checks: &'static [Check],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Coupling,
    Ordering,
    Quota,
    Workloads,
    Any,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Coupling => "Coupling",
            Self::Ordering => "Ordering",
            Self::Quota => "Quota and references",
            Self::Workloads => "Workloads",
            Self::Any => "Any object",
        }
    }
}

/// A rule's test of one kind of object.
///
/// The snapshot holds a flavor or Cohort that is being judged. It may lack any other object that is, or hold an older
/// version of it: queues are reviewed too often to copy a snapshot for each.
pub enum Check {
    Queue(fn(&lineup::Queue<'_>, &mut Report<'_>)),
    Flavor(fn(&Flavor, &Snapshot, &mut Report<'_>)),
    Cohort(fn(&Cohort, &Snapshot, &mut Report<'_>)),
    LocalQueue(fn(&LocalQueue, &Snapshot, &mut Report<'_>)),
    /// Every kind in a snapshot.
    Object(fn(&Object, &Snapshot, &mut Report<'_>)),
    Workload(fn(&Submission<'_>, &Snapshot, &mut Report<'_>)),
    /// A flavor that is about to be deleted.
    FlavorDeletion(fn(&Flavor, &Snapshot, &mut Report<'_>)),
}

pub fn rule(id: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.id == id)
}
