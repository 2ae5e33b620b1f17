use serde_json::{Value, json};

use super::*;
use crate::dev::builders::{self, BASELINE, FAMILY, annotated, flavor, flavor_policy, in_namespace, kueue};
use crate::dev::testing::{cluster_of, mutated};
use crate::input::{Purpose, load_yaml};
use crate::snapshot::Settings;

fn queue(name: &str, flavors: &[&str]) -> Value {
    builders::cluster_queue(name, &[builders::resource_group(flavors, &[("cpu", "32"), ("memory", "128Gi")])])
}

fn job(name: &str, namespace: &str, queue: &str) -> Value {
    in_namespace(builders::queued(builders::job(name, builders::pod_spec(json!({"cpu": 1}))), queue), namespace)
}

fn policy(mode: &str) -> Value {
    flavor_policy("fast", json!({"mode": mode, "cpuBaseline": {"anyOf": ["c6i"]}}))
}

/// Two ClusterQueues, `mixed` and `slow`, and no baseline.
fn configuration() -> Vec<Value> {
    let flavors = ["m5", "c5", "m6i"].map(|name| flavor(name, json!({FAMILY: name})));
    let routes = [("a", "mixed"), ("b", "mixed"), ("b", "slow")];
    let local_queues = routes.map(|(namespace, name)| in_namespace(builders::local_queue(name, name), namespace));
    [&flavors[..], &[queue("mixed", &["m5", "m6i"]), queue("slow", &["m5", "c5"])], &local_queues].concat()
}

/// The configuration, with a Job in each LocalQueue and then `more`.
fn cluster(more: &[Value]) -> Vec<Value> {
    let jobs = [job("one", "a", "mixed"), job("two", "b", "mixed"), job("three", "b", "slow")];
    [&configuration()[..], &jobs, more].concat()
}

/// Every case also shows that passing over what a change cannot reach loses nothing.
#[track_caller]
fn diff(before: &[Value], files: &[Value]) -> Diff {
    let load = |objects: &[Value]| load_yaml(Purpose::Answer, Settings::default(), &json!(objects).to_string());
    let (earlier, mut input) = (load(before), load(files));
    input.lay_over(&earlier);
    let before = Side::new(&earlier.snapshot, &earlier.items);
    let after = Side::new(&input.snapshot, earlier.items.iter().chain(&input.items));
    let context = Context { activity: &earlier.activity, reason: |_, _, _| String::new() };
    let diff = Diff::between(&before, &after, context);
    assert_eq!(diff, Diff { edits: diff.edits.clone(), ..Diff::within(&Reach::Everything, &before, &after, context) });
    diff
}

/// Each queue as `name -lost +gained stranded`, and then each workload as `name change`.
fn brief(diff: &Diff) -> Vec<String> {
    let queues = diff.queues.iter().map(|QueueChange { queue, effect }| {
        let name = queue.namespace.iter().chain([&queue.name]).map(|part| part.as_str()).collect::<Vec<_>>().join("/");
        let lost = effect.lost.iter().map(|flavor| format!(" -{}", flavor.name));
        let gained = effect.gained.iter().map(|flavor| format!(" +{}", flavor.name));
        let stranded = effect.stranded_quota.iter().map(|(resource, amount)| format!(" {resource}={amount}"));
        name + &lost.chain(gained).chain(stranded).collect::<String>()
    });
    queues.chain(diff.workloads.iter().map(|one| format!("{} {}", one.object.name, one.change.name()))).collect()
}

#[test]
fn a_baseline_is_followed_from_wherever_it_is_set() {
    let local = in_namespace(builders::local_queue("mixed", "mixed"), "a");
    let cases: [(Value, &[&str]); 4] = [
        (
            policy("Enforce"),
            &[
                "mixed -m5 cpu=32 memory=128Gi",
                "slow -m5 -c5 cpu=64 memory=256Gi",
                "one affinity",
                "three refused",
                "two affinity",
            ],
        ),
        (
            annotated(queue("mixed", &["m5", "m6i"]), BASELINE, "c6i"),
            &["mixed -m5 cpu=32 memory=128Gi", "one affinity", "two affinity"],
        ),
        (annotated(local, BASELINE, "c6i"), &["a/mixed -m5", "one affinity"]),
        (
            annotated(builders::namespace("b"), BASELINE, "c6i"),
            &["b/mixed -m5", "b/slow -m5 -c5", "three refused", "two affinity"],
        ),
    ];
    for (file, expected) in cases {
        assert_eq!(brief(&diff(&cluster(&[]), &[file])), expected);
    }
}

#[test]
fn a_flavor_or_a_machine_family_can_give_back_what_a_baseline_took() {
    let before = cluster(&[policy("Enforce")]);
    for file in [flavor("c5", json!({FAMILY: "c6i"})), builders::machine_family("c5", json!({"like": "c6i"}))] {
        let diff = diff(&before, &[file]);
        let brief = brief(&diff);
        assert!(brief.contains(&"slow +c5".to_owned()) && brief.contains(&"three accepted".to_owned()), "{brief:?}");
        let cleared = diff.findings.cleared.iter().map(|finding| (finding.rule, finding.object.name.as_str()));
        assert_eq!(Vec::from_iter(cleared), [("flavor-below-baseline", "slow"), ("no-acceptable-flavor", "three")]);
    }
}

#[test]
fn what_changes_nothing_is_not_listed() {
    let before = cluster(&[policy("Enforce")]);
    let mut more_quota = queue("mixed", &["m5", "m6i"]);
    more_quota["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = 33.into();
    for files in [before.clone(), vec![more_quota]] {
        let diff = diff(&before, &files);
        assert_eq!((brief(&diff), diff.findings), (Vec::new(), FindingChanges::default()));
    }
}

#[test]
fn an_audit_policy_only_adds_warnings_and_enforcing_it_does_the_rest() {
    let audited = diff(&cluster(&[]), &[policy("Audit")]);
    assert_eq!(brief(&audited), [""; 0]);
    assert_eq!(audited.findings.new.iter().map(|one| one.audit_only.is_some()).collect::<Vec<_>>(), [true; 3]);
    let enforced = [&[][..], &[policy("Audit")]].map(|more| brief(&diff(&cluster(more), &[policy("Enforce")])));
    assert_eq!(enforced[0], enforced[1]);
}

#[test]
fn the_price_is_that_of_the_cheapest_machine_that_is_left() {
    let diff = diff(&cluster(&[]), &[queue("mixed", &["c5", "m6i"]), policy("Enforce")]);
    let cluster = cluster_of(configuration());
    let price = |flavor| cluster.flavor(flavor).unwrap().machines.profile.price.map(queues::rounded);
    let prices = diff.queues.iter().map(|queue| (queue.effect.price_before, queue.effect.price_after));
    assert_eq!(Vec::from_iter(prices), [(price("m5"), price("m6i")), (price("c5"), None)]);
    // The flavor that the queue drops strands nothing, and the one that it adds in vain does.
    assert_eq!(brief(&diff)[0], "mixed -m5 cpu=32 memory=128Gi");
}

#[test]
fn flavors_that_a_plain_job_does_not_use_are_followed_too() {
    let mut tainted = flavor("m5", json!({FAMILY: "m5"}));
    tainted["spec"]["nodeTaints"] = json!([{"key": "spot", "effect": "NoSchedule"}]);
    assert_eq!(brief(&diff(&configuration(), std::slice::from_ref(&tainted))), ["mixed -m5", "slow -m5"]);
    let before = [configuration(), vec![tainted]].concat();
    assert_eq!(brief(&diff(&before, &[policy("Enforce")]))[0], "mixed -m5 cpu=32 memory=128Gi");

    let group =
        builders::resource_group(&["g4dn", "p4d"], &[("cpu", "32"), ("memory", "128Gi"), ("nvidia.com/gpu", "8")]);
    let gpus = builders::cluster_queue("gpus", &[group]);
    let before = [flavor("g4dn", json!({FAMILY: "g4dn"})), flavor("p4d", json!({FAMILY: "p4d"})), gpus.clone()];
    let diff = diff(&before, &[annotated(gpus, "flavorguard.dev/gpu-baseline", "a100-40gb")]);
    assert_eq!(brief(&diff), ["gpus -g4dn nvidia.com/gpu=8"]);
    assert_eq!(diff.queues[0].effect.lost[0].only_with_gpus, Some(true));
}

#[test]
fn a_running_job_is_compared_as_its_author_wrote_it() {
    let with_m5 = [configuration(), vec![annotated(queue("mixed", &["m5", "m6i"]), BASELINE, "m5")]].concat();
    let mut running = mutated(&job("running", "a", "mixed"), None, &cluster_of(with_m5.clone()));
    running["metadata"]["uid"] = "job".into();
    let pod_sets = json!([{"name": "main", "template": running["spec"]["template"]}]);
    let mut queued =
        in_namespace(kueue("Workload", "job-running", json!({"queueName": "mixed", "podSets": pod_sets})), "a");
    queued["metadata"]["uid"] = "workload".into();
    queued["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "running", "uid": "job"}]);
    queued["status"] = json!({"admission": {"clusterQueue": "mixed"}});
    running["spec"]["template"]["spec"]["nodeSelector"] = json!({FAMILY: "m5"});

    let workloads = |stored: &[Value]| brief(&diff(&[&with_m5, stored].concat(), &[policy("Enforce")])).split_off(2);
    assert_eq!(workloads(&[running.clone(), queued]), ["running affinity"]);
    assert_eq!(workloads(std::slice::from_ref(&running)), ["running refused"], "the selector is then its author's");
    running["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    assert_eq!(workloads(&[running]), [""; 0]);
}

#[test]
fn workloads_in_the_files_are_compared_with_their_earlier_selves() {
    let demanding = |job| annotated(job, BASELINE, "c6i");
    let files = [
        demanding(job("one", "a", "mixed")),
        demanding(job("new-and-fine", "a", "mixed")),
        demanding(job("new-and-refused", "b", "slow")),
    ];
    assert_eq!(brief(&diff(&cluster(&[]), &files)), ["one affinity", "new-and-refused refused"]);
}

#[test]
fn like_jobs_share_a_verdict_and_unlike_ones_do_not() {
    let mut pinned = job("pinned", "a", "mixed");
    pinned["spec"]["template"]["spec"]["nodeSelector"] = json!({FAMILY: "m5"});
    let diff = diff(&cluster(&[pinned, job("twin", "b", "slow")]), &[policy("Enforce")]);
    assert_eq!(brief(&diff)[2..], ["one affinity", "pinned refused", "three refused", "twin refused", "two affinity"]);
    let refused = diff.findings.new.iter().filter(|finding| finding.object.kind == "Job");
    assert_eq!(Vec::from_iter(refused.map(|finding| finding.object.name.as_str())), ["pinned", "three", "twin"]);
}
