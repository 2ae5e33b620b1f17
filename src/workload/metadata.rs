//! A workload's metadata, and the object in it that Kueue queues.

use serde::Deserialize;

use super::joining::{FAST_ADMISSION, GROUP_NAME, PREBUILT_NAME, ROLE_HASH, SUSPENDING_PARENT, TOTAL_COUNT};
use super::json::{Json, bounded};
use super::{OwnerRef, Role, WorkloadKind};
use crate::k8s::{FieldPath, Labels, Name, ParseError, read_annotations};
use crate::kueue::QUEUE_LABEL;

pub const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";
/// The annotations that we read beside our own.
const KUEUE_ANNOTATIONS: [&str; 8] = [
    MIN_PARALLELISM,
    QUEUE_LABEL,
    PREBUILT_NAME,
    GROUP_NAME,
    TOTAL_COUNT,
    ROLE_HASH,
    FAST_ADMISSION,
    SUSPENDING_PARENT,
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadMetadata {
    pub name: Option<Name>,
    generate_name: Option<Name>,
    pub namespace: Option<Name>,
    pub uid: Option<Name>,
    pub labels: Labels,
    #[serde(deserialize_with = "annotations_that_we_read")]
    pub annotations: Option<Labels>,
    #[serde(deserialize_with = "bounded")]
    pub owner_references: Vec<OwnerRef>,
}

fn annotations_that_we_read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Labels>, D::Error> {
    read_annotations(deserializer, &KUEUE_ANNOTATIONS)
}

impl WorkloadMetadata {
    /// A label's value. As for Kueue, an empty one counts as absent.
    pub fn label(&self, key: &str) -> Option<&Name> {
        self.labels.get(key).filter(|value| !value.is_empty())
    }

    /// The value of one of the annotations that we read. As for Kueue, an empty one counts as absent.
    pub fn annotation(&self, key: &str) -> Option<&Name> {
        self.annotations.as_ref()?.get(key).filter(|value| !value.is_empty())
    }

    pub fn name_or_prefix(&self) -> Name {
        let name = self.name.as_ref().filter(|name| !name.is_empty());
        name.or(self.generate_name.as_ref()).cloned().unwrap_or_default()
    }

    /// The annotations that were read, without those that belong to Kueue.
    pub fn our_annotations(&self) -> Labels {
        let all = self.annotations.iter().flat_map(Labels::iter);
        all.filter(|(key, _)| !key.starts_with("kueue.")).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

/// A LocalQueue's name, and the field that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueName {
    pub name: Name,
    pub field: FieldPath,
}

impl QueueName {
    fn in_label(metadata: &WorkloadMetadata, path: impl FnOnce() -> FieldPath) -> Option<Self> {
        let name = metadata.label(QUEUE_LABEL)?.clone();
        Some(Self { name, field: path().key("labels").key(QUEUE_LABEL) })
    }

    fn in_annotation(metadata: &WorkloadMetadata, path: impl FnOnce() -> FieldPath) -> Option<Self> {
        let name = metadata.annotation(QUEUE_LABEL)?.clone();
        Some(Self { name, field: path().key("annotations").key(QUEUE_LABEL) })
    }
}

/// The places where a workload names its queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueNames {
    /// The name that every release of Kueue reads.
    pub read: Option<QueueName>,
    /// The name in an annotation. Kueue v0.14 reads it where there is no label, and later releases never do.
    pub annotated: Option<QueueName>,
    /// The name on a CronJob itself, which its Jobs never see.
    pub on_parent: Option<QueueName>,
}

/// The object that Kueue queues: the workload itself or, for a Deployment or CronJob, the child in its template.
pub struct QueuedObject {
    pub metadata: WorkloadMetadata,
    pub metadata_path: FieldPath,
    pub queue_names: QueueNames,
    pub parent_annotations: Labels,
}

impl QueuedObject {
    /// `own` is the metadata at the top of the document.
    pub fn read(kind: &WorkloadKind, root: &Json<'_>, own: WorkloadMetadata) -> Result<Self, ParseError> {
        let top = || FieldPath::new("metadata");
        let (mut metadata, metadata_path, parent) = match kind.role {
            Role::Parent(template) => {
                let child = root.parse(&format!("{template}.metadata"), &FieldPath::default())?;
                (child, FieldPath::new(template).key("metadata"), Some(own))
            }
            Role::Queued | Role::Workload => (own, top(), None),
        };
        let mut labels_holder = metadata_path.clone();
        if let Some(template) = kind.default_labels_from.filter(|_| metadata.labels.is_empty()) {
            labels_holder = FieldPath::new(template);
            metadata.labels = root.parse(&format!("{template}.labels"), &FieldPath::default())?;
        }

        let mut names = QueueNames::default();
        if kind.role == Role::Workload {
            let name = root.text("spec.queueName").filter(|name| !name.is_empty());
            names.read = name.map(|name| QueueName { name, field: FieldPath::new("spec.queueName") });
        } else {
            names.read = QueueName::in_label(&metadata, || labels_holder);
            names.annotated = QueueName::in_annotation(&metadata, || metadata_path.clone());
        }
        if let Some(parent) = &parent {
            let (label, annotation) = (QueueName::in_label(parent, top), QueueName::in_annotation(parent, top));
            if kind.queue_label_reaches_template {
                names.read = label.or(names.read);
                names.annotated = annotation.or(names.annotated);
            } else {
                names.on_parent = label.or(annotation);
            }
        }
        let parent_annotations = parent.map(|parent| parent.our_annotations()).unwrap_or_default();
        Ok(Self { metadata, metadata_path, queue_names: names, parent_annotations })
    }
}
