//! Instruction sets: their names, the labels that show them on a node, and sets of them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Arch;
use super::baseline::{InvalidValue, error};
use super::names::plain;
use crate::k8s::{Labels, Name, Operator, Requirement, items};
use crate::text::{closest, listed, shortened};

/// An instruction set, or a level of x86-64, which stands for several.
struct Feature {
    name: &'static str,
    arch: Arch,
    /// The label that Node Feature Discovery sets to `true` on a node that has the feature.
    label: &'static str,
    /// Other names, apart from those that differ only in case and punctuation.
    aliases: &'static [&'static str],
    /// The features that every CPU with this one has too. They all come earlier in [`FEATURES`].
    implies: &'static [&'static str],
}

macro_rules! features {
    ($($name:literal $arch:ident $flag:literal [$($alias:literal),*] [$($implied:literal),*],)+) => {
        &[$(Feature {
            name: $name,
            arch: Arch::$arch,
            label: concat!("feature.node.kubernetes.io/cpu-cpuid.", $flag),
            aliases: &[$($alias),*],
            implies: &[$($implied),*],
        }),+]
    };
}

/// Each row has a name, an architecture, the end of the label, the aliases, and what the feature implies.
///
/// Node Feature Discovery labels the levels only from v0.19, so a level goes by a flag that came with it or after it.
const FEATURES: &[Feature] = features![
    "x86-64-v2" Amd64 "AVX" [] [],
    "avx" Amd64 "AVX" [] ["x86-64-v2"],
    "fma" Amd64 "FMA3" ["fma3"] ["avx"],
    "avx2" Amd64 "AVX2" [] ["avx"],
    "x86-64-v3" Amd64 "AVX2" [] ["avx2", "fma"],
    "avxvnni" Amd64 "AVXVNNI" [] ["x86-64-v3"],
    "avx512f" Amd64 "AVX512F" ["avx512"] ["x86-64-v3"],
    "x86-64-v4" Amd64 "AVX512F" [] ["avx512f"],
    "avx512vnni" Amd64 "AVX512VNNI" [] ["x86-64-v4"],
    "avx512vbmi" Amd64 "AVX512VBMI" [] ["x86-64-v4"],
    "avx512bf16" Amd64 "AVX512BF16" [] ["x86-64-v4"],
    "avx512fp16" Amd64 "AVX512FP16" [] ["x86-64-v4"],
    "amx" Amd64 "AMXTILE" ["amxtile"] [],
    "amxbf16" Amd64 "AMXBF16" [] ["amx"],
    "amxint8" Amd64 "AMXINT8" [] ["amx"],
    "amxfp16" Amd64 "AMXFP16" [] ["amx"],
    "sha" Amd64 "SHA" ["shani"] [],
    "vaes" Amd64 "VAES" [] [],
    "gfni" Amd64 "GFNI" [] [],
    "lse" Arm64 "ATOMICS" ["atomics"] [],
    "dotprod" Arm64 "ASIMDDP" ["asimddp"] [],
    "sve" Arm64 "SVE" [] [],
    "sve2" Arm64 "SVE2" [] ["sve"],
    "i8mm" Arm64 "I8MM" [] [],
    "bf16" Arm64 "BF16" [] [],
];

/// A set of features, with one bit for each row of [`FEATURES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Features(u32);

impl Features {
    /// Reads the `cpu-features` annotation, or any other list of names. They must be of one architecture.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let mut names = text.split('+').flat_map(items);
        let features = names.try_fold(Self::default(), |all, name| Self::named(name).map(|one| all.with(one)))?;
        if features.is_empty() {
            return Err(error("no CPU feature is named", "list the features that the job needs, such as avx512f,amx"));
        }
        let [amd64, arm64] = [Arch::Amd64, Arch::Arm64].map(|arch| features.of_arch(arch));
        if !amd64.is_empty() && !arm64.is_empty() {
            return Err(error(
                format!("{amd64} is an amd64 feature and {arm64} is an arm64 feature, and no CPU has both"),
                "keep the features of one architecture",
            ));
        }
        Ok(features)
    }

    fn named(text: &str) -> Result<Self, InvalidValue> {
        let wanted = plain(text);
        // Go and Docker write the levels as amd64/v3, and some compilers' users as plain v3.
        let level = wanted.strip_prefix("amd64").unwrap_or(&wanted);
        let is_meant = |feature: &Feature| {
            plain(feature.name) == wanted
                || feature.aliases.contains(&wanted.as_str())
                || feature.name.strip_prefix("x86-64-") == Some(level)
        };
        let unknown = || {
            let names = || FEATURES.iter().map(|feature| feature.name);
            let help = match closest(text, names()).or_else(|| closest(&wanted, names())) {
                Some(nearest) => format!("did you mean {nearest}?"),
                None => format!("write one of {}", names().collect::<Vec<_>>().join(", ")),
            };
            error(format!("`{}` is not a CPU feature that flavorguard knows", shortened(text, 40)), help)
        };
        Some(Self::such_that(is_meant)).filter(|found| !found.is_empty()).ok_or_else(unknown)
    }

    /// The features that Node Feature Discovery shows in a node's labels.
    pub fn of_labels(labels: &Labels) -> Self {
        Self::such_that(|feature| labels.value(feature.label) == Some("true"))
    }

    /// The features that every node which meets `requirements` has.
    pub fn required_by(requirements: &[Requirement]) -> Self {
        let requires = |one: &Requirement, feature: &Feature| {
            one.key == feature.label && one.operator == Operator::In && one.values.iter().all(|value| value == "true")
        };
        Self::such_that(|feature| requirements.iter().any(|one| requires(one, feature)))
    }

    /// The features that no node which meets `requirements` has.
    pub fn ruled_out_by(requirements: &[Requirement]) -> Self {
        Self::such_that(|feature| requirements.iter().any(|one| one.key == feature.label && !one.admits(Some("true"))))
    }

    /// The requirements that select the nodes on which Node Feature Discovery shows all of these features.
    pub fn requiring(self) -> impl Iterator<Item = Requirement> {
        self.labels().into_iter().map(|label| Requirement::new(label, Operator::In, [Name::new_static("true")]))
    }

    /// The requirements that select the nodes on which it shows none of them.
    pub fn forbidding(self) -> impl Iterator<Item = Requirement> {
        self.labels().into_iter().map(|label| Requirement::new(label, Operator::DoesNotExist, []))
    }

    fn labels(self) -> Vec<Name> {
        let mut labels: Vec<Name> = self.iter().map(|feature| Name::new_static(feature.label)).collect();
        // A level shares its label with the feature in the next or the previous row.
        labels.dedup();
        labels
    }

    /// These features, and those that a CPU with them is sure to have too.
    pub fn with_implied(self) -> Self {
        FEATURES.iter().enumerate().rev().fold(self, |all, (index, feature)| {
            let implied = Self::such_that(|other| feature.implies.contains(&other.name));
            if all.0 & (1 << index) == 0 { all } else { all.with(implied) }
        })
    }

    fn such_that(keep: impl Fn(&Feature) -> bool) -> Self {
        Self(FEATURES.iter().enumerate().filter(|(_, feature)| keep(feature)).map(|(index, _)| 1 << index).sum())
    }

    fn iter(self) -> impl Iterator<Item = &'static Feature> {
        FEATURES.iter().enumerate().filter(move |(index, _)| self.0 & (1 << index) != 0).map(|(_, feature)| feature)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.iter().map(|feature| feature.name)
    }

    /// The names as part of a sentence: `avx512f and amx`.
    pub fn in_words(self) -> String {
        listed(self.names(), "and")
    }

    /// The architecture of the CPUs that have these features. None if the set is empty.
    pub fn arch(self) -> Option<Arch> {
        self.iter().next().map(|feature| feature.arch)
    }

    fn of_arch(self, arch: Arch) -> Self {
        self.and(Self::such_that(|feature| feature.arch == arch))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, other: Self) -> bool {
        other.without(self).is_empty()
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The names as one word, such as `avx512f+amx`, so that the set can stand in a list of other things.
impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().collect::<Vec<_>>().join("+"))
    }
}

impl Serialize for Features {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.names())
    }
}

/// Reads a cell of the built-in tables, which has exact names with semicolons between them.
impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let cell = Name::deserialize(deserializer)?;
        cell.split_terminator(';').try_fold(Self::default(), |all, name| {
            let index = FEATURES.iter().position(|feature| feature.name == name);
            index.map(|index| Self(all.0 | 1 << index)).ok_or_else(|| serde::de::Error::custom("no such feature"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn a_feature_is_read_in_the_spellings_of_compilers_lscpu_and_labels() {
        for (text, names) in [
            ("AVX-512", "avx512f"),
            ("avx512_vnni, amx_tile", "avx512vnni+amx"),
            ("AVX512-BF16 AMX-INT8", "avx512bf16+amxint8"),
            ("avx512f+amx", "avx512f+amx"),
            ("sha_ni,FMA3,fma", "fma+sha"),
            ("x86_64_v4", "x86-64-v4"),
            ("amd64/v3", "x86-64-v3"),
            ("asimddp,ATOMICS", "lse+dotprod"),
        ] {
            assert_eq!(Features::parse(text).unwrap().to_string(), names, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_cause() {
        for (text, message) in [
            ("avx521f", "`avx521f` is not a CPU feature that flavorguard knows; did you mean avx512f?"),
            ("AVX-512-VNN", "did you mean avx512vnni?"),
            ("quantum", "write one of x86-64-v2, avx, "),
            (" , ", "no CPU feature is named"),
            ("avx2,sve", "avx2 is an amd64 feature and sve is an arm64 feature, and no CPU has both"),
        ] {
            let error = Features::parse(text).unwrap_err().to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }

    #[test]
    fn what_a_feature_implies_holds_for_every_family_in_the_catalog() {
        let catalog = Catalog::builtin();
        let all = catalog.families().iter().chain(catalog.microarchitectures());
        let known: Vec<_> = all.filter_map(|family| Some((family, family.features?))).collect();
        assert!(known.len() > 400);
        for (family, features) in known {
            assert_eq!(features.with_implied().to_string(), features.to_string(), "{}", family.name);
            assert!(features.arch().is_none_or(|arch| family.arch.is_none_or(|own| own == arch)), "{}", family.name);
        }
    }
}
