//! What keeps the scheduler on acceptable machines: one `In` list, and a way round it for nodes that are vouched for.

use std::collections::BTreeMap;

use super::{Acceptability, Alternative, Candidate, GroupCandidates, PodSetPlacement};
use crate::catalog::{
    BaselineMatch, Catalog, Cloud, Clouds, Family, Machine, MachineFilter, Platform, TYPE_LABEL, pins_machine,
};
use crate::k8s::{Name, Operator, Requirement};
use crate::snapshot::{FlavorMachines, MachineSource, is_karpenter_label};

/// An alternative before its exclusions.
pub struct AllowTerm {
    pub requirements: Alternative,
    /// The flavors that it exists for. Empty is all.
    pub declared_for: Vec<Name>,
}

pub fn allow_terms(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Vec<AllowTerm> {
    let Some(filter) = &placed.baseline.filter else {
        return vec![AllowTerm { requirements: Vec::new(), declared_for: Vec::new() }];
    };
    let listed = family_list(placed, filter, catalog).or_else(|| type_list(placed, filter, catalog));
    // `In` with no values is not valid, so "no machine" takes a contradiction.
    let nowhere =
        || [Operator::Exists, Operator::DoesNotExist].map(|operator| Requirement::new(TYPE_LABEL, operator, [])).into();
    let mut allow_terms = vec![AllowTerm { requirements: listed.unwrap_or_else(nowhere), declared_for: Vec::new() }];
    allow_terms.extend(annotated_flavor_terms(placed, filter, catalog));
    allow_terms
}

/// The flavors of a group that the list must serve. Those behind a barrier count, since a waiting job's tolerations and
/// node selector can still be edited and its affinity cannot.
fn served<'s, 'a>(group: &'s GroupCandidates<'a>) -> impl Iterator<Item = &'s Candidate<'a>> + Clone {
    let any_wanted = group.candidates.iter().any(|candidate| candidate.acceptability == Acceptability::Wanted);
    group.candidates.iter().filter(move |candidate| !any_wanted || candidate.acceptability == Acceptability::Wanted)
}

fn family_list(placed: &PodSetPlacement<'_>, filter: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
    // The node has the labels of one flavor from each group, so one group that guarantees the label is enough.
    let guaranteed = |group: &GroupCandidates<'_>| {
        let mut labels = served(group).map(|candidate| candidate.machines.family_label);
        let first = labels.next()??;
        labels.all(|other| other == Some(first)).then_some(first)
    };
    let platform = match placed.requested().next() {
        Some(_) => placed.requested().find_map(guaranteed),
        None => placed.all_nodes.family_label,
    }?;
    let key = platform.family_label()?;
    // GKE's custom shapes can be on no list of types, and that outweighs the older Kueue.
    if platform != Platform::Gke && is_uneven(placed, key) && !is_uneven(placed, TYPE_LABEL) {
        return None;
    }

    let here = |family: &Family| family.is_in(platform.cloud());
    let families = filter.accepts.families(catalog).filter(|family| here(family));
    let families = Requirement::new(key, Operator::In, families.map(|family| family.name.clone()));
    let shared = filter.accepts.missing_shared_cores(catalog).filter(|machine| here(machine.family));
    let shared = shared.filter_map(|machine| Some(machine.size?.name.clone()));
    // A custom shape can share a core too, and goes by a name of its own.
    let slips_in = |machine: Machine<'_>| {
        here(machine.family) && filter.accepts.has_family(machine.family) && !filter.accepts.contains(machine)
    };
    let custom = other_types(placed, catalog).into_iter().filter(|name| catalog.machine(name).is_some_and(slips_in));
    let shared = Requirement::new(TYPE_LABEL, Operator::NotIn, shared.chain(custom));
    (!families.values.is_empty())
        .then(|| [families, shared].into_iter().filter(|requirement| !requirement.values.is_empty()).collect())
}

/// Kueue before v0.17.6 tests a flavor on every key that its group uses, so `In` on a key rejects a flavor that lacks
/// it beside one that has it.
fn is_uneven(placed: &PodSetPlacement<'_>, key: &str) -> bool {
    let declares = |candidate: &Candidate<'_>| candidate.labels().get(key).is_some();
    placed.groups.iter().any(|group| group.candidates.iter().any(declares) && !served(group).all(declares))
}

fn type_list(placed: &PodSetPlacement<'_>, filter: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
    let named =
        placed.baseline.sources.iter().fold(Clouds::default(), |all, sourced| all.union(sourced.baseline.clouds()));
    // No cloud at all stands for every one.
    let named = if named.is_empty() { named } else { named.union(selected_clouds(placed, catalog)) };
    let may_have = |flavor_machines: &FlavorMachines, family: &Family| {
        flavor_machines.clouds.or(named).may_have(family.cloud)
            && flavor_machines.upper_bound.as_ref().is_none_or(|bound| bound.has_family(family))
    };
    let all_nodes = |family: &Family| may_have(placed.all_nodes, family);
    let behind_flavors = |family: &Family| match placed.requested().next() {
        Some(_) => placed.requested().all(|group| served(group).any(|candidate| may_have(candidate.machines, family))),
        None => all_nodes(family),
    };
    let others = other_types(placed, catalog);

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families = filter.accepts.families(catalog).filter(|family| keep(family));
        let mut types: Vec<Name> =
            families.flat_map(|family| filter.accepts.types_of(family)).map(|size| size.name.clone()).collect();
        let acceptable = |name: &&Name| {
            catalog.machine(name).is_some_and(|machine| filter.accepts.contains(machine) && keep(machine.family))
        };
        types.extend(others.iter().filter(acceptable).cloned());
        (!types.is_empty()).then(|| vec![Requirement { key: TYPE_LABEL.into(), operator: Operator::In, values: types }])
    };
    list(&behind_flavors).or_else(|| list(&all_nodes))
}

/// The instance types in sight that a list from the catalog would miss: on flavors, on nodes and in the pod's selectors.
fn other_types(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Vec<Name> {
    let in_sight = placed.candidates().map(|candidate| candidate.machines).chain([placed.all_nodes]);
    let mut others: Vec<Name> = in_sight.flat_map(|flavor_machines| &flavor_machines.other_types).cloned().collect();
    let is_listed = |name: &Name| catalog.machine(name).and_then(|one| one.size).is_some_and(|size| size.name == *name);
    for requirement in placed
        .own_requirements()
        .filter(|requirement| requirement.key == TYPE_LABEL && requirement.operator == Operator::In)
    {
        others.extend(requirement.values.iter().filter(|name| !is_listed(name)).cloned());
    }
    others.sort();
    others.dedup();
    others
}

/// The clouds in which the pod's own selectors expect its node.
fn selected_clouds(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Clouds {
    placed.own_requirements().filter(|requirement| requirement.operator == Operator::In).fold(
        Clouds::default(),
        |all, requirement| {
            let types = requirement
                .values
                .iter()
                .filter(|_| requirement.key == TYPE_LABEL)
                .filter_map(|name| catalog.machine(name));
            all.union(types.map(|machine| machine.family.cloud).chain(Cloud::of_label(&requirement.key)).collect())
        },
    )
}

impl Candidate<'_> {
    /// Whether its `instance-families` are all acceptable, which speaks for its nodes whatever labels they have.
    pub fn is_declared_acceptable(&self) -> bool {
        self.machines.source == MachineSource::Annotation && self.baseline_match == Some(BaselineMatch::Acceptable)
    }
}

/// Alternatives for vouched nodes that no list can name. A node that does name a scored machine is still held to the
/// list, so an annotation that has gone stale lets no slow machine in.
fn annotated_flavor_terms(placed: &PodSetPlacement<'_>, filter: &MachineFilter, catalog: &Catalog) -> Vec<AllowTerm> {
    // Flavors that differ in the value of their first label only can share an alternative.
    let mut merged: BTreeMap<_, (Vec<Name>, Vec<Name>)> = BTreeMap::new();
    for candidate in placed
        .candidates()
        .filter(|candidate| candidate.acceptability == Acceptability::Wanted && candidate.is_declared_acceptable())
    {
        let labels = candidate.labels();
        let has_type =
            labels.keys().any(|key| key == TYPE_LABEL || is_karpenter_label(key) || Platform::of_label(key).is_some());
        let is_judged = |machine: Machine<'_>| filter.accepts.contains(machine) || filter.below.contains(machine);
        let strange =
            candidate.machines.other_types.iter().filter(|name| !catalog.machine(name).is_some_and(is_judged));
        let strange = strange.cloned();
        let strange = Some(Requirement::new(TYPE_LABEL, Operator::In, strange))
            .filter(|requirement| !requirement.values.is_empty());
        let untyped = (!has_type).then(|| Requirement::new(TYPE_LABEL, Operator::DoesNotExist, []));
        // Where the flavor itself names a machine of unknown class, its labels alone pick out the vouched nodes.
        let names_unknown = labels.keys().any(|key| pins_machine(key))
            && catalog.selected_by(&labels.requirements(), false).is_some_and(|own| !own.iter(catalog).any(is_judged));
        let requirements =
            if names_unknown { vec![None] } else { untyped.into_iter().chain(strange).map(Some).collect() };
        for requirement in requirements {
            let rest: Alternative = labels.requirements().into_iter().skip(1).chain(requirement).collect();
            let (values, names) = merged.entry((labels.keys().next().cloned(), rest)).or_default();
            values.extend(labels.iter().next().map(|(_, value)| value.clone()).filter(|value| !values.contains(value)));
            names.push(candidate.name().clone());
        }
    }
    let allow_terms = merged.into_iter().map(|((key, rest), (values, declared_for))| {
        let first = key.map(|key| Requirement::new(key, Operator::In, values));
        AllowTerm { requirements: first.into_iter().chain(rest).collect(), declared_for }
    });
    allow_terms.collect()
}
