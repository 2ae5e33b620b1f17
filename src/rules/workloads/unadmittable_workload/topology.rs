//! Pods that Kueue's topology-aware scheduling can place in no flavor of their queue.

use std::collections::BTreeSet;

use crate::k8s::Name;
use crate::kueue::{ClusterQueue, TopologyMismatch};
use crate::placement::{GroupCandidates, Placement};
use crate::rules::Reporter;
use crate::rules::engine::workload::pods;
use crate::snapshot::{Kind, Snapshot};
use crate::text::{closest, listed};

/// Whether Kueue's topology rules alone close every flavor of the group.
pub fn closes(group: &GroupCandidates<'_>) -> bool {
    !group.candidates.is_empty() && group.candidates.iter().all(|candidate| candidate.topology_mismatch.is_some())
}

pub fn check(placement: &Placement<'_>, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let queue_name = &queue.metadata.name;
    for placed in &placement.pod_sets {
        let (pod_set, pods) = (placed.pod_set, || pods(placement, placed));
        // Kueue places pods by the topology of their flavor, and by what they request of its Nodes. It needs both.
        if placed.lacks_request_for_topology(queue, cluster) {
            let why = match pod_set.topology {
                Some(_) => "they ask for a topology".to_owned(),
                None => format!("every flavor of ClusterQueue {queue_name} has a topology"),
            };
            let unless = if cluster.knows(Kind::LimitRange) { "" } else { " unless a LimitRange adds a request" };
            let message = format!(
                "{} request no resource that Kueue could use to place them in a topology, and {why}, so Kueue never admits it{unless}",
                pods(),
            );
            let finding = report.at(pod_set.path.clone(), message, "give each container a request for cpu");
            finding.involving([pod_set.name.clone()]).warn_only();
        }
        for group in placed.groups.iter().filter(|group| group.is_expected && closes(group)) {
            let resources = &group.resource_group.covered_resources;
            let flavors = format!("ClusterQueue {queue_name} for {}", listed(resources, "and"));
            let (problem, help) = describe(group, &flavors, cluster);
            let message = format!("{} {problem}, so Kueue never admits it", pods());
            let finding = report.at(pod_set.annotations_path.clone(), message, help);
            finding.involving(resources.iter().chain([&pod_set.name]).cloned()).about("topology").warn_only();
        }
    }
}

/// Why the flavors are closed, in words that follow the pods, and the fix. `flavors` says whose flavors they are.
fn describe(group: &GroupCandidates<'_>, flavors: &str, cluster: &Snapshot) -> (String, String) {
    const ELSEWHERE: &str = "use a queue whose flavors have that topology";
    let mismatches = || group.candidates.iter().filter_map(|candidate| candidate.topology_mismatch);
    let lacking =
        mismatches().find_map(|one| if let TopologyMismatch::LacksLevel(level) = one { Some(level) } else { None });
    if let Some(level) = lacking {
        let topologies = group.candidates.iter().filter_map(|candidate| cluster.topology_of(candidate.flavor?));
        let levels: BTreeSet<&Name> =
            topologies.flat_map(|topology| topology.levels()).filter(|own| *own != level).collect();
        let help = match closest(level, levels.iter().map(|own| own.as_str())) {
            Some(near) => format!("did you mean {near}? Otherwise {ELSEWHERE}"),
            None => format!("ask for the level {}, or {ELSEWHERE}", listed(levels, "or")),
        };
        return (
            format!("ask for the topology level {level}, and no flavor of {flavors} has every level that they name"),
            help,
        );
    }
    if mismatches().any(|mismatch| mismatch == TopologyMismatch::NotOffered) {
        let problem = format!("ask for a topology, and no flavor of {flavors} has one");
        return (problem, format!("remove the topology request, or {ELSEWHERE}"));
    }
    (
        format!("ask for no topology, and the flavors of {flavors} take only pods that do"),
        "annotate the pod template with kueue.x-k8s.io/podset-unconstrained-topology: \"true\"".to_owned(),
    )
}
