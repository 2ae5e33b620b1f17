//! The API client, the reflector and the cache, against a mock API server and a paused clock.

mod api;
mod cache;
mod reflector;

use serde_json::{Value, json};

use crate::snapshot::{Key, Kind};

fn key(name: &str) -> Key {
    Key::new(Kind::ResourceFlavor, None, name)
}

/// A ResourceFlavor as the API server stores it.
fn flavor(name: &str, resource_version: &str) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": resource_version}, "spec": {}})
}
