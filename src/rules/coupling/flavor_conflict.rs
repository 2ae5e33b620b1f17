//! Flavors of two resource groups that no one machine can satisfy.

use crate::catalog::Device;
use crate::catalog::{Capacity, Machines};
use crate::finding::Severity;
use crate::rules::engine::label_index::{FlavorSet, members, set_of};
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, ResolvedGroup, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "flavor-conflict",
    family: RuleFamily::Coupling,
    severity: Severity::Deny,
    fixed: false,
    summary: "A flavor and the flavors of another resource group have no machine in common",
    docs: include_str!("flavor_conflict.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if queue.groups.len() < 2 {
        return;
    }
    let is_base =
        |group: &ResolvedGroup<'_>| group.resource_group.covers("cpu") || group.resource_group.covers("memory");
    // Where cpu and memory are in two groups, their conflict is found from both sides. It is reported from the first.
    let mut denied_between_bases = false;
    let mut warnings = Vec::new();
    for base in queue.groups.iter().filter(|group| is_base(group)).take(2).map(BaseGroup::new) {
        // A flavor that is listed in both groups is left to `flavor-coupling`. This also passes over the base itself.
        let others = queue.groups.iter().filter(|other| !base.shares_a_name(other));
        for other in others {
            let (with_all, with_some) = base.clashes_of_group(other);
            let is_already_denied = is_base(other) && denied_between_bases;
            if !is_already_denied {
                // Each flavor gets a finding of its own, with its own cause and its own `ignore`.
                for clash in &with_all {
                    deny(*clash, other, base.group, report);
                }
            }
            if is_base(other) && !with_all.is_empty() {
                denied_between_bases = true;
            }
            let is_earlier_base = is_base(other) && other.index <= base.group.index;
            if !with_some.is_empty() && !is_earlier_base {
                warnings.push((with_some, other, base.group));
            }
        }
    }
    for (clashes, other, base) in warnings {
        warn(&clashes, other, base, report);
    }
}

/// A resource group that covers cpu or memory, so that every job gets a flavor from it, whatever else the job asks for.
struct BaseGroup<'q, 'a> {
    group: &'q ResolvedGroup<'a>,
    usable: FlavorSet,
    /// Whether all of the group's flavors exist. One that does not exist yet may turn out to fit.
    complete: bool,
    spot: FlavorSet,
    not_spot: FlavorSet,
    /// For each kind of device, the flavors whose machines cannot have it.
    lacking: [(Device, FlavorSet); 3],
    /// The flavors whose labels or annotation say which machines they have.
    known: FlavorSet,
    /// The union and the intersection of the machines of the `known` flavors. They settle most cases in one step.
    any_and_all: Option<(Machines, Machines)>,
}

impl<'q, 'a> BaseGroup<'q, 'a> {
    fn new(group: &'q ResolvedGroup<'a>) -> Self {
        let flavors = &group.flavors;
        let mut known = flavors.iter().filter_map(declared_machines);
        let any_and_all = known.next().map(|first| {
            known.fold((first.clone(), first.clone()), |(mut any, mut all), next| {
                any.add(next);
                all.retain(next);
                (any, all)
            })
        });
        let lacking = |device| (device, set_of(flavors, |flavor| flavor.machines.profile.lacks.contains(&device)));
        Self {
            group,
            usable: set_of(flavors, |flavor| flavor.usable),
            complete: flavors.len() == group.resource_group.flavors.len(),
            spot: set_of(flavors, |flavor| is_spot(flavor) == Some(true)),
            not_spot: set_of(flavors, |flavor| is_spot(flavor) == Some(false)),
            lacking: Device::ALL.map(lacking),
            known: set_of(flavors, |flavor| declared_machines(flavor).is_some()),
            any_and_all,
        }
    }

    fn shares_a_name(&self, other: &ResolvedGroup<'_>) -> bool {
        let ours: fnv::FnvHashSet<_> = self.group.resource_group.flavors.iter().map(|flavor| &flavor.name).collect();
        other.resource_group.flavors.iter().any(|flavor| ours.contains(&flavor.name))
    }

    /// Returns the usable flavors of `other` that clash with every usable flavor of this group, and then those that
    /// clash with only some.
    fn clashes_of_group(&self, other: &'q ResolvedGroup<'a>) -> (Vec<Clash<'q, 'a>>, Vec<Clash<'q, 'a>>) {
        let (mut with_all, mut with_some) = (Vec::new(), Vec::new());
        for flavor in other.flavors.iter().filter(|flavor| flavor.usable) {
            let clashes = self.clashes(flavor, &offered_devices(flavor));
            let Some((_, base_flavor)) = members(clashes, &self.group.flavors).next() else { continue };
            if clashes == self.usable && self.complete {
                with_all.push(Clash { flavor, base_flavor });
            } else {
                with_some.push(Clash { flavor, base_flavor });
            }
        }
        (with_all, with_some)
    }

    /// Returns this group's usable flavors that share no machine with `flavor`, which offers `devices`. The search
    /// stops once it has found both a flavor that clashes and one that fits, so in that case the set may be incomplete.
    fn clashes(&self, flavor: &ResolvedFlavor<'_>, devices: &[Device]) -> FlavorSet {
        let mut clashes = self.group.labels().contradicting(flavor.flavor.labels());
        match is_spot(flavor) {
            Some(true) => clashes |= self.not_spot,
            Some(false) => clashes |= self.spot,
            None => {}
        }
        for (device, lacking) in &self.lacking {
            if devices.contains(device) {
                clashes |= lacking;
            }
        }
        clashes &= self.usable;
        let Some(machines) = declared_machines(flavor) else { return clashes };
        let Some((any, all)) = &self.any_and_all else { return clashes };
        if !machines.intersects(any) {
            return clashes | (self.known & self.usable);
        }
        if !machines.intersects(all) {
            let mut one_fits = false;
            for (bit, other) in members(self.known & self.usable & !clashes, &self.group.flavors) {
                if declared_machines(other).is_some_and(|theirs| theirs.intersects(machines)) {
                    one_fits = true;
                } else {
                    clashes |= bit;
                }
                if one_fits && clashes != 0 {
                    break;
                }
            }
        }
        clashes
    }
}

fn declared_machines<'a>(flavor: &ResolvedFlavor<'a>) -> Option<&'a Machines> {
    flavor.machines.profile.declared.as_ref()
}

fn is_spot(flavor: &ResolvedFlavor<'_>) -> Option<bool> {
    flavor.flavor.capacity.map(|capacity| capacity == Capacity::Spot)
}

/// Returns the devices that jobs get from `flavor`: those that it has quota for or, if it has no quota at all, those
/// that it may borrow.
fn offered_devices(flavor: &ResolvedFlavor<'_>) -> Vec<Device> {
    if !flavor.accelerated {
        return Vec::new();
    }
    let own = flavor.quotas.has_own();
    let quotas = flavor.quotas.resources.iter();
    let offered = quotas.filter(|quota| if own { quota.nominal_quota.is_positive() } else { quota.may_borrow(true) });
    offered.filter_map(|quota| Device::of_resource(&quota.name)).collect()
}

/// Says why two flavors share no machine.
fn cause(Clash { flavor, base_flavor: other }: Clash<'_, '_>) -> String {
    let (name, other_name) = (flavor.name(), other.name());
    let differing =
        flavor.flavor.labels().iter().find_map(|(key, value)| {
            Some((key, value, other.flavor.labels().get(key).filter(|theirs| *theirs != value)?))
        });
    let lacking = offered_devices(flavor).into_iter().find(|device| other.machines.profile.lacks.contains(device));
    match (differing, lacking) {
        (Some((key, ours, theirs)), _) => format!("{name} sets {key} to {ours}, and {other_name} sets it to {theirs}"),
        (_, Some(device)) => format!("the machines of {other_name} have no {}", device.plural()),
        _ => format!("no machine fits both {name} and {other_name}"),
    }
}

const HARM: &str = "holds quota while its pods stay Pending or run on machines that it was not charged for";

fn help(other: &ResolvedGroup<'_>, base: &ResolvedGroup<'_>) -> String {
    format!(
        "move {} into the group of {}, with one flavor for each kind of machine; or give that group a flavor without labels instead",
        other.resources(),
        base.resources()
    )
}

/// A flavor, and a flavor of a base group with which it shares no machine.
#[derive(Clone, Copy)]
struct Clash<'f, 'a> {
    flavor: &'f ResolvedFlavor<'a>,
    base_flavor: &'f ResolvedFlavor<'a>,
}

fn deny(clash: Clash<'_, '_>, other: &ResolvedGroup<'_>, base: &ResolvedGroup<'_>, report: &mut Reporter<'_>) {
    let message = format!(
        "flavor {} shares no machine with any flavor of {}: {}. A job gets a flavor from each group, and then {HARM}",
        clash.flavor.name(),
        base.resources(),
        cause(clash),
    );
    report.at(clash.flavor.path(), message, help(other, base)).involving([clash.flavor.name().clone()]);
}

fn warn(clashes: &[Clash<'_, '_>], other: &ResolvedGroup<'_>, base: &ResolvedGroup<'_>, report: &mut Reporter<'_>) {
    // Flavors that ignore this rule get a finding apart, so that their exception does not hide the others.
    for excepted in [false, true] {
        let clashes =
            || clashes.iter().filter(|clash| clash.flavor.flavor.resource.metadata.ignores(RULE.id) == excepted);
        let Some(first) = clashes().next() else { continue };
        let flavors: Vec<_> = clashes().map(|clash| clash.flavor).collect();
        let message = format!(
            "{} with some flavors of {}: {}. Kueue chooses a flavor in each group separately, and a job that gets such a pair {HARM}",
            subject(&flavors, ["clashes", "clash"]),
            base.resources(),
            cause(*first),
        );
        report.at(first.flavor.path(), message, help(other, base)).involving(names(&flavors)).about("some").warn_only();
    }
}
