//! The findings that a change brings about, and those that it clears.

use std::collections::HashSet;

use super::{Side, configuration};
use crate::admission;
use crate::finding::Finding;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FindingChanges {
    pub new: Vec<Finding>,
    pub cleared: Vec<Finding>,
}

impl FindingChanges {
    /// A finding that only moves to another field or gets other figures is in neither list. One that changes its severity
    /// is in both.
    pub(super) fn between(before: Vec<Finding>, after: Vec<Finding>) -> Self {
        let only_in = |own: &[Finding], others: &[Finding]| {
            let others: HashSet<_> = others.iter().map(|finding| (finding.identity(), finding.severity)).collect();
            own.iter().filter(|finding| !others.contains(&(finding.identity(), finding.severity))).cloned().collect()
        };
        Self { new: only_in(&after, &before), cleared: only_in(&before, &after) }
    }
}

/// The findings on everything but the workloads, and on any object that the API server would not accept.
pub(super) fn on_configuration(side: &Side<'_>) -> Vec<Finding> {
    let malformed: Vec<Finding> = side.items.values().flat_map(|item| item.malformed.clone()).collect();
    // A misspelt field would set off rules that miss the point.
    let unjudged: HashSet<_> = malformed.iter().map(|finding| &finding.object).collect();
    let judged = configuration(side.cluster).filter(|object| !unjudged.contains(&object.key().reference()));
    let found: Vec<Finding> = judged.flat_map(|object| admission::own_findings(object, side.cluster)).collect();
    [malformed, found].concat()
}
