//! The plainest of jobs, by which a queue is judged when no real job is at hand. Since it goes through the same decision
//! as a real one, the two never disagree.

use serde_json::json;

use super::{Arrival, Guard, Placement, read_workload};
use crate::catalog::GpuVendor;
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
        let mut requests = json!({"cpu": "1m", "memory": "1"});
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
