//! Review in, decision out. The webhook and the offline commands both come through here.

mod audit_mode;
mod decision;
mod dry_run;
mod known;
mod objects;
mod review;
mod stripped_json;
#[cfg(test)]
mod tests;
mod workloads;

pub use decision::Decision;
pub use objects::{change_findings, dependent_findings, own_findings, update_findings};
pub use review::{Operation, Review};
pub use workloads::{Foreseen, foresee, reapply, stored_findings, submit};

use crate::placement::node_pool;
use crate::rules;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::workload::WorkloadKind;

/// The validating webhook's answer. A denial is always confirmed by a live read before it is sent.
pub fn validate(review: &Review, cluster: &Snapshot) -> Decision {
    let mut decision = match review.subject() {
        Subject::Workload(kind) => workloads::validate(kind, review, cluster),
        Subject::Object(kind) => validate_object(kind, review, cluster),
        Subject::Other => Decision::default(),
    };
    decision.needs_live_read |= !decision.allowed();
    decision
}

/// The mutating webhook's answer. It never refuses a workload: the validating webhook does that, on the patched object.
pub fn mutate(review: &Review, cluster: &Snapshot) -> Decision {
    match review.subject() {
        Subject::Workload(kind) => workloads::mutate(kind, review, cluster),
        Subject::Object(Kind::NodePool) => mutate_node_pool(review, cluster).unwrap_or_default(),
        _ => Decision::default(),
    }
}

/// A NodePool from a file, with its baseline replaced by a list of families. None if the pool needs no change.
pub fn mutated_node_pool(json: &str, cluster: &Snapshot) -> Option<serde_json::Value> {
    let Object::NodePool(pool) = Object::parse(Kind::NodePool, json).ok()? else { return None };
    workloads::patched(json, &node_pool::patch(&pool, None, cluster.catalog())?)
}

/// The objects that the verdict on `review` rests on, as far as `cluster` shows. Reading them may lead to more.
pub fn references(review: &Review, cluster: &Snapshot) -> Vec<Key> {
    let mut keys = match (review.subject(), review.object()) {
        (Subject::Workload(kind), _) => workloads::references(kind, review, cluster),
        (Subject::Object(kind), Some(json)) => {
            Object::parse(kind, json).map(|object| objects::references(&object, cluster)).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    keys.retain(|key| !key.name.is_empty());
    keys.sort();
    keys.dedup();
    keys
}

enum Subject {
    Workload(&'static WorkloadKind),
    Object(Kind),
    Other,
}

impl Review {
    fn subject(&self) -> Subject {
        let kind = WorkloadKind::in_group(&self.kind.group, &self.kind.kind);
        let workload = kind.filter(|kind| !dry_run::is_kueues(kind, self)).map(Subject::Workload);
        let subject = workload.or_else(|| self.snapshot_kind().map(Subject::Object));
        subject.filter(|_| self.sub_resource.is_empty()).unwrap_or(Subject::Other)
    }

    /// The kind under review, if it is one that a snapshot holds.
    pub fn snapshot_kind(&self) -> Option<Kind> {
        Kind::in_group(&self.kind.group, &self.kind.kind)
    }
}

fn validate_object(kind: Kind, review: &Review, cluster: &Snapshot) -> Decision {
    let old = || review.old_object().map(|json| Object::parse(kind, json));
    let findings = match (review.operation, review.object().map(|json| Object::parse(kind, json))) {
        (Operation::Create | Operation::Update, Some(Ok(new))) => {
            let findings = change_findings(&new, old().and_then(Result::ok).as_ref(), cluster);
            return Decision {
                findings,
                needs_live_read: objects::needs_live_read(&new, cluster),
                ..Decision::default()
            };
        }
        // An object that was stored with the same fault is let through, so that it can still lose its finalizer.
        (Operation::Create | Operation::Update, Some(Err(error))) if old() != Some(Err(error.clone())) => {
            vec![rules::unreadable(review.reference(), &error)]
        }
        (Operation::Delete, _) => match old() {
            Some(Ok(object @ Object::ResourceFlavor(_))) => {
                let cluster = cluster.with(object.clone());
                cluster
                    .flavor(&object.metadata().name)
                    .map(|flavor| rules::deletion_findings(flavor, &cluster))
                    .unwrap_or_default()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    Decision { findings, ..Decision::default() }
}

/// A baseline that cannot be replaced is refused here. Left in place, Karpenter's schema would refuse it as an unknown
/// label before our validator could say why.
fn mutate_node_pool(review: &Review, cluster: &Snapshot) -> Option<Decision> {
    let parse = |json| match Object::parse(Kind::NodePool, json) {
        Ok(Object::NodePool(pool)) => Some(pool),
        _ => None,
    };
    let (pool, old) = (parse(review.object()?)?, review.old_object().and_then(parse));
    let patch = node_pool::patch(&pool, old.as_deref(), cluster.catalog());
    let is_stuck = patch.is_none() && pool.baseline(cluster.catalog()).is_some();
    let findings = if is_stuck { own_findings(&Object::NodePool(pool), cluster) } else { Vec::new() };
    Some(Decision { findings, patch, needs_live_read: is_stuck, ..Decision::default() })
}
