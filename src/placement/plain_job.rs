//! The plainest of jobs, by which a queue is judged when no real job is at hand. Since it goes through the same decision
//! as a real one, the two never disagree.

use serde_json::json;

use super::{Arrival, Guard, Placement, read_workload};
use crate::catalog::GpuVendor;
use crate::k8s::Quantity;
use crate::kueue::{LocalQueue, QUEUE_LABEL};
use crate::snapshot::{Kind, Object, Snapshot};
use crate::workload::{Workload, WorkloadKind};

/// One pod that asks for a little cpu and memory, with no selector, toleration or accelerator.
pub struct PlainJob {
    /// The cluster with the queue in it and, for a ClusterQueue, a LocalQueue that leads there.
    pub cluster: Snapshot,
    pod: Workload,
}

impl PlainJob {
    /// The least that a pod can ask for.
    pub const REQUESTS: [(&str, Quantity); 2] = [("cpu", Quantity::from_milli(1)), ("memory", Quantity::from_units(1))];

    /// `queue` is a ClusterQueue or a LocalQueue.
    pub fn of(queue: &Object, cluster: &Snapshot) -> Option<Self> {
        Self::with_gpu(queue, None, cluster)
    }

    /// The same job, which also asks for one whole GPU if a vendor is given.
    pub fn with_gpu(queue: &Object, gpu: Option<GpuVendor>, cluster: &Snapshot) -> Option<Self> {
        let (key, mut cluster) = (queue.key(), cluster.with(queue.clone()));
        // No real namespace has this name, so none lends the ClusterQueue a baseline.
        let namespace = key.namespace.as_deref().unwrap_or("*");
        if key.kind == Kind::ClusterQueue {
            let mut local = LocalQueue::default();
            (local.metadata.name, local.metadata.namespace) = (key.name.clone(), Some(namespace.into()));
            local.spec.cluster_queue = key.name.clone();
            cluster.insert(Object::LocalQueue(local.into()));
        }
        // Jobs that are written for a queue of cpu alone ask for no memory.
        let name = cluster.local_queue(namespace, &key.name).map(|local| &local.spec.cluster_queue);
        let groups = name.and_then(|name| cluster.queue(name)).map_or(&[][..], |queue| &queue.resource_groups);
        let is_covered =
            |resource: &str| groups.iter().any(|group| group.covered_resources.iter().any(|one| one == resource));
        let covers_none = !Self::REQUESTS.iter().any(|(resource, _)| is_covered(resource));
        let mut requests = json!({});
        for (resource, amount) in Self::REQUESTS.iter().filter(|(resource, _)| covers_none || is_covered(resource)) {
            requests[resource] = amount.to_string().into();
        }
        if let Some(vendor) = gpu {
            requests[vendor.resource()] = "1".into();
        }
        let pod = json!({
            "metadata": {"labels": {QUEUE_LABEL: key.name}},
            "spec": {"containers": [{"resources": {"requests": requests}}]},
        });
        let pod = read_workload(WorkloadKind::of("v1", "Pod")?, &pod.to_string(), namespace, &cluster).ok()?;
        Some(Self { cluster, pod })
    }

    pub fn placement(&self) -> Placement<'_> {
        Placement::decide(Guard::of(&self.pod, Arrival::Manifest, &self.cluster), &self.cluster)
    }
}
