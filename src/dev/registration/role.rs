//! What the server may read and write, apart from its certificate.

use super::{HEADER, by_group};
use crate::snapshot::{ConfigMapName, Kind};
use crate::standing::Census;
use crate::workload::{KINDS, Role};

pub fn cluster_role() -> String {
    let owners =
        KINDS.iter().filter(|kind| !kind.children.is_empty() || kind.role == Role::Workload).map(Kind::Workload);
    let read = rules("get", owners.chain([Kind::TrainingRuntime, Kind::ClusterTrainingRuntime]));
    let watched = rules("get, list, watch", Kind::WATCHED.into_iter().filter(|kind| *kind != Kind::Configuration));
    let kueue_config = ConfigMapName::default().name;
    format!(
        "{HEADER}apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flavorguard
rules:
  # What verdicts rest on. These are watched, and read live when the cache may be behind.
{watched}  # Kueue's Configuration, and no other ConfigMap. This must be the name that --kueue-config gives.
  - apiGroups: [\"\"]
    resources: [configmaps]
    resourceNames: [{kueue_config}]
    verbs: [get, list, watch]
  # A workload's owner, which may be guarded already, the Workload that a job or a Pod joins by name, and the runtime
  # that holds a TrainJob's pod templates.
{read}  # Each policy's queues and their findings.
  - apiGroups: [flavorguard.dev]
    resources: [flavorpolicies/status]
    verbs: [patch]
"
    )
}

/// What `--watch-pods` needs besides. It is installed only together with that flag.
pub fn pod_watch() -> String {
    let watched = rules("list, watch", Census::kinds().map(Kind::Workload));
    let metadata = "metadata:\n  name: flavorguard-watch-pods\n  labels:\n    app.kubernetes.io/name: flavorguard";
    format!(
        "{HEADER}apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{metadata}
rules:
  # The Pods for their Nodes, Kueue's Workloads for the queue and flavor, and the jobs for their own baselines.
{watched}---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{metadata}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flavorguard-watch-pods
subjects:
  - kind: ServiceAccount
    name: flavorguard
    namespace: flavorguard-system
"
    )
}

fn rules(verbs: &str, kinds: impl IntoIterator<Item = Kind>) -> String {
    let rule =
        |(group, plurals)| format!("  - apiGroups: [\"{group}\"]\n    resources: [{plurals}]\n    verbs: [{verbs}]\n");
    by_group(kinds).map(rule).collect()
}
