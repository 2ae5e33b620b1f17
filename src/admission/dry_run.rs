//! The Workload that Kueue creates as a dry run, each time that it reconciles a TrainJob, to learn the defaults of its
//! pod sets.
//!
//! If that request fails, Kueue never finishes the TrainJob, which keeps its quota. The registrations keep the request
//! from us, and this is the same test for a cluster whose registrations are older than the server.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Operation, Review};
use crate::k8s::{Name, or_default};
use crate::kueue::IN_USE_FINALIZER;
use crate::workload::{Role, WorkloadKind};

#[derive(Deserialize)]
struct Outline {
    metadata: OutlineMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OutlineMetadata {
    #[serde(deserialize_with = "or_default")]
    finalizers: Vec<Name>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<IgnoredAny>,
}

/// Nothing is stored by a dry run, so it does no harm that anyone can send the same request.
pub fn is_kueues(kind: &WorkloadKind, review: &Review) -> bool {
    let is_like_kueues = |Outline { metadata }| {
        metadata.owner_references.is_empty() && metadata.finalizers.iter().any(|name| name == IN_USE_FINALIZER)
    };
    review.dry_run
        && review.operation == Operation::Create
        && kind.role == Role::Workload
        && review.object().is_some_and(|json| serde_json::from_str(json).is_ok_and(is_like_kueues))
}
