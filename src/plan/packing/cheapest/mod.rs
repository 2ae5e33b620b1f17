//! The cheapest mix of node types, with a lower bound on what any mix can cost.
//!
//! 1. [`greedy`] fills nodes one at a time, for a first fleet and a stock of good fillings.
//! 2. [`relaxation`] solves the LP over node fillings, with [`simplex`], and finds new ones with [`knapsack`].
//! 3. [`bound`] turns the LP's duals into a proof.
//! 4. [`dive`] rounds the LP to whole nodes.
//! 5. [`improve`] plans the most wasteful nodes afresh.

mod bound;
mod dive;
mod fractional;
mod greedy;
mod improve;
mod knapsack;
mod relaxation;
mod search;
mod simplex;

use self::bound::{resource_values, total};
use self::dive::Dive;
use self::greedy::Greedy;
use self::relaxation::DEPTHS;
use super::problem::{Filling, Fleet, PodCounts, Problem};
use super::{Budget, Error, GRACE, Observer, Plan};

/// The usual length of a search, in steps of roughly a nanosecond.
pub const EFFORT: u64 = 2_400_000_000;
/// A pivot's time grows with the square of the shapes, so more than this are planned in several parts.
const MAX_SHAPES: usize = 500;
/// How many offers are considered, beside those in use, once the first LP is solved.
const SHORTLIST: usize = 48;

/// The best plan found.
#[derive(Debug)]
pub struct Cheapest {
    /// The plan.
    pub plan: Plan,
    /// Dollars an hour below which no plan exists.
    pub lower_bound: f64,
    /// Whether the observer ended the search early.
    pub interrupted: bool,
}

/// What the search has found so far.
struct SearchState {
    fleet: Fleet,
    /// Dollars an hour that a pod of each shape accounts for.
    values: Vec<f64>,
    /// A proven lower bound on the cost.
    bound: f64,
    /// The LP's cost if the LP seems solved, else zero. It is not a proven bound, but searching below it is of no use.
    goal: f64,
}

impl Problem<'_> {
    /// Searches for about `effort` steps, or more for thousands of shapes, unless `observer` breaks first. The plan
    /// never costs more than Karpenter's.
    pub fn cheapest(&self, effort: u64, observer: Observer) -> Result<Cheapest, Error> {
        let demand = self.demand();
        let offers: Vec<usize> = (0..self.offers.len()).collect();
        let fallback = self.emptiest_first(&demand, &mut Budget::open_ended(GRACE, observer));
        let parts = demand.len().div_ceil(MAX_SHAPES);
        let effort = effort.max(effort / 4 * parts as u64);
        let budget = &mut Budget::new(effort, self.cost(&fallback), observer);

        let values = resource_values(self, &demand, &offers, budget);
        let most_expensive_offer = self.shapes.iter().filter_map(|shape| shape.offers.minimum()).max();
        let bound = total(&values, &demand).max(most_expensive_offer.map_or(0.0, |offer| self.offers[offer].price));
        let mut state = SearchState { fleet: Fleet::new(), values, bound, goal: 0.0 };
        for first in 0..parts {
            // Taking every n-th shape gives each part large and small pods alike.
            let part = demand.iter().copied().skip(first).step_by(parts).collect();
            self.plan_part(part, &offers, effort / parts as u64, &mut state, budget);
        }
        let SearchState { fleet, values, bound, goal } = state;
        let mut fleet = if self.cost(&fleet) <= self.cost(&fallback) { fleet } else { fallback };
        improve::improve(self, &mut fleet, &values, bound.max(goal), budget);

        // The margin is far above the rounding errors in the bound, and far below a cent.
        Ok(Cheapest { plan: self.plan(&fleet)?, lower_bound: bound * (1.0 - 1e-10), interrupted: budget.interrupted() })
    }

    fn plan_part(&self, part: PodCounts, offers: &[usize], work: u64, state: &mut SearchState, budget: &mut Budget) {
        let values = resource_values(self, &part, offers, budget);
        let greedy = Greedy { problem: self, offers, rounds: 12, work: work / 6, noise: 0.0 };
        let quick = greedy.run(&part, values, budget);
        if is_dense(&part, &quick.best) {
            return merge(&mut state.fleet, quick.best);
        }
        let root = relaxation::solve(self, &part, offers, &quick.known, &DEPTHS, budget.after(work / 2), budget);
        if part.len() == self.shapes.len() {
            state.bound = state.bound.max(bound::prove(self, &part, root.values.clone(), work / 12, budget));
            state.goal = if root.solved { root.cost } else { 0.0 };
        }
        part.iter().zip(&root.values).for_each(|(&(shape, _), &value)| state.values[shape] = value);
        let offers = &shortlist(self, root.solution.iter().map(|(filling, _)| filling), f64::INFINITY, budget);
        let dive = Dive { problem: self, offers, work: work / 7, target: self.cost(&quick.best), noise: 0.0 };
        merge(&mut state.fleet, dive.run(part, root, budget).unwrap_or(quick.best));
    }
}

/// Whether there are many more shapes than nodes. The LP is then slow, and its fractions say little about whole nodes.
fn is_dense(demand: &PodCounts, fleet: &Fleet) -> bool {
    demand.len() > MAX_SHAPES.min(20 + 6 * fleet.values().sum::<u64>() as usize)
}

/// Returns the offers that `fillings` use, and a random choice of the others that cost at most `price`.
fn shortlist<'a>(
    problem: &Problem,
    fillings: impl Iterator<Item = &'a Filling>,
    price: f64,
    budget: &mut Budget,
) -> Vec<usize> {
    let affordable = problem.offers.partition_point(|offer| offer.price <= price);
    budget.spend(5 * affordable);
    let mut offers = budget.random.choose_multiple(0..affordable, SHORTLIST);
    offers.extend(fillings.map(|filling| filling.offer));
    offers.sort_unstable();
    offers.dedup();
    offers
}

fn merge(fleet: &mut Fleet, more: Fleet) {
    for (filling, count) in more {
        *fleet.entry(filling).or_default() += count;
    }
}
