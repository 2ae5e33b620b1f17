//! What the rules ask about a flavor's machines, worked out when the flavor changes and not for each queue.

use super::newer_cpus::NewerCpus;
use super::{EffectiveBaseline, Key, Kind, MachineSource};
use crate::catalog::Device;
use crate::catalog::{Arch, Baseline, Catalog, DEFAULT_TOLERANCE, Family, Machines, describes_gpu_model};
use crate::k8s::Name;
use crate::kueue::ResourceFlavor;

/// A summary of one flavor's machines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The flavor's slowest family and that family's score. None unless every family has a score.
    pub slowest: Option<(Name, f64)>,
    /// The slowest family as a baseline, with which other flavors can be compared. It is empty if that family is
    /// burstable.
    pub class: EffectiveBaseline,
    /// The lowest list price among the flavor's machines, in dollars per vCPU per hour.
    pub price: Option<f64>,
    /// The architecture of the flavor's machines. None if they have several, or if it is not known.
    pub arch: Option<Arch>,
    /// Every machine that the flavor's own labels and annotation allow, including unscored families. None if they name
    /// no family that the catalog knows.
    pub declared: Option<Machines>,
    /// The devices that none of the `declared` machines can have.
    pub lacks: Vec<Device>,
}

impl Profile {
    /// `machines` and `source` are the flavor's known machines and where that knowledge comes from. `newer_cpus` is
    /// what its labels say of their CPUs.
    pub(super) fn new(
        flavor: &ResourceFlavor,
        source: MachineSource,
        machines: Option<&Machines>,
        newer_cpus: &NewerCpus,
        catalog: &Catalog,
    ) -> Self {
        let mut requirements = flavor.spec.node_labels.requirements();
        let by_labels = catalog.selected_by(&requirements, false);
        let declared = if source == MachineSource::Annotation { machines } else { by_labels.as_ref() };
        let mut profile = Self::default();
        if let Some(declared) = declared.filter(|declared| declared.families(catalog).next().is_some()) {
            profile.lacks = impossible_devices(declared, catalog);
            profile.declared = Some(widened_for_unlisted_sizes(declared, catalog));
        }

        let Some(machines) = machines.filter(|machines| !machines.has_unlisted()) else { return profile };
        let families: Vec<&Family> = machines.families(catalog).collect();
        profile.arch = common_arch(&families);

        // A flavor that names only an architecture spans every machine ever sold, so it has no one speed or price.
        // Nor has one that names only a GPU: where that is attached to a machine, the machine's price leaves it out.
        requirements.retain(|one| !one.key.ends_with("kubernetes.io/arch") && !describes_gpu_model(&one.key));
        if source == MachineSource::Labels && catalog.selected_by(&requirements, false).is_none() {
            return profile;
        }
        profile.price = Self::lowest_price_per_vcpu(machines, catalog);
        if let Some((family, score)) = slowest(&Vec::from_iter(newer_cpus.scored_as(machines, catalog))) {
            profile.slowest = Some((family.name.clone(), score));
            if let Some(baseline) = Baseline::of_family(family, catalog).filter(|_| !family.burstable) {
                let source = Key::new(Kind::ResourceFlavor, None, &flavor.metadata.name).reference();
                profile.class.add(Ok(baseline), source, catalog);
            }
        }
        profile
    }

    /// The lowest list price among `machines`, in dollars per vCPU per hour.
    pub fn lowest_price_per_vcpu(machines: &Machines, catalog: &Catalog) -> Option<f64> {
        let prices = machines.iter(catalog).filter_map(|machine| {
            let size = machine.size?;
            let price = size.usd_per_hour.filter(|price| *price > 0.0)?;
            let vcpus = size.vcpus.filter(|vcpus| *vcpus > 0)?;
            Some(price / f64::from(vcpus))
        });
        prices.min_by(f64::total_cmp)
    }
}

/// Families of one flavor and one architecture whose speeds differ by more than the default tolerance.
#[derive(Clone, Debug, PartialEq)]
pub struct SpeedSpread {
    /// The slowest family and the fastest, each with its score.
    pub slowest: (Name, f64),
    pub fastest: (Name, f64),
    /// A baseline from the middle of the range, which the slowest family fails.
    pub baseline: Name,
}

impl SpeedSpread {
    /// None if `machines` are of one class. A family with accelerators was not chosen for its CPU, and is left out.
    pub(super) fn of(machines: &Machines, newer_cpus: &NewerCpus, catalog: &Catalog) -> Option<Self> {
        [Arch::Amd64, Arch::Arm64].into_iter().find_map(|arch| {
            let families = newer_cpus.scored_as(machines, catalog);
            let families = families.filter(|family| family.arch == Some(arch) && !family.has_accelerators());
            let mut scored: Vec<_> = families.filter_map(|family| Some((family, family.score?))).collect();
            scored.sort_by(|(_, a), (_, b)| a.total_cmp(b));
            let (slowest, fastest) = (scored.first()?, scored.last()?);
            let outruns_slowest = |(family, score): &&(&Family, f64)| {
                !family.burstable && slowest.1 < score * (1.0 - DEFAULT_TOLERANCE / 100.0)
            };
            let (middle, _) = scored[scored.len() / 2..].iter().find(outruns_slowest)?;
            let named = |(family, score): &(&Family, f64)| (family.name.clone(), *score);
            Some(Self { slowest: named(slowest), fastest: named(fastest), baseline: catalog.unique_name(middle) })
        })
    }
}

/// The devices that none of `machines` can have. A machine that the catalog does not know can have any.
fn impossible_devices(machines: &Machines, catalog: &Catalog) -> Vec<Device> {
    let is_possible = |device: Device| {
        machines.has_unlisted() || machines.families(catalog).any(|family| device.is_possible_on(family))
    };
    Device::ALL.into_iter().filter(|device| !is_possible(*device)).collect()
}

/// Adds the whole family of each size that is not listed, since such a size may be like any other in its family.
fn widened_for_unlisted_sizes(machines: &Machines, catalog: &Catalog) -> Machines {
    let mut widened = machines.clone();
    for machine in machines.iter(catalog).filter(|machine| machine.size.is_none()) {
        widened.insert_family(machine.family);
    }
    widened
}

/// The architecture that all of `families` have, if there is one.
fn common_arch(families: &[&Family]) -> Option<Arch> {
    let arch = families.first()?.arch?;
    families.iter().all(|family| family.arch == Some(arch)).then_some(arch)
}

/// The family with the lowest score, and that score. None if any family is unscored, since that one may be slower.
fn slowest<'a>(families: &[&'a Family]) -> Option<(&'a Family, f64)> {
    let scored: Vec<_> = families.iter().map(|family| Some((*family, family.score?))).collect::<Option<_>>()?;
    scored.into_iter().min_by(|(_, a), (_, b)| a.total_cmp(b))
}
