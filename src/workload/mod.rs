//! Workloads of every kind, read into one model: who they are, which queue they name, and their pod sets.

mod app_wrapper;
mod daemon_set;
mod joining;
mod json;
mod kinds;
mod metadata;
mod pod;
mod priority;
mod ray;
mod resources;
mod spark;
mod topology;
mod train_job;

use serde::Deserialize;

pub use daemon_set::DaemonSet;
pub use joining::{Joinable, Joins, ROLE_HASH};
pub use kinds::{KINDS, Pods, Role, Slot, WorkloadKind};
pub use metadata::{QueueName, QueueNames};
pub use pod::{AFFINITY_KEYS, Counted, PodSet};
pub use priority::{ClassName, WrittenPriority};
pub use resources::{Amounts, Fallback, PodResources, Resources, split_zeros};
pub use train_job::{Patches, Runtime, RuntimeRef};

use crate::finding::ObjectRef;
use crate::k8s::{FieldPath, Labels, Metadata, Name, ParseError, Segment, or_default};
use crate::kueue::QUEUE_LABEL;
use json::Json;
use metadata::{MIN_PARALLELISM, QueuedObject, WorkloadMetadata};

/// The most pod templates that one workload may have. Kueue itself takes far fewer, so only work with no queue can get
/// near this.
const MAX_POD_SETS: usize = 128;

/// A Job, Pod, RayJob or any other object that runs pods, cut down to what placement and the rules read.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: &'static WorkloadKind,
    pub namespace: Name,
    /// The object's name, or the `generateName` prefix from which the API server will make one.
    pub name: Name,
    /// The labels of the object that Kueue queues. For a Deployment or CronJob, that is the child in its template.
    pub labels: Labels,
    /// Our annotations on the object that Kueue queues.
    pub annotations: Labels,
    /// Where the document keeps the metadata of the object that Kueue queues.
    pub metadata_path: FieldPath,
    /// How many of `metadata` and `metadata.annotations` the document has, so that a patch can create the rest.
    pub annotations_depth: usize,
    /// Our annotations on a Deployment or CronJob itself, which its children never see.
    pub parent_annotations: Labels,
    /// The LocalQueue that the workload names, in a place that some release of Kueue reads.
    pub queue: Option<Name>,
    pub queue_names: QueueNames,
    /// The Workload that this job joins by name, if it does not get one of its own.
    pub joins: Option<Joins>,
    pub owners: Vec<OwnerRef>,
    pub priority: WrittenPriority,
    /// Whether the object that Kueue queues makes no pods until something, normally Kueue, resumes it.
    pub is_suspended: bool,
    pub pod_sets: Vec<PodSet>,
    /// The size of the document's `spec` as JSON. It is rounded up to whole KiB, so that workloads which differ only in
    /// a name or an image are nearly always equal here.
    pub spec_kib: usize,
    /// How many Workloads Kueue makes of this object: one for each replica of a Deployment or a LeaderWorkerSet, and
    /// otherwise one.
    pub copies: u32,
    /// The pods that the workload will run and that we cannot give an affinity.
    pub unreachable: Vec<UnreachablePods>,
    /// A TrainJob's runtime, and the lists where its affinity goes.
    pub trainer: Option<(RuntimeRef, Patches)>,
    /// The resources that a TrainJob's pods get from its runtime although its `resourcesPerNode` leaves them out.
    pub inherited_resources: Vec<Name>,
}

/// Pods whose template is not in the workload's document, so that no patch can reach them.
#[derive(Clone, Debug, PartialEq)]
pub struct UnreachablePods {
    pub field: FieldPath,
    /// Why the pods cannot be reached, as a clause for a message.
    pub what: String,
    pub fix: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
}

/// A workload that controls other objects, or a Workload that they join, cut down to what their reviews need to know.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub metadata: Metadata,
    pub uid: Name,
    /// Whether Kueue queues this object itself. A queue's name in an annotation does not show that it does.
    pub queued: bool,
    /// The owner's own controller, for following the chain upward.
    pub controller: Option<(&'static WorkloadKind, OwnerRef)>,
    /// Set if this is one of Kueue's Workloads, and jobs can still join it.
    pub joinable: Option<Box<Joinable>>,
}

impl Owner {
    pub fn parse(kind: &'static WorkloadKind, json: &str) -> Result<Self, ParseError> {
        let own: WorkloadMetadata = Json::new(json).parse("metadata", &FieldPath::default())?;
        Ok(Self {
            queued: kind.role == Role::Queued && own.label(QUEUE_LABEL).is_some(),
            joinable: if kind.role == Role::Workload { Joinable::parse(kind, json)?.map(Box::new) } else { None },
            controller: controller(kind, &own.owner_references).map(|(kind, owner)| (kind, owner.clone())),
            uid: own.uid.unwrap_or_default(),
            metadata: Metadata { name: own.name.unwrap_or_default(), namespace: own.namespace, ..Metadata::default() },
        })
    }
}

impl Workload {
    /// Reads an object of `kind`. `namespace` is used if the object names none. `runtime` finds a TrainJob's runtime,
    /// given its reference and the TrainJob's namespace.
    pub fn parse<'r>(
        kind: &'static WorkloadKind,
        json: &str,
        namespace: &str,
        runtime: impl FnOnce(&RuntimeRef, &str) -> Option<&'r Runtime>,
    ) -> Result<Self, ParseError> {
        let root = Json::new(json);
        if !root.is_object() {
            let message = format!("a {} must be an object", kind.name);
            return Err(ParseError { field: FieldPath::default(), message });
        }
        let metadata: WorkloadMetadata = root.parse("metadata", &FieldPath::default())?;
        let namespace = metadata.namespace.clone().filter(|name| !name.is_empty()).unwrap_or(namespace.into());
        let name = metadata.name_or_prefix();
        let annotations_depth =
            usize::from(root.at("metadata").is_some()) + usize::from(metadata.annotations.is_some());

        let FoundPods { mut pod_sets, unreachable, trainer, inherited_resources } =
            FoundPods::read(kind, &root, &namespace, runtime)?;
        check_limits(&root, &pod_sets)?;

        let queued = QueuedObject::read(kind, &root, metadata)?;
        if matches!(kind.role, Role::Parent(_)) {
            clear_repeated_annotations(&mut pod_sets, &queued.metadata_path);
        }
        if kind.honours_min_parallelism {
            apply_min_parallelism(&mut pod_sets, &queued.metadata);
        }
        let names = &queued.queue_names;
        Ok(Self {
            kind,
            queue: names.read.as_ref().or(names.annotated.as_ref()).map(|named| named.name.clone()),
            joins: Joins::read(kind, &queued.metadata, &queued.metadata_path),
            is_suspended: is_suspended(kind, &root),
            priority: WrittenPriority::read(kind, &root, &queued.metadata.labels, &queued.metadata_path, &pod_sets),
            namespace,
            name,
            annotations: queued.metadata.our_annotations(),
            labels: queued.metadata.labels,
            metadata_path: queued.metadata_path,
            annotations_depth,
            parent_annotations: queued.parent_annotations,
            queue_names: queued.queue_names,
            owners: queued.metadata.owner_references,
            pod_sets,
            spec_kib: root.get("spec").map_or(0, |spec| spec.raw().len().div_ceil(1024)),
            copies: kind.copies(&root),
            unreachable,
            trainer,
            inherited_resources,
        })
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef { kind: self.kind.name.into(), namespace: Some(self.namespace.clone()), name: self.name.clone() }
    }

    /// The workload's controller, if that is of a kind that we mutate and that creates objects of this kind.
    pub fn controller(&self) -> Option<(&'static WorkloadKind, &OwnerRef)> {
        controller(self.kind, &self.owners)
    }

    /// Our annotations on the workload, then those on each template.
    pub fn all_annotations(&self) -> impl Iterator<Item = &Labels> {
        std::iter::once(&self.annotations).chain(self.pod_sets.iter().map(|pod_set| &pod_set.annotations))
    }

    /// The path of the annotation `key` on the object that Kueue queues.
    pub fn annotation_path(&self, key: &str) -> FieldPath {
        self.metadata_path.clone().key("annotations").key(key)
    }

    /// The field that names the queue or, if none does, the field that would.
    pub fn queue_path(&self) -> FieldPath {
        let names = &self.queue_names;
        if let Some(named) = names.read.as_ref().or(names.annotated.as_ref()) {
            return named.field.clone();
        }
        match self.kind.role {
            Role::Workload => FieldPath::new("spec.queueName"),
            Role::Parent(_) if self.labels.get(QUEUE_LABEL).is_none() => {
                FieldPath::new("metadata.labels").key(QUEUE_LABEL)
            }
            _ => self.metadata_path.clone().key("labels").key(QUEUE_LABEL),
        }
    }
}

/// The pods of a workload. Each field becomes the [`Workload`] field of the same name.
#[derive(Default)]
struct FoundPods {
    pod_sets: Vec<PodSet>,
    unreachable: Vec<UnreachablePods>,
    trainer: Option<(RuntimeRef, Patches)>,
    inherited_resources: Vec<Name>,
}

impl FoundPods {
    fn read<'r>(
        kind: &WorkloadKind,
        root: &Json<'_>,
        namespace: &str,
        find_runtime: impl FnOnce(&RuntimeRef, &str) -> Option<&'r Runtime>,
    ) -> Result<Self, ParseError> {
        let mut found = Self::default();
        found.pod_sets = match kind.pods {
            Pods::Templates(slots) => templates(root, slots, &FieldPath::default())?,
            Pods::Spark => spark::pod_sets(root)?,
            Pods::AppWrapper => app_wrapper::pod_sets(root, &mut found.unreachable)?,
            Pods::TrainJob => {
                let reference = RuntimeRef::of(root);
                let runtime = find_runtime(&reference, namespace);
                let (pod_sets, patches) = train_job::pod_sets(root, runtime, &mut found.unreachable)?;
                found.inherited_resources = train_job::inherited_resources(root, runtime)?;
                found.trainer = Some((reference, patches));
                pod_sets
            }
        };
        if let Some(adjust) = kind.adjust_pod_sets {
            adjust(root, &mut found.pod_sets, &mut found.unreachable);
        }
        Ok(found)
    }
}

fn is_suspended(kind: &WorkloadKind, root: &Json<'_>) -> bool {
    let queued = if let Role::Parent(template) = kind.role { root.at(template) } else { Some(root) };
    queued.is_some_and(|queued| queued.is_true("spec.suspend") || queued.is_true("spec.runPolicy.suspend"))
}

/// Refuses an object that is too large to have been read whole. Call this after the pod sets have been read.
fn check_limits(root: &Json<'_>, pod_sets: &[PodSet]) -> Result<(), ParseError> {
    root.check_limits(&FieldPath::default())?;
    if pod_sets.len() > MAX_POD_SETS {
        let message = format!("the workload has more than {MAX_POD_SETS} pod templates, which is flavorguard's limit");
        return Err(ParseError { field: FieldPath::new("spec"), message });
    }
    Ok(())
}

/// A Deployment's pod template is also the object that Kueue queues. Its annotations are already the workload's, so
/// they must not count a second time as the pod set's.
fn clear_repeated_annotations(pod_sets: &mut [PodSet], metadata_path: &FieldPath) {
    for pod_set in pod_sets {
        if pod_set.annotations_path == metadata_path.clone().key("annotations") {
            pod_set.annotations = Labels::default();
        }
    }
}

/// Lowers a Job's `min_count` to the parallelism with which its annotation lets Kueue admit it.
fn apply_min_parallelism(pod_sets: &mut [PodSet], metadata: &WorkloadMetadata) {
    let [pod_set] = pod_sets else { return };
    if let Some(fewest) = metadata.annotation(MIN_PARALLELISM).and_then(|text| text.parse::<u32>().ok()) {
        pod_set.min_count = fewest.min(pod_set.count);
    }
}

/// The controller among `owners`, if it is of a known kind that creates objects of the kind `child`.
fn controller<'a>(child: &WorkloadKind, owners: &'a [OwnerRef]) -> Option<(&'static WorkloadKind, &'a OwnerRef)> {
    let owner = owners.iter().find(|owner| owner.controller)?;
    let kind = WorkloadKind::of(&owner.api_version, &owner.kind)?;
    kind.can_own(child).then_some((kind, owner))
}

/// Reads a pod set from each template that `slots` point to. `path` is where `root` is in the document.
fn templates(root: &Json<'_>, slots: &[Slot], path: &FieldPath) -> Result<Vec<PodSet>, ParseError> {
    let mut pod_sets = Vec::new();
    for slot in slots {
        for (path, holder) in root.each(slot.each, path.clone()) {
            let Some(template) = holder.at(slot.template).filter(|template| has_pod_spec(template)) else { continue };
            let name = pod_set_name(slot, &path, holder);
            let pod_set = PodSet::from_template(template, path.keys(slot.template), name, (slot.count)(holder))?;
            // A pod set in Kueue's own Workload says here how far it can shrink.
            let min_count = holder.count("minCount").map_or(pod_set.count, |fewest| fewest.min(pod_set.count));
            pod_sets.push(PodSet { min_count, ..pod_set });
        }
    }
    Ok(pod_sets)
}

fn has_pod_spec(template: &Json<'_>) -> bool {
    template.at("spec").is_some_and(Json::is_object)
}

/// Names the pod set whose template is in `holder`, which is at `path`. A map's entry is named by its key, a list's
/// item by its name field or else its index, and a single template by the slot.
fn pod_set_name(slot: &Slot, path: &FieldPath, holder: &Json<'_>) -> Name {
    match path.segments().last() {
        Some(Segment::Key(key)) if slot.each.ends_with('*') => key.clone(),
        Some(Segment::Index(index)) if slot.each.ends_with("[]") => {
            holder.text(slot.name).unwrap_or_else(|| smol_str::format_smolstr!("{index}"))
        }
        _ => slot.name.into(),
    }
}
