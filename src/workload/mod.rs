//! Workloads of every kind, read into one model: who they are, which queue they name, and their pod sets.

mod app_wrapper;
mod json;
mod kinds;
mod pod;
mod spark;
mod train_job;

use serde::Deserialize;

pub use kinds::{KINDS, Pods, Role, Slot, WorkloadKind};
pub use pod::{AFFINITY_KEYS, Amounts, PodSet};
pub use train_job::{Patches, Runtime, RuntimeRef};

use crate::finding::ObjectRef;
use crate::k8s::{FieldPath, Labels, Metadata, Name, ParseError, or_default, read_annotations};
use crate::kueue::QUEUE_LABEL;
use json::Json;

/// Kueue itself takes far fewer, so only work with no queue can get near this.
const MAX_POD_SETS: usize = 128;
const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: &'static WorkloadKind,
    pub namespace: Name,
    /// Its name, or the prefix from which the API server will make one.
    pub name: Name,
    /// The labels, and our annotations, of the object that Kueue queues. For a Deployment or CronJob that is its child.
    pub labels: Labels,
    pub annotations: Labels,
    /// Where those are written.
    pub metadata_path: FieldPath,
    /// How many of `metadata` and `metadata.annotations` the document has.
    pub annotations_depth: usize,
    /// Our annotations on a Deployment or CronJob itself, which its children never see.
    pub parent_annotations: Labels,
    pub queue: Option<Name>,
    pub owners: Vec<OwnerRef>,
    pub pod_sets: Vec<PodSet>,
    /// How many Workloads Kueue makes of it: one for each replica of a Deployment or a LeaderWorkerSet.
    pub copies: u32,
    /// Pods that it will run and that we cannot reach.
    pub unreachable: Vec<UnreachablePods>,
    /// A TrainJob's runtime, and the lists where its affinity goes.
    pub trainer: Option<(RuntimeRef, Patches)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnreachablePods {
    pub field: FieldPath,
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

/// A workload, as much as its children need to know of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub metadata: Metadata,
    pub uid: Name,
    pub queued: bool,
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
    /// Kueue v0.14 still reads the queue from an annotation where there is no label.
    fn queue(&self) -> Option<Name> {
        let annotated = || self.annotations.as_ref()?.get(QUEUE_LABEL);
        self.labels
            .get(QUEUE_LABEL)
            .filter(|name| !name.is_empty())
            .or_else(annotated)
            .filter(|name| !name.is_empty())
            .cloned()
    }

    fn ours(&self) -> Labels {
        let all = self.annotations.iter().flat_map(Labels::iter);
        all.filter(|(key, _)| !key.starts_with("kueue.")).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Owner {
    pub fn parse(kind: &WorkloadKind, json: &str) -> Result<Self, ParseError> {
        let top: WorkloadMetadata = Json::new(json).parse("metadata", &FieldPath::default())?;
        Ok(Self {
            queued: kind.role == Role::Queued && top.queue().is_some(),
            controller: controller(kind, &top.owner_references).map(|(kind, owner)| (kind, owner.clone())),
            uid: top.uid.unwrap_or_default(),
            metadata: Metadata { name: top.name.unwrap_or_default(), namespace: top.namespace, ..Metadata::default() },
        })
    }
}

impl Workload {
    /// `namespace` is used if the object names none. `runtime` finds a TrainJob's runtime, given its namespace.
    pub fn parse<'r>(
        kind: &'static WorkloadKind,
        json: &str,
        namespace: &str,
        runtime: impl FnOnce(&RuntimeRef, &str) -> Option<&'r Runtime>,
    ) -> Result<Self, ParseError> {
        let (root, here) = (Json::new(json), FieldPath::default());
        if !root.is_object() {
            return Err(ParseError { field: here, message: format!("a {} must be an object", kind.name) });
        }
        let top: WorkloadMetadata = root.parse("metadata", &here)?;
        let namespace = top.namespace.clone().filter(|name| !name.is_empty()).unwrap_or(namespace.into());
        let name = top.name.clone().filter(|name| !name.is_empty()).or(top.generate_name.clone()).unwrap_or_default();
        let annotations_depth = usize::from(root.at("metadata").is_some()) + usize::from(top.annotations.is_some());

        let (mut unreachable, mut trainer) = (Vec::new(), None);
        let mut pod_sets = match kind.pods {
            Pods::Templates(slots) => templates(&root, slots, &here)?,
            Pods::Spark => spark::pod_sets(&root)?,
            Pods::AppWrapper => app_wrapper::pod_sets(&root, &mut unreachable)?,
            Pods::TrainJob => {
                let reference = RuntimeRef::of(&root);
                let (pod_sets, patches) =
                    train_job::pod_sets(&root, runtime(&reference, &namespace), &mut unreachable)?;
                trainer = Some((reference, patches));
                pod_sets
            }
        };
        if kind.name == "RayJob" {
            settle_ray_job(&root, &mut pod_sets, &mut unreachable);
        }

        root.check_limits(&here)?;
        if pod_sets.len() > MAX_POD_SETS {
            let message = format!("more than {MAX_POD_SETS} pod templates is past flavorguard's limit");
            return Err(ParseError { field: FieldPath::new("spec"), message });
        }

        let (mut metadata_path, mut parent_annotations) = (FieldPath::new("metadata"), Labels::default());
        let mut queue = if kind.role == Role::Workload {
            root.text("spec.queueName").filter(|name| !name.is_empty())
        } else {
            top.queue()
        };
        let queued = match kind.role {
            Role::Parent(template) => {
                metadata_path = FieldPath::new(template).key("metadata");
                let child: WorkloadMetadata = root.parse(&format!("{template}.metadata"), &here)?;
                // Kueue copies a Deployment's queue label to its template, and nothing copies a CronJob's.
                queue = queue.filter(|_| kind.name == "Deployment").or(child.queue());
                parent_annotations = top.ours();
                let same = pod_sets
                    .iter_mut()
                    .filter(|pod_set| pod_set.annotations_path == metadata_path.clone().key("annotations"));
                same.for_each(|pod_set| pod_set.annotations = Labels::default());
                child
            }
            _ => top,
        };
        let fewest = queued.annotations.as_ref().and_then(|all| all.get(MIN_PARALLELISM)?.parse::<u32>().ok());
        if let (Some(fewest), "batch", [pod_set]) = (fewest, kind.group, &mut pod_sets[..]) {
            pod_set.min_count = fewest.min(pod_set.count);
        }
        Ok(Self {
            kind,
            namespace,
            name,
            annotations: queued.ours(),
            labels: queued.labels,
            metadata_path,
            annotations_depth,
            parent_annotations,
            queue,
            owners: queued.owner_references,
            pod_sets,
            copies: copies(kind, &root),
            unreachable,
            trainer,
        })
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef { kind: self.kind.name.into(), namespace: Some(self.namespace.clone()), name: self.name.clone() }
    }

    /// Its controller, if that is a kind that we mutate and that makes objects like this one.
    pub fn controller(&self) -> Option<(&'static WorkloadKind, &OwnerRef)> {
        controller(self.kind, &self.owners)
    }

    /// Our annotations on the workload, then those on each template.
    pub fn all_annotations(&self) -> impl Iterator<Item = &Labels> {
        std::iter::once(&self.annotations).chain(self.pod_sets.iter().map(|pod_set| &pod_set.annotations))
    }

    pub fn annotation_path(&self, key: &str) -> FieldPath {
        self.metadata_path.clone().key("annotations").key(key)
    }

    /// Where the queue is named, or would be.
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

fn controller<'a>(child: &WorkloadKind, owners: &'a [OwnerRef]) -> Option<(&'static WorkloadKind, &'a OwnerRef)> {
    let owner = owners.iter().find(|owner| owner.controller)?;
    let kind = WorkloadKind::of(&owner.api_version, &owner.kind)?;
    kind.can_own(child).then_some((kind, owner))
}

fn templates(root: &Json<'_>, slots: &[Slot], path: &FieldPath) -> Result<Vec<PodSet>, ParseError> {
    let mut pod_sets = Vec::new();
    for slot in slots {
        for (path, holder) in root.each(slot.each, path.clone()) {
            let Some(template) =
                holder.at(slot.template).filter(|template| template.at("spec").is_some_and(Json::is_object))
            else {
                continue;
            };
            let name = match path.segments().last() {
                Some(crate::k8s::Segment::Key(key)) if slot.each.ends_with('*') => key.clone(),
                Some(crate::k8s::Segment::Index(index)) if slot.each.ends_with(']') => {
                    holder.text(slot.name).unwrap_or_else(|| smol_str::format_smolstr!("{index}"))
                }
                _ => slot.name.into(),
            };
            let pod_set = PodSet::from_template(template, path.keys(slot.template), name, (slot.count)(holder))?;
            let min_count = holder.count("minCount").map_or(pod_set.count, |fewest| fewest.min(pod_set.count));
            pod_sets.push(PodSet { min_count, ..pod_set });
        }
    }
    Ok(pod_sets)
}

fn copies(kind: &WorkloadKind, root: &Json<'_>) -> u32 {
    if matches!(kind.name, "Deployment" | "LeaderWorkerSet") { root.count("spec.replicas").unwrap_or(1) } else { 1 }
}

/// A RayJob may run on a cluster that exists, and has a submitter pod in one of its modes only.
fn settle_ray_job(root: &Json<'_>, pod_sets: &mut Vec<PodSet>, unreachable: &mut Vec<UnreachablePods>) {
    let submitter = FieldPath::new("spec.submitterPodTemplate");
    if root.at("spec.clusterSelector").is_some_and(|selector| selector.fields().next().is_some()) {
        pod_sets.clear();
        unreachable.push(UnreachablePods {
            field: FieldPath::new("spec.clusterSelector"),
            what: "it runs on a RayCluster that already exists".to_owned(),
            fix: "set the baseline on that RayCluster",
        });
    } else if root.text("spec.submissionMode").is_some_and(|mode| !mode.is_empty() && mode != "K8sJobMode") {
        pod_sets.retain(|pod_set| !pod_set.path.segments().starts_with(submitter.segments()));
    } else if root.at("spec.submitterPodTemplate").is_none() {
        unreachable.push(UnreachablePods {
            field: submitter,
            what: "the submitter pod has no template".to_owned(),
            fix: "write a submitterPodTemplate, or set submissionMode: HTTPMode",
        });
    }
}
