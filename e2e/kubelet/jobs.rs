//! Jobs whose containers really run. They use flavorguard's image, which is on every worker.

use serde_json::{Value, json};

use super::{system, under_kubelets};
use crate::{
    harness::{
        Scenario,
        builders::{self, FAMILY},
        eventually, items, stream,
    },
    objects::merged,
    scenarios::{cluster_queue, cpu_queue, family_flavors, flavor, job, local_queue, with},
};

/// A Job that prints a version and ends. It prefers the m5 worker, so that a guard which leaks does not pass by luck.
fn short_job(scenario: &Scenario, name: &str) -> Value {
    let server = system(scenario).get("deployment/flavorguard");
    let mut job = job(name).object;
    let pod = &mut job["spec"]["template"]["spec"];
    pod["containers"][0]["image"] = server["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    pod["containers"][0]["args"] = json!(["--version"]);
    let on_m5 = json!({"matchExpressions": [{"key": FAMILY, "operator": "In", "values": ["m5"]}]});
    pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"weight": 100, "preference": on_m5}]);
    job
}

/// A Job that runs until it is deleted, because it reads a standard input that stays open.
fn endless_job(scenario: &Scenario, name: &str) -> Value {
    let mut job = short_job(scenario, name);
    let container = &mut job["spec"]["template"]["spec"]["containers"][0];
    container["args"] = json!(["check", "-"]);
    container["stdin"] = true.into();
    job
}

/// Waits until `count` of a Job's Pods are in `phase`, and returns the machine family of each one's node.
fn families_of(scenario: &Scenario, job: &str, count: usize, phase: &str) -> Vec<String> {
    let selected = format!("pods --selector=batch.kubernetes.io/job-name={job} --field-selector=status.phase={phase}");
    let pods = eventually(&format!("{count} Pods of {job} to be {phase}"), || {
        let pods = scenario.get(&selected);
        if items(&pods["items"]).len() == count { Ok(pods) } else { Err(scenario.run("get workloads,pods").stdout) }
    });
    let family = |pod: &Value| {
        let node = scenario.get(&format!("node/{}", pod["spec"]["nodeName"].as_str().unwrap()));
        node["metadata"]["labels"][FAMILY].as_str().unwrap().to_owned()
    };
    items(&pods["items"]).iter().map(family).collect()
}

/// Waits until a Job is complete, and returns the machine family on which each of its `count` Pods ran.
fn completed_on(scenario: &Scenario, job: &str, count: usize) -> Vec<String> {
    let families = families_of(scenario, job, count, "Succeeded");
    eventually("the Job to be complete", || {
        let status = scenario.get(&format!("job/{job}"))["status"].take();
        if status["completionTime"].is_string() { Ok(()) } else { Err(status.to_string()) }
    });
    families
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn a_job_that_prefers_a_slow_worker_completes_on_acceptable_ones() {
    let scenario = under_kubelets(Scenario::new());
    scenario.apply(stream(&[flavor("any", json!({})), cpu_queue(&["any"]), local_queue("main")])).accepted();
    scenario.apply(short_job(&scenario, "unguarded")).accepted();
    assert_eq!(completed_on(&scenario, "unguarded", 1), ["m5"]);

    let three_pods = merged(&short_job(&scenario, "guarded"), &json!({"spec": {"completions": 3, "parallelism": 3}}));
    scenario.apply(with(&three_pods, "cpu-baseline", "c6i")).accepted();
    for family in completed_on(&scenario, "guarded", 3) {
        assert!(["c6i", "c7i"].contains(&family.as_str()), "a Pod ran on {family}");
    }
    assert!(scenario.run("logs job/guarded").accepted().stdout.starts_with("flavorguard "));
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn a_job_falls_back_past_a_slow_flavor_when_quota_is_full() {
    let scenario = under_kubelets(Scenario::new());
    // Each flavor has quota for one Pod.
    let group = builders::resource_group(&["$id-c6i", "$id-m5", "$id-c7i"], &[("cpu", "10m"), ("memory", "16Mi")]);
    let mut objects = family_flavors(&["c6i", "m5", "c7i"]);
    objects.extend([cluster_queue(&[group]), local_queue("main")]);
    scenario.apply(stream(&objects)).accepted();
    let guarded = |job: Value| with(&job, "cpu-baseline", "c6i");

    scenario.apply(guarded(endless_job(&scenario, "holder"))).accepted();
    assert_eq!(families_of(&scenario, "holder", 1, "Running"), ["c6i"]);

    scenario.apply(guarded(short_job(&scenario, "guarded"))).accepted();
    assert_eq!(completed_on(&scenario, "guarded", 1), ["c7i"]);

    // Left alone, Kueue falls back to the slow flavor.
    scenario.apply(short_job(&scenario, "unguarded")).accepted();
    assert_eq!(completed_on(&scenario, "unguarded", 1), ["m5"]);
}
