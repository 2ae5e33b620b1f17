//! The part of `misordered-flavors` that holds GPU flavors to `FastestFirst`.
//!
//! GPUs have no one score: a card may have more memory and less bandwidth than another. So one flavor is faster only if
//! its GPUs meet the other's as a baseline and not the reverse, and many pairs are in no order.

use super::misordered_flavors::likely_capacity;
use crate::catalog::{GpuBaseline, Gpus};
use crate::crd::FlavorOrder;
use crate::rules::Reporter;
use crate::rules::engine::queue::{ResolvedFlavor, ResolvedGroup};

/// A flavor whose GPUs are all of known models.
#[derive(Clone, Copy)]
struct GpuFlavor<'f, 'a> {
    flavor: &'f ResolvedFlavor<'a>,
    gpus: Gpus,
    /// The GPUs that meet each of `gpus` as a baseline.
    met_by: Gpus,
}

/// `chooser` is whoever asks for `FastestFirst`, which is one of `orders`.
pub(super) fn check(
    group: &ResolvedGroup<'_>,
    flavors: &[ResolvedFlavor<'_>],
    orders: &[FlavorOrder],
    chooser: &str,
    report: &mut Reporter<'_>,
) {
    let flavors: Vec<GpuFlavor<'_, '_>> = flavors.iter().filter_map(GpuFlavor::of).collect();
    let faults = flavors.iter().enumerate().flat_map(|(index, early)| {
        flavors[index + 1..].iter().filter(move |late| late.goes_before(early, orders)).map(move |late| (early, late))
    });
    let faults: Vec<_> = faults.collect();
    let Some((early, late)) = faults.first() else { return };

    let mut right: Vec<&str> = group.resource_group.flavors.iter().map(|flavor| flavor.name.as_str()).collect();
    for (place, one) in sorted(&flavors, orders) {
        right[place] = one.flavor.name();
    }
    let (slow, fast) = (early.flavor.name(), late.flavor.name());
    let message = format!(
        "flavor {slow} ({}) comes before {fast} ({}), whose GPUs are faster, and {chooser} asks for FastestFirst. Kueue takes the first flavor that fits, so jobs run on {slow} while {fast} is idle",
        early.gpus, late.gpus,
    );
    let help = format!("list the flavors in this order: {}", right.join(", "));
    let mut involved: Vec<_> =
        faults.iter().flat_map(|(early, late)| [early, late]).map(|one| one.flavor.name()).collect();
    involved.sort();
    involved.dedup();
    report.at(early.flavor.path(), message, help).involving(involved.into_iter().cloned()).about("gpus").warn_only();
}

/// Each flavor with its right position in the group. Flavors change places only with those that they are compared
/// with, so that the other orders stay as they are.
fn sorted<'f, 'a>(flavors: &[GpuFlavor<'f, 'a>], orders: &[FlavorOrder]) -> Vec<(usize, GpuFlavor<'f, 'a>)> {
    let mut left = flavors.to_vec();
    let fill = |holder: &GpuFlavor<'f, 'a>| {
        let is_next = |one: &GpuFlavor<'_, '_>| {
            one.is_compared_with(holder, orders) && !left.iter().any(|other| other.goes_before(one, orders))
        };
        let index = left.iter().position(is_next).unwrap_or_default();
        (holder.flavor.position, left.remove(index))
    };
    flavors.iter().map(fill).collect()
}

impl<'f, 'a> GpuFlavor<'f, 'a> {
    fn of(flavor: &'f ResolvedFlavor<'a>) -> Option<Self> {
        // A name such as Karpenter's `l4` also covers the types with a slice of that card.
        let gpus = flavor.machines.gpus.known.filter(|_| flavor.accelerated && flavor.usable)?.without(Gpus::SLICE);
        let met_by = gpus.models().map(|gpu| GpuBaseline::of_model(gpu).filter().accepts).reduce(|a, b| a & b)?;
        (!gpus.intersects(Gpus::UNKNOWN)).then_some(Self { flavor, gpus, met_by })
    }

    /// Whether no other of `orders` decides between the two flavors. Those orders refuse a queue, so they come first.
    fn is_compared_with(&self, other: &Self, orders: &[FlavorOrder]) -> bool {
        let price =
            |one: &Self| one.flavor.machines.profile.price.filter(|_| orders.contains(&FlavorOrder::CheapestFirst));
        let goes_by_capacity = orders.iter().any(|order| order.is_by_capacity());
        price(self) == price(other)
            && (!goes_by_capacity || likely_capacity(self.flavor) == likely_capacity(other.flavor))
    }

    fn goes_before(&self, other: &Self, orders: &[FlavorOrder]) -> bool {
        self.is_compared_with(other, orders) && self.gpus.is_subset(other.met_by) && !other.gpus.is_subset(self.met_by)
    }
}
