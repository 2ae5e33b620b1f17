//! `check` refuses the queues, flavors and other configuration that Kueue refuses, and only those.

mod generated;

use std::{collections::HashSet, env, process::Command};

use serde_json::{Value, json};

use super::{cluster_queue, cpu_queue, flavor, group, kueue};
use crate::{
    harness::{ControlPlane, FLAVORGUARD, Outcome, eventually, items, kueue::Kueue},
    objects::merged,
};

/// The rules that stand for a refusal by the cluster itself.
const FIXED: [&str; 4] = ["flavor-coupling", "quota-shape", "invalid-object", "invalid-annotation"];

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
    let written = [queues(), cohorts, others()].concat().into_iter().map(|(title, object)| (title.to_owned(), object));
    let setting = |name, default| env::var(name).map_or(default, |value: String| value.parse().expect(name));
    let generated = generated::objects(setting("SHAPES_SEED", 1), setting("SHAPES_COUNT", 500) as usize);
    let mut cases: Vec<_> = written.chain(generated).collect();
    // Each object has a file of its own, so that one which kubectl cannot decode does not hide those after it.
    for (index, (_, object)) in cases.iter_mut().enumerate() {
        object["metadata"]["name"] = json!(format!("case-{index}"));
        plane.sandbox.write(&format!("cases/{index}.json"), object.to_string().replace("$id", "case"));
    }
    let folder = plane.sandbox.path("cases");
    let checked = Outcome::of(Command::new(FLAVORGUARD).args(["check", "--format", "json"]).arg(&folder));
    let report: Value = serde_json::from_str(&checked.stdout).unwrap();
    let created = eventually("Kueue to answer", || {
        let outcome = plane.kubectl.run(&format!("create --dry-run=server -o name -f {}", folder.display()));
        if outcome.lacks_a_webhook() { Err(outcome.to_string()) } else { Ok(outcome) }
    });

    let accepted: HashSet<_> = created.stdout.lines().filter_map(|line| line.split('/').next_back()).collect();
    let is_refusal = |finding: &&Value| finding["severity"] == "deny" && FIXED.iter().any(|id| finding["rule"] == *id);
    let refusals: Vec<_> = items(&report["findings"]).iter().filter(is_refusal).collect();
    let disagreements = cases.iter().enumerate().filter_map(|(index, (title, object))| {
        let (name, file) = (format!("case-{index}"), format!("/{index}.json"));
        let ours = refusals.iter().find(|finding| finding["file"].as_str().is_some_and(|path| path.ends_with(&file)));
        let theirs =
            || created.stderr.lines().find(|line| line.contains(&file) || line.contains(&format!("\"{name}\"")));
        let verdict = match (ours, accepted.contains(name.as_str())) {
            (Some(finding), true) => format!("only `check` refuses it: {}", finding["message"]),
            (None, false) => format!("only Kueue refuses it: {}", theirs().unwrap_or_default()),
            _ => return None,
        };
        Some(format!("{name}, a {}: {title}\n  {verdict}", object["kind"]))
    });
    let disagreements: Vec<_> = disagreements.collect();
    println!(
        "Of {} objects Kueue accepts {}, and `check` disagrees on {}.",
        cases.len(),
        accepted.len(),
        disagreements.len()
    );
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
