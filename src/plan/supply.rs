//! The nodes to choose from: a sheet of them, GKE's custom machines, or the catalog.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::csv::Csv;
use super::demand::{Demands, amounts};
use crate::catalog::{
    Arch, Baseline, Catalog, Cloud, Clouds, Family, GpuVendor, Machine, MachineType, Machines, Platform,
};
use crate::cli::sizes::SizeArgs;
use crate::k8s::Quantity;
use crate::manifest::Source;
use crate::plan::packing::allocatable::{Breakdown, Hardware, Reservations};
use crate::plan::packing::{MIB, NodeResource, custom};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Nodes")]
pub struct SupplyArgs {
    /// Use exactly these nodes: a CSV file of name,cpu,memory,gpu,price, whose amounts are final
    #[arg(long, value_name = "CSV", conflicts_with_all = ["cloud", "family", "arch", "vcpus", "memory", "reservations", "max_pods", "custom_shapes"])]
    nodes: Option<PathBuf>,
    /// The clouds to rent from [default: the one that the families, baseline, platform or pods imply, else aws]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    cloud: Vec<Cloud>,
    /// Only these families or types; naming a burstable or unscored one allows it
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    family: Vec<String>,
    /// The architectures that the pods' images support [default: the baseline's, else amd64 unless a pod needs arm64]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    arch: Vec<Arch>,
    #[command(flatten)]
    sizes: SizeArgs,
    /// Whose reservations to take off each machine [default: by --platform and the cloud]
    #[arg(long, value_enum, value_name = "PLATFORM", ignore_case = true)]
    reservations: Option<Reservations>,
    /// The pod limit of each node, instead of the platform's default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    max_pods: Option<u64>,
    #[command(flatten)]
    custom: CustomArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "GKE custom machines")]
struct CustomArgs {
    /// Search GKE's e2 custom machines instead of the catalog; implies --strategy single-type
    #[arg(long, conflicts_with_all = ["cloud", "family", "arch"])]
    custom_shapes: bool,
    /// Dollars for a vCPU-hour
    #[arg(long, value_name = "USD", default_value = "0.028026", value_parser = price, requires = "custom_shapes")]
    vcpu_price: f64,
    /// Dollars for a GiB-hour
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

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.trim_start_matches('$').parse().ok().filter(|price| (1e-9..1e6).contains(price));
    price.ok_or("write a number of dollars above zero, such as 0.03")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|percent| (0.0..100.0).contains(percent));
    // A bare 0.05 could be a fraction.
    let percent = percent.filter(|percent| text.ends_with('%') || percent.fract() == 0.0);
    percent.map(|percent| percent / 100.0).ok_or("write a percentage below 100 with its sign, such as 5%")
}

fn memory(text: &str) -> Result<Quantity, &'static str> {
    let quantity = text.parse::<Quantity>().ok().filter(|amount| amount.units() == 0 || amount.units() >= MIB as i64);
    quantity.ok_or("write an amount with its unit, such as 900Mi")
}

/// A node that could be rented.
pub struct NodeCandidate<'a> {
    pub name: String,
    /// None for a node of a sheet that the catalog does not know.
    pub machine: Option<Machine<'a>>,
    pub breakdown: Breakdown,
    pub price: f64,
    pub price_source: &'static str,
    pub gpu: Option<GpuVendor>,
}

pub struct Supply<'a> {
    pub candidates: Vec<NodeCandidate<'a>>,
    /// Whether the user gave the nodes' amounts, so that nothing is taken off them.
    pub is_final: bool,
    /// Whether pods that could run on either architecture stay on amd64, for want of word that their images allow both.
    pub prefers_amd64: bool,
}

impl SupplyArgs {
    pub fn is_custom(&self) -> bool {
        self.custom.custom_shapes
    }

    /// The clouds that the flags name, which settle a name that two clouds use.
    pub fn named_clouds(&self) -> Clouds {
        self.cloud.iter().copied().chain(self.is_custom().then_some(Cloud::Gcp)).collect()
    }

    pub fn load<'a>(&self, demands: &'a Demands, baseline: Option<&Baseline>) -> anyhow::Result<Supply<'a>> {
        let catalog = demands.snapshot.catalog();
        let candidates = match &self.nodes {
            Some(path) => from_sheet(path, catalog)?,
            None if self.is_custom() => self.custom_shapes(catalog, baseline)?,
            None => self.listed(demands, baseline)?,
        };
        if candidates.is_empty() {
            let conditions = baseline
                .map_or("the filters".to_owned(), |baseline| format!("the baseline {baseline} and the filters"));
            bail!(match &self.nodes {
                Some(path) => format!("{} lists no nodes", path.display()),
                None => format!(
                    "no priced machine type meets {conditions}; `flavorguard equivalents` lists what a baseline accepts"
                ),
            });
        }
        let is_final = self.nodes.is_some();
        Ok(Supply {
            candidates,
            is_final,
            prefers_amd64: !is_final && baseline.is_none() && self.arch.is_empty() && self.family.is_empty(),
        })
    }

    fn custom_shapes<'a>(
        &self,
        catalog: &'a Catalog,
        baseline: Option<&Baseline>,
    ) -> anyhow::Result<Vec<NodeCandidate<'a>>> {
        let e2 = catalog.lookup("gcp/e2", Clouds::default())?;
        if let Some(shortfall) = baseline.and_then(|baseline| baseline.shortfall(e2)) {
            bail!("custom shapes are e2 machines, and e2 {shortfall}; lower the baseline or leave out --custom-shapes");
        }
        let terms = custom::Terms {
            usd_per_vcpu_hour: self.custom.vcpu_price,
            usd_per_gib_hour: self.custom.gib_price,
            kernel_share: self.custom.kernel_memory,
            system: amounts(self.custom.system_cpu, self.custom.system_memory, 0, 0),
            reservations: self.reservations.unwrap_or(Reservations::Gke),
            max_pods: self.max_pods,
        };
        let shapes = custom::shapes(terms).filter(|(_, Breakdown { size, .. }, _)| {
            let (vcpus, memory_mib) =
                ((size[NodeResource::Cpu] / 1000) as u32, (size[NodeResource::Memory] / MIB) as u32);
            self.sizes.admits(&MachineType {
                vcpus: Some(vcpus),
                memory_mib: Some(memory_mib),
                ..MachineType::default()
            })
        });
        let price_source = "the on-demand rates of --vcpu-price and --gib-price, whose defaults are undated";
        Ok(shapes
            .map(|(name, breakdown, price)| NodeCandidate {
                name,
                machine: Some(e2),
                breakdown,
                price,
                price_source,
                gpu: None,
            })
            .collect())
    }

    fn listed<'a>(&self, demands: &'a Demands, baseline: Option<&Baseline>) -> anyhow::Result<Vec<NodeCandidate<'a>>> {
        let (snapshot, catalog) = (&demands.snapshot, demands.snapshot.catalog());
        let implied = self.named_clouds().or(snapshot.clouds()).or(baseline.map(Baseline::clouds).unwrap_or_default());
        let mut named = Machines::none(catalog);
        for name in &self.family {
            match catalog.lookup(name.trim(), implied)? {
                Machine { family, size: None, .. } => named.insert_family(family),
                machine => named.insert(Some(machine)),
            }
        }
        let clouds = self.named_clouds().or(named.clouds(catalog)).or(implied).or(clouds_of_pods(demands));
        let clouds = clouds.or([Cloud::Aws].into_iter().collect());

        let mut allowed = if self.family.is_empty() { Machines::all(catalog) } else { named };
        if let Some(baseline) = baseline {
            allowed.retain(&baseline.across(&self.arch).filter(catalog).accepts);
        }
        // Burstable machines cannot keep up what pods request, and an unscored one without a GPU is a special case,
        // such as a Mac.
        let is_ordinary = |family: &Family, size: &MachineType| {
            !family.burstable && !size.is_shared_core() && (family.score.is_some() || size.gpus > Some(0))
        };
        let listed = catalog.types().filter_map(|(_, size)| catalog.machine(&size.name));
        let candidates = listed.filter(|machine| allowed.contains(*machine)).filter_map(|machine| {
            let (family, size) = (machine.family, machine.size?);
            let wanted = clouds.may_have(family.cloud)
                && self.sizes.admits(size)
                && (self.arch.is_empty() || self.arch.contains(&family.arch?))
                && (baseline.is_some() || !self.family.is_empty() || is_ordinary(family, size));
            let gpu = GpuVendor::of_machine(family, size);
            let hardware = Hardware {
                vcpus: size.vcpus?.into(),
                memory: u64::from(size.memory_mib?) * MIB,
                gpus: gpu.and(size.gpus).unwrap_or(0).into(),
                arm: family.arch == Some(Arch::Arm64),
                shared_core: size.is_shared_core(),
                addressable_pods: size.max_pods.map(u64::from),
            };
            let reservations = self.reservations.unwrap_or(usual_reservations(family.cloud, snapshot.platform()));
            let (breakdown, price) = (reservations.breakdown(hardware, self.max_pods), size.usd_per_hour?);
            let price_source = size.price_source();
            wanted.then(|| NodeCandidate {
                name: size.name.to_string(),
                machine: Some(machine),
                breakdown,
                price,
                price_source,
                gpu,
            })
        });
        Ok(candidates.collect())
    }
}

fn from_sheet<'a>(path: &Path, catalog: &'a Catalog) -> anyhow::Result<Vec<NodeCandidate<'a>>> {
    let source = Source::read(path).map_err(|error| anyhow!("{error}"))?;
    let sheet = Csv::find(&source).ok_or_else(|| Csv::missing_header(&source, "name,cpu,memory,gpu,price"))?;
    let candidates = sheet.nodes()?.into_iter().map(|node| {
        let machine = catalog.machine(&node.name);
        let gpu = machine.and_then(|machine| GpuVendor::of_machine(machine.family, machine.size?));
        let breakdown = Breakdown { size: node.room, ..Breakdown::default() };
        NodeCandidate {
            name: node.name,
            machine,
            breakdown,
            price: node.price,
            price_source: "those given with --nodes",
            gpu,
        }
    });
    Ok(candidates.collect())
}

/// The clouds whose labels or baselines the pods ask for.
fn clouds_of_pods(demands: &Demands) -> Clouds {
    let all_constraints = || demands.pods.iter().map(|pods| &pods.constraints);
    let needed = all_constraints()
        .flat_map(|constraints| constraints.terms.iter().flatten())
        .filter(|requirement| !requirement.admits(None));
    let labelled = needed.filter_map(|requirement| {
        let named = || Some(demands.snapshot.catalog().machine(requirement.values.first()?)?.family.cloud);
        Cloud::of_label(&requirement.key).or_else(named)
    });
    let baselines = all_constraints().flat_map(|constraints| &constraints.baselines);
    labelled.collect::<Clouds>().or(baselines.fold(Clouds::default(), |all, baseline| all.union(baseline.clouds())))
}

fn usual_reservations(cloud: Cloud, platform: Option<Platform>) -> Reservations {
    match (cloud, platform) {
        (Cloud::Gcp, _) => Reservations::Gke,
        (Cloud::Azure, Some(Platform::KarpenterAzure)) => Reservations::KarpenterAzure,
        (Cloud::Azure, _) => Reservations::Aks,
        (_, Some(Platform::EksAuto)) => Reservations::EksAuto,
        _ => Reservations::Eks,
    }
}
