//! The objects that the grown clusters are made of.

use serde_json::{Value, json};

use super::Grown;
use crate::harness::builders::{self, BASELINE, FAMILY, TYPE, annotated, flavor, in_namespace, queued};

/// Families that meet the baseline c6i.
pub const FAST: [&str; 8] = ["m7a", "c7a", "m7i", "c7i", "m6a", "c6a", "m6i", "c6i"];

/// A flavor for each of the [`FAST`] families.
pub fn fast_flavors() -> Grown {
    Grown::new(FAST.map(|family| flavor(family, json!({FAMILY: family}))))
}

/// The fast flavors in the one queue `q0`.
pub fn one_queue() -> Grown {
    fast_flavors().and(with_local_queue(queue(0, &FAST, 64)))
}

/// Returns `object` with `value` at `path`, a list of keys with dots between them.
pub fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut object, |parent, key| &mut parent[key]) = value.into();
    object
}

/// Resource groups that give each flavor this many CPUs, and 4 GiB for each.
pub fn quota(flavors: &[&str], cpus: usize) -> Value {
    let resources =
        json!([{"name": "cpu", "nominalQuota": cpus}, {"name": "memory", "nominalQuota": format!("{}Gi", 4 * cpus)}]);
    let flavors: Value = flavors.iter().map(|name| json!({"name": name, "resources": resources})).collect();
    json!([{"coveredResources": ["cpu", "memory"], "flavors": flavors}])
}

/// A ClusterQueue with the baseline c6i, named `q` and its number.
pub fn queue(number: usize, flavors: &[&str], cpus: usize) -> Value {
    let spec = json!({"namespaceSelector": {}, "resourceGroups": quota(flavors, cpus)});
    annotated(builders::kueue("ClusterQueue", &format!("q{number}"), spec), BASELINE, "c6i")
}

/// A ClusterQueue, and a LocalQueue of the same name for it.
pub fn with_local_queue(queue: Value) -> [Value; 2] {
    let name = queue["metadata"]["name"].as_str().unwrap();
    let local = in_namespace(builders::local_queue(name, name), "default");
    [queue, local]
}

/// A Job of one pod with 2 CPUs, named `j` and its number, in the queue of the other number.
pub fn job(number: usize, queue: usize) -> Value {
    let container = json!({"name": "c", "image": "x", "resources": {"requests": {"cpu": "2", "memory": "1Gi"}}});
    let job = builders::job(&format!("j{number}"), json!({"restartPolicy": "Never", "containers": [container]}));
    let job = with(with(job, "spec.suspend", true), "metadata.annotations", json!({}));
    in_namespace(queued(job, &format!("q{queue}")), "default")
}

/// Returns `job` with one more field in the spec of its pod.
pub fn with_pod(job: Value, field: &str, value: impl Into<Value>) -> Value {
    with(job, &format!("spec.template.spec.{field}"), value)
}

/// Returns `job` with a request, and a limit to match, for `resource`.
pub fn requesting(mut job: Value, resource: &str, amount: &str) -> Value {
    for side in ["requests", "limits"] {
        job["spec"]["template"]["spec"]["containers"][0]["resources"][side][resource] = amount.into();
    }
    job
}

/// A Node of 8 CPUs, named `n` and its number, in one of the fast families. It has `labels` too.
pub fn node(number: usize, labels: &[(&str, &str)]) -> Value {
    let family = FAST[number % FAST.len()];
    let mut all = json!({FAMILY: family, TYPE: format!("{family}.2xlarge")});
    labels.iter().for_each(|(key, value)| all[key] = (*value).into());
    let node = with(builders::node(&format!("n{number}"), all), "spec.taints", json!([]));
    with(node, "status.allocatable", json!({"cpu": "8", "memory": "32Gi", "pods": "110"}))
}

/// One team's NodePool, which can launch most of the recent x86 types.
pub fn node_pool(number: usize) -> Value {
    let requirements = json!([
        {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m", "r"]},
        {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["5"]},
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot", "on-demand"]},
    ]);
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "d"});
    let template = json!({
        "metadata": {"labels": {"team": team(number)}},
        "spec": {"nodeClassRef": class, "requirements": requirements},
    });
    builders::object("karpenter.sh/v1", "NodePool", &format!("p{number}"), json!({"template": template}))
}

pub fn team(number: usize) -> String {
    format!("t{number}")
}
