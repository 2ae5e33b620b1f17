//! One object of the input, read as far as the commands need it.

use serde::Deserialize;
use serde_json::Value;

use super::edits::WorkloadUpdate;
use super::{Notices, json, schema};
use crate::finding::{Finding, ObjectRef};
use crate::k8s::{FieldPath, Name, ParseError, Segment};
use crate::kueue::CONFIGURATION_GROUP;
use crate::manifest::{Document, Origin, has_placeholder};
use crate::rules;
use crate::snapshot::{ConfigMapName, Key, Kind, Object};
use crate::workload::{Workload, WorkloadKind};

/// An object from a file or from the live cluster.
#[derive(Clone, Debug)]
pub struct Item {
    pub object: ObjectRef,
    /// The file and line, or None for an object of the live cluster.
    pub origin: Option<Origin>,
    pub content: Content,
    /// Empty for a manifest.
    pub uid: Name,
    pub has_owner: bool,
    /// The Pod, Workload or child job that was asked for, if this is the job that answers for it.
    pub asked_as: Option<ObjectRef>,
    /// The whole object, if it is of a kind that the webhook may change: a workload or a NodePool.
    pub json: Option<String>,
    /// Set by [`Purpose::Check`](super::Purpose::Check) for a file's workload that the cluster has already.
    pub update: Option<Box<WorkloadUpdate>>,
    /// Why the API server would refuse the object before any webhook is asked.
    pub malformed: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A queue, a flavor, or anything else that verdicts depend on.
    Config(Object),
    Workload(&'static WorkloadKind),
    /// An object that does not have the form of its kind. The reason is in [`Item::malformed`].
    Unreadable,
}

/// The fields that name an object. They are read apart from the rest, so that an unreadable object still has a name.
#[derive(Default, Deserialize)]
struct Names {
    #[serde(default)]
    metadata: NamesMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamesMetadata {
    name: Option<Name>,
    generate_name: Option<Name>,
    namespace: Option<Name>,
    uid: Option<Name>,
    owner_references: Option<Vec<serde::de::IgnoredAny>>,
}

impl Item {
    /// Reads an object, with no origin yet. An unreadable one is an item too, and comes with the reason.
    pub(super) fn parse(kind: Kind, json: &str) -> (Self, Option<ParseError>) {
        let names = serde_json::from_str::<Names>(json).unwrap_or_default().metadata;
        let name = names.name.or(names.generate_name).unwrap_or_default();
        let object = Key::new(kind, names.namespace.as_deref(), &name).reference();
        let content = match kind {
            Kind::Workload(kind) => Workload::parse(kind, json, "", |_, _| None).map(|_| Content::Workload(kind)),
            _ => Object::parse(kind, json).map(Content::Config),
        };
        let error = content.as_ref().err().cloned();
        let item = Self {
            malformed: error.iter().map(|error| rules::unreadable(object.clone(), error)).collect(),
            content: content.unwrap_or(Content::Unreadable),
            json: matches!(kind, Kind::Workload(_) | Kind::NodePool).then(|| json.to_owned()),
            origin: None,
            uid: names.uid.unwrap_or_default(),
            has_owner: names.owner_references.is_some_and(|owners| !owners.is_empty()),
            asked_as: None,
            update: None,
            object,
        };
        (item, error)
    }

    /// Whether the object was read from the live cluster.
    pub fn is_stored(&self) -> bool {
        self.origin.is_none()
    }

    /// Whether the object is a workload whose own status says that it has ended.
    pub fn has_ended(&self) -> bool {
        !self.uid.is_empty() && self.workload().is_some_and(|(_, json)| json::is_finished(&json::tree(json)))
    }

    /// Returns the object's namespace, which is empty for a cluster-scoped kind.
    pub fn namespace(&self) -> &str {
        self.object.namespace.as_deref().unwrap_or_default()
    }

    /// Returns the kind and the JSON, if the object is a workload.
    pub fn workload(&self) -> Option<(&'static WorkloadKind, &str)> {
        match self.content {
            Content::Workload(kind) => Some((kind, self.json.as_deref()?)),
            _ => None,
        }
    }

    /// Returns what a snapshot keeps of the object, for the verdicts on others. A workload is kept as a possible
    /// controller.
    pub(super) fn for_snapshot(&self) -> Option<Object> {
        match &self.content {
            Content::Config(object) => Some(object.clone()),
            _ => self.workload().and_then(|(kind, json)| Object::parse(Kind::Workload(kind), json).ok()),
        }
    }

    /// Returns the field in which a template was left unrendered in a way that still parses, such as `${QUOTA}` or
    /// `team-{{ .name }}`. Only the name and the malformed fields count: a container's command may well hold `${HOME}`.
    pub(super) fn placeholder(&self, json: &str) -> Option<FieldPath> {
        if has_placeholder(&self.object.name) {
            return Some(FieldPath::new("metadata.name"));
        }
        if self.malformed.is_empty() {
            return None;
        }
        let object = json::tree(json);
        let is_unrendered = |field: &&FieldPath| {
            let in_key = matches!(field.segments().last(), Some(Segment::Key(key)) if has_placeholder(key));
            in_key || json::value_at(&object, field).and_then(Value::as_str).is_some_and(has_placeholder)
        };
        self.malformed.iter().map(|finding| &finding.field).find(is_unrendered).cloned()
    }
}

/// Returns what [`Item::parse`] made of an object, unless it is of a background kind and cannot be read. Such an object
/// is not ours to judge, so it only gets a note.
pub(super) fn usable(kind: Kind, (item, error): (Item, Option<ParseError>), notices: &mut Notices) -> Option<Item> {
    let Some(error) = error.filter(|_| kind.is_background()) else { return Some(item) };
    let place = item.origin.map(|origin| format!("{origin}: ")).unwrap_or_default();
    let subject =
        if kind == Kind::Configuration { "Kueue's Configuration".to_owned() } else { item.object.to_string() };
    notices.note(format_args!("{place}{subject} cannot be read, and is left out: {error}"));
    None
}

/// Whether a document is the ConfigMap `wanted`. One that names no namespace may be applied to any. Another ConfigMap
/// that seems to hold Kueue's Configuration gets a note.
pub(super) fn is_kueue_config_map(document: &Document, wanted: &ConfigMapName, notices: &mut Notices) -> bool {
    if document.kind != "ConfigMap" || document.api_version != "v1" {
        return false;
    }
    let names = serde_json::from_str::<Names>(&document.json).unwrap_or_default().metadata;
    let namespace = names.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| wanted.namespace.clone());
    let found = ConfigMapName { namespace, name: names.name.unwrap_or_default() };
    if found != *wanted && document.json.contains(CONFIGURATION_GROUP) {
        notices.note(format_args!(
            "{}: Kueue's Configuration is read from ConfigMap {wanted}; to read this one, add --kueue-config {found}",
            document.origin
        ));
    }
    found == *wanted
}

/// Returns the kind that a document is, or was surely meant to be. It is None if no verdict depends on the document.
pub(super) fn kind_of(Document { api_version, kind, .. }: &Document) -> Option<Kind> {
    Kind::of(api_version, kind)
        .or_else(|| WorkloadKind::of(api_version, kind).map(Kind::Workload))
        .or_else(|| schema::intended_kind(api_version, kind))
}

/// Fills in `namespace` if the object needs one and names none. `default` is implied, and so is never written.
pub(super) fn with_namespace(kind: Kind, json: String, namespace: &str) -> String {
    if !kind.is_namespaced() || namespace == "default" {
        return json;
    }
    let mut object = json::tree(&json);
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return json };
    if metadata.get("namespace").is_some_and(|own| !own.is_null() && *own != "") {
        return json;
    }
    metadata.insert("namespace".to_owned(), namespace.into());
    object.to_string()
}
