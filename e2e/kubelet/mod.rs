//! What only running Pods can show. These tests need the cluster of `e2e/kind/run`: flavorguard is installed from
//! `manifests/`, and the three workers pass for m5, c6i and c7i.

mod chart;
mod jobs;
mod server;

use serde_json::{Value, json};

use crate::{
    harness::{Kubectl, NAMESPACE, Scenario, eventually, items, patience},
    objects::merged,
    scenarios::job,
    traffic::Traffic,
};

/// Fails at once a test that was started without kubelets, where it would otherwise wait in vain.
#[track_caller]
fn under_kubelets(scenario: Scenario) -> Scenario {
    assert!(!scenario.cluster.is_on_loopback(), "this test needs kind; run `make e2e-kind`");
    scenario
}

/// Acts in flavorguard's own namespace.
fn system(scenario: &Scenario) -> Kubectl {
    scenario.cluster.kubectl.in_namespace(NAMESPACE)
}

/// Waits until the Deployment has rolled out and no earlier Pod is left, and returns its Pods.
fn replicas(scenario: &Scenario) -> Vec<Value> {
    let kubectl = system(scenario);
    kubectl.run(&format!("rollout status deployment/flavorguard --timeout={}s", patience().as_secs())).accepted();
    eventually("exactly two ready replicas", || {
        let pods = kubectl.get("pods --selector=app.kubernetes.io/name=flavorguard");
        let is_serving =
            |pod: &Value| container(pod)["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null();
        match items(&pods["items"]) {
            pods if pods.len() == 2 && pods.iter().all(is_serving) => Ok(pods.to_vec()),
            _ => Err(kubectl.run("get pods").stdout),
        }
    })
}

/// What the kubelet reports of a Pod's only container.
fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap()
}

/// Makes a queue with the baseline c6i, and starts a stream of Jobs for it that each need the webhooks.
fn traffic(scenario: &Scenario) -> Traffic {
    scenario.slow_first(&json!({}), Some("c6i"));
    let metadata = json!({"namespace": scenario.id, "name": null, "generateName": "traffic-"});
    Traffic::dry_runs(&scenario.kubectl, &merged(&job("traffic").object, &json!({"metadata": metadata})))
}
