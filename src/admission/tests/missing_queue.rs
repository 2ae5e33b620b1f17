//! A workload that comes before its LocalQueue, its ClusterQueue or its flavors is told so, once.

use super::*;

fn verdicts(job: &Value, cluster: &Snapshot) -> Vec<(Severity, &'static str)> {
    admit(job, None, cluster).1.iter().map(|finding| (finding.severity, finding.rule)).collect()
}

fn with_gpu(mut job: Value) -> Value {
    pod_spec(&mut job)["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": 1});
    job
}

/// The queue `batch` over the flavors `a` and `b`, of which only those in `existing` exist.
fn with_flavors(existing: &[&str], baseline: Option<&str>) -> Snapshot {
    let flavors = existing.iter().map(|name| flavor(name, json!({"pool": name})));
    cluster_of(flavors.chain(queues("batch", &["a", "b"], baseline)))
}

#[test]
fn every_missing_link_gives_one_warning() {
    let clusters = [
        cluster_of([]),
        cluster_of([builders::local_queue("batch", "batch")]),
        with_flavors(&[], None),
        with_flavors(&[], Some("c6i")),
        with_flavors(&["a"], Some("c6i")),
    ];
    let jobs = [job(), with_gpu(job()), annotated(job(), BASELINE, "c6i"), annotated(job(), ALLOWED, "a")];
    for (index, cluster) in clusters.iter().enumerate() {
        for job in &jobs {
            assert_eq!(verdicts(job, cluster), [(Severity::Warn, "unguarded-workload")], "cluster {index}: {job}");
        }
    }
    assert_eq!(verdicts(&job(), &with_flavors(&["a", "b"], Some("c6i"))), []);
}

#[test]
fn policies_decide_which_rule_tells_of_a_missing_queue() {
    use Severity::{Deny, Warn};
    let (unguarded, unadmittable) = ("unguarded-workload", "unadmittable-workload");
    let other_queue = &queues("other", &[], Some("c6i"))[..1];
    let cases = [
        (json!({unadmittable: "Deny"}), &[][..], vec![(Deny, unadmittable)]),
        (json!({unguarded: "Ignore"}), &[], vec![(Warn, unadmittable)]),
        (json!({unguarded: "Deny"}), &[], vec![(Warn, unguarded)]),
        (json!({}), other_queue, vec![(Deny, unguarded)]),
        (json!({unguarded: "Warn"}), other_queue, vec![(Warn, unguarded)]),
        (json!({unadmittable: "Deny"}), other_queue, vec![(Deny, unguarded), (Deny, unadmittable)]),
    ];
    for (rules, others, expected) in cases {
        let policy = builders::flavor_policy("p", json!({"rules": rules}));
        assert_eq!(verdicts(&job(), &cluster_of(others.iter().cloned().chain([policy]))), expected, "{rules}");
    }
}

#[test]
fn a_move_to_a_missing_queue_is_warned_and_other_updates_are_not() {
    let cluster = cluster_of([]);
    let findings = admit(&builders::queued(job(), "later"), Some(&job()), &cluster).1;
    assert!(matches!(&findings[..], [one] if one.severity == Severity::Warn && one.message.contains("`later`")));
    assert_eq!(admit(&with_terms(job(), json!([term("zone", "In", &["x"])])), Some(&job()), &cluster).1, []);
}

#[test]
fn messages() {
    let local_queues = |names: &[&str]| cluster_of(names.iter().map(|name| builders::local_queue(name, "batch")));
    let demanding = annotated(annotated(job(), BASELINE, "c6i"), ALLOWED, "a");
    let cases = [
        ("finds no queue at all", job(), cluster_of([])),
        ("misspells its queue", job(), local_queues(&["bacth"])),
        ("finds other queues", job(), local_queues(&["research", "serving"])),
        ("has demands of its own", demanding, cluster_of([])),
        ("asks for a GPU, so that only a queue's GPU baseline would apply", with_gpu(job()), cluster_of([])),
        ("finds only its LocalQueue", job(), local_queues(&["batch"])),
        ("finds no flavor, under a baseline", job(), with_flavors(&[], Some("c6i"))),
        ("lacks a flavor, under no baseline", job(), with_flavors(&["a"], None)),
        ("lacks a flavor that it leaves out", annotated(job(), ALLOWED, "a"), with_flavors(&["a"], None)),
    ];
    insta::assert_snapshot!(transcript(cases.iter().map(|(name, job, cluster)| (*name, admit(job, None, cluster).1))));
}
