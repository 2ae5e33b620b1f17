//! Baselines: reading them as people write them, and deciding which machines meet them.

use std::fmt;
use std::sync::OnceLock;

use super::{Arch, Catalog, Cloud, Clouds, Family, Features, Machine, MachineFilter, Machines, Microarchitecture};
use crate::k8s::Name;
use crate::text::{listed, shortened};

/// How far below a baseline a family may score, in percent. With any value from 12 to 20, the families that meet c6i
/// are those that EC2 itself gives for that baseline.
pub const DEFAULT_TOLERANCE: f64 = 15.0;
const MAX_TOLERANCE: f64 = 50.0;
/// The most names that one baseline may list. Each costs a pass over the catalog, and nobody needs more than one for
/// each architecture.
const MAX_NAMES: usize = 16;

/// A value that a user wrote and that cannot be used, such as a baseline, a family name or a flavor order.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}; {help}")]
pub struct InvalidValue {
    pub problem: String,
    pub help: String,
}

pub(super) fn error(problem: impl Into<String>, help: impl Into<String>) -> InvalidValue {
    InvalidValue { problem: problem.into(), help: help.into() }
}

/// One alternative of a baseline: a family, a microarchitecture, or a bare score.
#[derive(Clone, Debug, PartialEq)]
pub struct BaselineTerm {
    /// The name that messages use, such as `c6i`, `gcp/c3` or `amd64/95`.
    pub name: Name,
    pub cloud: Option<Cloud>,
    pub arch: Arch,
    pub score: f64,
    pub score_per_vcpu: Option<f64>,
    /// How many vCPUs share a core in the named family. A bare score and a microarchitecture have None, because they
    /// ask nothing of busy vCPUs.
    threads_per_core: Option<u8>,
    /// The microarchitecture that was named. It accepts every family that is declared to be like it.
    microarchitecture: Option<&'static Microarchitecture>,
    /// The machine that was named, which always meets its own baseline, even if it is burstable. A bare score names
    /// none.
    named: Option<NamedSlots>,
}

/// Where the catalog keeps the machine that a baseline names.
#[derive(Clone, Copy, Debug, PartialEq)]
struct NamedSlots {
    family: usize,
    /// The slot of the type, or the family's slot again if only a family was named.
    machine: usize,
}

/// The least CPU on which a workload may run. A machine needs one of the terms, and all of the features.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    /// If there is no term, a CPU of any speed will do.
    pub any_of: Vec<BaselineTerm>,
    pub features: Features,
    /// How far below a term's scores a family may be, in percent.
    pub tolerance: f64,
    /// Whether AWS's flex families can meet this baseline.
    pub allow_flex: bool,
}

impl Baseline {
    /// Reads the values of the `cpu-baseline` and `cpu-tolerance` annotations. Where two clouds use a name, `clouds`
    /// decides which is meant.
    pub fn parse(text: &str, tolerance: Option<&str>, catalog: &Catalog, clouds: Clouds) -> Result<Self, InvalidValue> {
        let tolerance = tolerance.map_or(Ok(DEFAULT_TOLERANCE), parse_tolerance)?;
        // Spaces separate names, so those around a slash, as in `gcp / c3`, are removed first.
        let names = text.split(',').map(|name| name.split('/').map(str::trim).collect::<Vec<_>>().join("/"));
        let names: Vec<String> = names.take(4 * MAX_NAMES).collect();
        let mut any_of = Vec::new();
        for name in names.iter().flat_map(|name| catalog.names_in(name)) {
            if any_of.len() == MAX_NAMES {
                return Err(error(
                    format!("the baseline lists more than {MAX_NAMES} names"),
                    "name only the slowest family that will do, for each architecture",
                ));
            }
            any_of.push(BaselineTerm::parse(name, catalog, clouds)?);
        }
        if any_of.is_empty() {
            return Err(error("the baseline is empty", "name the slowest family that will do, such as c6i"));
        }
        Ok(Self { any_of, tolerance, ..Self::of_features(Features::default()) })
    }

    /// Reads a command's flags for a speed, a tolerance and features. None if they ask for neither a speed nor a
    /// feature.
    pub fn of_flags(
        speed: Option<&str>,
        tolerance: Option<&str>,
        features: &[String],
        catalog: &Catalog,
        clouds: Clouds,
    ) -> Result<Option<Self>, InvalidValue> {
        let speed = speed.map(|text| Self::parse(text, tolerance, catalog, clouds)).transpose()?;
        if features.is_empty() {
            return Ok(speed);
        }
        let features = Features::parse(&features.join(","))?;
        Ok(Some(speed.map_or(Self::of_features(features), |speed| Self { features, ..speed })))
    }

    /// The baseline that asks for these features, and for no speed.
    pub fn of_features(features: Features) -> Self {
        Self { any_of: Vec::new(), features, tolerance: DEFAULT_TOLERANCE, allow_flex: true }
    }

    /// The baseline that names only `family`, at the default tolerance. None if the family has no score.
    pub fn of_family(family: &Family, catalog: &Catalog) -> Option<Self> {
        let term = BaselineTerm::of(family.any_size(), catalog)?;
        Some(Self { any_of: vec![term], ..Self::of_features(Features::default()) })
    }

    /// A baseline that asks the same scores of each of `arches`, in place of its own architectures. If `arches` is
    /// empty, the result is the same baseline.
    pub fn across(&self, arches: &[Arch]) -> Self {
        let moved = |&arch| self.any_of.iter().map(move |term| BaselineTerm { arch, ..term.clone() });
        let any_of = if arches.is_empty() { self.any_of.clone() } else { arches.iter().flat_map(moved).collect() };
        Self { any_of, ..*self }
    }

    /// Whether the baseline asks for more than features.
    pub fn asks_for_speed(&self) -> bool {
        !self.any_of.is_empty()
    }

    /// The lowest score that is within the tolerance of `score`.
    pub fn least(&self, score: f64) -> f64 {
        score * (1.0 - self.tolerance / 100.0)
    }

    /// The clouds of the families that this baseline names.
    pub fn clouds(&self) -> Clouds {
        self.any_of.iter().filter_map(|term| term.cloud).collect()
    }

    /// Sorts the catalog's machines into those that meet this baseline and those that fail it.
    pub fn filter(&self, catalog: &Catalog) -> MachineFilter {
        match self.cached_filter(catalog) {
            Some(filter) => filter.get_or_init(|| self.build_filter(catalog)).clone(),
            None => self.build_filter(catalog),
        }
    }

    /// Nearly every baseline is one family with the default settings, so the catalog caches a filter for each family.
    /// Returns the cache entry if this is such a baseline.
    fn cached_filter<'a>(&self, catalog: &'a Catalog) -> Option<&'a OnceLock<MachineFilter>> {
        let index = catalog.family_index_at(self.any_of.first()?.named?.family)?;
        let default = Self::of_family(&catalog.families[index], catalog)?;
        if *self == default { catalog.filters.get(index) } else { None }
    }

    /// Whether one of the baseline's terms is `family`, or a type of it.
    pub fn names(&self, family: &Family) -> bool {
        self.any_of.iter().any(|term| term.named.is_some_and(|named| named.family == family.slot))
    }

    /// Whether the shared-core type in `slot` is too slow. It is for every term that does not name exactly that type.
    fn refuses_shared_core(&self, slot: usize) -> bool {
        self.asks_for_speed() && self.any_of.iter().all(|term| term.named.is_none_or(|named| named.machine != slot))
    }

    fn build_filter(&self, catalog: &Catalog) -> MachineFilter {
        let mut filter = MachineFilter {
            accepts: Machines::none(catalog),
            below: Machines::none(catalog),
            accepted_cpus: catalog.no_cpus(),
            features: self.features,
            asks_for_speed: self.asks_for_speed(),
        };
        for family in &catalog.families {
            match (self.nearest_shortfall(family), self.missing_features(family)) {
                (None, None) => filter.accepts.insert_family(family),
                (None | Some((_, Shortfall::Unscored)), None | Some(MissingFeatures::Unknown)) => {}
                _ => filter.below.insert_family(family),
            }
            let meets =
                |on_cpu: &Family| self.nearest_shortfall(on_cpu).is_none() && self.missing_features(on_cpu).is_none();
            let is_accepted = filter.accepts_family(family);
            let cpus = family.on_each_cpu().filter(|(_, on_cpu)| is_accepted || meets(on_cpu));
            filter.accepted_cpus.extend(cpus.map(|(number, _)| number));
        }
        // A shared-core type is burstable although its family is not.
        for slot in &catalog.shared_core_slots {
            if self.refuses_shared_core(*slot) {
                filter.accepts.0.remove(*slot);
                filter.below.0.insert(*slot);
            }
        }
        filter
    }

    /// Why `machine` does not meet this baseline, as words to follow its name, or None if it does.
    pub fn shortfall(&self, machine: Machine<'_>) -> Option<String> {
        self.speed_shortfall(machine).or_else(|| self.feature_shortfall(machine.family))
    }

    fn feature_shortfall(&self, family: &Family) -> Option<String> {
        let wanted = self.features.in_words();
        Some(match self.missing_features(family)? {
            MissingFeatures::Arch(ours, theirs) => {
                format!("has the architecture {ours}, and only {theirs} CPUs have {wanted}")
            }
            MissingFeatures::Unknown => format!("is not known to have {wanted}"),
            MissingFeatures::Lacks(missing) => match missing.without(family.features_of_some) {
                never if never.is_empty() => format!("lacks {} on some of its hosts", missing.in_words()),
                never => format!("lacks {}", never.in_words()),
            },
        })
    }

    /// Why `family` is not sure to have the baseline's features, or None if it is.
    fn missing_features(&self, family: &Family) -> Option<MissingFeatures> {
        let wanted_arch = self.features.arch()?;
        if let Some(arch) = family.arch.filter(|arch| *arch != wanted_arch) {
            return Some(MissingFeatures::Arch(arch, wanted_arch));
        }
        let Some(features) = family.features else { return Some(MissingFeatures::Unknown) };
        (!features.contains(self.features)).then(|| MissingFeatures::Lacks(self.features.without(features)))
    }

    fn speed_shortfall(&self, machine: Machine<'_>) -> Option<String> {
        let family = machine.family;
        let Some((term, shortfall)) = self.nearest_shortfall(family) else {
            let shares_core = machine.size.is_some_and(|size| size.is_shared_core());
            let fails = shares_core && self.refuses_shared_core(machine.slot);
            return fails.then(|| "shares its core with other machines".to_owned());
        };
        let (name, score) = (&term.name, family.score.unwrap_or_default());
        let against =
            |theirs: f64| format!("against {name}'s {theirs:.1} ({:.1} is the least that passes)", self.least(theirs));
        Some(match shortfall {
            Shortfall::Arch => {
                format!("has the architecture {}, and {name} has {}", family.arch.map_or("", Arch::name), term.arch)
            }
            Shortfall::Burstable => "is burstable, so it cannot sustain its full speed".to_owned(),
            Shortfall::Flex => {
                "is a flex family, which does not promise full speed all day and which the policy does not allow"
                    .to_owned()
            }
            Shortfall::Score => format!("scores {score:.1} {}", against(term.score)),
            Shortfall::Busy(ours, theirs) => format!("scores {ours:.1} for each busy vCPU {}", against(theirs)),
            Shortfall::Threads => {
                format!("runs two vCPUs on each core, while {name} gives each vCPU a core of its own")
            }
            Shortfall::Unscored => "has no score in the catalog".to_owned(),
        })
    }

    /// The term that best explains why `family` fails, with the reason, or None if the family meets any term. That is
    /// the first term of the family's own architecture, where there is one.
    fn nearest_shortfall(&self, family: &Family) -> Option<(&BaselineTerm, Shortfall)> {
        let mut nearest = None;
        for term in &self.any_of {
            // A family that meets one term meets the baseline, so the search ends there.
            let shortfall = self.shortfall_against(term, family)?;
            if matches!(nearest, None | Some((_, Shortfall::Arch))) {
                nearest = Some((term, shortfall));
            }
        }
        nearest
    }

    /// Why `family` does not meet `term`, or None if it does.
    fn shortfall_against(&self, term: &BaselineTerm, family: &Family) -> Option<Shortfall> {
        let is_same_design = term.microarchitecture.is_some() && term.microarchitecture == family.microarchitecture;
        if is_same_design || term.named.is_some_and(|named| named.family == family.slot) {
            return None;
        } else if family.arch.is_some_and(|arch| arch != term.arch) {
            return Some(Shortfall::Arch);
        } else if family.burstable {
            return Some(Shortfall::Burstable);
        } else if !self.allow_flex && family.is_flex() {
            return Some(Shortfall::Flex);
        }
        // Scores have one decimal, so the margin only absorbs the rounding error of applying the tolerance.
        let is_too_low = |score: f64, wanted: f64| score + 1e-9 < self.least(wanted);
        // A score cannot be compared without knowing the architecture.
        let Some(score) = family.score.filter(|_| family.arch.is_some()) else { return Some(Shortfall::Unscored) };
        if is_too_low(score, term.score) {
            return Some(Shortfall::Score);
        }
        // One design is sold with hyperthreading on and off, so its speed for each busy vCPU is not known.
        if family.microarchitecture.is_some() && family.score_per_vcpu.is_none() {
            return None;
        }
        if let Some((busy, wanted)) = family.score_per_vcpu.zip(term.score_per_vcpu) {
            return is_too_low(busy, wanted).then_some(Shortfall::Busy(busy, wanted));
        }
        // Without both figures for busy vCPUs, a family that puts more vCPUs on a core is taken to be the slower.
        let has_more_threads = term.threads_per_core.is_some_and(|most| family.threads_per_core.unwrap_or(2) > most);
        has_more_threads.then_some(Shortfall::Threads)
    }
}

/// A reason for which a family does not meet a [`BaselineTerm`].
#[derive(Clone, Copy)]
enum Shortfall {
    Arch,
    Burstable,
    Flex,
    Unscored,
    Score,
    /// The family is too slow when all vCPUs are busy. This holds its score per vCPU, then the term's.
    Busy(f64, f64),
    Threads,
}

/// A reason for which a family is not sure to have some features.
enum MissingFeatures {
    /// The family has the first architecture, and the features are of the second.
    Arch(Arch, Arch),
    Unknown,
    Lacks(Features),
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.asks_for_speed() {
            return self.features.fmt(f);
        }
        f.write_str(&listed(self.any_of.iter().map(|term| &term.name), "or"))?;
        if self.tolerance != DEFAULT_TOLERANCE {
            write!(f, " within {}%", self.tolerance)?;
        }
        if self.features.is_empty() { Ok(()) } else { write!(f, " with {}", self.features) }
    }
}

impl BaselineTerm {
    fn parse(text: &str, catalog: &Catalog, clouds: Clouds) -> Result<Self, InvalidValue> {
        let (arch, score) = text.split_once('/').unwrap_or_default();
        if let Some(arch) = Arch::parse(arch) {
            let Some(score) = score.parse::<f64>().ok().filter(|score| (1.0..=10_000.0).contains(score)) else {
                return Err(error(
                    format!("`{}` is not a score", shortened(score, 40)),
                    format!("write a number on the scale where c6i is 100, such as {arch}/95"),
                ));
            };
            let name = smol_str::format_smolstr!("{arch}/{score}");
            return Ok(Self {
                name,
                cloud: None,
                arch,
                score,
                score_per_vcpu: None,
                threads_per_core: None,
                microarchitecture: None,
                named: None,
            });
        }
        let machine = catalog.lookup_cpu(text, clouds)?;
        Self::of(machine, catalog).ok_or_else(|| {
            let help = "name a scored family or a score such as amd64/95, or give it a score with a MachineFamily";
            error(format!("{} has no CPU score and cannot be a baseline", machine.family.name), help)
        })
    }

    /// The term that names this machine. None if its family has no architecture or no score.
    fn of(Machine { family, slot, .. }: Machine<'_>, catalog: &Catalog) -> Option<Self> {
        let design = family.microarchitecture.filter(|_| family.is_microarchitecture());
        Some(Self {
            name: catalog.unique_name(family),
            cloud: Some(family.cloud),
            arch: family.arch?,
            score: design.map_or(family.score, |design| design.score_median)?,
            score_per_vcpu: family.score_per_vcpu,
            threads_per_core: family.microarchitecture.is_none().then(|| family.threads_per_core.unwrap_or(2)),
            microarchitecture: design,
            named: Some(NamedSlots { family: family.slot, machine: slot }),
        })
    }
}

/// Reads `15%` or `15`, as a percentage.
pub fn parse_tolerance(text: &str) -> Result<f64, InvalidValue> {
    let number = text.trim().strip_suffix('%');
    let shown = shortened(text.trim(), 40);
    match number.unwrap_or(text).trim().parse::<f64>() {
        Ok(share) if number.is_none() && share > 0.0 && share < 1.0 => Err(error(
            format!("the tolerance `{shown}` could be a fraction or a percentage"),
            format!("write {}% or {shown}%", (share * 1e4).round() / 100.0),
        )),
        Ok(percent) if (0.0..=MAX_TOLERANCE).contains(&percent) => Ok(percent.abs()),
        _ => Err(error(format!("`{shown}` is not a tolerance"), "write a percentage from 0% to 50%, such as 15%")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::BaselineMatch;

    fn parse(text: &str, tolerance: Option<&str>) -> Result<Baseline, InvalidValue> {
        Baseline::parse(text, tolerance, &Catalog::builtin(), Clouds::default())
    }

    fn baseline_match(baseline: &str, tolerance: Option<&str>, machine: &str) -> BaselineMatch {
        let catalog = Catalog::builtin();
        let mut machines = Machines::none(&catalog);
        machines.insert(catalog.lookup(machine, Clouds::default()).ok());
        parse(baseline, tolerance).unwrap().filter(&catalog).baseline_match(&machines)
    }

    #[test]
    fn machines_stand_where_the_model_puts_them() {
        use BaselineMatch::*;
        let cases = [
            ("within the tolerance", "c6i", None, "c5a", Acceptable),
            ("outside a strict tolerance", "c6i", Some("0%"), "c5a", Below),
            ("too slow", "c6i", None, "m5", Below),
            ("another cloud", "c6i", None, "gcp/c3", Acceptable),
            ("another architecture", "c6i", None, "c8g", Below),
            ("either of two architectures", "c6i,c7g", None, "c8g", Acceptable),
            ("fast on one thread, slow when all are busy", "c7a", None, "c7i", Below),
            ("burstable", "m5a", None, "t3", Below),
            ("burstable, but the baseline itself", "t3", None, "t3", Acceptable),
            ("a shared core in an accepted family", "e2", None, "e2-medium", Below),
            ("a shared core that is the baseline itself", "e2-medium", None, "e2-medium", Acceptable),
            ("no figure for busy vCPUs, and no more threads", "c6i", None, "NCads_v4", Acceptable),
            ("no figure for busy vCPUs, and more threads", "NCads_v4", None, "c7i", Below),
            ("a bare score", "amd64/95", Some("0%"), "c6i", Acceptable),
            ("under a bare score", "amd64/95", Some("0%"), "c5a", Below),
            ("unscored", "c6i", None, "p5en", Unknown),
            ("unlisted", "c6i", None, "c99", Unknown),
        ];
        for (case, baseline, tolerance, machine, expected) in cases {
            assert_eq!(baseline_match(baseline, tolerance, machine), expected, "{case}");
        }
    }

    #[test]
    fn every_spelling_is_read() {
        let cases = [
            (" C6I ", "c6i"),
            ("c6i.large", "c6i"),
            ("C6i.Large", "c6i"),
            ("aws/c6i", "c6i"),
            ("GCP / c3", "gcp/c3"),
            ("n2-custom-4-8192", "n2"),
            ("standard_d4ads_v5", "Dads_v5"),
            ("dads_v5", "Dads_v5"),
            ("x86_64/95", "amd64/95"),
            ("ARM64/95", "arm64/95"),
            ("AArch64/95", "arm64/95"),
            ("c6i , c7g,\n", "c6i or c7g"),
            ("c6i c7g", "c6i or c7g"),
        ];
        for (text, meant) in cases {
            assert_eq!(parse(text, None).unwrap().to_string(), meant, "{text:?}");
        }
        assert_eq!(parse("c6i", Some(" 5 % ")).unwrap().to_string(), "c6i within 5%");
    }

    #[test]
    fn the_cloud_settles_a_shared_name() {
        let on_gcp = Baseline::parse("c3", None, &Catalog::builtin(), [Cloud::Gcp].into_iter().collect());
        assert_eq!(on_gcp.unwrap().to_string(), "gcp/c3");
    }

    #[test]
    fn mistakes_get_their_fix() {
        let baselines = ["c6l", "c6i.larg", "c3", "95", "amd64/fast", "ibm/c6i", "p5en", " , ", "zzzzzz"]
            .map(|text| parse(text, None));
        let tolerances = ["0.15", "51%", "NaN"].map(|text| parse("c6i", Some(text)));
        let errors: Vec<String> =
            baselines.into_iter().chain(tolerances).map(|result| result.unwrap_err().to_string()).collect();
        insta::assert_snapshot!(errors.join("\n"));
    }
}
