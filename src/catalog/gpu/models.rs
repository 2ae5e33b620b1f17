//! GPU models such as the A100, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{GpuVendor, labels};
use crate::catalog::baseline::{InvalidValue, error};
use crate::catalog::names::plain;
use crate::catalog::rows;
use crate::k8s::{Name, items};
use crate::text::{closest, listed, shortened};

/// A row of `data/gpus.csv`. The figures are the maker's, for one device.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct Gpu {
    pub name: Name,
    #[serde(skip_serializing)]
    aliases: String,
    pub vendor: GpuVendor,
    pub architecture: Name,
    pub memory_gib: f64,
    pub bandwidth_gb_s: f64,
    /// Dense FP16 with FP32 accumulation. It is zero for a card with no tensor cores.
    pub fp16_tensor_tflops: Option<f64>,
    pub fp32_tflops: Option<f64>,
    pub fp64_tflops: Option<f64>,
    pub bf16: Option<bool>,
    /// The position of the row, which is also the model's bit in [`Gpus`].
    #[serde(skip)]
    index: usize,
}

static ALL: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let models = rows::<Gpu>(include_str!("../../../data/gpus.csv"));
    models.into_iter().enumerate().map(|(index, gpu)| Gpu { index, ..gpu }).collect()
});

/// The words that people put before a model's name, in the order in which they come.
const BRANDS: [&str; 5] = ["nvidia", "amd", "tesla", "geforce", "instinct"];

impl Gpu {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// The model of exactly this name, as the other tables write it.
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|gpu| gpu.name == name)
    }

    /// Its name, and then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.aliases.split_whitespace())
    }

    /// The TFLOPS by which models are compared: FP16 on the tensor cores, or FP32 for a card without a figure for
    /// those.
    pub fn throughput(&self) -> Option<f64> {
        self.fp16_tensor_tflops.filter(|tflops| *tflops > 0.0).or(self.fp32_tflops)
    }

    /// The model that a person means by `h100`, `A100 80GB`, `nvidia-l4` or a node's `NVIDIA-H100-80GB-HBM3`.
    pub fn find(text: &str) -> Option<&'static Self> {
        static BY_SPELLING: LazyLock<fnv::FnvHashMap<String, &'static Gpu>> = LazyLock::new(|| {
            let own_names = ALL.iter().flat_map(|gpu| gpu.names().map(move |name| (name, gpu)));
            // Of two equal spellings the later is kept, so a model's own name wins over a label's.
            labels::product_names().chain(own_names).map(|(name, gpu)| (without_brand(name), gpu)).collect()
        });
        BY_SPELLING.get(&without_brand(text)).copied()
    }

    /// The name of a model that `text` may be a misspelling of.
    pub fn nearest(text: &str) -> Option<&'static str> {
        closest(text, ALL.iter().flat_map(Self::names))
    }

    /// Like [`Self::find`], with a suggestion if there is no such model. `otherwise` is the help where nothing is near.
    pub fn lookup(text: &str, otherwise: &str) -> Result<&'static Self, InvalidValue> {
        Self::find(text).ok_or_else(|| {
            let help = match Self::nearest(text) {
                Some(near) => format!("did you mean `{near}`? `flavorguard catalog gpus` lists the models"),
                None => format!("{otherwise}; `flavorguard catalog gpus` lists the models"),
            };
            error(format!("`{}` is not a GPU in the catalog", shortened(text, 60)), help)
        })
    }

    /// The names in a list, which commas or spaces separate. The space in `RTX 4090` separates nothing.
    pub(super) fn names_in(list: &str) -> impl Iterator<Item = &str> {
        list.split(',').map(str::trim).flat_map(|part| {
            let is_one_name = part.contains('/') || (part.contains(' ') && Self::find(part).is_some());
            items(part).filter(move |_| !is_one_name).chain(is_one_name.then_some(part))
        })
    }
}

fn without_brand(name: &str) -> String {
    let name = plain(name);
    BRANDS.iter().fold(name.as_str(), |rest, brand| rest.strip_prefix(brand).unwrap_or(rest)).to_owned()
}

/// The GPUs that a node, a machine type or a flavor may have. The empty set stands for having no GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpus(u128);

impl Gpus {
    pub const NONE: Self = Self(0);
    /// A model that the catalog does not know.
    pub const UNKNOWN: Self = Self(1 << 127);
    /// A part of a GPU of any model: a MIG instance, a virtual GPU, or a turn on a shared one.
    pub const SLICE: Self = Self(1 << 126);
    pub const ANY: Self = Self(u128::MAX);

    pub fn of(gpu: &Gpu) -> Self {
        Self(1 << gpu.index)
    }

    /// The catalog's models that pass `keep`.
    pub fn of_models(keep: impl Fn(&Gpu) -> bool) -> Self {
        ALL.iter().filter(|gpu| keep(gpu)).map(Self::of).collect()
    }

    /// Reads the `gpu-models` annotation.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        const HELP: &str = "name this flavor's GPUs, such as a100-80gb, or write `shared` if pods get a part of one";
        let read = |name: &str| match name.eq_ignore_ascii_case("shared") {
            true => Ok(Self::SLICE),
            false => Gpu::lookup(name, HELP).map(Self::of),
        };
        let gpus: Self = Gpu::names_in(text).map(read).collect::<Result<_, _>>()?;
        if gpus.is_empty() { Err(error("no GPU is named", HELP)) } else { Ok(gpus) }
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_subset(self, other: Self) -> bool {
        self & other == self
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The catalog's models in this set.
    pub fn models(self) -> impl Iterator<Item = &'static Gpu> + Clone {
        ALL.iter().filter(move |gpu| self.intersects(Self::of(gpu)))
    }

    /// What is left of these GPUs once a better source says `told`. If the two contradict each other, that source wins,
    /// except that a slice stays a slice: its labels also name the card that it is a part of.
    pub fn refined(self, told: Self) -> Self {
        match self & told {
            _ if self == Self::SLICE || (told == Self::UNKNOWN && self != Self::ANY && !self.is_empty()) => self,
            Self::NONE => told,
            both => both,
        }
    }
}

impl BitOr for Gpus {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Gpus {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Self> for Gpus {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = [(Self::SLICE, "shared or partitioned GPUs"), (Self::UNKNOWN, "GPUs of an unknown model")];
        let others = others.into_iter().filter(|(set, _)| self.intersects(*set)).map(|(_, words)| words);
        match *self {
            Self::NONE => f.write_str("no GPU"),
            Self::ANY => f.write_str("any GPU"),
            _ => f.write_str(&listed(self.models().map(|gpu| gpu.name.as_str()).chain(others), "and")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_has_a_bit_and_names_of_its_own() {
        assert!(!Gpus::of_models(|_| true).intersects(Gpus::SLICE | Gpus::UNKNOWN));
        for gpu in Gpu::all() {
            gpu.names().for_each(|name| assert_eq!(Gpu::find(name), Some(gpu), "{name}"));
        }
    }

    #[test]
    fn a_model_is_found_as_people_and_nodes_spell_it() {
        for (text, name) in [
            ("H100", "h100-sxm"),
            ("h100-80gb", "h100-sxm"),
            ("NVIDIA-H100-80GB-HBM3", "h100-sxm"),
            ("A100 80GB", "a100-sxm-80gb"),
            ("nvidia-tesla-a100", "a100-sxm-40gb"),
            ("nvidia/l4", "l4"),
            ("NVIDIA GeForce RTX 4090", "rtx-4090"),
            ("AMD Instinct MI300X", "mi300x"),
        ] {
            assert_eq!(Gpu::find(text).map(|gpu| gpu.name.as_str()), Some(name), "{text}");
        }
        for text in ["", "nvidia", "NVIDIA-H100-80GB-HBM3-SHARED", "81920"] {
            assert_eq!(Gpu::find(text), None, "{text}");
        }
    }
}
