//! A new workload to which a FlavorPolicy that only audits would give another affinity.

use indexmap::IndexSet;

use crate::finding::ObjectRef;
use crate::k8s::Name;
use crate::placement::{Placement, PodSetPlacement};
use crate::rules::Reporter;
use crate::snapshot::{Kind, Snapshot};
use crate::text::listed;

/// `placement` is decided with `policy` enforced, for the workload with the affinity that it gets today. If that affinity
/// already keeps to the policy's baselines, the pods would go nowhere else, and there is no warning.
pub fn check(placement: &Placement<'_>, policy: &Name, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let bound = || placement.pod_sets.iter().filter(|placed| has_baseline_from(placed, policy));
    let Some(first) = bound().next().filter(|_| !placement.is_met(cluster)) else { return };
    let lost = bound().flat_map(|placed| placed.not_excluded(&placed.pod_set.terms));
    let lost: IndexSet<String> = lost.map(|flavor| format!("`{}`", flavor.name())).collect();
    let (effect, help) = match lost.len() {
        0 => (
            String::new(),
            "nothing needs to change, unless these pods must run on machines below that baseline".to_owned(),
        ),
        count => (
            format!(", and Kueue would skip the flavor{} {}", if count == 1 { "" } else { "s" }, listed(&lost, "and")),
            format!(
                "nothing needs to change yet. Tell an admin if these pods must be able to use {}",
                listed(&lost, "or")
            ),
        ),
    };
    let baselines = first.describe_baselines().unwrap_or_default();
    let message = format!("its pods would get a node affinity that restricts them to the {baselines}{effect}");
    report.at(first.pod_set.terms_path(), message, help).about("another affinity").warn_only();
}

fn has_baseline_from(placed: &PodSetPlacement<'_>, policy: &Name) -> bool {
    let is_policy = |source: &ObjectRef| source.kind == Kind::FlavorPolicy.name() && source.name == *policy;
    placed.baseline.sources.iter().any(|sourced| is_policy(&sourced.source))
        || placed.gpu_baseline.sources.iter().any(|(_, source)| is_policy(source))
}
