//! Our model of Kueue, held against a recording of what a real Kueue did. `docs/conformance.md` says how it is made.

#[path = "../../../e2e/conformance/case/mod.rs"]
#[allow(dead_code, reason = "the conformance suite uses the rest")]
mod case;

use std::path::Path;

use serde_json::Value;

use self::case::seen::{Entry, Notice, Played, RECORDING, Seen, affinity_digest};
use self::case::verdict::verdict;
use self::case::{CLAIMED, Cluster, FPGA, Kind as WorkKind, Work, manifests};
use crate::dev::testing::{cluster_of, mutated, validated};
use crate::finding::Severity;
use crate::placement::{Arrival, GroupOutcome, Guard, Outcome, Placement, read_workload};
use crate::snapshot::{Kind, Snapshot};
use crate::workload::WorkloadKind;

const RENEW: &str = "the recording is stale; renew it with `make conformance RECORD=1`";

#[test]
fn our_model_agrees_with_what_kueue_did() {
    let recording = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(RECORDING)).expect(RENEW);
    let mut entries = recording.lines().map(|line| serde_json::from_str(line).expect(RENEW));
    let Some(Entry::Run { seed, api_version }) = entries.next() else { panic!("{RENEW}") };
    let (mut cluster, mut replayed, mut faults) = (None, 0, Vec::new());
    for entry in entries {
        match entry {
            Entry::Run { .. } => panic!("{RENEW}"),
            Entry::Cluster(next) => cluster = Some(next),
            Entry::Played(work, seen) => {
                replayed += 1;
                if let Err(fault) = replay(cluster.as_ref().expect(RENEW), &work, seen, &api_version) {
                    faults.push(format!("SEED={seed} CASE={}: {fault}", work.name.trim_start_matches("case-")));
                }
            }
        }
    }
    assert!(replayed > 0, "{RENEW}");
    assert!(faults.is_empty(), "{} of {replayed} workloads disagree:\n{}", faults.len(), faults.join("\n"));
}

/// A snapshot of those `objects` that are of a kind that flavorguard keeps.
fn snapshot(objects: &[Value]) -> Snapshot {
    let is_kept = |object: &&Value| Kind::of(text(object, "apiVersion"), text(object, "kind")).is_some();
    cluster_of(objects.iter().filter(is_kept).cloned())
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap()
}

fn replay(cluster: &Cluster, work: &Work, mut seen: Seen, version: &str) -> Result<(), String> {
    let mut objects = manifests::cluster(cluster, version);
    objects.push(manifests::kueue_config_map(version));
    let submitted = manifests::work(work, cluster, &cluster.name, version);
    let mut affinities = Vec::new();
    for (pod_set, object) in &submitted {
        let snapshot = snapshot(&objects);
        let stored = mutated(object, None, &snapshot);
        for finding in validated(&stored, None, &snapshot) {
            let is_denial = finding.severity == Severity::Deny;
            seen.notices.push(Notice::new(work, *pod_set, finding.rule, &finding.message, is_denial));
        }
        if seen.notices.iter().any(|notice| notice.is_denial) {
            break;
        }
        affinities.push(affinity_digest(&stored, cluster));
        objects.push(stored);
    }
    if affinities != seen.affinities {
        return Err(format!("it is now refused or given an affinity differently, so {RENEW}"));
    }
    let verdict = verdict(cluster, work, &seen);
    if verdict.is_failure() {
        return Err(format!("it {}", verdict.describe()));
    }

    let snapshot = snapshot(&objects);
    // Kueue chooses the flavors of a Job with a prebuilt Workload from that Workload, which comes first.
    let deciding = if work.kind == WorkKind::PodGroup { &submitted[..] } else { &submitted[..1] };
    for (pod_set, object) in deciding {
        let kind = WorkloadKind::of(text(object, "apiVersion"), text(object, "kind")).unwrap();
        let workload = read_workload(kind, &object.to_string(), &cluster.name, &snapshot).unwrap();
        let placement = Placement::decide(Guard::of(&workload, Arrival::Manifest, &snapshot), &snapshot);
        for (index, outcome) in placement.outcomes(&snapshot).iter().enumerate() {
            let choices: Vec<_> = outcome.groups.iter().map(not_skipped).collect();
            compare(&choices, work, pod_set + index, &seen)?;
        }
    }
    Ok(())
}

/// The flavors that Kueue may pick by our model, in the order that it tries them.
fn not_skipped(group: &GroupOutcome<'_>) -> Vec<(String, Outcome)> {
    let flavors = group.flavors.iter().filter(|flavor| flavor.outcome != Outcome::Skipped);
    flavors.map(|flavor| (flavor.candidate.name().to_string(), flavor.outcome)).collect()
}

/// Holds what Kueue did against the `choices` that our model leaves it in each resource group.
fn compare(choices: &[Vec<(String, Outcome)>], work: &Work, pod_set: usize, seen: &Seen) -> Result<(), String> {
    // Outcomes are those of one pod set. Several share quota, so together they may need a later flavor.
    let is_alone = work.pod_sets.len() == 1;
    // Only Kueue's Configuration says which group a claim or a transformed request reaches, so our model may lack it.
    let may_lack_a_group = [FPGA, CLAIMED].iter().any(|name| work.pod_sets[pod_set].requests.contains_key(*name));
    if let Played::Waits(reasons) = &seen.result {
        let has_eligible = |group: &Vec<_>| group.iter().any(|(_, outcome)| *outcome == Outcome::Eligible);
        if is_alone && !may_lack_a_group && !choices.is_empty() && choices.iter().all(has_eligible) {
            return Err(format!("our model leaves it {choices:?}, but Kueue said: {reasons}"));
        }
    }
    for pod in seen.pods().iter().filter(|pod| pod.pod_set == pod_set) {
        let explains_assignment = |group: &Vec<(String, Outcome)>| {
            group.iter().take(if is_alone { 1 } else { group.len() }).any(|(name, _)| pod.flavors.contains(name))
        };
        if (choices.len() != pod.flavors.len() && !may_lack_a_group) || !choices.iter().all(explains_assignment) {
            return Err(format!("our model leaves it {choices:?}, but Kueue assigned {:?}", pod.flavors));
        }
    }
    Ok(())
}
