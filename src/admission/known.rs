//! Telling a new fault from one that was there before.

use std::collections::BTreeMap;

use crate::finding::{Finding, Severity};
use crate::k8s::Name;

/// Turns each denial that `before` had too into a warning, as Kubernetes' validation ratcheting does.
pub(super) fn ratchet(findings: &mut [Finding], before: &[Finding]) {
    let known = Known::new(before);
    for finding in findings.iter_mut().filter(|finding| known.covers(finding)) {
        finding.severity = Severity::Warn;
    }
}

/// Earlier findings on one object, by rule and by each name involved.
pub(super) struct Known<'a>(BTreeMap<(&'static str, Option<&'a Name>), Vec<&'a Finding>>);

impl<'a> Known<'a> {
    pub fn new(findings: &'a [Finding]) -> Self {
        let mut known: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in findings {
            for name in finding.names.iter().map(Some).chain(finding.names.is_empty().then_some(None)) {
                known.entry((finding.rule, name)).or_default().push(finding);
            }
        }
        Self(known)
    }

    /// Whether `finding` is an earlier finding, or what a partial fix has left of one: it involves no new name.
    pub fn covers(&self, finding: &Finding) -> bool {
        let candidates = self.0.get(&(finding.rule, finding.names.last())).into_iter().flatten();
        let mut as_grave = candidates.filter(|was| was.object == finding.object && was.severity >= finding.severity);
        as_grave.any(|was| finding.names.iter().all(|name| was.names.binary_search(name).is_ok()))
    }
}
