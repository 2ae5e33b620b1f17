//! `check` refuses the resource groups and flavors that Kueue refuses, and only those.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{cluster_queue, cpu_queue, flavor, group, kueue};
use crate::{
    harness::{ControlPlane, FLAVORGUARD, Outcome, eventually, items, kueue::Kueue, stream},
    objects::merged,
};

/// The rules that stand for a refusal by the cluster itself.
const FIXED: [&str; 3] = ["flavor-coupling", "quota-shape", "invalid-object"];

fn sized(groups: usize, resources: usize, flavors: usize) -> Value {
    let groups = (0..groups).map(|index| {
        let names = |letter, count| Vec::from_iter((0..count).map(|item| format!("{letter}{index}-{item}")));
        let (resources, flavors) = (names('r', resources), names('f', flavors));
        group(
            &Vec::from_iter(resources.iter().map(String::as_str)),
            &Vec::from_iter(flavors.iter().map(String::as_str)),
        )
    });
    cluster_queue(&groups.collect::<Vec<_>>())
}

fn as_cohort(queue: &Value) -> Value {
    let spec = json!({"parentName": queue["spec"]["cohortName"], "resourceGroups": queue["spec"]["resourceGroups"]});
    kueue("Cohort", "$id", spec)
}

fn queues() -> Vec<(&'static str, Value)> {
    let quotas = |names: &[&str]| {
        let mut queue = cpu_queue(&["a"]);
        queue["spec"]["resourceGroups"][0]["flavors"][0] = group(names, &["a"])["flavors"][0].take();
        queue
    };
    let cpu = |quota: Value, cohort: Option<&str>| {
        let mut queue = merged(&cpu_queue(&["a"]), &json!({"spec": {"cohortName": cohort}}));
        json_patch::merge(&mut queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0], &quota);
        queue
    };
    vec![
        ("a plain queue", cpu_queue(&["a", "b"])),
        ("a flavor twice", cpu_queue(&["a", "a"])),
        ("no flavors", cpu_queue(&[])),
        ("a capital in a flavor's name", cpu_queue(&["A"])),
        ("no resources", cluster_queue(&[group(&[], &["a"])])),
        ("a resource twice", cluster_queue(&[group(&["cpu", "cpu"], &["a"])])),
        ("a malformed resource", cluster_queue(&[group(&["cpu,memory"], &["a"])])),
        ("a capital in a resource's name", cluster_queue(&[group(&["Memory"], &["a"])])),
        ("a flavor in two groups", cluster_queue(&[group(&["cpu"], &["a"]), group(&["memory"], &["a"])])),
        ("a resource in two groups", cluster_queue(&[group(&["cpu"], &["a"]), group(&["cpu"], &["b"])])),
        ("a quota too few", quotas(&["cpu"])),
        ("a quota too many", quotas(&["cpu", "memory", "pods"])),
        ("quotas out of order", quotas(&["memory", "cpu"])),
        ("no quantity", cpu(json!({"nominalQuota": "64GB"}), None)),
        ("a negative quota", cpu(json!({"nominalQuota": "-1"}), None)),
        ("a negative limit", cpu(json!({"borrowingLimit": "-1"}), Some("all"))),
        ("borrowing alone", cpu(json!({"borrowingLimit": "0"}), None)),
        ("lending alone", cpu(json!({"lendingLimit": "1"}), None)),
        ("lending all", cpu(json!({"lendingLimit": "32", "borrowingLimit": "64"}), Some("all"))),
        ("lending more than all", cpu(json!({"lendingLimit": "33"}), Some("all"))),
        ("16 groups and 256 resources", sized(16, 16, 1)),
        ("17 groups", sized(17, 1, 1)),
        ("256 flavors", sized(4, 1, 64)),
        ("65 flavors in a group", sized(1, 1, 65)),
        ("260 flavors", sized(5, 1, 52)),
        ("65 resources in a group", sized(1, 65, 1)),
        ("260 resources", sized(5, 52, 1)),
        ("512 quotas in a group", sized(1, 64, 8)),
        ("513 quotas in a group", sized(1, 9, 57)),
    ]
}

fn others() -> Vec<(&'static str, Value)> {
    let queue = |spec| merged(&cpu_queue(&["a"]), &json!({"spec": spec}));
    let on =
        |flavor| queue(json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "c", "onFlavors": [flavor]}]}}));
    let preferring = |borrow| {
        let policies = json!({"whenCanBorrow": borrow, "preference": "BorrowingOverPreemption"});
        queue(json!({"flavorFungibility": policies}))
    };
    let labels = |count| flavor("a", (0..count).map(|index| (format!("k{index}"), "v")).collect());
    let spec = |spec| kueue("ResourceFlavor", "$id", spec);
    vec![
        ("a check on a listed flavor", on("$id-a")),
        ("a check on another flavor", on("$id-b")),
        ("a preference that applies", preferring("TryNextFlavor")),
        ("a preference that cannot", preferring("MayStopSearch")),
        ("8 labels", labels(8)),
        ("9 labels", labels(9)),
        ("two values in a label", flavor("a", json!({"pool": "a,b"}))),
        ("an unknown effect", spec(json!({"nodeTaints": [{"key": "a", "effect": "Never"}]}))),
        ("a toleration of everything", spec(json!({"tolerations": [{"operator": "Exists"}]}))),
        ("a value beside Exists", spec(json!({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}))),
        ("a topology without labels", spec(json!({"topologyName": "racks"}))),
    ]
}

/// Kueue runs without flavorguard here, so that every refusal is its own.
#[test]
#[ignore = "needs a real Kueue on a control plane of its own"]
fn check_refuses_what_kueue_refuses() {
    let kueue = Kueue::find().unwrap();
    let plane = ControlPlane::start();
    let _running = kueue.install(&plane);

    let cohorts: Vec<_> = queues().iter().map(|(title, queue)| (*title, as_cohort(queue))).collect();
    let mut cases = [queues(), cohorts, others()].concat();
    for (index, (_, object)) in cases.iter_mut().enumerate() {
        object["metadata"]["name"] = json!(format!("case-{index}"));
    }
    let text = stream(cases.iter().map(|(_, object)| object)).replace("$id", "case");
    let file = plane.sandbox.path("cases.json");
    fs::write(&file, &text).unwrap();
    let checked = Outcome::of(Command::new(FLAVORGUARD).args(["check", "--format", "json"]).arg(&file));
    let report: Value = serde_json::from_str(&checked.stdout).unwrap();
    let created = eventually("Kueue to answer", || {
        let outcome = plane.kubectl.pipe("create --dry-run=server -o name", &text);
        if outcome.stderr.contains("failed calling webhook") { Err(outcome.to_string()) } else { Ok(outcome) }
    });

    let disagreements = cases.iter().filter_map(|(title, object)| {
        let name = &object["metadata"]["name"];
        let mut own = items(&report["findings"]).iter().filter(|finding| finding["object"]["name"] == *name);
        let refused_by_check = own.any(|finding| FIXED.iter().any(|id| finding["rule"] == *id));
        let accepted = created.stdout.lines().any(|line| line.split('/').next_back() == name.as_str());
        (refused_by_check == accepted)
            .then(|| format!("{name}, a {} with {title}; accepted: {accepted}", object["kind"]))
    });
    let disagreements: Vec<_> = disagreements.collect();
    assert!(disagreements.is_empty(), "{}\n{}", disagreements.join("\n"), created.stderr);
}
