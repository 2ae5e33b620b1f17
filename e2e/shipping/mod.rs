//! What ships beside `manifests/`: the image, the Helm chart and the monitoring files.

mod chart;
mod image;
mod monitoring;

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    thread,
};

use serde_json::Value;

use crate::harness::tool;

/// Says why a test does not run, past the test runner's capture so that it shows when everything passes.
fn skip(reason: &str) {
    let _ = writeln!(io::stderr(), "{reason}: skipping {}", thread::current().name().unwrap_or("a test"));
}

/// A program from beside the Kubernetes binaries or from `PATH`. If there is none, says that the test is skipped.
fn optional_tool(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(name));
    let found = [tool("kubectl").with_file_name(name)].into_iter().chain(on_path).find(|path| path.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The first object of a kind.
#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind} was rendered"))
}
