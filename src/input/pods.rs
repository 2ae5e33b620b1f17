//! The input of `plan`: everything that makes pods, with the kinds that no verdict depends on.

use std::path::PathBuf;

use super::live::{Live, is_finished};
use super::{Content, InputArgs, Item};
use crate::cli::output::say;
use crate::k8s::Name;
use crate::kueue;
use crate::manifest::{self, Document, Source};
use crate::snapshot::Snapshot;
use crate::workload::WorkloadKind;

/// Built-in kinds that keep a template and a count where a Deployment does.
const LIKE_DEPLOYMENT: [(&str, &str); 3] =
    [("apps/v1", "DaemonSet"), ("apps/v1", "ReplicaSet"), ("v1", "ReplicationController")];

/// An unfinished object that has pods, or is one.
pub struct PodSource {
    pub kind: Name,
    /// The kind whose layout it has.
    pub layout: &'static WorkloadKind,
    pub json: String,
    /// The file and line, or None for an object of the live cluster.
    pub origin: Option<String>,
}

pub struct PodSources {
    pub snapshot: Snapshot,
    /// The cluster's first, then the files' in the order read.
    pub all: Vec<PodSource>,
    /// For objects that name none.
    pub namespace: String,
}

impl PodSources {
    fn add(&mut self, api_version: &str, kind: &str, json: String, origin: Option<String>) {
        let like_deployment =
            || WorkloadKind::of("apps/v1", "Deployment").filter(|_| LIKE_DEPLOYMENT.contains(&(api_version, kind)));
        match WorkloadKind::of(api_version, kind).or_else(like_deployment) {
            Some(layout) if !is_finished(&json) => self.all.push(PodSource { kind: kind.into(), layout, json, origin }),
            _ => {}
        }
    }

    fn add_document(&mut self, document: Document) {
        let item = Item::of_document(document.clone(), &self.namespace);
        match &item {
            Some(setting @ Item { content: Content::Config(_), .. }) => setting.add_to(&mut self.snapshot),
            _ => {
                let Document { api_version, kind, json, origin } = document;
                let known = item.is_some() || LIKE_DEPLOYMENT.iter().any(|(_, name)| *name == kind);
                if !known && json.contains(r#""containers":["#) {
                    say("note", format_args!("{origin}: the pods of the unknown kind {kind} are not counted"));
                }
                self.add(&api_version, &kind, json, Some(origin.to_string()));
            }
        }
    }
}

impl InputArgs {
    /// Reads `paths` and `texts` over the live cluster, if that is asked for. There, the Pods stand for whatever made
    /// them, and Kueue's Workloads for what is still waiting.
    pub fn load_pod_sources(&self, paths: &[PathBuf], texts: Vec<Source>) -> anyhow::Result<PodSources> {
        let namespace = self.namespace.clone().unwrap_or("default".to_owned());
        let mut sources = PodSources { snapshot: self.engine.snapshot()?, all: Vec::new(), namespace };
        if self.cluster {
            let live = Live::connect(self.kubeconfig.as_deref(), self.context.clone())?;
            sources.namespace = self.namespace.clone().unwrap_or(live.default_namespace().to_owned());
            for setting in live.settings()? {
                setting.add_to(&mut sources.snapshot);
            }
            let only = self.namespace.as_deref();
            let lists = [
                ("apps", "daemonsets", "DaemonSet", None),
                ("", "pods", "Pod", only),
                (kueue::GROUP, "workloads", "Workload", only),
            ];
            for (group, plural, kind, namespace) in lists {
                for (api_version, json) in live.list_any(group, plural, namespace)? {
                    sources.add(&api_version, kind, json, None);
                }
            }
        }
        let mut errors = manifest::read(paths, |document| sources.add_document(document));
        errors.extend(
            texts.into_iter().filter_map(|text| manifest::parse(text, |document| sources.add_document(document)).err()),
        );
        // A plan for some of the pods would look like a plan for all of them.
        let Some(last) = errors.pop() else { return Ok(sources) };
        errors.iter().for_each(|error| say("error", error));
        Err(anyhow::anyhow!("{last}"))
    }
}
