//! The snapshot that reviews read, and the record of which objects in it may be out of date.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, SetOnce};
use tokio::time::Instant;

use super::api::ApiResource;
use super::expectations::Expectations;
use super::reflector::Stored;
use crate::k8s::Name;
use crate::snapshot::{Access, Batch, Key, Kind, Object, Snapshot};
use crate::telemetry::Metrics;

/// The snapshot that the reflectors edit. Reviews never take its lock, so no review waits while a change is applied.
struct WorkingCopy {
    batch: Batch,
    /// Whether `batch` has a change that reviews do not see yet.
    is_ahead: bool,
    /// The objects that were delivered since the last publication, each with its resource version.
    delivered: Vec<(Key, Name)>,
    /// The objects that have changed since the audit last asked.
    changed: HashSet<Key>,
}

/// The state of one kind's watch.
struct WatchHealth {
    /// When the watch last heard from the API server. It is `None` until the first list is complete.
    last_heard: Option<Instant>,
    /// Whether the watch is down, so that any object of its kind may have changed unseen.
    stale: bool,
    objects: usize,
    malformed: usize,
}

/// What is known about how current the cache is.
#[derive(Default)]
struct Freshness {
    watches: HashMap<Kind, WatchHealth>,
    resources: HashMap<Kind, ApiResource>,
    written: Expectations,
}

/// The objects that may be out of date in the cache at one moment.
#[derive(Default)]
pub struct StaleKeys {
    /// The objects whose writes this replica has admitted and no watch has delivered yet.
    pub written: Vec<Key>,
    /// The kinds whose watch is down. Every object of such a kind is stale.
    kinds: Vec<Kind>,
}

impl StaleKeys {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.kinds.is_empty()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.kinds.contains(&key.kind) || self.written.contains(key)
    }
}

/// The cluster as the watches last reported it.
pub struct Cache {
    published: ArcSwap<Snapshot>,
    working_copy: Mutex<WorkingCopy>,
    freshness: Mutex<Freshness>,
    /// Whether `freshness` holds a pending write or a stale watch. Reviews read this first, so most take no lock.
    any_stale: AtomicBool,
    synced: SetOnce<()>,
    change: Notify,
    started: Instant,
}

/// Locks `mutex` even if it is poisoned. Every update leaves the data whole, so a panic elsewhere does it no harm.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    /// Creates a cache that is synced once every kind in `watched` has been listed. If no kind is watched, the cache is
    /// synced at once and holds `snapshot` for ever.
    pub fn new(snapshot: Snapshot, watched: &[Kind]) -> Self {
        let unlisted = |&kind| (kind, WatchHealth { last_heard: None, stale: true, objects: 0, malformed: 0 });
        Self {
            published: ArcSwap::from_pointee(snapshot.clone()),
            working_copy: Mutex::new(WorkingCopy {
                batch: Batch::new(snapshot),
                is_ahead: false,
                delivered: Vec::new(),
                changed: HashSet::new(),
            }),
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

    /// Returns the latest snapshot, and the objects that may be out of date in it.
    pub fn view(&self) -> (Arc<Snapshot>, StaleKeys) {
        // The stale keys are read before the snapshot. A write is published before its key stops being stale, so it
        // cannot slip between the two reads.
        let mut stale_keys = StaleKeys::default();
        if self.any_stale.load(Ordering::SeqCst) {
            self.update_freshness(|freshness| {
                stale_keys.written = freshness.written.pending(Instant::now()).cloned().collect();
                stale_keys.kinds =
                    freshness.watches.iter().filter(|(_, watch)| watch.stale).map(|(kind, _)| *kind).collect();
            });
        }
        (self.published.load_full(), stale_keys)
    }

    /// Treats `key` as stale until its watch delivers a version later than `replaced`, which is the JSON of the object
    /// before the write, or `None` for a new object.
    pub fn expect_write(&self, key: Key, replaced: Option<&str>) {
        let replaced = replaced.and_then(|json| serde_json::from_str::<Stored>(json).ok());
        let version = replaced.map(|stored| stored.metadata.resource_version).unwrap_or_default();
        self.update_freshness(|freshness| freshness.written.expect(key, &version, Instant::now()));
    }

    /// Whether every watched kind has been listed. Once true, it stays true even if a watch fails.
    pub fn is_synced(&self) -> bool {
        self.synced.initialized()
    }

    /// Waits until [`Self::is_synced`] is true.
    pub async fn synced(&self) {
        self.synced.wait().await;
    }

    /// Returns the names of the kinds that have not been listed yet.
    pub fn unsynced(&self) -> Vec<&'static str> {
        let freshness = lock(&self.freshness);
        let unheard = |kind: &&Kind| freshness.watches.get(kind).is_some_and(|watch| watch.last_heard.is_none());
        Kind::WATCHED.iter().filter(unheard).map(|kind| kind.name()).collect()
    }

    /// Returns the API version at which `kind` was last listed, or `None` if it is not known to be installed.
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

    /// Returns the latest snapshot, and the objects in which it differs from the one that the last call returned.
    pub fn take_changes(&self) -> (Snapshot, HashSet<Key>) {
        let mut working_copy = lock(&self.working_copy);
        (working_copy.batch.snapshot().clone(), std::mem::take(&mut working_copy.changed))
    }

    /// Sets each kind's cache gauges to their present values.
    pub fn report(&self, metrics: &Metrics) {
        for (kind, watch) in &lock(&self.freshness).watches {
            let age = watch.last_heard.unwrap_or(self.started).elapsed();
            metrics.set_cache(kind.name(), age, watch.objects, watch.malformed);
        }
    }

    /// Stores an object, or removes it if `object` is `None`. Reviews see it after the next [`Self::publish`], so a whole
    /// list is indexed as one batch.
    pub(super) fn apply(&self, key: &Key, object: Option<Object>, resource_version: &str) {
        let mut working_copy = lock(&self.working_copy);
        let changed = match object {
            Some(object) => working_copy.batch.insert(object),
            None => working_copy.batch.remove(key),
        };
        if changed {
            working_copy.is_ahead = true;
            working_copy.changed.insert(key.clone());
        }
        working_copy.delivered.push((key.clone(), resource_version.into()));
    }

    /// Records whether `kind` could be listed. Reviews see that after the next [`Self::publish`].
    pub(super) fn set_access(&self, kind: Kind, access: Access) {
        let WorkingCopy { batch, is_ahead, changed, .. } = &mut *lock(&self.working_copy);
        if batch.set_access(kind, access) {
            *is_ahead = true;
            // Any queue may name an object that was unknown and is now missing, or the reverse.
            changed.extend(batch.snapshot().of_kind(Kind::ClusterQueue).map(Object::key));
        }
    }

    /// Lets reviews and the audit see every change so far.
    pub(super) fn publish(&self) {
        let WorkingCopy { batch, is_ahead, delivered, .. } = &mut *lock(&self.working_copy);
        if std::mem::take(is_ahead) {
            self.published.store(Arc::new(batch.snapshot().clone()));
            self.change.notify_one();
        }
        self.update_freshness(|freshness| {
            for (key, resource_version) in std::mem::take(delivered) {
                freshness.written.delivered(&key, &resource_version);
            }
        });
    }

    /// Records that the watch of `kind` has just heard from the API server, and how many objects it holds.
    pub(super) fn mark_current(&self, kind: Kind, objects: usize, malformed: usize) {
        self.publish();
        self.update_freshness(|freshness| {
            freshness
                .watches
                .insert(kind, WatchHealth { last_heard: Some(Instant::now()), stale: false, objects, malformed });
            if freshness.watches.values().all(|watch| watch.last_heard.is_some()) {
                let _already_synced = self.synced.set(());
            }
        });
    }

    /// Records that the watch of `kind` is down.
    pub(super) fn mark_stale(&self, kind: Kind) {
        self.publish();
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
