//! The Kubernetes objects that stand for a generated cluster and workload.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Amounts, CLAIMED, CREDITS, Cluster, Expression, FPGA, Flavor, Kind, Level, Node, OWN_CPU, PodSet, TopologyRequest,
    Work,
};

const BASELINE: &str = "flavorguard.dev/cpu-baseline";
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// The name of the DeviceClass, of its driver, and of the template by which pods claim one of its devices.
const DEVICE_CLASS: &str = "device.example.com";
/// The label that holds the index of a Pod's pod set in its [`Work`].
pub const POD_SET_LABEL: &str = "example.com/pod-set";

/// flavorguard refuses such queues by default, and admins make exceptions, so workloads do meet them.
const EXCEPTIONS: &str = "flavor-below-baseline: generated\nflavor-conflict: generated\nimpossible-flavor: generated";

/// The part of Kueue's Configuration that the generated workloads count on.
pub fn kueue_settings() -> Value {
    json!({
        "integrations": {"frameworks": ["batch/job", "pod", "jobset.x-k8s.io/jobset"]},
        "resources": {
            "transformations": [{"input": FPGA, "strategy": "Replace", "outputs": {CREDITS: "1"}}],
            "deviceClassMappings": [{"name": CLAIMED, "deviceClassNames": [DEVICE_CLASS]}],
        },
    })
}

/// The ConfigMap in which Kueue's releases keep their Configuration. `version` is that of Kueue's API.
pub fn kueue_config_map(version: &str) -> Value {
    let mut configuration = kueue_settings();
    configuration["apiVersion"] = format!("config.kueue.x-k8s.io/{version}").into();
    configuration["kind"] = "Configuration".into();
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "kueue-system", "name": "kueue-manager-config"},
        "data": {"controller_manager_config.yaml": configuration.to_string()},
    })
}

/// The cluster's objects, each after those that it refers to.
pub fn cluster(cluster: &Cluster, version: &str) -> Vec<Value> {
    let with_baseline = |mut object: Value, here: Level| {
        if let Some((level, baseline)) = &cluster.baseline
            && *level == here
        {
            object["metadata"]["annotations"][BASELINE] = baseline.as_str().into();
        }
        object
    };
    let name = &cluster.name;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let mut objects = vec![with_baseline(namespace, Level::Namespace)];
    let own_cpus: BTreeSet<_> = cluster.nodes.iter().filter_map(|node| node.labels.get(OWN_CPU)).collect();
    objects.extend(own_cpus.into_iter().map(|family| machine_family(family)));
    objects.extend(cluster.nodes.iter().map(node));
    objects.extend(cluster.nodes.iter().filter_map(resource_slice));
    if cluster.has(CLAIMED) {
        objects.extend([device_object("DeviceClass", DEVICE_CLASS, json!({})), claim_template(name)]);
    }
    for each in cluster.flavors() {
        if !each.topology.is_empty() {
            let levels: Value = each.topology.iter().map(|label| json!({"nodeLabel": label})).collect();
            objects.push(kueue(version, "Topology", &each.name, json!({"levels": levels})));
        }
        objects.push(flavor(each, version));
    }
    if has_cohort(cluster) {
        objects.push(cluster_queue(cluster, true, version));
    }
    objects.push(with_baseline(cluster_queue(cluster, false, version), Level::ClusterQueue));
    objects.push(with_baseline(local_queue(cluster, name, version), Level::LocalQueue));
    objects
}

fn machine_family(like: &str) -> Value {
    json!({
        "apiVersion": "flavorguard.dev/v1alpha1",
        "kind": "MachineFamily",
        "metadata": {"name": format!("own-{like}")},
        "spec": {"like": like, "nodeSelector": {OWN_CPU: like}},
    })
}

pub fn local_queue(cluster: &Cluster, namespace: &str, version: &str) -> Value {
    let mut queue = kueue(version, "LocalQueue", &cluster.name, json!({"clusterQueue": cluster.name}));
    queue["metadata"]["namespace"] = namespace.into();
    queue
}

pub fn claim_template(namespace: &str) -> Value {
    let request = json!({"name": "device", "exactly": {"deviceClassName": DEVICE_CLASS}});
    let spec = json!({"spec": {"devices": {"requests": [request]}}});
    let mut template = device_object("ResourceClaimTemplate", DEVICE_CLASS, spec);
    template["metadata"]["namespace"] = namespace.into();
    template
}

fn resource_slice(node: &Node) -> Option<Value> {
    let devices: Value = (0..*node.allocatable.get(CLAIMED)?).map(|n| json!({"name": format!("device-{n}")})).collect();
    let pool = json!({"name": node.name, "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": DEVICE_CLASS, "nodeName": node.name, "pool": pool, "devices": devices});
    Some(device_object("ResourceSlice", &node.name, spec))
}

fn device_object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn kueue(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("kueue.x-k8s.io/{version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn taint() -> Value {
    json!([{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}])
}

fn toleration() -> Value {
    json!([{"key": "dedicated", "operator": "Equal", "value": "batch", "effect": "NoSchedule"}])
}

fn quantity(resource: &str, amount: u64) -> String {
    match resource {
        "cpu" => format!("{amount}m"),
        "memory" => format!("{amount}Mi"),
        _ => amount.to_string(),
    }
}

fn quantities(amounts: &Amounts) -> Value {
    amounts
        .iter()
        .filter(|(resource, _)| *resource != CLAIMED)
        .map(|(resource, amount)| (resource, quantity(resource, *amount)))
        .collect()
}

fn node(node: &Node) -> Value {
    let mut allocatable = quantities(&node.allocatable);
    allocatable["pods"] = "29".into();
    let mut capacity = allocatable.clone();
    capacity["cpu"] = node.machine.vcpus.to_string().into();
    capacity["memory"] = quantity("memory", node.machine.memory_mib()).into();
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": node.labels},
        "spec": if node.is_tainted { json!({"taints": taint()}) } else { json!({}) },
        "status": {"capacity": capacity, "allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn flavor(flavor: &Flavor, version: &str) -> Value {
    let mut object = kueue(version, "ResourceFlavor", &flavor.name, json!({"nodeLabels": flavor.labels}));
    if flavor.declares_taint {
        object["spec"]["nodeTaints"] = taint();
    }
    if flavor.tolerates_taint {
        object["spec"]["tolerations"] = toleration();
    }
    if !flavor.topology.is_empty() {
        object["spec"]["topologyName"] = flavor.name.as_str().into();
    }
    if !flavor.families.is_empty() {
        object["metadata"]["annotations"]["flavorguard.dev/instance-families"] = flavor.families.join(",").into();
    }
    object
}

fn has_cohort(cluster: &Cluster) -> bool {
    cluster.flavors().any(|flavor| !flavor.lent.is_empty())
}

/// The queue that workloads are sent to or, with `is_lender`, the idle one from which it borrows.
fn cluster_queue(cluster: &Cluster, is_lender: bool, version: &str) -> Value {
    let quota = |flavor: &Flavor, resource: &String| {
        let amounts = if is_lender { &flavor.lent } else { &flavor.quota };
        let amount = amounts.get(resource).copied().unwrap_or(0);
        let mut quota = json!({"name": resource, "nominalQuota": quantity(resource, amount)});
        if flavor.may_not_borrow && !is_lender {
            quota["borrowingLimit"] = "0".into();
        }
        quota
    };
    let mut groups = Vec::new();
    for group in &cluster.groups {
        let quotas = |flavor| group.resources.iter().map(|resource| quota(flavor, resource)).collect::<Value>();
        let flavors: Value =
            group.flavors.iter().map(|flavor| json!({"name": flavor.name, "resources": quotas(flavor)})).collect();
        groups.push(json!({"coveredResources": group.resources, "flavors": flavors}));
    }
    let name = if is_lender { format!("{}-lender", cluster.name) } else { cluster.name.clone() };
    let mut queue = kueue(version, "ClusterQueue", &name, json!({"namespaceSelector": {}, "resourceGroups": groups}));
    queue["metadata"]["annotations"]["flavorguard.dev/ignore"] = EXCEPTIONS.into();
    if has_cohort(cluster) {
        queue["spec"][if version == "v1beta1" { "cohort" } else { "cohortName" }] = cluster.name.as_str().into();
    }
    queue
}

/// The objects that a user creates, in order, each with the index of the pod set that it is for.
pub fn work(work: &Work, cluster: &Cluster, namespace: &str, version: &str) -> Vec<(usize, Value)> {
    let first = &work.pod_sets[0];
    let mut objects = match work.kind {
        Kind::Job => vec![(0, job(&work.name, first))],
        Kind::Pod => vec![(0, pod(&work.name, 0, first))],
        Kind::PodGroup => pod_group(work),
        Kind::JobSet => vec![(0, job_set(work))],
        Kind::Prebuilt { repeats_annotations } => {
            let pod_set = json!({"name": "main", "count": first.count, "template": {"spec": pod_spec(first)}});
            let spec = json!({"queueName": cluster.name, "podSets": [pod_set]});
            let mut workload = kueue(version, "Workload", &work.name, spec);
            if repeats_annotations {
                annotate(&mut workload, first);
            }
            let mut job = job(&work.name, first);
            job["metadata"]["labels"]["kueue.x-k8s.io/prebuilt-workload-name"] = work.name.as_str().into();
            vec![(0, workload), (0, job)]
        }
    };
    for (_, object) in &mut objects {
        object["metadata"]["namespace"] = namespace.into();
        if object["kind"] != "Workload" {
            object["metadata"]["labels"][QUEUE_LABEL] = cluster.name.as_str().into();
        }
    }
    objects
}

fn job(name: &str, pod_set: &PodSet) -> Value {
    let mut template = template(0, pod_set);
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}});
    annotate(if pod_set.annotates_template { &mut template } else { &mut job }, pod_set);
    job["spec"] = json!({"parallelism": pod_set.count, "completions": pod_set.count, "template": template});
    job
}

pub fn replicated_job_name(index: usize) -> String {
    format!("set-{index}")
}

fn job_set(work: &Work) -> Value {
    let replicated_job = |(index, pod_set): (usize, &PodSet)| {
        let mut template = template(index, pod_set);
        annotate(&mut template, pod_set);
        let spec = json!({"parallelism": pod_set.count, "completions": pod_set.count, "template": template});
        json!({"name": replicated_job_name(index), "replicas": 1, "template": {"spec": spec}})
    };
    let jobs: Value = work.pod_sets.iter().enumerate().map(replicated_job).collect();
    json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": work.name},
        "spec": {"replicatedJobs": jobs},
    })
}

/// The Jobs that JobSet's operator would make of a stored JobSet.
pub fn jobs_of(job_set: &Value) -> Vec<Value> {
    let metadata = &job_set["metadata"];
    let (name, uid) = (metadata["name"].as_str().unwrap(), &metadata["uid"]);
    let owner =
        json!({"apiVersion": job_set["apiVersion"], "kind": "JobSet", "name": name, "uid": uid, "controller": true});
    let job = |replicated: &Value| {
        let name = format!("{name}-{}", replicated["name"].as_str().unwrap());
        let metadata = json!({"name": name, "namespace": metadata["namespace"], "ownerReferences": [owner]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": replicated["template"]["spec"]})
    };
    job_set["spec"]["replicatedJobs"].as_array().unwrap().iter().map(job).collect()
}

fn pod(name: &str, index: usize, pod_set: &PodSet) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod"});
    json_patch::merge(&mut pod, &template(index, pod_set));
    pod["metadata"]["name"] = name.into();
    annotate(&mut pod, pod_set);
    pod
}

fn pod_group(work: &Work) -> Vec<(usize, Value)> {
    let total: u64 = work.pod_sets.iter().map(|pod_set| pod_set.count).sum();
    let mut members = Vec::new();
    for (index, pod_set) in work.pod_sets.iter().enumerate() {
        for _ in 0..pod_set.count {
            let mut member = pod(&format!("{}-{}", work.name, members.len()), index, pod_set);
            member["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = work.name.as_str().into();
            member["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = total.to_string().into();
            members.push((index, member));
        }
    }
    members
}

fn annotate(object: &mut Value, pod_set: &PodSet) {
    if let Some(feature) = &pod_set.cpu_feature {
        object["metadata"]["annotations"]["flavorguard.dev/cpu-features"] = feature.as_str().into();
    }
    if let Some(baseline) = &pod_set.gpu_baseline {
        object["metadata"]["annotations"]["flavorguard.dev/gpu-baseline"] = baseline.as_str().into();
    }
    if let Some(baseline) = &pod_set.baseline {
        object["metadata"]["annotations"][BASELINE] = baseline.as_str().into();
    }
    if !pod_set.allowed_flavors.is_empty() {
        object["metadata"]["annotations"]["flavorguard.dev/allowed-flavors"] = pod_set.allowed_flavors.join(",").into();
    }
}

fn template(index: usize, pod_set: &PodSet) -> Value {
    let mut template = json!({"metadata": {"labels": {POD_SET_LABEL: index.to_string()}}, "spec": pod_spec(pod_set)});
    if let Some(request) = &pod_set.topology {
        let (mode, value) = match request {
            TopologyRequest::Required(level) => ("required", level.as_str()),
            TopologyRequest::Preferred(level) => ("preferred", level.as_str()),
            TopologyRequest::Unconstrained => ("unconstrained", "true"),
        };
        template["metadata"]["annotations"][format!("kueue.x-k8s.io/podset-{mode}-topology")] = value.into();
    }
    template
}

fn pod_spec(pod_set: &PodSet) -> Value {
    let mut devices = pod_set.requests.clone();
    devices.retain(|resource, _| resource.contains('/'));
    // The API server's defaults are spelled out, since Kueue demands that a prebuilt Workload have its Job's containers.
    let container = json!({
        "name": "main",
        "image": "work:1",
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "resources": {"requests": quantities(&pod_set.requests), "limits": quantities(&devices)},
    });
    let mut spec = json!({"restartPolicy": "Never", "containers": [container]});
    if pod_set.needs(CLAIMED) {
        spec["resourceClaims"] = json!([{"name": "device", "resourceClaimTemplateName": DEVICE_CLASS}]);
        spec["containers"][0]["resources"]["claims"] = json!([{"name": "device"}]);
    }
    if pod_set.tolerates_taint {
        spec["tolerations"] = toleration();
    }
    if !pod_set.node_selector.is_empty() {
        spec["nodeSelector"] = json!(pod_set.node_selector);
    }
    if !pod_set.terms.is_empty() {
        let term = |term: &Vec<_>| json!({"matchExpressions": term.iter().map(expression).collect::<Value>()});
        spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
            pod_set.terms.iter().map(term).collect();
    }
    spec
}

fn expression(expression: &Expression) -> Value {
    match expression {
        Expression::In(key, value) => json!({"key": key, "operator": "In", "values": [value]}),
        Expression::NotIn(key, value) => json!({"key": key, "operator": "NotIn", "values": [value]}),
        Expression::Exists(key) => json!({"key": key, "operator": "Exists"}),
    }
}
