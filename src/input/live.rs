//! Reads a live cluster once. It only ever lists and gets.

mod stored;
mod trimmed;
mod work;

use std::cell::RefCell;
use std::collections::HashMap;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use tokio::runtime::Runtime;

use super::item::usable;
use super::{ClusterOptions, Item, Notices, progress};
use crate::activity::{Activity, Coverage, QueueUse};
use crate::snapshot::{Access, ConfigMapName, Key, Kind, Snapshot};
use crate::text::listed;
use crate::watch::api::{self, ApiClient, ApiGroup, ApiResource};
use crate::workload::Workload;

/// Why the cluster could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runtime(#[from] std::io::Error),
    /// Each of kube's errors already spells out its causes, so it is not given as a source too.
    #[error("--cluster needs a working kubeconfig: {0}")]
    Kubeconfig(Box<dyn std::error::Error + Send + Sync>),
    #[error("could not read {plural} from {url}: {cause}")]
    Request { plural: String, url: String, cause: String },
}

/// A connection to an API server, with blocking calls.
pub(super) struct Live {
    client: ApiClient,
    url: String,
    runtime: Runtime,
    /// The API groups that have been asked about. Kueue's alone has a dozen of the kinds that are read.
    groups: RefCell<HashMap<String, ApiGroup>>,
    /// Set for a command that answers with whatever the user may read. What may not be listed in the whole cluster is
    /// then listed in this namespace, or else done without.
    pub tenant_namespace: Option<String>,
}

impl Live {
    pub fn connect(ClusterOptions { kubeconfig, context }: ClusterOptions) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let connected = runtime.block_on(async {
            let config = match kubeconfig {
                Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if options.context.is_some() => Config::from_kubeconfig(&options).await?,
                None => Config::infer().await?,
            };
            Ok((config.cluster_url.to_string(), ApiClient(config.try_into()?)))
        });
        let (url, client) = connected.map_err(Error::Kubeconfig)?;
        Ok(Self { client, url, runtime, groups: RefCell::default(), tenant_namespace: None })
    }

    /// Returns the namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.0.default_namespace()
    }

    /// Lists the queues, the flavors and everything else that verdicts depend on, and records in `cluster` which kinds
    /// could be listed. `activity` gets what each ClusterQueue says of its use.
    pub fn configuration(
        &self,
        cluster: &mut Snapshot,
        activity: &mut Activity,
        notices: &mut Notices,
    ) -> Result<Vec<Item>, Error> {
        let (mut items, mut forbidden) = (Vec::new(), Vec::new());
        for kind in Kind::WATCHED.into_iter().chain([Kind::TrainingRuntime, Kind::ClusterTrainingRuntime]) {
            if kind == Kind::Configuration {
                items.extend(self.kueue_configuration(&cluster.settings().kueue_config, notices));
                continue;
            }
            let mut access = Access::Listed;
            let read = |_: &str, json: &str| {
                let queue_use = if kind == Kind::ClusterQueue { QueueUse::parse(json).ok().flatten() } else { None };
                Some((Item::parse(kind, json), queue_use))
            };
            match self.list_permitted(kind, None, read) {
                Ok((Some(listed), _)) => {
                    for (read, queue_use) in listed {
                        queue_use.into_iter().for_each(|used| activity.set_queue_use(read.0.object.name.clone(), used));
                        items.extend(usable(kind, read, notices));
                    }
                }
                Ok((None, _)) if kind == Kind::ClusterQueue => notices.note("Kueue is not installed in this cluster"),
                Ok((None, _)) => {}
                Err(error) if error.is_forbidden() && self.may_do_without(kind) => {
                    access = Access::Unreadable;
                    match self.tenant_namespace.as_deref().filter(|_| kind == Kind::Namespace) {
                        Some(own) if let Some(item) = self.get_if_permitted(&Key::new(kind, None, own))? => {
                            items.push(item)
                        }
                        _ => forbidden.push(kind.plural()),
                    }
                }
                Err(error) if kind.is_background() => {
                    access = Access::Unreadable;
                    notices.note(format_args!("{}; going on without them", self.failure(kind.plural(), &error)));
                }
                Err(error) => return Err(self.failure(kind.plural(), &error)),
            }
            cluster.set_access(kind, access);
        }
        if !forbidden.is_empty() {
            notices.note(format_args!(
                "you may not list {}, so the webhook's verdicts may differ from these",
                listed(forbidden, "or")
            ));
        }
        Ok(items)
    }

    /// Verdicts can do without some kinds, which many users may not list. An answer can do without any.
    fn may_do_without(&self, kind: Kind) -> bool {
        kind.is_optional() || matches!(kind, Kind::Node | Kind::NodePool) || self.tenant_namespace.is_some()
    }

    /// Gets the ConfigMap with Kueue's Configuration. Where there is none to be had, the loader says what is assumed.
    fn kueue_configuration(&self, config_map: &ConfigMapName, notices: &mut Notices) -> Option<Item> {
        let kind = Kind::Configuration;
        let found = self.in_any_version(kind.group(), kind.plural(), async |resource| {
            self.client.get(resource, Some(&config_map.namespace), &config_map.name).await
        });
        usable(kind, Item::parse(kind, &found.ok().flatten().flatten()?), notices)
    }

    /// Gets the workload that controls `item`, if there is one.
    pub fn owner_of(&self, item: &Item) -> Result<Option<Item>, Error> {
        let child = item.workload().and_then(|(kind, json)| Workload::parse(kind, json, "", |_, _| None).ok());
        let Some((kind, owner)) = child.as_ref().and_then(Workload::controller) else { return Ok(None) };
        self.get(&Key::new(Kind::Workload(kind), item.object.namespace.as_deref(), &owner.name))
    }

    pub fn get(&self, key: &Key) -> Result<Option<Item>, Error> {
        self.try_get(key).map_err(|error| self.failure(key.kind.plural(), &error))
    }

    /// Gets an object that can be done without. One that the user may not read counts as absent.
    pub fn get_if_permitted(&self, key: &Key) -> Result<Option<Item>, Error> {
        match self.try_get(key) {
            Err(error) if error.is_forbidden() => Ok(None),
            found => found.map_err(|error| self.failure(key.kind.plural(), &error)),
        }
    }

    fn try_get(&self, key: &Key) -> Result<Option<Item>, api::Error> {
        let kind = key.kind;
        let found = self.in_any_version(kind.group(), kind.plural(), async |resource| {
            self.client.get(resource, key.namespace.as_deref(), &key.name).await
        });
        Ok(found?.flatten().map(|json| Item::parse(kind, &json).0))
    }

    /// Lists as [`Self::list`] does or, if the whole cluster is closed to a tenant, in the tenant's own namespace.
    fn list_permitted<T>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        read: impl Fn(&str, &str) -> Option<T>,
    ) -> Result<(Option<Vec<T>>, Coverage), api::Error> {
        let own = self.tenant_namespace.as_deref().filter(|_| namespace.is_none() && kind.is_namespaced());
        match (self.list(kind.group(), kind.plural(), namespace, &read), own) {
            (Err(error), Some(own)) if error.is_forbidden() => {
                Ok((self.list(kind.group(), kind.plural(), Some(own), &read)?, Coverage::Namespace(own.into())))
            }
            (listed, _) => Ok((listed?, Coverage::Complete)),
        }
    }

    /// Lists a resource, and keeps what `read` makes of each object's API version and JSON. Returns None if the
    /// resource is not installed.
    fn list<T>(
        &self,
        group: &str,
        plural: &str,
        namespace: Option<&str>,
        read: impl Fn(&str, &str) -> Option<T>,
    ) -> Result<Option<Vec<T>>, api::Error> {
        let step = progress(format!("Reading {plural}"));
        self.in_any_version(group, plural, async |resource| {
            let mut kept = Vec::new();
            let each = |json: &str| {
                step.inc(1);
                kept.extend(read(&resource.api_version, json));
            };
            self.client.list(resource, namespace, each).await?;
            Ok(kept)
        })
    }

    /// Reads a resource at the first of its served versions that answers. Returns None if it is not installed.
    fn in_any_version<T>(
        &self,
        group: &str,
        plural: &str,
        read: impl AsyncFn(&ApiResource) -> Result<T, api::Error>,
    ) -> Result<Option<T>, api::Error> {
        let read = &read;
        if !self.groups.borrow().contains_key(group) {
            let served = self.runtime.block_on(self.client.discover_group(group))?;
            self.groups.borrow_mut().insert(group.to_owned(), served);
        }
        let versions = self.groups.borrow().get(group).map(|served| served.versions_of(plural)).unwrap_or_default();
        self.runtime.block_on(api::try_each_version(versions, |resource| async move { read(&resource).await }))
    }

    /// Words a failed request with the API server's own message or, if it sent none, with the innermost cause.
    fn failure(&self, plural: &str, error: &api::Error) -> Error {
        let mut innermost: &dyn std::error::Error = error;
        while let Some(source) = innermost.source() {
            innermost = source;
        }
        let cause = error.status().map_or_else(|| innermost.to_string(), |status| status.message.clone());
        Error::Request { plural: plural.to_owned(), url: self.url.clone(), cause }
    }
}
