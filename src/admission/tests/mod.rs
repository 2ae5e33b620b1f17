//! Workloads through both webhooks, from review to stored object.

mod creation;
mod kinds;
mod node_pools;
mod platforms;
mod quota;
mod tenants;
mod updates;

use serde_json::{Value, json};

use crate::dev::testing::{cluster_of, mutated, validated, value};
use crate::finding::{Finding, Severity};
use crate::snapshot::Snapshot;

const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const TYPE: &str = "node.kubernetes.io/instance-type";
const QUEUE: &str = "kueue.x-k8s.io/queue-name";
const BASELINE: &str = "flavorguard.dev/cpu-baseline";
const ALLOWED: &str = "flavorguard.dev/allowed-flavors";
const APPLIED: &str = "flavorguard.dev/applied";
const TERMS: &str = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

fn kueue(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn annotated(mut object: Value, key: &str, text: &str) -> Value {
    object["metadata"]["annotations"][key] = text.into();
    object
}

fn flavor(name: &str, labels: Value) -> Value {
    kueue("ResourceFlavor", name, json!({"nodeLabels": labels}))
}

fn node(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
}

/// A ClusterQueue over these flavors, and a LocalQueue of the same name.
fn queues(name: &str, flavors: &[&str], baseline: Option<&str>) -> [Value; 2] {
    let quotas = json!([{"name": "cpu", "nominalQuota": 64}, {"name": "memory", "nominalQuota": "256Gi"}, {"name": "nvidia.com/gpu", "nominalQuota": 8}]);
    let flavors: Vec<Value> = flavors.iter().map(|name| json!({"name": name, "resources": quotas})).collect();
    let group = json!({"coveredResources": ["cpu", "memory", "nvidia.com/gpu"], "flavors": flavors});
    let queue = kueue("ClusterQueue", name, json!({"namespaceSelector": {}, "resourceGroups": [group]}));
    [
        baseline.map_or(queue.clone(), |baseline| annotated(queue, BASELINE, baseline)),
        kueue("LocalQueue", name, json!({"clusterQueue": name})),
    ]
}

/// The queue `batch` with baseline c6i over `flavors`, beside `others`.
fn batch(flavors: &[Value], others: &[Value]) -> Snapshot {
    let names: Vec<&str> = flavors.iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap()).collect();
    cluster_of(flavors.iter().cloned().chain(queues("batch", &names, Some("c6i"))).chain(others.iter().cloned()))
}

/// The same over the families m5, c6i and c7a.
fn by_family(others: &[Value]) -> Snapshot {
    batch(&["m5", "c6i", "c7a"].map(|name| flavor(name, json!({FAMILY: name}))), others)
}

fn job() -> Value {
    value(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: render, labels: {kueue.x-k8s.io/queue-name: batch}},
          spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}}",
    )
}

fn pod_spec(job: &mut Value) -> &mut Value {
    &mut job["spec"]["template"]["spec"]
}

fn with_terms(mut job: Value, terms: Value) -> Value {
    pod_spec(&mut job)["affinity"] =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    job
}

fn term(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn terms(job: &Value) -> Vec<Value> {
    job["spec"]["template"]["spec"].pointer(TERMS).and_then(Value::as_array).cloned().unwrap_or_default()
}

/// The values of the first term's first expression with this key and operator.
fn listed(job: &Value, key: &str, operator: &str) -> Vec<String> {
    let tests = terms(job).first().and_then(|term| term["matchExpressions"].as_array().cloned()).unwrap_or_default();
    let test = tests.iter().find(|test| test["key"] == key && test["operator"] == operator);
    test.map(|test| serde_json::from_value(test["values"].clone()).unwrap()).unwrap_or_default()
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

/// What is stored, and what the validator then says.
fn admit(object: &Value, old: Option<&Value>, cluster: &Snapshot) -> (Value, Vec<Finding>) {
    let stored = mutated(object, old, cluster);
    let findings = validated(&stored, old, cluster);
    (stored, findings)
}

fn denials(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().filter(|finding| finding.severity == Severity::Deny).map(|finding| finding.rule).collect()
}

/// Named cases and their findings, as text for a snapshot.
fn transcript<'a>(cases: impl IntoIterator<Item = (&'a str, Vec<Finding>)>) -> String {
    let line = |one: &Finding| {
        format!("  {} {} at {}\n    {}\n    fix: {}\n", one.severity.name(), one.rule, one.field, one.message, one.help)
    };
    let case =
        |(name, findings): (&str, Vec<Finding>)| format!("{name}\n{}", findings.iter().map(line).collect::<String>());
    cases.into_iter().map(case).collect::<Vec<_>>().join("\n")
}
