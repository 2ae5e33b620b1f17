//! Topology flavors and requests.

use super::*;

/// The flavor with a Topology of the same name, which has these levels.
fn with_topology(name: &str, levels: &[&str]) -> Vec<Value> {
    let levels: Value = levels.iter().map(|level| json!({"nodeLabel": level})).collect();
    let topology = builders::kueue("Topology", name, json!({"levels": levels}));
    vec![with(pool_flavor(name), json!({"spec": {"topologyName": name}})), topology]
}

fn asking(job: Value, annotations: &[(&str, &str)]) -> Value {
    let annotations = annotations.iter().map(|(key, value)| (format!("kueue.x-k8s.io/podset-{key}"), *value));
    with(job, json!({"spec": {"template": {"metadata": {"annotations": Value::from_iter(annotations)}}}}))
}

#[test]
fn topology_flavors_and_requests_are_matched_in_every_direction() {
    let racked = labelled(fast("a"), json!({"rack": "1"}));
    let one = cluster(&[with_topology("a", &["rack", HOST]), vec![racked]].concat());
    let both = [one.clone(), with_topology("b", &[HOST])].concat();
    let slices = r#"[{"topology": "rack", "size": 1}]"#;
    let cases: [(&[_], &[_], &[_]); 7] = [
        (&[], &["b"], &["a", "b"]),
        (&[("unconstrained-topology", "true")], &["a"], &["a", "b"]),
        (&[("required-topology", HOST)], &["a"], &["a", "b"]),
        (&[("required-topology", "rack")], &["a"], &["a"]),
        (&[("preferred-topology", "rack")], &["a"], &["a"]),
        (&[("slice-required-topology", "rack"), ("slice-size", "1")], &["a"], &["a"]),
        (&[("slice-required-topology-constraints", slices)], &["a"], &["a"]),
    ];
    for (annotations, with_one, with_both) in cases {
        let job = asking(guarded(json!({})), annotations);
        Answer::of(&one, &job).assert(&[], with_one, &[]);
        Answer::of(&both, &job).assert(&[], with_both, &[]);
    }
    let by_block = asking(guarded(json!({})), &[("required-topology", "block")]);
    Answer::of(&one, &by_block).assert(&[], &[], &["ask for the topology level block, and no flavor of"]);
    Answer::of(&both, &plain(requesting(json!({})))).assert(&[], &[], &["request no resource that Kueue could"]);
    let counts_pods = [both, queues(&[resource_group(&["a", "b"], &[("pods", "8")])])].concat();
    Answer::of(&counts_pods, &plain(requesting(json!({})))).assert(&[], &["a", "b"], &["request no resource"]);
}

#[test]
fn kueue_itself_skips_a_topology_flavor_whose_nodes_cannot_hold_all_the_pods() {
    let second = labelled(fast("a2"), json!({"pool": "a"}));
    let objects = cluster(&[with_topology("a", &[HOST]), vec![fast("a"), second]].concat());
    let job = |count: u32, key| with(asking(plain(json!({})), &[(key, HOST)]), json!({"spec": {"parallelism": count}}));
    Answer::of(&objects, &job(8, "preferred-topology")).assert(&[], &["a"], &[]);
    Answer::of(&objects, &job(9, "preferred-topology")).assert(&[], &[], &["room for 8 of the 9 pods"]);
    let too_wide = job(5, "required-topology");
    Answer::of(&objects, &too_wide).assert(&[], &[], &["room for 4 of the 5 pods within one kubernetes.io/hostname"]);
    Answer::of(&[objects, with_topology("b", &[HOST])].concat(), &too_wide).assert(&[], &["b"], &[]);
}

#[test]
fn a_topology_that_stops_short_of_nodes_is_a_last_resort_if_one_of_its_domains_does_not_fit() {
    let in_rack = |node, rack| labelled(node, json!({"rack": rack}));
    let racks = |slow_rack| vec![in_rack(fast("a"), "1"), in_rack(node("a", "m5.4xlarge"), slow_rack)];
    let objects = |levels, slow_rack| {
        cluster(&[with_topology("a", levels), with_topology("b", &[HOST]), racks(slow_rack)].concat())
    };
    let job = guarded(json!({}));
    Answer::of(&objects(&["rack"], "2"), &job).assert(&["a"], &["b"], &[]);
    Answer::of(&objects(&["rack"], "1"), &job).assert(&[], &["a", "b"], &[]);
    Answer::of(&objects(&["rack", HOST], "2"), &job).assert(&[], &["a", "b"], &[]);

    // A flavor that cannot run the pods at all is still skipped in its favour.
    let useless = [with_topology("b", &["rack"]), vec![in_rack(tainted(fast("b"), "db"), "3")]].concat();
    let last_resort = Answer::of(&[objects(&["rack"], "2"), useless].concat(), &job);
    assert_eq!(last_resort.excluded, ["b"]);
    assert!(
        matches!(&last_resort.findings[..], [one] if one.contains("`a`") && one.contains("no Node with rack=2 fits"))
    );
    assert!(last_resort.help.contains("last level is kubernetes.io/hostname"));

    // Kueue does not pick a rack that has too little room for the pods that must share one.
    let more_room = vec![in_rack(node("a", "c6i.8xlarge"), "1")];
    let together = with(asking(job, &[("required-topology", "rack")]), json!({"spec": {"parallelism": 5}}));
    Answer::of(&[objects(&["rack"], "2"), more_room].concat(), &together).assert(&[], &["a"], &[]);
}

#[test]
fn kueue_picks_a_topology_flavors_nodes_without_the_labels_of_the_other_groups_flavor() {
    let groups = queues(&[cpu_group(&["a"]), resource_group(&["x", "y"], &[("example.com/claimed", "4")])]);
    let devices = ["x", "y"].map(|name| flavor(name, json!({"device": name})));
    let with_device = |node, device| labelled(node, json!({"device": device}));
    let objects = |nodes: &[Value]| [&groups, &with_topology("a", &[HOST]), &devices[..], nodes].concat();
    let claim = json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": "one"}]});
    let job = asking(plain(claim), &[("unconstrained-topology", "true")]);

    let apart = [with_device(fast("a"), "y"), with_device(fast("other"), "x")];
    Answer::of(&objects(&apart), &job).assert(&[], &["a", "y"], &["may give its pods the flavor `x`"]);
    Answer::of(&objects(&apart), &annotated(job.clone(), BASELINE, "c6i")).assert(&["x"], &["a", "y"], &[]);

    let mixed = Answer::of(&objects(&[&apart[..], &[node("a", "c6i.8xlarge")]].concat()), &job);
    assert!(mixed.findings[0].contains("Kueue may pick the Node a-c6i.8xlarge"), "{:#?}", mixed.findings);
}

#[test]
fn no_node_is_given_up_to_exclude_a_flavor_that_topology_closes() {
    let spot = [flavor("b", json!({"capacity": "spot"})), labelled(fast("a"), json!({"capacity": "spot"}))];
    let objects = cluster(&[&with_topology("a", &[HOST]), &spot[..]].concat());
    let job = asking(annotated(plain(json!({})), ALLOWED, "a"), &[("unconstrained-topology", "true")]);
    Answer::of(&objects, &job).assert(&[], &["a"], &[]);
}

#[test]
fn a_workload_asks_for_a_topology_in_its_own_field() {
    let cluster = testing::cluster_of(cluster(&[]));
    let findings = |pod_set: Value| {
        let pod_set = with(json!({"name": "main", "template": {"spec": requesting(json!({"cpu": 1}))}}), pod_set);
        let workload = builders::kueue("Workload", "w", json!({"queueName": "batch", "podSets": [pod_set]}));
        testing::validated(&builders::in_namespace(workload, "default"), None, &cluster).len()
    };
    assert_eq!(findings(json!({"topologyRequest": {"required": HOST}})), 1);
    assert_eq!(findings(json!({"topologyRequest": {"podIndexLabel": "index"}})), 0);
}

#[test]
fn a_topology_flavor_with_no_node_admits_nothing_until_a_check_provisions_one() {
    let objects = cluster(&with_topology("a", &[HOST]));
    let job = asking(plain(json!({})), &[("required-topology", HOST)]);
    Answer::of(&objects, &job).assert(&[], &[], &["it has no Node"]);
    let checked = json!({"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "provision"}]}}});
    let provisioning = with(cluster_queue("batch", &[cpu_group(&["a", "b"])]), checked);
    Answer::of(&[objects, vec![provisioning]].concat(), &job).assert(&[], &["a"], &[]);
}

#[test]
fn kueue_adds_up_the_room_in_a_domain_that_is_wider_than_a_node() {
    let small = |name: &str| labelled(sized(fast(name), json!({"cpu": 3})), json!({"pool": "a", "rack": "1"}));
    let objects =
        |nodes: &[Value]| cluster(&[&with_topology("a", &["rack"]), &with_topology("b", &[HOST]), nodes].concat());
    Answer::of(&objects(&[small("one")]), &plain(json!({}))).assert(&[], &["b"], &[]);
    Answer::of(&objects(&[small("one"), small("two")]), &plain(json!({}))).assert(&[], &["b"], &["would hold quota"]);
}
