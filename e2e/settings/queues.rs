//! `check --cluster` has a finding on each queue that a real Kueue calls inactive, and on no other.

use std::process::Command;

use serde_json::{Value, json};

use super::{check, messages};
use crate::harness::{
    ControlPlane, FLAVORGUARD, Outcome, builders, builders::kueue, crds, eventually, items, kueue::Kueue, stream,
};

const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";
const PROVISIONING: &str = "kueue.x-k8s.io/provisioning-request";

fn admission_check(name: &str, controller: &str, kind: &str, settings: &str) -> Value {
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": kind, "name": settings});
    kueue("AdmissionCheck", name, json!({"controllerName": controller, "parameters": parameters}))
}

fn queue(name: &str, flavors: &[&str], checks: Value) -> Value {
    let mut queue =
        builders::cluster_queue(name, &[builders::resource_group(flavors, &[("cpu", "8"), ("memory", "32Gi")])]);
    if !items(&checks).is_empty() {
        queue["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": checks});
    }
    queue
}

fn checked_by(name: &str, checks: &[&str]) -> Value {
    queue(name, &["a"], checks.iter().map(|name| json!({"name": name})).collect())
}

fn named_objects() -> Vec<Value> {
    let worker = json!({"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": "absent"}}});
    vec![
        builders::flavor("a", json!({"pool": "a"})),
        builders::flavor("b", json!({"pool": "b"})),
        kueue("ResourceFlavor", "tas", json!({"nodeLabels": {"pool": "tas"}, "topologyName": "dc"})),
        kueue(
            "ProvisioningRequestConfig",
            "grow",
            json!({"provisioningClassName": "check-capacity.autoscaling.x-k8s.io"}),
        ),
        kueue("MultiKueueCluster", "east", worker),
        kueue("MultiKueueConfig", "east", json!({"clusters": ["east"]})),
        kueue("MultiKueueConfig", "west", json!({"clusters": ["west"]})),
        admission_check("grow", PROVISIONING, "ProvisioningRequestConfig", "grow"),
        admission_check("no-settings", PROVISIONING, "ProvisioningRequestConfig", "grwo"),
        admission_check("wrong-kind", PROVISIONING, "MultiKueueConfig", "east"),
        admission_check("east", MULTIKUEUE, "MultiKueueConfig", "east"),
        admission_check("west", MULTIKUEUE, "MultiKueueConfig", "west"),
        admission_check("north", MULTIKUEUE, "MultiKueueConfig", "north"),
        kueue("AdmissionCheck", "budget", json!({"controllerName": "example.com/budget"})),
    ]
}

#[test]
#[ignore = "needs Kueue v0.19 or later"]
fn every_inactive_queue_is_told_with_its_cause_with_kueue() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    crds::install(kubectl, &crds::autoscaler());
    let _kueue = Kueue::find().unwrap().install(&plane);
    let mut stopped = checked_by("stopped", &[]);
    stopped["spec"]["stopPolicy"] = "Hold".into();
    // Each queue, a phrase of Kueue's message, and a phrase of ours.
    let cases = [
        (checked_by("provisioned", &["grow"]), "Can admit", ""),
        (stopped, "is stopped", ""),
        (queue("no-topology", &["tas"], json!([])), "there is no Topology", "names Topology dc, which does not exist"),
        (checked_by("no-config", &["no-settings"]), "inactive AdmissionCheck", "names ProvisioningRequestConfig grwo"),
        (
            checked_by("bad-parameters", &["wrong-kind"]),
            "inactive AdmissionCheck",
            "do not name a ProvisioningRequestConfig",
        ),
        (checked_by("no-workers", &["north"]), "inactive AdmissionCheck", "names MultiKueueConfig north"),
        (checked_by("no-cluster", &["west"]), "inactive AdmissionCheck", "names MultiKueueCluster west"),
        (checked_by("disconnected", &["east"]), "inactive AdmissionCheck", "Inactive clusters: [east]"),
        (checked_by("no-controller", &["budget"]), "inactive AdmissionCheck", "example.com/budget has not marked"),
        (checked_by("two", &["east", "west"]), "multiple MultiKueue", "allows one MultiKueue check"),
        (checked_by("both", &["east", "grow"]), "both MultiKueue and", "beside the MultiKueue check east"),
        (queue("some", &["a", "b"], json!([{"name": "east", "onFlavors": ["a"]}])), "per flavor", "are not exactly"),
    ];
    kubectl.apply(stream(&named_objects())).accepted();
    kubectl.apply(stream(cases.iter().map(|(queue, ..)| queue))).accepted();

    eventually("Kueue and `check` to agree", || {
        let (stored, checked) = (kubectl.get("clusterqueues"), check(&plane, &["--cluster"]));
        assert!(checked.stderr.contains("a stopPolicy keeps ClusterQueue stopped inactive"), "{checked}");
        cases.iter().try_for_each(|(queue, theirs, ours)| {
            let name = queue["metadata"]["name"].as_str().unwrap();
            let stored = items(&stored["items"]).iter().find(|stored| stored["metadata"]["name"] == name).unwrap();
            let (said, found) = (stored["status"]["conditions"].to_string(), messages(&checked, name).concat());
            let agree = said.contains(theirs) && found.contains(ours) && found.is_empty() == ours.is_empty();
            if agree { Ok(()) } else { Err(format!("{name}: Kueue says {said}, and `check` says {found:?}")) }
        })
    });
    let mut command = Command::new(FLAVORGUARD);
    let in_text = Outcome::of(command.env("KUBECONFIG", kubectl.kubeconfig()).args(["check", "--cluster"]));
    assert!(in_text.stdout.contains("1 stopped queue."), "{in_text}");
}
