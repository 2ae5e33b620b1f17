//! What the tests stand on: processes that cannot outlive them, a control plane, Kueue, and flavorguard installed.

mod balancer;
#[path = "../../src/dev/builders.rs"]
pub mod builders;
mod cluster;
pub mod container;
mod control_plane;
pub mod crds;
mod kubectl;
pub mod kueue;
mod pki;
mod sandbox;
mod scenario;
mod webhook;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

pub use self::{
    balancer::Endpoint,
    cluster::Cluster,
    control_plane::ControlPlane,
    kubectl::{Kubectl, Outcome},
    pki::{Authority, KeyPair},
    sandbox::{Process, Sandbox, free_port},
    scenario::Scenario,
    webhook::{
        Certificates, Installation, NAMESPACE, REGISTRATIONS, Replica, SERVICE_NAME, await_enforcing, render, route,
    },
};

/// The binary under test.
pub const FLAVORGUARD: &str = env!("CARGO_BIN_EXE_flavorguard");

/// Only a failing test waits this long, so it is sized for a small machine that is busy with other work.
const PATIENCE: Duration = Duration::from_secs(120);

/// A path from the repository's root.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path from the environment; an empty variable counts as unset.
pub fn path_from_env(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(Path::new(&value).canonicalize().unwrap_or_else(|error| panic!("{name} is {value:?}: {error}")))
}

/// One of the Kubernetes binaries, which are installed on first use.
pub fn tool(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let output = Command::new(project("e2e/tools.sh")).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "e2e/tools.sh could not provide a control plane");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    });
    let path = FOLDER.join(name);
    assert!(path.exists(), "{name} is not in {}; set KUBEBUILDER_ASSETS to a folder that has it", FOLDER.display());
    path
}

/// Repeats `attempt` until it gives a value, and fails with its last complaint when patience runs out.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}: {complaint}"),
        }
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(1)));
    }
}

/// The objects in a stream of YAML documents.
pub fn documents(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(yaml).unwrap_or_else(|error| panic!("{error}"));
    documents.into_iter().filter(Value::is_object).collect()
}

/// Objects as one text that kubectl reads in order.
pub fn stream<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

/// The elements of a JSON list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
