//! Stand-ins for other projects' CRDs: the real names and versions, and no schema.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{Kubectl, documents, eventually, items, path_from_env, stream};

/// Each row is a kind, its plural, its group, its scope, and its versions with the stored one last.
const KUEUE: &str = "
    AdmissionCheck admissionchecks kueue.x-k8s.io Cluster    v1beta1 v1beta2
    Topology       topologies      kueue.x-k8s.io Cluster    v1beta1 v1beta2
    ClusterQueue   clusterqueues   kueue.x-k8s.io Cluster    v1beta1 v1beta2
    Cohort         cohorts         kueue.x-k8s.io Cluster    v1beta1 v1beta2
    ResourceFlavor resourceflavors kueue.x-k8s.io Cluster    v1beta1 v1beta2
    LocalQueue     localqueues     kueue.x-k8s.io Namespaced v1beta1 v1beta2
    Workload       workloads       kueue.x-k8s.io Namespaced v1beta1 v1beta2";

const KARPENTER: &str = "NodePool nodepools karpenter.sh Cluster v1";

const GKE: &str = "ComputeClass computeclasses cloud.google.com Cluster v1";

const WORKLOADS: &str = "
    JobSet                 jobsets                 jobset.x-k8s.io          Namespaced v1alpha2
    LeaderWorkerSet        leaderworkersets        leaderworkerset.x-k8s.io Namespaced v1
    RayCluster             rayclusters             ray.io                   Namespaced v1
    RayJob                 rayjobs                 ray.io                   Namespaced v1
    RayService             rayservices             ray.io                   Namespaced v1
    MPIJob                 mpijobs                 kubeflow.org             Namespaced v2beta1
    PyTorchJob             pytorchjobs             kubeflow.org             Namespaced v1
    TFJob                  tfjobs                  kubeflow.org             Namespaced v1
    XGBoostJob             xgboostjobs             kubeflow.org             Namespaced v1
    PaddleJob              paddlejobs              kubeflow.org             Namespaced v1
    JAXJob                 jaxjobs                 kubeflow.org             Namespaced v1
    TrainJob               trainjobs               trainer.kubeflow.org     Namespaced v1alpha1
    TrainingRuntime        trainingruntimes        trainer.kubeflow.org     Namespaced v1alpha1
    ClusterTrainingRuntime clustertrainingruntimes trainer.kubeflow.org     Cluster    v1alpha1
    SparkApplication       sparkapplications       sparkoperator.k8s.io     Namespaced v1beta2
    AppWrapper             appwrappers             workload.codeflare.dev   Namespaced v1beta2";

/// Kueue's CRDs: those in the folder `KUEUE_CRDS`, and stand-ins for the rest.
pub fn kueue() -> Vec<Value> {
    real_or("KUEUE_CRDS", stand_ins(KUEUE))
}

/// Karpenter's, GKE's and the workloads' CRDs: those in the folder `OTHER_CRDS`, and stand-ins for the rest.
pub fn others() -> Vec<Value> {
    real_or("OTHER_CRDS", [karpenter(), gke(), workloads()].concat())
}

fn real_or(variable: &str, mut stand_ins: Vec<Value>) -> Vec<Value> {
    let real = path_from_env(variable).map(|folder| read(&folder)).unwrap_or_default();
    stand_ins.retain(|stand_in| real.iter().all(|crd| crd["metadata"]["name"] != stand_in["metadata"]["name"]));
    [real, stand_ins].concat()
}

pub fn karpenter() -> Vec<Value> {
    stand_ins(KARPENTER)
}

/// The cluster autoscaler's CRD, without which Kueue runs no provisioning check.
pub fn autoscaler() -> Vec<Value> {
    stand_ins("ProvisioningRequest provisioningrequests autoscaling.x-k8s.io Namespaced v1")
}

pub fn gke() -> Vec<Value> {
    stand_ins(GKE)
}

/// The custom kinds that Kueue has an integration for.
pub fn workloads() -> Vec<Value> {
    stand_ins(WORKLOADS)
}

/// The CRDs among a folder's YAML files.
pub fn read(folder: &Path) -> Vec<Value> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let crds: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
        .flat_map(|path| documents(&fs::read_to_string(path).unwrap()))
        .filter(|object| object["kind"] == "CustomResourceDefinition")
        .collect();
    assert!(!crds.is_empty(), "{} holds no CRD", folder.display());
    crds
}

/// Creates or updates CRDs, and waits until they are served.
pub fn install(kubectl: &Kubectl, crds: &[Value]) {
    kubectl.pipe("apply --server-side --validate=false", stream(crds)).accepted();
    await_established(kubectl);
}

/// `kubectl wait` would fail outright on a CRD that has no conditions yet.
pub(super) fn await_established(kubectl: &Kubectl) {
    let established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    eventually("CRDs to be established", || {
        let crds = kubectl.get("crds");
        match items(&crds["items"]).iter().find(|crd| !items(&crd["status"]["conditions"]).iter().any(established)) {
            Some(crd) => Err(format!("{} is not", crd["metadata"]["name"])),
            None => Ok(()),
        }
    });
}

fn stand_ins(table: &str) -> Vec<Value> {
    table.trim().lines().map(stand_in).collect()
}

fn stand_in(row: &str) -> Value {
    let words: Vec<_> = row.split_whitespace().collect();
    let [kind, plural, group, scope, versions @ ..] = &words[..] else { panic!("too few columns in {row:?}") };
    let version = |name| {
        json!({
            "name": name,
            "served": true,
            "storage": Some(name) == versions.last(),
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        // Groups under k8s.io, such as Spark's, are refused without this annotation.
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    })
}
