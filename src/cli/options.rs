//! The flags that shape the engine, the same for the server and the offline commands.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;

use crate::catalog::{Catalog, Overlay, Platform};
use crate::manifest::Source;
use crate::snapshot::{Settings, Snapshot};

#[derive(Debug, clap::Args)]
pub struct CatalogArgs {
    /// An overlay on the built-in machine catalog, as `catalog import` prints one; of several, the last has the last word
    #[arg(long = "catalog", value_name = "FILE")]
    overlays: Vec<PathBuf>,
}

impl CatalogArgs {
    pub fn load(&self) -> anyhow::Result<Arc<Catalog>> {
        self.overlays.iter().try_fold(Catalog::builtin(), |catalog, path| {
            let file = Source::read(path)?;
            let laid = Overlay::parse(file.text()).and_then(|overlay| overlay.apply(&catalog, file.name()));
            Ok(Arc::new(laid.with_context(|| file.name().to_owned())?))
        })
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PlatformFlag {
    Auto,
    KarpenterAws,
    EksAuto,
    Gke,
    KarpenterAzure,
    Generic,
}

#[derive(Debug, clap::Args)]
pub struct EngineArgs {
    #[command(flatten)]
    pub catalog: CatalogArgs,
    /// Whose family label the nodes carry, where flavors, Nodes and NodePools leave doubt; `generic` lists instance types
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    platform: PlatformFlag,
    /// A resource that counts as an accelerator, beside the built-in ones; a final `*` matches any ending
    #[arg(long, value_name = "RESOURCE", value_delimiter = ',')]
    accelerator_resource: Vec<String>,
    /// On a MultiKueue worker, a user as whom the manager creates its copies of workloads
    #[arg(long, value_name = "USER")]
    multikueue_user: Vec<String>,
}

impl EngineArgs {
    pub fn settings(&self) -> Settings {
        let platform = match self.platform {
            PlatformFlag::Auto => None,
            PlatformFlag::KarpenterAws => Some(Platform::KarpenterAws),
            PlatformFlag::EksAuto => Some(Platform::EksAuto),
            PlatformFlag::Gke => Some(Platform::Gke),
            PlatformFlag::KarpenterAzure => Some(Platform::KarpenterAzure),
            PlatformFlag::Generic => Some(Platform::Generic),
        };
        Settings {
            platform,
            accelerator_resources: self.accelerator_resource.clone(),
            multikueue_users: self.multikueue_user.clone(),
        }
    }

    /// A snapshot with nothing in it yet.
    pub fn snapshot(&self) -> anyhow::Result<Snapshot> {
        Ok(Snapshot::new(self.catalog.load()?, self.settings()))
    }
}
