//! A FlavorPolicy with `mode: Audit` changes nothing, and says what it would do.

use super::*;
use crate::admission::foresee;
use crate::dev::builders::flavor_policy;
use crate::placement::{Arrival, read_workload};
use crate::workload::WorkloadKind;

fn merged(spec: &Value, more: &Value) -> Value {
    let mut spec = spec.clone();
    json_patch::merge(&mut spec, more);
    spec
}

fn audit(spec: Value) -> Value {
    flavor_policy("trial", merged(&spec, &json!({"mode": "Audit"})))
}

fn c6i() -> Value {
    json!({"cpuBaseline": {"anyOf": ["c6i"]}})
}

/// A queue `batch` over flavors of these families, with no baseline of its own.
fn queue_of(families: &[&str], policies: &[Value]) -> Snapshot {
    let flavors = families.iter().map(|name| flavor(name, json!({FAMILY: name})));
    let queues = [batch_queue(families), builders::local_queue("batch", "batch")];
    cluster_of(flavors.chain(queues).chain(policies.iter().cloned()))
}

fn batch_queue(flavors: &[&str]) -> Value {
    builders::cluster_queue("batch", &[builders::resource_group(flavors, &[("cpu", "64"), ("memory", "256Gi")])])
}

fn audited(findings: &[Finding]) -> Vec<(&'static str, Severity)> {
    findings.iter().filter_map(|finding| Some((finding.rule, finding.audit_only.as_ref()?.severity))).collect()
}

#[test]
fn a_workload_is_stored_as_it_would_be_without_the_policy() {
    let strict = audit(json!({"cpuBaseline": {"anyOf": ["c7a"], "tolerancePercent": 0}}));
    for enforced in [vec![], vec![flavor_policy("standing", c6i())]] {
        let families = ["m5", "c6i", "c7a"];
        let (without, _) = admit(&job(), None, &queue_of(&families, &enforced));
        let (with, findings) = admit(&job(), None, &queue_of(&families, &[enforced, vec![strict.clone()]].concat()));
        assert_eq!(with, without);
        assert_eq!(audited(&findings), [("unguarded-workload", Severity::Warn)]);
        assert_eq!(denials(&findings), [""; 0]);
    }
}

#[test]
fn it_loosens_nothing() {
    let slow_queue = batch_queue(&["m5"]);
    for setting in ["Ignore", "Warn"] {
        let lenient = audit(json!({"rules": {"flavor-below-baseline": setting, "no-acceptable-flavor": setting}}));
        let cluster = queue_of(&["m5"], &[flavor_policy("standing", c6i()), lenient]);
        assert_eq!(denials(&validated(&slow_queue, None, &cluster)), ["flavor-below-baseline"]);
        assert_eq!(denials(&admit(&job(), None, &cluster).1), ["no-acceptable-flavor"]);
    }
}

#[test]
fn it_is_silent_where_it_would_change_nothing() {
    let other_queues = audit(merged(&c6i(), &json!({"clusterQueueSelector": {"matchLabels": {"tier": "web"}}})));
    let quiet = audit(merged(&c6i(), &json!({"rules": {"unguarded-workload": "Ignore"}})));
    let pinned = with_terms(job(), json!([term(FAMILY, "In", &["c6i"])]));
    let cases = [
        ("it selects other queues", job(), vec![other_queues]),
        ("an enforced policy asks as much", job(), vec![audit(c6i()), flavor_policy("standing", c6i())]),
        ("the job keeps to the baseline itself", pinned, vec![audit(c6i())]),
        ("it ignores the rule", job(), vec![quiet]),
    ];
    for (case, job, policies) in cases {
        assert_eq!(admit(&job, None, &queue_of(&["m5", "c6i"], &policies)).1, [], "{case}");
    }
}

#[test]
fn a_change_of_mode_takes_effect_both_ways() {
    let mut cluster = queue_of(&["m5"], &[]);
    for (mode, denied) in [(json!("Audit"), 0), (json!("Enforce"), 1), (json!("Audit"), 0), (json!(null), 1)] {
        let mut policy = flavor_policy("trial", c6i());
        policy["spec"]["mode"] = mode;
        cluster.insert(crate::dev::testing::objects(&policy.to_string()).remove(0));
        assert_eq!(denials(&admit(&job(), None, &cluster).1).len(), denied);
        assert_eq!(cluster.has_audit_policies(), denied == 0);
    }
}

#[test]
fn messages() {
    let (mixed, slow) = (["m5", "c6i"], ["m5"]);
    let queue = batch_queue(&mixed);
    let under = |families: &[&str], spec: Value| queue_of(families, &[audit(spec)]);
    let mut moved = job();
    moved["metadata"]["labels"][QUEUE] = "elsewhere".into();
    let strict = json!({"rules": {"slower-fallback": "Deny"}});
    let falling_back = batch_queue(&["c6i", "m5"]);
    let cases = [
        ("the policy is created", validated(&audit(c6i()), None, &queue_of(&mixed, &[]))),
        ("a queue is created", validated(&queue, None, &under(&mixed, c6i()))),
        ("a warning would be a denial", validated(&falling_back, None, &under(&mixed, strict))),
        ("a job would lose a flavor", admit(&job(), None, &under(&mixed, c6i())).1),
        ("a job would lose no flavor", admit(&job(), None, &under(&["c6i"], c6i())).1),
        ("a job would be refused", admit(&job(), None, &under(&slow, c6i())).1),
        ("a job is moved to the queue", admit(&job(), Some(&moved), &under(&mixed, c6i())).1),
    ];
    insta::assert_snapshot!(transcript(cases));
}

#[test]
fn what_is_foreseen_is_what_both_webhooks_then_do() {
    let mut pinned = job();
    pod_spec(&mut pinned)["nodeSelector"] = json!({FAMILY: "m5"});
    let jobs = [
        job(),
        pinned,
        with_terms(job(), json!([term(FAMILY, "NotIn", &["c7a"]), {}])),
        annotated(job(), ALLOWED, "m5"),
    ];
    for families in [&["m5"][..], &["m5", "c6i", "c7a"], &["c7a", "c7g"]] {
        let cluster = queue_of(families, &[flavor_policy("standing", c6i())]);
        let kind = WorkloadKind::of("batch/v1", "Job").unwrap();
        let read = |job: &Value| read_workload(kind, &job.to_string(), "default", &cluster).unwrap();
        for job in &jobs {
            let (stored, findings) = admit(job, None, &cluster);
            let foreseen = foresee(&read(job), Arrival::Manifest, &cluster);
            assert_eq!((&foreseen.terms[0], foreseen.findings), (&read(&stored).pod_sets[0].terms, findings), "{job}");
        }
    }
}
