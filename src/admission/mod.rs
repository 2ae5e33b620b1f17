//! Review in, decision out. The webhook and the offline commands both come through here.

mod decision;
mod objects;
mod review;

pub use decision::Decision;
pub use objects::{judge, own_findings, references as object_references};
pub use review::{BadReview, Operation, Review};

use crate::rules;
use crate::snapshot::{Key, Kind, Object, Snapshot};

pub fn validate(review: &Review<'_>, cluster: &Snapshot) -> Decision {
    let mut decision = match review.snapshot_kind() {
        _ if !review.sub_resource.is_empty() => Decision::default(),
        Some(kind) => validate_object(kind, review, cluster),
        None => Decision::default(),
    };
    decision.doubtful |= !decision.allowed();
    decision
}

/// Never denies: the validator confirms the result.
pub fn mutate(_review: &Review<'_>, _cluster: &Snapshot) -> Decision {
    Decision::default()
}

/// What the verdict on `review` rests on, as far as `cluster` shows. Reading those may lead to more.
pub fn references(review: &Review<'_>, cluster: &Snapshot) -> Vec<Key> {
    let object = review.snapshot_kind().zip(review.object()).and_then(|(kind, json)| Object::parse(kind, json).ok());
    let mut keys = object.map(|object| objects::references(&object, cluster)).unwrap_or_default();
    keys.retain(|key| !key.name.is_empty());
    keys.sort();
    keys.dedup();
    keys
}

impl Review<'_> {
    /// The kind under review, if it is one that a snapshot holds.
    pub fn snapshot_kind(&self) -> Option<Kind> {
        Kind::in_group(&self.kind.group, &self.kind.kind)
    }
}

fn validate_object(kind: Kind, review: &Review<'_>, cluster: &Snapshot) -> Decision {
    let old = || review.old_object().map(|json| Object::parse(kind, json));
    let findings = match (review.operation, review.object().map(|json| Object::parse(kind, json))) {
        (Operation::Create | Operation::Update, Some(Ok(new))) => {
            let findings = judge(&new, old().and_then(Result::ok).as_ref(), cluster);
            return Decision { findings, patch: None, doubtful: objects::lacks_reference(&new, cluster) };
        }
        // One that was stored unreadable must still be able to lose its finalizer.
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
