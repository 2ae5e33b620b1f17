//! What keeps the scheduler on acceptable machines: one `In` list, and a way round it for nodes that are vouched for.

use std::collections::BTreeMap;

use super::{Alternative, Candidate, Choice, Site, Verdict};
use crate::catalog::{Bar, Catalog, Cloud, Clouds, Family, Machine, Platform, Standing, TYPE_LABEL, pins_machine};
use crate::k8s::{Name, Operator, Requirement};
use crate::snapshot::{Behind, Source, is_karpenter_label};

/// An alternative before its exclusions.
pub struct Base {
    pub requirements: Alternative,
    /// The flavors that it exists for. Empty is all.
    pub vouched: Vec<Name>,
}

pub fn bases(site: &Site<'_>, catalog: &Catalog) -> Vec<Base> {
    let Some(bar) = &site.floor.bar else { return vec![Base { requirements: Vec::new(), vouched: Vec::new() }] };
    let listed = family_list(site, bar, catalog).or_else(|| type_list(site, bar, catalog));
    // `In` with no values is not valid, so "no machine" takes a contradiction.
    let nowhere =
        || [Operator::Exists, Operator::DoesNotExist].map(|operator| Requirement::new(TYPE_LABEL, operator, [])).into();
    let mut bases = vec![Base { requirements: listed.unwrap_or_else(nowhere), vouched: Vec::new() }];
    bases.extend(vouchers(site, bar, catalog));
    bases
}

/// The flavors of a group that the list must serve. Those behind a barrier count, since a waiting job's tolerations and
/// node selector can still be edited and its affinity cannot.
fn served<'s, 'a>(choice: &'s Choice<'a>) -> impl Iterator<Item = &'s Candidate<'a>> + Clone {
    let any_wanted = choice.candidates.iter().any(|candidate| candidate.verdict == Verdict::Wanted);
    choice.candidates.iter().filter(move |candidate| !any_wanted || candidate.verdict == Verdict::Wanted)
}

fn family_list(site: &Site<'_>, bar: &Bar, catalog: &Catalog) -> Option<Alternative> {
    // The node has the labels of one flavor from each group, so one group that guarantees the label is enough.
    let guaranteed = |choice: &Choice<'_>| {
        let mut labels = served(choice).map(|candidate| candidate.behind.family_label);
        let first = labels.next()??;
        labels.all(|other| other == Some(first)).then_some(first)
    };
    let platform = match site.requested().next() {
        Some(_) => site.requested().find_map(guaranteed),
        None => site.anywhere.family_label,
    }?;
    let key = platform.family_label()?;
    // GKE's custom shapes can be on no list of types, and that outweighs the older Kueue.
    if platform != Platform::Gke && is_uneven(site, key) && !is_uneven(site, TYPE_LABEL) {
        return None;
    }

    let here = |family: &Family| family.is_in(platform.cloud());
    let families = bar.accepts.families(catalog).filter(|family| here(family));
    let families = Requirement::new(key, Operator::In, families.map(|family| family.name.clone()));
    let shared = bar.accepts.missing_shared_cores(catalog).filter(|machine| here(machine.family));
    let shared = shared.filter_map(|machine| Some(machine.size?.name.clone()));
    // A custom shape can share a core too, and goes by a name of its own.
    let slips_in = |machine: Machine<'_>| {
        here(machine.family) && bar.accepts.has_family(machine.family) && !bar.accepts.contains(machine)
    };
    let custom = other_types(site, catalog).into_iter().filter(|name| catalog.machine(name).is_some_and(slips_in));
    let shared = Requirement::new(TYPE_LABEL, Operator::NotIn, shared.chain(custom));
    (!families.values.is_empty())
        .then(|| [families, shared].into_iter().filter(|test| !test.values.is_empty()).collect())
}

/// Kueue before v0.17.6 tests a flavor on every key that its group uses, so `In` on a key rejects a flavor that lacks
/// it beside one that has it.
fn is_uneven(site: &Site<'_>, key: &str) -> bool {
    let declares = |candidate: &Candidate<'_>| candidate.labels().get(key).is_some();
    site.choices.iter().any(|choice| choice.candidates.iter().any(declares) && !served(choice).all(declares))
}

fn type_list(site: &Site<'_>, bar: &Bar, catalog: &Catalog) -> Option<Alternative> {
    let named = site.floor.demands.iter().fold(Clouds::default(), |all, demand| all.union(demand.baseline.clouds()));
    // No cloud at all stands for every one.
    let named = if named.is_empty() { named } else { named.union(selected_clouds(site, catalog)) };
    let may_have = |behind: &Behind, family: &Family| {
        behind.clouds.or(named).may_have(family.cloud)
            && behind.bound.as_ref().is_none_or(|bound| bound.has_family(family))
    };
    let anywhere = |family: &Family| may_have(site.anywhere, family);
    let behind_flavors = |family: &Family| match site.requested().next() {
        Some(_) => site.requested().all(|choice| served(choice).any(|candidate| may_have(candidate.behind, family))),
        None => anywhere(family),
    };
    let others = other_types(site, catalog);

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families = bar.accepts.families(catalog).filter(|family| keep(family));
        let mut types: Vec<Name> =
            families.flat_map(|family| bar.accepts.types_of(family)).map(|size| size.name.clone()).collect();
        let acceptable = |name: &&Name| {
            catalog.machine(name).is_some_and(|machine| bar.accepts.contains(machine) && keep(machine.family))
        };
        types.extend(others.iter().filter(acceptable).cloned());
        (!types.is_empty()).then(|| vec![Requirement { key: TYPE_LABEL.into(), operator: Operator::In, values: types }])
    };
    list(&behind_flavors).or_else(|| list(&anywhere))
}

/// The instance types in sight that a list from the catalog would miss: on flavors, on nodes and in the pod's selectors.
fn other_types(site: &Site<'_>, catalog: &Catalog) -> Vec<Name> {
    let behinds = site.candidates().map(|candidate| candidate.behind).chain([site.anywhere]);
    let mut others: Vec<Name> = behinds.flat_map(|behind| &behind.other_types).cloned().collect();
    let is_listed = |name: &Name| catalog.machine(name).and_then(|one| one.size).is_some_and(|size| size.name == *name);
    for test in site.own_tests().filter(|test| test.key == TYPE_LABEL && test.operator == Operator::In) {
        others.extend(test.values.iter().filter(|name| !is_listed(name)).cloned());
    }
    others.sort();
    others.dedup();
    others
}

/// The clouds in which the pod's own selectors expect its node.
fn selected_clouds(site: &Site<'_>, catalog: &Catalog) -> Clouds {
    site.own_tests().filter(|test| test.operator == Operator::In).fold(Clouds::default(), |all, test| {
        let types = test.values.iter().filter(|_| test.key == TYPE_LABEL).filter_map(|name| catalog.machine(name));
        all.union(types.map(|machine| machine.family.cloud).chain(Cloud::of_label(&test.key)).collect())
    })
}

impl Candidate<'_> {
    /// Whether its `instance-families` are all acceptable, which speaks for its nodes whatever labels they have.
    pub fn vouches(&self) -> bool {
        self.behind.source == Source::Annotation && self.standing == Some(Standing::Acceptable)
    }
}

/// Alternatives for vouched nodes that no list can name. A node that does name a scored machine is still held to the
/// list, so an annotation that has gone stale lets no slow machine in.
fn vouchers(site: &Site<'_>, bar: &Bar, catalog: &Catalog) -> Vec<Base> {
    // Flavors that differ in the value of their first label only can share an alternative.
    let mut merged: BTreeMap<_, (Vec<Name>, Vec<Name>)> = BTreeMap::new();
    for candidate in site.candidates().filter(|candidate| candidate.verdict == Verdict::Wanted && candidate.vouches()) {
        let labels = candidate.labels();
        let has_type =
            labels.keys().any(|key| key == TYPE_LABEL || is_karpenter_label(key) || Platform::of_label(key).is_some());
        let is_judged = |machine: Machine<'_>| bar.accepts.contains(machine) || bar.below.contains(machine);
        let strange = candidate.behind.other_types.iter().filter(|name| !catalog.machine(name).is_some_and(is_judged));
        let strange = strange.cloned();
        let strange = Some(Requirement::new(TYPE_LABEL, Operator::In, strange)).filter(|test| !test.values.is_empty());
        let untyped = (!has_type).then(|| Requirement::new(TYPE_LABEL, Operator::DoesNotExist, []));
        // Where the flavor itself names a machine of unknown class, its labels alone pick out the vouched nodes.
        let names_unknown = labels.keys().any(|key| pins_machine(key))
            && catalog.selected_by(&labels.requirements(), false).is_some_and(|own| !own.iter(catalog).any(is_judged));
        let tests = if names_unknown { vec![None] } else { untyped.into_iter().chain(strange).map(Some).collect() };
        for test in tests {
            let rest: Alternative = labels.requirements().into_iter().skip(1).chain(test).collect();
            let (values, names) = merged.entry((labels.keys().next().cloned(), rest)).or_default();
            values.extend(labels.iter().next().map(|(_, value)| value.clone()).filter(|value| !values.contains(value)));
            names.push(candidate.name().clone());
        }
    }
    let bases = merged.into_iter().map(|((key, rest), (values, vouched))| {
        let first = key.map(|key| Requirement::new(key, Operator::In, values));
        Base { requirements: first.into_iter().chain(rest).collect(), vouched }
    });
    bases.collect()
}
