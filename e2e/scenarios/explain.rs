//! `explain` on workloads that a real Kueue and scheduler have decided on.

use std::process::Command;

use serde_json::{Value, json};

use super::{cluster_queue, flavor, job, local_queue};
use crate::harness::{FLAVORGUARD, Outcome, Scenario, builders, eventually, items, stream};

fn job_of(name: &str, cpu: u32) -> Value {
    let mut job = job(name).object;
    job["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
    job
}

impl Scenario {
    /// Applies a queue of 8 cpu whose only flavor has no node, and then `hog` of 7 cpu and `next` of 4.
    fn one_job_holds_the_quota(&self) {
        let queue = cluster_queue(&[builders::resource_group(&["$id-empty"], &[("cpu", "8")])]);
        self.apply(stream(&[flavor("empty", json!({"pool": "$id"})), queue, local_queue("main")])).accepted();
        self.apply(job_of("hog", 7)).accepted();
        self.comes_to("job/hog", "unschedulable");
        self.apply(job_of("next", 4)).accepted();
    }

    /// Waits until `explain` gives `state` for an object, and returns that answer.
    fn comes_to(&self, name: &str, state: &str) -> Value {
        eventually(&format!("{name} to be {state}"), || {
            let answer = self.flavorguard(&format!("explain {name} --format=json"), &[]).json()["workloads"][0].take();
            let has_workload = !answer["message"].to_string().contains("make a Workload");
            if answer["state"] == state && has_workload { Ok(answer) } else { Err(answer.to_string()) }
        })
    }

    /// Runs `explain` as a user who may read the scenario's namespace, and outside it only ClusterQueues and flavors.
    fn explain_as_tenant(&self, name: &str) -> Outcome {
        let mut config = self.run("config view --raw --minify --flatten -o json").json();
        config["users"][0]["user"]["as"] = self.id.clone().into();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config.to_string()).unwrap();
        let mut command = Command::new(FLAVORGUARD);
        Outcome::of(command.args(["explain", name, "--cluster", "-n", &self.id, "--kubeconfig"]).arg(file.path()))
    }
}

#[test]
#[ignore = "needs a real Kueue"]
fn a_waiting_job_is_told_who_holds_its_quota_with_kueue() {
    let scenario = Scenario::new();
    scenario.one_job_holds_the_quota();
    let cause = scenario.expand("it needs 3 more cpu in flavor $id-empty, where Job $id/hog holds 7 of its queue's 8");
    let waiting = scenario.comes_to("job/next", "waits");
    assert!(waiting["message"].as_str().unwrap().contains(&cause), "{waiting}");

    // The Job's Pod and its Workload get the Job's own answer, which does not blame the selector that Kueue added.
    let stuck = scenario.comes_to("job/hog", "unschedulable");
    assert!(stuck["message"].as_str().unwrap().contains("no node has the flavor's labels"), "{stuck}");
    let flavors =
        json!([{"name": scenario.expand("$id-empty"), "outcome": "eligible", "reason": null, "assigned": true}]);
    assert_eq!(stuck["pod_sets"][0]["flavors"], flavors);
    let children = scenario.get("pods,workloads.kueue.x-k8s.io");
    let children =
        items(&children["items"]).iter().filter(|child| child["metadata"]["ownerReferences"][0]["name"] == "hog");
    let names: Vec<String> =
        children.map(|child| format!("{}/{}", child["kind"], child["metadata"]["name"]).replace('"', "")).collect();
    assert_eq!(names.len(), 2, "{names:?}");
    for name in names {
        let answer = scenario.comes_to(&name, "unschedulable");
        assert_eq!((&answer["object"], &answer["message"]), (&stuck["object"], &stuck["message"]));
    }

    let read = "--verb=get,list --resource";
    for command in [
        format!("create role tenant {read}=jobs,pods,workloads.kueue.x-k8s.io,localqueues"),
        "create rolebinding tenant --role=tenant --user=$id".to_owned(),
        format!("create clusterrole $id {read}=clusterqueues,resourceflavors"),
        "create clusterrolebinding $id --clusterrole=$id --user=$id".to_owned(),
    ] {
        scenario.run(&command).accepted();
    }
    eventually("the tenant's answer", || {
        let told = scenario.explain_as_tenant("job/next");
        let is_whole = told.stdout.contains(&cause) && told.stderr.contains("you may list workloads only in namespace");
        if told.success && is_whole { Ok(()) } else { Err(told.to_string()) }
    });
    scenario.run("delete clusterrolebinding/$id clusterrole/$id").accepted();
}
