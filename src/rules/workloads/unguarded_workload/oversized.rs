//! A workload whose node affinity is too large to be checked in the time that a webhook has.

use crate::placement::{Oversized, Placement, PodSetPlacement};
use crate::rules::Reporter;
use crate::rules::engine::workload::Stage;

/// Reports the workload if a baseline or `allowed-flavors` applies to it. Any other workload needs no check.
pub fn check(placement: &Placement<'_>, oversized: Oversized, stage: Stage<'_>, report: &mut Reporter<'_>) {
    let mut guarded = placement.pod_sets.iter().filter(|placed| placed.is_guarded());
    let Some(first) = guarded.next() else { return };
    let harm = match first.describe_baselines() {
        Some(baselines) => format!("run below the {baselines}"),
        None => "get a flavor that allowed-flavors leaves out".to_owned(),
    };
    let message = format!("{}, so it cannot tell whether the pods could {harm}", oversized.cause());
    let entries = |placed: &&PodSetPlacement<'_>| -> usize {
        placed.pod_set.terms.iter().map(|term| term.match_expressions.len() + term.match_fields.len()).sum()
    };
    let largest = placement.pod_sets.iter().max_by_key(entries).unwrap_or(first).pod_set;
    let field = if largest.terms.is_empty() { largest.node_selector_path() } else { largest.terms_path() };
    let finding = report.at(field, message, oversized.fix());

    let may_refuse = match stage {
        Stage::Create => true,
        // A workload that is stored like this already, under a baseline that we cannot check, can still be edited.
        Stage::Update(old) => old.is_checked() || !old.pod_sets.iter().any(PodSetPlacement::is_guarded),
        Stage::Stored | Stage::Audited(_) | Stage::UnknownOwner | Stage::AnnotationsOnly => false,
    };
    if !may_refuse {
        finding.warn_only();
    }
}
