//! The flags that shape the engine, the same for the server and the offline commands.

use std::path::PathBuf;
use std::sync::Arc;

use crate::catalog::{Catalog, Platform};
use crate::input::{self, LoadOptions};
use crate::snapshot::{ConfigMapName, Settings};

#[derive(Debug, clap::Args)]
pub struct CatalogArgs {
    /// A file that adds machines to the built-in catalog or corrects it, as `catalog import` prints; may be repeated,
    /// and later files win
    #[arg(long = "catalog", value_name = "FILE")]
    pub(super) overlays: Vec<PathBuf>,
}

impl CatalogArgs {
    pub fn load(&self) -> Result<Arc<Catalog>, input::Error> {
        input::load_catalog(&self.overlays)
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
    catalog: CatalogArgs,
    /// The platform whose instance family label the nodes carry. Set it if flavors, Nodes and NodePools do not show
    /// that; with `generic`, flavorguard selects nodes by instance type instead
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    platform: PlatformFlag,
    /// Another resource to treat as an accelerator, besides the built-in ones; a final `*` matches any ending
    #[arg(long, value_name = "RESOURCE", value_delimiter = ',')]
    accelerator_resource: Vec<String>,
    /// On a MultiKueue worker cluster, the user that the manager cluster connects as. The workloads that it copies here
    /// are never changed or refused
    #[arg(long, value_name = "USER")]
    multikueue_user: Vec<String>,
    /// The ConfigMap that holds Kueue's Configuration, in the cluster or among the files
    #[arg(long, value_name = "NAMESPACE/NAME", default_value_t)]
    kueue_config: ConfigMapName,
}

impl EngineArgs {
    fn settings(&self) -> Settings {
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
            kueue_config: self.kueue_config.clone(),
            ..Settings::default()
        }
    }

    /// Returns the loader's options with the catalog and the settings filled in, and no objects to read yet.
    pub fn load_options(&self) -> LoadOptions {
        LoadOptions {
            catalog_overlays: self.catalog.overlays.clone(),
            settings: self.settings(),
            ..LoadOptions::default()
        }
    }
}
