//! What the tests stand on: processes that cannot outlive them, a control plane, Kueue, and flavorguard installed.

pub mod api;
mod balancer;
#[path = "../../src/dev/builders.rs"]
pub mod builders;
mod cluster;
pub mod container;
mod control_plane;
pub mod crds;
mod helm;
mod kubectl;
pub mod kueue;
mod pki;
mod sandbox;
mod scenario;
mod webhook;

use std::{
    env,
    num::NonZeroU32,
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
    helm::Helm,
    kubectl::{Kubectl, Outcome},
    pki::{Authority, KeyPair},
    sandbox::{Process, Sandbox, free_port},
    scenario::Scenario,
    webhook::{
        Certificates, Installation, NAMESPACE, REGISTRATIONS, Replica, SERVICE_NAME, await_enforcing, install_script,
        render, route,
    },
};

/// The binary under test.
pub const FLAVORGUARD: &str = env!("CARGO_BIN_EXE_flavorguard");

/// Only a failing test waits this long, so it is sized for a small machine that is busy with other work.
const PATIENCE: Duration = Duration::from_secs(120);

/// `E2E_TIME_SCALE`, which says how much slower than usual the cluster is.
pub fn time_scale() -> u32 {
    let Some(scale) = env::var("E2E_TIME_SCALE").ok().filter(|scale| !scale.is_empty()) else { return 1 };
    let factor = scale.parse::<NonZeroU32>();
    factor.unwrap_or_else(|_| panic!("E2E_TIME_SCALE is {scale:?}, and must be a whole number from 1 up")).get()
}

/// A time multiplied by [`time_scale`].
pub fn scaled(time: Duration) -> Duration {
    time * time_scale()
}

/// How many times a write may be sent, for as long as the API server answers that it ran out of time. The API server
/// gives a write a fixed 34 seconds, so this is the only way to scale that limit.
pub fn tries_at_a_write() -> u32 {
    time_scale()
}

/// How long a test waits for something to happen.
pub fn patience() -> Duration {
    scaled(PATIENCE)
}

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

/// Finds a program beside the Kubernetes binaries or on the `PATH`. A test that calls this is ignored by default.
pub fn optional_tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(name));
    let found = [tool("kubectl").with_file_name(name)].into_iter().chain(on_path).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs {name}, which is not installed"))
}

/// Repeats `attempt` until it gives a value, and fails with its last complaint when patience runs out.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(start.elapsed() < patience(), "gave up waiting for {what}: {complaint}"),
        }
        let (least, most) = (scaled(Duration::from_millis(100)), scaled(Duration::from_secs(1)));
        thread::sleep((start.elapsed() / 4).clamp(least, most));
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
