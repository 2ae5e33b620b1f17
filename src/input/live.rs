//! Reads a live cluster once. It only ever lists and gets.

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use tokio::runtime::Runtime;

use super::item::usable;
use super::{ClusterOptions, Item, Notices, PodSource, json};
use crate::kueue;
use crate::snapshot::{Access, ConfigMapName, Key, Kind, Snapshot};
use crate::text::listed;
use crate::watch::api::{self, ApiClient, ApiResource};
use crate::workload::{KINDS, Role, Workload};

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
        Ok(Self { client, url, runtime })
    }

    /// Returns the namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.0.default_namespace()
    }

    /// Lists the queues, the flavors and everything else that verdicts depend on, and records in `cluster` which kinds
    /// could be listed.
    pub fn configuration(&self, cluster: &mut Snapshot, notices: &mut Notices) -> Result<Vec<Item>, Error> {
        let (mut items, mut forbidden) = (Vec::new(), Vec::new());
        for kind in Kind::WATCHED.into_iter().chain([Kind::TrainingRuntime, Kind::ClusterTrainingRuntime]) {
            if kind == Kind::Configuration {
                items.extend(self.kueue_configuration(&cluster.settings().kueue_config, notices));
                continue;
            }
            let mut access = Access::Listed;
            match self.list(kind.group(), kind.plural(), None, |_, json| Some(Item::parse(kind, json))) {
                Ok(Some(listed)) => items.extend(listed.into_iter().filter_map(|read| usable(kind, read, notices))),
                Ok(None) if kind == Kind::ClusterQueue => notices.note("Kueue is not installed in this cluster"),
                Ok(None) => {}
                // Verdicts can do without these kinds, and many users may not list them.
                Err(error)
                    if error.is_forbidden() && (kind.is_optional() || matches!(kind, Kind::Node | Kind::NodePool)) =>
                {
                    access = Access::Unreadable;
                    forbidden.push(kind.plural());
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
            notices.note(format_args!("you may not list {}, so the webhook may know more", listed(forbidden, "or")));
        }
        Ok(items)
    }

    /// Gets the ConfigMap with Kueue's Configuration. Where there is none to be had, the loader says what is assumed.
    fn kueue_configuration(&self, config_map: &ConfigMapName, notices: &mut Notices) -> Option<Item> {
        let kind = Kind::Configuration;
        let found = self.in_any_version(kind.group(), kind.plural(), async |resource| {
            self.client.get(resource, Some(&config_map.namespace), &config_map.name).await
        });
        usable(kind, Item::parse(kind, &found.ok().flatten().flatten()?), notices)
    }

    /// Lists the waiting and running workloads that have a queue or one of our annotations.
    pub fn unfinished_workloads(&self, namespace: Option<&str>) -> Result<Vec<Item>, Error> {
        let mut items = Vec::new();
        for kind in KINDS {
            let listed = self.list(kind.group, kind.plural, namespace, |api_version, json| {
                let mut object = json::tree(json);
                // An object that is too deep for a tree is kept, since nothing shows that it needs no check.
                if object.is_null() {
                    return Some(Item::parse(Kind::Workload(kind), json).0);
                }
                let is_ours = kind.role == Role::Workload || json::has_queue_or_our_annotation(&object);
                if !is_ours || json::is_finished(&object) {
                    return None;
                }
                json::add_type(&mut object, api_version, kind.name);
                Some(Item::parse(Kind::Workload(kind), &object.to_string()).0)
            });
            items.extend(listed.map_err(|error| self.failure(kind.plural, &error))?.unwrap_or_default());
        }
        Ok(items)
    }

    /// Lists what a plan counts. Pods stand for whatever made them, and Kueue's Workloads for the jobs that still wait.
    /// DaemonSets are read from every namespace, since all of them take room on the nodes.
    pub fn pod_sources(&self, namespace: Option<&str>) -> Result<Vec<PodSource>, Error> {
        let resources = [
            ("apps", "daemonsets", "DaemonSet", None),
            ("", "pods", "Pod", namespace),
            (kueue::GROUP, "workloads", "Workload", namespace),
        ];
        let mut sources = Vec::new();
        for (group, plural, kind, namespace) in resources {
            let listed = self.list(group, plural, namespace, |api_version, json| {
                PodSource::new(api_version, kind, json.to_owned(), None)
            });
            sources.extend(listed.map_err(|error| self.failure(plural, &error))?.unwrap_or_default());
        }
        Ok(sources)
    }

    /// Gets the workload that controls `item`, if there is one.
    pub fn owner_of(&self, item: &Item) -> Result<Option<Item>, Error> {
        let child = item.workload().and_then(|(kind, json)| Workload::parse(kind, json, "", |_, _| None).ok());
        let Some((kind, owner)) = child.as_ref().and_then(Workload::controller) else { return Ok(None) };
        self.get(&Key::new(Kind::Workload(kind), item.object.namespace.as_deref(), &owner.name))
    }

    pub fn get(&self, key: &Key) -> Result<Option<Item>, Error> {
        let kind = key.kind;
        let found = self.in_any_version(kind.group(), kind.plural(), async |resource| {
            self.client.get(resource, key.namespace.as_deref(), &key.name).await
        });
        let json = found.map_err(|error| self.failure(kind.plural(), &error))?.flatten();
        Ok(json.map(|json| Item::parse(kind, &json).0))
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
        self.in_any_version(group, plural, async |resource| {
            let mut kept = Vec::new();
            self.client.list(resource, namespace, |json| kept.extend(read(&resource.api_version, json))).await?;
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
        self.runtime.block_on(async {
            let versions = self.client.discover(group, plural).await?;
            api::try_each_version(versions, |resource| async move { read(&resource).await }).await
        })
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
