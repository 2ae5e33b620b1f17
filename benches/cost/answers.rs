//! What `explain`, `report`, `diff` and `check` cost on a large cluster.

use serde_json::{Value, json};

use crate::{
    fixtures::{self, BASELINE, FAMILY_LABEL, Review},
    harness::{Sandbox, builders},
    measured::{self, Run},
    meter::median,
    servers::Host,
    stand_in::Lists,
    table::Table,
};

const QUEUES: usize = 1000;
const JOBS_IN_A_QUEUE: usize = 20;
const NODES: usize = 1000;
/// The flavors that meet the Jobs' baseline, with how many Jobs of a queue run in each. The other half of them wait.
const RUNNING: [(&str, usize); 6] = [
    ("c7i-spot", 2),
    ("c6i-spot", 2),
    ("m6a-spot", 2),
    ("c7i-on-demand", 2),
    ("c6i-on-demand", 1),
    ("m6a-on-demand", 1),
];

pub fn commands(table: &mut Table) {
    let sandbox = Sandbox::new();
    sandbox.write("kubeconfig", cluster().serve());
    sandbox.write("namespace.json", builders::annotated(builders::namespace("default"), BASELINE, "c7i").to_string());
    for (args, expected) in [
        ("explain job/job-0-19", "waits for quota"),
        ("explain", "Job default/job-999-19 waits for quota"),
        ("explain --format=json", "Job default/job-999-0 is running"),
        ("report", "10,000"),
        ("diff namespace.json", "20,000"),
        ("check", "Checked"),
    ] {
        let runs = [(); 3].map(|()| run(&sandbox, args, expected));
        let measure = format!("`{args}` on 1,000 queues and 20,000 Jobs");
        let (seconds, mib) = (runs.each_ref().map(|run| run.cpu_seconds), runs.each_ref().map(|run| run.peak_mib));
        table.at_most(&format!("{measure}: CPU"), median(&seconds), 3.0, " s", String::new());
        table.at_most(&format!("{measure}: memory"), median(&mib), 300.0, " MiB", String::new());
    }
}

fn run(sandbox: &Sandbox, args: &str, expected: &str) -> Run {
    let all = Vec::from_iter(args.split(' ').chain(["--cluster", "--kubeconfig=kubeconfig"]));
    let run = measured::run(sandbox, &all);
    assert!(run.succeeded, "{args} failed: {}", run.stderr);
    assert!(run.stdout.contains(expected), "{args} did not say {expected}");
    run
}

fn cluster() -> Lists {
    let mut objects = fixtures::cluster_objects(QUEUES);
    for queue in objects.iter_mut().filter(|object| object["kind"] == "ClusterQueue") {
        queue["spec"]["preemption"] = json!({"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"});
        for flavor in queue["spec"]["resourceGroups"][0]["flavors"].as_array_mut().unwrap() {
            let running = RUNNING.iter().find(|(name, _)| flavor["name"] == *name).map_or(1, |(_, jobs)| *jobs);
            flavor["resources"][0]["nominalQuota"] = json!(4 * running);
        }
    }
    let flavors: Vec<&str> = RUNNING.iter().flat_map(|(name, jobs)| std::iter::repeat_n(*name, *jobs)).collect();
    let labels = |flavor: &str| {
        let (family, capacity) = flavor.split_once('-').unwrap();
        json!({FAMILY_LABEL: family, "karpenter.sh/capacity-type": capacity})
    };
    objects.push(builders::namespace("default"));
    objects.extend(
        (0..NODES).map(|number| builders::node(&format!("node-{number}"), labels(flavors[number % flavors.len()]))),
    );

    let mut lists = Lists::default();
    lists.extend(objects);
    let host = Host::new();
    let mut template = Review::job().patched_by(&host.serving(&fixtures::cluster(1), &[]));
    template["spec"]["parallelism"] = 1.into();
    for number in 0..QUEUES {
        let queue = if number == 0 { "batch".to_owned() } else { format!("queue-{number}") };
        for place in 0..JOBS_IN_A_QUEUE {
            let name = format!("job-{number}-{place}");
            let node = format!("node-{}", (number * flavors.len() + place) % NODES);
            let running = flavors.get(place).map(|flavor| (*flavor, labels(flavor), node));
            lists.extend(job_objects(&template, &name, &queue, running));
        }
    }
    lists
}

/// A Job and its Workload and, if it is `running` in a flavor with these labels on this node, its Pod. Each has the
/// `managedFields` of the real Job, which stand for its own.
fn job_objects(template: &Value, name: &str, queue: &str, running: Option<(&str, Value, String)>) -> Vec<Value> {
    let mut job = builders::queued(template.clone(), queue);
    (job["metadata"]["name"], job["metadata"]["uid"]) = (name.into(), format!("uid-of-{name}").into());
    let metadata = json!({
        "name": name,
        "namespace": "default",
        "uid": format!("uid-under-{name}"),
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"], "controller": true}],
        "managedFields": job["metadata"]["managedFields"],
    });
    let pod_sets = json!([{"name": "main", "count": 1, "template": job["spec"]["template"]}]);
    let mut workload =
        builders::kueue("Workload", name, json!({"queueName": queue, "priority": 0, "podSets": pod_sets}));
    workload["metadata"] = metadata.clone();
    let condition = |kind, status, message| json!({"type": kind, "status": status, "reason": kind, "message": message, "lastTransitionTime": "2026-01-01T00:00:01Z"});
    let Some((flavor, labels, node)) = running else {
        let message = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor c7i-spot, 4 more needed";
        workload["status"] = json!({"conditions": [condition("QuotaReserved", "False", message)]});
        return vec![job, workload];
    };
    let assignment = json!({
        "name": "main",
        "count": 1,
        "flavors": {"cpu": flavor, "memory": flavor, "pods": flavor},
        "resourceUsage": {"cpu": "4", "memory": "7Gi", "pods": "1"},
    });
    workload["status"] = json!({
        "admission": {"clusterQueue": queue, "podSetAssignments": [assignment]},
        "conditions": [condition("QuotaReserved", "True", "Quota reserved"), condition("Admitted", "True", "Admitted")],
    });
    job["spec"]["template"]["spec"]["nodeSelector"] = labels;
    let mut pod = builders::object("v1", "Pod", name, job["spec"]["template"]["spec"].clone());
    (pod["metadata"], pod["spec"]["nodeName"], pod["status"]) = (metadata, node.into(), json!({"phase": "Running"}));
    pod["metadata"]["labels"] = json!({"kueue.x-k8s.io/podset": "main", "kueue.x-k8s.io/cluster-queue-name": queue});
    pod["metadata"]["annotations"] = json!({"kueue.x-k8s.io/workload": name});
    vec![job, workload, pod]
}
