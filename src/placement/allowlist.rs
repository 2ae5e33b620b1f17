//! The requirements that keep the scheduler on acceptable machines.
//!
//! The first alternative is one `In` list of families or instance types. More alternatives admit the nodes that no list
//! can name: those that a flavor's `instance-families` annotation declares acceptable, those of [`super::racks`]
//! and those of [`super::newer_cpus`].
//! On GKE, where a list can stop a node pool from being created, [`super::gke`] chooses its form. Under a GPU baseline,
//! each alternative is paired with each of [`super::gpu_terms`].

use std::collections::BTreeMap;

use super::exclusions::add_exclusions;
use super::gke::Listing;
use super::{Acceptability, Alternative, Candidate, GroupCandidates, PodSetPlacement, gpu_terms, newer_cpus, racks};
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
    pub(super) fn for_every_flavor(requirements: Alternative) -> Self {
        Self { requirements, declared_for: Vec::new() }
    }

    /// `In` with no values is not valid, so "no machine" has to be written as a contradiction.
    pub(super) fn for_no_machine() -> Self {
        let contradiction = [Operator::Exists, Operator::DoesNotExist].map(|one| Requirement::new(TYPE_LABEL, one, []));
        Self::for_every_flavor(contradiction.into())
    }

    /// The term that admits the nodes which both this one and `other` admit.
    fn and(&self, other: &Self) -> Self {
        Self {
            requirements: [&self.requirements[..], &other.requirements].concat(),
            declared_for: [&self.declared_for[..], &other.declared_for].concat(),
        }
    }
}

/// Decides what is added to the pod set's terms: the allow terms, each with its exclusions.
pub fn set_alternatives(placed: &mut PodSetPlacement<'_>, catalog: &Catalog) {
    let for_gpus = gpu_terms::terms(placed, catalog);
    let with_gpus = |for_cpus: Vec<AllowTerm>| match &for_gpus {
        Some(for_gpus) => for_cpus.iter().flat_map(|cpu| for_gpus.iter().map(|gpu| cpu.and(gpu))).collect(),
        None => for_cpus,
    };
    // Whether a term with no list is sound depends on the flavors that the exclusions leave. So it is tried, and put to
    // the same test as in the validating webhook.
    if let Some(allow_terms) = terms_without_list(placed, catalog) {
        placed.alternatives = add_exclusions(placed, with_gpus(allow_terms), catalog);
        if placed.unacceptable_machines(&placed.guarded_terms(), catalog).is_none() {
            return;
        }
    }
    let allow_terms = with_gpus(allow_terms(placed, catalog));
    placed.alternatives = add_exclusions(placed, allow_terms, catalog);
}

/// The terms that leave GKE to read the family from the pod or its flavor, if they are called for.
fn terms_without_list(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Option<Vec<AllowTerm>> {
    let baseline = placed.baseline.filter.as_ref()?;
    family_platform(placed).filter(|platform| *platform == Platform::Gke)?;
    let mut requirements = placed.gke_without_list(baseline, catalog)?;
    requirements.extend(slow_sizes(placed, baseline, catalog, |family| family.is_in(Some(Cloud::Gcp))));
    let terms = std::iter::once(requirements).chain(newer_cpus::terms(placed, baseline, None, catalog));
    Some(terms.map(|term| AllowTerm::for_every_flavor(without_overruled(term, placed, baseline, catalog))).collect())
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
    let has_racks =
        placed.all_nodes.racks.has_nodes || placed.candidates().any(|one| !one.machines.racks.discovered.is_empty());
    let is_in_no_cloud = has_racks && placed.all_nodes.clouds.is_empty();
    let list = match list {
        None if is_in_no_cloud && !unlistable.is_empty() => own_type_list(baseline, catalog),
        None if is_in_no_cloud => own_type_list(baseline, catalog).or_else(|| type_list(placed, baseline, catalog)),
        None => type_list(placed, baseline, catalog),
        list => list,
    };
    let finished = |list| AllowTerm::for_every_flavor(without_overruled(list, placed, baseline, catalog));
    let named_last = if let Listing::AllFamiliesThen(family) = &listing { Some(family) } else { None };
    let last = named_last.and_then(|family| families(Some(family)));
    if !matches!(listing, Listing::Only(_)) {
        unlistable.extend(newer_cpus::terms(placed, baseline, named_last, catalog).into_iter().map(finished));
    }
    let list = list.or_else(|| unlistable.is_empty().then(|| AllowTerm::for_no_machine().requirements));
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

    let is_listed = |family: &Family| {
        family.is_in(platform.cloud())
            && only.is_none_or(|only| family.name == *only)
            && placed.is_worth_listing(family)
    };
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
    let has_hyperpod = unlisted.iter().any(|name| is_hyperpod_type(name));

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families =
            baseline.accepts.families(catalog).filter(|family| keep(family) && placed.is_worth_listing(family));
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

impl PodSetPlacement<'_> {
    /// Whether an acceptable family belongs in the affinity. One that has not been measured is admitted only where a
    /// baseline, a flavor, a Node or the pod itself points to it, so that no pod comes to it by chance.
    pub(super) fn is_worth_listing(&self, family: &Family) -> bool {
        if !family.is_scored_by_design() || self.baseline.sources.iter().any(|sourced| sourced.baseline.names(family)) {
            return true;
        }
        let in_sight = self.candidates().map(|candidate| candidate.machines).chain([self.all_nodes]);
        let names_machines = |one: &Requirement| one.operator == Operator::In && pins_machine(&one.key);
        let selected =
            self.selectable_machines.iter().filter(|_| self.own_requirements().any(|one| names_machines(&one)));
        let mut known = in_sight.filter_map(|machines| machines.known.as_ref()).chain(selected);
        known.any(|machines| machines.has_family(family))
    }

    /// Whether a term that repeats the flavor's labels can stop GKE or Karpenter from serving any flavor.
    pub(super) fn labels_may_stop_provisioner(&self, flavor: &Candidate<'_>) -> bool {
        flavor.machines.family_label == Some(Platform::Gke) || self.forbidden_keys.refuses_any(flavor.labels())
    }
}

/// Alternatives for the nodes of declared flavors that no list can name. Each selects one flavor's nodes by its labels.
fn annotated_flavor_terms(placed: &PodSetPlacement<'_>, baseline: &MachineFilter, catalog: &Catalog) -> Vec<AllowTerm> {
    let wanted = placed.candidates().filter(|candidate| candidate.acceptability == Acceptability::Wanted);
    let declared = wanted.filter(|candidate| candidate.is_declared_acceptable()).flat_map(|candidate| {
        let by_types = unlisted_node_requirements(placed, candidate, baseline, catalog);
        by_types.into_iter().map(move |by_type| (candidate, Vec::from_iter(by_type)))
    });
    terms_of_declared_flavors(declared)
}

/// For each flavor, an alternative that has the flavor's labels and then the requirements that come with the flavor.
pub(super) fn terms_of_declared_flavors<'s, 'a: 's>(
    flavors: impl Iterator<Item = (&'s Candidate<'a>, Alternative)>,
) -> Vec<AllowTerm> {
    // Flavors that differ only in the value of their first label share an alternative. So the map's key is that label's
    // key with the remaining requirements, and its value is the label's values with the flavors' names.
    let mut merged: BTreeMap<_, (Vec<Name>, Vec<Name>)> = BTreeMap::new();
    for (candidate, further) in flavors {
        let labels = candidate.labels();
        let first_label = labels.iter().next();
        let rest: Alternative = labels.requirements().into_iter().skip(1).chain(further).collect();
        let (values, names) = merged.entry((first_label.map(|(key, _)| key.clone()), rest)).or_default();
        values.extend(first_label.map(|(_, value)| value.clone()).filter(|value| !values.contains(value)));
        names.push(candidate.name().clone());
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
    // The pools beside GKE and Karpenter have a type even at zero, so the term is written there only for a Node that is
    // seen to need it.
    let has_node_without_type =
        || candidate.flavor.is_some_and(|flavor| flavor.nodes.iter().any(|class| class.instance_type.is_none()));
    if !(always_has_type || placed.labels_may_stop_provisioner(candidate)) || has_node_without_type() {
        requirements.push(Some(Requirement::new(TYPE_LABEL, Operator::DoesNotExist, [])));
    }
    let unscored = candidate.machines.other_types.iter().filter(|name| !catalog.machine(name).is_some_and(is_scored));
    let unscored = Requirement::new(TYPE_LABEL, Operator::In, unscored.cloned());
    if !unscored.values.is_empty() {
        requirements.push(Some(unscored));
    }
    requirements
}
