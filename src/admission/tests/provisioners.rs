//! The affinity and the warnings where a provisioner has to launch the node.

use super::*;
use crate::dev::testing::{cluster, documents};
use crate::placement::tests::model::schedules;
use crate::snapshot::{Key, Kind, Object};

const GKE: &str = "cloud.google.com/machine-family";
const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
const AGENT_POOL: &str = "kubernetes.azure.com/agentpool";
const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";
const CAPACITY: &str = "karpenter.sh/capacity-type";
const FAMILIES: &str = "flavorguard.dev/instance-families";

/// The cluster and the Jobs of a file in tests/placement.
fn case(name: &str) -> (Snapshot, Vec<Value>) {
    let yaml = std::fs::read_to_string(format!("{}/tests/placement/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let jobs = documents(&yaml).into_iter().filter(|document| document.kind == "Job");
    (cluster(&yaml), jobs.map(|document| serde_json::from_str(&document.json).unwrap()).collect())
}

fn with(cluster: &Snapshot, kind: Kind, object: &Value) -> Snapshot {
    cluster.with(Object::parse(kind, &object.to_string()).unwrap())
}

/// Each term as its keys and operators, with the values of the short lists.
fn outline(job: &Value) -> Vec<String> {
    let expression = |each: &Value| {
        let values: Vec<&str> = each["values"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let name = each["key"].as_str().unwrap().rsplit('/').next().unwrap();
        let values = if values.len() > 3 { "many".to_owned() } else { values.join(",") };
        format!("{name} {} {values}", each["operator"].as_str().unwrap()).trim_end().to_owned()
    };
    let term = |term: &Value| term["matchExpressions"].as_array().unwrap().iter().map(expression).collect::<Vec<_>>();
    terms(job).iter().map(|each| term(each).join(" and ")).collect()
}

fn rules(findings: &[Finding]) -> Vec<(&'static str, Severity)> {
    findings.iter().map(|finding| (finding.rule, finding.severity)).collect()
}

fn runs_on(job: &Value, labels: Value) -> bool {
    schedules(&job["spec"]["template"]["spec"], &serde_json::from_value(labels).unwrap())
}

/// A cluster with `flavors`, a queue `batch` that lists them under `baseline`, and the objects in `others`.
fn under(baseline: &str, flavors: &[Value], others: &[Value]) -> Snapshot {
    let names: Vec<&str> = flavors.iter().map(|flavor| flavor["metadata"]["name"].as_str().unwrap()).collect();
    cluster_of([flavors, others, &queues("batch", &names, Some(baseline))].concat())
}

fn of_family(name: &str) -> Value {
    flavor(name, json!({GKE: name}))
}

fn gke_spot() -> Value {
    flavor("spot", json!({"cloud.google.com/gke-provisioning": "spot"}))
}

fn gke_node(name: &str, pool: &str) -> Value {
    node(name, json!({GKE_POOL: pool, GKE: "e2", TYPE: "e2-standard-4"}))
}

fn slow_pool(labels: Value) -> Value {
    annotated(flavor("general", labels), FAMILIES, "Ds_v3")
}

fn on_demand() -> Value {
    flavor("on-demand", json!({CAPACITY: "on-demand"}))
}

#[test]
fn gke_auto_provisioning() {
    let (cluster, jobs) = case("gke-auto-provisioning");
    let answers = jobs.iter().map(|job| admit(job, None, &cluster));
    let answers: Vec<_> = answers.map(|(stored, findings)| (outline(&stored).join(" or "), findings)).collect();
    let expected = ["machine-family In c3", "machine-family In c3 and machine-family In c3"];
    assert_eq!(answers, expected.map(|affinity| (affinity.to_owned(), vec![])));
}

#[test]
fn aks_restricted_label() {
    let (cluster, jobs) = case("aks-restricted-label");
    let (stored, findings) = admit(&jobs[0], None, &cluster);
    assert_eq!(outline(&stored), ["instance-type In many"]);
    assert_eq!(["Standard_D4s_v3", "Standard_D4s_v5"].map(|size| runs_on(&stored, json!({TYPE: size}))), [false, true]);
    assert_eq!(rules(&findings), [("unskippable-flavor", Severity::Warn)]);
    assert_eq!(findings[0].names, ["general"]);
    assert!(findings[0].message.contains("Karpenter on Azure") && findings[0].message.contains(AGENT_POOL));
}

#[test]
fn eks_undefined_label() {
    let (cluster, jobs) = case("eks-undefined-label");
    let (stored, findings) = admit(&jobs[0], None, &cluster);
    assert_eq!(
        (outline(&stored), findings),
        (vec!["instance-type In many and nodegroup NotIn general".into()], vec![])
    );

    let real = json!({TYPE: "c6i.large", FAMILY: "c6i", CAPACITY: "on-demand", "karpenter.sh/nodepool": "any"});
    let mut made_up = real.clone();
    made_up[NODE_GROUP] = "5577006791947779410".into();
    assert!(runs_on(&stored, made_up.clone()));
    let [real, made_up] = [real, made_up].map(|labels| with(&cluster, Kind::Node, &node("n", labels)));
    for name in ["general", "karp"] {
        assert_eq!(made_up.flavor(name).unwrap().machines, real.flavor(name).unwrap().machines, "{name}");
    }
    assert_eq!(admit(&jobs[0], None, &made_up), admit(&jobs[0], None, &real));
}

#[test]
fn group_at_zero_without_type() {
    let (cluster, jobs) = case("group-at-zero-without-type");
    let nodes = [json!({"pool": "w"}), json!({"pool": "w", TYPE: "c6i.large"}), json!({"pool": "w", TYPE: "m5.large"})];
    let answer = |cluster: &Snapshot| {
        let (stored, findings) = admit(&jobs[0], None, cluster);
        (nodes.clone().map(|labels| runs_on(&stored, labels)), findings)
    };
    assert_eq!(answer(&cluster), ([false, true, false], vec![]));
    let declared = annotated(flavor("w", json!({"pool": "w"})), FAMILIES, "c6i");
    assert_eq!(answer(&with(&cluster, Kind::ResourceFlavor, &declared)), ([true, true, false], vec![]));
}

#[test]
fn a_made_up_value_is_not_taken_for_another_platforms_family() {
    const AUTO_FAMILY: &str = "eks.amazonaws.com/instance-family";
    let labels = json!({TYPE: "c6i.large", AUTO_FAMILY: "c6i", CAPACITY: "on-demand", "karpenter.sh/nodepool": "a",
        FAMILY: "8674665223082153551", AGENT_POOL: "612948461166614582", "account": "123456789012"});
    let flavors = [on_demand(), flavor("account", json!({"account": "123456789012"}))];
    let cluster = batch(&flavors, &[node("n", labels)]);
    assert!(has(&listed(&mutated(&job(), None, &cluster), AUTO_FAMILY, "In"), "c7i"));
    assert!(!cluster.clouds().contains(crate::catalog::Cloud::Azure));
    assert!(!cluster.flavor("account").unwrap().nodes.is_empty(), "a real number is kept");
}

#[test]
fn gke_gets_the_first_affinity_that_it_can_fill() {
    let (plain, created) = (|| gke_node("gke-a", "default"), || gke_node("gke-a", "nap-e2-standard-4-1a2b"));
    let old = || annotated(flavor("old", json!({GKE_POOL: "old"})), FAMILIES, "e2");
    let selecting = |family: &str| {
        let mut job = job();
        pod_spec(&mut job)["nodeSelector"] = json!({GKE: family});
        job
    };
    let no_requests = builders::queued(builders::job("render", builders::pod_spec(json!({}))), "batch");
    let own_term = with_terms(job(), json!([term(GKE, "In", &["c4"])]));
    let (c3, c4) = (|| of_family("c3"), || of_family("c4"));
    let (list, no_list) = ("machine-family In many", "machine-family Exists and machine-family NotIn many");
    let cases = [
        ("one acceptable family", vec![of_family("e2"), c3()], plain(), job(), "machine-family In c3".to_owned()),
        ("a flavor for each family", vec![of_family("e2"), c3(), c4()], plain(), job(), no_list.into()),
        ("and a slow pool", vec![old(), c3(), c4()], plain(), job(), format!("{no_list} and gke-nodepool NotIn old")),
        ("its own node selector", vec![gke_spot()], created(), selecting("c4"), "machine-family In c4".into()),
        ("its own term", vec![gke_spot()], created(), own_term, format!("machine-family In c4 and {no_list}")),
        (
            "one family beside a flavor of none",
            vec![c3(), gke_spot()],
            created(),
            job(),
            format!("{list} or machine-family In c3"),
        ),
        (
            "and only e2 so far",
            vec![flavor("any", json!({}))],
            created(),
            selecting("c4"),
            "machine-family In c4".into(),
        ),
        ("pools made by hand", vec![gke_spot()], plain(), job(), list.into()),
    ];
    for (case, flavors, node, job, expected) in cases {
        let (stored, findings) = admit(&job, None, &under("gcp/c3", &flavors, &[node]));
        assert_eq!((outline(&stored).join(" or "), findings), (expected, vec![]), "{case}");
    }

    // A pod that requests nothing gets no flavor, and so no flavor's family.
    let (stored, _) = admit(&no_requests, None, &under("gcp/c3", &[c3(), c4()], &[plain()]));
    assert_eq!(outline(&stored), [list]);

    let (stored, findings) = admit(&job(), None, &under("e2", &[c3(), c4(), gke_spot()], &[created()]));
    assert_eq!((outline(&stored), findings), (vec!["instance-type In many".to_owned()], vec![]));
}

#[test]
fn a_small_node_rules_out_a_flavor_only_where_gke_creates_no_pools() {
    let excluded = |pool: &str| {
        let mut small = node("gke-a", json!({GKE_POOL: pool, GKE: "c3", TYPE: "c3-standard-4"}));
        small["status"] = json!({"allocatable": {"cpu": "3920m", "memory": "12Gi"}});
        let large = builders::queued(builders::job("render", builders::pod_spec(json!({"cpu": 16}))), "batch");
        let (stored, findings) = admit(&large, None, &under("gcp/c3", &[of_family("c3"), of_family("c4")], &[small]));
        (!runs_on(&stored, json!({GKE: "c3"})), findings)
    };
    assert_eq!([excluded("by-hand"), excluded("nap-c3-standard-4-1a2b")], [(true, vec![]), (false, vec![])]);
}

#[test]
fn kueues_labels_count_only_where_it_is_certain_to_add_an_acceptable_family() {
    let flavors = [of_family("c3"), of_family("c4")];
    let pinned = under("gcp/c3", &flavors, &[]);
    let stored = mutated(&job(), None, &pinned);
    assert_eq!(validated(&stored, None, &pinned), []);
    assert!(["e2", "ek", "m4"].iter().all(|family| !runs_on(&stored, json!({GKE: family}))));

    let beside = |other: Value| under("gcp/c3", &[&flavors[..], &[other]].concat(), &[]);
    let mut tainted = gke_spot();
    tainted["spec"]["nodeTaints"] = json!([{"key": "spot", "effect": "NoSchedule"}]);
    let mut no_requests = stored.clone();
    pod_spec(&mut no_requests)["containers"][0]["resources"] = json!({});
    let [mut remote, _] = queues("batch", &["c3", "c4"], Some("gcp/c3"));
    remote["spec"]["admissionChecksStrategy"] = json!({"admissionChecks": [{"name": "dispatch"}]});
    let check = kueue("AdmissionCheck", "dispatch", json!({"controllerName": "kueue.x-k8s.io/multikueue"}));
    let remote = with(&with(&pinned, Kind::ClusterQueue, &remote), Kind::AdmissionCheck, &check);
    let uncertain = [
        ("a flavor with no family", &stored, beside(gke_spot())),
        ("one that a later toleration would open", &stored, beside(tainted)),
        ("a family that nobody knows", &stored, beside(of_family("q9"))),
        ("no requests", &no_requests, pinned.clone()),
        ("a MultiKueue worker's flavors", &stored, remote),
        ("no affinity at all", &job(), pinned.clone()),
    ];
    for (case, job, cluster) in uncertain {
        assert_eq!(denials(&validated(job, None, &cluster)), ["unguarded-workload"], "{case}");
    }

    // It can be applied again once the queue has changed, and cannot be moved to a queue that pins no family.
    assert_eq!(admit(&job(), Some(&stored), &beside(gke_spot())), (stored.clone(), vec![]));
    let both = under("gcp/c3", &flavors, &[&queues("spot", &["spot"], Some("gcp/c3"))[..], &[gke_spot()]].concat());
    let moved = builders::queued(stored.clone(), "spot");
    assert_eq!(denials(&admit(&moved, Some(&stored), &both).1), ["unguarded-workload"]);
}

#[test]
fn a_job_that_was_stored_with_the_whole_list_can_be_updated_and_copied() {
    let (cluster, jobs) = case("gke-auto-provisioning");
    let families = "a3 c2d c3 c3d c4 c4d c4n h3 h4d m3 n4 n4d t2d z3".split(' ').collect::<Vec<_>>();
    let record = r#"{"v":1,"why":["gcp/c3 from Namespace nap"],"added":["cloud.google.com/machine-family In #7a6abd83"],"pods":{"main":[[0]]}}"#;
    let stored = annotated(with_terms(jobs[0].clone(), json!([term(GKE, "In", &families)])), APPLIED, record);
    assert_eq!(denials(&validated(&stored, None, &cluster)), [""; 0]);
    assert_eq!(admit(&jobs[0], Some(&stored), &cluster), (stored.clone(), vec![]));
    let edited = with_terms(jobs[0].clone(), json!([term("topology.kubernetes.io/zone", "In", &["a"])]));
    let (edited, findings) = admit(&edited, Some(&stored), &cluster);
    assert_eq!((outline(&edited), findings), (vec!["zone In a and machine-family In many".into()], vec![]));
    assert_eq!(admit(&stored, None, &cluster), admit(&jobs[0], None, &cluster));
}

#[test]
fn a_job_that_was_stored_with_a_refused_key_can_be_updated_and_copied() {
    let (cluster, jobs) = case("aks-restricted-label");
    let without_karpenter = with(&cluster, Kind::ResourceFlavor, &flavor("nap", json!({AGENT_POOL: "new"})));
    let stored = mutated(&jobs[0], None, &without_karpenter);
    assert_eq!(listed(&stored, AGENT_POOL, "NotIn"), ["general"]);
    assert_eq!(denials(&validated(&stored, None, &cluster)), [""; 0]);
    assert_eq!(admit(&jobs[0], Some(&stored), &cluster), (stored.clone(), vec![]));
    assert_eq!(admit(&stored, None, &cluster), admit(&jobs[0], None, &cluster));
}

#[test]
fn a_refused_key_is_left_alone_only_where_karpenter_may_launch_the_node() {
    let azure = || builders::node_pool("any", "karpenter.azure.com", json!([]));
    let general = || slow_pool(json!({AGENT_POOL: "general"}));
    let also = |key: &str, value: &str| slow_pool(json!({AGENT_POOL: "general", key: value}));
    let cases = [
        (
            "only node pools to use",
            general(),
            flavor("new", json!({AGENT_POOL: "new"})),
            Some("agentpool NotIn general"),
        ),
        (
            "a label that no NodePool has",
            general(),
            flavor("new", json!({"team": "a"})),
            Some("agentpool NotIn general"),
        ),
        ("any node", general(), flavor("any", json!({})), None),
        ("a label that Karpenter sets", general(), flavor("user", json!({"kubernetes.azure.com/mode": "user"})), None),
        ("the older key", slow_pool(json!({"agentpool": "general"})), on_demand(), None),
        ("a custom label too", also("tier", "old"), on_demand(), Some("tier NotIn old")),
        ("spot too", also("kubernetes.azure.com/priority", "spot"), on_demand(), Some("priority NotIn spot")),
        ("Arm too", also("kubernetes.io/arch", "arm64"), on_demand(), Some("arch NotIn arm64")),
        ("an architecture that Karpenter needs", also("kubernetes.io/arch", "amd64"), on_demand(), None),
        ("a system that Karpenter needs", also("kubernetes.io/os", "linux"), on_demand(), None),
    ];
    for (case, slow, other, expected) in cases {
        let (stored, findings) = admit(&job(), None, &under("Ds_v5", &[slow, other], &[azure()]));
        let outline = outline(&stored).join(" or ");
        assert_eq!(outline.split_once(" and ").map(|(_, exclusion)| exclusion), expected, "{case}");
        let warning = expected.is_none().then_some(("unskippable-flavor", Severity::Warn));
        assert_eq!(rules(&findings), Vec::from_iter(warning), "{case}");
    }
}

#[test]
fn a_sign_goes_with_the_last_object_that_shows_it() {
    let flavors = [slow_pool(json!({AGENT_POOL: "general"})), flavor("any", json!({}))];
    let launched = |name| node(name, json!({"karpenter.sh/nodepool": "a", TYPE: "Standard_D4s_v5"}));
    let mut cluster = under("Ds_v5", &flavors, &[launched("a"), launched("b")]);
    for (gone, expected) in [("a", &[][..]), ("b", &["general"])] {
        cluster.remove(&Key::new(Kind::Node, None, gone));
        assert_eq!(listed(&mutated(&job(), None, &cluster), AGENT_POOL, "NotIn"), expected, "after {gone} has gone");
    }
}

#[test]
fn messages() {
    let created = [gke_node("gke-a", "nap-e2-standard-4-1a2b")];
    let autopilot = [gke_node("gk3-a", "pool-1")];
    let general = || slow_pool(json!({AGENT_POOL: "general"}));
    let only = |flavor: &str| annotated(job(), ALLOWED, flavor);
    let launched = node("n", json!({"karpenter.sh/nodepool": "a", TYPE: "Standard_D4s_v5"}));
    let node_group = annotated(flavor("general", json!({NODE_GROUP: "general"})), FAMILIES, "m5");
    let auto_mode = builders::node_pool("any", "eks.amazonaws.com", json!([]));
    let on_host = annotated(flavor("rack", json!({"kubernetes.io/hostname": "rack-1"})), FAMILIES, "m5");
    let team = annotated(flavor("team", json!({"team": "a"})), FAMILIES, "e2");
    let cases = [
        ("GKE is left to its default family", job(), under("gcp/c3", &[gke_spot()], &created)),
        ("and has made only such nodes", job(), under("gcp/c3", &[flavor("any", json!({}))], &autopilot)),
        (
            "two families beside a flavor of none",
            job(),
            under("gcp/c3", &[of_family("c3"), of_family("c4"), gke_spot()], &[]),
        ),
        ("a custom key on Autopilot", job(), under("gcp/c3", &[team, of_family("c3")], &autopilot)),
        ("an agent pool beside Karpenter", job(), under("Ds_v5", &[general(), on_demand()], &[])),
        ("that is not allowed", only("on-demand"), under("Ds_v5", &[general(), on_demand()], &[])),
        (
            "where only a Node shows Karpenter",
            only("any"),
            under("Ds_v5", &[general(), flavor("any", json!({}))], &[launched]),
        ),
        ("a node group beside Auto Mode", job(), under("c6i", &[node_group, on_demand()], &[auto_mode])),
        ("a host beside Karpenter", job(), under("c6i", &[on_host, on_demand()], &[])),
    ];
    insta::assert_snapshot!(transcript(cases.map(|(name, job, cluster)| (name, admit(&job, None, &cluster).1))));
}
