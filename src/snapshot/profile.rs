//! What the rules ask about a flavor's machines, worked out when the flavor changes and not for each queue.

use super::{EffectiveBaseline, Key, Kind, MachineSource};
use crate::catalog::{Arch, Baseline, Catalog, Cloud, Family, Machines};
use crate::k8s::Name;
use crate::kueue::ResourceFlavor;

/// A kind of accelerator that only some of a cloud's families have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Neuron,
    Tpu,
}

impl Device {
    pub const ALL: [Self; 3] = [Self::Gpu, Self::Neuron, Self::Tpu];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Gpu => "GPUs",
            Self::Neuron => "Neuron devices",
            Self::Tpu => "TPUs",
        }
    }

    /// Whether machines of `family` include or can attach one. What the catalog does not say counts as yes.
    fn fits(self, family: &Family) -> bool {
        let named = |prefixes: &[&str]| prefixes.iter().any(|prefix| family.name.starts_with(prefix));
        let listed = || family.types.is_empty() || family.types.iter().any(|size| size.gpus != Some(0));
        match family.cloud {
            Cloud::Own => true,
            Cloud::Aws if named(&["inf", "trn"]) => self == Self::Neuron,
            Cloud::Gcp if named(&["ct", "tpu"]) => self == Self::Tpu,
            Cloud::Gcp if family.name == "n1" => self == Self::Gpu,
            Cloud::Azure if named(&["N"]) => self == Self::Gpu,
            _ => self == Self::Gpu && listed(),
        }
    }
}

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
            let fits = |device: &Device| declared.has_unlisted() || declared.families(catalog).any(|f| device.fits(f));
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
