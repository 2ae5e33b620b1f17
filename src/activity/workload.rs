//! One of Kueue's Workloads, cut down to its place in the queue and what Kueue has decided about it.

use jiff::Timestamp;
use serde::Deserialize;

use crate::finding::ObjectRef;
use crate::k8s::{Condition, Map, Name, ParseError, Quantity, from_json, or_default};
use crate::placement::read_workload;
use crate::snapshot::Snapshot;
use crate::workload::{Amounts, Counted, OwnerRef, Workload, WorkloadKind};

#[derive(Clone, Debug)]
pub struct KueueWorkload {
    pub namespace: Name,
    pub name: Name,
    /// Empty for a Workload that was written by hand and is yet to be applied.
    pub uid: Name,
    /// The job that it was built from, or every Pod of a pod group.
    pub owners: Vec<OwnerRef>,
    pub created: Option<Timestamp>,
    pub local_queue: Name,
    pub priority: i32,
    /// False once it has been deactivated, by a user or by Kueue.
    pub is_active: bool,
    /// The ClusterQueue in which it holds or held quota. None while it waits for quota.
    pub cluster_queue: Option<Name>,
    pub assignments: Vec<Assignment>,
    pub conditions: Vec<Condition>,
    pub checks: Vec<CheckState>,
    /// When Kueue will queue it again after an eviction.
    pub requeue_at: Option<Timestamp>,
    /// What each pod set needs in all, as Kueue counts it. Kueue writes this only while the Workload waits.
    counted_requests: Vec<(Name, Amounts)>,
    /// The cluster that MultiKueue has sent it to.
    pub worker_cluster: Option<Name>,
    /// The whole object, from which its pod sets can be read when they are needed.
    pub json: Box<str>,
}

/// The quota that one pod set holds.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    #[serde(rename = "name")]
    pub pod_set: Name,
    /// The flavor of each resource.
    pub flavors: Map<Name>,
    /// What all of its pods hold together. Pods that are done and will not be replaced have been taken off.
    pub resource_usage: Amounts,
    pub count: Option<u32>,
}

/// Where one admission check stands for a Workload.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CheckState {
    pub name: Name,
    /// Pending, Ready, Retry or Rejected.
    pub state: Name,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
}

impl KueueWorkload {
    /// `namespace` is used if the object names none.
    pub fn parse(json: &str, namespace: &str) -> Result<Self, ParseError> {
        let Document { metadata, spec, status } = from_json(json)?;
        let Admission { cluster_queue, pod_set_assignments: mut assignments } = status.admission;
        for assignment in &mut assignments {
            let wanted = spec.pod_sets.iter().find(|pod_set| pod_set.name == assignment.pod_set);
            let done = status.reclaimable_pods.iter().find(|pod_set| pod_set.name == assignment.pod_set);
            let wanted = wanted.and_then(|pod_set| pod_set.count).unwrap_or(1);
            assignment.shrink(wanted, done.and_then(|pod_set| pod_set.count).unwrap_or_default());
        }
        let time = |text: Option<Name>| text?.parse().ok();
        Ok(Self {
            namespace: metadata.namespace.filter(|name| !name.is_empty()).unwrap_or(namespace.into()),
            name: metadata.name,
            uid: metadata.uid,
            owners: metadata.owner_references,
            created: time(metadata.creation_timestamp),
            local_queue: spec.queue_name,
            priority: spec.priority.unwrap_or_default(),
            is_active: spec.active.unwrap_or(true),
            cluster_queue,
            assignments,
            conditions: status.conditions,
            checks: status.admission_checks,
            requeue_at: time(status.requeue_state.requeue_at),
            counted_requests: status.resource_requests.into_iter().map(|one| (one.name, one.resources)).collect(),
            worker_cluster: status.cluster_name,
            json: json.into(),
        })
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// The condition of this type, if it is true.
    pub fn true_condition(&self, kind: &str) -> Option<&Condition> {
        self.condition(kind).filter(|condition| condition.is_true())
    }

    /// Whether it is or was in a cluster, and is not a manifest that is yet to be applied.
    pub fn is_stored(&self) -> bool {
        !self.uid.is_empty() || !self.conditions.is_empty() || self.cluster_queue.is_some()
    }

    /// Reads its pod sets. Where Kueue has written down what it counts for one, that replaces our own count.
    pub fn read(&self, cluster: &Snapshot) -> Option<Workload> {
        let mut workload = read_workload(WorkloadKind::kueue_workload()?, &self.json, &self.namespace, cluster).ok()?;
        for pod_set in &mut workload.pod_sets {
            if let Some((_, total)) = self.counted_requests.iter().find(|(name, _)| *name == pod_set.name) {
                let each = total.iter().map(|(resource, amount)| (resource.clone(), amount.each_of(pod_set.count)));
                let (requests, zeros): (Vec<_>, Vec<_>) = each.partition(|(_, amount)| amount.is_positive());
                let zero_requests = zeros.into_iter().map(|(resource, _)| resource).collect();
                pod_set.counted =
                    Some(Counted { requests: requests.into_iter().collect(), zero_requests, is_complete: true });
            }
        }
        Some(workload)
    }

    pub fn is_finished(&self) -> bool {
        self.true_condition("Finished").is_some()
    }

    /// Whether it counts against its queue's quota, which it does from before its admission checks until it ends.
    pub fn holds_quota(&self) -> bool {
        self.cluster_queue.is_some() && !self.is_finished()
    }

    /// Whether it has quota and has passed every admission check, so that its pods may start.
    pub fn is_admitted(&self) -> bool {
        self.holds_quota() && self.true_condition("Admitted").is_some()
    }

    /// Whether it is in line for quota now. One that is deactivated, or is backing off after an eviction, is not.
    pub fn is_pending(&self) -> bool {
        let backs_off = self.condition("Requeued").is_some_and(|requeued| !requeued.is_true());
        self.is_stored() && self.cluster_queue.is_none() && self.is_active && !backs_off && !self.is_finished()
    }

    /// The time by which Kueue orders it among Workloads of equal priority. Two kinds of eviction send it to the back.
    pub fn queued_since(&self) -> Option<Timestamp> {
        let sends_back =
            |evicted: &&Condition| matches!(evicted.reason.as_str(), "PodsReadyTimeout" | "AdmissionCheck");
        self.true_condition("Evicted").filter(sends_back).and_then(Condition::since).or(self.created)
    }

    /// Each amount that its admission gives it, as a flavor, a resource and a quantity.
    pub fn usage(&self) -> impl Iterator<Item = (&Name, &Name, Quantity)> {
        self.assignments.iter().flat_map(|assignment| {
            let amounts = assignment.resource_usage.iter();
            amounts.filter_map(|(resource, amount)| Some((assignment.flavors.get(resource)?, resource, *amount)))
        })
    }

    /// The object that its author knows it by: the job that it was built from, or else the Workload itself.
    pub fn job(&self) -> ObjectRef {
        // Kueue lists a StatefulSet's Pods beside the StatefulSet.
        let (kind, name) = match (self.owners.iter().find(|owner| owner.kind != "Pod"), self.owners.as_slice()) {
            (Some(job), _) | (None, [job]) => (job.kind.clone(), job.name.clone()),
            _ => ("Workload".into(), self.name.clone()),
        };
        ObjectRef { kind, namespace: Some(self.namespace.clone()), name }
    }
}

impl Assignment {
    /// Gives back the quota of the `done` pods, out of the `wanted` that the Workload asked for.
    fn shrink(&mut self, wanted: u32, done: u32) {
        let (admitted, left) = (self.count.unwrap_or(wanted), wanted.saturating_sub(done));
        self.count = Some(admitted.min(left));
        if left < admitted {
            let amounts = self.resource_usage.iter();
            self.resource_usage = amounts.map(|(name, total)| (name.clone(), total.each_of(admitted) * left)).collect();
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Name,
    namespace: Option<Name>,
    uid: Name,
    creation_timestamp: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<OwnerRef>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    queue_name: Name,
    priority: Option<i32>,
    active: Option<bool>,
    #[serde(deserialize_with = "or_default")]
    pod_sets: Vec<PodCount>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCount {
    name: Name,
    count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "or_default")]
    admission: Admission,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    admission_checks: Vec<CheckState>,
    #[serde(deserialize_with = "or_default")]
    requeue_state: RequeueState,
    #[serde(deserialize_with = "or_default")]
    reclaimable_pods: Vec<PodCount>,
    #[serde(deserialize_with = "or_default")]
    resource_requests: Vec<PodSetRequests>,
    cluster_name: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Admission {
    cluster_queue: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    pod_set_assignments: Vec<Assignment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequeueState {
    requeue_at: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSetRequests {
    name: Name,
    resources: Amounts,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The cpu held by a Workload that asked for ten pods of two cpu each.
    fn cpu_held(admitted: u32, done: u32) -> String {
        let assignment =
            json!({"name": "main", "count": admitted, "flavors": {"cpu": "a"}, "resourceUsage": {"cpu": 2 * admitted}});
        let status = json!({
            "admission": {"clusterQueue": "q", "podSetAssignments": [assignment]},
            "reclaimablePods": [{"name": "main", "count": done}],
        });
        let json = json!({"spec": {"podSets": [{"name": "main", "count": 10}]}, "status": status}).to_string();
        KueueWorkload::parse(&json, "a").unwrap().usage().map(|(_, _, amount)| amount).sum::<Quantity>().to_string()
    }

    #[test]
    fn it_is_known_by_its_job_and_not_by_that_jobs_pods() {
        let job = |kinds: &[&str]| {
            let owners = Vec::from_iter(kinds.iter().map(|kind| json!({"kind": kind, "name": "own"})));
            let json = json!({"metadata": {"name": "made", "ownerReferences": owners}}).to_string();
            KueueWorkload::parse(&json, "a").unwrap().job().to_string()
        };
        assert_eq!(job(&["Pod", "StatefulSet", "Pod"]), "StatefulSet a/own");
        assert_eq!(job(&["Pod"]), "Pod a/own");
        assert_eq!(job(&["Pod", "Pod"]), "Workload a/made");
    }

    #[test]
    fn pods_that_are_done_give_their_quota_back() {
        assert_eq!(cpu_held(10, 0), "20");
        assert_eq!(cpu_held(10, 7), "6");
        assert_eq!(cpu_held(4, 3), "8", "seven pods are left to run, four at a time");
    }
}
