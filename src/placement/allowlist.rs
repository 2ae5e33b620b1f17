//! The requirements that keep the scheduler on acceptable machines.
//!
//! The first alternative is one `In` list of families or instance types. More alternatives admit the nodes that no list
//! can name: those that a flavor's `instance-families` annotation declares acceptable, and those of [`super::racks`].
//! On GKE, where a list can stop a node pool from being created, [`super::gke`] chooses its form.

use std::collections::BTreeMap;

use super::exclusions::add_exclusions;
use super::gke::Listing;
use super::{Acceptability, Alternative, Candidate, GroupCandidates, PodSetPlacement, racks};
use crate::catalog::{
    BaselineMatch, Catalog, Cloud, Clouds, Family, Machine, MachineFilter, Platform, TYPE_LABEL, hyperpod_type,
    is_hyperpod_type, pins_machine,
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

impl AllowTerm {
    fn for_every_flavor(requirements: Alternative) -> Self {
        Self { requirements, declared_for: Vec::new() }
    }
}

/// Decides what is added to the pod set's terms: the allow terms, each with its exclusions.
pub fn set_alternatives(placed: &mut PodSetPlacement<'_>, catalog: &Catalog) {
    // Whether a term with no list is sound depends on the flavors that the exclusions leave. So it is tried, and put to
    // the same test as in the validating webhook.
    if let Some(allow_term) = term_without_list(placed, catalog) {
        placed.alternatives = add_exclusions(placed, vec![allow_term], catalog);
        if placed.unacceptable_machines(&placed.guarded_terms(), catalog).is_none() {
            return;
        }
    }
    let allow_terms = allow_terms(placed, catalog);
    placed.alternatives = add_exclusions(placed, allow_terms, catalog);
}

/// The term that leaves GKE to read the family from the pod or its flavor, if one is called for.
fn term_without_list(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Option<AllowTerm> {
    let baseline = placed.baseline.filter.as_ref()?;
    family_platform(placed).filter(|platform| *platform == Platform::Gke)?;
    let mut requirements = placed.gke_without_list(baseline, catalog)?;
    requirements.extend(slow_sizes(placed, baseline, catalog, |family| family.is_in(Some(Cloud::Gcp))));
    Some(AllowTerm::for_every_flavor(without_overruled(requirements, placed, baseline, catalog)))
}

/// The alternatives that together admit the acceptable machines. Without a baseline there is one, and it is empty.
fn allow_terms(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Vec<AllowTerm> {
    let Some(baseline) = &placed.baseline.filter else { return vec![AllowTerm::for_every_flavor(Vec::new())] };
    let platform = family_platform(placed);
    let families = |only: Option<&Name>| family_list(placed, baseline, catalog, platform?, only);
    let listing = match platform {
        Some(Platform::Gke) => placed.gke_listing(baseline, catalog),
        _ => Listing::AllFamilies,
    };
    let list = match &listing {
        Listing::AllFamilies | Listing::AllFamiliesThen(_) => families(None),
        Listing::Only(family) => families(Some(family)),
        Listing::Types => None,
    };
    // `In` with no values is not valid, so "no machine" has to be written as a contradiction.
    let no_machine =
        || [Operator::Exists, Operator::DoesNotExist].map(|operator| Requirement::new(TYPE_LABEL, operator, [])).into();
    // Where every node that the pods can have is of the one family, no other term has anything to add to it.
    let mut unlistable = Vec::new();
    if !matches!(listing, Listing::Only(_)) {
        unlistable = annotated_flavor_terms(placed, baseline, catalog);
        for term in &mut unlistable {
            racks::shut_out(&mut term.requirements, catalog.families_with_selectors(), placed, baseline);
        }
        unlistable.extend(racks::terms(placed, baseline, catalog).into_iter().map(AllowTerm::for_every_flavor));
    }
    // A cluster of own hardware has no use for the clouds' types, of which there are thousands.
    let is_in_no_cloud = placed.all_nodes.racks.has_nodes && placed.all_nodes.clouds.is_empty();
    let list = match list {
        None if is_in_no_cloud && !unlistable.is_empty() => own_type_list(baseline, catalog),
        None if is_in_no_cloud => own_type_list(baseline, catalog).or_else(|| type_list(placed, baseline, catalog)),
        None => type_list(placed, baseline, catalog),
        list => list,
    };
    let list = list.or_else(|| unlistable.is_empty().then(no_machine));
    let last = match &listing {
        Listing::AllFamiliesThen(family) => families(Some(family)),
        _ => None,
    };
    let finished = |list| AllowTerm::for_every_flavor(without_overruled(list, placed, baseline, catalog));
    list.map(finished).into_iter().chain(unlistable).chain(last.map(finished)).collect()
}

/// Shuts out of a list the nodes that it names, and that a MachineFamily's selector declares unacceptable all the same.
///
/// That is done only for a selector that is seen to match such a Node, because a provisioner may refuse its keys.
fn without_overruled(
    mut list: Alternative,
    placed: &PodSetPlacement<'_>,
    baseline: &MachineFilter,
    catalog: &Catalog,
) -> Alternative {
    let overruling =
        catalog.families_with_selectors().filter(|family| placed.all_nodes.racks.overruling.contains(&family.name));
    racks::shut_out(&mut list, overruling, placed, baseline);
    list
}

/// The list of the acceptable types that MachineFamilies declare. None if it would be empty.
fn own_type_list(baseline: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
    let families = baseline.accepts.families(catalog).filter(|family| family.cloud == Cloud::Own);
    let types = families.flat_map(|family| &family.types).map(|size| size.name.clone());
    let types = Requirement::new(TYPE_LABEL, Operator::In, types);
    (!types.values.is_empty()).then(|| vec![types])
}

/// The flavors of a group whose nodes the list has to admit: the wanted ones, or all if none is wanted.
///
/// A flavor that Kueue skips for a taint or a selector still counts, because a waiting job's tolerations and node
/// selector can be edited later and its affinity cannot.
pub(super) fn flavors_to_serve<'s, 'a>(
    group: &'s GroupCandidates<'a>,
) -> impl Iterator<Item = &'s Candidate<'a>> + Clone {
    let any_wanted = group.candidates.iter().any(|candidate| candidate.acceptability == Acceptability::Wanted);
    group.candidates.iter().filter(move |candidate| !any_wanted || candidate.acceptability == Acceptability::Wanted)
}

/// The platform whose family label every node that the pod could get has, if there is one.
fn family_platform(placed: &PodSetPlacement<'_>) -> Option<Platform> {
    // Every pool that GKE creates has the label, so a flavor whose Nodes are not consulted leaves no doubt.
    if placed.provisioners.gke_creates_pools && placed.all_nodes.family_label == Some(Platform::Gke) {
        return Some(Platform::Gke);
    }
    // The node has the labels of one flavor from each group, so one group that guarantees the label is enough.
    let guaranteed = |group: &GroupCandidates<'_>| {
        let mut platforms = flavors_to_serve(group).map(|candidate| candidate.machines.family_label);
        let first = platforms.next()??;
        platforms.all(|other| other == Some(first)).then_some(first)
    };
    match placed.requested().next() {
        Some(_) => placed.requested().find_map(guaranteed),
        None => placed.all_nodes.family_label,
    }
}

/// The list of the acceptable families under `platform`'s label, or of `only` one of them.
fn family_list(
    placed: &PodSetPlacement<'_>,
    baseline: &MachineFilter,
    catalog: &Catalog,
    platform: Platform,
    only: Option<&Name>,
) -> Option<Alternative> {
    let key = platform.family_label()?;
    // Where a list of families would make an older Kueue skip a wanted flavor and a list of types would not, we list
    // types. GKE is the exception, because a list of types would shut out its custom machine shapes.
    if platform != Platform::Gke && upsets_older_kueue(placed, key) && !upsets_older_kueue(placed, TYPE_LABEL) {
        return None;
    }

    let is_listed = |family: &Family| family.is_in(platform.cloud()) && only.is_none_or(|only| family.name == *only);
    let families = baseline.accepts.families(catalog).filter(|family| is_listed(family));
    let families = Requirement::new(key, Operator::In, families.map(|family| family.name.clone()));
    if families.values.is_empty() {
        return None;
    }
    Some(std::iter::once(families).chain(slow_sizes(placed, baseline, catalog, is_listed)).collect())
}

/// The requirement that shuts out, by type, the shared-core sizes of the acceptable families that pass `is_admitted`.
/// Those sizes are too slow. A custom shape can share a core too, and goes by a name of its own.
fn slow_sizes(
    placed: &PodSetPlacement<'_>,
    baseline: &MachineFilter,
    catalog: &Catalog,
    is_admitted: impl Fn(&Family) -> bool,
) -> Option<Requirement> {
    let shared_cores = baseline.accepts.missing_shared_cores(catalog).filter(|machine| is_admitted(machine.family));
    let shared_cores = shared_cores.filter_map(|machine| Some(machine.size?.name.clone()));
    let is_slow_size = |machine: Machine<'_>| {
        is_admitted(machine.family)
            && baseline.accepts.has_family(machine.family)
            && !baseline.accepts.contains(machine)
    };
    let custom =
        unlisted_types(placed, catalog).into_iter().filter(|name| catalog.machine(name).is_some_and(is_slow_size));
    let slow_sizes = Requirement::new(TYPE_LABEL, Operator::NotIn, shared_cores.chain(custom));
    (!slow_sizes.values.is_empty()).then_some(slow_sizes)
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
    // Where one node has HyperPod's name for its type, an instance group that is now at zero will have it too.
    let has_hyperpod = unlisted.iter().any(|name| name.starts_with(&*hyperpod_type("")));

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families = baseline.accepts.families(catalog).filter(|family| keep(family));
        let mut types: Vec<Name> =
            families.flat_map(|family| baseline.accepts.types_of(family)).map(|size| size.name.clone()).collect();
        let is_acceptable = |name: &&Name| {
            catalog.machine(name).is_some_and(|machine| baseline.accepts.contains(machine) && keep(machine.family))
        };
        if has_hyperpod {
            let of_aws = |name: &&Name| catalog.machine(name).is_some_and(|machine| machine.family.cloud == Cloud::Aws);
            types.extend(types.iter().filter(of_aws).map(|name| hyperpod_type(name)).collect::<Vec<_>>());
        }
        let unlisted = unlisted.iter().filter(is_acceptable).filter(|name| !has_hyperpod || !types.contains(name));
        types.extend(unlisted.cloned().collect::<Vec<_>>());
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
        for by_type in unlisted_node_requirements(placed, candidate, baseline, catalog) {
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
    placed: &PodSetPlacement<'_>,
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
    // The term would repeat the flavor's labels, which can stop GKE or Karpenter from serving any flavor. The pools
    // beside those two have a type even at zero, so the term is written there only for a Node that is seen to need it.
    let may_stop_provisioner =
        candidate.machines.family_label == Some(Platform::Gke) || placed.forbidden_keys.refuses_any(labels);
    let has_node_without_type =
        || candidate.flavor.is_some_and(|flavor| flavor.nodes.iter().any(|class| class.instance_type.is_none()));
    if !always_has_type && (!may_stop_provisioner || has_node_without_type()) {
        requirements.push(Some(Requirement::new(TYPE_LABEL, Operator::DoesNotExist, [])));
    }
    let unscored = candidate.machines.other_types.iter().filter(|name| !catalog.machine(name).is_some_and(is_scored));
    let unscored = Requirement::new(TYPE_LABEL, Operator::In, unscored.cloned());
    if !unscored.values.is_empty() {
        requirements.push(Some(unscored));
    }
    requirements
}
