//! Flavors of two resource groups that no one machine can satisfy.

use crate::catalog::{Capacity, Machines};
use crate::finding::Severity;
use crate::rules::engine::label_index::{FlavorSet, members, set_of};
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, ResolvedGroup, names, subject};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Device;

pub const RULE: Rule = Rule {
    id: "flavor-conflict",
    family: RuleFamily::Coupling,
    severity: Severity::Deny,
    fixed: false,
    summary: "No node can match both a flavor and what another resource group gives for cpu or memory",
    docs: include_str!("flavor_conflict.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if queue.groups.len() < 2 {
        return;
    }
    let is_base =
        |group: &ResolvedGroup<'_>| group.resource_group.covers("cpu") || group.resource_group.covers("memory");
    // cpu and memory apart would otherwise be reported once from each side.
    let mut base_doomed = false;
    let mut partial = Vec::new();
    for base in queue.groups.iter().filter(|group| is_base(group)).take(2).map(BaseGroup::new) {
        // A flavor that is listed twice is `flavor-coupling`'s to report.
        let others = queue.groups.iter().filter(|other| !base.shares_a_name(other));
        for other in others {
            let (mut doomed, mut at_risk) = (Vec::new(), Vec::new());
            for flavor in other.flavors.iter().filter(|flavor| flavor.usable) {
                let clashes = base.clashes(flavor, &needs(flavor, queue));
                let Some((_, witness)) = members(clashes, &base.group.flavors).next() else { continue };
                if clashes == base.usable && base.complete { &mut doomed } else { &mut at_risk }
                    .push((flavor, witness));
            }
            if !(is_base(other) && base_doomed) {
                // One finding each, so that each has its own cause and its own `ignore`.
                doomed.iter().for_each(|pair| deny(*pair, other, base.group, queue, report));
            }
            base_doomed |= is_base(other) && !doomed.is_empty();
            if !at_risk.is_empty() && (!is_base(other) || other.index > base.group.index) {
                partial.push((at_risk, other, base.group));
            }
        }
    }
    for (pairs, other, base) in partial {
        warn(&pairs, other, base, queue, report);
    }
}

/// A group from which every job gets a flavor, whatever else it asks for.
struct BaseGroup<'q, 'a> {
    group: &'q ResolvedGroup<'a>,
    usable: FlavorSet,
    /// All of its flavors exist. One that does not may yet turn out to fit.
    complete: bool,
    spot: FlavorSet,
    not_spot: FlavorSet,
    lacking: [(Device, FlavorSet); 3],
    /// Those whose machines are known; the machines of any of them, and of all.
    known: FlavorSet,
    any_and_all: Option<(Machines, Machines)>,
}

impl<'q, 'a> BaseGroup<'q, 'a> {
    fn new(group: &'q ResolvedGroup<'a>) -> Self {
        let flavors = &group.flavors;
        let mut known = flavors.iter().filter_map(possible);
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
            known: set_of(flavors, |flavor| possible(flavor).is_some()),
            any_and_all,
        }
    }

    fn shares_a_name(&self, other: &ResolvedGroup<'_>) -> bool {
        let ours: fnv::FnvHashSet<_> = self.group.resource_group.flavors.iter().map(|flavor| &flavor.name).collect();
        other.resource_group.flavors.iter().any(|flavor| ours.contains(&flavor.name))
    }

    /// Its usable flavors that share no machine with `flavor`. Where some do and some do not, it may be only a few.
    fn clashes(&self, flavor: &ResolvedFlavor<'_>, needs: &[Device]) -> FlavorSet {
        let mut clashes = self.group.labels().contradicting(flavor.flavor.labels());
        clashes |= is_spot(flavor).map_or(0, |spot| if spot { self.not_spot } else { self.spot });
        clashes |= self.lacking.iter().filter(|(device, _)| needs.contains(device)).fold(0, |all, (_, set)| all | set);
        clashes &= self.usable;
        let Some((machines, (any, all))) = possible(flavor).zip(self.any_and_all.as_ref()) else { return clashes };
        if !machines.intersects(any) {
            return clashes | (self.known & self.usable);
        }
        if !machines.intersects(all) {
            let mut one_fits = false;
            for (bit, other) in members(self.known & self.usable & !clashes, &self.group.flavors) {
                let fits = possible(other).is_some_and(|theirs| theirs.intersects(machines));
                clashes |= if fits { 0 } else { bit };
                one_fits |= fits;
                if one_fits && clashes != 0 {
                    break;
                }
            }
        }
        clashes
    }
}

fn possible<'a>(flavor: &ResolvedFlavor<'a>) -> Option<&'a Machines> {
    flavor.machines.profile.declared.as_ref()
}

fn is_spot(flavor: &ResolvedFlavor<'_>) -> Option<bool> {
    flavor.flavor.capacity.map(|capacity| capacity == Capacity::Spot)
}

/// The devices for which jobs come to this flavor.
fn needs(flavor: &ResolvedFlavor<'_>, queue: &QueueContext<'_>) -> Vec<Device> {
    let own = flavor.quotas.has_own();
    let quotas = flavor.quotas.resources.iter().filter(|_| flavor.accelerated);
    let offered = quotas.filter(|quota| if own { quota.nominal_quota.is_positive() } else { quota.may_borrow(true) });
    offered.filter_map(|quota| queue.cluster.settings().device(&quota.name)).collect()
}

fn cause((flavor, other): (&ResolvedFlavor<'_>, &ResolvedFlavor<'_>), queue: &QueueContext<'_>) -> String {
    let (name, other_name) = (flavor.name(), other.name());
    let differing =
        flavor.flavor.labels().iter().find_map(|(key, value)| {
            Some((key, value, other.flavor.labels().get(key).filter(|theirs| *theirs != value)?))
        });
    let lacking = needs(flavor, queue).into_iter().find(|device| other.machines.profile.lacks.contains(device));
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

type Clash<'f, 'a> = (&'f ResolvedFlavor<'a>, &'f ResolvedFlavor<'a>);

fn deny(
    pair: Clash<'_, '_>,
    other: &ResolvedGroup<'_>,
    base: &ResolvedGroup<'_>,
    queue: &QueueContext<'_>,
    report: &mut Reporter<'_>,
) {
    let message = format!(
        "flavor {} shares no machine with any flavor of {}: {}. A job gets a flavor from each group, and then {HARM}",
        pair.0.name(),
        base.resources(),
        cause(pair, queue),
    );
    report.at(pair.0.path(), message, help(other, base)).involving([pair.0.name().clone()]);
}

fn warn(
    pairs: &[Clash<'_, '_>],
    other: &ResolvedGroup<'_>,
    base: &ResolvedGroup<'_>,
    queue: &QueueContext<'_>,
    report: &mut Reporter<'_>,
) {
    for excepted in [false, true] {
        let pairs = || pairs.iter().filter(|(flavor, _)| flavor.flavor.resource.metadata.ignores(RULE.id) == excepted);
        let Some(first) = pairs().next() else { continue };
        let flavors: Vec<_> = pairs().map(|(flavor, _)| *flavor).collect();
        let message = format!(
            "{} with some flavors of {}: {}. Kueue chooses in each group apart, and a job that gets such a pair {HARM}",
            subject(&flavors, ["clashes", "clash"]),
            base.resources(),
            cause(*first, queue),
        );
        report.at(first.0.path(), message, help(other, base)).involving(names(&flavors)).about("some").warn_only();
    }
}
