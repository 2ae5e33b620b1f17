//! The answers as one JSON document.

use std::io;

use serde::Serialize;

use super::{Explained, explain};
use crate::explanation::{Answer, State};
use crate::finding::ObjectRef;
use crate::input::{Content, Input, Item, item_findings, progress};
use crate::k8s::Name;
use crate::placement::{Outcome, PodSetOutcome};

#[derive(Default, Serialize)]
pub struct Document {
    workloads: Vec<WorkloadEntry>,
    queues: Vec<QueueEntry>,
}

#[derive(Serialize)]
struct WorkloadEntry {
    object: ObjectRef,
    state: State,
    message: String,
    details: Vec<String>,
    pod_sets: Vec<PodSetEntry>,
}

#[derive(Serialize)]
struct QueueEntry {
    #[serde(flatten)]
    object: ObjectRef,
    state: State,
    message: String,
    details: Vec<String>,
    flavors: Vec<FlavorEntry>,
}

#[derive(Serialize)]
struct PodSetEntry {
    name: Name,
    flavors: Vec<FlavorEntry>,
}

#[derive(Serialize)]
struct FlavorEntry {
    name: Name,
    outcome: Outcome,
    reason: Option<&'static str>,
    assigned: bool,
}

impl Document {
    pub fn of(items: &[&Item], input: &Input) -> io::Result<Self> {
        let mut document = Self::default();
        let mut explainer = super::explainer(input);
        for item in progress("Explaining").wrap_iter(items.iter()) {
            // Findings are not printed here, and count only where they refuse an object that is yet to be created.
            let is_judged = !item.is_stored() || item.content == Content::Unreadable;
            let findings = if is_judged { item_findings(item, &input.snapshot) } else { Vec::new() };
            explain(item, &findings, input, &mut explainer, |explained, _| {
                document.add(explained);
                Ok(())
            })?;
        }
        Ok(document)
    }

    fn add(&mut self, Explained { item, answer, question, .. }: Explained<'_>) {
        let outcomes = question.map_or(&[][..], |question| question.outcomes);
        let pod_sets: Vec<PodSetEntry> = outcomes.iter().map(|outcome| PodSetEntry::of(outcome, &answer)).collect();
        let (object, Answer { state, message, details, .. }) = (item.object.clone(), answer);
        if matches!(object.kind.as_str(), "ClusterQueue" | "LocalQueue") {
            let flavors = pod_sets.into_iter().flat_map(|pod_set| pod_set.flavors).collect();
            self.queues.push(QueueEntry { object, state, message, details, flavors });
        } else {
            self.workloads.push(WorkloadEntry { object, state, message, details, pod_sets });
        }
    }
}

impl PodSetEntry {
    fn of(outcome: &PodSetOutcome<'_>, answer: &Answer) -> Self {
        let name = &outcome.placed.pod_set.name;
        let flavors = outcome.flavors().map(|flavor| FlavorEntry {
            name: flavor.candidate.name().clone(),
            outcome: flavor.outcome,
            reason: flavor.reasons.first().map(|reason| reason.id()),
            assigned: answer.is_assigned(name, flavor.candidate.name()),
        });
        Self { name: name.clone(), flavors: flavors.collect() }
    }
}
