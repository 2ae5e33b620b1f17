//! What `explain`, `report`, `diff` and `check` cost on a large cluster. A stand-in for the API server lists it, since
//! creating its objects in a real one would take longer than all the other rows together.

use std::{
    collections::HashMap,
    fs::{self, File},
    net::TcpListener,
    process::Command,
    sync::Arc,
    thread,
    time::Duration,
};

use axum::{Router, http::StatusCode, http::Uri};
use serde_json::{Value, json};

use crate::{
    fixtures::{self, BASELINE, FAMILY_LABEL, Review},
    harness::{FLAVORGUARD, Sandbox, builders},
    meter::{median, peak_mib},
    servers::Host,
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
const PAGE_SIZE: usize = 100;

pub fn commands(table: &mut Table) {
    let sandbox = Sandbox::new();
    let server = format!("http://{}", serve(cluster()));
    let config = json!({
        "clusters": [{"name": "bench", "cluster": {"server": server}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "current-context": "bench",
    });
    sandbox.write("kubeconfig", config.to_string());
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
        table.at_most(&format!("{measure}: CPU"), median(&runs.map(|run| run.0)), 3.0, " s", String::new());
        table.at_most(&format!("{measure}: memory"), median(&runs.map(|run| run.1)), 300.0, " MiB", String::new());
    }
}

/// Its seconds of CPU, and its peak in MiB.
fn run(sandbox: &Sandbox, args: &str, expected: &str) -> (f64, f64) {
    let mut command = Command::new(FLAVORGUARD);
    command.args(args.split(' ')).args(["--cluster", "--kubeconfig=kubeconfig"]).current_dir(sandbox.path(""));
    let mut child = command.stdout(File::create(sandbox.path("output")).unwrap()).spawn().unwrap();
    let mut peak = 0.0;
    while let Some(mib) = peak_mib(child.id()) {
        peak = mib;
        thread::sleep(Duration::from_millis(5));
    }
    // A process that has ended keeps its totals until it is waited for. They are in hundredths of a second.
    let stat = fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
    let ticks: f64 = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    assert!(child.wait().unwrap().success(), "{args} failed");
    assert!(fs::read_to_string(sandbox.path("output")).unwrap().contains(expected), "{args} did not say {expected}");
    (ticks / 100.0, peak)
}

/// The text of every object, by the path under which it is listed.
fn cluster() -> HashMap<String, Vec<String>> {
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

    let mut lists: HashMap<String, Vec<String>> = HashMap::new();
    let mut add = |object: &Value| {
        let version = object["apiVersion"].as_str().unwrap();
        let (root, kind) =
            (if version == "v1" { "api" } else { "apis" }, object["kind"].as_str().unwrap().to_lowercase());
        lists.entry(format!("/{root}/{version}/{kind}s")).or_default().push(object.to_string());
    };
    objects.iter().for_each(&mut add);
    let host = Host::new();
    let mut template = Review::job().patched_by(&host.serving(&fixtures::cluster(1), &[]));
    template["spec"]["parallelism"] = 1.into();
    for number in 0..QUEUES {
        let queue = if number == 0 { "batch".to_owned() } else { format!("queue-{number}") };
        for place in 0..JOBS_IN_A_QUEUE {
            let name = format!("job-{number}-{place}");
            let node = format!("node-{}", (number * flavors.len() + place) % NODES);
            let running = flavors.get(place).map(|flavor| (*flavor, labels(flavor), node));
            job_objects(&template, &name, &queue, running).iter().for_each(&mut add);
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

/// Serves `lists` on loopback until the benchmark ends, and returns the address.
fn serve(lists: HashMap<String, Vec<String>>) -> std::net::SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, lists) = (listener.local_addr().unwrap(), Arc::new(lists));
    listener.set_nonblocking(true).unwrap();
    let router = Router::new().fallback(move |uri: Uri| {
        let missing = json!({"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}).to_string();
        std::future::ready(answer(&lists, &uri).ok_or((StatusCode::NOT_FOUND, missing)))
    });
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await })
    });
    address
}

fn answer(lists: &HashMap<String, Vec<String>>, uri: &Uri) -> Option<String> {
    // Every namespaced object is in `default`.
    let path = uri.path().replace("/namespaces/default/", "/");
    let parts: Vec<&str> = path.split('/').skip(1).collect();
    let prefix = format!("{path}/");
    let beneath = || lists.keys().filter_map(|list| list.strip_prefix(&prefix));
    match parts[..] {
        ["apis", group] => {
            let (version, _) = beneath().next()?.split_once('/')?;
            Some(json!({"name": group, "versions": [{"groupVersion": format!("{group}/{version}"), "version": version}]}).to_string())
        }
        ["apis", group, version] => {
            let resource =
                |plural| json!({"name": plural, "singularName": "", "kind": "", "namespaced": false, "verbs": []});
            Some(json!({"groupVersion": format!("{group}/{version}"), "resources": Vec::from_iter(beneath().map(resource))}).to_string())
        }
        ["apis", _, _, _] | ["api", _, _] => {
            let token = uri.query()?.split('&').find_map(|pair| pair.strip_prefix("continue=")?.parse().ok());
            let (objects, start) = (lists.get(&path).map_or(&[][..], Vec::as_slice), token.unwrap_or(0));
            let end = objects.len().min(start + PAGE_SIZE);
            let next = if end < objects.len() { end.to_string() } else { String::new() };
            Some(format!(r#"{{"metadata":{{"continue":"{next}"}},"items":[{}]}}"#, objects[start..end].join(",")))
        }
        _ => {
            let (list, name) = path.rsplit_once('/')?;
            lists.get(list)?.iter().find(|object| object.contains(&format!(r#""name":"{name}""#))).cloned()
        }
    }
}
