//! Replicas and the API server going away.

use serde_json::json;

use super::{Traffic, apply, await_metric, installed, is_kept_off_m5, job, queue, submit};
use crate::harness::{NAMESPACE, REGISTRATIONS, eventually};

#[test]
fn replacing_replicas_one_by_one_fails_no_request() {
    let (plane, installation) = installed();
    let old = [(); 2].map(|()| installation.start(&plane));
    apply(&plane.kubectl, &queue("v1beta2", "batch", "c6i"));
    let traffic = Traffic::start(&plane.kubectl, &job("batch"));
    let _new = old.map(|mut old| {
        let new = installation.start(&plane);
        old.process.signal("TERM");
        assert!(old.process.wait().success());
        traffic.await_more();
        new
    });
    assert_eq!(traffic.finish(), [""; 0]);
}

#[test]
fn a_restart_of_the_api_server_stores_no_job_unguarded() {
    let (mut plane, installation) = installed();
    let replica = installation.start(&plane);
    apply(&plane.kubectl, &queue("v1beta2", "batch", "c6i"));
    let traffic = Traffic::start(&plane.kubectl, &job("batch"));

    plane.stop_api_server();
    await_metric(&replica, r#"watch_errors_total{kind="LocalQueue"}"#, |errors| errors > 1.0);
    await_metric(&replica, r#"cache_age_seconds{kind="LocalQueue"}"#, |age| age >= 1.0);
    assert_eq!(replica.ops("/readyz").unwrap().0, 200);
    plane.start_api_server();

    traffic.await_more();
    apply(&plane.kubectl, &queue("v1beta2", "later", "c6i"));
    await_metric(&replica, r#"cache_objects{kind="LocalQueue"}"#, |queues| queues == 2.0);
    assert!(!traffic.finish().is_empty(), "the stream did not run through the outage");
}

#[test]
fn with_every_replica_down_only_guarded_requests_wait_until_the_emergency_removal() {
    let (plane, installation) = installed();
    let kubectl = &plane.kubectl;
    let replica = installation.start(&plane);
    let mut objects = queue("v1beta2", "batch", "c6i");
    objects[2]["metadata"]["finalizers"] = json!(["kueue.x-k8s.io/resource-in-use"]);
    apply(kubectl, &objects);
    let waiting = submit(kubectl, "batch");
    assert!(is_kept_off_m5(&waiting));
    drop(replica);

    let refusal = kubectl.pipe("create --validate=false", job("batch")).result().unwrap_err();
    assert!(refusal.contains("failed calling webhook"), "{refusal}");

    kubectl.run("run unqueued --image=work").accepted();
    for namespace in ["kube-system", NAMESPACE] {
        let mut queued = job("batch");
        queued["metadata"]["namespace"] = namespace.into();
        kubectl.pipe("create --validate=false", queued).accepted();
    }
    let waiting = format!("job/{}", waiting["metadata"]["name"].as_str().unwrap());
    let start = json!({"spec": {"suspend": false, "template": {"spec": {"nodeSelector": {super::FAMILY: "c6i"}}}}});
    kubectl.patch(&waiting, &start).accepted();
    kubectl
        .run(&format!("delete --wait=false {waiting} localqueue/batch clusterqueue/batch resourceflavor/m5"))
        .accepted();
    kubectl.patch("clusterqueue/batch", &json!({"metadata": {"finalizers": null}})).accepted();
    kubectl.run("get clusterqueue/batch").refused().saying(&["NotFound"]);

    kubectl.run(&format!("delete {}", REGISTRATIONS.join(" "))).accepted();
    eventually("Jobs to pass", || kubectl.pipe("create --validate=false", job("batch")).result());
    installation.spawn(&plane, &[]).await_ready();
    kubectl.run(&format!("get {}", REGISTRATIONS[0])).refused().saying(&["NotFound"]);
}
