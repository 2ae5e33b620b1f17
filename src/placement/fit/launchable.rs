//! Trying a pod on nodes that do not exist yet, of which the catalog gives the machines.

use super::room::{self, Room, Sizing};
use super::{Obstacle, Trial};
use crate::catalog::{Cloud, Machines, describes_machine, pins_machine};
use crate::k8s::{Labels, Operator, Requirement, Taint};
use crate::placement::Candidate;
use crate::snapshot::{Flavor, MachineSource, Node, NodePool};
use crate::workload::PodSet;

/// What is known of a future node apart from its machine.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Pool(&'a NodePool),
    /// It will have the taints and labels of this Node, on another machine of the same family.
    Like(&'a Node),
    Unknown,
}

impl<'a> Origin<'a> {
    fn taints(self) -> &'a [Taint] {
        match self {
            Self::Pool(pool) => &pool.taints,
            Self::Like(node) => &node.class.taints,
            Self::Unknown => &[],
        }
    }
}

impl Trial<'_> {
    /// Whether a NodePool or a ComputeClass could launch a node that fits, or `instance-families` declares one.
    pub(super) fn fits_a_launch(&mut self) -> bool {
        let (fit, flavors) = (self.fit, self.flavors);
        let Some((first, others)) = flavors.split_first() else { return false };
        for (pool, machines) in &fit.machines(first).pools {
            let narrow = |machines: Machines, other: &&Flavor| {
                let theirs = &fit.machines(other).pools;
                let found = theirs.binary_search_by(|(one, _)| one.metadata.name.cmp(&pool.metadata.name)).ok()?;
                Some(machines.and(&theirs[found].1))
            };
            if others.iter().try_fold(machines.clone(), narrow).is_some_and(|all| self.fits(&all, Origin::Pool(pool))) {
                return true;
            }
        }
        if flavors.iter().any(|flavor| fit.machines(flavor).source == MachineSource::ComputeClass) {
            let of_class = fit.common_machines(flavors, |machines| match machines.source {
                MachineSource::ComputeClass => machines.known.as_ref(),
                _ => machines.upper_bound.as_ref(),
            });
            return of_class.is_some_and(|machines| self.fits_unseen(&machines));
        }
        let mut declaring = flavors.iter().filter(|flavor| fit.machines(flavor).source == MachineSource::Annotation);
        declaring.any(|flavor| self.fits_declared(flavor))
    }

    /// Whether one of `machines` fits, on a node of which nothing else is known.
    pub(super) fn fits_unseen(&mut self, machines: &Machines) -> bool {
        self.fits(machines, Origin::Unknown)
    }

    /// Tries the machines that a flavor declares and of which it has no Node or pool, since those have been tried.
    fn fits_declared(&mut self, flavor: &Flavor) -> bool {
        let (fit, catalog) = (self.fit, self.fit.cluster.catalog());
        // Where no Node tells its type, the annotation is there to describe those Nodes.
        if fit.has_nodes(flavor) && flavor.nodes.iter().all(|class| class.instance_type.is_none()) {
            return false;
        }
        let Some(mut untried) = fit.common_machines(self.flavors, |machines| machines.profile.declared.as_ref()) else {
            return true;
        };
        fit.machines(flavor).pools.iter().for_each(|(_, launchable)| untried.remove(launchable));
        let mut present = Machines::none(catalog);
        flavor.nodes.iter().for_each(|class| present.insert(class.machine(catalog)));
        untried.remove(&present);

        let mut of_present_families = Machines::none(catalog);
        for (class, mut nodes) in flavor.nodes.with_nodes() {
            let Some(family) = class.machine(catalog).map(|machine| machine.family) else { continue };
            let mut other_sizes = Machines::none(catalog);
            other_sizes.insert_family(family);
            of_present_families.add(&other_sizes);
            other_sizes.retain(&untried);
            // Only a cloud can launch a size that the catalog lists, and the unlisted sizes are no evidence.
            let has_other_size = family.cloud != Cloud::Own && other_sizes.types_of(family).next().is_some();
            if has_other_size && nodes.any(|node| self.fits(&other_sizes, Origin::Like(node))) {
                return true;
            }
        }
        // A Node that does not tell its type may be of any family that is left, so none of those is sure to be new.
        if flavor.nodes.iter().any(|class| class.instance_type.is_none()) {
            return false;
        }
        untried.remove(&of_present_families);
        self.fits(&untried, Origin::Unknown)
    }

    fn fits(&mut self, machines: &Machines, origin: Origin<'_>) -> bool {
        if machines.is_empty() {
            return false;
        }
        match self.usable(machines, origin) {
            Ok(usable) => self.has_room(&usable, origin),
            Err(obstacle) => {
                self.meet(obstacle);
                false
            }
        }
    }

    /// Those of `machines` that the pod may use if they are large enough, or what keeps it off all of them.
    fn usable(&self, machines: &Machines, origin: Origin<'_>) -> Result<Machines, Obstacle> {
        let placed = self.fit.placed;
        let some = |machines: Machines, obstacle| if machines.is_empty() { Err(obstacle) } else { Ok(machines) };
        if let Origin::Like(node) = origin {
            let mut labels = self.flavors.iter().flat_map(|flavor| flavor.labels().iter());
            if labels.any(|(key, value)| !describes_machine(key) && node.metadata.labels.get(key) != Some(value)) {
                return Err(Obstacle::OtherGroups);
            }
        }
        let mut usable = self.without_unnamed(machines, origin);
        if let Some(acceptable) = placed.partly_acceptable() {
            usable = some(usable.and(&acceptable), Obstacle::Baseline)?;
        }
        if let Some(baseline) = placed.gpu_baseline.filter {
            // A flavor that is declared to have acceptable GPUs has them on machines of any type.
            let is_ours = |flavor: &&Candidate<'_>| self.flavors.iter().any(|tried| tried.name() == flavor.name());
            if !placed.candidates().filter(is_ours).any(|flavor| placed.has_declared_acceptable_gpus(flavor)) {
                let with_gpus = self.fit.cluster.catalog().machines_with(baseline.accepts);
                usable = some(usable.and(&with_gpus), Obstacle::Baseline)?;
            }
        }
        if let Some(taint) = self.untolerated(origin.taints()) {
            return Err(Obstacle::Taint(taint.clone()));
        }

        for selector in placed.pod_set.scheduled_selectors().into_iter().filter(|selector| !selector.is_empty()) {
            usable = self.meeting_any([selector.requirements().iter()], usable, origin);
        }
        // A term that names Nodes can select no new one.
        let terms = placed.own_terms.iter().filter(|term| {
            matches!(origin, Origin::Unknown) || term.match_fields.iter().all(|field| field.admits(None))
        });
        if !placed.own_terms.is_empty() {
            usable = self.meeting_any(terms.map(|term| term.match_expressions.iter()), usable, origin);
        }
        usable = some(usable, Obstacle::Selectors)?;

        let is_exclusion = |requirement: &&Requirement| requirement.operator == Operator::NotIn;
        let exclusions = || placed.alternatives.iter().map(|alternative| alternative.iter().filter(is_exclusion));
        if exclusions().flatten().next().is_none() {
            return Ok(usable);
        }
        let kept = self.meeting_any(exclusions(), usable.clone(), origin);
        if !kept.is_empty() {
            return Ok(kept);
        }
        let is_fatal =
            |one: &&Requirement| self.meeting_any([std::iter::once(*one)], usable.clone(), origin).is_empty();
        let culprit = exclusions().flatten().find(is_fatal).or_else(|| exclusions().flatten().next());
        Err(culprit.map_or(Obstacle::Selectors, |Requirement { key, values, .. }| Obstacle::Exclusion {
            key: key.clone(),
            values: values.clone(),
        }))
    }

    /// A broad selection, such as a generation, always has room for machines that the catalog lacks. Those count only
    /// if the pod, a flavor or the pool names families or types, or if the catalog has no other machine to go by.
    fn without_unnamed(&self, machines: &Machines, origin: Origin<'_>) -> Machines {
        let names = |requirement: &Requirement| requirement.operator == Operator::In && pins_machine(&requirement.key);
        let is_named = || {
            matches!(origin, Origin::Pool(pool) if pool.requirements.iter().any(names))
                || self.flavors.iter().any(|flavor| flavor.labels().keys().any(|key| pins_machine(key)))
                || self.fit.placed.own_requirements().any(|requirement| names(&requirement))
        };
        let catalog = self.fit.cluster.catalog();
        let mut kept = machines.clone();
        if machines.has_unlisted() && machines.iter(catalog).next().is_some() && !is_named() {
            kept.remove_unlisted();
        }
        kept
    }

    /// Those of `machines` on which a node from `origin` can meet all of the requirements of any one of `terms`.
    fn meeting_any<'r>(
        &self,
        terms: impl IntoIterator<Item = impl Iterator<Item = &'r Requirement>>,
        machines: Machines,
        origin: Origin<'_>,
    ) -> Machines {
        let catalog = self.fit.cluster.catalog();
        let carries_family_labels = matches!(origin, Origin::Pool(_))
            || self.flavors.iter().any(|flavor| self.fit.machines(flavor).family_label.is_some());
        let mut meeting = Machines::none(catalog);
        for requirements in terms {
            let mut about_machines = Vec::new();
            let mut can_meet = |requirement: &Requirement| {
                if let Some(value) = self.flavor_label(&requirement.key) {
                    return requirement.admits(Some(value));
                }
                let is_about_machine = describes_machine(&requirement.key);
                if is_about_machine {
                    about_machines.push(requirement.clone());
                }
                match origin {
                    Origin::Pool(pool) => pool.can_meet(requirement),
                    Origin::Like(node) => is_about_machine || requirement.matches(&node.metadata.labels),
                    Origin::Unknown => true,
                }
            };
            if requirements.into_iter().all(&mut can_meet) {
                match catalog.selected_by(&about_machines, carries_family_labels) {
                    Some(selected) => meeting.add(&selected.and(&machines)),
                    None => return machines,
                }
            }
        }
        meeting
    }

    /// Whether any of `machines` is large enough, or is of a size that is not known.
    fn has_room(&mut self, machines: &Machines, origin: Origin<'_>) -> bool {
        let (fit, requests) = (self.fit, self.fit.placed.pod_set.scheduled_requests());
        let sized = || machines.iter(fit.cluster.catalog()).filter(|one| !room::is_unlisted_size(*one));
        if machines.has_unlisted() || sized().next().is_none() {
            return true;
        }
        let holds_a_pod = |room: &Room| room::pods_held(requests, room) > 0;
        if self.asks_if_ever {
            return sized().any(|machine| holds_a_pod(&room::of_machine(requests, machine, Sizing::Utmost)));
        }
        let platform = if let Origin::Pool(pool) = origin { pool.platform } else { None };
        let allocatable =
            |machine| room::of_machine(requests, machine, Sizing::Usual(platform.or(fit.cluster.platform())));
        // Most pods fit beside all of the DaemonSets at once, and it then does not matter which of them run here.
        if sized().any(|machine| holds_a_pod(&room::less(&allocatable(machine), &fit.daemons.most))) {
            return true;
        }
        let daemons = self.daemons_on(origin);
        sized().any(|machine| {
            let taken =
                fit.daemons.taken_by(daemons.iter().filter(|(on, _)| on.contains(machine)).map(|(_, pod)| *pod));
            let room = room::less(&allocatable(machine), &taken);
            if !holds_a_pod(&room) {
                self.too_small.add(&room, &taken);
            }
            holds_a_pod(&room)
        })
    }
}

impl<'s> Trial<'s> {
    /// The pod of each DaemonSet that may run on a new node from `origin`, and on which machines it does.
    fn daemons_on(&self, origin: Origin<'_>) -> Vec<(Machines, &'s PodSet)> {
        let inherited: Labels = match origin {
            Origin::Pool(pool) => pool.node_labels.clone(),
            Origin::Like(node) => {
                let kept = node.metadata.labels.iter().filter(|(key, _)| !describes_machine(key));
                kept.map(|(key, value)| (key.clone(), value.clone())).collect()
            }
            Origin::Unknown => Labels::EMPTY,
        };
        let selectors =
            self.flavors.iter().map(|flavor| flavor.labels()).chain(self.fit.placed.pod_set.scheduled_selectors());
        let declared = self.flavors.iter().flat_map(|flavor| &flavor.resource.spec.node_taints);
        let taints: Vec<Taint> = declared.chain(origin.taints()).cloned().collect();
        self.fit.daemons.on_new_node(&Vec::from_iter(selectors.chain([&inherited])), &taints)
    }
}
