//! The rules. Each has a file of its own with its manual beside it, and all are listed in [`RULES`].

mod any;
mod coupling;
mod engine;
mod ordering;
mod quota;
#[cfg(test)]
mod tests;
mod workloads;

pub use engine::never_admitted::why_never_admitted;
pub use engine::report::Reporter;
pub use engine::run::{deletion_findings, object_findings, refused, unreadable};
use engine::workload::WorkloadContext;
pub use engine::workload::{Stage, workload_findings};

use crate::finding::Severity;
use crate::kueue::{Cohort, LocalQueue};
use crate::snapshot::{Flavor, Object, Snapshot};

pub static RULES: &[&Rule] = &[
    &coupling::flavor_coupling::RULE,
    &coupling::flavor_conflict::RULE,
    &coupling::split_resources::RULE,
    &coupling::lopsided_quota::RULE,
    &coupling::cohort_mismatch::RULE,
    &coupling::retired_api::RULE,
    &ordering::flavor_below_baseline::RULE,
    &ordering::misordered_flavors::RULE,
    &ordering::slower_fallback::RULE,
    &ordering::flavor_overlap::RULE,
    &ordering::uneven_labels::RULE,
    &ordering::accelerator_first::RULE,
    &ordering::mixed_architecture::RULE,
    &quota::quota_shape::RULE,
    &quota::quota_unit::RULE,
    &quota::impossible_flavor::RULE,
    &quota::cohort_cycle::RULE,
    &quota::idle_cohort::RULE,
    &quota::missing_reference::RULE,
    &quota::inactive_queue::RULE,
    &quota::uncovered_resource::RULE,
    &quota::admits_nothing::RULE,
    &quota::flavor_taints::RULE,
    &quota::flavor_without_nodes::RULE,
    &quota::quota_over_capacity::RULE,
    &workloads::no_acceptable_flavor::RULE,
    &workloads::unskippable_flavor::RULE,
    &workloads::unguarded_workload::RULE,
    &workloads::unadmittable_workload::RULE,
    &workloads::unqueued_workload::RULE,
    &workloads::pod_fits_no_node::RULE,
    &any::invalid_annotation::RULE,
    &any::invalid_object::RULE,
];

pub struct Rule {
    pub id: &'static str,
    pub family: RuleFamily,
    /// The severity of the rule's findings, unless a policy sets another.
    pub severity: Severity,
    /// Whether the cluster itself refuses what the rule finds. No policy or `ignore` changes such a finding.
    /// It is a warning only where that depends on Kueue's release.
    pub fixed: bool,
    /// One line that says what the rule finds.
    pub summary: &'static str,
    /// The harm, a bad example and a good one, in Markdown. The examples are run as tests.
    pub docs: &'static str,
    pub checks: &'static [Check],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleFamily {
    Coupling,
    Ordering,
    Quota,
    Workloads,
    Any,
}

impl RuleFamily {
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

/// The function with which a rule checks one kind of object.
///
/// When a flavor or a Cohort is checked, the snapshot already holds the version that is being checked. When any other
/// object is, the snapshot may lack it or hold an older version: queues are reviewed too often to copy a snapshot for
/// each review.
pub enum Check {
    Queue(fn(&engine::queue::QueueContext<'_>, &mut Reporter<'_>)),
    Flavor(fn(&Flavor, &Snapshot, &mut Reporter<'_>)),
    Cohort(fn(&Cohort, &Snapshot, &mut Reporter<'_>)),
    LocalQueue(fn(&LocalQueue, &Snapshot, &mut Reporter<'_>)),
    /// Runs on every kind of object that a snapshot holds.
    Object(fn(&Object, &Snapshot, &mut Reporter<'_>)),
    Workload(fn(&WorkloadContext<'_>, &Snapshot, &mut Reporter<'_>)),
    /// Runs on a flavor that is about to be deleted.
    FlavorDeletion(fn(&Flavor, &Snapshot, &mut Reporter<'_>)),
}

pub fn rule(id: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.id == id)
}
