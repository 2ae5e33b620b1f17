//! Kueue's test of whether a pod set may have a flavor, which comes before any question of quota.
//!
//! It follows `checkFlavorForPodSets` and `flavorSelector` in Kueue's flavor assigner. Kueue treats the flavor as a
//! node that has only the flavor's `nodeLabels`, after dropping the pod's requirements on keys that the flavor lacks.

use super::FlavorSpec;
use crate::k8s::{Labels, Requirement, Taint, Term, Toleration};

/// Why Kueue passes over a flavor for a pod set, whatever the quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch<'a> {
    /// Neither the pods nor the flavor's own tolerations tolerate this taint of the flavor.
    Taint(&'a Taint),
    /// The pods' node selector or required affinity contradicts a label of the flavor.
    Selector,
}

/// The parts of a pod spec that Kueue tests a flavor against.
#[derive(Clone, Copy)]
pub struct PodConstraints<'a> {
    pub tolerations: &'a [Toleration],
    pub node_selector: &'a Labels,
    /// The terms of the required node affinity.
    pub terms: &'a [Term],
}

impl FlavorSpec {
    /// The first of Kueue's tests that this flavor fails for `pod`, if it fails any.
    pub fn mismatch(&self, pod: PodConstraints<'_>) -> Option<Mismatch<'_>> {
        if let Some(taint) = self.untolerated_taint(pod.tolerations) {
            return Some(Mismatch::Taint(taint));
        }
        let labels = &self.node_labels;
        let selector_matches =
            pod.node_selector.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value));
        if selector_matches && terms_match(pod.terms, labels) { None } else { Some(Mismatch::Selector) }
    }

    /// The taint that makes Kueue skip this flavor for a pod with these tolerations.
    pub fn untolerated_taint(&self, tolerations: &[Toleration]) -> Option<&Taint> {
        let tolerated =
            |taint| tolerations.iter().chain(&self.tolerations).any(|toleration| toleration.tolerates(taint));
        self.node_taints.iter().find(|taint| taint.blocks() && !tolerated(taint))
    }
}

/// Whether a required node affinity lets Kueue pick a flavor with these labels. Any one term is enough.
pub fn terms_match(terms: &[Term], flavor_labels: &Labels) -> bool {
    terms.is_empty() || terms.iter().any(|term| requirements_match(&term.match_expressions, flavor_labels))
}

/// Whether one term's requirements let Kueue pick a flavor with these labels. Only a label that the flavor has can
/// fail a requirement.
pub fn requirements_match(requirements: &[Requirement], flavor_labels: &Labels) -> bool {
    requirements
        .iter()
        .all(|requirement| flavor_labels.value(&requirement.key).is_none_or(|value| requirement.admits(Some(value))))
}

/// The selector test of Kueue before v0.17.6, and of v0.18.0 and v0.18.1.
///
/// Those releases keep the requirements on every key that any flavor of the resource group has. So `In` on a key that
/// only the flavor's siblings have fails the flavor.
pub fn matches_in_older_kueue(pod: PodConstraints<'_>, flavor_labels: &Labels, group_labels: &[&Labels]) -> bool {
    let is_kept = |key: &str| group_labels.iter().any(|labels| labels.get(key).is_some());
    let holds = |requirement: &Requirement| !is_kept(&requirement.key) || requirement.matches(flavor_labels);
    let term_holds = |term: &Term| term.match_expressions.iter().all(holds);
    pod.node_selector.requirements().iter().all(holds) && (pod.terms.is_empty() || pod.terms.iter().any(term_holds))
}

/// Whether an `In` requirement on `key` makes those older releases skip one of the `wanted` flavors of a group, even if
/// it lists every value that a flavor has.
pub fn older_kueue_skips_for_key<'a>(
    key: &str,
    mut wanted_labels: impl Iterator<Item = &'a Labels>,
    mut group_labels: impl Iterator<Item = &'a Labels>,
) -> bool {
    group_labels.any(|labels| labels.get(key).is_some()) && wanted_labels.any(|labels| labels.get(key).is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    /// How today's Kueue and the older releases answer for the flavor `pool=fast`, whose sibling has a `zone` label.
    fn matches(node_selector: Value, terms: Value) -> (bool, bool) {
        let flavor: FlavorSpec = from_value(json!({"nodeLabels": {"pool": "fast"}})).unwrap();
        let sibling: Labels = from_value(json!({"zone": "a"})).unwrap();
        let (node_selector, terms): (Labels, Vec<Term>) =
            (from_value(node_selector).unwrap(), from_value(terms).unwrap());
        let pod = PodConstraints { tolerations: &[], node_selector: &node_selector, terms: &terms };
        let group = [&flavor.node_labels, &sibling];
        (flavor.mismatch(pod).is_none(), matches_in_older_kueue(pod, &flavor.node_labels, &group))
    }

    fn term(key: &str, operator: &str, value: &str) -> Value {
        json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]})
    }

    #[test]
    fn only_a_label_that_the_flavor_has_can_fail_it() {
        assert_eq!(matches(json!({"pool": "slow"}), json!([])), (false, false));
        assert_eq!(matches(json!({"rack": "7"}), json!([])), (true, true));
        assert_eq!(matches(json!({}), json!([term("pool", "NotIn", "fast")])), (false, false));
        assert_eq!(matches(json!({}), json!([term("rack", "In", "7")])), (true, true));
    }

    #[test]
    fn one_term_that_says_nothing_of_the_flavor_lets_it_through() {
        assert_eq!(matches(json!({}), json!([term("pool", "NotIn", "fast"), {}])), (true, true));
    }

    #[test]
    fn older_releases_also_test_the_keys_of_sibling_flavors() {
        assert_eq!(matches(json!({"zone": "a"}), json!([])), (true, false));
        assert_eq!(matches(json!({}), json!([term("zone", "In", "a")])), (true, false));
        assert_eq!(matches(json!({}), json!([term("zone", "NotIn", "a")])), (true, true));
    }

    #[test]
    fn a_flavor_can_tolerate_its_own_taint() {
        let taint = json!({"key": "spot", "effect": "NoSchedule"});
        let mismatch = |flavor: Value| {
            let flavor: FlavorSpec = from_value(flavor).unwrap();
            flavor.mismatch(PodConstraints { tolerations: &[], node_selector: &Labels::EMPTY, terms: &[] }).is_some()
        };
        assert!(mismatch(json!({"nodeTaints": [taint]})));
        assert!(!mismatch(json!({"nodeTaints": [taint], "tolerations": [{"key": "spot", "operator": "Exists"}]})));
    }
}
