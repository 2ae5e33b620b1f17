//! A workload whose node affinity is too large to be checked in the time that a webhook has.

use super::same_pod_set;
use crate::placement::{Placement, PodSetPlacement};
use crate::rules::Reporter;

/// Reports the workload if a baseline or `allowed-flavors` applies to it. Any other workload needs no check.
pub fn check(placement: &Placement<'_>, may_refuse: bool, report: &mut Reporter<'_>) {
    let mut guarded = placement.pod_sets.iter().filter(|placed| placed.is_guarded());
    let (Some(first), Some(oversized)) = (guarded.next(), placement.oversized) else { return };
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
    if !may_refuse {
        finding.warn_only();
    }
}

/// Whether an update edits the required affinity of any pod set.
pub fn has_other_terms(old: &Placement<'_>, new: &Placement<'_>) -> bool {
    let is_kept = |placed| same_pod_set(old, placed).is_some_and(|before| before.pod_set.terms == placed.pod_set.terms);
    !new.pod_sets.iter().all(is_kept)
}
