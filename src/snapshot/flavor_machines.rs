//! Which machines a ResourceFlavor stands for.
//!
//! The first of these that applies gives the answer: the flavor's `instance-families` annotation; a MachineFamily
//! whose selector is among the flavor's node labels; a node label that names a family or type; the ComputeClass, or
//! the NodePools and Nodes, that fit the flavor's labels; and whatever else the labels say, such as an architecture.

use std::sync::Arc;

use super::compute_class::{ClassMachines, ComputeClass};
use super::newer_cpus::{self, NewerCpus};
use super::node::{NodeClass, NodeClasses};
use super::node_pool::{NodePool, is_karpenter_label, is_kubernetes_label};
use super::profile::SpeedSpread;
use super::{FlavorGpus, Profile, Racks};
use crate::catalog::{
    BaselineMatch, Capacity, Catalog, Cloud, Clouds, DiscoveredCpu, Family, InvalidValue, MachineFilter, Machines,
    Platform, TYPE_LABEL, pins_machine,
};
use crate::k8s::{Labels, Name, Operator, Requirement, Taint, annotation};
use crate::kueue::ResourceFlavor;

/// Where the knowledge of a flavor's machines comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MachineSource {
    Annotation,
    /// A MachineFamily selects every node with the flavor's labels.
    Selector,
    Labels,
    /// The NodePools that can launch nodes with the flavor's labels, together with any Nodes that carry them.
    NodePools,
    /// The ComputeClass that the flavor's labels select, together with any Nodes that carry them.
    ComputeClass,
    Nodes,
    #[default]
    Nothing,
}

/// What is known of the machines on which a flavor's pods run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FlavorMachines {
    /// Where `known` comes from.
    pub source: MachineSource,
    /// The best estimate of the flavor's machines. None if nothing is known.
    pub known: Option<Machines>,
    /// A set outside which the flavor can have no machine, if one is known. Only this set may lead to a denial or to a
    /// shorter list in a pod's affinity, because Nodes show what runs now and not what could be launched.
    pub upper_bound: Option<Machines>,
    /// The platform whose family label all of the flavor's nodes carry, if there is one.
    pub family_label: Option<Platform>,
    /// The instance types, named by the flavor's label or by its Nodes, for which the catalog has no row or no score.
    pub other_types: Vec<Name>,
    /// The clouds that the flavor's machines are in, as far as is known.
    pub clouds: Clouds,
    /// The NodePools that can launch nodes with the flavor's labels, in order of name.
    pub pools: Vec<MatchingPool>,
    /// The capacity type that all of those pools keep to, if the flavor has no Node from elsewhere.
    pub pool_capacity: Option<Capacity>,
    pub spread: Option<SpeedSpread>,
    pub racks: Racks,
    pub newer_cpus: NewerCpus,
    pub gpus: FlavorGpus,
    pub profile: Profile,
}

impl FlavorMachines {
    /// The value to use for a flavor that does not exist.
    pub fn nothing() -> &'static Self {
        static NOTHING: std::sync::LazyLock<FlavorMachines> = std::sync::LazyLock::new(FlavorMachines::default);
        &NOTHING
    }

    pub fn baseline_match(&self, filter: &MachineFilter) -> BaselineMatch {
        let Some(known) = &self.known else { return self.match_with_flags(BaselineMatch::Unknown, filter) };
        if self.newer_cpus.accepted_by(filter).next().is_none() {
            return self.match_with_flags(filter.baseline_match(known), filter);
        }
        let mut failing = known.clone();
        failing.remove(&filter.accepts);
        let accepted = self.newer_cpus.on_every_node.iter().filter(|newer| filter.accepts_newer(newer));
        accepted.for_each(|newer| failing.remove(&newer.machines));
        if failing.is_empty() { BaselineMatch::Acceptable } else { BaselineMatch::Mixed }
    }

    /// Corrects how the flavor's classes of machine compare with `filter`, by the flags that its Nodes show.
    fn match_with_flags(&self, by_class: BaselineMatch, filter: &MachineFilter) -> BaselineMatch {
        // A node may hide a feature that its design has, or show one although its design is not known. It may also
        // contradict the flavor's annotation, which then speaks for none of the flavor's nodes.
        let passes_by_flags = !filter.asks_for_speed
            && self.source != MachineSource::Annotation
            && self.racks.discovered.iter().any(|nodes| nodes.flags.contains(filter.features));
        match by_class {
            BaselineMatch::Acceptable if self.racks.show_failure(filter) => BaselineMatch::Mixed,
            BaselineMatch::Below | BaselineMatch::Unknown if passes_by_flags => BaselineMatch::Mixed,
            _ => by_class,
        }
    }

    /// Whether every machine that the flavor could ever have fails `filter`.
    pub fn certainly_below(&self, filter: &MachineFilter) -> bool {
        self.upper_bound.as_ref().is_some_and(|upper_bound| filter.baseline_match(upper_bound) == BaselineMatch::Below)
            && self.newer_cpus.accepted_by(filter).next().is_none()
    }
}

/// The clouds and platforms that the labels of some flavors, Nodes or NodePools point to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlatformHints {
    pub clouds: Clouds,
    /// For each of [`Platform::LABELLING`], whether any of the objects points to it.
    platforms: [bool; Platform::LABELLING.len()],
}

impl PlatformHints {
    pub(super) fn of_platform(platform: Option<Platform>) -> Self {
        let clouds = platform.and_then(Platform::cloud).into_iter().collect();
        Self { clouds, platforms: Platform::LABELLING.map(|known| Some(known) == platform) }
    }

    pub(super) fn of_flavor(flavor: &ResourceFlavor, catalog: &Catalog) -> Self {
        let labels = &flavor.spec.node_labels;
        let annotated = catalog.names_in(flavor.metadata.annotation(annotation::INSTANCE_FAMILIES).unwrap_or_default());
        let annotated = annotated.filter_map(|name| catalog.lookup(name, Clouds::default()).ok());
        let machines = annotated.chain(labels.value(TYPE_LABEL).and_then(|name| catalog.machine(name)));
        let clouds =
            machines.map(|machine| machine.family.cloud).chain(labels.keys().filter_map(|key| Cloud::of_label(key)));
        Self { clouds: clouds.collect(), ..Self::of_platform(labels.keys().find_map(|key| Platform::of_label(key))) }
    }

    pub(super) fn of_node(class: &NodeClass, catalog: &Catalog) -> Self {
        let machine = class.machine(catalog);
        let clouds = class.clouds.union(machine.map(|machine| machine.family.cloud).into_iter().collect());
        Self { clouds, ..Self::of_platform(class.platform()) }
    }

    pub(super) fn and(self, other: Self) -> Self {
        let platforms = std::array::from_fn(|index| self.platforms[index] || other.platforms[index]);
        Self { clouds: self.clouds.union(other.clouds), platforms }
    }

    /// The platform that the objects point to, if there is exactly one.
    pub fn platform(self) -> Option<Platform> {
        let seen = Platform::LABELLING.into_iter().zip(self.platforms).filter(|(_, seen)| *seen);
        common_platform(seen.map(|(platform, _)| Some(platform)))
    }
}

/// The platform that every item names. None if there are no items, if they differ, or if one names no platform.
fn common_platform(mut platforms: impl Iterator<Item = Option<Platform>>) -> Option<Platform> {
    let first = platforms.next()??;
    platforms.all(|other| other == Some(first)).then_some(first)
}

/// The machines that a flavor's `instance-families` annotation names, if it has one.
pub fn annotated_machines(
    flavor: &ResourceFlavor,
    catalog: &Catalog,
    clouds: Clouds,
) -> Option<Result<Machines, InvalidValue>> {
    let names = catalog.names_in(flavor.metadata.annotation(annotation::INSTANCE_FAMILIES)?);
    let mut machines = Machines::none(catalog);
    for name in names {
        match catalog.lookup_cpu(name, clouds) {
            Ok(machine) if machine.size.is_some() => machines.insert(Some(machine)),
            Ok(machine) => machines.insert_family(machine.family),
            Err(error) => return Some(Err(error)),
        }
    }
    let help = "list the families that run behind this flavor, such as m5,m5a, or remove the annotation".to_owned();
    if machines.is_empty() {
        return Some(Err(InvalidValue { problem: "no family is named".to_owned(), help }));
    }
    Some(Ok(machines))
}

/// Works out a flavor's machines from the flavor and from what is known of the cluster around it.
pub(super) struct MachineResolver<'a> {
    pub catalog: &'a Catalog,
    /// The platform that the admin gave with `--platform`.
    pub platform: Option<Platform>,
    pub hints: PlatformHints,
    /// The ComputeClass that the flavor's labels select.
    pub compute_class: Option<&'a ComputeClass>,
    /// Whether GKE creates node pools. It creates none for a pod that asks for a label of Node Feature Discovery.
    pub gke_creates_pools: bool,
    /// The classes of the Nodes that carry the flavor's labels.
    pub nodes: &'a NodeClasses,
}

/// A NodePool that can launch nodes with a flavor's labels, and the machines on which it can.
pub type MatchingPool = (Arc<NodePool>, Machines);

/// The machines that were found for a flavor. Each field becomes the [`FlavorMachines`] field of the same name.
struct FoundMachines {
    source: MachineSource,
    known: Option<Machines>,
    upper_bound: Option<Machines>,
}

impl FoundMachines {
    /// For a source that names every machine that the flavor can have.
    fn exactly(source: MachineSource, machines: Machines) -> Self {
        Self { source, known: Some(machines.clone()), upper_bound: Some(machines) }
    }

    /// For a flavor of which only the labels tell anything. `by_labels` is None if they do not describe machines.
    fn from_labels(by_labels: Option<Machines>) -> Self {
        match by_labels {
            Some(machines) => Self::exactly(MachineSource::Labels, machines),
            None => Self { source: MachineSource::Nothing, known: None, upper_bound: None },
        }
    }
}

impl MachineResolver<'_> {
    pub fn resolve(&self, flavor: &ResourceFlavor, pools: Vec<MatchingPool>) -> FlavorMachines {
        let (catalog, labels) = (self.catalog, &flavor.spec.node_labels);
        let clouds = PlatformHints::of_flavor(flavor, catalog).clouds.or(self.hints.clouds);
        let by_labels = catalog.selected_by(&labels.requirements(), false);
        let cpu_by_labels = DiscoveredCpu::of_labels(labels).filter(|_| clouds.is_empty());
        let class = self.compute_class.map(|class| class.machines_for(labels, catalog));

        let found = if let Some(Ok(annotated)) = annotated_machines(flavor, catalog, clouds) {
            // Labels that also describe machines narrow the annotation, unless the two have no machine in common.
            let narrowed = by_labels.map(|labelled| labelled.and(&annotated)).filter(|both| !both.is_empty());
            FoundMachines::exactly(MachineSource::Annotation, narrowed.unwrap_or(annotated))
        } else if let Some(family) = catalog.family_selecting(labels) {
            self.selected(family, labels)
        } else if labels.keys().any(|key| pins_machine(key)) {
            self.pinned(by_labels)
        } else if let Some(design) =
            cpu_by_labels.as_ref().and_then(|cpu| cpu.certain_design(catalog)).filter(|_| self.nodes.is_empty())
        {
            let mut machines = Machines::none(catalog);
            machines.insert_family(design);
            FoundMachines { source: MachineSource::Labels, known: Some(machines), upper_bound: None }
        } else if let Some(found) = class.as_ref().and_then(|class| self.of_class(class)) {
            found
        } else {
            self.discover(labels, by_labels.map(|machines| self.typical(machines, clouds)), &pools)
        };

        let newer_cpus = self.newer_cpus(labels, found.known.as_ref(), class.as_ref());
        let machines = FlavorMachines {
            profile: Profile::new(flavor, found.source, found.known.as_ref(), &newer_cpus, catalog),
            pool_capacity: self.pool_capacity(&pools),
            spread: SpeedSpread::of(&self.within_reach(flavor, &found, &pools), &newer_cpus, catalog),
            newer_cpus,
            source: found.source,
            known: found.known,
            upper_bound: found.upper_bound,
            family_label: self.family_label(labels, &pools),
            other_types: self.other_types(labels),
            clouds,
            pools,
            racks: Racks::of(self.nodes, cpu_by_labels.as_ref(), catalog),
            gpus: FlavorGpus::default(),
        };
        FlavorMachines { gpus: FlavorGpus::of(flavor, &machines, class.as_ref(), self.nodes, catalog), ..machines }
    }

    fn pool_capacity(&self, pools: &[MatchingPool]) -> Option<Capacity> {
        let capacity = pools.first()?.0.capacity()?;
        let is_common = pools.iter().all(|(pool, _)| pool.capacity() == Some(capacity));
        (is_common && self.nodes.iter().all(|class| class.from_karpenter)).then_some(capacity)
    }

    /// The machines that a job of the flavor may get with no toleration of its own, as far as the flavor's annotation,
    /// ComputeClass, Nodes or pools name them.
    fn within_reach(&self, flavor: &ResourceFlavor, found: &FoundMachines, pools: &[MatchingPool]) -> Machines {
        if let (MachineSource::Annotation | MachineSource::ComputeClass, Some(known)) = (found.source, &found.known) {
            return known.clone();
        }
        let is_tolerated = |taint: &Taint| flavor.spec.tolerations.iter().any(|one| one.tolerates(taint));
        let is_open = |taints: &[Taint]| taints.iter().all(|taint| !taint.blocks() || is_tolerated(taint));
        let open_pools: Vec<_> = pools.iter().filter(|(pool, _)| is_open(&pool.taints)).cloned().collect();
        let mut machines = self.machines_of_pools(&open_pools);
        for class in self.nodes.iter().filter(|class| is_open(&class.taints)) {
            class.add_machine_to(&mut machines, self.catalog);
        }
        machines
    }

    /// The machines of a flavor that names a family or a type. If the catalog lacks that, the Nodes may tell their CPU.
    fn pinned(&self, by_labels: Option<Machines>) -> FoundMachines {
        let is_known = |machines: &Machines| machines.families(self.catalog).next().is_some();
        let of_nodes = self.machines_of_nodes();
        if !by_labels.as_ref().is_some_and(is_known) && is_known(&of_nodes) {
            return FoundMachines { source: MachineSource::Nodes, known: Some(of_nodes), upper_bound: None };
        }
        FoundMachines::from_labels(by_labels)
    }

    /// The machines of a flavor that selects a ComputeClass. None if the class leaves them open, and no Node shows
    /// them.
    fn of_class(&self, class: &ClassMachines) -> Option<FoundMachines> {
        if class.priorities.is_empty() || (!class.is_complete && self.nodes.is_empty()) {
            return None;
        }
        let mut machines = self.machines_of_nodes();
        machines.add(&class.machines);
        let upper_bound = class.is_complete.then(|| machines.clone());
        Some(FoundMachines { source: MachineSource::ComputeClass, known: Some(machines), upper_bound })
    }

    fn newer_cpus(&self, labels: &Labels, known: Option<&Machines>, class: Option<&ClassMachines>) -> NewerCpus {
        let catalog = self.catalog;
        let everything = Machines::all(catalog);
        let on_every_node = newer_cpus::asked_for(&labels.requirements(), known.unwrap_or(&everything), catalog);
        let mut all = NewerCpus { on_every_node, on_some_nodes: Vec::new() };
        for (requirements, machines) in class.iter().flat_map(|class| &class.priorities) {
            all.add_for_some_nodes(newer_cpus::asked_for(requirements, machines, catalog));
        }
        for nodes in self.nodes.iter() {
            all.add_for_some_nodes(newer_cpus::of_nodes(nodes, !self.gke_creates_pools, catalog));
        }
        // A second sign of what the flavor's own labels say would only lengthen the affinity.
        let NewerCpus { on_every_node, on_some_nodes } = &mut all;
        on_some_nodes.retain(|newer| !on_every_node.iter().any(|certain| certain.covers(newer)));
        all
    }

    /// The machines of a flavor whose labels include the selector of `family`. A selector that comes before that one
    /// may still claim some of the flavor's nodes.
    fn selected(&self, family: &Family, labels: &Labels) -> FoundMachines {
        let agrees =
            |other: &&Family| other.selector.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value));
        let mut possible = Machines::none(self.catalog);
        for family in self.catalog.families_selecting_before(Some(family)).filter(agrees).chain([family]) {
            possible.insert_family(family);
        }
        let known = if self.nodes.is_empty() { possible.clone() } else { self.machines_of_nodes() };
        FoundMachines { source: MachineSource::Selector, known: Some(known), upper_bound: Some(possible) }
    }

    /// Finds the machines of a flavor that names no family or type. `by_labels` holds the machines that its labels
    /// allow, if they describe any, as a label for an architecture or a generation does.
    fn discover(&self, labels: &Labels, by_labels: Option<Machines>, pools: &[MatchingPool]) -> FoundMachines {
        if !pools.is_empty() {
            let mut machines = self.machines_of_nodes();
            machines.add(&self.machines_of_pools(pools));
            return if self.has_only_pool_nodes(labels) {
                FoundMachines::exactly(MachineSource::NodePools, machines)
            } else {
                FoundMachines { source: MachineSource::NodePools, known: Some(machines), upper_bound: by_labels }
            };
        }
        // If the labels only describe machines, any such machine may join the cluster, and the present Nodes tell
        // nothing more. The Nodes are the better guide if the labels describe no machine, or if one of them selects a
        // particular group of nodes.
        let selects_a_group = labels.keys().any(|key| !is_kubernetes_label(key) && !is_karpenter_label(key));
        if !self.nodes.is_empty() && (by_labels.is_none() || selects_a_group) {
            let known = Some(self.machines_of_nodes());
            return FoundMachines { source: MachineSource::Nodes, known, upper_bound: by_labels };
        }
        FoundMachines::from_labels(by_labels)
    }

    /// The machines of the flavor's present Nodes.
    fn machines_of_nodes(&self) -> Machines {
        let mut machines = Machines::none(self.catalog);
        self.nodes.iter().for_each(|class| class.add_machine_to(&mut machines, self.catalog));
        machines
    }

    /// The machines that `pools` can launch. A pool that lists its families or types counts with all of them, scored or
    /// not. Any other pool counts with its typical machines.
    fn machines_of_pools(&self, pools: &[MatchingPool]) -> Machines {
        let lists_machines =
            |requirement: &Requirement| requirement.operator == Operator::In && pins_machine(&requirement.key);
        let mut all = Machines::none(self.catalog);
        for (pool, machines) in pools {
            if pool.requirements.iter().any(lists_machines) {
                all.add(machines);
            } else {
                all.add(&self.typical(machines.clone(), Clouds::default()));
            }
        }
        all
    }

    /// Whether every node with `labels` comes from a NodePool. That holds only if no managed node group could carry the
    /// same labels, even one that is scaled to zero: one label must be Karpenter's or a custom one that the pools
    /// define, and every present Node must carry Karpenter's pool label or a family label.
    fn has_only_pool_nodes(&self, labels: &Labels) -> bool {
        let is_custom_label = |key: &Name| !is_kubernetes_label(key) && Cloud::of_label(key).is_none();
        labels.keys().any(|key| is_karpenter_label(key) || is_custom_label(key))
            && self.nodes.iter().all(|class| class.from_karpenter || class.family.is_some())
    }

    /// Cuts a broad selection down to the families in `clouds` that are measured or burstable, unless none would be
    /// left. Otherwise one unscored family would put a whole generation or architecture in an unknown class.
    fn typical(&self, machines: Machines, clouds: Clouds) -> Machines {
        let measured = Machines::of_families(self.catalog, |family| {
            clouds.may_have(family.cloud)
                && (family.score.is_some() || family.burstable)
                && !family.is_scored_by_design()
        });
        if machines.intersects(&measured) { machines.and(&measured) } else { machines }
    }

    /// Works out [`FlavorMachines::other_types`], sorted and without repeats.
    fn other_types(&self, labels: &Labels) -> Vec<Name> {
        let is_scored = |name: &Name| self.catalog.listed_type(name).is_some_and(|(family, _)| family.score.is_some());
        let types = self.nodes.iter().filter_map(|class| class.instance_type.as_ref()).chain(labels.get(TYPE_LABEL));
        let mut others: Vec<Name> = types.filter(|name| !is_scored(name)).cloned().collect();
        others.sort();
        others.dedup();
        others
    }

    /// The platform whose family label every node of the flavor carries, so that a pod's affinity can list families.
    ///
    /// The platform is taken from the flavor's labels, else from `--platform`, else from the flavor's pools and Nodes,
    /// else from the rest of the cluster. Whichever it is, every present Node must agree.
    fn family_label(&self, labels: &Labels, pools: &[MatchingPool]) -> Option<Platform> {
        if self.platform == Some(Platform::Generic) {
            return None;
        }
        let by_label = labels.keys().find_map(|key| Platform::of_label(key));
        if by_label.is_none() && labels.keys().any(|key| Platform::marks_node_group(key)) {
            return None;
        }
        // A Node with neither a family label nor a type label matches neither kind of list, so it is left out.
        let node_platforms = || {
            let labelled = self.nodes.iter().filter(|class| class.family.is_some() || class.instance_type.is_some());
            labelled.map(NodeClass::platform)
        };
        let by_pools_and_nodes =
            || common_platform(pools.iter().map(|(pool, _)| pool.platform).chain(node_platforms()));
        // GKE puts its family label on all of its own nodes, and the other platforms only on those that Karpenter
        // launches. So the cluster's platform speaks for a flavor only if the flavor selects that kind of node.
        let selects_karpenter = labels.keys().any(|key| is_karpenter_label(key));
        let by_cluster = self.hints.platform().filter(|platform| match platform {
            Platform::Gke => !selects_karpenter,
            _ => selects_karpenter,
        });
        let platform = by_label.or(self.platform).or_else(by_pools_and_nodes).or(by_cluster)?;
        node_platforms().all(|carried| carried == Some(platform)).then_some(platform)
    }
}
