//! The requirements that keep the scheduler on acceptable machines.
//!
//! The first alternative is one `In` list of families or instance types. More alternatives admit the nodes that no list
//! can name, if a flavor's `instance-families` annotation declares them acceptable.

use std::collections::BTreeMap;

use super::{Acceptability, Alternative, Candidate, GroupCandidates, PodSetPlacement};
use crate::catalog::{
    BaselineMatch, Catalog, Cloud, Clouds, Family, Machine, MachineFilter, Platform, TYPE_LABEL, pins_machine,
};
use crate::k8s::{Name, Operator, Requirement};
use crate::kueue::flavor_match::older_kueue_skips_for_key;
use crate::snapshot::{FlavorMachines, MachineSource, is_karpenter_label};

/// An alternative before any exclusion is added to it.
pub struct AllowTerm {
    pub requirements: Alternative,
    /// The flavors whose declared nodes this term admits. Empty for the list, which serves every flavor.
    pub declared_for: Vec<Name>,
}

/// The alternatives that together admit the acceptable machines. Without a baseline there is one, and it is empty.
pub fn allow_terms(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Vec<AllowTerm> {
    let Some(baseline) = &placed.baseline.filter else {
        return vec![AllowTerm { requirements: Vec::new(), declared_for: Vec::new() }];
    };
    let list = family_list(placed, baseline, catalog).or_else(|| type_list(placed, baseline, catalog));
    // `In` with no values is not valid, so "no machine" has to be written as a contradiction.
    let no_machine =
        || [Operator::Exists, Operator::DoesNotExist].map(|operator| Requirement::new(TYPE_LABEL, operator, [])).into();
    let mut allow_terms = vec![AllowTerm { requirements: list.unwrap_or_else(no_machine), declared_for: Vec::new() }];
    allow_terms.extend(annotated_flavor_terms(placed, baseline, catalog));
    allow_terms
}

/// The flavors of a group whose nodes the list has to admit: the wanted ones, or all if none is wanted.
///
/// A flavor that Kueue skips for a taint or a selector still counts, because a waiting job's tolerations and node
/// selector can be edited later and its affinity cannot.
fn flavors_to_serve<'s, 'a>(group: &'s GroupCandidates<'a>) -> impl Iterator<Item = &'s Candidate<'a>> + Clone {
    let any_wanted = group.candidates.iter().any(|candidate| candidate.acceptability == Acceptability::Wanted);
    group.candidates.iter().filter(move |candidate| !any_wanted || candidate.acceptability == Acceptability::Wanted)
}

/// The list of families, if every node that the pod could get has the same platform's family label.
fn family_list(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
    // The node has the labels of one flavor from each group, so one group that guarantees the label is enough.
    let guaranteed = |group: &GroupCandidates<'_>| {
        let mut platforms = flavors_to_serve(group).map(|candidate| candidate.machines.family_label);
        let first = platforms.next()??;
        platforms.all(|other| other == Some(first)).then_some(first)
    };
    let platform = match placed.requested().next() {
        Some(_) => placed.requested().find_map(guaranteed),
        None => placed.all_nodes.family_label,
    }?;
    let key = platform.family_label()?;
    // Where a list of families would make an older Kueue skip a wanted flavor and a list of types would not, we list
    // types. GKE is the exception, because a list of types would shut out its custom machine shapes.
    if platform != Platform::Gke && upsets_older_kueue(placed, key) && !upsets_older_kueue(placed, TYPE_LABEL) {
        return None;
    }

    let is_in_cloud = |family: &Family| family.is_in(platform.cloud());
    let families = baseline.accepts.families(catalog).filter(|family| is_in_cloud(family));
    let families = Requirement::new(key, Operator::In, families.map(|family| family.name.clone()));
    if families.values.is_empty() {
        return None;
    }

    // The shared-core sizes of an acceptable family are too slow, so they are shut out by type. A custom shape can
    // share a core too, and goes by a name of its own.
    let shared_cores = baseline.accepts.missing_shared_cores(catalog).filter(|machine| is_in_cloud(machine.family));
    let shared_cores = shared_cores.filter_map(|machine| Some(machine.size?.name.clone()));
    let is_slow_size = |machine: Machine<'_>| {
        is_in_cloud(machine.family)
            && baseline.accepts.has_family(machine.family)
            && !baseline.accepts.contains(machine)
    };
    let custom =
        unlisted_types(placed, catalog).into_iter().filter(|name| catalog.machine(name).is_some_and(is_slow_size));
    let slow_sizes = Requirement::new(TYPE_LABEL, Operator::NotIn, shared_cores.chain(custom));
    Some(if slow_sizes.values.is_empty() { vec![families] } else { vec![families, slow_sizes] })
}

/// Whether an `In` list on `key` would make an older Kueue skip a flavor that the list has to serve.
fn upsets_older_kueue(placed: &PodSetPlacement<'_>, key: &str) -> bool {
    placed.groups.iter().any(|group| {
        let (wanted, all) = (flavors_to_serve(group), group.candidates.iter());
        older_kueue_skips_for_key(key, wanted.map(Candidate::labels), all.map(Candidate::labels))
    })
}

/// The list of instance types, cut down to the families that the pod's flavors could have. None if it would be empty.
fn type_list(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
    // Where a flavor does not show its cloud, we assume the clouds that the baselines and the pod's selectors name.
    // Baselines that name no cloud, such as a bare score, leave every cloud possible.
    let mut assumed_clouds =
        placed.baseline.sources.iter().fold(Clouds::default(), |all, sourced| all.union(sourced.baseline.clouds()));
    if !assumed_clouds.is_empty() {
        assumed_clouds = assumed_clouds.union(selected_clouds(placed, catalog));
    }
    let may_have = |machines: &FlavorMachines, family: &Family| {
        machines.clouds.or(assumed_clouds).may_have(family.cloud)
            && machines.upper_bound.as_ref().is_none_or(|upper_bound| upper_bound.has_family(family))
    };
    let may_be_in_cluster = |family: &Family| may_have(placed.all_nodes, family);
    let may_be_in_flavors = |family: &Family| match placed.requested().next() {
        Some(_) => placed.requested().all(|group| flavors_to_serve(group).any(|one| may_have(one.machines, family))),
        None => may_be_in_cluster(family),
    };
    let unlisted = unlisted_types(placed, catalog);

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families = baseline.accepts.families(catalog).filter(|family| keep(family));
        let mut types: Vec<Name> =
            families.flat_map(|family| baseline.accepts.types_of(family)).map(|size| size.name.clone()).collect();
        let is_acceptable = |name: &&Name| {
            catalog.machine(name).is_some_and(|machine| baseline.accepts.contains(machine) && keep(machine.family))
        };
        types.extend(unlisted.iter().filter(is_acceptable).cloned());
        (!types.is_empty()).then(|| vec![Requirement { key: TYPE_LABEL.into(), operator: Operator::In, values: types }])
    };
    list(&may_be_in_flavors).or_else(|| list(&may_be_in_cluster))
}

/// The instance types on flavors, on nodes and in the pod's selectors that a list from the catalog would miss.
fn unlisted_types(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Vec<Name> {
    let in_sight = placed.candidates().map(|candidate| candidate.machines).chain([placed.all_nodes]);
    let mut types: Vec<Name> = in_sight.flat_map(|machines| &machines.other_types).cloned().collect();
    for requirement in placed.own_requirements() {
        if requirement.key == TYPE_LABEL && requirement.operator == Operator::In {
            types.extend(requirement.values.iter().filter(|name| catalog.listed_type(name).is_none()).cloned());
        }
    }
    types.sort();
    types.dedup();
    types
}

/// The clouds in which the pod's own selectors expect its node.
fn selected_clouds(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Clouds {
    let mut clouds = Clouds::default();
    for requirement in placed.own_requirements().filter(|requirement| requirement.operator == Operator::In) {
        clouds = clouds.union(Cloud::of_label(&requirement.key).into_iter().collect());
        if requirement.key == TYPE_LABEL {
            let machines = requirement.values.iter().filter_map(|name| catalog.machine(name));
            clouds = clouds.union(machines.map(|machine| machine.family.cloud).collect());
        }
    }
    clouds
}

impl Candidate<'_> {
    /// Whether the flavor's `instance-families` all meet the baseline. The annotation then speaks for the flavor's
    /// nodes, even those with no machine labels.
    pub(super) fn is_declared_acceptable(&self) -> bool {
        self.machines.source == MachineSource::Annotation && self.baseline_match == Some(BaselineMatch::Acceptable)
    }
}

/// Alternatives for the nodes of declared flavors that no list can name. Each selects one flavor's nodes by its labels.
fn annotated_flavor_terms(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Vec<AllowTerm> {
    // Flavors that differ only in the value of their first label share an alternative. So the map's key is that label's
    // key with the remaining requirements, and its value is the label's values with the flavors' names.
    let mut merged: BTreeMap<_, (Vec<Name>, Vec<Name>)> = BTreeMap::new();
    let wanted = placed.candidates().filter(|candidate| candidate.acceptability == Acceptability::Wanted);
    for candidate in wanted.filter(|candidate| candidate.is_declared_acceptable()) {
        let labels = candidate.labels();
        let first_label = labels.iter().next();
        for by_type in unlisted_node_requirements(candidate, baseline, catalog) {
            let rest: Alternative = labels.requirements().into_iter().skip(1).chain(by_type).collect();
            let (values, names) = merged.entry((first_label.map(|(key, _)| key.clone()), rest)).or_default();
            values.extend(first_label.map(|(_, value)| value.clone()).filter(|value| !values.contains(value)));
            names.push(candidate.name().clone());
        }
    }
    let allow_terms = merged.into_iter().map(|((key, rest), (values, declared_for))| {
        let first = key.map(|key| Requirement::new(key, Operator::In, values));
        AllowTerm { requirements: first.into_iter().chain(rest).collect(), declared_for }
    });
    allow_terms.collect()
}

/// The ways to tell a declared flavor's unlistable nodes from its others: they have no instance type, or one that has no
/// score. Each entry becomes an alternative, and None means that the flavor's own labels are enough.
///
/// A node that names a scored machine is still held to the list, so a stale annotation lets no slow machine in.
fn unlisted_node_requirements(
    candidate: &Candidate<'_>,
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> Vec<Option<Requirement>> {
    let labels = candidate.labels();
    let is_scored = |machine: Machine<'_>| baseline.accepts.contains(machine) || baseline.below.contains(machine);
    let labels_name_unscored_machines = labels.keys().any(|key| pins_machine(key))
        && catalog.selected_by(&labels.requirements(), false).is_some_and(|named| !named.iter(catalog).any(is_scored));
    if labels_name_unscored_machines {
        return vec![None];
    }

    let mut requirements = Vec::new();
    let always_has_type =
        labels.keys().any(|key| key == TYPE_LABEL || is_karpenter_label(key) || Platform::of_label(key).is_some());
    if !always_has_type {
        requirements.push(Some(Requirement::new(TYPE_LABEL, Operator::DoesNotExist, [])));
    }
    let unscored = candidate.machines.other_types.iter().filter(|name| !catalog.machine(name).is_some_and(is_scored));
    let unscored = Requirement::new(TYPE_LABEL, Operator::In, unscored.cloned());
    if !unscored.values.is_empty() {
        requirements.push(Some(unscored));
    }
    requirements
}
