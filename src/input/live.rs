//! Reads a live cluster once. It only ever lists and gets.

use std::path::Path;

use anyhow::anyhow;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::Item;
use crate::cli::output::say;
use crate::k8s::annotation;
use crate::kueue::QUEUE_LABEL;
use crate::snapshot::{Key, Kind};
use crate::watch::api::{ApiClient, ApiResource as Resource, Error};
use crate::workload::{KINDS, Role, Workload};

/// An object as kubectl names one: `job/train`, `clusterqueues/batch`, `lq/main`.
#[derive(Debug)]
pub struct Named {
    pub kind: Kind,
    pub name: String,
}

impl Named {
    pub fn parse(text: &str) -> Option<Self> {
        const SHORT: [(&str, &str); 8] = [
            ("cq", "clusterqueue"),
            ("lq", "localqueue"),
            ("queue", "localqueue"),
            ("wl", "workload"),
            ("po", "pod"),
            ("cj", "cronjob"),
            ("sts", "statefulset"),
            ("deploy", "deployment"),
        ];
        let (typed, name) = text.split_once('/')?;
        // `kubectl get -o name` prints `job.batch/train`.
        let typed = typed.split('.').next()?.to_lowercase();
        let typed = SHORT.iter().find(|(short, _)| *short == typed).map_or(typed.as_str(), |(_, long)| long);
        let mut kinds = [Kind::ClusterQueue, Kind::LocalQueue].into_iter().chain(KINDS.iter().map(Kind::Workload));
        let kind = kinds.find(|kind| kind.name().eq_ignore_ascii_case(typed) || kind.plural() == typed)?;
        Some(Self { kind, name: name.to_owned() })
    }
}

pub(super) struct Live {
    cluster: ApiClient,
    url: String,
    runtime: Runtime,
}

impl Live {
    pub fn connect(kubeconfig: Option<&Path>, context: Option<String>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let connected = runtime.block_on(async {
            let config = match kubeconfig {
                Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if options.context.is_some() => Config::from_kubeconfig(&options).await?,
                None => Config::infer().await?,
            };
            anyhow::Ok((config.cluster_url.to_string(), ApiClient(config.try_into()?)))
        });
        // Each of kube's errors already spells out its causes.
        let (url, cluster) = connected.map_err(|error| anyhow!("--cluster needs a working kubeconfig: {error}"))?;
        Ok(Self { cluster, url, runtime })
    }

    /// The context's namespace.
    pub fn default_namespace(&self) -> &str {
        self.cluster.0.default_namespace()
    }

    /// Everything that verdicts rest on.
    pub fn settings(&self) -> anyhow::Result<Vec<Item>> {
        let mut items = Vec::new();
        for kind in Kind::WATCHED.into_iter().chain([Kind::TrainingRuntime, Kind::ClusterTrainingRuntime]) {
            match self.list(kind, None, |_| true) {
                Ok(Some(listed)) => items.extend(listed),
                Ok(None) if kind == Kind::ClusterQueue => say("note", "Kueue is not installed in this cluster"),
                Ok(None) => {}
                // These only refine what is known of a flavor's machines, and many users may not read them.
                Err(error) if is_forbidden(&error) && matches!(kind, Kind::Node | Kind::NodePool) => {
                    say("note", format_args!("you may not list {}, so the webhook may know more", kind.plural()));
                }
                Err(error) => return Err(self.failure(kind, error)),
            }
        }
        Ok(items)
    }

    /// The waiting and running workloads that have a queue or one of our annotations.
    pub fn unfinished_workloads(&self, namespace: Option<&str>) -> anyhow::Result<Vec<Item>> {
        let mut items = Vec::new();
        for kind in KINDS {
            let may_be_ours = |json: &str| json.contains(QUEUE_LABEL) || json.contains(annotation::PREFIX);
            let wanted = |json: &str| (kind.role == Role::Workload || may_be_ours(json)) && !is_finished(json);
            let listed = self.list(Kind::Workload(kind), namespace, wanted);
            items.extend(listed.map_err(|error| self.failure(Kind::Workload(kind), error))?.into_iter().flatten());
        }
        Ok(items)
    }

    /// Every object of any resource, each with its API version. There are none if it is not installed.
    pub fn list_any(
        &self,
        group: &str,
        plural: &str,
        namespace: Option<&str>,
    ) -> anyhow::Result<Vec<(String, String)>> {
        let listed = self.in_any_version_of(group, plural, async |resource| {
            let mut objects = Vec::new();
            let keep = |json: &str| objects.push((resource.api_version.to_string(), json.to_owned()));
            self.cluster.list(resource, namespace, keep).await?;
            Ok(objects)
        });
        Ok(listed.map_err(|error| self.failure_of(plural, error))?.unwrap_or_default())
    }

    /// The workload that controls this one, if there is one.
    pub fn owner_of(&self, item: &Item) -> anyhow::Result<Option<Item>> {
        let child = item.workload().and_then(|(kind, json)| Workload::parse(kind, json, "", |_, _| None).ok());
        match child.as_ref().and_then(Workload::controller) {
            Some((kind, owner)) => {
                self.get(&Key::new(Kind::Workload(kind), item.object.namespace.as_deref(), &owner.name))
            }
            None => Ok(None),
        }
    }

    pub fn get(&self, key: &Key) -> anyhow::Result<Option<Item>> {
        let (kind, namespace, name) = (key.kind, key.namespace.as_deref(), &key.name);
        let found = self.in_any_version(kind, async |resource| self.cluster.get(resource, namespace, name).await);
        Ok(found.map_err(|error| self.failure(kind, error))?.flatten().map(|json| Item::parse(kind, &json)))
    }

    /// None if the kind is not installed.
    fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Vec<Item>>, Error> {
        self.in_any_version(kind, async |resource| {
            let mut items = Vec::new();
            let keep = |json: &str| items.extend(wanted(json).then(|| Item::parse(kind, &typed(kind, resource, json))));
            self.cluster.list(resource, namespace, keep).await?;
            Ok(items)
        })
    }

    /// Tries each served version in turn: with Kueue down, only the stored one can be read.
    fn in_any_version<T>(
        &self,
        kind: Kind,
        read: impl AsyncFn(&Resource) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.in_any_version_of(kind.group(), kind.plural(), read)
    }

    fn in_any_version_of<T>(
        &self,
        group: &str,
        plural: &str,
        read: impl AsyncFn(&Resource) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.runtime.block_on(async {
            let mut failure = None;
            for resource in self.cluster.discover(group, plural).await? {
                match read(&resource).await {
                    Ok(answer) => return Ok(Some(answer)),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            failure.map_or(Ok(None), Err)
        })
    }

    fn failure(&self, kind: Kind, error: Error) -> anyhow::Error {
        self.failure_of(kind.plural(), error)
    }

    fn failure_of(&self, plural: &str, error: Error) -> anyhow::Error {
        let cause = error.status().map(|status| status.message.clone());
        let cause = cause.unwrap_or_else(|| anyhow!(error).root_cause().to_string());
        anyhow!("could not read {plural} from {}: {cause}", self.url)
    }
}

fn is_forbidden(error: &Error) -> bool {
    error.status().is_some_and(|status| status.code == 403)
}

/// A list leaves `apiVersion` and `kind` out of the items of a built-in kind, where they would come first.
fn typed(kind: Kind, resource: &Resource, json: &str) -> String {
    match json.strip_prefix(r#"{"metadata""#) {
        Some(rest) => format!(r#"{{"apiVersion":"{}","kind":"{}","metadata"{rest}"#, resource.api_version, kind.name()),
        None => json.to_owned(),
    }
}

/// Whether a workload of any kind has ended or is being deleted.
pub(super) fn is_finished(json: &str) -> bool {
    const ENDS: [&str; 5] = ["Complete", "Completed", "Succeeded", "Failed", "Finished"];
    let Ok(object) = serde_json::from_str::<Value>(json) else { return false };
    let status = &object["status"];
    let conditions = status["conditions"].as_array().into_iter().flatten();
    let reached = conditions.filter(|condition| condition["status"] == "True").map(|condition| &condition["type"]);
    // Pods and AppWrappers have a phase; RayJobs and SparkApplications each have a field of their own.
    let states = [&status["phase"], &status["jobDeploymentStatus"], &status["applicationState"]["state"]];
    let is_end = |state: &str| ENDS.iter().any(|end| end.eq_ignore_ascii_case(state));
    object["metadata"]["deletionTimestamp"].is_string() || reached.chain(states).filter_map(Value::as_str).any(is_end)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_are_named_as_kubectl_names_them() {
        let kind = |text| Named::parse(text).map(|named| named.kind.name());
        for text in ["job/a", "Job/a", "jobs/a", "job.batch/a"] {
            assert_eq!(kind(text), Some("Job"), "{text}");
        }
        assert_eq!(kind("cq/a"), Some("ClusterQueue"));
        assert_eq!(kind("manifests/a.yaml"), None);
    }

    #[test]
    fn each_kind_has_its_own_way_to_end() {
        let finished = |status: Value| is_finished(&json!({"status": status}).to_string());
        assert!(finished(json!({"conditions": [{"type": "Complete", "status": "True"}]})));
        assert!(finished(json!({"phase": "Succeeded"})));
        assert!(finished(json!({"jobDeploymentStatus": "Failed"})));
        assert!(finished(json!({"applicationState": {"state": "COMPLETED"}})));
        assert!(!finished(json!({"conditions": [{"type": "Failed", "status": "False"}], "phase": "Running"})));
        assert!(!finished(json!(null)));
    }
}
