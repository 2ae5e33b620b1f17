//! The queues whose jobs a change can touch. All others are passed over, so a small change to a large cluster is cheap.

use std::collections::BTreeSet;

use crate::k8s::Name;
use crate::placement::Guard;
use crate::snapshot::{Key, Kind, Object, Snapshot};

pub(super) enum Reach {
    Everything,
    /// The edited objects, and the ClusterQueues that depend on them.
    Only(BTreeSet<Key>),
}

impl Reach {
    pub fn of<'k>(edited: impl Iterator<Item = &'k Key>, before: &Snapshot, after: &Snapshot) -> Self {
        let surroundings = |cluster: &Snapshot| {
            (cluster.clouds(), cluster.platform(), cluster.provisioners(false), cluster.provisioners(true))
        };
        let (policies, others): (Vec<&Key>, Vec<&Key>) = edited.partition(|key| key.kind == Kind::FlavorPolicy);
        // Any other kind, such as a MachineFamily or a NodePool, bears on queues that do not name it.
        let is_local = |key: &&Key| {
            matches!(
                key.kind,
                Kind::ClusterQueue | Kind::Cohort | Kind::ResourceFlavor | Kind::LocalQueue | Kind::Namespace
            )
        };
        if !others.iter().all(is_local) || surroundings(before) != surroundings(after) {
            return Self::Everything;
        }
        let mut reached: BTreeSet<Key> = policies.iter().chain(&others).map(|key| (*key).clone()).collect();
        for cluster in [before, after] {
            reached.extend(cluster.dependents(others.iter().copied()));
            for policy in policies.iter().filter_map(|key| cluster.get(key)) {
                let Object::FlavorPolicy(policy) = policy else { continue };
                let selected = cluster.queues().filter(|queue| policy.selects(queue));
                reached.extend(selected.map(|queue| Key::new(Kind::ClusterQueue, None, &queue.metadata.name)));
            }
        }
        Self::Only(reached)
    }

    pub fn has(&self, kind: Kind, namespace: Option<&str>, name: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Only(reached) => reached.contains(&Key::new(kind, namespace, name)),
        }
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Only(reached) if reached.is_empty())
    }

    /// Whether the change can touch the jobs that go through this LocalQueue to this ClusterQueue.
    pub fn has_route(&self, namespace: &str, local_queue: &Name, cluster_queue: &Name) -> bool {
        self.has(Kind::ClusterQueue, None, cluster_queue)
            || self.has(Kind::LocalQueue, Some(namespace), local_queue)
            || self.has(Kind::Namespace, None, namespace)
    }

    /// The verdict on a workload with no ClusterQueue rests on all the queues that it could end up in.
    pub fn has_workload(&self, guard: &Guard<'_>) -> bool {
        match guard.local_queue.zip(guard.queue()) {
            Some((local_queue, queue)) => self.has_route(&guard.workload.namespace, local_queue, &queue.metadata.name),
            None => !self.is_nothing(),
        }
    }
}
