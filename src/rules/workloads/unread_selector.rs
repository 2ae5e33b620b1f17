//! The part of `unskippable-flavor` for a SparkApplication's top-level `nodeSelector`, which Kueue does not read when
//! it picks a flavor.

use crate::placement::{Candidate, Outcome};
use crate::rules::Reporter;
use crate::rules::engine::workload::WorkloadContext;
use crate::snapshot::Snapshot;
use crate::text::listed;

pub fn check(context: &WorkloadContext<'_>, _: &Snapshot, report: &mut Reporter<'_>) {
    for outcome in &context.outcomes {
        let Some(field) = &outcome.placed.pod_set.unread_selector else { continue };
        let picked = outcome.flavors().filter(|flavor| flavor.outcome == Outcome::Unskippable);
        let contradicted = picked.map(|flavor| flavor.candidate).filter(|candidate| candidate.mismatch.is_some());
        let flavors: Vec<_> = contradicted.map(Candidate::name).collect();
        if flavors.is_empty() {
            continue;
        }
        let message = format!(
            "Kueue does not read this selector when it picks a flavor, and may pick {}, whose labels contradict it, so the {} would fail to start",
            listed(flavors.iter().map(|name| format!("`{name}`")), "or"),
            context.placement.guard.workload.kind.name,
        );
        let help = "move it to spec.driver.nodeSelector and spec.executor.nodeSelector";
        report.at(field.clone(), message, help).involving(flavors.into_iter().cloned()).warn_only();
        // The driver and the executors share the selector.
        return;
    }
}
