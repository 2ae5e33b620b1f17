//! Flavors and quota against the Nodes and NodePools that exist.

use serde_json::{Value, json};

use super::setup::{Setup, flavor};
use super::{findings, run, verdicts};
use crate::dev::testing::{cluster, validated, value};

const WITHOUT: &str = "warn flavor-without-nodes";
const OVER: &str = "warn quota-over-capacity";

fn with_check(setup: Setup, controller: &str) -> Setup {
    let strategy = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "check"}]}});
    setup.spec(strategy).kueue(
        "AdmissionCheck",
        "check",
        json!({"controllerName": format!("kueue.x-k8s.io/{controller}")}),
    )
}

/// The verdicts of one rule alone.
fn verdicts_of(rule: &str, setup: &Setup) -> String {
    let mut found = findings(&setup.yaml());
    found.retain(|finding| finding.rule == rule);
    verdicts(&found)
}

#[test]
#[rustfmt::skip]
fn a_flavor_has_nodes_or_may_get_them() {
    let racks = |labels| flavor("a", labels).node("n", "pool=batch kubernetes.io/hostname=n");
    let gke = |labels| flavor("a", labels).node("n", "cloud.google.com/gke-nodepool=default-pool team=vision type=n2-standard-4");
    let karpenter = |labels| flavor("a", labels).pool("general", "family=c6i,m6i capacity=on-demand tier=batch");
    let topology = |level: &str| Setup::default().kueue("Topology", "dc", json!({"levels": [{"nodeLabel": level}]})).flavor("a", "pool=a").spec(json!({"topologyName": "dc"}));
    let cordoned = || topology("rack").node("n", "pool=a rack=1").spec(json!({"unschedulable": true}));
    let own_labels = |setup: Setup, labels: Value| setup.merge(json!({"metadata": {"labels": labels}}));
    let cases = vec![
        ("no Node or pool is known", flavor("a", "pool=bacth"), ""),
        ("a value is misspelt", racks("pool=bacth"), WITHOUT),
        ("a value has another letter case, in a cloud", gke("team=Vision"), WITHOUT),
        ("a key is misspelt", gke("teams=vision"), WITHOUT),
        ("a key lacks its domain", gke("instance-type=n2-standard-4"), WITHOUT),
        ("a pool's name is misspelt", karpenter("karpenter.sh/nodepool=genral"), WITHOUT),
        ("no Node has the key, and nothing adds any", racks("tier=batch"), WITHOUT),
        ("no pool defines the key", karpenter("team=blue"), WITHOUT),
        ("nor does the node group beside them", karpenter("team=blue").node("n", "eks.amazonaws.com/nodegroup=system"), WITHOUT),
        ("the key is another cloud's", gke("eks.amazonaws.com/capacityType=SPOT"), WITHOUT),
        ("no pool allows the value", karpenter("capacity=spot"), WITHOUT),
        ("no one pool allows both labels", karpenter("family=c6i capacity=spot").pool("spot", "family=c6a capacity=spot"), WITHOUT),
        ("the key is Karpenter's, and the cloud has none", gke("capacity=spot"), WITHOUT),
        ("Karpenter may be yet to come", racks("family=c6i"), ""),
        ("a pool could launch it", karpenter("tier=batch type=m6i.large"), ""),
        ("a sibling pool may be at zero", racks("pool=batch-2"), ""),
        ("a cloud's pool may be at zero", gke("cloud.google.com/gke-accelerator=nvidia-l4 cloud.google.com/gke-spot=true"), ""),
        ("it may bring a key of its own", gke("tier=batch"), ""),
        ("a provider ID suggests an autoscaler", racks("tier=batch").spec(json!({"providerID": "openstack:///1"})), ""),
        ("a node group beside Karpenter may be at zero", karpenter("eks.amazonaws.com/nodegroup=gpu"), ""),
        ("its machines are declared", flavor("a", "tier=batch").annotated("instance-families", "icelake").node("n", "pool=a"), ""),
        ("the pools are left out of the input", flavor("a", "capacity=spot family=c7i").node("n", "karpenter.sh/nodepool=p"), ""),
        ("another rule has the fault", karpenter("capacity=SPOT"), "deny impossible-flavor"),
        ("GKE has flex-start", flavor("a", "cloud.google.com/gke-provisioning=flex-start"), ""),
        ("every Node is cordoned", cordoned(), WITHOUT),
        ("one is not", cordoned().node("m", "pool=a rack=1"), ""),
        ("a cordon is no evidence without a topology", flavor("a", "pool=a").node("n", "pool=a").spec(json!({"unschedulable": true})), ""),
        ("only another flavor's Nodes have the level", topology("rack").node("n", "pool=a").node("m", "pool=b rack=1"), WITHOUT),
        ("the level is misspelt", topology("example.com/rakc").node("n", "pool=a example.com/rack=1"), WITHOUT),
        ("a well-known label is under metadata", own_labels(flavor("a", ""), json!({"cloud.google.com/gke-spot": "true"})), WITHOUT),
        ("a Node's label is under metadata", own_labels(flavor("a", ""), json!({"pool": "a"})).flavor("b", "pool=b").node("n", "pool=a").queue("a, b"), WITHOUT),
        ("one of two labels is under metadata", own_labels(flavor("a", "family=c6i"), json!({"karpenter.sh/capacity-type": "spot"})), WITHOUT),
        ("its own labels only describe it", own_labels(flavor("a", "family=c6i"), json!({"kubernetes.io/arch": "amd64", "team": "a"})), ""),
        ("a tool has labelled it", own_labels(flavor("a", ""), json!({"env": "prod", "team": "a"})).node("n", "env=prod"), ""),
    ];
    insta::assert_snapshot!(run(cases));

    for (setup, controller) in [(racks("pool=bacth"), "multikueue"), (racks("tier=a"), "provisioning-request"), (cordoned(), "provisioning-request")] {
        assert_eq!(verdicts_of("flavor-without-nodes", &with_check(setup.queue("a"), controller)), "", "{controller}");
    }
}

/// A flavor `a` with two Nodes of 8 cpu, 32Gi and one GPU each, which also have `labels`.
fn two_nodes(labels: &str) -> Setup {
    ["m", "n"].into_iter().fold(flavor("a", "pool=a"), |setup, name| {
        let allocatable = json!({"cpu": "7910m", "memory": "32100000Ki", "nvidia.com/gpu": 1});
        setup.node(name, &format!("pool=a {labels}")).merge(json!({"status": {"allocatable": allocatable}}))
    })
}

#[test]
#[rustfmt::skip]
fn quota_is_within_what_the_machines_hold() {
    let limited = |setup: Setup, name, cpu: Value| setup.pool(name, "family=c6i").spec(json!({"limits": {"cpu": cpu}}));
    let one_pool = || limited(flavor("a", "capacity=spot").flavor("b", "capacity=on-demand"), "p", json!(32));
    let other_queue = |setup: Setup| setup.queue("a 10 8Gi").merge(json!({"metadata": {"name": "other"}}));
    let cases = vec![
        ("it is above the Nodes", two_nodes("").queue("cpu memory gpu: a 64 256Gi 3"), OVER),
        ("it is their nominal size", two_nodes("").queue("cpu memory gpu: a 16 64Gi 2"), ""),
        ("it is a placeholder", two_nodes("").queue("cpu memory gpu: a 10000 10000Gi 999"), ""),
        ("it is out of all proportion", two_nodes("").queue("a 20480 1Pi"), ""),
        ("no Node lists the resource", two_nodes("").queue("cpu memory example.com/credits: a 8 32Gi 500"), ""),
        ("only other Nodes have the device", two_nodes("").flavor("b", "pool=b").node("o", "pool=b").merge(json!({"status": {"allocatable": {"cpu": 8}}})).queue("cpu memory gpu: b 8 32Gi 1"), OVER),
        ("the Nodes are in a cloud", two_nodes("cloud.google.com/gke-nodepool=a").queue("a 64 256Gi"), ""),
        ("they are of a cloud's type", two_nodes("type=m6i.2xlarge").queue("a 64 256Gi"), ""),
        ("they do not say their size", flavor("a", "pool=a").node("n", "pool=a").queue("a 64 256Gi"), ""),
        ("two queues have too much together", other_queue(two_nodes("")).queue("a 10 8Gi"), OVER),
        ("a Cohort has too much", two_nodes("").cohort("all", "", "a 64 32Gi").member("q", "all", "a 0 0"), OVER),
        ("it is above a pool's limit", one_pool().queue("a 33 64Gi"), OVER),
        ("it is the limit", one_pool().queue("a 32 64Gi"), ""),
        ("two flavors share the limit", one_pool().queue("a 32 64Gi, b 32 64Gi"), OVER),
        ("two pools add up", limited(one_pool(), "q", json!("32")).queue("a 64 64Gi"), ""),
        ("one pool has no limit", one_pool().pool("q", "family=c6i").queue("a 64 64Gi"), ""),
        ("a limit cannot be read", limited(flavor("a", ""), "p", json!("many")).queue("a 64 64Gi"), ""),
    ];
    insta::assert_snapshot!(run(cases));

    for controller in ["multikueue", "provisioning-request"] {
        assert_eq!(verdicts_of("quota-over-capacity", &with_check(two_nodes("").queue("a 64 256Gi"), controller)), "");
    }
}

#[test]
fn the_queue_that_tips_the_sum_is_told_and_its_stored_quota_counts_once() {
    let queue = |name: &str, cpu: u32| {
        value(&Setup::default().queue(&format!("a {cpu} 8Gi")).merge(json!({"metadata": {"name": name}})).yaml())
    };
    let stored = cluster(&format!("{}---\n{}", two_nodes("").yaml(), queue("first", 10)));
    assert_eq!(verdicts(&validated(&queue("second", 10), None, &stored)), OVER);
    assert_eq!(verdicts(&validated(&queue("second", 5), None, &stored)), "");
    assert_eq!(verdicts(&validated(&queue("first", 15), Some(&queue("first", 10)), &stored)), "");
}

#[test]
fn no_policy_makes_a_denial_of_todays_nodes() {
    let strict = |setup: Setup| {
        setup.policy("strict", json!({"rules": {"flavor-without-nodes": "Deny", "quota-over-capacity": "Deny"}}))
    };
    let setup = strict(two_nodes("").flavor("b", "tier=b").queue("a 64 256Gi"));
    assert_eq!(verdicts(&findings(&setup.yaml())), format!("{WITHOUT}, {OVER}"));
    let pool = flavor("a", "").pool("p", "family=c6i").spec(json!({"limits": {"cpu": 4}})).queue("a");
    assert_eq!(verdicts(&findings(&strict(pool).yaml())), "deny quota-over-capacity");
}

#[test]
#[rustfmt::skip]
fn pools_tell_of_taints_capacity_types_and_speeds() {
    const SPREAD: &str = "warn slower-fallback";
    let of_pool = |name: &str| flavor(name, &format!("karpenter.sh/nodepool={name}"));
    let tainted = |setup: Setup, field: &str, key: &str| setup.spec(json!({"template": {"spec": {field: [{"key": key, "effect": "NoSchedule"}]}}}));
    let two_pools = |spot| of_pool("od").pool("od", "family=c6i capacity=on-demand").flavor("spot", "karpenter.sh/nodepool=spot").pool("spot", spot);
    let mixed = || flavor("a", "capacity=spot").flavor("b", "capacity=on-demand").pool("p", "family=m5a,c7a");
    let nodes = || flavor("a", "arch=amd64").node("m", "arch=amd64 type=c7a.large").node("n", "arch=amd64 type=m5a.large");
    let cases = vec![
        ("the only pool is tainted", tainted(of_pool("p").pool("p", ""), "taints", "db"), "warn flavor-taints"),
        ("another is not", tainted(flavor("a", "capacity=spot").pool("q", "").pool("p", ""), "taints", "db"), ""),
        ("the taint is only for start-up", tainted(of_pool("p").pool("p", ""), "startupTaints", "db").node("n", "karpenter.sh/nodepool=p").spec(json!({"taints": [{"key": "db", "effect": "NoSchedule"}]})), ""),
        ("GPU pods tolerate it by themselves", tainted(of_pool("p").pool("p", ""), "taints", "nvidia.com/gpu"), ""),
        ("an on-demand pool precedes a spot one", two_pools("family=c6i capacity=spot").queue("od, spot").order("SpotFirst"), "warn misordered-flavors"),
        ("a pool of both types is in no order", two_pools("family=c6i capacity=spot,on-demand").queue("od, spot").order("SpotFirst"), ""),
        ("two flavors of a mixed pool give one warning", mixed().queue("a, b"), SPREAD),
        ("the queue has a baseline", mixed().queue("a, b").baseline("c6i"), ""),
        ("its only LocalQueue has one", mixed().queue("a, b").kueue("LocalQueue", "l", json!({"clusterQueue": "batch"})).baseline("c6i"), ""),
        ("Nodes are mixed", nodes().queue("a"), SPREAD),
        ("the slow Node is tainted", nodes().spec(json!({"taints": [{"key": "system", "effect": "NoSchedule"}]})).queue("a"), ""),
        ("declared families are mixed", flavor("a", "pool=a").annotated("instance-families", "m5,m6i").queue("a"), SPREAD),
        ("they are of one class", flavor("a", "pool=a").annotated("instance-families", "c6i,c6a,c7i").queue("a"), ""),
        ("labels alone name no machines", flavor("a", "arch=amd64").queue("a"), ""),
    ];
    insta::assert_snapshot!(run(cases));
}
