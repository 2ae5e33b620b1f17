//! Jobs that join a Workload by name: the members of a pod group, and jobs with a prebuilt Workload.

use super::*;
use crate::admission::{Review, mutate, validate};
use crate::dev::testing::review_body;
use crate::snapshot::{Kind, Object, Settings};
use crate::workload::WorkloadKind;

const PREBUILT: &str = "kueue.x-k8s.io/prebuilt-workload-name";
const FAST_ADMISSION: &str = "kueue.x-k8s.io/pod-group-fast-admission";
/// The role that Kueue's webhook has stamped on each member.
const STAMPED: &str = "1a2b3c4d";

/// The flavors m5, c6i and c7a in the queue `batch`, which has `baseline`, and in the queue `other`, which has none.
fn cluster(baseline: Option<&str>) -> Snapshot {
    let names = ["m5", "c6i", "c7a"];
    let flavors = names.map(|name| flavor(name, json!({FAMILY: name})));
    cluster_of(flavors.into_iter().chain(queues("batch", &names, baseline)).chain(queues("other", &names, None)))
}

fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["labels"][key] = value.into();
    object
}

fn member(annotations: &[(&str, &str)]) -> Value {
    let pod = builders::queued(builders::object("v1", "Pod", "member", builders::pod_spec(json!({"cpu": 1}))), "batch");
    let pod = annotated(labelled(pod, "kueue.x-k8s.io/pod-group-name", "shared"), ROLE, STAMPED);
    let pod = annotated(pod, "kueue.x-k8s.io/pod-group-total-count", "2");
    annotations.iter().fold(pod, |pod, (key, value)| annotated(pod, key, value))
}

fn role(pod: &Value) -> &str {
    pod["metadata"]["annotations"][ROLE].as_str().unwrap()
}

fn role_in(cluster: &Snapshot, annotations: &[(&str, &str)]) -> String {
    role(&mutated(&member(annotations), None, cluster)).to_owned()
}

/// The stored Workload `shared`, with a pod set for each name and pod spec.
fn workload(pod_sets: &[(&str, &Value)]) -> Value {
    let pod_sets: Value =
        pod_sets.iter().map(|(name, spec)| json!({"name": name, "template": {"spec": spec}})).collect();
    let mut workload = kueue("Workload", "shared", json!({"queueName": "batch", "podSets": pod_sets}));
    workload["metadata"]["uid"] = "1".into();
    workload
}

/// The Workload that Kueue builds of a group with one member in each role.
fn workload_of(members: &[&Value]) -> Value {
    workload(&Vec::from_iter(members.iter().map(|pod| (role(pod), &pod["spec"]))))
}

fn admitted(mut workload: Value, flavor: &str) -> Value {
    let assignment = json!({"name": workload["spec"]["podSets"][0]["name"], "flavors": {"cpu": flavor}});
    workload["status"] = json!({"admission": {"podSetAssignments": [assignment]}});
    workload
}

fn beside(workload: &Value, cluster: &Snapshot) -> Snapshot {
    let kind = Kind::Workload(WorkloadKind::kueue_workload().unwrap());
    cluster.with(Object::parse(kind, &workload.to_string()).unwrap())
}

fn review(object: &Value, user: &str) -> Review {
    Review::parse(&review_body(object, None, user)).unwrap()
}

#[test]
fn members_share_a_role_if_their_annotations_ask_for_the_same() {
    let cluster = cluster(Some("c6i"));
    let role = |annotations| role_in(&cluster, annotations);
    let distinct = [
        role(&[]),
        role(&[(BASELINE, "c7a")]),
        role(&[(BASELINE, "c7a"), ("flavorguard.dev/cpu-tolerance", "0%")]),
        role(&[(ALLOWED, "c6i")]),
        role(&[(ALLOWED, "c7a")]),
    ];
    assert_eq!(std::collections::BTreeSet::from_iter(&distinct).len(), distinct.len(), "{distinct:?}");
    assert_eq!(role(&[(ALLOWED, "m5,c7a")]), role(&[(ALLOWED, "C7a, m5")]));
    assert_eq!(
        [role(&[]), role(&[(BASELINE, "c6i")]), role(&[(BASELINE, "m5")])],
        [STAMPED; 3],
        "the queue asks as much"
    );
    assert_ne!(role(&[(BASELINE, "c7a"), (ROLE, "another")]), role(&[(BASELINE, "c7a")]));
}

/// Running groups hold this role, and their replacements must get it from every later release.
#[test]
fn the_role_depends_on_neither_the_cluster_nor_the_release() {
    for baseline in [None, Some("m5"), Some("c6i")] {
        assert_eq!(role_in(&cluster(baseline), &[(BASELINE, "c7a")]), "1a2b3c4d-fg7aaac05e");
    }
}

#[test]
fn any_role_becomes_a_pod_sets_name_and_survives_a_second_pass_and_a_re_apply() {
    let cluster = cluster(None);
    for written in [STAMPED, "worker", "my-fgrole", &"w".repeat(52), &"w".repeat(53), &"w".repeat(63)] {
        let manifest = member(&[(BASELINE, "c6i"), (ROLE, written)]);
        let stored = mutated(&manifest, None, &cluster);
        let new = role(&stored);
        assert!(new != written && new.len() <= 63 && crate::k8s::is_object_name(new), "{new}");
        assert_eq!(mutated(&stored, None, &cluster), stored);
        assert_eq!(admit(&manifest, Some(&stored), &cluster), (stored.clone(), vec![]));

        let mut replaced = stored.clone();
        replaced["metadata"]["annotations"].as_object_mut().unwrap().remove(ROLE);
        assert_eq!(mutated(&replaced, Some(&stored), &cluster), stored);
        let renamed = annotated(stored.clone(), ROLE, "leader");
        assert_eq!(mutated(&renamed, Some(&stored), &cluster), renamed);
    }
}

#[test]
fn a_copy_gets_the_role_that_its_own_annotations_call_for() {
    let cluster = cluster(None);
    let mut copy = annotated(mutated(&member(&[(BASELINE, "c6i")]), None, &cluster), BASELINE, "c7a");
    assert_eq!(role(&mutated(&copy, None, &cluster)), role_in(&cluster, &[(BASELINE, "c7a")]));
    copy["metadata"]["annotations"].as_object_mut().unwrap().remove(BASELINE);
    assert_eq!(role(&mutated(&copy, None, &cluster)), STAMPED);
}

#[test]
fn a_role_that_is_not_free_is_kept() {
    let cluster = cluster(None);
    for fixed in
        [(FAST_ADMISSION, "true"), (PREBUILT, "shared"), ("kueue.x-k8s.io/pod-suspending-parent", "statefulset")]
    {
        assert_eq!(role_in(&cluster, &[(BASELINE, "c6i"), fixed]), STAMPED, "{fixed:?}");
    }
    let mut alone = member(&[(BASELINE, "c6i")]);
    alone["metadata"]["labels"] = json!({QUEUE: "batch"});
    assert_eq!(role(&mutated(&alone, None, &cluster)), STAMPED);
    let grouped_by_annotation = annotated(alone, "kueue.x-k8s.io/pod-group-name", "shared");
    assert_ne!(role(&mutated(&grouped_by_annotation, None, &cluster)), STAMPED);

    // Kueue hashes a Pod that has no role yet together with our affinity.
    let mut unstamped = member(&[(BASELINE, "c6i")]);
    unstamped["metadata"]["annotations"].as_object_mut().unwrap().remove(ROLE);
    assert!(mutated(&unstamped, None, &cluster)["metadata"]["annotations"][ROLE].is_null());
}

#[test]
fn a_replacement_gets_the_role_of_the_member_that_it_replaces() {
    let worker = member(&[(BASELINE, "c6i")]);
    for (before, after) in [(None, Some("c6i")), (Some("c6i"), None), (Some("m5"), Some("c7a"))] {
        let members = [member(&[]), worker.clone()].map(|pod| mutated(&pod, None, &cluster(before)));
        let later = beside(&workload_of(&[&members[0], &members[1]]), &cluster(after));
        assert_eq!(role(&mutated(&worker, None, &later)), role(&members[1]), "{before:?} to {after:?}");
        assert_eq!(role_in(&later, &[]), STAMPED);
    }

    // A release that did not set roles left this group with Kueue's.
    let earlier = annotated(mutated(&worker, None, &cluster(None)), ROLE, STAMPED);
    let mut running = admitted(workload_of(&[&earlier]), "c6i");
    assert_eq!(admit(&worker, None, &beside(&running, &cluster(None))), (earlier, vec![]));

    // A new group may take the name of one that has ended.
    running["status"]["conditions"] = json!([{"type": "Finished", "status": "True"}]);
    assert_ne!(role(&mutated(&worker, None, &beside(&running, &cluster(None)))), STAMPED);
}

#[test]
fn a_replacement_is_not_steered_off_the_flavor_that_its_group_holds() {
    let sized = |size: &str| flavor(size, json!({TYPE: format!("c6i.{size}")}));
    let cluster = batch(&[sized("large"), sized("8xlarge")], &[]);
    let mut big = member(&[]);
    big["spec"] = builders::pod_spec(json!({"cpu": 8}));
    let is_kept_off_large = |cluster: &Snapshot| {
        let stored = json!({"spec": {"template": mutated(&big, None, cluster)}});
        has(&listed(&stored, TYPE, "NotIn"), "c6i.large")
    };
    assert!(is_kept_off_large(&cluster));
    let holding = beside(&admitted(workload_of(&[&big]), "large"), &cluster);
    assert!(!is_kept_off_large(&holding));
    assert_eq!(Vec::from_iter(admit(&big, None, &holding).1.iter().map(|found| found.rule)), ["pod-fits-no-node"]);

    // It is another role that holds the small flavor.
    let mixed = admitted(workload_of(&[&member(&[(ROLE, "driver")]), &big]), "large");
    assert!(is_kept_off_large(&beside(&mixed, &cluster)));
}

#[test]
fn the_workload_is_read_only_where_it_can_matter() {
    let reads = |object: &Value, baseline| {
        let (review, cluster) = (review(object, "tenant"), cluster(baseline));
        [mutate(&review, &cluster), validate(&review, &cluster)].map(|decision| decision.unwatched.is_some())
    };
    assert_eq!(reads(&job(), Some("c6i")), [false, false]);
    assert_eq!(reads(&member(&[]), None), [false, false]);
    assert_eq!(reads(&member(&[]), Some("c6i")), [true, true]);
    assert_eq!(reads(&member(&[(BASELINE, "c6i")]), None), [true, true]);
    assert_eq!(reads(&labelled(job(), PREBUILT, "shared"), None), [true, true]);
}

#[test]
fn a_job_is_warned_only_if_its_workload_can_strand_it() {
    let (open, guarded) = (cluster(None), cluster(Some("c6i")));
    let plain_job = labelled(job(), PREBUILT, "shared");
    let demanding = annotated(plain_job.clone(), BASELINE, "c6i");
    let plain = workload(&[("main", &job()["spec"]["template"]["spec"])]);
    let alike = mutated(&annotated(plain.clone(), BASELINE, "c6i"), None, &open);
    let mut elsewhere = plain.clone();
    elsewhere["spec"]["queueName"] = "other".into();
    let group = workload_of(&[&member(&[])]);
    let findings = |object: &Value, cluster: &Snapshot| admit(object, None, cluster).1;

    let quiet = [
        ("nothing is guarded", findings(&plain_job, &beside(&plain, &open))),
        ("the Workload has the same annotation", findings(&demanding, &beside(&alike, &open))),
        ("the Workload is stricter", findings(&plain_job, &beside(&alike, &open))),
        ("both have the queue's baseline", findings(&plain_job, &beside(&mutated(&plain, None, &guarded), &guarded))),
        ("the Workload will get the queue's baseline", findings(&demanding, &guarded)),
        ("it already holds a good flavor", findings(&demanding, &beside(&admitted(plain.clone(), "c7a"), &open))),
        ("every flavor will do", findings(&annotated(plain_job.clone(), BASELINE, "m5"), &beside(&plain, &open))),
        ("the group has no Workload yet", findings(&member(&[(BASELINE, "c6i")]), &open)),
        ("the group holds a good flavor", findings(&member(&[]), &beside(&admitted(group.clone(), "c6i"), &guarded))),
    ];
    for (case, findings) in quiet {
        assert_eq!(findings, [], "{case}");
    }
    let late_member = member(&[(BASELINE, "c6i"), (FAST_ADMISSION, "true")]);
    let by_annotation = annotated(annotated(job(), PREBUILT, "shared"), ALLOWED, "c7a");
    let warned = [
        ("the Workload lacks the annotation", findings(&demanding, &beside(&plain, &open))),
        ("the Workload is older than the queue's baseline", findings(&plain_job, &beside(&plain, &guarded))),
        ("the Workload holds a slow flavor", findings(&demanding, &beside(&admitted(plain.clone(), "m5"), &open))),
        ("the Workload is missing, and named in an annotation", findings(&by_annotation, &open)),
        ("the Workload is in another queue", findings(&plain_job, &beside(&elsewhere, &guarded))),
        (
            "a replacement after the baseline rose",
            findings(&member(&[]), &beside(&admitted(group.clone(), "m5"), &guarded)),
        ),
        ("a stricter member under fast admission", findings(&late_member, &beside(&group, &open))),
    ];
    assert!(warned.iter().all(|(_, findings)| findings.len() == 1), "{warned:#?}");
    insta::assert_snapshot!(transcript(warned));
}

#[test]
fn pod_sets_are_paired_by_name_and_otherwise_by_position() {
    let open = cluster(None);
    let (plain, fast) =
        (job()["spec"]["template"].take(), annotated(job()["spec"]["template"].take(), BASELINE, "c6i"));
    let replicas = json!({"Worker": {"template": fast}, "Master": {"template": plain}});
    let spec = json!({"pytorchReplicaSpecs": replicas});
    let job = builders::queued(builders::object("kubeflow.org/v1", "PyTorchJob", "train", spec), "batch");
    let job = mutated(&labelled(job, PREBUILT, "shared"), None, &open);
    let [master, worker] =
        ["Master", "Worker"].map(|role| &job["spec"]["pytorchReplicaSpecs"][role]["template"]["spec"]);
    let warnings = |pod_sets: &[(&str, &Value)]| validated(&job, None, &beside(&workload(pod_sets), &open)).len();
    assert_eq!(warnings(&[("master", master), ("worker", worker)]), 0);
    assert_eq!(warnings(&[("master", worker), ("worker", master)]), 1);
    assert_eq!(warnings(&[("a", worker), ("b", master)]), 0);
    assert_eq!(warnings(&[("a", master), ("b", worker)]), 1);
}

#[test]
fn a_multikueue_worker_says_nothing_of_the_managers_prebuilt_workload() {
    let open = cluster(None);
    let on_manager = mutated(&annotated(job(), BASELINE, "c6i"), None, &open);
    let copy = labelled(labelled(on_manager, PREBUILT, "shared"), "kueue.x-k8s.io/multikueue-origin", "manager");
    let with_copy = beside(&workload(&[("main", &copy["spec"]["template"]["spec"])]), &open);
    assert_eq!([validated(&copy, None, &open), validated(&copy, None, &with_copy)], [[], []]);

    let settings = Settings { multikueue_users: vec!["manager".to_owned()], ..Settings::default() };
    let mut worker = crate::dev::testing::cluster_with(settings, "");
    open.objects().for_each(|object| _ = worker.insert(object.clone()));
    let decision = validate(&review(&copy, "manager"), &worker);
    assert_eq!((decision.findings, decision.unwatched), (vec![], None));
}
