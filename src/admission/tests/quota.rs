//! Counting requests as Kueue does, and holding them against all that a queue can get.

use super::*;
use crate::placement::read_workload;
use crate::workload::WorkloadKind;

fn sized(spec: &str, pod: &str) -> Value {
    let mut job = job();
    job["spec"] = value(spec);
    *pod_spec(&mut job) = value(pod);
    job
}

#[test]
fn a_pod_asks_for_the_most_that_it_needs_at_once() {
    let (two, sidecar) =
        ("{resources: {requests: {cpu: 2}}}", "{restartPolicy: Always, resources: {requests: {cpu: 1}}}");
    let init = "{resources: {requests: {cpu: 5}}}";
    let cases = [
        ("containers add up", format!("containers: [{two}, {two}]"), "4"),
        ("a limit stands in", "containers: [{resources: {limits: {cpu: 3}}}]".to_owned(), "3"),
        (
            "a request of zero is not missing",
            format!("containers: [{two}, {{resources: {{requests: {{cpu: 0}}, limits: {{cpu: 3}}}}}}]"),
            "2",
        ),
        ("an init container runs alone", format!("containers: [{two}], initContainers: [{init}, {init}]"), "5"),
        ("a sidecar runs beside the rest", format!("containers: [{two}], initContainers: [{sidecar}]"), "3"),
        ("and beside later init containers", format!("containers: [{two}], initContainers: [{sidecar}, {init}]"), "6"),
        ("but not earlier ones", format!("containers: [{two}], initContainers: [{init}, {sidecar}]"), "5"),
        ("pod-level resources replace the sum", format!("containers: [{two}], resources: {{limits: {{cpu: 7}}}}"), "7"),
        ("overhead comes on top", format!("containers: [{two}], overhead: {{cpu: 250m}}"), "2250m"),
    ];
    for (case, pod, cpu) in cases {
        let job = sized("{}", &format!("{{{pod}}}")).to_string();
        let workload =
            read_workload(WorkloadKind::of("batch/v1", "Job").unwrap(), &job, "default", &by_family(&[])).unwrap();
        assert_eq!(workload.pod_sets[0].requests.get("cpu").unwrap().to_string(), cpu, "{case}");
    }
}

#[test]
fn borrowing_goes_through_the_whole_tree_within_every_limit() {
    let holder = |kind, name, link: &str, quota: &str| {
        let groups = format!(
            "resourceGroups: [{{coveredResources: [cpu], flavors: [{{name: f, resources: [{{name: cpu, {quota}}}]}}]}}]"
        );
        kueue(kind, name, value(&format!("{{{link} {groups}}}")))
    };
    let most = |own: &str, team: &str, cousin: &str| {
        let cluster = cluster_of([
            holder("ClusterQueue", "own", "cohortName: team,", &format!("nominalQuota: 1, {own}")),
            holder("ClusterQueue", "sibling", "cohortName: team,", "nominalQuota: 10"),
            holder("Cohort", "team", "parentName: root,", &format!("nominalQuota: 100, {team}")),
            holder("ClusterQueue", "cousin", "cohortName: other,", &format!("nominalQuota: 1000, {cousin}")),
            kueue("Cohort", "other", json!({"parentName": "root"})),
            holder("ClusterQueue", "stranger", "", "nominalQuota: 10000"),
        ]);
        cluster.quota_tree().potential_available(cluster.queue("own").unwrap(), "f", "cpu").units()
    };
    assert_eq!(most("", "", ""), 1111);
    assert_eq!(most("borrowingLimit: 5", "", ""), 6);
    assert_eq!(most("", "borrowingLimit: 50", ""), 161);
    assert_eq!(most("", "", "lendingLimit: 200"), 311);
    assert_eq!(most("lendingLimit: 0", "lendingLimit: 0", ""), 1111, "what it keeps back is still its own");
}

#[test]
fn messages() {
    let cpus = |cpu: u32| format!("{{containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}");
    let wide = || sized("{parallelism: 40}", &cpus(2));
    let [mut lopsided, _] = queues("batch", &["m5", "c6i"], Some("c6i"));
    lopsided["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = 1000.into();
    let [mut closed, _] = queues("batch", &["c6i"], None);
    closed["spec"]["namespaceSelector"] = json!({"matchLabels": {"team": "a"}});
    let namespace = builders::namespace("default");
    let [with_two_flavors, _] = queues("batch", &["m5", "c6i"], None);
    let part =
        |name| json!({"name": name, "replicas": 2, "template": {"spec": sized("{parallelism: 25}", &cpus(1))["spec"]}});
    let set = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": job()["metadata"], "spec": {"replicatedJobs": [part("a"), part("b"), part("c")]}});
    let mut confined = set.clone();
    for index in [0, 1] {
        let template = &mut confined["spec"]["replicatedJobs"][index]["template"]["spec"]["template"];
        template["metadata"] = json!({"annotations": {ALLOWED: "c6i"}});
    }
    confined["spec"]["replicatedJobs"][2]["template"]["spec"]["parallelism"] = 1.into();
    let mut small = node("n", json!({"pool": "a", TYPE: "c6i.large"}));
    small["status"] = json!({"allocatable": {"cpu": "1930m", "memory": "3114Mi"}});

    let cases = [
        ("too large for any flavor", wide(), by_family(&[])),
        ("too large for the flavors that the baseline leaves", wide(), by_family(&[lopsided])),
        ("fits by its completions", sized("{parallelism: 40, completions: 32}", &cpus(2)), by_family(&[])),
        ("fits by partial admission", annotated(wide(), "kueue.x-k8s.io/job-min-parallelism", "8"), by_family(&[])),
        ("fits part by part, but not whole", set, by_family(&[])),
        ("fits whole, but two parts may use only one flavor", confined, by_family(&[with_two_flavors])),
        (
            "asks for what is not covered",
            sized("{}", "{containers: [{resources: {limits: {ephemeral-storage: 1Gi}}}]}"),
            by_family(&[]),
        ),
        ("is in a namespace that is not selected", job(), by_family(&[closed, namespace])),
        ("is larger than today's nodes", sized("{}", &cpus(2)), batch(&[flavor("a", json!({"pool": "a"}))], &[small])),
    ];
    insta::assert_snapshot!(transcript(cases.map(|(name, job, cluster)| (name, admit(&job, None, &cluster).1))));
}

#[test]
fn a_flavor_that_can_never_hold_the_job_is_no_fault() {
    let rules = |first: Value, gpus: u32, job: &Value| {
        let [mut queue, local] = queues("batch", &["first", "a100"], None);
        queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][2]["nominalQuota"] = gpus.into();
        let cluster = cluster_of([flavor("first", first), flavor("a100", json!({"gpu": "a100"})), queue, local]);
        admit(job, None, &cluster).1.iter().map(|finding| finding.rule).collect::<Vec<_>>()
    };
    let job = sized("{}", "{containers: [{resources: {limits: {nvidia.com/gpu: 2}}}]}");
    let pinned = annotated(job.clone(), ALLOWED, "a100");
    assert_eq!(rules(json!({}), 0, &pinned), [""; 0]);
    assert_eq!(rules(json!({}), 2, &pinned), ["unskippable-flavor"]);
    assert_eq!(rules(json!({TYPE: "g5.xlarge"}), 1, &job), [""; 0]);
    assert_eq!(rules(json!({TYPE: "g5.xlarge"}), 2, &job), ["pod-fits-no-node"]);
}
