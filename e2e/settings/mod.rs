//! Kueue's Configuration, and the objects that jobs and queues name. Each test has a control plane of its own, since
//! Kueue reads its Configuration once.

mod counting;
mod queues;
mod reading;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{ControlPlane, FLAVORGUARD, Outcome, builders, items};

/// The ConfigMap in which Kueue's manifests keep `configuration`.
fn config_map(configuration: &Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": "kueue-system", "name": "kueue-manager-config"},
        "data": {"controller_manager_config.yaml": configuration.to_string()},
    })
}

/// A Job in the LocalQueue `main`, whose one container has these `resources`.
fn job(namespace: &str, name: &str, resources: Value) -> Value {
    let container = json!({"name": "main", "image": "work", "resources": resources});
    let job = builders::job(name, json!({"restartPolicy": "Never", "containers": [container]}));
    builders::queued(builders::in_namespace(job, namespace), "main")
}

/// Runs `check` with more arguments. `--cluster` reads `plane`, as its admin.
fn check(plane: &ControlPlane, args: &[&str]) -> Outcome {
    let mut command = Command::new(FLAVORGUARD);
    Outcome::of(command.env("KUBECONFIG", plane.kubectl.kubeconfig()).args(["check", "--format=json"]).args(args))
}

/// The messages of the findings on the object of this name.
fn messages(checked: &Outcome, name: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&checked.stdout).unwrap_or_else(|_| panic!("{checked}"));
    let findings = items(&report["findings"]).iter().filter(|finding| finding["object"]["name"] == name);
    findings.map(|finding| finding["message"].as_str().unwrap().to_owned()).collect()
}
