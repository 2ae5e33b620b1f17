//! The workload kinds that we know. Adding a kind is adding an entry to [`KINDS`]: the parser reads the entry, and the
//! webhook registrations and RBAC are generated from the list.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::json::Json;
use super::{Fallback, PodSet, UnreachablePods, ray, topology};

/// Takes an object, the pod sets that were read from its templates, and the list of pods that we cannot reach.
type AdjustPodSets = fn(&Json<'_>, &mut Vec<PodSet>, &mut Vec<UnreachablePods>);

/// One kind of object that runs pods, with everything in which it differs from the other kinds.
#[derive(Debug)]
pub struct WorkloadKind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub role: Role,
    pub pods: Pods,
    /// The kinds that this kind's controller creates, where `*` is any kind. An object of another kind that names this
    /// kind as its owner is not believed.
    pub children: &'static [&'static str],
    /// For a [`Role::Parent`], what messages call the objects that Kueue queues in its place, such as `Jobs`.
    pub queued_children: Option<&'static str>,
    /// For a [`Role::Parent`], whether Kueue copies the queue label from the object to its template.
    pub queue_label_reaches_template: bool,
    /// Whether its pods are made later, on a schedule, and not when the object is created.
    pub runs_on_schedule: bool,
    /// The metadata whose labels the API server copies to the queued object, if that has none of its own.
    pub default_labels_from: Option<&'static str>,
    /// Whether several objects of this kind can share a Workload, as a pod group.
    pub forms_groups: bool,
    /// The field that says how many Workloads Kueue makes of one object. A kind without such a field gets one Workload.
    pub copies_field: Option<&'static str>,
    /// Whether Kueue may admit it with fewer pods, down to its `kueue.x-k8s.io/job-min-parallelism` annotation.
    pub honours_min_parallelism: bool,
    /// Whether Kueue's own webhook decides if an object is managed. An object of such a kind that reaches us with no
    /// queue label is one that Kueue has passed over, so the namespace's default LocalQueue does not apply to it.
    pub kueue_decides_if_managed: bool,
    /// The name of Kueue's integration for this kind, where that is not `group/kind` in lower case.
    pub integration: Option<&'static str>,
    /// Corrects the pod sets of a kind whose other fields decide which templates are used, or add pods to them.
    pub adjust_pod_sets: Option<AdjustPodSets>,
}

/// How a kind relates to the Workload that Kueue admits, which decides whether we mutate it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Kueue builds its Workload from this object, so this is the one to mutate.
    Queued,
    /// Kueue queues the object's children, and we never change the object itself. The children take their metadata from
    /// the template at this path.
    Parent(&'static str),
    /// The object is Kueue's own Workload, which we mutate only if nothing owns it.
    Workload,
}

/// Where a kind describes its pods.
#[derive(Debug)]
pub enum Pods {
    /// The pods are described by ordinary pod templates, in these places.
    Templates(&'static [Slot]),
    /// The pods are described in `spec.driver` and `spec.executor`, which have an affinity but are not pod templates.
    Spark,
    /// The templates are in the runtime that the object names. Our affinity goes in `spec.runtimePatches` or
    /// `spec.podTemplateOverrides`.
    TrainJob,
    /// The templates are in the objects under `spec.components[].template`.
    AppWrapper,
}

/// Where a kind keeps pod templates.
#[derive(Debug)]
pub struct Slot {
    /// The path to each holder, which is the value that holds one template and its count. `[]` stands for each item of
    /// a list, and `*` for each value of a map.
    pub each: &'static str,
    /// The path from a holder to its template.
    pub template: &'static str,
    /// The pod set's name. If the holders are the items of a list, this is the field that holds the name.
    pub name: &'static str,
    /// Given a holder, returns how many pods of its template one Workload has.
    pub count: fn(&Json<'_>) -> u32,
}

const fn slot(each: &'static str, template: &'static str, name: &'static str, count: fn(&Json<'_>) -> u32) -> Slot {
    Slot { each, template, name, count }
}

fn one(_: &Json<'_>) -> u32 {
    1
}

fn replicas(holder: &Json<'_>) -> u32 {
    holder.count("replicas").unwrap_or(1)
}

/// How many pods a Job runs at once.
fn job(spec: &Json<'_>) -> u32 {
    spec.count("parallelism").unwrap_or(1).min(spec.count("completions").unwrap_or(u32::MAX))
}

/// How many pods one of a JobSet's replicated jobs runs at once.
pub(super) fn replicated_job(holder: &Json<'_>) -> u32 {
    replicas(holder).saturating_mul(holder.at("template.spec").map_or(1, job))
}

fn ray_workers(group: &Json<'_>) -> u32 {
    replicas(group).saturating_mul(group.count("numOfHosts").unwrap_or(1).max(1))
}

/// How many workers one group of a LeaderWorkerSet has. A leader with no template of its own counts as a worker.
fn lws_workers(group: &Json<'_>) -> u32 {
    group.count("size").unwrap_or(1).saturating_sub(group.at("leaderTemplate").is_some().into())
}

/// An ordinary kind that Kueue queues itself. `api` holds its group, version, name and plural.
const fn queued(api: [&'static str; 4], pods: Pods, children: &'static [&'static str]) -> WorkloadKind {
    let [group, version, name, plural] = api;
    WorkloadKind {
        group,
        version,
        name,
        plural,
        role: Role::Queued,
        pods,
        children,
        queued_children: None,
        queue_label_reaches_template: false,
        runs_on_schedule: false,
        default_labels_from: None,
        forms_groups: false,
        copies_field: None,
        honours_min_parallelism: false,
        kueue_decides_if_managed: false,
        integration: None,
        adjust_pod_sets: None,
    }
}

macro_rules! templates {
    ($($slot:expr),+ $(,)?) => { Pods::Templates(const { &[$($slot),+] }) };
}

macro_rules! ray {
    ($cluster:literal $(, $more:expr)?) => {
        templates![
            slot(concat!($cluster, ".headGroupSpec"), "template", "head", one),
            slot(concat!($cluster, ".workerGroupSpecs.[]"), "template", "groupName", ray_workers),
            $($more)?
        ]
    };
}

macro_rules! kubeflow {
    ($version:literal, $name:literal, $plural:literal, $field:literal) => {
        queued(
            ["kubeflow.org", $version, $name, $plural],
            templates![slot(concat!("spec.", $field, ".*"), "template", "", replicas)],
            &["Pod", "Job"],
        )
    };
}

pub static KINDS: &[WorkloadKind] = &[
    WorkloadKind {
        honours_min_parallelism: true,
        default_labels_from: Some("spec.template.metadata"),
        ..queued(["batch", "v1", "Job", "jobs"], templates![slot("spec", "template", "main", job)], &["Pod"])
    },
    WorkloadKind {
        kueue_decides_if_managed: true,
        forms_groups: true,
        integration: Some("pod"),
        // A LeaderWorkerSet's leader Pod owns its workers' StatefulSet, and a Spark driver Pod owns its executors.
        ..queued(["", "v1", "Pod", "pods"], templates![slot("", "", "main", one)], &["StatefulSet", "Pod"])
    },
    WorkloadKind {
        integration: Some("statefulset"),
        ..queued(
            ["apps", "v1", "StatefulSet", "statefulsets"],
            templates![slot("spec", "template", "main", replicas)],
            &["Pod"],
        )
    },
    WorkloadKind {
        role: Role::Parent("spec.template"),
        queued_children: Some("Pods"),
        queue_label_reaches_template: true,
        integration: Some("deployment"),
        copies_field: Some("spec.replicas"),
        ..queued(["apps", "v1", "Deployment", "deployments"], templates![slot("spec", "template", "main", one)], &[])
    },
    WorkloadKind {
        role: Role::Parent("spec.jobTemplate"),
        queued_children: Some("Jobs"),
        runs_on_schedule: true,
        integration: Some("batch/job"),
        default_labels_from: Some("spec.jobTemplate.spec.template.metadata"),
        honours_min_parallelism: true,
        ..queued(
            ["batch", "v1", "CronJob", "cronjobs"],
            templates![slot("spec.jobTemplate.spec", "template", "main", job)],
            &[],
        )
    },
    queued(
        ["jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets"],
        templates![slot("spec.replicatedJobs.[]", "template.spec.template", "name", replicated_job)],
        &["Job"],
    ),
    WorkloadKind {
        copies_field: Some("spec.replicas"),
        ..queued(
            ["leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets"],
            templates![
                slot("spec.leaderWorkerTemplate", "leaderTemplate", "leader", one),
                slot("spec.leaderWorkerTemplate", "workerTemplate", "worker", lws_workers),
            ],
            &["StatefulSet"],
        )
    },
    WorkloadKind {
        adjust_pod_sets: Some(ray::adjust_cluster),
        ..queued(["ray.io", "v1", "RayCluster", "rayclusters"], ray!("spec"), &["Pod", "Job"])
    },
    WorkloadKind {
        adjust_pod_sets: Some(ray::adjust_job),
        ..queued(
            ["ray.io", "v1", "RayJob", "rayjobs"],
            ray!("spec.rayClusterSpec", slot("spec", "submitterPodTemplate", "submitter", one)),
            &["RayCluster", "Job"],
        )
    },
    WorkloadKind {
        adjust_pod_sets: Some(ray::adjust_service),
        ..queued(["ray.io", "v1", "RayService", "rayservices"], ray!("spec.rayClusterConfig"), &["RayCluster"])
    },
    kubeflow!("v2beta1", "MPIJob", "mpijobs", "mpiReplicaSpecs"),
    kubeflow!("v1", "PyTorchJob", "pytorchjobs", "pytorchReplicaSpecs"),
    kubeflow!("v1", "TFJob", "tfjobs", "tfReplicaSpecs"),
    kubeflow!("v1", "XGBoostJob", "xgboostjobs", "xgbReplicaSpecs"),
    kubeflow!("v1", "PaddleJob", "paddlejobs", "paddleReplicaSpecs"),
    kubeflow!("v1", "JAXJob", "jaxjobs", "jaxReplicaSpecs"),
    queued(["trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"], Pods::TrainJob, &["JobSet"]),
    queued(["sparkoperator.k8s.io", "v1beta2", "SparkApplication", "sparkapplications"], Pods::Spark, &["Pod"]),
    queued(["workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers"], Pods::AppWrapper, &["*"]),
    WorkloadKind {
        role: Role::Workload,
        adjust_pod_sets: Some(topology::read_workload_requests),
        ..queued(
            ["kueue.x-k8s.io", "v1beta2", "Workload", "workloads"],
            templates![slot("spec.podSets.[]", "template", "name", |set| set.count("count").unwrap_or(1))],
            &[],
        )
    },
];

impl WorkloadKind {
    /// The entry for a document's `apiVersion` and `kind`. The version is ignored, since no kind has moved its
    /// templates between versions.
    pub fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        Self::in_group(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    pub fn in_group(group: &str, kind: &str) -> Option<&'static Self> {
        KINDS.iter().find(|known| known.name == kind && known.group == group)
    }

    /// The entry for Kueue's own Workload.
    pub fn kueue_workload() -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.role == Role::Workload)
    }

    /// The name by which Kueue's `integrations.frameworks` turns this kind on.
    pub fn integration(&self) -> String {
        self.integration.map_or_else(|| format!("{}/{}", self.group, self.name.to_lowercase()), str::to_owned)
    }

    /// Whether Kueue sees this kind's Pods once the API server has admitted them, and never a template.
    pub fn is_counted_by_pod(&self) -> bool {
        self.kueue_decides_if_managed || self.queue_label_reaches_template
    }

    /// What Kueue takes for a container's missing request.
    pub fn request_fallback(&self) -> Fallback {
        if self.is_counted_by_pod() { Fallback::OwnLimit } else { Fallback::DefaultRequest }
    }

    pub fn can_own(&self, child: &Self) -> bool {
        self.children.iter().any(|name| *name == child.name || *name == "*")
    }

    /// How many Workloads Kueue makes of `object`, which is of this kind.
    pub(super) fn copies(&self, object: &Json<'_>) -> u32 {
        self.copies_field.and_then(|field| object.count(field)).unwrap_or(1)
    }
}

impl PartialEq for WorkloadKind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for WorkloadKind {}

impl PartialOrd for WorkloadKind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for WorkloadKind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(other.name)
    }
}

impl Hash for WorkloadKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_parent_and_no_other_kind_names_its_queued_children() {
        for kind in KINDS {
            assert_eq!(kind.queued_children.is_some(), matches!(kind.role, Role::Parent(_)), "{}", kind.name);
        }
    }
}
