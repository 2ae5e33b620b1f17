//! What the offline commands work on: the objects in files, over those of a live cluster if one is asked for.

mod item;
mod live;
mod pods;
mod schema;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

pub use item::{Content, Item};
use live::Live;
pub use live::Named;
pub use pods::PodSource;

use crate::cli::COULD_NOT_RUN;
use crate::cli::options::EngineArgs;
use crate::cli::output::say;
use crate::manifest::{self, Cause, Origin};
use crate::snapshot::{Key, Snapshot};

#[derive(Debug, clap::Args)]
pub struct InputArgs {
    /// A YAML or JSON file, a folder of them, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "cluster")]
    pub paths: Vec<PathBuf>,
    /// Read the live cluster's objects beneath the files; with no PATH, work on the cluster itself
    #[arg(long)]
    pub cluster: bool,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", requires = "cluster")]
    context: Option<String>,
    /// The kubeconfig file to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", requires = "cluster")]
    kubeconfig: Option<PathBuf>,
    /// The namespace of objects that name none; with no PATH, the only one to look in
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    pub engine: EngineArgs,
}

pub struct Input {
    /// Everything, with the files' objects over the cluster's, and a later definition over an earlier one.
    pub snapshot: Snapshot,
    /// What the command is to work on, in the order read: the files' objects, or with no PATH the cluster's.
    pub items: Vec<Item>,
    /// The files that could not be read. They have been reported on standard error.
    pub errors: Vec<manifest::Error>,
    /// The live cluster before the files were laid over it.
    pub live_snapshot: Option<Snapshot>,
}

impl InputArgs {
    pub fn load(&self) -> anyhow::Result<Input> {
        self.load_with(&self.paths, &[])
    }

    /// Works on the objects that are `named`, else on those in `paths`, else on the whole cluster.
    pub fn load_with(&self, paths: &[PathBuf], named: &[Named]) -> anyhow::Result<Input> {
        let mut input = Input { snapshot: self.engine.snapshot()?, items: vec![], errors: vec![], live_snapshot: None };
        let connect = || Live::connect(self.kubeconfig.as_deref(), self.context.clone());
        let live = self.cluster.then(connect).transpose()?;
        let chosen = self.namespace.as_deref();
        let namespace = chosen.or(live.as_ref().map(Live::default_namespace)).unwrap_or("default");
        if let Some(live) = &live {
            let is_subject = paths.is_empty() && named.is_empty();
            let workloads = if is_subject { live.unfinished_workloads(chosen)? } else { Vec::new() };
            for item in live.settings()?.into_iter().chain(workloads) {
                item.add_to(&mut input.snapshot);
                let is_elsewhere = chosen.zip(item.object.namespace.as_deref()).is_some_and(|(ours, its)| ours != its);
                input.items.extend((is_subject && !is_elsewhere).then_some(item));
            }
            input.live_snapshot = Some(input.snapshot.clone());
        }
        input.read_files(paths, namespace);
        if !named.is_empty() {
            let pick = |named| input.pick(named, namespace, live.as_ref());
            input.items = named.iter().map(pick).collect::<anyhow::Result<_>>()?;
        }
        Ok(input)
    }
}

impl Input {
    fn read_files(&mut self, paths: &[PathBuf], namespace: &str) {
        let mut templates = Vec::new();
        self.errors = manifest::read(paths, |document| {
            let origin = document.origin.clone();
            let Some(item) = Item::of_document(document, namespace) else { return };
            match item.placeholder() {
                Some(field) => templates.push((origin, field)),
                None => {
                    item.add_to(&mut self.snapshot);
                    self.items.push(item);
                }
            }
        });
        let templates = manifest::locate(&templates.iter().map(|(origin, field)| (origin, field)).collect::<Vec<_>>());
        let templates = templates.into_iter().map(|at| (at.file, Some(at.line)));
        self.errors.extend(templates.map(|(file, line)| manifest::Error { file, line, cause: Cause::Template }));
        self.errors.iter().for_each(|error| say("error", error));
        self.note_redefinitions();
    }

    /// The object of that name in the files, else in the cluster.
    fn pick(&mut self, Named { kind, name }: &Named, namespace: &str, live: Option<&Live>) -> anyhow::Result<Item> {
        let key = Key::new(*kind, Some(namespace), name);
        if let Some(item) = self.items.iter().rfind(|item| item.object == key.reference()) {
            return Ok(item.clone());
        }
        let hint = if kind.is_namespaced() { "; -n names another namespace" } else { "" };
        let live = live.with_context(|| format!("no file has {key}; --cluster looks in the cluster{hint}"))?;
        let item = live.get(&key)?.with_context(|| format!("the cluster has no {key}{hint}"))?;
        if let Some(owner) = live.owner_of(&item)? {
            owner.add_to(&mut self.snapshot);
        }
        Ok(item)
    }

    fn note_redefinitions(&self) {
        let mut latest: HashMap<_, (&Item, &Origin)> = HashMap::new();
        for item in self.items.iter().filter(|item| matches!(item.content, Content::Config(_))) {
            if let Some(origin) = &item.origin
                && let Some((earlier, at)) = latest.insert(&item.object, (item, origin))
                && earlier.content != item.content
            {
                let object = &item.object;
                say("note", format_args!("{object} at {origin} replaces the one at {at} for the objects that use it"));
            }
        }
    }

    /// 2 if a file could not be read, since the verdict is then incomplete; else 1 if something is `refused`.
    pub fn status(&self, refused: bool) -> ExitCode {
        ExitCode::from(if self.errors.is_empty() { refused.into() } else { COULD_NOT_RUN })
    }
}
