//! The flags that say which nodes a plan may use.

use std::path::PathBuf;

use crate::catalog::{Arch, Cloud};
use crate::cli::sizes::SizeArgs;
use crate::k8s::Quantity;
use crate::plan::packing::MIB;
use crate::plan::packing::allocatable::Reservations;
use crate::plan::{CustomShapes, SupplyOptions};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Nodes")]
pub struct SupplyArgs {
    /// Choose from the node types in this CSV file, with the columns name,cpu,memory,gpu,price. Give the amounts that
    /// are left for pods, since nothing is taken off them
    #[arg(long, value_name = "CSV", conflicts_with_all = ["cloud", "family", "arch", "vcpus", "memory", "reservations", "max_pods", "custom_shapes"])]
    nodes: Option<PathBuf>,
    /// The clouds to rent from [default: the cloud that --family, --baseline, --platform or the pods point to, or else
    /// aws]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    cloud: Vec<Cloud>,
    /// Rent only these machine families or types. Burstable types and types with no CPU score may be named too
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    family: Vec<String>,
    /// The architectures that the pods' images support [default: that of the baseline; with no baseline, amd64 for
    /// every pod that does not select arm64]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    arch: Vec<Arch>,
    #[command(flatten)]
    sizes: SizeArgs,
    /// The platform whose rules say how much of each machine is reserved for the system [default: chosen from
    /// --platform and the cloud]
    #[arg(long, value_enum, value_name = "PLATFORM", ignore_case = true)]
    reservations: Option<ReservationsFlag>,
    /// The most pods that one node may run, instead of the platform's default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    max_pods: Option<u64>,
    #[command(flatten)]
    custom: CustomArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "GKE custom machines")]
struct CustomArgs {
    /// Search GKE's e2 custom machines instead of the catalog. This implies --strategy single-type
    #[arg(long, conflicts_with_all = ["cloud", "family", "arch"])]
    custom_shapes: bool,
    /// The price of one vCPU for an hour, in dollars
    #[arg(long, value_name = "USD", default_value = "0.028026", value_parser = price, requires = "custom_shapes")]
    vcpu_price: f64,
    /// The price of one GiB of memory for an hour, in dollars
    #[arg(long, value_name = "USD", default_value = "0.003739", value_parser = price, requires = "custom_shapes")]
    gib_price: f64,
    /// The share of memory that the kernel takes
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = share, requires = "custom_shapes")]
    kernel_memory: f64,
    /// The cpu that system pods request on each node
    #[arg(long, value_name = "QUANTITY", default_value = "1", requires = "custom_shapes")]
    system_cpu: Quantity,
    /// The memory that system pods request on each node
    #[arg(long, value_name = "QUANTITY", default_value = "900Mi", value_parser = memory, requires = "custom_shapes")]
    system_memory: Quantity,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ReservationsFlag {
    /// EKS node groups and Karpenter on AWS
    Eks,
    /// EKS Auto Mode, which runs at most 110 pods on a node
    EksAuto,
    /// GKE node pools created on 1.36 or earlier
    Gke,
    /// GKE node pools created on 1.37 or later
    #[value(name = "gke-1.37")]
    Gke137,
    /// AKS 1.29 or later
    Aks,
    /// Karpenter's estimate on Azure, and AKS before 1.29
    KarpenterAzure,
}

impl From<ReservationsFlag> for Reservations {
    fn from(flag: ReservationsFlag) -> Self {
        match flag {
            ReservationsFlag::Eks => Self::Eks,
            ReservationsFlag::EksAuto => Self::EksAuto,
            ReservationsFlag::Gke => Self::Gke,
            ReservationsFlag::Gke137 => Self::Gke137,
            ReservationsFlag::Aks => Self::Aks,
            ReservationsFlag::KarpenterAzure => Self::KarpenterAzure,
        }
    }
}

impl SupplyArgs {
    pub fn into_options(self) -> SupplyOptions {
        let custom = CustomShapes {
            usd_per_vcpu_hour: self.custom.vcpu_price,
            usd_per_gib_hour: self.custom.gib_price,
            kernel_share: self.custom.kernel_memory,
            system_cpu: self.custom.system_cpu,
            system_memory: self.custom.system_memory,
        };
        SupplyOptions {
            nodes_file: self.nodes,
            custom_shapes: self.custom.custom_shapes.then_some(custom),
            clouds: self.cloud,
            families: self.family,
            arch: self.arch,
            sizes: self.sizes.filter(),
            reservations: self.reservations.map(Reservations::from),
            max_pods: self.max_pods,
        }
    }
}

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.trim_start_matches('$').parse().ok().filter(|price| (1e-9..1e6).contains(price));
    price.ok_or("write a number of dollars above zero, such as 0.03")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|percent| (0.0..100.0).contains(percent));
    // Without its sign, 0.05 could mean 5% or 0.05%.
    let percent = percent.filter(|percent| text.ends_with('%') || percent.fract() == 0.0);
    percent.map(|percent| percent / 100.0).ok_or("write a percentage below 100 with its sign, such as 5%")
}

fn memory(text: &str) -> Result<Quantity, &'static str> {
    let quantity = text.parse::<Quantity>().ok().filter(|amount| amount.units() == 0 || amount.units() >= MIB as i64);
    quantity.ok_or("write an amount with its unit, such as 900Mi")
}
