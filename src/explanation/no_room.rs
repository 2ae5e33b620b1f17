//! Why there is no room: how much more is needed, who holds it, and why they may not be preempted.

use super::{Answer, Explainer, Question};
use crate::forecast::{Assignment, Attempt, Choice, Demand, Holder, Mode, Need};
use crate::k8s::Quantity;
use crate::kueue::{ClusterQueue, FlavorResource, Member, Preemption, PreemptionPolicy};
use crate::placement::PlainJob;
use crate::text::listed;

/// How many holders, other queues or other flavors a sentence names.
const NAMED: usize = 3;

/// Who has the quota of one resource in one flavor, as one queue sees it.
struct Shortage<'s> {
    need: &'s Need,
    queue: Member,
    /// The other queues that are over their quota.
    borrowers: Vec<Member>,
    /// The other queues that use their own quota, which this queue could otherwise borrow.
    owners: Vec<Member>,
    /// Its borrowing limit, if that alone leaves too little.
    limit: Option<Quantity>,
}

impl Explainer<'_> {
    /// The cause as a clause, for the flavor that is closest to having room, and the details as sentences.
    pub(super) fn shortage(&self, assignment: &Assignment, demand: &Demand) -> (String, Vec<String>) {
        let blocked = assignment.choices.iter().min_by_key(|choice| choice.mode());
        let attempts = blocked.into_iter().flat_map(|choice| &choice.attempts);
        let mut attempts: Vec<&Attempt> =
            attempts.filter(|attempt| attempt.is_large_enough() && attempt.short().next().is_some()).collect();
        attempts.sort_by(|a, b| lacking_share(a).total_cmp(&lacking_share(b)));
        let queue = self.forecaster.ledger().queue(&demand.queue);
        let mut shortages = attempts.iter().filter_map(|attempt| Some((*attempt, self.shortage_in(attempt, queue?)?)));
        let Some((closest, shortage)) = shortages.next() else {
            return ("its pod sets do not all find room at once".to_owned(), Vec::new());
        };
        let mut details = self.why_not_preempted(&shortage, closest.mode(), demand);
        let others = shortages.take(NAMED).map(|(attempt, shortage)| format!("Or {}.", self.cause(attempt, &shortage)));
        details.splice(0..0, others);
        let reclaims = |queue: &ClusterQueue| queue.preemption.reclaim_within_cohort != PreemptionPolicy::Never;
        let spares_borrowers =
            !shortage.borrowers.is_empty() && !self.cluster.queue(&demand.queue).is_some_and(reclaims);
        let spared = if spares_borrowers { ", and it may not preempt the workloads that borrow" } else { "" };
        (self.cause(closest, &shortage) + spared, details)
    }

    fn shortage_in<'s>(&self, attempt: &'s Attempt, queue: Member) -> Option<Shortage<'s>> {
        let need = attempt.short().max_by(|a, b| share(a).total_cmp(&share(b)))?;
        let (ledger, key) = (self.forecaster.ledger(), &need.key);
        let is_reached = |limit: &Quantity| ledger.exceeds_quota_with(queue, key, need.amount - *limit);
        let limit = ledger.borrowing_limit(queue, key).filter(is_reached);
        let users = self.forecaster.other_users(queue, key).filter(|_| limit.is_none()).take(NAMED);
        let (borrowers, mut owners): (Vec<_>, Vec<_>) =
            users.partition(|user| ledger.exceeds_quota_with(*user, key, Quantity::ZERO));
        if !ledger.exceeds_quota_with(queue, key, need.amount) {
            owners.clear();
        }
        Some(Shortage { need, queue, borrowers, owners, limit })
    }

    fn cause(&self, attempt: &Attempt, shortage: &Shortage<'_>) -> String {
        let (ledger, key, queue) = (self.forecaster.ledger(), &shortage.need.key, shortage.queue);
        let (quota, used) = (ledger.quota(queue, key), ledger.used(queue, key));
        // With several resources short, the amounts that follow have to say which one they are of.
        let unit = if attempt.short().nth(1).is_some() { format!(" {}", key.resource) } else { String::new() };
        let mut facts = Vec::new();
        if used > quota {
            facts.push(format!("{}{unit}, of which its queue borrows {}", self.held(queue, key), used - quota));
        } else if used.is_positive() {
            facts.push(format!("{} of its queue's {quota}{unit}", self.held(queue, key)));
        } else if shortage.need.amount > quota {
            facts.push(format!("its queue has {quota}{unit} of its own"));
        } else {
            facts.push(format!("its queue's own {quota}{unit} are lent out"));
        }
        facts.extend(shortage.limit.map(|limit| format!("the queue may borrow no more than {limit}")));
        facts.extend(shortage.borrowers.iter().map(|other| {
            let borrowed = ledger.used(*other, key) - ledger.quota(*other, key);
            format!("ClusterQueue {} borrows {borrowed} ({})", ledger.name(*other), self.held(*other, key))
        }));
        facts.extend(shortage.owners.iter().map(|other| {
            format!("{} within the quota of ClusterQueue {}", self.held(*other, key), ledger.name(*other))
        }));
        format!("it needs {} in flavor {}, where {}", lacking(attempt), attempt.flavor, listed(facts, "and"))
    }

    /// Who holds all that `queue` uses, as in `Job a/b holds 7` or `Job a/b, Job a/c and 4 others hold 12`.
    fn held(&self, queue: Member, key: &FlavorResource) -> String {
        let used = self.forecaster.ledger().used(queue, key);
        let holders = self.forecaster.holders_in(queue, key);
        let unnamed = holders.len().saturating_sub(NAMED);
        let named: Vec<&Holder<'_>> = holders.take(NAMED).collect();
        let is_rest_unseen = unnamed == 0 && named.iter().map(|holder| holder.amount(key)).sum::<Quantity>() < used;
        let mut names: Vec<String> = named.iter().map(|holder| holder.workload.job().to_string()).collect();
        match unnamed {
            0 if is_rest_unseen => names.push("workloads that could not be read".to_owned()),
            0 => {}
            1 => names.push("1 other".to_owned()),
            _ => names.push(format!("{unnamed} others")),
        }
        let verb = if names.len() == 1 && !is_rest_unseen { "holds" } else { "hold" };
        format!("{} {verb} {used}", listed(names, "and"))
    }

    fn why_not_preempted(&self, shortage: &Shortage<'_>, mode: Mode, demand: &Demand) -> Vec<String> {
        let Some(queue) = self.cluster.queue(&demand.queue) else { return Vec::new() };
        let (ledger, key, name) = (self.forecaster.ledger(), &shortage.need.key, &queue.metadata.name);
        let Preemption { within_cluster_queue, reclaim_within_cohort, borrow_within_cohort } = &queue.preemption;
        let lower = format!("of a priority below its own ({})", demand.rank.priority());
        let mut reasons = Vec::new();
        let may_preempt = [*within_cluster_queue, *reclaim_within_cohort] != [PreemptionPolicy::Never; 2];
        if mode == Mode::NoFit && may_preempt {
            reasons.push(format!(
                "It may not preempt any workload, because it needs more than its queue's own {} {}, and ClusterQueue {name} does not set preemption.borrowWithinCohort.",
                ledger.quota(shortage.queue, key), key.resource
            ));
            return reasons;
        }
        if ledger.used(shortage.queue, key).is_positive() {
            reasons.push(match within_cluster_queue {
                PreemptionPolicy::Never => format!(
                    "It may not preempt in its own queue, because preemption.withinClusterQueue is Never in ClusterQueue {name}."
                ),
                PreemptionPolicy::LowerOrNewerEqualPriority => format!(
                    "In its own queue it may preempt only workloads {lower} or newer ones of the same priority, and that would not free enough."
                ),
                _ => format!("In its own queue it may preempt only workloads {lower}, and that would not free enough."),
            });
        }
        if !shortage.borrowers.is_empty() {
            let has_to_borrow = ledger.exceeds_quota_with(shortage.queue, key, shortage.need.amount);
            reasons.push(match (reclaim_within_cohort, borrow_within_cohort.policy) {
                (PreemptionPolicy::Never, _) => format!(
                    "ClusterQueue {name} never takes back what it has lent, because its preemption.reclaimWithinCohort is Never. An admin can set that to Any."
                ),
                (_, PreemptionPolicy::Never) if has_to_borrow => format!(
                    "It may not preempt the workloads that borrow, because it would have to borrow too, and ClusterQueue {name} does not set preemption.borrowWithinCohort."
                ),
                (PreemptionPolicy::Any, _) if !has_to_borrow => "Even preempting every borrowing workload that it is allowed to would not free enough.".to_owned(),
                _ => {
                    let threshold = borrow_within_cohort.max_priority_threshold.filter(|_| has_to_borrow);
                    let threshold = threshold.map_or(String::new(), |most| format!(" and no higher than {most}"));
                    format!("It may preempt only borrowing workloads {lower}{threshold}, and that would not free enough.")
                }
            });
        }
        if !shortage.owners.is_empty() {
            reasons.push("Kueue never preempts a workload of another queue that is within its own quota, whatever the priorities.".to_owned());
        }
        reasons
    }

    /// Why Kueue would not take the flavors that come before those that it picks.
    pub(super) fn passed_over(&self, assignment: &Assignment) -> Vec<String> {
        let before_chosen = |choice: &Choice| -> Vec<String> {
            let chosen = choice.chosen().map(|chosen| &chosen.flavor);
            let earlier = choice.attempts.iter().take_while(|attempt| Some(&attempt.flavor) != chosen);
            let why = |attempt: &Attempt| match attempt.short().next() {
                Some(_) => {
                    format!("Flavor {} comes first, but it would need {} there.", attempt.flavor, lacking(attempt))
                }
                None => format!("Flavor {} comes first, but the queue would have to borrow there.", attempt.flavor),
            };
            earlier.filter(|attempt| attempt.is_large_enough()).take(NAMED).map(why).collect()
        };
        let lines: indexmap::IndexSet<String> = assignment.choices.iter().flat_map(before_chosen).collect();
        lines.into_iter().collect()
    }

    /// `assignment` is the one that fails even with nothing else running.
    pub(super) fn too_large(&self, question: &Question<'_>, assignment: &Assignment) -> Answer {
        let attempts = assignment.choices.last().into_iter().flat_map(|choice| &choice.attempts);
        let shortfalls = attempts.filter_map(|attempt| {
            let Need { key, amount, most, .. } = attempt.short().next()?;
            Some(format!("flavor {} can give {most} of the {amount} {} needed", key.flavor, key.resource))
        });
        let fix = "Fix: run fewer or smaller pods at once, or ask an admin for more quota.".to_owned();
        question.never(format!("even with nothing else running, {}", listed(shortfalls, "and"))).with([fix])
    }
}

/// Writes what is lacking, as in `3 more cpu and 1Gi more memory`. The amounts of a made-up job would mean nothing.
fn lacking(attempt: &Attempt) -> String {
    let in_words = |need: &Need| match PlainJob::REQUESTS.contains(&(need.key.resource.as_str(), need.amount)) {
        true => format!("free {}", need.key.resource),
        false => format!("{} more {}", need.lacking(), need.key.resource),
    };
    listed(attempt.short().map(in_words), "and")
}

/// The part of a need that is not available, from 0 to 1.
fn share(need: &Need) -> f64 {
    need.lacking().milli() as f64 / need.amount.milli() as f64
}

fn lacking_share(attempt: &Attempt) -> f64 {
    attempt.short().map(share).fold(0.0, f64::max)
}
