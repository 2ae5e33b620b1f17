//! The part of `pod-fits-no-node` that finds pods for which GKE would create no node pool.

use crate::catalog::GKE_DEFAULT_FAMILY;
use crate::k8s::Name;
use crate::placement::{FlavorOutcome, GroupOutcome, NoNewPool, Outcome, PodSetPlacement, Reason};
use crate::rules::Reporter;
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::snapshot::Snapshot;
use crate::text::listed;

/// The flavors of the group on which the pods rely, and for which GKE would create no node pool, each with the cause.
pub fn without_new_pool<'a>(
    placed: &PodSetPlacement<'_>,
    group: &GroupOutcome<'a>,
    cluster: &Snapshot,
) -> Vec<(&'a Name, NoNewPool)> {
    let has_eligible = group.flavors.iter().any(|flavor| flavor.outcome == Outcome::Eligible);
    let is_relied_on = |flavor: &&FlavorOutcome<'_>| match flavor.reasons[..] {
        // GKE's default machines make a flavor look slow, and they stay its only machines until a pod names a family.
        // Beside an eligible flavor it is merely one to skip.
        [Reason::BelowBaseline { certain }] => !certain && !has_eligible,
        _ => flavor.outcome != Outcome::Skipped,
    };
    let candidates = group.flavors.iter().filter(is_relied_on).map(|flavor| flavor.candidate);
    candidates.filter_map(|one| Some((one.name(), placed.no_new_gke_pool(one, cluster.catalog())?))).collect()
}

pub fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    for pod_set in context.outcomes.iter().filter(|pod_set| pod_set.dead_end.is_none()) {
        let placed = pod_set.placed;
        let (mut hidden, mut left_to_default) = (Vec::new(), Vec::new());
        for (flavor, cause) in pod_set.groups.iter().flat_map(|group| without_new_pool(placed, group, cluster)) {
            match cause {
                NoNewPool::FamilyIsHidden => hidden.push(flavor),
                NoNewPool::DefaultIsBelow => left_to_default.push(flavor),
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
                        "GKE needs the pods to name a single machine family, and the node affinity for the {baseline} has to allow the families of several flavors"
                    ),
                    "restrict the job to the flavors of one family with flavorguard.dev/allowed-flavors. Or ask an admin either to give every flavor of the resource group a cloud.google.com/machine-family label, or to have the flavors select a ComputeClass that names families instead of that label",
                ),
                NoNewPool::DefaultIsBelow => (
                    format!(
                        "neither the pods nor the flavor name a single machine family, and GKE's default, {GKE_DEFAULT_FAMILY}, is below the {baseline}"
                    ),
                    "set cloud.google.com/machine-family in the nodeSelector to a family that meets the baseline. Or ask an admin for one flavor for each family, or for a flavor that selects a ComputeClass of such families",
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
