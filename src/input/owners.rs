//! Goes from a Pod, a Workload or a child job to the job that Kueue queues, which is the one to explain.

use std::collections::HashMap;

use super::live::Live;
use super::{Error, Item};
use crate::finding::ObjectRef;
use crate::placement::{Arrival, Guard, Ownership, read_workload};
use crate::snapshot::{Key, Kind, Snapshot};
use crate::workload::{Role, WorkloadKind};

/// Where the owners of an object are looked for: among the objects that have been read, and then in the cluster.
pub(super) struct Owners<'a> {
    known: HashMap<&'a ObjectRef, &'a Item>,
    live: Option<&'a Live>,
}

impl<'a> Owners<'a> {
    pub fn new(known: &'a [Item], live: Option<&'a Live>) -> Self {
        Self { known: known.iter().map(|item| (&item.object, item)).collect(), live }
    }

    fn find(&self, key: &Key) -> Result<Option<Item>, Error> {
        match (self.known.get(&key.reference()), self.live) {
            (Some(item), _) => Ok(Some((*item).clone())),
            (None, Some(live)) => Ok(live.get_if_permitted(key)?),
            (None, None) => Ok(None),
        }
    }

    /// The job that answers for `item`, if another object does. The controllers on the way are added to `cluster`.
    pub fn queued_owner(&self, item: &Item, cluster: &mut Snapshot) -> Result<Option<Item>, Error> {
        let Some((kind, json)) = item.workload().filter(|_| item.has_owner) else { return Ok(None) };
        let Ok(workload) = read_workload(kind, json, item.namespace(), cluster) else { return Ok(None) };
        if kind.role == Role::Workload {
            // The Workload of a pod group has no one owner, and is explained itself.
            let [owner] = workload.owners.as_slice() else { return Ok(None) };
            let Some(kind) = WorkloadKind::of(&owner.api_version, &owner.kind) else { return Ok(None) };
            let job = self.find(&Key::new(Kind::Workload(kind), Some(&workload.namespace), &owner.name))?;
            return Ok(job.filter(|job| job.uid == owner.uid));
        }
        loop {
            let guard = Guard::of(&workload, Arrival::Stored, cluster);
            if let Ownership::QueuedOwner(key) = &guard.ownership {
                return self.find(key);
            }
            let lacking = guard.ancestor_keys(cluster).pop().filter(|key| cluster.get(key).is_none());
            let Some(key) = lacking else { return Ok(None) };
            let Some(controller) = self.find(&key)? else { return Ok(None) };
            cluster.extend(controller.for_snapshot());
            if cluster.get(&key).is_none() {
                return Ok(None);
            }
        }
    }
}
