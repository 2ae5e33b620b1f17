//! What unit tests share: clusters written as YAML, and the check that generated files are fresh.

use std::path::Path;

use serde_json::Value;

use crate::admission::{self, Review};
use crate::catalog::Catalog;
use crate::dev::builders;
use crate::finding::Finding;
use crate::manifest::{self, Document, Source};
use crate::snapshot::{Access, Kind, Object, Settings, Snapshot};

pub fn documents(yaml: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    let source = Source::decode("test.yaml".to_owned(), yaml.as_bytes()).unwrap();
    manifest::parse(source, |document| documents.push(document)).unwrap();
    documents
}

/// Parses the documents in `yaml` that are of a kind that a snapshot holds.
pub fn objects(yaml: &str) -> Vec<Object> {
    let parse = |document: Document| {
        Some(Object::parse(Kind::of(&document.api_version, &document.kind)?, &document.json).unwrap())
    };
    documents(yaml).into_iter().filter_map(parse).collect()
}

pub fn cluster(yaml: &str) -> Snapshot {
    cluster_with(Settings::default(), yaml)
}

pub fn cluster_with(settings: Settings, yaml: &str) -> Snapshot {
    let mut cluster = Snapshot::new(Catalog::builtin(), settings);
    // As in a real cluster, a queue that is not here does not exist.
    cluster.set_access(Kind::ClusterQueue, Access::Listed);
    cluster.set_access(Kind::LocalQueue, Access::Listed);
    cluster.extend(objects(yaml));
    cluster
}

/// Fails unless the file at `path`, from the project's root, holds `text`. With `UPDATE=1` it writes the file instead.
#[track_caller]
pub fn assert_generated(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
    }
    let stored = std::fs::read_to_string(&file).unwrap_or_default();
    assert!(stored == text, "{path} is stale: run `UPDATE=1 cargo test generated`");
}

pub fn cluster_of(objects: impl IntoIterator<Item = Value>) -> Snapshot {
    let mut cluster = cluster("");
    for object in objects {
        let kind = Kind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap();
        cluster.insert(Object::parse(kind, &object.to_string()).unwrap());
    }
    cluster
}

/// Parses the one document in `yaml`.
pub fn value(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

/// The review of creating `object`, or of updating `old` to it.
pub fn review_body(object: &Value, old: Option<&Value>, user: &str) -> Vec<u8> {
    builders::review(object, old, user).to_string().into_bytes()
}

/// Returns `object` as the mutating webhook leaves it.
#[track_caller]
pub fn mutated(object: &Value, old: Option<&Value>, cluster: &Snapshot) -> Value {
    let decision = admission::mutate(&Review::parse(&review_body(object, old, "tenant")).unwrap(), cluster);
    let mut object = object.clone();
    if let Some(patch) = decision.patch {
        json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    }
    object
}

/// Returns what the validating webhook finds in `object`.
pub fn validated(object: &Value, old: Option<&Value>, cluster: &Snapshot) -> Vec<Finding> {
    admission::validate(&Review::parse(&review_body(object, old, "tenant")).unwrap(), cluster).findings
}
