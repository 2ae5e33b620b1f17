//! What flavorguard says of a job, in the webhook and in `check`, beside what a real Kueue then does with it.

use serde_json::{Value, json};

use super::{check, config_map, job, messages};
use crate::harness::{
    Certificates, ControlPlane, Installation, builders, documents, eventually, items, kueue::Kueue, stream,
};

/// What Kueue does with a job.
#[derive(Debug)]
enum Fate {
    Admitted,
    /// Its Workload waits, with a condition that holds this text.
    Waits(&'static str),
    NoWorkload,
}
use Fate::*;

/// A job, its fate, and a phrase of the one warning that it gets. With an empty phrase it gets none.
type Case = (Value, Fate, &'static str);

/// Returns `object` with `patch` merged into it.
fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn with_pod(job: Value, spec: Value) -> Value {
    with(job, json!({"spec": {"template": {"spec": spec}}}))
}

fn small(name: &str) -> Value {
    job("plain", name, json!({"requests": {"cpu": "100m"}}))
}

fn limited(name: &str, limits: Value) -> Value {
    job("plain", name, json!({"limits": limits}))
}

fn claiming(name: &str, template: &str) -> Value {
    with_pod(small(name), json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": template}]}))
}

fn by_settings() -> Vec<Case> {
    let shared = json!({"resourceClaims": [{"name": "device", "resourceClaimName": "shared"}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": small("")["spec"]["template"]["spec"]});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": with(template, json!({"spec": {"restartPolicy": null}}))});
    let stateful = builders::in_namespace(builders::object("apps/v1", "StatefulSet", "stateful", spec), "outside");
    vec![
        (limited("excluded", json!({"cpu": "100m", "vpc.amazonaws.com/efa": 1})), Admitted, ""),
        (limited("only-excluded", json!({"vpc.amazonaws.com/efa": 1})), Admitted, "excludes from quota"),
        (limited("uncovered", json!({"example.com/fpga": 1})), Waits("example.com/fpga"), "so Kueue never admits it"),
        (limited("replaced", json!({"example.com/slice": 2})), Admitted, ""),
        (
            limited("multiplied", json!({"example.com/slice": 2, "example.com/slice-memory": 11})),
            Waits("(21)"),
            "20 of the 21 example.com/credits needed",
        ),
        (claiming("claim", "one-card"), Admitted, ""),
        (claiming("large-claim", "five-cards"), Waits("(5)"), "4 of the 5 example.com/cards needed for their devices"),
        (claiming("unmapped", "one-nic"), Waits("is not mapped"), "maps to no resource"),
        (claiming("uncountable", "every-card"), Waits("not supported"), "allocationMode: All"),
        (claiming("no-template", "one-cart"), Waits("not found"), "one-cart does not exist"),
        (with_pod(small("shared-claim"), shared), Waits("resource claims"), "only claims from a template"),
        (
            with(small("unnamed"), json!({"metadata": {"labels": null}})),
            Waits("LocalQueue"),
            "manageJobsWithoutQueueName",
        ),
        (builders::in_namespace(small("left-out"), "outside"), NoWorkload, "leaves out namespace outside"),
        (builders::queued(stateful, "main"), NoWorkload, "does not have the integration statefulset"),
    ]
}

fn by_classes() -> Vec<Case> {
    let prioritised =
        |name, class| with(small(name), json!({"metadata": {"labels": {"kueue.x-k8s.io/priority-class": class}}}));
    let of_class = |name, class| with_pod(small(name), json!({"priorityClassName": class}));
    let in_runtime = |name, class| with_pod(small(name), json!({"runtimeClassName": class}));
    vec![
        (prioritised("urgent", "high"), Admitted, ""),
        (prioritised("misspelt", "hihg"), NoWorkload, "WorkloadPriorityClass hihg does not exist"),
        (of_class("critical", "system-node-critical"), Admitted, ""),
        (of_class("wrong-kind", "high"), NoWorkload, "PriorityClass high does not exist, so Kueue creates no Workload"),
        (in_runtime("overhead", "kata"), Waits("(30100m)"), "30100m cpu needed with the overhead of RuntimeClass kata"),
        (in_runtime("no-runtime", "gvisor"), Admitted, "the API server refuses the pods"),
    ]
}

fn by_limit_ranges() -> Vec<Case> {
    let ranged = |name, resources| job("ranged", name, resources);
    let container = |name| json!({"name": name, "image": "work", "resources": {"requests": {"cpu": 4}}});
    // Of two jobs that Kueue counts alike, it explains only the first, so no two here have the same total.
    let pods = |count: u32| json!({"spec": {"parallelism": count, "completions": count}});
    vec![
        (ranged("defaulted", json!({})), Admitted, ""),
        (with(ranged("many", json!({})), pods(7)), Waits("(21)"), "21 cpu needed with a LimitRange's defaults"),
        // Kueue takes the default request before the container's own limit, where the API server does the reverse.
        (with(ranged("own-limit", json!({"limits": {"cpu": 5}})), pods(8)), Waits("(24)"), "20 of the 24 cpu needed"),
        (ranged("low-limit", json!({"limits": {"cpu": 2}})), Waits("exceed its limits"), "below the request of 3"),
        (ranged("over-default", json!({"requests": {"cpu": 5}})), Waits("exceed its limits"), "above the limit of 4"),
        (
            ranged("over-max", json!({"limits": {"cpu": 7}})),
            Waits("above the limitRange max"),
            "above the maximum of 6",
        ),
        (
            ranged("under-min", json!({"requests": {"cpu": "1m"}})),
            Waits("below the limitRange min"),
            "below the minimum of 1",
        ),
        (
            with_pod(ranged("wide-pod", json!({})), json!({"containers": [container("a"), container("b")]})),
            Waits("above the limitRange max"),
            "has 8 cpu, above the maximum of 7",
        ),
        (
            job("scratch", "storage", json!({})),
            Waits("ephemeral-storage"),
            "ephemeral-storage (by a LimitRange's default)",
        ),
    ]
}

/// Starts Kueue with the Configuration that is first among `objects`, and plays each case.
fn play(objects: &[Value], cases: &[Case]) {
    let plane = ControlPlane::start();
    let (kubectl, configuration) = (&plane.kubectl, &objects[0]);
    let _kueue = Kueue::find().unwrap().install_with(&plane, configuration);
    kubectl.apply(config_map(configuration)).accepted();
    kubectl.apply(stream(&objects[1..])).accepted();
    kubectl.run("wait --for=condition=Active clusterqueue/main").accepted();
    let _replica = Installation::new(&plane, Certificates::Managed).start(&plane);

    plane.sandbox.write("all.yaml", stream(objects.iter().chain(cases.iter().map(|(job, ..)| job))));
    let offline = check(&plane, &[plane.sandbox.path("all.yaml").to_str().unwrap()]);
    plane.sandbox.write("jobs.yaml", stream(cases.iter().map(|(job, ..)| job)));
    let over_cluster = check(&plane, &[plane.sandbox.path("jobs.yaml").to_str().unwrap(), "--cluster"]);
    let created = kubectl.pipe("create --validate=false", stream(cases.iter().map(|(job, ..)| job))).accepted();
    let warnings = created.to_string();
    for (job, _, phrase) in cases {
        let name = job["metadata"]["name"].as_str().unwrap();
        let found = messages(&offline, name);
        assert_eq!(found, messages(&over_cluster, name), "{name}");
        assert!(found.len() == usize::from(!phrase.is_empty()) && found.concat().contains(phrase), "{name}: {found:?}");
        // No webhook of ours is called for a job that names no queue.
        if !phrase.is_empty() && !job["metadata"]["labels"].is_null() {
            assert!(warnings.contains(phrase), "{name}: {warnings}");
        }
    }

    eventually("Kueue to decide each job", || {
        let workloads = kubectl.get("workloads --all-namespaces");
        cases.iter().try_for_each(|(job, fate, _)| {
            let name = &job["metadata"]["name"];
            let is_its = |workload: &&Value| workload["metadata"]["ownerReferences"][0]["name"] == *name;
            let status = items(&workloads["items"]).iter().find(is_its).map(|workload| &workload["status"]);
            let is_met = match (fate, status) {
                (NoWorkload, status) => status.is_none(),
                (Admitted, Some(status)) => status["admission"].is_object(),
                (Waits(text), Some(status)) => status["admission"].is_null() && status.to_string().contains(text),
                (_, None) => false,
            };
            if is_met { Ok(()) } else { Err(format!("{name} is not {fate:?}: {}", json!(status))) }
        })
    });
}

#[test]
#[ignore = "needs Kueue v0.19 or later"]
fn jobs_are_counted_as_the_cluster_counts_them_with_kueue() {
    let cases: Vec<Case> = [by_settings(), by_classes(), by_limit_ranges()].into_iter().flatten().collect();
    play(&documents(include_str!("counting.yaml")), &cases);
}

#[test]
#[ignore = "needs Kueue v0.19 or later"]
fn an_uncovered_resource_can_be_ignored_with_kueue() {
    let mut objects = documents(include_str!("counting.yaml"));
    objects[0]["resources"] = json!({"quotaCheckStrategy": "IgnoreUndeclared"});
    let cases = [
        (limited("beside-cpu", json!({"cpu": 1, "example.com/fpga": 1})), Admitted, ""),
        (limited("alone", json!({"example.com/fpga": 1})), Admitted, "excludes from quota"),
    ];
    play(&objects, &cases);
}
