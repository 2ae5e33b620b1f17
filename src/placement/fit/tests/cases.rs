//! The files in `tests/placement/`.

use super::*;

/// The objects of a file in `tests/placement/`, and the Job with which it ends.
fn case(name: &str) -> (Vec<Value>, Value) {
    let yaml = std::fs::read_to_string(format!("{}/tests/placement/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let documents = testing::documents(&yaml).into_iter();
    let documents = documents.filter(|document| !document.api_version.starts_with("resource.k8s.io/"));
    let mut objects: Vec<Value> = documents.map(|document| serde_json::from_str(&document.json).unwrap()).collect();
    let job = objects.pop().unwrap();
    (objects, job)
}

fn answer_to(name: &str) -> Answer {
    let (objects, job) = case(name);
    Answer::of(&objects, &job)
}

#[test]
fn allowed_flavors_binds_a_group_that_a_claim_or_a_transformation_reaches() {
    answer_to("allowed-flavors-by-claim").assert(&["dra-t4"], &["any", "a100"], &[]);
    answer_to("allowed-flavors-transformed").assert(&["t4m"], &["any", "a100m"], &["unless Kueue's Configuration"]);
}

#[test]
fn a_selector_that_only_the_second_flavors_nodes_match() {
    let (objects, job) = case("selector-on-second-flavor");
    let unguarded = Answer::of(&objects, &job);
    unguarded.assert(&[], &["r-genoa"], &["pod-fits-no-node: Kueue may give its pods the flavor `r-rome`"]);
    assert!(!unguarded.is_changed);
    Answer::of(&objects, &annotated(job, ALLOWED, "r-rome,r-genoa")).assert(&["r-rome"], &["r-genoa"], &[]);
}

#[test]
fn a_job_that_topology_leaves_no_flavor_is_told() {
    answer_to("topology-flavor-only").assert(&["m5a"], &[], &["`c6i-tas` takes only pods that ask for a topology"]);
    let without_flavor = answer_to("topology-without-flavor");
    assert!(without_flavor.eligible.is_empty());
    assert!(
        matches!(&without_flavor.findings[..], [one] if one.starts_with("unadmittable-workload") && one.contains("ask for a topology"))
    );
}

#[test]
fn a_request_of_zero_needs_a_flavor() {
    let answer = answer_to("zero-gpu-request");
    answer.assert(&["t4"], &["any"], &["deny no-acceptable-flavor"]);
    assert!(answer.help.starts_with("remove `nvidia.com/gpu: 0`"), "{}", answer.help);

    let (mut objects, job) = case("zero-gpu-request");
    objects.push(flavor("t4", json!({FAMILY: "c6i"})));
    assert_eq!(Answer::of(&objects, &job).eligible, ["any", "t4"]);
}
