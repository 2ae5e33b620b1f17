//! What flavorguard, Kueue and the scheduler did with a workload, and the recording that keeps it.

use std::collections::BTreeSet;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cluster, Kind, Work, manifests};

/// The recording, from the repository's root. Each line is an [`Entry`].
pub const RECORDING: &str = "tests/data/conformance.jsonl";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// The first line, which says how the recording was made.
    Run {
        seed: u64,
        api_version: String,
    },
    /// The cluster on which the workloads after it were played.
    Cluster(Cluster),
    Played(Work, Seen),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    /// flavorguard's warnings and denials. They are not recorded, since the replay judges those of today's code.
    #[serde(skip)]
    pub notices: Vec<Notice>,
    /// The [`affinity_digest`] of each object that was stored.
    pub affinities: Vec<String>,
    pub result: Played,
    /// Whether a copy that flavorguard never saw ran on the oracle's nodes, if that was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_ran: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub pod_set: usize,
    pub rule: String,
    /// What is wrong, without the advice on how to mend it.
    pub message: String,
    pub is_denial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Played {
    Refused,
    /// Kueue gave it no quota, for these reasons.
    Waits(String),
    Admitted(Vec<SeenPod>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenPod {
    pub pod_set: usize,
    pub flavors: Vec<String>,
    /// None if the scheduler found the pod unschedulable, or if Kueue can never remove its scheduling gate.
    pub node: Option<String>,
}

impl Notice {
    /// A notice on the object that was submitted for `pod_set`. A JobSet has them all, so its message says which is meant.
    pub fn new(work: &Work, pod_set: usize, rule: &str, message: &str, is_denial: bool) -> Self {
        let named = (0..work.pod_sets.len()).find(|index| message.contains(&manifests::replicated_job_name(*index)));
        let pod_set = named.filter(|_| work.kind == Kind::JobSet).unwrap_or(pod_set);
        Self { pod_set, rule: rule.to_owned(), message: message.to_owned(), is_denial }
    }
}

impl Seen {
    pub fn pods(&self) -> &[SeenPod] {
        if let Played::Admitted(pods) = &self.result { pods } else { &[] }
    }

    pub fn ran(&self) -> bool {
        matches!(&self.result, Played::Admitted(pods) if pods.iter().all(|pod| pod.node.is_some()))
    }
}

/// A short stand-in for the required node affinities of an object's pod templates.
///
/// Values that no node of `cluster` has are left out. They cannot sway Kueue or the scheduler, and a family that is added
/// to the catalog would otherwise make the recording stale.
pub fn affinity_digest(object: &Value, cluster: &Cluster) -> String {
    let on_nodes: BTreeSet<&str> = cluster.nodes.iter().flat_map(|node| node.labels.values()).map(|v| &v[..]).collect();
    let expression = |expression: &Value| {
        let values = list(&expression["values"]).filter_map(Value::as_str).filter(|value| on_nodes.contains(value));
        format!("{} {} {:?}", expression["key"], expression["operator"], BTreeSet::from_iter(values))
    };
    let mut hasher = fnv::FnvHasher::default();
    for spec in pod_specs(object) {
        let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let term = |term| list(term).map(expression).collect::<BTreeSet<_>>();
        let terms: BTreeSet<_> =
            list(&required["nodeSelectorTerms"]).map(|each| term(&each["matchExpressions"])).collect();
        hasher.write(format!("{terms:?}").as_bytes());
    }
    format!("{:016x}", hasher.finish())
}

fn pod_specs(object: &Value) -> Vec<&Value> {
    let spec = &object["spec"];
    match object["kind"].as_str() {
        Some("Job") => vec![&spec["template"]["spec"]],
        Some("JobSet") => {
            list(&spec["replicatedJobs"]).map(|job| &job["template"]["spec"]["template"]["spec"]).collect()
        }
        Some("Workload") => list(&spec["podSets"]).map(|pod_set| &pod_set["template"]["spec"]).collect(),
        _ => vec![spec],
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
