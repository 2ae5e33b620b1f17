//! The nodes to choose from: a CSV file of them, GKE's custom machines, or the catalog.

use std::path::{Path, PathBuf};

use super::csv::Csv;
use super::demand::{Demands, amounts};
use super::{Error, SizeFilter};
use crate::catalog::{
    Arch, Baseline, Catalog, Cloud, Clouds, Family, GpuVendor, Gpus, Machine, MachineType, Machines, TypeGpu,
};
use crate::input::Notices;
use crate::k8s::Quantity;
use crate::manifest::Source;
use crate::plan::packing::allocatable::{Breakdown, Hardware, Reservations};
use crate::plan::packing::{MIB, NodeResource, custom};

/// Which nodes may be rented. The default is the catalog's ordinary machines, in the cloud that the pods imply.
#[derive(Default)]
pub struct SupplyOptions {
    /// A CSV file of nodes to use instead of the catalog. Nothing is taken off its amounts.
    pub nodes_file: Option<PathBuf>,
    /// If this is set, GKE's custom machines are used instead of the catalog.
    pub custom_shapes: Option<CustomShapes>,
    pub clouds: Vec<Cloud>,
    /// Names of families or types. An empty list allows all of them.
    pub families: Vec<String>,
    pub arch: Vec<Arch>,
    pub sizes: SizeFilter,
    /// Replaces the formula that the cloud and the platform imply.
    pub reservations: Option<Reservations>,
    /// Replaces the platform's default pod limit.
    pub max_pods: Option<u64>,
}

/// What GKE's custom machines cost, and what each of them loses before a workload is placed on it.
pub struct CustomShapes {
    pub usd_per_vcpu_hour: f64,
    pub usd_per_gib_hour: f64,
    /// The share of memory that the kernel takes, from 0 to 1.
    pub kernel_share: f64,
    pub system_cpu: Quantity,
    pub system_memory: Quantity,
}

/// A node that could be rented.
pub struct NodeCandidate<'a> {
    pub name: String,
    /// This is None for a node from a CSV file that the catalog does not know.
    pub machine: Option<Machine<'a>>,
    pub breakdown: Breakdown,
    pub price: f64,
    pub price_source: &'static str,
    pub gpu: Option<GpuVendor>,
}

impl NodeCandidate<'_> {
    /// Whether the node is known to have whole GPUs, and only of these models.
    pub fn has_gpus_among(&self, wanted: Gpus) -> bool {
        TypeGpu::of_type(&self.name).is_some_and(|listed| listed.gpus().is_subset(wanted))
    }
}

/// The nodes that a plan may choose from.
pub struct Supply<'a> {
    pub candidates: Vec<NodeCandidate<'a>>,
    /// Whether the user gave the nodes' amounts, in which case nothing is reserved from them.
    pub is_final: bool,
    /// Whether pods that select no architecture stay on amd64, because nothing says that their images run on arm64.
    pub prefers_amd64: bool,
    /// Whether pods that request no GPU stay off machines with accelerators, because the user has named no machines.
    pub spares_accelerators: bool,
    /// The GPUs that meet the GPU baseline among the options, if there is one.
    pub acceptable_gpus: Option<Gpus>,
}

impl SupplyOptions {
    /// Returns the clouds that the options name. They decide which family is meant by a name that two clouds use.
    pub(super) fn named_clouds(&self) -> Clouds {
        self.clouds.iter().copied().chain(self.custom_shapes.is_some().then_some(Cloud::Gcp)).collect()
    }

    /// Returns the candidates, of which there is at least one.
    pub(super) fn load<'a>(
        &self,
        demands: &'a Demands,
        baseline: Option<&Baseline>,
        notices: &mut Notices,
    ) -> Result<Supply<'a>, Error> {
        let catalog = demands.snapshot.catalog();
        if let Some(path) = &self.nodes_file {
            let candidates = csv_candidates(path, catalog, notices)?;
            return Ok(Supply {
                candidates,
                is_final: true,
                prefers_amd64: false,
                spares_accelerators: false,
                acceptable_gpus: None,
            });
        }
        let candidates = match &self.custom_shapes {
            Some(shapes) => self.custom_candidates(shapes, catalog, baseline)?,
            None => self.catalog_candidates(demands, baseline)?,
        };
        if candidates.is_empty() {
            let conditions = match baseline {
                Some(baseline) => format!("the baseline {baseline} and the options that choose nodes"),
                None => "the options that choose nodes".to_owned(),
            };
            return Err(Error::NoMachineType { conditions });
        }
        let prefers_amd64 =
            !baseline.is_some_and(Baseline::asks_for_speed) && self.arch.is_empty() && self.families.is_empty();
        Ok(Supply {
            candidates,
            is_final: false,
            prefers_amd64,
            spares_accelerators: self.families.is_empty(),
            acceptable_gpus: None,
        })
    }

    fn custom_candidates<'a>(
        &self,
        shapes: &CustomShapes,
        catalog: &'a Catalog,
        baseline: Option<&Baseline>,
    ) -> Result<Vec<NodeCandidate<'a>>, Error> {
        let e2 = catalog.lookup("gcp/e2", Clouds::default())?;
        if let Some(shortfall) = baseline.and_then(|baseline| baseline.shortfall(e2)) {
            return Err(Error::CustomShapesBelowBaseline { shortfall });
        }
        let terms = custom::Terms {
            usd_per_vcpu_hour: shapes.usd_per_vcpu_hour,
            usd_per_gib_hour: shapes.usd_per_gib_hour,
            kernel_share: shapes.kernel_share,
            system: amounts(shapes.system_cpu, shapes.system_memory, 0, 0),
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
        let price_source =
            "those of --vcpu-price and --gib-price, whose defaults are on-demand rates that may be out of date";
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

    fn catalog_candidates<'a>(
        &self,
        demands: &'a Demands,
        baseline: Option<&Baseline>,
    ) -> Result<Vec<NodeCandidate<'a>>, Error> {
        let (snapshot, catalog) = (&demands.snapshot, demands.snapshot.catalog());
        let implied = self.named_clouds().or(snapshot.clouds()).or(baseline.map(Baseline::clouds).unwrap_or_default());
        let mut named = Machines::none(catalog);
        for name in &self.families {
            match catalog.lookup(name.trim(), implied)? {
                Machine { family, size: None, .. } => named.insert_family(family),
                machine => named.insert(Some(machine)),
            }
        }
        let clouds = self.named_clouds().or(named.clouds(catalog)).or(implied).or(clouds_of_pods(demands));
        let clouds = clouds.or([Cloud::Aws].into_iter().collect());

        let mut allowed = if self.families.is_empty() { Machines::all(catalog) } else { named };
        if let Some(baseline) = baseline {
            allowed.retain(&baseline.across(&self.arch).filter(catalog).accepts);
        }
        // Burstable machines cannot sustain the CPU that pods request. A machine with neither a score nor a GPU is
        // made for a special purpose, as a Mac is.
        let is_ordinary = |family: &Family, size: &MachineType| {
            !family.burstable && !size.is_shared_core() && (family.score.is_some() || size.built_in_gpus().is_some())
        };
        let listed = catalog.types().filter_map(|(_, size)| catalog.machine(&size.name));
        let candidates = listed.filter(|machine| allowed.contains(*machine)).filter_map(|machine| {
            let (family, size) = (machine.family, machine.size?);
            let wanted = clouds.may_have(family.cloud)
                && self.sizes.admits(size)
                && (self.arch.is_empty() || self.arch.contains(&family.arch?))
                && (baseline.is_some_and(Baseline::asks_for_speed)
                    || !self.families.is_empty()
                    || is_ordinary(family, size));
            let gpu = GpuVendor::of_machine(family, size);
            let gpus = gpu.and(size.gpus).unwrap_or(0).into();
            let reservations = self.reservations.unwrap_or(Reservations::usual(family.cloud, snapshot.platform()));
            let breakdown = Breakdown::new(Hardware::of(machine)?, gpus, reservations, self.max_pods);
            let price = size.usd_per_hour?;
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

fn csv_candidates<'a>(
    path: &Path,
    catalog: &'a Catalog,
    notices: &mut Notices,
) -> Result<Vec<NodeCandidate<'a>>, Error> {
    let source = Source::read(path)?;
    let csv = Csv::find(&source).ok_or_else(|| Csv::missing_header(&source, "name,cpu,memory,gpu,price"))?;
    let nodes = csv.nodes(notices)?;
    if nodes.is_empty() {
        return Err(Error::NoNodesInFile { file: path.display().to_string() });
    }
    let candidates = nodes.into_iter().map(|node| {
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

/// Returns the clouds whose labels or baselines the pods ask for.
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
