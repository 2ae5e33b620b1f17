//! Workloads that release 8352d3b mutated, from `tests/previous-release/`. Today's mutation may differ from theirs, and
//! they must keep working all the same.

use std::fs;
use std::path::Path;

use super::*;
use crate::admission::stored_findings;
use crate::dev::testing::{cluster, documents};
use crate::k8s::Term;
use crate::placement::read_workload;
use crate::workload::{Workload, WorkloadKind};

struct Case {
    name: String,
    /// The text that holds the cluster's objects.
    yaml: String,
    cluster: Snapshot,
    manifest: Value,
    stored: Value,
}

fn workloads(yaml: &str) -> Vec<Value> {
    let all = documents(yaml).into_iter().filter(|one| WorkloadKind::of(&one.api_version, &one.kind).is_some());
    all.map(|one| serde_json::from_str(&one.json).unwrap()).collect()
}

fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/previous-release");
    let mut cases = Vec::new();
    for entry in fs::read_dir(&folder).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".stored.yaml") else { continue };
        let read = |ending| fs::read_to_string(folder.join(format!("{name}.{ending}"))).unwrap();
        let yaml = read("yaml");
        let (cluster, manifests, stored) = (cluster(&yaml), workloads(&yaml), workloads(&read("stored.yaml")));
        assert_eq!(manifests.len(), stored.len(), "{name}");
        for (manifest, stored) in manifests.into_iter().zip(stored) {
            let name = format!("{name}: {} {}", stored["kind"], stored["metadata"]["name"]);
            assert!(stored["metadata"]["annotations"][APPLIED].is_string(), "{name} was not mutated");
            cases.push(Case { name, yaml: yaml.clone(), cluster: cluster.clone(), manifest, stored });
        }
    }
    assert!(!cases.is_empty(), "{} holds no workload", folder.display());
    cases
}

fn parsed(object: &Value, cluster: &Snapshot) -> Workload {
    let kind = WorkloadKind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap();
    read_workload(kind, &object.to_string(), "default", cluster).unwrap()
}

fn all_terms(object: &Value, cluster: &Snapshot) -> Vec<Vec<Term>> {
    parsed(object, cluster).pod_sets.into_iter().map(|pod_set| pod_set.terms).collect()
}

#[test]
fn an_update_that_does_not_concern_us_passes_untouched() {
    for Case { name, cluster, stored, .. } in cases() {
        let mut updated = stored.clone();
        updated["metadata"]["labels"]["team"] = "a".into();
        assert_eq!(admit(&updated, Some(&stored), &cluster), (updated, vec![]), "{name}");
    }
}

#[test]
fn applying_the_manifest_again_puts_the_old_affinity_back() {
    for Case { name, cluster, manifest, stored, .. } in cases() {
        assert_eq!(admit(&manifest, Some(&stored), &cluster), (stored, vec![]), "{name}");
    }
}

#[test]
fn an_edit_of_the_users_terms_keeps_the_old_expressions() {
    let in_zone_c = |object: &Value| {
        serde_json::from_str::<Value>(&object.to_string().replace(r#""values":["b"]"#, r#""values":["c"]"#)).unwrap()
    };
    let cases: Vec<Case> = cases().into_iter().filter(|case| in_zone_c(&case.manifest) != case.manifest).collect();
    assert!(!cases.is_empty(), "no manifest has a term for zone b");
    for Case { name, cluster, manifest, stored, .. } in cases {
        assert_eq!(admit(&in_zone_c(&manifest), Some(&stored), &cluster), (in_zone_c(&stored), vec![]), "{name}");
    }
}

#[test]
fn a_move_to_a_queue_that_needs_the_same_is_allowed() {
    for Case { name, cluster, stored, .. } in cases() {
        let mut moved = stored.clone();
        match moved["spec"].get_mut("queueName") {
            Some(queue) => *queue = "twin".into(),
            None => moved["metadata"]["labels"][QUEUE] = "twin".into(),
        }
        let (after, findings) = admit(&moved, Some(&stored), &cluster);
        assert_eq!((after, denials(&findings)), (moved, vec![]), "{name}");
    }
}

#[test]
fn a_copy_is_stored_as_its_manifest_would_be_today() {
    for Case { name, cluster, manifest, stored, .. } in cases() {
        let copy = admit(&stored, None, &cluster);
        assert_eq!(denials(&copy.1), [""; 0], "{name}");
        assert_eq!(copy, admit(&manifest, None, &cluster), "{name}");
    }
}

#[test]
fn a_backup_that_is_restored_where_the_queue_has_no_baseline_loses_what_that_added() {
    for Case { name, yaml, manifest, stored, .. } in cases() {
        let cluster = cluster(&yaml.replace(BASELINE, "example.com/former-baseline"));
        let (restored, findings) = admit(&stored, None, &cluster);
        assert_eq!(denials(&findings), [""; 0], "{name}");
        assert_eq!(all_terms(&restored, &cluster), all_terms(&mutated(&manifest, None, &cluster), &cluster), "{name}");
    }
}

/// During an upgrade, an old replica may mutate what a new one validates. Afterwards, `check --cluster` sees it stored.
#[test]
fn the_old_affinity_is_never_an_error() {
    for Case { name, cluster, stored, .. } in cases() {
        assert_eq!(denials(&validated(&stored, None, &cluster)), [""; 0], "{name}");
        assert_eq!(denials(&stored_findings(&parsed(&stored, &cluster), &cluster)), [""; 0], "{name}");
    }
}
