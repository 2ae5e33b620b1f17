//! CPU designs such as Ice Lake, and the labels by which Node Feature Discovery tells them apart.
//!
//! Each design is also a [`Family`] of the catalog, with no types and in no cloud. That is how a flavor or a Node can
//! be said to have it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fnv::FnvHashMap;
use serde::{Deserialize, Deserializer, de};

use super::names::plain;
use super::{Arch, Catalog, Cloud, Family, Features};
use crate::k8s::{Labels, Name};

pub const CPU_VENDOR_LABEL: &str = "feature.node.kubernetes.io/cpu-model.vendor_id";
pub const CPU_FAMILY_LABEL: &str = "feature.node.kubernetes.io/cpu-model.family";
pub const CPU_MODEL_LABEL: &str = "feature.node.kubernetes.io/cpu-model.id";

/// A row of `data/microarchitectures.csv`.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Microarchitecture {
    pub name: Name,
    /// The name as its maker writes it.
    title: Name,
    aliases: String,
    arch: Arch,
    pub vendor_id: Name,
    /// The CPUID family. An Arm core has none, because that label holds its revision.
    pub family: Option<u32>,
    #[serde(deserialize_with = "ranges")]
    model_ids: Vec<RangeInclusive<u32>>,
    /// Where designs share a model id, the flags that this one has and lacks tell them apart.
    pub needs: Features,
    pub lacks: Features,
    pub(super) features: Features,
    /// The one-thread score of the slowest part. A node of this design counts as that part.
    pub(super) score_min: Option<f64>,
    /// The one-thread score of the median part. A baseline that names this design asks for it.
    pub score_median: Option<f64>,
    /// How many different parts were measured.
    score_parts: u32,
}

/// Reads numbers and ranges of numbers, such as `1;16-31`.
fn ranges<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RangeInclusive<u32>>, D::Error> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Ok(first.parse().map_err(de::Error::custom)?..=last.parse().map_err(de::Error::custom)?)
    };
    String::deserialize(deserializer)?.split(';').map(range).collect()
}

static ALL: LazyLock<Vec<Microarchitecture>> =
    LazyLock::new(|| super::rows(include_str!("../../data/microarchitectures.csv")));

/// The name of each design, by the [`plain`] form of that name and of each alias.
static BY_PLAIN_NAME: LazyLock<FnvHashMap<String, &Name>> =
    LazyLock::new(|| ALL.iter().flat_map(|design| design.names().map(|name| (plain(name), &design.name))).collect());

impl Microarchitecture {
    pub(super) fn families() -> impl Iterator<Item = Family> {
        ALL.iter().map(|design| Family {
            cloud: Cloud::Any,
            name: design.name.clone(),
            arch: Some(design.arch),
            vendor: design.vendor_id.to_lowercase().into(),
            cpu: design.title.clone(),
            score: design.score_min,
            basis: if design.score_min.is_some() { "microarchitecture" } else { "none" }.into(),
            samples: design.score_parts,
            features: Some(design.features),
            microarchitecture: Some(design),
            ..Family::default()
        })
    }

    /// Its name, and then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.aliases.split_terminator(';'))
    }

    /// Every value that the model label has on a CPU of this design.
    pub fn models(&self) -> impl Iterator<Item = u32> {
        self.model_ids.iter().cloned().flatten()
    }

    /// Whether a CPU with these ids is of this design, or of one that differs from it only in its flags.
    fn has_ids(&self, vendor: &str, family: Option<u32>, model: u32) -> bool {
        self.vendor_id == vendor && self.family.is_none_or(|own| Some(own) == family) && self.has_model(model)
    }

    pub fn has_model(&self, model: u32) -> bool {
        self.model_ids.iter().any(|range| range.contains(&model))
    }
}

/// What Node Feature Discovery says of a node's CPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiscoveredCpu {
    vendor: Name,
    family: Option<u32>,
    model: Option<u32>,
    pub flags: Features,
}

impl DiscoveredCpu {
    /// None if the labels say nothing of the CPU.
    pub fn of_labels(labels: &Labels) -> Option<Self> {
        let (vendor, flags) = (labels.get(CPU_VENDOR_LABEL), Features::of_labels(labels));
        let number = |key| labels.value(key)?.parse().ok();
        (vendor.is_some() || !flags.is_empty()).then(|| Self {
            vendor: vendor.cloned().unwrap_or_default(),
            family: number(CPU_FAMILY_LABEL),
            model: number(CPU_MODEL_LABEL),
            flags,
        })
    }

    /// The design of every node that has these labels, and perhaps more flags. None where only flags could tell it.
    pub fn certain_design<'a>(&self, catalog: &'a Catalog) -> Option<&'a Family> {
        self.design(catalog).filter(|family| family.microarchitecture.is_some_and(|design| design.lacks.is_empty()))
    }

    /// The CPU's design, if the catalog knows it.
    pub fn design<'a>(&self, catalog: &'a Catalog) -> Option<&'a Family> {
        let model = self.model?;
        let is_it = |design: &Microarchitecture| {
            design.has_ids(&self.vendor, self.family, model)
                && self.flags.contains(design.needs)
                && self.flags.and(design.lacks).is_empty()
        };
        catalog.microarchitectures().iter().find(|family| family.microarchitecture.is_some_and(is_it))
    }
}

impl Catalog {
    /// The design that a person means by `icelake`, `Ice Lake` or `zen4`.
    pub fn microarchitecture(&self, text: &str) -> Option<&Family> {
        let name = *BY_PLAIN_NAME.get(&plain(text))?;
        self.microarchitectures().iter().find(|family| family.name == *name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn design_of(vendor: &str, family: &str, model: &str, flags: &[&str]) -> Option<String> {
        let ids = [(CPU_VENDOR_LABEL, vendor), (CPU_FAMILY_LABEL, family), (CPU_MODEL_LABEL, model)];
        let flags = flags.iter().map(|flag| (format!("feature.node.kubernetes.io/cpu-cpuid.{flag}"), "true".into()));
        let labels = ids.into_iter().map(|(key, value)| (key.to_owned(), Name::from(value))).chain(flags).collect();
        DiscoveredCpu::of_labels(&labels)?.design(&Catalog::builtin()).map(|family| family.name.to_string())
    }

    #[test]
    fn labels_tell_the_design() {
        for (vendor, family, model, flags, design) in [
            ("Intel", "6", "106", &[][..], Some("icelake")),
            ("Intel", "6", "85", &["AVX512F"], Some("skylake")),
            ("Intel", "6", "85", &["AVX512VNNI"], Some("cascadelake")),
            ("Intel", "6", "85", &["AVX512VNNI", "AVX512BF16"], Some("cooperlake")),
            ("AMD", "23", "1", &[], Some("naples")),
            ("AMD", "25", "1", &[], Some("milan")),
            ("AMD", "25", "17", &[], Some("genoa")),
            ("ARM", "15", "54512", &[], Some("neoverse-v2")),
            ("ARM", "63", "53441", &[], Some("neoverse-n1")),
            ("Intel", "6", "94", &[], None),
            ("AMD", "6", "106", &[], None),
            ("Intel", "six", "", &[], None),
        ] {
            assert_eq!(design_of(vendor, family, model, flags).as_deref(), design, "{vendor} {family} {model}");
        }
    }

    #[test]
    fn every_name_means_one_design_and_no_family() {
        let catalog = Catalog::builtin();
        for family in catalog.microarchitectures() {
            let design = family.microarchitecture.unwrap();
            let mut others = catalog.microarchitectures().iter().filter_map(|other| other.microarchitecture);
            let has_other_vendor =
                |other: &Microarchitecture| other.family == design.family && other.vendor_id != design.vendor_id;
            assert!(
                design.family.is_none() || !others.any(has_other_vendor),
                "a term names the family of {} alone",
                design.name
            );
            for name in design.names().chain([design.title.as_str()]) {
                assert_eq!(catalog.lookup_cpu(name, Default::default()).unwrap().family.name, family.name);
            }
        }
    }
}
