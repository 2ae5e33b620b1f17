//! A flavor's Nodes, NodePools and declared families.

use super::*;

#[test]
fn a_flavor_with_no_fitting_node_is_skipped_by_a_guarded_job_and_named_to_any_other() {
    let small = || sized(node("a", "c6i.large"), json!({"cpu": "1930m"}));
    let cases = [
        (vec![small()], json!({}), "one pod needs 4 cpu, and its largest Node has at most 1930m"),
        (vec![tainted(fast("a"), "db")], json!({}), "each of its Nodes has the taint db:NoSchedule"),
        (vec![fast("a")], json!({"nodeSelector": {"disk": "ssd"}}), "matches none of its Nodes"),
        (
            vec![fast("a")],
            required(json!({"matchExpressions": [{"key": "disk", "operator": "Exists"}]})),
            "matches none",
        ),
        (
            vec![fast("a")],
            required(json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b-c6i.4xlarge"]}]})),
            "matches none",
        ),
        // The Node's class has its memory rounded up to 1Gi.
        (vec![sized(fast("a"), json!({"memory": "1000Mi"}))], requesting(json!({"memory": "1Gi"})), "at most 1000Mi"),
        (
            vec![small(), tainted(fast("a"), "db")],
            json!({}),
            "has the taint db:NoSchedule or has less than the 4 cpu that one pod needs",
        ),
        (
            vec![small(), sized(fast("a"), json!({"memory": "1Gi"}))],
            requesting(json!({"cpu": 4, "memory": "8Gi"})),
            "has too little cpu or memory",
        ),
    ];
    for (nodes, pod, why) in cases {
        let objects = cluster(&nodes);
        Answer::of(&objects, &guarded(pod.clone())).assert(&["a"], &["b"], &[]);
        Answer::of(&objects, &annotated(plain(pod.clone()), ALLOWED, "a,b")).assert(&["a"], &["b"], &[]);
        let unguarded = Answer::of(&objects, &plain(pod));
        unguarded.assert(&[], &["b"], &[why]);
        assert!(!unguarded.is_changed && unguarded.help.starts_with("leave `a` out with"));
    }
}

#[test]
fn a_flavor_that_is_mixed_only_through_a_node_that_the_pod_cannot_use_is_skipped() {
    let objects = cluster(&[node("a", "m5.4xlarge"), tainted(fast("a"), "db")]);
    Answer::of(&objects, &guarded(json!({}))).assert(&["a"], &["b"], &[]);
    let tolerant = guarded(json!({"tolerations": [{"key": "db", "operator": "Exists"}]}));
    Answer::of(&objects, &tolerant).assert(&[], &["a", "b"], &[]);
}

#[test]
fn with_nothing_eligible_the_flavors_are_left_to_kueue_and_the_job_is_warned() {
    let nowhere = guarded(json!({"nodeSelector": {"disk": "tape"}}));
    let warnings =
        ["pod-fits-no-node: Kueue may give its pods the flavor `a`", "the flavor `b`, where they would hold"];
    Answer::of(&cluster(&[fast("a")]), &nowhere).assert(&[], &[], &warnings);

    // A flavor whose quota can never hold the pods is not eligible either.
    let mut objects = cluster(&[tainted(fast("a"), "db")]);
    objects[0]["spec"]["resourceGroups"][0]["flavors"][1]["resources"][0]["nominalQuota"] = "1".into();
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &[], &["the flavor `a`"]);
}

#[test]
fn what_comes_and_goes_or_is_tolerated_for_the_pod_is_no_evidence() {
    let mut pool = builders::node_pool("other", "karpenter.k8s.aws", json!([]));
    pool["spec"]["template"]["spec"]["startupTaints"] = json!([{"key": "warming", "effect": "NoSchedule"}]);
    let tolerating = with(pool_flavor("a"), json!({"spec": {"tolerations": [{"key": "db", "operator": "Exists"}]}}));
    let cases = [
        vec![with(tainted(fast("a"), "node.kubernetes.io/unschedulable"), json!({"spec": {"unschedulable": true}}))],
        vec![tainted(fast("a"), "node.kubernetes.io/not-ready")],
        vec![tainted(fast("a"), "warming"), pool],
        vec![tainted(fast("a"), "db"), tolerating],
        // A flavor with no Nodes at all may be a pool that is scaled to zero.
        vec![],
    ];
    for more in cases {
        Answer::of(&cluster(&more), &guarded(json!({}))).assert(&[], &["a", "b"], &[]);
    }
}

#[test]
fn a_device_is_missing_from_a_node_only_if_another_node_lists_it() {
    const FPGA: &str = "example.com/fpga";
    let queue = cluster_queue("batch", &[resource_group(&["a", "b"], &[("cpu", "64"), (FPGA, "4")])]);
    let job = guarded(requesting(json!({"cpu": 1, FPGA: 1})));
    Answer::of(&cluster(&[queue.clone(), fast("a")]), &job).assert(&[], &["a", "b"], &[]);

    // A pod tolerates the taint that is named after a resource which it requests.
    let with_fpga = tainted(sized(fast("b"), json!({FPGA: 1})), FPGA);
    Answer::of(&cluster(&[queue, fast("a"), with_fpga]), &job).assert(&["a"], &["b"], &[]);
}

#[test]
fn a_node_pool_counts_with_the_sizes_taints_and_labels_that_it_can_launch() {
    let pool = |change: Value| {
        let pool = builders::node_pool("a", "karpenter.k8s.aws", json!([]));
        let pool = with(pool, json!({"spec": {"template": {"metadata": {"labels": {"pool": "a"}}}}}));
        with(pool, json!({"spec": {"template": {"spec": change}}}))
    };
    let requiring = |key, operator, value: &str| {
        pool(json!({"requirements": [{"key": key, "operator": operator, "values": [value]}]}))
    };
    let on_ssd = json!({"nodeSelector": {"disk": "ssd"}});
    let cases = [
        (pool(json!({})), json!({}), true),
        (requiring("karpenter.k8s.aws/instance-cpu", "Lt", "4"), json!({}), false),
        (pool(json!({"taints": [{"key": "db", "effect": "NoSchedule"}]})), json!({}), false),
        (pool(json!({})), on_ssd.clone(), false),
        (requiring("disk", "In", "hdd"), on_ssd.clone(), false),
        (requiring("disk", "In", "ssd"), on_ssd, true),
    ];
    for (pool, pod, fits) in cases {
        let objects = cluster(&[sized(node("a", "c6i.large"), json!({"cpu": 2})), pool.clone()]);
        assert_eq!(Answer::of(&objects, &guarded(pod)).excluded.is_empty(), fits, "{pool}");
    }
}

#[test]
fn declared_families_count_with_all_their_sizes_and_the_taints_of_their_nodes() {
    let small = || sized(node("a", "c6i.large"), json!({"cpu": 2}));
    let untyped = with(small(), json!({"metadata": {"labels": {TYPE: null}}}));
    let cases = [
        ("c6i", small(), true),
        ("c6i.large", small(), false),
        ("c6i", tainted(small(), "db"), false),
        ("c6i,c7i", tainted(small(), "db"), true),
        ("c6i", untyped, false),
    ];
    for (families, node, fits) in cases {
        let objects = cluster(&[annotated(pool_flavor("a"), FAMILIES, families), node.clone()]);
        assert_eq!(Answer::of(&objects, &guarded(json!({}))).excluded.is_empty(), fits, "{families} on {node}");
    }
}

#[test]
fn a_flavor_whose_only_nodes_an_exclusion_takes_away_is_skipped_or_named() {
    let spot = [flavor("spot", json!({"capacity": "spot"})), labelled(fast("a"), json!({"capacity": "spot"}))];
    let objects = cluster(&[&queues(&[cpu_group(&["a", "spot", "b"])]), &spot[..]].concat());
    Answer::of(&objects, &annotated(plain(json!({})), ALLOWED, "spot,b")).assert(&["a", "spot"], &["b"], &[]);
    let why = "each of its Nodes has pool=a, which is shut out so that Kueue skips another flavor";
    Answer::of(&objects, &annotated(plain(json!({})), ALLOWED, "spot")).assert(&["a", "b"], &[], &[why]);
}

#[test]
fn a_flavor_that_no_affinity_can_exclude_is_named() {
    let overlapping = flavor("b", json!({"pool": "a", "tier": "db"}));
    let tolerating = with(overlapping, json!({"spec": {"tolerations": [{"key": "db", "operator": "Exists"}]}}));
    let node = labelled(tainted(fast("a"), "db"), json!({"tier": "db"}));
    let objects = [queues(&[cpu_group(&["a", "b"])]), vec![pool_flavor("a"), tolerating, node]].concat();
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &["b"], &["Kueue may give its pods the flavor `a`"]);
}

#[test]
fn flavors_of_two_groups_are_tried_on_the_same_node() {
    let gpu_node = |pool, model| labelled(sized(node(pool, "g5.4xlarge"), json!({GPU: 1})), json!({"gpu": model}));
    let groups = queues(&[cpu_group(&["a", "b"]), resource_group(&["t4", "a10"], &[(GPU, "4")])]);
    let flavors =
        [pool_flavor("a"), pool_flavor("b"), flavor("t4", json!({"gpu": "t4"})), flavor("a10", json!({"gpu": "a10"}))];
    let objects = |nodes: &[Value]| [&groups, &flavors[..], nodes].concat();
    let pod = requesting(json!({"cpu": 1, GPU: 1}));
    let job = annotated(plain(pod.clone()), ALLOWED, "a,b");

    let both_on_b = objects(&[fast("a"), gpu_node("b", "t4"), labelled(gpu_node("b2", "a10"), json!({"pool": "b"}))]);
    Answer::of(&both_on_b, &job).assert(&["a"], &["b", "t4", "a10"], &[]);

    // Kueue chooses in each group apart, so only one of the two good pairs can be left to it.
    let crossed = objects(&[gpu_node("a", "a10"), gpu_node("b", "t4")]);
    Answer::of(&crossed, &job).assert(&["b", "t4"], &["a", "a10"], &[]);
    Answer::of(&crossed, &plain(pod)).assert(&[], &["a", "a10"], &["`b` with `a10`", "`t4` with `a`"]);

    // The GPU flavors have no Nodes yet, so the CPU Nodes say nothing of where they will come up.
    Answer::of(&objects(&[fast("a"), fast("b")]), &job).assert(&[], &["a", "b", "t4", "a10"], &[]);
}

#[test]
fn a_pod_that_gets_no_flavor_is_tried_on_every_node() {
    let objects = cluster(&[]);
    Answer::of(&objects, &guarded(requesting(json!({})))).assert(&[], &[], &["unqueued-workload"]);
    let on_arm = annotated(plain(requesting(json!({}))), BASELINE, "c7g");
    assert!(Answer::of(&objects, &on_arm).findings.concat().contains("each of the cluster's Nodes fails the baseline"));
}

#[test]
fn a_multikueue_managers_own_nodes_are_no_evidence() {
    let check = builders::kueue("AdmissionCheck", "mk", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    let mut objects = cluster(&[tainted(fast("a"), "db"), check]);
    objects[0]["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": [{"name": "mk"}]});
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &["a", "b"], &[]);
}
