//! A rolling upgrade from the previous release. `kubectl apply` changes the registrations at once and the replicas one
//! by one, so the old replicas run under the new registrations here, as they would there.

use serde_json::{Value, json};

use super::{FAMILY, Traffic, apply, installed, job, metric, queue};
use crate::harness::{Kubectl, REGISTRATIONS, Replica, builders, eventually, items, path_from_env, stream};

/// A queue whose first flavor is fast enough and has only a node that is too small, on which the releases may disagree.
fn queue_with_small_nodes(kubectl: &Kubectl) {
    let nodes = [("small", "c6i.large", "500m"), ("large", "c6i.4xlarge", "16")].map(|(pool, machine_type, cpu)| {
        let labels = json!({"pool": pool, FAMILY: "c6i", "node.kubernetes.io/instance-type": machine_type});
        let mut node = builders::node(pool, labels);
        node["status"] = json!({"capacity": {"cpu": cpu, "memory": "32Gi", "pods": "110"}});
        node
    });
    kubectl.pipe("create --validate=false", stream(&nodes)).accepted();
    let mut objects = Vec::from(["small", "large"].map(|pool| builders::flavor(pool, json!({"pool": pool}))));
    let group = builders::resource_group(&["small", "large"], &[("cpu", "8"), ("memory", "16Gi")]);
    let queue = builders::annotated(builders::cluster_queue("sized", &[group]), "flavorguard.dev/cpu-baseline", "c6i");
    objects.extend([queue, builders::in_namespace(builders::local_queue("sized", "sized"), "default")]);
    apply(kubectl, &objects);
}

/// Sends all calls of the validating and of the mutating registration to these two ports.
fn route(kubectl: &Kubectl, ports: [u16; 2]) {
    for (registration, port) in REGISTRATIONS.into_iter().zip(ports) {
        let set_port =
            |index| json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/service/port"), "value": port});
        let patch: Value = (0..items(&kubectl.get(registration)["webhooks"]).len()).map(set_port).collect();
        kubectl.patch(registration, &patch).accepted();
    }
}

fn reviews(replica: &Replica, webhook: &str) -> f64 {
    metric(replica, &format!(r#"review_duration_seconds_count{{webhook="{webhook}"}}"#))
}

/// Has `mutator` answer every call to /mutate and `validator` every call to /validate, for a while.
fn cross(kubectl: &Kubectl, mutator: &Replica, validator: &Replica, streams: &[Traffic]) {
    route(kubectl, [validator.address().port(), mutator.address().port()]);
    let counts = || {
        [(mutator, "mutate"), (validator, "validate"), (mutator, "validate"), (validator, "mutate")]
            .map(|(replica, webhook)| reviews(replica, webhook))
    };
    eventually("a run of Jobs that all cross between the releases", || {
        let before = counts();
        streams.iter().for_each(Traffic::await_more);
        let after = counts();
        let has_risen = [0, 1, 2, 3].map(|index| after[index] > before[index]);
        if has_risen == [true, true, false, false] { Ok(()) } else { Err(format!("{before:?} became {after:?}")) }
    });
}

#[test]
#[ignore = "needs PREVIOUS_RELEASE_BIN, the previous release's binary"]
fn a_rolling_upgrade_stores_no_job_unguarded_and_refuses_none() {
    let previous = path_from_env("PREVIOUS_RELEASE_BIN").expect("this test needs PREVIOUS_RELEASE_BIN");
    let (plane, installation) = installed();
    let kubectl = &plane.kubectl;
    let [mut first, mut second] = [(); 2].map(|()| installation.start_release(&plane, &previous));
    apply(kubectl, &queue("v1beta2", "batch", "c6i"));
    queue_with_small_nodes(kubectl);
    let streams = ["batch", "sized"].map(|queue| Traffic::start(kubectl, &job(queue)));
    let early_jobs = kubectl.get("jobs");
    let stop = |old: &mut Replica| {
        old.process.signal("TERM");
        assert!(old.process.wait().success());
        streams.iter().for_each(Traffic::await_more);
    };

    let new = installation.start(&plane);
    stop(&mut first);
    // A Service crosses the two calls only now and then, since the API server keeps its connections.
    cross(kubectl, &second, &new, &streams);
    cross(kubectl, &new, &second, &streams);
    route(kubectl, [installation.service_port(); 2]);
    let _also_new = installation.start(&plane);
    stop(&mut second);
    assert_eq!(streams.map(Traffic::finish).concat(), [""; 0]);

    // What the old replicas stored can still be edited, and keeps its affinity.
    for queue in ["batch", "sized"] {
        let is_in_queue = |job: &&Value| job["metadata"]["labels"][builders::QUEUE_LABEL] == queue;
        let job = items(&early_jobs["items"]).iter().find(is_in_queue).unwrap();
        let name = format!("job/{}", job["metadata"]["name"].as_str().unwrap());
        kubectl.patch(&name, &json!({"spec": {"template": {"spec": {"affinity": null}}}})).accepted();
        assert_eq!(kubectl.get(&name)["spec"]["template"], job["spec"]["template"]);
    }
}
