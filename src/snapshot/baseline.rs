//! The baselines that apply to a queue or a pod set, each with the object that set it. A machine must meet them all.

use super::{Key, Kind, Snapshot};
use crate::catalog::{Baseline, Catalog, Clouds, Features, InvalidValue, MachineFilter, Machines};
use crate::finding::ObjectRef;
use crate::k8s::{Labels, annotation};
use crate::kueue::ClusterQueue;
use crate::text::listed;

#[derive(Clone, Debug, PartialEq)]
pub struct SourcedBaseline {
    pub baseline: Baseline,
    pub source: ObjectRef,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectiveBaseline {
    pub sources: Vec<SourcedBaseline>,
    /// The machines that meet every baseline in `sources`, and those that fail one. None if there is no baseline.
    pub filter: Option<MachineFilter>,
    /// Baselines that are set but cannot be read, and so guard nothing.
    pub unreadable: Vec<(ObjectRef, InvalidValue)>,
}

impl EffectiveBaseline {
    pub fn add(&mut self, baseline: Result<Baseline, InvalidValue>, source: ObjectRef, catalog: &Catalog) {
        match baseline {
            Ok(baseline) => {
                let filter = baseline.filter(catalog);
                match &mut self.filter {
                    Some(all) => all.intersect(&filter),
                    None => self.filter = Some(filter),
                }
                self.sources.push(SourcedBaseline { baseline, source });
            }
            Err(error) => self.unreadable.push((source, error)),
        }
    }

    /// Adds the baseline and the features in `annotations`. They are added apart, so that one still guards if the other
    /// cannot be read.
    pub fn add_annotated(
        &mut self,
        annotations: &Labels,
        source: impl Fn() -> ObjectRef,
        catalog: &Catalog,
        clouds: Clouds,
    ) {
        if let Some(text) = annotations.value(annotation::CPU_BASELINE) {
            let tolerance = annotations.value(annotation::CPU_TOLERANCE);
            self.add(Baseline::parse(text, tolerance, catalog, clouds), source(), catalog);
        }
        if let Some(text) = annotations.value(annotation::CPU_FEATURES) {
            self.add(Features::parse(text).map(Baseline::of_features), source(), catalog);
        }
    }

    /// The baselines in words, such as `baseline c6i (set by ClusterQueue batch)`.
    pub fn describe(&self) -> String {
        let sources = self.sources.iter().map(|sourced| format!("{} (set by {})", sourced.baseline, sourced.source));
        format!("baseline{} {}", if self.sources.len() == 1 { "" } else { "s" }, listed(sources, "and"))
    }

    /// Why the best of `machines` falls short, such as `m5 scores 72.2 against c6i's 100.0 (...)`.
    pub fn shortfall(&self, machines: &Machines, catalog: &Catalog) -> Option<String> {
        let score = |machine: &crate::catalog::Machine<'_>| machine.family.score.unwrap_or_default();
        let best = machines.iter(catalog).max_by(|a, b| score(a).total_cmp(&score(b)))?;
        let why = self.sources.iter().find_map(|sourced| sourced.baseline.shortfall(best))?;
        let name = best.size.filter(|size| size.is_shared_core()).map_or(&best.family.name, |size| &size.name);
        let only = machines.families(catalog).nth(1).is_none();
        Some(if only { format!("{name} {why}") } else { format!("its fastest family, {name}, {why}") })
    }
}

impl Snapshot {
    /// The baselines set by the queue's own annotation and by the FlavorPolicies that select the queue.
    pub fn queue_baseline(&self, queue: &ClusterQueue) -> EffectiveBaseline {
        let mut baseline = EffectiveBaseline::default();
        let source = |kind, name| Key::new(kind, None, name).reference();
        for policy in self.policies_for(queue) {
            let speed =
                policy.spec.cpu_baseline.iter().map(|wanted| wanted.resolve(&self.catalog, self.queue_clouds(queue)));
            let features = policy.spec.features().map(|features| features.map(Baseline::of_features));
            for resolved in speed.chain(features) {
                baseline.add(resolved, source(Kind::FlavorPolicy, &policy.metadata.name), &self.catalog);
            }
        }
        if !queue.metadata.annotations.is_empty() {
            let own = || source(Kind::ClusterQueue, &queue.metadata.name);
            baseline.add_annotated(&queue.metadata.annotations, own, &self.catalog, self.queue_clouds(queue));
        }
        baseline
    }

    /// The clouds that the queue's machines are in. They settle a family name that two clouds use, such as `c4`.
    pub fn queue_clouds(&self, queue: &ClusterQueue) -> Clouds {
        let flavors = queue.flavors().filter_map(|listed| self.flavor(&listed.name));
        flavors.fold(Clouds::default(), |clouds, flavor| clouds.union(flavor.hints.clouds)).or(self.clouds())
    }
}
