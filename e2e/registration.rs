//! The match conditions, on a real API server. A stub stands where the server would, and answers every review with a
//! warning that names the webhook, so kubectl shows who was called.

mod accelerators;

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, SocketAddr},
    sync::LazyLock,
    thread,
};

use axum::{Router, extract::Path, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use serde_json::{Value, json};

use crate::{
    harness::{
        Authority, ControlPlane, KeyPair, Kubectl, Outcome, SERVICE_NAME,
        builders::{self, BASELINE},
        crds, eventually, free_port, render, route, stream,
    },
    objects::{self, QUEUE_LABEL, Sample, merged, required},
};

const NOBODY: [&str; 0] = [];
const WORKLOADS: [&str; 2] = ["mutate/workloads", "validate/workloads"];
const NODE_POOLS: [&str; 2] = ["mutate/nodepools", "validate/nodepools"];
const QUEUES: [&str; 1] = ["validate/queues"];
const WARNINGS: [&str; 1] = ["validate/warnings"];

fn kubectl() -> &'static Kubectl {
    static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
        let plane = ControlPlane::start();
        let authority = Authority::new("stub");
        let port = serve_stub(authority.issue(SERVICE_NAME));
        let mut objects = render("manifests");
        for object in &mut objects {
            route(object, port, Some(&authority.bundle()));
            for webhook in object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
                let name = webhook["name"].as_str().unwrap().replace(".flavorguard.dev", "");
                let path = &mut webhook["clientConfig"]["service"]["path"];
                *path = format!("{}/{name}", path.as_str().unwrap()).into();
                // Failing open would hide an expression that raises an error.
                webhook["failurePolicy"] = "Fail".into();
                webhook["timeoutSeconds"] = 30.into();
            }
        }
        // The registrations come first: they must not need the kinds' CRDs.
        plane.kubectl.apply(stream(&objects)).accepted().not_saying("Warning");
        crds::install(&plane.kubectl, &[crds::kueue(), crds::karpenter(), crds::workloads()].concat());
        let probe = objects::job().queued("queue").object;
        eventually("the registrations", || {
            let called = called(plane.kubectl.pipe("create --dry-run=server", &probe));
            if called.len() == 2 { Ok(()) } else { Err(format!("only {called:?} were called")) }
        });
        plane
    });
    &PLANE.kubectl
}

fn serve_stub(pair: KeyPair) -> u16 {
    async fn answer(Path(path): Path<String>, review: String) -> ([(&'static str, &'static str); 1], String) {
        let mut review: Value = serde_json::from_str(&review).unwrap();
        let request = review["request"].take();
        let warning = format!("called {path} for {}", request["name"].as_str().unwrap());
        review["response"] = json!({"uid": request["uid"], "allowed": true, "warnings": [warning]});
        ([("content-type", "application/json")], review.to_string())
    }
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let tls = RustlsConfig::from_pem(pair.cert.into(), pair.key.into()).await.unwrap();
            let router = Router::new().route("/{*path}", post(answer));
            axum_server::bind_rustls(address, tls).serve(router.into_make_service()).await.unwrap();
        });
    });
    address.port()
}

/// Each call that a command caused, as "WEBHOOK for NAME".
#[track_caller]
fn called(outcome: Outcome) -> BTreeSet<String> {
    let printed = outcome.accepted();
    printed.stderr.lines().filter_map(|line| line.strip_prefix("Warning: called ")).map(str::to_owned).collect()
}

/// Many requests in one run of kubectl, each named for its case.
#[derive(Default)]
struct Cases {
    /// Keeps the names of different tests apart.
    prefix: &'static str,
    before: Vec<Value>,
    objects: Vec<Value>,
    expected: BTreeSet<String>,
}

impl Cases {
    fn new(prefix: &'static str) -> Self {
        Self { prefix, ..Self::default() }
    }

    fn create(&mut self, name: &str, object: &Value, webhooks: &[&str]) {
        let object = named(&format!("{}-{name}", self.prefix), object);
        let name = object["metadata"]["name"].as_str().unwrap();
        self.expected.extend(webhooks.iter().map(|webhook| format!("{webhook} for {name}")));
        self.objects.push(object);
    }

    fn update(&mut self, name: &str, old: &Value, new: &Value, webhooks: &[&str]) {
        assert_ne!(old, new, "{name} changes nothing");
        self.before.push(named(&format!("{}-{name}", self.prefix), old));
        self.create(name, new, webhooks);
    }

    #[track_caller]
    fn check(self) {
        let apply = "apply --server-side --validate=false";
        if !self.before.is_empty() {
            kubectl().pipe(apply, stream(&self.before)).accepted();
        }
        let called = called(kubectl().pipe(apply, stream(&self.objects)));
        let missed: Vec<_> = self.expected.difference(&called).collect();
        let needless: Vec<_> = called.difference(&self.expected).collect();
        assert!(missed.is_empty() && needless.is_empty(), "missed: {missed:#?}\nneedless: {needless:#?}");
    }
}

fn named(name: &str, object: &Value) -> Value {
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    merged(object, &json!({"metadata": {"name": format!("{kind}-{name}")}}))
}

fn annotated(object: &Value, key: &str, value: &str) -> Value {
    builders::annotated(object.clone(), key, value)
}

fn labelled(object: &Value, key: &str, value: &str) -> Value {
    merged(object, &json!({"metadata": {"labels": {key: value}}}))
}

#[test]
fn a_new_workload_is_reviewed_only_if_queued_or_annotated() {
    let mut cases = Cases::new("new");
    for sample in objects::every_kind() {
        let plain = &sample.object;
        cases.create("plain", plain, &NOBODY);
        cases.create("foreign", &annotated(plain, "example.com/flavorguard.dev", "x"), &NOBODY);
        cases.create("queued", &sample.clone().queued("queue").object, &WORKLOADS);
        cases.create("annotated", &annotated(plain, BASELINE, "c6i"), &WORKLOADS);
        if plain["kind"] != "Workload" {
            cases.create("old-style", &annotated(plain, QUEUE_LABEL, "queue"), &WORKLOADS);
        }
        cases.create("misspelled", &annotated(plain, "flavorguard.dev/cpu-basline", "c6i"), &WORKLOADS);
        for (index, annotations) in sample.annotations.iter().enumerate() {
            let object = sample.with(annotations, json!({BASELINE: "c6i"}));
            cases.create(&format!("template-{index}"), &object, &WORKLOADS);
        }
    }
    cases.check();
}

#[test]
fn an_update_is_reviewed_only_if_it_bears_on_placement() {
    let zone = |zone| required(json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]));
    let mut cases = Cases::new("update");
    // The API server itself refuses such changes to a Pod, which has a test of its own.
    for sample in objects::every_kind().into_iter().filter(|sample| sample.object["kind"] != "Pod") {
        let mut queued = sample.clone().queued("queue");
        for affinity in &sample.affinities {
            queued.object = queued.with(affinity, zone("a"));
        }
        let old = &queued.object;
        cases.update("label", old, &labelled(old, "team", "a"), &NOBODY);
        cases.update("note", old, &annotated(old, "example.com/note", "x"), &NOBODY);
        cases.update("moved", old, &queued.clone().queued("other").object, &WORKLOADS);
        cases.update("joins", &sample.object, &sample.clone().queued("queue").object, &WORKLOADS);
        cases.update("leaves", &sample.clone().queued("queue").object, &sample.object, &WORKLOADS);
        cases.update("features", old, &annotated(old, "flavorguard.dev/cpu-features", "amx"), &WORKLOADS);
        cases.update("baseline", old, &annotated(old, BASELINE, "c6i"), &WORKLOADS);
        cases.update("record", &annotated(old, "flavorguard.dev/applied", "x"), old, &WORKLOADS);
        for (index, affinity) in sample.affinities.iter().enumerate() {
            cases.update(&format!("terms-{index}"), old, &queued.with(affinity, zone("b")), &WORKLOADS);
            cases.update(&format!("stripped-{index}"), old, &queued.with(affinity, json!({})), &WORKLOADS);
            cases.update(&format!("unqueued-{index}"), &sample.object, &sample.with(affinity, zone("b")), &NOBODY);
        }
        for (index, annotations) in sample.annotations.iter().enumerate() {
            let with = |key: &str| queued.with(annotations, json!({key: "c6i"}));
            cases.update(&format!("template-{index}"), old, &with(BASELINE), &WORKLOADS);
            cases.update(&format!("kueue-{index}"), old, &with("kueue.x-k8s.io/workload"), &NOBODY);
        }
    }
    cases.check();
}

#[test]
fn an_affinity_that_moves_from_one_template_to_another_is_reviewed() {
    let terms = required(json!([{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]));
    let mut cases = Cases::new("swap");
    for sample in objects::every_kind().into_iter().map(|sample| sample.queued("queue")) {
        if let [first, second, ..] = &sample.affinities[..] {
            cases.update("moved", &sample.with(first, terms.clone()), &sample.with(second, terms.clone()), &WORKLOADS);
        }
    }
    for kind in ["RayCluster", "PyTorchJob"] {
        assert!(cases.objects.iter().any(|object| object["kind"] == kind), "the sample {kind} has only one template");
    }
    cases.check();
}

#[test]
fn kueue_starts_a_job_a_pod_and_a_trainjob_without_us() {
    let selector = json!({"nodeSelector": {"pool": "fast"}});
    let mut cases = Cases::new("start");

    let job = annotated(&objects::job().queued("queue").object, "flavorguard.dev/applied", "x");
    let started = merged(&job, &json!({"spec": {"suspend": false, "template": {"spec": selector}}}));
    cases.update("started", &job, &started, &NOBODY);

    let gated =
        merged(&objects::pod().queued("queue").object, &json!({"spec": {"schedulingGates": [{"name": "kueue"}]}}));
    let ungated = merged(&merged(&gated, &json!({"spec": selector})), &json!({"spec": {"schedulingGates": null}}));
    cases.update("started", &gated, &ungated, &NOBODY);
    let terms = required(json!([{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]));
    cases.update("edited", &gated, &merged(&gated, &json!({"spec": {"affinity": terms}})), &WORKLOADS);

    let train = objects::train_job().queued("queue");
    let waiting = train.with(&train.affinities[0], terms);
    let mut started = waiting.clone();
    let jobs = json!([{"name": "node", "template": {"spec": {"template": {"spec": selector}}}}]);
    let patch = json!({
        "manager": "kueue.x-k8s.io/manager",
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}},
    });
    started["spec"]["runtimePatches"].as_array_mut().unwrap().push(patch);
    cases.update("started", &waiting, &started, &NOBODY);

    // Trainer 2.1 has this list instead.
    let overridden = |entries| train.with("/spec/podTemplateOverrides", entries);
    let entry = |target, spec| json!({"targetJobs": [{"name": target}], "spec": spec});
    let ours = |target| entry(target, json!({"affinity": waiting.pointer(&train.affinities[0])}));
    let waiting = overridden(json!([ours("node")]));
    cases.update("older", &waiting, &overridden(json!([ours("node"), entry("node", selector)])), &NOBODY);
    cases.update("retargeted", &waiting, &overridden(json!([ours("other")])), &WORKLOADS);
    cases.check();
}

#[test]
fn a_template_added_to_a_queued_workload_is_reviewed() {
    let mut cases = Cases::new("add");
    for sample in objects::every_kind().into_iter().map(|sample| sample.queued("queue")) {
        let mut grown = sample.object.clone();
        let spec = &mut grown["spec"];
        match sample.object["kind"].as_str().unwrap() {
            "RayCluster" => {
                spec["workerGroupSpecs"].as_array_mut().unwrap().push(json!({"template": objects::template()}))
            }
            "PyTorchJob" => spec["pytorchReplicaSpecs"]["Extra"] = json!({"template": objects::template()}),
            _ => continue,
        }
        cases.update("grown", &sample.object, &grown, &WORKLOADS);
    }
    assert_eq!(cases.objects.len(), 2);
    cases.check();
}

#[test]
fn nulls_and_gaps_in_a_schemaless_workload_raise_no_error() {
    let custom = |sample: &Sample| sample.object["apiVersion"].as_str().unwrap().contains('.');
    let mut objects = Vec::new();
    for sample in objects::every_kind().into_iter().filter(custom) {
        let pointers = sample.affinities.iter().chain(&sample.annotations);
        let ancestors = pointers.flat_map(|pointer| {
            pointer.match_indices('/').skip(1).map(|(at, _)| &pointer[..at]).chain([pointer.as_str()])
        });
        for (index, pointer) in ancestors.collect::<BTreeSet<_>>().into_iter().enumerate() {
            objects.push(named(&format!("null-{index}"), &sample.with(pointer, Value::Null)));
        }
    }
    let unqueued = called(kubectl().pipe("create --dry-run=server --validate=false", stream(&objects)));
    assert_eq!(unqueued, BTreeSet::new());

    // Only an update of a queued workload reaches the second half of each expression.
    let queued: Vec<_> = objects.iter().map(|object| labelled(object, QUEUE_LABEL, "queue")).collect();
    let mut stored = kubectl().pipe("create --validate=false -o json", stream(&queued)).accepted().stdout.clone();
    stored = stream(
        &serde_json::Deserializer::from_str(&stored)
            .into_iter()
            .map(|object| labelled(&object.unwrap(), "team", "a"))
            .collect::<Vec<_>>(),
    );
    assert_eq!(called(kubectl().pipe("replace --validate=false", stored)), BTreeSet::new());
}

#[test]
fn deployments_and_cronjobs_are_only_validated_and_only_for_our_annotations() {
    let validator = ["validate/workloads"];
    let mut cases = Cases::new("parent");
    for sample in [objects::deployment(), objects::cron_job()] {
        let plain = &sample.object;
        cases.create("annotated", &annotated(plain, BASELINE, "c6i"), &validator);
        for (index, annotations) in sample.annotations.iter().enumerate() {
            let with = |baseline| sample.with(annotations, json!({BASELINE: baseline}));
            cases.create(&format!("template-{index}"), &with("c6i"), &validator);
            cases.update(&format!("raised-{index}"), &with("c6i"), &with("c7i"), &validator);
            cases.update(&format!("label-{index}"), &with("c6i"), &labelled(&with("c6i"), "team", "a"), &NOBODY);
        }
    }
    cases.check();
}

#[test]
fn a_deployment_or_cronjob_that_misplaces_its_queue_name_is_seen_only_to_warn() {
    let named = json!({QUEUE_LABEL: "queue"});
    let mut cases = Cases::new("misplaced");
    for (sample, child) in [(objects::deployment(), "template"), (objects::cron_job(), "jobTemplate")] {
        cases.create("top", &annotated(&sample.object, QUEUE_LABEL, "queue"), &WARNINGS);
        cases.create("child", &sample.with(&format!("/spec/{child}/metadata/annotations"), named.clone()), &WARNINGS);
    }
    cases.create("label", &objects::deployment().queued("queue").object, &NOBODY);
    let cron_job = objects::cron_job().queued("queue");
    cases.create("label", &cron_job.object, &WARNINGS);
    cases.create("both", &cron_job.with("/spec/jobTemplate/metadata/labels", named), &NOBODY);
    cases.check();
}

#[test]
fn a_job_with_no_labels_is_reviewed_for_the_queue_on_its_template() {
    let job = objects::job().with("/spec/template/metadata/labels", json!({QUEUE_LABEL: "queue"}));
    let mut cases = Cases::new("inherited");
    cases.create("bare", &job, &WORKLOADS);
    cases.create("labelled", &labelled(&job, "team", "a"), &NOBODY);
    cases.check();
}

#[test]
fn a_change_of_role_is_reviewed_only_if_the_role_was_ours() {
    let role = |role| annotated(&objects::pod().queued("queue").object, "kueue.x-k8s.io/role-hash", role);
    let ours = &role("worker-fg0123abcd");
    let mut cases = Cases::new("role");
    cases.update("reapplied", ours, &role("worker"), &WORKLOADS);
    cases.update("removed", ours, &objects::pod().queued("queue").object, &WORKLOADS);
    cases.update("kept", ours, &labelled(ours, "team", "a"), &NOBODY);
    // Kueue does this to the Pods of a StatefulSet.
    cases.update("kueues", &role("1a2b3c4d"), &role("main"), &NOBODY);
    cases.check();
}

#[test]
fn kueues_dry_run_for_a_trainjob_is_the_only_ownerless_workload_that_we_do_not_see() {
    let calls = |command: &str, name: &str, finalizers: &[&str]| {
        let workload = objects::workload().queued("queue").merge(&json!({"metadata": {"finalizers": finalizers}}));
        let calls = called(kubectl().pipe(command, named(name, &workload.object)));
        Vec::from_iter(calls.iter().map(|call| call.split(' ').next().unwrap().to_owned()))
    };
    let in_use = ["kueue.x-k8s.io/resource-in-use"];
    assert_eq!(calls("create --dry-run=server", "kueues", &in_use), NOBODY);
    assert_eq!(calls("create --dry-run=server", "users", &[]), WORKLOADS);
    assert_eq!(calls("create --dry-run=server", "foreign", &["example.com/keep"]), WORKLOADS);
    assert_eq!(calls("create", "real", &in_use), WORKLOADS);
    let edit = json!({"spec": {"queueName": "other"}});
    assert_eq!(called(kubectl().patch("workloads.kueue.x-k8s.io/workload-real --dry-run=server", &edit)).len(), 2);
}

#[test]
fn an_owned_workload_is_seen_only_to_warn_of_an_owner_that_we_do_not_know() {
    let owned = |api_version, kind, queue| {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "owner", "uid": "1", "controller": true});
        objects::workload().queued(queue).merge(&json!({"metadata": {"ownerReferences": [owner]}})).object
    };
    let mut cases = Cases::new("owner");
    cases.create("job", &owned("batch/v1", "Job", "queue"), &NOBODY);
    cases.create("pod", &owned("v1", "Pod", "queue"), &NOBODY);
    cases.create("namesake", &owned("batch.volcano.sh/v1alpha1", "Job", "queue"), &WARNINGS);
    cases.update("moved", &owned("batch/v1", "Job", "queue"), &owned("batch/v1", "Job", "other"), &NOBODY);
    let ownerless = objects::workload().queued("queue").object;
    cases.update("adopted", &ownerless, &owned("batch/v1", "Job", "other"), &WORKLOADS);
    cases.check();
}

#[test]
fn system_namespaces_are_exempt() {
    for namespace in ["kueue-system", "openshift-kueue-operator"] {
        kubectl().run(&format!("create namespace {namespace}")).accepted();
    }
    let mut cases = Cases::new("exempt");
    for namespace in ["kube-system", "kueue-system", "openshift-kueue-operator", "flavorguard-system"] {
        let job = annotated(&objects::job().queued("queue").object, BASELINE, "c6i");
        cases.create(namespace, &merged(&job, &json!({"metadata": {"namespace": namespace}})), &NOBODY);
    }
    cases.check();
}

#[test]
fn configuration_is_reviewed_when_its_spec_labels_or_our_annotations_change() {
    let mut cases = Cases::new("config");
    for (api_version, kind, spec, edit) in [
        ("kueue.x-k8s.io/v1beta2", "ClusterQueue", json!({}), json!({"cohortName": "a"})),
        ("kueue.x-k8s.io/v1beta1", "ClusterQueue", json!({}), json!({"stopPolicy": "Hold"})),
        ("kueue.x-k8s.io/v1beta2", "ResourceFlavor", Value::Null, json!({"nodeLabels": {"pool": "a"}})),
        ("kueue.x-k8s.io/v1beta2", "Cohort", Value::Null, json!({"parentName": "a"})),
        ("kueue.x-k8s.io/v1beta2", "LocalQueue", json!({"clusterQueue": "a"}), json!({"stopPolicy": "Hold"})),
    ] {
        let version = api_version.rsplit('/').next().unwrap();
        let old = &merged(&json!({"apiVersion": api_version, "kind": kind}), &json!({"spec": spec}));
        let ours = &annotated(old, BASELINE, "c6i");
        let finalized = merged(ours, &json!({"metadata": {"finalizers": ["kueue.x-k8s.io/resource-in-use"]}}));
        cases.create(&format!("{version}-new"), old, &QUEUES);
        cases.update(&format!("{version}-spec"), old, &merged(old, &json!({"spec": edit})), &QUEUES);
        cases.update(&format!("{version}-label"), old, &labelled(old, "tier", "batch"), &QUEUES);
        cases.update(&format!("{version}-added"), old, ours, &QUEUES);
        cases.update(&format!("{version}-edited"), ours, &annotated(old, BASELINE, "c7i"), &QUEUES);
        cases.update(&format!("{version}-removed"), ours, old, &QUEUES);
        cases.update(&format!("{version}-note"), ours, &annotated(ours, "example.com/note", "x"), &NOBODY);
        cases.update(&format!("{version}-finalizer"), ours, &finalized, &NOBODY);
    }
    cases.check();
}

#[test]
fn a_terminating_queue_is_released_without_us_though_its_quantities_are_respelled() {
    let kubectl = kubectl();
    let groups = |quota| {
        let flavors = json!([{"name": "a", "resources": [{"name": "memory", "nominalQuota": quota}]}]);
        json!({"resourceGroups": [{"coveredResources": ["memory"], "flavors": flavors}]})
    };
    let mut queue = builders::kueue("ClusterQueue", "released", groups("1Gi"));
    queue["metadata"]["finalizers"] = json!(["kueue.x-k8s.io/resource-in-use"]);
    kubectl.apply(queue).accepted();
    assert_eq!(called(kubectl.run("delete clusterqueue/released --wait=false")), BTreeSet::new());

    let edit = json!({"spec": groups("1.5Gi")});
    assert_eq!(called(kubectl.patch("clusterqueue/released", &edit)), ["validate/queues for released".into()].into());
    let release = json!({"metadata": {"finalizers": null}, "spec": groups("1536Mi")});
    assert_eq!(called(kubectl.patch("clusterqueue/released", &release)), BTreeSet::new());
    kubectl.run("get clusterqueue/released").refused().saying(&["NotFound"]);
}

#[test]
fn of_deletions_only_a_flavors_is_seen() {
    let flavor = builders::flavor("any", json!({}));
    let objects = stream(&[flavor, objects::job().queued("queue").object].map(|object| named("deleted", &object)));
    kubectl().apply(&objects).accepted();
    let expected = ["validate/warnings for resourceflavor-deleted".into()].into();
    assert_eq!(called(kubectl().pipe("delete --wait=false", &objects)), expected);
}

#[test]
fn a_namespace_is_reviewed_when_one_of_our_annotations_is_new_or_changed() {
    let validator = ["validate/namespaces"];
    let plain = &builders::namespace("plain");
    let ours = &annotated(plain, BASELINE, "c6i");
    let mut cases = Cases::new("ns");
    cases.create("plain", plain, &NOBODY);
    cases.create("annotated", ours, &validator);
    cases.update("added", plain, ours, &validator);
    cases.update("edited", ours, &annotated(plain, BASELINE, "c7i"), &validator);
    cases.update("removed", ours, plain, &NOBODY);
    cases.update("label", ours, &labelled(ours, "team", "a"), &NOBODY);
    cases.check();
}

#[test]
fn a_nodepool_is_reviewed_only_with_a_baseline() {
    let pool = |key, value| {
        builders::node_pool("pool", "karpenter.k8s.aws", json!([{"key": key, "operator": "In", "values": [value]}]))
    };
    let families = |family| pool("karpenter.k8s.aws/instance-family", family);
    let baseline = pool("karpenter.k8s.aws/baseline-instance-family-performance", "c6i");
    let rewritten = |family| annotated(&families(family), "flavorguard.dev/applied", "x");
    let mut cases = Cases::new("pool");
    cases.create("plain", &families("c6i"), &NOBODY);
    cases.create("bare", &builders::node_pool("pool", "karpenter.k8s.aws", Value::Null), &NOBODY);
    cases.create("baseline", &baseline, &NODE_POOLS);
    cases.create("restored", &rewritten("c6i"), &NODE_POOLS);
    cases.update("plain-edit", &families("c6i"), &families("m5"), &NOBODY);
    cases.update("reapplied", &rewritten("c6i"), &baseline, &NODE_POOLS);
    cases.update("edited", &rewritten("c6i"), &rewritten("m5"), &NODE_POOLS);
    cases.update(
        "hashed",
        &rewritten("c6i"),
        &annotated(&rewritten("c6i"), "karpenter.sh/nodepool-hash", "1"),
        &NOBODY,
    );
    cases.check();
}
