//! GPUs in the output of `equivalents` and `catalog`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::columns::{self, BOLD, DIM, dollars, gib, or_dash};
use crate::catalog::gpu::{GPU_NAMING_LABELS, gpu_label_values};
use crate::catalog::{Catalog, Family, GPU_CREDIT, Gpu, GpuBaseline, InvalidValue, MachineType, TypeGpu};
use crate::text::listed;

const CAVEAT: &str = "These are the makers' figures for one GPU. A baseline ignores FP64 and interconnects.";

/// What a GPU needs in order to meet each term of `baseline`, such as `NVIDIA, with at least 40 GiB of memory`.
pub fn requirements(baseline: &GpuBaseline) -> impl Iterator<Item = String> {
    baseline.any_of.iter().map(|term| {
        let model = term.model;
        let needs = [
            Some(format!("{} GiB of memory", term.memory_gib)),
            model.map(|gpu| format!("{:.0} GB/s of bandwidth", baseline.least(gpu.bandwidth_gb_s).ceil())),
            model.and_then(Gpu::throughput).map(|tflops| format!("{:.1} TFLOPS", baseline.least(tflops))),
            model.filter(|gpu| gpu.bf16 == Some(true)).map(|_| "bf16".to_owned()),
        ];
        format!("an {} GPU with at least {}", term.vendor, listed(needs.into_iter().flatten(), "and"))
    })
}

/// Adds the nearest GPU to the error for a name that is neither a machine nor a GPU.
pub fn with_nearest_gpu(error: InvalidValue, name: &str, catalog: &Catalog) -> InvalidValue {
    match Gpu::nearest(name).filter(|_| catalog.families_named(name).next().is_none()) {
        Some(near) => {
            InvalidValue { help: format!("{}. If you mean a GPU, the nearest is `{near}`", error.help), ..error }
        }
        None => error,
    }
}

/// The catalog's types that have whole GPUs of this model.
pub fn types_with<'c>(gpu: &Gpu, catalog: &'c Catalog) -> Vec<(&'c Family, &'c MachineType)> {
    let rows = TypeGpu::all().filter(|one| one.model.name == gpu.name && one.is_whole());
    let mut types: Vec<_> = rows.filter_map(|one| catalog.listed_type(&one.type_name)).collect();
    types.sort_by_key(|(family, size)| (family.cloud, &family.name, size.gpus, size.vcpus, &size.name));
    types
}

/// A type's GPUs in words, such as `8 x h100-sxm` or `0.25 of one l4`.
pub fn of_type(size: &MachineType) -> String {
    match (TypeGpu::of_type(&size.name), size.gpus) {
        (Some(gpu), Some(count)) => format!("{count} x {}", gpu.model.name),
        (Some(TypeGpu { share: Some(share), model, .. }), None) => format!("{share} of one {}", model.name),
        (Some(gpu), None) => format!("{}, perhaps a part", gpu.model.name),
        (None, count) => or_dash(count),
    }
}

/// A model as JSON. Unknown figures are null.
pub fn to_json(gpu: &Gpu) -> Value {
    let mut view = json!(gpu);
    view["names"] = gpu.names().collect();
    view
}

/// Writes one row for each model, with the families among `types` that have it.
pub fn write_models(
    out: &mut dyn Write,
    models: &[&Gpu],
    types: &[(&Family, &MachineType)],
    catalog: &Catalog,
) -> io::Result<()> {
    let row = |gpu: &&Gpu| {
        let has_it = |size: &MachineType| TypeGpu::of_type(&size.name).is_some_and(|one| one.model.name == gpu.name);
        let families: BTreeSet<_> = types
            .iter()
            .filter(|(_, size)| has_it(size))
            .map(|(family, _)| (family.cloud, catalog.unique_name(family)))
            .collect();
        vec![
            gpu.name.to_string(),
            format!("{} GiB", gpu.memory_gib),
            gpu.bandwidth_gb_s.to_string(),
            or_dash(gpu.throughput().map(|tflops| format!("{tflops:.1}"))),
            or_dash(gpu.fp64_tflops.map(|tflops| format!("{tflops:.1}"))),
            yes_or_no(gpu.bf16),
            families.iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", "),
        ]
    };
    columns::table(
        out,
        &["GPU", ">MEMORY", ">GB/S", ">TFLOPS", ">FP64", "BF16", "CLOUD FAMILIES"],
        models.iter().map(row),
    )
}

pub fn write_types(out: &mut dyn Write, types: &[(&Family, &MachineType)]) -> io::Result<()> {
    let row = |(_, size): &(&Family, &MachineType)| {
        let (memory, price) = (size.memory_mib.map(gib), size.usd_per_hour.map(dollars));
        vec![size.name.to_string(), of_type(size), or_dash(size.vcpus), or_dash(memory), or_dash(price)]
    };
    columns::table(out, &["TYPE", "GPUS", ">VCPUS", ">MEMORY", ">PRICE/H"], types.iter().map(row))
}

/// Writes all that is known of one model: its figures, the labels that name it, and the types that have it.
pub fn write_model(out: &mut dyn Write, gpu: &Gpu, catalog: &Catalog) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}, an {} {} GPU\n", gpu.name, gpu.vendor, gpu.architecture)?;
    let tflops = |figure: Option<f64>| or_dash(figure.map(|figure| format!("{figure} TFLOPS")));
    let fp16 =
        if gpu.fp16_tensor_tflops == Some(0.0) { "no tensor cores".to_owned() } else { tflops(gpu.fp16_tensor_tflops) };
    let facts = [
        ("Names", gpu.names().collect::<Vec<_>>().join(", ")),
        ("Memory", format!("{} GiB", gpu.memory_gib)),
        ("Bandwidth", format!("{} GB/s", gpu.bandwidth_gb_s)),
        ("FP16", fp16),
        ("FP32", tflops(gpu.fp32_tflops)),
        ("FP64", tflops(gpu.fp64_tflops)),
        ("bf16", yes_or_no(gpu.bf16)),
    ];
    let labels = GPU_NAMING_LABELS.into_iter().flat_map(|key| {
        gpu_label_values(key, gpu, true).collect::<BTreeSet<_>>().into_iter().map(move |value| format!("{key}={value}"))
    });
    let labels = labels.enumerate().map(|(index, label)| (if index == 0 { "Node labels" } else { "" }, label));
    columns::table(out, &["", ""], facts.into_iter().chain(labels).map(|(name, fact)| vec![name.to_owned(), fact]))?;
    let types = types_with(gpu, catalog);
    if !types.is_empty() {
        writeln!(out)?;
        write_types(out, &types)?;
    }
    write_credit(out)
}

pub fn write_credit(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{DIM}{CAVEAT}\n{GPU_CREDIT}{DIM:#}")
}

fn yes_or_no(fact: Option<bool>) -> String {
    or_dash(fact.map(|is_so| if is_so { "yes" } else { "no" }))
}
