//! The room that a pod has: what the platform leaves of a machine, less its DaemonSets.

use super::*;

const MACHINE: &str = "m6i.8xlarge";

fn of_one_type(more: &[Value]) -> Vec<Value> {
    [&queues(&[cpu_group(&["a"])]), &[flavor("a", json!({TYPE: MACHINE}))][..], more].concat()
}

/// A DaemonSet that requests 500m of cpu, whose pod spec also has what `pod` has.
fn daemon_set(pod: Value) -> Value {
    let pod = with(builders::pod_spec(json!({"cpu": "500m"})), pod);
    builders::object("apps/v1", "DaemonSet", "agent", json!({"template": {"spec": pod}}))
}

#[test]
fn a_machine_has_the_room_that_the_planner_gives_it() {
    let job = |memory: &str| plain(requesting(json!({"memory": memory})));
    Answer::of(&of_one_type(&[]), &job("120Gi")).assert(&[], &[], &["has at most 118312Mi for pods"]);
    Answer::of(&of_one_type(&[]), &job("118312Mi")).assert(&[], &["a"], &[]);
    // A Node that exists knows better.
    let roomy = sized(node("a", MACHINE), json!({"memory": "122Gi"}));
    Answer::of(&of_one_type(&[roomy]), &job("120Gi")).assert(&[], &["a"], &[]);
}

#[test]
fn no_policy_makes_a_denial_of_an_estimate() {
    let strict = builders::flavor_policy("strict", json!({"rules": {"pod-fits-no-node": "Deny"}}));
    let answer = |memory: &str| {
        Answer::of(&of_one_type(std::slice::from_ref(&strict)), &plain(requesting(json!({"memory": memory}))))
    };
    answer("127Gi").assert(&[], &[], &["pod-fits-no-node"]);
    answer("129Gi").assert(&[], &[], &["deny pod-fits-no-node"]);
}

#[test]
fn a_daemon_set_takes_room_from_the_machines_that_it_is_sure_to_run_on() {
    let job = plain(requesting(json!({"cpu": "31500m"})));
    let not_on_fargate = json!({"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]});
    let runs = [
        json!({}),
        json!({"nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}}),
        required(json!({"matchExpressions": [not_on_fargate]})),
    ];
    for pod in runs {
        Answer::of(&of_one_type(&[daemon_set(pod)]), &job).assert(&[], &[], &["at most 31350m left beside DaemonSets"]);
    }
    for selector in
        [json!({"kubernetes.io/os": "windows"}), json!({"kubernetes.io/arch": "arm64"}), json!({"gpu": "yes"})]
    {
        Answer::of(&of_one_type(&[daemon_set(json!({"nodeSelector": selector}))]), &job).assert(&[], &["a"], &[]);
    }
}

#[test]
fn a_daemon_set_takes_room_from_the_nodes_that_it_selects_and_tolerates() {
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    let job = guarded(with(requesting(json!({"cpu": 16})), tolerant.clone()));
    let answer = |node: Value, pod: Value| Answer::of(&cluster(&[node, daemon_set(pod)]), &job);
    answer(fast("a"), json!({"nodeSelector": {"pool": "a"}})).assert(&["a"], &["b"], &[]);
    answer(fast("a"), json!({"nodeSelector": {"pool": "b"}})).assert(&[], &["a", "b"], &[]);
    answer(tainted(fast("a"), "db"), json!({})).assert(&[], &["a", "b"], &[]);
    answer(tainted(fast("a"), "db"), tolerant).assert(&["a"], &["b"], &[]);
}

#[test]
fn a_flavor_of_unknown_class_can_have_a_node_that_another_flavor_declares() {
    let unknown = |labels| with(labelled(fast("a"), labels), json!({"metadata": {"labels": {TYPE: null}}}));
    let declared = annotated(flavor("b", json!({"pool": "a", "rack": "new"})), FAMILIES, "icelake");
    let answer = |labels| {
        let objects = [queues(&[cpu_group(&["a", "b"])]), vec![pool_flavor("a"), declared.clone(), unknown(labels)]];
        Answer::of(&objects.concat(), &guarded(json!({})))
    };
    answer(json!({"rack": "new"})).assert(&[], &["a", "b"], &[]);
    answer(json!({"rack": "old"})).assert(&[], &["b"], &["fits them and also belongs to `b`"]);
}
