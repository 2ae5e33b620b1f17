//! How to ask for acceptable machines so that GKE can still create a node pool for the pod.
//!
//! Node auto-provisioning and Autopilot do not search for a machine that passes the affinity. They read one family from
//! the pod, and only then test its machines. The last `In` on the family label, in whichever term, overrides the node
//! selector, and an `In` of several families counts as none, which leaves GKE's default family. `NotIn` is not read,
//! `Exists` overrides nothing, and an `In` on the instance type only narrows the family that was read.
//!
//! These facts are from `pod_requirements.go`, `machineselection` and `injection.go` in
//! github.com/GoogleCloudPlatform/cluster-autoscaler, at commit 7d25050.

use std::collections::BTreeSet;

use super::allowlist::flavors_to_serve;
use super::candidate::FlavorFilter;
use super::{Acceptability, Alternative, Candidate, GroupCandidates, PodSetPlacement};
use crate::catalog::{
    ARCH_LABEL, BaselineMatch, Catalog, Cloud, Family, GKE_CLASS_LABEL, GKE_DEFAULT_FAMILY, GKE_FAMILY_LABEL,
    GKE_POOL_LABEL, MachineFilter, TYPE_LABEL, is_accelerator_resource,
};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};
use crate::kueue::flavor_match::terms_match;
use crate::snapshot::{Flavor, MachineSource};

/// A way to list the acceptable machines from which GKE still reads the family that it would have read without us.
#[derive(Debug, PartialEq)]
pub(super) enum Listing {
    /// Every acceptable family. This is used if the pod names no family, and if no other way works.
    AllFamilies,
    /// The one family that the pod can have.
    Only(Name),
    /// Every acceptable family, and then a last term for the one family that is asked for.
    AllFamiliesThen(Name),
    /// Instance types. A custom shape is listed only if a flavor, a Node or the pod names it.
    Types,
}

/// Why GKE would create no node pool for a pod set on a flavor.
#[derive(Debug, PartialEq)]
pub enum NoNewPool {
    /// The pods or the flavor ask for an acceptable family, and our affinity has to hide that from GKE.
    FamilyIsHidden,
    /// Nothing asks for one family, and the default one is below the baseline.
    DefaultIsBelow,
}

/// Whether GKE takes this key for one of its own. It creates no pool for a pod that requires any other key, unless the
/// pod also tolerates a taint of that name.
pub(super) fn is_system_label(key: &str) -> bool {
    const DOMAINS: [&str; 5] = ["cloud.google.com", "kubernetes.io", "gke.io", "k8s.io", "gke.networks.io"];
    key.split_once('/').is_some_and(|(domain, _)| DOMAINS.iter().any(|system| domain.ends_with(system)))
}

/// The values of the `In` on the family label that GKE goes by, if `terms` have one.
fn last_family_list(terms: &[Term]) -> Option<&[Name]> {
    let requirements = terms.iter().flat_map(|term| &term.match_expressions);
    let mut lists = requirements.filter(|each| each.key == GKE_FAMILY_LABEL && each.operator == Operator::In);
    lists.next_back().map(|list| &list.values[..])
}

/// The one family that GKE reads from a pod, if it reads any. `selected` is the family in the pod's node selector.
fn one_family<'t>(terms: &'t [Term], selected: Option<&'t Name>) -> Option<&'t Name> {
    match last_family_list(terms) {
        Some([family]) => Some(family),
        Some(_) => None,
        None => selected,
    }
}

fn asks_for_compute_class(terms: &[Term], selector: &Labels) -> bool {
    let mut requirements = terms.iter().flat_map(|term| &term.match_expressions);
    selector.get(GKE_CLASS_LABEL).is_some()
        || requirements.any(|each| each.key == GKE_CLASS_LABEL && each.operator == Operator::In)
}

/// Whether a flavor with these labels keeps to pools that an admin made.
fn selects_own_pools(labels: &Labels) -> bool {
    labels.keys().any(|key| key == GKE_POOL_LABEL || !is_system_label(key))
}

impl FlavorFilter<'_, '_> {
    /// Whether GKE would create a pool of the family or the ComputeClass that the pods name, for a flavor with these
    /// labels. The flavor's present Nodes then say nothing of where the pods would run.
    pub(super) fn gets_pool_of_own_family(&self, labels: &Labels) -> bool {
        let selector = &self.pod_set.node_selector;
        self.cluster.provisioners(self.is_multikueue).gke_creates_pools
            && (one_family(self.own_terms, selector.get(GKE_FAMILY_LABEL)).is_some()
                || asks_for_compute_class(self.own_terms, selector))
            && !selects_own_pools(labels)
    }
}

impl Candidate<'_> {
    fn gke_family(&self) -> Option<&Name> {
        self.labels().get(GKE_FAMILY_LABEL)
    }

    /// Whether the flavor's labels give its pods a family that is known, or declared, to meet the baseline. A minimum
    /// CPU platform among the labels counts.
    fn pins_acceptable_family(&self, baseline: &MachineFilter, catalog: &Catalog) -> bool {
        let is_acceptable_flavor = self.baseline_match == Some(BaselineMatch::Acceptable)
            && (self.machines.source == MachineSource::Annotation
                || !self.machines.newer_cpus.on_every_node.is_empty());
        self.gke_family().is_some_and(|name| is_acceptable(name, baseline, catalog) || is_acceptable_flavor)
    }

    /// Whether the flavor names a pool. GKE may scale that pool, and it tests the whole affinity when it does.
    fn names_gke_pool(&self) -> bool {
        self.labels().get(GKE_POOL_LABEL).is_some()
    }

    /// Whether the flavor's nodes come from pools that an admin made, which may have custom shapes.
    fn selects_own_pools(&self) -> bool {
        selects_own_pools(self.labels()) || self.machines.source == MachineSource::Annotation
    }

    fn has_nodes(&self) -> bool {
        self.flavor.is_some_and(|flavor| !flavor.nodes.is_empty())
    }

    fn has_acceptable_node(&self, baseline: &MachineFilter, catalog: &Catalog) -> bool {
        let classes = self.flavor.into_iter().flat_map(|flavor| flavor.nodes.iter());
        let mut machines = classes.filter_map(|class| catalog.machine(class.instance_type.as_ref()?));
        machines.any(|machine| baseline.accepts.contains(machine))
    }
}

fn is_acceptable(family: &str, baseline: &MachineFilter, catalog: &Catalog) -> bool {
    catalog.family(Cloud::Gcp, family).is_some_and(|family| baseline.accepts.has_family(family))
}

impl PodSetPlacement<'_> {
    /// The flavors that the pod set may be given and should be able to use.
    fn open_flavors(&self) -> impl Iterator<Item = &Candidate<'_>> {
        self.requested().flat_map(|group| &group.candidates).filter(|candidate| candidate.is_kept())
    }

    /// The family that GKE reads from a pod with `terms`, once Kueue has added the labels of `flavor` to it.
    fn family_read<'s>(&'s self, terms: &'s [Term], flavor: Option<&'s Candidate<'_>>) -> Option<&'s Name> {
        one_family(terms, self.pod_set.node_selector.get(GKE_FAMILY_LABEL).or_else(|| flavor?.gke_family()))
    }

    /// The acceptable family for which GKE would create a pool if we added nothing and Kueue picked `flavor`.
    fn family_asked_for<'s>(
        &'s self,
        flavor: Option<&'s Candidate<'_>>,
        baseline: &MachineFilter,
        catalog: &Catalog,
    ) -> Option<&'s Name> {
        let family = self.family_read(&self.own_terms, flavor)?;
        let has_newer_platform = self.has_newer_platform(family, catalog)
            && flavor.is_none_or(|flavor| flavor.acceptability == Acceptability::Wanted);
        let is_usable = match flavor {
            Some(flavor) if flavor.names_gke_pool() => false,
            Some(flavor) if flavor.gke_family().is_some() => {
                flavor.gke_family() == Some(family)
                    && (has_newer_platform || flavor.pins_acceptable_family(baseline, catalog))
            }
            _ => has_newer_platform || is_acceptable(family, baseline, catalog),
        };
        is_usable.then_some(family)
    }

    /// Each family that is asked for under some flavor, or under none if the pod set gets no flavor.
    fn families_asked_for(&self, baseline: &MachineFilter, catalog: &Catalog) -> BTreeSet<&Name> {
        let flavors = self.open_flavors().map(Some).chain(self.requested().next().is_none().then_some(None));
        flavors.filter_map(|flavor| self.family_asked_for(flavor, baseline, catalog)).collect()
    }

    /// The family to which the node selector, or all the flavors of one group, hold the pods.
    fn only_family(&self) -> Option<&Name> {
        self.pod_set.node_selector.get(GKE_FAMILY_LABEL).or_else(|| self.requested().find_map(common_family))
    }

    /// Whether GKE takes the family for `flavor` from a ComputeClass, an accelerator or the Arm architecture. To name
    /// a family beside those can make it fail.
    fn family_is_implied(&self, flavor: &Candidate<'_>) -> bool {
        let implies = |key: &str, value: &str| {
            key == GKE_CLASS_LABEL
                || key.starts_with("cloud.google.com/reservation-")
                || (key == ARCH_LABEL && value == "arm64")
        };
        let own_implies =
            |own: &Requirement| own.operator == Operator::In && own.values.iter().any(|value| implies(&own.key, value));
        flavor.labels().iter().any(|(key, value)| implies(key, value))
            || self.own_requirements().any(|own| own_implies(&own))
            || self.pod_set.requests.keys().any(|resource| is_accelerator_resource(resource))
    }

    /// Whether GKE would create an acceptable pool to fit a pod that has the labels of `flavors`, so that the sizes and
    /// taints of their present Nodes do not matter.
    pub(super) fn gets_new_gke_pool(&self, flavors: &[&Flavor], catalog: &Catalog) -> bool {
        if !self.provisioners.gke_creates_pools {
            return false;
        }
        let selectors = || flavors.iter().map(|flavor| flavor.labels()).chain([&self.pod_set.node_selector]);
        let selected = |key| selectors().find_map(|labels| labels.get(key));
        let family = one_family(&self.own_terms, selected(GKE_FAMILY_LABEL)).map_or(GKE_DEFAULT_FAMILY, Name::as_str);
        let is_acceptable = self.has_newer_platform(family, catalog)
            || self.baseline.filter.as_ref().is_none_or(|baseline| is_acceptable(family, baseline, catalog));
        let has_class = selectors().any(|selector| asks_for_compute_class(&self.own_terms, selector));
        !selectors().any(selects_own_pools) && (is_acceptable || has_class)
    }

    /// How to list the acceptable machines on GKE, if [`Self::gke_without_list`] cannot be used.
    pub(super) fn gke_listing(&self, baseline: &MachineFilter, catalog: &Catalog) -> Listing {
        let asked = self.families_asked_for(baseline, catalog);
        let Some(first) = asked.first() else { return Listing::AllFamilies };
        let is_wholly_acceptable = is_acceptable(first, baseline, catalog);
        let listable =
            (asked.len() == 1 && (is_wholly_acceptable || self.has_newer_platform(first, catalog))).then_some(*first);
        if let Some(family) = listable.filter(|family| is_wholly_acceptable && self.only_family() == Some(family)) {
            return Listing::Only(family.clone());
        }

        // Autopilot is not known to accept the instance type label, and a pool at zero may have a custom shape.
        let may_hide_a_shape = |flavor: &Candidate<'_>| {
            (flavor.selects_own_pools() || flavor.labels().get(GKE_CLASS_LABEL).is_some()) && !flavor.has_nodes()
        };
        let can_list_types = self.provisioners.gke_creates_pools
            && !self.provisioners.gke_autopilot
            && !self.open_flavors().any(may_hide_a_shape);
        // A last term makes GKE use its family for the other flavors too. That is no help to one that has its own.
        let mut others = self.open_flavors().filter(|flavor| self.family_read(&self.own_terms, Some(flavor)).is_none());
        let has_own_family = |flavor: &Candidate<'_>| {
            self.family_is_implied(flavor) || (can_list_types && is_acceptable(GKE_DEFAULT_FAMILY, baseline, catalog))
        };
        match listable {
            Some(family) if !others.any(has_own_family) => Listing::AllFamiliesThen(family.clone()),
            _ if can_list_types => Listing::Types,
            _ => Listing::AllFamilies,
        }
    }

    /// Requirements that shut out every other known family and list none, so that GKE reads the family as it would
    /// without us. They are sound only if the pod's own terms, or the labels of its flavor, rule out the families that
    /// nobody knows. None if no family is asked for, or if a list of one will do.
    pub(super) fn gke_without_list(&self, baseline: &MachineFilter, catalog: &Catalog) -> Option<Alternative> {
        let asked = self.families_asked_for(baseline, catalog);
        let is_list_of_one = |family: &Name| asked.contains(family) && is_acceptable(family, baseline, catalog);
        if asked.is_empty() || self.only_family().is_some_and(is_list_of_one) {
            return None;
        }
        let declared = self.candidates().filter(|candidate| candidate.is_declared_acceptable());
        let declared: Vec<&Name> = declared.filter_map(Candidate::gke_family).collect();
        // A declaration speaks for a family that has no score, and never for one that is known to be slow.
        let is_slow = |name: &Name| catalog.family(Cloud::Gcp, name).is_some_and(|one| baseline.below.has_family(one));
        let is_shut_out = |family: &&Family| {
            let name = &family.name;
            !(is_acceptable(name, baseline, catalog) && self.is_worth_listing(family))
                && (is_slow(name) || !declared.contains(&name))
        };
        let known = catalog.families().iter().filter(|family| family.is_in(Some(Cloud::Gcp)));
        let shut_out: BTreeSet<Name> = known.filter(is_shut_out).map(|family| family.name.clone()).collect();
        let exists = Requirement::new(GKE_FAMILY_LABEL, Operator::Exists, []);
        let not_in = (!shut_out.is_empty()).then(|| Requirement::new(GKE_FAMILY_LABEL, Operator::NotIn, shut_out));
        Some(std::iter::once(exists).chain(not_in).collect())
    }

    /// Whether Kueue is certain to put an acceptable family in the node selector of a pod set with these `terms`.
    ///
    /// A flavor that Kueue skips only for a taint or the node selector still counts, because a waiting job can edit
    /// those without a review. A MultiKueue worker picks from flavors of its own.
    pub(super) fn is_certain_of_acceptable_family(&self, terms: &[Term], catalog: &Catalog) -> bool {
        let Some(baseline) = &self.baseline.filter else { return false };
        let pins = |group: &GroupCandidates<'_>| {
            let mut flavors = group.candidates.iter().filter(|flavor| terms_match(terms, flavor.labels())).peekable();
            flavors.peek().is_some() && flavors.all(|flavor| flavor.pins_acceptable_family(baseline, catalog))
        };
        !self.pod_set.requests.is_empty() && !self.provisioners.are_remote && self.requested().any(pins)
    }

    /// Why GKE would create no pool for the pod set on `flavor`, where it may well need one.
    ///
    /// Only a pool that GKE has made proves that it makes any. Short of that, a flavor that names a family and has
    /// neither a Node nor a pool of its own is taken to wait for one.
    pub fn no_new_gke_pool(&self, flavor: &Candidate<'_>, catalog: &Catalog) -> Option<NoNewPool> {
        let baseline = self.baseline.filter.as_ref()?;
        let creates_pools = self.provisioners.gke_creates_pools;
        if let Some(family) = self.family_asked_for(Some(flavor), baseline, catalog) {
            let needs_a_pool = creates_pools || !(flavor.has_nodes() || flavor.selects_own_pools());
            return (needs_a_pool && self.hides_family(family, flavor, catalog)).then_some(NoNewPool::FamilyIsHidden);
        }
        // In a queue of several groups, the pod's other flavor may be the one that says where its nodes come from.
        let says_where =
            |one: &Candidate<'_>| one.gke_family().is_some() || one.selects_own_pools() || self.family_is_implied(one);
        let is_elsewhere =
            |group: &&GroupCandidates<'_>| group.candidates.iter().all(|one| one.name() != flavor.name());
        let is_left_to_default = creates_pools
            && !says_where(flavor)
            && !self.requested().filter(is_elsewhere).any(|group| flavors_to_serve(group).any(says_where))
            && !self.own_requirements().any(|own| own.key == GKE_POOL_LABEL && own.operator == Operator::In)
            && self.family_read(&self.guarded_terms(), Some(flavor)).is_none();
        let is_stuck = is_left_to_default
            && !is_acceptable(GKE_DEFAULT_FAMILY, baseline, catalog)
            && !flavor.has_acceptable_node(baseline, catalog);
        is_stuck.then_some(NoNewPool::DefaultIsBelow)
    }

    /// Whether what we add keeps GKE from creating a pool of `family` for `flavor`.
    fn hides_family(&self, family: &Name, flavor: &Candidate<'_>, catalog: &Catalog) -> bool {
        // The terms after the first are for the nodes of a declared flavor, and GKE takes them for demands on every pool.
        // So it does the first, whose list of types lacks a family that needs a minimum CPU platform.
        let read_aright = usize::from(!self.has_newer_platform(family, catalog));
        let is_misread = |each: &Requirement| {
            each.operator == Operator::In && (each.key == TYPE_LABEL || !is_system_label(&each.key))
        };
        self.alternatives.iter().skip(read_aright).flatten().any(is_misread)
            || self.family_read(&self.guarded_terms(), Some(flavor)) != Some(family)
    }
}

/// The family that every flavor to serve in `group` has for its label, if there is one.
fn common_family<'s>(group: &'s GroupCandidates<'_>) -> Option<&'s Name> {
    let mut families = flavors_to_serve(group).map(Candidate::gke_family);
    let first = families.next()??;
    families.all(|other| other == Some(first)).then_some(first)
}
