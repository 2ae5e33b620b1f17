//! The part of `pod-fits-no-node` that finds pods for which GKE would create no node pool.

use crate::catalog::GKE_DEFAULT_FAMILY;
use crate::placement::{FlavorOutcome, NoNewPool, Outcome, Reason};
use crate::rules::Reporter;
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::snapshot::Snapshot;
use crate::text::listed;

pub fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    // GKE's default machines make a flavor look slow, and they stay its only machines until a pod names a family.
    let is_below_today =
        |flavor: &FlavorOutcome<'_>| matches!(flavor.reasons[..], [Reason::BelowBaseline { certain: false }]);
    for pod_set in context.outcomes.iter().filter(|pod_set| pod_set.dead_end.is_none()) {
        let placed = pod_set.placed;
        let (mut hidden, mut left_to_default) = (Vec::new(), Vec::new());
        for group in &pod_set.groups {
            let has_eligible = group.flavors.iter().any(|flavor| flavor.outcome == Outcome::Eligible);
            let is_relied_on = |flavor: &&FlavorOutcome<'_>| {
                flavor.outcome != Outcome::Skipped || (!has_eligible && is_below_today(flavor))
            };
            for flavor in group.flavors.iter().filter(is_relied_on) {
                match placed.no_new_gke_pool(flavor.candidate, cluster.catalog()) {
                    Some(NoNewPool::FamilyIsHidden) => hidden.push(flavor.candidate.name()),
                    Some(NoNewPool::DefaultIsBelow) => left_to_default.push(flavor.candidate.name()),
                    None => {}
                }
            }
        }
        for (flavors, cause) in [(hidden, NoNewPool::FamilyIsHidden), (left_to_default, NoNewPool::DefaultIsBelow)] {
            if flavors.is_empty() {
                continue;
            }
            let baseline = placed.baseline.describe();
            let (why, help) = match cause {
                NoNewPool::FamilyIsHidden => (
                    format!(
                        "the affinity for the {baseline} must serve several flavors, and GKE then no longer reads one machine family from the pods"
                    ),
                    "keep to the flavors of one family with flavorguard.dev/allowed-flavors, or ask an admin to give every flavor of the resource group a cloud.google.com/machine-family label, or to select a ComputeClass that names families in place of that label",
                ),
                NoNewPool::DefaultIsBelow => (
                    format!(
                        "nothing names one machine family, and GKE's default, {GKE_DEFAULT_FAMILY}, is below the {baseline}"
                    ),
                    "select one acceptable cloud.google.com/machine-family in the nodeSelector, or ask an admin for one flavor for each family, or for a flavor that selects a ComputeClass which names acceptable families",
                ),
            };
            let message = format!(
                "GKE's node auto-provisioning would create no node pool for {} on the flavor {}, so they run only if an existing pool can take them: {why}",
                pods(context.placement, placed),
                listed(flavors.iter().map(|name| format!("`{name}`")), "or"),
            );
            let names = flavors.into_iter().chain([&placed.pod_set.name]).cloned();
            report.at(placed.pod_set.path.clone(), message, help).involving(names).about("new pool").warn_only();
        }
    }
}
