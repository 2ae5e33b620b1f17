//! A node selector that Kueue does not read when it picks a flavor, as with a SparkApplication's top-level one.

use super::{Candidate, PodSetPlacement};
use crate::kueue::flavor_match::terms_match;

impl PodSetPlacement<'_> {
    /// Repeats the selector in our affinity, where Kueue does read it. The exclusions were chosen on the understanding
    /// that Kueue skips the flavors which contradict it. A pod set that we do not guard is left as it is.
    pub(super) fn repeat_unread_selector(&mut self) {
        if self.pod_set.unread_selector.is_none() || !self.is_guarded() {
            return;
        }
        if self.alternatives.is_empty() {
            self.alternatives.push(Vec::new());
        }
        let selector = self.pod_set.node_selector.requirements();
        self.alternatives.iter_mut().for_each(|alternative| alternative.extend_from_slice(&selector));
    }

    /// Whether Kueue may pick the flavor for the pod set as it is stored, although an unread selector contradicts it.
    pub(super) fn is_picked_against_selector(&self, candidate: &Candidate<'_>) -> bool {
        let (pod_set, labels) = (self.pod_set, candidate.labels());
        let Some(flavor) = candidate.flavor.filter(|_| pod_set.unread_selector.is_some()) else { return false };
        pod_set.node_selector.iter().any(|(key, value)| labels.get(key).is_some_and(|own| own != value))
            && flavor.resource.spec.untolerated_taint(&pod_set.tolerations).is_none()
            && terms_match(&pod_set.terms, labels)
    }
}
