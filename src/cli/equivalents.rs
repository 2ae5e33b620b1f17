//! `flavorguard equivalents`: the families, types or GPUs that meet a baseline.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;

use super::catalog::{FamilyView, TypeView};
use super::columns::{DIM, dollars, gib, or_dash, score};
use super::input::MachineArgs;
use super::output::say;
use super::sizes::SizeArgs;
use super::{columns, gpus, output};
use crate::catalog::{
    Arch, Baseline, BaselineTerm, CREDIT, Catalog, Cloud, Clouds, Family, Features, GPU_CREDIT, Gpu, GpuBaseline,
    TypeGpu,
};
use crate::plan::{Equivalent, EquivalentsOptions, equivalent_designs, equivalents};
use crate::text::listed;

/// The width of a bar, in cells, for a machine that is exactly as fast as the baseline.
const BAR_WIDTH: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The slowest CPU that will do, such as c6i, c6i.large, gcp/c3, icelake, the score amd64/95, or c6i,c7g for
    /// either. The name of a GPU is taken as --gpu, unless a family has it too
    #[arg(required_unless_present_any = ["features", "gpu"])]
    baseline: Option<String>,
    /// The CPU features that a machine must have, such as avx512f,amx or x86-64-v4
    #[arg(long, value_name = "FEATURES", visible_alias = "feature")]
    features: Vec<String>,
    /// List the GPUs that meet this GPU baseline, such as a100-40gb or nvidia/40Gi
    #[arg(long, value_name = "GPU", visible_alias = "gpu-baseline")]
    gpu: Option<String>,
    /// How much less bandwidth and throughput a GPU may have, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT")]
    gpu_tolerance: Option<String>,
    /// List machine types instead of families or GPUs
    #[arg(long)]
    types: bool,
    #[command(flatten)]
    sizes: SizeArgs,
    /// The architectures to list, instead of the baseline's; scores are less comparable between architectures
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    arch: Vec<Arch>,
    /// The clouds to list, instead of the baseline's
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    cloud: Vec<Cloud>,
    /// How much slower a machine may be, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<String>,
    /// Include bare-metal sizes
    #[arg(long)]
    metal: bool,
    /// Leave out AWS's flex families, which do not promise full speed all day
    #[arg(long)]
    no_flex: bool,
    /// What to print
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: EquivalentsFormat,
    #[command(flatten)]
    machines: MachineArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum EquivalentsFormat {
    /// The slowest first, with CPUs and scores
    Table,
    /// One name a line
    Name,
    /// One object, with the baseline and one of `families`, `gpus` and `types`
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.machines.load()?;
    let catalog = snapshot.catalog();
    let clouds: Clouds = args.cloud.iter().copied().collect();
    let (speed, tolerance) = (args.baseline.as_deref(), args.tolerance.as_deref());
    let read = |speed: Option<&str>| {
        Baseline::of_flags(speed, tolerance, &args.features, catalog, clouds.or(snapshot.clouds()))
    };
    let names_gpu =
        |text: &&str| args.gpu.is_none() && read(Some(text)).is_err() && GpuBaseline::parse(text, None).is_ok();
    let (speed, gpu, gpu_tolerance) = match speed.filter(names_gpu) {
        Some(gpu) => (None, Some(gpu), args.gpu_tolerance.as_deref().or(tolerance)),
        None => (speed, args.gpu.as_deref(), args.gpu_tolerance.as_deref()),
    };
    anyhow::ensure!(
        gpu.is_some() || gpu_tolerance.is_none(),
        "--gpu-tolerance needs a GPU baseline; give one with --gpu"
    );
    let gpu_baseline = gpu.map(|text| GpuBaseline::parse(text, gpu_tolerance)).transpose()?;
    let baseline = read(speed).map_err(|error| gpus::with_nearest_gpu(error, speed.unwrap_or_default(), catalog))?;
    let baseline = baseline.unwrap_or_else(|| Baseline::of_features(Features::default()));
    let baseline = Baseline { allow_flex: !args.no_flex, ..baseline };
    let options = EquivalentsOptions {
        arch: args.arch,
        clouds,
        sizes: args.sizes.filter(),
        include_metal: args.metal,
        needs_types: args.types,
    };
    let mut matches = equivalents(catalog, &baseline, &options);
    if let Some(gpu_baseline) = gpu_baseline {
        output::print(|out| write_gpus(out, &gpu_baseline, &matches, args.types, args.format, catalog))?;
        return Ok(ExitCode::SUCCESS);
    }
    let designs = equivalent_designs(catalog, &baseline, &options);
    if matches.is_empty() {
        say("note", format_args!("no machine meets {baseline} and the other conditions"));
    }
    let several_clouds = matches.iter().zip(matches.iter().skip(1)).any(|(a, b)| a.0.cloud != b.0.cloud);
    let name = |family: &Family| {
        if several_clouds { format!("{}/{}", family.cloud, family.name) } else { family.name.to_string() }
    };

    output::print(|out| match args.format {
        EquivalentsFormat::Name if args.types => {
            let mut names: Vec<_> = matches.iter().flat_map(|(_, types)| types).map(|size| &size.name).collect();
            names.sort();
            names.iter().try_for_each(|name| writeln!(out, "{name}"))
        }
        EquivalentsFormat::Name => matches.iter().try_for_each(|(family, _)| writeln!(out, "{}", name(family))),
        EquivalentsFormat::Json => columns::json(out, &to_json(&baseline, &matches, &designs, args.types)),
        EquivalentsFormat::Table => {
            matches.sort_by(|a, b| a.0.score.unwrap_or_default().total_cmp(&b.0.score.unwrap_or_default()));
            write_table(out, &baseline, &matches, args.types, name)?;
            // Someone who names a cloud's family is asking about that cloud.
            if baseline.clouds().or(clouds).is_empty() && !designs.is_empty() {
                let names: Vec<&str> = designs.iter().map(|design| design.name.as_str()).collect();
                writeln!(out, "\nOn your own hardware, these CPUs meet it: {}.", names.join(", "))?;
            }
            writeln!(out, "\n{DIM}Scores are estimates, for the slowest CPU that a family runs on.\n{CREDIT}{DIM:#}")
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Lists the models that meet `baseline`, or with `lists_types` the types among `machines` that have one of them.
fn write_gpus(
    out: &mut dyn Write,
    baseline: &GpuBaseline,
    machines: &[Equivalent],
    lists_types: bool,
    format: EquivalentsFormat,
    catalog: &Catalog,
) -> io::Result<()> {
    let accepts = baseline.filter().accepts;
    let mut models: Vec<&Gpu> = accepts.models().collect();
    models.sort_by(|a, b| a.throughput().unwrap_or_default().total_cmp(&b.throughput().unwrap_or_default()));
    let types = machines.iter().flat_map(|(family, types)| types.iter().map(move |size| (*family, *size)));
    let types: Vec<_> = types
        .filter(|(_, size)| TypeGpu::of_type(&size.name).is_some_and(|one| one.gpus().is_subset(accepts)))
        .collect();
    if lists_types && types.is_empty() {
        say("note", format_args!("no machine type meets the GPU baseline {baseline} and the other conditions"));
    }
    match format {
        EquivalentsFormat::Name if lists_types => types.iter().try_for_each(|(_, size)| writeln!(out, "{}", size.name)),
        EquivalentsFormat::Name => models.iter().try_for_each(|gpu| writeln!(out, "{}", gpu.name)),
        EquivalentsFormat::Json => {
            let names: Vec<&str> = baseline.any_of.iter().map(|term| term.name.as_str()).collect();
            let mut all = json!({"gpu_baseline": names, "gpu_tolerance_percent": baseline.tolerance});
            if lists_types {
                all["types"] =
                    json!(types.iter().map(|(family, size)| TypeView::new(family, size)).collect::<Vec<_>>());
            } else {
                all["gpus"] = models.iter().map(|gpu| gpus::to_json(gpu)).collect();
            }
            all["credit"] = format!("{GPU_CREDIT} {CREDIT}").into();
            columns::json(out, &all)
        }
        EquivalentsFormat::Table => {
            for (term, needs) in baseline.any_of.iter().zip(gpus::requirements(baseline)) {
                writeln!(out, "{} is met by {needs}.", term.name)?;
            }
            writeln!(out)?;
            if lists_types {
                gpus::write_types(out, &types)?
            } else {
                gpus::write_models(out, &models, &types, catalog)?
            }
            gpus::write_credit(out)
        }
    }
}

fn to_json(baseline: &Baseline, matches: &[Equivalent], designs: &[&Family], types: bool) -> serde_json::Value {
    let terms = baseline.any_of.iter().map(|BaselineTerm { name, arch, score, score_per_vcpu, .. }| {
        json!({"name": name, "arch": arch, "score": score, "score_per_vcpu": score_per_vcpu})
    });
    let mut all = json!({"baseline": terms.collect::<Vec<_>>(), "tolerance_percent": baseline.tolerance});
    if types {
        let views = matches.iter().flat_map(|(family, types)| types.iter().map(|size| TypeView::new(family, size)));
        all["types"] = json!(views.collect::<Vec<_>>());
    } else {
        all["families"] = json!(matches.iter().map(|(family, _)| FamilyView::new(family)).collect::<Vec<_>>());
    }
    all["features"] = json!(baseline.features);
    all["microarchitectures"] = designs.iter().map(|design| design.name.as_str()).collect();
    all["credit"] = CREDIT.into();
    all
}

fn write_table(
    out: &mut dyn Write,
    baseline: &Baseline,
    matches: &[Equivalent],
    types: bool,
    name: impl Fn(&Family) -> String,
) -> io::Result<()> {
    let tolerance = baseline.tolerance;
    for BaselineTerm { name, arch, score, score_per_vcpu, .. } in &baseline.any_of {
        let (busy, least_busy) = score_per_vcpu.map_or_else(Default::default, |busy| {
            (
                format!(" and {busy:.1} for each busy vCPU"),
                format!(" and {:.1} for each busy vCPU", baseline.least(busy)),
            )
        });
        let least = baseline.least(*score);
        writeln!(
            out,
            "{name} ({arch}) scores {score:.1} on one thread{busy}. To be within {tolerance}% of that, a machine must score at least {least:.1} on one thread{least_busy}."
        )?;
    }
    if !baseline.features.is_empty() {
        writeln!(out, "Every host must have {}.", baseline.features.in_words())?;
    }
    writeln!(out)?;

    // Without a term to compare with, the bars show the score itself, on which c6i has 100.
    let names = listed(baseline.any_of.iter().map(|term| &term.name), "or");
    let against = format!("AGAINST {}", if names.is_empty() { "c6i" } else { &names });
    let speed = |family: &Family| {
        let same_arch = baseline.any_of.iter().find(|term| Some(term.arch) == family.arch);
        let theirs = same_arch.or(baseline.any_of.first()).map_or(100.0, |term| term.score);
        let ratio = family.score.map(|ours| ours / theirs);
        [
            score(family.score),
            score(family.score_per_vcpu),
            or_dash(ratio.map(|ratio| format!("{:.0}%", 100.0 * ratio))),
            bar(ratio.unwrap_or_default()),
        ]
    };
    if types {
        let rows = matches.iter().flat_map(|(family, types)| types.iter().map(move |size| (family, size))).map(
            |(family, size)| {
                let shape = [
                    size.name.to_string(),
                    or_dash(size.vcpus),
                    or_dash(size.memory_mib.map(gib)),
                    or_dash(size.usd_per_hour.map(dollars)),
                    family.cpu.to_string(),
                ];
                shape.into_iter().chain(speed(family)).collect()
            },
        );
        columns::table(
            out,
            &["TYPE", ">VCPUS", ">MEMORY", ">PRICE/H", "CPU", ">SCORE", ">PER VCPU", ">", &against],
            rows,
        )
    } else {
        let rows = matches
            .iter()
            .map(|(family, _)| [name(family), family.cpu.to_string()].into_iter().chain(speed(family)).collect());
        columns::table(out, &["FAMILY", "CPU", ">SCORE", ">PER VCPU", ">", &against], rows)
    }
}

/// Draws a machine's speed as a bar, with a mark at the baseline's speed. The bar stops at three times the baseline.
fn bar(ratio: f64) -> String {
    let beyond = ((ratio - 1.0).min(2.0) * BAR_WIDTH as f64).round() as usize;
    format!("{}│{}", columns::bar(ratio, BAR_WIDTH), "█".repeat(beyond))
}
