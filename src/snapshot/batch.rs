//! Changing a snapshot, one object at a time or many at once.

use std::sync::Arc;

use imbl::OrdMap;

use super::indexing::Outdated;
use super::{Access, Key, Kind, Object, Snapshot};

/// A snapshot to which many changes are being made. What rests on several objects, such as a flavor's machines, is worked
/// out when the snapshot is next read, and not again for each change.
pub struct Batch {
    snapshot: Snapshot,
    outdated: Outdated,
}

impl Batch {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, outdated: Outdated::default() }
    }

    /// As [`Snapshot::insert`].
    pub fn insert(&mut self, object: Object) -> bool {
        self.snapshot.store(object, &mut self.outdated)
    }

    /// As [`Snapshot::remove`].
    pub fn remove(&mut self, key: &Key) -> bool {
        self.snapshot.discard(key, &mut self.outdated)
    }

    /// As [`Snapshot::set_access`].
    pub fn set_access(&mut self, kind: Kind, access: Access) -> bool {
        self.snapshot.set_access(kind, access)
    }

    /// The snapshot with every change so far.
    pub fn snapshot(&mut self) -> &Snapshot {
        self.snapshot.catch_up(std::mem::take(&mut self.outdated));
        &self.snapshot
    }
}

/// Inserts the objects as one batch. Of two with the same key, the later one stays.
impl Extend<Object> for Snapshot {
    fn extend<I: IntoIterator<Item = Object>>(&mut self, objects: I) {
        let mut outdated = Outdated::default();
        for object in objects {
            self.store(object, &mut outdated);
        }
        self.catch_up(outdated);
    }
}

impl Snapshot {
    /// This snapshot with `object` added or replaced.
    pub fn with(&self, object: Object) -> Self {
        let mut next = self.clone();
        next.insert(object);
        next
    }

    /// Adds or replaces an object. Returns false if nothing that we use has changed, as with a Node's heartbeat.
    pub fn insert(&mut self, object: Object) -> bool {
        let mut outdated = Outdated::default();
        let has_changed = self.store(object, &mut outdated);
        self.catch_up(outdated);
        has_changed
    }

    /// Removes an object. Returns false if there was none.
    pub fn remove(&mut self, key: &Key) -> bool {
        let mut outdated = Outdated::default();
        let has_changed = self.discard(key, &mut outdated);
        self.catch_up(outdated);
        has_changed
    }

    fn store(&mut self, mut object: Object, outdated: &mut Outdated) -> bool {
        let key = object.key();
        if self.get(&key) == Some(&object) {
            return false;
        }
        if let Object::Node(node) = &mut object {
            Arc::make_mut(node).metadata.labels.share_keys(&mut self.label_keys);
        }
        let namespace = self.objects.entry(key.kind).or_default().entry(key.namespace.unwrap_or_default()).or_default();
        let old = namespace.insert(key.name, object.clone());
        self.index(old.as_ref(), Some(&object), outdated);
        true
    }

    fn discard(&mut self, key: &Key, outdated: &mut Outdated) -> bool {
        let namespace = key.namespace.as_deref().unwrap_or_default();
        let Some(namespaces) = self.objects.get_mut(&key.kind) else { return false };
        let Some(old) = namespaces.get_mut(namespace).and_then(|objects| objects.remove(&key.name)) else {
            return false;
        };
        if namespaces.get(namespace).is_some_and(OrdMap::is_empty) {
            namespaces.remove(namespace);
        }
        self.index(Some(&old), None, outdated);
        true
    }
}
