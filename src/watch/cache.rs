//! The snapshot that reviews read, and what is known about how far to trust it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use arc_swap::ArcSwap;
use tokio::sync::{Notify, SetOnce};

use super::api::ApiResource;
use super::expectations::Expectations;
use super::reflector::Stored;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::telemetry::Metrics;

/// The followers' side. No review takes its lock, so none waits while a change is worked in.
struct WorkingCopy {
    snapshot: Snapshot,
    changed: HashSet<Key>,
}

struct WatchHealth {
    /// `None` until the first list is complete.
    last_heard: Option<Instant>,
    stale: bool,
    objects: usize,
    malformed: usize,
}

#[derive(Default)]
struct Freshness {
    watches: HashMap<Kind, WatchHealth>,
    resources: HashMap<Kind, ApiResource>,
    written: Expectations,
}

/// What the cache may have wrong at one moment.
#[derive(Default)]
pub struct StaleKeys {
    pub written: Vec<Key>,
    stale: Vec<Kind>,
}

impl StaleKeys {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.stale.is_empty()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.stale.contains(&key.kind) || self.written.contains(key)
    }
}

/// The cluster as the watches have it.
pub struct Cache {
    published: ArcSwap<Snapshot>,
    working_copy: Mutex<WorkingCopy>,
    freshness: Mutex<Freshness>,
    /// Whether `freshness` has any suspect, so that the usual review takes no lock.
    any_stale: AtomicBool,
    synced: SetOnce<()>,
    change: Notify,
    started: Instant,
}

/// Every update leaves the data whole, so a panic elsewhere is no reason to stop using it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    /// A cache that is synced once each of `watched` has been listed; with none, it is `snapshot` for ever.
    pub fn new(snapshot: Snapshot, watched: &[Kind]) -> Self {
        let unlisted = |&kind| (kind, WatchHealth { last_heard: None, stale: true, objects: 0, malformed: 0 });
        Self {
            published: ArcSwap::from_pointee(snapshot.clone()),
            working_copy: Mutex::new(WorkingCopy { snapshot, changed: HashSet::new() }),
            freshness: Mutex::new(Freshness {
                watches: watched.iter().map(unlisted).collect(),
                ..Freshness::default()
            }),
            any_stale: AtomicBool::new(!watched.is_empty()),
            synced: SetOnce::new_with(watched.is_empty().then_some(())),
            change: Notify::new(),
            started: Instant::now(),
        }
    }

    /// The latest snapshot, and what it may have wrong.
    pub fn view(&self) -> (Arc<Snapshot>, StaleKeys) {
        // Suspects first: a write is published before it stops being one, so it cannot slip between the two reads.
        let mut stale_keys = StaleKeys::default();
        if self.any_stale.load(Ordering::SeqCst) {
            self.update_freshness(|freshness| {
                stale_keys.written = freshness.written.pending(Instant::now()).cloned().collect();
                stale_keys.stale =
                    freshness.watches.iter().filter(|(_, watch)| watch.stale).map(|(kind, _)| *kind).collect();
            });
        }
        (self.published.load_full(), stale_keys)
    }

    /// Makes `key` a suspect until its watch delivers something later than `replaced`, the object as it was stored.
    pub fn expect_write(&self, key: Key, replaced: Option<&str>) {
        let replaced = replaced.and_then(|json| serde_json::from_str::<Stored>(json).ok());
        let version = replaced.map(|stored| stored.metadata.resource_version).unwrap_or_default();
        self.update_freshness(|freshness| freshness.written.expect(key, &version, Instant::now()));
    }

    pub fn is_synced(&self) -> bool {
        self.synced.initialized()
    }

    pub async fn synced(&self) {
        self.synced.wait().await;
    }

    /// The kinds that have not been listed yet.
    pub fn unsynced(&self) -> Vec<&'static str> {
        let freshness = lock(&self.freshness);
        let unheard = |kind: &&Kind| freshness.watches.get(kind).is_some_and(|watch| watch.last_heard.is_none());
        Kind::WATCHED.iter().filter(unheard).map(|kind| kind.name()).collect()
    }

    /// The version at which `kind` is known to be readable.
    pub fn resource(&self, kind: Kind) -> Option<ApiResource> {
        lock(&self.freshness).resources.get(&kind).cloned()
    }

    pub(super) fn set_resource(&self, kind: Kind, resource: Option<ApiResource>) {
        let resources = &mut lock(&self.freshness).resources;
        match resource {
            Some(resource) => resources.insert(kind, resource),
            None => resources.remove(&kind),
        };
    }

    /// Waits until there is something for [`Self::take_changes`].
    pub async fn changed(&self) {
        self.change.notified().await;
    }

    /// The latest snapshot, and the objects in which it differs from the one that the last call returned.
    pub fn take_changes(&self) -> (Snapshot, HashSet<Key>) {
        let mut working_copy = lock(&self.working_copy);
        (working_copy.snapshot.clone(), std::mem::take(&mut working_copy.changed))
    }

    pub fn report(&self, metrics: &Metrics) {
        for (kind, watch) in &lock(&self.freshness).watches {
            let age = watch.last_heard.unwrap_or(self.started).elapsed();
            metrics.set_cache(kind.name(), age, watch.objects, watch.malformed);
        }
    }

    /// Stores an object, or with `None` its absence.
    pub(super) fn apply(&self, key: &Key, object: Option<Object>, resource_version: &str) {
        let mut working_copy = lock(&self.working_copy);
        let changed = match object {
            Some(object) => working_copy.snapshot.insert(object),
            None => working_copy.snapshot.remove(key),
        };
        if changed {
            self.published.store(Arc::new(working_copy.snapshot.clone()));
            working_copy.changed.insert(key.clone());
            self.change.notify_one();
        }
        self.update_freshness(|freshness| freshness.written.delivered(key, resource_version));
    }

    pub(super) fn mark_current(&self, kind: Kind, objects: usize, malformed: usize) {
        self.update_freshness(|freshness| {
            freshness
                .watches
                .insert(kind, WatchHealth { last_heard: Some(Instant::now()), stale: false, objects, malformed });
            if freshness.watches.values().all(|watch| watch.last_heard.is_some()) {
                let _already = self.synced.set(());
            }
        });
    }

    pub(super) fn mark_stale(&self, kind: Kind) {
        self.update_freshness(|freshness| {
            freshness.watches.entry(kind).and_modify(|watch| watch.stale = true);
        });
    }

    fn update_freshness(&self, update: impl FnOnce(&mut Freshness)) {
        let mut freshness = lock(&self.freshness);
        update(&mut freshness);
        let any_stale = !freshness.written.is_empty() || freshness.watches.values().any(|watch| watch.stale);
        self.any_stale.store(any_stale, Ordering::SeqCst);
    }
}
