//! Says once what would otherwise be said of each workload in the files.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::finding::{Finding, ObjectRef, Severity};
use crate::input::Item;
use crate::k8s::Name;
use crate::placement::{Arrival, Guard, QueueLookup, read_workload};
use crate::snapshot::{Key, Kind, Snapshot};
use crate::text::{listed, printable};

/// The warnings about queues that do not exist. Only the first workload that waits for a queue keeps its warning, which
/// then names the others.
#[derive(Default)]
pub struct MissingQueues {
    /// For each queue, the position of the warning that is kept, and the later workloads.
    warned: HashMap<Key, (usize, Vec<ObjectRef>)>,
}

impl MissingQueues {
    /// Whether `finding` on `item` repeats an earlier one. If it does not, the caller keeps it at `position`.
    pub fn is_repeat(&mut self, finding: &Finding, position: usize, item: &Item, cluster: &Snapshot) -> bool {
        match missing_queue(finding, item, cluster).map(|queue| self.warned.entry(queue)) {
            Some(Entry::Occupied(mut first)) => {
                first.get_mut().1.push(item.object.clone());
                true
            }
            Some(Entry::Vacant(none)) => {
                none.insert((position, Vec::new()));
                false
            }
            None => false,
        }
    }

    /// Returns the position of each kept warning that stands for others, with the sentence to add to its message.
    pub fn additions(self) -> impl Iterator<Item = (usize, String)> {
        self.warned.into_values().filter(|(_, others)| !others.is_empty()).map(|(position, others)| {
            let sentence = format!(". The same queue is missing for {}", listed(&others, "and"));
            (position, printable(&sentence).into_owned())
        })
    }
}

/// Returns the queue whose absence `finding` warns of, if it is such a warning on a workload in a file.
fn missing_queue(finding: &Finding, item: &Item, cluster: &Snapshot) -> Option<Key> {
    let is_candidate = finding.severity == Severity::Warn
        && ["unguarded-workload", "unadmittable-workload"].contains(&finding.rule)
        && finding.names.is_empty()
        && !item.is_stored();
    let (kind, json) = item.workload().filter(|_| is_candidate)?;
    let workload = read_workload(kind, json, item.namespace(), cluster).ok()?;
    let key = |kind, name: &Name| Key::new(kind, Some(item.namespace()), name);
    match Guard::of(&workload, Arrival::Manifest, cluster).queue_lookup {
        _ if finding.field != workload.queue_path() => None,
        QueueLookup::NoLocalQueue(name) => Some(key(Kind::LocalQueue, name)),
        QueueLookup::NoClusterQueue(name) => Some(key(Kind::ClusterQueue, name)),
        QueueLookup::Unqueued | QueueLookup::Queued(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::input::{Purpose, findings, load_yaml};
    use crate::snapshot::Settings;

    #[test]
    fn a_missing_queue_gets_one_warning_that_names_every_workload() {
        let job = |(name, queue)| {
            format!(
                "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, labels: {{kueue.x-k8s.io/queue-name: {queue}}}}}, \
                 spec: {{template: {{spec: {{containers: [{{name: main, resources: {{requests: {{cpu: 1}}}}}}]}}}}}}}}\n"
            )
        };
        let elsewhere =
            "{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: day, namespace: other}}\n";
        let jobs = [("a", "day"), ("b", "night"), ("c", "day"), ("d", "day")].map(job).concat();
        let input = load_yaml(Purpose::Check, Settings::default(), &format!("{elsewhere}{jobs}"));
        let found = Vec::from_iter(
            findings(&input).into_iter().map(|(_, found)| found).filter(|found| found.object.kind == "Job"),
        );
        let [day, night] = &found[..] else { panic!("{found:#?}") };
        assert_eq!([&day.object.name, &night.object.name], ["a", "b"]);
        assert!(day.message.ends_with(". The same queue is missing for Job default/c and Job default/d"), "{day:?}");
        assert!(!night.message.contains("The same queue"), "{night:?}");
    }
}
