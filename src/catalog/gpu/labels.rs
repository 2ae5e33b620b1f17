//! What a node's labels say of its GPUs.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Gpu, Gpus};
use crate::catalog::{Catalog, TYPE_LABEL, rows};
use crate::k8s::{Labels, Name, Operator, Requirement};

pub const GKE_ACCELERATOR_LABEL: &str = "cloud.google.com/gke-accelerator";
/// GKE puts one of these on a node whose GPUs are partitioned or shared.
pub const GKE_SLICE_LABELS: [&str; 2] =
    ["cloud.google.com/gke-gpu-partition-size", "cloud.google.com/gke-gpu-sharing-strategy"];
pub const NVIDIA_PRODUCT_LABEL: &str = "nvidia.com/gpu.product";
pub const NVIDIA_SHARING_LABEL: &str = "nvidia.com/gpu.sharing-strategy";
pub const NVIDIA_SHARING_STRATEGIES: [&str; 2] = ["mps", "time-slicing"];
pub const NVIDIA_MIG_LABEL: &str = "nvidia.com/mig.config";
/// The profiles into which the GPU Operator's own configurations split all of a node's GPUs, separated by spaces. A
/// configuration is named `all-` and a profile.
pub const NVIDIA_MIG_PROFILES: &str = "\
    1g.5gb 1g.6gb 1g.10gb 1g.12gb 1g.18gb 1g.20gb 1g.23gb 1g.24gb 1g.34gb 1g.35gb 1g.36gb 1g.45gb 1g.47gb 1g.67gb \
    1g.70gb 2g.10gb 2g.12gb 2g.20gb 2g.24gb 2g.35gb 2g.36gb 2g.45gb 2g.47gb 2g.48gb 2g.67gb 2g.70gb 3g.20gb \
    3g.40gb 3g.47gb 3g.48gb 3g.71gb 3g.72gb 3g.90gb 3g.93gb 3g.95gb 3g.135gb 3g.139gb 4g.20gb 4g.24gb 4g.40gb \
    4g.47gb 4g.48gb 4g.71gb 4g.72gb 4g.90gb 4g.93gb 4g.95gb 4g.96gb 4g.135gb 4g.139gb 7g.40gb 7g.80gb 7g.94gb \
    7g.96gb 7g.141gb 7g.144gb 7g.180gb 7g.186gb 7g.189gb 7g.269gb 7g.278gb";
pub const AMD_DEVICE_LABEL: &str = "amd.com/gpu.device-id";
pub const AMD_PRODUCT_LABEL: &str = "amd.com/gpu.product-name";
const KARPENTER_NAME_LABEL: &str = "karpenter.k8s.aws/instance-gpu-name";
const KARPENTER_MEMORY_LABEL: &str = "karpenter.k8s.aws/instance-gpu-memory";
const AUTO_MODE_NAME_LABEL: &str = "eks.amazonaws.com/instance-gpu-name";
const AUTO_MODE_MEMORY_LABEL: &str = "eks.amazonaws.com/instance-gpu-memory";

/// The labels that name a node's GPU, by which an affinity can select it. Those that exist before the node has booted
/// come first. Where they contradict each other the later one is believed, since it was read from the device.
pub const GPU_NAMING_LABELS: [&str; 8] = [
    TYPE_LABEL,
    KARPENTER_NAME_LABEL,
    AUTO_MODE_NAME_LABEL,
    "karpenter.azure.com/sku-gpu-name",
    GKE_ACCELERATOR_LABEL,
    AMD_DEVICE_LABEL,
    AMD_PRODUCT_LABEL,
    NVIDIA_PRODUCT_LABEL,
];

/// Every label that tells something of a GPU, from the least to the most believed.
fn keys() -> impl DoubleEndedIterator<Item = &'static str> {
    let sharing = GKE_SLICE_LABELS.into_iter().chain([NVIDIA_SHARING_LABEL, NVIDIA_MIG_LABEL]);
    [KARPENTER_MEMORY_LABEL, AUTO_MODE_MEMORY_LABEL].into_iter().chain(GPU_NAMING_LABELS).chain(sharing)
}

/// A row of `data/gpu-labels.csv`: a value that a label has on nodes with this GPU, or with a slice of it.
struct Row {
    key: Name,
    value: Name,
    gpu: &'static Gpu,
    is_whole: bool,
}

/// Sorted by key and then by value.
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Written(Name, Name, Name, bool);
    let read = |Written(key, value, gpu, is_whole)| Some(Row { key, value, gpu: Gpu::named(&gpu)?, is_whole });
    let mut all: Vec<Row> = rows(include_str!("../../../data/gpu-labels.csv")).into_iter().filter_map(read).collect();
    all.sort_by(|a, b| (&a.key, &a.value).cmp(&(&b.key, &b.value)));
    all
});

/// The rows for one label. EKS Auto Mode's labels are taken to have the values of Karpenter's.
fn rows_of(key: &str) -> &'static [Row] {
    let key = match key {
        AUTO_MODE_NAME_LABEL => KARPENTER_NAME_LABEL,
        AUTO_MODE_MEMORY_LABEL => KARPENTER_MEMORY_LABEL,
        _ => key,
    };
    &ROWS[ROWS.partition_point(|row| row.key.as_str() < key)..ROWS.partition_point(|row| row.key.as_str() <= key)]
}

/// The GPUs that the table gives for this label, if it has the value.
fn listed_gpus(key: &str, value: &str) -> Option<Gpus> {
    let rows = rows_of(key);
    let rows = rows[rows.partition_point(|row| row.value.as_str() < value)..].iter();
    let gpus = |row: &Row| if row.is_whole { Gpus::of(row.gpu) } else { Gpus::SLICE };
    Some(rows.take_while(|row| row.value == value).map(gpus).collect::<Gpus>()).filter(|gpus| !gpus.is_empty())
}

/// The label values that people copy as the name of a model.
pub(super) fn product_names() -> impl Iterator<Item = (&'static str, &'static Gpu)> {
    let rows = [GKE_ACCELERATOR_LABEL, NVIDIA_PRODUCT_LABEL, AMD_PRODUCT_LABEL].into_iter().flat_map(rows_of);
    rows.filter(|row| row.is_whole).map(|row| (row.value.as_str(), row.gpu))
}

/// Every value that the catalog knows for a GPU label other than the instance type, in order. One may come twice.
pub fn known_gpu_label_values(key: &str) -> impl Iterator<Item = &'static Name> + Clone + use<> {
    rows_of(key).iter().map(|row| &row.value)
}

/// The values that `key` can have on a node with this GPU.
pub fn gpu_label_values<'a>(
    key: &'a str,
    gpu: &'a Gpu,
    is_whole: bool,
) -> impl Iterator<Item = &'static Name> + use<'a> {
    // A slice has the name of its card, and less memory.
    let is_meant =
        move |row: &&Row| row.gpu.name == gpu.name && (row.is_whole == is_whole || !key.ends_with("-memory"));
    rows_of(key).iter().filter(is_meant).map(|row| &row.value)
}

/// The GPU behind one of NVIDIA's product names.
fn nvidia_product(value: &str) -> Gpus {
    if value.ends_with("-SHARED") || value.contains("-MIG-") {
        return Gpus::SLICE;
    }
    // A virtual GPU's name ends in its GiB of memory and a letter. One that has all of the memory has the card to
    // itself.
    let as_virtual = value
        .rsplit_once('-')
        .and_then(|(card, profile)| Some((card, profile.strip_suffix(['A', 'B', 'C', 'Q'])?.parse::<f64>().ok()?)));
    // Older drivers leave out the maker's name.
    let listed = |name: &str| {
        listed_gpus(NVIDIA_PRODUCT_LABEL, name).or_else(|| listed_gpus(NVIDIA_PRODUCT_LABEL, &format!("NVIDIA-{name}")))
    };
    match (listed(value), as_virtual) {
        (Some(gpus), _) => gpus,
        (None, Some((card, gib))) => {
            listed(card).filter(|gpus| gpus.models().all(|gpu| gib >= gpu.memory_gib)).unwrap_or(Gpus::SLICE)
        }
        (None, None) => Gpus::UNKNOWN,
    }
}

/// Those of `labels` that tell something of a GPU, apart from the instance type.
pub fn gpu_labels(labels: &Labels) -> Labels {
    keys().filter(|key| *key != TYPE_LABEL).filter_map(|key| Some((key, labels.get(key)?.clone()))).collect()
}

impl Catalog {
    /// The GPUs that a node with this one label may have. None if the label says nothing of them.
    pub fn gpus_of_label(&self, key: &str, value: &str) -> Option<Gpus> {
        match key {
            TYPE_LABEL => self.gpus_of_type(value),
            NVIDIA_PRODUCT_LABEL => Some(nvidia_product(value)),
            NVIDIA_SHARING_LABEL => NVIDIA_SHARING_STRATEGIES.contains(&value).then_some(Gpus::SLICE),
            NVIDIA_MIG_LABEL => (value.starts_with("all-") && value != "all-disabled").then_some(Gpus::SLICE),
            _ if GKE_SLICE_LABELS.contains(&key) => Some(Gpus::SLICE),
            _ if GPU_NAMING_LABELS.contains(&key) => Some(listed_gpus(key, value).unwrap_or(Gpus::UNKNOWN)),
            // EC2 has changed its figures for memory before, so one that is not listed says nothing.
            _ => listed_gpus(key, value),
        }
    }

    /// The GPUs that a node may have if it meets all of `requirements`. None if no GPU label among them says.
    pub fn gpus_selected_by(&self, requirements: &[Requirement]) -> Option<Gpus> {
        let told = |requirement: &Requirement| match requirement.operator {
            Operator::In => {
                requirement.values.iter().map(|value| self.gpus_of_label(&requirement.key, value)).collect()
            }
            Operator::Exists if GKE_SLICE_LABELS.contains(&requirement.key.as_str()) => Some(Gpus::SLICE),
            _ => None,
        };
        let by_key = |key| requirements.iter().filter(|one| one.key == key).filter_map(told).reduce(|a, b| a & b);
        keys().filter_map(by_key).reduce(Gpus::refined)
    }

    /// The most believed of a node's labels that rules out all of `wanted`.
    pub fn label_against<'l>(&self, labels: &'l Labels, wanted: Gpus) -> Option<(&'static str, &'l Name)> {
        let rules_out = |(key, value): &(&str, &Name)| {
            self.gpus_of_label(key, value).is_some_and(|gpus| !gpus.intersects(wanted | Gpus::UNKNOWN))
        };
        keys().rev().filter_map(|key| Some((key, labels.get(key)?))).find(rules_out)
    }

    /// The known values of a naming label that are sure to mean one of `wanted`, in order.
    pub fn values_naming(&self, key: &str, wanted: Gpus) -> Vec<Name> {
        let mut values: Vec<Name> =
            known_gpu_label_values(key).filter(|value| self.label_ensures(key, value, wanted)).cloned().collect();
        values.dedup();
        values
    }

    /// Whether this one label shows that a node's GPU is among `wanted`.
    pub fn label_ensures(&self, key: &str, value: &str, wanted: Gpus) -> bool {
        self.gpus_of_label(key, value).is_some_and(|gpus| !gpus.is_empty() && gpus.is_subset(wanted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_names_a_model_and_a_known_key() {
        assert_eq!(ROWS.len() + 1, include_str!("../../../data/gpu-labels.csv").lines().count());
        assert!(ROWS.iter().all(|row| keys().any(|key| key == row.key)));
    }

    #[test]
    fn labels_tell_the_gpu() {
        const SLICE: &str = "shared or partitioned GPUs";
        let (product, gke) = (NVIDIA_PRODUCT_LABEL, GKE_ACCELERATOR_LABEL);
        let cases: [(&[(&str, &str)], &str); 21] = [
            (&[(product, "NVIDIA-H100-80GB-HBM3")], "h100-sxm"),
            (&[(product, "A100-SXM4-80GB")], "a100-sxm-80gb"),
            (&[(product, "NVIDIA-H100-80GB-HBM3-SHARED"), (TYPE_LABEL, "p5.48xlarge")], SLICE),
            (&[(product, "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb")], SLICE),
            (&[(product, "NVIDIA-L4-12Q")], SLICE),
            (&[(product, "NVIDIA-A10-24Q"), (TYPE_LABEL, "Standard_NV36ads_A10_v5")], "a10"),
            (&[(product, "NVIDIA-L40S"), (NVIDIA_SHARING_LABEL, "mps")], SLICE),
            (&[(product, "NVIDIA-L40S"), (NVIDIA_SHARING_LABEL, "none"), (NVIDIA_MIG_LABEL, "all-disabled")], "l40s"),
            (&[(product, "NVIDIA-Z9")], "GPUs of an unknown model"),
            (&[(product, "NVIDIA-Z9"), (TYPE_LABEL, "ml.p4de.24xlarge")], "a100-sxm-80gb"),
            (&[(KARPENTER_NAME_LABEL, "a100")], "a100-sxm-40gb and a100-sxm-80gb"),
            (&[(AUTO_MODE_NAME_LABEL, "a100"), (AUTO_MODE_MEMORY_LABEL, "81920")], "a100-sxm-80gb"),
            (&[(KARPENTER_NAME_LABEL, "a10g"), (KARPENTER_MEMORY_LABEL, "24576")], "a10g"),
            (&[(KARPENTER_NAME_LABEL, "l4"), (TYPE_LABEL, "g6f.large")], SLICE),
            (&[(gke, "nvidia-tesla-t4"), (TYPE_LABEL, "n1-standard-8")], "t4"),
            (&[(gke, "nvidia-h100-80gb"), (GKE_SLICE_LABELS[1], "time-sharing")], SLICE),
            (&[(gke, "nvidia-rtx-pro-6000"), (TYPE_LABEL, "g4-standard-6")], SLICE),
            (&[(TYPE_LABEL, "standard_nd96isr_h200_v5")], "h200"),
            (&[(TYPE_LABEL, "c6i.large")], "no GPU"),
            (&[(AMD_DEVICE_LABEL, "74a1")], "mi300x"),
            (&[(AMD_DEVICE_LABEL, "74b5"), (TYPE_LABEL, "Standard_ND96isr_MI300X_v5")], "mi300x"),
        ];
        for (labels, expected) in cases {
            let labels: Labels = labels.iter().map(|(key, value)| (*key, Name::from(*value))).collect();
            let gpus = Catalog::builtin().gpus_selected_by(&labels.requirements());
            assert_eq!(gpus.map(|gpus| gpus.to_string()).as_deref(), Some(expected), "{labels}");
        }
    }
}
