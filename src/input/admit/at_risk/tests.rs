use serde_json::{Value, json};

use super::*;
use crate::dev::builders::{self, BASELINE, FAMILY, annotated, flavor, kueue, node};
use crate::input::{Purpose, findings, load_yaml};
use crate::snapshot::Settings;

/// What `check --cluster` says of a Job with no affinity in a queue with the baseline c6i. The Job is admitted to
/// `flavor` if there is one, and has a Pod on each of `nodes`, where the empty name stands for a Pod with no Node.
fn verdict(flavor_name: Option<&str>, nodes: &[&str]) -> String {
    let group = builders::resource_group(&["c6i", "m5", "spot"], &[("cpu", "64")]);
    let spec = builders::pod_spec(json!({"cpu": 1}));
    let owned = |mut object: Value| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "old", "uid": "job", "controller": true});
        object["metadata"]["ownerReferences"] = json!([owner]);
        object["metadata"]["uid"] = object["metadata"]["name"].clone();
        object
    };
    let mut job = builders::queued(builders::job("old", spec.clone()), "batch");
    job["metadata"]["uid"] = "job".into();
    let pod_sets = json!([{"name": "main", "count": 1, "template": {"spec": spec}}]);
    let mut queued = owned(kueue("Workload", "job-old", json!({"queueName": "batch", "podSets": pod_sets})));
    if let Some(name) = flavor_name {
        let assignments = json!([{"name": "main", "flavors": {"cpu": name}}]);
        queued["status"] = json!({"admission": {"clusterQueue": "batch", "podSetAssignments": assignments}});
    }
    let mut objects = vec![
        flavor("c6i", json!({FAMILY: "c6i"})),
        flavor("m5", json!({FAMILY: "m5"})),
        flavor("spot", json!({"pool": "spot"})),
        node("fast", json!({FAMILY: "c6i", "pool": "spot"})),
        node("slow", json!({FAMILY: "m5", "pool": "spot"})),
        node("bare", json!({"pool": "spot"})),
        annotated(builders::cluster_queue("batch", &[group]), BASELINE, "c6i"),
        builders::local_queue("batch", "batch"),
        job,
        queued,
    ];
    for (index, node) in nodes.iter().enumerate() {
        let mut pod = owned(builders::object("v1", "Pod", &format!("old-{index}"), spec.clone()));
        pod["spec"]["nodeName"] = (*node).into();
        objects.push(pod);
    }

    let mut input = load_yaml(Purpose::Answer, Settings::default(), &Value::from(objects).to_string());
    input.items.retain(|item| item.object.kind == "Job");
    input.items[0].origin = None;
    let (mut findings, mut notices) = (findings(&input), Notices::default());
    input.weigh_by_placement(&mut findings, &mut notices);
    let findings =
        findings.iter().map(|(_, one)| format!("{}: {}\n  fix: {}\n", one.severity.name(), one.message, one.help));
    findings.chain(notices.0.iter().map(|notice| format!("{notice:?}\n"))).collect()
}

#[test]
fn only_a_workload_at_risk_is_to_be_created_again() {
    let cases: [(&str, Option<&str>, &[&str], bool); 9] = [
        ("it waits", None, &[], true),
        ("it is admitted to a fast flavor", Some("c6i"), &[], false),
        ("it runs in a fast flavor", Some("c6i"), &["fast"], false),
        ("it is admitted to a slow flavor", Some("m5"), &[], true),
        ("it is admitted to a mixed flavor", Some("spot"), &[], true),
        ("it runs on the fast Nodes of a mixed flavor", Some("spot"), &["fast", "fast"], false),
        ("one of its Pods is on a slow Node", Some("spot"), &["fast", "slow"], true),
        ("one of its Pods has no Node yet", Some("spot"), &["fast", ""], true),
        ("nothing is known of its Node", Some("spot"), &["bare"], true),
    ];
    let mut transcript = String::new();
    for (case, flavor, nodes, is_at_risk) in cases {
        let verdict = verdict(flavor, nodes);
        assert_eq!(
            [verdict.starts_with("deny"), verdict.contains("create it again")],
            [is_at_risk; 2],
            "{case}: {verdict}"
        );
        transcript += &format!("{case}\n{verdict}\n");
    }
    insta::assert_snapshot!(transcript);
}
