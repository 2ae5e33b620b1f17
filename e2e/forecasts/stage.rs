//! A control plane with only Kueue on it. No Pod is ever made, so an evicted job gives its quota back at once.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::generate::{self, NAMESPACE};
use crate::harness::api::{Api, condition, name, path, poll};
use crate::harness::kueue::Kueue;
use crate::harness::{ControlPlane, FLAVORGUARD, Outcome, Process, crds, items, scaled};

/// Kueue writes nothing on a Workload that is not first in a StrictFIFO queue, nor on one that is just like another
/// that found no room. It is given this long to admit one.
const SILENCE: Duration = Duration::from_millis(400);

/// A state in the words of `explain`, with the flavors of each pod set if the job starts at once.
#[derive(Debug, PartialEq)]
pub struct Fate {
    pub state: String,
    pub flavors: BTreeMap<String, BTreeSet<String>>,
}

pub struct Stage {
    api: Api,
    _kueue: Process,
    plane: ControlPlane,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn was_evicted(workload: &Value) -> bool {
    !items(&workload["status"]["schedulingStats"]["evictions"]).is_empty()
}

fn has_quota(workload: &Value) -> bool {
    workload["status"]["admission"].is_object()
}

impl Fate {
    fn of(state: &str) -> Self {
        Self { state: state.to_owned(), flavors: BTreeMap::new() }
    }
}

impl Stage {
    pub fn start() -> Self {
        let plane = ControlPlane::start();
        let mut job_sets = crds::workloads();
        job_sets.retain(|crd| crd["spec"]["names"]["kind"] == "JobSet");
        crds::install(&plane.kubectl, &job_sets);
        let kueue = Kueue::find().unwrap().install(&plane);
        let stage = Self { api: Api::new(plane.kubectl.kubeconfig()), _kueue: kueue, plane };
        generate::shared().iter().for_each(|object| stage.create(object));
        stage
    }

    fn create(&self, object: &Value) {
        let answer = self.api.create(object);
        assert_eq!(answer.status, 201, "could not create {object}: {}", answer.body["message"]);
    }

    fn list(&self, plural: &str) -> Vec<Value> {
        self.api.list(&format!("/apis/kueue.x-k8s.io/v1beta2/{plural}"))
    }

    /// Creates a tree, and returns the names of its queues once they are active.
    pub fn set_up(&self, tree: &[Value]) -> Vec<String> {
        tree.iter().for_each(|object| self.create(object));
        let queues: Vec<&Value> = tree.iter().filter(|object| object["kind"] == "LocalQueue").collect();
        for queue in &queues {
            let is_active = || condition(&self.api.get(&path(queue)).body, "Active")["status"] == "True";
            poll(|| is_active().then_some(()).ok_or(format!("{} is not active", name(queue)))).unwrap();
        }
        queues.into_iter().map(|queue| name(queue).to_owned()).collect()
    }

    pub fn tear_down(&self, tree: &[Value]) {
        tree.iter().rev().for_each(|object| self.api.remove(&path(object)));
    }

    pub fn explain(&self, job: &Value) -> Fate {
        let file = self.plane.sandbox.write("job.json", job.to_string());
        let mut command = Command::new(FLAVORGUARD);
        command.args(["explain", "--cluster", "--format=json"]).arg(file).envs(self.plane.kubectl.environment());
        let answer = &Outcome::of(&mut command).json()["workloads"][0];
        let mut fate = Fate::of(answer["state"].as_str().unwrap());
        for pod_set in items(&answer["pod_sets"]).iter().filter(|_| answer["state"] == "starts") {
            let assigned = items(&pod_set["flavors"]).iter().filter(|flavor| flavor["assigned"] == true);
            fate.flavors.insert(text(&pod_set["name"]), assigned.map(|flavor| text(&flavor["name"])).collect());
        }
        fate
    }

    /// Creates a job, and waits for what Kueue does with it.
    pub fn submit(&self, job: &Value) -> Fate {
        self.create(job);
        let is_its_own = |workload: &&Value| workload["metadata"]["ownerReferences"][0]["name"] == name(job);
        let queue = format!(
            "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/{}",
            text(&job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"])
        );
        let is_strict = self.api.get(&queue).body["spec"]["queueingStrategy"] == "StrictFIFO";
        let mut first_seen = None;
        let fate = poll(|| {
            let workloads = self.list("workloads");
            let workload = workloads.iter().find(is_its_own).ok_or("there is no Workload")?;
            let waited = first_seen.get_or_insert_with(std::time::Instant::now).elapsed();
            let verdict = condition(workload, "QuotaReserved")["message"].as_str().unwrap_or_default();
            let is_ahead = |other: &Value| {
                !is_its_own(&other) && !has_quota(other) && other["spec"]["queueName"] == workload["spec"]["queueName"]
            };
            let may_be_silent = is_strict || workloads.iter().any(is_ahead);
            if workloads.iter().any(was_evicted) {
                Ok(Fate::of("may-preempt"))
            } else if has_quota(workload) {
                let assignments = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
                let flavors = |one: &Value| one["flavors"].as_object().unwrap().values().map(text).collect();
                Ok(Fate {
                    flavors: assignments.map(|one| (text(&one["name"]), flavors(one))).collect(),
                    ..Fate::of("starts")
                })
            } else if (verdict.contains("couldn't assign") && !verdict.contains("Pending the preemption"))
                || ((may_be_silent || verdict.contains("no longer fits")) && waited > scaled(SILENCE))
            {
                Ok(Fate::of("waits"))
            } else {
                Err(format!("Kueue has not decided: {}", workload["status"]))
            }
        });
        self.await_counts();
        fate.unwrap()
    }

    /// Leaves only the jobs that have held their quota throughout, so that nothing moves until the next is submitted.
    pub fn remove_evicted_and_waiting(&self) {
        while self.remove_jobs_if(|workload| was_evicted(workload) || !has_quota(workload)) {}
    }

    pub fn remove_jobs(&self) {
        while self.remove_jobs_if(|_| true) {}
    }

    /// Returns whether there was any job to remove.
    fn remove_jobs_if(&self, is_unwanted: impl Fn(&Value) -> bool) -> bool {
        let unwanted: Vec<Value> = self.list("workloads").into_iter().filter(is_unwanted).collect();
        for workload in &unwanted {
            let mut job = workload["metadata"]["ownerReferences"][0].clone();
            job["metadata"] = serde_json::json!({"name": job["name"], "namespace": NAMESPACE});
            self.api.remove(&path(&job));
            self.api.remove(&path(workload));
        }
        self.await_counts();
        !unwanted.is_empty()
    }

    /// Waits until the queues' status, which Kueue writes from its cache, counts the Workloads that hold quota.
    fn await_counts(&self) {
        let agree = || {
            let counted: u64 = self
                .list("clusterqueues")
                .iter()
                .filter_map(|queue| queue["status"]["reservingWorkloads"].as_u64())
                .sum();
            let holding = self.list("workloads").iter().filter(|workload| has_quota(workload)).count() as u64;
            (counted == holding).then_some(()).ok_or(format!("the queues count {counted} of {holding} Workloads"))
        };
        poll(agree).unwrap();
    }
}
