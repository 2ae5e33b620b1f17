//! An axis for each kind that is read for what it says of others. Each object comes with a Job or a queue that uses it.

use serde_json::{Value, json};

use super::{
    Grown,
    objects::{FAST, fast_flavors, job, node, one_queue, queue, requesting, team, with, with_local_queue, with_pod},
};
use crate::harness::builders::{self, BASELINE, FAMILY, TYPE, annotated, flavor, in_namespace, kueue, object};

const UNADMITTABLE: &str = "unadmittable-workload";
const MISSING: &str = "missing-reference";
/// The resource that Kueue's Configuration turns others into. The queue has 64 of it.
const CARDS: &str = "example.com/cards";
const DEVICES: &str = "resource.k8s.io/v1";

/// An object whose fields are beside its metadata, with no spec.
fn without_spec(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    with(with(with(fields, "apiVersion", api_version), "kind", kind), "metadata.name", name)
}

/// Each team has a ComputeClass, a flavor and a Node of it, a queue and a Job. The witness selects a class of slow
/// machines.
pub fn compute_classes(count: usize) -> Grown {
    const CLASS: &str = "cloud.google.com/compute-class";
    let class = |name: &str, families: &[&str]| {
        let priorities: Value = families.iter().map(|family| json!({"machineFamily": family})).collect();
        object("cloud.google.com/v1", "ComputeClass", name, json!({"priorities": priorities}))
    };
    let own = |number| {
        let name = team(number);
        let labels = json!({CLASS: name, "cloud.google.com/machine-family": "c3", TYPE: "c3-standard-8"});
        let node = with(node(number, &[]), "metadata.labels", labels);
        let queue = with_local_queue(annotated(queue(number, &[&name], 64), BASELINE, "gcp/c3"));
        let others = [class(&name, &["c4", "c3"]), flavor(&name, json!({CLASS: name})), node, job(number, number)];
        others.into_iter().chain(queue)
    };
    let witness = [class("slow", &["e2"]), with_pod(job(count, 0), "nodeSelector", json!({CLASS: "slow"}))];
    Grown::new((0..count).flat_map(own)).witnessed_by("no-acceptable-flavor", witness)
}

/// Each team has a Topology, a flavor and a Node in it, a queue, and a Job that needs one rack. The witness asks for a
/// level that its Topology lacks.
pub fn topologies(count: usize) -> Grown {
    const RACK: &str = "example.com/rack";
    const HOST: &str = "kubernetes.io/hostname";
    let within = |level: &str, job| {
        with(job, "spec.template.metadata.annotations", json!({"kueue.x-k8s.io/podset-required-topology": level}))
    };
    let own = |number| {
        let name = team(number);
        let labels = json!({FAMILY: FAST[number % FAST.len()], "team": name});
        let others = [
            kueue("Topology", &name, json!({"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOST}]})),
            with(flavor(&name, labels), "spec.topologyName", name.as_str()),
            node(number, &[("team", &name), (RACK, &format!("r{number}")), (HOST, &format!("n{number}"))]),
            within(RACK, job(number, number)),
        ];
        others.into_iter().chain(with_local_queue(queue(number, &[&name], 64)))
    };
    Grown::new((0..count).flat_map(own)).witnessed_by(UNADMITTABLE, [within("example.com/row", job(count, count - 1))])
}

/// One queue that covers [`CARDS`] too, and a Configuration with these settings for resources.
fn with_cards(resources: Value) -> Grown {
    let mut queue = queue(0, &FAST, 64);
    let cards = builders::resource_group(&["cards"], &[(CARDS, "64")]);
    queue["spec"]["resourceGroups"].as_array_mut().unwrap().push(cards);
    let configuration = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "integrations": {"frameworks": ["batch/job"]},
        "resources": resources,
    });
    fast_flavors().and([flavor("cards", json!({})), configuration]).and(with_local_queue(queue))
}

fn card_model(number: usize) -> String {
    format!("example.com/model-{number}")
}

/// Adds a Job for each model of card. The witness asks for more of the last model than the queue has cards.
fn with_card_jobs(cluster: Grown, count: usize) -> Grown {
    cluster
        .and_each(count, |number| [requesting(job(number, 0), &card_model(number), "1")])
        .witnessed_by(UNADMITTABLE, [requesting(job(count, 0), &card_model(count - 1), "65")])
}

/// A cluster has one Configuration, so what grows is its list of transformations.
pub fn configuration(count: usize) -> Grown {
    let to_cards = |number| json!({"input": card_model(number), "strategy": "Replace", "outputs": {CARDS: 1}});
    with_card_jobs(with_cards(json!({"transformations": Value::from_iter((0..count).map(to_cards))})), count)
}

/// DeviceClasses that each provide an extended resource, and are all counted as cards.
pub fn device_classes(count: usize) -> Grown {
    let names = Value::from_iter((0..count).map(team));
    let class =
        |number| object(DEVICES, "DeviceClass", &team(number), json!({"extendedResourceName": card_model(number)}));
    let cluster = with_cards(json!({"deviceClassMappings": [{"name": CARDS, "deviceClassNames": names}]}));
    with_card_jobs(cluster.and((0..count).map(class)), count)
}

/// The witness's template claims more cards than the queue has.
pub fn resource_claim_templates(count: usize) -> Grown {
    let claiming = |number, cards: usize| {
        let requests = json!([{"name": "card", "exactly": {"deviceClassName": "card", "count": cards}}]);
        let spec = json!({"spec": {"devices": {"requests": requests}}});
        let claims = json!([{"name": "card", "resourceClaimTemplateName": team(number)}]);
        let template = in_namespace(object(DEVICES, "ResourceClaimTemplate", &team(number), spec), "default");
        [template, with_pod(job(number, 0), "resourceClaims", claims)]
    };
    with_cards(json!({"deviceClassMappings": [{"name": CARDS, "deviceClassNames": ["card"]}]}))
        .and([object(DEVICES, "DeviceClass", "card", json!({}))])
        .and_each(count, |number| claiming(number, 1))
        .witnessed_by(UNADMITTABLE, claiming(count, 65))
}

/// The witness names a class that does not exist.
pub fn workload_priority_classes(count: usize) -> Grown {
    let class =
        |number| without_spec(builders::KUEUE, "WorkloadPriorityClass", &team(number), json!({"value": number}));
    let job = |number| {
        let mut job = job(number, 0);
        job["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = team(number).into();
        job
    };
    one_queue().and_each(count, |number| [class(number), job(number)]).witnessed_by(UNADMITTABLE, [job(count)])
}

/// Every other Job names no class, and so gets the global default. The witness names a class that does not exist.
pub fn priority_classes(count: usize) -> Grown {
    let class = |number| {
        let fields = json!({"value": number, "globalDefault": number == 0});
        without_spec("scheduling.k8s.io/v1", "PriorityClass", &team(number), fields)
    };
    let naming = |number| with_pod(job(number, 0), "priorityClassName", team(number));
    one_queue()
        .and_each(count, |number| [class(number), if number % 2 == 0 { naming(number) } else { job(number, 0) }])
        .witnessed_by(UNADMITTABLE, [naming(count)])
}

/// A LimitRange and a Job in each namespace. The witness's LimitRange allows fewer CPUs than its Job requests.
pub fn limit_ranges(count: usize) -> Grown {
    let namespace = |number, most_cpus: usize| {
        let limits = json!([{"type": "Container", "default": {"memory": "2Gi"}, "max": {"cpu": most_cpus}}]);
        let range = object("v1", "LimitRange", "limits", json!({"limits": limits}));
        let inside = [range, builders::local_queue("q0", "q0"), job(number, 0)];
        [builders::namespace(&team(number))].into_iter().chain(inside.map(|object| in_namespace(object, &team(number))))
    };
    one_queue().and_each(count, |number| namespace(number, 8)).witnessed_by(UNADMITTABLE, namespace(count, 1))
}

/// The overhead of the witness's class is more than the queue's quota.
pub fn runtime_classes(count: usize) -> Grown {
    let class_and_job = |number, cpus: &str| {
        let fields = json!({"handler": "kata", "overhead": {"podFixed": {"cpu": cpus}}});
        let class = without_spec("node.k8s.io/v1", "RuntimeClass", &team(number), fields);
        [class, with_pod(job(number, 0), "runtimeClassName", team(number))]
    };
    one_queue()
        .and_each(count, |number| class_and_job(number, "250m"))
        .witnessed_by(UNADMITTABLE, class_and_job(count, "63"))
}

/// A queue with an AdmissionCheck of its own, whose parameters are the object of this kind and the team's name.
fn checked_queue(number: usize, controller: &str, kind: &str) -> impl Iterator<Item = Value> + use<> {
    let name = team(number);
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": kind, "name": name});
    let spec = json!({"controllerName": format!("kueue.x-k8s.io/{controller}"), "parameters": parameters});
    let queue = with(queue(number, &FAST, 64), "spec.admissionChecksStrategy.admissionChecks", json!([{"name": name}]));
    [kueue("AdmissionCheck", &name, spec)].into_iter().chain(with_local_queue(queue))
}

/// The witness's check names a config that does not exist.
pub fn provisioning_request_configs(count: usize) -> Grown {
    const KIND: &str = "ProvisioningRequestConfig";
    let spec = json!({"provisioningClassName": "check-capacity.autoscaling.x-k8s.io"});
    let queue = |number| checked_queue(number, "provisioning-request", KIND);
    fast_flavors()
        .and_each(count, |number| queue(number).chain([kueue(KIND, &team(number), spec.clone())]))
        .witnessed_by(MISSING, queue(count))
}

/// Queues whose MultiKueueConfigs each name the worker that `worker_of` picks, among `workers` that exist. The
/// witness's names one that does not.
fn multikueue(count: usize, workers: usize, worker_of: fn(usize) -> usize) -> Grown {
    const KIND: &str = "MultiKueueConfig";
    let worker = |number| {
        let source = json!({"kubeConfig": {"locationType": "Secret", "location": format!("w{number}")}});
        kueue("MultiKueueCluster", &format!("w{number}"), json!({"clusterSource": source}))
    };
    let sending = |number, worker: usize| {
        let config = kueue(KIND, &team(number), json!({"clusters": [format!("w{worker}")]}));
        checked_queue(number, "multikueue", KIND).chain([config])
    };
    fast_flavors()
        .and((0..workers).map(worker))
        .and_each(count, |number| sending(number, worker_of(number)))
        .witnessed_by(MISSING, sending(count, workers))
}

pub fn multikueue_configs(count: usize) -> Grown {
    multikueue(count, 3, |number| number % 3)
}

pub fn multikueue_clusters(count: usize) -> Grown {
    multikueue(count, count, |number| number)
}

/// Each team has a Node, a DaemonSet that runs only there, and a Job. One more DaemonSet runs everywhere, and leaves no
/// room for the witness.
pub fn daemon_sets(count: usize) -> Grown {
    let daemon_set = |name: &str, selector: Value| {
        let pod = with(builders::pod_spec(json!({"cpu": "1"})), "nodeSelector", selector);
        in_namespace(object("apps/v1", "DaemonSet", name, json!({"template": {"spec": pod}})), "default")
    };
    let own = |number| {
        let name = team(number);
        let node = with(node(number, &[]), "metadata.labels", json!({TYPE: "c6i.2xlarge", "team": name}));
        [node, daemon_set(&name, json!({"team": name})), job(number, 0)]
    };
    Grown::new([flavor("c6i", json!({TYPE: "c6i.2xlarge"})), daemon_set("everywhere", json!({}))])
        .and(with_local_queue(queue(0, &["c6i"], 8)))
        .and_each(count, own)
        .witnessed_by("pod-fits-no-node", [requesting(job(count, 0), "cpu", "7500m")])
}
