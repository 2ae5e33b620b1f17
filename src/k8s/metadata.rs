//! The metadata that every object shares, and flavorguard's annotations in it.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{FieldPath, Labels, Name, or_default};

/// The keys of our annotations.
pub mod annotation {
    pub const PREFIX: &str = "flavorguard.dev/";
    pub const CPU_BASELINE: &str = "flavorguard.dev/cpu-baseline";
    pub const CPU_TOLERANCE: &str = "flavorguard.dev/cpu-tolerance";
    pub const CPU_FEATURES: &str = "flavorguard.dev/cpu-features";
    pub const GPU_BASELINE: &str = "flavorguard.dev/gpu-baseline";
    pub const GPU_TOLERANCE: &str = "flavorguard.dev/gpu-tolerance";
    pub const GPU_MODELS: &str = "flavorguard.dev/gpu-models";
    pub const ALLOWED_FLAVORS: &str = "flavorguard.dev/allowed-flavors";
    pub const INSTANCE_FAMILIES: &str = "flavorguard.dev/instance-families";
    pub const FLAVOR_ORDER: &str = "flavorguard.dev/flavor-order";
    pub const IGNORE: &str = "flavorguard.dev/ignore";
    pub const APPLIED: &str = "flavorguard.dev/applied";

    /// The keys by which a workload says where it may run.
    pub const OF_PLACEMENT: [&str; 6] =
        [CPU_BASELINE, CPU_TOLERANCE, CPU_FEATURES, GPU_BASELINE, GPU_TOLERANCE, ALLOWED_FLAVORS];
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(deserialize_with = "or_default")]
    pub name: Name,
    pub namespace: Option<Name>,
    pub labels: Labels,
    /// Only flavorguard's annotations, which are those under [`annotation::PREFIX`].
    #[serde(deserialize_with = "our_annotations")]
    pub annotations: Labels,
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.value(key)
    }

    /// Whether the annotations ask for a speed, for CPU features or for a GPU.
    pub fn sets_baseline(&self) -> bool {
        [annotation::CPU_BASELINE, annotation::CPU_FEATURES, annotation::GPU_BASELINE]
            .iter()
            .any(|key| self.annotation(key).is_some())
    }

    /// Whether the `ignore` annotation makes an exception for this rule. An exception counts only if it gives a reason.
    pub fn ignores(&self, rule: &str) -> bool {
        let excepts = |(id, reason): (&str, &str)| id.eq_ignore_ascii_case(rule) && !reason.is_empty();
        self.annotation(annotation::IGNORE).is_some_and(|text| ignore_lines(text).any(excepts))
    }
}

/// Splits each line of the `ignore` annotation into a rule and its reason, which may be empty.
pub fn ignore_lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| line.split_once(':').unwrap_or((line, ""))).map(|(rule, reason)| (rule.trim(), reason.trim()))
}

/// The path of one of an object's own annotations.
pub fn annotation_path(key: &str) -> FieldPath {
    FieldPath::new("metadata.annotations").key(key)
}

/// The items of an annotation that holds a list, however it is spaced.
pub fn items(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}

/// Reads a map of annotations and keeps only flavorguard's.
pub fn our_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    Ok(read_annotations(deserializer, &[])?.unwrap_or_default())
}

/// Reads a map of annotations, and keeps flavorguard's and those named in `also`. The rest are skipped without being
/// copied, because `last-applied-configuration` is large. Returns None for `null`.
pub fn read_annotations<'de, D: Deserializer<'de>>(deserializer: D, also: &[&str]) -> Result<Option<Labels>, D::Error> {
    struct Kept<'a>(&'a [&'a str]);

    impl<'de> Visitor<'de> for Kept<'_> {
        type Value = Option<Labels>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map of annotations")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut kept = Vec::new();
            while let Some(key) = map.next_key::<Name>()? {
                if key.starts_with(annotation::PREFIX) || self.0.contains(&key.as_str()) {
                    kept.push((key, map.next_value::<Option<Name>>()?.unwrap_or_default()));
                } else {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            Ok(Some(kept.into_iter().collect()))
        }
    }

    deserializer.deserialize_any(Kept(also))
}
