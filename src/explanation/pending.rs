//! A workload that is in line for quota, or would be.

use super::{Answer, Explainer, Question, State, flavors, quoted, several};
use crate::activity::{Coverage, KueueWorkload};
use crate::forecast::{Assignment, Demand, Forecast, Outlook, Rank};
use crate::k8s::Name;
use crate::kueue::ClusterQueue;
use crate::placement::{FlavorOutcome, Outcome};
use crate::snapshot::{Kind, Priority};
use crate::text::{counted, listed, listed_of};

impl Explainer<'_> {
    pub(super) fn in_line(&mut self, question: &Question<'_>, queue: &ClusterQueue) -> Answer {
        let (rank, unknown_class) = match (question.queued, self.cluster.priority_of(question.placement.guard.workload))
        {
            (Some(workload), _) => (Rank::of(workload), None),
            (None, Priority::Value(priority)) => (Rank::of_new(priority), None),
            (None, Priority::Missing(class, _) | Priority::Unknown(class)) => (Rank::of_new(0), Some(class)),
        };
        let mut demand = Demand::of(question.outcomes, queue, rank);
        let about_group = self.add_rest_of_group(question, &mut demand);
        let forecast = self.forecaster.forecast(&demand);
        let behind =
            self.behind_others(question, queue, rank).filter(|_| !matches!(forecast.outlook, Outlook::TooLarge));
        let answer = match behind {
            Some(answer) => answer.with([self.room_at_its_turn(&forecast, &demand)]),
            None => self.by_forecast(question, queue, &demand, &forecast),
        };
        let mut doubts = self.doubts(question, queue, answer.state);
        let unknown_class = unknown_class.filter(|_| self.activity.knows_usage());
        doubts.extend(
            unknown_class
                .map(|class| format!("This assumes that its priority is 0, because {class} could not be read.")),
        );
        let eviction = question.queued.and_then(|workload| workload.true_condition("Evicted"));
        answer.with(eviction.map(|evicted| self.earlier_eviction(&evicted.message))).with(about_group).with(doubts)
    }

    /// Kueue's `message` names the Workload that preempted it as `(UID: ..., JobUID: ...)`.
    fn earlier_eviction(&self, message: &str) -> String {
        let uid = message.split_once("(UID: ").and_then(|(_, rest)| rest.split([',', ')']).next());
        match uid.and_then(|uid| self.by_uid.get(uid)) {
            Some(other) => format!("It was preempted earlier, to make room for {}.", other.job()),
            None => format!("It was evicted earlier. Kueue says {}.", quoted(message)),
        }
    }

    fn behind_others(&self, question: &Question<'_>, queue: &ClusterQueue, rank: Rank) -> Option<Answer> {
        let (name, waits) = (&queue.metadata.name, question.does("wait"));
        let rule = format!("ClusterQueue {name} starts workloads strictly in order (StrictFIFO)");
        let order = "The order is by priority, and then by age.";
        let ahead = self.forecaster.ahead(queue, rank, question.queued);
        if !ahead.is_empty() {
            let names = listed_of(ahead.iter().map(|workload| workload.job()), ahead.len(), "and");
            let first = ahead.first().and_then(|first| Some((first.job(), first.condition("QuotaReserved")?)));
            let first = first.map(|(job, state)| {
                format!("{job} is first in the queue, and Kueue says of it {}.", quoted(&state.message))
            });
            let message = format!("{waits} behind {names}, because {rule}.");
            return Some(Answer::new(State::Waits, message).with(first).with([order.to_owned()]));
        }
        // Kueue writes a reason only on a Workload that has been first in line.
        let has_been_tried = question.queued.is_some_and(|workload| workload.condition("QuotaReserved").is_some());
        let unseen =
            Some(self.unseen_in_line(name)).filter(|unseen| queue.is_strict_fifo && *unseen > 0 && !has_been_tried)?;
        let message =
            format!("{waits} behind up to {} that could not be read, because {rule}.", counted(unseen, "workload"));
        Some(Answer::new(State::Waits, message).with([order.to_owned()]))
    }

    /// How many Workloads wait in a queue, by its status, beyond those that could be read.
    fn unseen_in_line(&self, queue: &Name) -> u64 {
        let status = self.activity.queue_use(queue).filter(|_| self.activity.workload_coverage != Coverage::Complete);
        let in_all = status.map_or(0, |status| u64::from(status.pending_workloads));
        in_all.saturating_sub(self.forecaster.waiting_in(queue).len() as u64)
    }

    fn room_at_its_turn(&self, forecast: &Forecast<'_>, demand: &Demand) -> String {
        match forecast.outlook {
            Outlook::NoRoom => format!("Even if it were first, {}.", self.shortage(&forecast.assignment, demand).0),
            Outlook::Evicts(_) => "If it were first, it could make room by preempting.".to_owned(),
            _ => "The queue has the quota for it now.".to_owned(),
        }
    }

    fn by_forecast(
        &self,
        question: &Question<'_>,
        queue: &ClusterQueue,
        demand: &Demand,
        forecast: &Forecast<'_>,
    ) -> Answer {
        let (assignment, waits) = (&forecast.assignment, question.does("wait"));
        let verdict = question.queued.and_then(|workload| workload.condition("QuotaReserved"));
        let is_preempting = verdict.is_some_and(|verdict| verdict.message.contains("Pending the preemption"));
        match (&forecast.outlook, verdict) {
            (Outlook::TooLarge, _) => self.too_large(question, assignment),
            (Outlook::KeptFor(first), _) => {
                let message =
                    format!("{waits} for quota: Kueue is saving the cohort's free quota for {}.", first.job());
                let why =
                    "That workload is first in a StrictFIFO queue, goes before this one, and needs more than is free.";
                Answer::new(State::Waits, message).with([why.to_owned()])
            }
            (Outlook::Evicts(victims), None) => self.preempts(question, assignment, victims),
            (Outlook::Evicts(victims), _) if is_preempting => self.preempts(question, assignment, victims),
            (Outlook::Fits, None) => self.starts(question, queue, demand, assignment),
            (Outlook::NoRoom, _) if !is_preempting => {
                let (cause, details) = self.shortage(assignment, demand);
                Answer::new(State::Waits, format!("{waits} for quota: {cause}.")).with(details)
            }
            // Kueue knows what we do not model, so its word stands where the forecast differs.
            (_, verdict) => {
                let state = if is_preempting { State::MayPreempt } else { State::Waits };
                let reason = quoted(verdict.map_or("", |verdict| &verdict.message));
                let room = "There is enough quota for it to start now, so either Kueue is about to try it again or something other than quota holds it back.";
                Answer::new(state, format!("{waits}, and Kueue says {reason}."))
                    .with((!is_preempting).then(|| room.to_owned()))
            }
        }
    }

    fn starts(
        &self,
        question: &Question<'_>,
        queue: &ClusterQueue,
        demand: &Demand,
        assignment: &Assignment,
    ) -> Answer {
        let assigned = assigned(assignment);
        let names = || assigned.iter().map(|(_, flavor)| flavor);
        let mut message = match (question.is_stored, self.activity.knows_usage()) {
            (true, _) => format!("{} is about to start", question.name),
            (false, true) => format!("{} would start now", question.name),
            (false, false) => format!("{} would start", question.name),
        };
        message += &match assigned.is_empty() {
            true => " with no flavor, since it requests nothing that the queue counts".to_owned(),
            false => format!(" in {}", flavors(names())),
        };
        let checks = queue.admission_checks.iter();
        let checks: Vec<&Name> = checks
            .filter(|check| check.on_flavors.is_empty() || names().any(|flavor| check.on_flavors.contains(flavor)))
            .map(|check| &check.name)
            .collect();
        if !checks.is_empty() {
            message += &format!(" once it has passed {}", several("admission check", checks));
        }
        if !self.activity.knows_usage() {
            message += " if nothing else were running";
        }
        let chosen = assignment.choices.iter().filter_map(|choice| choice.chosen());
        let borrowing =
            self.borrowing(queue, demand, chosen.filter(|one| one.borrows()).map(|one| &one.flavor).collect());
        message += &borrowing.as_ref().map_or(String::new(), |borrowing| format!(", {}", borrowing.clause));

        let mut answer = Answer { assigned, ..Answer::new(State::Starts, String::new()) };
        let unwanted = question.outcomes.iter().flat_map(|pod_set| {
            let is_given =
                |one: &&FlavorOutcome<'_>| answer.is_assigned(&pod_set.placed.pod_set.name, one.candidate.name());
            pod_set.flavors().filter(is_given).filter(|one| one.outcome == Outcome::Unskippable)
        });
        let unwanted: Vec<&Name> = unwanted.map(|one| one.candidate.name()).collect();
        if !unwanted.is_empty() {
            message += &format!(", but {} may have no node that suits its pods", flavors(unwanted));
        }
        answer.message = message + ".";
        let passed_over = self.passed_over(assignment);
        answer
            .with(fewer_pods(demand, assignment))
            .with(passed_over)
            .with(borrowing.and_then(|borrowing| borrowing.advice))
    }

    fn preempts(&self, question: &Question<'_>, assignment: &Assignment, victims: &[&KueueWorkload]) -> Answer {
        let assigned = assigned(assignment);
        let place = flavors(assigned.iter().map(|(_, flavor)| flavor));
        let victims =
            listed(victims.iter().map(|victim| format!("{} (priority {})", victim.job(), victim.priority)), "and");
        let message = match question.is_stored {
            true => format!(
                "{} does not fit in the free quota, so Kueue makes room in {place} by preempting {victims}.",
                question.name
            ),
            false => {
                format!(
                    "{} would not fit in the free quota, but Kueue could make room in {place} by preempting {victims}.",
                    question.name
                )
            }
        };
        let later =
            "It starts once the preempted pods have stopped. Kueue may pick other workloads of the same priority."
                .to_owned();
        Answer { assigned, ..Answer::new(State::MayPreempt, message).with([later]) }
    }

    /// What could make Kueue act otherwise than the answer says.
    fn doubts(&self, question: &Question<'_>, queue: &ClusterQueue, state: State) -> Vec<String> {
        let may_be_picked = |one: &&FlavorOutcome<'_>| one.outcome != Outcome::Skipped;
        let open = question.outcomes.iter().flat_map(|pod_set| pod_set.flavors()).filter(may_be_picked);
        let by_topology = open.filter(|one| one.candidate.flavor.is_some_and(|flavor| flavor.has_topology()));
        let by_topology: Vec<&Name> = by_topology.map(|one| one.candidate.name()).collect();
        let mut doubts = Vec::new();
        if state == State::NeverStarts {
            return doubts;
        }
        if !by_topology.is_empty() {
            doubts.push(format!(
                "This is uncertain: for {}, Kueue also needs free room on the nodes of a topology, which is not counted here.",
                flavors(by_topology)
            ));
        }
        if self.cluster.is_unreadable(Kind::ResourceFlavor) {
            doubts.push(
                "This is uncertain: ResourceFlavors could not be read, and their labels and taints may rule some out."
                    .to_owned(),
            );
        }
        let shares_quota = queue.cohort.is_some() && self.cluster.is_unreadable(Kind::Cohort);
        doubts.extend(
            shares_quota.then(|| {
                "This is uncertain: Cohorts could not be read, and they may hold quota of their own.".to_owned()
            }),
        );
        let Some(configuration) = self.cluster.kueue_configuration() else { return doubts };
        let settings = [
            (
                queue.cohort.is_some() && configuration.has_fair_sharing(),
                "with fair sharing, so each queue's share also decides who goes first and who is preempted",
            ),
            (
                configuration.has_admission_fair_sharing(),
                "with admission fair sharing, so each LocalQueue's past use may decide who goes first",
            ),
            (
                state == State::Starts && configuration.blocks_admission_until_pods_are_ready(),
                "with waitForPodsReady.blockAdmission, so it admits nothing until the pods of every admitted workload are ready",
            ),
        ];
        let on = settings.into_iter().filter(|(is_on, _)| *is_on);
        doubts.extend(on.map(|(_, setting)| format!("This is uncertain: Kueue runs {setting}.")));
        doubts
    }
}

fn assigned(assignment: &Assignment) -> Vec<(Name, Name)> {
    let choices = assignment.choices.iter();
    choices.filter_map(|choice| Some((choice.pod_set.clone(), choice.chosen()?.flavor.clone()))).collect()
}

/// Says so if Kueue would admit a job with fewer pods than it asks for.
fn fewer_pods(demand: &Demand, assignment: &Assignment) -> Option<String> {
    demand.pod_sets.iter().find_map(|pod_set| {
        let given =
            assignment.choices.iter().find(|choice| choice.pod_set == pod_set.name && choice.count < pod_set.count)?;
        Some(format!(
            "There is room for only {} of its {} pods, and it allows Kueue to start it with that few.",
            given.count, pod_set.count
        ))
    })
}
