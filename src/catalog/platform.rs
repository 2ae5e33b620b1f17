//! Clouds, the platforms that label nodes with their family, and what a label says about either.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::k8s::Labels;

pub const GKE_FAMILY_LABEL: &str = "cloud.google.com/machine-family";
pub const GKE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
pub const GKE_CLASS_LABEL: &str = "cloud.google.com/compute-class";
/// The family of the pools that GKE creates for a pod that names none.
pub const GKE_DEFAULT_FAMILY: &str = "e2";

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Cloud {
    Aws,
    Azure,
    Gcp,
    /// Declared by a MachineFamily, and taken to exist in any cluster.
    #[default]
    #[value(skip)]
    Own,
    /// The family is a CPU design, which nodes anywhere can have. No label of a cloud names it.
    #[value(skip)]
    #[serde(skip_deserializing)]
    Any,
}

impl Cloud {
    pub const ALL: [Self; 4] = [Self::Aws, Self::Azure, Self::Gcp, Self::Own];

    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Azure => "azure",
            Self::Gcp => "gcp",
            Self::Own => "own",
            Self::Any => "any",
        }
    }

    /// The cloud whose nodes alone carry this label.
    pub fn of_label(key: &str) -> Option<Self> {
        match key.split_once('/')?.0 {
            "karpenter.k8s.aws" | "eks.amazonaws.com" | "k8s.amazonaws.com" | "alpha.eksctl.io" => Some(Self::Aws),
            "karpenter.azure.com" | "kubernetes.azure.com" => Some(Self::Azure),
            "cloud.google.com" => Some(Self::Gcp),
            _ => None,
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The public clouds that something is known to be in. An empty set means that nothing is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clouds(u8);

impl Clouds {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, cloud: Cloud) -> bool {
        self.0 & (1 << cloud as u8) != 0
    }

    /// Whether machines of `cloud` can be in these clouds. If nothing is known, those of any cloud can.
    pub fn may_have(self, cloud: Cloud) -> bool {
        self.is_empty() || cloud == Cloud::Own || self.contains(cloud)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// These clouds, or `other` if this set is empty.
    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }
}

impl FromIterator<Cloud> for Clouds {
    fn from_iter<I: IntoIterator<Item = Cloud>>(clouds: I) -> Self {
        Self(clouds.into_iter().filter(|cloud| *cloud < Cloud::Own).fold(0, |bits, cloud| bits | 1 << cloud as u8))
    }
}

/// What launches and labels a cluster's nodes, which decides the label that holds a node's machine family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Platform {
    KarpenterAws,
    EksAuto,
    Gke,
    KarpenterAzure,
    /// Nodes carry an instance type and no family.
    Generic,
}

impl Platform {
    /// The platforms that put a family label on their nodes.
    pub const LABELLING: [Self; 4] = [Self::KarpenterAws, Self::EksAuto, Self::Gke, Self::KarpenterAzure];

    pub fn family_label(self) -> Option<&'static str> {
        match self {
            Self::KarpenterAws => Some("karpenter.k8s.aws/instance-family"),
            Self::EksAuto => Some("eks.amazonaws.com/instance-family"),
            Self::Gke => Some(GKE_FAMILY_LABEL),
            Self::KarpenterAzure => Some("karpenter.azure.com/sku-series"),
            Self::Generic => None,
        }
    }

    pub fn cloud(self) -> Option<Cloud> {
        match self {
            Self::KarpenterAws | Self::EksAuto => Some(Cloud::Aws),
            Self::Gke => Some(Cloud::Gcp),
            Self::KarpenterAzure => Some(Cloud::Azure),
            Self::Generic => None,
        }
    }

    /// The platform whose nodes alone carry this label.
    pub fn of_label(key: &str) -> Option<Self> {
        match key.split_once('/')? {
            ("karpenter.k8s.aws", _) => Some(Self::KarpenterAws),
            ("eks.amazonaws.com", name) if name.starts_with("instance-") => Some(Self::EksAuto),
            ("cloud.google.com", _) => Some(Self::Gke),
            ("karpenter.azure.com", _) => Some(Self::KarpenterAzure),
            _ => None,
        }
    }

    /// Whether this label marks a managed node group. Such nodes have no family label, even in a cluster that also runs
    /// Karpenter.
    pub fn marks_node_group(key: &str) -> bool {
        let group_labels = [
            "eks.amazonaws.com/nodegroup",
            "eks.amazonaws.com/capacityType",
            "kubernetes.azure.com/agentpool",
            "agentpool",
        ];
        group_labels.contains(&key) || key.starts_with("alpha.eksctl.io/")
    }
}

/// How a machine is bought.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capacity {
    Spot,
    OnDemand,
    Reserved,
}

impl Capacity {
    /// Each platform's labels for the capacity type, with every value that the platform writes there.
    pub const LABELS: [(&str, &[(&str, Self)]); 7] = [
        (
            "karpenter.sh/capacity-type",
            &[("spot", Self::Spot), ("on-demand", Self::OnDemand), ("reserved", Self::Reserved)],
        ),
        (
            "eks.amazonaws.com/capacityType",
            &[("SPOT", Self::Spot), ("ON_DEMAND", Self::OnDemand), ("CAPACITY_BLOCK", Self::Reserved)],
        ),
        (
            "cloud.google.com/gke-provisioning",
            &[("spot", Self::Spot), ("preemptible", Self::Spot), ("standard", Self::OnDemand)],
        ),
        ("cloud.google.com/gke-spot", &[("true", Self::Spot)]),
        ("cloud.google.com/gke-preemptible", &[("true", Self::Spot)]),
        ("kubernetes.azure.com/priority", &[("spot", Self::Spot), ("regular", Self::OnDemand)]),
        ("kubernetes.azure.com/scalesetpriority", &[("spot", Self::Spot), ("regular", Self::OnDemand)]),
    ];

    pub fn of_label(key: &str, value: &str) -> Option<Self> {
        let (_, values) = Self::LABELS.iter().find(|(label, _)| *label == key)?;
        values.iter().find(|(written, _)| *written == value).map(|(_, capacity)| *capacity)
    }

    pub fn of_labels(labels: &Labels) -> Option<Self> {
        labels.iter().find_map(|(key, value)| Self::of_label(key, value))
    }
}
