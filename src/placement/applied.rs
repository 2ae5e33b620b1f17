//! The `applied` annotation: which expressions in an object are ours, and why. Users store it, so its format is kept.
//!
//! ```json
//! {"v":1,"why":["c6i from ClusterQueue batch"],
//!  "added":["karpenter.k8s.aws/instance-family In #5f3c19aa","pool NotIn slow"],"pods":{"main":[[0,1]]}}
//! ```
//!
//! `pods` gives each pod set's alternatives as indexes into `added`. A long list is recorded by its hash: the terms hold
//! the values, so the annotation only has to recognise them, wherever a copy or an edit has moved them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};

use super::Alternative;
use crate::k8s::{Labels, Name, Requirement, Term, annotation};

const VERSION: u32 = 1;
/// Lists up to this many bytes are recorded as they are.
const LONGEST_PLAIN_LIST: usize = 48;
/// More alternatives than we ever write. The limit bounds the work that a forged annotation can cause.
const MAX_ALTERNATIVES: usize = 512;

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Applied {
    v: u32,
    pub why: Vec<String>,
    pub added: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pods: BTreeMap<Name, Vec<Vec<usize>>>,
}

impl Applied {
    /// Reads the annotation. If it is absent or cannot be read, the result lists nothing.
    pub fn read(annotations: &Labels) -> Self {
        let record = annotations.value(annotation::APPLIED).and_then(|text| serde_json::from_str::<Self>(text).ok());
        record.filter(|record| record.v == VERSION).unwrap_or_default()
    }

    /// The annotation's value, or None if nothing was added.
    pub fn into_text(self) -> Option<String> {
        if self.added.is_empty() { None } else { serde_json::to_string(&Self { v: VERSION, ..self }).ok() }
    }

    /// Records the alternatives that were added to a pod set, and `why`.
    pub fn record(&mut self, pod_set: &Name, alternatives: &[Alternative], why: impl Iterator<Item = String>) {
        if alternatives.is_empty() {
            return;
        }
        let indexes = |alternative: &Alternative| {
            alternative.iter().map(|requirement| position(&mut self.added, fingerprint(requirement))).collect()
        };
        let alternatives = alternatives.iter().map(indexes).collect();
        self.pods.insert(pod_set.clone(), alternatives);
        for reason in why {
            position(&mut self.why, reason);
        }
    }

    /// `terms` as the user wrote them. An empty term among others is dropped, because it selects no node and yet lets
    /// Kueue pick any flavor.
    pub fn strip(&self, pod_set: &str, terms: Vec<Term>) -> Vec<Term> {
        let any_real = terms.iter().any(|term| !term.is_empty());
        let mut own: Vec<Term> = Vec::new();
        for mut term in terms.into_iter().filter(|term| !(any_real && term.is_empty())) {
            let ours = self.take(pod_set, &mut term).is_some();
            if ours && term.is_empty() {
                // The whole term was ours, so the user wrote no terms at all.
                return Vec::new();
            }
            // A user's term was repeated for each alternative, and those copies are adjacent.
            if own.last() != Some(&term) {
                own.push(term);
            }
        }
        own
    }

    /// The alternatives that the annotation lists for a pod set, with their values taken from `terms`.
    pub fn alternatives(&self, pod_set: &str, terms: &[Term]) -> Vec<Alternative> {
        let mut found = Vec::new();
        for alternative in terms.iter().filter_map(|term| self.take(pod_set, &mut term.clone())) {
            position(&mut found, alternative);
        }
        found
    }

    /// Whether every term has one of the alternatives in full.
    pub fn is_in(&self, pod_set: &str, terms: &[Term]) -> bool {
        !terms.is_empty() && terms.iter().all(|term| self.take(pod_set, &mut term.clone()).is_some())
    }

    /// Removes one of our alternatives from `term`, and returns it. We look from the end of the term, because our
    /// requirements follow the user's, and the user may have written an identical one.
    fn take(&self, pod_set: &str, term: &mut Term) -> Option<Alternative> {
        let alternatives = self.pods.get(pod_set)?.iter().take(MAX_ALTERNATIVES);
        let fingerprints: Vec<String> = term.match_expressions.iter().map(fingerprint).collect();
        let find = |alternative: &Vec<usize>| {
            let mut end = fingerprints.len();
            let mut places = Vec::new();
            for index in alternative.iter().rev() {
                let wanted = self.added.get(*index)?;
                end = fingerprints[..end].iter().rposition(|fingerprint| fingerprint == wanted)?;
                places.push(end);
            }
            Some(places)
        };
        let mut places = alternatives.filter_map(find).filter(|places| !places.is_empty()).max()?;
        // The places are in descending order, so the last one is the next to be reached.
        let mut index = 0;
        let is_ours = |_: &mut Requirement| {
            index += 1;
            places.pop_if(|place| *place + 1 == index).is_some()
        };
        Some(term.match_expressions.extract_if(.., is_ours).collect())
    }
}

/// Every one of the user's terms with every alternative of ours, in the user's order: Karpenter takes the first that works.
pub fn combine(own: &[Term], alternatives: &[Alternative]) -> Vec<Term> {
    // Adding to an empty term would turn "no node" into "these nodes".
    if alternatives.is_empty() || (!own.is_empty() && own.iter().all(Term::is_empty)) {
        return own.to_vec();
    }
    let unconstrained = [Term::default()];
    let own = if own.is_empty() { &unconstrained } else { own };
    let each = |term: &Term, alternative: &Alternative| {
        let mut term = term.clone();
        term.match_expressions.extend_from_slice(alternative);
        term
    };
    own.iter().flat_map(|term| alternatives.iter().map(move |alternative| each(term, alternative))).collect()
}

/// The text by which `added` names a requirement.
pub fn fingerprint(requirement: &Requirement) -> String {
    let mut fingerprint = format!("{} {:?}", requirement.key, requirement.operator);
    if requirement.values.iter().map(|value| value.len() + 1).sum::<usize>() > LONGEST_PLAIN_LIST {
        let mut hasher = fnv::FnvHasher::default();
        for value in &requirement.values {
            hasher.write(value.as_bytes());
            hasher.write(b",");
        }
        let _ = write!(fingerprint, " #{:08x}", hasher.finish() as u32);
    } else if !requirement.values.is_empty() {
        let _ = write!(fingerprint, " {}", requirement.values.join(","));
    }
    fingerprint
}

/// Where `item` is in `items`, after adding it if it was not.
fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
