//! The one loader for files, standard input and a live cluster.
//!
//! [`load`] reads the cluster first and lays the files over it. The commands differ only in their [`Purpose`].

mod admit;
mod apply_order;
mod edits;
mod item;
mod json;
mod live;
mod loader;
mod merge;
mod named;
mod notices;
mod owners;
mod pod_source;
mod progress;
mod schema;
#[cfg(test)]
mod tests;
mod unknown_kinds;

use std::path::PathBuf;
use std::sync::Arc;

pub use admit::{findings, item_findings, mutated};
pub use apply_order::note_early_workloads;
pub use item::{Content, Item};
pub use loader::load;
pub use named::Named;
pub use notices::{Notice, Notices};
pub use pod_source::PodSource;
pub use progress::progress;
pub use unknown_kinds::{note_stopped_queues, note_unknown_kinds, stopped_queues};

use crate::activity::Activity;
use crate::catalog::{Catalog, Overlay};
use crate::k8s::ParseError;
use crate::manifest::{self, Origin, Source};
use crate::snapshot::{Key, Settings, Snapshot};

/// Where the objects come from. The default is no object, with the built-in catalog.
#[derive(Default)]
pub struct LoadOptions {
    /// Files and folders, or `-` for standard input.
    pub paths: Vec<PathBuf>,
    /// Texts that are in memory already. They are read after `paths`.
    pub texts: Vec<Source>,
    pub cluster: Option<ClusterOptions>,
    /// The namespace of objects that name none. It also limits which of the cluster's workloads are read.
    pub namespace: Option<String>,
    /// The objects to work on, instead of all of them. The rest of the input still goes into the snapshot.
    pub named: Vec<Named>,
    /// Files to lay over the built-in machine catalog, in order.
    pub catalog_overlays: Vec<PathBuf>,
    pub settings: Settings,
}

/// How to reach a live cluster. Whatever is left out is found as kubectl finds it.
#[derive(Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// What the objects are loaded for. It decides what is kept beside the snapshot, and which faults end the loading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Fills [`Input::items`]. A file that cannot be read goes into [`Input::errors`], and the others are still
    /// checked.
    Check,
    /// As `Check`, and fills [`Input::activity`] and [`Input::stored_workloads`]. A Pod or a Workload that only stands
    /// for a job of another kind is not read from the cluster as an item. What the user may not read there is done
    /// without, and a notice says so.
    Answer,
    /// As `Answer`, but reads only the jobs and Pods that the items need. An item that belongs to a queued job is
    /// replaced by that job.
    Explain,
    /// Fills [`Input::pod_sources`], also from kinds that the webhook does not guard, such as DaemonSets. A file that
    /// cannot be read is an error, because a plan for some of the pods would look like a plan for all of them.
    Plan,
    /// Fills only the snapshot. A file or an object that cannot be read is an error, because it may hold a baseline.
    Serve,
}

impl Purpose {
    fn fills_items(self) -> bool {
        self == Self::Check || self.fills_activity()
    }

    fn fills_activity(self) -> bool {
        matches!(self, Self::Answer | Self::Explain)
    }
}

/// What was loaded.
pub struct Input {
    /// The files' objects replace the cluster's here, and a later definition replaces an earlier one.
    pub snapshot: Snapshot,
    /// The live cluster before the files were laid over it.
    pub live_snapshot: Option<Snapshot>,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The objects to check, in the order read: those that are named, else the files', else the cluster's.
    pub items: Vec<Item>,
    /// The cluster's unfinished workloads, when files were given and so they are not among `items`.
    pub stored_workloads: Vec<Item>,
    /// Kueue's Workloads and the Pods, from the cluster and from the files.
    pub activity: Activity,
    /// The objects to plan for: first the cluster's, then the files' in the order read.
    pub pod_sources: Vec<PodSource>,
    /// The files that could not be read. Each is among the notices too.
    pub errors: Vec<manifest::Error>,
}

impl Input {
    /// Makes the snapshot what it would be if these files were applied after those of `earlier`.
    pub fn lay_over(&mut self, earlier: &Self) {
        self.snapshot = earlier.snapshot.clone();
        self.snapshot.extend(self.items.iter().filter_map(Item::for_snapshot));
    }
}

/// Why the input could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] manifest::Error),
    #[error(transparent)]
    Cluster(#[from] live::Error),
    #[error("{file}")]
    Overlay { file: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("{origin}: {error}")]
    UnreadableObject { origin: Origin, error: ParseError },
    #[error("no file has {0}. To look for it in the cluster, add --cluster{hint}", hint = namespace_hint(.0))]
    NotInFiles(Key),
    #[error("the cluster has no {0}{hint}", hint = namespace_hint(.0))]
    NotInCluster(Key),
}

fn namespace_hint(key: &Key) -> &'static str {
    if key.kind.is_namespaced() { ". If it is in another namespace, add -n NAMESPACE" } else { "" }
}

/// Returns the built-in machine catalog with the files in `overlays` laid over it, in order.
pub fn load_catalog(overlays: &[PathBuf]) -> Result<Arc<Catalog>, Error> {
    let mut catalog = Catalog::builtin();
    for path in overlays {
        let file = Source::read(path)?;
        let extended = Overlay::parse(file.text()).and_then(|overlay| overlay.apply(&catalog, file.name()));
        catalog =
            Arc::new(extended.map_err(|error| Error::Overlay { file: file.name().to_owned(), source: error.into() })?);
    }
    Ok(catalog)
}

#[cfg(test)]
impl LoadOptions {
    /// Returns the options that load `text` as a file named `test.yaml`.
    pub fn of_text(text: &str) -> Self {
        Self { texts: vec![Source::decode("test.yaml".to_owned(), text.as_bytes()).unwrap()], ..Self::default() }
    }
}

/// Loads YAML text for a unit test, and drops the notices.
#[cfg(test)]
#[track_caller]
pub fn load_yaml(purpose: Purpose, settings: Settings, yaml: &str) -> Input {
    load(purpose, LoadOptions { settings, ..LoadOptions::of_text(yaml) }, &mut Notices::default()).unwrap()
}
