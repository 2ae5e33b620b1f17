//! The row for `--watch-pods`: how much memory the server needs for a cluster full of running Jobs.

use serde_json::{Value, json};

use crate::{
    fixtures::{self, Review},
    harness::builders,
    live::Cluster,
    servers::Host,
    table::Table,
};

/// Each Pod has a Job and a Workload of its own, which is the most that it can cost.
const PODS: usize = 50_000;
const QUEUES: usize = 1000;
const NODES: usize = 500;

pub fn memory(table: &mut Table) {
    let (host, cluster) = (Host::new(), Cluster::with_queues(QUEUES));
    let template = Review::job().object()["spec"]["template"].clone();
    let namespace = Review::job().object()["metadata"]["namespace"].as_str().unwrap().to_owned();
    let place = |object| builders::in_namespace(object, &namespace);
    cluster.create((0..NODES).map(fixtures::node));
    cluster.create((0..PODS).flat_map(|number| running_job(number, &template["spec"])).map(place));
    cluster.send((0..PODS).map(|number| {
        let path =
            format!("/apis/{}/namespaces/{namespace}/workloads/{}/status", builders::KUEUE, workload_name(number));
        let assignment = json!({"name": "main", "flavors": {"cpu": "c6i-spot", "memory": "c6i-spot"}});
        let admission = json!({"clusterQueue": queue_name(number), "podSetAssignments": [assignment]});
        ("PATCH", path, json!({"status": {"admission": admission}}))
    }));

    let without = cluster.watched_from(&host).peak_mib();
    let with = host.counting_pods(cluster.kubeconfig(), PODS).peak_mib();
    let detail = format!("{with:.1} MiB against {without:.1}");
    table.at_most("Memory for `--watch-pods` on 50,000 Jobs of one Pod", with - without, 30.0, " MiB", detail);
}

fn queue_name(number: usize) -> String {
    format!("queue-{}", 1 + number % (QUEUES - 1))
}

fn workload_name(number: usize) -> String {
    format!("job-nightly-simulation-{number}-5f3c1")
}

/// A Job with a baseline of its own, its Workload, and its Pod as Kueue labels it.
fn running_job(number: usize, spec: &Value) -> [Value; 3] {
    let (name, queue) = (format!("nightly-simulation-{number}"), queue_name(number));
    let job = builders::queued(builders::job(&name, spec.clone()), &queue);
    let pod_sets = json!([{"name": "main", "count": 1, "template": {"spec": spec}}]);
    let mut workload =
        builders::kueue("Workload", &workload_name(number), json!({"queueName": queue, "podSets": pod_sets}));
    let pod = builders::object("v1", "Pod", &format!("{name}-x7k2p"), spec.clone());
    let mut pod = builders::annotated(pod, "kueue.x-k8s.io/workload", &workload_name(number));
    pod["metadata"]["labels"] = json!({
        "kueue.x-k8s.io/podset": "main",
        "kueue.x-k8s.io/local-queue-name": queue,
        "kueue.x-k8s.io/cluster-queue-name": queue,
    });
    pod["spec"]["nodeName"] = fixtures::node(number % NODES)["metadata"]["name"].take();
    for owned in [&mut workload, &mut pod] {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": true});
        owned["metadata"]["ownerReferences"] = json!([owner]);
    }
    [builders::annotated(job, fixtures::BASELINE, "c6i"), workload, pod]
}
