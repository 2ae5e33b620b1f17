//! What ships beside `manifests/`: the image, the Helm chart and the monitoring files.

mod chart;
mod image;
mod monitoring;

use std::{env, path::PathBuf};

use serde_json::Value;

use crate::harness::tool;

/// Finds a program beside the Kubernetes binaries or on the `PATH`. A test that calls this is ignored by default.
fn optional_tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(name));
    let found = [tool("kubectl").with_file_name(name)].into_iter().chain(on_path).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs {name}, which is not installed"))
}

/// The first object of a kind.
#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind} was rendered"))
}
