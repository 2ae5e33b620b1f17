//! Workloads of every kind, read into one model: who they are, which queue they name, and their pod sets.

mod app_wrapper;
mod json;
mod kinds;
mod pod;
mod ray_job;
mod spark;
mod topology;
mod train_job;

use serde::Deserialize;

pub use kinds::{KINDS, Pods, Role, Slot, WorkloadKind};
pub use pod::{AFFINITY_KEYS, Amounts, PodSet};
pub use train_job::{Patches, Runtime, RuntimeRef};

use crate::finding::ObjectRef;
use crate::k8s::{FieldPath, Labels, Metadata, Name, ParseError, Segment, or_default, read_annotations};
use crate::kueue::QUEUE_LABEL;
use json::Json;

/// The most pod templates that one workload may have. Kueue itself takes far fewer, so only work with no queue can get
/// near this.
const MAX_POD_SETS: usize = 128;
const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";

/// A Job, Pod, RayJob or any other object that runs pods, cut down to what placement and the rules read.
#[derive(Clone, Debug)]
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
    /// The LocalQueue that the workload names.
    pub queue: Option<Name>,
    pub owners: Vec<OwnerRef>,
    pub pod_sets: Vec<PodSet>,
    /// How many Workloads Kueue makes of this object: one for each replica of a Deployment or a LeaderWorkerSet, and
    /// otherwise one.
    pub copies: u32,
    /// The pods that the workload will run and that we cannot give an affinity.
    pub unreachable: Vec<UnreachablePods>,
    /// A TrainJob's runtime, and the lists where its affinity goes.
    pub trainer: Option<(RuntimeRef, Patches)>,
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

/// A workload that controls other objects, cut down to what their reviews need to know.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub metadata: Metadata,
    pub uid: Name,
    /// Whether Kueue queues this object itself.
    pub queued: bool,
    /// The owner's own controller, for following the chain upward.
    pub controller: Option<(&'static WorkloadKind, OwnerRef)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadMetadata {
    name: Option<Name>,
    generate_name: Option<Name>,
    namespace: Option<Name>,
    uid: Option<Name>,
    labels: Labels,
    #[serde(deserialize_with = "annotations_that_we_read")]
    annotations: Option<Labels>,
    #[serde(deserialize_with = "json::bounded")]
    owner_references: Vec<OwnerRef>,
}

fn annotations_that_we_read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Labels>, D::Error> {
    read_annotations(deserializer, &[MIN_PARALLELISM, QUEUE_LABEL])
}

impl WorkloadMetadata {
    /// The queue that the label names. Where there is no label, Kueue v0.14 still reads an annotation of the same name.
    fn queue(&self) -> Option<Name> {
        let named_in = |map: &Labels| map.get(QUEUE_LABEL).filter(|name| !name.is_empty()).cloned();
        named_in(&self.labels).or_else(|| named_in(self.annotations.as_ref()?))
    }

    fn name_or_prefix(&self) -> Name {
        let name = self.name.as_ref().filter(|name| !name.is_empty());
        name.or(self.generate_name.as_ref()).cloned().unwrap_or_default()
    }

    /// The annotations that were read, without the two that belong to Kueue.
    fn our_annotations(&self) -> Labels {
        let all = self.annotations.iter().flat_map(Labels::iter);
        all.filter(|(key, _)| !key.starts_with("kueue.")).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Owner {
    pub fn parse(kind: &WorkloadKind, json: &str) -> Result<Self, ParseError> {
        let own: WorkloadMetadata = Json::new(json).parse("metadata", &FieldPath::default())?;
        Ok(Self {
            queued: kind.role == Role::Queued && own.queue().is_some(),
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

        let FoundPods { mut pod_sets, unreachable, trainer } = FoundPods::read(kind, &root, &namespace, runtime)?;
        check_limits(&root, &pod_sets)?;

        let queued = QueuedObject::read(kind, &root, metadata)?;
        if matches!(kind.role, Role::Parent(_)) {
            clear_repeated_annotations(&mut pod_sets, &queued.metadata_path);
        }
        if kind.honours_min_parallelism {
            apply_min_parallelism(&mut pod_sets, &queued.metadata);
        }
        Ok(Self {
            kind,
            namespace,
            name,
            annotations: queued.metadata.our_annotations(),
            labels: queued.metadata.labels,
            metadata_path: queued.metadata_path,
            annotations_depth,
            parent_annotations: queued.parent_annotations,
            queue: queued.queue,
            owners: queued.metadata.owner_references,
            pod_sets,
            copies: kind.copies(&root),
            unreachable,
            trainer,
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

/// The object that Kueue queues: the workload itself or, for a Deployment or CronJob, the child in its template.
struct QueuedObject {
    metadata: WorkloadMetadata,
    metadata_path: FieldPath,
    queue: Option<Name>,
    parent_annotations: Labels,
}

impl QueuedObject {
    /// `own` is the metadata at the top of the document.
    fn read(kind: &WorkloadKind, root: &Json<'_>, own: WorkloadMetadata) -> Result<Self, ParseError> {
        let queue = match kind.role {
            Role::Parent(template) => return Self::child_of(kind, root, template, &own),
            Role::Workload => root.text("spec.queueName").filter(|name| !name.is_empty()),
            Role::Queued => own.queue(),
        };
        Ok(Self { metadata: own, metadata_path: FieldPath::new("metadata"), queue, parent_annotations: Labels::EMPTY })
    }

    fn child_of(
        kind: &WorkloadKind,
        root: &Json<'_>,
        template: &str,
        parent: &WorkloadMetadata,
    ) -> Result<Self, ParseError> {
        let metadata: WorkloadMetadata = root.parse(&format!("{template}.metadata"), &FieldPath::default())?;
        let copied_queue = if kind.queue_label_reaches_template { parent.queue() } else { None };
        Ok(Self {
            queue: copied_queue.or_else(|| metadata.queue()),
            metadata,
            metadata_path: FieldPath::new(template).key("metadata"),
            parent_annotations: parent.our_annotations(),
        })
    }
}

/// Refuses an object that is too large to have been read whole. Call this after the pod sets have been read.
fn check_limits(root: &Json<'_>, pod_sets: &[PodSet]) -> Result<(), ParseError> {
    root.check_limits(&FieldPath::default())?;
    if pod_sets.len() > MAX_POD_SETS {
        let message = format!("more than {MAX_POD_SETS} pod templates is past flavorguard's limit");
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
    let annotation = metadata.annotations.as_ref().and_then(|all| all.get(MIN_PARALLELISM));
    if let Some(fewest) = annotation.and_then(|text| text.parse::<u32>().ok()) {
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
