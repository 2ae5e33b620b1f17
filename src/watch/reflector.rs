//! Keeps one kind current in a store: find its version, list it, watch it, and start again when any of that fails.
//!
//! kube's `watcher` is not used because it reconnects without saying so, and a review has to know when the cache is
//! out of date.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::api::{ApiResource, Error, Scope, try_each_version};
use super::{ApiClient, Backoff, Store};
use crate::k8s::Name;
use crate::snapshot::{Access, Kind};
use crate::telemetry::logs::LastFailure;
use crate::telemetry::{Metrics, causes};

/// Each watch is asked to end after this long, so a watch that is still open [`GRACE`] later is dead.
const WATCH_LENGTH: Duration = Duration::from_secs(30);
const GRACE: Duration = Duration::from_secs(10);
/// The bounds of the delay before a failed list or watch is tried again.
const SHORTEST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// One line of a watch.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// The part that every stored object has, however malformed the rest of it is.
#[derive(Deserialize)]
pub(super) struct Stored {
    pub metadata: StoredMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StoredMetadata {
    name: Name,
    namespace: Option<Name>,
    pub resource_version: Name,
}

/// The task that follows one kind.
pub struct Reflector<S: Store> {
    kind: Kind,
    scope: Scope,
    client: ApiClient,
    store: Arc<S>,
    /// The API version being followed, or `None` while the kind is not installed.
    resource: Option<ApiResource>,
    /// The resource version that a watch can resume from, or `None` if the kind has to be listed first.
    position: Option<Name>,
    /// Every stored object of the kind, including the malformed ones.
    keys: HashSet<S::Key>,
    malformed: HashSet<S::Key>,
    failure: LastFailure,
    /// What came of the last attempt to list the kind, or `None` before the first has ended.
    access: Option<Access>,
    /// Whether the log already says that the server does without Kueue's Configuration.
    assumes_defaults: bool,
    backoff: Backoff,
}

impl<S: Store> Reflector<S> {
    pub fn new(kind: Kind, client: ApiClient, store: Arc<S>) -> Self {
        Self {
            kind,
            scope: store.scope(kind),
            client,
            store,
            resource: None,
            position: None,
            keys: HashSet::new(),
            malformed: HashSet::new(),
            failure: LastFailure::default(),
            access: None,
            assumes_defaults: false,
            backoff: Backoff::new(SHORTEST_RETRY, LONGEST_RETRY),
        }
    }

    /// Follows the kind for ever.
    pub async fn run(mut self, metrics: Arc<Metrics>) {
        loop {
            let outcome = self.follow().await;
            // A role may allow a list and no watch. Readiness does not wait for that of an optional kind.
            if self.kind.is_optional() && self.access.is_some() && outcome.as_ref().is_err_and(Error::is_forbidden) {
                self.store.mark_current(self.kind, self.keys.len(), self.malformed.len());
            }
            self.store.mark_stale(self.kind);
            if let Err(error) = outcome {
                // An answer such as "410 Gone" rules out resuming; a broken connection does not.
                if error.status().is_some() {
                    self.position = None;
                }
                metrics.watch_errors(self.kind.name()).inc();
                if let Some(error) = self.failure.record(&error) {
                    tracing::warn!(kind = self.kind.name(), error, "watch failed; retrying");
                }
            }
            sleep(self.backoff.next_delay()).await;
        }
    }

    /// Catches up, then renews the watch each time that it runs its full length. Returns `Ok` when the API server ends
    /// a watch early, as it does when it stops or a CRD changes.
    async fn follow(&mut self) -> Result<(), Error> {
        let resource = loop {
            match self.catch_up().await? {
                Some(resource) => break resource,
                None => {
                    self.mark_current();
                    sleep(S::ABSENT_POLL).await;
                }
            }
        };
        loop {
            let started = Instant::now();
            timeout_at(started + WATCH_LENGTH + GRACE, self.watch(&resource)).await??;
            if started.elapsed() < WATCH_LENGTH - Duration::from_secs(1) {
                return Ok(());
            }
            self.backoff.reset();
        }
    }

    /// Chooses a version, and lists it unless the last watch can be resumed. `None` means that the kind is not served.
    async fn catch_up(&mut self) -> Result<Option<ApiResource>, Error> {
        let (listed, access) = match self.list_unless_resumable().await {
            Ok(listed) => (listed, Access::Listed),
            Err(error) if self.does_without(&error) => {
                if self.access != Some(Access::Unreadable) {
                    let (kind, error) = (self.kind.name(), causes(&error));
                    tracing::warn!(kind, error, "may not list; update the ClusterRole for fuller checks");
                }
                (None, Access::Unreadable)
            }
            Err(error) => return Err(error),
        };
        self.access = Some(access);
        self.store.set_access(self.kind, access);
        if listed.is_none() {
            self.keep_only(&HashSet::new());
        }
        self.store.publish();
        self.use_resource(listed.clone());
        Ok(listed)
    }

    /// Whether the server goes on as if it knew nothing of the kind. It does for an optional kind that it may not list.
    /// Nor does readiness wait for a background kind that the API server fails to list, though once such a kind has been
    /// listed, a failure leaves its objects in place.
    fn does_without(&self, error: &Error) -> bool {
        let is_unlisted_background = self.kind.is_background() && self.access != Some(Access::Listed);
        (error.is_forbidden() && self.kind.is_optional()) || (error.status().is_some() && is_unlisted_background)
    }

    async fn list_unless_resumable(&mut self) -> Result<Option<ApiResource>, Error> {
        let mut served = self.client.discover(self.kind.group(), self.kind.plural()).await?;
        if self.position.is_some() && served.first() == self.resource.as_ref() {
            return Ok(self.resource.clone());
        }
        // A starting API server can leave a CRD out of discovery, and believing that would drop every baseline.
        // So the kind counts as removed only if the version last followed cannot be listed either.
        if served.is_empty() {
            served.extend(self.resource.clone());
        }
        self.position = None;
        // The attempts run one after another. The lock only lets each of them borrow the reflector in its turn.
        let reflector = &Mutex::new(&mut *self);
        let list = |resource| async move { reflector.lock().await.list(&resource).await.map(|()| resource) };
        match try_each_version(served, list).await {
            Err(error) if error.is_not_found() => Ok(None),
            listed => listed,
        }
    }

    fn use_resource(&mut self, resource: Option<ApiResource>) {
        if resource != self.resource {
            match &resource {
                Some(ApiResource { api_version, .. }) => {
                    tracing::info!(kind = self.kind.name(), api_version, "watching")
                }
                None => tracing::info!(kind = self.kind.name(), "no longer installed"),
            }
            self.store.set_resource(self.kind, resource.clone());
            self.resource = resource;
        }
    }

    async fn list(&mut self, resource: &ApiResource) -> Result<(), Error> {
        let mut listed = HashSet::new();
        let (client, scope) = (self.client.clone(), self.scope.clone());
        let each = |json: &str| {
            if let Ok(Stored { metadata }) = serde_json::from_str(json) {
                listed.insert(self.key(&metadata));
                self.put(&metadata, json);
            }
        };
        self.position = Some(client.list_in(resource, &scope, each).await?.into());
        self.keep_only(&listed);
        Ok(())
    }

    async fn watch(&mut self, resource: &ApiResource) -> Result<(), Error> {
        let from = self.position.clone().unwrap_or_default();
        let mut lines = pin!(self.client.watch(resource, &self.scope, &from, WATCH_LENGTH).await?);
        self.mark_current();
        while let Some(line) = lines.try_next().await? {
            let event: Event<'_> = serde_json::from_str(&line)?;
            let json = event.object.get();
            if event.r#type == "ERROR" {
                return Err(kube::Error::Api(serde_json::from_str(json)?).into());
            }
            let Stored { metadata } = serde_json::from_str(json)?;
            match event.r#type {
                "ADDED" | "MODIFIED" => self.put(&metadata, json),
                "DELETED" => self.remove(&self.key(&metadata), &metadata.resource_version),
                _bookmark => {}
            }
            self.position = Some(metadata.resource_version);
            self.mark_current();
        }
        Ok(())
    }

    fn key(&self, metadata: &StoredMetadata) -> S::Key {
        self.store.key(self.kind, metadata.namespace.as_deref(), &metadata.name)
    }

    /// Puts an object in the store. One that cannot be read is counted, and logged the first time.
    fn put(&mut self, metadata: &StoredMetadata, json: &str) {
        let key = self.key(metadata);
        match self.store.put(&key, Some(json), &metadata.resource_version) {
            Ok(()) => {
                self.malformed.remove(&key);
            }
            Err(error) => {
                let newly_malformed = self.malformed.insert(key.clone());
                if newly_malformed {
                    let (kind, namespace, name) =
                        (self.kind.name(), metadata.namespace.as_deref(), metadata.name.as_str());
                    tracing::warn!(kind, namespace, name, %error, "ignoring an object that cannot be read");
                }
            }
        }
        self.keys.insert(key);
    }

    fn remove(&mut self, key: &S::Key, resource_version: &str) {
        self.keys.remove(key);
        self.malformed.remove(key);
        let _nothing_to_read = self.store.put(key, None, resource_version);
    }

    /// Removes every object that is not in `listed`, since it was deleted while no watch was open.
    fn keep_only(&mut self, listed: &HashSet<S::Key>) {
        for key in &(&self.keys - listed) {
            self.remove(key, "");
        }
    }

    fn mark_current(&mut self) {
        self.store.mark_current(self.kind, self.keys.len(), self.malformed.len());
        if self.failure.clear() {
            tracing::info!(kind = self.kind.name(), "watch recovered");
        }
        if self.kind == Kind::Configuration {
            self.log_assumed_defaults();
        }
    }

    /// Says when the server starts to do without Kueue's Configuration, and when it has it again.
    fn log_assumed_defaults(&mut self) {
        let assumes_defaults = self.keys.len() == self.malformed.len();
        if assumes_defaults == std::mem::replace(&mut self.assumes_defaults, assumes_defaults) {
            return;
        }
        let config_map = self.scope.only.as_ref().map(ToString::to_string);
        if assumes_defaults {
            tracing::warn!(config_map, "cannot read Kueue's Configuration; assuming its defaults, see --kueue-config");
        } else {
            tracing::info!(config_map, "read Kueue's Configuration");
        }
    }
}
