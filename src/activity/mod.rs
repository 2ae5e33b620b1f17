//! What is going on in a cluster: Kueue's Workloads, the Pods, and what the queues say of their own use.
//!
//! A snapshot holds what verdicts rest on, and changes seldom. This holds what changes with every job. Only the commands
//! that answer questions read it, and no admission verdict depends on it.

mod pod;
mod queue_use;
mod workload;

use std::collections::{BTreeMap, HashMap};

pub use pod::Pod;
pub use queue_use::QueueUse;
pub use workload::{Assignment, CheckState, KueueWorkload};

use crate::finding::ObjectRef;
use crate::k8s::Name;

/// A namespace and a name.
type Place = (Name, Name);

/// How much of one kind could be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Coverage {
    /// No cluster was asked, so only the objects in the files are known.
    #[default]
    Files,
    /// Every object that the command asked the cluster for is known.
    Complete,
    /// The user may list the kind only in this namespace.
    Namespace(Name),
    /// The user may not list the kind.
    Forbidden,
}

impl Coverage {
    /// Whether an object of `namespace` that is not known can be taken not to exist.
    pub fn includes(&self, namespace: &str) -> bool {
        match self {
            Self::Complete => true,
            Self::Namespace(own) => own == namespace,
            Self::Files | Self::Forbidden => false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Activity {
    workloads: BTreeMap<Place, KueueWorkload>,
    pods: BTreeMap<Place, Pod>,
    queues: BTreeMap<Name, QueueUse>,
    /// The names of the Workloads that each object owns, with the uid by which each Workload refers to it.
    by_owner: HashMap<ObjectRef, BTreeMap<Name, Name>>,
    pub workload_coverage: Coverage,
    pub pod_coverage: Coverage,
}

impl Activity {
    /// Adds a Workload, or replaces the one of the same name.
    pub fn add_workload(&mut self, workload: KueueWorkload) {
        for owner in &workload.owners {
            let owned = self.by_owner.entry(in_namespace(&workload.namespace, &owner.kind, &owner.name)).or_default();
            owned.insert(workload.name.clone(), owner.uid.clone());
        }
        self.workloads.insert((workload.namespace.clone(), workload.name.clone()), workload);
    }

    pub fn add_pod(&mut self, pod: Pod) {
        self.pods.insert((pod.namespace.clone(), pod.name.clone()), pod);
    }

    pub fn set_queue_use(&mut self, queue: Name, queue_use: QueueUse) {
        self.queues.insert(queue, queue_use);
    }

    /// Every Workload, the finished ones too, by namespace and name.
    pub fn workloads(&self) -> impl Iterator<Item = &KueueWorkload> {
        self.workloads.values()
    }

    /// Every Pod that may belong to a queued workload, the finished ones too, by namespace and name.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values()
    }

    pub fn workload(&self, namespace: &Name, name: &Name) -> Option<&KueueWorkload> {
        self.workloads.get(&(namespace.clone(), name.clone()))
    }

    pub fn pod(&self, namespace: &Name, name: &Name) -> Option<&Pod> {
        self.pods.get(&(namespace.clone(), name.clone()))
    }

    /// What a ClusterQueue's status says of its use.
    pub fn queue_use(&self, queue: &str) -> Option<&QueueUse> {
        self.queues.get(queue)
    }

    /// Whether anything was read of what is running. Files of manifests do not tell.
    pub fn knows_usage(&self) -> bool {
        self.workload_coverage != Coverage::Files || !self.queues.is_empty() || !self.workloads.is_empty()
    }

    /// The Workloads that Kueue built from an object. A LeaderWorkerSet has one for each replica, and a job that was
    /// resized may still have its earlier ones. An object with no `uid` is a manifest, which has none in a live cluster.
    pub fn workloads_of(&self, owner: &ObjectRef, uid: &str) -> impl Iterator<Item = &KueueWorkload> {
        let is_any_uid = uid.is_empty() && self.workload_coverage == Coverage::Files;
        self.owned_by_name(owner).filter(move |(_, known)| is_any_uid || *known == uid).map(|(workload, _)| workload)
    }

    /// Whether some object of this name has a Workload that waits or runs.
    pub fn has_unfinished(&self, owner: &ObjectRef) -> bool {
        self.owned_by_name(owner).any(|(workload, _)| !workload.is_finished())
    }

    fn owned_by_name(&self, owner: &ObjectRef) -> impl Iterator<Item = (&KueueWorkload, &Name)> + use<'_> {
        let namespace = owner.namespace.clone().unwrap_or_default();
        let owned = self.by_owner.get(owner).into_iter().flatten();
        owned.filter_map(move |(name, uid)| Some((self.workload(&namespace, name)?, uid)))
    }

    /// The Workload under which a Pod runs: the one that it names, else its own or its controller's.
    pub fn workload_of_pod(&self, pod: &Pod) -> Option<&KueueWorkload> {
        let named = pod.workload.as_ref().and_then(|name| self.workload(&pod.namespace, name));
        named.or_else(|| {
            let controller = pod.controller.as_ref().map(|owner| (owner.kind.as_str(), &owner.name, &owner.uid));
            let newest = |(kind, name, uid): (&str, &Name, &Name)| {
                let owner = in_namespace(&pod.namespace, kind, name);
                self.workloads_of(&owner, uid).max_by_key(|workload| (!workload.is_finished(), workload.created))
            };
            std::iter::once(("Pod", &pod.name, &pod.uid)).chain(controller).find_map(newest)
        })
    }
}

fn in_namespace(namespace: &Name, kind: &str, name: &Name) -> ObjectRef {
    ObjectRef { kind: kind.into(), namespace: Some(namespace.clone()), name: name.clone() }
}
