//! FlavorPolicy and MachineFamily: their schemas, and what they do to verdicts.

use serde_json::{Value, json};

use super::{FAMILY, TYPE, cpu_queue, family_flavors, flavor, job, kueue, with};
use crate::{
    harness::{Outcome, Scenario, builders, eventually, stream},
    objects::merged,
};

fn family(spec: Value) -> Value {
    builders::machine_family("$id", spec)
}

/// It selects only what [`selected`] has labelled, since other scenarios share the cluster.
fn policy(spec: Value) -> Value {
    builders::flavor_policy(
        "$id",
        merged(&spec, &json!({"clusterQueueSelector": {"matchLabels": {"scenario": "$id"}}})),
    )
}

fn selected(queue: &Value) -> Value {
    merged(queue, &json!({"metadata": {"labels": {"scenario": "$id"}}}))
}

/// Tries `object` without storing it until the verdict is as `wanted`: a policy takes a moment to reach every replica.
#[track_caller]
fn settles(scenario: &Scenario, object: &Value, wanted: impl Fn(&Outcome) -> bool) {
    eventually("the verdict to follow", || {
        let outcome = scenario.pipe("apply --dry-run=server", object);
        if wanted(&outcome) { Ok(()) } else { Err(outcome.to_string()) }
    });
}

#[test]
fn the_schemas_refuse_what_they_can_and_the_webhook_the_rest() {
    let scenario = Scenario::new();
    for (object, phrase) in [
        (policy(json!({"mode": "DryRun"})), "Unsupported value"),
        (policy(json!({"flavorOrder": ["Cheapest"]})), "Unsupported value"),
        (policy(json!({"flavorOrder": ["SpotFirst", "OnDemandFirst"]})), "contradict each other; keep one"),
        (policy(json!({"rules": {"flavor-overlap": "Off"}})), "Unsupported value"),
        (policy(json!({"cpuBaseline": {"anyOf": []}})), "at least 1 items"),
        (policy(json!({"cpuBaseline": {"anyOf": ["c6i"], "tolerancePercent": 51}})), "less than or equal to 50"),
        (policy(json!({"coupledResources": [["cpu"]]})), "at least 2 items"),
        (policy(json!({"baseline": "c6i"})), "unknown field"),
        (family(json!({})), "set like to a family"),
        (family(json!({"arch": "x86_64", "score": 90})), "must be amd64 or arm64"),
        (policy(json!({"cpuBaseline": {"anyOf": ["c6l"]}})), "did you mean `c6i`"),
        (policy(json!({"rules": {"flavour-overlap": "Deny"}})), "did you mean flavor-overlap"),
        (policy(json!({"rules": {"quota-shape": "Ignore"}})), "that rule cannot be changed or ignored"),
        (family(json!({"like": "c6l"})), "did you mean `c6i`"),
    ] {
        scenario.apply(object).refused().saying(&[phrase]);
    }
}

#[test]
fn kubectl_explains_and_lists_our_resources() {
    let scenario = Scenario::new();
    let spec = json!({"cpuBaseline": {"anyOf": ["c6i"], "tolerancePercent": 10}, "flavorOrder": ["SpotFirst"]});
    scenario.apply(policy(spec)).accepted();
    let table = scenario.run("get flavorpolicy/$id").accepted();
    for word in ["MODE", "Enforce", "BASELINE", "c6i", "ORDER", "SpotFirst", "DENIALS"] {
        assert!(table.stdout.contains(word), "no {word} in {}", *table);
    }
    let text = eventually("the schema to be published", || scenario.run("explain machinefamily.spec.score").result());
    assert!(text.contains("c6i is 100"), "{text}");
}

#[test]
fn a_rollout_goes_from_warn_to_deny_and_no_exception_undoes_it() {
    let scenario = Scenario::new();
    let at = |setting| policy(json!({"cpuBaseline": {"anyOf": ["c6i"]}, "rules": {"flavor-below-baseline": setting}}));
    let found = |outcome: &Outcome| outcome.stderr.contains("flavor-below-baseline");
    let slow = selected(&cpu_queue(&["m6i", "m5"]));
    let excepted = with(&slow, "ignore", "flavor-below-baseline: until the nodes are replaced");
    scenario.apply(stream(&[family_flavors(&["m6i", "m5", "c5"]), vec![at("Warn")]].concat())).accepted();
    settles(&scenario, &slow, |outcome| outcome.success && found(outcome));
    settles(&scenario, &excepted, |outcome| outcome.success && !found(outcome));
    scenario.apply(&slow).accepted();

    // The stored queue now breaks the policy, which is no reason to refuse the policy or the queue's other edits.
    scenario.apply(at("Deny")).accepted();
    let worse = merged(&excepted, &cpu_queue(&["m6i", "m5", "c5"]));
    settles(&scenario, &worse, |outcome| !outcome.success && found(outcome));
    scenario.apply(selected(&cpu_queue(&["m5", "m6i"]))).accepted().saying(&["flavor-below-baseline"]);
}

#[test]
fn an_audit_policy_only_warns_until_it_is_enforced() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({}), None);
    scenario.run("label clusterqueue/$id scenario=$id").accepted();
    let in_mode = |mode| policy(json!({"mode": mode, "cpuBaseline": {"anyOf": ["c6i"]}}));
    scenario.apply(in_mode("Audit")).accepted().saying(&["audit only", "flavor-below-baseline"]);

    settles(&scenario, &job("early").object, |outcome| outcome.stderr.contains("audit only"));
    scenario.apply(job("early").object).accepted().saying(&["would get a node affinity"]);
    assert_eq!(scenario.affinity("early"), Value::Null);
    eventually("the status to count what would be denied", || {
        let status = scenario.get("flavorpolicy/$id")["status"].take();
        if status["wouldDeny"] == 1 && status["denials"] == 0 { Ok(()) } else { Err(status.to_string()) }
    });

    scenario.apply(in_mode("Enforce")).accepted();
    settles(&scenario, &job("late").object, |outcome| outcome.success && !outcome.stderr.contains("audit only"));
    scenario.apply(job("late").object).accepted();
    assert_ne!(scenario.affinity("late"), Value::Null);
}

#[test]
fn a_machine_family_gives_a_rack_its_class() {
    let scenario = Scenario::new();
    let queue = with(&cpu_queue(&["rack"]), "cpu-baseline", "c6i");
    scenario.apply(flavor("rack", json!({TYPE: "$id.big"}))).accepted().saying(&["MachineFamily"]);
    scenario.pipe("apply --dry-run=server", &queue).accepted();
    scenario.apply(family(json!({"like": "m5", "types": ["$id.big"]}))).accepted();
    settles(&scenario, &queue, |outcome| !outcome.success && outcome.stderr.contains("scores 72.2"));
    scenario.patch("machinefamily/$id", &json!({"spec": {"like": "c6a"}})).accepted();
    settles(&scenario, &queue, |outcome| outcome.success);
}

#[test]
fn a_new_flavor_only_warns_about_the_queues_that_wait_for_it() {
    let scenario = Scenario::new();
    scenario.apply(with(&cpu_queue(&["late"]), "cpu-baseline", "c6i")).accepted().saying(&["missing-reference"]);
    let late = flavor("late", json!({FAMILY: "m5"}));
    settles(&scenario, &late, |outcome| outcome.success && outcome.stderr.contains("flavor-below-baseline"));
}

#[test]
fn the_cohort_that_closes_a_cycle_is_refused_even_in_the_same_command() {
    let scenario = Scenario::new();
    let cohort = |name, parent| kueue("Cohort", &format!("$id-{name}"), json!({"parentName": format!("$id-{parent}")}));
    let printed = scenario.apply(stream(&[cohort("a", "b"), cohort("b", "c"), cohort("c", "a")])).refused();
    assert_eq!(printed.saying(&["cohort-cycle"]).stdout.matches("created").count(), 2);
}
