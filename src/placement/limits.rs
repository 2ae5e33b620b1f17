//! How large a workload's node affinity may be. The webhook has five seconds to answer, and etcd has to store the result.
//!
//! A workload that is past a limit gets no affinity from us. It is refused only if it needs one.

use std::ops::Add;

use super::{Alternative, PodSetPlacement};
use crate::catalog::{describes_machine, pins_machine};
use crate::k8s::{Operator, Requirement, Term};
use crate::text::grouped;
use crate::workload::Workload;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The most of the user's terms, over all pod sets, that we add to.
pub(super) const MAX_OWN_TERMS: usize = 256;
/// The most `matchExpressions`, `matchFields` and `nodeSelector` entries, over all pod sets and with ours among them.
const MAX_EXPRESSIONS: usize = 10_000;
/// The most that [`Size::catalog_searches`] may be, with our expressions counted too.
const MAX_CATALOG_SEARCHES: usize = 2_048;
/// Trying pods on nodes repeats each search for every flavor and NodePool, so it is done only up to this many.
const MAX_CATALOG_SEARCHES_TO_TRY_NODES: usize = 256;
/// Comparing every machine with this many values takes about as long as one more search.
const VALUES_PER_SEARCH: usize = 16;
/// The most expressions on machine labels in one term, each of which is read together with all the others.
const MAX_MACHINE_EXPRESSIONS_IN_TERM: usize = 256;
/// The largest `spec` that we make of a new workload's, as JSON.
///
/// etcd takes 1.5 MiB by default. Kueue's Workload repeats the pod templates, and is stored as JSON even where the job
/// is stored more compactly. The remaining 0.1 MiB is for metadata and status.
const MAX_NEW_SPEC_BYTES: usize = 14 * MIB / 10;
/// The API server's limit on a request. A stored workload may be nearer to etcd's limit than a new one, and the API
/// server explains itself well when an update passes that, so an update is held only to this.
const MAX_UPDATED_SPEC_BYTES: usize = 3 * MIB;

/// The limit that a workload is past, with the workload's own figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excess {
    OwnTerms(usize),
    Expressions(usize),
    CatalogSearches(usize),
    MachineExpressionsInTerm(usize),
    SpecBytes(usize),
}

/// Why a workload gets no affinity from us.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Oversized {
    /// The affinity that it came with would take too long to check, so nothing is known of the machines that it admits.
    ToCheck(Excess),
    /// Its affinity can be checked, and would be past a limit with our requirements added.
    ToPatch(Excess),
}

impl Oversized {
    /// What is too large, as a clause about the workload.
    pub fn cause(self) -> String {
        let (Self::ToCheck(excess) | Self::ToPatch(excess)) = self;
        let (count, what, limit) = match excess {
            Excess::OwnTerms(count) => {
                return format!(
                    "it has {} node selector terms, and flavorguard adds its node affinity to at most {MAX_OWN_TERMS}",
                    grouped(count as u64)
                );
            }
            Excess::SpecBytes(bytes) => {
                return format!(
                    "flavorguard has to repeat its node affinity in every node selector term of every pod template, which would make the spec {} KiB, and only {} KiB can safely be stored in etcd",
                    grouped(bytes.div_ceil(KIB) as u64),
                    grouped((MAX_NEW_SPEC_BYTES / KIB) as u64),
                );
            }
            Excess::Expressions(count) => (count, "expressions and nodeSelector entries", MAX_EXPRESSIONS),
            Excess::CatalogSearches(count) => (
                count,
                "expressions on machine labels such as the instance type (a long list of values counts as several)",
                MAX_CATALOG_SEARCHES,
            ),
            Excess::MachineExpressionsInTerm(count) => (
                count,
                "expressions on machine labels such as the instance type in one term",
                MAX_MACHINE_EXPRESSIONS_IN_TERM,
            ),
        };
        let has = match self {
            Self::ToCheck(_) => "its node affinity has",
            Self::ToPatch(_) => "with what flavorguard has to add, its node affinity would have",
        };
        format!("{has} {} {what}, and flavorguard checks at most {}", grouped(count as u64), grouped(limit as u64))
    }

    pub fn fix(self) -> &'static str {
        let (Self::ToCheck(excess) | Self::ToPatch(excess)) = self;
        match excess {
            Excess::OwnTerms(_) => {
                "merge the terms that differ in one label into one term, with an In expression that lists all of their values"
            }
            Excess::SpecBytes(_) => {
                "use fewer node selector terms or pod templates: one term with an In expression can list many values. If the flavors have no instance family label, an admin can also add one, so that flavorguard lists families in place of every instance type"
            }
            Excess::CatalogSearches(_) | Excess::MachineExpressionsInTerm(_) => {
                "use fewer expressions: name the instance types or families that you want in one In expression"
            }
            Excess::Expressions(_) => {
                "use fewer expressions: list the values of one label in one In or NotIn expression, or give the nodes that you want a label in common and select that"
            }
        }
    }
}

/// Why the affinity that `workload` came with cannot be checked in time, if it cannot.
pub(super) fn too_large_to_check(workload: &Workload) -> Option<Oversized> {
    Size::of_workload(workload).excess_of_work().map(Oversized::ToCheck)
}

/// Why the alternatives that were decided for a new workload cannot be added to it, if they cannot.
pub(super) fn too_large_to_patch(workload: &Workload, pod_sets: &[PodSetPlacement<'_>]) -> Option<Oversized> {
    if pod_sets.iter().all(|placed| placed.alternatives.is_empty()) {
        return None;
    }
    let own_terms: usize = pod_sets.iter().map(|placed| placed.own_terms.len()).sum();
    if own_terms > MAX_OWN_TERMS {
        return Some(Oversized::ToPatch(Excess::OwnTerms(own_terms)));
    }
    let combined = |placed: &PodSetPlacement<'_>| Size::of_combined(&placed.own_terms, &placed.alternatives);
    let patched = pod_sets.iter().map(combined).fold(Size::of_selectors(workload), Size::add);
    // A workload that has our affinity already does not grow, whatever other webhooks have added to it since.
    let growth = patched.bytes.saturating_sub(Size::of_workload(workload).bytes);
    let spec_bytes = workload.spec_kib * KIB + growth;
    let excess_of_bytes = (growth > 0 && spec_bytes > MAX_NEW_SPEC_BYTES).then_some(Excess::SpecBytes(spec_bytes));
    excess_of_bytes.or_else(|| patched.excess_of_work()).map(Oversized::ToPatch)
}

/// Whether the user's terms, over all pod sets, are few enough to be tried on the machines of every flavor.
pub(super) fn may_try_nodes<'t>(own_terms: impl Iterator<Item = &'t Term>) -> bool {
    Size::of_terms(own_terms).catalog_searches <= MAX_CATALOG_SEARCHES_TO_TRY_NODES
}

/// How many more bytes of terms an update's patch may write.
pub(super) struct UpdateBudget(usize);

impl UpdateBudget {
    pub fn new() -> Self {
        Self(MAX_UPDATED_SPEC_BYTES)
    }

    /// Whether there is room to repeat each of `own_terms` for each of `alternatives`. If there is, that room is taken.
    pub fn take(&mut self, own_terms: &[Term], alternatives: &[Alternative]) -> bool {
        let left = self.0.checked_sub(Size::of_combined(own_terms, alternatives).bytes);
        let left = left.filter(|_| own_terms.len() <= MAX_OWN_TERMS);
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}

/// The size of some terms, by each measure that has a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Size {
    expressions: usize,
    /// How often the whole catalog has to be gone through to tell which machines the terms admit. The types or families
    /// of an `In` list are looked up by name, so such a list needs no search.
    catalog_searches: usize,
    /// The most expressions on machine labels that any one of the terms has.
    machine_expressions_in_term: usize,
    /// The length of the terms as JSON.
    bytes: usize,
}

impl Add for Size {
    type Output = Self;

    /// The size of the terms of both, side by side.
    fn add(self, other: Self) -> Self {
        Self {
            expressions: self.expressions + other.expressions,
            catalog_searches: self.catalog_searches + other.catalog_searches,
            machine_expressions_in_term: self.machine_expressions_in_term.max(other.machine_expressions_in_term),
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Size {
    fn of_workload(workload: &Workload) -> Self {
        Self::of_terms(workload.pod_sets.iter().flat_map(|pod_set| &pod_set.terms)) + Self::of_selectors(workload)
    }

    fn of_selectors(workload: &Workload) -> Self {
        let expressions = workload.pod_sets.iter().map(|pod_set| pod_set.node_selector.len()).sum();
        Self { expressions, ..Self::default() }
    }

    fn of_terms<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Self {
        terms.into_iter().map(Self::of_term).fold(Self::default(), Self::add)
    }

    fn of_term(term: &Term) -> Self {
        let mut size = Self::of_requirements(term.match_expressions.iter().chain(&term.match_fields));
        size.bytes += r#"{"matchExpressions":[]}"#.len();
        if !term.match_fields.is_empty() {
            size.bytes += r#""matchFields":[]"#.len();
        }
        if !term.other.is_empty() {
            size.bytes += serde_json::to_string(&term.other).map_or(0, |json| json.len());
        }
        size
    }

    /// The size of requirements that are in one term.
    fn of_requirements<'r>(requirements: impl IntoIterator<Item = &'r Requirement>) -> Self {
        let mut size = Self::default();
        for requirement in requirements {
            let Requirement { key, operator, values } = requirement;
            size.expressions += 1;
            size.bytes += requirement.json_len() + ",".len();
            if describes_machine(key) {
                size.machine_expressions_in_term += 1;
                if !(*operator == Operator::In && pins_machine(key)) {
                    size.catalog_searches += 1 + values.len() / VALUES_PER_SEARCH;
                }
            }
        }
        size
    }

    /// The size of what [`super::applied::combine`] would build, worked out without building it.
    fn of_combined(own_terms: &[Term], alternatives: &[Alternative]) -> Self {
        if alternatives.is_empty() || (!own_terms.is_empty() && own_terms.iter().all(Term::is_empty)) {
            return Self::of_terms(own_terms);
        }
        let own = if own_terms.is_empty() { Self::of_term(&Term::default()) } else { Self::of_terms(own_terms) };
        let ours = alternatives.iter().map(Self::of_requirements).fold(Self::default(), Self::add);
        let total = |own: usize, ours: usize| own * alternatives.len() + ours * own_terms.len().max(1);
        Self {
            expressions: total(own.expressions, ours.expressions),
            catalog_searches: total(own.catalog_searches, ours.catalog_searches),
            machine_expressions_in_term: own.machine_expressions_in_term + ours.machine_expressions_in_term,
            bytes: total(own.bytes, ours.bytes),
        }
    }

    fn excess_of_work(self) -> Option<Excess> {
        if self.expressions > MAX_EXPRESSIONS {
            Some(Excess::Expressions(self.expressions))
        } else if self.catalog_searches > MAX_CATALOG_SEARCHES {
            Some(Excess::CatalogSearches(self.catalog_searches))
        } else if self.machine_expressions_in_term > MAX_MACHINE_EXPRESSIONS_IN_TERM {
            Some(Excess::MachineExpressionsInTerm(self.machine_expressions_in_term))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::catalog::TYPE_LABEL;
    use crate::placement::applied::combine;

    #[test]
    fn the_size_that_is_foreseen_is_that_of_the_terms_that_are_written() {
        let own: Vec<Term> = from_value(json!([
            {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["1", "22"]}]},
            {"matchExpressions": [{"key": TYPE_LABEL, "operator": "Exists"}]},
            {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}]},
        ]))
        .unwrap();
        let alternatives: Vec<Alternative> = from_value(json!([
            [{"key": TYPE_LABEL, "operator": "In", "values": ["a"]}, {"key": "pool", "operator": "DoesNotExist"}],
            [{"key": TYPE_LABEL, "operator": "NotIn", "values": ["b", "c"]}],
        ]))
        .unwrap();
        for own in [&own[..], &[]] {
            let (foreseen, written) = (Size::of_combined(own, &alternatives), combine(own, &alternatives));
            assert_eq!(foreseen, Size::of_terms(&written));
            // Each term is counted with a comma after it, and the list has two brackets and one comma fewer.
            assert_eq!(foreseen.bytes + 1, serde_json::to_string(&written).unwrap().len());
        }
    }
}
