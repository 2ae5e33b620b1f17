//! Why an admitted workload's Pod has no Node, and whose doing that is.
//!
//! A Pod's constraints have three authors: Kueue adds its flavors' labels, the user writes selectors, and we add to the
//! affinity. The scheduler reports them as one, so they are tested apart here, in that order.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use itertools::Itertools;

use super::admitted::in_flavors;
use super::{Answer, Explainer, Question, State, quoted};
use crate::activity::{KueueWorkload, Pod};
use crate::k8s::{Labels, Name, Requirement, Term};
use crate::placement::PodSetPlacement;
use crate::snapshot::{Kind, Snapshot};
use crate::text::{counted, listed, listed_of};

/// The most that a list in a sentence shows.
const NAMED: usize = 9;

/// A Pod's constraints on node labels, by who wrote them. Each list of lists is a choice of terms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Constraints {
    of_flavors: Labels,
    own_selector: Labels,
    own_terms: Vec<Vec<Requirement>>,
    /// The user's terms with our expressions added.
    all_terms: Vec<Vec<Requirement>>,
}

/// How many Nodes are left after each author's constraints.
#[derive(Default)]
struct NodeSearch {
    in_flavors: usize,
    selected_by_user: usize,
    /// The first few of those that our expressions then rule out, and how many there are in all.
    ruled_out: Vec<Name>,
    ruled_out_count: usize,
    /// Our expressions that rule them out.
    by: BTreeSet<Requirement>,
}

/// The searches that have been made. The Pods of many workloads have the same constraints.
#[derive(Default)]
pub(super) struct NodeSearches(BTreeMap<Constraints, NodeSearch>);

impl Explainer<'_> {
    /// Returns None if the scheduler has turned none of `pods` down.
    pub(super) fn unschedulable(
        &mut self,
        question: &Question<'_>,
        workload: &KueueWorkload,
        pods: &[&Pod],
    ) -> Option<Answer> {
        let mut refused = pods.iter().filter_map(|pod| Some((*pod, pod.unbound.as_ref()?.scheduler_message.as_ref()?)));
        let (pod, message) = refused.next()?;
        let which = match (refused.count() + 1, pods.len()) {
            (_, 1) => format!("its Pod {} fits no node", pod.name),
            (1, all) => format!("Pod {}, one of its {all}, fits no node", pod.name),
            (some, all) => format!("{some} of its {all} Pods fit no node"),
        };
        let opening = format!("{} is admitted{}, but {which}", question.name, in_flavors(workload));
        // What follows this word is about the scheduler's own preemption, which says nothing of the cause.
        let scheduler = quoted(message.split(" preemption:").next().unwrap_or(message));
        let by_scheduler =
            || Answer::new(State::Unschedulable, format!("{opening}, and the scheduler says {scheduler}."));
        let held = "It keeps its quota while it waits for a node.".to_owned();
        let Some((placed, constraints)) =
            self.constraints(question, workload, pod).filter(|_| self.cluster.knows(Kind::Node))
        else {
            return Some(by_scheduler().with([held]));
        };

        let (labels, cluster) = (constraints.of_flavors.clone(), self.cluster);
        let search = self.nodes.0.entry(constraints).or_insert_with_key(|constraints| constraints.search(cluster));
        let noun = if search.ruled_out_count == 1 { "node" } else { "nodes" };
        let nodes = format!("{noun} {}", listed_of(&search.ruled_out, search.ruled_out_count, "and"));
        let keys = listed(search.by.iter().map(|requirement| &requirement.key).dedup(), "and");
        let ours = format!("the affinity on {keys} that flavorguard added{}", purpose(placed));
        let expressions = search.by.iter().map(|requirement| format!("The expression is: {requirement}."));
        let expressions: Vec<String> = expressions.take(NAMED).collect();
        let cause = if search.in_flavors == 0 && labels.is_empty() {
            "the cluster has no node".to_owned()
        } else if search.in_flavors == 0 {
            format!("no node has the flavor's labels, {labels}")
        } else if search.selected_by_user == 0 {
            format!(
                "its own node selector or affinity rules out the flavor's {}",
                counted(search.in_flavors as u64, "node")
            )
        } else if search.ruled_out_count == search.selected_by_user {
            format!("{ours} rules out {nodes}, and the flavor has no other node for it")
        } else {
            let narrowed = (search.ruled_out_count > 0).then(|| format!("It is also kept off {nodes} by {ours}."));
            return Some(by_scheduler().with(narrowed).with(expressions).with([held]));
        };
        let answer = Answer::new(State::Unschedulable, format!("{opening}: {cause}."));
        Some(answer.with(expressions).with([format!("The scheduler says {scheduler}."), held]))
    }

    fn constraints<'q>(
        &self,
        question: &Question<'q>,
        workload: &KueueWorkload,
        pod: &Pod,
    ) -> Option<(&'q PodSetPlacement<'q>, Constraints)> {
        let is_its_own = |name: &Name| question.queued_pod_sets.len() == 1 || pod.pod_set() == Some(name);
        let (placed, name) =
            zip(&question.placement.pod_sets, question.queued_pod_sets).find(|(_, name)| is_its_own(name))?;
        let spec = &pod.unbound.as_ref()?.spec;
        let assignment = workload.assignments.iter().find(|assignment| assignment.pod_set == *name)?;
        let flavors = assignment.flavors.iter().filter_map(|(_, flavor)| self.cluster.flavor(flavor));
        let flavor_labels: Vec<&Labels> = flavors.map(|flavor| flavor.labels()).collect();
        // Whatever the Pod selects and its template did not, Kueue has added.
        let is_kueues = |(key, _): &(Name, Name)| {
            placed.pod_set.node_selector.get(key).is_none()
                || flavor_labels.iter().any(|labels| labels.get(key).is_some())
        };
        let (of_flavors, own): (Vec<_>, Vec<_>) =
            spec.node_selector.iter().map(|(key, value)| (key.clone(), value.clone())).partition(is_kueues);
        let expressions = |terms: &[Term]| terms.iter().map(|term| term.match_expressions.clone()).collect();
        let constraints = Constraints {
            of_flavors: of_flavors.into_iter().collect(),
            own_selector: own.into_iter().collect(),
            own_terms: expressions(&placed.own_terms),
            all_terms: expressions(&placed.pod_set.terms),
        };
        Some((placed, constraints))
    }
}

impl Constraints {
    fn search(&self, cluster: &Snapshot) -> NodeSearch {
        let mut search = NodeSearch::default();
        for node in cluster
            .of_kind(Kind::Node)
            .map(|node| node.metadata())
            .filter(|node| self.of_flavors.is_subset(&node.labels))
        {
            let fails = |requirement: &&Requirement| !requirement.matches(&node.labels);
            let passes = |terms: &[Vec<Requirement>]| {
                terms.is_empty() || terms.iter().any(|term| !term.iter().any(|one| fails(&one)))
            };
            search.in_flavors += 1;
            if !self.own_selector.is_subset(&node.labels) || !passes(&self.own_terms) {
                continue;
            }
            search.selected_by_user += 1;
            if !passes(&self.all_terms) {
                search.ruled_out_count += 1;
                search.ruled_out.extend((search.ruled_out.len() < NAMED).then(|| node.name.clone()));
                let is_ours =
                    |requirement: &&Requirement| !self.own_terms.iter().flatten().any(|own| own == *requirement);
                search.by.extend(self.all_terms.iter().flatten().filter(fails).find(is_ours).cloned());
            }
        }
        search
    }
}

/// What our expressions are for, as the end of a clause.
fn purpose(placed: &PodSetPlacement<'_>) -> String {
    if placed.baseline.sources.is_empty() { String::new() } else { format!(" for {}", placed.baseline.describe()) }
}
