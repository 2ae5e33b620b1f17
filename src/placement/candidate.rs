//! Each flavor that Kueue might give a pod set: whether we want it to, and whether it would.

use crate::catalog::{Bar, Standing};
use crate::k8s::{Labels, Name, Taint, Term, items};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup};
use crate::snapshot::{Behind, Flavor, Snapshot};
use crate::workload::PodSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Acceptable, mixed, or with nothing known of it.
    Wanted,
    NotAllowed,
    Below,
    /// Its machines are known, and none is known to be acceptable.
    UnknownClass,
}

/// Why Kueue passes over a flavor without our help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier<'a> {
    Taint(&'a Taint),
    /// The pod's own node selector or affinity.
    Selector,
}

#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub quotas: &'a FlavorQuotas,
    /// None if there is no such ResourceFlavor.
    pub flavor: Option<&'a Flavor>,
    pub behind: &'a Behind,
    /// None without a baseline.
    pub standing: Option<Standing>,
    pub verdict: Verdict,
    pub barrier: Option<Barrier<'a>>,
    /// We want it skipped, and no affinity does that without losing a wanted flavor.
    pub unskippable: bool,
}

/// A resource group, for one pod set.
#[derive(Clone, Debug)]
pub struct Choice<'a> {
    pub group: &'a ResourceGroup,
    /// The pod asks for something in it. If not, it covers cpu or memory, which a LimitRange may yet ask for.
    pub requested: bool,
    pub candidates: Vec<Candidate<'a>>,
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'a Name {
        &self.quotas.name
    }

    pub fn labels(&self) -> &'a Labels {
        static NONE: Labels = Labels::EMPTY;
        self.flavor.map_or(&NONE, Flavor::labels)
    }

    /// Whether we want it and Kueue may pick it.
    pub fn is_open(&self) -> bool {
        self.verdict == Verdict::Wanted && self.barrier.is_none()
    }

    /// Whether Kueue may pick it for a pod with these terms.
    pub fn is_reachable(&self, terms: &[Term]) -> bool {
        self.barrier.is_none() && passes(terms, self.labels())
    }
}

/// Kueue's test of a flavor: expressions on keys that the flavor lacks are dropped, and the rest must match.
fn passes(terms: &[Term], labels: &Labels) -> bool {
    terms.is_empty() || terms.iter().any(|term| !term.match_expressions.iter().any(|test| test.rules_out(labels)))
}

pub(super) struct Judge<'a, 'b> {
    pub pod_set: &'b PodSet,
    pub terms: &'b [Term],
    pub bar: Option<&'b Bar>,
    /// `allowed-flavors`, on the workload and on the template.
    pub allowed: [Option<&'b str>; 2],
    pub remote: bool,
    pub cluster: &'a Snapshot,
}

impl<'a> Judge<'a, '_> {
    pub fn choices(&self, queue: &'a ClusterQueue) -> Vec<Choice<'a>> {
        let choices = queue.resource_groups.iter().filter_map(|group| {
            let requested = group.covers("pods") || self.pod_set.requests.keys().any(|resource| group.covers(resource));
            if !(requested || group.covers("cpu") || group.covers("memory")) {
                return None;
            }
            // A list binds only the groups that it names a flavor of.
            let binds = |list: &&str| {
                items(list).any(|name| group.flavors.iter().any(|flavor| flavor.name.eq_ignore_ascii_case(name)))
            };
            let lists: Vec<&str> = self.allowed.into_iter().flatten().filter(binds).collect();
            let allowed = |quotas: &FlavorQuotas| {
                lists.iter().all(|list| items(list).any(|name| quotas.name.eq_ignore_ascii_case(name)))
            };
            let candidates = group.flavors.iter().map(|quotas| self.candidate(quotas, allowed(quotas))).collect();
            Some(Choice { group, requested, candidates })
        });
        choices.collect()
    }

    fn candidate(&self, quotas: &'a FlavorQuotas, allowed: bool) -> Candidate<'a> {
        let flavor = self.cluster.flavor(&quotas.name);
        let behind = flavor.map_or(Behind::nothing(), |flavor| flavor.known(self.remote));
        let standing = self.bar.map(|bar| behind.standing(bar));
        let verdict = match standing {
            _ if !allowed => Verdict::NotAllowed,
            Some(Standing::Below) => Verdict::Below,
            Some(Standing::Unknown) if behind.machines.is_some() => Verdict::UnknownClass,
            _ => Verdict::Wanted,
        };
        let barrier = flavor.and_then(|flavor| {
            let differs = |(key, value): (&Name, &Name)| flavor.labels().get(key).is_some_and(|own| own != value);
            let unselected = self.pod_set.node_selector.iter().any(differs) || !passes(self.terms, flavor.labels());
            let taint = flavor.resource.spec.untolerated_taint(&self.pod_set.tolerations);
            taint.map(Barrier::Taint).or(unselected.then_some(Barrier::Selector))
        });
        Candidate { quotas, flavor, behind, standing, verdict, barrier, unskippable: false }
    }
}
