//! The server follows Kueue's ConfigMap, and does without whatever its role does not let it read.

use serde_json::{Value, json};

use super::{check, config_map, job};
use crate::harness::{Certificates, ControlPlane, Installation, Kubectl, builders, crds, eventually, items, stream};

/// Waits until the warnings on a Job with an uncovered resource and an unknown PriorityClass are as `is_wanted`.
#[track_caller]
fn await_warnings(kubectl: &Kubectl, is_wanted: impl Fn(&str) -> bool) {
    let mut job = job("default", "probe", json!({"limits": {"cpu": 1, "example.com/fpga": 1}}));
    job["spec"]["template"]["spec"]["priorityClassName"] = "gone".into();
    eventually("the warnings to change", || {
        let outcome = kubectl.pipe("create --dry-run=server --validate=false", &job);
        if outcome.success && is_wanted(&outcome.stderr) { Ok(()) } else { Err(outcome.to_string()) }
    });
}

#[test]
fn the_configuration_is_followed_and_readiness_needs_none_of_it() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    crds::install(kubectl, &crds::kueue());
    let installation = Installation::new(&plane, Certificates::Managed);
    let group = builders::resource_group(&["any"], &[("cpu", "8"), ("memory", "32Gi")]);
    let objects = [
        builders::namespace("kueue-system"),
        builders::flavor("any", json!({})),
        builders::cluster_queue("main", &[group]),
        builders::in_namespace(builders::local_queue("main", "main"), "default"),
    ];

    // This role grants only the kinds that the server cannot do without, and a list of LimitRanges with no watch.
    let rules = kubectl.get("clusterrole/flavorguard")["rules"].take();
    let is_needed =
        |rule: &&Value| ["kueue.x-k8s.io", "flavorguard.dev"].iter().any(|group| rule["apiGroups"][0] == *group);
    let mut fewer: Vec<Value> = items(&rules).iter().filter(is_needed).cloned().collect();
    fewer.push(json!({"apiGroups": [""], "resources": ["namespaces", "nodes"], "verbs": ["get", "list", "watch"]}));
    fewer.push(json!({"apiGroups": [""], "resources": ["limitranges"], "verbs": ["list"]}));
    kubectl.patch("clusterrole/flavorguard", &json!({"rules": fewer})).accepted();
    let replica = installation.start(&plane);
    kubectl.apply(stream(&objects)).accepted();
    assert!(check(&plane, &["--cluster"]).success);
    let mut configuration = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"});
    kubectl.apply(config_map(&configuration)).accepted();
    await_warnings(kubectl, |said| said.contains("will probably never admit it") && !said.contains("PriorityClass"));
    assert!(replica.process.log().contains("cannot read Kueue's Configuration; assuming its defaults"));

    kubectl.patch("clusterrole/flavorguard", &json!({"rules": rules})).accepted();
    await_warnings(kubectl, |said| said.contains("Kueue never admits it") && said.contains("PriorityClass gone"));
    configuration["resources"] = json!({"excludeResourcePrefixes": ["example.com/"]});
    kubectl.apply(config_map(&configuration)).accepted();
    await_warnings(kubectl, |said| !said.contains("example.com/fpga"));
    kubectl.run("delete configmap kueue-manager-config --namespace kueue-system").accepted();
    await_warnings(kubectl, |said| said.contains("will probably never admit it"));
}
