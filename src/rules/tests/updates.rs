use serde_json::json;

use super::setup::{Setup, families, flavor};
use super::{render, verdicts};
use crate::admission::change_findings;
use crate::dev::testing::{cluster, objects};
use crate::finding::Finding;
use crate::rules::deletion_findings;

/// The findings on applying the one object of `change` to a cluster that holds `stored`.
fn apply(stored: &Setup, change: Setup) -> Vec<Finding> {
    let (cluster, new) = (cluster(&stored.yaml()), objects(&change.yaml()).pop().unwrap());
    change_findings(&new, cluster.get(&new.key()), &cluster)
}

#[track_caller]
fn check(stored: &Setup, cases: Vec<(&str, Setup, &str)>) {
    for (title, change, expected) in cases {
        let found = apply(stored, change);
        assert_eq!(verdicts(&found), expected, "{}", render(title, &found));
    }
}

fn queue(groups: &str) -> Setup {
    Setup::default().queue(groups)
}

#[test]
#[rustfmt::skip]
fn an_old_fault_blocks_no_other_change() {
    const OLD: &str = "warn flavor-below-baseline";
    let stored = families("c6i c6a m5 c5").queue("c6i 8 1.5Gi, m5").baseline("c6i");
    let with = |groups| queue(groups).baseline("c6i");
    check(&stored, vec![
        ("amounts are respelled", with("c6i 8000m 1536Mi, m5"), ""),
        ("a finalizer comes", with("c6i 8 1.5Gi, m5").merge(json!({"metadata": {"finalizers": ["a"]}})), ""),
        ("quota grows", with("c6i 16, m5 16"), OLD),
        ("the fault moves", with("m5, c6a, c6i"), OLD),
        ("the fault is mended", with("c6i"), ""),
        ("another takes its place", with("c6i, c5"), "deny flavor-below-baseline"),
        ("another joins it", with("c6i, m5, c5"), "deny flavor-below-baseline, warn flavor-below-baseline"),
    ]);
    check(&families("c6i").queue("c6i 8 64").baseline("c6l"), vec![
        ("cpu grows", queue("c6i 16 64").baseline("c6l"), "warn invalid-annotation, warn quota-unit"),
        ("a bad value replaces another", queue("c6i").baseline("c6q"), "deny invalid-annotation"),
        ("another amount goes wrong", queue("c6i 8Gi 64"), "deny quota-unit, warn quota-unit"),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_order_can_be_mended_step_by_step() {
    let fastest = |groups| queue(groups).order("FastestFirst").annotated("ignore", "slower-fallback: not under test");
    check(&families("m5a c5a c6i c7a c4").queue("m5a, c6i, c7a").order("FastestFirst"), vec![
        ("the slowest goes", fastest("c6i, c7a"), "warn misordered-flavors"),
        ("one is added in its place", fastest("m5a, c6i, c7a, c4 0 0"), "warn misordered-flavors"),
        ("one is added out of place", fastest("c5a, m5a, c6i, c7a"), "deny misordered-flavors"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_flavor_is_judged_by_what_it_does_to_queues() {
    let stored = flavor("main", "family=c6i").flavor("old", "family=m5").queue("main, old, new").baseline("c6i");
    check(&stored, vec![
        ("it stays fast", flavor("main", "family=c7i"), ""),
        ("it turns slow", flavor("main", "family=c5"), "deny flavor-below-baseline"),
        ("it turns slow with an exception", flavor("main", "family=c5").annotated("ignore", "flavor-below-baseline: moving"), ""),
        ("it was slow before", flavor("old", "family=m5a"), ""),
        ("it is new and slow", flavor("new", "family=c5"), "warn flavor-below-baseline"),
    ]);
    assert_eq!(apply(&stored, flavor("main", "family=c5"))[0].object.to_string(), "ClusterQueue batch");
    let gpus = flavor("gpus", "family=g5").cohort("all", "", "gpu: gpus");
    check(&gpus, vec![("a Cohort's GPUs go", flavor("gpus", "family=c6i"), "deny impossible-flavor")]);

    let cluster = cluster(&stored.flavor("spare", "").yaml());
    let deleting = |name| deletion_findings(cluster.flavor(name).unwrap(), &cluster);
    assert_eq!(deleting("spare"), []);
    insta::assert_snapshot!(render("a listed flavor is deleted", &deleting("main")));
}

#[test]
#[rustfmt::skip]
fn a_cohort_is_judged_by_what_it_does_to_its_tree() {
    let stored = families("c6i c6a").cohort("top", "", "c6i").cohort("lab", "top", "").member("a", "lab", "c6i 0 0");
    let cohort = |name, parent, groups| Setup::default().cohort(name, parent, groups);
    check(&stored, vec![
        ("quota grows", cohort("top", "", "c6i 16"), ""),
        ("it closes a cycle", cohort("top", "lab", "c6i"), "deny cohort-cycle, warn cohort-cycle"),
        ("its quota moves out of reach", cohort("top", "", "c6a"), "warn idle-cohort, warn idle-cohort"),
    ]);
    check(&families("c6i").cohort("top", "top", "c6i"), vec![
        ("quota grows in an old cycle", cohort("top", "top", "c6i 16"), "warn cohort-cycle"),
    ]);
}

#[test]
fn a_queue_does_not_disagree_with_its_own_stored_version() {
    let stored = families("c6i c6a").flavor("any", "").member("a", "all", "c6a 0 0, c6i");
    let member = |groups| Setup::default().member("a", "all", groups);
    check(&stored, vec![("order", member("c6i 0 0, c6a"), ""), ("coupling", member("cpu: c6i; memory: any"), "")]);
}

#[test]
#[rustfmt::skip]
fn an_admin_can_always_change_the_rules() {
    let stored = families("m5 c6i").queue("m5, c6i").baseline("m5");
    check(&stored, vec![
        ("a policy raises the baseline", Setup::default().policy("a", json!({"cpuBaseline": {"anyOf": ["c6i"]}})), "warn flavor-below-baseline"),
        ("a family is corrected", Setup::default().machine_family("c6i", json!({"score": 40})), "warn flavor-below-baseline"),
    ]);
}
