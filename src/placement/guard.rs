//! The one way in for a workload: which queue it has, who owns it, whether it is ours to guard, and under which
//! baselines. The webhook, `check`, `mutate`, `explain` and `plan` all start from [`Guard::of`].

use super::allowed_flavors::AllowedFlavors;
use crate::catalog::{Clouds, GpuFilter, GpuVendor};
use crate::finding::ObjectRef;
use crate::k8s::{Metadata, Name, ParseError};
use crate::kueue::{ClusterQueue, DEFAULT_LOCAL_QUEUE, MULTIKUEUE_ORIGIN_LABEL};
use crate::snapshot::{EffectiveBaseline, EffectiveGpuBaseline, Key, Kind, Object, Snapshot};
use crate::workload::{Owner, OwnerRef, PodSet, Role, RuntimeRef, Workload, WorkloadKind};

/// The longest chain of controllers that we follow: from a LeaderWorkerSet's worker up to an AppWrapper around it.
const MAX_ANCESTORS: usize = 5;

/// How a workload comes before us.
#[derive(Clone, Copy, Debug)]
pub enum Arrival<'a> {
    /// It is in a file, and no webhook has seen it yet.
    Manifest,
    /// `user` is creating it, and Kueue's own webhook has normally seen it already.
    Create { user: &'a str },
    /// `user` is updating it.
    Update { user: &'a str },
    /// It is in the cluster already.
    Stored,
}

/// Where a workload's queue name leads.
#[derive(Clone, Copy, Debug)]
pub enum QueueLookup<'a> {
    Unqueued,
    /// There is no LocalQueue of this name.
    NoLocalQueue(&'a Name),
    /// The LocalQueue points to a ClusterQueue of this name, which does not exist.
    NoClusterQueue(&'a Name),
    Queued(&'a ClusterQueue),
}

/// Whether another object answers for a workload.
#[derive(Clone, Debug, PartialEq)]
pub enum Ownership {
    /// Nothing above the workload is queued, so the workload itself gets the affinity.
    Independent,
    /// The workload's chain of controllers leads to this queued object, from whose templates it inherits its affinity.
    QueuedOwner(Key),
    /// It is a Workload that Kueue built from a kind that we guard.
    BuiltFromKnownKind,
    /// It is a Workload that Kueue built from a kind that we cannot add an affinity to.
    BuiltFromUnknownKind,
}

/// What is settled about a workload before any flavor is looked at.
#[derive(Debug)]
pub struct Guard<'a> {
    pub workload: &'a Workload,
    /// The LocalQueue that the workload names, or the default one if Kueue gives it that.
    pub local_queue: Option<&'a Name>,
    pub queue_lookup: QueueLookup<'a>,
    pub ownership: Ownership,
    /// A MultiKueue manager sent the workload here. The manager's copy must stay as it is, so we only ever warn.
    pub is_from_manager: bool,
    /// The workload asks for an accelerator, so the admins' CPU baselines do not apply to it.
    pub is_accelerated: bool,
    /// The clouds in which a baseline's family names are looked up.
    pub clouds: Clouds,
    /// The baselines of the whole workload. A pod template may add one: see [`Self::pod_set_baseline`].
    pub baseline: EffectiveBaseline,
    /// The GPU baselines of the whole workload. They bind only some pod sets: see [`Self::pod_set_gpu_baseline`].
    pub gpu_baseline: EffectiveGpuBaseline,
    /// The list of the whole workload. A pod template may have one of its own too.
    pub(super) allowed_flavors: Option<AllowedFlavors>,
}

/// Reads a workload of any kind, with a TrainJob's runtime taken from `cluster` and its requests counted as `cluster`
/// counts them. `namespace` is used if it names none.
pub fn read_workload(
    kind: &'static WorkloadKind,
    json: &str,
    namespace: &str,
    cluster: &Snapshot,
) -> Result<Workload, ParseError> {
    let mut workload = Workload::parse(kind, json, namespace, |runtime, namespace| {
        match cluster.get(&runtime_key(runtime, namespace))? {
            Object::Runtime(_, runtime) => Some(runtime),
            _ => None,
        }
    })?;
    cluster.count_requests(&mut workload);
    Ok(workload)
}

impl<'a> Guard<'a> {
    pub fn of(workload: &'a Workload, arrival: Arrival<'_>, cluster: &'a Snapshot) -> Self {
        let local_queue = local_queue(workload, arrival, cluster);
        let queue_lookup = QueueLookup::of(&workload.namespace, local_queue, cluster);
        Self::in_queue(local_queue, queue_lookup, workload, arrival, cluster)
    }

    /// For a workload that Kueue has admitted to the ClusterQueue `queue`. It keeps that queue, and so its baselines, even
    /// if its LocalQueue is deleted.
    pub fn admitted_to(queue: &'a Name, workload: &'a Workload, cluster: &'a Snapshot) -> Self {
        let queue_lookup = cluster.queue(queue).map_or(QueueLookup::NoClusterQueue(queue), QueueLookup::Queued);
        Self::in_queue(workload.queue.as_ref(), queue_lookup, workload, Arrival::Stored, cluster)
    }

    fn in_queue(
        local_queue: Option<&'a Name>,
        queue_lookup: QueueLookup<'a>,
        workload: &'a Workload,
        arrival: Arrival<'_>,
        cluster: &'a Snapshot,
    ) -> Self {
        let clouds = queue_lookup.queue().map_or(cluster.clouds(), |queue| cluster.queue_clouds(queue));
        let is_accelerated = workload.pod_sets.iter().any(|pod_set| asks_for_accelerator(pod_set, cluster));
        let mut baseline = match local_queue {
            Some(name) if !is_accelerated => {
                inherited_baseline(&workload.namespace, name, queue_lookup, clouds, cluster)
            }
            _ => EffectiveBaseline::default(),
        };
        baseline.add_annotated(&workload.annotations, || workload.reference(), cluster.catalog(), clouds);
        let mut guard = Self {
            workload,
            local_queue,
            queue_lookup,
            ownership: ownership(workload, cluster),
            is_from_manager: is_from_manager(workload, arrival, cluster),
            is_accelerated,
            clouds,
            baseline,
            gpu_baseline: EffectiveGpuBaseline::default(),
            allowed_flavors: AllowedFlavors::of(&workload.annotations),
        };
        if is_accelerated {
            guard.gpu_baseline = guard.inherited_gpu_baseline(cluster);
        }
        guard.gpu_baseline.add_annotated(&workload.annotations, || workload.reference());
        guard
    }

    /// The GPU baselines that the ClusterQueue, its policies, the LocalQueue and the Namespace set for a queued
    /// workload.
    pub fn inherited_gpu_baseline(&self, cluster: &Snapshot) -> EffectiveGpuBaseline {
        let Some(local_queue) = self.local_queue else { return EffectiveGpuBaseline::default() };
        let mut baseline = self.queue().map(|queue| cluster.queue_gpu_baseline(queue)).unwrap_or_default();
        for (source, metadata) in baseline_holders(&self.workload.namespace, local_queue, cluster) {
            baseline.add_annotated(&metadata.annotations, || source.reference());
        }
        baseline
    }

    /// The workload's ClusterQueue, if it has one that exists.
    pub fn queue(&self) -> Option<&'a ClusterQueue> {
        self.queue_lookup.queue()
    }

    /// The baselines of one pod set: those of the whole workload, followed by the one on its template. Pods with no
    /// template can be held to none.
    pub fn pod_set_baseline(&self, pod_set: &PodSet, cluster: &Snapshot) -> EffectiveBaseline {
        if pod_set.is_implicit {
            return EffectiveBaseline::default();
        }
        let mut baseline = self.baseline.clone();
        baseline.add_annotated(&pod_set.annotations, || template_of(pod_set), cluster.catalog(), self.clouds);
        baseline
    }

    /// The GPU baselines that are set for one pod set, whether or not it requests a GPU.
    pub fn gpu_baseline_set_for(&self, pod_set: &PodSet) -> EffectiveGpuBaseline {
        let mut baseline = self.gpu_baseline.clone();
        baseline.add_annotated(&pod_set.annotations, || template_of(pod_set));
        baseline
    }

    /// The GPU baselines that bind one pod set, which are none unless it requests whole GPUs. Only the GPUs of the
    /// vendor that it requests can meet them.
    pub fn pod_set_gpu_baseline(&self, pod_set: &PodSet) -> EffectiveGpuBaseline {
        let vendors = whole_gpus_requested(pod_set);
        if vendors.is_empty() || pod_set.is_implicit {
            return EffectiveGpuBaseline::default();
        }
        let mut baseline = self.gpu_baseline_set_for(pod_set);
        baseline.filter = baseline.filter.map(|filter| filter.and(GpuFilter::of_vendors(&vendors)));
        baseline
    }

    /// Whether the baseline that `source` set is written in the workload itself, rather than set by an admin.
    pub fn is_own_source(&self, source: &ObjectRef) -> bool {
        source.kind == POD_TEMPLATE || source.kind == self.workload.kind.name
    }

    /// The objects that must exist for the workload to be decided in full, as far as `cluster` shows them.
    pub fn dependencies(&self, cluster: &Snapshot) -> Vec<Key> {
        let namespace = &self.workload.namespace;
        let mut keys = Vec::from_iter(runtime_dependency(self.workload));
        let Some(name) = self.local_queue else { return keys };
        keys.push(Key::new(Kind::Namespace, None, namespace));
        keys.extend(cluster.classes_named_by(self.workload).into_iter().filter(|key| !cluster.is_unreadable(key.kind)));

        // A LocalQueue leads to its ClusterQueue, and that leads to flavors, admission checks and cohorts.
        let dependencies = |key: &Key| cluster.get(key).map(|object| cluster.dependencies(object)).unwrap_or_default();
        let local_queue = Key::new(Kind::LocalQueue, Some(namespace), name);
        for cluster_queue in dependencies(&local_queue) {
            keys.extend(dependencies(&cluster_queue));
            keys.push(cluster_queue);
        }
        keys.push(local_queue);
        keys
    }

    /// The controllers above the workload that `ownership` rests on. They need not exist.
    pub fn ancestor_keys(&self, cluster: &Snapshot) -> Vec<Key> {
        ancestors(self.workload, cluster).map(|(key, _)| key).collect()
    }
}

/// The kind by which a baseline's source names a pod template.
const POD_TEMPLATE: &str = "pod template";

fn template_of(pod_set: &PodSet) -> ObjectRef {
    ObjectRef { kind: POD_TEMPLATE.into(), namespace: None, name: pod_set.name.clone() }
}

/// The vendors of which the pods request whole GPUs.
pub fn whole_gpus_requested(pod_set: &PodSet) -> Vec<GpuVendor> {
    let is_requested = |vendor: &GpuVendor| pod_set.requests.get(vendor.resource()).is_some_and(|n| n.is_positive());
    GpuVendor::ALL.into_iter().filter(is_requested).collect()
}

impl<'a> QueueLookup<'a> {
    fn of(namespace: &str, local_queue: Option<&'a Name>, cluster: &'a Snapshot) -> Self {
        let Some(name) = local_queue else { return Self::Unqueued };
        let Some(local) = cluster.local_queue(namespace, name) else { return Self::NoLocalQueue(name) };
        cluster.queue(&local.spec.cluster_queue).map_or(Self::NoClusterQueue(&local.spec.cluster_queue), Self::Queued)
    }

    fn queue(self) -> Option<&'a ClusterQueue> {
        if let Self::Queued(queue) = self { Some(queue) } else { None }
    }
}

/// The LocalQueue whose baselines apply. A name in an annotation counts, because Kueue v0.14 reads it.
fn local_queue<'a>(workload: &'a Workload, arrival: Arrival<'_>, cluster: &'a Snapshot) -> Option<&'a Name> {
    let default = || default_local_queue(workload, arrival, cluster);
    match arrival {
        // Later releases ignore the annotation, and label the workload for the default queue before we see it.
        Arrival::Manifest if workload.queue_names.read.is_none() => default().or(workload.queue.as_ref()),
        _ => workload.queue.as_ref().or_else(default),
    }
}

/// The LocalQueue that Kueue's webhook gives to a new workload that names none.
fn default_local_queue<'a>(workload: &Workload, arrival: Arrival<'_>, cluster: &'a Snapshot) -> Option<&'a Name> {
    let may_be_defaulted = match arrival {
        Arrival::Manifest => true,
        // Kueue's webhook has seen a Pod by now, so a Pod that is still unlabelled is one that Kueue does not manage.
        Arrival::Create { .. } => !workload.kind.kueue_decides_if_managed,
        Arrival::Update { .. } | Arrival::Stored => false,
    };
    if !may_be_defaulted || workload.kind.role == Role::Workload || workload.controller().is_some() {
        return None;
    }
    let queue = cluster.local_queue(&workload.namespace, DEFAULT_LOCAL_QUEUE)?;
    cluster.unmanaged(workload).is_none().then_some(&queue.metadata.name)
}

fn asks_for_accelerator(pod_set: &PodSet, cluster: &Snapshot) -> bool {
    super::AcceleratorRequest::all_of(pod_set, cluster).next().is_some()
}

/// The baselines that the ClusterQueue, its policies, the LocalQueue and the Namespace set for a queued workload.
fn inherited_baseline(
    namespace: &str,
    local_queue: &str,
    queue_lookup: QueueLookup<'_>,
    clouds: Clouds,
    cluster: &Snapshot,
) -> EffectiveBaseline {
    let mut baseline = queue_lookup.queue().map(|queue| cluster.queue_baseline(queue)).unwrap_or_default();
    for (source, metadata) in baseline_holders(namespace, local_queue, cluster) {
        baseline.add_annotated(&metadata.annotations, || source.reference(), cluster.catalog(), clouds);
    }
    baseline
}

/// A workload's LocalQueue and its Namespace, if they set a baseline of either kind.
fn baseline_holders<'c>(
    namespace: &'c str,
    local_queue: &str,
    cluster: &'c Snapshot,
) -> impl Iterator<Item = (Key, &'c Metadata)> + use<'c> {
    let holders = [
        (Kind::LocalQueue, cluster.local_queue(namespace, local_queue).map(|queue| &queue.metadata)),
        (Kind::Namespace, cluster.namespace(namespace).map(|namespace| &namespace.metadata)),
    ];
    holders.into_iter().filter_map(move |(kind, metadata)| {
        let metadata = metadata.filter(|metadata| metadata.sets_baseline())?;
        Some((Key::new(kind, Some(namespace), &metadata.name), metadata))
    })
}

fn ownership(workload: &Workload, cluster: &Snapshot) -> Ownership {
    if workload.kind.role == Role::Workload && !workload.owners.is_empty() {
        let is_known = |owner: &OwnerRef| WorkloadKind::of(&owner.api_version, &owner.kind).is_some();
        return if workload.owners.iter().any(is_known) {
            Ownership::BuiltFromKnownKind
        } else {
            Ownership::BuiltFromUnknownKind
        };
    }
    let queued = ancestors(workload, cluster).find(|(_, owner)| owner.is_some_and(|owner| owner.queued));
    queued.map_or(Ownership::Independent, |(key, _)| Ownership::QueuedOwner(key))
}

/// The workload's controller, that controller's own, and so on, until one is queued or is not in `cluster`.
///
/// Anyone can write an owner reference, so it counts only if the owner exists and has the uid that the reference gives.
fn ancestors<'a>(workload: &'a Workload, cluster: &'a Snapshot) -> impl Iterator<Item = (Key, Option<&'a Owner>)> {
    let find = |kind, reference: &OwnerRef| {
        let key = Key::new(Kind::Workload(kind), Some(&workload.namespace), &reference.name);
        match cluster.get(&key) {
            Some(Object::Owner(_, owner)) if owner.uid == reference.uid => (key, Some(&**owner)),
            _ => (key, None),
        }
    };
    let first = workload.controller().map(|(kind, reference)| find(kind, reference));
    let above = move |(_, owner): &(Key, Option<&'a Owner>)| {
        let (kind, reference) = owner.filter(|owner| !owner.queued)?.controller.as_ref()?;
        Some(find(kind, reference))
    };
    std::iter::successors(first, above).take(MAX_ANCESTORS)
}

/// Anyone can set MultiKueue's origin label, so it counts only on a request from a user whom the admin has named.
fn is_from_manager(workload: &Workload, arrival: Arrival<'_>, cluster: &Snapshot) -> bool {
    let (Arrival::Create { user } | Arrival::Update { user }) = arrival else { return false };
    workload.labels.get(MULTIKUEUE_ORIGIN_LABEL).is_some()
        && cluster.settings().multikueue_users.iter().any(|manager| manager == user)
}

/// The runtime that holds a TrainJob's pod templates. No other kind needs a second object in order to be read.
pub fn runtime_dependency(workload: &Workload) -> Option<Key> {
    workload.trainer.as_ref().map(|(runtime, _)| runtime_key(runtime, &workload.namespace))
}

fn runtime_key(runtime: &RuntimeRef, namespace: &str) -> Key {
    let kind = if runtime.namespaced { Kind::TrainingRuntime } else { Kind::ClusterTrainingRuntime };
    Key::new(kind, Some(namespace), &runtime.name)
}
