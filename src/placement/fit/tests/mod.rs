//! Which flavors have a fitting node, and what the affinity and the findings make of that.

mod cases;
mod indirect_groups;
mod machines;
mod sizes;
mod topology;

use serde_json::{Value, json};

use crate::dev::builders::{
    self, BASELINE, FAMILY, GPU, TYPE, annotated, cluster_queue, flavor, local_queue, resource_group,
};
use crate::dev::testing;
use crate::finding::Severity;
use crate::placement::tests::model::{ModelLabels, kueue_picks};
use crate::placement::{Arrival, Guard, Outcome, Placement, read_workload};
use crate::workload::WorkloadKind;

const ALLOWED: &str = "flavorguard.dev/allowed-flavors";
const FAMILIES: &str = "flavorguard.dev/instance-families";
const HOST: &str = "kubernetes.io/hostname";

/// What becomes of a Job.
struct Answer {
    is_changed: bool,
    /// The flavors that the Job's stored affinity makes Kueue skip, by the separate model of Kueue.
    excluded: Vec<String>,
    eligible: Vec<String>,
    /// Each finding, as `rule: message`, with `deny` before a denial.
    findings: Vec<String>,
    help: String,
}

impl Answer {
    fn of(objects: &[Value], job: &Value) -> Self {
        let cluster = testing::cluster_of(objects.to_vec());
        let stored = testing::mutated(job, None, &cluster);
        assert_eq!(testing::mutated(&stored, None, &cluster), stored);
        let is_excluded = |flavor: &Value| {
            let labels: ModelLabels = serde_json::from_value(flavor["spec"]["nodeLabels"].clone()).unwrap();
            !kueue_picks(&stored["spec"]["template"]["spec"], &labels, &Vec::from_iter(labels.keys()))
        };
        let flavors = objects.iter().filter(|object| object["kind"] == "ResourceFlavor");
        let mut excluded: Vec<String> = Vec::new();
        for flavor in flavors {
            // A later flavor replaces an earlier one of the same name.
            let name = flavor["metadata"]["name"].as_str().unwrap();
            excluded.retain(|earlier| earlier != name);
            excluded.extend(is_excluded(flavor).then(|| name.to_owned()));
        }

        let kind = WorkloadKind::of("batch/v1", "Job").unwrap();
        let workload = read_workload(kind, &stored.to_string(), "default", &cluster).unwrap();
        let placement = Placement::decide(Guard::of(&workload, Arrival::Manifest, &cluster), &cluster);
        let outcomes = placement.outcomes(&cluster);
        let eligible = outcomes[0].flavors().filter(|flavor| flavor.outcome == Outcome::Eligible);

        let findings = testing::validated(&stored, None, &cluster);
        let line = |finding: &crate::finding::Finding| {
            let prefix = if finding.severity == Severity::Deny { "deny " } else { "" };
            format!("{prefix}{}: {}", finding.rule, finding.message)
        };
        Self {
            is_changed: stored != *job,
            excluded,
            eligible: eligible.map(|flavor| flavor.candidate.name().to_string()).collect(),
            findings: findings.iter().map(line).collect(),
            help: findings.iter().map(|finding| finding.help.to_string()).collect(),
        }
    }

    #[track_caller]
    fn assert(&self, excluded: &[&str], eligible: &[&str], findings: &[&str]) {
        assert_eq!(self.excluded, excluded, "{:#?}", self.findings);
        assert_eq!(self.eligible, eligible, "{:#?}", self.findings);
        assert_eq!(self.findings.len(), findings.len(), "{:#?}", self.findings);
        for (finding, part) in std::iter::zip(&self.findings, findings) {
            assert!(finding.contains(part) && finding.starts_with("deny") == part.starts_with("deny"), "{finding}");
        }
    }
}

fn with(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}

/// A Node of the pool with this name, with 16 cpu.
fn node(pool: &str, instance_type: &str) -> Value {
    let name = format!("{pool}-{instance_type}");
    let node = builders::node(&name, json!({"pool": pool, TYPE: instance_type, HOST: name}));
    with(node, json!({"status": {"allocatable": {"cpu": 16, "memory": "30Gi"}}}))
}

fn fast(pool: &str) -> Value {
    node(pool, "c6i.4xlarge")
}

fn sized(node: Value, allocatable: Value) -> Value {
    with(node, json!({"status": {"allocatable": allocatable}}))
}

fn labelled(node: Value, labels: Value) -> Value {
    with(node, json!({"metadata": {"labels": labels}}))
}

fn tainted(node: Value, key: &str) -> Value {
    with(node, json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))
}

fn pool_flavor(name: &str) -> Value {
    flavor(name, json!({"pool": name}))
}

fn queues(groups: &[Value]) -> Vec<Value> {
    vec![cluster_queue("batch", groups), local_queue("batch", "batch")]
}

fn cpu_group(flavors: &[&str]) -> Value {
    resource_group(flavors, &[("cpu", "64"), ("memory", "256Gi")])
}

/// A queue over the flavors `a` and `b`, and a Node of `b` that fits every pod here. `more` may replace any of them.
fn cluster(more: &[Value]) -> Vec<Value> {
    let roomy = labelled(sized(fast("b"), json!({"cpu": 64, "memory": "128Gi"})), json!({"disk": "ssd"}));
    [&queues(&[cpu_group(&["a", "b"])]), &[pool_flavor("a"), pool_flavor("b"), roomy][..], more].concat()
}

/// A Job of 4 cpu with no baseline, whose pod spec also has what `pod` has.
fn plain(pod: Value) -> Value {
    builders::queued(builders::job("render", with(builders::pod_spec(json!({"cpu": 4})), pod)), "batch")
}

fn guarded(pod: Value) -> Value {
    annotated(plain(pod), BASELINE, "c6i")
}

fn requesting(requests: Value) -> Value {
    builders::pod_spec(requests)
}

fn required(term: Value) -> Value {
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}})
}
