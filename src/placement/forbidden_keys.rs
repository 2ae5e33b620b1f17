//! The label keys that an exclusion must not use, because an autoscaler would then launch no node for the pod.

use super::GroupCandidates;
use crate::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct ForbiddenKeys;

impl ForbiddenKeys {
    pub fn of(_groups: &[GroupCandidates<'_>], _cluster: &Snapshot) -> Self {
        Self
    }

    pub fn contains(&self, _key: &str) -> bool {
        false
    }
}
