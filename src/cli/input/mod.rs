//! What the offline commands work on: the objects in files, over those of a live cluster if one is asked for.

mod item;
mod live;
mod pods;
mod schema;

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

pub use item::{Content, Item};
use live::Live;
pub use live::Named;
pub use pods::Runner;

use super::COULD_NOT_RUN;
use super::options::EngineArgs;
use crate::finding::printable;
use crate::manifest::{self, Cause, Origin};
use crate::snapshot::Snapshot;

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
    pub beneath: Option<Snapshot>,
}

impl InputArgs {
    pub fn load(&self) -> anyhow::Result<Input> {
        self.load_with(&self.paths, &[])
    }

    /// Works on `paths` and on the live objects that are `named`, or on the whole cluster if there are neither.
    pub fn load_with(&self, paths: &[PathBuf], named: &[Named]) -> anyhow::Result<Input> {
        let mut input = Input { snapshot: self.engine.snapshot()?, items: vec![], errors: vec![], beneath: None };
        let mut namespace = self.namespace.clone();
        if self.cluster {
            let live = Live::connect(self.kubeconfig.as_deref(), self.context.clone())?;
            let namespace = namespace.get_or_insert_with(|| live.default_namespace().to_owned());
            let mut stored = live.settings()?;
            if paths.is_empty() && named.is_empty() {
                stored.extend(live.unfinished_workloads(self.namespace.as_deref())?);
                let elsewhere = |item: &Item| {
                    self.namespace.is_some() && item.object.namespace.as_ref().is_some_and(|own| own != namespace)
                };
                input.items.extend(stored.iter().filter(|item| !elsewhere(item)).cloned());
            }
            for named in named {
                let item = live.get(named, namespace)?;
                stored.extend(live.owner_of(&item)?);
                input.items.push(item);
            }
            for object in stored.iter().filter_map(Item::for_snapshot) {
                input.snapshot.insert(object);
            }
            input.beneath = Some(input.snapshot.clone());
        }
        input.read_files(paths, namespace.as_deref());
        Ok(input)
    }
}

impl Input {
    fn read_files(&mut self, paths: &[PathBuf], namespace: Option<&str>) {
        let mut templates = Vec::new();
        self.errors = manifest::read(paths, |document| {
            let origin = document.origin.clone();
            let Some(item) = Item::of_document(document, namespace) else { return };
            match item.placeholder() {
                Some(field) => templates.push((origin, field)),
                None => {
                    if let Some(object) = item.for_snapshot() {
                        self.snapshot.insert(object);
                    }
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

    fn note_redefinitions(&self) {
        let mut latest: HashMap<_, (&Item, &Origin)> = HashMap::new();
        for item in self.items.iter().filter(|item| matches!(item.content, Content::Setting(_))) {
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

/// One line on standard error.
pub fn say(level: &str, message: impl ToString) {
    // With standard error closed, there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(&message.to_string()));
}
