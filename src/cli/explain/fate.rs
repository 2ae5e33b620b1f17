//! What becomes of each flavor, and why, in words.

use std::ops::RangeInclusive;

use crate::catalog::{BaselineMatch, Catalog, Machines};
use crate::k8s::{Requirement, Term};
use crate::placement::{Acceptability, Barrier, Candidate, GroupCandidates, PodSetPlacement, QuotaShortfall};
use crate::snapshot::{FlavorMachines, MachineSource};
use crate::text::listed;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Taken,
    Narrowed,
    Skipped,
    /// Kueue may pick it though it should not, or it stops the whole queue.
    Trouble(&'static str),
}

impl Fate {
    pub fn word(self) -> &'static str {
        match self {
            Self::Taken => "taken",
            Self::Narrowed => "narrowed",
            Self::Skipped => "skipped",
            Self::Trouble(word) => word,
        }
    }

    pub fn of(
        candidate: &Candidate<'_>,
        placed: &PodSetPlacement<'_>,
        quota_shortfall: Option<QuotaShortfall<'_>>,
        catalog: &Catalog,
    ) -> (Self, String) {
        let machines = candidate.machines.known.as_ref();
        let fault = match (candidate.acceptability, candidate.barrier) {
            _ if candidate.flavor.is_none() => {
                return (
                    Self::Trouble("missing"),
                    "there is no such ResourceFlavor, so the queue admits nothing".into(),
                );
            }
            (Acceptability::Wanted, None) => match &quota_shortfall {
                None => return Self::of_wanted(candidate, placed, catalog),
                Some(QuotaShortfall { resource, most, .. }) if !most.is_positive() => {
                    format!("it has no quota for {resource}, and can borrow none")
                }
                Some(QuotaShortfall { resource, need, most }) => {
                    format!("it can give {most} of the {need} {resource} needed, with all that it may borrow")
                }
            },
            (Acceptability::Wanted, Some(Barrier::Taint(taint))) => {
                format!("the pods do not tolerate its taint {taint}")
            }
            (Acceptability::Wanted, Some(Barrier::Selector)) => {
                "the pods' own node selector or affinity rules it out".into()
            }
            (Acceptability::NotAllowed, _) => "it is not among the allowed-flavors".into(),
            (Acceptability::UnknownClass, _) => "none of its machines has a score that meets the baseline".into(),
            (Acceptability::Below, _) => machines
                .and_then(|machines| placed.baseline.shortfall(machines, catalog))
                .unwrap_or_else(|| "its machines are below the baseline".into()),
        };
        if quota_shortfall.is_none() && candidate.is_reachable(&placed.guarded_terms()) {
            (Self::Trouble("not skipped"), format!("{fault}, but no affinity can make Kueue pass over its labels"))
        } else {
            (Self::Skipped, fault)
        }
    }

    fn of_wanted(candidate: &Candidate<'_>, placed: &PodSetPlacement<'_>, catalog: &Catalog) -> (Self, String) {
        match (candidate.baseline_match, candidate.machines.known.as_ref().zip(placed.baseline.filter.as_ref())) {
            (None, _) => (Self::Taken, "no baseline applies".into()),
            (Some(BaselineMatch::Acceptable), _) => (Self::Taken, "all of its machines meet the baseline".into()),
            (_, Some((machines, filter))) => {
                let mut lost = machines.clone();
                lost.remove(&filter.accepts);
                let (kept, lost) = (families(&machines.and(&filter.accepts), catalog), families(&lost, catalog));
                (Self::Narrowed, format!("pods may run on {kept}, and are kept off {lost}"))
            }
            (_, None) => (Self::Narrowed, "pods wait for a node of this flavor that meets the baseline".into()),
        }
    }
}

/// The families of `machines`, fastest first.
fn families(machines: &Machines, catalog: &Catalog) -> String {
    let mut families: Vec<_> = machines.families(catalog).collect();
    families.sort_by(|a, b| b.score.unwrap_or_default().total_cmp(&a.score.unwrap_or_default()));
    let unlisted = machines.has_unlisted().then_some("machines that the catalog lacks");
    let names: Vec<_> = families.iter().map(|family| family.name.as_str()).chain(unlisted).collect();
    if names.is_empty() { "no machine".to_owned() } else { listed(names, "and") }
}

/// What is behind a flavor, and how we know.
pub fn machines(flavor_machines: &FlavorMachines, catalog: &Catalog) -> String {
    let source = match flavor_machines.source {
        MachineSource::Annotation => "its instance-families annotation",
        MachineSource::Labels => "its labels",
        MachineSource::NodePools => "the NodePools that fit it",
        MachineSource::Nodes => "the Nodes that it has now",
        MachineSource::Nothing => "",
    };
    match &flavor_machines.known {
        Some(machines) => format!("{}, by {source}", families(machines, catalog)),
        None => "machines unknown".to_owned(),
    }
}

/// The lowest and highest score behind a flavor.
pub fn scores(flavor_machines: &FlavorMachines, catalog: &Catalog) -> Option<RangeInclusive<f64>> {
    let scores = flavor_machines.known.as_ref()?.families(catalog).filter_map(|family| family.score);
    scores.map(|score| score..=score).reduce(|all, one| all.start().min(*one.start())..=all.end().max(*one.end()))
}

/// Whether Kueue before v0.17.6 would skip a flavor that a later one may pick. It tests a flavor on every label key of
/// the resource group, so an `In` on a key that only its siblings have fails it.
pub fn older_kueue_skips(candidate: &Candidate<'_>, group: &GroupCandidates<'_>, placed: &PodSetPlacement<'_>) -> bool {
    let is_tested = |key: &str| group.candidates.iter().any(|sibling| sibling.labels().get(key).is_some());
    let holds = |requirement: &Requirement| !is_tested(&requirement.key) || requirement.matches(candidate.labels());
    let passes = |term: &Term| term.match_expressions.iter().all(holds);
    let terms = placed.guarded_terms();
    let selected = placed.pod_set.node_selector.requirements().iter().all(holds);
    candidate.is_reachable(&terms) && !(selected && (terms.is_empty() || terms.iter().any(passes)))
}
