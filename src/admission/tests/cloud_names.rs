//! Instance types that a cloud spells in a way of its own, or that belong to a cloud which the catalog does not cover.

use super::*;

#[test]
fn hyperpods_types_are_ec2s_even_in_a_group_at_zero() {
    let [slow, fast, at_zero] = ["ml.m5.4xlarge", "ml.c6i.8xlarge", "ml.c7i.large"].map(|name| json!({TYPE: name}));
    let cluster = fleet(&[slow.clone(), json!({"pool": "mixed"}), fast.clone()], &[&fast], &[]);
    let (stored, findings) = admit(&annotated(job(), BASELINE, "c6i"), None, &cluster);
    assert_eq!(findings, []);
    assert_eq!([&slow, &fast].map(|labels| may_get(&stored, labels)), [false, true]);
    assert_eq!([&slow, &fast, &at_zero].map(|labels| runs_on(&stored, labels)), [false, true, true]);
    assert_eq!(validated(&flavor("slow", slow), None, &cluster), []);
}

#[test]
fn an_azure_size_is_known_in_any_letter_case() {
    let [slow, fast] = ["standard_d4s_v3", "standard_d4s_v5"].map(|name| json!({TYPE: name, "agentpool": name}));
    let pools = [&slow, &fast].map(|node| json!({"agentpool": node["agentpool"]}));
    let (stored, findings) = admit(&annotated(job(), BASELINE, "Ds_v5"), None, &fleet(&pools, &[&slow, &fast], &[]));
    assert_eq!(findings, []);
    assert_eq!(pools.each_ref().map(|labels| may_get(&stored, labels)), [false, true]);
    assert_eq!([&slow, &fast].map(|labels| runs_on(&stored, labels)), [false, true]);
}

#[test]
fn a_type_is_taken_for_a_mistake_only_where_it_is_likely_to_be_one() {
    let [aws, oracle, azure, lower_azure] =
        ["m5.large", "VM.Standard.E5.Flex", "Standard_D4s_v5", "standard_d4s_v5"].map(|name| json!({TYPE: name}));
    for (name, nodes, is_warned_of) in [
        ("VM.Standard.E4.Flex", &[][..], false),
        ("ecs.c6.large", &[], false),
        ("cx22", &[], false),
        ("g6-standard-4", &[&oracle], false),
        ("c6j.large", &[], true),
        ("VM.Standard.E4.Flex", &[&aws], true),
        ("standard_d8s_v5", &[&azure], true),
        ("standard_d8s_v5", &[&lower_azure], false),
    ] {
        let findings = validated(&flavor("new", json!({TYPE: name})), None, &fleet(&[], nodes, &[]));
        let rules: Vec<_> = findings.iter().map(|finding| finding.rule).collect();
        assert_eq!(rules, Vec::from_iter(is_warned_of.then_some("impossible-flavor")), "{name} beside {nodes:?}");
    }
}
