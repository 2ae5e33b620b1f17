//! What runs behind a flavor: from its annotation, else its labels, else the NodePools and Nodes that fit them.

use std::sync::Arc;

use super::Profile;
use super::node::{NodeClass, NodeClasses};
use super::node_pool::{NodePool, is_karpenter_label, is_kubernetes_label};
use crate::catalog::{
    BaselineMatch, Catalog, Cloud, Clouds, InvalidValue, MachineFilter, Machines, Platform, TYPE_LABEL, pins_machine,
};
use crate::k8s::{Labels, Name, Operator, Requirement, annotation, items};
use crate::kueue::ResourceFlavor;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MachineSource {
    Annotation,
    Labels,
    /// Together with any Nodes.
    NodePools,
    Nodes,
    #[default]
    Nothing,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FlavorMachines {
    /// Where `known` comes from.
    pub source: MachineSource,
    /// The best that we know. None if nothing is.
    pub known: Option<Machines>,
    /// It has no machine outside this set. Only this may lead to a denial or to a shorter list: Nodes show what
    /// runs now, not what can.
    pub upper_bound: Option<Machines>,
    /// The platform whose family label all of its nodes carry.
    pub family_label: Option<Platform>,
    /// Instance types on its label or its nodes that the catalog has no row or no score for.
    pub other_types: Vec<Name>,
    /// Where its machines are, as far as is known.
    pub clouds: Clouds,
    pub profile: Profile,
}

impl FlavorMachines {
    /// For a flavor that does not exist.
    pub fn nothing() -> &'static Self {
        static NOTHING: std::sync::LazyLock<FlavorMachines> = std::sync::LazyLock::new(FlavorMachines::default);
        &NOTHING
    }

    pub fn baseline_match(&self, filter: &MachineFilter) -> BaselineMatch {
        self.known.as_ref().map_or(BaselineMatch::Unknown, |machines| filter.baseline_match(machines))
    }

    /// Whether every machine that it could ever have is below.
    pub fn certainly_below(&self, filter: &MachineFilter) -> bool {
        self.upper_bound.as_ref().is_some_and(|upper_bound| filter.baseline_match(upper_bound) == BaselineMatch::Below)
    }
}

/// The clouds and platforms that have left a trace in some objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PlatformHints {
    pub clouds: Clouds,
    platforms: [bool; Platform::LABELLING.len()],
}

impl PlatformHints {
    pub(super) fn of_platform(platform: Option<Platform>) -> Self {
        let clouds = platform.and_then(Platform::cloud).into_iter().collect();
        Self { clouds, platforms: Platform::LABELLING.map(|known| Some(known) == platform) }
    }

    pub(super) fn of_flavor(flavor: &ResourceFlavor, catalog: &Catalog) -> Self {
        let labels = &flavor.spec.node_labels;
        let annotated = items(flavor.metadata.annotation(annotation::INSTANCE_FAMILIES).unwrap_or_default());
        let annotated = annotated.filter_map(|name| catalog.lookup(name, Clouds::default()).ok());
        let machines = annotated.chain(labels.value(TYPE_LABEL).and_then(|name| catalog.machine(name)));
        let clouds =
            machines.map(|machine| machine.family.cloud).chain(labels.keys().filter_map(|key| Cloud::of_label(key)));
        Self { clouds: clouds.collect(), ..Self::of_platform(labels.keys().find_map(|key| Platform::of_label(key))) }
    }

    pub(super) fn of_node(class: &NodeClass, catalog: &Catalog) -> Self {
        let machine = class.instance_type.as_ref().and_then(|name| catalog.machine(name));
        let clouds = class.clouds.union(machine.map(|machine| machine.family.cloud).into_iter().collect());
        Self { clouds, ..Self::of_platform(class.family.as_ref().map(|(platform, _)| *platform)) }
    }

    pub(super) fn and(self, other: Self) -> Self {
        let platforms = std::array::from_fn(|index| self.platforms[index] || other.platforms[index]);
        Self { clouds: self.clouds.union(other.clouds), platforms }
    }

    /// The platform, if just one has left a trace.
    pub fn platform(self) -> Option<Platform> {
        sole(
            Platform::LABELLING
                .into_iter()
                .zip(self.platforms)
                .filter(|(_, seen)| *seen)
                .map(|(platform, _)| Some(platform)),
        )
    }
}

/// The one platform that all of `platforms` are, if there are any.
fn sole(mut platforms: impl Iterator<Item = Option<Platform>>) -> Option<Platform> {
    let first = platforms.next()??;
    platforms.all(|other| other == Some(first)).then_some(first)
}

/// The machines that a flavor's `instance-families` annotation names, if it has one.
pub fn annotated_machines(
    flavor: &ResourceFlavor,
    catalog: &Catalog,
    clouds: Clouds,
) -> Option<Result<Machines, InvalidValue>> {
    let names = items(flavor.metadata.annotation(annotation::INSTANCE_FAMILIES)?);
    let mut machines = Machines::none(catalog);
    for name in names {
        match catalog.lookup(name, clouds) {
            Ok(machine) if machine.size.is_some() => machines.insert(Some(machine)),
            Ok(machine) => machines.insert_family(machine.family),
            Err(error) => return Some(Err(error)),
        }
    }
    let help = "list the families that run behind this flavor, such as m5,m5a, or remove the annotation".to_owned();
    Some(if machines.is_empty() {
        Err(InvalidValue { problem: "no family is named".to_owned(), help })
    } else {
        Ok(machines)
    })
}

/// All that is known beside a flavor itself.
pub(super) struct MachineResolver<'a> {
    pub catalog: &'a Catalog,
    /// From `--platform`.
    pub platform: Option<Platform>,
    pub hints: PlatformHints,
    pub pools: &'a [Arc<NodePool>],
    /// Those that carry the flavor's labels.
    pub nodes: &'a NodeClasses,
}

impl MachineResolver<'_> {
    pub fn resolve(&self, flavor: &ResourceFlavor) -> FlavorMachines {
        let (catalog, labels) = (self.catalog, &flavor.spec.node_labels);
        let clouds = PlatformHints::of_flavor(flavor, catalog).clouds.or(self.hints.clouds);
        let pools: Vec<(&NodePool, Machines)> =
            self.pools.iter().filter_map(|pool| Some((&**pool, pool.machines_for(labels, catalog)?))).collect();
        let by_labels = catalog.selected_by(&labels.requirements(), false);

        let (source, machines, upper_bound) = if let Some(Ok(annotated)) = annotated_machines(flavor, catalog, clouds) {
            // Labels that name machines too can only leave fewer.
            let narrowed = by_labels.map(|labelled| labelled.and(&annotated)).filter(|both| !both.is_empty());
            let machines = narrowed.unwrap_or(annotated);
            (MachineSource::Annotation, Some(machines.clone()), Some(machines))
        } else if labels.keys().any(|key| pins_machine(key)) {
            (MachineSource::Labels, by_labels.clone(), by_labels)
        } else {
            self.discover(labels, by_labels.map(|machines| self.typical(machines, clouds)), &pools)
        };

        let types = self.nodes.iter().filter_map(|class| class.instance_type.as_ref()).chain(labels.get(TYPE_LABEL));
        let is_scored = |name: &Name| catalog.listed_type(name).is_some_and(|(family, _)| family.score.is_some());
        let mut other_types: Vec<Name> = types.filter(|name| !is_scored(name)).cloned().collect();
        other_types.sort();
        other_types.dedup();
        let profile = Profile::new(flavor, source, machines.as_ref(), catalog);
        FlavorMachines {
            source,
            known: machines,
            upper_bound,
            family_label: self.family_label(labels, &pools),
            other_types,
            clouds,
            profile,
        }
    }

    fn discover(
        &self,
        labels: &Labels,
        by_labels: Option<Machines>,
        pools: &[(&NodePool, Machines)],
    ) -> (MachineSource, Option<Machines>, Option<Machines>) {
        let mut found = Machines::none(self.catalog);
        for class in self.nodes.iter() {
            let family =
                class.family.as_ref().and_then(|(platform, name)| self.catalog.family(platform.cloud()?, name));
            match (class.instance_type.as_ref().and_then(|name| self.catalog.machine(name)), family) {
                (None, Some(family)) => found.insert_family(family),
                (machine, _) => found.insert(machine),
            }
        }
        for (pool, machines) in pools {
            // A family that the pool names is meant, scored or not.
            let names =
                |requirement: &Requirement| requirement.operator == Operator::In && pins_machine(&requirement.key);
            let named = pool.requirements.iter().any(names);
            found.add(&if named { machines.clone() } else { self.typical(machines.clone(), Clouds::default()) });
        }

        // Pools are the whole story only if no node group could carry the same labels, even one scaled to zero.
        let named_by_pool = |key: &Name| !is_kubernetes_label(key) && Cloud::of_label(key).is_none();
        let pools_alone = labels.keys().any(|key| is_karpenter_label(key) || named_by_pool(key))
            && self.nodes.iter().all(|class| class.from_karpenter || class.family.is_some());
        // Beside labels that describe machines, today's nodes add something only if another label picks out a group.
        let names_a_group = labels.keys().any(|key| !is_kubernetes_label(key) && !is_karpenter_label(key));
        match (pools.is_empty(), self.nodes.is_empty()) {
            (false, _) if pools_alone => (MachineSource::NodePools, Some(found.clone()), Some(found)),
            (false, _) => (MachineSource::NodePools, Some(found), by_labels),
            (true, false) if by_labels.is_none() || names_a_group => (MachineSource::Nodes, Some(found), by_labels),
            _ => (
                if by_labels.is_some() { MachineSource::Labels } else { MachineSource::Nothing },
                by_labels.clone(),
                by_labels,
            ),
        }
    }

    /// Leaves out of a broad selection what is in other clouds or has never been measured, unless that is all there is.
    /// Otherwise one unscored family would make a whole generation or architecture unknown.
    fn typical(&self, machines: Machines, clouds: Clouds) -> Machines {
        let measured = Machines::of_families(self.catalog, |family| {
            clouds.may_have(family.cloud) && (family.score.is_some() || family.burstable)
        });
        if machines.intersects(&measured) { machines.and(&measured) } else { machines }
    }

    fn family_label(&self, labels: &Labels, pools: &[(&NodePool, Machines)]) -> Option<Platform> {
        if self.platform == Some(Platform::Generic) {
            return None;
        }
        let by_label = labels.keys().find_map(|key| Platform::of_label(key));
        if by_label.is_none() && labels.keys().any(|key| Platform::marks_node_group(key)) {
            return None;
        }
        // A node with neither label can be on no list, so it has no say in which is used.
        let seen = || {
            let listable = self.nodes.iter().filter(|class| class.family.is_some() || class.instance_type.is_some());
            listable.map(|class| class.family.as_ref().map(|(platform, _)| *platform))
        };
        let karpenter_only = labels.keys().any(|key| is_karpenter_label(key));
        let by_cluster = self.hints.platform().filter(|platform| (*platform == Platform::Gke) != karpenter_only);
        let found = || sole(pools.iter().map(|(pool, _)| pool.platform).chain(seen()));
        let platform = by_label.or(self.platform).or_else(found).or(by_cluster)?;
        seen().all(|carried| carried == Some(platform)).then_some(platform)
    }
}
