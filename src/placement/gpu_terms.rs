//! The requirements that keep the scheduler on acceptable GPUs, and the test of whether a stored term does.
//!
//! Each term is an `In` list on one label that names GPUs. A cloud's label is preferred, because an autoscaler can
//! read it before the node exists: GKE's accelerator label, or elsewhere the instance type, since one family or one of
//! Karpenter's names can cover several cards. The labels of NVIDIA's and AMD's labellers serve the other nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::{AllowTerm, flavors_to_serve, terms_of_declared_flavors};
use super::{Alternative, Candidate, PodSetPlacement, racks};
use crate::catalog::gpu::{
    AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL, GKE_ACCELERATOR_LABEL, GKE_SLICE_LABELS, GPU_NAMING_LABELS, NVIDIA_MIG_LABEL,
    NVIDIA_MIG_PROFILES, NVIDIA_PRODUCT_LABEL, NVIDIA_SHARING_LABEL, NVIDIA_SHARING_STRATEGIES,
};
use crate::catalog::{Catalog, Cloud, Clouds, Gpus, Platform, TYPE_LABEL, TypeGpu, hyperpod_type, is_hyperpod_type};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};
use crate::kueue::flavor_match::requirements_match;
use crate::snapshot::{FlavorMachines, GpuNodes};

/// The `In` lists as they are gathered, by the label's position in [`GPU_NAMING_LABELS`].
struct Lists<'s> {
    placed: &'s PodSetPlacement<'s>,
    accepts: Gpus,
    catalog: &'s Catalog,
    values: BTreeMap<usize, BTreeSet<Name>>,
    /// The sets of clouds whose types have been added. Most flavors of a queue ask for the same one.
    added_clouds: Vec<Clouds>,
}

/// The alternatives that together admit the acceptable GPUs that the pod set could get. None without a GPU baseline.
pub(super) fn terms(placed: &PodSetPlacement<'_>, catalog: &Catalog) -> Option<Vec<AllowTerm>> {
    let accepts = placed.gpu_baseline.filter?.accepts;
    let mut lists = Lists { placed, accepts, catalog, values: BTreeMap::new(), added_clouds: Vec::new() };
    let flavors = placed.groups.iter().flat_map(flavors_to_serve).filter(|flavor| flavor.gpu_match.is_some());
    let (declared, others): (Vec<_>, Vec<_>) = flavors.partition(|flavor| placed.needs_term_for_declared_gpus(flavor));
    others.iter().for_each(|flavor| lists.serve(flavor.labels(), flavor.machines));
    if declared.is_empty() && others.is_empty() {
        lists.serve(&Labels::EMPTY, placed.all_nodes);
    }
    if declared.is_empty() && lists.values.is_empty() {
        lists.add_for_labellers();
    }

    let mut terms: Vec<AllowTerm> = lists.into_terms().map(AllowTerm::for_every_flavor).collect();
    let with_guards = declared.into_iter().map(|flavor| {
        let mut guards = against_slices(placed);
        shut_out(&mut guards, &flavor.machines.gpus.nodes, accepts, catalog);
        (flavor, guards)
    });
    terms.extend(terms_of_declared_flavors(with_guards));
    // A declared flavor with no labels speaks for every node, which leaves nothing for the other terms to add.
    if terms.iter().any(|term| term.requirements.is_empty()) {
        terms = vec![AllowTerm::for_every_flavor(Vec::new())];
    } else if terms.is_empty() {
        terms.push(AllowTerm::for_no_machine());
    }
    Some(terms)
}

impl Lists<'_> {
    /// Adds what admits the acceptable GPUs of a flavor with these labels and machines.
    fn serve(&mut self, labels: &Labels, machines: &FlavorMachines) {
        let all_nodes = self.placed.all_nodes;
        let nodes = &machines.gpus.nodes;
        let has_only_racks = !nodes.is_empty()
            && machines.pools.is_empty()
            && nodes.iter().all(|node| cloud_of(node, self.catalog).is_none());
        let clouds = if has_only_racks { Clouds::default() } else { machines.clouds };
        let is_gke = clouds.contains(Cloud::Gcp) && all_nodes.family_label == Some(Platform::Gke);
        if is_gke {
            self.add(GKE_ACCELERATOR_LABEL, []);
        }
        self.add_types(|cloud| clouds.contains(cloud) && !(is_gke && cloud == Cloud::Gcp));

        for node in nodes {
            if node.gpus.is_subset(self.accepts) && !self.admits(&node.labels) {
                self.add_first_sufficient(&node.labels);
            }
        }
        // Kueue makes the pods select the flavor's labels, so a list on one of those costs no node. It is needed unless
        // the cloud's label is sure to be there too.
        let passes_a_list = || self.lists().any(|list| requirements_match(&[list], labels));
        let may_be_rack = nodes.is_empty()
            && !is_gke
            && [NVIDIA_PRODUCT_LABEL, AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL].iter().any(|key| labels.get(key).is_some());
        if (may_be_rack || !passes_a_list()) && self.add_first_sufficient(labels) {
            return;
        }
        // Where racks stand beside cloud nodes, an empty flavor that names no cloud's label may be for either.
        let is_beside_racks = !is_gke
            && !labels.keys().any(|key| Cloud::of_label(key).is_some() || key == TYPE_LABEL)
            && (!all_nodes.racks.discovered.is_empty() || !all_nodes.racks.selected_labels.is_empty());
        if nodes.is_empty() && (clouds.is_empty() || is_beside_racks) {
            self.add_for_labellers();
            // With no Node in sight, as for a file that is checked alone, the flavor could be in any cloud.
            if !all_nodes.racks.has_nodes {
                self.add(GKE_ACCELERATOR_LABEL, []);
                self.add_types(|cloud| cloud != Cloud::Gcp);
            }
        }
    }

    fn add_for_labellers(&mut self) {
        [NVIDIA_PRODUCT_LABEL, AMD_DEVICE_LABEL, AMD_PRODUCT_LABEL].into_iter().for_each(|key| self.add(key, []));
    }

    /// Lists the acceptable instance types of the clouds that pass `is_wanted`.
    fn add_types(&mut self, is_wanted: impl Fn(Cloud) -> bool) {
        let clouds: Clouds = Cloud::ALL.into_iter().filter(|cloud| is_wanted(*cloud)).collect();
        if self.added_clouds.contains(&clouds) {
            return;
        }
        self.added_clouds.push(clouds);
        let has_hyperpod = self.placed.all_nodes.other_types.iter().any(|name| is_hyperpod_type(name));
        // Azure keeps the letter case in which a size was asked for, so a pool at zero may be like the present ones.
        let has_lower_case = self.placed.all_nodes.other_types.iter().any(|name| name.starts_with("standard_"));
        let types = TypeGpu::all().filter(|one| clouds.contains(one.cloud) && one.gpus().is_subset(self.accepts));
        let names = types.flat_map(|one| {
            let on_hyperpod = (has_hyperpod && one.cloud == Cloud::Aws).then(|| hyperpod_type(&one.type_name));
            let in_lower_case =
                (has_lower_case && one.cloud == Cloud::Azure).then(|| one.type_name.to_lowercase().into());
            std::iter::once(one.type_name.clone()).chain(on_hyperpod).chain(in_lower_case)
        });
        let own = self.placed.own_requirements().filter(|own| own.key == TYPE_LABEL && own.operator == Operator::In);
        let selected = own.flat_map(|own| own.values.clone());
        let selected = selected.filter(|name| self.catalog.label_ensures(TYPE_LABEL, name, self.accepts));
        let names: Vec<Name> = names.chain(selected).collect();
        self.add(TYPE_LABEL, names);
    }

    /// Lists the first of `labels` that shows an acceptable GPU by itself. Returns whether there is one.
    fn add_first_sufficient(&mut self, labels: &Labels) -> bool {
        let mut naming = GPU_NAMING_LABELS.into_iter().filter_map(|key| Some((key, labels.get(key)?)));
        let found = naming.find(|(key, value)| self.catalog.label_ensures(key, value, self.accepts));
        found.map(|(key, value)| self.add(key, [value.clone()])).is_some()
    }

    /// Lists every acceptable value that the catalog has for `key`, and `more`.
    fn add(&mut self, key: &str, more: impl IntoIterator<Item = Name>) {
        let Some(position) = GPU_NAMING_LABELS.iter().position(|naming| *naming == key) else { return };
        let known = || self.catalog.values_naming(key, self.accepts).into_iter().collect();
        let values = self.values.entry(position).or_insert_with(known);
        values.extend(more);
        if values.is_empty() {
            self.values.remove(&position);
        }
    }

    fn admits(&self, labels: &Labels) -> bool {
        let has_listed = |(position, values): (&usize, &BTreeSet<Name>)| {
            labels.get(GPU_NAMING_LABELS[*position]).is_some_and(|value| values.contains(value))
        };
        self.values.iter().any(has_listed)
    }

    fn lists(&self) -> impl Iterator<Item = Requirement> {
        let list = |(position, values): (&usize, &BTreeSet<Name>)| {
            Requirement::new(GPU_NAMING_LABELS[*position], Operator::In, values.iter().cloned())
        };
        self.values.iter().map(list)
    }

    /// Each list, with the requirements that keep it off slices of the GPUs that it names.
    fn into_terms(self) -> impl Iterator<Item = Alternative> {
        let nodes = &self.placed.all_nodes.gpus.nodes;
        let term = |list: Requirement| {
            let (is_gke, is_product) = (list.key == GKE_ACCELERATOR_LABEL, list.key == NVIDIA_PRODUCT_LABEL);
            let mut term = vec![list];
            if is_gke {
                term.extend(GKE_SLICE_LABELS.map(|key| Requirement::new(key, Operator::DoesNotExist, [])));
                term.extend(self.fractional_gke_types());
            }
            // A product's name tells a shared GPU from a whole one, and a cloud's label does not.
            if !is_product {
                term.extend(against_slices(self.placed));
            }
            shut_out(&mut term, nodes, self.accepts, self.catalog);
            term
        };
        self.lists().map(term).collect::<Vec<_>>().into_iter()
    }

    /// Shuts out the types that have only a part of an acceptable GPU, which GKE labels like a whole one. Autopilot is
    /// not known to accept the instance type label.
    fn fractional_gke_types(&self) -> Option<Requirement> {
        let is_fraction =
            |one: &&TypeGpu| one.cloud == Cloud::Gcp && !one.is_whole() && self.accepts.intersects(Gpus::of(one.model));
        let names: BTreeSet<Name> = TypeGpu::all().filter(is_fraction).map(|one| one.type_name.clone()).collect();
        (!names.is_empty() && !self.placed.provisioners.gke_autopilot)
            .then(|| Requirement::new(TYPE_LABEL, Operator::NotIn, names))
    }
}

/// The requirements that shut out the nodes on which NVIDIA's operator shares or partitions the GPUs, if it runs here.
fn against_slices(placed: &PodSetPlacement<'_>) -> Alternative {
    if !placed.all_nodes.gpus.nodes.iter().any(|node| node.labels.get(NVIDIA_PRODUCT_LABEL).is_some()) {
        return Vec::new();
    }
    let partitioned = NVIDIA_MIG_PROFILES.split(' ').map(|profile| smol_str::format_smolstr!("all-{profile}"));
    vec![
        Requirement::new(NVIDIA_SHARING_LABEL, Operator::NotIn, NVIDIA_SHARING_STRATEGIES.map(Name::from)),
        Requirement::new(NVIDIA_MIG_LABEL, Operator::NotIn, partitioned),
    ]
}

/// The cloud that a Node's GPU labels and instance type point to.
fn cloud_of(node: &GpuNodes, catalog: &Catalog) -> Option<Cloud> {
    let by_type =
        || Some(catalog.machine(node.labels.get(TYPE_LABEL)?)?.family.cloud).filter(|cloud| *cloud < Cloud::Own);
    node.labels.keys().find_map(|key| Cloud::of_label(key)).or_else(by_type)
}

/// Narrows `term` so that it admits none of `nodes` on which a label shows an unacceptable GPU.
fn shut_out(term: &mut Alternative, nodes: &[GpuNodes], accepts: Gpus, catalog: &Catalog) {
    let mut ruled_out: BTreeMap<&str, BTreeSet<Name>> = BTreeMap::new();
    let admitted = nodes.iter().filter(|node| term.iter().all(|requirement| requirement.matches(&node.labels)));
    for node in admitted.filter(|node| !node.gpus.intersects(accepts | Gpus::UNKNOWN)) {
        if let Some((key, value)) = catalog.label_against(&node.labels, accepts) {
            ruled_out.entry(key).or_default().insert(value.clone());
        }
    }
    term.extend(ruled_out.into_iter().map(|(key, values)| Requirement::new(key, Operator::NotIn, values)));
}

impl PodSetPlacement<'_> {
    /// Whether the flavor's `gpu-models` meet the GPU baseline, and its labels do not say otherwise. The annotation
    /// then speaks for those of the flavor's nodes whose own labels do not.
    pub(super) fn has_declared_acceptable_gpus(&self, flavor: &Candidate<'_>) -> bool {
        let (gpus, Some(filter)) = (&flavor.machines.gpus, self.gpu_baseline.filter) else { return false };
        let declared = gpus.declared.map(|declared| gpus.by_labels.map_or(declared, |told| declared.refined(told)));
        declared.is_some_and(|declared| !declared.is_empty() && declared.is_subset(filter.accepts))
    }

    /// Whether the flavor gets a term of its own, which repeats its labels. That can stop GKE or Karpenter from serving
    /// any flavor, so beside those two it is written only for a Node that is seen to need it.
    fn needs_term_for_declared_gpus(&self, flavor: &Candidate<'_>) -> bool {
        let accepts = self.gpu_baseline.filter.map_or(Gpus::NONE, |filter| filter.accepts);
        let is_unclear =
            |node: &GpuNodes| !node.gpus.is_subset(accepts) && node.gpus.intersects(accepts | Gpus::UNKNOWN);
        self.has_declared_acceptable_gpus(flavor)
            && (!self.labels_may_stop_provisioner(flavor) || flavor.machines.gpus.nodes.iter().any(is_unclear))
    }

    /// Whether `terms` keep the pods to GPUs that meet the GPU baseline, if there is one. This never rests on today's
    /// Nodes, since two replicas may see different ones.
    pub fn keeps_to_acceptable_gpus(&self, terms: &[Term], catalog: &Catalog) -> bool {
        let Some(filter) = self.gpu_baseline.filter else { return true };
        let is_sound = |requirements: &[Requirement]| {
            let forbids =
                |key: &str| requirements.iter().any(|one| one.key == key && one.operator == Operator::DoesNotExist);
            let lists_acceptable = |key: &str| {
                let values = racks::possible_values(requirements, key);
                values
                    .is_some_and(|values| values.iter().all(|value| catalog.label_ensures(key, value, filter.accepts)))
                    && (key != GKE_ACCELERATOR_LABEL || GKE_SLICE_LABELS.into_iter().all(forbids))
            };
            GPU_NAMING_LABELS.into_iter().any(lists_acceptable)
                || super::affinity_check::is_contradictory(requirements)
                || self.selects_flavor(requirements, |flavor| self.has_declared_acceptable_gpus(flavor))
        };
        match terms {
            [] => is_sound(&[]),
            _ => terms.iter().filter(|term| !term.is_empty()).all(|term| is_sound(&term.match_expressions)),
        }
    }

    /// Whether `terms` admit one of today's Nodes whose GPUs are known to fail the GPU baseline, as a shared one does.
    pub(super) fn admits_unacceptable_gpu_node(&self, terms: &[Term]) -> bool {
        let Some(filter) = self.gpu_baseline.filter else { return false };
        let may_admit = |node: &GpuNodes, term: &Term| {
            let is_about_gpus = |one: &&Requirement| {
                node.labels.get(&one.key).is_some() || GPU_NAMING_LABELS.contains(&one.key.as_str())
            };
            term.match_expressions.iter().filter(is_about_gpus).all(|requirement| requirement.matches(&node.labels))
        };
        let mut unacceptable = self.all_nodes.gpus.nodes.iter().filter(|node| node.gpus.is_subset(filter.below));
        unacceptable.any(|node| terms.is_empty() || terms.iter().any(|term| may_admit(node, term)))
    }
}
