//! What the rules ask about a flavor's machines, worked out when the flavor changes and not for each queue.

use super::{EffectiveBaseline, Key, Kind, MachineSource};
pub use crate::catalog::Device;
use crate::catalog::{Arch, Baseline, Catalog, Family, Machines};
use crate::k8s::Name;
use crate::kueue::ResourceFlavor;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Its slowest family and that family's score. None unless all are scored.
    pub slowest: Option<(Name, f64)>,
    /// That family as a baseline.
    pub class: EffectiveBaseline,
    /// Its lowest list price, in dollars an hour for each vCPU.
    pub price: Option<f64>,
    /// None if it has several, or that is not known.
    pub arch: Option<Arch>,
    /// All that its own labels and annotation allow, unscored families too. None if they name nothing that we know.
    pub declared: Option<Machines>,
    /// The devices that none of those can have.
    pub lacks: Vec<Device>,
}

impl Profile {
    pub(super) fn new(
        flavor: &ResourceFlavor,
        source: MachineSource,
        machines: Option<&Machines>,
        catalog: &Catalog,
    ) -> Self {
        let mut requirements = flavor.spec.node_labels.requirements();
        let by_labels = catalog.selected_by(&requirements, false);
        let declared = if source == MachineSource::Annotation { machines } else { by_labels.as_ref() };
        let mut profile = Self::default();
        if let Some(declared) = declared.filter(|declared| declared.families(catalog).next().is_some()) {
            let fits = |device: &Device| {
                declared.has_unlisted() || declared.families(catalog).any(|f| device.is_possible_on(f))
            };
            profile.lacks = Device::ALL.into_iter().filter(|device| !fits(device)).collect();
            // A size that is not listed may be like any other of its family.
            let mut possible = declared.clone();
            declared.iter(catalog).filter(|one| one.size.is_none()).for_each(|one| possible.insert_family(one.family));
            profile.declared = Some(possible);
        }

        let Some(machines) = machines.filter(|machines| !machines.has_unlisted()) else { return profile };
        let families: Vec<&Family> = machines.families(catalog).collect();
        profile.arch = families.first().and_then(|family| family.arch);
        profile.arch.take_if(|arch| families.iter().any(|family| family.arch != Some(*arch)));

        // An architecture alone spans every machine ever sold, and says nothing of speed or price.
        requirements.retain(|requirement| !requirement.key.ends_with("kubernetes.io/arch"));
        if source == MachineSource::Labels && catalog.selected_by(&requirements, false).is_none() {
            return profile;
        }
        let prices = machines.iter(catalog).filter_map(|machine| {
            let size = machine.size?;
            Some(size.usd_per_hour.filter(|price| *price > 0.0)? / f64::from(size.vcpus.filter(|vcpus| *vcpus > 0)?))
        });
        profile.price = prices.min_by(f64::total_cmp);
        let scored: Option<Vec<_>> = families.iter().map(|family| Some((*family, family.score?))).collect();
        if let Some((family, score)) = scored.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1)) {
            profile.slowest = Some((family.name.clone(), score));
            if let Some(baseline) = Baseline::of_family(family, catalog).filter(|_| !family.burstable) {
                let source = Key::new(Kind::ResourceFlavor, None, &flavor.metadata.name).reference();
                profile.class.add(Ok(baseline), source, catalog);
            }
        }
        profile
    }
}
