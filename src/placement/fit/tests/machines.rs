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
        assert!(
            !unguarded.is_changed
                && unguarded.help.starts_with("list the other flavors in flavorguard.dev/allowed-flavors")
        );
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
fn a_node_with_no_type_may_be_of_any_declared_family_that_no_other_node_is() {
    let untyped = with(node("a", "c7i.4xlarge"), json!({"metadata": {"labels": {TYPE: null}}}));
    let flavor = annotated(pool_flavor("a"), FAMILIES, "c6i,c7i");
    for (second, fits) in [(tainted(untyped.clone(), "db"), false), (untyped, true)] {
        let objects = cluster(&[flavor.clone(), tainted(fast("a"), "db"), second.clone()]);
        assert_eq!(Answer::of(&objects, &guarded(json!({}))).excluded.is_empty(), fits, "{second}");
    }
}

#[test]
fn a_flavor_whose_only_nodes_an_exclusion_takes_away_is_skipped_or_named() {
    let spot = [flavor("spot", json!({"capacity": "spot"})), labelled(fast("a"), json!({"capacity": "spot"}))];
    let objects = cluster(&[&queues(&[cpu_group(&["a", "spot", "b"])]), &spot[..]].concat());
    Answer::of(&objects, &annotated(plain(json!({})), ALLOWED, "spot,b")).assert(&["a", "spot"], &["b"], &[]);
    let why = "each of its Nodes has pool=a (which flavorguard's node affinity rules out, so that Kueue skips another flavor)";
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
fn flavors_that_give_one_label_two_values_are_not_said_to_strand_the_pods_for_certain() {
    let groups = queues(&[cpu_group(&["a"]), resource_group(&["b"], &[(GPU, "4")])]);
    let others = vec![pool_flavor("a"), pool_flavor("b"), fast("a"), sized(node("b", "g5.4xlarge"), json!({GPU: 1}))];
    let why =
        "could hold quota and stay Pending: their flavor in another resource group has a different value for pool";
    Answer::of(&[groups, others].concat(), &plain(requesting(json!({"cpu": 1, GPU: 1})))).assert(&[], &[], &[why, why]);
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
    assert!(
        Answer::of(&objects, &on_arm).findings.concat().contains("each of the cluster's Nodes is below the baseline")
    );
}

#[test]
fn a_multikueue_managers_own_nodes_are_no_evidence() {
    let check = builders::kueue("AdmissionCheck", "mk", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    let mut objects = cluster(&[tainted(fast("a"), "db"), check]);
    objects[0]["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": [{"name": "mk"}]});
    Answer::of(&objects, &guarded(json!({}))).assert(&[], &["a", "b"], &[]);
}

#[test]
fn a_runtime_class_may_tolerate_any_taint() {
    let sandboxed = guarded(json!({"runtimeClassName": "gvisor"}));
    Answer::of(&cluster(&[tainted(fast("a"), "sandbox")]), &sandboxed).assert(&[], &["a", "b"], &[]);
    Answer::of(&cluster(&[sized(fast("a"), json!({"cpu": 2}))]), &sandboxed).assert(&["a"], &["b"], &[]);
}

#[test]
fn a_gpu_node_whose_device_plugin_has_yet_to_start_has_the_gpus_of_its_type() {
    let groups = queues(&[resource_group(&["a", "b"], &[("cpu", "64"), (GPU, "4")])]);
    let ready = sized(node("b", "g5.4xlarge"), json!({GPU: 1}));
    let objects = |first| [&groups[..], &[pool_flavor("a"), pool_flavor("b"), first, ready.clone()]].concat();
    let job = annotated(plain(requesting(json!({"cpu": 1, GPU: 1}))), ALLOWED, "a,b");
    Answer::of(&objects(node("a", "g5.4xlarge")), &job).assert(&[], &["a", "b"], &[]);
    Answer::of(&objects(fast("a")), &job).assert(&["a"], &["b"], &[]);
}

#[test]
fn spark_pods_are_tried_as_the_operator_makes_them() {
    let excludes_a = |first: Value, executor: Value| {
        let cluster = testing::cluster_of(cluster(&[first]));
        let application = json!({
            "apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication",
            "metadata": guarded(json!({}))["metadata"],
            "spec": {"executor": with(json!({"instances": 1, "memory": "6g"}), executor)},
        });
        let stored = testing::mutated(&application, None, &cluster);
        let labels = ModelLabels::from([("pool".to_owned(), "a".to_owned())]);
        !kueue_picks(&stored["spec"]["executor"], &labels, &Vec::from_iter(labels.keys()))
    };
    let small = || sized(fast("a"), json!({"cpu": 4, "memory": "8Gi"}));
    assert!(excludes_a(small(), json!({"cores": 8})));
    assert!(excludes_a(small(), json!({"memoryOverhead": "4g"})));
    assert!(!excludes_a(small(), json!({"cores": 8, "coreRequest": "2"})));
    assert!(!excludes_a(small(), json!({"cores": 2, "coreLimit": "8"})));

    let template = |spec: Value| json!({"template": {"spec": spec}});
    let tolerant = template(json!({"tolerations": [{"key": "spark", "operator": "Exists"}]}));
    assert!(excludes_a(tainted(fast("a"), "spark"), json!({})));
    assert!(!excludes_a(tainted(fast("a"), "spark"), tolerant));
    assert!(excludes_a(fast("a"), template(json!({"nodeSelector": {"disk": "ssd"}}))));
}

#[test]
fn the_fix_for_a_misfit_is_one_that_works() {
    let small = sized(fast("a"), json!({"cpu": 2}));
    let help = |more: &[Value], job| Answer::of(&cluster(&[std::slice::from_ref(&small), more].concat()), &job).help;
    assert!(help(&[], annotated(plain(json!({})), ALLOWED, "a")).contains("try adding `b` to allowed-flavors"));

    let mut tight = cpu_group(&["a", "b"]);
    tight["flavors"][1]["resources"][0]["nominalQuota"] = "1".into();
    assert!(help(&queues(&[tight]), plain(json!({}))).contains("for 4 cpu of quota in `b`"));

    // No list can leave out a flavor whose labels the eligible one has too.
    let inner = flavor("b", json!({"pool": "a", "size": "xl"}));
    let by_tolerating = with(inner, json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    let large = tainted(labelled(node("a", "c6i.8xlarge"), json!({"size": "xl"})), "large");
    let nested = help(&[by_tolerating, large], plain(json!({})));
    assert!(
        nested.contains("a node label that no other flavor has") && !nested.contains("allowed-flavors"),
        "{nested}"
    );
}

#[test]
fn many_flavors_with_no_fitting_node_share_a_finding_and_no_pods_get_none() {
    let names = ["a", "b", "c", "d", "e"];
    let objects = [&queues(&[cpu_group(&names)])[..], &names.map(pool_flavor), &names.map(fast)].concat();
    let job = plain(json!({"nodeSelector": {"disk": "ssd"}}));
    let findings = Answer::of(&objects, &job).findings;
    assert_eq!(findings.len(), 4);
    assert!(findings.iter().any(|finding| finding.ends_with("with the flavor `d` or `e` either")), "{findings:#?}");
    assert_eq!(Answer::of(&objects, &with(job, json!({"spec": {"parallelism": 0}}))).findings, [""; 0]);
}

#[test]
fn todays_nodes_say_nothing_of_the_pool_that_gke_makes_for_a_compute_class() {
    let labels = json!({
        "cloud.google.com/gke-provisioning": "spot", "cloud.google.com/gke-nodepool": "nap-e2-standard-4-1a2b3c4d",
        "cloud.google.com/machine-family": "e2", TYPE: "e2-standard-4",
    });
    let spot = [flavor("spot", json!({"cloud.google.com/gke-provisioning": "spot"})), builders::node("n", labels)];
    let objects = [&queues(&[cpu_group(&["spot"])]), &spot[..]].concat();
    let job = annotated(plain(json!({"nodeSelector": {"cloud.google.com/compute-class": "fast"}})), BASELINE, "c3");
    Answer::of(&objects, &job).assert(&[], &["spot"], &[]);
}

#[test]
fn a_flavor_of_unknown_class_is_excluded_unless_a_declared_flavor_may_have_its_nodes() {
    let declared = annotated(pool_flavor("b"), FAMILIES, "c6i");
    let unknown = |pool| labelled(node(pool, "zz9.large"), json!({FAMILY: "zz9"}));
    let objects = |pool| cluster(&[flavor("a", json!({FAMILY: "zz9"})), declared.clone(), unknown(pool)]);
    Answer::of(&objects("other"), &guarded(json!({}))).assert(&["a"], &["b"], &[]);
    assert_eq!(Answer::of(&objects("b"), &guarded(json!({}))).excluded, [""; 0]);
}
