//! What unit tests share: clusters written as YAML, and the check that generated files are fresh.

use std::path::Path;

use crate::catalog::Catalog;
use crate::manifest::{self, Document, Source};
use crate::snapshot::{Kind, Object, Settings, Snapshot};

pub fn documents(yaml: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    let source = Source::decode("test.yaml".to_owned(), yaml.as_bytes()).unwrap();
    manifest::parse(source, |document| documents.push(document)).unwrap();
    documents
}

/// The documents that belong in a snapshot.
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
    for object in objects(yaml) {
        cluster.insert(object);
    }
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
