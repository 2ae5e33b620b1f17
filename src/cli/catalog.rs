//! `flavorguard catalog`: what is known of a machine, and overlays from EC2's own descriptions.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;

use super::columns::{BOLD, DIM, dollars, gib, or_dash, score};
use super::input::MachineArgs;
use super::options::CatalogArgs;
use super::output::say;
use super::{columns, gpus, output};
use crate::catalog::{
    self, Arch, CREDIT, Catalog, Cloud, Clouds, Family, Features, GPU_CREDIT, Gpu, MachineType, TypeGpu,
};
use crate::manifest::Source;
use crate::text::{counted, grouped, listed, printable};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Show a machine type, a family and its types, a CPU microarchitecture, or a GPU
    Show {
        /// A type (c5.12xlarge), a family (c6i), a qualified name (gcp/c3), a CPU (icelake), or a GPU (h100, nvidia/a2)
        name: String,
        /// What to print
        #[arg(long, value_enum, default_value = "text", ignore_case = true)]
        format: CatalogFormat,
        #[command(flatten)]
        machines: MachineArgs,
    },
    /// List the GPUs that a GPU baseline can name
    Gpus {
        /// What to print
        #[arg(long, value_enum, default_value = "text", ignore_case = true)]
        format: CatalogFormat,
    },
    /// Print an overlay for --catalog, made from the output of `aws ec2 describe-instance-types`
    Import {
        /// The JSON that EC2 gave, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        catalog: CatalogArgs,
    },
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum CatalogFormat {
    Text,
    Json,
}

/// A family as JSON. Unknown figures are null.
#[derive(Serialize)]
pub struct FamilyView<'a> {
    name: &'a str,
    #[serde(flatten)]
    cpu: CpuView<'a>,
}

#[derive(Serialize)]
struct CpuView<'a> {
    cloud: Cloud,
    arch: Option<Arch>,
    vendor: Option<&'a str>,
    cpu: Option<&'a str>,
    threads_per_core: Option<u8>,
    burstable: bool,
    score: Option<f64>,
    score_per_vcpu: Option<f64>,
    basis: &'a str,
    samples: u32,
    features: Option<Features>,
}

/// A type as JSON, with its family's CPU.
#[derive(Serialize)]
pub struct TypeView<'a> {
    name: &'a str,
    family: &'a str,
    vcpus: Option<u32>,
    ghz: Option<f64>,
    ticks: Option<u64>,
    memory_mib: Option<u32>,
    gpus: Option<u32>,
    /// The model of the GPUs, which is also given where the type has only a part of one.
    gpu: Option<&'a str>,
    max_pods: Option<u32>,
    usd_per_hour: Option<f64>,
    #[serde(flatten)]
    cpu: CpuView<'a>,
    source: &'a str,
    price_source: Option<&'a str>,
}

impl<'a> FamilyView<'a> {
    pub fn new(family: &'a Family) -> Self {
        let Family { cloud, arch, threads_per_core, burstable, score, score_per_vcpu, samples, features, .. } = *family;
        let known = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        let (vendor, cpu, basis) = (known(&family.vendor), known(&family.cpu), family.basis.as_str());
        let cpu = CpuView {
            cloud,
            arch,
            vendor,
            cpu,
            threads_per_core,
            burstable,
            score,
            score_per_vcpu,
            basis,
            samples,
            features,
        };
        Self { name: &family.name, cpu }
    }
}

impl<'a> TypeView<'a> {
    pub fn new(family: &'a Family, size: &'a MachineType) -> Self {
        let MachineType { vcpus, ghz, memory_mib, gpus, max_pods, usd_per_hour, .. } = *size;
        let mut cpu = FamilyView::new(family).cpu;
        cpu.burstable |= size.is_shared_core();
        Self {
            name: &size.name,
            family: &family.name,
            vcpus,
            ghz,
            ticks: size.ticks(),
            memory_mib,
            gpus,
            gpu: TypeGpu::of_type(&size.name).map(|gpu| gpu.model.name.as_str()),
            max_pods,
            usd_per_hour,
            cpu,
            source: size.source(),
            price_source: usd_per_hour.map(|_| size.price_source()),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Show { name, format, machines } => show(machines.load()?.catalog(), name.trim(), format)?,
        Action::Gpus { format } => list_gpus(&Catalog::builtin(), format)?,
        Action::Import { file, catalog } => {
            let source = Source::read(&file)?;
            let overlay =
                catalog::import(source.text(), &*catalog.load()?).with_context(|| source.name().to_owned())?;
            output::print(|out| columns::json(out, &overlay))?;
            say("note", format_args!("imported {}", counted(overlay.type_count() as u64, "type")));
            if overlay.family_names().next().is_some() {
                let names = listed(overlay.family_names(), "and");
                say(
                    "note",
                    format_args!("the new families meet no baseline until you give each of them a `score`: {names}"),
                );
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(catalog: &Catalog, name: &str, format: CatalogFormat) -> anyhow::Result<()> {
    let machine = match (catalog.lookup_cpu(name, Clouds::default()), Gpu::find(name)) {
        (Ok(machine), None) => machine,
        (Ok(machine), Some(gpu)) => {
            say("note", format_args!("a GPU has this name too; to see it, write {}/{}", gpu.vendor.name(), gpu.name));
            machine
        }
        (Err(_), Some(gpu)) => return show_gpu(catalog, gpu, format),
        (Err(error), None) => return Err(gpus::with_nearest_gpu(error, name, catalog).into()),
    };
    let family = machine.family;
    let names_family = name.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(&family.name));
    if machine.size.is_none() && !names_family && !family.is_microarchitecture() {
        say("note", format_args!("the catalog does not list the size {name}; this is its family"));
    }
    let mut types: Vec<&MachineType> = family.types.iter().collect();
    types.sort_by_key(|size| (size.vcpus, size.memory_mib));
    Ok(output::print(|out| match format {
        CatalogFormat::Json => {
            let mut shown = match machine.size {
                Some(size) => serde_json::to_value(TypeView::new(family, size))?,
                None => serde_json::to_value(FamilyView::new(family))?,
            };
            if machine.size.is_none() {
                shown["types"] =
                    serde_json::to_value(types.iter().map(|size| TypeView::new(family, size)).collect::<Vec<_>>())?;
            }
            if let Some(design) = family.microarchitecture.filter(|_| family.is_microarchitecture()) {
                shown["score_as_baseline"] = design.score_median.into();
                shown["names"] = design.names().collect();
            }
            shown["credit"] = CREDIT.into();
            columns::json(out, &shown)
        }
        CatalogFormat::Text => {
            match machine.size {
                Some(size) => write_type(out, family, size)?,
                None if family.is_microarchitecture() => write_design(out, family)?,
                None => write_family(out, family, &types)?,
            }
            writeln!(out, "\n{DIM}{CREDIT}{DIM:#}")
        }
    })?)
}

fn show_gpu(catalog: &Catalog, gpu: &Gpu, format: CatalogFormat) -> anyhow::Result<()> {
    Ok(output::print(|out| match format {
        CatalogFormat::Text => gpus::write_model(out, gpu, catalog),
        CatalogFormat::Json => {
            let types = gpus::types_with(gpu, catalog).into_iter().map(|(family, size)| TypeView::new(family, size));
            let mut shown = gpus::to_json(gpu);
            shown["types"] = serde_json::to_value(types.collect::<Vec<_>>())?;
            shown["credit"] = format!("{GPU_CREDIT} {CREDIT}").into();
            columns::json(out, &shown)
        }
    })?)
}

fn list_gpus(catalog: &Catalog, format: CatalogFormat) -> anyhow::Result<()> {
    let models: Vec<&Gpu> = Gpu::all().iter().collect();
    Ok(output::print(|out| match format {
        CatalogFormat::Text => {
            let types: Vec<_> = models.iter().flat_map(|gpu| gpus::types_with(gpu, catalog)).collect();
            gpus::write_models(out, &models, &types, catalog)?;
            gpus::write_credit(out)
        }
        CatalogFormat::Json => {
            let models: Vec<_> = models.iter().map(|gpu| gpus::to_json(gpu)).collect();
            columns::json(out, &serde_json::json!({"gpus": models, "credit": GPU_CREDIT}))
        }
    })?)
}

fn write_type(out: &mut dyn Write, family: &Family, size: &MachineType) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}, of the family {}/{}\n", size.name, family.cloud, family.name)?;
    let shared = if size.is_shared_core() { ", on a shared core" } else { "" };
    let price = size.usd_per_hour.map(|price| format!("{} an hour ({})", dollars(price), size.price_source()));
    let facts = [
        ("vCPUs", or_dash(size.vcpus) + shared),
        ("Clock", or_dash(size.ghz.map(|ghz| format!("{ghz} GHz")))),
        ("Ticks", or_dash(size.ticks().map(|ticks| format!("{} (vCPUs x MHz)", grouped(ticks))))),
        ("Memory", or_dash(size.memory_mib.map(gib))),
        ("GPUs", gpus::of_type(size)),
        ("Pod limit", or_dash(size.max_pods)),
    ];
    write_facts(
        out,
        facts
            .into_iter()
            .chain(cpu_facts(family))
            .chain([("Price", or_dash(price)), ("Source", size.source().to_owned())]),
    )
}

fn write_family(out: &mut dyn Write, family: &Family, types: &[&MachineType]) -> io::Result<()> {
    writeln!(
        out,
        "{BOLD}{}/{}{BOLD:#}, a family of {}\n",
        family.cloud,
        family.name,
        counted(types.len() as u64, "listed type")
    )?;
    let selector = (!family.selector.is_empty()).then(|| ("Nodes", family.selector.to_string()));
    write_facts(out, cpu_facts(family).into_iter().chain(selector))?;
    if types.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    let rows = types.iter().map(|size| {
        let (ticks, memory, price) =
            (size.ticks().map(grouped), size.memory_mib.map(gib), size.usd_per_hour.map(dollars));
        vec![
            size.name.to_string(),
            or_dash(size.vcpus),
            or_dash(size.ghz),
            or_dash(ticks),
            or_dash(memory),
            gpus::of_type(size),
            or_dash(price),
        ]
    });
    columns::table(out, &["TYPE", ">VCPUS", ">GHZ", ">TICKS", ">MEMORY", ">GPUS", ">PRICE/H"], rows)?;
    let prices = types.iter().filter(|size| size.usd_per_hour.is_some()).map(|size| size.price_source());
    let sources: std::collections::BTreeSet<&str> = types.iter().map(|size| size.source()).chain(prices).collect();
    writeln!(out, "\nSources: {}.", printable(&Vec::from_iter(sources).join("; ")))
}

fn write_design(out: &mut dyn Write, family: &Family) -> io::Result<()> {
    let Some(design) = family.microarchitecture else { return Ok(()) };
    writeln!(out, "{BOLD}{}{BOLD:#}, a CPU microarchitecture\n", family.name)?;
    let parts = counted(family.samples.into(), "measured part");
    let [as_baseline, as_node] = match family.score.zip(design.score_median) {
        Some((least, median)) => [
            format!("{median:.1} (one thread, c6i = 100; the median of {parts})"),
            format!("{least:.1} (the slowest of them)"),
        ],
        None => {
            ["none, because no part has been measured".to_owned(), "none, unless a MachineFamily gives one".to_owned()]
        }
    };
    let [cpu, _, _, features] = cpu_facts(family);
    let names = ("Names", design.names().collect::<Vec<_>>().join(", "));
    write_facts(
        out,
        [cpu, names, ("Score as a baseline", as_baseline), ("Score of a node", as_node), features].into_iter(),
    )
}

fn cpu_facts(family: &Family) -> [(&'static str, String); 4] {
    let names = |features: Features| features.names().collect::<Vec<_>>().join(", ");
    let features = match family.features.map(names) {
        None => "not known".to_owned(),
        Some(all) if all.is_empty() => "none of those that flavorguard knows".to_owned(),
        Some(all) => all,
    };
    let of_some = Some(names(family.features_of_some)).filter(|some| !some.is_empty());
    let features = features + &of_some.map(|some| format!("; on some hosts also {some}")).unwrap_or_default();
    let threads = family.threads_per_core.map(|threads| counted(threads.into(), "thread") + " a core");
    let arch = family.arch.map(Arch::name);
    let parts = [
        Some(family.cpu.as_str()),
        Some(&family.vendor),
        arch,
        threads.as_deref(),
        family.burstable.then_some("burstable"),
    ];
    let basis = match family.basis.as_str() {
        "measured" => format!("measured, in {}", counted(family.samples.into(), "run")),
        "same-cpu" => {
            format!("estimated from {} of other families on the same CPU", counted(family.samples.into(), "run"))
        }
        "none" => "nobody has measured it, so it meets no baseline".to_owned(),
        other => other.to_owned(),
    };
    [
        ("CPU", parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")),
        ("Score", format!("{} (one thread, c6i = 100; {basis})", score(family.score))),
        ("Per vCPU", format!("{} (all vCPUs busy)", score(family.score_per_vcpu))),
        ("Features", features),
    ]
}

fn write_facts(out: &mut dyn Write, facts: impl Iterator<Item = (&'static str, String)>) -> io::Result<()> {
    columns::table(out, &["", ""], facts.map(|(name, fact)| vec![name.to_owned(), fact]))
}
