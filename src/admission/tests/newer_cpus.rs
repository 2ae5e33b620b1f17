//! GKE's minimum CPU platform, and its families that have no score of their own.

use super::*;

const GKE_FAMILY: &str = "cloud.google.com/machine-family";
const REQUESTED: &str = "cloud.google.com/requested-min-cpu-platform";
const SUPPORTS_ICE_LAKE: &str = "supported-cpu-platform.cloud.google.com/Intel_Ice_Lake";

/// Submits `job` under the baseline amd64/99, which must pass with no finding.
#[track_caller]
fn stored(job: Value, cluster: &Snapshot) -> Value {
    let (stored, findings) = admit(&annotated(job, BASELINE, "amd64/99"), None, cluster);
    assert_eq!(findings, [], "for {stored}");
    stored
}

/// Whether GKE could take one of the Job's requirements for a demand on every pool that it creates.
fn demands(job: &Value, key: &str) -> bool {
    let requirements = terms(job).into_iter().flat_map(|term| term["matchExpressions"].as_array().cloned()).flatten();
    requirements.filter(|one| one["key"] == key).any(|one| one["operator"] == "In")
}

#[test]
fn a_flavor_with_a_minimum_platform_is_judged_on_that_cpu() {
    for (key, value) in [(REQUESTED, "Intel_Ice_Lake"), (SUPPORTS_ICE_LAKE, "true")] {
        let flavors = [json!({GKE_FAMILY: "n1"}), json!({GKE_FAMILY: "n2", key: value}), json!({GKE_FAMILY: "c3"})];
        let stored = stored(job(), &fleet(&flavors, &[], &[]));
        assert_eq!(flavors.each_ref().map(|labels| may_get(&stored, labels)), [false, true, true]);
        assert_eq!(flavors.each_ref().map(|labels| runs_on(&stored, labels)), [false, true, true]);
        assert!(!runs_on(&stored, &json!({GKE_FAMILY: "n2"})));
        assert!(!runs_on(&stored, &json!({GKE_FAMILY: "n2", REQUESTED: "Intel_Cascade_Lake"})));
        assert!(!demands(&stored, GKE_FAMILY) && !demands(&stored, key), "{stored}");
    }
}

#[test]
fn a_pod_may_ask_for_the_platform_itself() {
    let cluster = fleet(&[json!({GKE_FAMILY: "n2"})], &[], &[]);
    assert_eq!(denials(&admit(&annotated(job(), BASELINE, "amd64/99"), None, &cluster).1), ["no-acceptable-flavor"]);

    let mut asking = job();
    pod_spec(&mut asking)["nodeSelector"] = json!({GKE_FAMILY: "n2", SUPPORTS_ICE_LAKE: "true"});
    let stored = stored(asking, &cluster);
    assert!(may_get(&stored, &json!({GKE_FAMILY: "n2"})));
    assert!(runs_on(&stored, &json!({GKE_FAMILY: "n2", SUPPORTS_ICE_LAKE: "true"})));
}

#[test]
fn a_platform_that_is_too_old_does_not_pass_for_a_guard() {
    let cluster = fleet(&[json!({GKE_FAMILY: "n2", REQUESTED: "Intel_Ice_Lake"})], &[], &[]);
    let written_by_hand = |platform: &str| {
        let requirements = [(GKE_FAMILY, "n2"), (REQUESTED, platform)]
            .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
        let job = with_terms(annotated(job(), BASELINE, "amd64/99"), json!([{"matchExpressions": requirements}]));
        denials(&validated(&job, None, &cluster))
    };
    assert_eq!(written_by_hand("Intel_Ice_Lake"), [""; 0]);
    assert_ne!(written_by_hand("Intel_Cascade_Lake"), [""; 0]);
}

#[test]
fn a_queue_is_not_refused_for_a_flavor_on_a_newer_cpu() {
    let flavors = [
        flavor("ice-lake", json!({GKE_FAMILY: "n2", REQUESTED: "Intel_Ice_Lake"})),
        flavor("rome", json!({GKE_FAMILY: "n2d"})),
    ];
    let cluster = cluster_of(flavors);
    let queue = annotated(cpu_queue(&["ice-lake", "rome"]), BASELINE, "amd64/99");
    let findings = validated(&annotated(queue, "flavorguard.dev/flavor-order", "FastestFirst"), None, &cluster);
    assert_eq!(denials(&findings), [""; 0]);
}

#[test]
fn discovered_labels_are_not_used_where_gke_creates_pools() {
    let ids = [("vendor_id", "Intel"), ("family", "6"), ("id", "106")];
    let mut ice_lake: Value =
        ids.map(|(key, value)| (format!("feature.node.kubernetes.io/cpu-model.{key}"), value)).into_iter().collect();
    (ice_lake[GKE_FAMILY], ice_lake[TYPE]) = ("n2".into(), "n2-standard-8".into());
    for (pool, is_used) in [("general", true), ("nap-c3", false)] {
        let c3 = json!({GKE_FAMILY: "c3", TYPE: "c3-standard-8", "cloud.google.com/gke-nodepool": pool});
        let stored = stored(job(), &fleet(&[json!({})], &[&ice_lake, &c3], &[]));
        assert_eq!(runs_on(&stored, &ice_lake), is_used, "{stored}");
    }
}

#[test]
fn an_unmeasured_family_is_scored_as_its_cpu_and_listed_only_where_it_is_named() {
    let [m4, z4d, ek, c3] = ["m4", "z4d", "ek", "c3"].map(|name| json!({GKE_FAMILY: name}));
    let flavors = [ek, m4, z4d];
    let among_them = stored(job(), &fleet(&flavors, &[], &[]));
    assert_eq!(flavors.each_ref().map(|labels| runs_on(&among_them, labels)), [false, true, true]);
    assert!(flavors.iter().all(|labels| validated(&flavor("f", labels.clone()), None, &cluster_of([])).is_empty()));

    let elsewhere = stored(job(), &fleet(&[json!({})], &[&c3], &[]));
    assert!(runs_on(&elsewhere, &c3) && !flavors.iter().any(|labels| runs_on(&elsewhere, labels)));
    let (named, _) = admit(&annotated(job(), BASELINE, "gcp/m4"), None, &fleet(&[json!({})], &[&c3], &[]));
    assert_eq!(flavors.each_ref().map(|labels| runs_on(&named, labels)), [false, true, false]);
}
