//! What ships beside `manifests/`: the image, the Helm chart, the script that installs, and the monitoring files.

mod chart;
mod image;
mod install;
mod monitoring;
mod platforms;
mod pod_watch;

use serde_json::Value;

/// The first object of a kind.
#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind} was rendered"))
}
