//! What is stored when Jobs and Pods are created, copied, edited and applied again.

use serde_json::{Value, json};

use super::{
    FAMILY, GPU, cluster_queue, cpu_queue, families_within, family_flavors, fits, flavor, group, job, karpenter,
    local_queue, with, with_gpu,
};
use crate::{
    harness::{Scenario, eventually, items, stream},
    objects::{self, QUEUE_LABEL, merged, required},
};

const APPLIED: &str = "flavorguard.dev/applied";
const AFFINITY: &str = "/spec/template/spec/affinity";

/// Kueue admits nothing from the queue, so its Jobs stay waiting.
fn held(baseline: Option<&str>) -> Scenario {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({"stopPolicy": "Hold"}), baseline);
    scenario
}

/// Two terms, of which only the first is met by the nodes in [`families_within`]. It is also met by the cluster's
/// own Nodes, which have no zone. A flavor whose Nodes met neither term would be steered around.
fn own_terms() -> Value {
    let zone = |operator, zones| json!({"matchExpressions": [{"key": "zone", "operator": operator, "values": zones}]});
    required(json!([zone("NotIn", json!(["b", "c"])), zone("In", json!(["b"]))]))
}

#[test]
fn a_job_with_no_baseline_is_stored_as_written() {
    let scenario = held(None);
    let stored = scenario.pipe("create -o json", job("plain").object).json();
    assert_eq!(stored.pointer(AFFINITY), None);
    assert_eq!(stored["metadata"]["annotations"].get(APPLIED), None);
}

#[test]
fn a_baseline_counts_wherever_it_is_set_and_the_highest_wins() {
    let scenario = held(None);
    let admits = |job: &Value| {
        families_within(scenario.pipe("create --dry-run=server -o json", job).json().pointer(AFFINITY).unwrap())
    };
    let sample = job("job");
    let own = |baseline| with(&sample.object, "cpu-baseline", baseline);
    assert_eq!(admits(&own("c6i")), ["c6i", "c7a"]);
    assert_eq!(admits(&sample.with(&sample.annotations[0], json!({"flavorguard.dev/cpu-baseline": "c7a"}))), ["c7a"]);
    assert_eq!(admits(&with(&objects::job().object, "cpu-baseline", "c6i")), ["c6i", "c7a"], "it needs no queue");

    scenario.annotate("namespace/$id", "cpu-baseline", "c6i").accepted();
    assert_eq!(admits(&sample.object), ["c6i", "c7a"]);
    assert_eq!(admits(&own("m5")), ["c6i", "c7a"], "a tenant cannot lower the baseline");
    scenario.annotate("localqueue/main", "cpu-baseline", "c7a").accepted();
    assert_eq!(admits(&sample.object), ["c7a"]);
}

/// Each round races the server's watches anew.
#[test]
fn flavors_a_queue_and_a_job_in_one_command_get_the_right_verdicts_every_time() {
    let scenario = Scenario::new();
    let rounds = |objects: Vec<Value>| -> String {
        let round =
            |round| stream(&objects).replace("$id-", &format!("$id-{round}-")).replace("$round", &format!("{round}"));
        (0..20).map(round).collect()
    };
    let queue = |name, flavors| {
        merged(
            &with(&cpu_queue(flavors), "cpu-baseline", "c6i"),
            &json!({"metadata": {"name": name}, "spec": {"stopPolicy": "Hold"}}),
        )
    };
    let mut objects = family_flavors(&["m5a", "c6i"]);
    objects.extend([
        queue("$id-bad", &["c6i", "m5a"]),
        queue("$id-good", &["c6i"]),
        merged(&local_queue("queue-$round"), &json!({"spec": {"clusterQueue": "$id-good"}})),
        job("job-$round").queued("queue-$round").object,
    ]);
    let printed = scenario
        .pipe("create", rounds(objects))
        .refused()
        .not_saying("missing-reference")
        .not_saying("unguarded-workload");
    let created = |suffix| printed.stdout.lines().filter(|line| line.ends_with(suffix)).count();
    assert_eq!((created("-good created"), created("-bad created")), (20, 0), "{}", *printed);

    let jobs = scenario.get("jobs");
    assert_eq!(items(&jobs["items"]).len(), 20, "{}", *printed);
    for job in items(&jobs["items"]) {
        let families = families_within(job.pointer(AFFINITY).unwrap_or(&Value::Null));
        assert!(families.contains(&"c6i") && !families.contains(&"m5"), "{job}");
    }
}

#[test]
fn a_users_own_terms_are_each_narrowed_and_kept_in_order() {
    let scenario = held(Some("c6i"));
    scenario.apply(job("job").with(AFFINITY, own_terms())).accepted();
    let affinity = scenario.affinity("job");
    assert_eq!(families_within(&affinity), ["c6i", "c7a"]);
    let terms = |affinity: &Value| {
        affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].clone()
    };
    let (stored, written) = (terms(&affinity), terms(&own_terms()));
    assert_eq!(items(&stored).len(), 2);
    for (stored, written) in items(&stored).iter().zip(items(&written)) {
        assert_eq!(stored["matchExpressions"][0], written["matchExpressions"][0]);
        assert!(items(&stored["matchExpressions"]).len() > 1, "{stored}");
    }
}

#[test]
fn applying_again_changes_nothing_even_after_the_baseline_has_changed() {
    for (apply, running) in
        [("apply", false), ("apply", true), ("apply --server-side", false), ("apply --server-side", true)]
    {
        let scenario = Scenario::new();
        scenario.slow_first(&json!({"stopPolicy": if running { "None" } else { "Hold" }}), Some("c6i"));
        // With Kueue, a manifest that leaves `suspend` out stays valid while its Job runs.
        let suspend = json!({"spec": {"suspend": if running { None } else { Some(true) }}});
        let manifests =
            stream(&[job("plain").merge(&suspend).object, job("terms").merge(&suspend).with(AFFINITY, own_terms())]);
        scenario.pipe(apply, &manifests).accepted();
        let stored = || -> Vec<_> {
            let jobs = scenario.get("job/plain job/terms");
            let summary = |job: &Value| {
                (
                    job.pointer(AFFINITY).cloned(),
                    job["metadata"]["annotations"][APPLIED].clone(),
                    job["spec"]["suspend"].clone(),
                )
            };
            items(&jobs["items"]).iter().map(summary).collect()
        };
        let before = eventually("the Jobs to settle", || {
            let jobs = stored();
            if jobs.iter().all(|(.., suspend)| *suspend == !running) { Ok(jobs) } else { Err(format!("{jobs:?}")) }
        });
        assert!(before.iter().all(|(affinity, applied, _)| affinity.is_some() && applied.is_string()));

        scenario.annotate("localqueue/main", "cpu-baseline", "c7a").accepted();
        scenario.pipe(apply, &manifests).accepted();
        scenario.run("label jobs --all team=a").accepted();
        assert_eq!(stored(), before, "after `{apply}`, running: {running}");
    }
}

/// The API server lets server-side apply take over only the fields that still have their last applied value. A required
/// affinity is one field, so it has changed if we added to the manifest's terms. The conflict comes before any webhook.
#[test]
fn moving_to_server_side_apply_needs_force_once_and_only_for_a_job_with_terms_of_its_own() {
    for running in [false, true] {
        let scenario = Scenario::new();
        scenario.slow_first(&json!({"stopPolicy": if running { "None" } else { "Hold" }}), Some("c6i"));
        let suspend = json!({"spec": {"suspend": if running { None } else { Some(true) }}});
        let plain = job("plain").merge(&suspend).object;
        let with_terms = job("terms").merge(&suspend).with(AFFINITY, own_terms());
        scenario.apply(stream([&plain, &with_terms])).accepted();
        let stored = |name: &str| {
            let job = scenario.get(&format!("job/{name}"));
            [&job["spec"]["suspend"], &job["spec"]["template"], &job["metadata"]["annotations"][APPLIED]]
                .map(Value::clone)
        };
        let before = eventually("the Jobs to settle", || {
            let jobs = ["plain", "terms"].map(stored);
            if jobs.iter().all(|[suspend, ..]| *suspend == !running) { Ok(jobs) } else { Err(format!("{jobs:?}")) }
        });

        scenario.pipe("apply --server-side", &plain).accepted();
        scenario.pipe("apply --server-side", &with_terms).refused().saying(&[
            r#"1 conflict: conflict with "kubectl-client-side-apply""#,
            ".spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        ]);
        scenario.pipe("apply --server-side --force-conflicts", &with_terms).accepted();
        scenario.pipe("apply --server-side", stream([&plain, &with_terms])).accepted();
        assert_eq!(["plain", "terms"].map(stored), before, "running: {running}");
        assert_eq!(families_within(&scenario.affinity("terms")), ["c6i", "c7a"]);
    }
}

/// A Job's requests are immutable in the Kubernetes that these tests run, and those of Kueue's own Workload are not.
#[test]
fn a_waiting_workload_can_neither_drop_its_gpu_nor_add_one_that_its_affinity_rules_out() {
    let scenario = Scenario::new();
    let queue = cluster_queue(&[group(&["cpu", "memory"], &["any"]), group(&[GPU], &["g4dn"])]);
    let mut objects = family_flavors(&["g4dn"]);
    objects.extend([
        flavor("any", json!({})),
        merged(&queue, &json!({"spec": {"stopPolicy": "Hold"}})),
        with(&local_queue("main"), "cpu-baseline", "c6i"),
        local_queue("open"),
    ]);
    scenario.apply(stream(&objects)).accepted();
    let workload = |name: &str, queue: &str, gpus: u32| {
        let sample = objects::workload().queued(queue).merge(&json!({"metadata": {"name": name}}));
        let limits = "/spec/podSets/1/template/spec/containers/0/resources/limits";
        if gpus == 0 { sample.object } else { sample.with(limits, json!({GPU: gpus})) }
    };
    let update = |name, queue, from, to| {
        scenario.apply(workload(name, queue, from)).accepted();
        scenario.apply(workload(name, queue, to))
    };
    update("drops", "main", 1, 0).refused().saying(&["unguarded-workload", "to drop the request for nvidia.com/gpu"]);
    update("adds", "main", 0, 1).refused().saying(&["unguarded-workload", "to add the request for nvidia.com/gpu"]);
    update("doubles", "main", 1, 2).accepted().not_saying("flavorguard");
    update("drops-freely", "open", 1, 0).accepted().not_saying("flavorguard");
    update("adds-freely", "open", 0, 1).accepted().not_saying("flavorguard");
}

#[test]
fn an_edit_to_a_waiting_jobs_own_terms_is_kept_and_guarded() {
    let scenario = held(Some("c6i"));
    let manifest = job("job").with(AFFINITY, own_terms()).to_string();
    scenario.apply(&manifest).accepted();
    scenario.apply(manifest.replace(r#"["b"]"#, r#"["c"]"#)).accepted();
    let affinity = scenario.affinity("job");
    let admits = |family, zone| fits(&affinity, &merged(&karpenter(family), &json!({"zone": zone})));
    assert_eq!([admits("c6i", "c"), admits("c6i", "b"), admits("m5", "c")], [true, false, false]);
}

#[test]
fn a_copy_is_decided_afresh() {
    let scenario = held(Some("c7a"));
    scenario.apply(local_queue("open")).accepted();
    let original = scenario.pipe("create -o json", job("original").with(AFFINITY, own_terms())).json();
    let copy = |name, queue| {
        let mut copy = job(name).queued(queue).with(AFFINITY, original.pointer(AFFINITY).unwrap().clone());
        copy["metadata"]["annotations"] = original["metadata"]["annotations"].clone();
        scenario.pipe("create -o json", copy).json()
    };
    assert_eq!(copy("same", "main").pointer(AFFINITY), original.pointer(AFFINITY));

    let freed = copy("freed", "open");
    assert_eq!(freed.pointer(AFFINITY), Some(&own_terms()));
    assert_eq!(freed["metadata"]["annotations"].get(APPLIED), None);

    scenario.annotate("localqueue/main", "cpu-baseline", "c6i").accepted();
    assert_eq!(families_within(copy("lowered", "main").pointer(AFFINITY).unwrap()), ["c6i", "c7a"]);
}

#[test]
fn a_record_without_its_affinity_earns_nothing() {
    let scenario = held(Some("c6i"));
    let original = scenario.pipe("create -o json", job("original").object).json();
    let applied = original["metadata"]["annotations"][APPLIED].as_str().unwrap();
    scenario.apply(with(&job("claimant").object, "applied", applied)).accepted();
    assert_eq!(families_within(&scenario.affinity("claimant")), ["c6i", "c7a"]);
}

#[test]
fn a_waiting_job_cannot_be_edited_out_of_its_baseline() {
    let scenario = held(Some("c6i"));
    scenario.apply(stream(&[local_queue("open"), job("guarded").object, job("free").queued("open").object])).accepted();

    let strip =
        json!({"metadata": {"annotations": {APPLIED: null}}, "spec": {"template": {"spec": {"affinity": null}}}});
    scenario.patch("job/guarded", &strip).accepted();
    assert_eq!(families_within(&scenario.affinity("guarded")), ["c6i", "c7a"]);

    scenario
        .patch("job/free", &json!({"metadata": {"labels": {QUEUE_LABEL: "main"}}}))
        .refused()
        .saying(&["unguarded-workload"]);
    scenario.annotate("job/guarded", "cpu-baseline", "c7a").refused().saying(&["unguarded-workload"]);
}

#[test]
fn a_job_that_selects_only_slow_machines_is_refused() {
    let scenario = held(Some("c6i"));
    let pinned = job("pinned").with("/spec/template/spec/nodeSelector", json!({FAMILY: "m5"}));
    scenario.apply(pinned).refused().saying(&["no-acceptable-flavor", "c6i"]);
}

#[test]
fn a_job_cannot_slip_in_ahead_of_its_queue() {
    let scenario = Scenario::new();
    scenario
        .apply(stream(&[family_flavors(&["c6i"]), vec![with(&cpu_queue(&["c6i"]), "cpu-baseline", "c6i")]].concat()))
        .accepted();
    scenario.apply(job("early").object).refused().saying(&["unguarded-workload", "main"]);
}

#[test]
#[ignore = "needs a real Kueue"]
fn a_job_that_is_sent_to_the_default_queue_is_guarded_with_kueue() {
    let scenario = held(None);
    scenario.cluster.require_kueue();
    scenario.apply(with(&local_queue("default"), "cpu-baseline", "c6i")).accepted();
    let stored = eventually("Kueue to know the default queue", || {
        let job = scenario.pipe("create --dry-run=server -o json", objects::job().object).json();
        if job["metadata"]["labels"][QUEUE_LABEL] == "default" { Ok(job) } else { Err(job.to_string()) }
    });
    assert_eq!(families_within(stored.pointer(AFFINITY).unwrap()), ["c6i", "c7a"]);
}

#[test]
fn only_its_own_baseline_applies_to_an_accelerator_job() {
    let scenario = Scenario::new();
    let queue = cluster_queue(&[group(&["cpu", "memory"], &["any"]), group(&[GPU], &["gpu"])]);
    let objects = [
        flavor("any", json!({})),
        flavor("gpu", json!({"accelerator": "yes"})),
        queue,
        with(&local_queue("main"), "cpu-baseline", "c6i"),
    ];
    scenario.apply(stream(&objects)).accepted();
    let affinity = |job| scenario.pipe("create --dry-run=server -o json", job).json().pointer(AFFINITY).cloned();
    assert_eq!(affinity(with_gpu(job("gpu").object)), None);
    assert!(affinity(job("cpu").object).is_some());
    let own = affinity(with(&with_gpu(job("own").object), "cpu-baseline", "c6i")).unwrap();
    assert!(!families_within(&own).contains(&"m5"));
}

#[test]
fn a_plain_pod_is_guarded_under_a_generated_name_and_can_be_applied_again() {
    let scenario = held(Some("c6i"));
    let pod = objects::pod().queued("main");
    let generated = merged(&pod.object, &json!({"metadata": {"name": null, "generateName": "pod-"}}));
    assert_eq!(families_within(&scenario.pipe("create -o json", generated).json()["spec"]["affinity"]), ["c6i", "c7a"]);

    let manifest = pod.with("/spec/affinity", own_terms());
    let mut stored = scenario.pipe("apply -o json", &manifest).json();
    assert_eq!(families_within(&stored["spec"]["affinity"]), ["c6i", "c7a"]);
    assert_eq!(scenario.pipe("apply -o json", &manifest).json()["spec"]["affinity"], stored["spec"]["affinity"].take());
}
