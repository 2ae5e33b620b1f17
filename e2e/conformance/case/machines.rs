//! The suite's own table of which machines meet which baseline, kept apart from the product's catalog.

use serde::{Deserialize, Serialize};

use super::{Amounts, FAMILY, Labels, TYPE};

/// A family that no catalog knows, and that therefore meets no baseline.
pub const UNKNOWN_FAMILY: &str = "zz9";

/// Each baseline, and the generated families that meet it at the default tolerance.
const MEETS: [(&str, &[&str]); 4] = [
    ("m5", &["m5", "g4dn", "g5", "m6i", "c6i", "c6a", "c7i", "c7a"]),
    ("c6i", &["g5", "m6i", "c6i", "c6a", "c7i", "c7a"]),
    ("c7a", &["c7a"]),
    ("c7g", &["c7g"]),
];

/// Each CPU feature, the label that shows it, and the generated families that have it.
const FEATURES: [(&str, &str, &[&str]); 5] = [
    ("avx512f", "AVX512F", &["m5", "g4dn", "m6i", "c6i", "c7i", "c7a"]),
    ("avx512vnni", "AVX512VNNI", &["g4dn", "m6i", "c6i", "c7i", "c7a"]),
    ("avx512bf16", "AVX512BF16", &["c7i", "c7a"]),
    ("amx", "AMXTILE", &["c7i"]),
    ("sve", "SVE", &["c7g"]),
];

/// The vendor, family and model that Node Feature Discovery shows for the CPU of each generated family.
/// Judged by those alone, each meets the same baselines as its family.
const CPU_IDS: [(&[&str], [&str; 3]); 9] = [
    (&["m5", "g4dn"], ["Intel", "6", "85"]),
    (&["g5"], ["AMD", "23", "49"]),
    (&["m6i", "c6i"], ["Intel", "6", "106"]),
    (&["c7i"], ["Intel", "6", "143"]),
    (&["c6a"], ["AMD", "25", "1"]),
    (&["c7a"], ["AMD", "25", "17"]),
    (&["c6g"], ["ARM", "63", "53441"]),
    (&["c7g"], ["ARM", "31", "54273"]),
    (&[UNKNOWN_FAMILY], ["Intel", "6", "250"]),
];

/// The label in which NVIDIA's labeller names a node's GPU.
pub const GPU_PRODUCT: &str = "nvidia.com/gpu.product";

/// Each generated family with a GPU, the name that NVIDIA's labeller gives that, and the GPU baselines that it meets.
const GPUS: [(&str, &str, &[&str]); 2] =
    [("g4dn", "Tesla-T4", &["t4"]), ("g5", "NVIDIA-A10G", &["t4", "a10g", "nvidia/20Gi"])];

/// The label that Node Feature Discovery gives every node.
pub const CPU_VENDOR: &str = "feature.node.kubernetes.io/cpu-model.vendor_id";

pub fn has_feature(family: &str, feature: &str) -> bool {
    FEATURES.iter().any(|(name, _, families)| *name == feature && families.contains(&family))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub family: String,
    pub vcpus: u64,
}

/// Whether `family` meets `baseline`, which may be a list of which any one will do.
pub fn meets(family: &str, baseline: &str) -> bool {
    let meets_one = |one| MEETS.iter().any(|(name, families)| *name == one && families.contains(&family));
    baseline.split(',').any(meets_one)
}

impl Machine {
    /// Every generated family that a catalog knows, in sizes of which the largest holds any generated pod.
    pub fn all() -> impl Iterator<Item = Self> {
        let families = MEETS[0].1.iter().chain(&["c6g", "c7g"]);
        families.flat_map(|family| [2, 8, 32, 48].map(|vcpus| Self { family: family.to_string(), vcpus }))
    }

    /// The labels that say what the machine is.
    pub fn labels(&self) -> Labels {
        Labels::from([(FAMILY.to_owned(), self.family.clone()), (TYPE.to_owned(), self.instance_type())])
    }

    /// The labels that Node Feature Discovery would give the machine, if it stood in a rack.
    pub fn discovered_labels(&self) -> Labels {
        let family = self.family.as_str();
        let (_, ids) = CPU_IDS.iter().find(|(families, _)| families.contains(&family)).expect("a generated family");
        let ids = ["model.vendor_id", "model.family", "model.id"].map(str::to_owned).into_iter().zip(*ids);
        let flags = FEATURES.iter().filter(|(.., families)| families.contains(&family));
        let labels = ids.chain(flags.map(|(_, flag, _)| (format!("cpuid.{flag}"), "true")));
        labels.map(|(key, value)| (format!("feature.node.kubernetes.io/cpu-{key}"), value.to_owned())).collect()
    }

    /// The labels that NVIDIA's labeller would give the machine, with its GPUs whole or time-sliced.
    pub fn gpu_labels(&self, is_shared: bool) -> Labels {
        let (_, product, _) = GPUS.iter().find(|(family, ..)| *family == self.family).expect("a family with a GPU");
        let (suffix, strategy) = if is_shared { ("-SHARED", "time-slicing") } else { ("", "none") };
        Labels::from([
            (GPU_PRODUCT.to_owned(), format!("{product}{suffix}")),
            ("nvidia.com/gpu.sharing-strategy".to_owned(), strategy.to_owned()),
        ])
    }

    /// Whether the machine's GPU meets `baseline` on a node with these labels, which may say that it is shared.
    pub fn meets_gpu_baseline(&self, labels: &Labels, baseline: &str) -> bool {
        GPUS.iter().any(|(family, product, met)| {
            *family == self.family
                && met.contains(&baseline)
                && labels.get(GPU_PRODUCT).is_none_or(|own| own == product)
        })
    }

    /// The cpu and memory that its node can allocate.
    pub fn allocatable(&self) -> Amounts {
        Amounts::from([("cpu".to_owned(), self.vcpus * 1000 - 90), ("memory".to_owned(), self.memory_mib() * 7 / 8)])
    }

    /// How many GPUs AWS gives this type.
    pub fn gpus(&self) -> u64 {
        match self.vcpus {
            _ if !self.family.starts_with('g') => 0,
            48 => 4,
            _ => 1,
        }
    }

    fn instance_type(&self) -> String {
        match self.vcpus {
            2 => format!("{}.large", self.family),
            vcpus => format!("{}.{}xlarge", self.family, vcpus / 4),
        }
    }

    pub fn memory_mib(&self) -> u64 {
        self.vcpus * if self.family.starts_with('c') { 2048 } else { 4096 }
    }

    pub fn architecture(&self) -> &'static str {
        if self.family.ends_with('g') { "arm64" } else { "amd64" }
    }
}
