//! Nothing that a tenant can write gets a workload past a baseline.

use super::*;
use crate::admission::{Review, mutate, references, validate};
use crate::dev::testing::{cluster_with, review_body};
use crate::snapshot::{Kind, Object, Settings};
use crate::workload::WorkloadKind;

fn is_guarded(job: &Value) -> bool {
    let families = listed(job, FAMILY, "In");
    has(&families, "c6i") && !has(&families, "m5")
}

fn owned_by(api_version: &str, kind: &str, uid: &str) -> Value {
    let mut job = job();
    job["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api_version, "kind": kind, "name": "parent", "uid": uid, "controller": true}]);
    job
}

fn with_owner(api_version: &str, kind: &str, labels: Value) -> Snapshot {
    let owner = json!({"metadata": {"name": "parent", "uid": "real", "labels": labels}});
    by_family(&[])
        .with(Object::parse(Kind::Workload(WorkloadKind::of(api_version, kind).unwrap()), &owner.to_string()).unwrap())
}

#[test]
fn a_forged_record_excuses_nothing() {
    let cluster = by_family(&[]);
    let real = mutated(&job(), None, &cluster)["metadata"]["annotations"][APPLIED].clone();
    for record in
        [real.as_str().unwrap(), "{}", "not json", r#"{"v":1,"added":["x"],"pods":{"main":[[7],[]]}}"#, r#"{"v":2}"#]
    {
        let forged = annotated(job(), APPLIED, record);
        assert!(is_guarded(&mutated(&forged, None, &cluster)), "{record}");
        assert_eq!(denials(&validated(&forged, None, &cluster)), ["unguarded-workload"], "{record}");
    }
}

#[test]
fn a_waiting_job_cannot_shed_its_affinity() {
    let cluster = by_family(&[]);
    let stored = mutated(&job(), None, &cluster);
    let widened = [terms(&stored), vec![term(FAMILY, "In", &["m5"])]].concat();
    let edits = [
        job(),
        with_terms(stored.clone(), json!([term(FAMILY, "In", &["m5", "c6i"])])),
        with_terms(stored.clone(), widened.into()),
        annotated(stored.clone(), APPLIED, "{}"),
    ];
    for edit in edits {
        let (after, findings) = admit(&edit, Some(&stored), &cluster);
        let ours = &terms(&stored)[0]["matchExpressions"][0];
        assert!(
            !terms(&after).is_empty()
                && terms(&after).iter().all(|term| term["matchExpressions"].as_array().unwrap().contains(ours))
        );
        assert_eq!((&after["metadata"]["annotations"], findings), (&stored["metadata"]["annotations"], vec![]));
        assert!(
            denials(&validated(&edit, Some(&stored), &cluster)).contains(&"unguarded-workload"),
            "with the mutator down"
        );
    }
}

#[test]
fn only_a_real_queued_owner_leaves_its_child_alone() {
    const JOBSET: &str = "jobset.x-k8s.io/v1alpha2";
    let queued = || json!({QUEUE: "batch"});
    let child = owned_by(JOBSET, "JobSet", "real");
    assert_eq!(admit(&child, None, &with_owner(JOBSET, "JobSet", queued())), (child.clone(), vec![]));

    let forged = [
        ("no such owner", child.clone(), by_family(&[])),
        ("another uid", owned_by(JOBSET, "JobSet", "forged"), with_owner(JOBSET, "JobSet", queued())),
        ("an owner that is not queued", child.clone(), with_owner(JOBSET, "JobSet", json!({}))),
        ("an owner that makes no Jobs", owned_by("v1", "Pod", "real"), with_owner("v1", "Pod", queued())),
        (
            "an owner that we never mutate",
            owned_by("batch/v1", "CronJob", "real"),
            with_owner("batch/v1", "CronJob", queued()),
        ),
    ];
    for (case, job, cluster) in forged {
        assert!(is_guarded(&mutated(&job, None, &cluster)), "{case}");
        assert_eq!(denials(&validated(&job, None, &cluster)), ["unguarded-workload"], "{case}");
    }

    let body = review_body(&child, None, "tenant");
    let review = Review::parse(&body).unwrap();
    assert!(mutate(&review, &by_family(&[])).needs_live_read, "the owner must be read before the child is patched");
    assert!(references(&review, &by_family(&[])).iter().any(|key| key.to_string() == "JobSet default/parent"));
}

#[test]
fn a_child_with_enough_affinity_is_not_mutated_again() {
    let cluster = by_family(&[]);
    let child = with_terms(owned_by("example.com/v1", "Pipeline", "1"), terms(&mutated(&job(), None, &cluster)).into());
    assert_eq!(admit(&child, None, &cluster), (child, vec![]));
}

#[test]
fn a_multikueue_copy_needs_both_the_label_and_the_user() {
    let mut cluster = cluster_with(Settings { multikueue_users: vec!["manager".into()], ..Settings::default() }, "");
    for object in by_family(&[]).objects() {
        cluster.insert(object.clone());
    }
    let mut copy = job();
    copy["metadata"]["labels"]["kueue.x-k8s.io/multikueue-origin"] = "manager".into();
    for (job, user, is_copy) in [(&copy, "manager", true), (&copy, "tenant", false), (&job(), "manager", false)] {
        let body = review_body(job, None, user);
        let review = Review::parse(&body).unwrap();
        let verdict = validate(&review, &cluster);
        assert_eq!((mutate(&review, &cluster).patch.is_none(), verdict.allowed()), (is_copy, is_copy), "{user}");
        assert_eq!(verdict.findings[0].rule, "unguarded-workload");
    }
}

#[test]
fn a_grandchild_is_left_alone_once_the_whole_chain_is_known() {
    let mut pod = owned_by("batch/v1", "Job", "child");
    (pod["apiVersion"], pod["kind"], pod["spec"]) = ("v1".into(), "Pod".into(), pod_spec(&mut job()).clone());
    let mut middle = owned_by("jobset.x-k8s.io/v1alpha2", "JobSet", "real");
    (middle["metadata"]["name"], middle["metadata"]["uid"], middle["metadata"]["labels"]) =
        ("parent".into(), "child".into(), json!({}));
    let middle =
        Object::parse(Kind::Workload(WorkloadKind::of("batch/v1", "Job").unwrap()), &middle.to_string()).unwrap();

    let partly = by_family(&[]).with(middle.clone());
    let body = review_body(&pod, None, "tenant");
    assert!(
        references(&Review::parse(&body).unwrap(), &partly)
            .iter()
            .any(|key| key.to_string() == "JobSet default/parent")
    );
    assert_ne!(mutated(&pod, None, &partly), pod);
    let whole = with_owner("jobset.x-k8s.io/v1alpha2", "JobSet", json!({QUEUE: "batch"})).with(middle);
    assert_eq!(admit(&pod, None, &whole), (pod, vec![]));
}
