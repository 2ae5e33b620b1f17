//! One object of the input, read as far as the commands need it.

use serde::Deserialize;
use serde_json::Value;

use super::schema;
use crate::finding::{Finding, ObjectRef};
use crate::k8s::{FieldPath, Name, ParseError};
use crate::manifest::{Document, Origin};
use crate::rules;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::workload::{Workload, WorkloadKind};

#[derive(Clone, Debug)]
pub struct Item {
    pub object: ObjectRef,
    /// None for an object of the live cluster.
    pub origin: Option<Origin>,
    pub content: Content,
    /// The whole object, if it is of a kind that the webhook may change: a workload or a NodePool.
    pub json: Option<String>,
    /// Why the cluster would refuse it before any webhook is asked.
    pub malformed: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A queue, a flavor, or anything else that verdicts rest on.
    Config(Object),
    Workload(&'static WorkloadKind),
    /// The reason is in [`Item::malformed`].
    Unreadable,
}

/// The least that names an object. It is read apart from the rest, so that an unreadable object still has a name.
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
}

impl Item {
    /// None for a kind that no verdict depends on. `namespace` is for an object that names none.
    pub(super) fn of_document(document: Document, namespace: &str) -> Option<Self> {
        let Document { api_version, kind, json, origin } = document;
        let kind = Kind::of(&api_version, &kind)
            .or_else(|| WorkloadKind::of(&api_version, &kind).map(Kind::Workload))
            .or_else(|| schema::intended_kind(&api_version, &kind))?;
        let placed = (kind.is_namespaced() && namespace != "default").then(|| in_namespace(&json, namespace));
        let json = placed.flatten().unwrap_or(json);
        let mut item = Self { origin: Some(origin), ..Self::parse(kind, &json) };
        item.malformed.extend(schema::findings(kind, &item.object, &json));
        Some(item)
    }

    pub(super) fn parse(kind: Kind, json: &str) -> Self {
        let names = serde_json::from_str::<Names>(json).unwrap_or_default().metadata;
        let name = names.name.or(names.generate_name).unwrap_or_default();
        let object = Key::new(kind, names.namespace.as_deref(), &name).reference();
        let content = match kind {
            Kind::Workload(kind) => Workload::parse(kind, json, "", |_, _| None).map(|_| Content::Workload(kind)),
            _ => Object::parse(kind, json).map(Content::Config),
        };
        let unreadable = |error: &ParseError| rules::unreadable(object.clone(), error);
        Self {
            malformed: content.as_ref().err().map(unreadable).into_iter().collect(),
            content: content.unwrap_or(Content::Unreadable),
            json: matches!(kind, Kind::Workload(_) | Kind::NodePool).then(|| json.to_owned()),
            origin: None,
            object,
        }
    }

    /// Whether it was read from the live cluster.
    pub fn is_stored(&self) -> bool {
        self.origin.is_none()
    }

    /// Empty for a kind that has none.
    pub fn namespace(&self) -> &str {
        self.object.namespace.as_deref().unwrap_or_default()
    }

    /// Its kind and its JSON, if it is a workload.
    pub fn workload(&self) -> Option<(&'static WorkloadKind, &str)> {
        match self.content {
            Content::Workload(kind) => Some((kind, self.json.as_deref()?)),
            _ => None,
        }
    }

    /// Adds what other objects' verdicts may need of it. Of a workload, that is what its children need.
    pub(super) fn add_to(&self, cluster: &mut Snapshot) {
        let object = match (&self.content, self.workload()) {
            (Content::Config(object), _) => Some(object.clone()),
            (_, workload) => workload.and_then(|(kind, json)| Object::parse(Kind::Workload(kind), json).ok()),
        };
        if let Some(object) = object {
            cluster.insert(object);
        }
    }

    /// Where a template was left unrendered in a way that still parses, such as `${QUOTA}` or `team-{{ .name }}`.
    pub(super) fn placeholder(&self) -> Option<FieldPath> {
        let has_one = |text: &str| text.contains("{{") || text.contains("${");
        if has_one(&self.object.name) {
            return Some(FieldPath::new("metadata.name"));
        }
        self.malformed.iter().find(|finding| has_one(&finding.message)).map(|finding| finding.field.clone())
    }
}

/// `json` with its namespace filled in, unless it has one.
fn in_namespace(json: &str, namespace: &str) -> Option<String> {
    let mut object: Value = serde_json::from_str(json).ok()?;
    let own = object.get_mut("metadata")?.as_object_mut()?.entry("namespace").or_insert(Value::Null);
    if !own.is_null() && *own != "" {
        return None;
    }
    *own = namespace.into();
    Some(object.to_string())
}
