//! The answer in each state, on objects as `kubectl get` prints them from a cluster with Kueue.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::tests::{BASELINE, FAMILY, first_page, page_of_last};
use crate::dev::builders::{self, annotated, flavor, local_queue, pod_spec, queued, resource_group};
use crate::dev::testing;

/// A ClusterQueue with `cpu` in each of `flavors`, and the LocalQueue of the same name. `spec` is laid over its spec.
fn queue(name: &str, flavors: &[(&str, u32)], spec: Value) -> Vec<Value> {
    let mut group = resource_group(&Vec::from_iter(flavors.iter().map(|(name, _)| name)), &[("cpu", "0")]);
    for (index, (_, cpu)) in flavors.iter().enumerate() {
        group["flavors"][index]["resources"][0]["nominalQuota"] = json!(cpu);
    }
    let mut queue = builders::cluster_queue(name, &[group]);
    json_patch::merge(&mut queue["spec"], &spec);
    queue["status"] = json!({});
    let flavors = flavors.iter().map(|(name, _)| flavor(name, json!({"pool": name})));
    flavors.chain([local_queue(name, name), queue]).collect()
}

fn main_queue(spec: Value) -> Vec<Value> {
    queue("main", &[("spot", 8)], spec)
}

fn manifest(name: &str, queue: &str, cpu: u32) -> Value {
    queued(builders::job(name, pod_spec(json!({"cpu": cpu}))), queue)
}

fn with_priority(mut job: Value, priority: i32) -> Vec<Value> {
    job["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "own".into();
    let mut class = builders::kueue("WorkloadPriorityClass", "own", Value::Null);
    class.as_object_mut().unwrap().remove("spec");
    class["value"] = priority.into();
    vec![class, job]
}

fn condition(kind: &str, is_true: bool, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": if is_true { "True" } else { "False" }, "reason": reason, "message": message})
}

/// A Job in the cluster, with its Workload and its Pods.
#[derive(Clone)]
struct Stored {
    job: Value,
    workload: Value,
    pods: Vec<Value>,
}

impl Stored {
    fn new(name: &str, queue: &str, cpu: u32) -> Self {
        Self::of(manifest(name, queue, cpu))
    }

    fn of(mut job: Value) -> Self {
        let name = job["metadata"]["name"].as_str().unwrap().to_owned();
        job["metadata"]["uid"] = format!("uid-{name}").into();
        let spec = json!({
            "queueName": job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"],
            "podSets": [{"name": "main", "count": 1, "template": job["spec"]["template"]}],
        });
        let mut workload = builders::kueue("Workload", &format!("job-{name}"), spec);
        workload["metadata"]["uid"] = format!("uid-job-{name}").into();
        workload["metadata"]["creationTimestamp"] = "2026-01-01T10:00:00Z".into();
        workload["metadata"]["ownerReferences"] = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"], "controller": true}]);
        Self { job, workload, pods: Vec::new() }
    }

    fn with(mut self, change: Value) -> Self {
        json_patch::merge(&mut self.workload, &change);
        self
    }

    fn conditions(self, conditions: &[Value]) -> Self {
        self.with(json!({"status": {"conditions": conditions}}))
    }

    fn turned_down(self) -> Self {
        let message =
            "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor spot, 3 more needed";
        self.conditions(&[condition("QuotaReserved", false, "Pending", message)])
    }

    /// Gives it quota in `flavor`, whose label Kueue then adds to the Job's node selector.
    fn admitted(mut self, flavor: &str) -> Self {
        let pod = &mut self.job["spec"]["template"]["spec"];
        pod["nodeSelector"]["pool"] = flavor.into();
        let usage = &pod["containers"][0]["resources"]["requests"];
        let assignment = json!({"name": "main", "count": 1, "flavors": {"cpu": flavor}, "resourceUsage": usage});
        let admission = json!({"clusterQueue": self.workload["spec"]["queueName"], "podSetAssignments": [assignment]});
        let conditions = ["QuotaReserved", "Admitted"].map(|kind| condition(kind, true, kind, ""));
        self.with(json!({"status": {"admission": admission}})).conditions(&conditions)
    }

    /// Adds a Pod that is bound to `node`, or that the scheduler has turned down.
    fn pod(mut self, node: Option<&str>) -> Self {
        let name = format!("{}-{}", self.job["metadata"]["name"].as_str().unwrap(), self.pods.len());
        let mut pod = builders::object("v1", "Pod", &name, self.job["spec"]["template"]["spec"].clone());
        pod["metadata"]["ownerReferences"] = self.workload["metadata"]["ownerReferences"].clone();
        let message =
            "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector. preemption: not helpful.";
        match node {
            Some(node) => pod["spec"]["nodeName"] = node.into(),
            None => pod["status"] = json!({"conditions": [condition("PodScheduled", false, "Unschedulable", message)]}),
        }
        self.pods.push(pod);
        self
    }

    fn objects(self) -> Vec<Value> {
        [self.pods, vec![self.workload, self.job]].concat()
    }
}

/// The opening of the page for the last object: its sentence and the details.
fn answer(objects: &[Vec<Value>]) -> String {
    page_of_last(&objects.concat()).split("\n\n").next().unwrap().to_owned()
}

fn hog() -> Vec<Value> {
    Stored::new("hog", "main", 7).admitted("spot").objects()
}

#[test]
fn not_queued() {
    let unlabelled = builders::job("train", pod_spec(json!({"cpu": 1})));
    let by_annotation = annotated(unlabelled.clone(), "kueue.x-k8s.io/queue-name", "main");
    assert_snapshot!([unlabelled, by_annotation].map(|job| answer(&[main_queue(json!({})), vec![job]])).join("\n\n"));
}

#[test]
fn refused() {
    let slow = flavor("spot", json!({FAMILY: "m5"}));
    let job = annotated(manifest("train", "main", 1), BASELINE, "c6i");
    assert_snapshot!(answer(&[main_queue(json!({})), vec![slow, job]]));
}

#[test]
fn never_starts() {
    let mut inactive = main_queue(json!({}));
    let message = "Can't admit new workloads: references missing AdmissionCheck(s): capacity.";
    inactive.last_mut().unwrap()["status"] =
        json!({"conditions": [condition("Active", false, "AdmissionCheckNotFound", message)]});
    let mut elsewhere = manifest("train", "main", 1);
    elsewhere["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "reserved"});
    let too_slow = condition(
        "Evicted",
        true,
        "Deactivated",
        "The workload is deactivated due to exceeding the maximum execution time",
    );
    let deactivated = Stored::new("train", "main", 1).with(json!({"spec": {"active": false}})).conditions(&[too_slow]);
    let answers = [
        answer(&[main_queue(json!({})), vec![manifest("train", "main", 9)]]),
        answer(&[main_queue(json!({})), vec![manifest("train", "mian", 1)]]),
        answer(&[main_queue(json!({})), vec![elsewhere]]),
        answer(&[inactive, Stored::new("train", "main", 1).objects()]),
        answer(&[main_queue(json!({})), deactivated.objects()]),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn starts() {
    let in_lab = || json!({"cohortName": "lab"});
    let lender = || queue("lender", &[("spot", 8)], in_lab());
    let two = |spot, spec| queue("main", &[("spot", spot), ("reserved", 8)], spec);
    let own_first = json!({"cohortName": "lab", "flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}});
    let mut shrinks = annotated(manifest("train", "main", 1), "kueue.x-k8s.io/job-min-parallelism", "1");
    shrinks["spec"]["parallelism"] = 5.into();
    let answers = [
        answer(&[lender(), two(0, in_lab()), vec![manifest("train", "main", 1)]]),
        answer(&[lender(), two(0, own_first), vec![manifest("train", "main", 1)]]),
        answer(&[main_queue(json!({})), hog(), vec![shrinks]]),
        page_of_last(&[two(8, json!({})), hog(), vec![manifest("train", "main", 4)]].concat()),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn may_preempt() {
    let within = main_queue(json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    let reclaims = main_queue(json!({"cohortName": "lab", "preemption": {"reclaimWithinCohort": "Any"}}));
    let guest = queue("guest", &[("spot", 0)], json!({"cohortName": "lab"}));
    let visitor = Stored::new("visitor", "guest", 8).with(json!({"spec": {"priority": 50}})).admitted("spot");
    let answers = [
        answer(&[within, hog(), with_priority(manifest("urgent", "main", 4), 100)]),
        answer(&[reclaims, guest, visitor.objects(), vec![manifest("owner", "main", 1)]]),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn waits_for_quota() {
    let next = |cpu| Stored::new("next", "main", cpu).turned_down().objects();
    let in_lab = || json!({"cohortName": "lab"});
    let (guest, visitor) =
        (queue("guest", &[("spot", 0)], in_lab()), Stored::new("visitor", "guest", 8).admitted("spot"));
    let eager = json!({"cohortName": "lab", "preemption": {
        "reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}, "withinClusterQueue": "LowerPriority",
    }});
    let halves = [queue("other", &[("spot", 4)], eager.clone()), queue("main", &[("spot", 4)], eager)].concat();
    let low = Stored::new("low", "other", 4).admitted("spot").objects();
    let mut seen_by_tenant = main_queue(json!({}));
    seen_by_tenant.last_mut().unwrap()["status"] =
        json!({"flavorsReservation": [{"name": "spot", "resources": [{"name": "cpu", "total": "7"}]}]});
    let answers = [
        answer(&[main_queue(in_lab()), guest, visitor.objects(), next(1)]),
        answer(&[halves, low, with_priority(manifest("high", "main", 6), 100)]),
        answer(&[main_queue(json!({"preemption": {"withinClusterQueue": "LowerPriority"}})), hog(), next(4)]),
        answer(&[seen_by_tenant, next(4)]),
        page_of_last(&[main_queue(json!({})), hog(), next(4)].concat()),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn waits_for_something_else() {
    let big = || Stored::new("big", "main", 4).turned_down().objects();
    let strict = || main_queue(json!({"queueingStrategy": "StrictFIFO", "cohortName": "lab"}));
    let guest = queue("guest", &[("spot", 0)], json!({"cohortName": "lab"}));
    let check = json!({"name": "capacity", "state": "Pending", "message": "Waiting for resources"});
    let unchecked = Stored::new("train", "main", 1).admitted("spot").conditions(&[condition(
        "QuotaReserved",
        true,
        "QuotaReserved",
        "",
    )]);
    let timed_out = [
        condition("Evicted", true, "PodsReadyTimeout", "Exceeded the PodsReady timeout default/job-train"),
        condition("Requeued", false, "PodsReadyTimeout", ""),
    ];
    let backing_off = Stored::new("train", "main", 1).conditions(&timed_out);
    let answers = [
        answer(&[strict(), hog(), big(), vec![manifest("small", "main", 1)]]),
        answer(&[strict(), guest, hog(), big(), vec![manifest("visitor", "guest", 1)]]),
        answer(&[main_queue(json!({})), unchecked.with(json!({"status": {"admissionChecks": [check]}})).objects()]),
        answer(&[main_queue(json!({"stopPolicy": "Hold"})), Stored::new("train", "main", 1).objects()]),
        answer(&[
            main_queue(json!({})),
            backing_off.with(json!({"status": {"requeueState": {"requeueAt": "2026-01-01T10:05:00Z"}}})).objects(),
        ]),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn unschedulable() {
    let node = |name, pool, family| builders::node(name, json!({"pool": pool, FAMILY: family, "zone": "a"}));
    let stuck = |job| Stored::of(job).admitted("spot").pod(None).objects();
    let mixed = [main_queue(json!({})), vec![node("old-1", "spot", "m5"), node("new-1", "spot", "c6i")]].concat();
    let guarded = testing::mutated(
        &annotated(manifest("train", "main", 1), BASELINE, "c6i"),
        None,
        &testing::cluster_of(mixed.clone()),
    );
    let mut picky = manifest("train", "main", 1);
    picky["spec"]["template"]["spec"]["nodeSelector"] = json!({"zone": "b"});
    let answers = [
        answer(&[main_queue(json!({})), vec![node("old-1", "spot", "m5")], stuck(guarded.clone())]),
        answer(&[mixed.clone(), stuck(guarded)]),
        answer(&[main_queue(json!({})), vec![node("other-1", "other", "c6i")], stuck(manifest("train", "main", 1))]),
        answer(&[mixed, stuck(picky)]),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn running() {
    let queues = [
        queue("lender", &[("spot", 8)], json!({"cohortName": "lab"})),
        queue("main", &[("spot", 0), ("reserved", 8)], json!({"cohortName": "lab"})),
    ];
    let job = Stored::new("train", "main", 1).admitted("spot").pod(Some("node-2")).pod(Some("node-1"));
    assert_snapshot!(page_of_last(&[queues.concat(), job.objects()].concat()));
}

#[test]
fn finished() {
    let ended = |reason, message| {
        let job = Stored::new("train", "main", 1).admitted("spot").pod(Some("node-1"));
        answer(&[main_queue(json!({})), job.conditions(&[condition("Finished", true, reason, message)]).objects()])
    };
    assert_snapshot!(
        [ended("Succeeded", ""), ended("Failed", "Job has reached the specified backoff limit")].join("\n\n")
    );
}

#[test]
fn a_pod_and_a_workload_get_the_answer_of_their_job() {
    let Stored { job, workload, pods } = Stored::new("train", "main", 1).admitted("spot").pod(Some("node-1"));
    let all = [main_queue(json!({})), vec![job, workload.clone()], pods.clone()].concat();
    for child in [workload, pods[0].clone()] {
        let answer = answer(&[all.clone(), vec![child]]);
        assert!(answer.starts_with("Job default/train is running 1 Pod on node node-1;"), "{answer}");
    }
}

#[test]
fn fair_sharing_and_topologies_make_an_answer_uncertain() {
    let configuration = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
        "integrations": {"frameworks": ["batch/job"]}, "fairSharing": {"preemptionStrategies": ["LessThanInitialShare"]}});
    let job = || vec![manifest("train", "main", 1)];
    let shared = answer(&[vec![configuration], main_queue(json!({"cohortName": "lab"})), job()]);
    assert!(shared.contains("This is uncertain: Kueue runs with fair sharing"), "{shared}");

    let mut in_racks = flavor("spot", json!({"pool": "spot"}));
    in_racks["spec"]["topologyName"] = "racks".into();
    let topology = builders::kueue("Topology", "racks", json!({"levels": [{"nodeLabel": "rack"}]}));
    let node = builders::node("node-1", json!({"pool": "spot", "rack": "1"}));
    let placed = answer(&[main_queue(json!({})), vec![in_racks, topology, node], job()]);
    assert!(placed.contains("This is uncertain: for flavor spot, Kueue also needs free room"), "{placed}");
    assert!(!answer(&[main_queue(json!({"cohortName": "lab"})), job()]).contains("uncertain"));
}

#[test]
fn what_kueue_says_it_counts_replaces_our_own_count() {
    let mut job = manifest("next", "main", 4);
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["example.com/excluded"] = 1.into();
    let waiting = Stored::of(job).turned_down();
    let counted = json!({"status": {"resourceRequests": [{"name": "main", "resources": {"cpu": "4"}}]}});
    let [by_us, by_kueue] =
        [waiting.clone(), waiting.with(counted)].map(|job| answer(&[main_queue(json!({})), hog(), job.objects()]));
    assert!(by_us.contains("will never start") && by_kueue.contains("it needs 3 more cpu"), "{by_us}\n{by_kueue}");
}

#[test]
fn a_pod_group_is_forecast_with_each_of_its_pods() {
    let member = |name, cpu: u32| {
        let mut pod = queued(builders::object("v1", "Pod", name, pod_spec(json!({"cpu": cpu}))), "main");
        pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "pair".into();
        annotated(pod, "kueue.x-k8s.io/pod-group-total-count", "2")
    };
    let groups = [
        vec![member("worker", 1), member("driver", 7)],
        vec![member("worker", 8), member("driver", 1)],
        vec![member("driver", 1)],
    ];
    let pages = groups.map(|pods| first_page(&pods, &[main_queue(json!({})), pods.clone()].concat()));
    assert_snapshot!(pages.map(|page| page.split("\n\n").next().unwrap().to_owned()).join("\n\n"));
}

#[test]
fn what_a_plain_state_would_hide() {
    let mut pulling = Stored::new("train", "main", 1).admitted("spot").pod(Some("node-1"));
    pulling.pods[0]["status"] = json!({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]});
    let by_hog = "Preempted to accommodate a workload (UID: uid-job-hog, JobUID: uid-hog) due to prioritization";
    let preempted = Stored::new("low", "main", 4).conditions(&[condition("Evicted", true, "Preempted", by_hog)]);
    let full = Stored::new("hog", "main", 8).admitted("spot").objects();
    let answers = [
        answer(&[main_queue(json!({})), pulling.clone().objects()]),
        answer(&[main_queue(json!({})), pulling.pod(Some("node-2")).objects()]),
        answer(&[main_queue(json!({})), hog(), preempted.objects()]),
        answer(&[full, main_queue(json!({}))]),
    ];
    assert_snapshot!(answers.join("\n\n"));
}

#[test]
fn a_stored_deployment_is_told_by_its_pods() {
    let replica = |stored: Stored| {
        let Stored { mut pods, workload, .. } = stored.pod(Some("node-1"));
        pods[0]["metadata"]["ownerReferences"] =
            json!([{"kind": "ReplicaSet", "name": "my-web-5d9c", "controller": true}]);
        vec![
            annotated(pods.remove(0), "kueue.x-k8s.io/workload", workload["metadata"]["name"].as_str().unwrap()),
            workload,
        ]
    };
    let template = json!({"template": {"spec": pod_spec(json!({"cpu": 8}))}});
    let mut deployment = queued(builders::object("apps/v1", "Deployment", "my-web", template), "main");
    deployment["metadata"]["uid"] = "uid-my-web".into();
    let first = [main_queue(json!({})), replica(Stored::new("first", "main", 8).admitted("spot"))].concat();
    let second = replica(Stored::new("second", "main", 8).turned_down());
    let answers = [answer(&[first.clone(), vec![deployment.clone()]]), answer(&[first, second, vec![deployment]])];
    assert_snapshot!(answers.join("\n\n"));
}
