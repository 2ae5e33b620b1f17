//! A diff for scripts. Every field is always present, and no list is cut short.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::diff::{Diff, FlavorChange, QueueChange, WorkloadChange};
use crate::report::{Entry, finding_json};

#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(serialize_with = "queues")]
    queues: &'a [QueueChange],
    #[serde(serialize_with = "workloads")]
    workloads: &'a [WorkloadChange],
    findings: Findings<'a>,
}

#[derive(Serialize)]
struct Findings<'a> {
    #[serde(serialize_with = "findings")]
    new: &'a [Entry],
    #[serde(serialize_with = "findings")]
    cleared: &'a [Entry],
}

impl<'a> Document<'a> {
    /// Each item is rendered as it is written, since a tree of them all would take many times their own memory.
    pub fn new(diff: &'a Diff, new: &'a [Entry], cleared: &'a [Entry]) -> Self {
        Self { queues: &diff.queues, workloads: &diff.workloads, findings: Findings { new, cleared } }
    }
}

fn queues<S: serde::Serializer>(queues: &[QueueChange], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(queues.iter().map(queue))
}

fn workloads<S: serde::Serializer>(workloads: &[WorkloadChange], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(workloads.iter().map(|one| json!({"object": one.object, "change": one.change.name()})))
}

fn findings<S: serde::Serializer>(entries: &[Entry], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(entries.iter().map(finding_json))
}

fn queue(QueueChange { queue, effect }: &QueueChange) -> Value {
    let names = |flavors: &[FlavorChange]| Value::from_iter(flavors.iter().map(|flavor| flavor.name.as_str()));
    let stranded = effect.stranded_quota.iter().map(|(resource, amount)| (resource, amount.to_string()));
    json!({
        "name": super::path_of(queue),
        "lost_flavors": names(&effect.lost),
        "gained_flavors": names(&effect.gained),
        "stranded_quota": BTreeMap::from_iter(stranded),
        "vcpu_price": {"before": effect.price_before, "after": effect.price_after},
    })
}
