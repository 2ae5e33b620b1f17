//! Builds a fleet quickly, by repeatedly adding the node whose best filling is worth most for its price.

use std::ops::ControlFlow;

use super::bound::total;
use super::knapsack::{Depth, Knapsack, Rows};
use super::relaxation::row;
use super::{Budget, merge};
use crate::plan::packing::problem::{Filling, Fleet, PodCounts, Problem};

const DEPTH: Depth = Depth { refills: 4, steps: 300 };
/// Another offer is tried only if it might return this much more than the best so far.
const WORTH_TRYING: f64 = 1.002;
/// An offer that returns less than this share of the best is not searched to the end.
const WORTH_KNOWING: f64 = 0.97;

/// A round that is cut short leaves a poor fleet, so it may go on for this many times the work allowed.
const OVERRUN: u64 = 4;

/// The settings of a few rounds of greedy filling.
pub struct Greedy<'a> {
    pub problem: &'a Problem<'a>,
    pub offers: &'a [usize],
    pub rounds: usize,
    /// No round starts after this much effort.
    pub work: u64,
    /// Each price is taken to be higher by a random share, up to this, so that other mixes of nodes get a chance.
    pub noise: f64,
}

pub struct Rounds {
    pub best: Fleet,
    /// Every filling of every round.
    pub known: Vec<Filling>,
}

/// An offer as it competes for the next node.
struct Bid {
    offer: usize,
    price: f64,
    /// The worth for each dollar of the offer's best filling, when it was last searched. That only falls as pods run
    /// out, so it shows whether the offer needs another search.
    last_return: f64,
}

impl Greedy<'_> {
    /// Fills nodes for `demand` in several rounds, and keeps the cheapest fleet.
    ///
    /// After each round a pod's value moves halfway to its share of what its nodes cost, so that the pods that were
    /// left for wasteful nodes are placed sooner (sequential value correction).
    pub fn run(&self, demand: &PodCounts, mut values: Vec<f64>, budget: &mut Budget) -> Rounds {
        let (problem, until, cut_off) = (self.problem, budget.after(self.work), budget.after(OVERRUN * self.work));
        // A pod with no value would never be placed.
        let mean = total(&values, demand) / demand.iter().map(|&(_, count)| count as f64).sum::<f64>();
        values.iter_mut().for_each(|value| *value = value.max(mean / 1000.0).max(1e-12));

        let mut last = self.fill(demand, &values, cut_off, budget);
        let mut rounds = Rounds { best: last.clone(), known: last.keys().cloned().collect() };
        for _ in 1..self.rounds {
            if !budget.allows(until) {
                break;
            }
            let mut paid = vec![0.0; demand.len()];
            for (filling, &nodes) in &last {
                let rows = || filling.pods.iter().filter_map(|&(shape, each)| Some((row(demand, shape)?, each as f64)));
                let worth: f64 = rows().map(|(row, each)| values[row] * each).sum();
                let cost = problem.offers[filling.offer].price * nodes as f64;
                rows().for_each(|(row, each)| paid[row] += cost * values[row] * each / worth);
            }
            for ((value, paid), &(_, count)) in values.iter_mut().zip(paid).zip(demand) {
                *value = value.midpoint(paid / count as f64);
            }
            last = self.fill(demand, &values, cut_off, budget);
            rounds.known.extend(last.keys().cloned());
            if problem.cost(&last) < problem.cost(&rounds.best) {
                rounds.best = last.clone();
            }
        }
        rounds
    }

    fn fill(&self, demand: &PodCounts, values: &[f64], until: u64, budget: &mut Budget) -> Fleet {
        let problem = self.problem;
        let bid = |&offer: &usize| {
            let price = problem.offers[offer].price * (1.0 + self.noise * budget.random.f64());
            Bid { offer, price, last_return: f64::INFINITY }
        };
        let mut bids: Vec<Bid> = self.offers.iter().rev().map(bid).collect();
        let (mut left, mut fleet) = (demand.clone(), Fleet::new());
        // The last pods are often best served by one node, whatever its return.
        let mut endings: Vec<Fleet> = Vec::new();
        while budget.allows(until) {
            let rest: PodCounts = left.iter().copied().filter(|&(_, count)| count > 0).collect();
            if rest.is_empty() {
                break;
            }
            budget.spend(500 + 5 * problem.offers.len());
            if let Some(last) = problem.cheapest_holder(rest) {
                let mut ending = fleet.clone();
                *ending.entry(last).or_default() += 1;
                endings.push(ending);
            }
            let Some((offer, rows)) = self.best_return(&mut bids, &left, values, budget) else { break };
            let nodes = rows.iter().map(|&(row, each)| left[row].1 / each).min().unwrap_or(1);
            rows.iter().for_each(|&(row, each)| left[row].1 -= each * nodes);
            let pods: PodCounts = rows.into_iter().map(|(row, each)| (left[row].0, each)).collect();
            *fleet.entry(problem.cheapest_holder(pods.clone()).unwrap_or(Filling { offer, pods })).or_default() +=
                nodes;
        }
        budget.spend(left.iter().map(|&(_, count)| 100 * count as usize).sum());
        // These pods need nodes even if the search has been ended, and one part of the demand has few enough shapes.
        let carry_on = &mut |_| ControlFlow::Continue(());
        merge(&mut fleet, problem.emptiest_first(&left, &mut Budget::open_ended(0, carry_on)));
        endings
            .into_iter()
            .fold(fleet, |best, next| if problem.cost(&next) < problem.cost(&best) { next } else { best })
    }

    fn best_return(
        &self,
        bids: &mut [Bid],
        left: &PodCounts,
        values: &[f64],
        budget: &mut Budget,
    ) -> Option<(usize, Rows)> {
        let (mut best, mut best_return) = (None, 0.0);
        for bid in bids.iter_mut() {
            if bid.last_return <= best_return * WORTH_TRYING {
                break;
            }
            let wanted = WORTH_KNOWING * best_return * bid.price;
            budget.spend(30 * left.len());
            let found = Knapsack::new(self.problem, bid.offer, left).search(values, wanted, &[], DEPTH, budget);
            bid.last_return = found.ceiling.min(wanted) / bid.price;
            for (rows, worth) in found.fillings {
                bid.last_return = worth / bid.price;
                if bid.last_return > best_return {
                    (best, best_return) = (Some((bid.offer, rows)), bid.last_return);
                }
            }
        }
        bids.sort_by(|a, b| b.last_return.total_cmp(&a.last_return));
        best
    }
}
