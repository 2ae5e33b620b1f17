//! Workloads at each limit on size, and just past it.

use super::*;
use crate::admission::submit;
use crate::workload::WorkloadKind;

const REFUSED: [&str; 1] = ["unguarded-workload"];

fn expression(key: &str, operator: &str, values: impl IntoIterator<Item = String>) -> Value {
    match Vec::from_iter(values) {
        values if values.is_empty() => json!({"key": key, "operator": operator}),
        values => json!({"key": key, "operator": operator, "values": values}),
    }
}

/// A Job with one term, of `count` expressions on labels that say nothing about machines.
fn with_expressions(count: usize) -> Value {
    let expressions = (0..count).map(|index| expression(&format!("k{index}"), "DoesNotExist", []));
    with_terms(job(), json!([{"matchExpressions": Vec::from_iter(expressions)}]))
}

/// A Job with one term for each of `count` racks.
fn with_racks(count: usize) -> Value {
    with_terms(job(), (0..count).map(|rack| term("rack", "In", &[&rack.to_string()])).collect())
}

/// A cluster in which our affinity is one list of families, in one term.
fn fast_only() -> Snapshot {
    batch(&[flavor("c6i", json!({FAMILY: "c6i"}))], &[])
}

/// A cluster in which our affinity has to list instance types.
fn without_family_label() -> Snapshot {
    batch(&[flavor("any", json!({"pool": "a"}))], &[])
}

fn without_baseline() -> Snapshot {
    fleet(&[json!({FAMILY: "c6i"})], &[], &[])
}

/// Asserts that both webhooks together, and `check`, accept `job` and give it an affinity. Returns it as it is stored.
#[track_caller]
fn accepted(job: &Value, cluster: &Snapshot) -> Value {
    let (stored, findings) = admit(job, None, cluster);
    assert_eq!(findings, []);
    assert!(stored["metadata"]["annotations"].get(APPLIED).is_some());
    assert_eq!(offline(job, cluster), []);
    stored
}

/// Asserts that `job` is not patched, and that the webhook and `check` refuse it alike. Returns the findings.
#[track_caller]
fn refused(job: &Value, cluster: &Snapshot) -> Vec<Finding> {
    let (stored, findings) = admit(job, None, cluster);
    assert!(stored == *job);
    assert_eq!(denials(&findings), REFUSED);
    assert_eq!(offline(job, cluster), findings);
    findings
}

fn offline(job: &Value, cluster: &Snapshot) -> Vec<Finding> {
    let kind = WorkloadKind::of(job["apiVersion"].as_str().unwrap(), job["kind"].as_str().unwrap()).unwrap();
    submit(kind, &job.to_string(), "default", cluster).unwrap().findings
}

#[test]
fn expressions_are_limited_with_ours_among_them() {
    let cluster = fast_only();
    accepted(&with_expressions(9_999), &cluster);
    let findings = [
        ("has no room for our expression", refused(&with_expressions(10_000), &cluster)),
        ("has too many expressions to check", refused(&with_expressions(10_001), &cluster)),
    ];
    insta::assert_snapshot!(transcript(findings));
}

#[test]
fn match_fields_and_the_node_selector_count_as_expressions() {
    let cluster = fast_only();
    let with_fields = |count: usize| {
        let fields = (0..count).map(|index| expression("metadata.name", "NotIn", [format!("n{index}")]));
        with_terms(job(), json!([{"matchFields": Vec::from_iter(fields)}]))
    };
    let with_selector = |count: usize| {
        let mut job = job();
        pod_spec(&mut job)["nodeSelector"] = (0..count).map(|index| (format!("k{index}"), json!("a"))).collect();
        job
    };
    for build in [&with_fields as &dyn Fn(usize) -> Value, &with_selector] {
        accepted(&build(9_999), &cluster);
        refused(&build(10_000), &cluster);
    }
}

#[test]
fn expressions_on_machine_labels_have_lower_limits() {
    let cluster = fast_only();
    let in_one_term = |count: usize| {
        let expressions = (0..count).map(|index| expression(FAMILY, "NotIn", [format!("x{index}")]));
        with_terms(job(), json!([{"matchExpressions": Vec::from_iter(expressions)}]))
    };
    let ruling_out = |count: usize| {
        let values = (0..count).map(|index| format!("x{index}"));
        with_terms(job(), json!([{"matchExpressions": [expression(FAMILY, "NotIn", values)]}]))
    };
    accepted(&in_one_term(255), &cluster);
    accepted(&ruling_out(2_048 * 16 - 1), &cluster);
    let findings = [
        ("has too many in one term", refused(&in_one_term(256), &cluster)),
        ("has too many in all", refused(&ruling_out(2_048 * 16), &cluster)),
    ];
    insta::assert_snapshot!(transcript(findings));
}

#[test]
fn a_long_list_of_other_values_is_limited_only_by_its_bytes() {
    let hosts = expression("kubernetes.io/hostname", "NotIn", (0..40_000).map(|index| format!("n{index}")));
    accepted(&with_terms(job(), json!([{"matchExpressions": [hosts]}])), &fast_only());
}

#[test]
fn pods_are_tried_on_nodes_only_up_to_256_expressions_on_machine_labels() {
    let mut tainted = node("n", json!({FAMILY: "c6i", TYPE: "c6i.4xlarge"}));
    tainted["spec"] = json!({"taints": [{"key": "reserved", "effect": "NoSchedule"}]});
    let cluster = fleet(&[json!({FAMILY: "c6i"})], &[], &[tainted]);
    let rules = |count: usize| {
        let job = with_terms(job(), (0..count).map(|index| term(FAMILY, "NotIn", &[&format!("x{index}")])).collect());
        Vec::from_iter(admit(&job, None, &cluster).1.iter().map(|finding| finding.rule))
    };
    assert_eq!([rules(256), rules(257)], [vec!["pod-fits-no-node"], vec![]]);
}

#[test]
fn the_patched_spec_stays_within_what_etcd_stores() {
    let cluster = without_family_label();
    let spec_bytes = |job: &Value| job["spec"].to_string().len();
    let [one, two] = [1, 2].map(|racks| spec_bytes(&accepted(&with_racks(racks), &cluster)));
    let limit = 14 * (1 << 20) / 10;
    let most = 1 + (limit - 1024 - one) / (two - one);

    let stored = accepted(&with_racks(most), &cluster);
    assert!((limit - 2 * (two - one)..=limit).contains(&spec_bytes(&stored)));
    refused(&with_racks(most + 2), &cluster);
    insta::assert_snapshot!(transcript([("has 200 terms", refused(&with_racks(200), &cluster))]));

    // Another webhook may add to the Job after ours, which is then called again.
    let mut larger = stored;
    pod_spec(&mut larger)["containers"][0]["args"] = json!(["x".repeat(50_000)]);
    assert!(admit(&larger, None, &cluster) == (larger, vec![]));
}

#[test]
fn the_terms_of_all_pod_templates_count_together() {
    let set = |templates: usize| {
        let part = |index| json!({"name": format!("p{index}"), "template": {"spec": with_racks(10)["spec"]}});
        let parts: Vec<Value> = (0..templates).map(part).collect();
        builders::queued(
            builders::object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", json!({"replicatedJobs": parts})),
            "batch",
        )
    };
    accepted(&set(5), &without_family_label());
    refused(&set(20), &without_family_label());
}

#[test]
fn a_workload_that_needs_no_affinity_is_accepted_as_it_is() {
    for job in [with_expressions(10_001), with_racks(1_000)] {
        assert!(admit(&job, None, &without_baseline()) == (job, vec![]));
    }
    let fast_racks = (0..300).map(|rack| {
        let expressions = [expression("rack", "In", [rack.to_string()]), expression(TYPE, "In", ["c6i.large".into()])];
        json!({"matchExpressions": expressions})
    });
    let job = with_terms(job(), fast_racks.collect());
    assert!(admit(&job, None, &without_family_label()) == (job, vec![]));
}

#[test]
fn a_stored_workload_that_is_past_a_limit_can_still_be_updated() {
    let cluster = fast_only();
    let mut stored = accepted(&with_expressions(1), &cluster);
    let ours = terms(&stored)[0]["matchExpressions"][1].take();
    let mut large = terms(&with_expressions(10_001));
    large[0]["matchExpressions"].as_array_mut().unwrap().push(ours);
    stored = with_terms(stored, large.into());

    let mut resumed = stored.clone();
    resumed["spec"]["suspend"] = false.into();
    assert!(admit(&resumed, Some(&stored), &cluster) == (resumed, vec![]));
    let (applied_again, findings) = admit(&with_expressions(10_001), Some(&stored), &cluster);
    assert!(terms(&applied_again) == terms(&stored) && findings.is_empty());
    let (_, findings) = admit(&with_expressions(10_002), Some(&stored), &cluster);
    assert_eq!(denials(&findings), REFUSED);
    assert_eq!(admit(&with_expressions(5), Some(&stored), &cluster).1, []);
}

#[test]
fn an_update_cannot_escape_the_check_by_growing() {
    let cluster = without_family_label();
    let stored = accepted(&with_expressions(1), &cluster);
    assert_eq!(denials(&admit(&with_expressions(10_001), Some(&stored), &cluster).1), REFUSED);
    assert_eq!(denials(&admit(&with_racks(257), Some(&stored), &cluster).1), REFUSED);

    let mut unqueued = with_expressions(10_001);
    unqueued["metadata"]["labels"] = json!({});
    assert_eq!(denials(&admit(&with_expressions(10_001), Some(&unqueued), &cluster).1), REFUSED);
}

#[test]
fn a_workload_that_is_past_a_limit_cannot_wait_for_a_missing_queue() {
    let job = builders::queued(with_expressions(10_001), "later");
    assert_eq!(denials(&admit(&job, None, &fast_only()).1), REFUSED);
}

#[test]
fn a_stored_workload_that_is_past_a_limit_cannot_change_what_it_is_held_to() {
    let cluster = batch(&[flavor("c6i", json!({FAMILY: "c6i"}))], &[builders::local_queue("other", "batch")]);
    let stored = with_expressions(10_001);
    for updated in [
        builders::queued(stored.clone(), "other"),
        builders::queued(stored.clone(), "later"),
        annotated(stored.clone(), builders::BASELINE, "c7a"),
    ] {
        assert_eq!(denials(&admit(&updated, Some(&stored), &cluster).1), REFUSED);
    }
}

#[test]
fn allowed_flavors_binds_however_long_it_is() {
    let stored = accepted(&annotated(job(), ALLOWED, &"C7a,".repeat(50_000)), &by_family(&[]));
    assert!(may_get(&stored, &json!({FAMILY: "c7a"})) && !may_get(&stored, &json!({FAMILY: "c6i"})));
}

#[test]
fn a_train_jobs_overrides_count_once_for_each_job_that_they_target() {
    let findings = |targets: usize| {
        let targets: Vec<Value> = (0..targets).map(|index| json!({"name": format!("j{index}")})).collect();
        let entry = json!({"targetJobs": targets, "spec": {"serviceAccountName": "x".repeat(100_000)}});
        let spec = json!({"runtimeRef": {"name": "torch"}, "podTemplateOverrides": [entry]});
        let job = builders::object("trainer.kubeflow.org/v1alpha1", "TrainJob", "train", spec);
        denials(&admit(&job, None, &without_baseline()).1)
    };
    assert_eq!([findings(31), findings(32)], [vec![], vec!["invalid-object"]]);
}
