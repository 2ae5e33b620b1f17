//! Which machines a flavor is taken to have, and which label the allowlist uses, on each platform.

use super::*;
use crate::catalog::Platform;
use crate::dev::testing::cluster_with;
use crate::k8s::{Labels, Term};
use crate::snapshot::{Key, Kind, Settings};

const CAPACITY: &str = "karpenter.sh/capacity-type";
const GKE: &str = "cloud.google.com/machine-family";
const GROUP: &str = "eks.amazonaws.com/nodegroup";

fn pool(name: &str, group: &str, requirements: Value) -> Value {
    let mut pool = builders::node_pool(name, group, requirements);
    pool["spec"]["template"]["metadata"] = json!({"labels": {"pool": name}});
    pool
}

fn karpenter_node() -> Value {
    node("k", json!({TYPE: "c6i.large", FAMILY: "c6i", CAPACITY: "spot", "karpenter.sh/nodepool": "any"}))
}

#[test]
fn the_family_label_is_used_only_where_every_node_has_it() {
    let (spot, any) = (|| flavor("spot", json!({CAPACITY: "spot"})), || flavor("any", json!({})));
    let group_node = || node("g", json!({TYPE: "m6i.large", GROUP: "static"}));
    let aws = || pool("any", "karpenter.k8s.aws", json!([]));
    let cases = [
        ("Karpenter on AWS", vec![spot()], vec![aws(), group_node()], FAMILY, "c7i"),
        ("Karpenter known by its nodes", vec![spot()], vec![karpenter_node()], FAMILY, "c7i"),
        (
            "EKS Auto Mode",
            vec![spot()],
            vec![pool("any", "eks.amazonaws.com", json!([]))],
            "eks.amazonaws.com/instance-family",
            "c7i",
        ),
        (
            "Karpenter on Azure",
            vec![spot()],
            vec![pool("any", "karpenter.azure.com", json!([]))],
            "karpenter.azure.com/sku-series",
            "Dads_v5",
        ),
        ("GKE, scaled to zero", vec![flavor("p", json!({"cloud.google.com/gke-nodepool": "p"}))], vec![], GKE, "c3"),
        ("GKE known by its nodes", vec![any()], vec![node("n", json!({TYPE: "c3-standard-4", GKE: "c3"}))], GKE, "c3"),
        ("AKS", vec![flavor("p", json!({"kubernetes.azure.com/agentpool": "p"}))], vec![], TYPE, "Standard_D4ads_v5"),
        ("some Karpenter, with nothing to say which", vec![spot()], vec![], TYPE, "c7i.large"),
        ("a node group beside Karpenter", vec![any()], vec![aws(), karpenter_node(), group_node()], TYPE, "m6i.large"),
        (
            "a node group scaled to zero",
            vec![spot(), flavor("g", json!({GROUP: "zero"}))],
            vec![aws(), karpenter_node()],
            TYPE,
            "m7i.large",
        ),
        (
            "a sibling without the key, which older Kueue would reject",
            vec![flavor("c6i", json!({FAMILY: "c6i"})), spot()],
            vec![aws()],
            TYPE,
            "c7i.large",
        ),
    ];
    for (case, flavors, others, key, expected) in cases {
        let (stored, findings) = admit(&job(), None, &batch(&flavors, &others));
        assert!(has(&listed(&stored, key, "In"), expected), "{case}: {stored}");
        assert_eq!(findings, [], "{case}");
    }
}

#[test]
fn the_flag_settles_doubt() {
    let on = |platform, labels: Value| {
        let mut cluster = cluster_with(Settings { platform: Some(platform), ..Settings::default() }, "");
        for object in batch(&[flavor("f", labels)], &[]).objects() {
            cluster.insert(object.clone());
        }
        mutated(&job(), None, &cluster)
    };
    assert!(has(&listed(&on(Platform::KarpenterAws, json!({})), FAMILY, "In"), "c7i"));
    assert!(has(&listed(&on(Platform::Gke, json!({})), GKE, "In"), "c3"));
    assert!(has(&listed(&on(Platform::Generic, json!({FAMILY: "c6i"})), TYPE, "In"), "c6i.large"));
}

#[test]
fn known_families_shorten_the_list_and_nodes_never_do() {
    let types = |flavor: Value, others: &[Value]| listed(&mutated(&job(), None, &batch(&[flavor], others)), TYPE, "In");
    let short = types(flavor("f", json!({TYPE: "c6i.96xlarge"})), &[]);
    assert!(has(&short, "c6i.96xlarge") && short.iter().all(|name| name.starts_with("c6i.")), "{short:?}");
    assert!(has(
        &types(flavor("f", json!({GROUP: "g"})), &[node("n", json!({GROUP: "g", TYPE: "c6i.large"}))]),
        "r7a.large"
    ));
}

#[test]
fn shared_cores_are_kept_out_of_an_accepted_family() {
    let cluster =
        cluster_of([flavor("e2", json!({GKE: "e2"}))].into_iter().chain(queues("batch", &["e2"], Some("e2"))));
    let (stored, findings) = admit(&job(), None, &cluster);
    assert_eq!(
        (listed(&stored, TYPE, "NotIn"), findings),
        (["e2-medium", "e2-micro", "e2-small"].map(String::from).into(), vec![])
    );
}

#[test]
fn node_pools_and_nodes_tell_which_pool_to_skip() {
    let flavors = ["old", "new"].map(|name| flavor(name, json!({"pool": name})));
    let old = json!([{"key": "karpenter.k8s.aws/instance-generation", "operator": "Lt", "values": ["5"]}, {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]);
    let pools = [pool("old", "karpenter.k8s.aws", old), pool("new", "karpenter.k8s.aws", json!([]))];
    let slow = [pool("old", "karpenter.k8s.aws", json!([{"key": FAMILY, "operator": "In", "values": ["m5", "c5"]}]))];
    let skipped = |cluster: &Snapshot| listed(&mutated(&job(), None, cluster), "pool", "NotIn");
    assert_eq!(skipped(&batch(&flavors, &slow)), ["old"]);
    assert_eq!(skipped(&batch(&flavors, &pools)), [""; 0], "i4i is of the fourth generation, and has c6i's CPU");
    assert_eq!(denials(&admit(&job(), None, &batch(&flavors[..1], &slow)).1), ["no-acceptable-flavor"]);
    let unscored =
        [pool("old", "karpenter.k8s.aws", json!([{"key": FAMILY, "operator": "In", "values": ["m5", "p5en"]}]))];
    assert_eq!(denials(&admit(&job(), None, &batch(&flavors[..1], &unscored)).1), [""; 0], "unknown is never a denial");

    let on_old = |name, size| node(name, json!({"pool": "old", TYPE: size}));
    let mut cluster = batch(&flavors, &[on_old("a", "m5.large"), on_old("b", "c6i.large"), on_old("c", "c6i.large")]);
    for (gone, expected) in [("b", &[][..]), ("c", &["old"]), ("a", &[])] {
        cluster.remove(&Key::new(Kind::Node, None, gone));
        assert_eq!(skipped(&cluster), expected, "after {gone} has gone");
    }
}

#[test]
fn a_machine_family_puts_a_rack_on_the_list() {
    let rack = builders::machine_family("rack", json!({"like": "c6a", "types": ["rack.big"]}));
    let cluster =
        batch(&[flavor("f", json!({"pool": "a"}))], &[node("n", json!({"pool": "a", TYPE: "rack.big"})), rack]);
    let (stored, findings) = admit(&job(), None, &cluster);
    assert_eq!((has(&listed(&stored, TYPE, "In"), "rack.big"), findings), (true, vec![]));
}

#[test]
fn a_multikueue_manager_does_not_consult_its_own_nodes() {
    let [mut queue, _] = queues("batch", &["a", "b"], Some("c6i"));
    queue["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": [{"name": "dispatch"}]});
    let check = kueue("AdmissionCheck", "dispatch", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    let local = node("n", json!({"pool": "a", TYPE: "e2-standard-4", GKE: "e2"}));
    let (stored, findings) = admit(
        &job(),
        None,
        &batch(&["a", "b"].map(|name| flavor(name, json!({"pool": name}))), &[queue, check, local]),
    );
    assert_eq!(
        (has(&listed(&stored, TYPE, "In"), "c6i.large"), listed(&stored, "pool", "NotIn"), findings),
        (true, vec![], vec![])
    );
}

#[test]
fn an_architecture_alone_is_not_narrowed_to_todays_nodes() {
    const ARCH: &str = "kubernetes.io/arch";
    let flavors = [flavor("old", json!({ARCH: "amd64", "pool": "old"})), flavor("any", json!({ARCH: "amd64"}))];
    let cluster = batch(&flavors, &[node("n", json!({ARCH: "amd64", "pool": "old", TYPE: "m5.large"}))]);
    let (stored, findings) = admit(&job(), None, &cluster);
    assert_eq!((listed(&stored, "pool", "NotIn"), listed(&stored, ARCH, "NotIn")), (vec!["old".to_owned()], vec![]));
    // No Node is fast enough today, which is worth a warning and no more.
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.rule)), ["pod-fits-no-node"]);
}

#[test]
fn a_flavor_of_unknown_class_is_skipped_unless_its_nodes_may_be_declared_acceptable() {
    let skipped = |declared: Value| {
        let declared = annotated(flavor("declared", declared), "flavorguard.dev/instance-families", "c6i");
        let cluster = batch(&[flavor("unknown", json!({"pool": "a"})), declared], &[node("n", json!({"pool": "a"}))]);
        listed(&mutated(&job(), None, &cluster), "pool", "NotIn")
    };
    assert_eq!((skipped(json!({"pool": "b"})), skipped(json!({"zone": "x"}))), (vec!["a".to_owned()], vec![]));
}

fn selecting(labels: Value) -> Value {
    let mut job = job();
    pod_spec(&mut job)["nodeSelector"] = labels;
    job
}

/// Whether the stored affinity lets a pod onto a node with these labels.
fn runs_on(stored: &Value, labels: &Value) -> bool {
    let (terms, labels): (Vec<Term>, Labels) =
        (serde_json::from_value(terms(stored).into()).unwrap(), serde_json::from_value(labels.clone()).unwrap());
    terms.iter().any(|term| term.match_expressions.iter().all(|requirement| requirement.matches(&labels)))
}

#[test]
fn a_flavors_annotation_admits_machines_that_are_unlisted_or_unscored() {
    let cases = [
        (json!({FAMILY: "c99"}), json!({FAMILY: "c99", TYPE: "c99.large"}), false),
        (json!({FAMILY: "p5en"}), json!({FAMILY: "p5en", TYPE: "p5en.48xlarge"}), false),
        (json!({TYPE: "p5en.48xlarge"}), json!({TYPE: "p5en.48xlarge"}), false),
        (json!({"pool": "a"}), json!({"pool": "a", TYPE: "p5en.48xlarge"}), true),
        (json!({"karpenter.sh/capacity-type": "spot"}), json!({"karpenter.sh/capacity-type": "spot"}), true),
    ];
    for (labels, own, running) in cases {
        let declared = annotated(flavor("f", labels), "flavorguard.dev/instance-families", "c7i");
        let nodes = Vec::from_iter(running.then(|| node("n", own.clone())));
        let (stored, findings) = admit(&job(), None, &batch(&[declared], &nodes));
        assert_eq!((runs_on(&stored, &own), findings), (true, vec![]), "{own}");
        assert!(!runs_on(&stored, &json!({"pool": "a", FAMILY: "m5", TYPE: "m5.large"})), "{own}");
    }
}

#[test]
fn the_list_has_an_acceptable_machine_that_only_the_job_names() {
    let cluster = batch(&[flavor("f", json!({"pool": "a"}))], &[]);
    let cases = [
        (json!({TYPE: "c7i.96xlarge"}), json!({TYPE: "c7i.96xlarge"})),
        (json!({TYPE: "n2d-custom-4-8192"}), json!({TYPE: "n2d-custom-4-8192"})),
        (json!({GKE: "c3"}), json!({GKE: "c3", TYPE: "c3-standard-4"})),
    ];
    for (selector, labels) in cases {
        let (stored, findings) = admit(&selecting(selector), None, &cluster);
        assert_eq!((runs_on(&stored, &labels), findings), (true, vec![]), "{labels}");
    }
    let slow = json!({TYPE: "m5.96xlarge"});
    assert!(!runs_on(&mutated(&selecting(slow.clone()), None, &cluster), &slow));
}

#[test]
fn a_custom_shape_that_shares_a_core_is_kept_out() {
    let labels = |size| json!({GKE: "e2", TYPE: size});
    let objects = [flavor("e2", json!({GKE: "e2"})), node("n", labels("e2-custom-medium-8192"))];
    let stored = mutated(&job(), None, &cluster_of(objects.into_iter().chain(queues("batch", &["e2"], Some("e2")))));
    assert_eq!(
        ["e2-custom-medium-8192", "e2-custom-4-8192"].map(|size| runs_on(&stored, &labels(size))),
        [false, true]
    );
}

#[test]
fn a_broad_selector_that_leaves_only_slower_machines_is_refused() {
    let cluster = batch(&[flavor("spot", json!({CAPACITY: "spot"}))], &[]);
    let denied = |job: Value| denials(&admit(&job, None, &cluster).1);
    for selector in [json!({"kubernetes.io/arch": "arm64"}), json!({"karpenter.k8s.aws/instance-category": "t"})] {
        assert_eq!(denied(selecting(selector.clone())), ["no-acceptable-flavor"], "{selector}");
    }
    assert_eq!(denied(selecting(json!({"kubernetes.io/arch": "amd64"}))), [""; 0]);
    let unknown = with_terms(job(), json!([term(TYPE, "In", &["m5.large", "rack.big"])]));
    assert_eq!(denied(unknown), [""; 0], "unknown is never a denial");
}

#[test]
fn a_machine_family_cannot_put_an_invalid_name_on_a_list() {
    let rack = |spec: Value| builders::machine_family("rack", spec);
    let cases = [
        (rack(json!({"like": "c6a", "family": "my rack"})), json!({FAMILY: "c6i"})),
        (rack(json!({"like": "c6a", "types": ["my rack"]})), json!({})),
    ];
    for (rack, labels) in cases {
        assert_eq!(denials(&validated(&rack, None, &cluster_of([]))), ["invalid-annotation"]);
        let stored = mutated(&job(), None, &batch(&[flavor("f", labels)], &[rack]));
        assert!(!terms(&stored).is_empty() && !stored.to_string().contains("my rack"), "{stored}");
    }
}
