//! Lower bounds. Give each pod a value such that no node's pods are worth more than the node costs; then no fleet
//! costs less than all the pods are worth.

use std::collections::BinaryHeap;

use super::Budget;
use super::knapsack::{Depth, Knapsack, Limit, Rows};
use super::simplex::{Column, Cover};
use crate::plan::packing::problem::{PodCounts, Problem};

/// A filling whose worth exceeds its node's price by less than this share is not worth ruling out.
const TIGHT: f64 = 1e-6;
/// How hard each branch is searched. A branch that cannot be finished within this depth is split in two.
const DEPTH: Depth = Depth { refills: 0, steps: 1000 };

/// Some of the fillings of one offer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    /// The most that a filling of this branch can be worth for each dollar of its price. It is kept as the bits of an
    /// `f64`, so that branches can be ordered: floats above zero sort as their bits do.
    ceiling: u64,
    offer: usize,
    limits: Vec<Limit>,
}

/// Returns what all of `demand` is worth at `values`.
pub fn total(values: &[f64], demand: &PodCounts) -> f64 {
    values.iter().zip(demand).map(|(value, &(_, count))| value * count as f64).sum()
}

/// Values each pod by a price for each resource, such that no node's room is worth more than the node costs.
pub fn resource_values(problem: &Problem, demand: &PodCounts, offers: &[usize], budget: &mut Budget) -> Vec<f64> {
    let needed = problem.requests(demand);
    let supply = |offer: usize| problem.offers[offer].room.zip(needed, u64::min).shares(needed);
    let most_expensive = offers.iter().map(|&offer| problem.offers[offer].price).fold(0.0, f64::max);
    // Scaling by the number of pods keeps the LP's entries near one, however large the demand.
    let pods = demand.iter().map(|&(_, count)| count as f64).sum::<f64>();
    let singles = (0..4).map(|row| Column { cost: most_expensive * pods, entries: vec![(row, 1.0)], tag: () });
    let mut cover = Cover::new(needed.shares(needed).into_iter(), singles.collect());
    for &offer in offers {
        let entries = supply(offer).into_iter().map(|share| share * pods).enumerate().collect();
        cover.add(Column { cost: problem.offers[offer].price * pods, entries, tag: () });
    }
    cover.solve(u64::MAX, budget);

    let duals = cover.duals();
    let worth = |shares: [f64; 4]| shares.iter().zip(&duals).map(|(share, dual)| share * dual).sum::<f64>();
    let best_return =
        offers.iter().map(|&offer| worth(supply(offer)) / problem.offers[offer].price).fold(1.0, f64::max);
    demand.iter().map(|&(shape, _)| worth(problem.shapes[shape].request.shares(needed)) / best_return).collect()
}

/// Returns Farley's bound: the worth of all pods, divided by the most that any filling is worth for a dollar of its
/// price.
///
/// Only a ceiling on that best return is known. Until `work` is spent, the branch with the highest ceiling is searched
/// and, if that takes too long, split in two. When a filling turns out to be worth more than its price, the value of
/// its rarest pod is lowered. That lowers the bound least, and every ceiling stays true.
pub fn prove(problem: &Problem, demand: &PodCounts, mut values: Vec<f64>, work: u64, budget: &mut Budget) -> f64 {
    let until = budget.after(work);
    let whole: Vec<Knapsack> = (0..problem.offers.len()).map(|offer| Knapsack::new(problem, offer, demand)).collect();
    let unknown = |offer| Branch { ceiling: f64::INFINITY.to_bits(), offer, limits: Vec::new() };
    let mut open: BinaryHeap<Branch> = (0..whole.len()).map(unknown).collect();
    let mut bound = 0.0_f64;
    while let Some(mut branch) = open.pop() {
        let best_return = f64::from_bits(branch.ceiling);
        bound = bound.max(total(&values, demand) / best_return.max(1.0 + TIGHT));
        if best_return <= 1.0 + TIGHT || !budget.allows(until) {
            break;
        }
        let price = problem.offers[branch.offer].price;
        budget.spend(500 + 20 * demand.len());
        let Some((mut knapsack, placed)) = whole[branch.offer].within(&branch.limits) else { continue };
        let placed_worth: f64 = placed.iter().map(|&(row, count)| values[row] * count as f64).sum();
        let wanted = price * (1.0 + TIGHT) - placed_worth;
        let found = knapsack.search(&values, wanted.max(0.0), &[], DEPTH, budget);
        branch.ceiling = ((found.ceiling + placed_worth) / price).min(best_return).to_bits();

        let too_good = found.fillings.into_iter().next().or((wanted < 0.0).then_some((Vec::new(), 0.0)));
        if let Some((rows, worth)) = too_good {
            devalue(&mut values, demand, [rows, placed].concat(), worth + placed_worth - price);
        } else if found.ceiling <= wanted {
            branch.ceiling = 0;
        } else if let Some((row, taken)) = found.split {
            let limits = [&branch.limits[..], &[Limit::Place(row, taken + 1)]].concat();
            open.push(Branch { limits, ..branch });
            branch.limits.push(Limit::AtMost(row, taken));
        }
        open.push(branch);
    }
    bound
}

/// Takes `excess` off the worth of a filling, starting with the pods that would fill the fewest such nodes.
fn devalue(values: &mut [f64], demand: &PodCounts, mut rows: Rows, mut excess: f64) {
    rows.sort_by(|a, b| (demand[a.0].1 * b.1).cmp(&(demand[b.0].1 * a.1)));
    for (row, count) in rows {
        let cut = values[row].min(excess / count as f64);
        values[row] -= cut;
        excess -= cut * count as f64;
    }
}
