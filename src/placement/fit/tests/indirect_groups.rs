//! Resource groups that a pod may reach through a device claim or a transformation.

use super::*;

#[test]
fn allowed_flavors_binds_a_group_of_accelerators_only_for_pods_that_may_use_it() {
    let cards = [flavor("t4", json!({"card": "t4"})), flavor("a10", json!({"card": "a10"}))];
    let objects = |resource| {
        let groups = queues(&[cpu_group(&["a"]), resource_group(&["t4", "a10"], &[(resource, "4")])]);
        [&groups, &cards[..], &[pool_flavor("a"), labelled(fast("a"), json!({"card": "a10"}))]].concat()
    };
    let job = annotated(plain(json!({})), ALLOWED, "a,t4");
    Answer::of(&objects(GPU), &job).assert(&[], &["a"], &[]);
    Answer::of(&objects("example.com/credits"), &job).assert(
        &["a10"],
        &[],
        &["card=a10 (which flavorguard's node affinity rules out"],
    );
}

#[test]
fn a_request_of_zero_that_kueue_may_transform_is_named() {
    let objects = |resource, labels| {
        let groups = queues(&[cpu_group(&["b"]), resource_group(&["device"], &[(resource, "4")])]);
        cluster(&[groups, vec![flavor("device", labels)]].concat())
    };
    let job = guarded(requesting(json!({"cpu": 1, "example.com/fpga": 0})));
    let told = Answer::of(&objects("example.com/credits", json!({"device": "yes"})), &job);
    told.assert(&[], &["b"], &["request 0 example.com/fpga"]);
    assert_eq!(told.help, "remove `example.com/fpga: 0`");
    Answer::of(&objects("example.com/credits", json!({})), &job).assert(&[], &["b"], &[]);
    Answer::of(&objects(GPU, json!({"device": "yes"})), &job).assert(&[], &["b"], &[]);
}

#[test]
fn of_two_pairs_of_flavors_the_one_with_quota_for_every_pod_is_kept() {
    let mut devices = resource_group(&["few", "many"], &[("example.com/claimed", "8")]);
    devices["flavors"][0]["resources"][0]["nominalQuota"] = "1".into();
    let flavors = ["few", "many"].map(|name| flavor(name, json!({"device": name})));
    let nodes = [("a", "few"), ("b", "many")].map(|(pool, device)| labelled(fast(pool), json!({"device": device})));
    let objects = cluster(&[&queues(&[cpu_group(&["a", "b"]), devices]), &flavors[..], &nodes].concat());
    let job = guarded(json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": "one"}]}));
    Answer::of(&objects, &job).assert(&["b", "many"], &["a", "few"], &[]);
    Answer::of(&objects, &with(job, json!({"spec": {"parallelism": 3}}))).assert(&["a", "few"], &["b", "many"], &[]);
}

#[test]
fn a_group_that_may_be_reached_through_a_transformation_is_steered_and_never_refused() {
    const FPGA: &str = "example.com/fpga";
    let groups = queues(&[cpu_group(&["any"]), resource_group(&["a", "b"], &[("example.com/credits", "4")])]);
    let flavors = [flavor("any", json!({})), pool_flavor("a"), pool_flavor("b")];
    let with_fpga = |node| sized(node, json!({FPGA: 1}));
    let job = guarded(requesting(json!({"cpu": 1, FPGA: 1})));
    for (useless, is_tainted) in
        [(with_fpga(node("a", "m5.4xlarge")), false), (with_fpga(tainted(fast("a"), "db")), true)]
    {
        let objects = [&groups, &flavors[..], &[useless, with_fpga(fast("b"))]].concat();
        Answer::of(&objects, &job).assert(
            &["a"],
            if is_tainted { &["any", "b"] } else { &["any"] },
            &["unless Kueue's Configuration excludes or transforms"],
        );
        Answer::of(&objects, &guarded(json!({}))).assert(&[], &["any"], &[]);
        let unguarded = Answer::of(&objects, &plain(requesting(json!({"cpu": 1, FPGA: 1}))));
        assert_eq!(unguarded.findings.iter().any(|finding| finding.contains("the flavor `a`")), is_tainted);
    }
}

#[test]
fn a_device_claim_is_tried_on_the_only_group_that_can_count_it() {
    let with_device = |node| labelled(node, json!({"device": "yes"}));
    let devices = |name, resource| resource_group(&[name], &[(resource, "4")]);
    let flavors = [pool_flavor("a"), pool_flavor("b"), flavor("dra", json!({"device": "yes"})), pool_flavor("other")];
    let objects = |groups: &[Value], nodes: &[Value]| [&queues(groups), &flavors[..], nodes].concat();
    let job = guarded(json!({"resourceClaims": [{"name": "device", "resourceClaimTemplateName": "one"}]}));
    let two_groups = [cpu_group(&["a", "b"]), devices("dra", "example.com/claimed")];

    let only_on_b = [fast("a"), with_device(fast("b"))];
    Answer::of(&objects(&two_groups, &only_on_b), &job).assert(&["a"], &["b", "dra"], &[]);
    let on_neither = [fast("a"), fast("b"), with_device(fast("c"))];
    Answer::of(&objects(&two_groups, &on_neither), &job).assert(&[], &[], &["`a`", "`b`", "`dra`"]);

    // With a second group of devices, nothing says which of them the claim is counted against.
    let three_groups = [&two_groups[..], &[devices("other", "example.com/other")]].concat();
    Answer::of(&objects(&three_groups, &only_on_b), &job).assert(&[], &["a", "b"], &[]);
}
