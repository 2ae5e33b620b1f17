//! What an update may change, and what is put back.

use super::*;

fn zoned(zone: &str) -> Value {
    with_terms(job(), json!([term("zone", "In", &[zone])]))
}

fn moved(mut job: Value, queue: &str) -> Value {
    job["metadata"]["labels"][QUEUE] = queue.into();
    job
}

#[test]
fn an_edit_of_the_users_terms_keeps_the_edit_and_our_expressions() {
    let cluster = by_family(&[]);
    let (stored, findings) = admit(&zoned("y"), Some(&mutated(&zoned("x"), None, &cluster)), &cluster);
    assert_eq!((stored, findings), (mutated(&zoned("y"), None, &cluster), vec![]));
}

#[test]
fn an_expression_added_after_ours_stays_there() {
    let cluster = by_family(&[]);
    let old = mutated(&job(), None, &cluster);
    let mut tests = terms(&old)[0]["matchExpressions"].as_array().unwrap().clone();
    tests.push(json!({"key": "zone", "operator": "Exists"}));
    let new = with_terms(old.clone(), json!([{"matchExpressions": tests}]));
    assert_eq!(admit(&new, Some(&old), &cluster), (new, vec![]));
}

#[test]
fn a_manifest_mutated_elsewhere_can_be_applied_again() {
    let manifest = mutated(&zoned("x"), None, &batch(&[flavor("any", json!({}))], &[]));
    for cluster in [by_family(&[]), cluster_of(queues("batch", &[], None))] {
        let stored = mutated(&manifest, None, &cluster);
        assert_ne!(terms(&stored), terms(&manifest));
        assert_eq!(admit(&manifest, Some(&stored), &cluster), (stored, vec![]));
    }
}

#[test]
fn work_from_before_the_baseline_can_still_be_updated() {
    let cluster = by_family(&[]);
    let mut started = job();
    pod_spec(&mut started)["nodeSelector"] = json!({FAMILY: "m5"});
    for new in [started, zoned("x")] {
        assert_eq!(admit(&new, Some(&job()), &cluster), (new, vec![]));
    }
}

#[test]
fn messages() {
    let others = [
        queues("same", &["c6i", "m5"], Some("c6i")),
        queues("higher", &["c7a", "c6i"], Some("c7a")),
        queues("slow", &["m5"], None),
        queues("open", &["c6i"], None),
    ];
    let cluster = by_family(&others.concat());
    let stored = mutated(&annotated(job(), BASELINE, "c6i"), None, &cluster);
    let pools = [flavor("a", json!({TYPE: "c6i.large"})), flavor("b", json!({FAMILY: "c7a"}))];
    let by_type = batch(&pools[..1], &[&pools[1..], &queues("other", &["b"], Some("c6i"))].concat());
    let narrow = mutated(&job(), None, &by_type);
    let cases = [
        ("moves to a queue that needs the same", moved(stored.clone(), "same"), &stored, &cluster),
        ("moves to a queue with a higher baseline", moved(stored.clone(), "higher"), &stored, &cluster),
        ("moves to a queue of slow flavors", moved(stored.clone(), "slow"), &stored, &cluster),
        ("moves to a queue that does not exist", moved(stored.clone(), "later"), &stored, &cluster),
        ("moves from an unguarded queue", job(), &moved(job(), "open"), &cluster),
        ("moves to flavors that its short list lacks", moved(narrow.clone(), "other"), &narrow, &by_type),
        ("raises its baseline", annotated(stored.clone(), BASELINE, "c7a"), &stored, &cluster),
        ("respells its baseline", annotated(stored.clone(), BASELINE, "C6i.large"), &stored, &cluster),
        ("misspells its baseline", annotated(stored.clone(), BASELINE, "c6l"), &stored, &cluster),
        ("adds allowed-flavors", annotated(stored.clone(), ALLOWED, "c7a"), &stored, &cluster),
    ];
    insta::assert_snapshot!(transcript(
        cases.map(|(name, new, old, cluster)| (name, admit(&new, Some(old), cluster).1))
    ));
}

#[test]
fn an_empty_term_that_would_undo_allowed_flavors_goes_and_stays_gone() {
    let flavors = ["a", "b"].map(|name| flavor(name, json!({"pool": name})));
    let cluster = cluster_of(flavors.into_iter().chain(queues("batch", &["a", "b"], None)));
    let manifest = annotated(with_terms(job(), json!([term("pool", "In", &["b"]), {}])), ALLOWED, "b");
    let (stored, findings) = admit(&manifest, None, &cluster);
    assert_eq!((terms(&stored), findings), (vec![term("pool", "In", &["b"])], vec![]));
    assert_eq!(admit(&manifest, Some(&stored), &cluster), (stored, vec![]));
}
