//! The arguments that say where a command's objects come from, and the exit status of a verdict on those objects.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::options::{CatalogArgs, EngineArgs};
use super::{COULD_NOT_RUN, output};
use crate::input::{self, ClusterOptions, Input, LoadOptions, Named, Purpose};
use crate::snapshot::Snapshot;

/// Where a command that looks machines up finds more of them than the built-in catalog has.
#[derive(Debug, clap::Args)]
pub struct MachineArgs {
    /// Add the MachineFamilies in this YAML or JSON file, or folder of them, to the catalog
    #[arg(short = 'f', long, value_name = "PATH")]
    manifests: Vec<PathBuf>,
    /// Add the live cluster's MachineFamilies to the catalog
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    catalog: CatalogArgs,
}

#[derive(Debug, clap::Args)]
struct ConnectionArgs {
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", requires = "cluster")]
    context: Option<String>,
    /// The kubeconfig file to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", requires = "cluster")]
    kubeconfig: Option<PathBuf>,
}

impl ConnectionArgs {
    fn options(&self) -> ClusterOptions {
        ClusterOptions { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }
}

impl MachineArgs {
    /// Loads a snapshot, whose catalog has the overlays and the MachineFamilies.
    pub fn load(&self) -> Result<Snapshot, input::Error> {
        let options = LoadOptions {
            paths: self.manifests.clone(),
            cluster: self.cluster.then(|| self.connection.options()),
            catalog_overlays: self.catalog.overlays.clone(),
            ..LoadOptions::default()
        };
        Ok(output::with_notices(|notices| input::load(Purpose::Serve, options, notices))?.snapshot)
    }
}

#[derive(Debug, clap::Args)]
pub struct InputArgs {
    /// A YAML or JSON file, a folder of them, or - for standard input
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Read the live cluster too, as if the files were applied to it; with no PATH, work on the cluster alone
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
    /// The namespace for objects that do not name one; with --cluster and no PATH, the only namespace to look in
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Allow the fields, values, sizes and API versions that a Kueue newer than v0.19 may accept
    #[arg(long)]
    newer_kueue: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

impl InputArgs {
    pub fn load_options(&self) -> LoadOptions {
        let mut options = self.engine.load_options();
        options.settings.newer_kueue = self.newer_kueue;
        LoadOptions {
            paths: self.paths.clone(),
            cluster: self.cluster.then(|| self.connection.options()),
            namespace: self.namespace.clone(),
            ..options
        }
    }

    /// Loads the objects to check, and prints the loader's notices.
    pub fn load(&self) -> anyhow::Result<Input> {
        self.load_for(Purpose::Check, &self.paths, &[])
    }

    /// Loads as [`Self::load`] does, for a command whose PATH arguments may be a mix of `paths` and `named` objects.
    pub fn load_for(&self, purpose: Purpose, paths: &[PathBuf], named: &[Named]) -> anyhow::Result<Input> {
        ensure!(
            self.cluster || !self.paths.is_empty(),
            "there is nothing to read. Add --cluster to read the cluster of your kubeconfig, or name a YAML or JSON file, \
             a folder of them, or - for standard input"
        );
        let options = LoadOptions { paths: paths.to_vec(), named: named.to_vec(), ..self.load_options() };
        Ok(output::with_notices(|notices| input::load(purpose, options, notices))?)
    }
}

/// Returns 2 if a file could not be read, since the verdict is then incomplete; else 1 if something is `refused`.
pub fn exit_status(input: &Input, refused: bool) -> ExitCode {
    ExitCode::from(if input.errors.is_empty() { refused.into() } else { COULD_NOT_RUN })
}
