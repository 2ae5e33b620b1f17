//! What keeps the scheduler on acceptable machines: one `In` list, and a way round it for nodes that are vouched for.

use std::collections::BTreeMap;

use super::{Alternative, Candidate, Choice, Site, Verdict};
use crate::catalog::{Bar, Catalog, Clouds, Family, Platform, Standing, TYPE_LABEL};
use crate::selector::{Name, Operator, Requirement};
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
    bases.extend(vouchers(site, catalog));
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
    let shared =
        Requirement::new(TYPE_LABEL, Operator::NotIn, shared.filter_map(|machine| Some(machine.size?.name.clone())));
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
    let may_have = |behind: &Behind, family: &Family| {
        behind.clouds.or(named).may_have(family.cloud)
            && behind.bound.as_ref().is_none_or(|bound| bound.has_family(family))
    };
    let anywhere = |family: &Family| may_have(site.anywhere, family);
    let behind_flavors = |family: &Family| match site.requested().next() {
        Some(_) => site.requested().all(|choice| served(choice).any(|candidate| may_have(candidate.behind, family))),
        None => anywhere(family),
    };
    let others = site
        .candidates()
        .map(|candidate| candidate.behind)
        .chain([site.anywhere])
        .flat_map(|behind| &behind.other_types);
    let mut others: Vec<&Name> = others.collect();
    others.sort();
    others.dedup();

    let list = |keep: &dyn Fn(&Family) -> bool| {
        let families = bar.accepts.families(catalog).filter(|family| keep(family));
        let mut types: Vec<Name> =
            families.flat_map(|family| bar.accepts.types_of(family)).map(|size| size.name.clone()).collect();
        let acceptable = |name: &&&Name| {
            catalog.machine(name).is_some_and(|machine| bar.accepts.contains(machine) && keep(machine.family))
        };
        types.extend(others.iter().filter(acceptable).map(|name| (*name).clone()));
        (!types.is_empty()).then(|| vec![Requirement { key: TYPE_LABEL.into(), operator: Operator::In, values: types }])
    };
    list(&behind_flavors).or_else(|| list(&anywhere))
}

impl Candidate<'_> {
    /// Whether its `instance-families` are all acceptable, which speaks for its nodes whatever labels they have.
    pub fn vouches(&self) -> bool {
        self.behind.source == Source::Annotation && self.standing == Some(Standing::Acceptable)
    }
}

/// Alternatives for vouched nodes that no list can name. A node that does name a known machine is still held to the
/// list, so an annotation that has gone stale lets no slow machine in.
fn vouchers(site: &Site<'_>, catalog: &Catalog) -> Vec<Base> {
    // Flavors that differ in the value of their first label only can share an alternative.
    let mut merged: BTreeMap<_, (Vec<Name>, Vec<Name>)> = BTreeMap::new();
    for candidate in site.candidates().filter(|candidate| candidate.verdict == Verdict::Wanted && candidate.vouches()) {
        let labels = candidate.labels();
        let has_type =
            labels.keys().any(|key| key == TYPE_LABEL || is_karpenter_label(key) || Platform::of_label(key).is_some());
        let strange = candidate.behind.other_types.iter().filter(|name| catalog.machine(name).is_none()).cloned();
        let strange = Some(Requirement::new(TYPE_LABEL, Operator::In, strange)).filter(|test| !test.values.is_empty());
        let untyped = (!has_type).then(|| Requirement::new(TYPE_LABEL, Operator::DoesNotExist, []));
        for test in untyped.into_iter().chain(strange) {
            let rest: Alternative = labels.requirements().into_iter().skip(1).chain([test]).collect();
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
