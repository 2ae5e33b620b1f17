//! Replacing a NodePool's baseline, without making Karpenter replace its nodes.

use super::*;
use crate::admission::{Review, mutate};
use crate::dev::testing::review_body;
use crate::snapshot::BASELINE_REQUIREMENT;

fn pool(baseline: &str, categories: &[&str]) -> Value {
    let requirements = json!([
        {"key": BASELINE_REQUIREMENT, "operator": "In", "values": [baseline], "minValues": 2},
        {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": categories},
    ]);
    builders::node_pool("batch", "karpenter.k8s.aws", requirements)
}

fn families(pool: &Value) -> Vec<String> {
    let requirement = &pool["spec"]["template"]["spec"]["requirements"][0];
    assert_eq!((&requirement["key"], &requirement["minValues"]), (&json!(FAMILY), &json!(2)));
    serde_json::from_value(requirement["values"].clone()).unwrap()
}

/// A catalog in which c5a has turned out to be slow.
fn revised() -> Snapshot {
    cluster_of([builders::machine_family("c5a", json!({"score": 50}))])
}

#[test]
fn the_list_respects_the_other_requirements_and_is_written_once() {
    let (stored, findings) = admit(&pool("c6i", &["c"]), None, &cluster_of([]));
    let families = families(&stored);
    assert_eq!(["c6i", "c5a", "c5", "m6i", "c7g"].map(|name| has(&families, name)), [true, true, false, false, false]);
    assert!(stored["metadata"]["annotations"][APPLIED].as_str().unwrap().contains("c6i from the NodePool"));
    assert_eq!((mutated(&stored, None, &revised()), findings), (stored, vec![]));
}

#[test]
fn a_new_catalog_drops_no_family_until_the_baseline_changes() {
    let stored = mutated(&pool("c6i", &["c"]), None, &cluster_of([]));
    assert!(!has(&families(&mutated(&pool("c6i", &["c"]), None, &revised())), "c5a"));
    assert_eq!(mutated(&pool("c6i", &["c"]), Some(&stored), &revised()), stored);
    let widened = families(&mutated(&pool("c6i", &["c", "m"]), Some(&stored), &revised()));
    assert!(has(&widened, "c5a") && has(&widened, "m6i"));
    assert!(!has(&families(&mutated(&pool("c6id", &["c"]), Some(&stored), &revised())), "c5a"));
}

#[test]
fn messages() {
    let mut negated = pool("c6i", &["c"]);
    negated["spec"]["template"]["spec"]["requirements"][0]["operator"] = "NotIn".into();
    let cases = [
        ("a misspelled baseline", pool("c6l", &["c"])),
        ("no family left", pool("c6i", &["t"])),
        ("another operator", negated),
    ];
    let refused =
        |pool: &Value| mutate(&Review::parse(&review_body(pool, None, "admin")).unwrap(), &cluster_of([])).findings;
    insta::assert_snapshot!(transcript(cases.iter().map(|(name, pool)| (*name, refused(pool)))));
}
