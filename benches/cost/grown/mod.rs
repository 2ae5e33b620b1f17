//! Clusters that are grown along one axis, each with the findings that `check` must give for it.
//!
//! Most of them are sound, and finding nothing is also what a `check` that judged nothing would do. So those end with a
//! *witness*: an object whose fault shows only if the objects that were grown have been read.

mod kinds;
mod objects;
pub mod queues;

use serde_json::Value;

pub struct Axis {
    pub name: &'static str,
    /// The smaller of the two sizes that are compared.
    pub size: usize,
    pub grow: fn(usize) -> Grown,
}

pub struct Grown {
    pub objects: Vec<Value>,
    /// Each rule that reports something, with its number of findings.
    pub findings: Vec<(&'static str, usize)>,
}

impl Grown {
    fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self { objects: objects.into_iter().collect(), findings: Vec::new() }
    }

    fn and(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// Adds the objects that `build` makes of each number below `count`.
    fn and_each<T: IntoIterator<Item = Value>>(self, count: usize, build: impl Fn(usize) -> T) -> Self {
        self.and((0..count).flat_map(build))
    }

    fn expecting(mut self, rule: &'static str, count: usize) -> Self {
        self.findings.push((rule, count));
        self
    }

    /// Adds objects that get one finding of `rule` between them.
    fn witnessed_by(self, rule: &'static str, witness: impl IntoIterator<Item = Value>) -> Self {
        self.and(witness).expecting(rule, 1)
    }
}

const fn axis(name: &'static str, size: usize, grow: fn(usize) -> Grown) -> Axis {
    Axis { name, size, grow }
}

pub const AXES: [Axis; 30] = [
    axis("pools", 30, queues::pools),
    axis("families", 20, queues::families),
    axis("taints", 500, queues::taints),
    axis("borrowjobs", 200, queues::borrowing_jobs),
    axis("depth", 100, queues::depth),
    axis("flavors", 500, queues::flavors),
    axis("policyeach", 200, queues::policy_each),
    axis("teams", 30, queues::teams),
    axis("pools32", 30, queues::pools_beside_32_flavors),
    axis("wide", 200, queues::wide),
    axis("nodes", 500, queues::nodes),
    axis("namespaces", 500, queues::namespaces),
    axis("jobs", 500, queues::jobs),
    axis("noqueue", 200, queues::jobs_without_queue),
    axis("findings", 200, queues::findings),
    axis("cohortjobs", 200, queues::cohort_jobs),
    axis("policies", 200, queues::policies),
    axis("computeclasses", 100, kinds::compute_classes),
    axis("topologies", 100, kinds::topologies),
    axis("configuration", 200, kinds::configuration),
    axis("workloadpriorityclasses", 200, kinds::workload_priority_classes),
    axis("priorityclasses", 200, kinds::priority_classes),
    axis("limitranges", 200, kinds::limit_ranges),
    axis("runtimeclasses", 200, kinds::runtime_classes),
    axis("deviceclasses", 200, kinds::device_classes),
    axis("resourceclaimtemplates", 200, kinds::resource_claim_templates),
    axis("provisioningrequestconfigs", 200, kinds::provisioning_request_configs),
    axis("multikueueconfigs", 200, kinds::multikueue_configs),
    axis("multikueueclusters", 200, kinds::multikueue_clusters),
    axis("daemonsets", 50, kinds::daemon_sets),
];

pub fn named(name: &str) -> &'static Axis {
    let names = || AXES.map(|axis| axis.name).join(" ");
    AXES.iter().find(|axis| axis.name == name).unwrap_or_else(|| panic!("{name} is none of these axes: {}", names()))
}
