//! Where a reflector puts what it hears.

use std::hash::Hash;
use std::time::Duration;

use super::Cache;
use super::api::{ApiResource, Scope};
use crate::k8s::ParseError;
use crate::snapshot::{Access, Key, Kind, Object};

/// Keeps what is needed of the objects that a [`super::Reflector`] follows.
pub trait Store: Send + Sync + 'static {
    /// What tells one object from another. The reflector holds one for each stored object.
    type Key: Clone + Eq + Hash + Send + Sync;

    /// How often to look for a CRD that is not installed.
    const ABSENT_POLL: Duration;

    fn scope(&self, kind: Kind) -> Scope;

    fn key(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Self::Key;

    /// Stores an object, or removes it if `json` is `None`. An object that cannot be read is removed too, because
    /// skipping it would leave an earlier version in force. A store may keep the change from its readers until it is told
    /// to publish, or the kind is next marked current or stale.
    fn put(&self, key: &Self::Key, json: Option<&str>, resource_version: &str) -> Result<(), ParseError>;

    /// Lets readers see all that has been put, at the end of a list.
    fn publish(&self) {}

    /// Records that the watch of `kind` has just heard from the API server, and how many objects it holds.
    fn mark_current(&self, kind: Kind, objects: usize, malformed: usize);

    /// Records that the watch of `kind` is down.
    fn mark_stale(&self, kind: Kind);

    /// Records whether `kind` could be listed.
    fn set_access(&self, _kind: Kind, _access: Access) {}

    /// Records the API version at which `kind` was listed, or that it is not installed.
    fn set_resource(&self, _kind: Kind, _resource: Option<ApiResource>) {}
}

impl Store for Cache {
    type Key = Key;

    const ABSENT_POLL: Duration = Duration::from_secs(5);

    fn scope(&self, kind: Kind) -> Scope {
        match kind {
            Kind::Configuration => Scope::only(&self.view().0.settings().kueue_config),
            _ => Scope::default(),
        }
    }

    fn key(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Key {
        Key::new(kind, namespace, name)
    }

    fn put(&self, key: &Key, json: Option<&str>, resource_version: &str) -> Result<(), ParseError> {
        let (object, outcome) = match json.map(|json| Object::parse(key.kind, json)).transpose() {
            Ok(object) => (object, Ok(())),
            Err(error) => (None, Err(error)),
        };
        self.apply(key, object, resource_version);
        outcome
    }

    fn publish(&self) {
        Cache::publish(self);
    }

    fn mark_current(&self, kind: Kind, objects: usize, malformed: usize) {
        Cache::mark_current(self, kind, objects, malformed);
    }

    fn mark_stale(&self, kind: Kind) {
        Cache::mark_stale(self, kind);
    }

    fn set_access(&self, kind: Kind, access: Access) {
        Cache::set_access(self, kind, access);
    }

    fn set_resource(&self, kind: Kind, resource: Option<ApiResource>) {
        Cache::set_resource(self, kind, resource);
    }
}
