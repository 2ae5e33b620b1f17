//! Verdicts on queues, as kubectl prints them.

use serde_json::{Value, json};

use super::{CAPACITY, GPU, cluster_queue, cpu_queue, family_flavors, flavor, group, kueue, with};
use crate::{
    harness::{Scenario, eventually, stream},
    objects::merged,
};

fn capacity_flavors() -> Vec<Value> {
    let capacity = |name| flavor(name, json!({CAPACITY: name}));
    vec![capacity("spot"), capacity("on-demand"), flavor("default", json!({}))]
}

fn under_c6i(families: &[&str]) -> Value {
    with(&cpu_queue(families), "cpu-baseline", "c6i")
}

fn renamed(object: &Value, name: &str) -> Value {
    merged(object, &json!({"metadata": {"name": name}}))
}

#[test]
fn cpu_and_memory_on_one_list_beside_gpus_on_another_is_accepted() {
    let scenario = Scenario::new();
    let gpus = ["a100", "t4", "k80"];
    let mut objects = capacity_flavors();
    objects.extend(gpus.map(|name| flavor(name, json!({"accelerator": name}))));
    objects.push(cluster_queue(&[group(&["cpu", "memory"], &["spot", "on-demand"]), group(&[GPU], &gpus)]));
    scenario.apply(stream(&objects)).accepted().not_saying("flavor-coupling");
}

/// Kueue refuses these too, and kubectl shows whichever denial came first. Our words must be there either way.
#[test]
fn cpu_and_memory_on_lists_that_differ_are_refused_with_the_difference() {
    let scenario = Scenario::new();
    scenario.apply(stream(&capacity_flavors())).accepted();
    for (memory, difference) in [
        (&["spot", "default"][..], "$id-default"),
        (&["spot", "default", "on-demand"], "$id-default"),
        (&["on-demand", "spot"], "order"),
    ] {
        let queue = cluster_queue(&[group(&["cpu"], &["spot", "on-demand"]), group(&["memory"], memory)]);
        let printed = scenario.apply(queue).refused();
        let ours =
            printed.stderr.lines().filter(|line| line.contains("flavor-coupling")).collect::<Vec<_>>().join("\n");
        for word in ["cpu", "memory", &scenario.expand(difference)] {
            assert!(ours.contains(word), "no {word:?} in {}", *printed);
        }
    }
}

#[test]
fn a_baseline_accepts_an_equivalent_family_and_refuses_a_slower_one_with_both_scores() {
    let scenario = Scenario::new();
    scenario.apply(stream(&family_flavors(&["m6i", "c5a", "m5a"]))).accepted();
    for version in ["v1beta1", "v1beta2"] {
        let queue = |families| {
            let queue = renamed(&under_c6i(families), &format!("$id-{version}"));
            merged(&queue, &json!({"apiVersion": format!("kueue.x-k8s.io/{version}")}))
        };
        let phrases = ["flavor-below-baseline", "spec.resourceGroups[0].flavors[1]", "m5a", "54", "c6i", "100"];
        scenario.apply(queue(&["m6i", "m5a"])).refused().saying(&phrases);
        scenario.apply(queue(&["m6i", "c5a"])).accepted().not_saying("flavor-below-baseline");
    }
}

/// kubectl prints a denial's causes for one object, and its message for several.
#[test]
fn every_finding_is_shown_for_one_object_and_for_several() {
    let scenario = Scenario::new();
    scenario.apply(stream(&family_flavors(&["m6i", "m5a", "c5"]))).accepted();
    let queue = with(&under_c6i(&["m5a", "c5", "m6i"]), "flavor-order", "FastestFirst");
    let findings = ["flavor-below-baseline", "flavors[0]", "flavors[1]", "misordered-flavors"];
    let alone = scenario.apply(&queue).refused().saying(&findings);

    let misspelled = renamed(&with(&cpu_queue(&["m6i"]), "cpu-baseline", "c6j"), "$id-other");
    let several = scenario
        .apply(stream([&queue, &misspelled]))
        .refused()
        .saying(&findings)
        .saying(&["invalid-annotation", "c6j"]);
    let words = |text: &str| text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect::<Vec<_>>();
    let (_, causes) = alone.stderr.split_once("is invalid").unwrap();
    let lost: Vec<_> = words(causes).into_iter().filter(|word| !words(&several.stderr).contains(word)).collect();
    assert!(lost.is_empty(), "{lost:?} are only in {}", *alone);
}

#[test]
fn each_order_refuses_its_reverse() {
    let scenario = Scenario::new();
    scenario.apply(stream(&[capacity_flavors(), family_flavors(&["c7a", "c5a"])].concat())).accepted();
    for (order, [first, second]) in [
        ("SpotFirst", ["spot", "on-demand"]),
        ("OnDemandFirst", ["on-demand", "spot"]),
        ("FastestFirst", ["c7a", "c5a"]),
        ("CheapestFirst", ["c5a", "c7a"]),
    ] {
        let try_out =
            |flavors| scenario.pipe("create --dry-run=server", with(&cpu_queue(flavors), "flavor-order", order));
        let (right, wrong) = ([first, second], [second, first]);
        try_out(&right).accepted();
        try_out(&wrong).refused().saying(&["misordered-flavors", order]);
    }
}

#[test]
fn an_old_fault_blocks_neither_other_edits_nor_deletion() {
    let scenario = Scenario::new();
    // A flavor that does not exist yet is how a queue comes to hold a fault.
    let queue = merged(&under_c6i(&["m6i", "m5a"]), &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    scenario.apply(queue).accepted().saying(&["missing-reference"]);
    scenario.apply(stream(&family_flavors(&["m6i", "m5a", "c5"]))).accepted().saying(&["flavor-below-baseline"]);

    let queue = "clusterqueue/$id";
    let flavors = |names| json!({"spec": {"resourceGroups": [group(&["cpu", "memory"], names)]}});
    scenario.run("label clusterqueue/$id team=a").accepted();
    scenario.patch(queue, &flavors(&["m5a", "m6i"])).accepted();
    scenario.patch(queue, &flavors(&["m5a", "m6i", "c5"])).refused().saying(&["flavor-below-baseline", "flavors[2]"]);

    scenario.run("delete clusterqueue/$id --wait=false").accepted();
    scenario.patch(queue, &flavors(&["m5a", "m6i", "c5"])).refused().saying(&["flavor-below-baseline"]);
    let hold = json!([
        {"op": "test", "path": "/metadata/finalizers/0", "value": "example.com/hold"},
        {"op": "remove", "path": "/metadata/finalizers/0"},
    ]);
    scenario.patch(queue, &hold).accepted();
    eventually("the queue to go", || match scenario.run("get clusterqueue/$id --ignore-not-found").result()? {
        left if left.is_empty() => Ok(()),
        left => Err(left),
    });
}

#[test]
fn a_flavor_is_judged_by_its_effect_on_queues() {
    let scenario = Scenario::new();
    scenario.apply(stream(&[family_flavors(&["m6i"]), vec![under_c6i(&["m6i"])]].concat())).accepted();
    let relabel =
        |family| scenario.patch("resourceflavor/$id-m6i", &json!({"spec": {"nodeLabels": {super::FAMILY: family}}}));
    relabel("m5").refused().saying(&["flavor-below-baseline", &scenario.id]);
    relabel("m7i").accepted();
    scenario.run("delete resourceflavor/$id-m6i --wait=false").accepted().saying(&["missing-reference"]);
}

#[test]
fn a_bad_annotation_is_refused_on_any_object() {
    let scenario = Scenario::new();
    scenario.annotate("namespace/$id", "cpu-baseline", "c6j").refused().saying(&["invalid-annotation"]);
    scenario.annotate("namespace/$id", "cpu-basline", "c6i").accepted().saying(&["invalid-annotation", "cpu-baseline"]);
    let local = kueue("LocalQueue", "main", json!({"clusterQueue": "$id"}));
    scenario
        .apply(with(&with(&local, "cpu-baseline", "c6i"), "cpu-tolerance", "90%"))
        .refused()
        .saying(&["invalid-annotation"]);
    let deployment = with(&crate::objects::deployment().object, "cpu-baseline", "c6i");
    scenario.apply(deployment).refused().saying(&["invalid-annotation", "template"]);
}
