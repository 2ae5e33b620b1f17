//! Each test here causes a fault on a control plane of its own, and checks what users see meanwhile.

mod audit;
mod availability;
mod certificates;
mod upgrade;
mod watches;

use serde_json::{Value, json};

use crate::{
    harness::{
        Certificates, ControlPlane, Installation, Kubectl, Replica,
        builders::{self, FAMILY},
        crds, eventually, stream,
    },
    traffic::{Traffic, is_kept_off_m5},
};

/// A control plane with Kueue's CRDs and flavorguard's manifests. No replica runs yet.
fn installed() -> (ControlPlane, Installation) {
    let plane = ControlPlane::start();
    crds::install(&plane.kubectl, &crds::kueue());
    let installation = Installation::new(&plane, Certificates::Managed);
    (plane, installation)
}

/// A queue that offers m5 and then c6i. Its baseline is on the LocalQueue, so a Job's guard depends on the cache.
fn queue(version: &str, name: &str, baseline: &str) -> Vec<Value> {
    let flavor = |family| builders::flavor(family, json!({FAMILY: family}));
    let group = builders::resource_group(&["m5", "c6i"], &[("cpu", "8"), ("memory", "16Gi")]);
    let local_queue = builders::in_namespace(builders::local_queue(name, name), "default");
    let mut objects = vec![
        flavor("m5"),
        flavor("c6i"),
        builders::cluster_queue(name, &[group]),
        builders::annotated(local_queue, "flavorguard.dev/cpu-baseline", baseline),
    ];
    for object in &mut objects {
        object["apiVersion"] = format!("kueue.x-k8s.io/{version}").into();
    }
    objects
}

fn apply(kubectl: &Kubectl, objects: &[Value]) {
    kubectl.pipe("apply --validate=false", stream(objects)).accepted();
}

fn job(queue: &str) -> Value {
    let container = json!({"name": "main", "image": "work", "resources": {"requests": {"cpu": "1"}}});
    let mut job = builders::job("work", json!({"restartPolicy": "Never", "containers": [container]}));
    job["metadata"] = json!({"namespace": "default", "generateName": "work-"});
    job["spec"]["suspend"] = true.into();
    builders::queued(job, queue)
}

fn submit(kubectl: &Kubectl, queue: &str) -> Value {
    kubectl.pipe("create --validate=false -o json", job(queue)).json()
}

/// The value of one series, named without the `flavorguard_` prefix.
fn metric(replica: &Replica, series: &str) -> f64 {
    let (_, text) = replica.ops("/metrics").unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("flavorguard_{series} ")));
    value.unwrap_or_else(|| panic!("no {series} in\n{text}")).parse().unwrap()
}

#[track_caller]
fn await_metric(replica: &Replica, series: &str, wanted: impl Fn(f64) -> bool) {
    eventually(series, || {
        let value = metric(replica, series);
        if wanted(value) { Ok(()) } else { Err(format!("it is {value}")) }
    });
}
