//! Workloads through both webhooks, from review to stored object.

mod accelerators;
mod audit_mode;
mod cloud_names;
mod compute_classes;
mod cpu_features;
mod creation;
mod gpus;
mod joining;
mod kind_cases;
mod kinds;
mod kueue_settings;
mod limits;
mod missing_queue;
mod newer_cpus;
mod node_pools;
mod platforms;
mod previous_release;
mod provisioners;
mod quota;
mod racks;
mod tenants;
mod updates;

use serde_json::{Value, json};

use crate::dev::builders::{self, BASELINE, FAMILY, QUEUE_LABEL as QUEUE, TYPE, annotated, flavor, kueue, node};
use crate::dev::testing::{cluster_of, mutated, validated, value};
use crate::finding::{Finding, Severity};
use crate::placement::tests::model;
use crate::snapshot::Snapshot;

const ALLOWED: &str = "flavorguard.dev/allowed-flavors";
const FEATURES: &str = "flavorguard.dev/cpu-features";
const APPLIED: &str = "flavorguard.dev/applied";
const ROLE: &str = "kueue.x-k8s.io/role-hash";
const TERMS: &str = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

/// A ClusterQueue over these flavors, and a LocalQueue of the same name.
fn queues(name: &str, flavors: &[&str], baseline: Option<&str>) -> [Value; 2] {
    let group = builders::resource_group(flavors, &[("cpu", "64"), ("memory", "256Gi"), ("nvidia.com/gpu", "8")]);
    let mut queue = builders::cluster_queue(name, &[group]);
    if let Some(baseline) = baseline {
        queue = annotated(queue, BASELINE, baseline);
    }
    [queue, builders::local_queue(name, name)]
}

/// A cluster with `flavors`, a queue `batch` that lists them under the baseline c6i, and the objects in `others`.
fn batch(flavors: &[Value], others: &[Value]) -> Snapshot {
    let names: Vec<&str> = flavors.iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap()).collect();
    cluster_of(flavors.iter().cloned().chain(queues("batch", &names, Some("c6i"))).chain(others.iter().cloned()))
}

/// The cluster of [`batch`], with a flavor for each of the families m5, c6i and c7a.
fn by_family(others: &[Value]) -> Snapshot {
    batch(&["m5", "c6i", "c7a"].map(|name| flavor(name, json!({FAMILY: name}))), others)
}

fn job() -> Value {
    builders::queued(builders::job("render", builders::pod_spec(json!({"cpu": 1}))), "batch")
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
    let requirements =
        terms(job).first().and_then(|term| term["matchExpressions"].as_array().cloned()).unwrap_or_default();
    let found = requirements.iter().find(|each| each["key"] == key && each["operator"] == operator);
    found.map(|requirement| serde_json::from_value(requirement["values"].clone()).unwrap()).unwrap_or_default()
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

/// Sends `object` through both webhooks. Returns the object as it would be stored, and the findings on it.
fn admit(object: &Value, old: Option<&Value>, cluster: &Snapshot) -> (Value, Vec<Finding>) {
    let stored = mutated(object, old, cluster);
    let findings = validated(&stored, old, cluster);
    (stored, findings)
}

/// Whether the scheduler would let a stored Job's pods onto a node with these labels.
fn runs_on(job: &Value, labels: &Value) -> bool {
    model::schedules(&job["spec"]["template"]["spec"], &serde_json::from_value(labels.clone()).unwrap())
}

/// Whether Kueue would give a stored Job a flavor with these node labels.
fn may_get(job: &Value, flavor_labels: &Value) -> bool {
    let labels: model::ModelLabels = serde_json::from_value(flavor_labels.clone()).unwrap();
    model::kueue_picks(&job["spec"]["template"]["spec"], &labels, &labels.keys().collect::<Vec<_>>())
}

/// A cluster with a flavor for each set of labels, a queue `batch` that lists them, these Nodes and `others`.
fn fleet(flavors: &[Value], nodes: &[&Value], others: &[Value]) -> Snapshot {
    let names: Vec<String> = (0..flavors.len()).map(|index| format!("f{index}")).collect();
    let flavors = names.iter().zip(flavors).map(|(name, labels)| flavor(name, labels.clone()));
    let nodes = nodes.iter().enumerate().map(|(index, labels)| node(&format!("n{index}"), (*labels).clone()));
    let queues = queues("batch", &Vec::from_iter(names.iter().map(String::as_str)), None);
    cluster_of(flavors.chain(nodes).chain(queues).chain(others.iter().cloned()))
}

/// A queue `batch` over these flavors, with quota for no accelerator.
fn cpu_queue(flavors: &[&str]) -> Value {
    builders::cluster_queue("batch", &[builders::resource_group(flavors, &[("cpu", "64")])])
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
