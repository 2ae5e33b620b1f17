//! Submitting one workload to an otherwise idle cluster, and watching what becomes of it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::case::manifests::{self, POD_SET_LABEL};
use crate::case::oracle::{self, Spot};
use crate::case::seen::{Notice, Played, Seen, SeenPod, affinity_digest};
use crate::case::verdict::verdict;
use crate::case::{CLAIMED, Cluster, Expression, HOST, Kind, Work};
use crate::gates::is_gated_for_ever;
use crate::harness::api::{Answer, condition, name, path, poll};
use crate::harness::items;
use crate::stage::{EXEMPT_NAMESPACE, Stage};

/// How long a workload that should run must stay pending before that is believed. Kueue may report one as pending
/// between two attempts, and it batches some of its retries for a second.
const SECOND_THOUGHTS: Duration = Duration::from_millis(1500);

/// The same for a workload that should not run, where Kueue goes on to the next flavor after a topology has no room.
const NEXT_ATTEMPT: Duration = Duration::from_millis(400);

/// How many of the oracle's ways to run a workload are tried on Kueue before the oracle is overruled.
const CONTROLS: usize = 3;

/// Plays a workload. A failure is played again to rule out a race, and then held against a control if it needs one.
pub fn play(stage: &Stage, cluster: &Cluster, work: &Work) -> Result<Seen, String> {
    let ways = oracle::ways_to_run(cluster, work);
    let mut seen = play_once(stage, cluster, work, &cluster.name, !ways.is_empty())?;
    // A pod that was bound is no matter of timing, and a second try might bind it elsewhere by luck.
    let has_bound_pod = seen.pods().iter().any(|pod| pod.node.is_some());
    if verdict(cluster, work, &seen).is_failure() && !has_bound_pod {
        let again = Work { name: format!("{}-again", work.name), ..work.clone() };
        seen = play_once(stage, cluster, &again, &cluster.name, true)?;
    }
    if verdict(cluster, work, &seen).needs_control() {
        seen.control_ran = Some(any_control_runs(stage, cluster, work, &ways)?);
    }
    Ok(seen)
}

fn any_control_runs(stage: &Stage, cluster: &Cluster, work: &Work, ways: &[Vec<Spot<'_>>]) -> Result<bool, String> {
    for (attempt, way) in ways.iter().step_by(ways.len().div_ceil(CONTROLS)).enumerate() {
        let mut control = pinned(work, cluster, way);
        control.name = format!("{}-control-{attempt}", work.name);
        let seen = play_once(stage, cluster, &control, EXEMPT_NAMESPACE, true)?;
        let has_allowed_flavors = |pod: &SeenPod| {
            pod.flavors.iter().all(|name| oracle::is_allowed(name, cluster, &work.pod_sets[pod.pod_set]))
        };
        if seen.ran() && seen.pods().iter().all(has_allowed_flavors) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The workload with an affinity for the nodes of `way`, which also fails every flavor that those nodes are not in.
fn pinned(work: &Work, cluster: &Cluster, way: &[Spot<'_>]) -> Work {
    let mut work = work.clone();
    for (pod_set, spot) in work.pod_sets.iter_mut().zip(way) {
        let labels: BTreeSet<_> = cluster.flavors().flat_map(|flavor| &flavor.labels).collect();
        let foreign = labels.into_iter().filter(|(key, value)| spot.node.labels.get(*key) != Some(value));
        let mut pin: Vec<_> = foreign.map(|(key, value)| Expression::NotIn(key.clone(), value.clone())).collect();
        pin.push(Expression::In(HOST.to_owned(), spot.node.name.clone()));
        if pod_set.terms.is_empty() {
            pod_set.terms.push(Vec::new());
        }
        pod_set.terms.iter_mut().for_each(|term| term.extend(pin.clone()));
    }
    work
}

fn play_once(stage: &Stage, cluster: &Cluster, work: &Work, namespace: &str, should_run: bool) -> Result<Seen, String> {
    let run = Run {
        stage,
        cluster,
        work,
        jobs: format!("/apis/batch/v1/namespaces/{namespace}/jobs"),
        job_sets: format!("/apis/jobset.x-k8s.io/v1alpha2/namespaces/{namespace}/jobsets"),
        claims: format!("/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims"),
        pods: format!("/api/v1/namespaces/{namespace}/pods"),
        workloads: format!("/apis/kueue.x-k8s.io/{}/namespaces/{namespace}/workloads", stage.version),
    };
    let objects = manifests::work(work, cluster, namespace, stage.version);
    let second_thoughts = match (should_run, cluster.flavors().any(|flavor| !flavor.topology.is_empty())) {
        (true, _) => SECOND_THOUGHTS,
        (false, true) => NEXT_ATTEMPT,
        (false, false) => Duration::ZERO,
    };
    let seen = run.submit(&objects, second_thoughts);
    poll(|| run.sweep(true))?;
    seen
}

struct Run<'a> {
    stage: &'a Stage,
    cluster: &'a Cluster,
    work: &'a Work,
    /// The paths at which the namespace's objects are listed.
    jobs: String,
    job_sets: String,
    claims: String,
    pods: String,
    workloads: String,
}

impl Run<'_> {
    fn submit(&self, objects: &[(usize, Value)], second_thoughts: Duration) -> Result<Seen, String> {
        poll(|| self.sweep(false))?;
        let mut seen = Seen { notices: Vec::new(), affinities: Vec::new(), result: Played::Refused, control_ran: None };
        for (pod_set, object) in objects {
            let answer = self.stage.api.create(object);
            seen.notices.extend(notices(&answer, self.work, *pod_set));
            if seen.notices.iter().any(|notice| notice.is_denial) {
                return Ok(seen);
            }
            if answer.status != 201 {
                return Err(format!("{} was not created: {}", path(object), answer.body["message"]));
            }
            seen.affinities.push(affinity_digest(&answer.body, self.cluster));
        }
        let mut pending_since = None;
        seen.result = poll(|| {
            let result = self.observe()?;
            let is_pending = matches!(result, Played::Waits(_));
            if is_pending && pending_since.get_or_insert_with(Instant::now).elapsed() < second_thoughts {
                return Err("Kueue may yet admit it".to_owned());
            }
            Ok(result)
        })?;
        Ok(seen)
    }

    /// What became of the workload, or what is still to happen.
    fn observe(&self) -> Result<Played, String> {
        let workloads = self.stage.api.list(&self.workloads);
        let [workload] = &workloads[..] else { return Err(format!("there are {} Workloads", workloads.len())) };
        let reserved = condition(workload, "QuotaReserved");
        // Kueue explains its decision on a pod set in these words. Other messages come before it has looked.
        let message = reserved["message"].as_str().unwrap_or_default();
        let decisions = ["couldn't assign", "failed to assign", "no longer fits"];
        if reserved["status"] == "False" && decisions.iter().any(|words| message.contains(words)) {
            return Ok(Played::Waits(message.to_owned()));
        }
        if reserved["status"] != "True" {
            return Err(format!("the Workload has no decision: {}", workload["status"]));
        }
        if self.work.kind == Kind::JobSet {
            self.stand_in_for_job_set_operator()?;
        }
        let pods = self.stage.api.list(&self.pods);
        if pods.len() as u64 != self.work.pod_sets.iter().map(|pod_set| pod_set.count).sum::<u64>() {
            return Err(format!("there are {} Pods, and the Workload has {}", pods.len(), workload["status"]));
        }
        pods.iter().map(|pod| self.seen_pod(pod, workload)).collect::<Result<_, _>>().map(Played::Admitted)
    }

    /// Makes the JobSet's Jobs once Kueue has started it, from the templates as Kueue left them.
    fn stand_in_for_job_set_operator(&self) -> Result<(), String> {
        let api = &self.stage.api;
        if !api.list(&self.jobs).is_empty() {
            return Ok(());
        }
        let job_set = api.get(&format!("{}/{}", self.job_sets, self.work.name)).body;
        if job_set["spec"]["suspend"] != false {
            return Err("Kueue has not started the JobSet".to_owned());
        }
        for job in manifests::jobs_of(&job_set) {
            let answer = api.create(&job);
            assert_eq!(answer.status, 201, "could not create {job}: {}", answer.body["message"]);
        }
        Ok(())
    }

    fn seen_pod(&self, pod: &Value, workload: &Value) -> Result<SeenPod, String> {
        let pod_set = pod["metadata"]["labels"][POD_SET_LABEL].as_str().unwrap().parse().unwrap();
        let is_its_own = |assignment: &&Value| match self.work.kind {
            Kind::PodGroup => assignment["name"] == pod["metadata"]["annotations"]["kueue.x-k8s.io/role-hash"],
            Kind::JobSet => assignment["name"] == manifests::replicated_job_name(pod_set),
            Kind::Job | Kind::Pod | Kind::Prebuilt { .. } => true,
        };
        let assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
        let assignment = assignments.iter().find(is_its_own);
        let assignment = assignment.ok_or_else(|| format!("Pod {} is in no pod set", name(pod)))?;
        let node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
        let is_unschedulable = condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        if node.is_none() && !is_unschedulable && !is_gated_for_ever(pod, assignment) {
            return Err(format!("Pod {} has {}, and the Workload {}", name(pod), pod["status"], workload["status"]));
        }
        let flavors: BTreeSet<_> =
            assignment["flavors"].as_object().into_iter().flatten().filter_map(|(_, name)| name.as_str()).collect();
        Ok(SeenPod { pod_set, flavors: flavors.into_iter().map(str::to_owned).collect(), node })
    }

    /// Removes the namespace's Pods and Workloads, and after a play all else that it made. It succeeds once it finds
    /// nothing, since a controller may make an object anew.
    fn sweep(&self, is_after_play: bool) -> Result<(), String> {
        let mut result = Ok(());
        let collections = [
            (&self.job_sets, is_after_play && self.work.kind == Kind::JobSet),
            (&self.jobs, is_after_play && !matches!(self.work.kind, Kind::Pod | Kind::PodGroup)),
            (&self.pods, true),
            (&self.workloads, true),
            (&self.claims, is_after_play && self.work.pod_sets[0].needs(CLAIMED)),
        ];
        for (collection, _) in collections.into_iter().filter(|(_, may_hold_some)| *may_hold_some) {
            for object in self.stage.api.list(collection) {
                let path = format!("{collection}/{}", name(&object));
                self.stage.api.remove(&path);
                result = Err(format!("{path} could not be removed"));
            }
        }
        result
    }
}

/// flavorguard's warnings and denials in an answer. Each is marked `[flavorguard RULE]`.
fn notices(answer: &Answer, work: &Work, pod_set: usize) -> Vec<Notice> {
    let causes = items(&answer.body["details"]["causes"]).iter().filter_map(|cause| cause["message"].as_str());
    let warnings = answer.warnings.iter().map(|warning| (warning.trim_start_matches("299 - \""), false));
    let notice = |(text, is_denial): (&str, bool)| {
        let (before, after) = text.split_once(" [flavorguard ")?;
        let (rule, _) = after.split_once(']')?;
        let message = before.split_once(". Fix: ").map_or(before, |(message, _)| message);
        Some(Notice::new(work, pod_set, rule, message, is_denial))
    };
    warnings.chain(causes.map(|cause| (cause, true))).filter_map(notice).collect()
}
