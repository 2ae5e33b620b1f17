//! Why a workload is in the state that it is in, or what would become of it: one sentence, and the details behind it.
//!
//! For a stored workload, Kueue's own status gives the state, and a forecast adds what that status leaves out. For a
//! manifest, the forecast gives the state too.

mod admitted;
mod borrowing;
mod no_room;
mod obstacles;
mod pending;
mod several_pods;
mod subject;
mod unschedulable;

use std::collections::HashMap;
use std::fmt::Display;

use serde::Serialize;

pub use subject::Subject;

use crate::activity::{Activity, KueueWorkload, Pod};
use crate::finding::{Finding, Severity};
use crate::forecast::Forecaster;
use crate::k8s::Name;
use crate::placement::{Placement, PodSetOutcome};
use crate::snapshot::Snapshot;
use crate::text::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// Kueue ignores it.
    NotQueued,
    /// We would refuse it.
    Refused,
    /// No amount of waiting helps.
    NeverStarts,
    /// There is room now.
    Starts,
    /// There is no room, and the queue's policy allows it to evict enough.
    MayPreempt,
    /// It waits for quota, behind others, for an admission check, or on a stopped queue.
    Waits,
    /// It is admitted, and the scheduler finds no Node for some of its Pods.
    Unschedulable,
    Running,
    Finished,
}

#[derive(Debug)]
pub struct Answer {
    pub state: State,
    /// The state and its cause, as one sentence.
    pub message: String,
    /// Whole sentences that back the message up, say what can be done, or say what is uncertain.
    pub details: Vec<String>,
    /// The flavors that it has or would get, each with the name of its pod set.
    pub assigned: Vec<(Name, Name)>,
}

impl Answer {
    fn new(state: State, message: String) -> Self {
        Self { state, message, details: Vec::new(), assigned: Vec::new() }
    }

    fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    pub fn is_assigned(&self, pod_set: &Name, flavor: &Name) -> bool {
        self.assigned.iter().any(|(own, assigned)| own == pod_set && assigned == flavor)
    }
}

/// Answers for any number of workloads of one cluster.
pub struct Explainer<'a> {
    cluster: &'a Snapshot,
    activity: &'a Activity,
    forecaster: Forecaster<'a>,
    /// The Pods of each Workload, by its namespace and name.
    pods: HashMap<(&'a Name, &'a Name), Vec<&'a Pod>>,
    /// The Workloads by their uid, which is how Kueue's messages name one.
    by_uid: HashMap<&'a str, &'a KueueWorkload>,
    pod_groups: several_pods::PodGroups,
    replicas: HashMap<(&'a str, &'a str), several_pods::Replicas>,
    nodes: unschedulable::NodeSearches,
}

/// One workload, with all that has been decided about it.
pub struct Question<'q> {
    /// What sentences call it, such as `Job default/train`.
    pub name: String,
    /// Whether it exists. Otherwise sentences say what would happen.
    pub is_stored: bool,
    /// It is a made-up job that stands for the jobs of a queue, whatever their kind.
    pub is_about_queue: bool,
    /// Set if Kueue has built a Workload from it.
    pub queued: Option<&'q KueueWorkload>,
    /// The name of each of its pod sets in `queued`.
    pub queued_pod_sets: &'q [Name],
    /// It has no Workload, and its own status says that it is over.
    pub has_ended: bool,
    /// The cluster in which `placement` was decided.
    pub cluster: &'q Snapshot,
    pub placement: &'q Placement<'q>,
    pub outcomes: &'q [PodSetOutcome<'q>],
    /// The webhook's findings, if it is yet to be created.
    pub findings: &'q [Finding],
}

impl<'q> Question<'q> {
    /// The question of what would become of a workload that the webhook has accepted.
    pub fn about_new(
        name: String,
        placement: &'q Placement<'q>,
        outcomes: &'q [PodSetOutcome<'q>],
        cluster: &'q Snapshot,
    ) -> Self {
        Self {
            name,
            is_stored: false,
            is_about_queue: false,
            queued: None,
            queued_pod_sets: &[],
            has_ended: false,
            cluster,
            placement,
            outcomes,
            findings: &[],
        }
    }

    /// The answer that no amount of waiting helps.
    fn never(&self, cause: impl Display) -> Answer {
        let verb = if self.is_stored { "will" } else { "would" };
        Answer::new(State::NeverStarts, format!("{} {verb} never start unless something changes: {cause}.", self.name))
    }

    /// Its name and a verb, as in `Job a/b waits` or `Job a/b would wait`.
    fn does(&self, verb: &str) -> String {
        if self.is_stored { format!("{} {verb}s", self.name) } else { format!("{} would {verb}", self.name) }
    }
}

impl<'a> Explainer<'a> {
    pub fn new(cluster: &'a Snapshot, activity: &'a Activity) -> Self {
        let mut pods: HashMap<_, Vec<&Pod>> = HashMap::new();
        for pod in activity.pods() {
            if let Some(workload) = activity.workload_of_pod(pod) {
                pods.entry((&workload.namespace, &workload.name)).or_default().push(pod);
            }
        }
        Self {
            cluster,
            activity,
            forecaster: Forecaster::new(cluster, activity),
            pods,
            by_uid: activity.workloads().map(|workload| (workload.uid.as_str(), workload)).collect(),
            pod_groups: Default::default(),
            replicas: several_pods::count_replicas(activity),
            nodes: Default::default(),
        }
    }

    pub fn forecaster(&self) -> &Forecaster<'a> {
        &self.forecaster
    }

    pub fn answer(&mut self, question: &Question<'_>) -> Answer {
        if let Some(refusal) = question.findings.iter().find(|finding| finding.severity == Severity::Deny) {
            return Answer::refused(&question.name, refusal);
        }
        match question.queued {
            Some(workload) if workload.is_finished() => self.finished(question, workload),
            Some(workload) if workload.holds_quota() => self.holding_quota(question, workload),
            None if question.has_ended => Answer::new(State::Finished, format!("{} has finished.", question.name)),
            _ => self.before_admission(question),
        }
    }
}

impl Answer {
    /// The answer for an object that `finding` denies. The finding itself is printed with its fix.
    pub fn refused(name: impl Display, finding: &Finding) -> Self {
        Self::new(State::Refused, format!("{name} would be refused: {}.", finding.message))
    }
}

/// Writes `flavor a` or `flavors a and b`, each name once.
fn flavors<'n>(names: impl IntoIterator<Item = &'n Name>) -> String {
    several("flavor", names)
}

/// Writes a noun with the distinct names that follow it, such as `nodes a and b`.
fn several<'n>(noun: &str, names: impl IntoIterator<Item = &'n Name>) -> String {
    let names: indexmap::IndexSet<&Name> = names.into_iter().collect();
    format!("{noun}{} {}", if names.len() == 1 { "" } else { "s" }, listed(names, "and"))
}

/// Text from Kueue or the scheduler, cut to a length that fits a sentence and without its closing full stop.
fn quoted(message: &str) -> String {
    format!("\"{}\"", crate::text::shortened(message.trim().trim_end_matches('.'), 500))
}
