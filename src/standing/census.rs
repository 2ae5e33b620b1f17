//! The bound Pods, with what their Workloads and jobs add to them, in as little memory as will do.
//!
//! Kueue spreads what we need over three objects. The Pod has its Node and its template's annotations, the Workload has
//! the queue and the flavors, and only the job has the baseline that its author put on it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;

use super::shared::{Pool, Shared};
use crate::activity::{KueueWorkload, Pod};
use crate::k8s::{Labels, Map, Name, ParseError, annotation, from_json, or_default, our_annotations};
use crate::kueue::QUEUE_LABEL;
use crate::workload::{Amounts, KINDS, OwnerRef, PodSet, Role, Workload, WorkloadKind};

/// Since v0.17, Kueue puts these two on the Pods of every kind. Before that, only a Pod that is queued by itself or in a
/// group names its queue.
const LOCAL_QUEUE_LABEL: &str = "kueue.x-k8s.io/local-queue-name";
const CLUSTER_QUEUE_LABEL: &str = "kueue.x-k8s.io/cluster-queue-name";

/// The longest chain of controllers that is followed up from a Pod.
const MAX_CONTROLLERS: usize = 5;

/// Stands for an object's kind, namespace and name, which would take most of the memory if they were kept. Among a
/// million objects, the chance that any two have the same one is 3 in 100 million.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u64);

impl Id {
    pub fn of(kind: &str, namespace: &str, name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (kind, namespace, name).hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn of_pod(pod: &Pod) -> Self {
        Self::of("Pod", &pod.namespace, &pod.name)
    }

    /// Stands for all the Pods of one pod set, when they cannot be read.
    pub fn of_pod_set(workload: &KueueWorkload, pod_set: &str) -> Self {
        Self::of("PodSet", &workload.namespace, &format!("{}/{pod_set}", workload.name))
    }

    fn of_owner(owner: &OwnerRef, namespace: &str) -> Self {
        Self::of(&owner.kind, namespace, &owner.name)
    }
}

/// What a Pod says of itself that its siblings say too.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PodTraits {
    pub namespace: Name,
    pub local_queue: Option<Name>,
    pub cluster_queue: Option<Name>,
    pub pod_set: Option<Name>,
    /// The annotations that set a baseline.
    pub annotations: Labels,
    /// The resources that it requests and that may be accelerators.
    pub devices: Vec<Name>,
    pub claims_devices: bool,
}

/// What an admitted Workload says of its Pods.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Admission {
    pub local_queue: Name,
    pub cluster_queue: Name,
    /// The annotations that set a baseline. Kueue copies none from a job, so only a prebuilt Workload has any.
    pub annotations: Labels,
    /// The flavor of each resource, by pod set.
    pub flavors: Map<Map<Name>>,
    /// The resources that may be accelerators among the requests of all its pod sets, if it has several.
    pub devices: Vec<Name>,
    pub claims_devices: bool,
}

/// What a job's metadata says of its Pods.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobTraits {
    pub local_queue: Option<Name>,
    /// The annotations that set a baseline.
    pub annotations: Labels,
}

/// All that is known of a Pod's queue, flavors and baselines. Pods for which it is equal are judged together.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Origin<'a> {
    pub pod: &'a Shared<PodTraits>,
    pub admission: Option<&'a Shared<Admission>>,
    pub job: Option<&'a Shared<JobTraits>>,
}

#[derive(Debug)]
pub(super) struct BoundPod {
    traits: Shared<PodTraits>,
    /// The Workload that it names.
    workload: Option<Id>,
    controller: Option<Id>,
    /// None if this stands for a whole pod set, whose Pods cannot be read.
    pub node: Option<Shared<Name>>,
    /// How many Pods this stands for, and the cpu that they request together.
    pub count: u32,
    pub milli_cpu: i64,
}

#[derive(Debug)]
struct AdmittedWorkload {
    admission: Shared<Admission>,
    /// The job that it was built from or, for a Pod or a pod group, the first Pod.
    owner: Option<Id>,
}

#[derive(Debug)]
struct Job {
    traits: Shared<JobTraits>,
    controller: Option<Id>,
}

/// The metadata of a Job, JobSet or other object that stands above Pods.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobMetadata {
    name: Name,
    namespace: Option<Name>,
    labels: Labels,
    #[serde(deserialize_with = "our_annotations")]
    annotations: Labels,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<OwnerRef>,
}

impl JobMetadata {
    pub fn parse(json: &str) -> Result<Self, ParseError> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            metadata: JobMetadata,
        }
        Ok(from_json::<Document>(json)?.metadata)
    }
}

#[derive(Debug, Default)]
pub struct Census {
    pods: HashMap<Id, BoundPod>,
    workloads: HashMap<Id, AdmittedWorkload>,
    jobs: HashMap<Id, Job>,
    pod_traits: Pool<PodTraits>,
    admissions: Pool<Admission>,
    job_traits: Pool<JobTraits>,
    node_names: Pool<Name>,
}

impl Census {
    /// The kinds that a census is taken from: Pods, Workloads, and the jobs that Kueue builds Workloads from.
    pub fn kinds() -> impl Iterator<Item = &'static WorkloadKind> {
        KINDS.iter().filter(|kind| !matches!(kind.role, Role::Parent(_)))
    }

    /// Adds a Pod, unless it has no Node or has finished.
    pub fn add_pod(&mut self, pod: &Pod) {
        let Some(node) = pod.node.as_ref().filter(|_| !pod.is_finished()) else { return };
        let label = |key| pod.labels.get(key).filter(|value| !value.is_empty()).cloned();
        let traits = PodTraits {
            namespace: pod.namespace.clone(),
            local_queue: label(LOCAL_QUEUE_LABEL).or_else(|| label(QUEUE_LABEL)),
            cluster_queue: label(CLUSTER_QUEUE_LABEL),
            pod_set: pod.pod_set().cloned(),
            annotations: baseline_annotations(&pod.annotations),
            devices: devices([&pod.requests]),
            claims_devices: pod.claims_devices,
        };
        let bound = BoundPod {
            traits: self.pod_traits.share(traits),
            workload: pod.workload.as_ref().map(|name| Id::of("Workload", &pod.namespace, name)),
            controller: pod.controller.as_ref().map(|owner| Id::of_owner(owner, &pod.namespace)),
            node: Some(self.node_names.share(node.clone())),
            count: 1,
            milli_cpu: pod.requests.get("cpu").map_or(0, |cpu| cpu.milli()),
        };
        self.pods.insert(Id::of_pod(pod), bound);
    }

    /// Adds the Pods that a Workload is admitted with, for a user who may not list the Pods themselves.
    pub fn add_admitted_pods(&mut self, workload: &KueueWorkload, pod_sets: &[PodSet]) {
        for assignment in workload.assignments.iter().filter(|assignment| assignment.count != Some(0)) {
            let Some(pod_set) = pod_sets.iter().find(|pod_set| pod_set.name == assignment.pod_set) else { continue };
            let traits = PodTraits {
                namespace: workload.namespace.clone(),
                pod_set: Some(pod_set.name.clone()),
                annotations: baseline_annotations(&pod_set.annotations),
                devices: devices([&pod_set.requests]),
                claims_devices: pod_set.claims_devices,
                ..PodTraits::default()
            };
            let count = assignment.count.unwrap_or(pod_set.count);
            let bound = BoundPod {
                traits: self.pod_traits.share(traits),
                workload: Some(Id::of("Workload", &workload.namespace, &workload.name)),
                controller: None,
                node: None,
                count,
                milli_cpu: pod_set.requests.get("cpu").map_or(0, |cpu| (*cpu * count).milli()),
            };
            self.pods.insert(Id::of_pod_set(workload, &pod_set.name), bound);
        }
    }

    /// Adds a Workload, unless it holds no quota.
    pub fn add_workload(&mut self, workload: &KueueWorkload) -> Result<(), ParseError> {
        let Some(cluster_queue) = workload.cluster_queue.clone().filter(|_| workload.holds_quota()) else {
            return Ok(());
        };
        // Most Workloads have one pod set and no baseline, and then their templates add nothing to what each Pod says.
        let (mut annotations, mut pod_sets) = (Labels::default(), Vec::new());
        if let Some(kind) = WorkloadKind::kueue_workload()
            && (workload.assignments.len() > 1 || workload.json.contains(annotation::PREFIX))
        {
            Workload { annotations, pod_sets, .. } =
                Workload::parse(kind, &workload.json, &workload.namespace, |_, _| None)?;
        }
        // Each Pod of a group is guarded by itself, so another member's accelerator does not free it of a baseline.
        let job = workload.owners.iter().find(|owner| owner.kind != "Pod");
        if job.is_none() && !workload.owners.is_empty() {
            pod_sets.clear();
        }
        let admission = Admission {
            local_queue: workload.local_queue.clone(),
            cluster_queue,
            annotations: baseline_annotations(&annotations),
            flavors: workload.assignments.iter().map(|one| (one.pod_set.clone(), one.flavors.clone())).collect(),
            devices: devices(pod_sets.iter().map(|pod_set| &pod_set.requests)),
            claims_devices: pod_sets.iter().any(|pod_set| pod_set.claims_devices),
        };
        let admitted = AdmittedWorkload {
            admission: self.admissions.share(admission),
            owner: job.or(workload.owners.first()).map(|owner| Id::of_owner(owner, &workload.namespace)),
        };
        self.workloads.insert(Id::of("Workload", &workload.namespace, &workload.name), admitted);
        Ok(())
    }

    /// Adds a job, unless it says nothing of its Pods. `namespace` is used if it names none.
    pub fn add_job(&mut self, kind: &WorkloadKind, job: &JobMetadata, namespace: &str) {
        let namespace = job.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(namespace);
        let may_own = |owner: &&OwnerRef| {
            owner.controller && WorkloadKind::of(&owner.api_version, &owner.kind).is_some_and(|its| its.can_own(kind))
        };
        let controller = job.owner_references.iter().find(may_own).map(|owner| Id::of_owner(owner, namespace));
        let traits = JobTraits {
            local_queue: job.labels.get(QUEUE_LABEL).filter(|name| !name.is_empty()).cloned(),
            annotations: baseline_annotations(&job.annotations),
        };
        let id = Id::of(kind.name, namespace, &job.name);
        if controller.is_some() || traits != JobTraits::default() {
            self.jobs.insert(id, Job { traits: self.job_traits.share(traits), controller });
        } else {
            self.jobs.remove(&id);
        }
    }

    /// Removes a Pod, a Workload or a job.
    pub fn remove(&mut self, id: Id) {
        self.pods.remove(&id);
        self.workloads.remove(&id);
        self.jobs.remove(&id);
    }

    /// Each Pod, with what its Workload and its job add to it.
    pub(super) fn pods(&self) -> impl Iterator<Item = (Id, &BoundPod, Origin<'_>)> {
        let by_owner: HashMap<Id, &AdmittedWorkload> =
            self.workloads.values().filter_map(|workload| Some((workload.owner?, workload))).collect();
        self.pods.iter().map(move |(&id, pod)| {
            // Kueue names the Workload on a Pod only while topology-aware scheduling is on, which is the default.
            let named = pod.workload.and_then(|name| self.workloads.get(&name));
            let owned = || std::iter::once(id).chain(self.controllers(pod)).find_map(|owner| by_owner.get(&owner));
            let workload = named.or_else(|| owned().copied());
            let job = match workload.and_then(|workload| workload.owner) {
                Some(owner) => self.jobs.get(&owner),
                None => {
                    let jobs = self.controllers(pod).filter_map(|owner| self.jobs.get(&owner));
                    jobs.filter(|job| job.traits.local_queue.is_some()).last()
                }
            };
            let admission = workload.map(|workload| &workload.admission);
            (id, pod, Origin { pod: &pod.traits, admission, job: job.map(|job| &job.traits) })
        })
    }

    /// A Pod's controller, that controller's own, and so on.
    fn controllers(&self, pod: &BoundPod) -> impl Iterator<Item = Id> {
        std::iter::successors(pod.controller, |owner| self.jobs.get(owner)?.controller).take(MAX_CONTROLLERS)
    }
}

fn baseline_annotations(annotations: &Labels) -> Labels {
    let sets_baseline = |key: &str| annotation::OF_PLACEMENT.contains(&key) && key != annotation::ALLOWED_FLAVORS;
    annotations.iter().filter(|(key, _)| sets_baseline(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The resources among `requests` that may be accelerators. Which of them are is for the settings to say.
fn devices<'a>(requests: impl IntoIterator<Item = &'a Amounts>) -> Vec<Name> {
    let is_device = |resource: &&Name| !["cpu", "memory", "ephemeral-storage"].contains(&resource.as_str());
    let mut devices: Vec<Name> = requests.into_iter().flat_map(Amounts::keys).filter(is_device).cloned().collect();
    devices.sort();
    devices.dedup();
    devices
}
