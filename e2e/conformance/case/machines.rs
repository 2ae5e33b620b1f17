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
