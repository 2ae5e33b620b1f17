//! GPU baselines: reading them as people write them, and deciding which models meet them.

use std::fmt;

use super::{Gpu, GpuVendor, Gpus};
use crate::catalog::baseline::{InvalidValue, error};
use crate::catalog::{BaselineMatch, DEFAULT_TOLERANCE, parse_tolerance};
use crate::k8s::Name;
use crate::text::{listed, shortened};

/// The share of a baseline's memory that a GPU must have. Makers round the figure, and a job that needs more than there
/// is does not run slowly but fails, so the tolerance does not apply.
const LEAST_MEMORY: f64 = 0.98;
const MAX_NAMES: usize = 16;
const HELP: &str = "name the weakest GPU that will do, such as a100-40gb, or its memory, such as nvidia/40Gi";

/// One alternative of a GPU baseline: a model, or only a vendor and an amount of memory.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuTerm {
    /// The name that messages use, such as `a100-40gb` or `nvidia/40Gi`.
    pub name: Name,
    pub vendor: GpuVendor,
    pub memory_gib: f64,
    pub model: Option<&'static Gpu>,
}

/// The least GPU on which a workload may run. A GPU needs to meet one of the terms.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuBaseline {
    pub any_of: Vec<GpuTerm>,
    /// How far below a model's bandwidth and throughput a GPU may be, in percent.
    pub tolerance: f64,
}

/// The GPUs that meet one or more baselines, and those that fail one. The rest cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuFilter {
    pub accepts: Gpus,
    pub below: Gpus,
}

/// A way in which a GPU falls short of a [`GpuTerm`]. A figure is the term's.
#[derive(Clone, Copy, PartialEq)]
enum Shortfall {
    Vendor,
    Memory,
    Bandwidth(f64),
    Throughput(f64),
    Bf16,
    UnknownThroughput,
}

impl GpuBaseline {
    /// Reads the values of the `gpu-baseline` and `gpu-tolerance` annotations.
    pub fn parse(text: &str, tolerance: Option<&str>) -> Result<Self, InvalidValue> {
        let tolerance = tolerance.map_or(Ok(DEFAULT_TOLERANCE), parse_tolerance)?;
        let any_of = Gpu::names_in(text).take(MAX_NAMES + 1).map(GpuTerm::parse).collect::<Result<Vec<_>, _>>()?;
        match any_of.len() {
            0 => Err(error("the GPU baseline is empty", HELP)),
            1..=MAX_NAMES => Ok(Self { any_of, tolerance }),
            _ => Err(error(
                format!("the GPU baseline lists more than {MAX_NAMES} names"),
                "name only the weakest GPU that will do, for each vendor",
            )),
        }
    }

    /// The baseline that names only `gpu`, at the default tolerance.
    pub fn of_model(gpu: &'static Gpu) -> Self {
        Self { any_of: vec![GpuTerm::of(gpu.name.clone(), gpu)], tolerance: DEFAULT_TOLERANCE }
    }

    /// The lowest bandwidth or throughput that is within the tolerance of `figure`.
    pub fn least(&self, figure: f64) -> f64 {
        figure * (1.0 - self.tolerance / 100.0)
    }

    pub fn filter(&self) -> GpuFilter {
        let fails = |term, gpu: &Gpu| self.shortfalls(term, gpu).any(|why| why != Shortfall::UnknownThroughput);
        GpuFilter {
            accepts: Gpus::of_models(|gpu| self.accepts(gpu)),
            below: Gpus::of_models(|gpu| self.any_of.iter().all(|term| fails(term, gpu))) | Gpus::SLICE,
        }
    }

    pub fn accepts(&self, gpu: &Gpu) -> bool {
        self.any_of.iter().any(|term| self.shortfalls(term, gpu).next().is_none())
    }

    /// Why `gpu` does not meet this baseline, as words to follow its name, or None if it does.
    pub fn shortfall(&self, gpu: &Gpu) -> Option<String> {
        let term =
            self.any_of.iter().min_by_key(|term| (term.vendor != gpu.vendor, self.shortfalls(term, gpu).count()));
        let term = term.filter(|_| !self.accepts(gpu))?;
        if term.vendor != gpu.vendor {
            return Some(format!("is made by {}, while {} is made by {}", gpu.vendor, term.name, term.vendor));
        }
        let in_words = |shortfall| match shortfall {
            Shortfall::Memory => format!("{} GiB of memory where {} is needed", gpu.memory_gib, term.memory_gib),
            Shortfall::Bandwidth(wanted) => {
                format!("{} GB/s of bandwidth where {:.0} is needed", gpu.bandwidth_gb_s, self.least(wanted).ceil())
            }
            Shortfall::Throughput(wanted) => {
                format!("{} TFLOPS where {:.1} is needed", gpu.throughput().unwrap_or_default(), self.least(wanted))
            }
            Shortfall::Bf16 => "no bf16".to_owned(),
            Shortfall::UnknownThroughput | Shortfall::Vendor => "no known throughput".to_owned(),
        };
        let lacks: Vec<String> = self.shortfalls(term, gpu).map(in_words).collect();
        Some(format!("falls short of {} ({})", term.name, lacks.join("; ")))
    }

    fn shortfalls(&self, term: &GpuTerm, gpu: &Gpu) -> impl Iterator<Item = Shortfall> + use<> {
        // The margin only absorbs the rounding error of applying the tolerance.
        let too_low = |figure: f64, wanted: f64| (figure + 1e-9 < self.least(wanted)).then_some(wanted);
        let throughput = |wanted| match gpu.throughput() {
            Some(figure) => too_low(figure, wanted).map(Shortfall::Throughput),
            None => Some(Shortfall::UnknownThroughput),
        };
        let model = term.model;
        let found = [
            (gpu.vendor != term.vendor).then_some(Shortfall::Vendor),
            (gpu.memory_gib < term.memory_gib * LEAST_MEMORY).then_some(Shortfall::Memory),
            model.and_then(|model| too_low(gpu.bandwidth_gb_s, model.bandwidth_gb_s)).map(Shortfall::Bandwidth),
            model.and_then(Gpu::throughput).and_then(throughput),
            model.filter(|model| model.bf16 == Some(true) && gpu.bf16 != Some(true)).map(|_| Shortfall::Bf16),
        ];
        found.into_iter().flatten()
    }
}

impl fmt::Display for GpuBaseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.any_of.iter().map(|term| &term.name), "or"))?;
        if self.tolerance == DEFAULT_TOLERANCE { Ok(()) } else { write!(f, " within {}%", self.tolerance) }
    }
}

impl GpuTerm {
    fn of(name: Name, gpu: &'static Gpu) -> Self {
        Self { name, vendor: gpu.vendor, memory_gib: gpu.memory_gib, model: Some(gpu) }
    }

    fn parse(text: &str) -> Result<Self, InvalidValue> {
        let (vendor, amount) = text.split_once('/').unwrap_or(("", text));
        let Some(memory_gib) = gib(amount).filter(|_| Gpu::find(text).is_none()) else {
            let gpu = Gpu::lookup(text, HELP)?;
            let alias = gpu.names().find(|name| name.eq_ignore_ascii_case(text));
            return Ok(Self::of(alias.map_or(gpu.name.clone(), Name::from), gpu));
        };
        let Some(vendor) = GpuVendor::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(vendor.trim()))
        else {
            let problem = format!(
                "`{}` is not a GPU model, and an amount of memory needs its vendor in front",
                shortened(text, 60)
            );
            return Err(error(problem, HELP));
        };
        let of_vendor = Gpu::all().iter().filter(|gpu| gpu.vendor == vendor);
        let most = of_vendor.map(|gpu| gpu.memory_gib).fold(0.0, f64::max);
        if most < memory_gib * LEAST_MEMORY {
            let problem = format!("no {vendor} GPU in the catalog has {} of memory", shortened(amount, 30));
            return Err(error(problem, format!("give the memory of one GPU, which is at most {most}Gi")));
        }
        Ok(Self {
            name: smol_str::format_smolstr!("{}/{memory_gib}Gi", vendor.name()),
            vendor,
            memory_gib,
            model: None,
        })
    }
}

/// Reads an amount of GPU memory, in GiB. Makers write GB for GiB, so `40GB` and `40G` mean `40Gi` here.
fn gib(amount: &str) -> Option<f64> {
    let number = amount.trim().trim_end_matches(char::is_alphabetic);
    let per_gib = match amount.trim()[number.len()..].to_ascii_lowercase().as_str() {
        "" | "g" | "gb" | "gi" | "gib" => 1.0,
        "m" | "mb" | "mi" | "mib" => 1024.0,
        _ => return None,
    };
    number.trim().parse::<f64>().ok().filter(|number| *number > 0.0).map(|number| number / per_gib)
}

impl GpuFilter {
    /// The filter that accepts every model of these vendors, whole.
    pub fn of_vendors(vendors: &[GpuVendor]) -> Self {
        let accepts = Gpus::of_models(|gpu| vendors.contains(&gpu.vendor));
        Self { accepts, below: Gpus::of_models(|_| true).without(accepts) | Gpus::SLICE }
    }

    /// The filter for the GPUs that meet both this one and `other`.
    pub fn and(self, other: Self) -> Self {
        Self { accepts: self.accepts & other.accepts, below: self.below | other.below }
    }

    pub fn baseline_match(self, gpus: Gpus) -> BaselineMatch {
        match gpus.intersects(self.accepts) {
            true if gpus.is_subset(self.accepts) => BaselineMatch::Acceptable,
            true => BaselineMatch::Mixed,
            false if gpus.is_subset(self.below) => BaselineMatch::Below,
            false => BaselineMatch::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(baseline: &str, tolerance: Option<&str>, gpu: &str) -> BaselineMatch {
        GpuBaseline::parse(baseline, tolerance).unwrap().filter().baseline_match(Gpus::parse(gpu).unwrap())
    }

    #[test]
    fn a_gpu_needs_the_vendor_memory_bandwidth_throughput_and_bf16_of_its_baseline() {
        use BaselineMatch::{Acceptable, Below, Mixed, Unknown};
        for (baseline, tolerance, gpu, expected) in [
            ("a100-40gb", None, "h100", Acceptable),
            ("a100-40gb", None, "l4", Below),
            ("a100-40gb", None, "l40s", Below),
            ("a100-40gb", Some("50%"), "l40s", Acceptable),
            ("a100-40gb", None, "shared", Below),
            ("a100-40gb", None, "mi300x", Below),
            ("a100-40gb, mi250", None, "mi300x", Acceptable),
            ("a100-40gb", None, "l4 h100", Mixed),
            ("a100-80gb", Some("50%"), "a100-40gb", Below),
            ("a100-80gb", None, "a100-pcie-80gb", Acceptable),
            ("a100-80gb", Some("0%"), "a100-pcie-80gb", Below),
            ("h100", None, "h100-pcie", Below),
            ("a10", None, "a10g", Below),
            ("l4", None, "v100-32gb", Below),
            ("p100", None, "v100", Acceptable),
            ("t4", None, "t4g", Unknown),
            ("nvidia/40Gi", None, "l40s", Acceptable),
            ("NVIDIA / 48 GB", None, "a100-40gb", Below),
            ("nvidia/81559Mi", None, "h100-pcie", Acceptable),
            ("nvidia/81Gi", None, "h100", Acceptable),
            ("amd/40G", None, "h100", Below),
        ] {
            assert_eq!(verdict(baseline, tolerance, gpu), expected, "{gpu} against {baseline}");
        }
    }

    #[test]
    fn every_model_meets_itself() {
        Gpu::all()
            .iter()
            .for_each(|gpu| assert_eq!(verdict(&gpu.name, Some("0"), &gpu.name), BaselineMatch::Acceptable));
    }

    #[test]
    fn mistakes_get_their_fix() {
        let many = "t4,".repeat(17);
        let texts =
            ["", "a100-40", "h1000", "c6i", "40Gi", "intel/40Gi", "nvidia/640Gi", "nvidia/-1", "nvidia/é", &many];
        let lines = texts.map(|text| format!("{text}\n  {}", GpuBaseline::parse(text, None).unwrap_err()));
        insta::assert_snapshot!(lines.join("\n"));
    }
}
