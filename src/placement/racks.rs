//! The requirements that admit own hardware, which no list of instance types can name.
//!
//! A node is known by a MachineFamily's selector, or else by the labels of Node Feature Discovery. This file writes the
//! terms for both, and tells whether a stored term is such a one.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::flavors_to_serve;
use super::{Alternative, Candidate, PodSetPlacement};
use crate::catalog::{
    CPU_FAMILY_LABEL, CPU_MODEL_LABEL, CPU_VENDOR_LABEL, Catalog, Family, Features, MachineFilter, Microarchitecture,
    TYPE_LABEL,
};
use crate::k8s::{Labels, Name, Operator, Requirement};
use crate::snapshot::{DiscoveredNodes, FlavorMachines};

/// The most values of one label that a stored term may list and still be examined.
const MAX_VALUES: usize = 1024;

/// The alternatives that admit the acceptable nodes of this kind that the pod set could get.
pub(super) fn terms(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Vec<Alternative> {
    let mut terms = selector_terms(placed, baseline, catalog);
    for mut term in discovery_terms(placed, baseline, catalog) {
        shut_out(&mut term, catalog.families_with_selectors(), placed, baseline);
        terms.push(term);
    }
    terms
}

/// Whether any flavor that the pod set could get passes `test`, in each group that it is sure to use. A flavor whose
/// annotation declares it acceptable has a term of its own, and so needs none from here.
fn may_get(placed: &PodSetPlacement<'_>, test: impl Fn(&Labels, &FlavorMachines) -> bool) -> bool {
    if placed.requested().next().is_none() {
        return test(&Labels::EMPTY, placed.all_nodes);
    }
    let passes = |one: &Candidate<'_>| !one.is_declared_acceptable() && test(one.labels(), one.machines);
    placed.requested().all(|group| flavors_to_serve(group).any(passes))
}

/// One term for each acceptable family that has a selector. Selectors that differ in one value share a term.
fn selector_terms(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Vec<Alternative> {
    // The map's key is that of the selector's last label, with the term's other requirements.
    let mut merged: BTreeMap<(&Name, Alternative), Vec<Name>> = BTreeMap::new();
    for family in catalog.families_with_selectors().filter(|family| baseline.accepts_family(family)) {
        let may_have_it = |labels: &Labels, machines: &FlavorMachines| {
            family.selector.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value))
                && (machines.upper_bound.as_ref().is_none_or(|possible| possible.has_family(family))
                    || machines.racks.selected_labels.iter().any(|labels| family.selector.is_subset(labels)))
        };
        let Some((key, value)) = family.selector.iter().last().filter(|_| may_get(placed, may_have_it)) else {
            continue;
        };
        let mut term = family.selector.requirements();
        shut_out(&mut term, catalog.families_selecting_before(Some(family)), placed, baseline);
        term.remove(family.selector.len() - 1);
        let values = merged.entry((key, term)).or_default();
        if !values.contains(value) {
            values.push(value.clone());
        }
    }
    let terms = merged.into_iter().map(|((key, rest), values)| {
        std::iter::once(Requirement::new(key.clone(), Operator::In, values)).chain(rest).collect()
    });
    terms.collect()
}

/// Narrows `term` so that it admits no node of the unacceptable ones among `families`.
///
/// It is enough to shut out one label of a selector. We take one that no Node outside the family carries, if there is
/// one.
pub(super) fn shut_out<'c>(
    term: &mut Alternative,
    families: impl Iterator<Item = &'c Family>,
    placed: &PodSetPlacement<'_>,
    baseline: &MachineFilter,
) {
    let first_added = term.len();
    for family in families.filter(|family| !baseline.accepts_family(family)) {
        if !admits(term, &family.selector) {
            continue;
        }
        let outsiders =
            || placed.all_nodes.racks.selected_labels.iter().filter(|labels| !family.selector.is_subset(labels));
        let cost = |(key, value): &(&Name, &Name)| {
            (forces(term, key, value), outsiders().filter(|labels| labels.get(key) == Some(value)).count())
        };
        let Some((key, value)) = family.selector.iter().min_by_key(cost) else { continue };
        match term[first_added..].iter_mut().find(|added| added.key == *key) {
            Some(added) => added.values.push(value.clone()),
            None => term.push(Requirement::new(key.clone(), Operator::NotIn, [value.clone()])),
        }
    }
}

/// Whether a node with all of `labels` could meet `requirements`.
fn admits(requirements: &[Requirement], labels: &Labels) -> bool {
    requirements.iter().all(|one| labels.value(&one.key).is_none_or(|value| one.admits(Some(value))))
}

/// Whether every node that meets `requirements` has this label.
fn forces(requirements: &[Requirement], key: &str, value: &str) -> bool {
    possible_values(requirements, key).is_some_and(|values| values.iter().all(|one| *one == value))
}

/// The values that the label `key` can have on a node that meets `requirements`. None if no list limits them, or if
/// the shortest list is longer than any that we write.
pub(super) fn possible_values<'r>(requirements: &'r [Requirement], key: &str) -> Option<Vec<&'r Name>> {
    let shortest = lists(requirements).filter(|list| list.key == key).min_by_key(|list| list.values.len())?;
    let is_possible = |value: &&Name| requirements.iter().all(|one| one.key != key || one.admits(Some(value)));
    (shortest.values.len() <= MAX_VALUES).then(|| shortest.values.iter().filter(is_possible).collect())
}

fn lists(requirements: &[Requirement]) -> impl Iterator<Item = &Requirement> {
    requirements.iter().filter(|requirement| requirement.operator == Operator::In)
}

/// The terms in the labels of Node Feature Discovery. There are none unless some Node, or some flavor that has none, is
/// known by those labels alone.
fn discovery_terms(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Vec<Alternative> {
    let empty_flavors = placed.groups.iter().flat_map(flavors_to_serve).filter(|one| !one.machines.racks.has_nodes);
    let in_sight = empty_flavors.map(|flavor| flavor.machines).chain([placed.all_nodes]);
    let present = &Vec::from_iter(in_sight.flat_map(|machines| &machines.racks.discovered).cloned());
    // A flavor with no Node now may get such nodes later, unless its labels name cloud machines.
    let may_have_them = |_: &Labels, machines: &FlavorMachines| match machines.racks.has_nodes {
        true => !machines.racks.discovered.is_empty(),
        false => {
            machines.upper_bound.as_ref().is_none_or(|bound| bound.families(catalog).any(Family::is_microarchitecture))
        }
    };
    if present.is_empty() || !may_get(placed, may_have_them) {
        return Vec::new();
    }
    let by_cpu = if baseline.asks_for_speed { design_terms(present, baseline, catalog) } else { vec![Vec::new()] };

    // A node with a type that the catalog knows is judged by that type, so these terms must not admit it.
    let types: BTreeSet<&Name> = present.iter().filter_map(|nodes| nodes.instance_type.as_ref()).collect();
    let untyped = present.iter().any(|nodes| nodes.instance_type.is_none());
    let by_type = [
        untyped.then(|| Requirement::new(TYPE_LABEL, Operator::DoesNotExist, [])),
        (!types.is_empty()).then(|| Requirement::new(TYPE_LABEL, Operator::In, types.into_iter().cloned())),
    ];
    let with_type = |cpu: &Alternative, by_type: &Requirement| {
        let flags = baseline.features.requiring().filter(|flag| !cpu.contains(flag));
        cpu.iter().cloned().chain(flags).chain([by_type.clone()]).collect()
    };
    by_cpu.iter().flat_map(|cpu| by_type.iter().flatten().map(move |by_type| with_type(cpu, by_type))).collect()
}

/// What the designs in one term share: a vendor, a CPUID family, and the flags that they have and lack.
type DesignGroup = (&'static Name, Option<u32>, Features, Features);

/// The requirements that select the acceptable CPU designs.
///
/// A term is long, so it is written only for a group of designs of which the cluster has a Node. It lists the whole
/// group, so that it also admits the newer CPUs that join while a job waits.
fn design_terms(present: &[DiscoveredNodes], baseline: &MachineFilter, catalog: &Catalog) -> Vec<Alternative> {
    let designs = || catalog.microarchitectures().iter().filter_map(|family| Some((family, family.microarchitecture?)));
    let mut groups: BTreeMap<DesignGroup, (BTreeSet<u32>, bool)> = BTreeMap::new();
    for (family, design) in designs().filter(|(family, _)| baseline.accepts_family(family)) {
        // A flag is asked for only if it keeps out an unacceptable design with the same ids.
        let rivals =
            || designs().filter(|(other, theirs)| !baseline.accepts_family(other) && share_ids(design, theirs));
        let needs = rivals().fold(Features::default(), |all, (_, rival)| all.with(design.needs.and(rival.lacks)));
        let rest = rivals().filter(|(_, rival)| needs.and(rival.lacks).is_empty());
        let lacks = rest.fold(Features::default(), |all, (_, rival)| all.with(rival.needs.without(design.needs)));
        let (models, is_present) = groups.entry((&design.vendor_id, design.family, needs, lacks)).or_default();
        models.extend(design.models());
        *is_present |= present.iter().any(|nodes| nodes.design.as_ref() == Some(&family.name));
    }
    if groups.values().any(|(_, is_present)| *is_present) {
        groups.retain(|_, (_, is_present)| *is_present);
    }
    groups.into_iter().map(|(group, (models, _))| of_group(group, models)).collect()
}

/// The requirements that select exactly one design.
pub(super) fn of_design(design: &'static Microarchitecture) -> Alternative {
    of_group((&design.vendor_id, design.family, design.needs, design.lacks), design.models().collect())
}

/// The requirements that select these models of a group of designs.
fn of_group((vendor, family, needs, lacks): DesignGroup, models: BTreeSet<u32>) -> Alternative {
    let number = |number: u32| smol_str::format_smolstr!("{number}");
    // Each x86 family in the catalog has one vendor, so naming that too would only make the term longer.
    let maker = match family {
        Some(family) => Requirement::new(CPU_FAMILY_LABEL, Operator::In, [number(family)]),
        None => Requirement::new(CPU_VENDOR_LABEL, Operator::In, [vendor.clone()]),
    };
    let models = Requirement::new(CPU_MODEL_LABEL, Operator::In, models.into_iter().map(number));
    [maker, models].into_iter().chain(needs.requiring()).chain(lacks.forbidding()).collect()
}

fn share_ids(one: &Microarchitecture, other: &Microarchitecture) -> bool {
    one.vendor_id == other.vendor_id && one.family == other.family && one.models().any(|model| other.has_model(model))
}

/// Whether every node that passes `requirements` is given an acceptable family by a selector, whatever its type.
pub(super) fn keeps_to_selected_families(
    requirements: &[Requirement],
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> bool {
    // One list may have several values, each of which leads to a different family. `chosen` is one of them.
    let forces_a_family = |chosen: Option<(&Name, &Name)>| {
        let is_forced = |(key, value): (&Name, &Name)| chosen == Some((key, value)) || forces(requirements, key, value);
        let is_possible = |family: &Family| {
            admits(requirements, &family.selector)
                && chosen.is_none_or(|(key, value)| family.selector.get(key).is_none_or(|own| own == value))
        };
        // The families claim a node in this order, so each must be acceptable until one is sure to claim it.
        let mut claimants = catalog.families_with_selectors().filter(|family| is_possible(family));
        let decisive =
            claimants.find(|family| !baseline.accepts_family(family) || family.selector.iter().all(is_forced));
        decisive.is_some_and(|family| baseline.accepts_family(family))
    };
    let is_selector_key =
        |key: &str| catalog.families_with_selectors().any(|family| family.selector.get(key).is_some());
    let mut keys = lists(requirements)
        .map(|list| &list.key)
        .filter(|key| is_selector_key(key))
        .collect::<BTreeSet<_>>()
        .into_iter();
    keys.any(|key| {
        possible_values(requirements, key)
            .is_some_and(|values| values.iter().all(|value| forces_a_family(Some((key, value)))))
    })
}

/// Whether Node Feature Discovery shows an acceptable CPU on every node that passes `requirements`, and no selector
/// says otherwise. The caller has to rule out the nodes whose type says otherwise.
pub(super) fn keeps_to_discovered_cpus(
    requirements: &[Requirement],
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> bool {
    let is_overruled = |family: &Family| !baseline.accepts_family(family) && admits(requirements, &family.selector);
    Features::required_by(requirements).contains(baseline.features)
        && (!baseline.asks_for_speed
            || keeps_to_designs(requirements, |design| baseline.accepts_family(design), catalog))
        && !catalog.families_with_selectors().any(is_overruled)
}

/// Whether Node Feature Discovery shows a design that `is_acceptable` on every node that passes `requirements`.
pub(super) fn keeps_to_designs(
    requirements: &[Requirement],
    is_acceptable: impl Fn(&Family) -> bool,
    catalog: &Catalog,
) -> bool {
    let values = |key| possible_values(requirements, key);
    let Some(models) = values(CPU_MODEL_LABEL) else { return false };
    let (required, ruled_out) = (Features::required_by(requirements), Features::ruled_out_by(requirements));
    // Whether every listed model is that of a design of this maker, and only of acceptable ones.
    let has_acceptable_models = |is_of_maker: &dyn Fn(&Microarchitecture) -> bool| {
        models.iter().all(|model| {
            let is_admitted = |design: &Microarchitecture| {
                is_of_maker(design)
                    && model.parse().is_ok_and(|model| design.has_model(model))
                    && design.lacks.and(required).is_empty()
                    && design.needs.and(ruled_out).is_empty()
            };
            let designs = catalog.microarchitectures().iter();
            let mut admitted = designs.filter(|one| one.microarchitecture.is_some_and(is_admitted)).peekable();
            admitted.peek().is_some() && admitted.all(&is_acceptable)
        })
    };
    let by_family = |family: &&Name| {
        family.parse().is_ok_and(|family| has_acceptable_models(&|design| design.family == Some(family)))
    };
    let by_vendor =
        |vendor: &&Name| has_acceptable_models(&|design| design.family.is_none() && design.vendor_id == **vendor);
    values(CPU_FAMILY_LABEL).is_some_and(|families| families.iter().all(by_family))
        || values(CPU_VENDOR_LABEL).is_some_and(|vendors| vendors.iter().all(by_vendor))
}
