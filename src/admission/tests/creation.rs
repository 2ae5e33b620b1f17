//! Which baselines apply to a new workload, and what it is told.

use super::*;

fn namespace(baseline: &str) -> Value {
    annotated(builders::namespace("default"), BASELINE, baseline)
}

fn unqueued() -> Value {
    let mut job = job();
    job["metadata"]["labels"] = json!({});
    job
}

#[test]
fn every_holder_can_raise_the_baseline_and_none_can_lower_it() {
    let local =
        |baseline| annotated(kueue("LocalQueue", "batch", json!({"clusterQueue": "batch"})), BASELINE, baseline);
    let policy = |baseline| builders::flavor_policy("p", json!({"cpuBaseline": {"anyOf": [baseline]}}));
    for (baseline, keeps_c6i) in [("c7a", false), ("m5", true)] {
        let mut on_template = job();
        on_template["spec"]["template"]["metadata"] = json!({"annotations": {BASELINE: baseline}});
        let cases = [
            (annotated(job(), BASELINE, baseline), vec![]),
            (on_template, vec![]),
            (job(), vec![local(baseline)]),
            (job(), vec![namespace(baseline)]),
            (job(), vec![policy(baseline)]),
        ];
        for (job, others) in cases {
            let (stored, findings) = admit(&job, None, &by_family(&others));
            let families = listed(&stored, FAMILY, "In");
            assert_eq!([has(&families, "m5"), has(&families, "c6i"), has(&families, "c7a")], [false, keeps_c6i, true]);
            assert_eq!(findings, []);
        }
    }
}

#[test]
fn an_unqueued_workload_has_only_its_own_baseline() {
    let cluster = by_family(&[namespace("c7a")]);
    assert_eq!(mutated(&unqueued(), None, &cluster), unqueued());
    let types = listed(&mutated(&annotated(unqueued(), BASELINE, "c6i"), None, &cluster), TYPE, "In");
    assert!(has(&types, "c6i.large") && !has(&types, "m5.large") && !has(&types, "c3-standard-4"));
}

#[test]
fn the_default_local_queue_brings_its_baseline() {
    let cluster = by_family(&[kueue("LocalQueue", "default", json!({"clusterQueue": "batch"}))]);
    assert!(has(&listed(&mutated(&unqueued(), None, &cluster), FAMILY, "In"), "c6i"));
}

#[test]
fn an_accelerator_leaves_only_the_workloads_own_baseline() {
    let cluster = by_family(&[namespace("c7a")]);
    let asking = |field: &str, what: Value| {
        let mut job = job();
        pod_spec(&mut job)[field] = what;
        job
    };
    let gpus = |count: u32| asking("initContainers", json!([{"resources": {"limits": {"nvidia.com/gpu": count}}}]));
    for job in [gpus(1), asking("resourceClaims", json!([{"name": "gpu"}]))] {
        assert_eq!(mutated(&job, None, &cluster), job);
        assert!(has(&listed(&mutated(&annotated(job, BASELINE, "m5"), None, &cluster), FAMILY, "In"), "m5"));
    }
    assert!(has(&listed(&mutated(&gpus(0), None, &cluster), FAMILY, "In"), "c7a"), "zero GPUs is no accelerator");
}

#[test]
fn allowed_flavors_needs_no_baseline() {
    let flavors =
        ["spot", "on-demand", "reserved"].map(|name| flavor(name, json!({"karpenter.sh/capacity-type": name})));
    let cluster = cluster_of(flavors.into_iter().chain(queues("batch", &["spot", "on-demand", "reserved"], None)));
    let (stored, findings) = admit(&annotated(job(), ALLOWED, " On-Demand, "), None, &cluster);
    assert_eq!(terms(&stored), [term("karpenter.sh/capacity-type", "NotIn", &["reserved", "spot"])]);
    assert_eq!(findings, []);
}

#[test]
fn a_pair_of_labels_splits_the_term() {
    let pair = |pool, zone| json!({"pool": pool, "zone": zone});
    let slow = annotated(flavor("slow", pair("a", "x")), "flavorguard.dev/instance-families", "m5");
    let cluster = batch(&[slow, flavor("one", pair("a", "y")), flavor("two", pair("b", "x"))], &[]);
    let exclusions: Vec<Value> =
        terms(&mutated(&job(), None, &cluster)).iter().map(|term| term["matchExpressions"][1].clone()).collect();
    assert_eq!(
        exclusions,
        [("pool", "a"), ("zone", "x")].map(|(key, value)| json!({"key": key, "operator": "NotIn", "values": [value]}))
    );
}

#[test]
fn past_sixteen_terms_kueue_still_skips() {
    let slow = annotated(flavor("slow", json!({"pool": "a", "zone": "x"})), "flavorguard.dev/instance-families", "m5");
    let cluster = batch(&[slow, flavor("any", json!({"team": "t"}))], &[]);
    let own: Vec<Value> = (0..9).map(|rack| term("rack", "In", &[&rack.to_string()])).collect();
    let (stored, findings) = admit(&with_terms(job(), own.into()), None, &cluster);
    assert_eq!((terms(&stored).len(), listed(&stored, "pool", "NotIn"), findings), (9, vec!["a".to_owned()], vec![]));
}

/// Users store the `applied` annotation, so it must read the same in every later release.
#[test]
fn the_first_format_of_applied_is_written_and_read() {
    let cluster = batch(&[flavor("slow", json!({TYPE: "m5.large"})), flavor("fast", json!({TYPE: "h1.2xlarge"}))], &[]);
    let record = r#"{"v":1,"why":["c6i from ClusterQueue batch"],"added":["a In #6ca70365","pool NotIn slow"],"pods":{"main":[[0,1]]}}"#;
    let long = ["0123456789-0123456789-0123456789", "9876543210-9876543210-9876543210"];
    let tests = [term("zone", "In", &["x"]), term("a", "In", &long), term("pool", "NotIn", &["slow"])]
        .map(|term| term["matchExpressions"][0].clone());
    let copy = annotated(with_terms(job(), json!([{"matchExpressions": tests}])), APPLIED, record);
    let stored = mutated(&copy, None, &cluster_of(queues("batch", &[], None)));
    assert_eq!((terms(&stored), &stored["metadata"]["annotations"]), (vec![term("zone", "In", &["x"])], &json!({})));
    insta::assert_snapshot!(mutated(&job(), None, &cluster)["metadata"]["annotations"][APPLIED].as_str().unwrap());
}

#[test]
fn messages() {
    let selecting = |labels: Value| {
        let mut job = job();
        pod_spec(&mut job)["nodeSelector"] = labels;
        job
    };
    let pool = |name: &str| flavor(name, json!({"pool": name}));
    let mut tainted = flavor("c6i", json!({FAMILY: "c6i"}));
    tainted["spec"]["nodeTaints"] = json!([{"key": "reserved", "effect": "NoSchedule"}]);
    let slow_node = node("n", json!({"pool": "a", TYPE: "m5.large"}));
    let deployment = builders::object("apps/v1", "Deployment", "web", job()["spec"].take());
    let mut foreign = kueue(
        "Workload",
        "w",
        json!({"queueName": "batch", "podSets": [{"name": "main", "template": job()["spec"]["template"]}]}),
    );
    foreign["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "example.com/v1", "kind": "Pipeline", "name": "nightly"}]);
    let mut elsewhere = job();
    elsewhere["metadata"]["labels"][QUEUE] = "bacth".into();
    let mut mistyped = job();
    pod_spec(&mut mistyped)["containers"][0]["resources"]["requests"]["memory"] = "4GB".into();

    let many =
        |count: usize| with_terms(job(), (0..count).map(|rack| term("rack", "In", &[&rack.to_string()])).collect());
    let set = |parts: Vec<Value>| json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": job()["metadata"], "spec": {"replicatedJobs": parts}});

    let cases = [
        ("has as many terms as we add to", many(256), by_family(&[])),
        ("has more terms than we add to", many(257), by_family(&[])),
        ("has more terms than we read", with_terms(job(), vec![json!({}); 10_001].into()), by_family(&[])),
        ("has more templates than we read", set(vec![json!({"template": job()}); 129]), by_family(&[])),
        ("has more parts than we read", set(vec![json!({}); 10_001]), by_family(&[])),
        ("selects a slow family", selecting(json!({FAMILY: "m5"})), by_family(&[])),
        ("selects a slow type", selecting(json!({TYPE: "c5.large"})), by_family(&[])),
        ("selects a fast type that one flavor lacks", selecting(json!({TYPE: "c7a.large"})), by_family(&[])),
        ("selects an unscored family", selecting(json!({FAMILY: "p5en"})), batch(&[pool("a")], &[])),
        ("selects no flavor, whatever the baseline", selecting(json!({"pool": "b"})), batch(&[pool("a")], &[])),
        ("has only an empty term", with_terms(job(), json!([{}])), by_family(&[])),
        ("asks for another architecture", annotated(job(), BASELINE, "c7g"), by_family(&[])),
        ("allows only a slow flavor", annotated(job(), ALLOWED, "m5"), by_family(&[])),
        ("allows a misspelled flavor", annotated(job(), ALLOWED, "c6l"), by_family(&[])),
        ("allows flavors with no queue", annotated(unqueued(), ALLOWED, "c6i"), by_family(&[])),
        ("misspells its baseline", annotated(job(), BASELINE, "c6l"), by_family(&[])),
        ("does not tolerate the fast flavor", job(), batch(&[flavor("m5", json!({FAMILY: "m5"})), tainted], &[])),
        ("finds only slow nodes today", job(), batch(&[pool("a")], std::slice::from_ref(&slow_node))),
        ("meets a slow flavor without labels", job(), batch(&[flavor("any", json!({})), pool("b")], &[slow_node])),
        ("finds only unknown nodes", job(), batch(&[pool("a")], &[node("n", json!({"pool": "a", TYPE: "rack.big"}))])),
        ("names a queue that does not exist", elsewhere, by_family(&[])),
        ("is under a baseline that cannot be read", job(), by_family(&[namespace("c99")])),
        ("is a Deployment annotated on top", annotated(deployment, BASELINE, "c6i"), by_family(&[])),
        ("is a Workload of an unknown kind", foreign, by_family(&[])),
        ("cannot be read", mistyped, by_family(&[])),
    ];
    let cases = cases.iter().map(|(name, job, cluster)| (*name, admit(job, None, cluster).1));
    let skipped_mutator = [
        ("missed the mutator", job()),
        ("missed the mutator, with terms of its own", with_terms(job(), json!([term(FAMILY, "In", &["c6i", "c5"])]))),
        ("missed the mutator, and is not steered", with_terms(job(), json!([term(TYPE, "In", &["c6i.large"])]))),
    ];
    let skipped_mutator = skipped_mutator.map(|(name, job)| (name, validated(&job, None, &by_family(&[]))));
    insta::assert_snapshot!(transcript(cases.chain(skipped_mutator)));
}
