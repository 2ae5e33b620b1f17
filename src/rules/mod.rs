//! The rules: one a file, with its manual beside it, all listed in [`RULES`].

mod lineup;
mod merged;
mod report;
mod submission;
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
    &retired_api::RULE,
    // Ordering
    &flavor_below_baseline::RULE,
    &misordered_flavors::RULE,
    // Quota and references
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

mod flavor_below_baseline;
mod flavor_coupling;
mod invalid_annotation;
mod invalid_object;
mod misordered_flavors;
mod no_acceptable_flavor;
mod pod_fits_no_node;
mod retired_api;
mod unadmittable_workload;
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
