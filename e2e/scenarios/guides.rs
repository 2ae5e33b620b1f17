//! The YAML in the guides for EKS, GKE and AKS, on nodes labelled as each platform labels them.

use std::fs;

use serde_json::{Value, json};

use super::{
    FAMILY, TYPE,
    binding::{lured_job, submit_guarded},
    cpu_queue,
    fleet::{Fleet, PODS, slow, stored_and_bound},
    local_queue,
};
use crate::{
    harness::{Scenario, documents, eventually, items, project, stream},
    objects::merged,
};

/// The objects in the YAML under one heading.
pub fn example(page: &str, heading: &str) -> Vec<Value> {
    let text = fs::read_to_string(project(&format!("docs/{page}.md"))).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(&format!("{heading}\n"))).unwrap();
    documents(section.split("```").nth(1).and_then(|block| block.strip_prefix("yaml")).unwrap())
}

/// Sets the page's baseline and queues a Job on the section's flavors. A slow machine is behind the first flavor and a
/// fast one behind the second. Each machine is a type and a family, which it carries under `family_label`, if any.
#[track_caller]
fn follow(page: &str, heading: &str, family_label: Option<&str>, machines: [(&str, &str); 2]) -> Fleet {
    let mut flavors = example(page, heading);
    let [first, second] = [0, 1].map(|index| {
        let (machine_type, family) = machines[index];
        let mut labels = merged(&flavors[index]["spec"]["nodeLabels"], &json!({TYPE: machine_type}));
        if let Some(key) = family_label {
            labels[key] = family.into();
        }
        labels
    });
    // Capacity types cut across families.
    let fast_spot = first
        .as_object()
        .unwrap()
        .values()
        .any(|value| value == "spot")
        .then(|| merged(&second, &flavors[0]["spec"]["nodeLabels"]));
    let fleet = Fleet::of(&[slow(first), second].into_iter().chain(fast_spot).collect::<Vec<_>>());

    flavors[0]["metadata"]["name"] = "$id-first".into();
    flavors[1]["metadata"]["name"] = "$id-second".into();
    flavors.extend([cpu_queue(&["first", "second"]), local_queue("main")]);
    fleet.scenario.apply(stream(&flavors)).accepted();
    let annotations = &example(page, "Set a baseline")[0]["metadata"]["annotations"];
    fleet.scenario.patch("namespace/$id", &json!({"metadata": {"annotations": annotations}})).accepted();

    let fleet = submit_guarded(fleet, &lured_job());
    let affinity = fleet.scenario.affinity("job");
    let term = &affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0];
    let lists: Vec<_> = items(&term["matchExpressions"])
        .iter()
        .filter(|each| each["operator"] == "In")
        .map(|each| &each["key"])
        .collect();
    assert_eq!(lists, [family_label.unwrap_or(TYPE)], "the guide names the label that is listed");
    fleet
}

const EC2: [(&str, &str); 2] = [("m5.4xlarge", "m5"), ("c6i.4xlarge", "c6i")];
const GCE: [(&str, &str); 2] = [("e2-custom-4-8192", "e2"), ("c3-standard-8", "c3")];
const AZURE: [(&str, &str); 2] = [("Standard_D8s_v3", "Ds_v3"), ("Standard_D8ads_v5", "Dads_v5")];

stored_and_bound!(
    eks_with_karpenter,
    eks_auto_mode,
    eks_managed_node_groups,
    gke_node_pools,
    gke_spot_and_standard,
    gke_compute_classes,
    gke_minimum_cpu_platform,
    aks_node_pools,
    aks_with_karpenter,
);

fn eks_with_karpenter() -> Fleet {
    follow("eks", "Karpenter and Auto Mode", Some(FAMILY), EC2)
}

fn eks_auto_mode() -> Fleet {
    follow("eks", "Karpenter and Auto Mode", Some("eks.amazonaws.com/instance-family"), EC2)
}

fn eks_managed_node_groups() -> Fleet {
    follow("eks", "Managed node groups", None, EC2)
}

#[test]
fn eks_nodepool_gets_families_for_its_baseline_and_keeps_them_when_applied_again() {
    let scenario = Scenario::alone();
    let pool = merged(&example("eks", "A baseline on a NodePool")[0], &json!({"metadata": {"name": "$id"}}));
    let stored = scenario.pipe("apply -o json", &pool).json();
    let requirements = items(&stored["spec"]["template"]["spec"]["requirements"]);
    let keys: Vec<_> = requirements.iter().map(|requirement| &requirement["key"]).collect();
    assert_eq!(keys, ["karpenter.k8s.aws/instance-category", FAMILY]);
    let listed = ["c5", "c6i", "c7a", "m6i"].map(|family| items(&requirements[1]["values"]).contains(&family.into()));
    assert_eq!(listed, [false, true, true, false], "{stored}");

    assert_eq!(scenario.pipe("apply -o json", &pool).json()["spec"], stored["spec"]);
    scenario.apply(pool.to_string().replace("c6i", "c6j")).refused().saying(&["c6j"]);
}

fn gke_node_pools() -> Fleet {
    follow("gke", "Node pools", Some("cloud.google.com/machine-family"), GCE)
}

fn gke_spot_and_standard() -> Fleet {
    follow("gke", "Spot and standard capacity", Some("cloud.google.com/machine-family"), GCE)
}

/// Applies the section's two flavors on a slow and a fast machine of these types, and any further objects as they are.
#[track_caller]
fn follow_on_gke(heading: &str, types: [&str; 2]) -> Fleet {
    let mut objects = example("gke", heading);
    let [first, second] = [0, 1].map(|index| {
        let labels = json!({TYPE: types[index], "cloud.google.com/machine-family": types[index][..2]});
        merged(&objects[index]["spec"]["nodeLabels"], &labels)
    });
    let fleet = Fleet::of(&[slow(first), second]);
    objects[0]["metadata"]["name"] = "$id-first".into();
    objects[1]["metadata"]["name"] = "$id-second".into();
    objects.extend([cpu_queue(&["first", "second"]), local_queue("main")]);
    fleet.scenario.apply(stream(&objects)).accepted();
    fleet.scenario.annotate("namespace/$id", "cpu-baseline", Some("gcp/c3")).accepted();
    submit_guarded(fleet, &lured_job())
}

fn gke_compute_classes() -> Fleet {
    let fleet = follow_on_gke("ComputeClasses", ["e2-standard-8", "c3-standard-8"]);
    let mut selecting = lured_job();
    selecting["metadata"]["name"] = "selecting".into();
    selecting["spec"]["template"]["spec"]["nodeSelector"] = json!({"cloud.google.com/compute-class": "cheap"});
    // Only the class can tell that no faster machine will ever have its label.
    eventually("flavorguard to see the ComputeClass", || {
        match fleet.scenario.pipe("create --dry-run=server", &selecting).result() {
            Err(refusal) if refusal.contains("no-acceptable-flavor") => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });
    fleet
}

fn gke_minimum_cpu_platform() -> Fleet {
    follow_on_gke("Minimum CPU platform", ["n1-standard-8", "n2-standard-8"])
}

fn aks_node_pools() -> Fleet {
    follow("aks", "Node pools", None, AZURE)
}

fn aks_with_karpenter() -> Fleet {
    follow("aks", "Karpenter", Some("karpenter.azure.com/sku-series"), AZURE)
}
