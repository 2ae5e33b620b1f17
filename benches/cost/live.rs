//! The rows that need a real API server.

use std::{fs, path::Path, thread, time::Duration};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    client::{Connection, Endpoint},
    fixtures::{self, Review, TERMS, assert_guarded, assert_real_verdicts, cluster_objects},
    floor::PATCH_FILE,
    harness::{
        ControlPlane,
        builders::{self, KUEUE},
        crds, eventually,
        kueue::Kueue,
        render, route,
    },
    meter::{CpuClock, Load, against, costs, median, percentile, ratio, timed},
    servers::{Host, Server},
    table::Table,
};

/// Longer than the audit waits after a change, so that its work is counted too.
const SETTLED: Duration = Duration::from_millis(1300);
const CHANGES: usize = 7;
const JOBS: usize = 1000;

/// A control plane with every CRD that flavorguard watches.
pub struct Cluster {
    plane: ControlPlane,
    api: Endpoint,
}

impl Cluster {
    pub fn empty() -> Self {
        let plane = ControlPlane::start();
        let ours = render("manifests").into_iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        crds::install(&plane.kubectl, &[crds::kueue(), crds::karpenter(), ours.collect()].concat());
        Self::on(plane)
    }

    pub fn with_queues(queues: usize) -> Self {
        let cluster = Self::empty();
        cluster.create(cluster_objects(queues));
        cluster
    }

    fn on(plane: ControlPlane) -> Self {
        let config: Value = serde_json::from_slice(&fs::read(plane.kubectl.kubeconfig()).unwrap()).unwrap();
        let server = &config["clusters"][0]["cluster"];
        let api = Endpoint {
            port: server["server"].as_str().unwrap().rsplit_once(':').unwrap().1.parse().unwrap(),
            name: "127.0.0.1",
            authority: decoded(&server["certificate-authority-data"]),
            token: config["users"][0]["user"]["token"].as_str().map(String::from),
        };
        Self { plane, api }
    }

    pub fn create(&self, objects: impl IntoIterator<Item = Value>) {
        self.send(objects.into_iter().map(|object| ("POST", collection(&object), object)));
    }

    /// Makes requests, each a method, a path and a body. kubectl would take minutes over thousands of them.
    pub fn send(&self, requests: impl Iterator<Item = (&'static str, String, Value)>) {
        let mut connections: Vec<_> = (0..4).map(|_| self.api.connect().unwrap()).collect();
        let mut requests = requests.peekable();
        while requests.peek().is_some() {
            let send = |(connection, (method, path, body)): (&mut Connection, (_, String, Value))| {
                connection.send(method, &path, &body.to_string());
            };
            let sent = connections.iter_mut().zip(&mut requests).map(send).count();
            connections[..sent].iter_mut().for_each(|connection| drop(connection.receive()));
        }
    }

    pub fn kubeconfig(&self) -> &Path {
        self.plane.kubectl.kubeconfig()
    }

    pub fn watched_from(&self, host: &Host) -> Server {
        let server = host.watching(self.kubeconfig());
        assert_real_verdicts(&server);
        thread::sleep(SETTLED);
        server
    }
}

fn decoded(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

/// The path at which an object is created.
fn collection(object: &Value) -> String {
    let (version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let root = if version == "v1" { "api" } else { "apis" };
    format!("/{root}/{version}{}/{}s", namespace.unwrap_or_default(), kind.to_lowercase())
}

pub fn kueue(table: &mut Table) {
    let kueue = match Kueue::find() {
        Ok(kueue) => kueue,
        Err(reason) => return table.report("Kueue's own webhook", "skipped".into(), reason),
    };
    let plane = ControlPlane::start();
    let process = kueue.install(&plane);
    let cluster = Cluster::on(plane);
    cluster.create(cluster_objects(1));
    let registration = cluster.plane.kubectl.get("mutatingwebhookconfiguration/kueue-mutating-webhook-configuration");
    let client = &registration["webhooks"][0]["clientConfig"];
    let endpoint = Endpoint {
        port: serde_json::from_value(client["service"]["port"].clone()).unwrap(),
        name: "kueue-webhook-service.kueue-system.svc",
        authority: decoded(&client["caBundle"]),
        token: None,
    };
    let (kueue, host) = (Server { process, endpoint }, Host::new());
    let floor = host.floor();
    for (review, path) in
        [(Review::queue(), "/validate-kueue-x-k8s-io-v1beta2-clusterqueue"), (Review::job(), "/mutate-batch-v1-job")]
    {
        let [cost, least] = costs([Load::at(&kueue, path, &review), Load::new(&floor, &review)]);
        let measure = format!("Kueue's own webhook on the {}, over the floor", review.name);
        table.report(&measure, format!("{:.1}x", ratio(&cost, &least)), against(&cost, &least));
    }
}

pub fn watches(table: &mut Table) {
    let host = Host::new();
    let [large, bare, small] = [1000, 1000, 100].map(Cluster::with_queues);
    large.create((0..5000).map(fixtures::node));
    small.create((0..500).map(fixtures::node));
    let [in_large, in_bare, in_small] = [&large, &bare, &small].map(|cluster| cluster.watched_from(&host));

    for review in [Review::queue(), Review::job()] {
        let [with, without] = costs([&in_large, &in_bare].map(|server| Load::new(server, &review)));
        let measure = format!("The {} with 5,000 Nodes watched, over none", review.name);
        table.report(&measure, format!("{:.2}x", ratio(&with, &without)), against(&with, &without));
    }
    let (with, without) = (in_large.peak_mib(), in_bare.peak_mib());
    let node = large.api.connect().unwrap().call("GET", &Change::Node.path(0), "").len();
    let detail = format!("{with:.1} MiB against {without:.1}; a Node is {:.1} kB", node as f64 / 1e3);
    table.at_most("Memory for 5,000 Nodes", with - without, 30.0, " MiB", detail);
    drop((in_bare, bare));

    let mut apis = [&large, &small].map(|cluster| cluster.api.connect().unwrap());
    for change in [Change::Node, Change::Queue] {
        let rounds: [_; CHANGES] = std::array::from_fn(|round| {
            let clocks = [&in_large, &in_small].map(|server| CpuClock::start(server.process.id()));
            apis.iter_mut().for_each(|api| change.make(api, round));
            thread::sleep(SETTLED);
            clocks.map(|clock| clock.micros())
        });
        let [large, small] = [0, 1].map(|size| rounds.map(|round| round[size]));
        let measure = format!("CPU for one {change:?} changing, at 10x the cluster");
        table.at_most(&measure, ratio(&large, &small), 2.0, "x", against(&large, &small));
    }
    waiting(table, &mut apis[0], &in_large, &host.floor());
}

/// The floor waits for a core as much as we do, and for nothing else.
fn waiting(table: &mut Table, api: &mut Connection, ours: &Server, floor: &Server) {
    let review = Review::job();
    let mut loads = [ours, floor].map(|server| Load::new(server, &review));
    let mut rounds = Vec::new();
    thread::scope(|scope| {
        let changes = scope.spawn(|| {
            for round in CHANGES..CHANGES + 80 {
                [Change::Node, Change::Queue].iter().for_each(|change| change.make(api, round));
                thread::sleep(Duration::from_millis(40));
            }
        });
        while !changes.is_finished() {
            rounds.push(loads.each_mut().map(|load| timed(|| load.volley(1))));
        }
    });
    let [ours, floor] = [0, 1].map(|load| percentile(&rounds.iter().map(|round| round[load]).collect::<Vec<_>>(), 99));
    let measure = "p99 of a review while both keep changing, over the floor";
    table.report(measure, format!("{:.2}x", ours / floor), against(&[ours], &[floor]));
}

/// An edit to a field that flavorguard keeps, each round to another object.
#[derive(Clone, Copy, Debug)]
enum Change {
    Node,
    Queue,
}

impl Change {
    fn path(self, round: usize) -> String {
        match self {
            Self::Node => format!("/api/v1/nodes/{}", fixtures::node(round)["metadata"]["name"].as_str().unwrap()),
            Self::Queue => format!("/apis/{KUEUE}/clusterqueues/queue-{}", round + 1),
        }
    }

    fn make(self, api: &mut Connection, round: usize) {
        let patch = match self {
            Self::Node => json!({"metadata": {"labels": {"example.com/rack": "r1"}}}),
            Self::Queue => {
                let mut groups = Review::queue().object()["spec"]["resourceGroups"].clone();
                groups[0]["flavors"][0]["resources"][0]["nominalQuota"] = "999".into();
                json!({"spec": {"resourceGroups": groups}})
            }
        };
        api.call("PATCH", &self.path(round), &patch.to_string());
    }
}

/// Each set-up has a namespace of its own, so that they can take turns on one API server.
pub fn jobs(table: &mut Table) {
    const NAMESPACES: [&str; 4] = ["none", "floor", "patch", "ours"];
    let (host, cluster) = (Host::new(), Cluster::with_queues(1000));
    let mut installation = render("manifests");
    installation.iter_mut().for_each(|object| route(object, 0, None));
    let of_kind = |kind: &'static str| installation.iter().filter(move |object| object["kind"] == kind).cloned();
    cluster.create(of_kind("Namespace").chain(NAMESPACES.map(builders::namespace)));
    let local_queue = |namespace| builders::in_namespace(builders::local_queue("batch", "batch"), namespace);
    cluster.create(of_kind("Service").chain(NAMESPACES.map(local_queue)));
    let ours = cluster.watched_from(&host);
    host.sandbox.write(PATCH_FILE, BASE64_STANDARD.encode(json!(ours.verdict(&Review::job()).patch).to_string()));
    let (floor, patcher) = (host.floor(), host.floor());
    for (namespace, server) in [("floor", &floor), ("patch", &patcher), ("ours", &ours)] {
        let registrations = of_kind("ValidatingWebhookConfiguration").chain(of_kind("MutatingWebhookConfiguration"));
        cluster.create(registrations.map(|mut registration| {
            route(&mut registration, server.endpoint.port, Some(&host.authority.bundle()));
            registration["metadata"]["name"] = namespace.into();
            for webhook in registration["webhooks"].as_array_mut().unwrap() {
                webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
                if namespace == "patch" && webhook["clientConfig"]["service"]["path"] == "/mutate" {
                    webhook["clientConfig"]["service"]["path"] = "/patch".into();
                }
            }
            registration
        }));
    }

    let mut api = cluster.api.connect().unwrap();
    let (mut job, mut created) = (Review::job().object().clone(), 0);
    job["metadata"]["managedFields"].take();
    let mut create = |namespace: &str| {
        created += 1;
        (job["metadata"]["namespace"], job["metadata"]["name"]) = (namespace.into(), format!("job-{created}").into());
        let (path, body, mut stored) = (collection(&job), job.to_string(), String::new());
        let millis = timed(|| stored = api.call("POST", &path, &body)) / 1e3;
        (millis, serde_json::from_str::<Value>(&stored).unwrap())
    };
    eventually("the registrations to take effect", || {
        create("ours").1.pointer(TERMS).map(drop).ok_or("no patch".into())
    });
    let (clock, mut times) = (CpuClock::start(ours.process.id()), NAMESPACES.map(|_| Vec::new()));
    let [least, plain] = [&patcher, &floor].map(|server| CpuClock::start(server.process.id()));
    for _ in 0..JOBS {
        for (namespace, times) in NAMESPACES.iter().zip(&mut times) {
            let (millis, stored) = create(namespace);
            times.push(millis);
            if ["patch", "ours"].contains(namespace) {
                assert_guarded(&stored);
            }
        }
    }
    let [cpu, least, plain] = [clock, least, plain].map(|clock| clock.micros() / JOBS as f64);
    assert!(plain > 1.0, "the API server did not call the floor");
    for (name, times) in ["no webhook", "the floor", "the floor returning our patch", "flavorguard"].iter().zip(&times)
    {
        let (median, p99) = (median(times), percentile(times, 99));
        table.report(&format!("Creating a Job with {name}"), format!("{median:.2} ms"), format!("p99 {p99:.2} ms"));
    }
    let detail = format!("the server's CPU is {cpu:.0} µs against {least:.0}");
    let measure = "Creating a Job: our median over that of the floor returning our patch";
    table.at_most(measure, median(&times[3]) / median(&times[2]), 1.05, "x", detail);
}
